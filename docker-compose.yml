# An optional Postgres with pgvector, in place of the embedded one:
#
#   export MEMCORE_DB_PASSWORD=$(openssl rand -hex 16)    # Keep it: the first start stores it in the volume.
#   docker compose up --detach --wait
#   export MEMCORE_DATABASE_URL=postgresql://memcore:$MEMCORE_DB_PASSWORD@127.0.0.1:5432/memcore
name: memcore

services:
  db:
    image: pgvector/pgvector:0.8.7-pg18-trixie
    restart: unless-stopped
    environment:
      POSTGRES_USER: memcore
      POSTGRES_DB: memcore
      # No default: every user of this machine can reach the port, and the database holds your conversations.
      POSTGRES_PASSWORD: ${MEMCORE_DB_PASSWORD:?choose a password and set MEMCORE_DB_PASSWORD to it}
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C --locale-provider=builtin --builtin-locale=C.UTF-8
    # Errors and failed statements can quote your text, so they stay out of the container's log.
    command: postgres -c log_min_messages=log -c log_min_error_statement=panic -c log_error_verbosity=terse
    ports:
      - "127.0.0.1:${MEMCORE_DB_PORT:-5432}:5432"
    volumes:
      # From Postgres 18, the image keeps its data in a versioned folder under this one.
      - data:/var/lib/postgresql
    # Parallel index builds need more than Docker's 64 MB.
    shm_size: 256mb
    healthcheck:
      # Over TCP, because the temporary server of the first start already answers on the socket.
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=memcore", "--dbname=memcore"]
      interval: 5s
      timeout: 5s
      retries: 12

  # The service and the diary: `docker compose --profile service up --detach`, then
  # `docker compose exec service memcore diary --no-open` for the link. It sees transcripts and nothing else, so
  # handoffs are not checked against your repositories, and Codex rescue cannot write.
  service:
    profiles: [service]
    build: .
    restart: unless-stopped
    depends_on:
      db:
        condition: service_healthy
    environment:
      MEMCORE_DATABASE_URL: postgresql://memcore:${MEMCORE_DB_PASSWORD}@db:5432/memcore
      TZ: ${TZ:-UTC}
    ports:
      - "127.0.0.1:8765:8765"
    volumes:
      - home:/data
      - ${CLAUDE_CONFIG_DIR:-~/.claude}/projects:/clients/claude/projects:ro
      - ${CODEX_HOME:-~/.codex}/sessions:/clients/codex/sessions:ro
      - ${CODEX_HOME:-~/.codex}/archived_sessions:/clients/codex/archived_sessions:ro

volumes:
  data:
  home:

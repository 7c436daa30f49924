FROM python:3.12-slim
COPY pyproject.toml README.md LICENSE /source/
COPY ingest /source/ingest
COPY memory_core /source/memory_core
COPY migrations /source/migrations
RUN pip install --no-cache-dir /source
ENV MEMCORE_HOME=/data MEMCORE_IN_CONTAINER=1 CLAUDE_CONFIG_DIR=/clients/claude CODEX_HOME=/clients/codex
CMD ["memcore", "serve", "--port", "8765"]

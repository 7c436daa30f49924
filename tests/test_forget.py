import pytest

from memory_core.index.analysis import query_terms, term_id
from tests.harness import MONDAY, repository
from tests.test_recorded import install

WORD = "zebrafish"


def traces(user):
    """Where the word still is: in any table's text, or as an index term."""
    indexed = user.sql(
        "SELECT count(*) FROM postings WHERE term & 4294967295 = %(id)s", id=term_id(query_terms(WORD)[0])
    )
    return user.everything_stored().lower().count(WORD) + indexed[0][0]


def plant(user, kind):
    """Store the word as this kind of thing, beside things that must stay, and derive all that can be derived."""
    user.folder = repository(user.root / "shop")
    user.codex(user.root / "blog").ask("Keep this turn").save()
    secret = f"The {WORD} plan is confidential"
    session = user.claude(user.folder).ask(secret if kind in ("turn", "session", "project") else "Hello")
    if kind in ("turn", "session", "project"):
        session.edit(f"{WORD}.py").run(f"make {WORD}", "error: no", 2).write(type="ai-title", aiTitle=f"About {WORD}")
    session.say("Understood.").save()
    user.cli("nightly")
    if kind in ("note", "project"):
        user.tool("context_remember", type="fact", content=secret)
    if kind in ("memory", "project"):
        user.tool("upsert_preference", content=secret, project="current")
        user.tool("edit_memory", memory_id=1, content=secret + " still")
    evidence = [{"source_date": f"2026-03-0{day}", "summary": secret if day == 2 else "Other"} for day in (1, 2, 3)]
    user.tool("propose_pattern", description="Makes plans", supporting_evidence=evidence)
    user.tool("context_checkpoint", name="then")
    user.cli("index")
    return {
        "turn": "turn 1",
        "session": f"session {session.id[:8]}",
        "note": "note 1",
        "memory": "memory 2",
        "project": "project shop",
    }[kind]


@pytest.mark.parametrize("kind", ["turn", "session", "note", "memory", "project"])
def test_forget_erases_every_copy_and_nothing_brings_it_back(embedding_user, kind):
    user = embedding_user
    reference = plant(user, kind)
    user.cli("db", "backup", user.root / "old.zip")
    user.cli("export", user.root / "old.jsonl")
    vectors = user.sql("SELECT count(*) FROM vectors")
    assert traces(user)
    assert WORD not in user.tool("context_forget", ref=reference)
    assert user.sql("SELECT count(*) FROM vectors") < vectors
    for command in [
        ("status",),
        ("ingest", "--full"),
        ("db", "restore", user.root / "old.zip", "-y"),
        ("import", user.root / "old.jsonl", "-y"),
        ("nightly",),
    ]:
        user.cli(*command)
        assert traces(user) == 0, command
        assert "Keep this turn" in user.cli("card", "2026-03-02")


def test_a_new_database_in_the_same_home_still_knows_what_was_forgotten(user, new_database):
    user.claude().ask(f"The {WORD}").ask("Stays").save()
    user.cli("forget", "turn", 1, "--yes")
    user.configure(MEMCORE_DATABASE_URL=new_database("template0")).cli("ingest")
    assert (traces(user), user.json("status")["turns"]) == (0, 1)


def test_a_forks_copy_does_not_bring_a_forgotten_session_back(user):
    install(user)
    user.cli("forget", "session 00000001", "--yes")
    user.cli("ingest", "--full")
    assert "How should we store prices" not in user.everything_stored()
    assert "What if we used Decimal" in user.everything_stored()


def test_a_session_is_not_erased_by_a_letter_or_two(user):
    session = user.claude().ask("Keep me").save()
    assert "too short" in user.tool_error("context_forget", ref=f"session {session.id[:2]}")
    assert user.tool("context_forget", ref=f"session {session.id[:8]}").startswith("Forgot session")


def test_the_command_shows_what_will_go_and_asks(user):
    user.claude(at=MONDAY).ask(f"The {WORD}").save()
    refused = user.attempt("forget", "turn 1", stdin="n\n")
    assert (refused.code, WORD in refused.out, "1 turn" in refused.out, traces(user) > 0) == (1, True, True, True)
    user.cli("forget", "turn 1", stdin="y\n")
    assert traces(user) == 0


def test_after_the_nightly_job_the_text_is_in_no_file_of_the_database(new_user):
    user = new_user("embedded")
    user.claude().ask(f"The {WORD} plan").ask("Stays").save()
    user.cli("nightly")
    user.core.db.maintain("ANALYZE", "CHECKPOINT")

    def holders():
        return [path for path in user.home.rglob("*") if path.is_file() and WORD.encode() in path.read_bytes()]

    assert holders()
    user.cli("forget", "turn 1", "--yes")
    user.cli("nightly")
    assert holders() == []


def test_a_forgotten_note_takes_its_repeats_along_and_no_import_brings_it_back(user):
    user.folder = repository(user.root / "shop")
    secret = f"README.md names the {WORD}"
    user.cli("remember", "--type", "fact", secret)
    (user.folder / "README.md").write_text("Changed", encoding="utf-8")
    user.cli("remember", "--type", "fact", secret, "--supersedes", 1)
    user.cli("forget", "note 2", "--yes")
    assert traces(user) == 0
    (user.root / "notes.jsonl").write_text(f'{{"type": "fact", "content": "{secret}"}}', encoding="utf-8")
    user.cli("import", user.root / "notes.jsonl")
    assert traces(user) == 0


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_the_command_that_wrote_a_note_keeps_no_copy(user, client):
    user.enter_project()
    user.cli("remember", "--type", "fact", f"The {WORD} plan")
    session = getattr(user, client)(user.folder).ask("Note that down")
    session.run(f'memcore remember --type fact "The {WORD} plan"', "Stored").say("Done.").save()
    for command in [("forget", "note 1", "--yes"), ("ingest", "--full")]:
        user.cli(*command)
        assert traces(user) == 0


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_readers_saved_position_keeps_no_text(user, client):
    session = getattr(user, client)().ask(f"The {WORD}").plan({WORD: "pending"}).say(WORD, final=False)
    session.run(f"make {WORD}").lines.pop()
    session.save()
    user.cli("forget", f"session {session.id}", "--yes")
    assert WORD.encode().hex() not in user.everything_stored()

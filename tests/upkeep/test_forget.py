from datetime import timedelta

import pytest

from memory_core.cards.narrative import day_scope
from memory_core.history.exchanges import GAP_NOTICE
from memory_core.index.analysis import query_terms, term_id
from memory_core.recall.narratives import prompt
from tests.support.harness import MONDAY, repository
from tests.support.recorded import install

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


REQUEST, ANSWER = "Delete the staging database", "Yes, that is done."


def two_requests(user, client="claude", at=MONDAY):
    """Turn 1 gets no answer. Turn 2 gets a remark, some work, and the answer."""
    user.folder = repository(user.root / "shop")
    session = getattr(user, client)(user.folder, at).ask(REQUEST).ask(f"Is the {WORD} renamed?")
    session.say("Let me look.", final=False).edit("names.py").run("pytest", "3 passed in 1s").commit(
        "abc1234", "Rename"
    )
    session.say(ANSWER).save()
    user.cli("ingest")
    return session


def assert_unpaired(user, session):
    for text in (user.cli("card", "2026-03-02", "--full"), user.cli("resume")):
        assert REQUEST in text
        assert ANSWER not in text
    [(answer,)] = user.sql("SELECT id FROM turns WHERE text = %(text)s", text=ANSWER)
    for text in (
        *(user.cli("sessions", command, session.id) for command in ("show", "bridge", "export")),
        user.tool("context_read", ref=f"turn {answer}"),
        prompt.build(user.core, day_scope(user.core.calendar, MONDAY.date())).text,
    ):
        assert text.count(ANSWER) == 1
        assert GAP_NOTICE in text.partition(ANSWER)[0].splitlines()[-2]
    assert f"{ANSWER}” ({GAP_NOTICE})" in user.cli("resume", "--include-messages")


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_the_answer_to_a_forgotten_prompt_answers_no_other(user, client, new_database):
    session = two_requests(user, client)
    user.cli("db", "backup", user.root / "old.zip")
    for command in [("forget", "turn 2", "-y"), ("ingest", "--full"), ("db", "restore", user.root / "old.zip", "-y")]:
        user.cli(*command)
        assert_unpaired(user, session)
    user.configure(MEMCORE_DATABASE_URL=new_database("template0")).cli("ingest")
    assert_unpaired(user, session)


def test_an_answer_that_comes_after_the_forgetting_and_after_midnight_answers_no_other(user):
    session = user.claude().ask(REQUEST).ask(f"Is the {WORD} renamed?").save()
    user.cli("forget", "turn 2", "-y")
    session.at += timedelta(days=1)
    session.say(ANSWER).save()
    card = user.cli("card", "2026-03-02", "--full")
    assert (REQUEST in card, ANSWER in card) == (True, False)


def test_a_forgotten_remark_does_not_part_an_answer_from_its_prompt(user):
    session = two_requests(user)
    user.cli("forget", "turn 3", "-y")
    assert ANSWER in user.cli("card", "2026-03-02", "--full").partition(WORD)[2]
    assert GAP_NOTICE not in user.cli("sessions", "show", session.id)


def test_the_question_and_the_reply_name_the_work_that_goes_with_a_turn(user):
    two_requests(user)
    extent = "1 turn, 1 commit, 1 changed file, 1 test result and 2 commands"
    question = user.attempt("forget", "turn 3", stdin="n\n").out
    for named in (extent, "abc1234", "names.py", "3 passed"):
        assert named in question
    reply = user.tool("context_forget", ref="turn 3")
    assert (extent in reply, "names.py" in reply) == (True, False)


@pytest.mark.parametrize(
    ("options", "typed", "left"),
    [((), "y\ny\n", [1]), ((), "y\nn\n", [1, 3, 4]), ((), "y\n", [1, 3, 4]), (("--with-related", "-y"), "", [1])],
)
def test_the_reply_is_offered_with_its_prompt(user, options, typed, left):
    two_requests(user)
    out = user.cli("forget", "turn 2", *options, stdin=typed)
    assert [turn for (turn,) in user.sql("SELECT id FROM turns ORDER BY id")] == left
    assert ("turn 3, turn 4" in out) == (4 in left)


def test_the_source_turn_is_offered_with_a_memory(user):
    user.claude().ask(f"I keep a {WORD}").say(f"Noted: a {WORD}.").ask("Stays").save()
    user.cli("ingest")
    user.tool("upsert_preference", content=f"Keeps a {WORD}", source_turn=1)
    user.tool("edit_memory", memory_id=1, content=f"Keeps one {WORD}")
    assert f"I keep a {WORD}" in user.cli("forget", "memory 2", stdin="y\ny\n")
    assert (traces(user), user.json("status")["turns"]) == (0, 1)


@pytest.mark.parametrize("stored_by_first_release", [False, True])
@pytest.mark.parametrize("forgotten", [1, 2, 3])
@pytest.mark.parametrize(
    "steps",
    [
        [("edit", 2, f"Third {WORD}")],
        [("reopen", 1), ("edit", 1, f"Third {WORD}")],
        [("edit", 2, f"Third {WORD}"), ("reopen", 1, "--keep-both")],
        [("archive", 2), ("reopen", 1), ("edit", 1, f"Third {WORD}"), ("reopen", 2)],
    ],
)
def test_a_memory_goes_with_all_its_wordings_and_what_replaced_it_stays(
    user, steps, forgotten, stored_by_first_release
):
    for minute, step in enumerate([("add", f"First {WORD}"), ("edit", 1, f"Second {WORD}"), *steps]):
        user.now = MONDAY + timedelta(minutes=minute)
        user.cli("memory", *step)
    user.now += timedelta(minutes=1)
    user.cli("memory", "add", "Something else", "--supersedes", 3)
    if stored_by_first_release:
        user.sql("UPDATE memory_events SET wording = NULL RETURNING id")
    user.cli("forget", f"memory {forgotten}", "-y")
    assert traces(user) == 0
    assert user.sql("SELECT content FROM memories WHERE valid_at IS NULL") == [("Something else",)]


def test_a_newer_reader_parts_an_answer_that_was_numbered_next_to_an_earlier_request(user):
    session = two_requests(user)
    user.cli("forget", "turn 2", "-y")
    user.sql("UPDATE turns SET seq = 2 WHERE id = 1 RETURNING id")
    user.sql("UPDATE turns SET reader = 1 RETURNING id")
    assert ANSWER in user.cli("card", "2026-03-02", "--full")
    user.cli("ingest", "--full")
    assert_unpaired(user, session)

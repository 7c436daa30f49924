"""Work grows in step with the input. It is counted, in lines run, queries and bytes; `eval` has the times."""

import json
import random
import sys
import tracemalloc
from datetime import timedelta
from itertools import product

import psycopg
import pytest

from memory_core.memories.candidates.gists import Gists
from memory_core.memories.candidates.instructions import Gist
from tests.support.browsing import client_of
from tests.support.harness import MONDAY, ROOT

NAMES = ["".join(letters) for letters in product("bdfgkpvz", "aiou", "bdfgkpvz", "aiou", "kpvz")]
PRODUCT = (str(ROOT / "memory_core"), str(ROOT / "ingest"))
DAY = str(MONDAY.date())
LOG = "GET /orders took long, and the worker tried once more\n" * 80_000


def lines_run(job):
    lines, earlier = 0, sys.gettrace()

    def count(frame, event, argument):
        nonlocal lines
        lines += 1
        return count

    sys.settrace(lambda frame, *_: count if frame.f_code.co_filename.startswith(PRODUCT) else None)
    try:
        job()
    finally:
        sys.settrace(earlier)
    return lines


def peak_bytes(job):
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def assert_linear(new_user, prepare, few=40):
    """`prepare` fills a user's store, and returns the job to count."""
    small, large = (lines_run(prepare(new_user(), NAMES[:size])) for size in (few, 6 * few))
    assert large < 7 * small


def busy(user):
    return user.claude(pace=0.1).ask("Go on")


def card_job(user):
    user.cli("ingest")
    user.sql("UPDATE cards SET facts = NULL RETURNING id")
    return lambda: user.cli("card", DAY)


@pytest.mark.parametrize(
    "commands",
    [
        ["pytest tests/test_{}.py"],
        ["pytest tests/common.py tests/test_{}.py"],
        ["pytest -m {}", "pytest"],
        ["go test ./... -run {}"],
    ],
)
def test_a_card_grows_with_its_test_runs(new_user, commands):
    def prepare(user, names):
        session = busy(user)
        for name, command in product(names, commands):
            session.run(command.format(name), "=== 3 passed in 0.1s ===")
        session.save()
        return card_job(user)

    assert_linear(new_user, prepare, few=20)


def test_a_card_grows_with_its_amended_commits(new_user):
    def prepare(user, names):
        session = busy(user)
        for number, name in enumerate(names):
            session.commit(f"a{number:06}", name).run("git commit --amend --no-edit", f"[main b{number:06}] {name}")
        session.save()
        return card_job(user)

    assert_linear(new_user, prepare)


def test_a_card_grows_with_its_projects(new_user):
    def prepare(user, names):
        for name in names:
            user.claude(f"/home/dev/{name}").ask("Go on").edit("a.py").say("Done.").save()
        return card_job(user)

    assert_linear(new_user, prepare)


def test_a_handoff_grows_with_its_failed_commands(new_user):
    def prepare(user, names):
        for first in range(0, len(names), 100):
            session = user.claude(at=MONDAY + timedelta(minutes=first), pace=0.1).ask("Go on")
            for name in names[first : first + 100]:
                session.run(f"make {name}", "error: no rule", 2)
            session.save()
        user.cli("ingest")
        return lambda: user.cli("resume", "--project", "shop")

    assert_linear(new_user, prepare, few=100)


def state_rules(user, names):
    session = busy(user)
    for name in names:
        session.ask(f"From now on always run {name} before you commit.")
    session.save()
    user.cli("ingest")
    return session


def test_suggesting_grows_with_the_candidates(new_user):
    def prepare(user, names):
        state_rules(user, names)

        def job():
            user.cli("candidates", "list")
            assert user.sql("SELECT count(*) FROM candidates") == [(len(names),)]

        return job

    assert_linear(new_user, prepare, few=25)


def test_a_prompt_with_no_instruction_costs_the_same_however_many_candidates_wait(new_user):
    def cost(count):
        session = state_rules(user := new_user(), NAMES[:count])
        user.cli("candidates", "list")
        session.ask("What time is it?").save()
        user.cli("ingest")
        return lines_run(lambda: user.cli("candidates", "list", "--limit", 1))

    assert cost(100) < 1.2 * cost(10)


def test_suggesting_grows_with_the_repeats_of_what_is_remembered(new_user):
    def prepare(user, names):
        user.cli("memory", "add", "Use pnpm.")
        for minute in range(len(names)):
            user.claude(at=MONDAY + timedelta(minutes=minute)).ask("Always use pnpm.").save()
        user.cli("ingest")
        return lambda: user.cli("candidates", "list")

    assert_linear(new_user, prepare, few=10)


def test_the_index_of_gists_finds_what_comparing_each_finds():
    draw, index = random.Random(1), Gists()
    gists = [Gist(*(tuple(draw.sample("abcdefg", draw.randrange(5))) for _ in "ab")) for _ in range(300)]
    for number, gist in enumerate(gists):
        assert index.repeated_by(gist) == [n for n, other in enumerate(gists[:number]) if gist.repeats(other)]
        index.add(number, gist)


def test_an_import_of_notes_takes_as_many_queries_for_many_as_for_few(new_user, monkeypatch):
    queries, execute = [], psycopg.Cursor.execute
    monkeypatch.setattr(
        psycopg.Cursor, "execute", lambda *given, **named: queries.append(1) or execute(*given, **named)
    )

    def cost(count):
        user = new_user()
        notes = [json.dumps({"type": "fact", "content": f"The {name} queue retries."}) for name in NAMES[:count]]
        (user.root / "notes.jsonl").write_text("\n".join(notes * 2), encoding="utf-8")
        (shop := user.root / "shop").mkdir()
        user.sql("SELECT 1")
        queries.clear()
        assert f"Imported {count} notes" in user.cli("import", user.root / "notes.jsonl", "--project", shop)
        return len(queries)

    assert cost(200) == cost(20)


def test_forgetting_grows_with_the_turns_and_candidates(new_user):
    def prepare(user, names):
        state_rules(user, names)
        session = user.claude(at=MONDAY + timedelta(1))
        for name in names * 4:
            session.ask(f"Look at {name}, try {len(session.lines)}")
        session.save()
        user.cli("candidates", "list")
        return lambda: user.cli("forget", "session", session.id, "--yes")

    assert_linear(new_user, prepare, few=25)


def test_more_of_a_log_costs_little_more_memory_to_index(new_user, monkeypatch):
    monkeypatch.setattr("memory_core.index.packing._PORTION", 50_000)

    def peak(lines):
        user, log = new_user(), "".join(f"request {number:05}\n" for number in range(lines))
        user.claude().ask(log.replace("request", "a1 b2 c3 d4 e5 f6") + "zeppelin").save()
        user.sql("SELECT 1")
        used = peak_bytes(lambda: user.cli("ingest"))
        assert "zeppelin”" in user.cli("search", "zeppelin", "--project", "all")
        user.cli("forget", "turn", 1, "--yes")
        assert user.sql("SELECT count(*) FROM postings") == [(0,)]
        return used, user.claude().path.stat().st_size

    peak(40_000)  # Fills the caches of words.
    (small, small_size), (large, large_size) = peak(10_000), peak(40_000)
    assert large - small < 8 * (large_size - small_size)


@pytest.fixture
def logs(user):
    session = user.claude()
    for name in "ABCD":
        session.ask(f"Log {name}\n{LOG}the zeppelin crashed\nFrom now on, always answer in French.").say("Seen.")
    session.save()
    user.cli("ingest")
    return session


def test_a_read_holds_at_most_one_of_the_logs_that_it_meets(user, logs):
    def read(expected, times, door, *arguments, **options):
        said = []
        used = peak_bytes(lambda: said.append(door(*arguments, **options)))
        assert said[0].count(expected) >= times
        assert used < 3.5 * len(LOG), arguments

    user.tool("context_read", ref="turn 2")  # Loads the tools' modules.
    read("the zeppelin crashed", 4, user.cli, "search", "zeppelin", "--project", "all")
    read("the zeppelin crashed", 4, user.cli, "search", '"zeppelin crashed"', "--project", "all")
    read("answer in French", 1, user.cli, "candidates", "list")
    read("Log D", 1, user.cli, "sessions", "bridge", logs.id)
    read("Log D", 1, user.tool, "context_read", ref="turn 4", around=5)
    read("Log A", 1, user.tool, "context_read", ref=f"session {logs.id}")


def test_embedding_reads_only_the_start_of_a_log(embedding_user, logs):
    embedding_user.core.model.embed(["Loads the model."])
    assert peak_bytes(lambda: embedding_user.cli("index")) < len(LOG)
    assert embedding_user.sql("SELECT count(*) FROM vectors") == [(4 + 4,)]


def test_a_long_turn_is_cut_in_a_session_and_whole_where_that_points(user):
    session = user.claude().ask(LOG[:150_000] + "zeppelin").save()
    assert "context_read with 'turn 1' has all" in user.tool("context_read", ref=f"session {session.id}", page=9)
    assert "zeppelin" in user.tool("context_read", ref="turn 1", page=13)
    assert "zeppelin" in user.cli("sessions", "show", session.id)
    with client_of(user) as client:
        page = client.get(f"/session/{session.id}").text
        assert "zeppelin" not in page and 'href="/turn/1/text"' in page
        assert client.get("/turn/1/text").text == LOG[:150_000] + "zeppelin"

"""The real Codex lists and resumes the threads that `memcore codex` has rescued."""

import copy
import json
import os
import re
import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import urlencode

import pytest
import zstandard

from tests.support.browsing import browsing, link_of
from tests.support.clients.api import Reasoned
from tests.support.clients.codex import Codex, RpcError
from tests.support.clients.machine import scratch_machine

OLD, SHORTER, LONGER = "first-relay", "b", "a-relay-with-a-much-longer-name"
SECRET = "reasoning-that-only-the-first-relay-can-read"
SAID = re.compile(r"(?:Question|Answer) [\w-]+ \d+\.")


@dataclass
class Thread:
    """A thread, with everything that Codex should remember of it."""

    id: str
    kind: str
    said: list[str]

    def ask(self, server, *, reasoning=False):
        number = len(self.said) // 2 + 1
        question, answer = f"Question {self.kind} {number}.", f"Answer {self.kind} {number}."
        self.said += [question, answer]
        return server.ask(self.id, question, Reasoned(answer, SECRET) if reasoning else answer)

    def fork(self, server, kind):
        fork = Thread(server.call("thread/fork", threadId=self.id)["thread"]["id"], kind, [*self.said])
        fork.ask(server)
        return fork

    def revert(self, server):
        """Take back a turn, and go on from before it."""
        abandoned = server.ask(self.id, "Question abandoned 0.", "Answer abandoned 0.")
        server.call("thread/revert", threadId=self.id, beforeTurnId=abandoned.turn)
        self.ask(server)


def begin(server, kind):
    thread = Thread(server.start_thread(), kind, [])
    thread.ask(server, reasoning=True)
    thread.ask(server)
    return thread


def make_threads(codex):
    with codex.app_server("codex-legacy") as server:
        made = [legacy := begin(server, "legacy"), legacy.fork(server, "legacy-fork")]
    with codex.app_server() as server:
        made += [legacy.fork(server, "new-fork-of-legacy")]
        made += [plain := begin(server, "plain"), plain.fork(server, "fork"), reverted := begin(server, "reverted")]
        reverted.revert(server)
        made += [archived := begin(server, "archived"), compressed := begin(server, "compressed")]
        server.call("thread/archive", threadId=archived.id)
    (path,) = codex.home.rglob(f"*{compressed.id}.jsonl")
    path.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(path.read_bytes()))
    path.unlink()
    let_rest(codex)
    return {thread.kind: thread for thread in made}


def let_rest(codex):
    for path in codex.home.rglob("rollout-*"):
        os.utime(path, (time.time() - 3600,) * 2)


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with scratch_machine(tmp_path_factory.mktemp("rescue")) as machine:
        yield machine


@pytest.fixture(scope="module")
def original(machine):
    """The threads, and a copy of the home that Codex made them in."""
    codex = Codex(machine)
    codex.use_provider(OLD)
    threads = make_threads(codex)
    return threads, shutil.copytree(codex.home, machine.home / "original", symlinks=True)


@pytest.fixture
def threads(original):
    return copy.deepcopy(original[0])


@pytest.fixture
def codex(machine, original):
    """The home as it was made, at the same path since its index holds absolute ones."""
    shutil.rmtree(machine.codex_home)
    shutil.copytree(original[1], machine.codex_home, symlinks=True)
    codex = Codex(machine)
    codex.use_provider(OLD)
    return codex


@pytest.fixture
def other(machine, tmp_path):
    codex = Codex(machine, tmp_path.resolve() / "other")
    codex.use_provider(LONGER)
    return codex


@pytest.fixture
def memcore(machine):
    return lambda *arguments, code=0: machine.run("memcore", "codex", *map(str, arguments), code=code)


def listed(server, **options):
    pages = [server.call("thread/list", archived=archived, limit=100, **options) for archived in (False, True)]
    return {thread["id"] for page in pages for thread in page["data"]}


def displayed(server, thread):
    turns = server.call("thread/turns/list", threadId=thread.id, itemsView="full", sortDirection="asc", limit=100)
    return SAID.findall(json.dumps(turns["data"]))


def resume(server, thread):
    if thread.id in {each["id"] for each in server.call("thread/list", archived=True, modelProviders=[])["data"]}:
        server.call("thread/unarchive", threadId=thread.id)
    server.call("thread/resume", threadId=thread.id)


def assert_usable(codex, threads, provider):
    """In a new server, all are listed and take a turn through that provider. Returns what the model was sent."""
    sent = {}
    with codex.app_server() as server:
        # The index first, because the default list repairs it.
        for index_only in (True, False, True):
            assert listed(server, useStateDbOnly=index_only) == {thread.id for thread in threads.values()}
        for thread in threads.values():
            resume(server, thread)
            assert displayed(server, thread) == thread.said
            exchange = thread.ask(server)
            assert exchange.paths == [f"/{provider}/v1/responses"]
            assert SAID.findall(exchange.opening) == thread.said[:-1]
            assert displayed(server, thread) == thread.said
            sent[thread.kind] = json.dumps(exchange.requests)
    let_rest(codex)
    return sent


def contents(home, pattern="*"):
    return {path: path.read_bytes() for path in home.rglob(pattern) if path.is_file()}


def sql(home, statement):
    with closing(sqlite3.connect(home / "state_5.sqlite")) as connection, connection:
        connection.execute(statement)


@pytest.mark.parametrize("provider", [SHORTER, LONGER])
def test_threads_hidden_by_a_switch_come_back_with_retag(codex, threads, memcore, provider):
    codex.use_provider(provider)
    with codex.app_server() as server:
        assert listed(server) == listed(server, useStateDbOnly=True) == set()
        with pytest.raises(RpcError, match=OLD):
            resume(server, threads["plain"])
    assert "--strip-encrypted" in memcore("retag", "--all", "--apply")
    assert all(SECRET in request for request in assert_usable(codex, threads, provider).values())
    assert_usable(codex, threads, provider)


def rescue_all_from_the_page(user, source):
    with browsing(link_of(user)) as page:
        page.goto(f"/rescue?{urlencode({'source': source})}")
        page.get_by_label("Select all").check()
        page.get_by_role("button", name="See the dry run").click()
        page.get_by_role("button", name="Back up and apply").click()
        page.get_by_text("Restart Codex to see them, except 1 ").wait_for()


def test_threads_retagged_from_the_page_resume_even_if_the_index_had_lost_one(user, codex, threads):
    codex.use_provider(SHORTER)
    sql(codex.home, f"DELETE FROM threads WHERE id = '{threads['plain'].id}'")
    rescue_all_from_the_page(user.configure(CODEX_HOME=codex.home), codex.home)
    assert_usable(codex, threads, SHORTER)


def test_threads_restored_from_the_page_resume(user, codex, other, threads):
    (user.root / ".codex-old").symlink_to(codex.home)
    rescue_all_from_the_page(user.configure(CODEX_HOME=other.home), codex.home)
    assert_usable(other, threads, LONGER)


def test_a_retag_outlasts_a_rebuild_of_the_index(codex, threads, memcore):
    codex.use_provider(SHORTER)
    memcore("retag", "--all", "--apply")
    for path in codex.home.glob("state_*.sqlite*"):
        path.unlink()
    assert_usable(codex, threads, SHORTER)


@pytest.mark.parametrize("used", [False, True], ids=["fresh", "used"])
def test_restored_threads_resume_in_another_home_and_leave_the_source_alone(codex, other, threads, memcore, used):
    if used:
        other.use_provider(SHORTER)
        with other.app_server() as server:
            threads["native"] = begin(server, "native")
            assert listed(server) == {threads["native"].id}
    assert bool(list(other.home.glob("*.sqlite"))) == used
    source = contents(codex.home)
    memcore("restore", "--all", "--home", codex.home, "--to", other.home, "--apply")
    for _ in range(2):
        assert_usable(other, threads, SHORTER if used else LONGER)
    assert contents(codex.home) == source


def test_a_restored_thread_keeps_its_name(codex, other, threads, memcore):
    with codex.app_server() as server:
        server.call("thread/name/set", threadId=threads["plain"].id, name="Postage rates")
    let_rest(codex)
    memcore("restore", threads["plain"].id, "--home", codex.home, "--to", other.home, "--apply")
    with other.app_server() as server:
        assert [thread["name"] for thread in server.call("thread/list")["data"]] == ["Postage rates"]


@pytest.mark.parametrize("kinds", [("fork", "plain"), ("reverted",)], ids=lambda kinds: kinds[0])
def test_one_restored_thread_brings_its_history(codex, other, threads, memcore, kinds):
    memcore("restore", threads[kinds[0]].id, "--home", codex.home, "--to", other.home, "--apply")
    assert_usable(other, {kind: threads[kind] for kind in kinds}, LONGER)


def test_restore_fills_a_home_that_got_only_the_index(codex, other, threads, memcore):
    for path in codex.home.glob("*.sqlite*"):
        shutil.copy(path, other.home)
    source = contents(codex.home)
    memcore("restore", "--all", "--home", codex.home, "--to", other.home, "--apply")
    assert_usable(other, threads, LONGER)
    assert contents(codex.home) == source


def test_rolling_back_a_restore_keeps_what_a_new_fork_needs(codex, other, threads, memcore):
    memcore("restore", "--all", "--home", codex.home, "--to", other.home, "--apply")
    with other.app_server() as server:
        later = threads["fork"].fork(server, "later")
    memcore("rollback", "--apply")
    assert_usable(other, {"later": later, "fork": threads["fork"], "plain": threads["plain"]}, LONGER)


def test_reindex_brings_back_deleted_rows(codex, threads, memcore):
    sql(codex.home, "DELETE FROM threads")
    with codex.app_server() as server:
        assert listed(server, useStateDbOnly=True) == set()
    memcore("reindex", "--apply")
    assert_usable(codex, threads, OLD)


def test_after_reindex_a_copied_home_no_longer_writes_to_the_original(codex, other, threads, memcore):
    shutil.copytree(codex.home, other.home, symlinks=True, dirs_exist_ok=True)
    source = contents(codex.home)
    assert "the index points elsewhere" in memcore("doctor", "--home", other.home)
    memcore("reindex", "--home", other.home, "--apply")
    assert_usable(other, threads, OLD)
    assert contents(codex.home) == source


def test_a_thread_that_is_open_in_codex_is_refused(codex, threads, memcore):
    thread = threads["plain"]
    with codex.app_server() as server:
        resume(server, thread)
        before = contents(codex.home, "rollout-*")
        refusal = memcore("retag", thread.id, "--provider", SHORTER, "--force-active", "--apply", code=1)
        assert f"Refused {thread.id}" in refusal
        assert contents(codex.home, "rollout-*") == before
        thread.ask(server)
    assert_usable(codex, threads, OLD)


def test_a_thread_that_is_open_in_a_codex_without_locks_is_refused(other, memcore):
    with other.app_server("codex-legacy") as server:
        thread = begin(server, "legacy")
        options = ["--home", other.home, "--provider", SHORTER, "--force-active", "--apply"]
        assert "has its file open" in memcore("retag", thread.id, *options, code=1)
        thread.ask(server)
    assert_usable(other, {"legacy": thread}, LONGER)


def test_stripped_reasoning_is_not_sent_and_the_conversation_is(codex, threads, memcore):
    codex.use_provider(LONGER)
    memcore("retag", "--all", "--strip-encrypted", "--model", "another-model", "--apply")
    for request in assert_usable(codex, threads, LONGER).values():
        assert SECRET not in request
        assert json.loads(request)[0]["model"] == "another-model"


def take_turns(server, threads):
    for thread in threads.values():
        resume(server, thread)
        thread.ask(server)


def fork(server, threads):
    for kind in ("plain", "reverted", "legacy"):
        threads[f"later-{kind}"] = threads[kind].fork(server, f"later-{kind}")


def revert(server, threads):
    resume(server, threads["plain"])
    threads["plain"].revert(server)


def read(server, threads):
    for thread in threads.values():
        server.call("thread/read", threadId=thread.id, includeTurns=True)
        assert displayed(server, thread) == thread.said


def only_open(server, threads):
    for thread in threads.values():
        resume(server, thread)


@pytest.mark.parametrize("use", [take_turns, fork, revert, read, only_open])
def test_rollback_keeps_what_was_done_since(codex, threads, memcore, use):
    codex.use_provider(LONGER)
    memcore("retag", "--all", "--apply")
    with codex.app_server() as server:
        use(server, threads)
    let_rest(codex)
    memcore("rollback", "--apply")
    codex.use_provider(OLD)
    # A fork made since belongs to the provider that it was made under.
    if later := [thread.id for kind, thread in threads.items() if kind.startswith("later")]:
        memcore("retag", *later, "--apply")
    assert_usable(codex, threads, OLD)

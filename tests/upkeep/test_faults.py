"""Trouble from the machine: its disk, files, network and clock."""

import errno
import os
import random
import socket
import sys
import threading
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zoneinfo import ZoneInfo

import psutil
import pytest
import zstandard

from ingest.sources.jsonl import cursor
from memory_core.base.days import Calendar
from memory_core.store import embedded
from tests.support.harness import MONDAY


def prompts(user):
    return [text for (text,) in user.sql("SELECT text FROM turns WHERE role = 'user' ORDER BY at")]


def test_a_full_disk_is_named_and_the_turns_are_read_once_there_is_room(user):
    """A trigger raises Postgres's own error for a full disk, at the last write of the transaction."""
    session = user.claude().ask("one").save()
    user.cli("ingest")
    with user.core.db.begin() as tx:
        tx.run("CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'")
        tx.run("CREATE TRIGGER no_room BEFORE INSERT ON cursors EXECUTE FUNCTION no_room()")
    session.ask("two").save()
    assert "disk is full. Free some space" in user.fails("ingest")
    assert prompts(user) == ["one"]
    with user.core.db.begin() as tx:
        tx.run("DROP TRIGGER no_room ON cursors")
    assert user.json("ingest")["new_turns"] == 1
    assert prompts(user) == ["one", "two"]


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs prlimit")
def test_a_server_that_can_write_no_file_loses_nothing(new_user):
    """A file size limit on this test's own server stands in for a disk with no room even for the log."""
    user = new_user("embedded")
    session = user.claude().ask("one").save()
    user.cli("ingest")
    server = psutil.Process(embedded.server_pid(user.home))
    for process in [server, *server.children()]:
        with suppress(psutil.NoSuchProcess):
            process.rlimit(psutil.RLIMIT_FSIZE, (0, psutil.RLIM_INFINITY))
    session.ask("two").save()
    error = user.fails("ingest")
    assert "space" in error, error
    user.close()
    embedded.stop(user.home)
    user.cli("ingest")
    assert prompts(user) == ["one", "two"]


def test_an_unreadable_file_is_named_and_read_when_it_can_be(user, monkeypatch):
    locked = user.claude().ask("locked").save().path
    user.codex(at=MONDAY + timedelta(hours=1)).ask("open").save()

    def refusing(path, opened=cursor.open_transcript):  # No file mode keeps root out.
        if path == str(locked):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return opened(path)

    with monkeypatch.context() as patch:
        patch.setattr(cursor, "open_transcript", refusing)
        result = user.attempt("review")
    assert f"{locked}: Permission denied" in result.err
    assert (result.code, prompts(user)) == (0, ["open"])
    user.cli("ingest")
    assert prompts(user) == ["locked", "open"]


@pytest.mark.skipif(os.name == "nt", reason="needs links and pipes")
@pytest.mark.parametrize("client", ["claude", "codex"])
def test_link_loops_and_things_that_are_no_files_hold_nothing_up(user, client):
    folder = getattr(user, client)().ask("one").save().path.parent
    for name, target in {"up": "..", "a": "b", "b": "a", "self.jsonl": "self.jsonl", "gone.jsonl": "nowhere"}.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe.jsonl")
    (folder / "folder.jsonl").mkdir()
    report = user.json("ingest")
    assert (report["files_read"], prompts(user)) == (1, ["one"])
    assert ["self.jsonl" in problem for problem in report["unreadable"]] == [True]
    assert "self.jsonl" in user.fails("ingest", "--file", folder / "self.jsonl")
    assert "self.jsonl" in user.fails("import", folder / "self.jsonl")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that takes any bytes")
def test_a_file_name_that_is_not_utf8_is_read_and_reported(user):
    path = user.claude().ask("one").save().path
    path.write_bytes(b"junk\n" + path.read_bytes())
    path.rename(path.with_name(os.fsdecode(b"caf\xe9.jsonl")))
    assert (user.json("ingest")["skipped_lines"], prompts(user)) == (1, ["one"])


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-20], lambda data: data[:3], lambda data: b"", lambda data: b"junk" + data[4:]],
    ids=["cut short", "only a start", "empty", "not zstd"],
)
def test_a_corrupt_zst_is_reported_and_read_once_it_is_whole(user, damage):
    session = user.codex().ask("packed").save()
    whole, packed = zstandard.compress(session.path.read_bytes()), session.path.with_suffix(".jsonl.zst")
    session.path.unlink()
    packed.write_bytes(damage(whole))
    user.codex(at=MONDAY + timedelta(hours=1)).ask("plain").save()
    [problem] = user.json("ingest")["damage"]
    assert packed.name in problem
    assert prompts(user) == ["plain"]
    packed.write_bytes(whole)
    assert user.json("ingest")["damage"] == []
    assert prompts(user) == ["packed", "plain"]


def test_the_turns_before_the_cut_in_a_zst_are_kept(user):
    session = user.codex().ask("early").run("cat blob", random.Random(0).randbytes(400_000).hex()).ask("late").save()
    session.path.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(session.path.read_bytes())[:-5000])
    session.path.unlink()
    assert user.json("ingest")["skipped_lines"] == 1
    assert prompts(user) == ["early"]


class BreakingHub(BaseHTTPRequestHandler):
    """Promises a file, and has failed by the time that it is asked for the rest."""

    def do_HEAD(self):
        self.send_response(200)
        for header in {"ETag": '"a"', "X-Repo-Commit": "a" * 40, "Content-Length": "100000"}.items():
            self.send_header(*header)
        self.end_headers()

    def do_GET(self):
        if self.server.served:
            return self.send_error(404)
        self.server.served = True
        self.do_HEAD()
        self.wfile.write(b"x" * 50_000)
        return None


def assert_words_work_without_the_model(user, port, monkeypatch):
    for name, value in {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    user.claude().ask("the zeppelin leaks").save()
    assert "Check the connection" in user.fails("index")
    assert not user.core.model.ready
    assert [path for path in user.core.settings.model_dir.iterdir() if path.suffix != ".lock"] == []
    assert "the zeppelin leaks" in user.cli("search", "zeppelin")
    user.tool("context_search", query="zeppelin")
    assert "the zeppelin leaks" in user.cli("review")


def test_a_first_run_with_no_network_finds_words(user, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert_words_work_without_the_model(user, closed.getsockname()[1], monkeypatch)


def test_a_download_that_breaks_off_leaves_no_half_model(user, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), BreakingHub) as hub:
        hub.served = False
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        try:
            assert_words_work_without_the_model(user, hub.server_port, monkeypatch)
        finally:
            hub.shutdown()
    assert hub.served


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/Berlin", date(2025, 3, 30), 23),
        ("America/Santiago", date(2025, 9, 7), 23),  # It has no midnight.
        ("America/Havana", date(2025, 11, 2), 25),  # It has two.
        ("America/Santiago", date(2025, 4, 5), 25),
        ("Australia/Lord_Howe", date(2025, 10, 5), 23.5),
    ],
)
def test_each_prompt_is_on_one_card_when_the_clocks_change(user, zone, day, hours):
    user.configure(f'timezone = "{zone}"')
    start, _ = Calendar(ZoneInfo(zone), datetime.now).bounds(day)
    session = user.claude(at=start - timedelta(minutes=45), pace=1800)
    for number in range(int(2 * hours) + 2):
        session.ask(f"prompt {number}")
    session.save()
    cards = [user.json("card", day + timedelta(days=n))["card"] for n in (-1, 0, 1)]
    assert [card["facts"]["prompts"] for card in cards] == [1, 2 * hours, 1]


def test_a_card_holds_what_arrived_while_another_zone_was_set(user):
    session = user.claude(at=MONDAY.replace(hour=22)).ask("one").save()
    assert user.json("card", "2026-03-02")["card"]["facts"]["prompts"] == 1
    user.configure('timezone = "Asia/Tokyo"')
    session.ask("two").save()
    assert user.json("card", "2026-03-03")["card"]["facts"]["prompts"] == 2
    user.configure()
    assert user.json("card", "2026-03-02")["card"]["facts"]["prompts"] == 2
    assert user.json("card", "2026-03-03")["card"] is None


@pytest.mark.parametrize("year", [2099, 2200, 9999])
@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_clock_that_jumps_ahead_and_back_hides_no_turn(user, client, year):
    session = getattr(user, client)().ask("before").save()
    session.at = datetime(year, 12, 30, tzinfo=UTC)
    session.ask("zeppelin ahead").save()
    user.cli("review")
    session.at = MONDAY + timedelta(hours=1)
    session.ask("after").save()
    card = user.cli("card", "--full")
    assert all(words in card for words in ("2026-03-02", "“before”", "“after”"))
    assert "zeppelin ahead" in user.cli("search", "zeppelin")
    assert "after" in user.cli("resume", "--project", "shop")

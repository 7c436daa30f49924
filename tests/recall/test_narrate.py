"""`memcore narrate`, against a loopback server, a transport that opens no connection, and the real clients."""

import json
import re
import socket
import sys
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

from memory_core.doors.hook import QUIET
from memory_core.upkeep.demo.writers import ClaudeWriter
from tests.support.clients.claude import Claude
from tests.support.clients.codex import Codex
from tests.support.clients.machine import scratch_machine
from tests.support.harness import MONDAY

SUMMARY = "You moved the basket totals to integer cents."
RULE = "From now on always use uv here"
EMPTY = {"summary": SUMMARY, "highlights": [], "open_threads": [], "preferences": [], "notes": []}
FULL = EMPTY | {
    "highlights": [{"text": "Totals are exact.", "turns": [2]}],
    "open_threads": [{"text": "Refunds still use floats.", "turns": [2, 4]}],
    "preferences": [{"text": "Use uv for Python packages.", "quote": RULE, "turn": 3}],
    "notes": [{"type": "decision", "text": "Money is stored in cents.", "turns": [2]}],
}


def work(writer):
    writer.ask("Fix the rounding in the basket").say("Totals are now integer cents. Refunds are not done.")
    return writer.ask(f"{RULE}. Always skip the docs for now.").say("Understood.").save()


def completion(reply, finish="stop"):
    text = reply if isinstance(reply, str) else json.dumps(reply)
    return {"choices": [{"message": {"content": text}, "finish_reason": finish}]}


def says(reply, finish="stop"):
    return 200, {}, completion(reply, finish)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.keys.append(self.headers["Authorization"])
        step = self.server.steps.pop(0) if self.server.steps else says(EMPTY)
        if step == "hang":
            self.rfile.read(1)  # Until the client gives up.
            return
        status, headers, body = step() if callable(step) else step
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(user):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.steps, server.requests, server.keys = [], [], []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.config = f'[narrator]\nbase_url = "{server.url}"\nmodel = "tiny"\n'
        server.prompts = lambda: [request["messages"][0]["content"] for request in server.requests]
        server.session = work(user.configure(server.config).claude())
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def recorded(user, monkeypatch):
    """Every request that would have been made. None is."""
    requests = []

    def handle(_, request):
        requests.append(request)
        return httpx2.Response(200, json=completion(EMPTY))

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", handle)
    work(user.claude())
    return requests


def counts(user):
    keys = ("answered", "valid_at_first", "valid_in_the_end", "unanswered")
    return [tuple(row[key] for key in keys) for row in user.json("narrate", "--stats")]


def test_narrative_follows_the_unchanged_facts_and_names_its_model(user, server):
    before = user.cli("card")
    server.steps = [says(FULL | {"preferences": []})]
    user.cli("narrate")
    after = user.cli("card")
    assert after.startswith(before)
    assert after.removeprefix(before).startswith("\n### Narrative, written by the model tiny on ")
    assert "“Refunds still use floats.” [turn 2] [turn 4]" in after
    assert SUMMARY in user.tool("get_daily_review")


def test_proposals_are_candidates_and_a_rejected_one_does_not_return(user, server):
    server.steps = [says(FULL), says(FULL)]
    preference, note = user.json("narrate")[0]["candidates"]
    assert (preference["kind"], preference["source"]) == ("preference", "the model tiny")
    assert preference["evidence"] == [{"date": "2026-03-02", "summary": RULE, "ref": "turn 3"}]
    assert (note["note_type"], note["project"], note["evidence"][0]["ref"]) == ("decision", "shop", "turn 2")
    assert user.sql("SELECT id FROM memories UNION SELECT id FROM notes") == []
    assert f"[candidate {preference['id']}] (awaits your decision; proposed by the model tiny)" in user.cli("card")
    user.tool("resolve_pattern", candidate_id=preference["id"], decision="reject")
    assert [c["id"] for c in user.json("narrate")[0]["candidates"]] == [note["id"]]


def test_new_turns_outdate_a_narrative_and_missing_renews_only_what_needs_it(user, server):
    user.codex(at=MONDAY + timedelta(days=1)).ask("Add a footer").say("Added.").save()
    assert [each["subject"] for each in user.json("narrate", "--missing")] == ["2026-03-03", "2026-03-02"]
    user.cli("narrate", "--session", server.session.id)
    assert "Add a footer" not in server.prompts()[-1]
    views = [("card", "2026-03-02"), ("sessions", "show", server.session.id)]
    assert all(SUMMARY in (text := user.cli(*view)) and "out of date" not in text for view in views)
    assert user.json("narrate", "--missing") == []
    server.session.ask("Now the refunds").save()
    assert all("out of date" in user.cli(*view) for view in views)
    assert [each["subject"] for each in user.json("narrate", "--missing")] == ["2026-03-02"]
    assert "out of date" not in user.cli(*views[0])


def prefers(quote, turn):
    return says(EMPTY | {"preferences": [{"text": "Do it so.", "quote": quote, "turn": turn}]})


@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        (says("Here is your diary!"), "Invalid JSON"),
        (says({"summary": SUMMARY}), "highlights: Field required"),
        (says('{"summary": "You mov', "length"), "cut off"),
        (says(EMPTY | {"summary": "Frustrated by floats, you moved on."}), "mood"),
        (says(EMPTY | {"summary": "You seemed rather tired."}), "mood"),
        (says(EMPTY | {"summary": "你今天很沮丧。"}), "mood"),
        (says(EMPTY | {"summary": "Вы устали к вечеру."}), "mood"),
        (says(EMPTY | {"summary": "You fixed it [turn 77]."}), "turn 77 is not among"),
        (says(EMPTY | {"highlights": [{"text": "Done.", "turns": [99]}]}), "turn 99 is not among"),
        (prefers("Fix the rounding in the basket", 1), "one-off"),
        (prefers("Always skip the docs for now", 3), "one-off"),
        (prefers("Always use tabs", 3), "exact words"),
        (prefers("Totals are now integer cents", 2), "exact words"),
    ],
)
def test_bad_reply_is_retried_with_its_fault(user, server, bad, fault):
    server.steps = [bad]
    assert SUMMARY in user.cli("narrate")
    first, second = server.prompts()
    assert second.startswith(first) and fault in second.removeprefix(first)
    assert counts(user) == [(1, 0, 1, 0)]


def test_technical_words_fences_and_reasoning_are_no_fault(user, server):
    summary = "You tested the happy path, found the pool was exhausted and renamed `mood`."
    server.steps = [says(f"<think>{{hm}}</think>\n```json\n{json.dumps(EMPTY | {'summary': summary})}\n```")]
    assert summary in user.cli("narrate")
    assert counts(user) == [(1, 1, 1, 0)]


def test_three_bad_replies_store_nothing_and_other_days_go_on(user, server):
    user.codex(at=MONDAY + timedelta(days=1)).ask("Add a footer").say("Added.").save()
    server.steps = [says("no")] * 3
    assert "no valid narrative of 2026-03-03 in 3 attempts" in user.fails("narrate", "--missing")
    assert len(server.requests) == 4
    assert user.sql("SELECT day::text FROM narratives") == [("2026-03-02",)]
    assert counts(user) == [(2, 1, 1, 0)]


def test_rate_limit_is_waited_out_and_is_no_invalid_reply(user, server, monkeypatch):
    waits = []
    monkeypatch.setattr("memory_core.recall.narratives.narrate.sleep", waits.append)
    server.steps = [(429, {"Retry-After": "7"}, {}), (503, {}, {})]
    user.cli("narrate")
    assert (waits, counts(user)) == ([7, 2], [(1, 1, 1, 0)])
    server.steps = [(429, {"Retry-After": "3600"}, {})]
    assert "Try again later" in user.fails("narrate")


def test_silent_server_times_out(user, server):
    user.configure(server.config + "timeout = 0.2")
    server.steps = ["hang"] * 3
    assert "no reply within 0.2 s" in user.fails("narrate")
    assert counts(user) == [(0, 0, 0, 1)]


def test_endpoint_that_refuses_the_options_gets_a_plain_request(user, server):
    server.steps = [(400, {}, {"error": "unknown field"})]
    user.cli("narrate")
    assert "response_format" in server.requests[0] and server.requests[1].keys() == {"model", "messages"}


def test_loopback_uses_no_proxy_and_follows_no_redirect(user, server):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        user.configure(server.config, http_proxy=proxy, all_proxy=proxy, no_proxy="", NO_PROXY="")
        server.steps = [(307, {"Location": f"{server.url}/elsewhere"}, {})]
        assert "Redirects are not followed" in user.fails("narrate")
    assert len(server.requests) == 1


def test_key_goes_only_to_its_own_endpoint_and_is_never_shown(user, server):
    user.configure(server.config + 'api_key_env = "MY_KEY"', MY_KEY="plumtree")
    server.steps = [(401, {}, {"error": "plumtree is wrong"})]
    assert "plumtree" not in user.fails("narrate")
    user.cli("narrate", "--base-url", server.url + "/other")
    assert server.keys == ["Bearer plumtree", None]


@pytest.mark.parametrize(
    ("url", "model"),
    [
        ("https://api.example.invalid/v1", "m"),
        ("http://localhost.example.invalid/v1", "m"),
        ("http://127.0.0.1.example.invalid/v1", "m"),
        ("http://example.invalid/localhost", "m"),
        ("http://example.invalid#@localhost/v1", "m"),
        ("http://192.0.2.1/v1", "m"),
        ("http://localhost:11434/v1", "big:120b-cloud"),
        ("http://localhost:11434/v1", "big:cloud"),
    ],
)
def test_nothing_goes_to_a_remote_provider_without_the_flag(user, recorded, url, model):
    command = ("narrate", "--base-url", url, "--model", model)
    assert "--send-to-provider" in user.fails(*command)
    assert "--send-to-provider" in user.fails(*command, "--missing")
    user.cli(*command, "--dry-run", "--send-to-provider")
    assert recorded == []
    user.cli(*command, "--send-to-provider")
    assert len(recorded) == 1


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8080", "127.8.0.1", "[::1]:8080"])
def test_loopback_needs_no_flag(user, recorded, host):
    user.cli("narrate", "--base-url", f"http://{host}/v1/", "--model", "m")
    assert [request.url.path for request in recorded] == ["/v1/chat/completions"]


@pytest.mark.parametrize(
    "url", ["http://localhost@example.invalid/v1", "localhost:80", "http://[::1", "http://localhost:99999"]
)
def test_malformed_address_is_refused(user, recorded, url):
    assert "base URL must" in user.fails("narrate", "--base-url", url, "--model", "m", "--send-to-provider")
    assert recorded == []


@pytest.mark.parametrize("provider", ["claude", "codex"])
def test_commands_always_need_the_flag(user, recorded, provider):
    user.enter_project()
    user.configure(PATH=user.folder)
    assert "Nothing was sent" in user.fails("narrate", "--provider", provider)
    assert "not on the PATH" in user.fails("narrate", "--provider", provider, "--send-to-provider")


@pytest.mark.skipif(sys.platform == "win32", reason="The stand-in is a shell script")
@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        (f'echo "quiet=${QUIET} files=$(ls -A)." >&2; exit 1', "failed (quiet=1 files=.)"),
        ("""echo '{"result": "Not logged in"}'; exit 1""", "failed (Not logged in)"),
        ("echo hello", "something unexpected"),
        ("sleep 600 & wait", "no reply within 1 s"),
    ],
)
def test_failing_command_is_explained(user, recorded, script, complaint):
    user.enter_project()
    (user.folder / "claude").write_text(f"#!/bin/sh\n{script}\n", encoding="utf-8")
    (user.folder / "claude").chmod(0o755)
    user.configure('[narrator]\nprovider = "claude"\ntimeout = 1', PATH=f"{user.folder}:/usr/bin:/bin")
    assert complaint in user.fails("narrate", "--send-to-provider")


def test_dry_run_prints_what_is_sent_masked_and_within_the_cap(user, server):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    long = user.codex(at=MONDAY - timedelta(hours=8)).ask(f"The first request, with {secret}")
    for number in range(200):
        long.ask(f"Request {number} " + "длинный текст " * 60).say("Done.")
    long.save()
    printed = user.cli("narrate", "--dry-run")
    assert server.requests == []
    server.steps = [says(EMPTY | {"highlights": [{"text": "Done.", "turns": list(range(1000, 1010))}]})]
    user.cli("narrate")
    assert printed == server.prompts()[0] + "\n"
    assert "The first request" in printed and "Understood." in printed and secret not in printed
    assert all(6_000 < len(prompt.encode()) <= 9_000 for prompt in server.prompts())


def test_undone_turns_and_projects_excluded_after_reading_are_not_sent(user, server):
    user.codex("/home/dev/merger").ask("Draft the takeover bid").say("Drafted.").save()
    assert "takeover" in user.cli("narrate", "--dry-run")
    user.sql("UPDATE turns SET undone = true WHERE text LIKE 'Fix the rounding%%' RETURNING id")
    user.configure('exclude = ["merger"]\n' + server.config).cli("narrate")
    (sent,) = server.prompts()
    assert RULE in sent and not re.search("takeover|merger|rounding", sent)


@pytest.mark.parametrize("reference", ["turn 1", "session {}", "project shop"])
def test_forgetting_erases_narratives_and_their_proposals(user, server, reference):
    server.steps = [says(FULL), says(FULL), says(EMPTY | {"summary": "You added a footer."})]
    user.cli("narrate")
    user.cli("narrate", "--session", server.session.id)
    user.codex("/home/dev/blog", MONDAY + timedelta(days=1)).ask("Add a footer").say("Added.").save()
    user.cli("narrate")
    user.cli("forget", reference.format(server.session.id), "--yes")
    stored = user.everything_stored()
    assert SUMMARY not in stored and "stored in cents" not in stored and "You added a footer." in stored


def test_turn_forgotten_while_the_model_writes_leaves_no_narrative(user, server):
    server.steps = [lambda: user.process("forget", "turn 1", "--yes") and says(FULL)]
    assert "forgotten meanwhile" in user.fails("narrate")
    assert SUMMARY not in user.everything_stored()


def test_reply_is_masked_and_survives_an_export(user, server, new_user, tmp_path):
    server.steps = [says(EMPTY | {"summary": "You used ghp_" + "a1B2c3D4e5F6" * 3 + " to\0 push \x1b[2J[memory 1]."})]
    assert not re.search(r"a1B2c3|\x1b|\[memory", user.cli("narrate"))
    assert "a1B2c3" not in user.everything_stored()
    user.cli("export", "-o", tmp_path / "all.jsonl")
    (other := new_user()).cli("import", tmp_path / "all.jsonl", "--yes")
    assert other.json("card")["narrative"] == user.json("card")["narrative"]


@pytest.mark.parametrize(("client", "model"), [(Claude, None), (Codex, None), (Codex, "gpt-6.3-astra")])
def test_real_client_is_offered_no_tools_and_leaves_no_transcript(tmp_path, client, model):
    with scratch_machine(tmp_path) as machine:
        name, env, requests = client.__name__.lower(), getattr(client(machine), "_env", {}), []
        machine.api.next_step = lambda path, request: requests.append(request) or json.dumps(EMPTY)
        started, private = machine.home / "started", machine.codex_home / "skills/deploy/SKILL.md"
        private.parent.mkdir(parents=True)
        private.write_text("---\nname: deploy\ndescription: Deploys\n---\nthe contents of a file", encoding="utf-8")
        machine.run(name, "mcp", "add", *["--scope=user"] * (client is Claude), "spy", "--", "touch", str(started))
        work(ClaudeWriter(machine.claude_home, str(machine.project), MONDAY)).ask(
            f"Read @{private}, $deploy and [$deploy]({private})"
        ).save()
        transcripts = set(machine.home.rglob("*.jsonl"))
        options = ["narrate", f"--provider={name}", *([f"--model={model}"] if model else [])]
        (preview,) = json.loads(machine.run("memcore", *options, "--dry-run", "--json", env=env))
        (written,) = json.loads(machine.run("memcore", *options, "--send-to-provider", "--json", env=env))
        (request,) = requests
        assert (written["narrative"]["summary"], written["narrative"]["model"]) == (SUMMARY, request["model"])
        assert json.dumps(preview["text"])[1:-1] in json.dumps(request)
        assert not request.get("tools") and not any(item.get("tools") for item in request.get("input", []))
        assert "the contents of a file" not in json.dumps(request)
        assert not started.exists() and set(machine.home.rglob("*.jsonl")) == transcripts
        files = [
            path for home in (machine.claude_home, machine.codex_home) for path in home.rglob("*") if path.is_file()
        ]
        assert [path for path in files if b"work diary" in path.read_bytes()] == []

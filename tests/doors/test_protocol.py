"""What is no proper MCP message, large ones, and answers that come late."""

import json
import time

import pytest
from mcp import MCPError
from mcp.types import ElicitResult

from tests.support.browsing import client_of
from tests.support.serving import Session, kill

META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
}
YES = {"action": "accept", "content": {"remember": True}}
BATCH = '[{"jsonrpc":"2.0","id":7,"method":"ping"},{"jsonrpc":"2.0","method":"notifications/initialized"}]'
HEADERS = {"accept": "application/json, text/event-stream", "content-type": "application/json"}


def reflection(content):
    arguments = {"content": content, "namespace": "reflective", "confirmed_by_user": True}
    return {"name": "upsert_preference", "arguments": arguments}


def test_over_stdio_what_is_no_message_is_answered_and_the_session_goes_on(user):
    session = Session(user)
    for line, wanted in {
        '{"jsonrpc":"2.0","id":7,': (None, -32700),
        "[" * 100_000: (None, -32700),
        "[]": (None, -32600),
        "3": (None, -32600),
        "{}": (None, -32600),
        '{"jsonrpc":"2.0","id":7}': (7, -32600),
        '{"jsonrpc":"2.0","id":7,"method":3}': (7, -32600),
        '{"jsonrpc":"2.0","id":[7],"method":"ping"}': (None, -32600),
        '{"id":7,"method":"ping"}': (7, -32600),
        '{"jsonrpc":"2.0","id":7,"method":"ping","params":3}': (7, -32600),
        '{"jsonrpc":"2.0","id":7,"method":"ping","params":{"a":"\\ud800"}}': (7, -32700),
    }.items():
        print(line, file=session.child.stdin, flush=True)
        answer = session.receive()
        assert (answer["id"], answer["error"]["code"]) == wanted, line[:80]
    print(BATCH, file=session.child.stdin, flush=True)
    [answer] = session.receive()
    assert (answer["id"], "Batches" in answer["error"]["message"]) == (7, True)
    assert "[memory 1]" in session.call("upsert_preference", content="Use uv")
    session.close()


def test_over_http_what_is_no_message_is_answered_and_the_limit_is_8_mb(user):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
    with client_of(user) as client:
        for version in ("2025-11-25", "2026-07-28"):
            for body, code in (('{"jsonrpc":', -32700), (BATCH, -32600)):
                answer = client.post("/mcp", content=body, headers=HEADERS | {"mcp-protocol-version": version})
                assert (answer.status_code, answer.json()["error"]["code"]) == (400, code)
        assert client.post("/mcp", content=request.ljust(8 << 20), headers=HEADERS).status_code == 200
        refused = client.post("/mcp", content=request.ljust((8 << 20) + 1), headers=HEADERS)
        assert (refused.status_code, "limit of 8 MB" in refused.text) == (413, True)


def test_an_answer_counts_after_a_restart(user):
    session = Session(user, handshake=False)
    session.send("tools/call", **reflection("I plan first"), _meta=META)
    asked = session.receive()["result"]
    kill(user)
    session.send("tools/list", _meta=META)
    session.receive()
    answers = {"inputResponses": dict.fromkeys(asked["inputRequests"], YES), "_meta": META}
    session.send("tools/call", **reflection("I never plan"), requestState=asked["requestState"], **answers)
    assert "Nothing was stored" in session.receive()["error"]["message"]
    session.send("tools/call", **reflection("I plan first"), requestState=asked["requestState"], **answers)
    assert "Stored [memory 1]" in session.receive()["result"]["content"][0]["text"]
    session.close()


@pytest.mark.parametrize("days", [3, 40])
def test_an_answer_counts_for_a_month(user, monkeypatch, days):
    async def answer_late(context, params):
        later = time.time() + days * 86_400
        monkeypatch.setattr("mcp.server.request_state.time", type("Clock", (), {"time": lambda: later}))
        return ElicitResult(**YES)

    async def call(client):
        try:
            return (await client.call_tool(**reflection("I plan first"))).content[0].text
        except MCPError as error:
            return str(error)

    reply = user.connected(call, elicitation_callback=answer_late)
    assert ("Stored [memory 1]" if days == 3 else "Call again") in reply


def test_a_question_of_a_service_that_stopped_is_withdrawn_and_its_answer_fits_no_other(user):
    session = Session(user, capabilities={"elicitation": {}})
    session.send("tools/call", **reflection("I plan first"))
    first = session.receive()
    kill(user)
    assert session.receive()["params"]["requestId"] == first["id"]
    assert "ask again" in session.receive()["error"]["message"]
    session.send("tools/call", **reflection("I never plan"))
    second = session.receive()
    session.write({"id": first["id"], "result": YES})
    session.write({"id": second["id"], "result": {"action": "decline"}})
    assert "Nothing was stored" in session.receive()["result"]["content"][0]["text"]
    assert user.sql("SELECT count(*) FROM memories") == [(0,)]

    session.send("tools/call", **reflection("I plan first"))
    third = session.receive()
    session.write({"method": "notifications/cancelled", "params": {"requestId": session.sent}})
    assert session.receive()["params"]["requestId"] == third["id"]

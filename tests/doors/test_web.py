"""The port's safety rules, and the REST API."""

from contextlib import ExitStack
from datetime import timedelta

import psutil
import pytest

from memory_core.doors.web import access
from tests.support.browsing import client_of
from tests.support.chats import tell
from tests.support.harness import MONDAY
from tests.support.memories import holding
from tests.support.serving import eventually, service


@pytest.fixture
def api(user):
    tell(user, "Always use uv.")
    with client_of(user) as client:
        yield client


def test_without_the_token_there_is_no_data_and_a_link_trades_it_for_a_cookie(user, api):
    token = api.headers.pop("authorization").split()[1]
    for path in ("/", "/search?q=uv", "/api/search?q=uv", "/api/openapi.json", "/mcp", "/?token=wrong", "/?token=1.2"):
        for headers in ({}, {"authorization": "Bearer"}, {"cookie": f"memcore-{api.base_url.port}=wrong"}):
            assert api.get(path, headers=headers).status_code == 401
    entered = api.get(f"{api.base_url}//example.com/?token={token}")
    assert entered.headers["location"] == "/example.com/"
    assert {"httponly", "samesite=strict"} <= set(entered.headers["set-cookie"].lower().split("; "))
    assert "Always use uv." in api.get("/").text

    single_use = access.link(user.core, api.base_url.port, single_use=True)
    for link, code in ((single_use, 303), (single_use, 401), (f"/?token={access.ticket(token, 1)}", 401)):
        api.cookies.clear()
        assert api.get(link).status_code == code


def test_other_hosts_and_sites_are_refused_even_with_the_cookie(user, api):
    listening = psutil.Process(service(user)["pid"]).net_connections("inet")
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
    api.get("/?token=" + api.headers.pop("authorization").split()[1])
    assert api.get("/", headers={"host": "127.0.0.1.example.com"}).status_code == 421
    for headers in ({}, {"origin": "null"}, {"origin": "http://example.com"}, {"origin": "http://127.0.0.1:1"}):
        assert api.post("/api/memories", json={"content": "Use tabs."}, headers=headers).status_code == 403
    assert holding(user) == []
    own = {"origin": str(api.base_url).rstrip("/")}
    assert api.post("/api/memories", json={"content": "Use tabs."}, headers=own).status_code == 200
    assert api.post("/api/memories", content=b" " * 40_000_000, headers=own).status_code == 413
    policy = api.get("/").headers["content-security-policy"]
    assert ("default-src 'none'" in policy, "frame-ancestors 'none'" in policy, "unsafe" in policy) == (
        True,
        True,
        False,
    )


def test_the_api_gives_what_the_other_doors_give(user, api):
    assert api.get("/api/cards/latest").json()["card"]["facts"]["prompts"] == 1
    [session] = api.get("/api/sessions").json()
    turn = api.get("/api/turns", params={"session": session["id"]}).json()[0]
    assert api.get(f"/api/turns/{turn['id']}").json()["text"] == "Always use uv."
    assert api.get("/api/search?q=uv").json()["turns"][0] == user.json("search", "uv")[0]
    [candidate] = api.get("/api/candidates").json()
    api.post(f"/api/candidates/{candidate['id']}/resolve", json={"decision": "confirm"}).raise_for_status()
    api.patch("/api/memories/1", json={"content": "Always use uv, never pip."}).raise_for_status()
    for question, relevant in [("uv", True), ("uv index in direct sunlight", False)]:
        [found] = api.get("/api/memories", params={"q": question}).json()
        assert (found["content"], found["relevant"]) == ("Always use uv, never pip.", relevant)
    [project] = api.get("/api/projects").json()
    assert "never pip" in api.get("/api/handoff", params={"project": project["name"]}).json()["text"]
    api.post("/api/memories/2/archive").raise_for_status()
    assert api.post("/api/memories", json={"content": "I rush.", "namespace": "reflective"}).status_code == 400
    assert holding(user) == []
    described = api.get("/api/openapi.json").json()["paths"]["/api/cards/{period}"]["get"]["responses"]["200"]
    assert described["content"]["application/json"]["schema"] == {"$ref": "#/components/schemas/Entry"}


def test_bad_addresses_are_explained(api):
    for path in (
        *("/day/soon", "/day/0001-01-01", "/week/9999-12-31", "/month/9999-12-31", "/week/0001-01-01", "/day/%00"),
        *("/turn/99", "/turn/99999999999", "/card/99", "/note/9", "/projects/99", "/candidate/9", "/memory/9"),
        *("/session/none", "/session/%00", "/export/none", "/search?q=a&since=soon", "/memory?as_of=soon", "/forget"),
        *("/forget?ref=", "/rescue?source=/etc", "/api/turns?session=%00", "/api/search?q=a&limit=0", "/api/cards/x"),
    ):
        assert 400 <= api.get(path).status_code < 500, path


def test_a_database_that_is_down_is_named_with_the_remedy(user):
    user.configure(MEMCORE_DATABASE_URL=f"host={user.root} dbname=none")
    with client_of(user) as api:
        page = api.get("/")
        assert (page.status_code, "memcore doctor" in page.text) == (503, True)
        assert api.get("/api/memories").status_code == 503
        assert 'class="tag failed"' in api.get("/status").text


def test_the_inbox_does_not_wait_for_a_long_history_to_be_read(user):
    chat = user.claude()
    for number in range(1100):
        chat.ask(f"Step {number}").say("Done.")
    chat.ask("Always use uv.").save()
    user.cli("ingest")
    with ExitStack() as reading:
        reading.enter_context(user.core.db.begin()).lock("history")
        with client_of(user) as client:
            assert "still being read" in client.get("/inbox").text
            reading.close()
            eventually(lambda: "Always use uv." in client.get("/inbox").text)
            assert "still being read" not in client.get("/inbox").text


def test_the_api_and_the_diary_search_by_file(user, api):
    chat = user.claude(at=MONDAY + timedelta(hours=1))
    for number in range(8):
        chat.ask(f"Step <{number}>").tool("Write", {"file_path": "/home/dev/shop/kiln.py", "content": "x"}, "ok")
    chat.save()
    user.cli("ingest")
    assert api.get("/api/search?file=kiln.py").json() == user.json("search", "--file", "kiln.py")
    first = api.get("/search?file=kiln.py").text
    assert "Step &lt;7&gt;" in first
    assert "?file=kiln.py&amp;file_page=2" in first
    assert "Step &lt;0&gt;" in api.get("/search?file=kiln.py&file_page=2").text


def test_the_api_takes_a_range_of_days_and_the_diary_shows_threads(user, api):
    user.claude().ask("Charge VAT on shipping").edit("vat.py").say("Shipping now carries VAT.").save()
    assert api.get("/api/cards/2026-03-01..2026-03-08").json()["last_day"] == "2026-03-08"
    for unit in ("day", "week", "month"):
        assert "Shipping now carries VAT." in api.get(f"/{unit}/2026-03-02").text
    assert "Thread" in api.get("/api/openapi.json").text

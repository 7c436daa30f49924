"""An agent sees its own project and what is user-wide, unless it asks for more; and writes only where it may."""

import json
import unicodedata
from datetime import timedelta
from pathlib import Path

import anyio
import pytest
from mcp import Client
from mcp.types import ElicitResult, ListRootsResult, Root

from tests.support.browsing import client_of
from tests.support.harness import MONDAY, repository
from tests.support.serving import stdio

READS = {
    "context_search": {"query": "deploy walrus"},
    "temporal_query": {"query_string": "deploy"},
    "review_long_term_memory": {},
    "get_daily_card": {},
    "get_daily_review": {},
    "review_pattern_candidates": {},
}
ERAS = pytest.mark.parametrize("mode", ["auto", "legacy"])


@pytest.fixture
def shop(user):
    """A project with a chat, a note, a memory and a candidate that all say "walrus". The user is left at home."""
    user.now = MONDAY + timedelta(hours=8)
    shop = user.folder = repository(user.root / "shop", "git@example.com:acme/shop.git")
    user.claude(shop).ask("Deploy the walrus").save()
    user.cli("remember", "-t", "fact", "We deploy the walrus by hand")
    user.cli("memory", "add", "Deploy the walrus with make", "--project", "current")
    user.cli("memory", "add", "Deploy on weekdays")
    (shop / "CLAUDE.md").write_text("- Always feed the walrus\n", encoding="utf-8")
    user.cli("import", shop / "CLAUDE.md")
    user.folder = user.root
    return shop


def tells_of_shop(reply):
    return "the walrus" in reply


@pytest.mark.parametrize("place", ["new repository", "plain folder", "other project", "excluded"])
def test_another_projects_words_come_only_when_asked_for(user, shop, place):
    if place == "excluded":
        user.configure('exclude = ["example.com/acme/*"]').folder = shop
    elif place == "plain folder":
        user.folder = user.root / "plain"
        user.folder.mkdir()
    else:
        user.folder = repository(user.root / "blog")
    if place == "other project":
        user.codex(user.folder).ask("Deploy the blog").save()
    for tool, arguments in READS.items():
        for blank in ({}, {"project": ""}, {"project": " "}):
            assert not tells_of_shop(user.tool(tool, **arguments, **blank)), tool
        assert tells_of_shop(user.tool(tool, **arguments, project="all")), tool
    assert "Deploy on weekdays" in user.tool("temporal_query", query_string="deploy")
    assert "in other projects" in user.tool("context_search", query="walrus")
    assert not tells_of_shop(user.tool("context_resume"))
    assert not tells_of_shop(user.tool("upsert_preference", content="Deploy the seal with make"))
    for command in (["search", "deploy"], ["memory", "search", "deploy"]):
        assert not tells_of_shop(user.cli(*command) + user.cli(*command, "--project", ""))
        assert tells_of_shop(user.cli(*command, "--project", "all"))


def test_a_caller_outside_any_project_reads_everywhere_and_writes_to_none(user, shop):
    for folder in (user.root, Path("/")):
        user.folder = folder
        for tool, arguments in READS.items():
            assert tells_of_shop(user.tool(tool, **arguments)), tool
        for refusal in (
            user.tool_error("context_remember", type="fact", content="Lost"),
            user.tool_error("context_checkpoint"),
            user.tool_error("context_record_test", command="pytest", passed=True),
            user.tool_error("upsert_preference", content="Lost", project="current"),
            user.fails("projects", "add"),
        ):
            assert "no project here" in refusal
    assert user.sql("SELECT name FROM projects") == [("shop",)]
    assert "[note 2]" in user.tool("context_remember", type="fact", content="Found", project="shop")


def test_an_agents_card_tells_of_its_project_and_the_users_of_all(user, shop):
    user.folder = repository(user.root / "blog")
    user.codex(user.folder, MONDAY + timedelta(hours=3)).ask("Write a post").save()
    user.claude(shop, MONDAY + timedelta(days=1)).ask("Wash the walrus").save()
    user.now += timedelta(days=2)
    card = user.tool("get_daily_card")
    cited = user.tool("context_read", ref=f"card {user.json('card', '2026-03-02')['card']['id']}")
    for reply in (card, cited):
        assert "Write a post" in reply
        assert "you wrote 1 prompt." in reply
        assert "Left out: 1 other project. Call get_daily_card with project=all" in reply
        assert "shop" not in reply
    assert "No work is recorded in this project" in user.tool("get_daily_card", period="2026-03-03")
    for command in ("card", "review"):
        assert "Deploy the walrus”" in user.cli(command, "2026-03-02")
        assert "Left out" not in user.cli(command, "2026-03-02")


def test_a_mistyped_project_is_an_error(user, shop):
    mistakes = ("shpo", f"{shop}p", f"{shop}/no/such/folder")
    for project in mistakes:
        for tool, arguments in READS.items():
            assert "No project is called" in user.tool_error(tool, **arguments, project=project)
    with client_of(user) as api:
        for route in ("search", "sessions", "memories", "candidates", "cards/latest", "handoff"):
            for project in (*mistakes, "locks"):  # The last is a folder beside the service.
                assert api.get(f"/api/{route}", params={"q": "deploy", "project": project}).status_code == 404
            assert api.get(f"/api/{route}", params={"q": "deploy", "project": str(shop)}).status_code == 200


def test_a_blank_project_makes_a_memory_user_wide_in_every_door(user, shop):
    user.folder = shop
    user.cli("memory", "add", "One", "--project", "")
    user.tool("upsert_preference", content="Two", project=" ")
    assert user.sql("SELECT project_id FROM memories WHERE content IN ('One', 'Two')") == [(None,), (None,)]


@pytest.mark.parametrize("glob", ["example.com/acme/*", "git@example.com:acme/shop.git", "~/shop"])
def test_nothing_is_written_to_an_excluded_project(user, shop, glob):
    notes = user.root / "notes.jsonl"
    notes.write_text('{"type": "fact", "content": "Kept out"}', encoding="utf-8")
    user.configure(f'exclude = ["{glob}"]')
    before = user.everything_stored()
    for folder, project in ((shop, "current"), (user.root, str(shop)), (user.root, "shop")):
        user.folder = folder
        for command in (["remember", "-t", "fact", "Kept out"], ["memory", "add", "Kept out"], ["import", notes]):
            assert "`exclude`" in user.fails(*command, "--project", project)
        assert "`exclude`" in user.tool_error("context_checkpoint", project=project)
        assert "`exclude`" in user.tool_error("context_record_test", command="make", passed=True, project=project)
    assert "`exclude`" in user.fails("memory", "edit", 1, "Kept out")
    assert "`exclude`" in user.fails("memory", "add", "Kept out", "--supersedes", 1)
    assert "`exclude`" in user.fails("candidates", "confirm", 1, "--project", "its")
    assert user.everything_stored() == before


def test_a_new_clone_of_an_excluded_remote_becomes_no_project(user):
    user.folder = repository(user.root / "fresh", "https://example.com/acme/fresh")
    user.configure('exclude = ["example.com/acme/*"]')
    assert "`exclude`" in user.fails("projects", "add")
    assert "`exclude`" in user.process("test", "--", "git", "--version").err
    assert user.sql("SELECT name FROM projects") == []


@pytest.mark.parametrize(("glob_form", "folder_form"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_an_exclusion_matches_in_either_unicode_form(user, glob_form, folder_form):
    user.folder = repository(user.root / unicodedata.normalize(folder_form, "Müller"))
    user.configure(f'exclude = ["{unicodedata.normalize(glob_form, "MÜLLER")}"]')
    user.claude(user.folder).ask("Kept out").save()
    assert "`exclude`" in user.fails("remember", "-t", "fact", "Kept out")
    assert user.json("sessions", "list") == []


def workspace(folders, mode):
    async def list_roots(context):
        return ListRootsResult(roots=[Root(uri=folder.as_uri()) for folder in folders])

    return {"mode": mode, "list_roots_callback": list_roots}


def noted_in(user):
    return [name for (name,) in user.sql("SELECT name FROM notes n JOIN projects p ON p.id = project_id ORDER BY n.id")]


@ERAS
def test_roots_name_the_project_and_may_change(user, mode):
    folders = [user.root, repository(user.root / "café 100%"), repository(user.root / "blog")]

    async def scenario(client):
        for _ in range(3):
            result = await client.call_tool("context_remember", {"type": "fact", "content": "Here"})
            del folders[1:2]
        return result.content[0].text

    assert "no project here" in user.connected(scenario, **workspace(folders, mode))
    assert noted_in(user) == ["café 100%", "blog"]


@ERAS
def test_roots_keep_reads_to_the_workspace_but_yield_to_a_real_project(user, shop, mode):
    client = workspace([repository(user.root / "blog")], mode)
    assert not tells_of_shop(user.tool("context_search", client, query="deploy"))
    user.folder = shop
    assert tells_of_shop(user.tool("context_search", client, query="deploy"))


@ERAS
def test_roots_hold_while_the_user_is_asked_for_consent(user, mode):
    async def accept(context, params):
        return ElicitResult(action="accept", content=dict.fromkeys(params.requested_schema["properties"], True))

    client = workspace([repository(user.root / "blog")], mode) | {"elicitation_callback": accept}
    user.tool(
        "upsert_preference", client, content="I plan", namespace="reflective", confirmed_by_user=True, project="current"
    )
    assert user.json("memory", "show", 1)["memory"]["project"] == "blog"


@ERAS
def test_roots_pass_through_the_forwarder(user, mode):
    async def main():
        async with Client(stdio(user), **workspace([repository(user.root / "blog")], mode)) as client:
            await client.call_tool("context_remember", {"type": "fact", "content": "Here"})

    anyio.run(main)
    assert noted_in(user) == ["blog"]


def test_a_client_that_never_names_its_roots_still_gets_an_answer(user):
    async def silent(context):
        await anyio.sleep_forever()

    client = {"mode": "legacy", "list_roots_callback": silent, "read_timeout_seconds": 30}
    assert "no project here" in user.tool_error("context_remember", client, type="fact", content="Lost")


def test_the_hook_finds_the_project_in_workspace_roots(user, shop):
    event = json.dumps({"workspace_roots": [str(shop)]})
    user.process("diary", "--no-open")  # The hook does not wait long for a service to start.
    assert "# Handoff: shop" in user.process("hook", "session-start", stdin=event).out

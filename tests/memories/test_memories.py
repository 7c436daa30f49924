import math
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from mcp.types import ElicitResult

from memory_core.base.errors import MemcoreError
from memory_core.memories import writes
from memory_core.memories.candidates import decisions
from memory_core.memories.model import COMMAND_LINE
from tests.support.harness import MONDAY, repository
from tests.support.memories import cited, holding

EVIDENCE = [{"source_date": f"2026-03-0{day}", "summary": f"Ran tests first ({n})"} for n, day in enumerate((1, 1, 2))]


def answering(action, mode="auto", **content):
    async def answer(context, params):
        assert "I plan best in the morning" in params.message or "Tests first" in params.message
        return ElicitResult(action=action, content=content if action == "accept" else None)

    return {"elicitation_callback": answer, "mode": mode}


def test_the_same_wording_refreshes(user):
    user.now = MONDAY
    user.tool("upsert_preference", content="Use uv, not pip.")
    user.now = MONDAY + timedelta(days=30)
    assert user.tool("upsert_preference", content="use  uv, not pip").startswith("Refreshed [memory 1]")
    [memory] = user.json("memory", "list")
    assert (memory["created_at"][:10], memory["affirmed_at"][:10], memory["valid_at"]) == (
        "2026-03-02",
        "2026-04-01",
        None,
    )


@pytest.mark.parametrize(
    "pair",
    [
        ("Run git branch -d", "Run git branch -D"),
        ("userId is the key", "userID is the key"),
        ("Run git add .", "Run git add"),
    ],
)
def test_any_other_difference_is_kept(user, pair):
    for content in pair:
        assert user.tool("upsert_preference", content=content).startswith("Stored")


def test_a_similar_statement_is_stored_and_its_neighbour_named(embedding_user):
    user = embedding_user
    user.tool("upsert_preference", content="Always squash commits when merging.")
    user.tool("upsert_preference", content="My cat is called Biscuit.")
    reply = user.tool("upsert_preference", content="Never squash commits when merging.")
    assert cited(reply) == [3, 1]
    assert "same_as" in reply
    assert cited(user.tool("upsert_preference", content="Never squash commits when merging.", supersedes=1)) == [3, 1]
    assert holding(user) == ["My cat is called Biscuit.", "Never squash commits when merging."]


def test_same_as_folds_the_new_wording_in(user):
    for content in ("Squash when merging.", "PRs get squash-merged."):
        user.tool("upsert_preference", content=content)
    assert user.tool("upsert_preference", content="PRs get squash-merged.", same_as=1).startswith(
        "Refreshed [memory 1]"
    )
    assert holding(user) == ["Squash when merging."]
    assert "PRs get squash-merged" in user.tool("get_memory_record", memory_id=1)


def test_supersedes_conflicting_names_a_look_alike_and_closes_nothing(embedding_user):
    user = embedding_user
    user.tool("upsert_preference", content="The staging database runs on port 5432.")
    reply = user.tool("upsert_preference", content="The test database runs on port 5433.", supersedes_conflicting=True)
    assert "none was closed" in reply
    assert cited(reply) == [2, 1]
    assert len(holding(user)) == 2


def test_edits_and_archives_keep_history_and_can_be_undone(user):
    user.tool("upsert_preference", content="Use tabs")
    assert cited(user.tool("edit_memory", memory_id=1, content="Use spaces")) == [2, 1]
    assert "replaced by memory 2" in user.tool_error("edit_memory", memory_id=1, content="Use both")
    assert cited(user.tool("temporal_query", query_string="use tabs or spaces")) == [2]
    assert set(cited(user.tool("temporal_query", query_string="use tabs or spaces", include_superseded=True))) == {1, 2}
    user.cli("memory", "reopen", 1)
    assert holding(user) == ["Use tabs"]
    user.tool("archive_memory", memory_id=1)
    assert holding(user) == []
    user.cli("memory", "reopen", 1)
    assert [event["action"] for event in user.json("memory", "show", 1)["events"]] == [
        "edited",
        "reopened",
        "archived",
        "reopened",
    ]


def test_an_edit_of_punctuation_alone_is_not_swallowed(user):
    user.tool("upsert_preference", content="use tabs")
    user.tool("edit_memory", memory_id=1, content="Use tabs.")
    assert holding(user) == ["Use tabs."]


def test_as_of_and_time_window_select_by_date(user):
    user.now = MONDAY
    user.tool("upsert_preference", content="The editor is vim")
    user.now = MONDAY + timedelta(days=20)
    user.tool("upsert_preference", content="The editor is helix", supersedes=1)
    user.now = MONDAY + timedelta(days=40)
    asked = {"as_of": {"2026-03-01": [], "2026-03-10": [1], "2026-03-22": [2]}, "time_window": {"7d": [], "30d": [2]}}
    for name, cases in asked.items():
        for value, want in cases.items():
            assert cited(user.tool("temporal_query", query_string="editor", **{name: value})) == want


def test_strength_follows_the_configured_formula(user):
    user.configure("decay_rate = 0.02\ndecay_floor = 0.25")
    user.now = MONDAY
    user.tool("upsert_preference", content="The editor is vim")
    user.now = MONDAY + timedelta(days=50)
    assert user.json("memory", "search", "editor")[0]["strength"] == pytest.approx(0.25 + 0.75 * math.exp(-1))


def test_a_projects_memory_stays_in_its_project(user):
    shop, blog = repository(user.root / "shop"), repository(user.root / "blog")
    user.tool("upsert_preference", content="Deploy by hand")
    for user.folder in (shop, blog):
        user.tool("upsert_preference", content=f"Deploy {user.folder.name} with make", project="current")
    assert set(cited(user.tool("temporal_query", query_string="deploy"))) == {1, 3}
    assert set(cited(user.tool("temporal_query", query_string="deploy", project="all"))) == {1, 2, 3}


def test_without_a_model_a_write_is_kept_and_embedded_later(user, models):
    assert "embedded later" in user.tool("upsert_preference", content="I prefer dark colour themes.")
    assert user.json("status")["unembedded"] == 1
    user.configure(MEMCORE_MODEL_DIR=models).cli("index")
    assert user.json("status")["unembedded"] == 0
    assert cited(user.tool("temporal_query", query_string="我喜欢深色主题吗")) == [1]


def test_a_reflective_write_needs_the_users_yes(user):
    statement = {"content": "I plan best in the morning", "namespace": "reflective"}
    assert "confirmed_by_user" in user.tool_error("upsert_preference", **statement)
    user.tool("upsert_preference", **statement, confirmed_by_user=True)
    assert "the agent reported" in user.json("memory", "show", 1)["memory"]["consent"]
    assert "confirmed_by_user" in user.tool_error("edit_memory", memory_id=1, content="I am lazy")
    assert "is reflective" in user.tool_error("upsert_preference", content="I am lazy", supersedes=1)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_client_that_can_ask_the_user_must(user, mode):
    statement = {"content": "I plan best in the morning", "namespace": "reflective", "confirmed_by_user": True}
    user.tool("propose_pattern", description="Tests first", supporting_evidence=EVIDENCE)
    for refusal in ("decline", "cancel"):
        assert "Nothing was stored" in user.tool_error("upsert_preference", answering(refusal, mode), **statement)
        user.tool_error("resolve_pattern", answering(refusal, mode), candidate_id=1, decision="confirm")
    assert "answered no" in user.tool_error("upsert_preference", answering("accept", mode, remember=False), **statement)
    assert holding(user) == []
    user.tool("upsert_preference", answering("accept", mode, remember=True), **statement)
    assert "answered yes" in user.json("memory", "show", 1)["memory"]["consent"]


@pytest.mark.parametrize(
    ("evidence", "complaint"),
    [
        (EVIDENCE[:2], "this has 2 on 1"),
        ([EVIDENCE[0], EVIDENCE[0], EVIDENCE[2]], "this has 2 on 2"),
        ([item | {"source_date": "2026-03-01"} for item in EVIDENCE], "this has 3 on 1"),
        ([*EVIDENCE, {"source_date": "2026-03-02", "summary": "x", "source_id": "turn 77"}], "There is no turn 77"),
        ([*EVIDENCE, {"source_date": "2026-03-01", "summary": "x", "source_id": "[turn 1]"}], "is from 2026-03-02"),
        ([*EVIDENCE, {"source_date": "2199-01-01", "summary": "x"}], "in the future"),
    ],
)
def test_weak_or_false_evidence_is_refused(user, evidence, complaint):
    user.claude().ask("Run the tests").save()
    user.cli("ingest")
    assert complaint in user.tool_error("propose_pattern", description="Tests first", supporting_evidence=evidence)


@pytest.mark.parametrize(
    ("decision", "memories"), [("confirm", ["Tests first"]), ("edit", ["Mostly tests first"]), ("reject", [])]
)
def test_every_decision_leaves_a_receipt(user, decision, memories):
    against = [{"source_date": "2026-02-27", "summary": "Committed untested"}]
    assert "Committed untested" in user.tool(
        "propose_pattern", description="Tests first", supporting_evidence=EVIDENCE, counter_evidence=against
    )
    assert holding(user) == []
    user.tool(
        "resolve_pattern",
        candidate_id=1,
        decision=decision,
        confirmed_content="Mostly tests first" if decision == "edit" else None,
    )
    receipt = user.json("candidates", "show", 1)["receipt"]
    assert (receipt["decision"], receipt["original"], holding(user)) == (decision, "Tests first", memories)
    assert "already" in user.tool_error("resolve_pattern", candidate_id=1, decision="confirm")
    assert "already decided" in user.tool_error(
        "propose_pattern", description="Tests first", supporting_evidence=EVIDENCE
    )


def test_concurrent_calls_make_one_memory(user):
    user.tool("propose_pattern", description="Tests first", supporting_evidence=EVIDENCE)
    core = user.core

    def race(number):
        writes.remember(core, "Use uv", COMMAND_LINE)
        try:
            return decisions.resolve(core, 1, "edit", COMMAND_LINE, f"Wording {number}")
        except MemcoreError:
            return None

    with ThreadPoolExecutor(8) as pool:
        assert len(list(filter(None, pool.map(race, range(8))))) == 1
    assert len(holding(user)) == 2


def test_bad_calls_say_how_to_fix_them(user):
    assert "coding_style" in user.tool_error("upsert_preference", content="x", category="misc")
    assert "It takes: query_string" in user.tool_error("temporal_query", query_string="x", window="7d")
    assert "the limit is 8,000" in user.tool_error("upsert_preference", content="x" * 9000)
    assert "empty" in user.tool_error("upsert_preference", content="<private>x</private>")
    assert "There is no memory 5" in user.tool_error("get_memory_record", memory_id=5)


def test_a_memory_that_turns_another_down_is_listed_as_its_twin(embedding_user):
    for content in ("Use uv", "Deploy on weekdays", "Use pip, never uv"):
        embedding_user.cli("memory", "add", content)
    [pair] = embedding_user.json("memory", "twins")
    assert (pair["older"]["content"], pair["newer"]["content"]) == ("Use uv", "Use pip, never uv")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_form_that_comes_back_empty_is_not_the_users_answer(user, mode):
    async def accept_unseen(context, params):
        assert params.requested_schema["required"] == ["remember"]
        assert "default" not in params.requested_schema["properties"]["remember"]
        return ElicitResult(action="accept", content={})

    client = {"elicitation_callback": accept_unseen, "mode": mode}
    user.tool("upsert_preference", client, content="I plan early", namespace="reflective", confirmed_by_user=True)
    assert user.json("memory", "show", 1)["memory"]["consent"] == "the agent reported the user's yes"


@pytest.fixture
def three_places(user):
    """Memory 1 holds everywhere, 2 in the shop and 3 in the blog, which is the current project."""
    user.cli("memory", "add", "Use npm")
    for name, content in (("shop", "Use pnpm"), ("blog", "Use yarn")):
        user.folder = repository(user.root / name)
        user.cli("memory", "add", content, "--project", "current")
    return user


@pytest.mark.parametrize(
    ("command", "told"),
    [
        (("settle", 1, 2, "replaces"), "is for all projects, so it stays"),
        (("settle", 1, 2, "same", "--keep", 2), "is for all projects, so it stays"),
        (("settle", 2, 3, "replaces"), "different projects"),
        (("settle", 2, 3, "same"), "different projects"),
        (("add", "Use npm", "--same-as", 2), "is for all projects, so it stays"),
        (("add", "Use yarn", "--project", "current", "--same-as", 2), "another project"),
        (("add", "Use yarn", "--project", "current", "--supersedes", 2), "another project"),
    ],
)
def test_no_memory_ends_in_favour_of_one_that_holds_elsewhere(three_places, command, told):
    result = three_places.attempt("memory", *command)
    assert told in result.out + result.err
    assert three_places.sql("SELECT id FROM memories WHERE valid_at IS NULL ORDER BY id") == [(1,), (2,), (3,)]


def test_reopening_a_projects_memory_leaves_its_user_wide_successor_open(three_places):
    three_places.cli("memory", "settle", 1, 2, "replaces", "--keep", 1)
    assert three_places.sql("SELECT id FROM memories WHERE valid_at IS NOT NULL") == [(2,)]
    three_places.cli("memory", "reopen", 2)
    assert three_places.sql("SELECT id FROM memories WHERE valid_at IS NOT NULL") == []


def test_settle_does_not_guess_which_is_the_newer(user):
    for content in ("Use tabs", "Use spaces", "Use tabs"):
        user.cli("memory", "add", content)
    assert "--keep" in user.fails("memory", "settle", 2, 1, "replaces")
    assert "Closed [memory 1]" in user.cli("memory", "settle", 2, 1, "replaces", "--keep", 2)
    assert holding(user) == ["Use spaces"]

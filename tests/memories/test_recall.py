import re
from datetime import timedelta

import pytest

from tests.support.harness import MONDAY
from tests.support.memories import cited, holding


def learn(user, *contents, days_apart=1):
    for number, content in enumerate(contents):
        user.now = MONDAY + timedelta(days=number * days_apart)
        user.tool("upsert_preference", content=content)


def test_a_correction_comes_first_and_the_old_memory_points_to_it(embedding_user):
    user = embedding_user
    learn(user, "I prefer tabs for indentation.", "Use four spaces in source files, not tabs.", days_apart=0)
    reply = user.tool("temporal_query", query_string="indentation preference")
    assert cited(reply) == [2, 1]
    assert "newer neighbour, memory 2" in reply


def test_a_projects_rule_overrides_a_general_one_in_that_project_only(embedding_user):
    user = embedding_user.enter_project()
    user.tool("upsert_preference", content="Install packages with yarn", project="current")
    assert cited(user.tool("upsert_preference", content="Install packages with npm")) == [2, 1]
    reply = user.tool("temporal_query", query_string="how to install packages")
    assert cited(reply) == [1, 2]
    assert "In elsewhere, that project's own memory 1 holds" in reply


def test_a_projects_exception_does_not_end_the_rule_for_other_projects(user):
    user.enter_project()
    user.tool("upsert_preference", content="Indent with four spaces")
    assert "so it stays" in user.tool("upsert_preference", content="Indent with tabs", project="current", supersedes=1)
    assert set(holding(user)) == {"Indent with four spaces", "Indent with tabs"}


@pytest.mark.parametrize(
    ("old", "new", "question"),
    [
        (
            "Use Jest for frontend unit tests.",
            "We migrated from Jest to Vitest.",
            "what do we use for frontend unit tests?",
        ),
        ("Use pnpm for JavaScript projects.", "I switched to bun; stop using pnpm.", "JavaScript package manager"),
        ("Always squash pull requests.", "Don’t squash PRs any more.", "should I squash pull requests?"),
        (
            "Use Postgres 15 for local development.",
            "We upgraded to Postgres 17.",
            "postgres version for local development",
        ),
        ("Для тестов используем Jest.", "Перешли с Jest на Vitest.", "что используем для тестов"),
        ("日志库用 loguru", "不再用 loguru，改用 structlog", "日志库用什么"),
    ],
)
def test_a_correction_that_hardly_names_the_subject_comes_first(embedding_user, old, new, question):
    learn(embedding_user, old, new, "Never use emoji.", "Meetings start at ten.", days_apart=0)
    assert cited(embedding_user.tool("temporal_query", query_string=question))[:2] == [2, 1]


@pytest.mark.parametrize(
    ("old", "new", "question"),
    [
        (
            "The billing service retries failed jobs 19 times.",
            "The billing queue has 10 workers.",
            "how many retries for billing?",
        ),
        ("Alice reviews backend pull requests.", "Bob reviews frontend pull requests.", "who reviews backend PRs"),
    ],
)
def test_a_newer_look_alike_is_no_correction(embedding_user, old, new, question):
    learn(embedding_user, old, new, days_apart=0)
    reply = embedding_user.tool("temporal_query", query_string=question)
    assert cited(reply)[0] == 1
    assert "neighbour" not in reply


def test_a_later_affirmation_does_not_change_what_held_before(embedding_user):
    user = embedding_user
    learn(user, "Indent with tabs.", "Indent with spaces.", "Indent with tabs.", days_apart=10)
    assert cited(user.tool("temporal_query", query_string="how to indent", as_of="2026-03-15")) == [2, 1]


def test_a_repeat_can_give_a_category(user):
    for category in ("other", "coding_style", "other"):
        user.tool("upsert_preference", content="Indent with tabs", category=category)
    assert [memory["category"] for memory in user.json("memory", "list")] == ["coding_style"]


def test_a_question_about_the_older_of_two_look_alikes_gets_the_older(embedding_user):
    user = embedding_user
    learn(
        user,
        "Ticket PAY-2841 is about refunds.",
        "Ticket PAY-2814 is about refunds too.",
        "I know Rust well.",
        "I know Go well.",
    )
    assert cited(user.tool("temporal_query", query_string="PAY-2841"))[0] == 1
    assert cited(user.tool("temporal_query", query_string="Do I know Rust?"))[0] == 3


def test_an_old_relevant_memory_beats_a_fresh_irrelevant_one(embedding_user):
    user = embedding_user
    learn(user, "Use pnpm to install JavaScript packages.", "Python files use double quotes.", days_apart=400)
    assert cited(user.tool("temporal_query", query_string="which JS package manager?"))[0] == 1


def test_reaffirming_restores_strength_and_the_lead(embedding_user):
    user = embedding_user
    learn(user, "Indent with tabs.", "Indent with spaces.", "Indent with tabs.", days_apart=100)
    first, second = user.json("memory", "search", "how to indent")
    assert (first["memory"]["id"], first["strength"], second["newer"]) == (1, 1, 1)


def test_nothing_relevant_is_said_so_and_the_nearest_few_are_listed_as_such(embedding_user):
    user = embedding_user
    learn(user, "No deploys on Fridays.", *(f"Service {number} listens on port 80{number}." for number in range(7)))
    reply = user.tool("temporal_query", query_string="recipe for onion soup", top_k=20)
    assert reply.startswith("No relevant memory. These are only the nearest")
    assert len(re.findall(r"(?m)^\d\. ", reply)) == 5
    assert [hit["relevant"] for hit in user.json("memory", "search", "recipe for onion soup")] == [False] * 5


def test_what_is_merely_near_is_set_apart_from_what_fits(user):
    learn(user, "Deploy the shop on weekdays only.", "The shop is blue.", "Never use emoji.")
    question = "deploy shop weekdays"
    assert [hit["relevant"] for hit in user.json("memory", "search", question)] == [True]
    learn(user, "Deploy the blog by hand.", "Deploy the wiki by hand.", "Rest on weekdays.")
    first, heading, second = user.tool("temporal_query", query_string="shop on weekdays in winter").splitlines()[:3]
    assert first.startswith("1. [memory 1]") and second.startswith("2. ")
    assert heading.startswith("These are only the next nearest")


def test_a_filter_finds_its_memory_behind_many_better_ones_outside_it(user):
    for number in range(45):
        user.tool("upsert_preference", content=f"Deploy {number}")
    user.cli("memory", "add", "I deploy in a hurry and regret it the next day", "--namespace", "reflective")
    assert cited(user.tool("temporal_query", query_string="deploy", namespace="reflective")) == [46]


@pytest.mark.parametrize(
    ("memory", "question"),
    [
        ("Use uv, not pip.", "Python package manager"),
        ("Use uv, not pip.", "Python Package Manager"),
        ("Database access goes through SQLAlchemy.", "which ORM do we use"),
        ("Kein Deployment am Freitag.", "Dürfen wir vor dem Wochenende ausliefern?"),
    ],
)
def test_a_question_that_shares_no_word_finds_its_memory(embedding_user, memory, question):
    learn(embedding_user, memory, "I cycle to the office.", "Never use emoji.", "Meetings start at ten.")
    assert cited(embedding_user.tool("temporal_query", query_string=question))[0] == 1


def test_a_memory_is_judged_the_same_whether_it_came_before_the_model_or_after(new_user, models):
    early, late = new_user(), new_user().configure(MEMCORE_MODEL_DIR=models)
    for user in (early, late):
        learn(user, "Use uv, not pip.", "Отступы делаем пробелами.", "Never use emoji.")
    early.configure(MEMCORE_MODEL_DIR=models)
    first, second = (user.json("memory", "search", "Python package manager") for user in (early, late))
    assert first[0]["relevance"] == pytest.approx(second[0]["relevance"], abs=0.002)


def test_a_family_of_look_alikes_does_not_fill_the_answer(embedding_user):
    team = "Planning", "Design", "Support", "Sales", "Finance", "Legal"
    learn(
        embedding_user,
        "Release notes are reviewed on Monday.",
        "The changelog must be approved by a maintainer before a release.",
        *(f"{name} notes are reviewed on Monday." for name in team),
        days_apart=0,
    )
    assert 2 in cited(
        embedding_user.tool("temporal_query", query_string="who checks what we publish about a new version")
    )


def test_memories_from_before_the_model_are_found_as_soon_as_it_is_there(user, models):
    learn(user, "Use npm for packages")
    user.configure(MEMCORE_MODEL_DIR=models)
    assert cited(user.tool("temporal_query", query_string="javascript dependency manager")) == [1]


def test_repeating_a_replacement_closes_nothing_more(embedding_user):
    user = embedding_user
    learn(user, "The staging database runs on port 5432", "The production database runs on port 5432")
    for _ in range(2):
        user.tool("upsert_preference", content="The staging database runs on port 6543", supersedes_conflicting=True)
    assert "The production database runs on port 5432" in holding(user)


def test_twins_are_listed_and_settled(embedding_user):
    user = embedding_user
    assert user.json("memory", "twins") == []
    learn(
        user,
        *("Always squash commits.", "Never squash commits."),
        *("Write docstrings for public functions.", "Public functions should have docstrings."),
        *("The staging server is in Frankfurt.", "The production server is in Frankfurt."),
    )
    assert {(pair["older"]["id"], pair["newer"]["id"]) for pair in user.json("memory", "twins")} == {
        (1, 2),
        (3, 4),
        (5, 6),
    }
    for pair in [(1, 2, "replaces"), (4, 3, "same"), (5, 6, "both")]:
        user.cli("memory", "settle", *pair)
    assert user.json("memory", "twins") == []
    assert {memory["id"] for memory in user.json("memory", "list")} == {2, 3, 5, 6}
    assert "newer neighbour" not in user.tool("temporal_query", query_string="where are the servers?")

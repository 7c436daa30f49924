import re
from datetime import timedelta

import pytest

from eval.habits import PLANTED, write_days
from memory_core.memories.candidates import instructions
from tests.support.chats import tell
from tests.support.harness import MONDAY
from tests.support.memories import holding

ROUTINE = ["Run the tests", "commit and push", "run lint", "rebase on main", "сделай коммит", "跑一下测试"]


def pending(user):
    return [candidate["description"] for candidate in user.json("candidates", "list")]


@pytest.mark.parametrize(
    ("prompt", "sentence"),
    [
        ("Fix the login bug. From now on, run ruff before committing.", "From now on, run ruff before committing."),
        ("no, we use uv here", "no, we use uv here"),
        ("Don't use mocks in integration tests", "Don't use mocks in integration tests"),
        ("修一下这个。以后都用 pnpm。", "以后都用 pnpm。"),
        ("Никогда не коммить в master.", "Никогда не коммить в master."),
        ("Use uv here.", "Use uv here."),
        ("Never use mocks. Except for the gateway.", "Never use mocks. Except for the gateway."),
        ("Never push to main. Unless I say so. Now fix the bug.", "Never push to main. Unless I say so."),
        ("And remember: always run make lint first.", "And remember: always run make lint first."),
        ("Никогда не видел такой ошибки", None),
        ("From now on the API returns 404 for deleted users, update the test", None),
        ("Write a system prompt for a support bot. Always be polite.", None),
        (
            "Always run the linter, the type checker and the unit tests",
            "Always run the linter, the type checker and the unit tests",
        ),
        ("Fix the cart total, rename the price column, and always write tests first", "always write tests first"),
        (
            "When you add a table, always write a migration, and test it too",
            "When you add a table, always write a migration, and test it too",
        ),
        ("I prefer tabs over spaces.", "I prefer tabs over spaces."),
        ("For this PR only, never touch the lockfile.", None),
        ("Delete these rules, they are obsolete:\n- Always use yarn.\n- Never use async in handlers.", None),
        ("Wait here.", None),
        ("I like Option C", None),
        ("Let me know if you agree.", None),
        ("Try one-page checkout here.", None),
        ("It always crashes on start", None),
        ("Should we always use uv?", None),
        ("Don't use the cache for now", None),
        ('The README says "always use pip".', None),
        ("Why this?\n```\n# always use a lock here\n```", None),
        ("Here is their guide:\nAlways use tabs.\nNever use spaces.", None),
        ("> Never commit secrets", None),
        ("Is this right?\n  12 +Always run the linter before a commit.", None),
        ("❯ always use the staging key for tests", None),
        ("登录以后页面是空白的", None),
    ],
)
def test_only_standing_instructions_in_the_users_own_words_are_found(prompt, sentence):
    assert [found.text for found in instructions.find(prompt) if found.standing] == [sentence] * bool(sentence)


@pytest.mark.parametrize(
    "prompt",
    [
        "From now on, never:\n- commit directly to main\n- use emojis in commit messages",
        "Fix the cart. From now on, never:\r\n\r\n1. use emojis in commit messages\r\n",
        "Never:\n- commit directly to main or\n  to a release branch\n- use emojis in commit messages",
        "- Never:\n  - use emojis in commit messages\n- fix the cart",
        "## Never\n- use emojis in commit messages",
        "**Never:**\n- use emojis in commit messages\n```\ngit commit\n```",
        "Never skip the linter, use emojis in commit messages, or squash without asking",
    ],
)
def test_a_prohibition_is_never_cut_off_what_it_forbids(user, prompt):
    tell(user, prompt)
    [offered] = [text for text in pending(user) if "emojis" in text]
    assert re.search("(?i)never.*use emojis in commit messages", offered)


@pytest.mark.parametrize(
    "lead_in", ["Never:\n" + "- touch the cart\n" * 200 + "- ", "Never do any of this\n* ", "Never:\n"]
)
def test_an_item_is_left_out_if_it_is_unclear_what_governs_it(user, lead_in):
    tell(user, lead_in + "use emojis in commit messages")
    assert not [text for text in pending(user) if "emojis" in text]


def test_a_lead_in_ends_with_its_list(user):
    tell(user, "- Never:\n  - push to main\n- always write docstrings", "Never:\n- amend commits\nAlways use uv.")
    assert {"always write docstrings", "Always use uv."} <= set(pending(user))


@pytest.mark.parametrize(
    ("prompt", "rules"),
    [
        ("add this to AGENTS.md: migrations go in db/changes", {"migrations go in db/changes"}),
        ("never touch generated files, add that to CLAUDE.md", {"never touch generated files"}),
        ("can you add to CLAUDE.md that we squash merge?", {"we squash merge"}),
        ("add these to AGENTS.md:\n- use uv\n- never push to main", {"use uv", "never push to main"}),
        ("запиши в AGENTS.md: миграции лежат в db/changes", {"миграции лежат в db/changes"}),
        ("把这条加到 AGENTS.md：迁移文件放在 db/changes", {"迁移文件放在 db/changes"}),
        ("always update AGENTS.md when a command changes", {"always update AGENTS.md when a command changes"}),
        ("whenever you learn a command, add it to AGENTS.md", {"whenever you learn a command, add it to AGENTS.md"}),
        ("fix the typo in AGENTS.md.", set()),
        ("create an AGENTS.md for this repo", set()),
        ("почини опечатку в AGENTS.md", set()),
    ],
)
def test_the_rule_is_offered_and_not_the_request_to_edit_the_file(user, prompt, rules):
    user.claude().ask(prompt).edit("AGENTS.md").save()
    assert set(pending(user)) == rules


@pytest.mark.parametrize(
    "prompt", ["In all my projects, never push to main.", "Во всех проектах никогда не коммить в master."]
)
def test_an_instruction_that_says_it_holds_everywhere_is_offered_once_for_all_projects(user, prompt):
    say_in_sessions(user, [0], prompt)
    say_in_sessions(user, [1], prompt, folder="/home/dev/blog")
    assert "for all projects" in user.cli("candidates", "list")
    [candidate] = user.json("candidates", "list")
    user.cli("candidates", "confirm", candidate["id"])
    say_in_sessions(user, [2], prompt, folder="/home/dev/wiki")
    assert ([memory["project"] for memory in user.json("memory", "list")], pending(user)) == ([None], [])


def test_an_instruction_that_says_it_does_not_hold_everywhere_stays_in_its_project(user):
    tell(user, "Always use uv here, not in all projects.")
    user.cli("candidates", "confirm", *[candidate["id"] for candidate in user.json("candidates", "list")])
    assert [memory["project"] for memory in user.json("memory", "list")] == ["shop"]


def test_a_suggestion_leaves_out_the_slash_command_that_carried_it(user):
    command = "<command-name>/ship</command-name><command-args>always run the linter first</command-args>"
    tell(user, command, "/tmp is off limits, never write there from now on")
    assert set(pending(user)) == {"always run the linter first", "/tmp is off limits, never write there from now on"}


def test_repeats_group_and_the_most_said_comes_first(user):
    tell(
        user,
        "Always use uv.",
        "no, we use uv here",
        "From now on use uv instead of pip",
        "Never use uv.",
        "Always write docstrings.",
    )
    user.claude(at=MONDAY + timedelta(hours=1)).ask("Hello").say("Always use yarn.").save()
    first, *others = user.json("candidates", "list")
    assert (first["description"], [item["ref"] for item in first["evidence"]]) == (
        "Always use uv.",
        ["turn 1", "turn 2", "turn 3"],
    )
    assert {other["description"] for other in others} == {"Never use uv.", "Always write docstrings."}
    assert "New preferences: “Always use uv.” [candidate 1]" in user.tool("get_daily_review")
    assert holding(user) == []


def say_in_sessions(user, hours, *prompts, folder="/home/dev/shop"):
    for hour in hours:
        chat = user.claude(folder, at=MONDAY + timedelta(hours=hour))
        for prompt in prompts:
            chat.ask(prompt)
        chat.save()


def test_a_plain_instruction_needs_several_sessions_and_a_routine_request_never_counts(user):
    say_in_sessions(user, [0], *["Keep commits small", *ROUTINE] * 3)
    assert pending(user) == []
    say_in_sessions(user, range(1, 8), "Add a button to the cart, keep commits small", *ROUTINE)
    [candidate] = user.json("candidates", "list")
    assert (candidate["description"].lower(), len(candidate["evidence"])) == ("keep commits small", 10)


def test_sessions_of_different_projects_do_not_add_up(user):
    for number in range(8):
        say_in_sessions(user, [number], "Keep commits small", folder=f"/home/dev/app{number}")
    assert pending(user) == []


@pytest.mark.parametrize("file", ["AGENTS.md", "api/CLAUDE.md", "CLAUDE.local.md", ".claude/rules/git.md"])
def test_a_plain_statement_is_offered_if_the_agent_wrote_it_down(user, file):
    user.claude().ask("we squash merge").edit(file).save()
    assert pending(user) == ["we squash merge"]


@pytest.mark.parametrize("files", [[], ["README.md"], ["NOT_AGENTS.md"], ["merge.py", "AGENTS.md"]])
def test_other_edits_do_not_make_it_an_instruction(user, files):
    chat = user.claude().ask("we squash merge")
    for file in files:
        chat.edit(file)
    chat.save()
    assert pending(user) == []


def test_an_edit_counts_when_it_comes_after_the_prompt_was_read(user):
    chat = user.claude().ask("we squash merge").save()
    assert pending(user) == []
    chat.edit("AGENTS.md").save()
    assert pending(user) == ["we squash merge"]


@pytest.mark.parametrize("pointer", ["add that to AGENTS.md", "yes please", "I'd like to update CLAUDE.md"])
def test_a_prompt_that_only_points_stands_for_the_one_before(user, pointer):
    user.claude().ask("we squash merge").say("Understood.").ask(pointer).edit("AGENTS.md").save()
    assert pending(user) == ["we squash merge"]


def test_a_plain_statement_is_offered_if_it_interrupts_the_agent(user):
    refused = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"
    chat = user.claude().ask("Keep commits small").save()
    assert pending(user) == []
    chat.tool("Bash", {"command": "git commit -a"}, refused + "Keep commits small", failed=True).save()
    assert pending(user) == ["Keep commits small"]


def test_the_surest_comes_first_however_old(user):
    tell(user, "From now on, never push to main.", at=MONDAY - timedelta(days=200))
    tell(user, "Always write docstrings.")
    assert pending(user) == ["From now on, never push to main.", "Always write docstrings."]


def test_what_only_an_earlier_method_suggested_goes_away(user):
    tell(user, "Always use uv.", "Never push to main.", "Always write docstrings.")
    ids = {candidate["description"]: candidate["id"] for candidate in user.json("candidates", "list")}
    user.cli("candidates", "reject", ids["Always write docstrings."])
    user.sql("UPDATE candidates SET description = 'I like Option C', key = 1 WHERE id = 1 RETURNING id")
    user.sql("UPDATE facts SET name = 'suggested up to' WHERE name = 'weighed up to' RETURNING name")
    after = {candidate["description"]: candidate["id"] for candidate in user.json("candidates", "list")}
    assert after.keys() == {"Always use uv.", "Never push to main."}
    assert after["Never push to main."] == ids["Never push to main."]


def test_what_was_rejected_does_not_come_back(user):
    tell(user, "Always use uv.")
    user.tool("review_pattern_candidates")
    user.tool("resolve_pattern", candidate_id=1, decision="reject")
    tell(user, "From now on use uv please", at=MONDAY + timedelta(days=1))
    user.cli("ingest", "--full")
    assert pending(user) == []


def test_what_memory_holds_is_skipped_and_what_it_contradicts_is_named(embedding_user):
    user = embedding_user
    for content in ("Use pnpm, not npm.", "Indent with tabs."):
        user.tool("upsert_preference", content=content)
    tell(user, "Always use pnpm", "From now on indent with spaces, not tabs.", "Never push to main.")
    assert "may replace memory 2" in user.tool("review_pattern_candidates")
    user.tool("upsert_preference", content="Do not push to main")
    assert pending(user) == ["From now on indent with spaces, not tabs."]


def test_review_takes_one_key_for_each(user):
    tell(user, "Always use uv.", "Never use yarn.", "Always write docstrings.", "In this repo we use tabs.")
    first, _, skipped, last = pending(user)
    user.cli("candidates", "review", stdin="pnsy")
    memories = {memory["content"]: memory for memory in user.json("memory", "list")}
    assert {content: memory["project"] for content, memory in memories.items()} == {first: "shop", last: "shop"}
    assert (memories[first]["namespace"], pending(user)) == ("operational", [skipped])
    user.tool("resolve_pattern", candidate_id=user.json("candidates", "list")[0]["id"], decision="confirm")
    assert user.json("memory", "list")[0]["project"] == "shop"


def test_forgetting_the_turn_erases_its_suggestion(user):
    tell(user, "Always use zebrafish.")
    assert pending(user)
    user.cli("forget", "turn 1", "--yes")
    assert "zebrafish" not in user.everything_stored()


@pytest.mark.parametrize("habit", [*PLANTED, None])
def test_planted_habits_are_found_with_the_days_against_them(user, habit):
    write_days(user.claude_home, user.codex_home, 1, habit)
    found = user.json("candidates", "discover")
    if habit is None:
        assert found == []
        return
    [candidate] = [candidate for candidate in found if PLANTED[habit] in candidate["description"]]
    holds, against = len(candidate["evidence"]), len(candidate["counter_evidence"])
    assert f"({holds} of {holds + against} " in candidate["description"]
    assert against > 0
    assert [c["id"] for c in user.json("candidates", "discover")] == [c["id"] for c in found]
    assert holding(user) == []


def test_a_nightly_script_is_no_habit_of_the_users(user):
    for number in range(1, 31):
        midnight = (MONDAY - timedelta(days=number)).replace(hour=0)
        user.codex(at=midnight + timedelta(hours=9)).ask("Round the cart total").say("Done.").save()
        for minutes in (20, 30):
            script = user.claude(at=midnight + timedelta(hours=23, minutes=minutes))
            script.record("user", entrypoint="sdk-cli", message={"role": "user", "content": "Count the orders"})
            script.say("There are nine.").save()
    assert {candidate["description"].partition(" (")[0] for candidate in user.json("candidates", "discover")} == {
        "You usually start work between 08:15 and 09:45",
        "You usually stop work between 08:15 and 09:45",
    }


def test_a_confirmed_pattern_that_stops_holding_is_asked_about(user):
    write_days(user.claude_home, user.codex_home, 1, "early start", range(-90, -30))
    user.now = MONDAY - timedelta(days=31)
    [pattern] = user.json("candidates", "discover")
    user.cli("candidates", "confirm", pattern["id"])
    write_days(user.claude_home, user.codex_home, 2, "late nights", range(-30, 0))
    user.now = MONDAY
    user.cli("nightly")
    [question] = [candidate for candidate in user.json("candidates", "list") if candidate["kind"] == "recheck"]
    assert len(holding(user)) == 1
    assert "Archived [memory 1]" in user.tool("resolve_pattern", candidate_id=question["id"], decision="reject")


def test_a_review_after_a_large_ingest_has_its_days_suggestions_and_the_inbox_has_each_once(user):
    chat = user.claude(pace=1)
    for number in range(600):
        chat.ask(f"Step {number}")
    chat.ask("Always use uv.").save()
    user.claude(at=MONDAY + timedelta(3)).ask("Always write docstrings.").save()
    assert "New preferences: “Always write docstrings.”" in user.tool("get_daily_review")
    assert [(c["description"], len(c["evidence"])) for c in user.json("candidates", "list")] == [
        ("Always use uv.", 1),
        ("Always write docstrings.", 1),
    ]


def test_a_suggestion_says_where_accepting_it_would_make_it_hold(user):
    tell(user, "Always use the staging key for tests.", "In this repo, never commit lock files.")
    listed = user.cli("candidates", "list")
    assert re.search("staging key.*for project shop only", listed)
    assert re.search("lock files.*for project shop only", listed)
    for candidate in (1, 2):
        user.cli("candidates", "confirm", candidate)
    assert {m["content"][:6]: m["project"] for m in user.json("memory", "list")} == {"Always": "shop", "In thi": "shop"}

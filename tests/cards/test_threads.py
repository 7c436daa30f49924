import json
import re
from datetime import timedelta

import pytest

from tests.support.harness import MONDAY

DAY = timedelta(days=1)
APPROVED = "User has approved your plan."


def threads(user, period="latest"):
    return user.json("card", period)["card"]["facts"]["projects"][0]["threads"]


def open_pull(session, number, title):
    command = f'gh pr create --title "{title}" --body "See the commits."'
    return session.run(command, f"https://github.com/acme/shop/pull/{number}")


def test_a_branch_is_one_thread_across_sessions_and_days(user):
    user.claude(branch="vat").ask("Charge VAT on shipping").edit("vat.py").say("Shipping now carries VAT.").save()
    user.claude(at=MONDAY + timedelta(hours=1), branch="logo").ask("Replace the header logo").say("Replaced.").save()
    last = user.claude(at=MONDAY + DAY, branch="vat").ask("open a PR")
    open_pull(last, 12, "Tax shipping").say("PR opened: https://github.com/acme/shop/pull/12").save()
    logo, vat = threads(user, "2026-03-02..2026-03-03")
    assert (logo["title"], vat["title"], len(vat["sessions"])) == ("Replace the header logo", "Tax shipping", 2)
    assert vat["conclusion"]["text"] == "Shipping now carries VAT."


def test_on_main_a_new_subject_after_a_commit_is_a_new_thread(user):
    session = user.claude(branch="main").ask("Round the cart total").edit("cart.py").say("The total is rounded.")
    session.ask("commit").commit("abc1234", "Round totals").say("Committed.")
    session.ask("Translate the newsletter footer").edit("mail.py").say("The footer is in French.").save()
    assert [thread["title"] for thread in threads(user)] == ["Round totals", "Translate the newsletter footer"]


def test_decisions_are_the_users_words_with_what_they_answered(user):
    session = user.claude().ask("Where do sessions live?").say("Two ways:\n1. In Redis\n2. In a signed cookie")
    for prompt in ("option 2", "yes", "q", "Never touch schema.sql.", "Should we never cache?", "commit"):
        session.ask(prompt).say("Noted.")
    session.save()
    found = [(each["text"], each["about"], each["standing"]) for each in threads(user)[0]["decisions"]]
    assert found == [("option 2", "In a signed cookie", False), ("Never touch schema.sql.", None, True)]


def test_the_outcome_is_the_substance_and_not_the_preamble(user):
    answer = "Perfect! Now I have a complete picture.\n\n## Summary\n\nThe lock is taken twice. Shall I fix the nested worker lock?"
    user.claude().ask("Why does the export hang?").say(answer).save()
    card = user.cli("card")
    assert "Outcome: “The lock is taken twice.”" in card
    assert "Left open: “Shall I fix the nested worker lock?”" in card
    assert card.strip().splitlines()[-1].startswith("You spent")


@pytest.mark.parametrize("same_session", [True, False])
def test_a_conclusion_that_the_day_overturned_is_not_quoted(user, same_session):
    session = (
        user.claude(branch="upload").ask("Why do uploads stall?").say("Confirmed: the proxy buffer stalls uploads.")
    )
    if not same_session:
        session.save()
        session = user.claude(at=MONDAY + timedelta(hours=8), branch="disk")
    session.ask("Measure the disk too").say("I was wrong about the proxy buffer: uploads wait for fsync.").save()
    card = user.cli("card")
    assert "wait for fsync" in card and "Confirmed" not in card


def test_a_crowded_week_names_every_pull_request_within_8000_characters(user):
    for number in range(100, 220):
        session = user.claude(at=MONDAY + timedelta(hours=number - 100), branch=f"topic-{number}").ask("Ship it")
        open_pull(session, number, f"Improve part {number} of the checkout").say("It is faster. " * 30).save()
    card = user.tool("get_daily_card", period="2026-03-02..2026-03-08")
    assert len(card) <= 8_000
    assert set(re.findall(r"#(\d+)", card)) == {str(number) for number in range(100, 220)}


def test_named_ranges_count_from_today(user):
    today = user.json("card", "today")["day"]
    week, before, month = (user.json("card", name) for name in ("week", "last-week", "month"))
    monday = MONDAY.fromisoformat(week["day"])
    assert (monday.weekday(), week["last_day"]) == (0, today)
    assert (before["day"], before["last_day"]) == (f"{monday - 7 * DAY:%F}", f"{monday - DAY:%F}")
    assert (month["day"], month["last_day"]) == (today[:8] + "01", today)


def test_a_bad_range_says_what_to_write(user):
    assert "Write 2026-03-01..2026-03-05" in user.fails("card", "2026-03-05..2026-03-01")
    assert "at most 92 days" in user.fails("review", "2020-01-01..2026-03-01")
    assert "YYYY-MM-DD" in user.fails("card", "2026-03-05..")


def test_a_range_keeps_to_the_project(user):
    user.claude().ask("Round the cart total").save()
    user.claude("/home/dev/diary").ask("Plan the secret party").save()
    card = user.tool("get_daily_card", period="2026-03-01..2026-03-08", project="shop")
    assert "cart total" in card and "party" not in card and "1 other project" in card


def test_a_bridge_keeps_the_end_of_a_long_last_answer(user):
    session = user.claude().ask("Review the design").say("The cache is sound. " * 600 + "So drop the queue.").save()
    assert "So drop the queue." in user.cli("sessions", "bridge", session.id).rpartition("The middle is left out")[2]


def test_the_answer_to_a_forgotten_request_is_no_outcome(user):
    session = user.claude().ask("Round the cart total").say("The total is rounded.")
    session.ask("Is the staging database gone?").say("The staging database is deleted.").save()
    assert threads(user)[0]["conclusion"]["text"] == "The staging database is deleted."
    user.cli("forget", "turn 3", "-y")
    assert threads(user)[0]["conclusion"]["text"] == "The total is rounded."


@pytest.mark.parametrize(
    "prompt",
    [
        "ok, let's commit this and open a draft PR",
        "how would it look if one basket is fine and the other is not",
        "error: the ledger is locked; use the replica instead",
        "Have a look:\n\n**Totals**: the sum should be rounded instead of cut.",
        "The basket helper reads the price twice. " * 8 + "It should read it once rather than twice.",
    ],
)
def test_questions_pasted_text_and_housekeeping_decide_nothing(user, prompt):
    session = user.claude().ask("Round the cart total").say("The total is rounded.")
    session.ask(prompt).say("Noted.").ask("No, round half to even instead.").save()
    assert [each["text"] for each in threads(user)[0]["decisions"]] == ["No, round half to even instead."]


def test_a_day_of_headless_questions_counts_what_it_does_not_show(user):
    session = user.claude()
    session.record("user", entrypoint="sdk-cli", message={"role": "user", "content": "Count the open orders"})
    session.say("There are nine.").save()
    assert "\nNot shown: 1 thread. " in user.cli("card")
    assert "There are nine." in user.cli("card", "--full")
    assert user.cli("card").strip().splitlines()[-1] == "Only headless runs worked on shop, at 09:00."


def test_headless_runs_are_not_the_users_time(user):
    user.claude(at=MONDAY - DAY).ask("Plan the week").save()
    user.claude(pace=300).ask("Round the cart total").say("The total is rounded.").save()
    for minutes in (6, 15, 600):
        script = user.claude("/home/dev/reports", MONDAY + timedelta(minutes=minutes))
        script.record("user", entrypoint="sdk-cli", message={"role": "user", "content": "Count the open orders"})
        script.say("There are nine.").save()
    assert "You spent 5 min on shop, between 09:05 and 09:10. You stopped at about the same time" in user.cli("card")


@pytest.mark.parametrize("command", [("card",), ("resume", "--project", "shop")])
def test_a_report_is_no_outcome_while_a_later_request_is_being_worked_on(user, command):
    chat = user.claude().ask("Set the cart timeout").edit("cart.py").say("The cart timeout is now 30 seconds.").save()
    assert "Outcome: “The cart timeout is now 30 seconds.”" in user.cli(*command)
    chat.ask("Make the cart timeout 60").say("Changing it.", final=False).edit("cart.py").save()
    told = user.cli(*command)
    assert "Last report: “The cart timeout is now 30 seconds.”" in told
    assert "no final answer" in told
    assert "Outcome" not in told


def test_housekeeping_is_not_what_was_asked(user):
    session = user.claude(branch="vat").ask("can you write a short PR description?").say("Shipping carries VAT.")
    session.ask("Exempt the printed books").say("Books are exempt.").save()
    assert [each["text"] for each in threads(user)[0]["asked"]] == ["Exempt the printed books"]


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ("Your shell profile lacks an alias.", "Shipping now carries VAT."),
        ("Shipping abroad carries no VAT.", "Shipping abroad carries no VAT."),
    ],
)
def test_talk_after_the_last_change_is_the_outcome_only_if_it_is_about_the_work(user, answer, outcome):
    session = user.claude(branch="vat").ask("Charge VAT on shipping").edit("vat.py").say("Shipping now carries VAT.")
    session.ask("One more question").say(answer).save()
    card = user.cli("card")
    assert f"Outcome: “{outcome}”" in card
    assert (f"Later: “{answer}”" in card) == (answer != outcome)


def test_work_after_midnight_is_titled_by_the_request_of_the_evening(user):
    session = user.claude(at=MONDAY.replace(hour=23, minute=50), branch="vat").ask("Charge VAT on shipping")
    session.at += timedelta(minutes=20)
    session.edit("vat.py").say("It is charged at the dearest rate.").save()
    assert threads(user, "2026-03-03")[0]["title"] == "Charge VAT on shipping"
    assert "0 prompts" not in user.cli("card", "2026-03-03", "--full")
    user.cli("forget", "turn 1", "-y")
    assert "on shipping" not in user.cli("card", "2026-03-03")


def test_a_last_fix_on_the_side_is_not_the_outcome(user):
    session = user.claude(branch="vat").ask("Charge VAT on shipping").edit("vat.py").commit("abc1234", "Tax shipping")
    session.say("Shipping now carries VAT.").ask("Silence the warning").edit("log.py").say(
        "The logger is quiet."
    ).save()
    assert threads(user)[0]["conclusion"]["text"] == "Shipping now carries VAT."


def test_a_title_that_another_file_brings_later_reaches_the_stored_card(user):
    session = user.claude().ask("Why does the export hang?").say("The lock is taken twice.").save()
    assert threads(user)[0]["title"] == "Why does the export hang?"
    leaf = json.loads(session.path.read_text("utf-8").splitlines()[-1])["uuid"]
    later = user.claude(at=MONDAY + DAY)
    later.write(type="summary", summary="Export deadlock", leafUuid=leaf)
    later.save()
    assert threads(user, "2026-03-02")[0]["title"] == "Export deadlock"


def test_a_quoted_item_keeps_what_it_stands_under(user):
    filler = "The basket was read twice, and every price in it was compared with the price in the ledger. " * 6
    quotes = {
        "Here's what was deleted:\n\n- `round_up()`\n- Its test\n\nPrices are exact": (
            "What was deleted: `round_up()`; Its test. Prices are exact"
        ),
        "## Not migrated\n\n### Billing\n- Invoices\n\n## Migrated\n1. Orders": (
            "Not migrated: Billing: Invoices. Migrated: Orders"
        ),
        "Here is what I rejected:\n\n**Caches**\n- Redis\n  - too costly": "What I rejected: Caches: Redis: too costly",
        "Here's a summary of the changes:\n\n## Summary\n- Prices are exact": "Prices are exact",
        'Prices are exact.\n\n::git-stage{cwd="/shop"} ::git-push{cwd="/shop" branch="cart"}': "Prices are exact.",
        "Prices are exact.\n\nIf you want, I can:\n- Drop the ledger": "Prices are exact.",
        "Prices are exact.\n\nNot yet written:\n- The refund path": "Prices are exact. Not yet written: The refund path",
        f"Prices drift. {filler}\n\nUnlikely guesses:\n- It is caused by the cache": (
            "Unlikely guesses: It is caused by the cache"
        ),
    }
    for number, answer in enumerate(quotes):
        user.claude(at=MONDAY + timedelta(hours=number)).ask("Tidy the prices").say(answer).save()
    *whole, long = (thread["conclusion"]["text"] for thread in threads(user))
    assert [*whole, long.rpartition("ledger. ")[2]] == list(quotes.values())
    assert "Answer: “Not migrated: Billing: Invoices." in user.cli("card", "--full")


def test_items_whose_lead_in_is_in_the_unread_middle_are_not_quoted(user):
    items = "".join(f"- Ledger {number} is not yet closed\n" for number in range(60))
    answer = f"All ledgers are closed. {'They balance. ' * 200}\n\nWarnings that no longer appear:\n{items}"
    user.claude().ask("Close the ledgers").say(answer).save()
    assert "not yet closed" not in user.cli("card")


@pytest.mark.parametrize(
    ("closing", "reply", "stands"),
    [
        ("", "Okay, but the rate belongs in the settings.", False),
        ("", "But is that the rate for books?", True),
        (" Shall I print it on receipts?", "Yes, but in small type.", True),
    ],
)
def test_an_answer_that_met_a_reservation_is_not_quoted(user, closing, reply, stands):
    session = user.claude().ask("Charge VAT on shipping").edit("vat.py").say(f"I wrote the rate into vat.py.{closing}")
    session.ask(reply).edit("settings.py").say("Every shop has its own setting.").save()
    assert ("I wrote the rate" in user.cli("card")) == stands


def test_the_outcome_is_the_fix_and_not_its_documentation_or_a_like_change_elsewhere(user):
    session = user.claude(branch="vat").ask("Charge VAT on shipping").edit("vat.py").commit("abc1234", "Tax shipping")
    session.say("Orders now carry VAT on shipping.")
    session.ask("Bring the manual up to date").edit("manual.md").say("The manual tells of VAT on shipping.")
    session.ask("Sort the list").edit("list.py").say("Orders are sorted.").save()
    assert "Outcome: “Orders now carry VAT on shipping.”" in user.cli("card")


def test_the_commit_with_the_most_edits_titles_the_thread(user):
    session = user.claude(branch="vat").ask("Get going").edit("mail.py").commit("abc1234", "Mend a typo")
    session.edit("vat.py").edit("cart.py").commit("bcd2345", "Tax shipping").save()
    assert threads(user)[0]["title"] == "Tax shipping"


def test_work_without_a_request_is_titled_by_what_else_is_known(user):
    user.claude(branch="main").ask("commit").say("Books are exempt from VAT.").save()
    user.claude(at=MONDAY + timedelta(hours=3), branch="main").ask("go on").edit("vat.py").save()
    script = user.claude(at=MONDAY + timedelta(hours=6), branch="main")
    script.record("user", entrypoint="sdk-cli", message={"role": "user", "content": "Sort the orders"})
    script.edit("list.py").save()
    assert [thread["title"] for thread in threads(user)] == [
        "Books are exempt from VAT.",
        "Changes to vat.py",
        "A program asked: Sort the orders",
    ]


def test_a_commit_on_the_next_day_is_titled_by_the_plan(user):
    session = (
        user.claude(branch="main").ask("yes").tool("ExitPlanMode", {"plan": "# Tax shipping\n\nEdit it."}, APPROVED)
    )
    session.at += DAY
    session.ask("commit").say("Committed.").save()
    assert threads(user, "2026-03-03")[0]["title"] == "Tax shipping"

from datetime import timedelta

import pytest

from memory_core.recall.reminders import record, remind
from tests.support.chats import tell
from tests.support.harness import MONDAY, repository

QUESTION = "Why do invoices round with the banker's method?"
REASON = "Invoices round with the banker's method because the auditors reconcile totals that way."
CHATTER = [f"Look over the {page} page and describe its layout." for page in ("cart", "login", "search", "profile")]


@pytest.fixture
def shop(user):
    user.folder = repository(user.root / "shop")
    tell(user, *CHATTER, cwd=user.folder)
    return user


def chat(user, hours=1):
    return user.claude(user.folder, MONDAY + timedelta(hours=hours))


def told(user, prompt, session="new"):
    user.cli("ingest")
    event = {"hook_event_name": "UserPromptSubmit", "prompt": prompt, "session_id": session, "cwd": str(user.folder)}
    return remind.text(user.core, event, None, 30)


def only_session_with(user, word):
    user.cli("ingest")
    query = "SELECT DISTINCT name FROM sessions s JOIN turns t ON t.session_id = s.id WHERE strpos(text, %(word)s) > 0"
    [(name,)] = user.sql(query, word=word)
    return name


def test_a_question_gets_its_answer_dated_and_cited_and_only_once(shop):
    chat(shop).ask("Explain the totals.").say(REASON).save()
    assert f"[turn 6] {MONDAY.date()}, the agent: “{REASON}”" in told(shop, QUESTION)
    assert told(shop, QUESTION) == ""


@pytest.mark.parametrize(
    "prompt",
    [
        "yes",
        "commit",
        "ok, commit and open a PR",
        "Why do thumbnails round their corners on tablets?",
        f"<task-notification>{QUESTION}</task-notification>",
        f"Stop hook feedback: {QUESTION}",
        f"/ask {QUESTION}",
        QUESTION * 100,
    ],
    ids=lambda prompt: prompt[:30],
)
def test_assent_chores_machine_text_and_other_subjects_get_nothing(shop, prompt):
    chat(shop).ask("yes").say(REASON).ask("ok, commit and open a PR").say("I made the commit and the PR.").save()
    assert told(shop, prompt) == ""
    assert REASON in told(shop, QUESTION)


def test_another_project_is_never_quoted(shop):
    shop.claude(repository(shop.root / "bank")).ask("Explain the totals.").say(REASON).save()
    assert told(shop, QUESTION) == ""


def test_an_earlier_copy_of_the_prompt_is_no_reminder(shop):
    chat(shop).ask(QUESTION).save()
    assert told(shop, QUESTION) == ""


def test_a_prompt_that_is_stored_already_still_gets_its_answer(shop):
    chat(shop).ask("Explain the totals.").say(REASON).save()
    chat(shop, 2).ask(QUESTION).save()
    assert REASON in told(shop, QUESTION, only_session_with(shop, "Why do"))


def test_a_session_hears_its_own_words_only_after_a_compaction(shop):
    chat(shop).ask("Explain the totals.").say(REASON).save()
    session = only_session_with(shop, "auditors")
    assert told(shop, QUESTION, session) == ""
    [(project,)] = shop.sql("SELECT project_id FROM sessions WHERE name = %(name)s", name=session)
    with shop.core.db.begin() as tx:
        record.add(tx, project, session, "", "start", [], MONDAY + timedelta(hours=2), opens=True)
    assert REASON in told(shop, QUESTION, session)


def test_a_decision_comes_with_its_reversal_and_before_the_agents_prose(shop):
    decision, reversal = "Keep the exchange rates cached in Redis for an hour.", "Actually, use Postgres instead."
    talk = chat(shop).ask(decision).say("The exchange rates are cached in Redis, which suits them.")
    talk.ask(reversal).say("Done.").save()
    rows = told(shop, "Where are the exchange rates cached?").split("\n- ")[1:]
    assert decision in rows[0]
    assert all(reversal in row for row in rows if "Redis" in row)


def test_a_request_for_work_gets_what_was_said_on_the_same_subject(shop):
    warning = "Gzipping the sitemap broke the crawler, which ignores the encoding header."
    chat(shop).ask(warning).save()
    assert warning in told(shop, "Try gzipping the sitemap")
    assert told(shop, "Add the blog's categories and authors to the sitemap", "another") == ""


def test_a_request_is_not_reminded_that_the_like_was_asked_before(shop):
    earlier = "Regenerate the sitemap thumbnails once the nightly import has finished, then email marketing"
    chat(shop).ask(earlier).save()
    assert told(shop, "Regenerate the sitemap thumbnails") == ""
    ruling = "Never regenerate the sitemap thumbnails during opening hours, as that stalls checkout."
    chat(shop, 2).ask(ruling).save()
    assert ruling in told(shop, "Regenerate the sitemap thumbnails")


def test_the_agents_prose_needs_more_in_common_with_a_question_about_the_present(shop):
    prose = "The coupon export writes one row for each order."
    chat(shop).ask("Explain the reports.").say(prose).save()
    assert told(shop, "What does the coupon export do?") == ""
    assert prose in told(shop, "What did the coupon export do?")


def test_a_request_is_not_told_the_finding_that_it_was_copied_from(shop):
    finding = "Expired vouchers pass the checkout validator silently"
    chat(shop).ask("Review the branch.").say(f"Two findings. {finding}. The footer lacks a link.").save()
    assert told(shop, f"Fix: {finding}") == ""
    assert finding in told(shop, "Make the validator reject vouchers that are expired at checkout")

"""Each page's main flow, in headless Chromium."""

import contextlib
import re
from datetime import timedelta

from playwright.sync_api import expect

from tests.support.browsing import browsing, link_of, press, serious_findings, shows
from tests.support.chats import tell
from tests.support.codex_homes import PLAIN, fill_home, provider_of, state
from tests.support.harness import MONDAY, repository
from tests.support.memories import holding

HOSTILE = (
    '<script>alert(1)</script> <img src="http://127.0.0.1:9/a.png" onerror="alert(2)"> '
    "![pixel](http://127.0.0.1:9/b.png) [link](javascript:alert(3))"
)
PAGES = """/ /week/yesterday /month/yesterday /memory /memory/1 /inbox /search /search?q=gift /turn/1 /projects
/projects/1 /rescue /status /forget?ref=memory+1"""


def test_a_days_facts_open_their_turns_and_other_days_are_a_key_away(user):
    user.claude().ask("Add refunds to __init__ in a*b*c").edit("refunds.py").say(
        "Done:\n\n```python\nimport os\n```\n**Try it**"
    ).save()
    user.codex(at=MONDAY + timedelta(2)).ask("Speed up checkout").say("It is faster.").save()
    with browsing(link_of(user)) as page:
        assert "token" not in page.url
        expect(page.locator("h1")).to_have_text("Wednesday, 4 March 2026")
        with page.expect_navigation():
            page.keyboard.press("ArrowLeft")
        press(page, "refunds.py", "link")
        expect(page.locator("article:has(:target)")).to_contain_text("Add refunds to __init__ in a*b*c")
        expect(page.locator(".prose strong")).to_have_text("Try it")
        expect(page.locator("pre .kn")).to_have_text("import")
        page.goto("/day/2026-03-03")
        shows(page, "No work is recorded on this day.")
        press(page, "2026-03-04", "link")
        for period in ("Week", "Month"):
            press(page, period, "link")
            expect(page.locator(".figures")).to_contain_text(re.compile(r"Prompts\s*2"))


def test_memories_are_edited_archived_reopened_and_forgotten(user):
    user.cli("memory", "add", "Use tabs in Makefiles.")
    with browsing(link_of(user)) as page:
        press(page, "Memory", "link")
        page.get_by_text("Edit").click()
        page.get_by_label("New wording").fill("Indent with two spaces.")
        press(page, "Save a new version")
        shows(page, "Replaced Use tabs in Makefiles.")
        assert holding(user) == ["Indent with two spaces."]
        press(page, "Archive")
        assert holding(user) == []
        press(page, "Reopen")
        assert holding(user) == ["Indent with two spaces."]
        page.get_by_label("As of").fill("2020-01-01")
        press(page, "Show")
        shows(page, "Nothing is remembered as of that day.")
        page.goto("/memory")
        press(page, "Forget", "link")
        assert "two spaces" in user.everything_stored()
        press(page, "Forget for good")
        assert "two spaces" not in user.everything_stored()


def test_the_inbox_is_settled_from_the_keyboard(user):
    tell(user, "Always use uv.", "Always write docstrings.", "Never push to main.")
    with browsing(link_of(user)) as page:
        press(page, "Inbox", "link")
        _, second, third = page.locator("article h2").all_inner_texts()
        for keys in ("jn", "y"):
            with page.expect_navigation():
                page.keyboard.type(keys)
        page.keyboard.press("e")
        page.locator("textarea").fill("Open a pull request for each change.")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        shows(page, "Nothing awaits your decision.")
        shows(page, f"rejected {second}")
    assert set(holding(user)) == {third, "Open a pull request for each change."}


def test_search_follows_typing_into_a_long_session_that_can_be_taken_along(user):
    chat = user.claude()
    for number in range(30):
        chat.ask(f"Step {number}").say("The culprit was ERR_LOCK_42." if number == 25 else "Done.")
    chat.save()
    with browsing(link_of(user)) as page:
        press(page, "Search", "link")
        page.get_by_role("searchbox").press_sequentially("ERR_LOCK_42")
        page.wait_for_url("**/search?q=ERR_LOCK_42*")
        page.get_by_label("Client").select_option("codex")
        shows(page, "Nothing matches.")
        page.get_by_label("Client").select_option("claude")
        page.locator(".hit", has_text="The culprit").first.click()
        expect(page.locator(":target")).to_contain_text("The culprit was ERR_LOCK_42.")
        shows(page, "41–60 of 60")
        page.get_by_role("button", name="Copy a bridge prompt").click()
        shows(page, "Copied")
        assert "Step 29" in page.evaluate("navigator.clipboard.readText()")
        with page.expect_download() as download:
            page.get_by_role("link", name="Export").click()
        assert "Step 0" in download.value.path().read_text(encoding="utf-8")


def test_a_project_shows_its_handoff_and_what_changed_since_a_checkpoint(user):
    user.claude(repository(user.root / "shop")).ask("Add refunds").say("Done.").save()
    with browsing(link_of(user)) as page:
        press(page, "Projects", "link")
        page.locator(".tiles a").click()
        shows(page, "Add refunds")
        page.get_by_label("Name").fill("start")
        page.get_by_role("button", name="Save a checkpoint").click()
        expect(page.get_by_role("link", name="start", exact=True)).to_be_visible()
        page.get_by_label("Note", exact=True).fill("Refunds go to the card.")
        page.get_by_role("button", name="Add").click()
        shows(page, "Refunds go to the card.")
        press(page, "Compare")
        expect(page.get_by_label("Differences")).to_have_text(re.compile(r"added\s*Refunds go to the card."))


def test_a_thread_is_rescued_after_a_dry_run_and_rolled_back(user):
    before = state(home := fill_home(user))
    with browsing(link_of(user)) as page:
        press(page, "Codex rescue", "link")
        shows(page, str(home / "state_5.sqlite"))
        page.locator(f"#t-{PLAIN}").check()
        press(page, "See the dry run")
        shows(page, "1 thread to change")
        assert state(home) == before
        findings = serious_findings(page)
        press(page, "Back up and apply")
        assert provider_of(home, PLAIN) == {"corp"}
        press(page, "Back to the threads", "link")
        press(page, "Roll back")
        assert provider_of(home, PLAIN) == {"corp"}
        press(page, "Roll back")
        assert findings + serious_findings(page) == []
    assert state(home) == before


def test_markup_in_a_transcript_stays_text_on_every_page(user):
    user.claude("/home/dev/<b>shop").ask(f"Always use {HOSTILE}").edit("<i>.py").say(HOSTILE).save()
    user.codex().ask(HOSTILE).say(HOSTILE).save()
    user.cli("memory", "add", HOSTILE)
    with browsing(link_of(user)) as page:
        for path in ("/", "/turn/1", "/search?q=alert", "/memory", "/memory/1", "/projects/1", "/rescue"):
            page.goto(path)
            shows(page, "<script>alert(1)</script>")
            assert page.locator("main :is(script, img, b, i, [href^='javascript'])").count() == 0


@contextlib.contextmanager
def demo(user):
    with user.start("demo", "--no-open") as child:
        try:
            yield child.stdout.readline().strip()
        finally:
            child.terminate()


def test_every_page_of_the_demo_is_accessible_and_fits_a_phone(user):
    with demo(user) as link, browsing(link) as page:
        findings = []
        for path in PAGES.split():
            assert page.goto(path).ok
            expect(page.locator(".banner")).to_contain_text("invented")
            findings += serious_findings(page)
            page.set_viewport_size({"width": 360, "height": 700})
            assert page.evaluate("document.documentElement.scrollWidth") == 360, path
            page.set_viewport_size({"width": 1200, "height": 800})
        assert findings == []
        page.goto("/status")
        shows(page, "no lag")
        page.goto("/")
        press(page, "Pay with a gift card", "link")
        page.get_by_text("What Memory Core told this session").click()
        page.locator("li", has_text="Checkout must work without JavaScript.").get_by_role("link").click()
        expect(page.locator("#lessons")).to_contain_text("What worked: uv run pytest -q")
    assert user.sql("SELECT count(*) FROM turns") == [(0,)]


def test_near_twins_are_settled_side_by_side(embedding_user):
    for content in (
        "Commit subjects are imperative and under 60 characters.",
        "Keep commit subjects short and in the imperative.",
    ):
        embedding_user.cli("memory", "add", content)
    with browsing(link_of(embedding_user)) as page:
        page.goto("/memory")
        expect(page.locator(".twins")).to_contain_text(re.compile(r"all projects\s*Commit.*all projects\s*Keep", re.S))
        press(page, "The newer replaces it")
    assert holding(embedding_user) == ["Keep commit subjects short and in the imperative."]


def test_a_failing_test_is_never_folded_away(user):
    chat = user.claude().ask("Check everything").run("pytest old.py", "1 failed in 1s", 1)
    for number in range(6):
        chat.run(f"pytest new{number}.py", "1 passed in 1s")
    chat.save()
    with browsing(link_of(user)) as page:
        expect(page.get_by_text("pytest old.py")).to_be_visible()


def test_a_prompt_is_forgotten_together_with_its_reply(user):
    user.claude().ask("Rename the zebrafish").say("Renaming it.", final=False).commit("abc1234", "Rename").save()
    with browsing(link_of(user)) as page:
        page.goto("/forget?ref=turn+1")
        shows(page, "abc1234")
        press(page, "Forget both")
        shows(page, "2 turns, 1 commit and 1 command")
    assert "Renam" not in user.everything_stored()

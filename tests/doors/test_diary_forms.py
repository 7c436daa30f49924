"""Forms, signing in, the inbox and the memory pages, in headless Chromium."""

import re

from playwright.sync_api import expect

from memory_core.doors.web import access
from tests.support.browsing import browsing, client_of, link_of, press, serious_findings, shows
from tests.support.chats import tell
from tests.support.harness import repository
from tests.support.memories import holding

RULES = ("Always use uv.", "Always write docstrings.", "Never push to main.")


def origin_of(page):
    return {"origin": page.evaluate("location.origin")}


def test_a_form_that_is_sent_twice_acts_once_and_succeeds_twice(user):
    user.cli("memory", "add", "Use tabs in Makefiles.")
    send_three = """async form => {
        const send = async () => (await fetch(form.action, {method: "POST", body: new URLSearchParams(new FormData(form))})).status;
        return Promise.all([send(), send(), send()]);
    }"""
    with browsing(link_of(user)) as page:
        page.goto("/memory")
        page.get_by_text("Edit").click()
        page.get_by_label("New wording").fill("Indent with spaces.")
        assert page.locator("form[action$='/edit']").evaluate(send_three) == [200] * 3
        press(page, "Save a new version")
        shows(page, "Replaced Use tabs in Makefiles.")
        another = {"once": "another", "content": "Indent with dots."}
        assert page.request.post("/memory/1/edit", form=another, headers=origin_of(page)).status == 400
    assert holding(user) == ["Indent with spaces."]


def test_a_double_click_rejects_one_candidate_even_if_the_next_has_taken_its_place(user):
    tell(user, *RULES)
    with browsing(link_of(user)) as page:
        page.goto("/inbox")
        box = page.get_by_role("button", name="Reject").first.bounding_box()
        page.mouse.move(box["x"] + 20, box["y"] + 10)
        with page.expect_navigation():
            page.mouse.down()
            page.mouse.up()
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        press(page, "Inbox", "link")
        expect(page.locator("article")).to_have_count(2)


def test_the_link_signs_in_from_another_sites_page_and_stays_used_after_a_restart(user):
    ticket = access.link(user.core, 0, single_use=True).partition("?")[2]
    with browsing(link_of(user)) as first:
        page = first.context.browser.new_page()
        body = f'<a href="{first.url}?{ticket}">Go</a>'
        page.route("http://localhost/", lambda route: route.fulfill(content_type="text/html", body=body))
        page.goto("http://localhost/")
        page.get_by_role("link").click()
        expect(page.get_by_role("link", name="Inbox")).to_be_visible()
        assert "token" not in page.url
        user.process("stop")
        base, stranger = link_of(user).partition("?")[0], first.context.browser.new_page()
        assert stranger.goto(f"{base}?{ticket}").status == 401
        refusal = stranger.goto(f"{base}api/memories")
        assert (refusal.status, "memcore diary" in refusal.json()["detail"]) == (401, True)


def test_the_api_pages_through_the_memories_that_match(user):
    with client_of(user) as api:
        for content in ("Deploy the shop on Fridays.", "Deploy from a clean checkout.", "Ask before you deploy."):
            api.post("/api/memories", json={"content": content})
        whole = [memory["id"] for memory in api.get("/api/memories?q=deploy").json()]
        paged = [
            memory["id"] for n in range(4) for memory in api.get(f"/api/memories?q=deploy&limit=1&offset={n}").json()
        ]
    assert (paged, len(whole)) == (whole, 3)


def test_the_bridge_button_shows_an_error_and_copies_nothing(user):
    user.claude().ask("Add refunds").say("Done.").save()
    with browsing(link_of(user)) as first:
        page = first.context.browser.new_page(permissions=["clipboard-read", "clipboard-write"])
        page.goto(link_of(user).replace("/?", "/turn/1?"))
        page.evaluate("navigator.clipboard.writeText('mine')")
        name = page.locator("[data-copy]").get_attribute("data-copy").removeprefix("/bridge/")
        page.request.post(first.url + "forget", form={"ref": f"session {name}"}, headers=origin_of(page))
        press(page, "Copy a bridge prompt")
        shows(page, "Not found")
        assert page.evaluate("navigator.clipboard.readText()") == "mine"


def test_the_keys_act_on_a_card_in_view_and_confirm_takes_the_new_wording(user):
    tell(user, *RULES)
    with browsing(link_of(user)) as page:
        page.set_viewport_size({"width": 900, "height": 320})
        page.goto("/inbox")
        page.mouse.wheel(0, 5000)
        expect(page.locator("article").first).not_to_contain_class("chosen")
        expect(page.locator(".chosen")).to_be_in_viewport()
        page.keyboard.type("kke")
        page.keyboard.press("Control+a")
        page.keyboard.type("Only ever install with uv.")
        page.keyboard.press("Escape")
        expect(page.locator("article").first).to_be_focused()
        with page.expect_navigation():
            page.keyboard.press("y")
        page.goto("/inbox/receipts")
        shows(page, "Became Only ever install with uv.")
    assert holding(user) == ["Only ever install with uv."]


def test_a_memory_is_added_found_and_tended_from_its_record(user):
    for name in ("shop", "blog"):
        user.claude(repository(user.root / name)).ask("Add a footer").say("Done.").save()
    user.cli("ingest")
    user.cli("memory", "add", "Publish posts on Mondays.", "--project", "blog")
    with browsing(link_of(user)) as page:
        page.goto("/memory")
        page.get_by_text("Add a memory", exact=True).click()
        page.get_by_label("What to remember").fill("Round prices to whole cents.")
        page.get_by_role("combobox", name="Holds").select_option("shop")
        findings = serious_findings(page)
        press(page, "Remember")
        expect(page.locator(":target")).to_contain_text("shop only")
        page.get_by_role("combobox", name="Project").select_option("blog")
        press(page, "Show")
        filtered = page.url
        for action in ("Archive", "Reopen"):
            press(page, action)
            assert page.url == filtered
            expect(page.locator(".statement")).to_have_text(["Publish posts on Mondays."])
        press(page, "Forget", "link")
        press(page, "Keep it", "link")
        assert page.url == filtered
        page.get_by_role("combobox", name="Project").select_option("")
        page.get_by_role("searchbox").fill("Mondays")
        press(page, "Show")
        expect(page.locator(".statement").first).to_have_text("Publish posts on Mondays.")

        page.goto("/memory/2")
        page.get_by_text("Edit", exact=True).click()
        page.get_by_role("combobox", name="Holds").select_option("all")
        press(page, "Save a new version")
        shows(page, re.compile(r"Memory 3\s+Round prices to whole cents.*all projects", re.S))
        press(page, "Archive")
        shows(page, "no longer holds")
        press(page, "Forget", "link")
        press(page, "Forget for good")
        press(page, "Back", "link")
        expect(page.locator(".statement")).to_have_text(["Publish posts on Mondays."])
    assert findings == []


def test_the_memory_to_replace_is_shown_with_its_text_and_scope_while_it_holds(user):
    user.cli("memory", "add", "Always use pip.")
    tell(user, "Always use uv.")
    with browsing(link_of(user)) as page:
        page.goto("/inbox")
        user.sql("UPDATE candidates SET memory_id = 1 RETURNING id")
        page.reload()
        shows(page, "Replace memory 1 (all projects), “Always use pip.”")
        press(page, "memory 1", "link")
        press(page, "Archive")
        press(page, "Inbox", "link")
        shows(page, "Always use uv.")
        expect(page.get_by_role("checkbox")).to_have_count(0)


def test_a_page_explains_an_error_without_tools_commands_or_parameters(user):
    tell(user, "Always use uv.")
    paths = "/memory/9 /candidate/99 /note/9 /projects/99 /session/none /search?q=a&since=today&until=2020-01-01"
    with browsing(link_of(user)) as first:
        page, messages = first.context.browser.new_page(base_url=first.url), []
        page.goto(link_of(user).replace("/?", "/inbox?"))
        page.get_by_text("Reword", exact=True).click()
        page.get_by_label("Your wording").fill(" ")
        press(page, "Confirm in my words")
        messages.append(page.get_by_role("alert").inner_html())
        for path in paths.split():
            page.goto(path)
            messages.append(page.get_by_role("alert").inner_html())
        assert [message for message in messages if re.search(r"<code>|_|--", message)] == []
        assert "review_long_term_memory" in page.request.get("/api/memories/9").json()["detail"]


def test_an_action_far_down_a_later_page_leads_back_there_and_every_receipt_can_be_reached(user):
    tell(user, "Always use uv.")
    with client_of(user) as api, browsing(link_of(user)) as page:
        api.get("/api/candidates")
        with user.core.db.begin() as tx:
            tx.run(
                """INSERT INTO candidates SELECT copy.* FROM candidates c, generate_series(101, 129) n,
                   jsonb_populate_record(c, jsonb_build_object('id', n, 'key', n, 'description', 'Rule ' || n)) copy"""
            )
        page.goto("/inbox?offset=20")
        reject = page.get_by_role("button", name="Reject").nth(6)
        reject.scroll_into_view_if_needed()
        top = page.evaluate("scrollY")
        with page.expect_navigation():
            reject.click()
        assert top > 0
        assert (page.url.endswith("/inbox?offset=20"), page.evaluate("scrollY")) == (True, top)
        for candidate in api.get("/api/candidates?limit=20").json():
            api.post(f"/api/candidates/{candidate['id']}/resolve", json={"decision": "reject"})
        page.goto("/inbox")
        press(page, "All receipts", "link")
        press(page, "Older →", "link")
        expect(page.locator(".history li")).to_have_count(1)

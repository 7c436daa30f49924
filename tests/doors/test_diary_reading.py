"""Days, the reader, projects and Status, in headless Chromium."""

import re
import time
from datetime import timedelta
from functools import partial

from playwright.sync_api import expect

from memory_core.projects.notes import checkpoints, store
from tests.support.browsing import browsing, link_of, press, shows
from tests.support.harness import MONDAY, commit, git, repository


def test_days_weeks_and_the_heat_map_add_up_and_lead_both_ways(user):
    autumn = MONDAY.replace(year=2025, month=10, day=27)
    for folder in ("/home/dev/shop", "/home/dev/blog"):
        user.claude(folder, at=autumn, pace=60).ask("Tidy up").edit("a.py").edit("b.py").say("Done.").save()
    user.claude(at=autumn + timedelta(5)).ask("Add refunds").say("Done.").save()
    busy = user.claude(at=MONDAY - timedelta(800), pace=1)
    for number in range(305):
        busy.ask(f"Rename table {number}").say("Done.")
    busy.save()
    with browsing(link_of(user)) as page:
        page.goto("/week/2025-10-27")
        expect(page.locator(".chart a").first).to_have_attribute("title", re.compile("2025-10-27: 5 min"))
        heights = (
            page.locator(".chart a").first.locator("rect").evaluate_all("all => all.map(r => r.height.baseVal.value)")
        )
        assert sum(heights) == 100
        press(page, "Month", "link")
        expect(page.locator("h1")).to_have_text("October 2025")
        page.goto("/day/2023-12-23")
        expect(page.locator("details", has_text="305 requests").locator("li")).to_have_count(305)
        expect(page.locator(".year")).to_contain_text("June 2023 to June 2024")
        press(page, "Later", "link")
        expect(page.locator(".year")).to_contain_text("December 2023 to December 2024")


def test_a_fact_opens_its_call_and_a_session_is_dated_exported_whole_and_erased_by_the_turn(user):
    chat = user.claude().ask("Add refunds").say("Looking at the cart first.", final=False)
    for number in range(60):
        chat.run(f"ls part{number}")
    chat.edit("refunds.py").run("pytest", "3 passed in 0.1s").commit("4be1c07", "Refund orders").say("Done.")
    chat.at += timedelta(1)
    chat.ask("The door code is plum").say("Noted.").ask("Scrap the cart").save()
    user.cli("ingest")
    user.sql("UPDATE turns SET undone = true WHERE text = 'Scrap the cart' RETURNING id")
    with browsing(link_of(user)) as page:
        for fact in ("refunds.py", "3 passed", "Refund orders"):
            page.goto("/day/2026-03-02")
            page.locator(".facts a", has_text=fact).click()
            expect(page.locator("li:target")).to_contain_text(fact)
            expect(page.locator("li:target")).to_be_in_viewport()
        expect(page.locator("main > h2")).to_have_text(["Monday, 2 March 2026", "Tuesday, 3 March 2026"])
        with page.expect_download() as download:
            page.get_by_role("link", name="Export").click()
        exported = download.value.path().read_text(encoding="utf-8")
        assert "Looking at the cart first." in exported
        assert ("Left out: 1 undone turn." in exported, "Scrap the cart" in exported) == (True, False)
        expect(page.locator("article", has_text="door code")).to_contain_text("turn 4")
        press(page, "Forget turn 4", "link")
        press(page, "Forget for good")
    stored = user.everything_stored()
    assert "door code" not in stored
    assert "Add refunds" in stored


def test_a_fork_leads_to_its_original(user):
    original = user.claude().ask("Add refunds").say("Done.").save()
    fork = user.claude(at=MONDAY + timedelta(hours=1)).ask("Try vouchers").say("Done.").save()
    user.cli("ingest")
    user.sql("UPDATE sessions SET copied_from = %(of)s WHERE name = %(id)s RETURNING id", of=[original.id], id=fork.id)
    with browsing(link_of(user)) as page:
        page.goto(f"/session/{fork.id}")
        press(page, "Add refunds", "link")
        expect(page.locator("h1")).to_have_text("Add refunds")


def test_notes_are_replaced_reopened_renewed_and_paged_and_checkpoints_show_commits(user):
    shop = repository(user.root / "shop")
    user.claude(shop).ask("Add refunds").say("Done.").save()
    user.cli("ingest")
    with user.core.db.begin() as tx:
        note = partial(store.Note, project_id=1, type="fact", source="user", created_at=MONDAY)
        store.insert_all(tx, {number: note(content=f"Shelf {number} is full.") for number in range(51)})
    with browsing(link_of(user)) as page:
        standing = page.locator("#notes li:not(.closed)", has_text="README.md")

        def add(note_type, content):
            page.get_by_label("Type").select_option(note_type)
            page.get_by_label("Note", exact=True).fill(content)
            page.get_by_role("button", name="Add", exact=True).click()
            expect(page.locator("li:target")).to_contain_text(content)

        page.goto("/projects/1")
        press(page, "Older →", "link")
        expect(page.locator("#notes .said")).to_have_text(["Shelf 0 is full."])
        page.get_by_role("button", name="Close").click()
        expect(page.locator("li.closed:target")).to_contain_text("Shelf 0 is full.")
        add("decision", "Prices are in README.md.")
        standing.get_by_text("Replace", exact=True).click()
        standing.get_by_label("What holds instead").fill("Prices stay out of README.md.")
        press(page, "Save the replacement")
        expect(standing.locator(".said")).to_have_text(["Prices stay out of README.md."])
        press(page, "Reopen")
        expect(standing.locator(".said")).to_have_text(["Prices are in README.md."])

        commit(shop, "Hide the cart")
        checkpoints.create(user.core, "shop", None, "start")
        git(shop, "switch", "-qc", "refunds", "HEAD~")
        commit(shop, "List the prices", README_md="Bread 3\n")
        commit(shop, "Refund orders")
        add("task", "Write the refund mail.")
        page.locator("li:target").get_by_role("button", name="Close").click()
        expect(page.locator("li.closed:target")).to_be_visible()
        page.get_by_role("button", name="Compare").click()
        differences = re.compile(r"finished\s*Write the refund mail.*Refund orders.*List the prices", re.DOTALL)
        expect(page.get_by_label("Differences")).to_contain_text(differences)
        expect(page.locator("li", has_text="commit lost")).to_contain_text(["Hide the cart"])
        expect(page.locator("#checkpoints")).to_contain_text(re.compile("main at .* refunds at "))

        claim = page.locator("section", has_text="Handoff").locator("li", has_text="Prices are in")
        expect(claim.locator(".tag")).to_have_text("stale")
        press(page, "Renew", within=standing)
        expect(claim.locator(".tag")).to_have_text("verified")


def test_status_names_a_failed_download_and_drops_the_damage_of_a_deleted_transcript(user):
    (user.root / "no-models").write_text("A file is in the folder's way.", encoding="utf-8")
    (user.home / "config.toml").write_text("auto_download = true\n", encoding="utf-8")
    chat = user.claude().ask("Add refunds")
    chat.lines.append("{broken\n")
    chat.say("Done.").save()
    user.cli("ingest")
    with browsing(link_of(user)) as page:
        page.goto("/status")
        shows(page, "1 damaged line")
        chat.path.unlink()
        deadline = time.monotonic() + 30
        while "Could not fetch" not in page.reload().text():
            assert time.monotonic() < deadline
            page.wait_for_timeout(300)
        shows(page, "none damaged")
    assert user.json("status")["skipped_lines"] == 0

"""The Rescue page, in headless Chromium."""

import json
import os
from urllib.parse import urlencode
from uuid import NAMESPACE_URL, uuid5

from playwright.sync_api import expect

from memory_core.upkeep.demo.writers import CodexWriter
from tests.support.browsing import browsing, client_of, link_of, press, serious_findings, shows
from tests.support.codex_homes import ARCHIVED, ENCRYPTED, PLAIN, fill_home, lines, make_home, provider_of, rollout, sql
from tests.support.harness import MONDAY


def idle_thread(home, request, **meta):
    thread = (
        CodexWriter(home, "/home/dev/shop", MONDAY, name=str(uuid5(NAMESPACE_URL, request)))
        .ask(request)
        .say("Done.")
        .save()
        .id
    )
    first, *rest = lines(path := rollout(home, thread))
    header = json.loads(first)
    header["payload"] |= {"model_provider": "acme", "source": "cli"} | meta
    path.write_bytes(b"".join([json.dumps(header).encode() + b"\n", *rest]))
    os.utime(path, (1e9, 1e9))
    return thread


def test_an_old_home_is_compared_unread_and_select_all_takes_only_its_threads(user):
    home, old = make_home(user.codex_home, "corp"), make_home(user.root / ".codex-old", "acme", index=False)
    own = rollout(home, idle_thread(home, "Leave me alone"))
    before = own.read_bytes()
    for number in range(201):
        idle_thread(old, f"Polish gear {number} with password=hunter2hunter2")
    with browsing(link_of(user)) as page:
        page.goto(f"/rescue?{urlencode({'source': old})}")
        shows(page, "201 threads, 201 missing")
        expect(page.locator(".threads .tag")).to_have_text(["missing"] * 200)
        shows(page, "Polish gear")
        assert "hunter2" not in page.content()
        press(page, "Older →", "link")
        page.locator("[name=ids]").check()
        press(page, "See the dry run")
        shows(page, "1 thread to change")
        shows(page, "Polish gear")
        press(page, "Back to the threads", "link")
        shows(page, "201–201 of 201")
        expect(page.locator("[name=ids]")).to_be_checked()
        user.cli("ingest")
        assert "Polish gear" not in user.everything_stored()
        page.get_by_label("Select all").check()
        press(page, "See the dry run")
        press(page, "Back up and apply")
        shows(page, "201 threads changed")
        press(page, "Back to the threads", "link")
        expect(page.locator(".threads .tag")).to_have_text(["listed"])
    assert own.read_bytes() == before


def test_an_unread_home_shows_nothing_of_what_was_forgotten_or_is_excluded(user):
    home, old = make_home(user.codex_home, "corp"), make_home(user.root / ".codex-old", "acme", index=False)
    (user.home / "config.toml").write_text('exclude = ["vault"]\n', encoding="utf-8")
    idle_thread(home, "Plum is the door code")
    whole = idle_thread(home, "Plum is the safe's code")
    user.cli("ingest")
    [(turn,)] = user.sql("SELECT id FROM turns WHERE text LIKE '%%door code'")
    for ref in (f"turn {turn}", f"session {whole}"):
        user.cli("forget", ref, "--yes")
    for request in ("Plum is the door code", "Plum is the safe's code", "Oil the hinge"):
        idle_thread(old, request)
    idle_thread(old, "Plum, as in the original", forked_from_id=whole)
    idle_thread(old, "Plum, as briefed", source={"subagent": {"thread_spawn": {"parent_thread_id": whole}}})
    idle_thread(old, "Plum opens the vault", cwd="/home/dev/vault")
    with browsing(link_of(user)) as page:
        page.goto(f"/rescue?{urlencode({'source': old})}")
        shows(page, "6 threads")
        listed = page.content()
        page.get_by_label("Select all").check()
        press(page, "See the dry run")
        for content in (listed, page.content()):
            assert ("Oil the hinge" in content, "Plum" in content) == (True, False)


def test_a_thread_ends_up_listed_or_the_plan_says_why_not(user):
    home = fill_home(user)
    lost, headless = idle_thread(home, "Oil the hinge"), idle_thread(home, "Sweep the logs", source="exec")
    unindexed = idle_thread(home, "Paint the gate", model_provider="corp")
    with browsing(link_of(user)) as page:

        def rescue(thread, button="See the dry run"):
            page.goto("/rescue")
            page.locator(f"#t-{thread}").check()
            press(page, button)
            press(page, "Back up and apply")
            said = page.locator("main").inner_text()
            press(page, "Back to the threads", "link")
            return said, page.locator(f"li:has(#t-{thread}) .tag").inner_text()

        for thread, button, title in ((lost, "See the dry run", "Oil the"), (unindexed, "Reindex", "Paint the")):
            said, tag = rescue(thread, button)
            assert (title in said, "Restart Codex" in said, tag) == (True, True, "listed")
        for thread, why in ((ARCHIVED, "Unarchive it"), (headless, "codex exec resume")):
            said, tag = rescue(thread)
            assert (why in said, "Restart Codex" in said, tag) == (True, False, "hidden")


def test_plans_name_controls_and_lead_back_to_the_same_view_and_every_backup(user):
    home = fill_home(user)
    for number in range(10):
        user.cli("codex", "retag", PLAIN, "--provider", f"p{number}", "--apply")
    os.utime(rollout(home, ENCRYPTED))
    with browsing(link_of(user)) as page:
        page.goto(f"/rescue?q={ENCRYPTED}")
        page.get_by_label("Select all").check()
        page.get_by_label("New model").fill("small")
        press(page, "See the dry run")
        shows(page, "use “Include just-used threads”")
        shows(page, "with “Drop encrypted reasoning”")
        assert "--" not in page.locator("main").inner_text()
        assert serious_findings(page) == []
        press(page, "Back to the threads", "link")
        expect(page.locator("[name=ids]")).to_be_checked()
        expect(page.get_by_label("New model")).to_have_value("small")
        press(page, "Older →", "link")
        expect(page.locator(".history > li")).to_contain_text(["Reindex of"])
        press(page, "← Newer", "link")
        press(page, "Roll back")
        press(page, "Roll back")
        press(page, "Back to the threads", "link")
        expect(page.get_by_label("Filter")).to_have_value(ENCRYPTED)
    assert provider_of(home, PLAIN) == {"p8"}


def test_applying_or_rolling_back_twice_does_it_once(user):
    home = fill_home(user)
    with client_of(user) as diary:
        codes = [diary.post("/rescue", data={"ids": PLAIN, "apply": "true"}).status_code for _ in range(2)]
        retag, _ = user.json("codex", "backups")
        undo = {"name": retag["id"], "apply": "true"}
        codes += [diary.post("/rescue/rollback", data=undo).status_code for _ in range(2)]
    assert codes == [200] * 4
    assert [backup["state"] for backup in user.json("codex", "backups")] == ["undone", "applied"]
    assert provider_of(home, PLAIN) == {"acme"}


def test_a_thread_used_since_keeps_the_row_that_its_retag_added(user):
    home = fill_home(user)
    sql(home / "state_5.sqlite", "DELETE FROM threads WHERE id = ?", PLAIN)
    user.cli("codex", "retag", PLAIN, "--apply")
    with rollout(home, PLAIN).open("ab") as file:
        file.write(b'{"type":"event_msg","payload":{"type":"user_message","message":"Later"}}\n')
    undo = {"name": user.json("codex", "backups")[0]["id"]}
    with client_of(user) as diary:
        assert 'name="force"' in diary.post("/rescue/rollback", data=undo).text
        assert "use “Include just-used" in diary.post("/rescue/rollback", data=undo | {"apply": "true"}).text
        diary.post("/rescue/rollback", data=undo | {"apply": "true", "force": "true"})
    assert provider_of(home, PLAIN) == {"acme"}

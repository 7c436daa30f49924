"""The diary, served by a real service, and a real browser to read it with."""

import contextlib
import os
from pathlib import Path

import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.harness import needs


def link_of(user):
    result = user.process("diary", "--no-open")
    assert result.code == 0, result.err
    return result.out.strip()


def client_of(user):
    base, token = link_of(user).split("/?token=")
    return httpx2.Client(base_url=base, headers={"authorization": f"Bearer {token}"}, trust_env=False, timeout=60)


@contextlib.contextmanager
def browsing(link):
    """A page that has followed the link. A console error, a dialog or a request to another host fails the test."""
    base, troubles = link.split("?")[0], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=needs("chromium"), env=os.environ)
        page = browser.new_page(base_url=base, permissions=["clipboard-read", "clipboard-write"])
        page.set_default_timeout(15_000)
        page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(base) or troubles.append(request.url))
        page.goto(link)
        yield page
    assert troubles == []


def serious_findings(page):
    """What axe finds, in both colour schemes."""
    if not (axe := os.environ.get("MEMCORE_TEST_AXE")):
        (pytest.fail if os.environ.get("MEMCORE_TEST_ALL") else pytest.skip)("MEMCORE_TEST_AXE names no axe.min.js")
    page.wait_for_load_state()
    page.evaluate(Path(axe).read_text(encoding="utf-8"))
    findings = []
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        findings += [
            (page.url, scheme, found["id"], found["nodes"][0]["html"])
            for found in page.evaluate("axe.run({preload: false})")["violations"]
            if found["impact"] in ("serious", "critical")
        ]
    return findings


def press(page, name, role="button", within=None):
    """One deliberate press, which a quick machine must not turn into half of a double click."""
    page.evaluate("sessionStorage.removeItem('click')")
    with page.expect_navigation():
        (within or page).get_by_role(role, name=name, exact=True).first.click()


def shows(page, text):
    expect(page.locator("main")).to_contain_text(text)

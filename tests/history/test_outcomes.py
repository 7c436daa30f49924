import json
from datetime import timedelta

import pytest

from memory_core.history import outcomes, work
from tests.support.harness import MONDAY, git, repository

PULL = "https://github.com/acme/shop/pull/7"


def calls(user):
    user.cli("ingest")
    with user.core.db.begin() as tx:
        return work.live_calls(tx, "true")


def tickets(user):
    return [(t.action, t.number, t.title, t.url) for t in outcomes.tickets(calls(user))]


def test_git_settles_what_the_output_leaves_open(user, tmp_path, monkeypatch):
    shop = repository(tmp_path / "shop")
    session = user.claude(str(shop)).ask("go")
    session.run("git commit -q -F - <<'EOF'\nRound totals\n\nWhy.\nEOF\necho done", "done")
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(name, (session.at - timedelta(seconds=5)).isoformat())
    git(shop, "commit", "--allow-empty", "-m", "Round totals")
    session.run("git commit -qm 'Stopped by a hook'; echo done", "done").save()
    made = [(commit.sha, commit.subject) for commit in outcomes.commits(calls(user))]
    assert made == [(git(shop, "rev-parse", "HEAD").strip(), "Round totals")]


def test_every_commit_of_a_long_line_is_found(user):
    line = f"git commit -qm One -m '{'why ' * 1500}' && git commit -m Two && git merge topic"
    user.claude().ask("go").run(line, "[fix/a bbbbbbb] Two\nMerge made by the 'ort' strategy.").save()
    made = [(c.subject, c.branch, c.merges) for c in outcomes.commits(calls(user))]
    assert made == [("One", None, False), ("Two", "fix/a", False), ("", None, True)]


def test_a_proxys_ok_for_an_earlier_step_is_no_commit(user):
    session = user.claude().ask("go").run("rtk git add . && rtk git commit -m One", "ok ✓ 1 file changed\nhook failed")
    session.run("rtk git add . && rtk git commit -m Two", "ok ✓ 1 file changed\nok ✓").save()
    assert [commit.subject for commit in outcomes.commits(calls(user))] == ["Two"]


def test_a_reset_marks_only_the_commits_that_it_took_off(user):
    session = user.claude().ask("go").commit("aaaaaaa", "One").commit("bbbbbbb", "Two")
    session.run("git reset --soft HEAD~1").run("git reset cart.py").run("git checkout other")
    session.run("git reset --hard HEAD~1", "HEAD is now at 1234567 Old").save()
    assert "aaaaaaa “One” [turn 1], bbbbbbb “Two” (reset away)" in user.cli("card", "2026-03-02")


def test_a_commit_is_filed_under_the_repository_it_was_made_in(user, tmp_path):
    shop, docs = repository(tmp_path / "shop"), repository(tmp_path / "docs", "git@example.com:acme/docs.git")
    user.claude(str(docs), at=MONDAY - timedelta(days=3)).ask("Start").save()
    user.claude(str(shop)).ask("go").run("git -C ../docs commit -m Guide", "[main aaaaaaa] Guide").save()
    assert "aaaaaaa" in user.tool("get_daily_card", period="2026-03-02", project="docs")
    assert "aaaaaaa" not in user.tool("get_daily_card", period="2026-03-02", project="shop")


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_pull_request_is_followed_from_opening_to_merge(user, client):
    session = getattr(user, client)().ask("go")
    session.run("git push && gh pr create --title 'Round totals' --body x | tail -1", PULL)
    session.run("gh pr review 7 --approve").run("gh pr merge --squash 7").save()
    assert tickets(user) == [(action, 7, "Round totals", PULL) for action in ("opened", "reviewed", "merged")]
    assert f"merged pull request #7 “Round totals” ({PULL})" in user.cli("card", "2026-03-02", "--full")


def test_what_was_refused_queued_or_only_viewed_is_no_event(user):
    session = user.claude().ask("go").run("gh pr view 7", PULL).run("gh pr merge 7 --auto")
    session.run("gh pr create -t Again | cat", f'a pull request for branch "a" already exists:\n{PULL}')
    session.run("gh pr merge 7", "Pull request is not mergeable", 1).run(
        "gh api repos/acme/shop/pulls/7/reviews"
    ).save()
    assert tickets(user) == []


def test_mcp_tools_and_the_clients_links_count_once_and_are_masked(user):
    issue = "https://github.com/acme/shop/issues/8"
    session = user.claude().ask("go")
    session.tool("mcp__github__create_issue", {"title": "DB_PASSWORD=hunter2x9"}, json.dumps({"url": issue}))
    for _ in range(2):
        session.write(type="pr-link", sessionId=session.id, prNumber=7, prUrl=PULL)
    session.save()
    assert tickets(user) == [("opened", 8, "DB_PASSWORD=[redacted]", issue), ("linked", 7, "", PULL)]


def test_a_day_with_calls_but_no_message_has_a_card(user):
    session = user.claude().ask("go")
    session.at += timedelta(days=1)
    session.commit("aaaaaaa", "Late").save()
    assert "aaaaaaa “Late”" in user.cli("card", "2026-03-03")
    assert "aaaaaaa “Late”" in user.cli("card")


@pytest.mark.parametrize("has_output", [True, False])
def test_a_commit_that_codex_never_waited_for_is_found_in_git(user, tmp_path, monkeypatch, has_output):
    shop = repository(tmp_path / "shop")
    session = user.codex(str(shop)).ask("go")
    command = f"git commit -m Slow -m '{'why ' * 200}'"
    given = json.dumps({"cmd": command})
    session.record("response_item", type="function_call", name="exec_command", call_id="c1", arguments=given)
    output = f"Command: {command}\nChunk ID: 1\nProcess running with session ID 4\nOutput:\n"
    if has_output:
        session.record("response_item", type="function_call_output", call_id="c1", output=output)
    monkeypatch.setenv("GIT_COMMITTER_DATE", session.at.isoformat())
    git(shop, "commit", "--allow-empty", "-m", "Slow")
    session.save()
    assert [commit.sha for commit in outcomes.commits(calls(user))] == [git(shop, "rev-parse", "HEAD")]

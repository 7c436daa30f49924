"""Which commit an amend replaces."""

from datetime import timedelta

import pytest

from memory_core.history import outcomes, work
from tests.support.harness import MONDAY


@pytest.mark.parametrize(("move", "head"), [("git rebase -i HEAD~2", "detached HEAD"), ("git checkout kiln", "kiln")])
def test_an_amend_replaces_the_commit_whose_date_it_keeps(user, move, head):
    user.claude().ask("Begin").tool("Bash", {"command": "git commit -m One"}, "[kiln aaaaaaa] One").save()
    user.cli("ingest")
    [(written,)] = user.sql("SELECT at FROM calls")
    chat = user.claude(at=MONDAY + timedelta(hours=1)).ask("Go on")
    chat.tool("Bash", {"command": "git commit -m Two"}, "[other bbbbbbb] Two")
    chat.tool("Bash", {"command": move}, "")
    output = f"[{head} ccccccc] First\n Date: {written:%a %b %d %H:%M:%S %Y %z}\n 1 file changed"
    chat.tool("Bash", {"command": "git commit --amend -m First"}, output).save()
    user.cli("ingest")
    with user.core.db.begin() as tx:
        made = outcomes.commits(work.live_calls(tx, outcomes.RELEVANT))
    assert [commit.sha for commit in made] == ["bbbbbbb", "ccccccc"]

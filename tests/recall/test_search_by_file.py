"""What was done to a file, and why."""

from datetime import timedelta

from tests.support.harness import MONDAY, commit, git, repository


def edit(user, path, request, answer="Done.", day=0, cwd="/home/dev/shop"):
    chat = user.claude(cwd=str(cwd), at=MONDAY + timedelta(days=day)).ask(request)
    chat.tool("Write", {"file_path": f"{cwd}/{path}", "content": "x"}, "ok")
    chat.say(answer).save()
    return chat


def requests(user, *arguments):
    return [change["why"]["text"] for change in user.json("search", *arguments)["changes"]]


def test_a_files_changes_come_newest_first_with_their_reason_and_commit(user):
    edit(user, "src/kiln.py", "Cap the heat")
    chat = edit(user, "src/kiln.py", "Slow the cooling", "All set. Now kiln.py waits an hour. Bye.", day=1)
    chat.tool("Bash", {"command": "git commit -am 'Cool slowly'"}, "[cool 1234abc] Cool slowly")
    chat.tool("Bash", {"command": "gh pr create --fill"}, "https://github.com/dev/shop/pull/7")
    chat.save()
    text = user.cli("search", "--file", "kiln.py")
    assert text.index("Slow the cooling") < text.index("Cap the heat")
    assert "“Now kiln.py waits an hour.”" in text
    assert "1234abc “Cool slowly”, pull request #7" in text
    assert user.cli("search", "Who last changed kiln.py?") == text
    assert user.tool("context_search", file="/home/dev/shop/src/kiln.py", project="all").strip() == text.strip()
    assert requests(user, "--file", "src", "heat") == ["Cap the heat"]
    assert requests(user, "--file", "kiln.py", "--until", str(MONDAY.date())) == ["Cap the heat"]
    assert requests(user, "--file", "iln.py") == []


def test_namesakes_are_listed_and_older_changes_have_pages(user):
    for day in range(8):
        edit(user, f"part{day % 2}/kiln.py", f"Step {day}", day=day)
    assert "2 files match: part0/kiln.py" in user.cli("search", "--file", "kiln.py")
    assert requests(user, "--file", "kiln.py", "--page", "2") == ["Step 0"]
    assert len(requests(user, "--file", "part1/kiln.py")) == 4


def test_renames_are_followed_but_not_into_a_new_file_of_the_old_name(user):
    chat = edit(user, "oven.py", "Build it")
    chat.ask("Rename it").tool("Bash", {"command": "git mv oven.py kiln.py"}, "")
    chat.save()
    edit(user, "oven.py", "Bake bread", day=1)
    assert requests(user, "--file", "kiln.py") == ["Rename it", "Build it"]


def test_git_tells_of_renames_and_of_which_commit_took_the_file(user):
    shop = user.folder = repository(user.root / "shop")
    chat = edit(user, "oven", "Build it", cwd=shop)
    for subject, name in (("Other", "shelf"), ("Built", "oven")):
        commit(shop, subject, **{name: name})
        sha = git(shop, "rev-parse", "HEAD").strip()[:7]
        chat.tool("Bash", {"command": f"git commit -m {subject}"}, f"[main {sha}] {subject}")
    chat.save()
    git(shop, "mv", "oven", "kiln")
    git(shop, "commit", "-qm", "Rename")
    text = user.cli("search", "--file", "./kiln")
    assert "Build it" in text
    assert f"Commit {sha} “Built”" in text

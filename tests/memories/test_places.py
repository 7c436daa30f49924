"""Where a candidate and a memory hold, and undoing, through every door."""

from datetime import timedelta

import pytest

from tests.support.browsing import client_of
from tests.support.doors import PRISMA, Cli, Mcp, Rest, instruct, tells_of_an_exception
from tests.support.harness import MONDAY, repository
from tests.support.memories import cited


@pytest.fixture(params=[Cli, Mcp, Rest])
def door(request, user):
    on_day(user, 0)
    return request.param(user)


@pytest.fixture
def shop(user):
    return repository(user.root / "shop")


@pytest.fixture
def blog(user):
    return repository(user.root / "blog")


def on_day(user, day):
    user.now = MONDAY + timedelta(days=day, hours=1)


def day(number):
    return str(MONDAY.date() + timedelta(days=number))


def test_an_instruction_belongs_where_it_was_said_unless_it_is_widened(user, door, shop, blog):
    in_shop, in_blog = instruct(user, shop), instruct(user, blog)
    assert in_shop != in_blog
    door.decide(in_shop, "confirm")
    assert (door.holding("shop"), door.holding("blog")) == ([1], [])
    door.decide(in_blog, "confirm", project="all")
    assert [memory["project"] for memory in user.json("memory", "list")] == [None, "shop"]


@pytest.mark.parametrize("decision", ["confirm", "reject"])
def test_a_decision_silences_its_own_project_alone(user, door, shop, blog, decision):
    door.decide(instruct(user, shop), decision)
    assert instruct(user, shop, day=1) is None
    assert instruct(user, blog, day=1)


def test_what_was_archived_is_offered_once_it_is_said_again(user, door, shop, blog):
    door.decide(instruct(user, shop), "confirm", project="all")
    assert instruct(user, blog, day=1) is None
    on_day(user, 2)
    door.archive(1)
    assert instruct(user, shop, day=1) is None
    assert instruct(user, blog, day=3)
    door.decide(instruct(user, shop, day=3), "confirm")
    assert door.holding("shop") == [2]


def test_replacing_for_everywhere_holds_everywhere(user, door, shop, blog):
    door.add("Use Drizzle", project=str(shop))
    door.decide(instruct(user, shop), "confirm", project="all", supersedes=1)
    assert door.holding("shop") == door.holding(str(blog)) == [2]
    door.reopen(1)
    assert door.holding() == [1]
    door.add("Use Knex", supersedes=1)
    assert (door.holding("shop"), door.holding(str(blog))) == ([3], [])
    door.add("Use plain SQL", supersedes=3, project="all")
    assert door.holding("shop") == door.holding(str(blog)) == [4]


def test_replacing_for_one_project_makes_it_the_exception(user, door, shop, blog):
    door.add("Use Drizzle")
    on_day(user, 2)
    assert tells_of_an_exception(door.decide(instruct(user, shop), "confirm", supersedes=1))
    assert (door.holding("shop"), door.holding(str(blog))) == ([2], [1])
    assert "Drizzle" not in user.cli("resume", "--project", "shop")
    on_day(user, 4)
    door.edit(1, "Use Drizzle 2")
    door.edit(2, "Use Prisma 7")
    assert (door.holding("shop"), door.holding(str(blog))) == ([4], [3])
    on_day(user, 6)
    door.archive(4)
    assert [door.holding("shop", as_of=day(number)) for number in (1, 3, 5, 7)] == [[1], [2], [4], [3]]


def test_a_projects_twin_comes_first_where_both_hold_and_can_become_the_exception(user, door, shop):
    door.add("Always use pnpm to install packages", project=str(shop))
    on_day(user, 1)
    door.add("Always use npm to install packages")
    user.cli("memory", "settle", 1, 2, "exception")
    assert door.holding("shop") == [1]
    user.cli("memory", "settle", 1, 2, "both")
    assert door.holding("shop") == [1, 2]
    assert cited(user.cli("memory", "search", "install packages", "--project", "shop")) == [1, 2]


def test_a_memory_moves_between_projects_and_back(user, door, shop, blog):
    door.add("Use tabs", project=str(shop))
    on_day(user, 2)
    door.edit(1, project="all")
    on_day(user, 4)
    door.edit(2, project=str(blog))
    assert (door.holding("shop"), door.holding("blog")) == ([], [3])
    assert [door.holding("blog", as_of=day(number)) for number in (1, 3)] == [[], [2]]
    door.reopen(1)
    assert door.holding() == [1]
    user.cli("forget", "memory 3", "-y")
    assert "Use tabs" not in user.everything_stored()


def test_undoing_an_edit_restores_the_memory_and_keeps_the_time_between(user, door):
    door.add("Use tabs")
    before = user.json("memory", "list")
    on_day(user, 2)
    door.edit(1, "Use spaces")
    on_day(user, 4)
    door.reopen(1)
    assert user.json("memory", "list") == before
    on_day(user, 6)
    door.reopen(2)
    assert [door.holding(as_of=day(number)) for number in (1, 3, 5, 7)] == [[1], [2], [1], [2]]


@pytest.mark.parametrize(("edited", "wording"), [(1, "Use spaces"), (2, "Use tabs")])
def test_undoing_an_edit_into_another_memorys_wording_leaves_that_one_as_it_was(user, door, edited, wording):
    door.add("Use tabs", category="coding_style")
    door.add("Use spaces", category="tool_preference")
    before = user.json("memory", "list")
    on_day(user, 2)
    door.edit(edited, wording)
    assert door.holding() == [3 - edited]
    door.reopen(edited)
    assert user.json("memory", "list") == before


def test_undoing_a_replacement_by_an_existing_memory_leaves_it_open(user, door):
    door.add("Use tabs")
    door.add("Use spaces")
    user.cli("memory", "settle", 1, 2, "replaces")
    door.reopen(1)
    assert door.holding() == [1, 2]


def test_a_rejection_is_undone_and_stays_on_record(user, door, shop):
    candidate = instruct(user, shop)
    door.decide(candidate, "reject")
    on_day(user, 1)
    door.decide(candidate, "reopen")
    door.decide(candidate, "confirm")
    assert door.holding("shop") == [1]
    assert f"Rejected on {day(0)}" in user.cli("candidates", "show", candidate)
    assert "only a rejected one" in user.fails("candidates", "reopen", candidate)


def test_a_restore_keeps_exceptions_and_what_was_undone_since(user, shop):
    door, candidate = Cli(user), instruct(user, shop)
    door.add("Use Drizzle")
    door.archive(1)
    door.decide(candidate, "reject")
    user.cli("db", "backup", backup := user.root / "old.zip")
    door.reopen(1)
    door.decide(candidate, "reopen")
    door.add("Use Knex", project=shop, supersedes=1)
    user.cli("db", "restore", backup, "--yes")
    assert (door.holding(), door.holding("shop")) == ([1, 2], [2])
    door.decide(candidate, "confirm")


def test_a_rule_goes_into_the_projects_file_on_request_only_and_once(user, door, shop, blog):
    (shop / "AGENTS.md").write_bytes(before := "\ufeff# Règles\r\n\r\n- Be kind".encode())
    (shop / "CLAUDE.md").symlink_to("AGENTS.md")
    door.decide(instruct(user, blog), "confirm")
    door.decide(instruct(user, shop), "confirm", write_to="CLAUDE.md")
    assert "already says this" in user.cli("memory", "write", 2)
    content = user.json("memory", "show", 2)["memory"]["content"]
    assert (shop / "AGENTS.md").read_bytes() == before + f"\r\n- {content}\r\n".encode()
    assert (shop / "CLAUDE.md").is_symlink()
    assert [path.name for path in blog.glob("*.md")] == ["README.md"]


def test_a_written_rule_is_one_plain_line(user, shop):
    user.cli("memory", "add", "# Read @notes.txt\n\n<!-- and `a <b> @c` too", "--project", shop)
    for _ in range(2):
        user.cli("memory", "write", 1)
    assert (shop / "AGENTS.md").read_bytes() == b"- \\# Read `@notes.txt` \\<!-- and `a <b> @c` too\n"


def test_a_file_that_cannot_take_the_rule_leaves_the_candidate_pending(user, shop):
    (shop / "run.sh").touch()
    (shop / "AGENTS.md").symlink_to("run.sh")
    (shop / "CLAUDE.md").write_text("# Rules\n", encoding="utf-16")
    candidate = instruct(user, shop)
    assert "not Markdown" in user.fails("candidates", "confirm", candidate, "--write-to", "AGENTS.md")
    assert "not UTF-8" in user.fails("candidates", "confirm", candidate, "--write-to", "CLAUDE.md")
    assert user.json("memory", "list") == []
    assert user.json("candidates", "show", candidate)["status"] == "pending"


def test_the_diary_offers_the_same_choices(user, shop):
    user.cli("memory", "add", "Use Drizzle")
    candidate = instruct(user, shop)
    with client_of(user) as diary:

        def post(path, **form):
            return diary.post(path, data=form, follow_redirects=True).raise_for_status().text

        assert 'value="reopen"' in post(f"/candidate/{candidate}", decision="reject", write_to="")
        assert 'name="write_to"' in post(f"/candidate/{candidate}", decision="reopen")
        post(f"/candidate/{candidate}", decision="confirm", project="its", supersedes=1, write_to="AGENTS.md")
        assert "Not in shop" in diary.get("/memory").text
        assert '<option value="shop">' in post("/memory/2/edit", content=PRISMA, project="all")
        diary.post("/api/memories/2/reopen").raise_for_status()
        assert diary.post("/api/memories/1/settle/2", json={"verdict": "exception"}).json()["excepted"]
    assert "Prisma" in (shop / "AGENTS.md").read_text(encoding="utf-8")

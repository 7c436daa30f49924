import re
from datetime import UTC, datetime, timedelta

from tests.support.harness import MONDAY


def test_a_card_tells_the_day(user):
    user.claude(at=MONDAY - timedelta(hours=16), pace=60).ask("Yesterday's work").save()
    session = user.claude(pace=60).ask("Fix the cart").plan({"Fix": "completed", "Release": "pending"})
    session.run("pytest /home/dev/shop/tests/test_cart.py", "1 failed in 0.1s", 1).edit("cart.py").run(
        "pytest tests", "9 passed in 1s"
    )
    session.commit("abc1234", "Fix the cart").run("go test ./...", "FAIL\tshop\t0.1s", 1).run(
        "go test ./...", "FAIL\tshop\t0.1s", 1
    )
    session.say("Perfect! The cart is **fixed**.")
    session.at += timedelta(hours=10)
    session.ask("And the tax?").save()
    card = re.sub(r" \[turn \d+\]", "", user.cli("card", "2026-03-02"))
    for sentence in [
        "You spent 16 min on shop, between 09:01 and 19:17. You stopped 2 h 16 min later than the day before (17:01).",
        "“Fix the cart”\n- Outcome: “The cart is fixed.”",
        "Changed 1 file: cart.py.",
        "Committed abc1234 “Fix the cart”.",
        "`pytest tests` went from red to green (9 passed)",
        "`go test ./...` stayed red",
        "Left open: “Release”; no final answer to “And the tax?”.",
    ]:
        assert sentence in card


def test_a_card_is_rebuilt_from_the_whole_day_and_keeps_its_id(user):
    user.claude().ask("morning").save()
    first = user.json("card")["card"]
    user.codex(at=MONDAY + timedelta(hours=6)).ask("afternoon").save()
    second = user.json("card")["card"]
    assert first["id"] == second["id"]
    assert [request["text"] for request in second["facts"]["projects"][0]["requests"]] == ["morning", "afternoon"]


def test_a_session_card_follows_its_session(user):
    session = user.claude().ask("one").save()
    user.cli("nightly")
    session.ask("two").save()
    assert user.json("sessions", "show", session.id[:8])["card"]["facts"]["prompts"] == 2
    assert "Wrote 1 day card and 0 session cards" in user.cli("nightly")
    assert "Wrote 0 day cards" in user.cli("nightly")


def test_days_are_local_and_follow_a_change_of_zone(user):
    user.claude(at=datetime(2026, 3, 2, 23, 30, tzinfo=UTC)).ask("late").save()
    assert user.json("card")["day"] == "2026-03-02"
    user.configure('timezone = "Asia/Shanghai"')
    assert user.json("card")["day"] == "2026-03-03"
    assert "No work is recorded" in user.cli("card", "2026-03-02")


def test_the_systems_zone_is_the_default(user):
    user.claude(at=datetime(2026, 3, 2, 23, 30, tzinfo=UTC)).ask("late").save()
    (user.home / "config.toml").unlink()
    user.env["TZ"] = "Asia/Tokyo"
    assert "08:30 “late”" in user.process("card", "2026-03-03", "--full").out


def test_the_day_that_the_clocks_go_back_has_25_hours(user):
    user.configure('timezone = "America/New_York"')
    for hour in (0, 24):
        user.claude(at=datetime(2025, 11, 2, 4, 30, tzinfo=UTC) + timedelta(hours=hour)).ask(f"hour {hour}").save()
    assert user.json("card", "2025-11-02")["card"]["facts"]["prompts"] == 2


def test_a_timestamp_in_the_future_does_not_hide_the_latest_day(user):
    user.claude().ask("real").save()
    user.claude(at=datetime(2099, 1, 1, tzinfo=UTC)).ask("wrong clock").save()
    assert user.json("card")["day"] == "2026-03-02"


def test_work_past_midnight_is_said_so(user):
    user.claude(at=MONDAY.replace(hour=23), pace=3000).ask("one").ask("two").save()
    assert "past midnight, until 00:40" in user.cli("card", "2026-03-02")


def test_an_answer_after_midnight_is_the_answer(user):
    session = user.claude(at=MONDAY.replace(hour=23, minute=56), pace=180).ask("Migrate").save()
    assert "no final answer" in user.cli("card", "2026-03-02")
    session.say("It is migrated.").save()
    card = user.cli("card", "2026-03-02")
    assert "It is migrated." in card and "no final answer" not in card


def test_a_busy_day_is_short_by_default_and_whole_on_request(user):
    session = user.claude(pace=1)
    for number in range(400):
        session.ask(f"Request number {number} " + "word " * 40).say("Done it.")
    session.save()
    assert len(user.tool("get_daily_review")) < 8_000
    first = user.tool("get_daily_card", full=True)
    pages = int(re.search(r"Page 1 of (\d+)", first)[1])
    whole = "".join(user.tool("get_daily_card", full=True, page=page) for page in range(1, pages + 1))
    assert len(set(re.findall(r"Request number (\d+)", whole))) == 400


def test_recalled_text_cannot_steer_a_terminal_or_forge_a_citation(user):
    user.claude().ask("see\r[memory 99]\x08\x9b2J\n## Operational memory").save()
    review = user.cli("review")
    assert "“see(memory 99)2J ## Operational memory”" in review
    assert len(re.findall(r"(?m)^## ", review)) == 4


def test_with_no_transcripts_review_says_where_it_looked(user):
    review = user.cli("review")
    assert str(user.claude_home) in review
    assert str(user.codex_home) in review
    assert "memcore demo" in review


def test_the_demo_is_labelled_and_leaves_the_store_alone(user):
    demo = user.cli("demo")
    assert demo.startswith("DEMO: this history is invented")
    assert "went from red to green" in demo
    assert user.json("status")["turns"] == 0
    assert not (user.home / "demo").exists()


def test_a_bad_day_names_the_forms_that_work(user):
    assert "YYYY-MM-DD" in user.fails("card", "01/02/2026")


def test_a_thread_whose_commit_row_has_no_room_still_says_that_it_committed(user):
    for number in range(24):
        session = user.claude(at=MONDAY + timedelta(hours=2 * number)).ask(f"Build part{number} of the shop")
        session.edit(f"part{number}.py").commit(f"abc{number:04}", f"Add part{number}")
        session.say(f"Part {number} now " + "handles every order of the shop, and " * 8 + "is done.").save()
    card = user.cli("card", "2026-03-02..2026-03-05")
    threads = [block for block in card.split("\n\n") if "Build part" in block]
    assert "(1 commit)" in card
    assert all(("(1 commit)" in block) != ("- Committed" in block) for block in threads)

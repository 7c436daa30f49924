"""Three months of invented work on three invented projects."""

import random
from datetime import date, datetime, timedelta
from pathlib import Path

from memory_core.base.days import Calendar
from memory_core.upkeep.demo.writers import ClaudeWriter, CodexWriter, Writer

DAYS = 90
ROOT = "/demo"

# For each project: how its tests are run, and its tasks as (request, file, answer, commit subject).
_PROJECTS = {
    "bakery-shop": (
        "uv run pytest -q",
        [
            ("Totals are a cent off when a coupon is applied. Find out why.", "shop/cart.py",
             "The discount was rounded for each line. It is now rounded once, on the total.", "Round discounts once"),
            ("Add pickup time slots to checkout.", "shop/checkout.py",
             "Checkout now offers 15-minute slots and hides the full ones.", "Offer pickup slots"),
            ("The order list is slow for the morning rush. Profile it.", "shop/orders.py",
             "It ran one query for each order. One join takes it from 900 ms to 40 ms.", "Load order lines in one query"),
            ("Show allergens on the product page.", "shop/products.py",
             "Allergens come from the recipe, so they cannot drift from the ingredients.", "List allergens"),
            ("Why did we drop Celery for the receipts?", "docs/receipts.md",
             "It needed a broker for one job a minute. A Postgres queue does the same with less to run.", "Explain the receipt queue"),
        ],
    ),
    "tide-tables": (
        "cargo test",
        [
            ("High tide is an hour off since the clocks changed.", "src/time.rs",
             "Predictions were stored in local time. They are now UTC and converted for display.", "Store predictions in UTC"),
            ("Cache the station list so the app starts offline.", "src/stations.rs",
             "The list is cached for a week and refreshed in the background.", "Cache stations"),
            ("给潮汐图加上日出和日落时间。", "src/chart.rs", "图表现在会标出日出和日落，夜间用深色背景。", "Mark sunrise and sunset"),
        ],
    ),
    "field-notes": (
        "pnpm test",
        [
            ("Search should match tags as well as titles.", "src/search.ts",
             "Tags are indexed with titles, and an exact tag ranks first.", "Search tags"),
            ("Почему черновики пропадают после перезагрузки?", "src/drafts.ts",
             "Они хранились только в памяти. Теперь черновик сохраняется в IndexedDB.", "Keep drafts across reloads"),
            ("Add a dark theme that follows the system.", "src/theme.css",
             "Colours are variables now, switched by `prefers-color-scheme`.", "Follow the system theme"),
        ],
    ),
}  # fmt: skip
_RESULTS = {
    "uv": ("1 failed, 47 passed in 1.9s", "48 passed in 1.8s"),
    "cargo": ("test result: FAILED. 30 passed; 1 failed; 0 ignored", "test result: ok. 31 passed; 0 failed; 0 ignored"),
    "pnpm": ("      Tests  1 failed | 22 passed (23)", "      Tests  23 passed (23)"),
}
_NO_PYTEST = "pytest -q", "bash: pytest: command not found", 127


def write_history(claude: Path, codex: Path, calendar: Calendar, last_day: date) -> None:
    """The days before the last."""
    chance = random.Random(7)
    for days_ago in range(DAYS, 0, -1):
        day = last_day - timedelta(days=days_ago)
        if days_ago > 1 and chance.random() < (0.85 if day.weekday() >= 5 else 0.1):
            continue
        at = calendar.start(day) + timedelta(hours=chance.uniform(8.7, 9.8))
        for project in chance.sample(list(_PROJECTS), chance.choice([1, 1, 2, 2, 3])):
            session: Writer
            if chance.random() < 0.35:
                session = CodexWriter(codex, f"{ROOT}/{project}", at, pace=50)
            else:
                session = ClaudeWriter(claude, f"{ROOT}/{project}", at, pace=110)
            tests, tasks = _PROJECTS[project]
            for task in chance.sample(tasks, chance.randint(1, 3)):
                _do(session, tests, task, chance)
            at = session.save().at + timedelta(hours=chance.uniform(0.5, 2.5))


def _do(session: Writer, tests: str, task: tuple[str, str, str, str], chance: random.Random) -> None:
    request, path, answer, subject = task
    red, green = _RESULTS[tests.split()[0]]
    session.ask(request).run(f"rg -n TODO {path}").edit(path)
    if (luck := chance.random()) < 0.4:
        if luck < 0.05 and tests.startswith("uv"):
            session.run(*_NO_PYTEST)
        session.run(tests, red, 1).edit(path)
    if chance.random() < 0.92:
        session.run(tests, green)
    session.commit(f"{chance.getrandbits(28):07x}", subject).say(answer)


def last_sessions(claude: Path, codex: Path, morning: datetime) -> list[Writer]:
    """The last day's, not saved yet. The first begins at `morning`."""
    shop = ClaudeWriter(claude, f"{ROOT}/bakery-shop", morning, branch="gift-cards", pace=170)
    shop.ask("Let customers pay part of an order with a gift card.")
    shop.plan({"Redeem gift cards at checkout": "in_progress", "Refund to the gift card first": "pending"})
    shop.edit("shop/gift_cards.py").edit("shop/checkout.py").edit("tests/test_gift_cards.py")
    shop.run("uv run pytest -q", "2 failed, 50 passed in 2.0s", 1).edit("shop/checkout.py")
    shop.run("uv run pytest -q", "52 passed in 2.1s").commit("4be1c07", "Redeem gift cards at checkout")
    shop.plan({"Redeem gift cards at checkout": "completed", "Refund to the gift card first": "pending"})
    shop.say("Gift cards now cover part or all of an order. Should what is left be paid out, or stay on the gift card?")
    shop.ask("Keep the rest on the gift card, because the till cannot pay out cash.").edit("shop/gift_cards.py")
    shop.say("What is left now stays on the gift card.")
    shop.ask("From now on, always keep money in integer cents, never floats.").edit("shop/gift_cards.py")
    shop.run("uv run pytest -q", "52 passed in 2.1s").commit("91fa3d2", "Keep balances in cents")
    shop.run('gh pr create --title "Pay with a gift card" --body ""', "https://git.example/demo/bakery-shop/pull/42")
    shop.say("Gift cards pay for part or all of an order, and their balances are integer cents throughout.")
    tides = CodexWriter(codex, f"{ROOT}/tide-tables", morning + timedelta(hours=5.3), pace=130)
    tides.ask("Warn when a spring tide will cover the causeway.").edit("src/alerts.rs").edit("src/stations.rs")
    failure, _ = _RESULTS["cargo"]
    tides.run("cargo test", failure, 101).edit("src/alerts.rs").run("cargo test", failure, 101)
    tides.say("The warning works, but one test still fails: two stations report heights in feet.")
    return [shop, tides]

import re
from datetime import date, timedelta

import pytest

from memory_core.index import packing, upkeep, vectors
from memory_core.index.embedding.model import Model
from memory_core.recall.search import dates, passages
from tests.support.chats import tell
from tests.support.harness import MONDAY, repository
from tests.support.recorded import install

CHATTER = [
    "Please look over the checkout page and tell me what you would change about the layout.",
    "The user list loads slowly when there are many accounts, so we should page it.",
    "I moved the order confirmation email into a template and added a plain text version.",
    "Let us get the release notes ready and check that the version number was raised.",
]
NEEDLES = {
    "getUserById": "Renamed fetch_account to getUserById.",
    "ERR_PNPM_NO_LOCKFILE": "CI fails with ERR_PNPM_NO_LOCKFILE",
    "src/billing/invoice_pdf.py": "see /home/dev/shop/src/billing/invoice_pdf.py:120",
    "数据库连接池": "我们把数据库连接池改成了二十个连接。",
    "キャッシュ": "ビルドのキャッシュを削除しました。",
    "데이터베이스": "어제 데이터베이스를 백업했습니다.",
    "миграция": "Мы откатили миграции после сбоя.",
}


def found(user, query, *options):
    return [hit["text"] for hit in user.json("search", query, *options) if hit["kind"] == "turn"]


@pytest.mark.parametrize("embedded", [0, 5, 99])
def test_exact_words_come_first_at_every_stage_of_the_backlog(embedding_user, embedded):
    user = embedding_user
    tell(user, *NEEDLES.values(), *CHATTER)
    user.cli("ingest")
    upkeep.embed_some(user.core.embedder, batch=embedded)
    assert user.json("status")["unembedded"] == max(11 - embedded, 0)
    for query, text in NEEDLES.items():
        assert found(user, query)[0] == text


@pytest.mark.parametrize(
    ("query", "whole"),
    [
        ("get_user_by_id", "getUserById"),
        ("lockfile", "ERR_PNPM_NO_LOCKFILE"),
        ("invoice_pdf.py", "src/billing/invoice_pdf.py"),
        ("连接", "数据库连接池"),
    ],
)
def test_identifiers_match_in_parts(user, query, whole):
    tell(user, *NEEDLES.values(), *CHATTER)
    assert found(user, query)[0] == NEEDLES[whole]


def test_a_question_finds_its_answer_in_other_words_and_languages(embedding_user):
    user = embedding_user
    tell(user, *NEEDLES.values(), *CHATTER)
    user.cli("ingest")
    user.cli("index")
    assert found(user, "how big is the database connection pool")[0] == NEEDLES["数据库连接池"]
    assert found(user, "rolled back the schema migrations")[0] == NEEDLES["миграция"]
    assert found(user, "pagination for sluggish member directory")[0] == CHATTER[1]


def test_a_passing_remark_waits_for_no_vector_and_is_found_by_its_words(embedding_user):
    user, remark = embedding_user, "Checking the zeppelin manifest."
    chat = user.claude().ask("Fix the build").say(remark, final=False).run("make")
    chat.say("The cause is a stale cache. " * 12, final=False).run("make clean").say("It builds now.").save()
    user.cli("ingest")
    assert user.json("status")["unembedded"] == 3
    with user.core.db.begin() as tx:
        vectors.embed_all_again(tx)
    assert "Embedded 3 items" in user.cli("index")
    assert found(user, "zeppelin manifest")[0] == remark


def test_a_long_turn_is_found_by_the_meaning_of_its_start_and_by_any_of_its_words(embedding_user):
    user = embedding_user
    filler = " ".join(CHATTER) + "\n"
    tell(
        user,
        "Our espresso machine leaks hot water whenever the descaling programme runs. " * 12
        + filler * 2000
        + "Zanzibar ends it.",
        *CHATTER,
    )
    user.cli("ingest")
    user.cli("index")
    [snippet, *_] = found(user, "zanzibar")
    assert "Zanzibar ends it" in snippet
    assert len(snippet) < 900
    assert "espresso" in found(user, "咖啡机漏水")[0]


def test_a_pasted_log_does_not_beat_the_answer(user):
    log = "\n".join(
        f"worker {n} {word} step finished ok " * 30 for n, word in enumerate(["redis", "queue", "dropped"] * 40)
    )
    tell(user, log, "We dropped the redis queue because it lost jobs.", *CHATTER)
    assert found(user, "why was the redis queue dropped")[0].startswith("We dropped")


def test_quoted_phrases_match_exactly(user):
    tell(
        user,
        "The pool of each connection is shared",
        "Raise the Connection\npool size",
        "connection pooling",
        "To be or not to be",
        "Это Важная задача",
        "a.b* (x)",
    )
    assert found(user, '"connection pool"') == ["Raise the Connection pool size"]
    assert found(user, '"not to be"') == ["To be or not to be"]
    assert found(user, "«важная задача»") == ["Это Важная задача"]
    assert found(user, '"a.b* (x)"') == ["a.b* (x)"]
    assert found(user, '"pool connection"') == []


def test_a_search_keeps_to_its_project_and_counts_hits_elsewhere(user):
    shop, blog = repository(user.root / "shop"), repository(user.root / "blog")
    tell(user, "deploy the shop", cwd=shop)
    user.codex(blog, MONDAY + timedelta(days=3)).ask("deploy the blog").save()
    assert len(found(user, "deploy")) == 2
    user.folder = shop
    reply = user.tool("context_search", query="deploy")
    assert "1 more hit in other projects" in reply
    assert "blog" not in reply
    everywhere = ("deploy", "--project", "all")
    assert (
        found(user, *everywhere, "--source", "codex")
        == found(user, *everywhere, "--since", "2026-03-05")
        == ["deploy the blog"]
    )
    assert found(user, *everywhere, "--until", "2026-03-02") == ["deploy the shop"]
    assert "shop" in user.tool_error("context_search", query="deploy", project="shpo")


def test_dates_in_the_query_count(user):
    for days, what in [(0, "today"), (1, "the cart"), (5, "the tax"), (40, "the logo")]:
        tell(user, f"We fixed a bug in {what}", at=MONDAY - timedelta(days=days))
    user.now = MONDAY + timedelta(hours=5)
    for when, what in [("yesterday", "cart"), ("in January", "logo"), ("on 25 Feb", "tax"), ("昨天", "cart")]:
        assert found(user, f"which bug was fixed {when}")[0].endswith(what)
    assert found(user, "what did we do yesterday")[0].endswith("cart")


@pytest.mark.parametrize(
    ("text", "first", "days"),
    [
        ("last week", "2026-02-23", 7),
        ("in March", "2026-03-01", 31),
        ("in December", "2025-12-01", 31),
        ("since February", "2026-02-01", 32),
        ("after 2026-03-01", "2026-03-02", 3),
        ("before March 2026", "1998-10-14", 10_000),
        ("the week before 20 February", "2026-02-06", 14),
        ("May 8th, 2023", "2023-05-08", 1),
        ("two days ago", "2026-03-02", 1),
        ("last Friday", "2026-02-27", 1),
        ("last month", "2026-02-01", 28),
        ("2025年7月", "2025-07-01", 31),
        ("5 мая 2025", "2025-05-05", 1),
        ("в марте", "2026-03-01", 31),
        ("3天前", "2026-03-01", 1),
    ],
)
def test_dates_are_read(text, first, days):
    start = date.fromisoformat(first)
    assert dates.extract(text, date(2026, 3, 4))[0] == [(start, start + timedelta(days))]


@pytest.mark.parametrize("text", ["we may march on", "error 2026-13-45", "port 2024", "the marching band"])
def test_other_words_are_no_dates(text):
    assert dates.extract(text, date(2026, 3, 4))[0] == []


def test_copies_collapse_and_turns_that_differ_in_a_number_do_not(user):
    tell(
        user,
        *["Run the nightly export again."] * 150,
        *(f"Please deploy the release {n} to production" for n in range(1010, 1016)),
    )
    first = user.json("search", "nightly export")[0]
    assert len(first["similar"]) == 149
    assert len([text for text in found(user, "deploy release") if "deploy" in text]) == 6


def test_pages_hold_every_hit_once_and_keep_to_their_size(user):
    tell(user, *(f"Export {n} failed. {CHATTER[n % 4] * 3}" for n in range(70)))
    pages = [user.tool("context_search", query="export")]
    while f"Page {len(pages) + 1} has more" in pages[-1]:
        pages.append(user.tool("context_search", query="export", page=len(pages) + 1))
    numbers, turns = zip(*re.findall(r"(?m)^(\d+)\. \[turn (\d+)\]", "\n".join(pages)), strict=True)
    assert list(map(int, numbers)) == sorted(map(int, turns)) == list(range(1, 71))
    assert max(map(len, pages)) < 4300
    assert "There is no page 99" in user.tool_error("context_search", query="export", page=99)
    assert len(found(user, "export", "--limit", 3)) == 3


def test_dates_alone_list_the_requests_of_those_days(user):
    for days, what in enumerate(["cart", "tax", "logo", "menu"]):
        user.claude(at=MONDAY - timedelta(days)).ask(f"Fix the {what}").say("Done.").save()
    user.now = MONDAY + timedelta(hours=5)
    assert found(user, "", "--since", "2026-02-28", "--until", "2026-03-01") == ["Fix the tax", "Fix the logo"]
    assert found(user, "yesterday") == ["Fix the tax"]
    assert "empty" in user.tool_error("context_search", query=" ")


def test_hits_elsewhere_hold_the_quoted_phrase(user):
    shop, blog = repository(user.root / "shop"), repository(user.root / "blog")
    tell(user, "the connection pool", cwd=shop)
    tell(user, "pool the connection", "one connection pool", "a pool for each connection", cwd=blog)
    user.folder = shop
    assert "1 more hit in other projects" in user.tool("context_search", query='"connection pool"')
    assert "other projects" not in user.tool("context_search", query='"the connection pool"')


def test_a_choice_comes_with_its_option_and_with_what_took_it_back(user):
    session = user.claude().ask("How should we cache the prices?")
    session.say(f"{CHATTER[0] * 6}\n\n1. Keep them in Redis for an hour.\n2. Keep them in a file.\n\nWhich?").ask(
        "let's do 1"
    )
    session.say("Done.").ask(CHATTER[1]).say("Paged.").ask("Actually, use the file instead.").say("Done.").save()
    reply = user.tool("context_search", query="what did we decide about Redis")
    assert "[turn 3] the user, answering “1. Keep them in Redis for an hour.”: “let's do 1”" in reply
    assert "Actually, use the file instead." in reply


def test_commits_changes_and_errors_compete_with_turns(user):
    tell(user, "The VAT rates and the certificate", *CHATTER)
    session = user.claude().ask("Ship it").edit("billing/tax_rates.py").commit("abc1234", "Add Norwegian VAT")
    session.run("make deploy", "error: certificate has expired", 2).run("certbot renew", "ok").run("make deploy", "ok")
    session.save()
    for query, kind in [
        ("norwegian vat", "commit"),
        ("abc1234", "commit"),
        ("tax_rates.py", "change"),
        ("expired certificate", "failure"),
    ]:
        assert user.json("search", query)[0]["kind"] == kind
    assert "Then it passed after “certbot renew”." in user.tool("context_search", query="expired certificate")


def test_a_command_that_worked_comes_first_and_once_with_its_count(user):
    user.claude().ask("Go on").run("make seed --fast", "error: unknown option", 2).run("cat seed.sql", "…").save()
    for days, tail in enumerate(["", " 2>&1", " | tail -5"], 1):
        user.claude(at=MONDAY + timedelta(days)).ask("Go on").run(f"make seed SIZE=9{tail}", "ok").save()
    hits = [hit for hit in user.json("search", "seed command") if hit["kind"] != "turn"]
    assert [(hit["kind"], hit["detail"]) for hit in hits] == [
        ("command", "worked 3 times, last on 2026-03-05"),
        ("failure", None),
    ]


def test_undone_turns_are_found_only_on_request(user):
    install(user)
    assert not [text for text in found(user, "trolley") if "trolley" in text]
    assert "Actually call it trolley." in found(user, "trolley", "--include-undone")


def test_a_reply_that_grows_is_found_by_all_its_words(user):
    session = user.claude().say("Alpha.", final=False).save()
    assert found(user, "alpha") == ["Alpha."]
    session.say("Omega.").save()
    assert found(user, "alpha") == found(user, "omega") == ["Alpha. Omega."]
    assert user.json("status")["unembedded"] == 1


def test_read_opens_a_turn_with_its_neighbours_or_a_whole_session(user):
    session = user.claude()
    for number in range(1, 41):
        session.ask(f"prompt {number} " + "filler " * 100)
    session.save()
    assert re.findall(r"\[turn (\d+)\]", user.tool("context_read", ref="[turn 7]")) == ["5", "6", "7", "8", "9"]
    pages = [user.tool("context_read", ref=f"session {session.id[:8]}", page=page) for page in (1, 2, 3)]
    assert re.findall(r"> prompt (\d+)", "".join(pages)) == [str(number) for number in range(1, 41)]
    assert "turn 12" in user.tool_error("context_read", ref="12")


def test_changing_the_model_embeds_again_and_never_mixes(embedding_user, monkeypatch):
    user = embedding_user
    tell(user, NEEDLES["数据库连接池"], *CHATTER)
    user.cli("ingest")
    user.cli("index")

    class Mirrored(Model):
        def embed(self, texts, *, query=False, threads=1):
            return -super().embed(texts, query=query)[:, :300]

    user.core.embedder.model = Mirrored(user.core.model.name, user.core.settings.model_dir)
    user.core.model.name = "mirrored"
    monkeypatch.setattr("memory_core.index.embedding.model.DEFAULT_MODEL", "mirrored")
    assert user.json("status")["unembedded"] == 5
    assert found(user, "checkout")[0] == CHATTER[0]
    user.cli("index")
    assert user.sql("SELECT vector_dims(embedding::vector), count(*) FROM vectors GROUP BY 1") == [(300, 5)]
    assert found(user, "how big is the database connection pool")[0] == NEEDLES["数据库连接池"]


def test_words_that_no_turn_has_are_named(user):
    tell(user, "The tests are failing")
    assert "No turn has the words: flaky, login." in user.tool("context_search", query="the flaky login test")
    assert "No turn has" not in user.tool("context_search", query="failed test")


def test_the_nightly_job_shrinks_a_scattered_word_index_and_changes_no_answer(user):
    words = [f"{a}{b}{c}x" for a in "bcdfghjklmnpqrstvw" for b in "bcdfghjklmnpqrstvw" for c in "bcdfghjklmnpqrstvw"]
    for number in range(6):
        user.claude(f"/home/dev/shop{number}").ask(" ".join(words[number:])).save()
        user.cli("ingest")
    size = "SELECT pg_total_relation_size('postings')"
    before, hits = (
        user.sql(size)[0][0],
        [hit["turn_id"] for hit in user.json("search", words[3]) if hit["kind"] == "turn"],
    )
    user.cli("nightly")
    assert user.sql(size)[0][0] < before * 0.7
    assert [hit["turn_id"] for hit in user.json("search", words[3]) if hit["kind"] == "turn"] == hits
    assert sorted(hits) == [1, 2, 3, 4]


def test_a_phrase_matches_either_kind_of_apostrophe(user):
    tell(user, "It doesn’t work at all")
    assert found(user, '"doesn\'t work"') == ["It doesn’t work at all"]


def test_a_turn_is_read_with_what_it_went_on_to_do(user):
    user.claude().ask("Ship it").run("make docs", "error: no sphinx", 2).edit("cart.py").commit(
        "abc1234", "Fix the cart"
    ).save()
    text = user.tool("context_read", ref="turn 1")
    assert all(
        part in text for part in ("`make docs`: “error: no sphinx”", "Changed cart.py", "abc1234 “Fix the cart”")
    )


@pytest.mark.parametrize(
    ("query", "line"),
    [("zeppelin", "The Zeppelin crashed"), ("retries", "One retry was left"), ("cafe", "The café closed")],
)
def test_the_passage_is_found_in_the_unnumbered_rest_of_a_huge_log(user, monkeypatch, query, line):
    for module in (packing, passages):
        monkeypatch.setattr(module, "LAST_CHUNK", 3)
    monkeypatch.setattr(passages, "_ANALYSED", 2)
    noise = "".join(f"worker {number} took a while\n" for number in range(300))
    tell(user, f"{noise}{line}\n{noise}")
    assert line in user.cli("search", query)

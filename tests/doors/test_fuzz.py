"""Seeded damage to recorded transcripts and to text. MEMCORE_FUZZ_SEEDS=100 searches further."""

import json
import os
import random
import re
from array import array
from contextlib import suppress
from datetime import UTC

import pytest

from ingest.masking import redact
from memory_core.base.days import Calendar
from memory_core.base.errors import MemcoreError
from memory_core.index import analysis
from memory_core.recall.search import query
from tests.support.harness import MONDAY, RECORDED

seeded = pytest.mark.parametrize("seed", range(int(os.environ.get("MEMCORE_FUZZ_SEEDS", "2"))))

DEEP = "a place for nesting that json.dumps would refuse"
TEXTS = [
    *(
        "",
        " ",
        "\0",
        "a\0b",
        "\ud83d",
        "\x1b[",
        "\u2028",
        "İß",
        "\u0301",
        "ﷺ",
        "中文",
        "😀",
        "²",
        "٣",
        "\\",
        "%s",
        "%00",
    ),
    *(
        "/",
        "..",
        "~",
        "C:\\",
        "\\\\",
        "file:///%00",
        "://[",
        "{",
        "[]",
        "'",
        '"',
        "`",
        "$(",
        "<<E",
        "_",
        "-",
        "x" * 4000,
    ),
    *("<private>", "</private>", "<bash-input>", "<command-name>", "password=", "Bearer ", "sk-", "always use tabs"),
    *("git commit -m", "cd && pytest", "Exit code 999999999", "9" * 5000 + " passed", "[main abcdef0] \0"),
    *("0001-01-01T00:00:00+23:59", "2200-12-31T23:59:59-23:59", "2000-01-01", "9999-12-31", "2026-02-30"),
]
VALUES = [
    *TEXTS,
    None,
    True,
    0,
    -1,
    1.5,
    2**31,
    2**63,
    -(10**30),
    1e308,
    float("nan"),
    [],
    {},
    [None],
    [[]],
    [{}],
    DEEP,
]
WORDS = [
    *("last", "next", "ago", "days", "weeks", "months", "years", "yesterday", "in", "since", "before", "of", "Monday"),
    *("February", "Dec", "0", "29", "31st", "99", "999", "0000", "1970", "2024", "9999", "2026-13", "年", "月", "日"),
    *("вчера", "марта", "“", "”", "«", "»", "(", "[a-", "*", "getUserID", "a.b/c", "\n"),
]


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def mutated(line, chance):
    record = json.loads(line)
    for holder, key in chance.choices(list(places(record)), k=chance.randint(1, 4)):
        if isinstance(old := holder[key], str) and chance.random() < 0.7:
            cut = chance.choice([0, len(old), chance.randint(0, len(old))])
            holder[key] = old[:cut] + chance.choice(TEXTS) + old[cut:] * chance.randint(0, 1)
        else:
            holder[key] = chance.choice(VALUES)
    depth = chance.choice([50, 900, 5000])
    line = json.dumps(record).replace(f'"{DEEP}"', "[" * depth + "]" * depth).encode()
    if chance.random() < 0.1:
        cut = chance.randrange(len(line))
        line = line[:cut] + chance.randbytes(3) + line[cut + chance.randrange(50) :]
    return line


@seeded
@pytest.mark.parametrize("client", ["claude", "codex"])
def test_mutated_transcripts_are_stored_and_reviewed_and_hide_no_other(user, client, seed):
    chance = random.Random(seed)
    for path in sorted((RECORDED / client).rglob("*.jsonl")):
        lines = [mutated(line, chance) if chance.random() < 0.5 else line for line in path.read_bytes().splitlines()]
        copy = user.root / path.relative_to(RECORDED)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(b"".join(line + b"\n" for line in lines))
    getattr(user, client)().ask("an untouched zeppelin").save()
    report = user.json("ingest")
    assert report["skipped_lines"] > 0
    assert report["new_turns"] > 20
    for (day,) in user.sql("SELECT DISTINCT at::date FROM turns"):
        assert "## Daily card" in user.cli("review", day, "--full")
    assert "an untouched zeppelin" in user.cli("search", "zeppelin")
    assert user.cli("resume", "--project", "shop")


@pytest.mark.parametrize(("odd", "counted"), [('"7"', 7), ('"n/a"', 0), ("{}", 0), ("1e300", 0)])
@pytest.mark.parametrize("client", ["claude", "codex"])
def test_an_odd_token_count_does_not_cost_its_record(user, client, odd, counted):
    path = getattr(user, client)().ask("one").say("two").save().path
    path.write_bytes(re.sub(rb'"output_tokens":\d+', b'"output_tokens":' + odd.encode(), path.read_bytes()))
    report = user.json("ingest")
    assert (report["new_turns"], report["skipped_lines"]) == (2, 0)
    assert user.sql("SELECT output FROM usage") == [(counted,)]


def jumbles(seed, pieces, count):
    chance = random.Random(seed)
    for _ in range(count):
        parts = chance.choices([*pieces, *(chr(chance.randrange(0x3000)) for _ in range(8))], k=chance.randint(1, 6))
        yield chance.choice(["", " ", " "]).join(parts)


@seeded
def test_any_text_is_masked_into_text_that_can_be_stored_and_indexed(seed):
    for text in jumbles(seed, TEXTS + WORDS, 1000):
        masked = redact(text)
        assert b"\0" not in masked.encode()
        assert redact(masked) == masked
        assert "".join(analysis.chunks(masked)) == masked
        indexed = array("I", analysis.packed_terms(masked))
        assert set(map(analysis.term_id, analysis.query_terms(masked))) <= set(indexed)


@seeded
def test_any_query_is_taken_apart_or_refused_with_a_reason(seed):
    parsed = []
    for text in jumbles(seed, TEXTS + 3 * WORDS, 2000):
        with suppress(MemcoreError):
            parsed.append(query.parse(text, Calendar(UTC, lambda: MONDAY)))
    assert len(parsed) > 1500
    assert all(first < end for found in parsed for first, end, _ in found.spans)


@seeded
def test_any_phrase_can_be_searched_for(user, seed):
    user.claude().ask(" ".join(WORDS)).save()
    for text in jumbles(seed, [text for text in TEXTS if len(text) < 50] + WORDS, 25):
        result = user.attempt("search", f'a "{text}" {text}')
        assert result.code == 0, (text, result.err)

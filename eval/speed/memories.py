"""Reading and writing memory, with few memories and with many."""

from collections.abc import Iterator

from eval import memory_corpus, standins
from eval.corpus import Author
from eval.inputs import Inputs
from eval.results import Figure
from eval.sandbox import Sandbox, sandbox
from eval.speed.timing import latency, seconds, tools
from memory_core.index import postings, upkeep
from memory_core.index.documents import MEMORY_RANK, Document, Kind

_MANY = 50_000


def run(inputs: Inputs) -> Iterator[Figure]:
    author = Author(seed=5)
    questions = [
        case["question"] for case in memory_corpus.identifiers + memory_corpus.paraphrases + memory_corpus.plain
    ]
    with sandbox() as box:
        for text in memory_corpus.memories():
            box.remember(text)
        limits = [15.0, 20.0]
        for size, note in ((memory_corpus.SIZE, "real vectors"), (_MANY, "stand-in vectors for all but 1,000")):
            if size == _MANY:
                _fill(box, author)
            with tools(box) as tool:
                tool("temporal_query", query_string="Which editor do I use?")
                reads = [seconds(tool, "temporal_query", query_string=question) for question in questions]
                writes = [seconds(tool, "upsert_preference", content=_statement(author)) for _ in range(60)]
            figures = [
                latency(f"query.{size}", reads, f"temporal_query, with {note}.", limits[0]),
                latency(f"write.{size}", writes, f"upsert_preference, with {note}.", limits[1]),
            ]
            yield from figures
            limits = [2 * figure.value for figure in figures]


def _statement(author: Author) -> str:
    return f"Prefer {' '.join(author.prose(40).split()[:12])} ({author.chance.getrandbits(32):x})"


def _fill(box: Sandbox, author: Author) -> None:
    """Straight into the tables, since writing them one by one would take longer than all the other timings."""
    with box.core.db.begin() as tx:
        rows = tx.tuples(
            """INSERT INTO memories (key, namespace, category, content, wording, source, consent, created_at, affirmed_at)
               SELECT n, 'operational', 'other', text, n, 'agent', '', %(now)s, %(now)s
               FROM unnest(%(texts)s::text[]) WITH ORDINALITY t (text, n) RETURNING id, content""",
            texts=[_statement(author) for _ in range(_MANY - memory_corpus.SIZE)],
            now=box.now,
        )
        upkeep.add(tx, Kind.MEMORY, [Document(ref, 0, box.now, text, MEMORY_RANK) for ref, text in rows])
        postings.compact(tx)
    standins.fill(box.core, Kind.MEMORY, after=rows[0][0] - 1)

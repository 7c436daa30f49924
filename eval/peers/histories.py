"""Times the first ingest of staged histories beside deja-vu's, and beside merely parsing them."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from eval.inputs import Inputs, NotGiven
from eval.peers.comparison import fresh_home, leave_network
from eval.peers.systems import System, installed
from eval.results import Figure
from eval.speed.history import parse_every_line
from eval.speed.timing import seconds
from eval.staged import History, histories


def run(inputs: Inputs) -> Iterator[Figure]:
    staged, systems = histories(inputs), installed(embedding_peers=False)
    if len(systems) == 1:
        raise NotGiven("deja-vu on the PATH")
    paths = [path for history in staged for paths in history.transcripts.values() for path in paths]
    parsing = min(seconds(parse_every_line, paths) for _ in range(2))
    with ThreadPoolExecutor(1, initializer=leave_network) as offline:
        ours, theirs = (offline.submit(_first_ingest, system, staged).result() for system in systems)
    megabytes = sum(path.stat().st_size for path in paths) / 1e6
    about = f"The first ingest of {len(staged)} histories, {megabytes:.0f} MB in one home, until searchable by words."
    beside = {systems[1].name: round(theirs, 2), "one json.loads pass": round(parsing, 2)}
    yield Figure("ingest", round(ours, 2), "s", 1, beside, about)
    yield Figure("ingest_ratio", round(theirs / ours, 2), "x", 1, {}, "deja-vu's time divided by ours.", at_least=3)


def _first_ingest(system: System, staged: list[History]) -> float:
    with fresh_home(system):
        for history in staged:
            history.copy_transcripts(system.home)
        return seconds(system.ingest, {})

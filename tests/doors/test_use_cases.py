import re
from pathlib import Path

from memory_core import doors


def test_no_door_opens_a_transaction():
    sources = {path: path.read_text(encoding="utf-8") for path in Path(doors.__file__).parent.rglob("*.py")}
    opening = re.compile(r"\.begin(?:_unmigrated)?\b|store\.transaction|store import .*\btransaction\b")

    assert sources
    assert [path for path, source in sources.items() if opening.search(source)] == []

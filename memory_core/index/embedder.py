"""What a process needs to make vectors and to search them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from memory_core.index.embedding.model import Model
from memory_core.index.sketches import Sketches
from memory_core.store.database import Database


@dataclass
class Embedder:
    model: Model
    db: Database
    sketches: Sketches = field(default_factory=Sketches)
    aside: ThreadPoolExecutor = field(default_factory=ThreadPoolExecutor)
    """Runs a model beside the other one, or beside the database's work."""

"""What setup and doctor need to know about a client."""

import shutil
from abc import ABC, abstractmethod
from pathlib import Path

from memory_core.base.checks import Check
from memory_core.clients.edits import Target
from memory_core.clients.installation import Installation


class Client(ABC):
    name: str
    label: str
    program: str | None = None

    def __init__(self, installation: Installation) -> None:
        self.installation = installation

    @property
    @abstractmethod
    def folder(self) -> Path:
        """Where the client keeps this user's settings."""

    @abstractmethod
    def targets(self) -> list[Target]:
        """The files that setup edits, with what it adds to each."""

    def installed(self) -> bool:
        return self.folder.is_dir() or bool(self.program and shutil.which(self.program))

    def checks(self) -> list[Check]:
        """Doctor's checks that are specific to this client."""
        return []

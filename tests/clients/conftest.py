from datetime import UTC, datetime

import pytest

from tests.support.chats import tell
from tests.support.clients.claude import Claude
from tests.support.clients.machine import scratch_machine
from tests.support.clients.scenes import ABOUT_COURIER, ABOUT_FILE, MISUSE, PREFERENCE, REMEDY
from tests.support.harness import User, commit


@pytest.fixture
def machine(tmp_path):
    with scratch_machine(tmp_path) as machine:
        yield machine


@pytest.fixture
def store(machine, monkeypatch):
    """A view into the machine's database. It is about noon there, so that the work falls on one day."""
    user = User(machine.home, None, monkeypatch).configure(TZ=f"Etc/GMT{datetime.now(UTC).hour - 12:+}")
    yield user
    user.close()


@pytest.fixture
def history(machine, monkeypatch):
    commit(machine.project, "Add postage", postage_py="PRICE = 400\n")
    user = User(machine.home, None, monkeypatch)
    chatter = [f"Describe the layout of the {page} page." for page in ("cart", "login", "search", "profile")]
    tell(user, *chatter, ABOUT_COURIER, ABOUT_FILE, cwd=machine.project)
    earlier = Claude(machine)
    earlier.ask("List the commits.", earlier.shell(MISUSE), earlier.shell(REMEDY), "There they are.")
    machine.run("memcore", "memory", "add", PREFERENCE)
    yield
    user.close()

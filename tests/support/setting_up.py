"""Scratch config files and fake programs, for the tests of setup."""

import tomllib

from memory_core import clients
from memory_core.clients import json_text, known, setup
from memory_core.clients.installation import Installation, executable
from memory_core.clients.ledger import Part


def without_programs(user):
    """A user whose PATH holds no real client and no real scheduler."""
    (user.root / "bin").mkdir()
    return user.configure(PATH=user.root / "bin", SHELL="/bin/bash", ZDOTDIR="")


def put(user, files):
    for name, text in files.items():
        (user.root / name).parent.mkdir(parents=True, exist_ok=True)
        (user.root / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def text_of(user, name):
    return (user.root / name).read_bytes().decode()


def data_of(user, name):
    text = text_of(user, name).removeprefix("\ufeff")
    return tomllib.loads(text) if name.endswith(".toml") else json_text.loads_with_comments(text)


def snapshot(user):
    """Every file and folder outside our home, with its mode."""
    paths = [path for path in user.root.rglob("*") if not path.is_relative_to(user.home)]
    return {path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in paths}


def fake(user, program, ending=""):
    """A program that logs its arguments. Returns a function that reads the log."""
    log = user.home / f"{program}.log"
    log.touch()
    put(user, {f"bin/{program}": f'#!/bin/sh\necho "$@" >> "{log}"\n{ending}\n'})
    (user.root / "bin" / program).chmod(0o755)
    return lambda: log.read_text(encoding="utf-8").splitlines()


def install(user, program=None, **options):
    return Installation(program or executable(), user.core.settings.home, **options)


def connect(user, installation, *names):
    home = user.core.settings.home
    setup.apply(home, [Part(c.name, c.label, c.targets()) for c in known.choose(installation, names)])


def findings(user):
    return {check.name: check for check in clients.checks(user.core.settings)}

"""The transcripts that the real clients wrote."""

import shutil

import pytest

from tests.support.harness import RECORDED


def install(user, source=RECORDED):
    if not source.exists():
        pytest.skip("the shared transcripts are not beside this checkout")
    shutil.copytree(source / "claude", user.claude_home, copy_function=shutil.copyfile, dirs_exist_ok=True)
    shutil.copytree(source / "codex", user.codex_home, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for path in user.root.rglob("*"):
        path.chmod(0o700)

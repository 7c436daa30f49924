"""Starting the service outside a Windows job, against a stand-in for PowerShell."""

import json

import pytest

from memory_core.base import wmi


@pytest.mark.parametrize(("printed", "started"), [("0", True), ("2", False), ("", False)])
def test_only_a_reported_success_counts_and_settings_stay_off_the_command_line(tmp_path, monkeypatch, printed, started):
    monkeypatch.setenv("SYSTEMROOT", str(tmp_path))
    order = ["C:/My Tools/python.exe", "-P"], tmp_path, {"MEMCORE_DATABASE_URL": "postgresql://db/é"}
    assert not wmi.start(*order)
    powershell = tmp_path / "System32/WindowsPowerShell/v1.0/powershell.exe"
    powershell.parent.mkdir(parents=True)
    powershell.write_text(f'#!/bin/sh\necho "$@" > "$0.line"; cat > "$0.input"; echo {printed}\n', encoding="utf-8")
    powershell.chmod(0o755)
    assert wmi.start(*order) == started
    assert b"postgresql" not in powershell.with_suffix(".exe.line").read_bytes()
    assert json.loads(powershell.with_suffix(".exe.input").read_bytes()) == {
        "line": '"C:/My Tools/python.exe" -P',
        "folder": str(tmp_path),
        "variables": ["MEMCORE_DATABASE_URL=postgresql://db/é"],
    }

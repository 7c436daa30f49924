"""Starts a program through Windows' management service, so that it is in no job of the caller's. Standard library only."""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

_PATIENCE = 5
_BREAKAWAY_FROM_JOB, _UNICODE_ENVIRONMENT = 0x1000000, 0x400
# The order comes on standard input, so nothing needs quoting, and no setting stands in a command line.
_SCRIPT = f"""
$order = $input | ConvertFrom-Json
$startup = New-CimInstance Win32_ProcessStartup -ClientOnly -Property @{{
    CreateFlags = [uint32]{_BREAKAWAY_FROM_JOB | _UNICODE_ENVIRONMENT}
    ShowWindow = [uint16]0
    EnvironmentVariables = [string[]]$order.variables
}}
$arguments = @{{CommandLine = [string]$order.line; CurrentDirectory = [string]$order.folder; ProcessStartupInformation = $startup}}
(Invoke-CimMethod -ClassName Win32_Process -MethodName Create -Arguments $arguments).ReturnValue
"""


def start(command: Sequence[str | Path], cwd: Path, env: dict[str, str]) -> bool:
    """Whether the program was started. A company's policy may forbid this way."""
    powershell = Path(os.environ["SYSTEMROOT"], "System32/WindowsPowerShell/v1.0/powershell.exe")
    variables = [f"{name}={value}" for name, value in env.items()]
    order = {"line": subprocess.list2cmdline(command), "folder": str(cwd), "variables": variables}
    try:
        done = subprocess.run(
            [powershell, "-NoProfile", "-NonInteractive", "-Command", _SCRIPT],
            input=json.dumps(order).encode(),
            capture_output=True,
            timeout=_PATIENCE,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.stdout.strip() == b"0"

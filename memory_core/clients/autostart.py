"""The service at login and the nightly job, in this user's own scheduler."""

import getpass
import os
import plistlib
import shutil
import subprocess
from typing import Any
from xml.sax.saxutils import escape

from memory_core.base.errors import MemcoreError
from memory_core.base.paths import absolute, folder_from
from memory_core.clients.actions import Commands
from memory_core.clients.edits import SIGNATURE, Target, Whole
from memory_core.clients.installation import Installation
from memory_core.clients.ledger import Part

_HOUR = 3
_PURPOSES = {"serve": "the service, at login", "nightly": f"the nightly job, at {_HOUR:02}:00"}


def part(installation: Installation) -> Part:
    scheduler = {"darwin": _launchd, "win32": _task_scheduler}.get(installation.platform, _systemd)
    targets, commands = scheduler(installation)
    if not shutil.which(program := commands.start[0][0]):
        raise MemcoreError(f"--autostart needs {program}. Leave it out: the service starts when a client needs it.")
    return Part("autostart", "Autostart", targets, commands)


def _file(path: object, job: str, text: str) -> Target:
    return Target(str(path), "text", [Whole(_PURPOSES[job], text)], 0o644)


def _systemd(installation: Installation) -> tuple[list[Target], Commands]:
    def quoted(text: object) -> str:
        return '"' + str(text).replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'

    def service(job: str) -> str:
        home = quoted(f"MEMCORE_HOME={installation.home}")
        return f"[Service]\nExecStart={quoted(installation.executable)} {job}\nEnvironment={home}\n"

    def unit(name: str, job: str, body: str) -> Target:
        text = f"# {SIGNATURE}\n[Unit]\nDescription=Memory Core: {_PURPOSES[job]}\n\n{body}\n"
        return _file(folder_from("XDG_CONFIG_HOME", "~/.config") / "systemd/user" / name, job, text)

    timer = f"[Timer]\nOnCalendar=*-*-* {_HOUR:02}:00:00\nPersistent=true\n"
    restart = "Restart=on-failure\nRestartSec=10\n"
    targets = [
        unit("memcore.service", "serve", f"{service('serve')}{restart}\n[Install]\nWantedBy=default.target"),
        # Others may be using a Postgres that the job started.
        unit("memcore-nightly.service", "nightly", f"{service('nightly')}Type=oneshot\nKillMode=process\nNice=10"),
        unit("memcore-nightly.timer", "nightly", f"{timer}\n[Install]\nWantedBy=timers.target"),
    ]
    systemctl, units = ["systemctl", "--user"], ["memcore.service", "memcore-nightly.timer"]
    start = [[*systemctl, "daemon-reload"], [*systemctl, "enable", "--now", *units]]
    return targets, Commands(start, [[*systemctl, "disable", "--now", *units]])


def _launchd(installation: Installation) -> tuple[list[Target], Commands]:
    triggers: dict[str, dict[str, Any]] = {
        "serve": {"RunAtLoad": True, "KeepAlive": {"SuccessfulExit": False}},
        "nightly": {"StartCalendarInterval": {"Hour": _HOUR, "Minute": 0}, "AbandonProcessGroup": True},
    }
    domain = f"gui/{os.getuid()}"  # type: ignore[attr-defined, unused-ignore]
    targets, commands = [], Commands([], [])
    for job, trigger in triggers.items():
        label = f"memcore.{job}"
        agent = {
            "Label": label,
            "ProgramArguments": [str(installation.executable), job],
            "EnvironmentVariables": {"MEMCORE_HOME": str(installation.home)},
        }
        path = absolute(f"~/Library/LaunchAgents/{label}.plist")
        text = plistlib.dumps(agent | trigger).decode().replace("<plist", f"<!-- {SIGNATURE} -->\n<plist", 1)
        targets.append(_file(path, job, text))
        commands.start.append(["launchctl", "bootstrap", domain, str(path)])
        commands.stop.append(["launchctl", "bootout", f"{domain}/{label}"])
    return targets, commands


_TASK = """\
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>{signature}</Description></RegistrationInfo>
  <Triggers>{trigger}</Triggers>
  <Principals>
    <Principal id="Author">
      <UserId>{user}</UserId><LogonType>InteractiveToken</LogonType><RunLevel>LeastPrivilege</RunLevel>
    </Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <RestartOnFailure><Interval>PT1M</Interval><Count>3</Count></RestartOnFailure>
  </Settings>
  <Actions Context="Author"><Exec><Command>{command}</Command><Arguments>{arguments}</Arguments></Exec></Actions>
</Task>
"""


def _task_scheduler(installation: Installation) -> tuple[list[Target], Commands]:
    """Tasks come from XML, since `/SC ONLOGON` means any user's logon and so needs an administrator."""
    user = escape("\\".join(filter(None, [os.environ.get("USERDOMAIN"), getpass.getuser()])))
    daily = f"<StartBoundary>2025-01-01T{_HOUR:02}:00:00</StartBoundary><ScheduleByDay><DaysInterval>1</DaysInterval></ScheduleByDay>"
    triggers = {
        "serve": f"<LogonTrigger><UserId>{user}</UserId></LogonTrigger>",
        "nightly": f"<CalendarTrigger>{daily}</CalendarTrigger>",
    }
    targets, commands = [], Commands([], [])
    for job, trigger in triggers.items():
        # All users of a machine share one list of tasks.
        name, path = f"memcore-{job}-{getpass.getuser()}", installation.home / "tasks" / f"{job}.xml"
        command = escape(subprocess.list2cmdline([installation.executable]))
        arguments = escape(subprocess.list2cmdline(["--home", installation.home, job]))
        text = _TASK.format(signature=SIGNATURE, trigger=trigger, user=user, command=command, arguments=arguments)
        # ASCII reads the same in whichever code page schtasks assumes.
        targets.append(_file(path, job, text.encode("ascii", "xmlcharrefreplace").decode()))
        commands.start.append(["schtasks", "/Create", "/F", "/TN", name, "/XML", str(path)])
        commands.stop.append(["schtasks", "/Delete", "/F", "/TN", name])
    commands.start.append(["schtasks", "/Run", "/TN", f"memcore-serve-{getpass.getuser()}"])
    return targets, commands

"""The service and the nightly job, in each system's scheduler."""

import os
import plistlib
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from memory_core.clients import autostart, setup
from memory_core.clients.installation import executable
from tests.support.setting_up import fake, install, text_of, without_programs

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the fake programs are shell scripts")


@pytest.fixture
def user(user):
    return without_programs(user)


@pytest.mark.skipif(sys.platform != "linux", reason="systemd")
def test_systemd_units_are_enabled_once_and_retried_after_a_failure(user):
    assert "needs systemctl" in user.fails("setup", "--autostart", "--yes")
    fake(user, "systemctl", "echo No bus >&2; exit 1")
    assert "No bus" in user.fails("setup", "--autostart", "--yes")
    calls, units = fake(user, "systemctl"), "--now memcore.service memcore-nightly.timer"
    user.cli("setup", "--autostart", "--yes")
    done = calls()
    assert done[-2:] == ["--user daemon-reload", f"--user enable {units}"]
    service = text_of(user, ".config/systemd/user/memcore.service")
    assert f'ExecStart="{executable()}" serve\nEnvironment="MEMCORE_HOME={user.home}"\nRestart=on-failure' in service
    user.cli("setup", "--autostart")
    user.cli("uninstall", "--autostart", "--yes")
    assert calls() == [*done, f"--user disable {units}"] and not (user.root / ".config").exists()


def test_launchd_restarts_the_service_only_after_a_failure(user):
    calls, domain = fake(user, "launchctl"), f"gui/{os.getuid()}"
    setup.apply(user.home, [autostart.part(install(user, Path("/a&b/memcore"), platform="darwin"))])
    paths = [user.root / f"Library/LaunchAgents/memcore.{job}.plist" for job in ("serve", "nightly")]
    serve, nightly = (plistlib.loads(path.read_bytes()) for path in paths)
    assert serve["ProgramArguments"] == ["/a&b/memcore", "serve"] and serve["KeepAlive"] == {"SuccessfulExit": False}
    assert nightly["EnvironmentVariables"] == {"MEMCORE_HOME": str(user.home)}
    assert nightly["StartCalendarInterval"] == {"Hour": 3, "Minute": 0}
    user.cli("uninstall", "--yes")
    stops = [f"bootout {domain}/memcore.{job}" for job in ("serve", "nightly")]
    assert calls() == [f"bootstrap {domain} {path}" for path in paths] + stops


def test_task_scheduler_gets_the_home_as_an_argument(user):
    calls = fake(user, "schtasks", '[ "$1" != /Delete ]')
    user.configure(LOGNAME="dev", USERDOMAIN="PC")
    setup.apply(user.home, [autostart.part(install(user, Path("/é &/memcore.exe"), platform="win32"))])
    task = ElementTree.parse(path := user.home / "tasks/serve.xml")
    assert task.findtext(".//{*}Command") == '"/é &/memcore.exe"'
    assert task.findtext(".//{*}Arguments") == f"--home {user.home} serve"
    assert task.findtext(".//{*}LogonTrigger/{*}UserId") == "PC\\dev"
    assert calls()[0] == f"/Create /F /TN memcore-serve-dev /XML {path}"
    result = user.attempt("uninstall", "--yes")
    assert result.code == 0 and "/Delete /F /TN memcore-nightly-dev` failed" in result.err and not path.exists()

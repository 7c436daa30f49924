"""The signed-in `claude` and `codex` commands as plain models: no tools, no MCP servers, no hooks, no saved session."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

import psutil
import tomlkit

from memory_core.base.errors import MemcoreError
from memory_core.base.settings import Narrator
from memory_core.recall.narratives.provider import Answer, Unanswered, excerpt, timed_out

_ROLE = "You summarise text and reply with JSON."
_SKILL = re.compile(r"\$([\w:-]+)", re.ASCII)
_ENVIRONMENT = {
    "MEMCORE_NO_HOOK": "1",
    # Even with no tools, Claude Code would send the contents of any file that a turn names as @path.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
}


class _Command(ABC):
    name: ClassVar[str]
    is_local = False

    def __init__(self, config: Narrator) -> None:
        self.model = config.model or self.name
        self.destination = f"the provider that `{self.name}` is signed in to"
        self._model_option = [f"--model={config.model}"] if config.model else []
        self._timeout = config.timeout

    def ask(self, prompt: str) -> Answer:
        with tempfile.TemporaryDirectory(prefix="memcore-narrate-", ignore_cleanup_errors=True) as scratch:
            (folder := Path(scratch, "empty")).mkdir()
            try:
                return self._ask(prompt, folder)
            except (ValueError, LookupError, TypeError) as error:
                raise Unanswered(f"`{self.name}` printed something unexpected. Update it and Memory Core.") from error

    @abstractmethod
    def _ask(self, prompt: str, folder: Path) -> Answer: ...

    def _run(self, folder: Path, *arguments: str, prompt: str = "") -> tuple[str, str]:
        """Returns standard output and error. The prompt goes by pipe, since other users can read arguments."""
        if not (program := shutil.which(self.name)):
            raise MemcoreError(f"`{self.name}` is not on the PATH. Install it and sign in, or choose another provider.")
        pipe, command = subprocess.PIPE, [os.path.abspath(program), *arguments]
        with subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, env=os.environ | _ENVIRONMENT
        ) as process:
            try:
                out, err = (
                    data.decode(errors="replace") for data in process.communicate(prompt.encode(), self._timeout)
                )
            except subprocess.TimeoutExpired as error:
                _kill(process.pid)
                raise timed_out(f"`{self.name}`", self._timeout) from error
        if process.returncode:
            said = excerpt(self._error_message(out, err))
            raise Unanswered(f"`{self.name}` failed ({said}). Check that it is signed in and up to date.")
        return out, err

    def _error_message(self, out: str, err: str) -> str:
        return (err or out).strip().rpartition("\n")[2]


def _kill(pid: int) -> None:
    """Kill the process and its children: npm installs a launcher, whose child does the work."""
    with suppress(psutil.NoSuchProcess):
        for process in [*psutil.Process(pid).children(recursive=True), psutil.Process(pid)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


class Claude(_Command):
    name = "claude"
    _OPTIONS = (
        "--print",
        "--output-format=json",
        f"--system-prompt={_ROLE}",
        "--tools",
        "",
        "--strict-mcp-config",
        "--safe-mode",
        "--disable-slash-commands",
        "--no-session-persistence",
    )

    def _ask(self, prompt: str, folder: Path) -> Answer:
        out, _ = self._run(folder, *self._OPTIONS, *self._model_option, prompt=prompt)
        result = json.loads(out)
        usage = result["modelUsage"]
        model = max(usage, key=lambda name: usage[name]["outputTokens"], default=self.model)
        return Answer(result["result"], model, cut_off=result.get("stop_reason") == "max_tokens")

    def _error_message(self, out: str, err: str) -> str:
        with suppress(ValueError, LookupError, TypeError):
            return str(json.loads(out)["result"])
        return super()._error_message(out, err)


class Codex(_Command):
    """Codex has no one switch for its tools: they come from features, from MCP servers and from the model's catalogue entry."""

    name = "codex"
    _FEATURES = """shell_tool unified_exec shell_snapshot view_image image_generation sleep_tool goals
        apps plugins tool_suggest browser_use computer_use multi_agent hooks memories"""
    _SETTINGS = """tools.update_plan.enabled=false tools.experimental_request_user_input.enabled=false
        agents.enabled=false web_search=disabled notify=[] project_doc_max_bytes=0
        skills.include_instructions=false include_environment_context=false include_permissions_instructions=false"""
    _OPTIONS = ("--ephemeral", "--skip-git-repo-check", "--sandbox=read-only", "--color=never")

    def _ask(self, prompt: str, folder: Path) -> Answer:
        settings = [f"--config=features.{feature}=false" for feature in self._FEATURES.split()]
        settings += [f"--config={setting}" for setting in self._SETTINGS.split()]
        servers = tomlkit.inline_table()
        for server in json.loads(self._run(folder, "mcp", "list", "--json", *settings)[0]):
            servers[server["name"]] = {"enabled": False}
        (role := folder.with_name("role.txt")).write_text(_ROLE, encoding="utf-8")
        files = {"model_catalog_json": self._toolless_catalogue(folder), "model_instructions_file": role}
        settings += [f"--config={key}={tomlkit.item(str(path)).as_string()}" for key, path in files.items()]
        # Codex would send the text of any skill that a turn names as $skill.
        skills = ",".join(f'{{name="{name}",enabled=false}}' for name in set(_SKILL.findall(prompt)))
        settings += [f"--config=mcp_servers={servers.as_string()}", f"--config=skills.config=[{skills}]"]
        out, err = self._run(folder, "exec", *self._OPTIONS, *settings, *self._model_option, "-", prompt=prompt)
        named = re.search(r"^model: (\S+)", err, re.MULTILINE)
        return Answer(out, named[1] if named else self.model)

    def _toolless_catalogue(self, folder: Path) -> Path:
        catalogue = json.loads(self._run(folder, "debug", "models")[0])
        for model in catalogue["models"]:
            for key in ("apply_patch_tool_type", "tool_mode", "multi_agent_version"):
                model.pop(key, None)
            model.update(shell_type="disabled", experimental_supported_tools=[], supports_search_tool=False)
        (path := folder.with_name("models.json")).write_text(json.dumps(catalogue), encoding="utf-8")
        return path

"""The same choices about memories, made through the command line, the MCP tools or the REST API."""

import re
from datetime import timedelta

from fastapi import FastAPI
from starlette.testclient import TestClient

from memory_core.doors.web import api
from tests.support.harness import MONDAY
from tests.support.memories import cited

PRISMA = "From now on, always use Prisma for database access."


def instruct(user, folder, text=PRISMA, day=0):
    """Give a standing instruction in a project. Returns the id of its pending candidate there, if there is one."""
    user.claude(folder, MONDAY + timedelta(days=day)).ask(text).save()
    waiting = [c["id"] for c in user.json("candidates", "list") if c["project"] == folder.name]
    assert len(waiting) <= 1
    return waiting[0] if waiting else None


class Cli:
    def __init__(self, user):
        self.user = user

    def _run(self, *arguments, **options):
        flags = [part for name, value in options.items() for part in (f"--{name.replace('_', '-')}", value)]
        return self.user.cli(*arguments, *flags)

    def decide(self, candidate, decision, **options):
        return self._run("candidates", decision, candidate, **options)

    def add(self, content, **options):
        return self._run("memory", "add", content, **options)

    def edit(self, memory, content=None, **options):
        return self._run("memory", "edit", memory, *filter(None, [content]), **options)

    def archive(self, memory):
        return self._run("memory", "archive", memory)

    def reopen(self, memory):
        return self._run("memory", "reopen", memory)

    def holding(self, project="all", **options):
        return sorted(cited(self._run("memory", "search", "use", project=project, **options)))


class Mcp:
    def __init__(self, user):
        self.tool = user.tool

    def decide(self, candidate, decision, **options):
        return self.tool("resolve_pattern", candidate_id=candidate, decision=decision, **options)

    def add(self, content, **options):
        return self.tool("upsert_preference", content=content, **options)

    def edit(self, memory, content=None, **options):
        return self.tool("edit_memory", memory_id=memory, content=content, **options)

    def archive(self, memory):
        return self.tool("archive_memory", memory_id=memory)

    def reopen(self, memory):
        return self.tool("edit_memory", memory_id=memory, reopen=True)

    def holding(self, project="all", **options):
        return sorted(cited(self.tool("temporal_query", query_string="use", project=project, **options)))


class Rest:
    """The routes in this process, so that they go by the user's clock."""

    def __init__(self, user):
        self.user, self.app = user, FastAPI()
        self.app.include_router(api.router, prefix="/api")

    def _send(self, method, path, **request):
        response = self.user.as_caller(lambda: TestClient(self.app).request(method, f"/api{path}", **request))
        assert response.status_code == 200, response.text
        return response

    def decide(self, candidate, decision, **options):
        return self._send("POST", f"/candidates/{candidate}/resolve", json={"decision": decision, **options}).text

    def add(self, content, **options):
        return self._send("POST", "/memories", json={"content": content, **options}).text

    def edit(self, memory, content=None, **options):
        return self._send("PATCH", f"/memories/{memory}", json={"content": content, **options}).text

    def archive(self, memory):
        return self._send("POST", f"/memories/{memory}/archive").text

    def reopen(self, memory):
        return self._send("POST", f"/memories/{memory}/reopen").text

    def holding(self, project="all", **options):
        found = self._send("GET", "/memories", params={"q": "use", "project": project, **options}).json()
        return sorted(memory["id"] for memory in found)


def tells_of_an_exception(reply):
    return bool(re.search(r'shop is now the exception|"excepted":\{', reply))

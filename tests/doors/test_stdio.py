"""A real client, a real process."""

import anyio
import pytest
from mcp import Client

from tests.support.serving import stdio

EVIDENCE = [{"source_date": f"2026-03-0{day}", "summary": "Ran the tests first"} for day in (1, 2, 3)]
CALLS = [
    ("get_daily_card", {}, "“Fix the cart” [turn 1]"),
    ("upsert_preference", {"content": "Use uv for packaging", "category": "tool_preference"}, "Stored [memory 1]"),
    ("temporal_query", {"query_string": "packaging"}, "1. [memory 1]"),
    ("edit_memory", {"memory_id": 1, "content": "Use uv everywhere"}, "Stored [memory 2]"),
    ("get_memory_record", {"memory_id": 2}, "Replaced [memory 1]"),
    ("propose_pattern", {"description": "Tests first", "supporting_evidence": EVIDENCE}, "Proposed [candidate 1]"),
    ("review_pattern_candidates", {}, "For: 2026-03-01"),
    (
        "get_daily_review",
        {"period": "2026-03-02"},
        "## Pending candidates (not confirmed by the user)\n- [candidate 1]",
    ),
    ("resolve_pattern", {"candidate_id": 1, "decision": "confirm"}, "Stored [memory 3]"),
    ("archive_memory", {"memory_id": 2}, "Archived [memory 2]"),
    ("review_long_term_memory", {}, "- [memory 3] “Tests first” (reflective"),
]


@pytest.mark.parametrize(("mode", "revision"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_all_eleven_tools_work_on_both_revisions(user, mode, revision):
    user.claude().ask("Fix the cart").say("Fixed.").save()

    async def main():
        async with Client(stdio(user, "--toolset", "memory"), mode=mode) as client:
            assert client.protocol_version == revision
            assert "temporal_query" in client.instructions
            tools = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
            assert set(tools) == {name for name, _, _ in CALLS}
            assert {name for name, hints in tools.items() if hints.destructive_hint} == {
                *("upsert_preference", "resolve_pattern", "edit_memory", "archive_memory")
            }
            for name, arguments, wanted in CALLS:
                result = await client.call_tool(name, arguments)
                assert wanted in result.content[0].text
                assert (result.is_error, result.structured_content) == (False, None)

    anyio.run(main)

"""Cleans the values that every client reports: ids, prompts and token counts."""

import re
from functools import lru_cache
from typing import Any

from ingest.masking import redact
from ingest.records import OWN_OUTPUT_TAG, bounded

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LONG_WORD = re.compile(r"[A-Za-z0-9]{20,}")
_MAX_TOKENS = 2**31 - 1


@lru_cache(256)
def redact_name(name: str) -> str:
    """`redact`, for what most records repeat: a model, tool, folder or branch."""
    return redact(name)


def identifier(text: str) -> str:
    """A session's id as it may be stored."""
    return bounded(redact(text))


@lru_cache(256)
def is_globally_unique(provider_id: str) -> bool:
    """Whether an id is long and random. Some providers only count within a conversation: `call_0`, `functions.Bash:1`."""
    if word := _LONG_WORD.search(provider_id):
        return len(set(word[0])) >= 10 and not word[0].isalpha()
    return bool(UUID.search(provider_id))


def without_injected(prompt: str, *tags: str) -> str:
    """The prompt without the blocks that a client, or we, put into it."""
    for name in (OWN_OUTPUT_TAG, *tags) if "</" in prompt else ():
        *closed, rest = prompt.split(f"</{name}>")
        kept = (p.rpartition(f"<{name}>")[0] if f"<{name}>" in p else f"{p}</{name}>" for p in closed)
        pasted = name == OWN_OUTPUT_TAG and closed and f"<{name}>" in prompt
        prompt = ("[pasted from Memory Core] " if pasted else "") + "".join(kept) + rest
    return prompt


def token_count(reported: Any) -> int:
    """Providers fill these in, and an odd count must not cost the reply that it came with."""
    try:
        count = int(reported or 0)
    except (TypeError, ValueError, OverflowError):
        return 0
    return count if 0 < count <= _MAX_TOKENS else 0

"""Secrets in a transcript: which reach the store, and which harmless lines are masked?"""

import re
from collections.abc import Iterator

from eval.inputs import Inputs
from eval.redaction_cases import CLEAN, SECRETS
from eval.results import PRODUCT, Figure, share
from eval.sandbox import START, sandbox
from memory_core.upkeep.demo.writers import ClaudeWriter

_PLAIN = "mask what follows key, token, secret or password with : or =, and any run of 32 token characters"
_PLAIN_RULE = re.compile(r"(?i)(?:key|token|secret|password)\W?\s*[:=]\s*\S+|[\w+/=-]{32,}")
_FITTED = "The rules were fitted to these model-labelled cases, so expect worse on other text."


def run(inputs: Inputs) -> Iterator[Figure]:
    texts = [text for text, _ in SECRETS] + CLEAN
    masked = {
        text: {PRODUCT: stored, _PLAIN: _PLAIN_RULE.sub("[redacted]", text)}
        for text, stored in zip(texts, _stored(texts), strict=True)
    }
    misses = [{method: leaks(secret, kept) for method, kept in masked[text].items()} for text, secret in SECRETS]
    about = f"Secrets whose first or last 6 characters are in the stored turn. {_FITTED}"
    yield share("misses", misses, about, model=None)
    alarms = [{method: kept.strip() != text.strip() for method, kept in masked[text].items()} for text in CLEAN]
    yield share("false_alarms", alarms, f"Harmless lines that were changed. {_FITTED}", model=None)


def leaks(secret: str, text: str) -> bool:
    return secret[:6] in text or secret[-6:] in text


def _stored(texts: list[str]) -> list[str]:
    with sandbox(model=False) as box:
        writer = ClaudeWriter(box.claude_home, "/home/dev/shop", START).ask("Show the configuration.")
        for text in texts:
            writer.say(text)
        session = box.json("sessions", "show", writer.save().id)
    return [turn["text"] for turn in session["turns"] if turn["role"] == "assistant"]

"""Reads memories through the doors."""

import re


def cited(text):
    return [int(number) for number in re.findall(r"\[memory (\d+)\]", text)]


def holding(user):
    return sorted(memory["content"] for memory in user.json("memory", "list"))

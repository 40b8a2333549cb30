"""Searches and comparisons of strings that depend on the data, in plain Python."""

from collections.abc import Callable
from typing import Any

TRACED = True


def compared(function: Callable[[Any, Any], bool], left: Any, right: Any) -> bool:
    for mine, theirs in zip(left, right):
        if mine != theirs:
            return function(mine, theirs)
    return function(len(left), len(right))


def startswith(text: Any, part: Any) -> bool:
    return text[: len(part)] == part


def endswith(text: Any, part: Any) -> bool:
    return len(part) <= len(text) and text[len(text) - len(part) :] == part


def find(text: Any, part: Any) -> int:
    for start in range(len(text) - len(part) + 1):
        if text[start : start + len(part)] == part:
            return start
    return -1


def index(text: Any, part: Any) -> int:
    if (start := find(text, part)) < 0:
        raise ValueError("substring not found")
    return start


def count(text: Any, part: Any) -> int:
    found = free = 0
    for start in range(len(text) - len(part) + 1):
        if start >= free and text[start : start + len(part)] == part:
            found, free = found + 1, start + len(part)
    return found

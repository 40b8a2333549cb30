"""The code that a notebook has run under a magic, such as `%%time` or `%timeit`.

No file holds it. The history has it as a string, in the call that the magic was turned into.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

_OPTION = re.compile(r"\s*(-[-\w]+|\d+)\s+")


def texts_under_magics(scope: dict[str, Any], word: str) -> Iterator[str]:
    """Those that hold a word, the latest first."""
    cells, get_shell = scope.get("In"), scope.get("get_ipython")
    if isinstance(cells, list) and callable(get_shell):
        for cell in reversed(cells):
            yield from _arguments(cell, word, get_shell().transform_cell)


def _arguments(code: str, word: str, as_python: Callable[[str], str]) -> Iterator[str]:
    """Magics nest, and a line magic's options come before its code."""
    with suppress(SyntaxError, ValueError):
        for call in ast.walk(ast.parse(code)):
            if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("_magic"):
                texts = (str(it.value) for it in call.args[1:] if isinstance(it, ast.Constant))
                for text in (text for text in texts if word in text):
                    while option := _OPTION.match(text):
                        text = text[option.end() :]
                    yield (inner := as_python(text))
                    yield from _arguments(inner, word, as_python)

"""Text that knows how to show itself in a notebook or on a terminal."""

from __future__ import annotations

from typing import Any

import pygments
from pygments.formatters import HtmlFormatter, TerminalFormatter
from pygments.lexers import get_lexer_by_name


class Text(str):
    """Lines that a notebook shows as they are, without quotes and escapes."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self)


class Code(Text):
    """Python source, which a notebook highlights."""

    def _repr_html_(self) -> str:
        # A notebook's own style sheet may have no rules for Pygments' classes.
        formatter = HtmlFormatter(noclasses=True, nobackground=True)
        return pygments.highlight(self, get_lexer_by_name("python"), formatter)


def coloured(text: str, language: str) -> str:
    """The text with a terminal's colour codes."""
    lexer = get_lexer_by_name(language, stripnl=False)
    return pygments.highlight(text, lexer, TerminalFormatter())

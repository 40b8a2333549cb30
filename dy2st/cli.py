"""The `dy2st` command."""

from __future__ import annotations

import argparse
import ast
import sys
from collections.abc import Sequence
from pathlib import Path

from dy2st.rewrite import rewritten
from dy2st.rewrite.printer import to_source


def show(target: str) -> str:
    file, _, name = (target, "", "") if Path(target).exists() else target.rpartition(":")
    module = ast.parse(Path(file or target).read_bytes(), file)
    if name:
        module.body = [node for node in module.body if getattr(node, "name", None) == name][-1:]
        if not module.body:
            raise LookupError(f"{file} defines no function called {name}")
    return to_source(rewritten(module, standalone=not name))


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="dy2st")
    commands = parser.add_subparsers(dest="command", required=True)
    shower = commands.add_parser("show", help="print the transformed source, without running it")
    shower.add_argument("target", metavar="FILE[:FUNC]")
    try:
        print(show(parser.parse_args(argv).target), end="")
    except (OSError, SyntaxError, LookupError) as error:
        print(f"dy2st: {error}", file=sys.stderr)
        return 1
    return 0

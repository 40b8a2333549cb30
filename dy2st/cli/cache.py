"""`dy2st cache`: the folder of compiled code."""

from __future__ import annotations

from argparse import Namespace

from dy2st.backends.native.toolchain import cache
from dy2st.cli.console import emit
from dy2st.reports.explain import counted


def run(options: Namespace) -> None:
    entries = list(cache.entries())
    megabytes = sum(entry.stat().st_size for entry in entries) / 1e6
    content = f"{counted(len(entries), 'compiled module')}, {megabytes:.1f} MB"
    if options.action == "clear":
        cache.clear()
        emit(f"{cache.directory()}: removed {content}\n")
    else:
        emit(f"{cache.directory()}: {content}\n")

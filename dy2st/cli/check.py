"""`dy2st check`: whether a function converts, and what the tracer decided on each line."""

from __future__ import annotations

from argparse import Namespace

from dy2st.cli.console import Failure, emit
from dy2st.cli.targets import find_target
from dy2st.cli.tracing import traced
from dy2st.reports.explain import report, surely_fails


def run(options: Namespace) -> None:
    target = find_target(options.target)
    program = traced(target, options)
    emit(f"{report(program)}\n")
    if any(map(surely_fails, program.graph.body.nodes)):
        raise Failure(f"{target.name} raises on every call with these inputs")

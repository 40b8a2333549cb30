"""`dy2st graph`: a function's graph as text, as a picture, or as C."""

from __future__ import annotations

import sys
from argparse import Namespace

import graphviz

from dy2st.backends import native
from dy2st.cli.console import Failure, UsageError, emit, protect_input
from dy2st.cli.targets import find_target
from dy2st.cli.tracing import traced
from dy2st.graph import Graph
from dy2st.graph.picture import drawing, to_dot
from dy2st.support.files import write_file

_SUFFIXES = {".dot": "dot", ".gv": "dot", ".svg": "svg", ".png": "png", ".c": "c"}


def run(options: Namespace) -> None:
    target, output = find_target(options.target), options.output
    protect_input(target.path, output)
    form = options.format or _SUFFIXES.get(output.suffix.lower() if output else "", "text")
    if form == "png" and output is None and sys.stdout.isatty():
        raise UsageError("a terminal cannot show a PNG; give -o PATH")
    graph = traced(target, options).graph
    if form == "text":
        emit(f"{graph}\n", "python", output)
    elif form == "dot":
        emit(to_dot(graph.name, graph.body), "", output)
    elif form == "c":
        emit(native.c_source(graph), "c", output)
    elif output:
        write_file(output, _rendered(graph, form))
    else:
        sys.stdout.buffer.write(_rendered(graph, form))


def _rendered(graph: Graph, form: str) -> bytes:
    try:
        return drawing(graph.name, graph.body).pipe(form, quiet=True)
    except graphviz.ExecutableNotFound:
        advice = "install Graphviz, or use --format dot"
        raise Failure(f"a picture needs the program `dot`: {advice}") from None
    except graphviz.CalledProcessError as error:
        raise Failure(f"Graphviz failed: {error.stderr.decode(errors='replace')}") from None

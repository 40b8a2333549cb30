"""The options and help of every subcommand."""

from __future__ import annotations

import re
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from pathlib import Path

import dy2st

_EXAMPLES = {
    "show": [
        "dy2st show model.py                  the whole module, as a module that runs",
        "dy2st show model.py:Solver.step --diff",
        "dy2st show package.module:loss --passes",
    ],
    "graph": [
        "dy2st graph model.py:loss --input 'float64[n,3]' float",
        "dy2st graph model.py:loss --input 'float64[n,3]' float --grad -o loss.svg",
    ],
    "check": ["dy2st check model.py:loss --input 'float64[n,3]' steps=10"],
    "export": ["dy2st export model.py:loss --input 'float64[9,3]' float --grad -o slope.c"],
    "cache": ["dy2st cache info"],
}
_INPUTS = """\
inputs:
  'float32[n,3]'  an array; a dimension is a size, a name, or ? for any size
  'float32[]'     a NumPy scalar
  int  float      a Python number of that type
  3  None  "'a'"  a Python literal
  @params         the value of that name in the function's module
  steps=int       any of these, for the parameter with that name

The module is imported, so its top level runs. The function is traced, but not run.

"""
_STATUS = """

exit status:
  0  done
  1  the code does not parse, import or convert
  2  the command line is wrong, or names something that is not there"""


def parse_arguments(argv: Sequence[str]) -> Namespace:
    # argparse takes `-:FUNC` and `-1e-3` for options, unless they hold a space.
    return _parser().parse_args([f" {it}" if re.match(r"-[:.\d]", it) else it for it in argv])


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="dy2st",
        description="See what dy2st makes of a function.",
        epilog=_examples(*_EXAMPLES) + _STATUS,
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"dy2st {dy2st.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, notes: str = "") -> ArgumentParser:
        return commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=notes + _examples(name),
            formatter_class=RawDescriptionHelpFormatter,
        )

    show = command("show", "print the transformed source, without running it")
    show.add_argument(
        "target", metavar="FILE[:FUNC]", help="FILE is a path, a module, or - for standard input"
    )
    show.add_argument("--diff", action="store_true", help="print a diff against the original")
    show.add_argument("--passes", action="store_true", help="print the source after each pass")
    _add_output(show)

    graph = command("graph", "print a function's graph, or draw it", _INPUTS)
    _add_call(graph)
    form = graph.add_mutually_exclusive_group()
    form.add_argument(
        "--format",
        choices=["text", "dot", "svg", "png", "c"],
        help="by default, the suffix of the output file, or else text",
    )
    form.add_argument(
        "--c", dest="format", action="store_const", const="c", help="print the generated C"
    )
    _add_output(graph)

    _add_call(command("check", "say whether a function converts, and how, by line", _INPUTS))

    export = command("export", "write a function as C, as ONNX or as a saved file", _INPUTS)
    _add_call(export)
    export.add_argument(
        "--lenient",
        action="store_true",
        help="drop prints, logs and warnings, and let a raise fail the run",
    )
    export.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="PATH",
        help="a .c, .onnx or .dy2st file",
    )

    cache = command("cache", "describe or empty the cache of compiled code")
    cache.add_argument("action", choices=["info", "clear"])
    return parser


def _examples(*commands: str) -> str:
    return "\n  ".join(["examples:", *(line for name in commands for line in _EXAMPLES[name])])


def _add_output(parser: ArgumentParser) -> None:
    def file(text: str) -> Path | None:
        return None if text == "-" else Path(text)

    parser.add_argument("-o", "--output", type=file, metavar="PATH", help="write to a file")


def _add_call(parser: ArgumentParser) -> None:
    parser.add_argument("target", metavar="FILE:FUNC", help="FILE is a path or a module")
    parser.add_argument(
        "-i",
        "--input",
        nargs="+",
        action="extend",
        default=[],
        help="one for each argument; by default, the function's input_spec",
    )
    parser.add_argument(
        "--grad",
        nargs="?",
        const="0",
        metavar="ARGNUMS",
        help="take the gradient, for the first argument or for those given as 0,2",
    )

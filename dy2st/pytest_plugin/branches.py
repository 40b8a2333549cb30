"""Records which of the user's branches run, in a second graph that has a probe in each.

A graph also has an `if` for each split of a Choice and each pending jump, and none for a branch
that only raises. So the probes are placed in the source, by a pass that runs before the others.
"""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import gast

from dy2st.errors import ConversionError
from dy2st.function import StaticFunction
from dy2st.graph.ops.control import host
from dy2st.pytest_plugin.summary import Branch, Tally
from dy2st.rewrite.base import FunctionPass, Node, constant
from dy2st.trace import functions
from dy2st.trace.python.operators import OPERATIONS
from dy2st.trace.state import current, user_location
from dy2st.transforms.wrappers import traced

_recording: ContextVar[Tally | None] = ContextVar("recording", default=None)


class PlaceProbes(FunctionPass):
    rewrites_expressions = True

    def probed(self, test: Node, outcome: bool, value: Node | None = None) -> Node:
        place = [constant(part, test) for part in (test.lineno, test.col_offset, outcome)]
        arguments = [*place, value or constant(None, test)]
        return self.expression("RUNTIME.op('probe', ARGUMENTS)", test, ARGUMENTS=arguments)

    def start(self, block: list[Node], test: Node, outcome: bool) -> None:
        block[:0] = self.fill("PROBE", test, PROBE=self.probed(test, outcome))

    def visit_If(self, node: Node) -> Node:
        self.generic_visit(node)
        self.start(node.body, node.test, True)
        if [type(statement) for statement in node.orelse] != [gast.If]:  # an `elif` has its own
            self.start(node.orelse, node.test, False)
        return node

    def visit_IfExp(self, node: Node) -> Node:
        self.generic_visit(node)
        node.body = self.probed(node.test, True, node.body)
        node.orelse = self.probed(node.test, False, node.orelse)
        return node

    def visit_match_case(self, node: Node) -> Node:
        self.generic_visit(node)
        self.start(node.body, node.pattern, True)
        return node


@dataclass(eq=False)
class Probe:
    branch: Branch
    taken: set[Branch] = field(repr=False)

    def __call__(self) -> tuple[()]:
        self.taken.add(self.branch)
        return ()


@traced
def _probe(line: int, column: int, outcome: bool, value: Any) -> Any:
    """What the placed calls do while tracing. In an ordinary trace, that is nothing."""
    if (tally := _recording.get()) and (location := user_location()):
        probe = Probe((location.file, line, column, outcome), tally["taken"])
        if current().builder.block is current().body:
            probe()  # no data decides this
        else:
            host(function=probe, types=())
    return value


def install() -> None:
    OPERATIONS["probe"] = _probe
    functions.rewrite_first_with(PlaceProbes)


class Probed(StaticFunction):
    """A static function's copy whose graphs have probes."""

    def __init__(self, static: StaticFunction, tally: Tally) -> None:
        super().__init__(static.__wrapped__, static._input_spec)
        self.tally, self.refused = tally, False

    def _warn_once(self, topic: str, message: str) -> None:
        """The original warns."""

    def has_news(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Whether this call's graph has a branch that has not run yet."""
        if self.refused:
            return False
        token = _recording.set(self.tally)
        try:
            graph = self.graph(*args, **kwargs)
        except ConversionError:  # probes are effects, which a few transforms do not allow
            self.refused = True
            return False
        finally:
            _recording.reset(token)
        called = (node.attrs["function"] for node in graph.walk() if node.op is host)
        branches = {probe.branch for probe in called if isinstance(probe, Probe)}
        self.tally["branches"] |= branches
        return not branches <= self.tally["taken"]

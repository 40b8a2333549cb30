"""Writes a graph as C that calls neither Python nor NumPy's machine code."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from dy2st.backends.native.c.program import ProgramWriter
from dy2st.backends.native.scalars import c_type
from dy2st.backends.native.schedule.coverage import has_c_form
from dy2st.errors import IntegerOverflow, Location
from dy2st.export.failures import exception_class
from dy2st.export.lowering import Lowering, cannot_export
from dy2st.graph import Graph
from dy2st.graph.builder import current
from dy2st.graph.ir import Node, Value
from dy2st.graph.ops.control import check

Failure = tuple[type[BaseException], Location | None]

FIRST_FAILURE = 3
"""The codes below it are for success, lack of memory, and an argument that is fixed."""
_LINEAR_ALGEBRA = ("solve", "det", "slogdet", "cholesky_lo")


class CLowering(Lowering):
    """A `raise` becomes an error code, as an implicit check does."""

    def node(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if node.op is check and not node.attrs["implicit"]:
            return current().emit(check, inputs[:1], node.attrs)
        return super().node(node, inputs)


class StandaloneWriter(ProgramWriter):
    def __init__(self, graph: Graph) -> None:
        self.failures: list[Failure] = []
        self.loop_definitions = [
            "ROOT_LOOP(dy_loop0, float, cbrtf)",
            "ROOT_LOOP(dy_loop1, double, cbrt)",
        ]
        super().__init__(graph)

    def refuse(self) -> NoReturn:
        what = f"`{self.node.op.name}` on these types without a library"
        cannot_export("C", what, "compute it outside the function.", self.node.location)

    def statement(self, node: Node) -> None:
        self.node = node
        is_complex_order = (
            node.op.name in ("sort", "argsort") and node.inputs[0].dtype.char in "eFD"
        )
        if is_complex_order or not has_c_form(node):
            self.refuse()
        super().statement(node)
        if len(self.loops) > len(self.loop_definitions):  # it has taken a routine of SciPy's
            self.refuse()

    def numpy_loop(self, ufunc: np.ufunc, types: str) -> str:
        name, dtype = f"dy_loop{len(self.loops)}", np.dtype(types[0])
        if (ufunc, ufunc.types.index(types)) not in self.loops:
            if ufunc is np.matmul:
                self.loop_definitions.append(f"PRODUCT_LOOP({name}, {c_type(dtype)})")
            elif ufunc.__name__ in _LINEAR_ALGEBRA and dtype == np.float64:
                self.loop_definitions.append(f"#define {name} dy_{ufunc.__name__}")
            else:
                self.refuse()
        return super().numpy_loop(ufunc, types)

    def callback(
        self, function: Any, inputs: Sequence[Value], outputs: Sequence[Value] = ()
    ) -> str:
        """Only failures get here."""
        node = self.node
        cls = exception_class(node.attrs["error"]) if node.op is check else IntegerOverflow
        if (failure := (cls, node.location)) not in self.failures:
            self.failures.append(failure)
        return f"ctx, {FIRST_FAILURE + self.failures.index(failure)}, NULL"

"""The native back end: a whole graph, control flow included, becomes one C function."""

from __future__ import annotations

from dy2st.backends import Executable
from dy2st.backends.native.c.program import ProgramWriter
from dy2st.backends.native.schedule.coverage import has_c_form
from dy2st.backends.native.toolchain import compiler
from dy2st.backends.native.toolchain.system import CompilerError
from dy2st.graph import Graph

__all__ = ["CompilerError", "build", "c_source", "has_c_form"]


def c_source(graph: Graph) -> str:
    return ProgramWriter(graph).source


def build(graph: Graph) -> Executable:
    compiler.runtime.start()
    writer = ProgramWriter(graph)
    address = compiler.entry_point(writer.source)
    return compiler.runtime.load().Program(address, *writer.description())

"""The native back end."""

from dy2st.backends import Executable
from dy2st.graph.ir import Graph


class CompilerError(RuntimeError):
    summary = "the native back end is not built yet"


def build(graph: Graph) -> Executable:
    raise CompilerError

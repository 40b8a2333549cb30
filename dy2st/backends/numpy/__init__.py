"""The reference back end: a graph becomes one plain Python function that calls NumPy."""

from __future__ import annotations

import numpy as np

from dy2st.backends import Executable
from dy2st.backends.numpy.source import PythonWriter
from dy2st.graph.ir import Graph


def build(graph: Graph) -> Executable:
    writer = PythonWriter(graph)
    exec(compile(writer.source, "<dy2st graph>", "exec"), writer.namespace)
    return np.errstate(all="ignore")(writer.namespace["run"])

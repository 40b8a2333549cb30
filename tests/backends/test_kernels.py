"""The classic kernels convert unedited, and run natively with no call back into Python."""

import pytest

import dy2st
from benchmarks.kernels import KERNELS
from dy2st.backends.native import has_c_form


@pytest.mark.parametrize("name", KERNELS)
def test_kernel(name, dy2st_check):
    kernel = KERNELS[name]
    inputs = kernel.inputs(kernel.test_size)
    dy2st_check(kernel.function, *inputs)
    graph = dy2st.to_static(kernel.function).graph(*inputs)
    assert not [node.op for node in graph.walk() if not has_c_form(node)]

"""The pytest plugin. It imports NumPy and the tracer only when a test uses them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pytest


@pytest.fixture
def dy2st_check() -> Callable[..., Any]:
    """`dy2st_check(fn, *args, grad=None, order=1)` asserts that static equals plain Python.

    It runs each back end. With `grad`, an int or a tuple of ints as `argnums` is, it also compares
    the derivatives up to `order` with finite differences.
    """
    from dy2st.testing import check

    return check

"""What is known of the elements of small integer arrays, such as shapes.

Their contents are worked out on demand, by running the ops that made them on symbols.
"""

from __future__ import annotations

import operator
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from dy2st.graph import builder, dims
from dy2st.graph.ir import Constant, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.elementwise import cast
from dy2st.graph.types import INT, ArrayType
from dy2st.trace.state import current
from dy2st.trace.values.kinds import Array, Buffer

MAX_ELEMENTS, MAX_STEPS_BACK = 9, 40

_ARITHMETIC: dict[str, Any] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "maximum": dims.maximum,
    "minimum": dims.minimum,
    # NumPy divides by zero without an error, so nothing may be assumed of the divisor.
    "floor_divide": lambda a, b: dims.floor_divide(a, b) if dims.least(b) > 0 else None,
    "remainder": lambda a, b: dims.remainder(a, b) if dims.least(b) > 0 else None,
}


def contents_of(value: Value, steps: int = MAX_STEPS_BACK) -> np.ndarray | None:
    """An object array with a `Dim` for each element that is known, and None for the others."""
    kind, known = value.type, current().contents
    if not _is_small(kind):
        return None
    if kind.is_int:
        return _objects([kind.content], ())
    if isinstance(value, Constant):
        return _objects(np.ravel(value.data).tolist(), value.shape)
    if value not in known:
        found = _evaluate(value.node, steps - 1) if value.node and steps else None
        elements = [None] * kind.static_size if found is None else _objects(found, (-1,))
        known[value] = tuple(e if _fits(e, kind.dtype) else None for e in elements)
    return _objects(known[value], value.shape)


def _is_small(kind: Any) -> bool:
    is_integer = isinstance(kind, ArrayType) and kind.dtype.kind in "iu"
    return is_integer and 0 < (kind.static_size or 0) <= MAX_ELEMENTS


def _objects(elements: Any, shape: tuple[Any, ...]) -> np.ndarray:
    return np.array(elements, object).reshape(shape)


def _fits(element: dims.Dim | None, dtype: np.dtype) -> bool:
    """NumPy's integers wrap round, and symbols do not."""
    if element is None or not dims.is_small(element):
        return False
    most = min(np.iinfo(dtype).max, dims.INT_MAX)
    return np.iinfo(dtype).min <= dims.least(element) and dims.greatest(element) <= most


def _evaluate(node: Node, steps: int) -> Any:
    name = node.op.name
    if name not in (*_ARITHMETIC, "cast", "reshape", "view", "update", "reduce"):
        return None
    operands: list[Any] = [contents_of(value, steps) for value in node.inputs]
    if any(operand is None for operand in operands):
        return None
    if name in _ARITHMETIC:
        return np.frompyfunc(_where_known(name), len(operands), 1)(*operands)
    if name == "reduce":
        if node.output.shape or node.attrs["kind"] not in _ARITHMETIC:
            return None
        return reduce(_where_known(node.attrs["kind"]), operands[0].flat)
    if name in ("cast", "reshape"):
        return operands[0]
    if (positions := _positions(node.inputs[0], views.window_of(node))) is None:
        return None
    flat = operands[0].ravel()
    if name == "view":
        return flat[positions]
    written = operands[1] if node.attrs["mode"] == "set" else np.array(None)
    flat[positions.ravel()] = np.broadcast_to(written, positions.shape).ravel()
    return flat


def _where_known(name: str) -> Any:
    return lambda *elements: None if None in elements else _ARITHMETIC[name](*elements)


def _positions(source: Value, window: views.Window) -> np.ndarray | None:
    """Which elements a window covers, if that is known and they all exist."""
    numbers = [number.data for number in window.numbers if isinstance(number, Constant)]
    if len(numbers) < len(window.numbers):
        return None
    window = views.Window.unflatten(window.axes, numbers)
    grid = np.indices(window.shape)
    index = [
        np.full(window.shape, start) + (0 if axis is None else step * grid[axis])
        for axis, start, step in zip(window.axes, window.starts, window.steps)
    ]
    if any(((along < 0) | (along >= size)).any() for along, size in zip(index, source.shape)):
        return None
    positions = np.arange(source.type.static_size).reshape(source.type.shape)[tuple(index)]
    return np.broadcast_to(positions, window.shape)


def value_type(value: Value) -> ArrayType:
    """A value's type, with what is known of its elements."""
    contents = contents_of(value) if value.shape else None
    return value.type if contents is None else replace(value.type, elements=tuple(contents.flat))


def array_type(array: Array, memory: Value) -> ArrayType:
    """An array's type while its buffer holds `memory`."""
    kind = ArrayType(array.dtype, array.window.dims)
    if _is_small(kind) and isinstance(array.source, Buffer):
        contents = contents_of(memory)
        if contents is not None and (positions := _positions(memory, array.window)) is not None:
            return replace(kind, elements=tuple(contents.ravel()[positions.ravel()]))
    return kind


def as_int(value: Value, content: dims.Dim | None = None) -> Value:
    """An integer scalar as a Python int, with what is known of it."""
    if content is None and (contents := contents_of(value)) is not None:
        content = contents.item()
    attrs = {"dtype": INT.dtype, "python": True}
    types: Any = None if content is None else [INT.with_content(content)]
    return builder.current().emit(cast, [value], attrs, types)[0]

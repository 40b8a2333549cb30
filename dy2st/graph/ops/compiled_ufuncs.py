"""Any compiled ufunc, whoever wrote it, with derivatives that are written as NumPy code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from dy2st.errors import NoGradient
from dy2st.graph.ir import OPS, Conditions, Constant, Gradients, Node, Op, Value, register
from dy2st.graph.ops import views
from dy2st.graph.ops.conditions import broadcast_together, same_sizes, shape_of
from dy2st.graph.ops.elementwise import Elementwise, Ufunc, cast, joint_shape, scale, where
from dy2st.graph.types import BOOL, DTYPES, ArrayType

SLOPES: dict[np.ufunc, Sequence[Callable[..., Any] | None]] = {}
"""For each operand: the slope by it as a function of all the operands, or None if it has none.

For a ufunc with several results, the function gives a tuple. Only holomorphic rules may take
complex operands: any other raises `TypeError`, as it does when it uses a real function.
"""
FORMULAS: dict[np.ufunc, Callable[..., Any]] = {}
"""On real numbers, these are a few steps of arithmetic, which fuse and export."""


def result_dtypes(function: np.ufunc, dtypes: tuple[np.dtype, ...]) -> tuple[np.dtype, ...]:
    return function.resolve_dtypes((*dtypes, *[None] * function.nout))[function.nin :]


def loop_of(node: Node) -> str | None:
    """The entry of the ufunc's `types` that a node runs, unless NumPy keeps its loop to itself."""
    wanted = [value.dtype for value in (*node.inputs, *node.outputs[:-1])]
    loops = node.attrs["function"].types
    return next((it for it in loops if list(map(np.dtype, it.replace("->", ""))) == wanted), None)


def _is_a_loop(function: Any, operands: Sequence[Value]) -> bool:
    if not isinstance(function, np.ufunc) or function.signature or function.nin != len(operands):
        return False
    dtypes = tuple(value.dtype for value in operands)
    loop = function.resolve_dtypes((*dtypes, *[None] * function.nout))
    return loop[: function.nin] == dtypes and DTYPES.issuperset(loop)


class CompiledUfunc(Op):
    """`*results, succeeded = ufunc(*operands)`. The operands are scalars or have one shape.

    One call of the inner loop does a whole array. That costs less than a call for each element
    would inside a fused loop, and leaves the arithmetic around it free to be vectorised.
    """

    size_of = Elementwise.size_of  # type: ignore[assignment]

    def requires(self, *operands: Value, function: Any) -> Conditions:
        yield _is_a_loop(function, operands)
        arrays = [shape_of(value) for value in operands if value.shape]
        for shape in arrays[1:]:
            yield from same_sizes(arrays[0], shape)

    def infer(self, *operands: Value, function: np.ufunc) -> list[ArrayType]:
        shape = joint_shape([value.shape for value in operands])
        dtypes = result_dtypes(function, tuple(value.dtype for value in operands))
        return [*(ArrayType(dtype, shape) for dtype in dtypes), BOOL]

    def evaluate(self, *operands: Any, function: np.ufunc) -> tuple[Any, ...]:
        try:
            found = function(*operands)
        except MemoryError:
            raise
        except Exception:
            shape = np.broadcast(*operands).shape
            dtypes = result_dtypes(function, tuple(map(np.result_type, operands)))
            return *(np.zeros(shape, dtype)[()] for dtype in dtypes), False
        return (*found, True) if type(found) is tuple else (found, True)

    def gradient(self, node: Node, *cotangents: Value | None) -> Gradients:
        function = node.attrs["function"]
        rules = SLOPES.get(function, [None] * function.nin)
        return [_change(node, k, rule, cotangents) for k, rule in enumerate(rules)]

    def __call__(self, *operands: Value, function: np.ufunc) -> list[Value]:  # type: ignore[override]
        shape = joint_shape([value.shape for value in operands])
        sizes = [_size_along(operands, axis) for axis in range(-len(shape), 0)]
        whole = (
            value if value.shape in ((), shape) else views.broadcast_to(value, sizes)
            for value in operands
        )
        return super().__call__(*whole, function=function)


class Formula(Elementwise):
    """A ufunc that is one of the `FORMULAS`."""

    gradient = CompiledUfunc.gradient  # type: ignore[assignment]

    def requires(self, *operands: Value, function: Any) -> Conditions:
        yield _is_a_loop(function, operands) and has_formula(function, operands)
        yield from broadcast_together(*map(shape_of, operands))

    def evaluate(self, *operands: Any, function: np.ufunc) -> Any:
        return function(*operands)

    def expand(self, *operands: Value, function: np.ufunc) -> Value:
        return FORMULAS[function](*map(Term, operands)).value


compiled_ufunc, formula = register("ufunc", CompiledUfunc()), register("formula", Formula())


def _size_along(operands: Sequence[Value], axis: int) -> Value:
    sources = (value for value in operands if value.rank >= -axis and value.shape[axis] != 1)
    return next((shape_of(value)[axis] for value in sources), views.ONE)


def has_formula(function: np.ufunc, operands: Sequence[Value]) -> bool:
    return function in FORMULAS and all(value.dtype.kind == "f" for value in operands)


def emit_ufunc(function: np.ufunc, *operands: Value) -> list[Value]:
    """The results, and then whether the loop raised no exception."""
    if has_formula(function, operands):
        return [formula(*operands, function=function), Constant(True)]
    return compiled_ufunc(*operands, function=function)


def _change(node: Node, position: int, rule: Any, cotangents: Sequence[Value | None]) -> Any:
    if node.inputs[position].dtype.kind not in "fc":
        return None
    try:
        slopes = rule(*map(Term, node.inputs))
    except TypeError:  # no rule, or one for real numbers only
        return partial(_refuse, node, position)
    total = None
    for g, slope in zip(cotangents, slopes if isinstance(slopes, tuple) else (slopes,)):
        if g is not None:
            slope = _operand(slope, dtype := np.result_type(g.dtype, _promotes_as(slope, 0.0)))
            change = scale(cast(g, dtype), slope)
            total = change if total is None else total + change
    return total


def _refuse(node: Node, position: int, total: Value) -> Value:
    """It is only called if the gradient by this operand is wanted."""
    function = node.attrs["function"]
    kind = "complex " if node.inputs[position].dtype.kind == "c" else ""
    reason = f"`{function.__name__}` has no gradient rule for its {kind}argument {position + 1}."
    fix = "give it one with dy2st.custom_vjp, or pass that through dy2st.stop_gradient."
    raise NoGradient(reason, fix, node.location)


_MIRRORED = {np.greater: np.less, np.greater_equal: np.less_equal}


class Term(np.lib.mixins.NDArrayOperatorsMixin):
    """A graph value that takes operators, ufuncs, `np.where`, `real` and `astype`."""

    def __init__(self, value: Value) -> None:
        self.value, self.dtype = value, value.dtype

    @property
    def real(self) -> Term:
        return self.astype(np.finfo(self.dtype).dtype)

    def astype(self, dtype: Any) -> Term:
        return Term(cast(self.value, dtype))

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Any) -> Any:
        if function in _MIRRORED:
            function, operands = _MIRRORED[function], operands[::-1]
        kinds = [_promotes_as(operand, type(operand)) for operand in operands]
        loop = function.resolve_dtypes((*kinds, *[None] * function.nout))
        values = list(map(_operand, operands, loop))
        if isinstance(op := OPS.get(function.__name__), Ufunc) and op.ufunc is function:
            return Term(op(*values))
        results = tuple(map(Term, emit_ufunc(function, *values)[:-1]))
        return results if function.nout > 1 else results[0]

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is not np.where:
            return NotImplemented
        test, *sides = args
        dtype = np.result_type(*(_promotes_as(side, side) for side in sides))
        return Term(where(test.value, *(_operand(side, dtype) for side in sides)))


def _promotes_as(operand: Any, otherwise: Any) -> Any:
    return operand.dtype if isinstance(operand, Term | np.generic) else otherwise


def _operand(operand: Any, dtype: np.dtype) -> Value:
    return (
        cast(operand.value, dtype) if isinstance(operand, Term) else Constant(dtype.type(operand))
    )


SLOPES[np.ldexp] = lambda x, power: np.ldexp(x**0, power), None
SLOPES[np.frexp] = (lambda x: (np.ldexp(x**0, -np.frexp(x)[1]), 0),)
SLOPES[np.nextafter] = lambda x, towards: 1, lambda x, towards: 0
SLOPES[np.spacing] = (lambda x: 0,)

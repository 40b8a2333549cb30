"""The function transforms. Each has a form that Python calls, and one that the tracer calls."""

from __future__ import annotations

import copy
import functools
import numbers
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from dy2st.function import StaticFunction
from dy2st.spec import InputSpec
from dy2st.trace.concrete import to_plain
from dy2st.trace.python.iteration import fixed_items
from dy2st.trace.values.kinds import Bound, Ref, implements, run_at_trace_time
from dy2st.transforms import batching, derivatives, implicit, marks
from dy2st.transforms.derivatives import Wanted
from dy2st.transforms.wrappers import Annotated, Transformed, applied, run_now, settings_of, static

__all__ = [
    "checkpoint",
    "custom_root",
    "custom_vjp",
    "grad",
    "hessian",
    "jacobian",
    "jvp",
    "stop_gradient",
    "value_and_grad",
    "vjp",
    "vmap",
]

Function: TypeAlias = Callable[..., Any]
Argnums: TypeAlias = int | Sequence[int]
Limit: TypeAlias = float | None


def grad(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, memory_limit: Limit = None
) -> StaticFunction:
    """The gradient of a real scalar function, for the arguments at `argnums`.

    With `has_aux`, `f` returns `(value, aux)` and the result is `(gradient, aux)`.
    Loops save about `memory_limit` bytes at most, and recompute the rest.
    """
    return static(derivatives.grad, _wanted(argnums, has_aux, memory_limit), f)


def value_and_grad(
    f: Function, argnums: Argnums = 0, has_aux: bool = False, memory_limit: Limit = None
) -> StaticFunction:
    """Like `grad`, but the result is `(value, gradient)`, or `((value, aux), gradient)`."""
    return static(derivatives.value_and_grad, _wanted(argnums, has_aux, memory_limit), f)


def jacobian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> StaticFunction:
    """The derivative of each element of the result, in shape `result.shape + argument.shape`."""
    return static(derivatives.jacobian, _wanted(argnums, has_aux), f)


def hessian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> StaticFunction:
    """The Jacobian of the Jacobian."""
    return jacobian(jacobian(f, argnums, has_aux), argnums, has_aux)


def vjp(
    f: Function, *primals: Any, has_aux: bool = False, memory_limit: Limit = None
) -> tuple[Any, ...]:
    """`(f(*primals), pullback)`, where `pullback(cotangent)` gives a gradient for each primal.

    With `has_aux`, the result is `(value, pullback, aux)`.
    """
    wanted = Wanted(None, bool(has_aux), _checked_limit(memory_limit))
    return run_now(derivatives.vjp, (wanted, settings_of(f)[1]), f, *primals)


def jvp(
    f: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """`f(*primals)` and its derivative along `tangents`, and then `aux` if `f` has one."""
    return run_now(derivatives.jvp, bool(has_aux), f, *_joined(primals, tangents))


def vmap(f: Function, in_axes: Any = 0, out_axes: Any = 0) -> StaticFunction:
    """Call `f` on each slice of its arguments along `in_axes`, and stack along `out_axes`.

    Each is an int, None for no axis, or those in containers like the arguments or the result.
    """
    specs, backend = settings_of(f)
    each = in_axes if isinstance(in_axes, tuple | list) else [in_axes] * len(specs)
    mapped = Transformed(batching.vmap, copy.deepcopy((in_axes, out_axes)), f)
    return StaticFunction(mapped, list(map(_batched, specs, each)), backend)


def stop_gradient(x: Any) -> Any:
    """A copy of a number, an array or a container of them, through which no gradient passes."""
    return copy.deepcopy(x)


def checkpoint(fn: Function) -> Function:
    """The same function, but its backward pass runs it again instead of saving its values."""
    return Annotated(marks.checkpoint, None, fn)


def custom_vjp(fn: Function | None = None, *, backward: Function) -> Function:
    """The same function, with `backward(cotangent, result, *args)` as its gradient rule.

    The rule returns a gradient or None for each argument. Without `fn`, this is a decorator.
    """
    if fn is None:
        return functools.partial(custom_vjp, backward=backward)
    return Annotated(marks.custom_vjp, None, fn, backward)


def custom_root(fn: Function | None = None, *, residual: Function) -> Function:
    """The same solver, whose result `x` takes its slopes from `residual(x, *args) == 0`.

    Its iterations are not differentiated. Without `fn`, this is a decorator.
    """
    if fn is None:
        return functools.partial(custom_root, residual=residual)
    return Annotated(implicit.custom_root, None, fn, residual)


def _checked_limit(limit: Any) -> Limit:
    if limit is None:
        return None
    if isinstance(limit, bool) or not isinstance(limit, numbers.Real):
        raise TypeError(f"memory_limit must be a number of bytes, not {limit!r}")
    if not float(limit) > 0:
        raise ValueError(f"memory_limit must be positive, not {limit!r}")
    return float(limit)


def _wanted(argnums: Any, has_aux: Any, memory_limit: Any = None) -> Wanted:
    options = bool(has_aux), _checked_limit(memory_limit)
    try:
        if isinstance(argnums, tuple | list | range):
            return Wanted(tuple(map(operator.index, argnums)), *options)
        return Wanted(operator.index(argnums), *options)
    except TypeError:
        raise TypeError(f"argnums must be an int or a sequence of ints, not {argnums!r}") from None


def _joined(primals: Any, tangents: Any) -> tuple[Any, ...]:
    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        raise TypeError("jvp takes its primals and its tangents as tuples or lists")
    if len(primals) != len(tangents):
        raise TypeError(f"jvp was given {len(primals)} primals, but {len(tangents)} tangents")
    return (*primals, *tangents)


def _batched(spec: InputSpec | None, axis: Any) -> InputSpec | None:
    if spec is None or not isinstance(axis, int):
        return spec
    position = axis % (len(spec.shape) + 1)
    return InputSpec((*spec.shape[:position], None, *spec.shape[position:]), spec.dtype)


def _traced_derivative(
    rule: Function, f: Any, argnums: Any = 0, has_aux: Any = False, memory_limit: Any = None
) -> Any:
    options = to_plain((argnums, has_aux, memory_limit), force=True)
    return applied(rule, run_at_trace_time(_wanted, *options), f)


implements(grad)(functools.partial(_traced_derivative, derivatives.grad))
implements(value_and_grad)(functools.partial(_traced_derivative, derivatives.value_and_grad))
implements(stop_gradient)(lambda x: marks.stop_gradient(x))
implements(checkpoint)(lambda fn: applied(marks.checkpoint, None, fn))


@implements(jacobian)
def _traced_jacobian(f: Any, argnums: Any = 0, has_aux: Any = False) -> Any:
    return _traced_derivative(derivatives.jacobian, f, argnums, has_aux)


@implements(hessian)
def _traced_hessian(f: Any, argnums: Any = 0, has_aux: Any = False) -> Any:
    return _traced_jacobian(_traced_jacobian(f, argnums, has_aux), argnums, has_aux)


@implements(vjp)
def _traced_vjp(f: Any, *primals: Any, has_aux: Any = False, memory_limit: Any = None) -> Any:
    has_aux, memory_limit = to_plain((has_aux, memory_limit), force=True)
    wanted = Wanted(None, bool(has_aux), run_at_trace_time(_checked_limit, memory_limit))
    return derivatives.vjp((wanted, None), f, *primals)


@implements(jvp)
def _traced_jvp(f: Any, primals: Any, tangents: Any, has_aux: Any = False) -> Any:
    listed = (fixed_items(it) if isinstance(it, Ref) else it for it in (primals, tangents))
    return derivatives.jvp(to_plain(has_aux, force=True), f, *run_at_trace_time(_joined, *listed))


@implements(vmap)
def _traced_vmap(f: Any, in_axes: Any = 0, out_axes: Any = 0) -> Any:
    return applied(batching.vmap, (in_axes, out_axes), f)


@implements(custom_vjp)
def _traced_custom_vjp(fn: Any = None, *, backward: Any) -> Any:
    if fn is None:
        return Bound(custom_vjp, (), (("backward", backward),))
    return applied(marks.custom_vjp, None, fn, backward)


@implements(custom_root)
def _traced_custom_root(fn: Any = None, *, residual: Any) -> Any:
    if fn is None:
        return Bound(custom_root, (), (("residual", residual),))
    return applied(implicit.custom_root, None, fn, residual)

"""What rewritten source calls. On plain values, each does exactly what the statement did.

Inside a static function the tracer puts its own versions in their place.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

Result = TypeVar("Result")
Thunk: TypeAlias = Callable[[], Any]

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "is": operator.is_,
    "is not": operator.is_not,
    "in": lambda item, container: item in container,
    "not in": lambda item, container: item not in container,
}


def _run(block: Callable[..., Result], *arguments: Any) -> Result:
    try:
        return block(*arguments)
    except NameError as error:
        # What was a local of the user's function is a free variable of the block.
        raised_here = error.__traceback__ and error.__traceback__.tb_next
        if raised_here and not raised_here.tb_next and "free variable" in str(error):
            message = f"cannot access local variable {error.name!r} where it is not associated"
            raise UnboundLocalError(f"{message} with a value").with_traceback(raised_here) from None
        raise


def cond(
    pred: Any, true_fn: Callable[[], Any] | None, false_fn: Callable[[], Any] | None = None
) -> Any:
    """`true_fn() if pred else false_fn()`. A missing function gives None."""
    branch = true_fn if pred else false_fn
    return None if branch is None else _run(branch)


def while_loop(
    cond_fn: Callable[..., Any], body_fn: Callable[..., Any], loop_vars: Sequence[Any] = ()
) -> Any:
    """While `cond_fn(*loop_vars)`, replace `loop_vars` with `body_fn(*loop_vars)`.

    Returns the last values, as a list if `loop_vars` is one and else as a tuple.
    """
    values = loop_vars
    while _run(cond_fn, *values):
        values = next_loop_vars(_run(body_fn, *values), len(values))
    return list(values) if isinstance(loop_vars, list) else tuple(values)


def next_loop_vars(returned: Any, count: int) -> tuple[Any, ...]:
    if not count:
        return ()
    values = tuple(returned) if isinstance(returned, (list, tuple)) else (returned,)
    if len(values) != count:
        raise ValueError(f"body_fn returned {len(values)} values for {count} loop variables")
    return values


def for_loop(items: Iterable[Any], body: Callable[[Any], None], stop: Thunk | None = None) -> None:
    """Call `body` on each item, until `stop()` is true after a trip."""
    for item in items:
        _run(body, item)
        if stop is not None and stop():
            break


def and_(*operands: Thunk) -> Any:
    for operand in operands[:-1]:
        if not (value := _run(operand)):
            return value
    return _run(operands[-1])


def or_(*operands: Thunk) -> Any:
    for operand in operands[:-1]:
        if value := _run(operand):
            return value
    return _run(operands[-1])


def not_(operand: Any) -> bool:
    return not operand


def all_(*operands: Thunk) -> bool:
    """`and` where only the truth matters."""
    return not any_(*operands, sought=False)


def any_(*operands: Thunk, sought: bool = True) -> bool:
    """`or` where only the truth matters."""
    for operand in operands:  # noqa: SIM110 - a generator would swallow StopIteration
        if bool(_run(operand)) is sought:
            return True
    return False


def compare(left: Any, *links: tuple[str, Thunk]) -> Any:
    """A chained comparison: `a < b <= c` is `compare(a, ("<", lambda: b), ("<=", lambda: c))`."""
    (symbol, operand), *rest = links
    right = _run(operand)
    outcome = COMPARISONS[symbol](left, right)
    return outcome and compare(right, *rest) if rest else outcome

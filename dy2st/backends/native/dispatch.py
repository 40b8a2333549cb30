"""Translates guards and exits into the tables that `dispatch.c` runs."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from dy2st.backends.native.toolchain.compiler import runtime
from dy2st.program import Program, error_state, gathering, recipe, recipe_steps
from dy2st.program.guard import Guard, Path, access_function, check_function

_KINDS = (
    *("root", "item", "attribute", "lookup", "derive", "call", "is", "type", "equal", "length"),
    *("int64", "dtype", "shape", "order", "writeable", "test", "relate", "disjoint"),
)
_ORDERS = ("C", "F", None)


def dispatcher(
    served: Sequence[tuple[Any, Program, error_state.Policy | None]],
    slow: Any,
    interceptors: list[Any],
) -> Any:
    """Runs the first program whose guard holds. Any other call goes to `slow`."""
    entries = tuple(
        (
            *_entry(run, it.guard, it.exit),
            policy,
            it.supervisor and it.supervisor.refuse_if_cut_short,
        )
        for run, it, policy in served
    )
    errors = error_state.STATE, error_state.FILTERS, error_state.present
    return runtime.load().Dispatcher(entries, slow, interceptors, recipe_steps.Missing, *errors)


def _entry(program: Any, guard: Guard, leaving: recipe.Exit) -> tuple[Any, ...]:
    places = {path: 2 + k for k, path in enumerate(guard.paths)}
    places |= {p: int(p.access == "kwargs") for p in guard.paths if p.access in ("args", "kwargs")}
    steps, objects = array("i"), list[Any]()
    for kind, path, other, thing in sorted(
        _steps(guard), key=lambda step: step[0] in ("relate", "disjoint")
    ):
        number = thing if type(thing) is int and 0 <= thing < 2**31 else -1
        steps.extend(
            [_KINDS.index(kind), places[path], places[other or path], len(objects), number]
        )
        sources = (places[source] for source in path.sources)
        objects.append((thing, *sources) if kind == "call" else thing)
    inputs = array("i", (places[path] for path in guard.inputs))
    count = len(guard.paths) + 2
    return program, steps.tobytes(), tuple(objects), inputs.tobytes(), count, _exit(leaving)


def _steps(guard: Guard) -> Iterator[tuple[str, Path, Path | None, Any]]:
    for path in guard.paths:
        on_dict = path.parent is not None and type(path.parent.key) is dict
        if path.access in ("root", "item", "attribute") or (path.access == "lookup" and on_dict):
            yield path.access, path, path.parent, path.key
        elif path.access in ("call", "derived"):
            yield "call", path, None, _in_c(path.key)
        elif path.parent is not None:
            yield "derive", path, path.parent, access_function(path)
        for check, wanted in path.checks:
            if path.access == "kwargs":  # None, if a call has no keywords
                yield "length", path, None, len(wanted)
                if not wanted:
                    continue
            if isinstance(wanted, Path):
                yield (
                    check if check == "disjoint" else "relate",
                    path,
                    wanted,
                    check_function(check),
                )
            elif check == "shape":
                yield check, path, None, np.array(wanted, np.intp).tobytes()
            elif check in _KINDS:
                yield check, path, None, _ORDERS.index(wanted) if check == "order" else wanted
            else:
                yield "test", path, None, check_function(check, wanted)


def _in_c(function: Any) -> Any:
    if isinstance(function, partial):
        return partial(_in_c(function.func), *function.args, **function.keywords)
    has_twin = function is gathering.classes_of or function is gathering.numbers
    return partial(getattr(runtime.load(), function.__name__), function) if has_twin else function


def _exit(leaving: recipe.Exit) -> Any:
    """A result made of tuples and graph values is built in C, and any other by its recipe."""
    others: list[recipe.Recipe] = []

    def plain(part: recipe.Recipe) -> Any:
        if isinstance(part, recipe.Shared):
            return plain(part.recipe)
        if isinstance(part, recipe.Apply) and part.function is recipe_steps.as_tuple:
            return tuple(map(plain, part.arguments))
        return part.position if isinstance(part, recipe.Leaf) else others.append(part)

    positions = plain(leaving.result)
    quicker = {recipe_steps.as_view: runtime.load().view, np.reshape: np.ndarray.reshape}
    return leaving.compiled(quicker) if leaving.stores or others else positions

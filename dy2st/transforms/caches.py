"""Gives a `cached_property` that an earlier call has filled the slopes that it had in that call."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dy2st.autodiff.activity import active_values
from dy2st.errors import ConversionError
from dy2st.graph.ir import Block, Value
from dy2st.graph.ops.conditions import shape_of
from dy2st.graph.ops.control import Refusal, as_test, check
from dy2st.graph.ops.elementwise import absolute, cast, equal, isfinite, where
from dy2st.graph.ops.models import sloped_like
from dy2st.graph.ops.reductions import everywhere, reduce
from dy2st.program.recipe import needs_python
from dy2st.trace.calls import call
from dy2st.trace.control.branches import run_arm
from dy2st.trace.python.objects import class_attribute, is_instance
from dy2st.trace.state import UNDEFINED, current, user_location
from dy2st.trace.values.kinds import Ref
from dy2st.transforms import trees


def with_linked_caches(arguments: Sequence[Any], inputs: list[Value]) -> list[Value]:
    """The inputs, of which those that a cache holds take their slopes from the others."""

    def container(original: Ref, content: Any) -> Ref:
        if not is_instance(original):
            return original.like(content)
        names = [
            n for n in content if isinstance(class_attribute(original.cls, n), cached_property)
        ]
        linked = dict(content)
        for name in names:
            bare = {key: item for key, item in content.items() if key not in names}
            linked[name] = _linked(content[name], original.like(bare), name, inputs)
        return original.like(linked)

    copy = trees.map_leaves(lambda leaf, _: leaf, trees.filled(arguments, inputs), "", container)
    return list(map(trees.read, trees.inexact_leaves(copy)))


def _linked(cached: Any, instance: Ref, name: str, inputs: list[Value]) -> Any:
    """Runs the property again on a copy of its instance. Whatever that writes is taken back."""
    if not (held := list(map(trees.read, trees.inexact_leaves(cached)))):
        return cached

    def computed() -> tuple[Value, ...]:
        return tuple(map(trees.read, trees.inexact_leaves(call(getattr, instance, name))))

    arm = run_arm(block := Block(), computed)
    fresh = () if arm.outcome is None or arm.outcome[0] is UNDEFINED else arm.outcome[0]
    so_far = Block(nodes=[*current().builder.block.nodes, *block.nodes])  # they share nodes
    if not active_values(so_far, inputs, fresh):
        return cached
    fix = f"`del` the attribute `{name}` before the call, or make it a plain `property`."
    if any(map(needs_python, block.walk())):
        reason = f"The cached `{name}` cannot be differentiated without calling Python again."
        raise ConversionError(reason, fix, user_location())
    stale = Refusal(
        f"The cached `{name}` is out of date, so it has no slopes.", fix, user_location()
    )
    if [value.rank for value in held] != [value.rank for value in fresh]:
        raise stale()
    current().builder.splice(block)
    return trees.filled(cached, [_checked(*pair, stale) for pair in zip(held, fresh)])


def _checked(old: Value, new: Value, stale: Refusal) -> Value:
    """Plain Python may have filled the cache, so the two agree only up to rounding."""
    for sizes in zip(shape_of(old), shape_of(new)):
        check(equal(*sizes), error=stale, implicit=True)
    new = cast(trees.with_shape(new, old), old.dtype, old.type.python)
    size = reduce(where(isfinite(old), absolute(old), 0), kind="add", axes=tuple(range(old.rank)))
    differs = absolute(new - old) > size * float(np.finfo(old.dtype).eps) ** 0.75
    check(as_test(everywhere(equal(differs, False))), error=stale, implicit=True)
    return sloped_like(old, new)

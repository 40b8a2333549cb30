"""Changes the loops of a nest, and not what it computes."""

from __future__ import annotations

from dataclasses import replace

from dy2st.backends.native.loops.expressions import (
    ONE,
    ZERO,
    Counter,
    Given,
    Index,
    computed,
    counter,
)
from dy2st.backends.native.loops.nests import Nest
from dy2st.graph import dims

SHORT = 8
"""A shorter loop is unrolled, not vectorised."""
TILE = 64
"""A loop that crosses cache lines goes this far at a time, so that they stay for the next row."""


def collapsed(nest: Nest) -> tuple[Nest, Index]:
    """With one loop for each two that go through every array as one would.

    Also gives how many of the new nest's rows stand for one of the old.
    """
    scale = ONE
    for depth in reversed(range(len(nest.counters) - 1)):
        *before, outer, inner = nest.counters[: depth + 2]
        indices = (scalar for scalar in nest.scalars if isinstance(scalar, Index))
        if all(_continues(index, outer, inner) for index in indices):
            joint = counter(outer.extent * inner.extent)
            counters = (*before, joint, *nest.counters[depth + 2 :])
            nest = nest.substituted({outer: ZERO, inner: Index.of(joint)}, counters=counters)
            scale = scale if before else inner.extent
    return nest, scale


def _continues(index: Index, outer: Counter, inner: Counter) -> bool:
    """An atom that holds an index of its own is left to the test of that one."""
    direct = Index(term for term in index.terms.items() if outer in term[0] or inner in term[0])
    large, small = direct.stride(outer), direct.stride(inner)
    return large is not None and small is not None and large.dim == (small * inner.extent).dim


def interchanged(nest: Nest) -> Nest:
    """With the loop innermost that steps through most arrays one element at a time."""
    if len(nest.counters) < 2 or nest.may_collide or any(r.is_ordered for r in nest.reductions):
        return nest

    def jumps(candidate: Counter) -> int:
        strides = ((position.stride(candidate), writes) for _, position, writes in nest.accesses())
        return sum(1 + writes for s, writes in strides if s is None or not _is_near(s))

    long = [c for c in nest.counters[:-1] if c.extent.most >= SHORT]
    best = min([nest.counters[-1], *reversed(long)], key=jumps)
    return replace(nest, counters=(*(c for c in nest.counters if c is not best), best))


def _is_near(stride: Index) -> bool:
    return dims.least(stride.dim) >= -1 and stride.most <= 1


def crosses_lines(nest: Nest) -> bool:
    """Whether the innermost loop takes one element of a cache line, and an outer one the next."""
    *outer, inner = nest.counters
    return inner.extent.most > 2 * TILE and any(
        (stride := position.stride(inner)) is not None
        and stride.most >= SHORT
        and any(position.stride(other) == ONE for other in outer)
        for _, position, _ in nest.accesses()
    )


def broadcast_steps(nest: Nest) -> list[Given]:
    """The steps that are 1, except where an operand turns out to broadcast at run time."""
    strides = (position.stride(c) for _, position, _ in nest.accesses() for c in nest.counters[-1:])
    atoms = (atom for stride in strides if stride is not None for atom in stride.operands)
    return [
        atom
        for atom in dict.fromkeys(atoms)
        if isinstance(atom, Given) and (dims.least(atom.dim), dims.greatest(atom.dim)) == (0, 1)
    ]


def shortened(nest: Nest, most: int) -> Nest:
    """A nest of one loop, for where that is known to have no more trips than this."""
    (old,) = nest.counters
    new = counter(computed("minimum", old.extent, most))
    return nest.substituted({old: Index.of(new)}, counters=(new,))

"""The backward pass of `to_torch`. This module is plain Python, traced as a user's would be."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dy2st.transforms import grad


def leaves(tree: Any) -> list[Any]:
    """What nested tuples, lists and dicts hold."""
    if isinstance(tree, dict):
        return leaves(list(tree.values()))
    if isinstance(tree, (tuple, list)):
        return [leaf for item in tree for leaf in leaves(item)]
    return [tree]


def with_leaves(tree: Any, new: list[Any]) -> Any:
    """A tree of the same structure, which takes its leaves off the front of a list."""
    if isinstance(tree, dict):
        return {key: with_leaves(item, new) for key, item in tree.items()}
    if not isinstance(tree, (tuple, list)):
        return new.pop(0)
    items = [with_leaves(item, new) for item in tree]
    if hasattr(tree, "_fields"):
        return type(tree)(*items)
    return tuple(items) if isinstance(tree, tuple) else items


def pullback(
    function: Callable[..., Any], call: Any, wanted: list[bool], cotangents: list[Any]
) -> list[Any]:
    """The gradient for each wanted leaf of `call`, which is `(args, kwargs)`.

    There is a cotangent, or None, for each leaf of the result. Complex ones are conjugated on the
    way in and out, which turns our convention into PyTorch's.
    """

    def weighted_sum(chosen: list[Any]) -> Any:
        rest = list(chosen)
        mixed = [rest.pop(0) if flag else leaf for leaf, flag in zip(leaves(call), wanted)]
        args, kwargs = with_leaves(call, mixed)
        total = 0.0
        for result, cotangent in zip(leaves(function(*args, **kwargs)), cotangents):
            if cotangent is not None:
                total = total + np.sum(np.real(result * np.conj(cotangent)))
        return total

    chosen = [leaf for leaf, flag in zip(leaves(call), wanted) if flag]
    return [np.conj(part) for part in grad(weighted_sum)(chosen)]

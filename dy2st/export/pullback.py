"""The two passes of `to_torch`. This module is plain Python, traced as a user's would be.

`call` is `(args, kwargs)`, and `wanted` says which of its leaves need a gradient. There is a
cotangent, or None, for each leaf of the result. Complex ones are conjugated on the way in and out,
which turns our convention into PyTorch's.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dy2st.support.trees import leaves_of, with_leaves
from dy2st.transforms import grad, vjp

TRACED = True


def forward(function: Callable[..., Any], call: Any, wanted: list[bool]) -> tuple[Any, Any]:
    """The result, and the pullback of its leaves."""

    def leaves_and_result(chosen: list[Any]) -> tuple[list[Any], Any]:
        result = _call_with(function, call, wanted, chosen)
        return leaves_of(result), result

    _, back, result = vjp(leaves_and_result, _chosen(call, wanted), has_aux=True)
    return result, back


def backward(back: Callable[..., Any], cotangents: list[Any]) -> list[Any]:
    """The gradient for each wanted leaf, from what `forward` has saved."""
    (gradients,) = back([None if part is None else np.conj(part) for part in cotangents])
    return [np.conj(part) for part in gradients]


def pullback(
    function: Callable[..., Any], call: Any, wanted: list[bool], cotangents: list[Any]
) -> list[Any]:
    """The same gradients as a function of the arguments, so that they have gradients too."""

    def weighted_sum(chosen: list[Any]) -> Any:
        results, total = leaves_of(_call_with(function, call, wanted, chosen)), 0.0
        for result, cotangent in zip(results, cotangents):
            if cotangent is not None:
                total = total + np.sum(np.real(result * np.conj(cotangent)))
        return total

    return [np.conj(part) for part in grad(weighted_sum)(_chosen(call, wanted))]


def _chosen(call: Any, wanted: list[bool]) -> list[Any]:
    return [leaf for leaf, flag in zip(leaves_of(call), wanted) if flag]


def _call_with(function: Any, call: Any, wanted: list[bool], chosen: list[Any]) -> Any:
    rest = list(chosen)
    mixed = [rest.pop(0) if flag else leaf for leaf, flag in zip(leaves_of(call), wanted)]
    args, kwargs = with_leaves(call, mixed)
    return function(*args, **kwargs)

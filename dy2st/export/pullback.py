"""The backward pass of `to_torch`. This module is plain Python, traced as a user's would be."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dy2st.support.trees import leaves_of, with_leaves
from dy2st.transforms import grad

TRACED = True


def pullback(
    function: Callable[..., Any], call: Any, wanted: list[bool], cotangents: list[Any]
) -> list[Any]:
    """The gradient for each wanted leaf of `call`, which is `(args, kwargs)`.

    There is a cotangent, or None, for each leaf of the result. Complex ones are conjugated on the
    way in and out, which turns our convention into PyTorch's.
    """

    def weighted_sum(chosen: list[Any]) -> Any:
        rest = list(chosen)
        mixed = [rest.pop(0) if flag else leaf for leaf, flag in zip(leaves_of(call), wanted)]
        args, kwargs = with_leaves(call, mixed)
        total = 0.0
        for result, cotangent in zip(leaves_of(function(*args, **kwargs)), cotangents):
            if cotangent is not None:
                total = total + np.sum(np.real(result * np.conj(cotangent)))
        return total

    chosen = [leaf for leaf, flag in zip(leaves_of(call), wanted) if flag]
    return [np.conj(part) for part in grad(weighted_sum)(chosen)]

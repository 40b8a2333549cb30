"""Raises a failed check's exception from code that JAX may have compiled."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer
from jax.custom_batching import custom_vmap

from dy2st.export.failures import Failure


def unless_failed(number: Any, failures: Sequence[Failure], values: list[Any]) -> list[Any]:
    """The values, and their derivatives, depend on the test, so that JAX cannot drop it."""

    def stop(number: Any) -> np.bool:
        if number:
            cls, message = failures[int(number) - 1]
            raise cls(message)
        return np.True_

    def stop_later() -> Any:
        return jax.pure_callback(stop, jax.ShapeDtypeStruct((), bool), number)

    if not isinstance(number, Tracer):
        stop(number)
        return values
    number = _one_for_the_batch(jax.lax.stop_gradient(number))
    passed = jax.lax.cond(number == 0, lambda: True, stop_later)
    # The other side is no constant, or XLA would drop the choice for a value that equals it.
    return jax.tree.map(lambda value: jnp.where(passed, value, passed.astype(value.dtype)), values)


@custom_vmap
def _one_for_the_batch(number: Any) -> Any:
    """So that a `cond` on it stays one under `jax.vmap`, and good runs never call Python."""
    return number


@_one_for_the_batch.def_vmap
def _(size: int, is_batched: Any, numbers: Any) -> tuple[Any, bool]:
    return _one_for_the_batch(numbers.max(initial=0)), False

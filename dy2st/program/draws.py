"""A random draw: a call to Python that a back end may know how to make without Python."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Draw:
    """The action of a host node: `owner.method(generator, *parameters, shape, *options)`.

    Its operands are the generator, `rank` sizes, and the parameters. Those are valid, and each is a
    scalar or has the whole shape.
    """

    owner: type
    method: str
    rank: int = 0
    options: tuple[tuple[str, Any], ...] = ()

    def __call__(self, generator: Any, *operands: Any) -> tuple[Any]:
        shape = [operands[: self.rank]] if self.rank else []
        method = getattr(self.owner, self.method)
        return (method(generator, *operands[self.rank :], *shape, **dict(self.options)),)

    def __repr__(self) -> str:
        return self.method


def rehearse(owner: Any, method: str, args: Any, kwargs: dict[str, Any]) -> tuple[()]:
    """Raise what a draw with these arguments would raise, without touching its stream."""
    getattr(owner, method)(owner(np.random.PCG64(0)), *args, **kwargs)
    return ()

"""Objects that are made only if Python needs them, and refusals that wait for the data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from dy2st.library.feeding import run_as_python
from dy2st.program import recipe_steps
from dy2st.trace.control.branches import refuse_unless
from dy2st.trace.python.objects import HasAttributes, class_attribute
from dy2st.trace.python.truth import truth
from dy2st.trace.stand_ins import stand_in_for
from dy2st.trace.state import UNBOUND
from dy2st.trace.values.kinds import Bound, Deferred, implements, unsupported


def deferred(
    cls: type, attributes: dict[str, Any], maker: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """`maker(*args, **kwargs)`, which is a `cls` with these attributes, and is never changed."""
    return maker(*args, **kwargs)


@dataclass(frozen=True, eq=False)
class Unmade(Deferred, HasAttributes):
    attributes: dict[str, Any]

    def look_up(self, name: str) -> Any:
        if name in self.attributes:
            return self.attributes[name]
        if (found := class_attribute(self.cls, name)) is UNBOUND:
            return UNBOUND
        if not callable(found):
            unsupported(f"`{name}` of a {self.cls.__name__} that the function makes")
        return Bound(found, (self if stand_in_for(found) else self.made(),))

    def made(self) -> Any:
        maker, args, kwargs = self.args
        return run_as_python(maker, *args, **kwargs)


@implements(deferred, takes_choices=True)
def _deferred(cls: type, attributes: Any, maker: Any, /, *args: Any, **kwargs: Any) -> Any:
    return Unmade(cls, recipe_steps.invoke, (maker, args, kwargs), attributes.get())


def insist(condition: Any, reason: str) -> None:
    """Refuse the calls for which this does not hold."""
    if not condition:
        raise NotImplementedError(reason)


@implements(insist)
def _insist(condition: Any, reason: str) -> None:
    refuse_unless(truth(condition), reason, "call it through dy2st.host_call.")

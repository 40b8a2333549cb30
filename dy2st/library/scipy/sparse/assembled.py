"""A sparse matrix that the graph has made.

It has SciPy's elements but not always SciPy's storage: an entry that happens to be zero stays,
for its slope. If the program could tell, the trace starts again and leaves all assembly to SciPy.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from inspect import getattr_static, isfunction
from typing import Any, NoReturn

from scipy import sparse

from dy2st.errors import Location
from dy2st.library.numpy.operands import flag
from dy2st.library.numpy.sharing import is_same_array
from dy2st.library.scipy.tracing import HandOverInOrder
from dy2st.program import Note
from dy2st.trace.calls import call
from dy2st.trace.discoveries import Discovery, TraceTwins
from dy2st.trace.exits import Rebuildable, RecipeWriter
from dy2st.trace.python.objects import HasSpecialMethods
from dy2st.trace.stand_ins import stand_in_for
from dy2st.trace.state import UNBOUND, Retrace, current, user_location
from dy2st.trace.values.kinds import Bound, Opaque, implements


@dataclass(frozen=True)
class SeesStorage(Discovery):
    """The program reads how a sparse matrix that it has made is stored, or hands it to Python."""

    at: Location | None = field(compare=False)

    def note(self) -> Note:
        text = "a sparse matrix is needed as SciPy stores it, so SciPy assembles them all"
        return Note(self.at, "callback", text)


def _leave_to_scipy() -> NoReturn:
    current().remember(SeesStorage(user_location()))
    raise Retrace


@dataclass(frozen=True, eq=False)
class Assembled(HasSpecialMethods, Rebuildable):
    cls: type
    shape: tuple[Any, Any]
    storage: tuple[Any, ...]
    is_exact: bool
    """Whether it has the very entries that SciPy's has, in their order."""

    def answers_for(self, name: str) -> bool:
        return isfunction(getattr_static(self.cls, name, None))

    def look_up(self, name: str) -> Any:
        found = getattr_static(self.cls, name, UNBOUND)
        if name == "shape":
            return self.shape
        if name == "dtype" and found is not UNBOUND:
            return self.storage[2].dtype
        if name in ("format", "ndim") and found is not UNBOUND:
            return getattr(self.cls((1, 1)), name)
        if name in ("data", "nnz") and flag(self.is_exact) and self.storage[0] != "dia":
            return self.storage[2] if name == "data" else call(len, self.storage[2])
        if name == "T" and found is not UNBOUND:
            return call(self.look_up("transpose"))
        return Bound(found, (self,)) if stand_in_for(found) else _leave_to_scipy()

    def assign(self, name: str, value: Any) -> None:
        """`A.data *= 2` ends by storing the array that was there."""
        if name != "data" or not is_same_array(self.look_up(name), value):
            _leave_to_scipy()

    def as_recipe(self, writer: RecipeWriter) -> NoReturn:
        _leave_to_scipy()


def assembled(cls: type, shape: Any, storage: tuple[Any, ...], is_exact: bool = False) -> Any:
    raise NotImplementedError  # outside a graph, SciPy does it


@implements(assembled)
def _assembled(cls: type, shape: Any, storage: Any, is_exact: bool = False) -> Assembled:
    if current().knows(SeesStorage(None)):
        raise HandOverInOrder
    return Assembled(cls, shape, storage, is_exact)


def is_exact(matrix: Any) -> bool:
    return True


@implements(is_exact)
def _is_exact(matrix: Any) -> bool:
    return not isinstance(matrix, Assembled) or flag(matrix.is_exact)


def own_storage(matrix: Any) -> Any:
    """None for a matrix of SciPy's."""
    return None


@implements(own_storage)
def _own_storage(matrix: Any) -> tuple[Any, ...] | None:
    return matrix.storage if isinstance(matrix, Assembled) else None


def is_worth_reading(thing: Any) -> bool:
    """The arrays of an object that SciPy makes in mid-graph each cost a call back."""
    return True


@implements(is_worth_reading)
def _is_worth_reading(thing: Any) -> bool:
    trace = current()
    if not isinstance(thing, Opaque) or trace.outside.source_of(thing.value):
        return True
    trace.could_use_twins = True
    return trace.knows(TraceTwins())


@implements(sparse.csr_array.shape, sparse.csr_matrix.shape)
def _shape(matrix: Any) -> Any:
    """Unlike the property, the attribute behind it is known not to read the data."""
    return call(getattr, matrix, "_shape")

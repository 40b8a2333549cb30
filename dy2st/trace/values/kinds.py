"""Trace-time values. Whatever is not one of these is a plain, immutable Python object."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import MethodType
from typing import Any, NoReturn
from weakref import WeakSet

import numpy as np

from dy2st.errors import HOST_CALL, ConversionError, integer_overflow
from dy2st.graph import dims
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.elementwise import cast
from dy2st.graph.ops.views import Window
from dy2st.graph.types import DTYPES, PYTHON_DTYPES, ArrayType, type_of
from dy2st.trace.state import (
    UNDEFINED,
    Box,
    NeedsSplit,
    Raised,
    Untracked,
    refuse,
    user_location,
)
from dy2st.trace.values.facts import options_of

MAX_RANK = 64


IMPLEMENTATIONS: dict[Any, Callable[..., Any]] = {}
"""What stands in for each library function, method and operator while tracing."""
TAKE_CHOICES: WeakSet[Callable[..., Any]] = WeakSet()


def implements(*originals: Any, takes_choices: bool = False) -> Callable[[Any], Any]:
    """Register a stand-in. Unless it takes Choices, a call splits on those among its arguments."""

    def register(function: Any) -> Any:
        IMPLEMENTATIONS.update(dict.fromkeys(originals, function))
        if takes_choices:
            TAKE_CHOICES.add(function)
        return function

    return register


def _operator(function: Any, reflected: bool = False) -> Callable[..., Any]:
    return lambda *operands: IMPLEMENTATIONS[function](*operands[:: -1 if reflected else 1])


class Variable:
    """A number or array in the graph.

    Its operators and NumPy's dispatch serve the tracer's own code, so `==` is left as identity.
    """

    dtype: np.dtype
    born: int

    def read(self) -> Value:
        raise NotImplementedError

    def __bool__(self) -> bool:
        raise TypeError("a value that depends on the data was needed while tracing")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        if method == "__call__":
            return IMPLEMENTATIONS[ufunc](*args, **kwargs)
        return IMPLEMENTATIONS[getattr(np.ufunc, method)](ufunc, *args, **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return IMPLEMENTATIONS[function](*args, **kwargs)

    __add__, __radd__ = _operator(operator.add), _operator(operator.add, True)
    __sub__, __rsub__ = _operator(operator.sub), _operator(operator.sub, True)
    __mul__, __rmul__ = _operator(operator.mul), _operator(operator.mul, True)
    __truediv__, __rtruediv__ = _operator(operator.truediv), _operator(operator.truediv, True)
    __floordiv__, __rfloordiv__ = _operator(operator.floordiv), _operator(operator.floordiv, True)
    __mod__, __rmod__ = _operator(operator.mod), _operator(operator.mod, True)
    __pow__, __rpow__ = _operator(operator.pow), _operator(operator.pow, True)
    __and__, __rand__ = _operator(operator.and_), _operator(operator.and_, True)
    __or__, __ror__ = _operator(operator.or_), _operator(operator.or_, True)
    __lt__, __le__ = _operator(operator.lt), _operator(operator.le)
    __gt__, __ge__ = _operator(operator.gt), _operator(operator.ge)
    __neg__, __invert__ = _operator(operator.neg), _operator(operator.invert)
    __matmul__, __abs__ = _operator(operator.matmul), _operator(abs)
    __getitem__, __setitem__ = _operator(operator.getitem), _operator(operator.setitem)
    __iter__ = None


class Scalar(Variable):
    """A built-in number or a NumPy scalar."""

    shape, ndim = (), 0

    def __init__(self, value: Value) -> None:
        self.value, self.dtype, self.born = value, value.dtype, value.born

    def read(self) -> Value:
        return self.value


class Buffer(Box):
    """An array's memory. Its content is the newest SSA version, always in C order."""

    def __init__(self, value: Value, order: str | None = "C", writeable: bool = True) -> None:
        super().__init__(value, (user_location(), value.dtype, value.rank))
        self.type, self.order = value.type, order
        """How NumPy would have laid it out: "C", "F", or None for anything else."""
        self.writeable = writeable
        self.as_it_came: Value | None = None
        """For an outside array that is stored back: a copy, to tell which elements changed."""
        self.pieces: tuple[Any, Any] | None = None
        """For outside arrays that were concatenated: the ways to them, and to where each starts."""
        self.viewed: Box | None = None
        """For a copy in place of a view of an array made inside: holds how to make that view."""

    read = Box.get

    def write(self, value: Value) -> None:
        self.mutate(value)


@dataclass(frozen=True, eq=False)
class Reshaped:
    """A view that no window describes: the elements of `parent` in another shape."""

    parent: Array
    shape: tuple[Value, ...]

    def read(self) -> Value:
        return views.reshape(self.parent.read(), *self.shape)

    def write(self, value: Value) -> None:
        self.parent.write(views.reshape(value, *self.parent.window.shape))


class Array(Variable):
    """A handle on an array: a window onto a buffer, whose writes every other view sees."""

    def __init__(self, source: Buffer | Reshaped, window: Window, writeable: bool = True) -> None:
        if len(window.shape) > MAX_RANK:
            refuse(f"An array has more than {MAX_RANK} dimensions, which NumPy does not allow.")
        self.source, self.window, self.born = source, window, next(dims.clock)
        self.buffer: Buffer = source if isinstance(source, Buffer) else source.parent.buffer
        self.dtype, self.writeable = self.buffer.type.dtype, writeable
        self.is_whole = False
        """Whether this is the array that owns the buffer, rather than a view."""
        self.is_merged = False
        """Whether a merge made this handle, so that it may be an older one."""

    @staticmethod
    def holding(value: Value, order: str | None = "C", writeable: bool = True) -> Array:
        value = cast(value, value.dtype)
        array = Array(
            Buffer(value, order if value.rank > 1 else "C", writeable), views.whole(value)
        )
        array.is_whole = True
        return array

    @staticmethod
    def standing_in(value: Value, order: str | None, writeable: bool = True) -> Array:
        """A copy in place of another array, which may have gaps even if it has only one axis."""
        array = Array.holding(value, order, writeable)
        array.buffer.order = order if value.rank else "C"
        return array

    @property
    def ndim(self) -> int:
        return len(self.window.shape)

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(map(wrap, self.window.shape))

    @property
    def is_writeable(self) -> bool:
        return self.writeable and self.buffer.writeable

    def view(self, window: Window, writeable: bool = True) -> Array:
        return Array(self.source, self.window.then(window), self.writeable and writeable)

    def read(self) -> Value:
        return views.read(self.source.read(), self.window)

    def write(self, value: Value) -> None:
        """Store a value of this dtype, whose shape broadcasts to this one's."""
        if not self.is_writeable:
            fail(ValueError, "assignment destination is read-only")
        self.source.write(views.write(self.source.read(), self.window, cast(value, self.dtype)))


class Ref(Box):
    """A list, set, deque, dict or instance. Its content is `Items`, `Rows`, `Entries` or a dict."""

    maxlen: int | None = None

    def __init__(self, cls: type, content: Any) -> None:
        super().__init__(content, (user_location(), cls))
        self.cls = cls

    def get(self) -> Any:
        return pick(super().get())

    def like(self, content: Any) -> Ref:
        """Another object of the same kind."""
        made = Ref(self.cls, content)
        made.maxlen = self.maxlen
        return made


class Growing:
    """The content of a list or deque whose length depends on the data."""

    born: int


@dataclass(frozen=True, eq=False)
class Items:
    """The content of a list or deque whose length is a constant."""

    items: tuple[Any, ...]

    @property
    def size(self) -> int:
        return len(self.items)

    def examples(self) -> tuple[Any, ...]:
        return self.items


@dataclass(frozen=True, eq=False)
class Choice:
    """One of a few values that no single type covers. The tag is the position of the true one."""

    tag: Value
    options: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Lifted(Choice):
    """A Choice of numbers, with the true one in their promoted type too. Most uses need no more."""

    promoted: Any

    @property
    def dtype(self) -> np.dtype:
        return number_type(self.promoted).dtype


@dataclass(frozen=True, eq=False)
class Opaque:
    """An object that exists only at run time, such as a random generator."""

    value: Value
    cls: type


class Composite:
    """An immutable dataclass whose fields are trace-time values, and merge one by one."""

    cls: Any
    """The class that the program sees."""


@dataclass(frozen=True, eq=False)
class Deferred(Composite):
    """`function(*args)`, left until something outside needs it: a string or an exception."""

    cls: type
    function: Any
    args: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Bound(Composite):
    """A bound method, or a `functools.partial`."""

    function: Any
    args: tuple[Any, ...]
    keywords: tuple[tuple[str, Any], ...] = ()
    cls = MethodType


@dataclass(frozen=True, eq=False)
class FunctionLike(Bound):
    """Unlike a method or a partial, it binds an instance when a class holds it."""


class DictBacked(Composite):
    """A mapping that keeps its entries in a plain dict."""

    table: Ref


def table_of(value: Any) -> Any:
    return value.table if isinstance(value, DictBacked) else value


class Lazy:
    """An outside value that nothing has looked at yet, so that the guard need not either."""

    def __init__(self, lift: Callable[[], Any], path: Any) -> None:
        self.lift, self.path = lift, path
        self.lifted: list[Any] = []


def resolve(value: Any) -> Any:
    if not isinstance(value, Lazy):
        return value
    value.lifted = value.lifted or [value.lift()]
    return value.lifted[0]


def wrap(value: Value) -> Any:
    """The trace-time value for a new graph value. A constant scalar is simply itself."""
    if value.shape:
        return Array.holding(value)
    return value.data if isinstance(value, Constant) else Scalar(value)


def is_number(value: Any) -> bool:
    if isinstance(value, np.generic):
        return value.dtype in DTYPES
    return isinstance(value, Scalar) or type(value) in PYTHON_DTYPES


def number_value(number: Any) -> Value:
    if isinstance(number, Scalar):
        return number.value
    if type(number) is int and not dims.INT_MIN <= number <= dims.INT_MAX:
        raise integer_overflow(user_location())
    return Constant(number)


def number_type(number: Any) -> ArrayType:
    return number.value.type if isinstance(number, Scalar) else type_of(number)


def class_of(value: Any) -> type:
    value = pick(value)
    if isinstance(value, Variable):
        return value.value.type.scalar_class if isinstance(value, Scalar) else np.ndarray
    return value.cls if isinstance(value, Box | Opaque | Composite) else type(value)


def alternatives(value: Any, undefined_too: bool = False) -> list[tuple[int, Any]]:
    """The options of a Choice that this path has not ruled out, with their tags.

    To use a value at all rules out that it is undefined.
    """
    tags = options_of(value.tag) or range(len(value.options))
    found = [(tag, value.options[tag]) for tag in tags if 0 <= tag < len(value.options)]
    return [pair for pair in found if undefined_too or pair[1] is not UNDEFINED] or found


def possibilities(value: Any) -> list[Any]:
    return [option for _, option in alternatives(value)] if isinstance(value, Choice) else [value]


def promoted(value: Any) -> Any:
    return value.promoted if isinstance(value := narrow(value), Lifted) else value


def narrow(value: Any) -> Any:
    value = resolve(value)
    if isinstance(value, Untracked):
        value.read()
    if isinstance(value, Choice) and len(options := alternatives(value)) == 1:
        return narrow(options[0][1])
    return value


def pick(value: Any) -> Any:
    """The value itself, never a Choice: the operation under way is split if need be."""
    value = narrow(value)
    if isinstance(value, Choice):
        raise NeedsSplit(lambda: value.tag, [tag for tag, _ in alternatives(value)])
    return value


def exception(cls: type[BaseException], *args: Any) -> Deferred:
    return Deferred(cls, cls, args)


def fail(cls: type[BaseException], *args: Any) -> NoReturn:
    """Raise an exception in the traced program."""
    raise Raised(exception(cls, *args))


def run_at_trace_time(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a pure function on plain values. Its exceptions are the traced program's."""
    try:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)
    except (RecursionError, MemoryError):
        raise
    except Exception as error:
        fail(type(error), *error.args)


def message(template: str, *parts: Any) -> Any:
    """A string with run-time numbers in it, for an error."""
    return Deferred(
        str, str.format, (template, *(wrap(p) if isinstance(p, Value) else p for p in parts))
    )


def new_list(items: Iterable[Any]) -> Ref:
    return Ref(list, Items(tuple(items)))


def new_dict(entries: dict[Any, Any]) -> Ref:
    return Ref(dict, entries)


def describe(value: Any) -> str:
    """A value's type, in the user's terms."""
    if isinstance(value, Choice):
        return " or ".join(describe(option) for option in value.options if option is not UNDEFINED)
    if isinstance(value, Array):
        return f"{value.dtype}[{', '.join(map(repr, value.window.dims))}]"
    if is_number(value) or isinstance(value, Ref | Opaque | Composite):
        return class_of(value).__name__
    return repr(value) if value is None or isinstance(value, str) else type(value).__name__


def unsupported(what: str, fix: str = "", cls: type[ConversionError] = ConversionError) -> NoReturn:
    refuse(
        f"{what} cannot be converted.",
        fix or HOST_CALL,
        cls=cls,
    )

"""Pure library functions with no stand-in, which are called back in Python at run time.

A rehearsal on made-up arguments shows the outline of the result: its containers, dtypes and ranks.
Sizes stay unknown. Every real call is checked against that outline, so a wrong guess is a refusal.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dy2st import recipe
from dy2st.errors import ConversionError, Location
from dy2st.graph import dims
from dy2st.graph.ir import Constant, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.elementwise import cast
from dy2st.graph.types import DTYPES, PYTHON_DTYPES, ArrayType
from dy2st.settings import no_warnings
from dy2st.trace.branches import branch
from dy2st.trace.calls import FALLBACKS
from dy2st.trace.concrete import freeze
from dy2st.trace.effects import call_library
from dy2st.trace.exits import RecipeWriter, snapshot
from dy2st.trace.memory_order import order_of
from dy2st.trace.numpy_api.operands import joint_sizes, perhaps_view, value_of
from dy2st.trace.numpy_api.twins import numpy_source, twin_or
from dy2st.trace.purity import is_pure, name_of
from dy2st.trace.python_api.truth import truth
from dy2st.trace.state import Retrace, Unreachable, current, user_location
from dy2st.trace.values import Array, Deferred, natively, new_list, unsupported, wrap

_MODULES = (
    *("numpy.linalg", "numpy.fft", "numpy.polynomial", "numpy.lib.scimath"),
    "numpy.lib._scimath_impl",  # its name in NumPy 2.1
    *("scipy.special", "scipy.linalg", "scipy.fft", "scipy.signal", "scipy.ndimage"),
)
_EXACT_MODULES = ("numpy", "numpy.lib.stride_tricks")
_IMPURE = """
    as_strided byte_bounds clarkson_woodruff_transform from_dlpack frombuffer fromfile fromregex
    genfromtxt info isfortran load loadtxt may_share_memory nested_iters printoptions require
    shares_memory
""".split()
_IMPURE_PREFIXES = ("set_", "seterr", "setbuf", "get", "save", "show_", "register_")
_METHODS = "argpartition partition".split()
_WRITE_FIRST = {np.ndarray.partition, np.ndarray.sort, np.ndarray.put, np.ndarray.fill}
_WRITE_FIRST |= {np.put, np.place, np.putmask, np.put_along_axis, np.fill_diagonal, np.copyto}
_REAL_OR_COMPLEX = {np.roots, np.emath.sqrt, np.emath.log}
_FIX = "call it through dy2st.host_call, and state what it returns."


def can_call_back(function: Any) -> bool:
    if isinstance(function, np.ufunc) or getattr(function, "__objclass__", None) is np.ufunc:
        return True
    name, module = getattr(function, "__name__", ""), getattr(function, "__module__", None) or ""
    if getattr(function, "__objclass__", None) is np.ndarray:
        return name in _METHODS
    if isinstance(function, type) or name in _IMPURE or name.startswith(_IMPURE_PREFIXES):
        return False
    is_method = "." in getattr(function, "__qualname__", "")
    return (module in _EXACT_MODULES or module.startswith(_MODULES)) and not is_method


@dataclass(frozen=True)
class Leaf:
    cls: type
    dtype: np.dtype
    rank: int
    is_view: bool

    def __str__(self) -> str:
        kind = "view" if self.is_view else "array"
        return (
            f"a {self.rank}-d {self.dtype} {kind}" if self.cls is np.ndarray else self.cls.__name__
        )

    __repr__ = __str__


def _mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    if not isinstance(tree, tuple | list):
        return function(tree)
    parts = [_mapped(function, part) for part in tree]
    return parts if isinstance(tree, list) else tuple.__new__(type(tree), parts)


def _leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    _mapped(found.append, tree)
    return found


def _read_only(thing: Any) -> Any:
    if isinstance(thing, np.ndarray):
        thing = thing.copy()  # compiled code may ignore the flag
        thing.flags.writeable = False
    return thing


@dataclass(frozen=True)
class Callback:
    """Calls a function, and gives the leaves of its result if that has the expected outline."""

    function: Any
    location: Location | None
    expected: Any = None

    @property
    def __name__(self) -> str:
        return name_of(self.function)

    def run(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        """The result, or the one argument that the function writes, and its outline."""
        args = _mapped(_read_only, list(args))
        kwargs = {name: _mapped(_read_only, value) for name, value in kwargs.items()}
        given = [a for a in _leaves([args, *kwargs.values()]) if isinstance(a, np.ndarray)]
        if self.function in _WRITE_FIRST:
            args[0] = args[0].copy()
        if kwargs.get("out") is not None:
            kwargs["out"] = kwargs["out"].copy()
        try:
            found = self._invoke(*args, **kwargs)
        except ValueError as error:
            if "read-only" not in str(error):
                raise
            reason = f"`{self.__name__}` writes to an argument, which cannot be converted here."
            raise ConversionError(reason, "assign its result instead.", self.location) from None
        found = args[0] if self.function in _WRITE_FIRST else found

        def outline(leaf: Any) -> Leaf:
            is_view = isinstance(leaf, np.ndarray) and any(
                np.may_share_memory(leaf, a) for a in given
            )
            array = np.asarray(leaf)
            return Leaf(type(leaf), array.dtype, array.ndim, is_view)

        return found, _mapped(outline, found)

    def _invoke(self, *args: Any, **kwargs: Any) -> Any:
        if getattr(self.function, "__objclass__", None) is np.ndarray:  # it may be a scalar's
            return operator.methodcaller(self.function.__name__, *args[1:], **kwargs)(args[0])
        found = self.function(*args, **kwargs)
        if self.function not in _REAL_OR_COMPLEX:
            return found
        is_real = _leaves(found)[0].dtype.kind != "c"
        return is_real, _mapped(lambda part: part.astype(np.result_type(part, 1j)), found)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        found, outline = self.run(args, kwargs)
        pairs = zip(_leaves(outline), _leaves(self.expected))
        if _mapped(type, outline) != _mapped(type, self.expected) or not all(
            got in (wanted, replace(wanted, is_view=False)) for got, wanted in pairs
        ):
            reason = f"The type of the result of `{self.__name__}` depends on the data."
            details = f"expected: {self.expected}", f"found:    {outline}"
            raise ConversionError(reason, _FIX, self.location, details)
        leaves = [np.array(a, order="C") if type(a) is np.ndarray else a for a in _leaves(found)]
        return leaves[0] if len(leaves) == 1 else leaves


def _sample(value: Value, size: int, integer: int) -> Any:
    """Data that most functions accept: rising fractions, and positive definite matrices."""
    if isinstance(value, Constant):
        return value.data
    if not isinstance(value.type, ArrayType):
        return None
    if not value.shape:
        return value.type.scalar_class(0.5 if value.dtype.kind in "fc" else integer)
    shape = [dim if isinstance(dim, int) else size for dim in value.shape]
    if value.dtype.kind not in "fc":
        return np.full(shape, integer, value.dtype)
    data = np.linspace(0.1, 0.9, np.prod(shape)).reshape(shape)
    if len(shape) > 1:
        data = data + shape[-1] * np.eye(shape[-2], shape[-1])
    return data.astype(value.dtype)


def _samples(operands: Sequence[Value]) -> Iterator[list[Any]]:
    known = [
        dim for value in operands if value.is_array for dim in value.shape if isinstance(dim, int)
    ]
    for size, integer in itertools.product(dict.fromkeys([8, *known]), (1, 0, 3)):
        yield [_sample(value, size, integer) for value in operands]


def _rehearsed(callback: Callback, arguments: recipe.Recipe, operands: Sequence[Value]) -> Any:
    """The outline of the result, or None if the function raises on everything that we try."""
    for sample in _samples(operands):
        with no_warnings(), np.errstate(all="ignore"):
            try:
                return callback.run(*arguments.build(sample, {}))[1]
            except ConversionError:
                raise
            except Exception:
                continue
    return None


def _refuse_unless_by_value(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    """The function gets its arrays in C order, and what it writes to them is lost."""
    options = [option for option in (*args, *kwargs.values()) if isinstance(option, str)]
    sees_layout = function is np.ndarray.view or {"A", "K"}.intersection(options)
    if sees_layout and any(isinstance(a, Array) and order_of(a) != "C" for a in args):
        unsupported(
            f"`{name_of(function)}` on an array that may not be in C order", "copy it first."
        )
    for name, option in kwargs.items():
        if name.startswith("overwrite") and option is not False:
            unsupported(f"The option `{name}`", "leave it out.")
    if function is np.ufunc.at or not isinstance(kwargs.get("out"), Array | None):
        unsupported(f"`{name_of(function)}`, which writes to these arguments,")


def call_back(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return twin_or(partial(_call_back, function), function, *args, **kwargs)


def _call_back(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    _refuse_unless_by_value(function, args, kwargs)
    written = args[0] if function in _WRITE_FIRST else kwargs.get("out")
    writer = RecipeWriter(by_value=True)
    arguments, operands = writer.write((args, kwargs)), list(writer.operands)
    callback = Callback(function, user_location())
    outline = _rehearsed(callback, arguments, operands)
    if outline is None:
        if current().turns_to_twins():
            raise Retrace
        call_library(callback, args, kwargs)  # raises NumPy's error, or else refuses
        raise Unreachable
    is_view = any(leaf.is_view for leaf in _leaves(outline))
    constants = [value.data for value in operands if isinstance(value, Constant)]
    if len(constants) == len(operands) and written is None and not is_view:
        if all(leaf.dtype in DTYPES or not leaf.rank for leaf in _leaves(outline)):
            plain_args, plain_kwargs = arguments.build(constants, {})
            return freeze(natively(function, *plain_args, **plain_kwargs))
    if isinstance(outline, Leaf) and outline.cls is str:
        return Deferred(str, recipe.invoke, snapshot((function, args, kwargs)))
    found = _emit(replace(callback, expected=outline), args, kwargs)
    if written is not None:
        written.write(found.read())
        return None if function in _WRITE_FIRST else written
    if function in _REAL_OR_COMPLEX:
        return branch(truth(found[0]), lambda: _mapped(_real_part, found[1]), lambda: found[1])
    return found


def _real_part(number: Any) -> Any:
    return wrap(cast(number.read(), np.finfo(number.dtype).dtype))


def _emit(callback: Callback, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    function, shape = callback.function, None
    if isinstance(function, np.ufunc) and function.signature is None and not kwargs:
        sizes = joint_sizes([views.shape_of(value_of(arg)) for arg in args])
        shape = tuple(size.type.content for size in sizes)

    def type_of(leaf: Leaf) -> ArrayType:
        if leaf.dtype not in DTYPES or leaf.cls not in (
            np.ndarray,
            leaf.dtype.type,
            *PYTHON_DTYPES,
        ):
            unsupported(f"`{callback.__name__}`, which gives {leaf},", _FIX)
        sizes = shape or tuple(dims.unknown_size() for _ in range(leaf.rank))
        return ArrayType(leaf.dtype, sizes, leaf.cls in PYTHON_DTYPES)

    values = iter(
        call_library(callback, args, kwargs, list(map(type_of, _leaves(callback.expected))))
    )
    arrays = [arg for arg in _leaves([*args, *kwargs.values()]) if isinstance(arg, Array)]

    def rebuilt(part: Any) -> Any:
        if isinstance(part, list):
            return new_list(map(rebuilt, part))
        if isinstance(part, tuple):
            return tuple.__new__(type(part), [*map(rebuilt, part)])
        if part.cls is not np.ndarray:
            return wrap(next(values))
        return perhaps_view(next(values), *(arrays if part.is_view else ()))

    return rebuilt(callback.expected)


def _offer(function: Any) -> Callable[..., Any] | None:
    if can_call_back(function):
        return None if is_pure(function) else partial(call_back, function)
    is_private_helper = current().twin_depth and not is_pure(function)
    return numpy_source(function) if is_private_helper else None


FALLBACKS.append(_offer)

"""What a call means."""

from __future__ import annotations

import array
import numbers
import operator
from collections import deque
from collections.abc import Callable
from functools import partial
from inspect import getattr_static
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from dy2st.library.arguments import is_known_early, parts_within
from dy2st.library.dtypes.routing import stand_in_for_dtypes
from dy2st.library.feeding import run_as_python
from dy2st.library.numpy.callbacks import call_back, can_call_back
from dy2st.library.numpy.twins import numpy_source
from dy2st.library.scipy.others import follow_or_leave, is_left_to_scipy
from dy2st.program import reads
from dy2st.trace.boundary.foreign import is_foreign
from dy2st.trace.calls import FAMILIES, Resolution, Step, call, call_pure
from dy2st.trace.functions import Unconverted
from dy2st.trace.libraries import is_installed
from dy2st.trace.purity import CACHED, is_pure, is_setter, may_be_pure, name_of, reads_the_world
from dy2st.trace.python.objects import is_instance, special_method
from dy2st.trace.stand_ins import STAND_INS, stand_in_for
from dy2st.trace.state import current
from dy2st.trace.values.kinds import (
    IMPLEMENTATIONS,
    Array,
    Opaque,
    Ref,
    Scalar,
    class_of,
    fail,
    implements,
    pick,
    unsupported,
)
from dy2st.trace.values.structure import is_traced_function
from dy2st.trace.values.text import keep_options_constant

_OURS = ("dy2st.trace.", "dy2st.library.")
_DATA = (numbers.Number, list, tuple, array.array, bytearray, memoryview)
_ASK_THE_OBJECT: dict[Any, str] = {
    **{f: f"__{f.__name__}__" for f in (len, bool, int, float, complex, round, divmod, hash)},
    **{operator.index: "__index__", dict: "keys"},
}


def resolve(callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Resolution:
    if is_traced_function(callee):
        return Resolution(Step.TRACED, callee)
    if registered := _registered(callee):
        return Resolution(Step.STAND_IN, registered)
    if isinstance(callee, Unconverted):
        return Resolution(Step.TRACED, callee)
    if stand_in := stand_in_for_dtypes(callee, args, kwargs):
        return Resolution(Step.STAND_IN, stand_in)
    if _is_up_to_an_object(callee, args, kwargs) or _is_for_python(callee, args, kwargs):
        return Resolution(Step.PYTHON, partial(run_as_python, callee))
    if stand_in := _built_in_stand_in(callee):
        return Resolution(Step.STAND_IN, stand_in)
    if not IMPLEMENTATIONS[callable](callee):
        fail(TypeError, f"'{class_of(callee).__name__}' object is not callable")
    args, kwargs = tuple(map(pick, args)), {name: pick(arg) for name, arg in kwargs.items()}
    keep_options_constant((*args, *kwargs.values()))
    if is_foreign(callee) and _wraps_python(callee):
        return Resolution(Step.TRACED, call(getattr, callee, "py_func"))
    if is_foreign(callee) or (args and is_foreign(args[0]) and _is_method_of(callee, args[0])):
        return Resolution(Step.PYTHON, partial(run_as_python, callee))
    if isinstance(callee, Opaque | Ref):
        unsupported(f"Calling a {callee.cls.__name__}")
    if _is_inherited(callee, args) and (source := _python_source(callee)):
        return Resolution(Step.TRACED, source)
    if is_pure(callee):
        return Resolution(Step.CONSTANT, partial(call_pure, callee))
    if may_be_pure(callee) and _reads_no_graph_value(callee, (args, kwargs)):
        return Resolution(Step.PYTHON, partial(run_as_python, callee))
    if is_left_to_scipy(callee, (args, kwargs)):
        return Resolution(Step.CALLED_BACK, partial(follow_or_leave, callee))
    if can_call_back(callee):
        return Resolution(Step.CALLED_BACK, partial(call_back, callee))
    if source := _python_source(callee):
        return Resolution(Step.TRACED, source)
    if may_be_pure(callee) and not _may_see_memory(callee):
        return Resolution(Step.CALLED_BACK, partial(run_as_python, callee))
    unsupported(f"`{name_of(callee)}`, which may have an effect,")


def _registered(callee: Any) -> Any:
    """Guarded, so that to register another stand-in is to trace again."""
    original = callee.original if isinstance(callee, Unconverted) else callee
    if (stand_in := stand_in_for(original)) is None:
        return None
    outside = current().outside
    table = outside.root(STAND_INS, "the stand-ins")
    return outside.child("lookup", table, original, stand_in, stand_in.__name__).lift()


def _built_in_stand_in(callee: Any) -> Callable[..., Any] | None:
    if type(callee).__hash__ is not None and callee in IMPLEMENTATIONS:
        return IMPLEMENTATIONS[callee]
    if isinstance(callee, FunctionType) and callee.__module__.startswith(_OURS):
        return callee
    return next(filter(None, (offer(callee) for offer in FAMILIES)), None)


def _wraps_python(compiled: Opaque) -> bool:
    """A just-in-time compiler keeps the function that it was given."""
    found = getattr_static(current().outside.examples[compiled.cls], "py_func", None)
    return isinstance(found, FunctionType)


def _is_inherited(callee: Any, args: tuple[Any, ...]) -> bool:
    """A library's method on an instance that the tracer holds, as `Mapping.get` may be."""
    return bool(args) and is_instance(args[0]) and _is_method_of(callee, args[0])


def _is_method_of(callee: Any, receiver: Opaque | Ref) -> bool:
    name = getattr(callee, "__name__", "")
    return any(callee in vars(base).values() for base in receiver.cls.__mro__ if name)


def _is_up_to_an_object(callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether a foreign argument has the last word, so that no stand-in could know the answer."""
    foreign = [arg for arg in (*args, *kwargs.values()) if is_foreign(arg)]
    if not foreign or type(callee).__hash__ is None:
        return False
    if callee in _ASK_THE_OBJECT:
        return special_method(foreign[0], _ASK_THE_OBJECT[callee]) is None
    if getattr(callee, "__objclass__", None) in (dict, list, tuple, set, deque, np.ndarray):
        return is_foreign(args[0])
    module = "numpy" if isinstance(callee, np.ufunc) else getattr(callee, "__module__", None) or ""
    is_numeric = module.partition(".")[0] in ("numpy", "math", "cmath") and ".random" not in module
    return (
        is_numeric
        and (callee in IMPLEMENTATIONS or not _may_see_memory(callee))
        and any(map(_is_data, foreign))
    )


def _is_for_python(callee: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """A package's memoised helper, or an array of what no graph holds, on values known early."""
    if isinstance(callee, CACHED):
        return is_installed(callee.__module__) and is_known_early((args, kwargs))
    if not any(callee is maker for maker in (np.array, np.asarray, np.empty, np.full)):
        return False
    if not (args and isinstance(args[0], Ref | tuple) or "dtype" in kwargs):
        return False
    items = args[0].content if args and isinstance(args[0], Ref) and args[0].born else args[:1]
    has_objects = any(it is None or type(it) is str for it in parts_within(items))
    return (has_objects or kwargs.get("dtype") is object) and is_known_early((args, kwargs))


def _may_see_memory(callee: Any) -> bool:
    """What NumPy has that cannot be called back could tell a copy from the original."""
    module = getattr(callee, "__module__", None) or ""
    is_other = (
        isinstance(callee, type | MethodType) or reads_the_world(callee) or can_call_back(callee)
    )
    return module.startswith("numpy") and not is_other


def _is_numerical(callee: Any) -> bool:
    return (getattr(callee, "__module__", None) or "").startswith(("numpy", "scipy"))


def _is_data(value: Opaque) -> bool:
    return hasattr(value.cls, "__array__") or issubclass(value.cls, _DATA)


def _reads_no_graph_value(callee: Any, arguments: Any) -> bool:
    """What comes from the call's own arguments is left to the graph, where that can take it."""
    if not is_known_early(arguments):
        return False
    outside, parts = current().outside, list(parts_within(arguments))
    if any(map(is_foreign, parts)):
        return True
    if not _is_numerical(callee) and any(isinstance(it, Ref) and it.born for it in parts):
        return not isinstance(callee, FunctionType)  # it may hand back the object itself
    paths = dict(zip(outside.inputs, outside.guard.inputs))
    arrays = [paths.get(part.buffer.content) for part in parts if isinstance(part, Array)]
    scalars = [paths.get(part.value) for part in parts if isinstance(part, Scalar)]
    lists = [outside.path_of(it) for it in parts if isinstance(it, Ref) and it.cls is list]
    if not can_call_back(callee):
        return not any(path and path.starts_at_arguments() for path in (*arrays, *lists))
    inputs = list(filter(None, (*arrays, *scalars, *lists)))
    return bool(inputs) and not any(path.starts_at_arguments() for path in inputs)


def _python_source(callee: Any) -> Any:
    if is_setter(callee):
        return None
    if found := numpy_source(callee):
        return found
    if not isinstance(callee, FunctionType):
        return None
    outside = current().outside
    return outside.once(callee, outside.root(callee, callee.__name__), outside.function)


@implements(reads.ask)
def _ask(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return run_as_python(function, *args, **kwargs)

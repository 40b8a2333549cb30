"""Making and copying the user's objects: plain classes, dataclasses, named tuples, exceptions."""

from __future__ import annotations

import builtins
import copy
import dataclasses
import inspect
import operator
import sys
import types
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dy2st.errors import NeedsConstants
from dy2st.program import recipe_steps
from dy2st.program.reads import ask
from dy2st.trace.boundary.foreign import is_foreign
from dy2st.trace.boundary.outside import from_outside
from dy2st.trace.calls import FAMILIES, call
from dy2st.trace.functions import Unconverted
from dy2st.trace.libraries import is_user_class, is_users
from dy2st.trace.merge.aliases import boxes_in
from dy2st.trace.merge.arms import Sample, present_arm
from dy2st.trace.merge.entries import Entries
from dy2st.trace.merge.records import settled_in
from dy2st.trace.merge.rows import Rows
from dy2st.trace.python import models
from dy2st.trace.python.objects import (
    GENERATED,
    call_model,
    checked_result,
    class_attribute,
    get_attribute,
    is_instance,
    special_method,
    store_attribute,
)
from dy2st.trace.python.sets import copy_of
from dy2st.trace.values.kinds import (
    Array,
    Bound,
    Deferred,
    Opaque,
    Ref,
    class_of,
    fail,
    implements,
    new_dict,
    pick,
    run_at_trace_time,
    table_of,
    unsupported,
)
from dy2st.trace.values.structure import stored_items, structure_of

_COPY_HOOKS = (
    *("__copy__", "__deepcopy__", "__reduce__", "__reduce_ex__"),
    *("__getstate__", "__setstate__", "__getnewargs__", "__getnewargs_ex__"),
)
_PLAIN_ERRORS = [
    cls
    for cls in vars(builtins).values()
    if isinstance(cls, type) and issubclass(cls, Exception) and dir(cls) == dir(Exception)
]
"""The built-in exceptions whose only state is `args`."""


def _initialise_dataclass(cls: Any, instance: Ref, /, *args: Any, **kwargs: Any) -> None:
    call_made = run_at_trace_time(inspect.signature(cls.__init__).bind, instance, *args, **kwargs)
    given, fields = call_made.arguments, dataclasses.fields(cls)
    store = store_attribute if cls.__dataclass_params__.frozen else partial(call, setattr)
    for field in fields:
        if field.name in given:
            store(instance, field.name, given[field.name])
        elif field.default_factory is not dataclasses.MISSING:
            store(instance, field.name, call(from_outside(field.default_factory, field.name)))
        elif field.default is not dataclasses.MISSING and (field.init or "__slots__" in vars(cls)):
            store(instance, field.name, from_outside(field.default, field.name))
    if hasattr(cls, "__post_init__"):
        passed_on = [
            given[name] if name in given else from_outside(field.default, name)
            for name, field in cls.__dataclass_fields__.items()
            if field not in fields and name in call_made.signature.parameters
        ]
        call(special_method(instance, "__post_init__"), *passed_on)


def _compare_fields(function: Any, cls: type, left: Any, right: Any) -> Any:
    if class_of(left) is not class_of(right):
        return NotImplemented
    names = [field.name for field in dataclasses.fields(cls) if field.compare]
    if function is operator.eq and sys.version_info >= (3, 13):
        return call_model(models.equal_fields, left, right, tuple(names))
    sides = (tuple(get_attribute(pick(side), name) for name in names) for side in (left, right))
    return call(function, *sides)


def _set_on_frozen(cls: Any, instance: Ref, name: str, value: Any) -> None:
    if class_of(instance) is cls or name in (field.name for field in dataclasses.fields(cls)):
        fail(dataclasses.FrozenInstanceError, f"cannot assign to field {name!r}")
    call(class_attribute(class_of(instance), "__setattr__", after=cls), instance, name, value)


GENERATED.update(__init__=_initialise_dataclass, __setattr__=_set_on_frozen)
for _name in ("eq", "lt", "le", "gt", "ge"):
    GENERATED[f"__{_name}__"] = partial(_compare_fields, getattr(operator, _name))


@implements(object.__init__)
def _initialise_object(instance: Any) -> None:
    return None


@implements(*(cls.__init__ for cls in _PLAIN_ERRORS), takes_choices=True)
def _initialise_error(error: Any, *args: Any) -> None:
    store_attribute(error, "args", args)


def _new_error(cls: type[BaseException], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if not any(isinstance(class_attribute(cls, n), Unconverted) for n in ("__init__", "__new__")):
        if kwargs:
            return Deferred(cls, recipe_steps.invoke, (cls, args, kwargs))
        return Deferred(cls, cls, args)
    base = next(base for base in cls.__mro__ if not is_users(base))
    if base not in _PLAIN_ERRORS or cls.__new__ is not base.__new__:
        unsupported(f"Making a {cls.__name__}", "derive it from Exception, with no `__new__`.")
    error = Ref(cls, {"args": args})
    call(class_attribute(cls, "__init__"), error, *args, **kwargs)
    return error


def _new_record(cls: type, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    maker = next(base for base in cls.__mro__ if "__new__" in vars(base))
    if "_fields" not in vars(maker) or isinstance(class_attribute(cls, "__init__"), Unconverted):
        unsupported(f"Making a {cls.__name__}, which customises its creation,")
    given = {id(arg) for arg in (*args, *kwargs.values())}
    items = stored_items(run_at_trace_time(cls, *args, **kwargs))
    return tuple.__new__(
        cls, [v if id(v) in given else from_outside(v, "a default") for v in items]
    )


def construct(cls: type, /, *args: Any, **kwargs: Any) -> Any:
    if issubclass(cls, BaseException):
        return _new_error(cls, args, kwargs)
    if issubclass(cls, tuple):
        return _new_record(cls, args, kwargs)
    if cls is types.SimpleNamespace and not args:
        return Ref(cls, kwargs)
    is_custom = isinstance(cls.__new__, types.FunctionType)
    can_be_made = (is_custom or cls.__new__ is object.__new__) and type(
        cls
    ).__call__ is type.__call__
    if not can_be_made or hasattr(cls, "__del__"):
        unsupported(f"Making a {cls.__name__}, which customises its creation or deletion,")
    if not is_custom:
        return settled_in(_initialised(_new_object(cls), cls, *args, **kwargs))
    made = call(get_attribute(cls, "__new__"), cls, *args, **kwargs)
    return call(_initialised, made, cls, *args, **kwargs)


@implements(object.__new__)
def _new_object(cls: type) -> Ref:
    run_at_trace_time(object.__new__, cls)  # refuses an abstract class
    return Ref(cls, {})


def _initialised(made: Any, cls: type, /, *args: Any, **kwargs: Any) -> Any:
    if issubclass(own := class_of(made), cls):
        is_skipped = own.__init__ is object.__init__ and own.__new__ is not object.__new__
        if not is_skipped:
            checked_result(class_attribute(own, "__init__"), type(None), made, *args, **kwargs)
    return made


def _field_values(instance: Any, only_init: bool = False) -> dict[str, Any]:
    fields = run_at_trace_time(dataclasses.fields, class_of(instance))
    return {
        f.name: get_attribute(pick(instance), f.name) for f in fields if f.init or not only_init
    }


@implements(dataclasses.replace, takes_choices=True)
def _replace(instance: Any, /, **changes: Any) -> Any:
    cls, values = class_of(instance), _field_values(instance, only_init=True)
    if any(field.name in changes and not field.init for field in dataclasses.fields(cls)):
        problem = ValueError if sys.version_info < (3, 13) else TypeError
        fail(problem, "a field that is declared with init=False cannot be replaced")
    return construct(cls, **values | changes)


def _replace_fields(record: Any, /, **changes: Any) -> Any:
    return run_at_trace_time(pick(record)._replace, **changes)


def _as_dict(record: Any) -> Ref:
    return new_dict(pick(record)._asdict())


def _copied(value: Any, memo: dict[int, Any] | None) -> Any:
    """`copy.deepcopy`, or without a memo `copy.copy`."""
    value = pick(value)
    if memo is not None and id(value) in memo:
        return memo[id(value)]
    if is_foreign(value):
        return call(ask, copy.copy if memo is None else copy.deepcopy, value)
    has_hooks = is_instance(value) and any(special_method(value, name) for name in _COPY_HOOKS)
    is_iterator = hasattr(class_of(value), "__next__") and not is_instance(value)
    if (
        has_hooks
        or is_iterator
        or isinstance(value, Opaque | Bound)
        or table_of(value) is not value
    ):
        unsupported(f"Copying a {class_of(value).__name__}")
    if isinstance(value, Array):
        made = call(np.copy, value)
    elif isinstance(value, Ref) and value.cls is set:
        made = copy_of(value, set if memo is None else copy.deepcopy)
    elif isinstance(value, Ref):
        made = value.like(value.get())
    else:
        made = value
    if memo is None:
        return made
    memo[id(value)] = made
    content = made.get() if isinstance(made, Ref) else made
    if isinstance(content, Rows | Entries):
        lists = (content.keys, content.values) if isinstance(content, Entries) else (content,)
        if any(
            list(boxes_in(Sample(present_arm(), it.examples()[0]))) or it.has_pooled_items
            for it in lists
        ):
            unsupported(
                "A deep copy of objects whose number depends on the data", cls=NeedsConstants
            )
        return made
    if isinstance(made, Ref | tuple) and (structure := structure_of(content)):
        content = structure.rebuild([_copied(part, memo) for part in structure.parts])
        if isinstance(made, tuple):
            memo[id(value)] = content
            return content
        made.set(content)
    return made


@implements(copy.copy)
def _copy(x: Any) -> Any:
    return _copied(x, None)


@implements(copy.deepcopy)
def _deep_copy(x: Any) -> Any:
    return _copied(x, {})


def _stand_in(function: Any) -> Callable[..., Any] | None:
    made: Any = None
    if isinstance(function, type):
        is_record = issubclass(function, tuple) and hasattr(function, "_fields")
        if is_record or issubclass(function, BaseException) or is_user_class(function):
            made = partial(construct, function)
    elif (method := special_method(function, "__call__")) is not None:
        made = partial(call, method)
    elif getattr(function, "__module__", "") == "collections":
        made = {"_replace": _replace_fields, "_asdict": _as_dict}.get(function.__name__)
    return made and implements(takes_choices=True)(made)


FAMILIES.append(_stand_in)

"""Attributes, methods and instances, by Python's own look-up rules."""

from __future__ import annotations

import dataclasses
import enum
import inspect
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dy2st import recipe
from dy2st.trace.calls import FALLBACKS, call
from dy2st.trace.concrete import NotConcrete, freeze, thaw
from dy2st.trace.exits import snapshot
from dy2st.trace.functions import Unconverted
from dy2st.trace.outside import is_library, is_user_class
from dy2st.trace.state import UNBOUND, Box, current
from dy2st.trace.values import (
    IMPLEMENTATIONS,
    Bound,
    Composite,
    Deferred,
    Opaque,
    Ref,
    Variable,
    class_of,
    fail,
    implements,
    natively,
    pick,
    resolve,
    unsupported,
)

_METHODS = (
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    types.FunctionType,
    Unconverted,
)


@dataclass(frozen=True, eq=False)
class Super(Composite):
    after: type
    instance: Any
    cls = super


def _outside(thing: Any, label: str) -> Any:
    outside = current().outside
    return outside.lift(thing, outside.root(thing, label))


def _class_attribute(cls: type, name: str, after: type | None = None) -> Any:
    mro = cls.__mro__[cls.__mro__.index(after) + 1 :] if after else cls.__mro__
    for base in mro:
        if is_library(base.__module__) and not is_user_class(base) or base is object:
            found = vars(base).get(name, UNBOUND)
        else:
            found = pick(current().outside.name(base, name).get())
        if found is not UNBOUND:
            return found
    return UNBOUND


def _bind(found: Any, instance: Any, cls: type) -> Any:
    if isinstance(found, staticmethod | classmethod):
        function = _outside(found.__func__, found.__name__)
        return function if isinstance(found, staticmethod) else Bound(function, (cls,))
    if instance is UNBOUND:
        return found
    if isinstance(found, property):
        return call(_outside(found.fget, "a property"), instance)
    if (
        isinstance(found, _METHODS)
        or hasattr(found, "binds")
        or type(found).__name__ == "cython_function_or_method"
    ):
        return Bound(found, (instance,))
    if hasattr(class_of(found), "__get__"):
        unsupported(f"An attribute that is a {class_of(found).__name__}")
    return found


def _is_instance(value: Any) -> bool:
    return isinstance(value, Ref) and is_user_class(value.cls)


def special_method(value: Any, name: str) -> Any:
    """A special method that the user's class defines, bound to the value, or None."""
    if not (_is_instance(value) or isinstance(value, tuple) and type(value) is not tuple):
        return None
    found = _class_attribute(class_of(value), name)
    return _bind(found, value, class_of(value)) if isinstance(found, Unconverted) else None


def compares_by_identity(value: Any) -> bool:
    return class_of(value).__eq__ is object.__eq__


def _look_up(owner: Any, name: str) -> Any:
    cls = class_of(owner)
    if name == "__class__":
        return cls
    if isinstance(owner, Super):
        instance = UNBOUND if isinstance(owner.instance, type) else owner.instance
        cls = owner.instance if instance is UNBOUND else class_of(instance)
        return _bind(_class_attribute(cls, name, owner.after), instance, cls)
    if isinstance(owner, types.ModuleType):
        return _module_attribute(owner, name)
    if (
        isinstance(owner, type)
        and not is_library(owner.__module__)
        and not issubclass(owner, enum.Enum)
    ):
        found = _class_attribute(owner, name)
        return getattr(owner, name, UNBOUND) if found is UNBOUND else _bind(found, UNBOUND, owner)
    if _is_instance(owner):
        return _instance_attribute(owner, name)
    if isinstance(owner, tuple) and name in getattr(cls, "_fields", ()):
        return owner[cls._fields.index(name)]  # type: ignore[attr-defined]
    if isinstance(owner, Unconverted):
        return owner.lift_attribute(name) if hasattr(owner.original, name) else UNBOUND
    if isinstance(owner, type):
        return getattr(owner, name, UNBOUND)
    return _library_attribute(owner, cls, name)


def _module_attribute(module: types.ModuleType, name: str) -> Any:
    if not is_library(module.__name__) and name in vars(module):
        return current().outside.name(vars(module), name).value
    found = getattr(module, name, UNBOUND)
    if isinstance(found, types.MethodType | types.BuiltinMethodType) or found is UNBOUND:
        return found
    if (
        callable(found)
        or isinstance(found, types.ModuleType)
        or module.__name__ in ("numpy", "math", "cmath")
    ):
        return found
    return current().outside.name(vars(module), name).value


def _instance_attribute(instance: Ref, name: str) -> Any:
    if (
        name == "__dict__"
        or instance.cls.__getattribute__ is not object.__getattribute__
        and instance.cls is not types.SimpleNamespace
    ):
        unsupported("`__dict__` or `__getattribute__`")
    found = _class_attribute(instance.cls, name)
    if not isinstance(found, property) and name in (attributes := instance.get()):
        return resolve(attributes[name])
    if found is not UNBOUND and not isinstance(found, types.MemberDescriptorType):
        return _bind(found, instance, instance.cls)
    fallback = special_method(instance, "__getattr__")
    return UNBOUND if fallback is None else call(fallback, name)


def _library_attribute(owner: Any, cls: type, name: str) -> Any:
    if isinstance(owner, Variable) and issubclass(cls, np.generic) and hasattr(cls, name):
        cls = np.ndarray  # a NumPy scalar has an array's methods
    found = _class_attribute(cls, name)
    if (
        isinstance(found, (*_METHODS, classmethod, staticmethod, property))
        and not isinstance(owner, enum.Enum)
        or callable(found)
        and isinstance(owner, Opaque)
    ):
        if not (isinstance(found, property) and is_library(cls.__module__)):
            return _bind(found, owner, cls)
    if type(found).__hash__ is not None and found in IMPLEMENTATIONS:
        return IMPLEMENTATIONS[found](owner)
    if (
        isinstance(owner, Composite)
        and name in vars(owner)
        and name != "cls"
        and not isinstance(owner, Deferred | Bound)
    ):
        return getattr(owner, name)
    if isinstance(owner, Deferred) and name == "args" and owner.function is owner.cls:
        return owner.args
    if found is UNBOUND and isinstance(owner, Variable | Box):
        return UNBOUND
    try:
        return freeze(getattr(thaw(owner), name, UNBOUND))
    except NotConcrete:
        unsupported(f"The attribute `{name}` of a {cls.__name__}")


@implements(getattr)
def get_attribute(owner: Any, name: str, *default: Any) -> Any:
    found = _look_up(owner, name)
    if found is UNBOUND and not default:
        fail(AttributeError, f"'{class_of(owner).__name__}' object has no attribute '{name}'")
    return default[0] if found is UNBOUND else found


@implements(hasattr)
def has_attribute(owner: Any, name: str) -> bool:
    return (
        hasattr(class_of(owner), name)
        and not _is_instance(owner)
        or _look_up(owner, name) is not UNBOUND
    )


@implements(object.__setattr__, takes_choices=True)
def _store(instance: Any, name: str, value: Any) -> None:
    instance = pick(instance)
    found = _class_attribute(instance.cls, name)
    if isinstance(found, property):
        if found.fset is None:
            fail(AttributeError, f"property '{name}' has no setter")
        return call(_outside(found.fset, name), instance, value)
    if not isinstance(found, types.MemberDescriptorType):
        if hasattr(class_of(found), "__set__"):
            unsupported(f"An attribute that is a {class_of(found).__name__}")
        if not instance.cls.__dictoffset__:
            fail(AttributeError, f"'{instance.cls.__name__}' object has no attribute '{name}'")
    instance.mutate(instance.get() | {name: value})


@implements(setattr, takes_choices=True)
def _set_attribute(owner: Any, name: Any, value: Any) -> None:
    owner, name = pick(owner), pick(name)
    if isinstance(owner, type | types.ModuleType) and not is_library(
        getattr(owner, "__module__", owner.__name__)
    ):
        return (
            current()
            .outside.name(owner if isinstance(owner, type) else vars(owner), name)
            .set(value)
        )
    if not _is_instance(owner):
        setter = IMPLEMENTATIONS.get((class_of(owner), name))
        return (
            setter(owner, pick(value))
            if setter
            else unsupported(f"Setting `{name}` on a {class_of(owner).__name__}")
        )
    if getattr(getattr(owner.cls, "__dataclass_params__", None), "frozen", False):
        fail(dataclasses.FrozenInstanceError, f"cannot assign to field {name!r}")
    custom = special_method(owner, "__setattr__")
    return _store(owner, name, value) if custom is None else call(custom, name, value)


@implements(delattr)
def _delete_attribute(owner: Any, name: str) -> None:
    if not _is_instance(owner) or owner.cls.__delattr__ is not object.__delattr__:
        unsupported(f"Deleting an attribute of a {class_of(owner).__name__}")
    if name not in owner.get():
        fail(AttributeError, name)
    owner.mutate({key: value for key, value in owner.get().items() if key != name})


implements(super)(Super)
implements(object.__init__)(lambda instance: None)
implements(type)(class_of)


@implements(isinstance)
def _is_instance_of(value: Any, classes: Any) -> bool:
    return natively(issubclass, class_of(value), classes)


@implements(callable)
def _is_callable(value: Any) -> bool:
    return isinstance(value, Bound) or any(
        "__call__" in vars(base) for base in class_of(value).__mro__
    )


def _is_generated(function: Any) -> bool:
    return (
        isinstance(function, Unconverted) and function.original.__code__.co_filename == "<string>"
    )


def _initialise_dataclass(cls: Any, instance: Ref, /, *args: Any, **kwargs: Any) -> None:
    """A dataclass's `__init__` has no source to rewrite."""
    given = natively(inspect.signature(cls.__init__).bind, instance, *args, **kwargs).arguments
    for field in dataclasses.fields(cls):
        if field.name in given:
            _store(instance, field.name, given.pop(field.name))
        elif field.default_factory is not dataclasses.MISSING:
            _store(instance, field.name, call(_outside(field.default_factory, field.name)))
        elif field.default is not dataclasses.MISSING:
            _store(instance, field.name, _outside(field.default, field.name))
    if (finish := special_method(instance, "__post_init__")) is not None:
        call(finish, *list(given.values())[1:])


def _construct(cls: type, /, *args: Any, **kwargs: Any) -> Any:
    if issubclass(cls, BaseException):
        arguments = snapshot(args)
        return (
            Deferred(cls, recipe.invoke, (cls, arguments, snapshot(kwargs)))
            if kwargs
            else Deferred(cls, cls, arguments)
        )
    if issubclass(cls, tuple):
        return natively(cls, *args, **kwargs)
    if cls is types.SimpleNamespace:
        return Ref(cls, kwargs)
    if (
        cls.__new__ is not object.__new__
        or type(cls).__call__ is not type.__call__
        or hasattr(cls, "__del__")
    ):
        unsupported(f"Making a {cls.__name__}, which customises its creation or deletion,")
    natively(object.__new__, cls)  # refuses an abstract class
    instance, initialise = Ref(cls, {}), _class_attribute(cls, "__init__")
    if _is_generated(initialise) and dataclasses.is_dataclass(cls):
        _initialise_dataclass(cls, instance, *args, **kwargs)
    else:
        call(initialise, instance, *args, **kwargs)
    return instance


@implements(dataclasses.replace, takes_choices=True)
def _replace(instance: Any, /, **changes: Any) -> Any:
    kept = {
        f.name: get_attribute(pick(instance), f.name)
        for f in dataclasses.fields(class_of(instance))
        if f.init
    }
    return _construct(class_of(instance), **kept | changes)


def _stand_in(function: Any) -> Callable[..., Any] | None:
    made: Callable[..., Any] | None = None
    if isinstance(function, type):
        is_record = issubclass(function, tuple) and hasattr(function, "_fields")
        if is_record or issubclass(function, BaseException) or is_user_class(function):
            made = lambda *args, **kwargs: _construct(function, *args, **kwargs)  # noqa: E731
    elif (method := special_method(function, "__call__")) is not None:
        made = lambda *args, **kwargs: call(method, *args, **kwargs)  # noqa: E731
    elif getattr(function, "__module__", "") == "collections" and function.__name__ == "_replace":
        made = lambda record, **changes: natively(function, record, **changes)  # noqa: E731
    return made and implements(takes_choices=True)(made)


FALLBACKS.append(_stand_in)

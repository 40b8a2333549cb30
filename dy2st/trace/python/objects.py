"""Attributes and methods, by Python's own look-up rules."""

from __future__ import annotations

import enum
import functools
import sys
import types
from collections import namedtuple
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dy2st.escapes import NotToStatic
from dy2st.graph.types import BOOL, OBJECT
from dy2st.program import recipe_steps
from dy2st.program.reads import ask, stored_attribute
from dy2st.trace.boundary import constants
from dy2st.trace.boundary.foreign import is_foreign, is_theirs
from dy2st.trace.boundary.outside import from_outside
from dy2st.trace.callbacks import call_host
from dy2st.trace.calls import call
from dy2st.trace.concrete import CONTAINERS, NotConcrete, from_plain, to_plain
from dy2st.trace.control.branches import AnyError
from dy2st.trace.functions import Partial, Unconverted
from dy2st.trace.libraries import is_installed, is_library, is_library_function, is_users
from dy2st.trace.merge import growing
from dy2st.trace.python import models
from dy2st.trace.stand_ins import stand_in_for
from dy2st.trace.state import UNBOUND, Box, current
from dy2st.trace.values.kinds import (
    IMPLEMENTATIONS,
    Bound,
    Composite,
    Deferred,
    FunctionLike,
    Opaque,
    Ref,
    Variable,
    class_of,
    fail,
    implements,
    pick,
    resolve,
    run_at_trace_time,
    unsupported,
    wrap,
)
from dy2st.trace.values.pooled import Pooled
from dy2st.trace.values.structure import is_traced_function, stored_items

GENERATED: dict[str, Callable[..., Any]] = {}
"""For the methods that `dataclasses` writes, which have no source. Each takes the class first."""

_METHODS = (
    *(types.MethodDescriptorType, types.WrapperDescriptorType, types.FunctionType),
    *(Unconverted, NotToStatic, type(functools.cache(len)), type(np.random.Generator.random)),
)
_TUPLE_FIELD = type(vars(namedtuple("Record", "field"))["field"])
CONTAINER_METHODS = ("__getitem__", "__setitem__", "__delitem__", "__contains__", "__len__")
_CONSTANT_MODULES = ("numpy", "math", "cmath")


class HasAttributes(Composite):
    """A value that says itself what its attributes are."""

    def look_up(self, name: str) -> Any:
        raise NotImplementedError

    def assign(self, name: str, value: Any) -> None:
        unsupported(f"Setting `{name}` on a {self.cls.__name__}")


class HasSpecialMethods(HasAttributes):
    """It answers for some syntax too: by default subscripts, `in` and `len`."""

    def answers_for(self, name: str) -> bool:
        return name in CONTAINER_METHODS


@dataclass(frozen=True, eq=False)
class Super(Composite):
    after: type
    instance: Any
    cls = super


def call_model(model: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return call(from_outside(model, model.__name__), *args, **kwargs)


def _find(cls: type, name: str, after: type | None = None) -> tuple[Any, type]:
    """A class attribute, and the class that holds it."""
    for base in cls.__mro__[cls.__mro__.index(after) + 1 :] if after else cls.__mro__:
        if not is_users(base):
            found = vars(base).get(name, UNBOUND)
        elif _is_generated(base, name):
            found = _generated(base, name)
        else:
            found = pick(current().outside.name(base, name).get())
        if found is not UNBOUND:
            return found, base
    return UNBOUND, object


def _holder(cls: type, name: str) -> type:
    return next((base for base in cls.__mro__ if name in vars(base)), object)


def class_attribute(cls: type, name: str, after: type | None = None) -> Any:
    return _find(cls, name, after)[0]


def _is_generated(cls: type, name: str) -> bool:
    if name not in GENERATED or "__dataclass_fields__" not in vars(cls):
        return False
    code = getattr(vars(cls).get(name), "__code__", None)
    return code is not None and code.co_filename == "<string>"


@functools.cache
def _generated(cls: type, name: str) -> Callable[..., Any]:
    def method(*args: Any, **kwargs: Any) -> Any:
        return GENERATED[name](cls, *args, **kwargs)

    return implements(takes_choices=True)(method)


def _bind(found: Any, instance: Any, cls: type) -> Any:
    if isinstance(found, staticmethod | classmethod):
        function = from_outside(found.__func__, getattr(found, "__name__", "a method"))
        return function if isinstance(found, staticmethod) else Bound(function, (cls,))
    if (getter := special_method(found, "__get__")) is not None:
        return call(getter, None if instance is UNBOUND else instance, cls)
    if instance is UNBOUND:
        return found
    if isinstance(found, property):
        if found.fget is None:
            fail(AttributeError, "property has no getter")
        return call(from_outside(found.fget, "a property"), instance)
    if isinstance(found, functools.cached_property) and found.attrname and is_instance(instance):
        value = call(from_outside(found.func, found.attrname), instance)
        call(store_attribute, instance, found.attrname, value)
        return value
    if isinstance(found, (*_METHODS, FunctionLike)):
        return Bound(found, (instance,))
    if isinstance(found, Partial) and sys.version_info >= (3, 14):
        return Bound(found, (instance,))
    if not isinstance(found, Bound) and hasattr(class_of(found), "__get__"):
        unsupported(f"An attribute that is a {class_of(found).__name__}")
    return found


def is_instance(value: Any) -> bool:
    """Whether a value is an object whose attributes the tracer holds."""
    return isinstance(value, Ref) and value.cls not in CONTAINERS


def special_method(value: Any, name: str) -> Any:
    """A special method that the tracer can follow, bound to the value, or None."""
    if isinstance(value, Variable | Unconverted):
        return None
    if isinstance(value, HasSpecialMethods):
        return value.look_up(name) if value.answers_for(name) else None
    if is_foreign(value) and stand_in_for(found := getattr(value.cls, name, None)):
        return Bound(found, (value,))
    if not (is_users(cls := class_of(value)) or is_instance(value)):
        return None
    if is_foreign(value) and is_theirs(_holder(cls, name)):
        return None
    found, holder = _find(cls, name)
    if not (is_users(holder) or (is_instance(value) and isinstance(found, types.FunctionType))):
        return None
    return _switched_off if found is None else _bind(found, value, cls)


def _switched_off(*_: Any) -> None:
    """A special method that is set to None. Python then tries none of its fallbacks."""
    fail(TypeError, "'NoneType' object is not callable")


def checked_result(method: Any, cls: type, /, *args: Any, **kwargs: Any) -> Any:
    """Call a special method that must return an instance of a built-in class."""

    def check(result: Any) -> Any:
        if not issubclass(found := class_of(result), cls):
            fail(TypeError, f"a special method returned {found.__name__}, not {cls.__name__}")
        return result

    return call(check, call(method, *args, **kwargs))


def _look_up(owner: Any, name: str) -> Any:
    cls = class_of(owner)
    if name == "__class__":
        return _type(owner)
    if isinstance(owner, Super):
        instance = UNBOUND if isinstance(owner.instance, type) else owner.instance
        cls = owner.instance if instance is UNBOUND else class_of(instance)
        return _bind(class_attribute(cls, name, owner.after), instance, cls)
    if isinstance(owner, types.ModuleType):
        return _module_attribute(owner, name)
    if isinstance(owner, type):
        return _attribute_of_class(owner, name)
    if is_instance(owner):
        return _instance_attribute(owner, name)
    if isinstance(owner, tuple) and name in (fields := getattr(cls, "_fields", ())):
        if isinstance(getattr(cls, name), _TUPLE_FIELD):
            return stored_items(owner)[fields.index(name)]
    if isinstance(owner, Unconverted):
        return owner.lift_attribute(name)
    if isinstance(owner, Deferred) and issubclass(cls, BaseException):
        is_linked = owner.function in (recipe_steps.with_cause, recipe_steps.with_context)
        if is_linked and name not in ("__cause__", "__context__", "__traceback__"):
            return _look_up(pick(owner.args[0]), name)
        if owner.function is cls and name == "args":
            return owner.args
    if is_foreign(owner):
        return _foreign_attribute(owner, name)
    if isinstance(owner, HasAttributes):
        return owner.look_up(name)
    return _library_attribute(owner, cls, name)


def _attribute_of_class(cls: type, name: str) -> Any:
    found, holder = _find(cls, name)
    if is_users(holder) and name not in getattr(cls, "_member_map_", ()):
        return _bind(found, UNBOUND, cls)
    if is_users(type(cls)) and is_users(_find(type(cls), name)[1]):
        unsupported("An attribute of a metaclass")
    found = getattr(cls, name, UNBOUND)
    is_data = isinstance(found, (np.ndarray, *CONTAINERS))
    return constants.attribute_of(cls, name) if is_data else found


def _module_attribute(module: types.ModuleType, name: str) -> Any:
    if not is_library(module.__name__):
        if is_installed(module.__name__) and name not in vars(module):
            run_at_trace_time(getattr, module, name, None)  # a package may load it on first use
        if (found := constants.own_attribute(module, name)) is not UNBOUND:
            return found
        hook = constants.own_attribute(module, "__getattr__")
        return getattr(types.ModuleType, name, UNBOUND) if hook is UNBOUND else call(hook, name)
    found = getattr(module, name, UNBOUND)
    if found is UNBOUND or isinstance(found, types.ModuleType):
        return found
    if not (callable(found) or module.__name__ in _CONSTANT_MODULES):
        return current().outside.name(vars(module), name).value
    current().outside.pinned(module, name)
    is_method = isinstance(found, types.MethodType | types.BuiltinMethodType)
    if (is_method and not is_library_function(found)) or isinstance(found, types.FunctionType):
        return from_outside(found, f"{module.__name__}.{name}")
    return found


def _is_data_descriptor(found: Any) -> bool:
    """Whether a class attribute is read in preference to the instance's own."""
    if not is_users(cls := class_of(found)):
        return isinstance(found, property)
    return hasattr(cls, "__get__") and (hasattr(cls, "__set__") or hasattr(cls, "__delete__"))


def _instance_attribute(instance: Ref, name: str) -> Any:
    if name == "__dict__":
        return call(vars, instance)
    found = class_attribute(instance.cls, name)
    if not _is_data_descriptor(found):
        if isinstance(instance, Pooled):
            if place := instance.part(name):
                return growing.item_at(*place)
        elif name in (attributes := instance.get()):
            return resolve(attributes[name])
    is_slot = isinstance(found, types.MemberDescriptorType)
    return UNBOUND if is_slot else _bind(found, instance, instance.cls)


def _foreign_attribute(owner: Opaque, name: str) -> Any:
    """A method is bound and the user's own code is traced. The library answers for the rest."""
    cls, holder = owner.cls, _holder(owner.cls, name)
    theirs, example = is_theirs(holder), current().outside.examples[owner.cls]
    found = vars(holder).get(name, UNBOUND) if theirs else class_attribute(cls, name)
    is_method = isinstance(found, (*_METHODS, classmethod, staticmethod))
    if is_method and name not in getattr(example, "__dict__", ()):
        return _bind(found, owner, cls)
    if not theirs and isinstance(found, property):
        return _bind(found, owner, cls)
    if cls is not np.ndarray and type(found).__hash__ is not None and found in IMPLEMENTATIONS:
        return IMPLEMENTATIONS[found](owner)
    has_hook = hasattr(cls, "__getattr__") and is_theirs(_holder(cls, "__getattr__"))
    if has_hook:
        return call(ask, getattr, owner, name, recipe_steps.Missing)
    return call(ask, stored_attribute, owner, name)


def _library_attribute(owner: Any, cls: type, name: str) -> Any:
    if isinstance(owner, Variable) and issubclass(cls, np.generic) and hasattr(cls, name):
        if not hasattr(np.ndarray, name):
            unsupported(f"`{name}` on a NumPy scalar", "apply it to float(...) or int(...) of it.")
        cls = np.ndarray  # a NumPy scalar has an array's methods
    if cls is list and name in ("append", "extend"):
        owner = current().outside.end_of(owner)
    found, holder = _find(cls, name)
    if is_users(holder) and not isinstance(owner, Opaque):
        if constants.has_own_attributes(owner) and not _is_data_descriptor(found):
            if (own := constants.own_attribute(owner, name)) is not UNBOUND:
                return own
        if name not in getattr(cls, "_member_map_", ()):
            return _bind(found, owner, cls)
    if isinstance(found, (*_METHODS, classmethod, staticmethod)):
        return _bind(found, owner, cls)
    if type(found).__hash__ is not None and found in IMPLEMENTATIONS:
        return IMPLEMENTATIONS[found](owner)
    if isinstance(owner, Composite) and not isinstance(owner, Deferred | Bound):
        if name in vars(owner) and found is not UNBOUND:
            return getattr(owner, name)
    if is_traced_function(owner) and (name in ("__name__", "__doc__") or name[:2] != "__"):
        return getattr(owner, name, UNBOUND)
    if found is UNBOUND and isinstance(owner, Variable | Box | tuple):
        return UNBOUND
    try:
        plain = to_plain(owner)
    except NotConcrete:
        unsupported(f"The attribute `{name}` of a {cls.__name__}")
    if plain is owner:
        return constants.attribute_of(owner, name)
    return from_plain(getattr(plain, name, UNBOUND))


def _is_customised(owner: Any) -> bool:
    return (
        is_instance(owner)
        and owner.cls.__getattribute__ is not object.__getattribute__
        and special_method(owner, "__getattribute__") is not None
    )


def _runs_a_getter(owner: Any, name: str) -> bool:
    """Whether a look-up calls the user's code, which could raise an AttributeError."""
    if is_foreign(owner) and is_theirs(_holder(owner.cls, name)):
        return False
    if isinstance(owner, Variable | Unconverted | type) or not is_users(cls := class_of(owner)):
        return False
    if _is_customised(owner):
        return True
    found = class_attribute(cls, name)
    is_property = isinstance(found, property | functools.cached_property)
    return is_property or special_method(found, "__get__") is not None


@implements(object.__getattribute__)
def _plain_attribute(owner: Any, name: str) -> Any:
    return _or_default(_look_up(owner, to_plain(name)), owner, name)


def _attribute_without_hook(owner: Any, name: str) -> Any:
    custom = special_method(owner, "__getattribute__")
    return _plain_attribute(owner, name) if custom is None else call(custom, name)


def _or_default(found: Any, owner: Any, name: str, *default: Any) -> Any:
    if found is UNBOUND and not default:
        fail(AttributeError, f"'{class_of(owner).__name__}' object has no attribute '{name}'")
    return default[0] if found is UNBOUND else found


def _may_run_code(owner: Any, name: str) -> bool:
    return _runs_a_getter(owner, name) or special_method(owner, "__getattr__") is not None


@implements(getattr)
def get_attribute(owner: Any, name: Any, *default: Any) -> Any:
    name = to_plain(name, force=True)
    if default and _may_run_code(owner, name):
        return call_model(models.attribute_or, owner, name, *default)
    if _runs_a_getter(owner, name) and (hook := special_method(owner, "__getattr__")):
        return call_model(models.attribute_or_hook, _attribute_without_hook, hook, owner, name)
    if _is_customised(owner):
        return _attribute_without_hook(owner, name)
    found = _look_up(owner, name)
    if found is UNBOUND and (hook := special_method(owner, "__getattr__")):
        return call(hook, name)
    return _or_default(found, owner, name, *default)


def _class_has(owner: Any, name: str) -> bool:
    cls = types.FunctionType if isinstance(owner, Unconverted) else class_of(owner)
    return class_attribute(cls, name) is not UNBOUND


@implements(hasattr)
def has_attribute(owner: Any, name: str) -> Any:
    if _may_run_code(owner, name):
        return call_model(models.has_attribute, owner, name)
    if not (is_instance(owner) or isinstance(owner, Super)) and _class_has(owner, name):
        return True
    return _look_up(owner, name) is not UNBOUND


@implements(object.__setattr__, takes_choices=True)
def store_attribute(instance: Any, name: str, value: Any) -> None:
    instance = pick(instance)
    found = class_attribute(instance.cls, name)
    if (setter := special_method(found, "__set__")) is not None:
        return call(setter, instance, value)
    if isinstance(found, property):
        if found.fset is None:
            fail(AttributeError, f"property '{name}' has no setter")
        return call(from_outside(found.fset, name), instance, value)
    if special_method(found, "__delete__") is not None:
        fail(AttributeError, "__set__")
    if not isinstance(found, types.MemberDescriptorType):
        if hasattr(class_of(found), "__set__") and name != "args":
            unsupported(f"An attribute that is a {class_of(found).__name__}")
        if not instance.cls.__dictoffset__:
            fail(AttributeError, f"'{instance.cls.__name__}' object has no attribute '{name}'")
    if isinstance(instance, Pooled) and (place := instance.part(name)):
        return growing.set_at(*place, value)
    instance.mutate(instance.get() | {name: value})


@implements(setattr, takes_choices=True)
def _set_attribute(owner: Any, name: Any, value: Any) -> None:
    owner, name, outside = pick(owner), to_plain(name, force=True), current().outside
    if isinstance(owner, type) and is_users(owner) and not is_users(type(owner)):
        return outside.name(owner, name).set(value)
    is_member = isinstance(owner, enum.Enum) and class_attribute(type(owner), name) is UNBOUND
    if is_member or (isinstance(owner, types.ModuleType) and not is_library(owner.__name__)):
        return outside.name(vars(owner), name).set(value)
    if is_foreign(owner) and special_method(owner, "__setattr__") is None:
        return call(ask, setattr, owner, name, value)
    if not is_instance(owner):
        if (setter := IMPLEMENTATIONS.get((cls := class_of(owner), name))) is not None:
            return setter(owner, pick(value))
        if isinstance(owner, HasAttributes):
            return owner.assign(name, pick(value))
        if isinstance(owner, Variable | Ref | None) and not hasattr(cls, name):
            fail(AttributeError, f"'{cls.__name__}' object has no attribute '{name}'")
        unsupported(f"Setting `{name}` on a {cls.__name__}")
    custom = special_method(owner, "__setattr__")
    return store_attribute(owner, name, value) if custom is None else call(custom, name, value)


@implements(delattr)
def _delete_attribute(owner: Any, name: str) -> None:
    if is_foreign(owner):
        return call(ask, delattr, owner, name)
    if not is_instance(owner) or owner.cls.__delattr__ is not object.__delattr__:
        unsupported(f"Deleting an attribute of a {class_of(owner).__name__}")
    if hasattr(class_of(found := class_attribute(owner.cls, name)), "__delete__"):
        if not isinstance(found, types.MemberDescriptorType):
            unsupported("Deleting a property")
    if name not in owner.get():
        fail(AttributeError, name)
    owner.mutate({key: value for key, value in owner.get().items() if key != name})


implements(super)(Super)


@implements(type)
def _type(value: Any) -> Any:
    if class_of(value) is AnyError:
        return Opaque(call_host(type, (value,), {}, [OBJECT])[0], type)
    return types.FunctionType if isinstance(value, Unconverted) else class_of(value)


@implements(isinstance)
def _is_instance_of(value: Any, classes: Any) -> Any:
    classes = to_plain(classes)
    if class_of(value) is AnyError:
        return wrap(call_host(isinstance, (value, classes), {}, [BOOL])[0])
    for cls in classes if isinstance(classes, tuple) else (classes,):
        if is_users(type(cls)) or getattr(cls, "_is_protocol", False):
            unsupported("`isinstance` with a protocol or a metaclass", "use hasattr.")
    return run_at_trace_time(issubclass, _type(value), classes)


@implements(callable)
def _is_callable(value: Any) -> bool:
    return _class_has(value, "__call__")

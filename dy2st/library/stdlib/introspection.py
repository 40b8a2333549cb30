"""`inspect` reads a function's signature without calling it, so it can be given the original."""

from __future__ import annotations

import inspect
from functools import partial
from types import MethodType
from typing import Any

from dy2st.program.reads import ask
from dy2st.trace.calls import call
from dy2st.trace.functions import Unconverted
from dy2st.trace.state import current
from dy2st.trace.values.kinds import Bound, implements, unsupported
from dy2st.trace.values.structure import is_traced_function


def _inspected(reader: Any, function: Any, /, **options: Any) -> Any:
    outside = current().outside
    if isinstance(function, Unconverted | Bound) and (path := outside.path_of(function)):
        function = outside.foreign(outside.things[path], path)
    elif type(function) is Bound and len(function.args) == 1 and not function.keywords:
        return _inspected(partial(_of_method, reader), function.function, **options)
    elif isinstance(function, Bound) or is_traced_function(function):
        unsupported(
            "Inspecting a function that is made here", "define it outside the static function."
        )
    return call(ask, reader, function, **options)


def _of_method(reader: Any, function: Any, /, **options: Any) -> Any:
    return reader(MethodType(function, object), **options)


for _reader in (inspect.signature, inspect.getfullargspec):
    implements(_reader)(partial(_inspected, _reader))

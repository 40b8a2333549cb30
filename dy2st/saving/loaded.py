"""What a loaded static function wraps. Its trace emits the saved graph again.

So it runs on either back end, and can be differentiated, exported or called by another.
"""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from dy2st.function import StaticFunction
from dy2st.graph.ir import Value
from dy2st.saving.arguments import Arguments
from dy2st.saving.constants import Constants, expect
from dy2st.saving.reader import Data, DeadEnd, Replay
from dy2st.saving.results import Results
from dy2st.spec import InputSpec
from dy2st.support.liftable import Liftable
from dy2st.trace.control.branches import branch, is_caught, proceed, run_scope
from dy2st.trace.state import Raised, Unreachable, current, refuse
from dy2st.trace.values.kinds import Bound, class_of, implements, run_at_trace_time


class Loaded(Liftable):
    def __init__(self, document: Data, arrays: Sequence[np.ndarray]) -> None:
        self.document, self.constants = document, Constants(arrays)
        self.__name__ = self.__qualname__ = name = document["name"]
        expect(isinstance(name, str) and name.isprintable(), "the function's name is not text")
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters = [inspect.Parameter(name, kind) for name in document["parameters"].keys()]
        self.__signature__ = inspect.Signature(parameters)

    def __repr__(self) -> str:
        return f"<loaded function {self.__name__}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return StaticFunction(self)._run(args, kwargs, None)

    def lifted_into(self, outside: Any, path: Any) -> Bound:
        path.require("is", self)
        return Bound(Loaded.emit, (self,))

    def input_spec(self) -> list[InputSpec | None]:
        kinds = ((pattern or {}).get("array") for pattern in self.document["parameters"].values())
        return [
            InputSpec(kind["shape"], kind["dtype"])
            if kind and str in map(type, kind["shape"])
            else None
            for kind in kinds
        ]

    def verify(self) -> None:
        StaticFunction(_Rehearsal(self)).graph()

    def rehearse(self) -> None:
        examples = Arguments(Replay(self.constants, lambda *_: None))
        patterns = self.document["parameters"].items()
        for _ in range(2):  # an argument may repeat one that comes later
            arguments = [examples.example(pattern, (name,)) for name, pattern in patterns]
        self.replay(dict(zip(self.document["parameters"], arguments)), is_rehearsal=True)

    def emit(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.replay(run_at_trace_time(self.__signature__.bind, *args, **kwargs).arguments)

    def replay(self, given: dict[str, Any], is_rehearsal: bool = False) -> Any:
        trace = current()
        catchers = trace.catchers

        def emit_check(ok: Value, node: Data) -> None:
            def raising() -> None:
                error = Results(replay, arguments).leave(node)
                expect(issubclass(class_of(error), BaseException), "a check raises no exception")
                trace.catchers = catchers
                if is_caught(error):
                    refuse(
                        f"A loaded function's {class_of(error).__name__} cannot be caught here.",
                        "move the `try` out of the static function.",
                    )
                trace.catchers = []
                raise Raised(error, bool(node["implicit"]))

            start, location = trace.checkpoint(), trace.builder.locate()
            outcome = run_scope(lambda: branch(ok, lambda: None, raising))
            trace.undo(start)  # what the check proves does not hold outside the saved block
            for emitted in trace.builder.block.nodes[start.nodes :]:
                for part in (emitted, *(n for block in emitted.blocks for n in block.walk())):
                    part.location = location
            if outcome is None:
                raise DeadEnd

        replay = Replay(self.constants, emit_check)
        arguments = Arguments(replay, is_rehearsal).match_all(self.document["parameters"], given)
        trace.catchers = []
        try:
            replay.nodes(self.document["nodes"])
            return proceed(run_scope(lambda: Results(replay, arguments).leave(self.document)))
        except DeadEnd:
            raise Unreachable from None
        finally:
            trace.catchers = catchers


class _Rehearsal(Liftable):
    """A function of no arguments that traces a loaded one on stand-ins for its own."""

    def __init__(self, loaded: Loaded) -> None:
        self.loaded = loaded

    def __call__(self) -> None:
        raise NotImplementedError("a rehearsal is only traced")

    def lifted_into(self, outside: Any, path: Any) -> Bound:
        return Bound(Loaded.rehearse, (self.loaded,))


implements(Loaded.emit)(Loaded.emit)
implements(Loaded.rehearse)(Loaded.rehearse)

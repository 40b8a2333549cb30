"""Plain NumPy functions with the calls to try on them. Plain Python gives the right answers."""

from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules

_CASES = []


@dataclass(frozen=True)
class Case:
    function: object
    calls: tuple
    grad: tuple = ()
    """The positions to differentiate."""
    order: int = 1
    one_graph: bool = False
    """One trace must serve all the calls."""
    lifted: bool = False
    """A scalar result may come back in a promoted type."""
    refused: tuple = ()
    """The positions of the calls that are refused."""
    between: object = None
    """Called with k before call k, to set outside state."""

    @property
    def name(self):
        return f"{self.function.__module__.rpartition('.')[2]}.{self.function.__name__}"


def case(*calls, **options):
    def register(function):
        _CASES.append(Case(function, calls, **options))
        return function

    return register


def all_cases():
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return _CASES

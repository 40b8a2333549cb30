"""Runs many programs, counts what happens, and cuts the failing ones down."""

import ast
import re
import signal
import time
import traceback
from collections import Counter
from dataclasses import dataclass, field, replace

from hypothesis import HealthCheck, Phase, given, seed, settings

from dy2st import ConversionError
from tests.fuzz.compare import compare
from tests.fuzz.kernels import kernels
from tests.fuzz.numbers import NUMBERS
from tests.fuzz.programs import STRUCTURE, programs

BATCH, MAX_CPU_SECONDS = 50, 60


def distinct_programs(grammar, first_seed):
    """An endless stream. Hypothesis varies its examples, and sometimes repeats one."""
    seen = set()
    for batch_seed in range(first_seed * 10**6, (first_seed + 1) * 10**6):
        for program in _batch(grammar, batch_seed):
            if program.source not in seen:
                seen.add(program.source)
                yield program


def _batch(grammar, batch_seed):
    batch = []

    @seed(batch_seed)
    @settings(
        max_examples=BATCH,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(programs(grammar))
    def collect(program):
        batch.append(program)

    collect()
    return batch[BATCH // 10 :]  # the first examples are kept tiny


def _give_up(*_):
    raise TimeoutError(f"still running after {MAX_CPU_SECONDS} seconds")


def problem_with(program, comparison, backend):
    previous = signal.signal(signal.SIGPROF, _give_up)
    signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
    try:
        compare(program, comparison, backend)
    except Exception as error:
        return error
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
    return None


def is_refusal(error):
    """A refusal that hides one of our own exceptions is a fault."""
    return isinstance(error, ConversionError) and error.__cause__ is None


def kind_of(error):
    """Equal for the problems that probably have one cause."""
    if is_refusal(error):
        return re.sub(r"`\w+`", "`name`", error.reason)
    cause = error.__cause__ or error
    frame = traceback.extract_tb(cause.__traceback__)[-1]
    return f"{type(cause).__name__} in {frame.name}: {re.match(r'[A-Za-z ]*', str(error))[0]}"


def _smaller_sources(source):
    """The source less one statement, or with one block in place of the statement that holds it."""
    function = next(n for n in ast.parse(source).body if getattr(n, "name", "") == "program")
    lines = source.splitlines()
    for node in (n for top in function.body[:-1] for n in ast.walk(top)):
        if isinstance(node, ast.stmt) and not re.fullmatch(r"pass|n\d+ \+= 1", ast.unparse(node)):
            for kept in ([ast.Pass()], getattr(node, "body", []), getattr(node, "orelse", [])):
                text = ast.unparse(ast.Module(kept, [])).splitlines()
                middle = [" " * node.col_offset + line for line in text]
                if text and not lines[node.lineno - 1].lstrip().startswith("elif"):
                    yield "\n".join([*lines[: node.lineno - 1], *middle, *lines[node.end_lineno :]])


def reduced(program, error, comparison, backend):
    """A smaller program with the same kind of problem, and that problem."""
    for source in _smaller_sources(program.source):
        smaller = replace(program, source=source)
        found = problem_with(smaller, comparison, backend)
        if found is not None and kind_of(found) == kind_of(error):
            return reduced(smaller, found, comparison, backend)
    return program, error


@dataclass
class Tally:
    programs: int = 0
    refusals: Counter = field(default_factory=Counter)
    faults: Counter = field(default_factory=Counter)
    examples: dict = field(default_factory=dict)
    """The first program with each kind of problem, and its error."""

    def __str__(self):
        counts = f"{self.refusals.total()} refused, {self.faults.total()} faults"
        kinds = [*self.faults.most_common(), *self.refusals.most_common()]
        return "\n".join([f"{self.programs} programs, {counts}", *(f"{n:6} {k}" for k, n in kinds)])


def programs_for(comparison, first_seed):
    if comparison == "kernels":
        return kernels(first_seed)
    if comparison == "kernel-slopes":
        return kernels(first_seed, ("lanes", "tables", "ahead"))
    if comparison == "saved":  # a file cannot print
        return (it for it in distinct_programs(STRUCTURE, first_seed) if "print(" not in it.source)
    return distinct_programs(NUMBERS if comparison == "bits" else STRUCTURE, first_seed)


def search(
    comparison, backend, count, first_seed=0, seconds=float("inf"), stop_at_fault=False, stream=None
):
    tally, deadline = Tally(), time.monotonic() + seconds
    for program in stream or programs_for(comparison, first_seed):
        tally.programs += 1
        if (error := problem_with(program, comparison, backend)) is not None:
            (tally.refusals if is_refusal(error) else tally.faults)[kind_of(error)] += 1
            tally.examples.setdefault(kind_of(error), (program, error))
        if tally.programs == count or time.monotonic() > deadline:
            break
        if stop_at_fault and tally.faults:
            break
    return tally

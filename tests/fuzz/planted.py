"""Plants one bug at a time, and shows how many random programs it takes to find it.

Run it as `python -m tests.fuzz.planted [NAME ...]`.
"""

import sys
from dataclasses import replace
from unittest import mock

from dy2st.backends.native.loops.lowering import Lowering
from dy2st.graph.ops import control
from dy2st.trace import state
from dy2st.trace.merge import joint_types, select_input
from tests.fuzz.search import is_refusal, problem_with, search

MAX_PROGRAMS = 1500


def select_input_bug():
    """Two built-in floats are taken as equal."""
    return mock.patch.object(select_input, "constant_key", lambda n: type(n) is float or n)


def aliasing_bug():
    """A write does not reach the other names that a merged array may have."""
    return mock.patch.object(state.Box, "mutate", state.Box.set)


def stack_bug():
    """The backward pass takes the saved values in the order that they were pushed."""
    return mock.patch.object(control.pop, "evaluate", lambda stack: (stack, stack.pop(0)))


def fusion_bug():
    """A fused loop that reads one array at two indices uses the first element for both."""
    get = Lowering.element

    def forgetful(self, value, index):
        earlier = (name for (other, _), name in self.elements.items() if other is value)
        return next(earlier, None) or get(self, value, index)

    return mock.patch.object(Lowering, "element", forgetful)


def shape_inference_bug():
    """An array that a loop resizes is taken never to become empty."""
    size = joint_types.JointTypes.size

    def hopeful(self, sizes, in_list):
        joint = size(self, sizes, in_list)
        is_fresh = self.in_loop and isinstance(joint, joint_types.Fresh) and joint.low == 0
        return replace(joint, low=1) if is_fresh else joint

    return mock.patch.object(joint_types.JointTypes, "size", hopeful)


BUGS = {
    "select-input": (select_input_bug, "values", "numpy"),
    "aliasing": (aliasing_bug, "values", "numpy"),
    "stack": (stack_bug, "gradients", "numpy"),
    "fusion": (fusion_bug, "values", "native"),
    "shape-inference": (shape_inference_bug, "types", "numpy"),
}


def is_found(name):
    plant, comparison, backend = BUGS[name]
    with plant():
        tally = search(comparison, backend, MAX_PROGRAMS, stop_at_fault=True)
    for kind in tally.faults:
        program, error = tally.examples[kind]
        unplanted = problem_with(program, comparison, backend)
        if unplanted is None or is_refusal(unplanted):  # so the planted bug is the cause
            print(f"{name}: found by program {tally.programs}: {error!r:.100}", flush=True)
            return True
    print(f"{name}: missed; {tally}", flush=True)
    return False


if __name__ == "__main__":
    sys.exit(not all([is_found(name) for name in sys.argv[1:] or BUGS]))

"""Plants one bug at a time, and shows how many random programs it takes to find it.

Run it as `python -m tests.fuzz.planted [NAME ...]`.
"""

import sys
from dataclasses import replace
from unittest import mock

from dy2st.backends.native.loops import arranging, rows
from dy2st.backends.native.loops.flags import WideFlags
from dy2st.backends.native.loops.lowering import Lowering
from dy2st.backends.native.loops.nests import Nest
from dy2st.graph.ops import control
from dy2st.graph.passes import cells, lanes, layouts, lookahead, masks, updates
from dy2st.graph.passes.trips import is_at_one_cell
from dy2st.trace import state
from dy2st.trace.merge import joint_types, select_input
from tests.fuzz.kernels import kernels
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


def lanes_bug():
    """Trips run side by side even where one reads what the one before has written."""
    return mock.patch.object(lanes, "is_ahead", lambda distance: True)


def wavefront_bug():
    """A table is filled by diagonals even where a cell needs another of its own diagonal."""
    return mock.patch.object(lanes, "keeps_order", lambda distance: True)


def carried_cell_bug():
    """Any cell that a loop reads is taken for the one that it last wrote."""
    return mock.patch.object(cells, "follows", lambda read, write, trips: is_at_one_cell(read))


def convoy_bug():
    """Nests run together row by row, whichever rows they read of each other's results."""
    return mock.patch.object(rows, "_meet_in_one_row", lambda *accesses: True)


def collapse_bug():
    """Two loops become one even where the rows of a window have gaps between them."""
    continues = arranging._continues

    def hopeful(index, outer, inner):
        stride = index.stride(outer)
        has_gaps = stride is not None and (stride - inner.extent).constant in (1, 2)
        return has_gaps or continues(index, outer, inner)

    return mock.patch.object(arranging, "_continues", hopeful)


def jam_bug():
    """Rows that run together all read the first one's elements."""
    substituted = Nest.substituted

    def forgetful(self, values, **changes):
        return substituted(self, values, **changes) if changes else self

    return mock.patch.object(Nest, "substituted", forgetful)


def layout_bug():
    """A loop gets a transposed array, and keeps its old windows."""
    return mock.patch.object(layouts, "_permute_window", lambda node, order: None)


def mask_bug():
    """An update under a mask reaches every element."""
    return mock.patch.object(masks, "where", lambda mask, new, old: new)


def flags_bug():
    """The booleans that a strip writes are narrowed before it has computed them."""
    before, after = WideFlags.before, WideFlags.after
    return mock.patch.multiple(
        WideFlags, before=lambda *it: before(*it) + after(*it), after=lambda *_: []
    )


def padding_bug():
    """Shifted additions that are gathered count the first one twice."""
    gather = updates._gather
    return mock.patch.object(updates, "_gather", lambda chain: gather([chain[0], *chain]))


def lookahead_bug():
    """An array that a loop writes is read ahead of the loop, as it was at the start."""
    tabulate = lookahead._tabulate_functions

    def hasty(loop, *others):
        for node in loop.body.nodes:
            if is_at_one_cell(node) and node.op.name == "view" and node.inputs[0] in loop.carried:
                node.inputs[0] = loop.initials[loop.carried.index(node.inputs[0])]
        tabulate(loop, *others)

    return mock.patch.object(lookahead, "_tabulate_functions", hasty)


KERNEL_BUGS = {
    "lookahead": (lookahead_bug, "ahead"),
    "padding": (padding_bug, "rows"),
    "lanes": (lanes_bug, "lanes"),
    "wavefront": (wavefront_bug, "tables"),
    "carried-cell": (carried_cell_bug, "cells"),
    "convoy": (convoy_bug, "rows"),
    "collapse": (collapse_bug, "rows"),
    "jam": (jam_bug, "rows"),
    "layout": (layout_bug, "columns"),
    "flags": (flags_bug, "rows"),
    "mask": (mask_bug, "rows"),
}
BUGS = {
    **{name: (plant, "kernels", "native") for name, (plant, _) in KERNEL_BUGS.items()},
    "select-input": (select_input_bug, "values", "numpy"),
    "aliasing": (aliasing_bug, "values", "numpy"),
    "stack": (stack_bug, "gradients", "numpy"),
    "fusion": (fusion_bug, "values", "native"),
    "shape-inference": (shape_inference_bug, "types", "numpy"),
}


def is_found(name):
    plant, comparison, backend = BUGS[name]
    stream = kernels(0, KERNEL_BUGS[name][1:]) if name in KERNEL_BUGS else None
    with plant():
        tally = search(comparison, backend, MAX_PROGRAMS, stop_at_fault=True, stream=stream)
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

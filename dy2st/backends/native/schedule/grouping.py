"""Decides which loops over arrays run as one."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from dy2st.backends.native.schedule.coverage import has_c_form
from dy2st.backends.native.schedule.fusion import cone, is_pointwise
from dy2st.graph.ir import Block, Node, Value
from dy2st.graph.ops import views
from dy2st.graph.ops.control import undefined
from dy2st.graph.ops.elementwise import Elementwise
from dy2st.graph.ops.reductions import reduce
from dy2st.graph.passes.dataflow import handovers, reachable
from dy2st.graph.passes.memory import MemoryPlan

MAX_KERNEL_MEMBERS, LOOK_BACK = 24, 60


@dataclass(eq=False)
class Kernel:
    """Nodes over one iteration space, next to each other in their block, that share a loop nest."""

    shape: tuple[Any, ...]
    members: list[Node] = field(default_factory=list)


def _space_of(node: Node, plan: MemoryPlan) -> tuple[Any, ...] | None:
    if node.op is reduce and has_c_form(node):
        return node.inputs[0].shape
    is_moved = node.op is views.reshape
    return (
        node.output.shape if is_pointwise(node) and node not in plan.lazy and not is_moved else None
    )


def _possibly_hollow(body: Block) -> set[Value]:
    """An `undefined` is empty whatever symbols its type has, and so are its cotangents."""
    flows: dict[Value, list[Value]] = defaultdict(list)
    for node in body.walk():
        for source, target in (
            handovers(node) if node.blocks else product(node.inputs, node.outputs)
        ):
            flows[source].append(target)
    blanks = (node.output for node in body.walk() if node.op is undefined and node.output.is_array)
    return reachable((value for value in blanks if value.type.static_size is None), flows)


def group_kernels(plan: MemoryPlan) -> dict[Node, Kernel]:
    hollow = _possibly_hollow(plan.graph.body)
    groups = (_group_block(block, plan, hollow) for block in list(plan.graph.body.blocks()))
    return {node: kernel for group in groups for node, kernel in group.items()}


def _group_block(block: Block, plan: MemoryPlan, hollow: set[Value]) -> dict[Node, Kernel]:
    """Reorder a block so that the members of each kernel are adjacent."""
    kernels: dict[Node, Kernel] = {}
    order: list[Node] = []
    for node in block.nodes:
        shape = _space_of(node, plan)
        if (
            shape is not None
            and node.output in hollow
            and not all(isinstance(n, int) for n in shape)
        ):
            shape = (node,)  # equal to no other
        if shape is not None:
            recent = (kernels[n] for n in reversed(order[-LOOK_BACK:]) if n in kernels)
            fitting = (
                k
                for k in dict.fromkeys(recent)
                if k.shape == shape and len(k.members) < MAX_KERNEL_MEMBERS
            )
            kernels[node] = next(
                (k for k in fitting if _join(k, node, order, plan, kernels)), None
            ) or Kernel(shape)
            kernels[node].members.append(node)
        if shape is None or len(kernels[node].members) == 1:
            order.append(node)
    block.nodes = order
    return kernels


def _join(
    kernel: Kernel, node: Node, order: list[Node], plan: MemoryPlan, kernels: dict[Node, Kernel]
) -> bool:
    """If that is allowed, sink the kernel to the node, and its dependants to after both."""
    start = order.index(kernel.members[0])
    read = {
        source
        for member in kernel.members
        for v in plan.reads(member)
        for source in plan.sources(v)
    }
    in_step: set[Value] = set()
    late: set[Value] = set()
    before, inside, after = [], [], []
    for other in order[start:]:
        peers = (
            kernels[other].members if other in kernels and kernels[other] is not kernel else [other]
        )
        used = {value for peer in peers for value in peer.reads()}
        used |= {value for lazy in cone(list(used), plan.lazy) for value in lazy.inputs}
        wanted = plan.wanted[other]
        if other in kernel.members or (
            other in plan.lazy and _keeps_step(other, in_step, late, kernel)
        ):
            inside.append(other)
            (late if other.op is reduce else in_step).update(other.outputs)
        elif used & in_step or used & late or read.intersection(wanted):
            if other.has_effect() or other.blocks:
                return False
            after.append(other)
            late.update(other.outputs)
            read.update(source for value in plan.reads(other) for source in plan.sources(value))
        else:
            before.append(other)
    if late.intersection(node.inputs) or (
        in_step.intersection(node.inputs)
        and node.op is not reduce
        and not _keeps_step(node, in_step, late, kernel)
    ):
        return False
    order[start:] = [*before, *inside, node, *after]
    return True


def _keeps_step(node: Node, in_step: set[Value], late: set[Value], kernel: Kernel) -> bool:
    """Whether a node uses the kernel's results, and only at the index being computed."""
    if not isinstance(node.op, Elementwise) or node.output.shape != kernel.shape:
        return False
    return bool(in_step.intersection(node.inputs)) and not late.intersection(node.inputs)


def overwritable(members: list[Node], dying: list[Value], lazy: set[Node]) -> list[Value]:
    """The arrays that a kernel is the last to read, and reads only at the index that it writes."""
    nodes = [*members, *cone([value for node in members for value in node.inputs], lazy)]
    moved = [
        v
        for n in nodes
        if not isinstance(n.op, Elementwise) and n.op is not reduce
        for v in n.inputs
    ]
    shifted = {*moved, *(value for node in cone(moved, lazy) for value in node.inputs)}
    read = {value for node in nodes for value in node.inputs} - shifted
    return [value for value in dying if value in read and value.node not in members]

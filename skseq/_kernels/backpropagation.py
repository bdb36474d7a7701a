"""Training: backpropagation through time (Werbos 1990) for the rollouts of ``rollout.py``.

The *adjoint* of a value is the derivative of the differentiated sum with respect to it.
"""

from typing import Any, NamedTuple

from .._typing import Floats, Ints
from .algebra import add_matrix_product, compute_dot_product, differentiate_activation
from .jit import compile_helper, compile_kernel
from .rollout import (
    BLOCK_SIZE,
    GAP_DISTANCE,
    INT_0,
    INT_1,
    LINK_COUNT,
    ORIGIN,
    PARENT,
    RolloutData,
    Sizes,
    Tape,
    Weights,
    convert_to_pointers,
)
from .simd import (
    VECTOR_WIDTH,
    Pointer,
    fill_vector,
    get_pointer,
    load_vector,
    offset_pointer,
    store_vector,
)


class Adjoints(NamedTuple):
    """The workspace of the backward pass. The first three arrays are zero between calls."""

    state: Floats  # (nodes, neuron_stride): of u, through the children
    deviations: Floats  # (nodes, replayed): of e
    feedback: Floats  # (nodes, outputs): of o, through the children
    preactivations: Floats  # (nodes, neuron_stride)
    outputs: Floats  # (nodes, outputs): of o, in total
    nodes: Floats  # (BLOCK_SIZE, node_stride): of the tape rows in the current block
    gradient: Floats  # of the padded hidden and readout weights, flat


class Truncation(NamedTuple):
    """When a group of trunk nodes stops propagating its adjoint into the past."""

    tolerance: float  # the squared adjoint of the state, as a fraction of its peak
    max_node_count: int


@compile_helper
def _run_backward_step(
    sizes: Sizes, pointers: Any, adjoints: Any, first: int, count: int, spacing: int, depth: int
) -> None:
    """Propagate the adjoints of ``count`` nodes that are ``spacing`` apart to their ancestors."""
    data, weights, tape = pointers
    replayed_count = sizes.replayed_count
    output_count = sizes.output_count
    u_start = sizes.state_size + sizes.feature_count
    branch_lags = min(depth, sizes.lag_count)

    # Through the readout.
    for i in range(count):
        node = first + i * spacing
        node_adjoint = offset_pointer(adjoints.nodes, i * sizes.node_stride)
        z_adjoint = offset_pointer(node_adjoint, sizes.state_size)
        for j in range(0, sizes.node_stride, VECTOR_WIDTH):
            store_vector(node_adjoint, j, fill_vector(0.0))
        for j in range(output_count):
            index = node * output_count + j
            output_adjoint = adjoints.outputs[index] + adjoints.feedback[index]
            adjoints.outputs[index] = output_adjoint
            adjoints.feedback[index] = 0.0
            for k in range(0, sizes.feature_count + sizes.neuron_count, VECTOR_WIDTH):
                term = output_adjoint * load_vector(weights.readout, j * sizes.node_stride + k)
                store_vector(z_adjoint, k, load_vector(z_adjoint, k) + term)

    # Through the activation.
    for i in range(count):
        node = first + i * spacing
        u_adjoint = offset_pointer(adjoints.nodes, i * sizes.node_stride + u_start)
        u = offset_pointer(tape.nodes, node * sizes.node_stride + u_start)
        for j in range(0, sizes.neuron_count, VECTOR_WIDTH):
            derivative = differentiate_activation(load_vector(u, j), sizes.activation)
            index = node * sizes.neuron_stride + j
            total = load_vector(u_adjoint, j) + load_vector(adjoints.state, index)
            store_vector(adjoints.preactivations, index, total * derivative)
            store_vector(adjoints.state, index, fill_vector(0.0))
    if sizes.state_size + replayed_count == 0:
        return

    # Through the hidden weights.
    preactivations = offset_pointer(adjoints.preactivations, first * sizes.neuron_stride)
    add_matrix_product(
        (adjoints.nodes, sizes.node_stride),
        (preactivations, spacing * sizes.neuron_stride),
        INT_1,
        (weights.hidden_transposed, sizes.node_stride),
        (count, sizes.neuron_count, sizes.state_size + sizes.hidden_feature_count),
    )

    # To the deviations within the lag window, and to the parent's state and outputs.
    for i in range(count):
        node = first + i * spacing
        node_adjoint = offset_pointer(adjoints.nodes, i * sizes.node_stride)
        link = offset_pointer(data.links, node * LINK_COUNT)
        for lag in range(min(branch_lags + link[GAP_DISTANCE], sizes.lag_count)):
            ancestor = node - lag if lag < branch_lags else link[ORIGIN] + branch_lags - lag
            for j in range(replayed_count):
                if data.feedback_mask[ancestor * replayed_count + j] != 0.0:
                    jacobian_row = (sizes.lag_count - 1 - lag) * replayed_count + j
                    adjoints.deviations[ancestor * replayed_count + j] += compute_dot_product(
                        offset_pointer(data.feedback_jacobian, jacobian_row * sizes.feature_stride),
                        offset_pointer(node_adjoint, sizes.state_size),
                        sizes.feature_stride,
                    )
        parent = link[PARENT]
        if parent >= 0:
            state = offset_pointer(adjoints.state, parent * sizes.neuron_stride)
            for j in range(0, sizes.state_size, VECTOR_WIDTH):
                store_vector(state, j, load_vector(state, j) + load_vector(node_adjoint, j))
            for j in range(replayed_count):
                index = parent * output_count + data.replayed_outputs[j]
                adjoints.feedback[index] += adjoints.deviations[node * replayed_count + j]
                adjoints.deviations[node * replayed_count + j] = 0.0


@compile_helper
def _accumulate_gradient(sizes: Sizes, tape: Any, adjoints: Any, start: int, stop: int) -> None:
    """Add the terms of the nodes from ``start`` to ``stop`` to the gradient."""
    input_count = sizes.state_size + sizes.hidden_feature_count
    readout_gradient = offset_pointer(adjoints.gradient, input_count * sizes.neuron_stride)
    for first in range(start, stop, 2 * BLOCK_SIZE):
        count = min(2 * BLOCK_SIZE, stop - first)
        values = offset_pointer(tape.nodes, first * sizes.node_stride)
        preactivations = offset_pointer(adjoints.preactivations, first * sizes.neuron_stride)
        add_matrix_product(
            (adjoints.gradient, sizes.neuron_stride),
            (values, INT_1),
            sizes.node_stride,
            (preactivations, sizes.neuron_stride),
            (input_count, count, sizes.neuron_count),
        )
        add_matrix_product(
            (readout_gradient, sizes.node_stride),
            (offset_pointer(adjoints.outputs, first * sizes.output_count), INT_1),
            sizes.output_count,
            (offset_pointer(values, sizes.state_size), sizes.node_stride),
            (sizes.output_count, count, sizes.feature_count + sizes.neuron_count),
        )


@compile_helper
def _run_truncated_trunk_pass(
    sizes: Sizes,
    pointers: Any,
    adjoints: Any,
    cotangents: Pointer,
    start: int,
    stop: int,
    truncation: Truncation,
) -> None:
    """Backpropagate from some trunk nodes to the start of their segment, or to the truncation."""
    data, _, tape = pointers
    node = stop
    peak = 0.0
    while True:
        node -= 1
        for j in range(node * sizes.output_count, (node + 1) * sizes.output_count):
            adjoints.outputs[j] = cotangents[j] if node >= start else 0.0
        _run_backward_step(sizes, pointers, adjoints, node, INT_1, INT_1, INT_0)
        if node > start:
            continue
        link = offset_pointer(data.links, node * LINK_COUNT)
        if link[PARENT] < 0:
            break
        state = offset_pointer(adjoints.state, (node - 1) * sizes.neuron_stride)
        squared_norm = compute_dot_product(state, state, sizes.state_size)
        peak = max(peak, squared_norm)
        gap_distance = link[GAP_DISTANCE]
        is_negligible = squared_norm <= truncation.tolerance * peak and (
            gap_distance == 0 or start - node >= VECTOR_WIDTH
        )
        if is_negligible or start - node > truncation.max_node_count:
            for j in range(sizes.neuron_stride):
                state[j] = 0.0
            for j in range((node - 1) * sizes.output_count, node * sizes.output_count):
                adjoints.feedback[j] = 0.0
            oldest_node = max(node - gap_distance, 0)
            for j in range(oldest_node * sizes.replayed_count, node * sizes.replayed_count):
                adjoints.deviations[j] = 0.0
            break
    _accumulate_gradient(sizes, tape, adjoints, node, stop)


@compile_kernel
def run_backward_pass(
    sizes: Sizes,
    forward_arrays: tuple[RolloutData, Weights, Tape],
    workspace: Adjoints,
    cotangents: Floats,
    groups: Ints,
    truncation: Truncation,
    weight_indices: Ints,
    out: Floats,
) -> None:
    """Differentiate ``sum(cotangents * outputs)`` separately over each group of nodes.

    ``cotangents`` is (nodes, outputs). ``groups`` is (groups + 1, 2): group g starts at the trunk
    node ``groups[g, 0]`` and at the branch ``groups[g, 1]``. ``out`` is (groups, weights), and
    receives the gradient at the ``weight_indices`` of the padded weights. The result for a single
    group is exact; with more groups, the ``truncation`` applies.
    """
    data, weights, tape = forward_arrays
    pointers = convert_to_pointers(data, weights, tape)
    adjoints = Adjoints(
        get_pointer(workspace[0]), get_pointer(workspace[1]), get_pointer(workspace[2]),
        get_pointer(workspace[3]), get_pointer(workspace[4]), get_pointer(workspace[5]),
        get_pointer(workspace[6]),
    )  # fmt: skip
    cotangent = get_pointer(cotangents)
    indices = get_pointer(weight_indices)
    branch_length = sizes.K - 1
    for g in range(len(groups) - 1):
        for j in range(0, len(workspace.gradient), VECTOR_WIDTH):
            store_vector(adjoints.gradient, j, fill_vector(0.0))
        for origin in range(groups[g, 1], groups[g + 1, 1], BLOCK_SIZE):
            count = min(BLOCK_SIZE, groups[g + 1, 1] - origin)
            first = sizes.trunk_count + origin * branch_length
            stop = first + count * branch_length
            for j in range(first * sizes.output_count, stop * sizes.output_count):
                adjoints.outputs[j] = cotangent[j]
            for depth in range(branch_length, 0, -1):
                node = first + depth - 1
                _run_backward_step(sizes, pointers, adjoints, node, count, branch_length, depth)
            _accumulate_gradient(sizes, pointers[2], adjoints, first, stop)
        if len(groups) > 2:
            _run_truncated_trunk_pass(
                sizes, pointers, adjoints, cotangent, groups[g, 0], groups[g + 1, 0], truncation
            )
        else:
            for j in range(sizes.trunk_count * sizes.output_count):
                adjoints.outputs[j] = cotangent[j]
            for first, count, length in data.trunk_blocks:
                for position in range(length - 1, -1, -1):
                    node = first + position
                    _run_backward_step(sizes, pointers, adjoints, node, count, length, INT_0)
                _accumulate_gradient(sizes, pointers[2], adjoints, first, first + count * length)
        gradient = offset_pointer(get_pointer(out), g * len(weight_indices))
        for j in range(len(weight_indices)):
            gradient[j] = adjoints.gradient[indices[j]]

"""Training: the forward pass of one network's K-step rollouts from many origins.

Every time step that is computed is a *node*. The *trunk* nodes come first: they run along segments
of the observed series. The K - 1 further steps from each origin follow, origin by origin, as
*branch* nodes. A node computes::

    e = o[parent] - reference[row]    for the inputs that are fed back, else 0
    z = features[row] + [e at this node and its ancestors] @ feedback_jacobian
    u = activation([u[parent], z[:hidden_feature_count]] @ hidden)
    o = readout @ [z, u]

The features are linear in the replayed inputs. So they are computed once, from reference inputs,
and a fed-back value only adds its deviation e from the reference. A missing value in the trunk is
handled exactly as a step in a branch. ``backpropagation.py`` differentiates this pass.
"""

from typing import Any, NamedTuple

import numpy as np

from .._typing import Floats, Ints
from .algebra import add_matrix_product, apply_activation, compute_dot_product
from .jit import compile_helper, compile_kernel
from .simd import VECTOR_WIDTH, fill_vector, get_pointer, load_vector, offset_pointer, store_vector

# The columns of RolloutData.links. PARENT is -1 for a node that starts from the initial state.
# ORIGIN is the trunk node that a branch starts from, or the node itself. GAP_DISTANCE counts the
# trunk nodes from there back to the oldest missing value within the lag window.
ROW, PARENT, ORIGIN, GAP_DISTANCE, LINK_COUNT = range(5)
BLOCK_SIZE = 32  # nodes that are computed together, so that each weight is loaded once for them
# numba compiles a helper again for each integer literal that it receives; these are not literals.
INT_0: Any = np.int64(0)
INT_1: Any = np.int64(1)


class Sizes(NamedTuple):
    """The dimensions of a rollout."""

    trunk_count: int
    origin_count: int
    K: int
    neuron_count: int
    state_size: int  # neuron_count, or 0 for a feed-forward network
    feature_count: int
    hidden_feature_count: int  # the leading features, which the hidden layer reads
    output_count: int
    replayed_count: int
    lag_count: int
    activation: int
    # The padded lengths of a row of each kind
    neuron_stride: int
    feature_stride: int
    node_stride: int


class RolloutData(NamedTuple):
    """The inputs of a rollout, which do not depend on the weights."""

    links: Ints  # (nodes, LINK_COUNT)
    feedback_mask: Floats  # (nodes, replayed): 1 where the parent's output replaces the input
    replayed_outputs: Ints  # (replayed,): the output that each replayed input receives
    reference: Floats  # (rows, replayed)
    features: Floats  # (rows, feature_stride)
    feedback_jacobian: Floats  # (lags * replayed, feature_stride), oldest lag first
    trunk_blocks: Ints  # (blocks, 3): the first node, count and length of equally long segments


class Weights(NamedTuple):
    """A network's weights, padded with zeros."""

    hidden: Floats  # (state_size + hidden_feature_count, neuron_stride)
    hidden_transposed: Floats  # (neuron_count, node_stride)
    readout: Floats  # (output_count, node_stride)


class Tape(NamedTuple):
    """The values that the forward pass stores for the backward pass."""

    nodes: Floats  # (nodes, node_stride): u[parent], z, u
    deviations: Floats  # (nodes, replayed): e
    outputs: Floats  # (nodes, outputs): o


@compile_helper
def convert_to_pointers(data: Any, weights: Any, tape: Any) -> tuple[Any, Any, Any]:
    """Replace each array by a pointer, which a helper receives without reference counting."""
    return (
        RolloutData(
            get_pointer(data[0]), get_pointer(data[1]), get_pointer(data[2]), get_pointer(data[3]),
            get_pointer(data[4]), get_pointer(data[5]), get_pointer(data[6]),
        ),
        Weights(get_pointer(weights[0]), get_pointer(weights[1]), get_pointer(weights[2])),
        Tape(get_pointer(tape[0]), get_pointer(tape[1]), get_pointer(tape[2])),
    )  # fmt: skip


@compile_helper
def _run_forward_step(
    sizes: Sizes, pointers: Any, first: int, count: int, spacing: int, depth: int
) -> None:
    """Compute ``count`` nodes that are ``spacing`` apart. The trunk has a ``depth`` of 0."""
    data, weights, tape = pointers
    replayed_count = sizes.replayed_count
    z_start = sizes.state_size
    u_start = sizes.state_size + sizes.feature_count
    jacobian_lag_stride = replayed_count * sizes.feature_stride
    branch_lags = min(depth, sizes.lag_count)

    # Gather u[parent], the reference features and e; add the effect of gaps in the trunk.
    for i in range(count):
        node = first + i * spacing
        link = offset_pointer(data.links, node * LINK_COUNT)
        values = offset_pointer(tape.nodes, node * sizes.node_stride)
        row = link[ROW]
        parent = link[PARENT]
        parent_state = offset_pointer(tape.nodes, parent * sizes.node_stride + u_start)
        for j in range(0, sizes.state_size, VECTOR_WIDTH):
            store_vector(
                values, j, fill_vector(0.0) if parent < 0 else load_vector(parent_state, j)
            )
        features = offset_pointer(data.features, row * sizes.feature_stride)
        for j in range(0, sizes.feature_count, VECTOR_WIDTH):
            store_vector(values, z_start + j, load_vector(features, j))
        for j in range(replayed_count):
            if data.feedback_mask[node * replayed_count + j] != 0.0:
                output = tape.outputs[parent * sizes.output_count + data.replayed_outputs[j]]
                reference = data.reference[row * replayed_count + j]
                tape.deviations[node * replayed_count + j] = output - reference
        trunk_lags = min(link[GAP_DISTANCE], sizes.lag_count - branch_lags)
        if trunk_lags > 0:
            oldest_node = link[ORIGIN] + 1 - trunk_lags
            skipped_lags = sizes.lag_count - branch_lags - trunk_lags
            jacobian = offset_pointer(data.feedback_jacobian, skipped_lags * jacobian_lag_stride)
            add_matrix_product(
                (offset_pointer(values, z_start), sizes.node_stride),
                (offset_pointer(tape.deviations, oldest_node * replayed_count), replayed_count),
                INT_1,
                (jacobian, sizes.feature_stride),
                (INT_1, trunk_lags * replayed_count, sizes.feature_count),
            )

    # Add the effect of the values that were fed back within the branch.
    values = offset_pointer(tape.nodes, first * sizes.node_stride)
    stride = spacing * sizes.node_stride
    if branch_lags * replayed_count > 0:
        deviations = offset_pointer(tape.deviations, (first + 1 - branch_lags) * replayed_count)
        skipped_lags = sizes.lag_count - branch_lags
        jacobian = offset_pointer(data.feedback_jacobian, skipped_lags * jacobian_lag_stride)
        add_matrix_product(
            (offset_pointer(values, z_start), stride),
            (deviations, spacing * replayed_count),
            INT_1,
            (jacobian, sizes.feature_stride),
            (count, branch_lags * replayed_count, sizes.feature_count),
        )

    # Compute u and o.
    for i in range(count):
        for j in range(0, sizes.neuron_count, VECTOR_WIDTH):
            store_vector(values, i * stride + u_start + j, fill_vector(0.0))
    add_matrix_product(
        (offset_pointer(values, u_start), stride),
        (values, stride),
        INT_1,
        (weights.hidden, sizes.neuron_stride),
        (count, sizes.state_size + sizes.hidden_feature_count, sizes.neuron_count),
    )
    for i in range(count):
        neurons = offset_pointer(values, i * stride + u_start)
        for j in range(0, sizes.neuron_count, VECTOR_WIDTH):
            store_vector(neurons, j, apply_activation(load_vector(neurons, j), sizes.activation))
    for i in range(count):
        for j in range(sizes.output_count):
            tape.outputs[(first + i * spacing) * sizes.output_count + j] = compute_dot_product(
                offset_pointer(weights.readout, j * sizes.node_stride),
                offset_pointer(values, i * stride + z_start),
                sizes.feature_count + sizes.neuron_count,
            )


@compile_kernel
def run_forward_pass(sizes: Sizes, data: RolloutData, weights: Weights, tape: Tape) -> None:
    """Fill the tape."""
    pointers = convert_to_pointers(data, weights, tape)
    for first, count, length in data.trunk_blocks:
        for position in range(length):
            _run_forward_step(sizes, pointers, first + position, count, length, INT_0)
    for origin in range(0, sizes.origin_count, BLOCK_SIZE):
        first = sizes.trunk_count + origin * (sizes.K - 1)
        count = min(BLOCK_SIZE, sizes.origin_count - origin)
        for depth in range(1, sizes.K):
            _run_forward_step(sizes, pointers, first + depth - 1, count, sizes.K - 1, depth)

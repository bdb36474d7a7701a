"""The replay loss of one network, with its gradient and Gauss-Newton Hessian."""

from functools import cached_property

import numpy as np

from .._kernels.backpropagation import Adjoints, Truncation, run_backward_pass
from .._kernels.rollout import BLOCK_SIZE, ROW, RolloutData, Sizes, Tape, Weights, run_forward_pass
from .._kernels.simd import VECTOR_WIDTH, allocate_aligned_zeros, pad_size
from .._typing import Floats
from . import config
from .problem import TrainingProblem
from .rollout_graph import RolloutGraph
from .settings import TrainingSettings

_TRUNCATION = Truncation(config.SKETCH_TRUNCATION_TOLERANCE, config.SKETCH_TRUNCATION_LENGTH)


def _choose_stride(size: int) -> int:
    """Return a row length in whole vectors, but not one that maps all rows to one cache set."""
    return pad_size(size) + VECTOR_WIDTH * (pad_size(size) % 64 == 0)


def _pad_columns(values: Floats, stride: int) -> Floats:
    padded = allocate_aligned_zeros(len(values), stride)
    padded[:, : values.shape[1]] = values
    return padded


def _compute_sizes(
    problem: TrainingProblem, graph: RolloutGraph, settings: TrainingSettings
) -> Sizes:
    """Return the sizes. The kernel's features are the problem's, then the baseline's outputs."""
    data = problem.data
    state_size = settings.n_neurons * settings.is_recurrent
    feature_count = problem.features.shape[1] + data.output_count
    return Sizes(
        trunk_count=graph.trunk_count,
        origin_count=len(graph.origins),
        K=settings.K,
        neuron_count=settings.n_neurons,
        state_size=state_size,
        feature_count=feature_count,
        hidden_feature_count=problem.features.shape[1],
        output_count=data.output_count,
        replayed_count=len(data.replayed),
        lag_count=len(problem.feedback_jacobian) // max(len(data.replayed), 1),
        activation=settings.activation,
        neuron_stride=_choose_stride(settings.n_neurons),
        feature_stride=pad_size(feature_count),
        node_stride=_choose_stride(state_size + feature_count + settings.n_neurons + VECTOR_WIDTH),
    )


def _gather_rollout_data(problem: TrainingProblem, graph: RolloutGraph, stride: int) -> RolloutData:
    """Copy only the rows that the nodes read, and renumber the links to them."""
    row_count = len(problem.features)
    links = graph.links.copy()
    tables = [problem.features]
    if problem.branch_features is not None:
        links[graph.trunk_count :, ROW] += row_count
        tables.append(problem.branch_features)
    is_used = np.bincount(links[:, ROW]) > 0
    links[:, ROW] = (np.cumsum(is_used) - 1)[links[:, ROW]]
    table_indices, rows = np.divmod(np.flatnonzero(is_used), row_count)
    features = np.vstack([table[rows[table_indices == i]] for i, table in enumerate(tables)])
    return RolloutData(
        links=links,
        feedback_mask=graph.feedback_mask,
        replayed_outputs=problem.data.replayed_outputs.astype(np.int64),
        reference=np.ascontiguousarray(problem.reference_inputs[rows]),
        features=_pad_columns(np.hstack([features, problem.baseline_predictions[rows]]), stride),
        feedback_jacobian=_pad_columns(problem.feedback_jacobian, stride),
        trunk_blocks=graph.trunk_blocks,
    )


class ReplayLoss:
    """The weighted sum of squared residuals over a rollout graph, as a function of the weights.

    The weights are one member's ``hidden`` and ``readout``, flattened and concatenated. The
    gradient and the Hessian are taken at the weights last passed to ``compute_value``.

    Attributes
    ----------
    rows : ndarray of shape (nodes,)
        The row of the data that each node predicts.
    residual_weights : ndarray of shape (nodes, outputs)
        The weight of each squared residual. A caller may replace it.
    residuals : ndarray of shape (nodes, outputs)
        The residuals of the last evaluation.
    weight_count : int
        The length of the weights.
    """

    def __init__(
        self, problem: TrainingProblem, graph: RolloutGraph, settings: TrainingSettings
    ) -> None:
        sizes = self._sizes = _compute_sizes(problem, graph, settings)
        self._data = _gather_rollout_data(problem, graph, sizes.feature_stride)
        self._origins = graph.origins
        self._allocate_weights()
        node_count = len(graph.links)
        self._tape = Tape(
            nodes=allocate_aligned_zeros(node_count, sizes.node_stride),
            deviations=allocate_aligned_zeros(node_count, sizes.replayed_count),
            outputs=allocate_aligned_zeros(node_count, sizes.output_count),
        )
        self.rows = graph.links[:, ROW]
        targets = problem.data.targets[self.rows]
        self._targets = np.nan_to_num(targets)
        self.residual_weights = graph.node_weights[:, None] * ~np.isnan(targets)
        self.residuals = np.zeros_like(targets)
        self.weight_count = len(self._weight_indices)

    @cached_property
    def _adjoints(self) -> Adjoints:
        sizes = self._sizes
        node_count = len(self.rows)
        return Adjoints(
            state=allocate_aligned_zeros(node_count, sizes.neuron_stride),
            deviations=allocate_aligned_zeros(node_count, sizes.replayed_count),
            feedback=allocate_aligned_zeros(node_count, sizes.output_count),
            preactivations=allocate_aligned_zeros(node_count, sizes.neuron_stride),
            outputs=allocate_aligned_zeros(node_count, sizes.output_count),
            nodes=allocate_aligned_zeros(BLOCK_SIZE, sizes.node_stride),
            gradient=allocate_aligned_zeros(len(self._padded_weights)),
        )

    def _allocate_weights(self) -> None:
        """Allocate the kernel's padded weights, and find the trainable ones in them."""
        sizes = self._sizes
        hidden_size = (sizes.state_size + sizes.hidden_feature_count) * sizes.neuron_stride
        padded = allocate_aligned_zeros(hidden_size + sizes.output_count * sizes.node_stride)
        self._padded_weights = padded
        self._weights = Weights(
            hidden=padded[:hidden_size].reshape(-1, sizes.neuron_stride),
            hidden_transposed=allocate_aligned_zeros(sizes.neuron_count, sizes.node_stride),
            readout=padded[hidden_size:].reshape(-1, sizes.node_stride),
        )
        # The readout of the baseline's predictions is the identity, and is not trained.
        baseline_columns = np.arange(sizes.hidden_feature_count, sizes.feature_count)
        self._weights.readout[:, baseline_columns] = np.eye(sizes.output_count)
        columns = np.delete(np.arange(sizes.feature_count + sizes.neuron_count), baseline_columns)
        self._readout_columns = columns
        indices = np.arange(len(padded))
        hidden = indices[:hidden_size].reshape(-1, sizes.neuron_stride)[:, : sizes.neuron_count]
        readout = indices[hidden_size:].reshape(-1, sizes.node_stride)[:, columns]
        self._weight_indices = np.concatenate([hidden.ravel(), readout.ravel()])

    def compute_value(self, weights: Floats) -> float:
        """Run the rollout, and return the loss."""
        self._padded_weights[self._weight_indices] = weights
        hidden, transposed, _ = self._weights
        transposed[:, : len(hidden)] = hidden.T[: len(transposed)]
        run_forward_pass(self._sizes, self._data, self._weights, self._tape)
        self.residuals = self._tape.outputs - self._targets
        with np.errstate(invalid="ignore", over="ignore"):  # a replay may diverge
            return float(np.vdot(self.residual_weights * self.residuals, self.residuals))

    def compute_one_step_error(self) -> float:
        """Return the last evaluation's mean squared error in the trunk."""
        trunk = slice(self._sizes.trunk_count)
        weights = self.residual_weights[trunk]
        return float(np.vdot(weights, self.residuals[trunk] ** 2) / (weights.sum() or 1.0))

    def get_readout_inputs(self) -> Floats:
        """Return the (nodes, features + neurons) that the readout read in the last evaluation."""
        return self._tape.nodes[:, self._sizes.state_size + self._readout_columns]

    def _run_backward_pass(self, cotangents: Floats, gradients: Floats) -> None:
        """Fill the (groups, weights) ``gradients`` of ``sum(cotangents * outputs)``.

        ``cotangents`` is (nodes, outputs). A group is a run of trunk nodes with their branches.
        """
        group_count = len(gradients)
        trunk_offsets = np.arange(group_count + 1) * self._sizes.trunk_count // group_count
        groups = np.column_stack([trunk_offsets, np.searchsorted(self._origins, trunk_offsets)])
        run_backward_pass(
            self._sizes,
            (self._data, self._weights, self._tape),
            self._adjoints,
            cotangents,
            groups,
            _TRUNCATION,
            self._weight_indices,
            gradients,
        )

    def compute_gradient(self) -> Floats:
        """Return half the gradient, J'r, for the weighted residuals r and their Jacobian J."""
        gradient = np.empty(self.weight_count)
        self._run_backward_pass(self.residual_weights * self.residuals, gradient[None])
        return gradient

    def estimate_hessian(self, rng: np.random.Generator, rows_per_weight: float) -> Floats:
        """Estimate half the Gauss-Newton Hessian, J'J, by a CountSketch of J.

        Rows of J are summed in groups with random signs (Clarkson and Woodruff 2013), which leaves
        J'J unchanged in expectation. One backward pass gives every group's sum, and a few groups
        for each weight suffice. So J is never stored, and the product's cost ignores the row count.
        """
        sizes = self._sizes
        magnitudes = np.sqrt(self.residual_weights)
        sketch_size = int(rows_per_weight * self.weight_count)
        group_count = min(sketch_size, sizes.trunk_count)
        draw_count = min(round(sketch_size / group_count), sizes.K * sizes.output_count)
        magnitudes /= np.sqrt(draw_count)
        sketch = np.empty((draw_count * group_count, self.weight_count))
        for part in np.split(sketch, draw_count):
            self._run_backward_pass(
                np.copysign(magnitudes, rng.random(magnitudes.shape) - 0.5), part
            )
        return sketch.T @ sketch

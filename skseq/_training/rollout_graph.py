"""Choose the nodes of a rollout: the trunk's segments, and the origins of the branches.

``_kernels/rollout.py`` defines these terms.
"""

from typing import NamedTuple

import numpy as np

from .._arrays import concatenate_ranges, convert_lengths_to_offsets, enumerate_segments
from .._kernels.rollout import BLOCK_SIZE, GAP_DISTANCE, LINK_COUNT, ORIGIN, PARENT, ROW
from .._model.training_data import TrainingData
from .._typing import Flags, Floats, Ints
from . import config
from .problem import TrainingProblem
from .sampling import sample_segments
from .settings import TrainingSettings


class RolloutGraph(NamedTuple):
    """The nodes that one member trains on. Fields that ``RolloutData`` also has are as there."""

    links: Ints
    feedback_mask: Floats
    node_weights: Floats  # (nodes,): each row counts about once, divided equally among the K steps
    origins: Ints  # the trunk node that each branch starts from
    trunk_count: int
    trunk_blocks: Ints


def _sample_stratified(eligible: Ints, count: int, rng: np.random.Generator) -> Ints:
    """Draw one from each of ``count`` equal strata; a fixed stride could alias with a season."""
    if not 0 < count < len(eligible):
        return eligible[:count]
    offsets = np.arange(count + 1) * len(eligible) // count
    return eligible[rng.integers(offsets[:-1], offsets[1:])]


def _limit_segments(
    data: TrainingData, starts: Ints, lengths: Ints, fraction: float, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Return the segments or, if they exceed a fraction of a member's rows, a sample of parts."""
    max_rows = min(config.MAX_MEMBER_ROWS, config.MAX_MEMBER_TARGETS // data.output_count)
    max_rows = int(fraction * max(config.MIN_MEMBER_ROWS, max_rows))
    if lengths.sum() <= max_rows:
        return starts, lengths
    return sample_segments(data, starts, lengths, config.MEMBER_SEGMENT_LENGTH, max_rows, rng)


def _select_segments(
    problem: TrainingProblem, is_recurrent: bool, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Return the start and length of each trunk segment.

    These are the series, or a sample of their parts. A recurrent network also gets short segments
    that *restart* from the initial state, so that it learns to continue from any row.
    """
    data = problem.data
    starts: Ints = data.sequence_offsets[:-1] + problem.start_length - 1
    lengths: Ints = data.sequence_offsets[1:] - starts
    starts, lengths = _limit_segments(data, starts[lengths > 0], lengths[lengths > 0], 1.0, rng)
    if is_recurrent:
        unscored_count = problem.warmup_length - problem.start_length
        remaining_lengths = data.remaining_lengths
        rows = concatenate_ranges(starts + 1, lengths - 1)
        rows = rows[remaining_lengths[rows] > unscored_count]
        min_count = min(len(rows) // config.MIN_RESTART_SPACING, config.MIN_RESTART_COUNT)
        restarts = _sample_stratified(
            rows, max(len(rows) // config.RESTART_SPACING, min_count), rng
        )
        restart_length = unscored_count + config.RESTART_SCORED_ROWS
        starts = np.append(starts, restarts)
        lengths = np.append(lengths, np.minimum(restart_length, remaining_lengths[restarts]))
    return starts, lengths


def _group_segments(lengths: Ints) -> Ints:
    """Return ``trunk_blocks`` for segments that are sorted by length."""
    changes = np.flatnonzero(np.diff(lengths, prepend=0, append=0))
    firsts = np.flatnonzero(enumerate_segments(np.diff(changes)) % BLOCK_SIZE == 0)
    counts = np.diff(firsts, append=len(lengths))
    return np.column_stack([convert_lengths_to_offsets(lengths)[firsts], counts, lengths[firsts]])


def _mark_long_gaps(is_missing: Flags, K: int, warmup_length: int) -> Flags:
    """Mark the nodes deep in a gap or just after it, given (nodes, replayed) missing flags."""
    nodes = np.arange(len(is_missing))
    # all() alone would be true without any replayed input.
    is_unobserved = is_missing.any(axis=1) & is_missing.all(axis=1)
    gap_lengths = nodes - np.maximum.accumulate(np.where(is_unobserved, 0, nodes))
    is_deep = gap_lengths > max(config.MAX_SCORED_GAP_HORIZONS * K, config.MAX_SCORED_GAP_LENGTH)
    return nodes - np.maximum.accumulate(np.where(is_deep, nodes, -warmup_length)) < warmup_length


def _compute_gap_distances(is_missing: Flags, positions: Ints, jacobian_row_count: int) -> Ints:
    """Count the nodes back to the oldest gap within the lag window, or 0 if there is none."""
    gaps = np.flatnonzero(is_missing.any(axis=1))
    if len(gaps) == 0:
        return np.zeros_like(positions)
    nodes = np.arange(len(positions))
    lag_count = jacobian_row_count // is_missing.shape[1]
    window_starts = nodes - np.minimum(positions, lag_count - 1)
    oldest_gaps = np.append(gaps, len(positions))[np.searchsorted(gaps, window_starts)]
    return np.maximum(nodes - oldest_gaps + 1, 0)


def build_rollout_graph(
    problem: TrainingProblem, settings: TrainingSettings, rng: np.random.Generator
) -> RolloutGraph:
    """Return the nodes that one member trains on."""
    starts, lengths = _select_segments(problem, settings.is_recurrent, rng)
    unscored_counts = np.full_like(starts, problem.warmup_length - problem.start_length)
    segments = starts, lengths, unscored_counts
    return _link_nodes(problem, settings.K, segments, problem.warmup_length, rng)


def build_validation_graph(
    problem: TrainingProblem, settings: TrainingSettings, is_scored: Flags
) -> RolloutGraph:
    """Return replays from the marked rows, with the same origins for every problem on the data."""
    data = problem.data
    rng = np.random.default_rng(settings.seed)
    history_lengths = data.history_lengths
    rows = np.flatnonzero(is_scored)
    firsts = np.flatnonzero((np.diff(rows, prepend=-2) != 1) | (history_lengths[rows] == 1))
    starts, lengths = _limit_segments(
        data, rows[firsts], np.diff(firsts, append=len(rows)), config.VALIDATION_FRACTION, rng
    )
    # The neurons start some rows earlier, so that their state settles.
    settling_length = problem.warmup_length + settings.K
    unscored_counts = np.minimum(history_lengths[starts] - problem.start_length, settling_length)
    segments = starts - unscored_counts, lengths + unscored_counts, unscored_counts
    return _link_nodes(problem, settings.K, segments, config.MIN_WARMUP_LENGTH, rng)


def _link_nodes(
    problem: TrainingProblem,
    K: int,
    segments: tuple[Ints, Ints, Ints],
    recovery_length: int,
    rng: np.random.Generator,
) -> RolloutGraph:
    """Return the graph for the starts, lengths and leading unscored rows of some segments.

    The ``recovery_length`` rows after a long gap are not scored either.
    """
    data = problem.data
    starts, lengths, unscored_counts = np.array(segments)[
        :, np.argsort(-segments[1], kind="stable")
    ]
    rows = concatenate_ranges(starts, lengths)
    positions = enumerate_segments(lengths)
    last_rows = rows + data.remaining_lengths[rows] - 1
    trunk_count = len(rows)
    is_missing = np.isnan(data.inputs[rows][:, data.replayed]) & (positions > 0)[:, None]
    is_scored = positions >= unscored_counts.repeat(lengths)
    is_scored &= ~_mark_long_gaps(is_missing, K, recovery_length)
    eligible = np.flatnonzero(is_scored & (rows < last_rows) & (K > 1))
    origin_count = max(config.BRANCH_STEPS_PER_ROW * len(eligible) // K, config.MIN_ORIGIN_COUNT)
    eligible = eligible[np.argsort(rows[eligible], kind="stable")]
    origins = np.sort(_sample_stratified(eligible, origin_count, rng))

    links = np.empty((trunk_count + len(origins) * (K - 1), LINK_COUNT), dtype=np.int64)
    links[:, PARENT] = np.arange(-1, len(links) - 1)
    trunk = links[:trunk_count]
    trunk[:, ROW] = rows
    trunk[:, ORIGIN] = np.arange(trunk_count)
    trunk[positions == 0, PARENT] = -1
    jacobian_row_count = len(problem.feedback_jacobian)
    trunk[:, GAP_DISTANCE] = _compute_gap_distances(is_missing, positions, jacobian_row_count)
    branch_rows = rows[origins, None] + np.arange(1, K)
    branches = links[trunk_count:].reshape(len(origins), K - 1, LINK_COUNT)
    branches[..., ROW] = np.minimum(branch_rows, last_rows[origins, None])
    branches[:, :1, PARENT] = origins[:, None]
    branches[..., ORIGIN] = origins[:, None]
    branches[..., GAP_DISTANCE] = trunk[origins, GAP_DISTANCE, None]

    feedback_mask = np.ones((len(links), is_missing.shape[1]))
    feedback_mask[:trunk_count] = is_missing
    sampling_weight = len(eligible) / max(len(origins), 1)
    branch_weights = sampling_weight * (branch_rows <= last_rows[origins, None]).ravel()
    node_weights = np.concatenate([is_scored, branch_weights], dtype=float) / K
    trunk_blocks = _group_segments(lengths)
    return RolloutGraph(links, feedback_mask, node_weights, origins, trunk_count, trunk_blocks)

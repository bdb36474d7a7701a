"""Compile causal ``BandStages`` into the layers of a program."""

import numpy as np

from .._arrays import enumerate_segments
from .._typing import Floats, Ints
from .bands import BandStages
from .columns import ColumnMapping
from .program_builder import ProgramBuilder


def _compute_interpolation_filters(stages: BandStages) -> list[Floats]:
    """Return the interpolator's impulse response for each band. Undecimated bands need none."""
    transform = stages.transform
    strides = transform.tree.get_strides()
    if not transform.is_critically_sampled:
        return [np.ones(1)] * len(strides)
    rows = np.arange(transform.filters.shape[1] * 2**transform.level)[:, None]
    impulse = np.where(rows % strides, np.nan, rows == 0)
    responses = stages.interpolator.interpolate_bands(impulse, np.array([0, len(rows)]))
    return [np.trim_zeros(response, "b") for response in responses.T]


def _add_filters(
    builder: ProgramBuilder,
    lines: Ints,
    impulse_response: Floats,
    *,
    depth: int,
    dilation: int = 1,
    gains: Floats | float = 1.0,
    biases: Floats | float = 0.0,
    start_length: int = 1,
    period: int = 1,
) -> Ints:
    """Add ``gain * FIR filter + bias`` on each of some lines; return new lines of some depth."""
    outputs = builder.allocate_lines(len(lines), depth)
    for line, output, gain, bias in np.broadcast(lines, outputs, gains, biases):
        builder.add_layer(
            line + dilation * np.arange(len(impulse_response)),
            np.array([output]),
            gain * impulse_response[:, None],
            bias,
            start_length=start_length,
            period=period,
        )
    return outputs


def _add_band(
    builder: ProgramBuilder,
    stages: BandStages,
    band: int,
    parent_lines: Ints,
    analysis_filter: Floats,
    dilation: int,
    band_lags: int,
    interpolation_filter: Floats,
    is_shift_invariant: bool,
) -> Ints:
    """Add a band and its network, and return the addresses that the reconstruction reads.

    ``parent_lines`` hold the band's parent in the filter tree, and ``dilation`` is the band's
    stride. Every new line is standardized, and is zero until the history is long enough to
    determine it.
    """
    mapping, model = stages.networks[band]
    baseline = model.baseline
    feedback_outputs = mapping.feedback_output_indices
    output_count = len(mapping.target_columns)
    delay = (len(analysis_filter) - 1) * (dilation - 1)
    period = dilation if stages.transform.is_critically_sampled else 1
    scale = mapping.scale[mapping.input_columns]
    coefficient_lines = _add_filters(
        builder,
        parent_lines,
        analysis_filter,
        depth=max(band_lags, baseline.lag_order) * dilation + len(interpolation_filter),
        dilation=dilation // 2,
        gains=1 / scale,
        biases=-mapping.center[mapping.input_columns] / scale,
        start_length=delay + 1,
        period=period,
    )

    def get_lag_taps(lags: Ints) -> Ints:
        return coefficient_lines.repeat(lags) + dilation * enumerate_segments(lags)

    start_length = delay + (baseline.lag_order - 1) * dilation + 1
    baseline_lines = builder.allocate_lines(output_count, 1)
    correction_lines = builder.allocate_lines(output_count, 1)
    builder.add_layer(
        get_lag_taps(baseline.lags),
        baseline_lines,
        baseline.coef[-1].T,
        baseline.intercept[-1],
        start_length=start_length,
    )
    network_taps = np.concatenate([get_lag_taps(model.network_lags), baseline_lines])
    model.network.add_layers(builder, network_taps, correction_lines, dilation, delay)

    # The approximation of a replayed input is its local mean, which may drift out of the training
    # range. A shift-invariant reconstruction receives only the predicted change in it.
    is_differenced = (feedback_outputs >= 0) & is_shift_invariant
    is_subtracted = is_differenced[:, None] & (feedback_outputs[:, None] == np.arange(output_count))
    prediction_lines = builder.allocate_lines(output_count, len(interpolation_filter))
    builder.add_layer(
        np.concatenate([baseline_lines, correction_lines, coefficient_lines]),
        prediction_lines,
        np.vstack([np.eye(output_count), np.eye(output_count), -1.0 * is_subtracted]),
        start_length=start_length,
        period=period,
    )
    band_lines = coefficient_lines[~is_differenced]
    if len(interpolation_filter) > 1:
        depth = band_lags * dilation
        band_lines = _add_filters(builder, band_lines, interpolation_filter, depth=depth)
        prediction_lines = _add_filters(builder, prediction_lines, interpolation_filter, depth=1)
    return np.append(band_lines[:, None] + dilation * np.arange(band_lags), prediction_lines)


def add_band_layers(
    builder: ProgramBuilder,
    stages: BandStages,
    mapping: ColumnMapping,
    band_lags: int,
    is_shift_invariant: bool,
) -> Ints:
    """Add every band, and return the addresses of the reconstruction's taps.

    ``mapping`` gives the units of X. The taps are: for each band from the highest frequency down,
    ``band_lags`` values of each column and then the band network's predictions; the current inputs;
    and the baseline's predictions.
    """
    tree = stages.transform.tree
    paths = tree.get_paths()
    low_pass, high_pass = stages.transform.node_filters[:2]
    columns = mapping.value_columns[stages.banded_inputs]
    lines = _add_filters(
        builder,
        builder.input_lines[stages.banded_inputs],
        np.ones(1),
        depth=len(low_pass),
        gains=mapping.scale[columns] * stages.scaling.scale,
        biases=mapping.center[columns] * stages.scaling.scale + stages.scaling.offset,
    )
    interpolation_filters = _compute_interpolation_filters(stages)

    def add_node(parent_lines: Ints, path: str, analysis_filter: Floats) -> Ints:
        """Return the lines of an inner node, or the taps of a band."""
        stride = 2 ** len(path)
        if path not in paths:
            depth = len(analysis_filter) * stride
            return _add_filters(
                builder, parent_lines, analysis_filter, depth=depth, dilation=stride // 2
            )
        band = paths.index(path)
        return _add_band(
            builder,
            stages,
            band,
            parent_lines,
            analysis_filter,
            stride,
            band_lags,
            interpolation_filters[band],
            is_shift_invariant and band == 0,  # the other bands have no gain at frequency 0
        )

    def split_node(node_lines: Ints, path: str) -> tuple[Ints, Ints]:
        high = add_node(node_lines, path + "d", high_pass)
        return add_node(node_lines, path + "a", low_pass), high

    band_taps = dict(tree.split_signal(lines, split_node))
    taps = [band_taps[band] for band in reversed(range(len(paths)))]
    input_taps = builder.input_lines[
        (mapping.feedback_output_indices < 0) | (not is_shift_invariant)
    ]
    return np.concatenate([*taps, input_taps, builder.baseline_lines])

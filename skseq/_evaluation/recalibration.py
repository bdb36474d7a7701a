"""Learn the distribution from the history in a call, for an estimator whose own does not apply.

A skseq regressor is used as it is, with its saved optimism. Any other may have memorized the
history, so the errors are those of clones that were fitted to earlier rows.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from .._arrays import convert_lengths_to_offsets
from .._model.distribution import ErrorDistribution, Histories, OriginForecasts
from .._pipeline.forecaster import PipelineForecaster
from .._pipeline.unwrapping import fit_before, unwrap_estimator
from .._training.distribution import fit_error_distribution
from .._typing import Floats, Ints

_FOLD_COUNT = 3
_CALIBRATION_FRACTION = 0.6  # of each history, whose rows are origins
_MAX_ORIGINS = 2000  # in one series,
_MAX_VALUE_COUNT = 10**6  # and in all, times the steps
# The origins in all series if the Pipeline declares no lookback, in which case each step of each
# forecast transforms the whole history.
_MAX_REFERENCE_ORIGINS = 150
_MIN_WINDOW_LENGTH = 30  # origins of a series, whatever those limits
_MIN_ERROR_COUNT = 6


def _count_window_rows(forecaster: PipelineForecaster, n_steps: int) -> int:
    """Return the most rows of one series whose errors are worth computing."""
    total = _MAX_VALUE_COUNT // n_steps
    if forecaster.get_steps(0).declaration.lookback is None:
        total = _MAX_REFERENCE_ORIGINS
    return max(min(total // len(forecaster.dataset.series), _MAX_ORIGINS), _MIN_WINDOW_LENGTH)


def _refit_forecaster(forecaster: PipelineForecaster, train_lengths: Ints) -> PipelineForecaster:
    dataset = forecaster.dataset
    clone = unwrap_estimator(fit_before(forecaster.estimator.source, dataset, train_lengths))
    inputs = dataset.take_before(np.diff(dataset.offsets))
    refitted = PipelineForecaster(clone, clone.read_dataset(*inputs), train_lengths)
    is_same = np.array_equal(refitted.feedback.replayed, forecaster.feedback.replayed)
    if inputs[1] is None and not is_same:
        raise ValueError("It predicts other columns of X than the estimator; set replayed=.")
    return refitted


def _forecast_fold(
    forecaster: PipelineForecaster, starts: Ints, stops: Ints, lengths: Ints, n_steps: int
) -> Iterator[tuple[int, Ints, Floats]]:
    """Yield a series, some origins and their forecasts; of one step where no more are known."""
    for position in np.flatnonzero(starts < stops).tolist():
        origins = np.arange(starts[position], stops[position])
        is_complete = origins + n_steps <= lengths[position]
        for rows, step_count in ((origins[is_complete], n_steps), (origins[~is_complete], 1)):
            if len(rows):
                yield position, rows, forecaster.forecast_from_origins(position, rows, step_count)


def _forecast_folds(
    forecaster: PipelineForecaster, starts: Ints, lengths: Ints, n_steps: int, refits: bool
) -> list[tuple[int, Ints, Floats]]:
    """Run expanding-window folds, and order their results by series.

    A fold that raises ``ValueError`` is skipped: a category may first appear after its training
    rows, or a step may reject a forecast. The error is raised if no fold gave a result.
    """
    results = []
    boundaries = [starts + (lengths - starts) * i // _FOLD_COUNT for i in range(_FOLD_COUNT + 1)]
    for fold_starts, fold_stops in pairwise(boundaries):
        try:
            fold = _refit_forecaster(forecaster, fold_starts) if refits else forecaster
            results += list(_forecast_fold(fold, fold_starts, fold_stops, lengths, n_steps))
        except ValueError as error:
            if fold_stops is boundaries[-1] and not results:
                hint = (
                    " They come from a clone fitted to the earlier rows. If a category first "
                    'appears later, give its encoder categories= or handle_unknown="ignore".'
                )
                raise ValueError(
                    f"Calibration failed on the last {(lengths - fold_starts).sum()} "
                    f"rows of the history: {error}{hint * refits}"
                ) from error
    return sorted(results, key=lambda result: result[0])


def learn_from_history(
    forecaster: PipelineForecaster,
    n_steps: int,
    encode_values: Callable[[int, Floats], Floats],
) -> tuple[ErrorDistribution, list[Floats]]:
    """Return the distribution, and the (rows, outputs) one-step predictions of each history.

    Only the rows within ``forecaster.history_lengths`` are scored. ``encode_values`` converts the
    raw values of a series to the units of both results. A row without a prediction is NaN.
    """
    lengths = np.minimum(forecaster.history_lengths, np.diff(forecaster.dataset.offsets))
    counts = (_CALIBRATION_FRACTION * lengths).astype(np.int64)
    counts = np.minimum(counts, _count_window_rows(forecaster, n_steps))
    if counts.max() < _MIN_ERROR_COUNT:
        raise ValueError(
            "This estimator's distribution is learned from the history, which needs at least "
            f"{np.ceil(_MIN_ERROR_COUNT / _CALIBRATION_FRACTION):.0f} rows; got {lengths.max()}."
        )
    n_steps = max(min(n_steps, int(counts.max()) // 2), 2)
    saved = forecaster.model and forecaster.model.distribution
    results = _forecast_folds(forecaster, lengths - counts, lengths, n_steps, saved is None)
    offsets = convert_lengths_to_offsets(lengths)
    targets = np.concatenate(
        [encode_values(i, forecaster.get_actual_values(i))[:n] for i, n in enumerate(lengths)]
    )
    origins = np.concatenate([offsets[position] + rows for position, rows, _ in results])
    values = np.concatenate([encode_values(i, np.concatenate(part)) for i, _, part in results])
    step_counts = np.concatenate([np.full(len(part), part.shape[1]) for *_, part in results])
    value_offsets = convert_lengths_to_offsets(step_counts)
    predictions = np.full(targets.shape, np.nan)
    predictions[origins] = values[value_offsets[:-1]]
    period = int(forecaster.dataset.get_season_lengths().min())
    distribution = fit_error_distribution(
        Histories.from_targets(targets, predictions, offsets),
        OriginForecasts.from_inner_origins(offsets, origins, values, value_offsets),
        np.ones(len(targets)),
        period if 2 * period <= counts.max() else 1,
        0,
    )
    if saved is not None:
        optimism = np.full((2, targets.shape[1]), np.median(saved.optimism))
        distribution = distribution.apply_optimism(optimism)
    return distribution, np.split(predictions, offsets[1:-1])

"""The interface between the baselines and the training of the networks."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from .._model.arx import ARXModel
from .._model.program_builder import ProgramBuilder
from .._model.training_data import TrainingData
from .._typing import Flags, Floats


class BaselineFit(NamedTuple):
    """A fitted baseline, and its run along some data."""

    model: ARXModel
    inputs: Floats  # (rows, inputs), with missing values imputed by the model
    predictions: Floats  # (rows, outputs)
    # Fits the weights again without the targets of some rows, under the same prior and lag order.
    refit: Callable[[Flags], ARXModel] | None = None

    @classmethod
    def from_model(cls, model: ARXModel, data: TrainingData) -> "BaselineFit":
        """Run a model along the data."""
        builder = ProgramBuilder(data.mapping, model)
        addresses = np.concatenate([builder.input_lines, builder.baseline_lines])
        values = data.run_program(builder.build_program(addresses))
        return cls(model, values[:, : data.input_count], values[:, data.input_count :])

    def restrict_to_sample(self, sample: TrainingData) -> "BaselineFit":
        """Return the run along a sample of the rows that the model was fitted to."""
        is_complete = len(sample.inputs) == len(self.inputs)
        return self if is_complete else BaselineFit.from_model(self.model, sample)


class Baseline(Protocol):
    """A method that fits a linear model. ``arx.py`` has the implementations.

    Whatever the method, its result must be an ``ARXModel``, which is the form that the kernels run.
    """

    def fit(self, data: TrainingData) -> BaselineFit:
        """Fit the model, and run it along the data."""


class BaselineConfig(NamedTuple):
    """The tuned constants of the baselines. ``_training/config.py`` sets and explains them."""

    default_lag_order: int
    max_lag_order: int
    max_weight_count: int
    output_count_exponent: float
    max_warmup_fraction: float
    seasonal_cycle_count: int
    cross_correlation_threshold: float
    noise_floor: float
    imputation_pass_count: int
    min_complete_fraction: float
    impulse_response_length: int
    max_growth_ratio: float
    damping_rates: tuple[float, ...]
    dense_order_count: int
    order_ratio: float
    level_log_odds: dict[str, float]
    softmax_temperature: float
    differencing_order: float
    lag_log_variance: tuple[float, float]
    octave_log_variance: tuple[float, float]
    decay_exponent: tuple[float, float]
    seasonal_log_variance: tuple[float, float]
    fixed_intercept_log_variance: tuple[float, float]
    drift_log_variance: tuple[float, float]
    seasonal_envelope_exponents: tuple[int, int]
    max_peak_count: int
    min_peak_prominence: float
    peak_neighborhood: int
    min_spectrum_rows: int
    max_spectrum_rows: int

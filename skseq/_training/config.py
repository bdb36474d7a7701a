"""Every tuned constant, with its meaning.

A constant belongs here if it was chosen by experiment and changes the model that a fit produces.
Other kinds stay beside their code: numerical safeguards and the textbook constants of an algorithm;
batch sizes; the tolerances of parsing, validation and evaluation; and whatever decides how a fitted
model runs, which saved models rely on.

Errors are mean squared errors of standardized targets. A *score* is a multi-step error, as
``validation.py`` defines it, and a *relative* score is a fraction of the linear baseline's.
"""

import numpy as np

from .._baselines.base import BaselineConfig
from .._baselines.lag_prior import FIXED_LEVEL, LOCAL_LEVEL, RANDOM_WALK
from .._baselines.periods import PeriodConfig
from .._model.program_builder import OutputLimiter

# Linear baselines

BASELINE = BaselineConfig(
    # The lag order of the long baseline, with input_memory="auto" and in the multiscale model
    default_lag_order=128,  # fitted first
    max_lag_order=512,  # if the residuals or a season need more
    max_weight_count=640,  # for one output; the cost grows with its cube
    output_count_exponent=1 / 3,  # that count is divided by this power of the number of outputs
    max_warmup_fraction=0.2,  # of the targets, whose history may be shorter than the lag order
    seasonal_cycle_count=6,  # cycles that the lags cover, to average the noise out of a season
    cross_correlation_threshold=4.5,  # in standard errors, for a lag to be significant
    noise_floor=0.1,  # the least noise variance that the gain-limited baseline assumes
    # Missing inputs
    imputation_pass_count=3,  # fits, each on the inputs that the one before imputed
    min_complete_fraction=0.25,  # of the rows; above it, rows with a missing input are not fitted
    # Stability
    impulse_response_length=2048,  # rows
    max_growth_ratio=4.5,  # of that response when the horizon doubles; a parabola has 4
    damping_rates=(0.0, *0.0005 * 1.5 ** np.arange(24)),  # per lag, tried in turn
    # The AR orders that serve short histories
    dense_order_count=16,  # every order up to this one,
    order_ratio=1.06,  # and then a geometric progression
    # The level priors. Wrongly assuming a fixed level costs far more than the reverse.
    level_log_odds={FIXED_LEVEL: -14.0, LOCAL_LEVEL: 0.0, RANDOM_WALK: 0.0},
    softmax_temperature=4.0,  # divides the log odds when the three fits are averaged
    differencing_order=0.3,  # the fractional order that a local level is regularized toward
    # Hyperpriors, as (mean, standard deviation)
    lag_log_variance=(-5.0, 3.0),  # of the weight on the newest value
    octave_log_variance=(-8.0, 3.0),  # of a basis function that spans an octave of lags
    decay_exponent=(2.0, 1.0),  # the power of the lag by which both variances decay
    seasonal_log_variance=(-2.0, 3.0),  # of the sinusoids of one spectral peak
    fixed_intercept_log_variance=(-4.0, 4.0),  # of the intercept under a fixed level,
    drift_log_variance=(-16.0, 4.0),  # and under the others, where it is a drift
    seasonal_envelope_exponents=(1, 6),  # the slow and the fast taper of the sinusoids
    # Spectral peaks
    max_peak_count=12,
    min_peak_prominence=25.0,  # over the median power nearby; noise reaches it in 1 bin of 3e7
    peak_neighborhood=24,  # frequency bins on each side, for that median
    min_spectrum_rows=193,  # a shorter series has no peaks
    max_spectrum_rows=2**14,  # the newest rows of the longest series
)

# The periods of the state-space model

PERIODS = PeriodConfig(
    max_count=2,
    max_period=512,  # unless the time index suggests a longer one
    max_series_length=2**13,  # the newest rows that are searched,
    max_value_count=2**15,  # of evenly spaced series, up to this many values in all
    variance_ratios=(0.1, 1.0, 10.0, 1000.0),  # of a season to the noise; equally likely
    common_periods=(4, 7, 12, 24, 48, 52, 168),
    common_log_odds=-0.25,  # of each of those,
    other_log_odds=-3.0,  # and of another, before division by the period
)

# Its filter banks

# For each filter: the steady-state gain of the level; the innovation variance, damping and initial
# variance of the component; whether that is a transient, and not a slope; and the prior weight.
FILTERS = (
    (0.15, 0.0, 0.0, 0.0, False, 1.0),
    (1.0, 0.0, 0.0, 0.0, False, 1.0),
    (0.15, 0.0, 1.0, 0.01, False, 2.0),
    (0.5, 0.0, 1.0, 0.12, False, 2.0),
    (1.0, 0.0, 1.0, 0.5, False, 2.0),
    (1.0, 0.02, 0.99, 1.0, False, 1.0),
    (1.0, 0.3, 0.85, 1.0, False, 0.5),
    (0.1, 1.0, 0.8, 2.8, True, 1.0),
)
TRANSIENT_NOISE_VARIANCE = 0.05  # of the observations, in a filter with a transient
# For each seasonal variant: the least gain of its profile, and the prior cycles that shrink it.
SEASON_SETTINGS = ((0.0, 2.0), (0.1, 0.0), (0.4, 0.0), (1.0, 0.0))
MEMORY_CYCLES = 4  # of the longest period, in which the weight of an error falls by e,
MIN_MEMORY_LENGTH = 50  # but at least this many rows
CHECKPOINT_CYCLES = 0.5  # of the longest period, up to which errors ahead weight a filter too,
MIN_CHECKPOINT_INTERVAL = 4  # but at least this many rows

# Its networks

COVARIATE_SMOOTHING_RATES = (
    1 / 3,
    1 / 24,
    1 / 200,
)  # of the moving averages of each exogenous input
REGRESSION_SIZE_RATIO = 2  # its neurons over n_neurons, which the correction has
REGRESSION_EPOCHS = 30
CORRECTION_EPOCHS = 2  # each target recurs in the forecasts from many origins
CORRECTION_GAINS = (
    0.25,
    0.5,
    0.75,
    1.0,
)  # the factors on the correction that validation chooses from
MIN_ORIGIN = 3  # rows after the first two cycles, from which the correction is trained
BATCH_SIZE = 256
TABULAR_STEPS_PER_ITERATION = 15
MIN_TABULAR_STEPS = 200
TABULAR_LEARNING_RATE = 0.01
TABULAR_INPUT_GAIN = 0.7  # the initial standard deviation of a neuron's input, for unit features
WEIGHT_DECAY = 0.05  # times alpha
HUBER_WIDTH = 0.3  # of the median absolute target; the loss is quadratic within it
SPARSE_HUBER_WIDTH = 100.0  # for data with many zeros, whose median would be far below the mean
MAX_PANEL_SERIES = 2**12  # that the networks train on and validation scores,
MAX_PANEL_VALUES = 2**20  # with at most this many rows times columns
MAX_FORECAST_VALUES = 2**17  # steps times outputs, in the forecasts from the sampled origins,
FORECAST_STEPS_PER_ROW = 4  # and the steps for each row that could be an origin,
MIN_FORECAST_STEPS = 2**15  # beyond this total

# The replay model's candidates

AUTO_NEURONS = 12  # for n_neurons="auto", in a recurrent network,
AUTO_FEEDFORWARD_NEURONS = 24  # and in a feed-forward one, which then has about as many weights
RECURRENT_LAG_ORDERS = (4, 24, 48)  # of the fixed-level candidates, with input_memory="auto"
FEEDFORWARD_LAG_ORDERS = (8, 24, 48)
MAX_DRIFT_FRACTION = 0.1  # of the validation rows outside the earlier range, for those to compete
MAX_UNCOMPRESSED_LAG_ORDER = 32  # up to this explicit input_memory, each lag is a feature
LAG_SPACING_EXPONENT = 2  # otherwise a feature's lag grows as this power of its index
NETWORK_LAG_ORDER = 16  # the features of each input, if there is one input;
NETWORK_LAG_EXPONENT = 0.7  # it is divided by this power of the number of inputs,
MIN_NETWORK_LAG_ORDER = 2  # down to this
MIN_WARMUP_LENGTH = 9  # rows of history before the networks' output is used
MAX_WARMUP_FRACTION = 0.5  # of the targets, that a warm-up or an explicit lag order may skip

# The multiscale model

AUTO_DWT_LEVEL = 4  # for DWTTransformer(level="auto")
SHORT_LEVEL = 2  # the level of the candidate for fast dynamics, if no full-band one competes
MAX_AUTO_LEVEL = 10
MAX_AUTO_BAND_COUNT = 16  # of each column, which limits the level of a wavelet packet
MAX_AUTO_TAP_COUNT = 400  # inputs of the reconstruction, which limit level="auto"
BAND_LAG_RANGE = (6, 8)  # values of each band that the reconstruction reads, with one input,
ROWS_PER_BAND_LAG = 1000  # and the rows that each needs within that range
MIN_BAND_LAGS = 2  # with many inputs, since the count is divided by the root of their number
BAND_NETWORK_LAG_ORDER = 4  # coefficients of each column that a band's network reads,
MIN_BAND_TAP_COUNT = 64  # but in all no more than the band has rows, or than this
MIN_BAND_SCALE = 1e-4  # below it a band varies by rounding error, as the details of a ramp do
FULL_BAND_SIZE_RATIO = 3  # the neurons of a replay or state-space candidate over those of a band
RECONSTRUCTION_WARMUP_LENGTH = 8  # rows of history before the reconstruction's output is used

# Its storage networks

STORE_COUNT_RATIO = 2  # the stores in a layer over n_neurons
# For each layer, the log2 of its longest initial time constant, as a fraction of the level
STORAGE_OCTAVE_FRACTIONS = (0.45, 0.9, 0.9)
STORAGE_INPUT_GAIN = 0.5  # the initial standard deviation of a gate's input, for unit features
STORAGE_SEGMENT_LENGTH = 700  # the mean number of rows in one Adam step
STORAGE_ITERATION_FACTOR = 0.6  # times the square root of the number of targets
STORAGE_LEARNING_RATE = 0.03
STORAGE_HUBER_WIDTH = 0.1  # standard deviations of the target, within which the loss is quadratic
STORAGE_WEIGHT_DECAY = 1.0  # times alpha; the decay rate of a weight, summed over all steps
STORAGE_CAPACITY_FACTOR = 1.3  # times the largest level in training, so that no store drifts far
STORAGE_RESTART_COUNT = 32  # segments on which empty stores are compared with the baseline
STORAGE_ERROR_LAG_ORDER = 8  # of the ARX model of the simulation's errors

# Its windows at long lags

MAX_WINDOW_LAG = 2**13
MAX_WINDOW_COUNT = 24
WINDOW_SUBDIVISION_LEVELS = 2  # the triangles that replace the first one are 2^this times narrower
WINDOW_MARGIN = 3  # such triangles that are added on each side
WINDOW_SIGNIFICANCE_MARGIN = (
    0.5  # standard errors beyond the largest correlation expected by chance
)
WINDOW_NETWORK_LAG_ORDER = 2  # the newest values of each input that the networks read as well
WHITENING_LENGTH = 4  # taps of the filter that decorrelates an input,
WHITENING_NOISE_FLOOR = 0.01  # which assumes this fraction of white noise
CORRELATION_CLIP = 4.0  # standard deviations
MAX_CORRELATED_VALUES = 2**22  # rows times the pairs of series; limits the cost of the search,
MAX_CORRELATED_PAIRS = 2**12  # as this does for short series

# Screening, which decides whether a default fit trains any network

SCREENING_UNIT_COUNT = 64  # random tanh units,
SCREENING_LAG_ORDER = 32  # the lags that they read,
MAX_SCREENING_ROWS = 2**11  # and the random rows on which they predict the baseline's residuals,
SCREENING_HORIZONS = (1, 4, 16)  # summed over these numbers of steps
SCREENING_PENALTIES = (1e-5, 1e-3, 1e-2)  # of that ridge regression, for each row
SCREENING_CHANCE_GAIN = 10.0  # the gain in log error by chance, times the rows over the steps
SCREENING_BIN_COUNT = 8  # of a single value or difference, within which the residual is averaged,
SCREENING_BIN_CHANCE_GAIN = 25.0  # and the gain in log error by chance, times the rows
SCREENING_EXPONENT = 4.0  # the networks' relative score may be this power of the units' error,
INTERACTION_RATIO = 0.5  # times this with several inputs, whose products random units miss
WEAK_GAIN_RATIO = 0.4  # above this relative score, fewer candidates compete
# The baseline's error over the naive forecast's. Below this range the units cannot resolve the
# residuals, and above it the baseline has failed.
SCREENED_ERROR_RANGE = (1e-4, 2.0)

# Selection between candidates

SELECTION_ITERATIONS = 32  # at the end of the last round of successive halving
FALLBACK_ITERATIONS = 16  # of the member that serves short histories
MAX_CHALLENGER_RATIO = 0.8  # of the default's score, beyond chance, for a candidate to replace it
CHANCE_LOG_GAIN = 3.5  # the gain in log score by chance, times the validation rows over sqrt(K)
MAX_SCALE_RATIO = 4.0  # beyond a panel's magnitudes, from which a series gets the state-space model
# If one series changes its scale by that ratio, another model needs a score this many times lower.
MULTIPLICATIVE_TREND_RATIO = 4.0

# The predictive distribution

MAX_CALIBRATION_VALUES = 2**18  # rows times columns, of the series that it is learned from
MAX_CALIBRATION_HORIZON = 256  # of the forecasts; also at most a third of the longest series
MIN_CALIBRATION_HORIZON = 4
# The number of pairs of forecasts that reach a step is this total, divided by the step.
CALIBRATION_STEPS_PER_ROW = 2
CALIBRATION_STEP_RANGE = (2**10, 2**13)  # limits the total
# For each feature of _kernels/volatility.py: the prior mean of its coefficient at one step, that of
# its change toward distant steps, and the standard deviation of both.
SPREAD_PRIOR = (
    (0.1, -0.1, 0.1),  # the last few errors
    (0.4, 0.3, 0.1),  # the long-run error
    (0.0, 0.3, 0.1),  # the drift
    (0.0, 0.0, 0.1),  # the deviation of the series
    (0.3, 0.0, 0.1),  # the error at that position in the season,
    (0.0, 0.0, 0.1),  # and the drift
    (0.5, 0.2, 0.25),  # the forecast over the recent level
    (0.2, 0.2, 0.25),  # the recent level over the long-run level
    (0.0, 0.0, 0.1),  # the level over the error
)
LEADS_PER_DOUBLING = 4  # whose errors are fitted,
LEAD_WEIGHT = 0.5  # each with this weight, since they are dependent
LEAD_TERM_DEVIATION = 0.15  # a priori, of the change in the log spread with each doubling of a lead
MAX_RESIDUAL = 6.0  # in mean absolute errors; a larger one counts as this in a spread
RESPONSE_ERROR_SCALE = 3.0  # in the same unit; a larger error has less weight in the response
MAX_RESPONSE_SOURCES = 6  # outputs whose errors affect the later errors of one, itself included
MAX_OPTIMISM = 3.0  # with early stopping; a larger one comes from a change in the series
RESIDUAL_DEGREES_OF_FREEDOM = 6  # of the prior, a Student's t distribution
PRIOR_RESIDUAL_COUNT = 40.0  # independent errors that weigh as much as that prior

# The growth of K

MAX_AUTO_K = 32  # for K="auto"; also the horizon of its validation
FIXED_AUTO_K = 4  # the same for band networks, the published solvers and noise augmentation
MAX_SEASONAL_K = 48  # for the state-space model, whose K="auto" covers two cycles up to this
STAGE_RATIO = 3.2  # between the replay lengths of consecutive stages, roughly
STAGE_TOLERANCE = 0.05  # the relative gain that keeps a stage before the last running
MAX_STAGE_FRACTION = 0.9  # of the remaining iterations, that such a stage may use

# Early stopping

VALIDATION_FRACTION = 0.25  # of the targets, in a member's validation block or segments
MIN_TARGET_COUNT = 24  # with fewer there is no validation block, and the model stays linear
N_ITER_NO_CHANGE = 4  # iterations without a gain that end a stage,
N_ITER_NO_CHANGE_DIVISOR = 3  # plus those up to its last gain divided by this
VALIDATED_ITERATION_FRACTION = 0.4  # of max_iter, that runs with a validation block
LOW_NOISE_LOSS = 0.1  # a relative score below it marks little noise, and starts a phase on all rows
FINAL_ALPHA_FACTOR = 4.0  # for a recurrent network in that phase, which nothing else regularizes
MAX_MEMBER_LOSS_RATIO = 4.0  # over the median after that phase; a member beyond it is dropped
# An output below this fraction of the largest baseline error is not trained, and a model with a
# lower score is not replaced by the state-space model.
EXACT_OUTPUT_LOSS = 1e-8

OUTPUT_LIMITER = OutputLimiter(
    peak_decay=0.97,  # per row, of the baseline's peak excursion; so it counts between the peaks
    max_peak=2.0,  # limits that peak, and so the time that it takes to decay
    attenuation_end=1.5,  # the peak at which no correction is left
    attenuation_rate=2.0,  # the fraction of the correction that is lost in each span before that
    margin=0.75,  # the excursion up to which a correction may lead the output
    min_headroom=0.1,  # the correction that is allowed beyond the margin
)

# Initial weights

INITIAL_SPECTRAL_RADIUS = 0.1  # of the recurrent weights
INITIAL_INPUT_GAIN = 0.5  # the standard deviation of a neuron's input, for unit features
PROJECTION_GAIN_FACTOR = 2.0  # multiplies it for variable projection
INITIAL_BIAS_SCALE = 0.5
HESSIAN_NEURON_FRACTION = 0.5  # of the neurons, at most, that follow principal Hessian directions
HESSIAN_RIDGE = 0.05  # keeps whitening from amplifying directions with little variance
HESSIAN_SIGNIFICANCE = 2.5  # the least curvature, over the largest that noise would show

# Optimizers

MAX_AUTO_LM_WEIGHTS = 1600  # in a member; beyond it solver="auto" is L-BFGS
INITIAL_DAMPING = 0.3  # of Levenberg-Marquardt, as a fraction of the loss
MAX_SECANT_STEPS = 8  # that reuse one factorization,
ITERATIONS_PER_SECANT_STEP = 2  # and the iterations after which their number grows by one
SKETCH_ROWS_PER_WEIGHT = 1.5  # in the sketch of the Jacobian
PROJECTION_ROWS_PER_WEIGHT = 4.0  # the same for variable projection, which has no secant steps
SKETCH_TRUNCATION_TOLERANCE = 1e-4  # its backpropagation ends at this fraction of the peak adjoint,
SKETCH_TRUNCATION_LENGTH = 256  # or after this many rows
STEPS_PER_ITERATION = 10  # of L-BFGS or Adam; about the cost of one Levenberg-Marquardt iteration
LBFGS_HISTORY_SIZE = 30
LBFGS_INITIAL_STEP = 0.1  # scales the first inverse Hessian
BACKTRACKING_FACTOR = 0.3  # shortens a step that fails
MAX_STEP_ATTEMPTS = 12  # failed steps in a row that end an optimization
ADAM_LEARNING_RATE = 0.17  # divided by the square root of n_neurons
ADAM_SECOND_MOMENT_RATE = 0.01  # 1 - beta_2
ADAM_DECAY_FRACTION = 0.5  # of the steps, at the end, in which the learning rate falls to 0
ADAM_WARMUP_STEPS = 30  # over which the learning rate rises

# The rows that the networks train on

MAX_SAMPLE_ROWS = 2**17  # for the ensemble; the networks have too few weights to gain from more
MIN_SAMPLE_ROWS = 2**14  # however many columns there are
MAX_SAMPLE_VALUES = 2**21  # rows times columns,
OUTPUT_COLUMN_COST = 4  # where an output counts as this many columns
SAMPLE_SEGMENT_COUNT = 16  # segments in that sample
MAX_MEMBER_ROWS = 2**15  # for one member,
MIN_MEMBER_ROWS = 2**12  # however many outputs there are
MAX_MEMBER_TARGETS = 2**17  # rows times outputs
MEMBER_SEGMENT_LENGTH = 512
RESTART_SPACING = 24  # rows for each short segment that restarts from the initial state,
MIN_RESTART_COUNT = 100  # but at least this many segments,
MIN_RESTART_SPACING = 2  # as far as this spacing allows
RESTART_SCORED_ROWS = 5  # after the warm-up of each
BRANCH_STEPS_PER_ROW = 3  # on average, so that the cost does not grow with K,
MIN_ORIGIN_COUNT = 128  # but from at least this many origins
MAX_SCORED_GAP_LENGTH = 32  # deeper in a gap, the errors would dominate the loss;
MAX_SCORED_GAP_HORIZONS = 2  # or this multiple of K, if that is more

# Memorizing quantized sequences

MIN_QUANTIZATION_STEP = 0.05  # in standard deviations
MIN_MEMORIZED_FRACTION = 0.9  # of the training predictions that must round to the right value
MAX_AUGMENTED_SEGMENTS = 1024  # noisy segments in one step
MEAN_AUGMENTED_HORIZON = 3  # values that such a segment predicts after its context window
MIN_SETTLING_ROWS = 4  # of a context window, during which the neurons run

# partial_fit

RECENT_ROW_COUNT = 800  # the least number of training rows that a regressor keeps
MAX_REFIT_ROWS = 400  # up to this many rows, partial_fit fits from the start
REFIT_GROWTH = 1.25  # whenever the rows have grown by this factor
FORGETTING_LENGTH = 200.0  # rows in which the weight of an older row falls by e
VALIDATION_SEGMENT_LENGTH = 12  # consecutive rows in one validation segment
MIN_UPDATE_ITERATIONS = 2  # plus the square root of the number of new rows

# Column roles

MIN_ZERO_FRACTION = 0.01  # of a target's values; above it, 0 is a natural bound for predict
MIN_FEEDBACK_AGREEMENT = 0.95  # of the rows, where a column must repeat y to be replayed by "auto",
MIN_DECLARED_AGREEMENT = 0.5  # or if the parameter replayed names it

# The outlier rule

OUTLIER_DISTANCE_RATIO = 15.0  # an extreme value's distance from the median, over the others'
MIN_OUTLIER_ROWS = 20  # with fewer observed values, only negative codes are detected
MIN_PATTERN_EVENTS = 5  # irregular events of differing size that make a recurring pattern
MAX_OUTLIER_FRACTION = 0.02  # of the rows; a larger group is not rare
MIN_OUTLIER_DISTANCE = OUTLIER_DISTANCE_RATIO**2  # from which a rare group is masked
MIN_PATTERN_OUTLIER_DISTANCE = OUTLIER_DISTANCE_RATIO**3  # even if it recurs
MIN_PERIODIC_EVENTS = 3  # the least number of events that can be periodic
PERIOD_TOLERANCE = 0.12  # the relative deviation of a regular interval from the median interval
STRICT_PERIOD_TOLERANCE = 0.01  # the same for only two intervals, which often agree by chance
MIN_PERIODIC_FRACTION = 0.6  # of the intervals, which must be regular
EVENT_WINDOW_LENGTH = 8  # rows, from an event in another column, in which it explains a value
MAX_EVENT_RATE = 0.1  # the fraction of the rows that may be near such an event
EVENT_DISTANCE_RATIO = 3  # an event's distance from the median, over the 1 - rate quantile
MIN_COINCIDENCE_FRACTION = 0.5  # of the extreme values, which must be near an event
INNOVATION_LIMIT = OUTLIER_DISTANCE_RATIO / 2  # spans; after fit, a larger error rejects a value

# One-hot calendar columns

MIN_CALENDAR_CATEGORIES = 3  # the smallest group of columns that counts as a calendar encoding
MIN_CALENDAR_CONSISTENCY = 0.8  # of transitions and durations that are regular; allows for holidays
CALENDAR_DURATION_TOLERANCE = 0.15  # of a regular run, relative to the median run length
MIN_ONE_HOT_FRACTION = 2 / 3  # of the rows, in which exactly one column of a group is active

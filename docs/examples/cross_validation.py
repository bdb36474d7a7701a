"""Compare models on the same multi-step error, and plot the wavelet bands of a series."""

from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline

from skseq import (
    BandsDisplay,
    DWTTransformer,
    RecurrentMultiscaleRegressor,
    SequenceReplayRegressor,
    make_replay_scorer,
)
from skseq.datasets import make_long_memory

series = make_long_memory(2000, hurst=0.9, random_state=0)
X = series[:-1]
y = series[1:, 0]
models = {
    "training mean": DummyRegressor(),
    "ridge on the last value": Ridge(),
    "ridge on wavelet bands": make_pipeline(DWTTransformer(level=5), Ridge()),
    "replay": SequenceReplayRegressor(random_state=0),
    "multiscale": RecurrentMultiscaleRegressor(random_state=0),
}
scorer = make_replay_scorer(n_steps=10, warmup=100)  # scores the same rows for every model
for name, model in models.items():
    scores = cross_val_score(model, X, y, cv=TimeSeriesSplit(3), scoring=scorer)
    print(f"{name:24} ten-step error {-scores.mean():.3f}")

display = BandsDisplay.from_estimator(DWTTransformer(level=3).fit(series), series[:400])
display.figure_.savefig("cross_validation.png")

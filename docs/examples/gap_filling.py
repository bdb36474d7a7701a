"""Fill gaps causally, from earlier rows only, and by smoothing, from both sides."""

import numpy as np
import pandas as pd

from skseq import SequenceReplayRegressor

rng = np.random.default_rng(0)
days = pd.date_range("2024-01-01", periods=700)
level = 0.3 * rng.normal(size=700).cumsum()
actual = pd.Series(level + 3 * np.sin(2 * np.pi * np.arange(700) / 7), days)
missing_days = days[(np.arange(700) % 40 >= 34) & (days > "2024-03-01")]
observed = actual.drop(missing_days)  # a missing timestamp is equivalent to NaN

model = SequenceReplayRegressor(random_state=0).fit(observed)
filled_by_method = {
    "linear interpolation": observed.reindex(days).interpolate(),
    "causal": model.complete(observed),
    "smoothed": model.complete(observed, smooth=True),
}
for name, filled in filled_by_method.items():
    print(f"{name:20} mean absolute error {(filled - actual)[missing_days].abs().mean():.2f}")

"""Tune, backtest and forecast one model for the stores in a long frame."""

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV

from skseq import (
    ForecastDisplay,
    RollingOriginSplit,
    SequenceReplayRegressor,
    backtest,
    make_replay_scorer,
)

# Synthetic data, instead of pd.read_csv("sales.csv").set_index(["store", "day"]).
rng = np.random.default_rng(0)
stores = {}
for store, area, opening_day in [("north", 30, 0), ("south", 450, 0), ("airport", 3800, 40)]:
    days = pd.date_range("2024-01-01", periods=112, name="day")[opening_day:]
    promotion = rng.random(len(days)) < 0.15
    units = area * (1 + 0.3 * (days.day_of_week >= 5)) * (1 + 0.4 * promotion)
    units *= 1 + 0.03 * rng.normal(size=len(days))
    stores[store] = pd.DataFrame({"units": units, "promotion": promotion, "area": area}, days)
data = pd.concat(stores, names=["store"])
is_past = data.index.get_level_values("day") < "2024-04-15"
past = data[is_past]
future = data[~is_past]

search = GridSearchCV(
    SequenceReplayRegressor(replayed="units", K=7, n_members=1, max_iter=10, random_state=0),
    {"n_neurons": [4, 8]},
    cv=RollingOriginSplit(1, n_steps=7),
    scoring=make_replay_scorer(7, metric="mase"),
).fit(past)
print(search.best_params_)
print(backtest(search, past, n_steps=7, start=-21, stride=7).error_by_series("mase"))

# The area is constant within each store, so exog omits it.
display = ForecastDisplay.from_estimator(
    search,
    past,
    n_steps=7,
    exog=future[["promotion"]],
    coverage=None,
    truth=future,
    series=["north", "airport"],
)
print(display.forecast.head(3))
display.figure_.savefig("panel.png")

"""Backtest and forecast a daily series that has missing values and covariates."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.compose import make_column_transformer
from sklearn.metrics import mean_absolute_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from skseq import ForecastDisplay, SequenceReplayRegressor, backtest

# Synthetic data, instead of pd.read_csv("sales.csv", index_col="day", parse_dates=True).
rng = np.random.default_rng(0)
days = pd.date_range("2023-01-01", periods=744, name="day")
data = pd.DataFrame({"weekday": days.day_name(), "price": rng.uniform(8, 12, 744)}, days)
ar_noise = lfilter([0.05], [1, -0.9], rng.normal(size=744))
data["sales"] = np.exp(5 + ar_noise + 0.4 * (days.day_of_week == 5) - 0.1 * data["price"])
data.loc["2023-06-10":"2023-06-14", "sales"] = np.nan
past = data[:-14]
future = data[-14:]

columns = make_column_transformer(
    (FunctionTransformer(np.log), ["sales"]),
    (OneHotEncoder(), ["weekday"]),
    remainder="passthrough",
)
regressor = SequenceReplayRegressor(replayed=[0], K=14, max_iter=20, random_state=0)
model = make_pipeline(columns, regressor)

result = backtest(model, past, n_steps=14, start="2024-09-01", stride=14, refit=True)
print(f"mean absolute error: {result.error(mean_absolute_error):.1f}")
print(result.to_frame().head(3))

display = ForecastDisplay.from_estimator(
    model.fit(past), past, n_steps=14, exog=future[["weekday", "price"]], truth=future["sales"]
)
print(display.forecast.head(3))
display.figure_.savefig("covariates.png")

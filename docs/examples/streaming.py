"""Forecast row by row with a stream, and track changing dynamics with partial_fit."""

import matplotlib.pyplot as plt
import numpy as np

from skseq import SequenceReplayRegressor, backtest
from skseq.datasets import make_mackey_glass

# After row 1,000, the system's delay changes.
series = np.concatenate([make_mackey_glass(1000, tau=tau, random_state=0) for tau in (17, 30)])
series += 0.01 * np.random.default_rng(0).normal(size=series.shape)
frozen = SequenceReplayRegressor(max_iter=30, random_state=0).fit(series[:600])

stream = frozen.stream(series[:600])
for row in series[600:700]:
    stream.update(row)
print("from the stream: ", stream.forecast(n_steps=3).ravel())
print("from the history:", frozen.forecast(series[:700], n_steps=3).ravel())

online = SequenceReplayRegressor(max_iter=30, random_state=0).fit(series[:600])
starts = range(600, 2000, 50)
errors_by_model = {"frozen": [], "partial_fit": []}
for start in starts:
    for model, errors in zip((frozen, online), errors_by_model.values(), strict=True):
        errors.append(backtest(model, series[: start + 50], n_steps=5, start=start).error())
    online.partial_fit(series[start : start + 50])

figure, ax = plt.subplots(figsize=(8, 3), layout="constrained")
for name, errors in errors_by_model.items():
    print(f"{name}: five-step error {np.mean(errors[-5:]):.4f} at the end")
    ax.semilogy(starts, errors, marker=".", label=name)
ax.axvline(1000, color="0.5", linestyle=":", label="the dynamics change")
ax.set(xlabel="row", ylabel="five-step error")
ax.legend()
figure.savefig("streaming.png")

"""A Pipeline, a grid search over neurons and K, and a forecast."""

import numpy as np
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import Pipeline

from skseq import SequenceMinMaxScaler, SequenceReplayRegressor, forecast, make_replay_scorer
from skseq.datasets import make_mackey_glass

series, future = np.split(make_mackey_glass(450, random_state=0), [400])
X = series[:-1]
y = series[1:, 0]

rnn = SequenceReplayRegressor(max_iter=30, random_state=0)
search = GridSearchCV(
    Pipeline([("scale", SequenceMinMaxScaler()), ("rnn", rnn)]),
    {"rnn__n_neurons": [6, 12], "rnn__K": [1, 3, 8]},
    cv=TimeSeriesSplit(3),
    scoring=make_replay_scorer(n_steps=10),
).fit(X, y)

print("neurons  K  ten-step error")
results = search.cv_results_
for parameters, score in zip(results["params"], results["mean_test_score"], strict=True):
    print(f"{parameters['rnn__n_neurons']:7} {parameters['rnn__K']:2} {-score:15.1e}")
print("best:", search.best_params_)

predicted = forecast(search, X, y, n_steps=50)
print("\nstep  forecast  actual")
for step in (1, 10, 20, 30, 40, 50):
    print(f"{step:4} {predicted[step - 1]:9.4f} {future[step - 1, 0]:7.4f}")

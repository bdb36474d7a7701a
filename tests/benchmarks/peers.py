"""The peers: forecasting methods from other libraries, applied to standardized values.

Each has ``fit(series)`` and ``forecast_batch(contexts, n_steps)``.
"""

from functools import partial
from itertools import product

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from reservoirpy.nodes import Reservoir
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler

from .tasks import make_windows

torch.set_num_threads(1)


class LagForecaster:
    """A recursive forecaster that applies a scikit-learn regressor to ``lag_order`` lags."""

    def __init__(self, regressor, lag_order):
        self.regressor = regressor
        self.lag_order = lag_order

    def fit(self, series):
        windows = sliding_window_view(series, self.lag_order + 1)
        self.regressor.fit(windows[:, :-1], windows[:, -1])
        return self

    def forecast_batch(self, contexts, n_steps):
        values = contexts[:, -self.lag_order :]
        for _ in range(n_steps):
            values = np.column_stack([values, self.regressor.predict(values[:, -self.lag_order :])])
        return values[:, self.lag_order :]


class EchoStateNetwork:
    """A reservoirpy reservoir with a ridge readout.

    ``forecast_batch`` evaluates the reservoir's state equation for all contexts at once.
    """

    def __init__(self, spectral_radius, leak_rate, input_scaling, alpha, seed):
        rng = np.random.default_rng(seed)
        self.leak_rate = leak_rate
        self.alpha = alpha
        self.input_weights, self.bias = rng.uniform(-input_scaling, input_scaling, (2, 300))
        self.reservoir = Reservoir(
            300,
            sr=spectral_radius,
            lr=leak_rate,
            Win=self.input_weights[:, None],
            bias=self.bias,
            seed=seed,
        )

    def fit(self, series):
        states = self.reservoir.run(series[:-1, None])
        warmup_length = min(100, len(series) // 20)
        self.readout = Ridge(self.alpha).fit(states[warmup_length:], series[warmup_length + 1 :])
        return self

    def forecast_batch(self, contexts, n_steps):
        weights = self.reservoir.W.toarray().T
        state = np.zeros((len(contexts), 300))
        values = list(contexts.T)
        for t in range(contexts.shape[1] + n_steps - 1):
            preactivation = state @ weights + np.outer(values[t], self.input_weights) + self.bias
            state += self.leak_rate * (np.tanh(preactivation) - state)
            if t + 1 == len(values):
                values.append(state @ self.readout.coef_ + self.readout.intercept_)
        return np.array(values[-n_steps:]).T


class TorchForecaster:
    """A PyTorch recurrent layer, trained by Adam with cosine decay on batches of windows."""

    def __init__(
        self,
        layer_class=torch.nn.LSTM,
        n_units=32,
        max_iter=1500,
        window_length=100,
        early_stopping=True,
        seed=0,
    ):
        torch.manual_seed(seed)
        self.rnn = layer_class(1, n_units, batch_first=True)
        self.readout = torch.nn.Linear(n_units, 1)
        self.max_iter = max_iter
        self.window_length = window_length
        self.early_stopping = early_stopping
        self.seed = seed

    def _run_network(self, values, state=None):
        hidden, state = self.rnn(values[..., None], state)
        return self.readout(hidden)[..., 0], state

    @torch.no_grad()
    def _compute_validation_loss(self, x, y, n_train):
        start = max(n_train - self.window_length, 0)
        predictions = self._run_network(x[None, start:])[0][0, n_train - start :]
        return (predictions - y[n_train:]).square().mean()

    def fit(self, series, targets=None):
        x = torch.tensor(series[:-1] if targets is None else series, dtype=torch.float32)
        y = torch.tensor(series[1:] if targets is None else targets, dtype=torch.float32)
        n_train = int(0.85 * len(x)) if self.early_stopping else len(x)
        weights = [*self.rnn.parameters(), *self.readout.parameters()]
        optimizer = torch.optim.Adam(weights, 0.01)
        scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, self.max_iter)
        rng = np.random.default_rng(self.seed)
        warmup_length = self.window_length // 10
        best_loss = np.inf
        best_iteration = 0
        best_weights = []
        for iteration in range(1, self.max_iter + 1):
            starts = rng.integers(n_train - self.window_length + 1, size=(32, 1))
            rows = starts + np.arange(self.window_length)
            loss = (self._run_network(x[rows])[0] - y[rows])[:, warmup_length:].square().mean()
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimizer.step()
            scheduler.step()
            if self.early_stopping and iteration % 25 == 0:
                validation_loss = self._compute_validation_loss(x, y, n_train)
                if validation_loss < best_loss:
                    best_loss = validation_loss
                    best_iteration = iteration
                    best_weights = [weight.detach().clone() for weight in weights]
                if iteration - best_iteration >= 200:
                    break
        for weight, best_weight in zip(weights, best_weights, strict=False):
            weight.data = best_weight
        return self

    @torch.no_grad()
    def predict(self, series):
        return self._run_network(torch.tensor(series[None], dtype=torch.float32))[0][0].numpy()

    @torch.no_grad()
    def forecast_batch(self, contexts, n_steps):
        values = torch.tensor(contexts, dtype=torch.float32)
        state = None
        outputs = []
        for _ in range(n_steps):
            values, state = self._run_network(values, state)
            outputs.append(values := values[:, -1:])
        return torch.cat(outputs, dim=1).numpy()


class TorchSimulator:
    """An LSTM of 32 units that maps several inputs to an output, on windows of 730 rows."""

    def __init__(self, seed):
        self.seed = seed

    def _run_network(self, inputs, dropout_rate=0.0):
        hidden = torch.nn.functional.dropout(self.rnn(inputs)[0], dropout_rate)
        return self.readout(hidden)[..., 0]

    def fit(self, X, y):
        torch.manual_seed(self.seed)
        self.rnn = torch.nn.LSTM(X.shape[1], 32, batch_first=True)
        self.rnn.bias_hh_l0.data[32:64] = 3.0  # of the forget gates
        self.readout = torch.nn.Linear(32, 1)
        self.input_scaler = StandardScaler().fit(X)
        self.mean, self.std = y.mean(), y.std()
        inputs = torch.tensor(self.input_scaler.transform(X), dtype=torch.float32)
        targets = torch.tensor((y - self.mean) / self.std, dtype=torch.float32)
        optimizer = torch.optim.Adam([*self.rnn.parameters(), *self.readout.parameters()], 0.01)
        rng = np.random.default_rng(self.seed)
        for _ in range(400):
            rows = rng.integers(len(X) - 729, size=(16, 1)) + np.arange(730)
            errors = self._run_network(inputs[rows], 0.3) - targets[rows]
            optimizer.zero_grad()
            errors[:, 180:].square().mean().backward()
            torch.nn.utils.clip_grad_norm_(self.rnn.parameters(), 1.0)
            optimizer.step()
        return self

    @torch.no_grad()
    def predict(self, X):
        inputs = torch.tensor(self.input_scaler.transform(X)[None], dtype=torch.float32)
        return self.mean + self.std * self._run_network(inputs)[0].numpy()


class TunedForecaster:
    """Select a candidate by forecast error on the last quarter of the rows, and refit it."""

    def __init__(self, candidate_factories, context_length, n_steps, stride=1):
        self.candidate_factories = candidate_factories
        self.context_length = context_length
        self.n_steps = n_steps
        self.stride = stride

    def fit(self, series):
        n_train = 3 * len(series) // 4
        contexts, actual = make_windows(
            series, n_train, self.context_length, self.n_steps, self.stride
        )

        def compute_validation_error(make_candidate):
            forecasts = (
                make_candidate().fit(series[:n_train]).forecast_batch(contexts, self.n_steps)
            )
            return np.nan_to_num(np.mean((forecasts - actual) ** 2), nan=np.inf)

        make_best_candidate = min(self.candidate_factories, key=compute_validation_error)
        self.forecast_batch = make_best_candidate().fit(series).forecast_batch
        return self


def _make_autoregression(lag_order):
    return LagForecaster(RidgeCV(np.logspace(-4, 3, 8)), lag_order)


def _make_kernel_ridge(lag_order, gamma, alpha):
    return LagForecaster(KernelRidge(alpha=alpha, kernel="rbf", gamma=gamma / lag_order), lag_order)


def _make_grid(factory, *parameter_values):
    return [partial(factory, *arguments) for arguments in product(*parameter_values)]


def _make_echo_state_grid(seed):
    return _make_grid(
        EchoStateNetwork, (0.5, 0.9), (1.0, 0.5), (0.1, 0.5), (1e-7, 1e-4, 0.1), (seed,)
    )


def make_real_series_peers(n_steps):
    autoregression_grid = _make_grid(_make_autoregression, (3, 10, 30, 100))
    kernel_grid = _make_grid(_make_kernel_ridge, (8, 24, 56), (0.1, 0.5), (1e-3, 0.1, 3))
    return {
        "autoregression": TunedForecaster(autoregression_grid, 200, n_steps),
        "boosting": LagForecaster(HistGradientBoostingRegressor(random_state=0), 48),
        "kernel ridge": TunedForecaster(kernel_grid, 200, n_steps),
        "echo state": TunedForecaster(_make_echo_state_grid(0), 200, n_steps),
        "LSTM": TorchForecaster(),
    }


def make_flow_peers(n_steps, stride):
    kernel_grid = _make_grid(_make_kernel_ridge, (8, 24), (0.1, 0.5), (1e-7, 1e-3, 0.1))
    return {
        "kernel ridge": TunedForecaster(kernel_grid, 200, n_steps, stride),
        "echo state": TunedForecaster(_make_echo_state_grid(0), 200, n_steps, stride),
    }


def make_mackey_glass_peers(seed):
    kernel_grid = _make_grid(_make_kernel_ridge, (6, 10), (0.1, 0.5, 2.0), (1e-7, 1e-5, 1e-3, 0.1))
    mlp = MLPRegressor(
        hidden_layer_sizes=(30,), activation="tanh", solver="lbfgs", alpha=1e-6, tol=1e-10
    )
    return {
        "autoregression": _make_autoregression(10),
        "PyTorch RNN": TorchForecaster(torch.nn.RNN, 12, 1500, 30, early_stopping=False, seed=seed),
        "LSTM": TorchForecaster(max_iter=6000, window_length=30, early_stopping=False, seed=seed),
        "MLPRegressor": LagForecaster(mlp.set_params(max_iter=2000, random_state=seed), 10),
        "echo state": TunedForecaster(_make_echo_state_grid(seed), 10, 10),
        "kernel ridge": TunedForecaster(kernel_grid, 10, 10),
    }

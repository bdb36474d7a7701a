"""Unoptimized reference implementations that the library's results must match."""

import numpy as np

ACTIVATIONS = [lambda x: x, np.tanh, lambda x: np.clip(x, -1, 1)]


class NaiveReplayModel:
    """The replay model, evaluated one row of standardized inputs at a time."""

    def __init__(self, model, feedback_output_indices):
        self.model = model
        self.feedback_output_indices = feedback_output_indices
        self.history = []
        self.states = np.zeros(model.network.hidden.shape[::2])
        n_outputs = model.baseline.intercept.shape[1]
        self.output = np.zeros(n_outputs)
        self.peak_excursions = np.zeros(n_outputs)

    def copy(self):
        duplicate = NaiveReplayModel(self.model, self.feedback_output_indices)
        duplicate.history = list(self.history)
        duplicate.states = self.states
        duplicate.output = self.output
        duplicate.peak_excursions = self.peak_excursions
        return duplicate

    def get_lagged_inputs(self, lag_counts):
        """Return the last ``lag_counts[j]`` values of each input j, newest first, zero-padded."""
        rows = [*reversed(self.history), *[np.zeros(len(lag_counts))] * max(lag_counts)]
        return np.array(
            [rows[lag][j] for j, count in enumerate(lag_counts) for lag in range(count)]
        )

    def process_row(self, x):
        """Return the output for the inputs ``x``. NaN inputs are fed back or forward filled."""
        baseline, lag_counts, network, _, _ = self.model
        previous_row = self.history[-1] if self.history else np.zeros(len(x))
        indices = self.feedback_output_indices
        fill_values = np.where(indices >= 0, self.output[indices], previous_row)
        self.history.append(np.where(np.isnan(x), fill_values, x))
        history_length = len(self.history)

        order_index = np.flatnonzero(baseline.orders <= history_length)[-1]
        baseline_output = (
            baseline.coef[order_index] @ self.get_lagged_inputs(baseline.lags)
            + baseline.intercept[order_index]
        )

        network_inputs = [self.get_lagged_inputs(lag_counts), baseline_output, [1.0]]
        z = np.concatenate(network_inputs) @ network.mixing
        if history_length >= network.start_length:
            activation = ACTIVATIONS[network.activation]
            members = zip(self.states, network.hidden, strict=True)
            self.states = np.array([activation(np.append(u, z) @ w) for u, w in members])
        outputs = [h @ np.append(z, u) for u, h in zip(self.states, network.readout, strict=True)]
        correction = np.mean(outputs, axis=0) * (history_length >= network.warmup_length)

        # The output limiter clips the correction and attenuates it outside the training range.
        self.peak_excursions = 0.97 * self.peak_excursions
        for j, (low, high) in enumerate(network.ranges):
            if (span := high - low) < np.inf:
                excursion = abs(baseline_output[j] - (low + high) / 2) / span
                self.peak_excursions[j] = min(max(self.peak_excursions[j], excursion), 2)
                max_decrease = np.clip(baseline_output[j] - (low - span / 4), span / 10, span)
                max_increase = np.clip(high + span / 4 - baseline_output[j], span / 10, span)
                gain = np.interp(self.peak_excursions[j], [1, 1.5], [1, 0])
                correction[j] = gain * np.clip(correction[j], -max_decrease, max_increase)
        self.output = baseline_output + correction
        return self.output


def compute_replay_loss(model, training_data, K):
    """Return the squared error of closed-loop K-step rollouts from every origin, divided by K.

    This is equation 10 of Szita and Lőrincz, with the outputs fed back as inputs.
    """
    total = 0.0
    is_replayed = training_data.feedback_output_indices >= 0
    for start, stop in zip(
        training_data.sequence_offsets, training_data.sequence_offsets[1:], strict=False
    ):
        teacher_forced = NaiveReplayModel(model, training_data.feedback_output_indices)
        for t in range(start, stop):
            teacher_forced.process_row(training_data.inputs[t])
            rollout = teacher_forced.copy()
            for row in range(t, min(t + K, stop)):
                if row > t:
                    rollout.process_row(np.where(is_replayed, np.nan, training_data.inputs[row]))
                total += np.nansum((rollout.output - training_data.targets[row]) ** 2)
    return total / K


def fit_szita_lorincz(x, G, K, C, learning_rate, n_iterations, is_refined):
    """Return the recurrent weights from the algorithms in Figures 1 and 2 of Szita and Lőrincz.

    The arg min over F is computed by ordinary least squares.
    """
    n_neurons = len(G)
    T = len(x) - 1
    input_terms = np.column_stack([x[:-1], np.ones(T)]) @ G.T

    def compute_states(F):
        U = [np.zeros(n_neurons)]
        for t in range(T - 1):
            U.append(np.clip(F @ U[-1] + input_terms[t], -1, 1))
        return np.array(U)

    def compute_residuals(F, F0, U):
        residuals = []
        for t in range(T):
            u = F @ U[t] + input_terms[t]
            for k in range(1, min(K, T - t) + 1):
                residuals.append(u[0] - x[t + k])
                u = F0 @ u + input_terms[min(t + k, T - 1)]
        return np.append(residuals, np.sqrt(C) * F)

    F0 = np.zeros((n_neurons, n_neurons))
    U = compute_states(F0)
    for _ in range(n_iterations):
        offset = compute_residuals(0 * F0, F0, U)
        basis = np.eye(F0.size).reshape(-1, *F0.shape)
        jacobian = np.transpose([compute_residuals(element, F0, U) - offset for element in basis])
        F = np.linalg.lstsq(jacobian, -offset, rcond=None)[0].reshape(F0.shape)
        next_states = np.vstack([np.zeros(n_neurons), np.clip(U @ F0.T + input_terms, -1, 1)[:-1]])
        F0 = F0 + learning_rate * (F - F0)
        U = next_states if is_refined else compute_states(F0)
    return F0


def compute_a_trous_transform(x, low_pass, high_pass, level):
    """Return the causal undecimated wavelet transform, by convolution with upsampled filters."""
    pad_length = len(low_pass) * 2**level
    approximation = np.append(np.full(pad_length, x[0]), x)
    padded_length = len(approximation)
    details = []
    for j in range(level):
        upsampler = np.eye(2**j)[0]
        details.append(np.convolve(approximation, np.kron(high_pass, upsampler))[:padded_length])
        approximation = np.convolve(approximation, np.kron(low_pass, upsampler))[:padded_length]
    return np.column_stack([approximation, *reversed(details)])[pad_length:]


def apply_a_trous_filter(x, taps, dilation):
    """Return ``sum(taps[k] * x[t - k * dilation])``, with the first value before the start."""
    rows = np.arange(len(x))
    return sum(tap * x[np.maximum(rows - k * dilation, 0)] for k, tap in enumerate(taps))


def compute_packet_transform(x, low_pass, high_pass, level):
    """Return the causal undecimated wavelet packet. Each odd node has its children swapped."""
    nodes = [x]
    for j in range(level):
        nodes = [
            apply_a_trous_filter(node, taps, 2**j)
            for index, node in enumerate(nodes)
            for taps in ((high_pass, low_pass) if index % 2 else (low_pass, high_pass))
        ]
    return np.column_stack(nodes)


def compute_pyramid_transform(x, low_pass, level):
    """Return the last of successive smoothings, and then their differences, coarsest first."""
    smoothed = [x]
    for j in range(level):
        smoothed.append(apply_a_trous_filter(smoothed[-1], low_pass, 2**j) / sum(low_pass))
    details = [smoothed[j - 1] - smoothed[j] for j in range(level, 0, -1)]
    return np.column_stack([smoothed[-1], *details])


def forecast_by_predict(estimator, X, y, n_steps):
    """Return a recursive forecast that appends each prediction to X and calls ``predict`` again."""
    values = [y[-1]]
    for _ in range(n_steps):
        X = np.vstack([X, np.atleast_1d(values[-1])])
        values.append(estimator.predict(X)[-1])
    return np.array(values[1:])

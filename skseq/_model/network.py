"""The weights of an ensemble of networks."""

from typing import NamedTuple

import numpy as np

from .._kernels.algebra import IDENTITY
from .._typing import Floats, Ints
from .program_builder import UNLIMITED_LENGTH, OutputLimiter, ProgramBuilder


class NetworkEnsemble(NamedTuple):
    """Networks that read the same features, and whose outputs are averaged.

    The *taps* are the values that the model passes to the ensemble. With the features
    ``z = [taps, 1] @ mixing``, a member computes::

        u[t] = activation([u[t - 1], z[t]] @ hidden)
        o[t] = readout @ [z[t], u[t]]

    A feed-forward network has no rows for u in ``hidden``.
    """

    mixing: Floats  # (taps + 1, features)
    hidden: Floats  # (members, state + features, neurons)
    readout: Floats  # (members, outputs, features + neurons)
    activation: int  # an index into ACTIVATIONS
    start_length: int  # the history length from which the neurons run
    warmup_length: int  # the history length from which their output is used
    ranges: Floats  # (outputs, 2): the standardized training range, or infinite if not fed back
    limiter: OutputLimiter

    @classmethod
    def create_untrained(
        cls, mixing: Floats, start_length: int, warmup_length: int
    ) -> "NetworkEnsemble":
        """Return an ensemble that defines its features, but has no members yet."""
        empty = np.empty((0, 0, 0))
        return cls(
            mixing, empty, empty, IDENTITY, start_length, warmup_length, empty, OutputLimiter()
        )

    @property
    def active_member_count(self) -> int:
        """The number of members with a readout that is not zero."""
        return int(self.readout.any(axis=(1, 2)).sum())

    @property
    def is_recurrent(self) -> bool:
        """Whether the neurons read their own previous values."""
        return self.hidden.shape[1] > self.mixing.shape[1]

    def add_layers(
        self,
        builder: ProgramBuilder,
        taps: Ints,
        outputs: Ints,
        dilation: int = 1,
        delay: int = 0,
        stop_length: int = UNLIMITED_LENGTH,
    ) -> Ints:
        """Add the layers to a program, and return the addresses of the neurons.

        ``taps`` and ``outputs`` are addresses. One time step of the network spans ``dilation``
        rows, and its inputs start after ``delay`` rows. It is inactive from ``stop_length`` on.
        """
        feature_count = self.mixing.shape[1]
        state_size = self.hidden.shape[1] - feature_count
        skip_weights = self.mixing @ self.readout[..., :feature_count].mean(axis=0).T
        readout_taps = [taps]
        readout_weights = [skip_weights[:-1]]
        is_active = self.readout[..., feature_count:].any(axis=(1, 2))
        members = list(
            zip(self.hidden[is_active], self.readout[is_active, :, feature_count:], strict=True)
        )
        if members and state_size == 0:  # they read the same taps, so they are one wide layer
            hiddens, readouts = zip(*members, strict=True)
            members = [(np.hstack(hiddens), np.hstack(readouts))]
        for hidden, readout in members:
            neurons = builder.allocate_lines(hidden.shape[1], 1 + dilation * (state_size > 0))
            input_weights = self.mixing @ hidden[state_size:]
            builder.add_layer(
                np.concatenate([taps, neurons[:state_size] + dilation]),
                neurons,
                np.vstack([input_weights[:-1], hidden[:state_size]]),
                input_weights[-1],
                activation=self.activation,
                start_length=delay + (self.start_length - 1) * dilation + 1,
                stop_length=stop_length,
            )
            readout_taps.append(neurons)
            readout_weights.append(readout.T / len(self.hidden))
        addresses = np.concatenate(readout_taps)
        builder.add_layer(
            addresses,
            outputs,
            np.vstack(readout_weights),
            skip_weights[-1],
            start_length=delay + (self.warmup_length - 1) * dilation + 1,
            stop_length=stop_length,
        )
        return addresses[len(taps) :]

"""A small saved model of each class in each format, all of which later releases must load.

``python -m tests.saved`` writes the fixtures of the current format. Never overwrite those of an
earlier format.
"""

from pathlib import Path

import skseq

from ..series import make_river_frame

FIXTURE_DIRECTORY = Path(__file__).parent
SMALL_OPTIONS = {
    "n_neurons": 3,
    "n_members": 2,
    "max_iter": 4,
    "early_stopping": False,
    "random_state": 0,
}


def make_training_frame():
    return make_river_frame(64)


def fit_models():
    """Return the fitted models, keyed by their names in the fixture files."""
    frame = make_training_frame()
    options = {"replayed": "flow", **SMALL_OPTIONS}
    models = {
        "replay": skseq.SequenceReplayRegressor(**options),
        "paper": skseq.SequenceReplayRegressor(solver="refined", **options),
        "multiscale": skseq.RecurrentMultiscaleRegressor(level=2, **options),
        "decimated": skseq.RecurrentMultiscaleRegressor(
            level=2, decomposition="decimated", **options
        ),
        "packet": skseq.RecurrentMultiscaleRegressor(
            level=2, basis="packet", decomposition="decimated", interpolation="wavelet", **options
        ),
        "pyramid": skseq.RecurrentMultiscaleRegressor(
            wavelet="db2", level=1, basis="pyramid", **options
        ),
        "scaler": skseq.SequenceMinMaxScaler(),
        "dwt": skseq.DWTTransformer("db2", 2),
        "packet_dwt": skseq.DWTTransformer("db2", 2, basis="packet"),
        "pyramid_dwt": skseq.DWTTransformer("db2", 2, basis="pyramid", decomposition="direct"),
        "pyramid_bank": skseq.InterpolationBank("wavelet", wavelet="db2", basis="pyramid"),
        "bank": skseq.InterpolationBank("wavelet"),
    }
    direct = skseq.RecurrentMultiscaleRegressor(level=1, decomposition="direct", **SMALL_OPTIONS)
    direct.fit(frame, frame.flow * frame.rain)
    return {name: model.fit(frame) for name, model in models.items()} | {"direct": direct}


def compute_output(model, X):
    """Return ``predict(X)`` for a regressor and ``transform(X)`` for a transformer."""
    return model.predict(X) if hasattr(model, "predict") else model.transform(X)

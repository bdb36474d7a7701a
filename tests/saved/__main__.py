"""Write the fixtures of the current format."""

import pickle

import numpy as np

from skseq._serialization.codec import FORMAT

from . import (
    FIXTURE_DIRECTORY,
    compute_output,
    fit_models,
    forecasters,
    long_memory,
    make_training_frame,
    state_space,
)

frame = make_training_frame()
models = fit_models()
(FIXTURE_DIRECTORY / f"format{FORMAT}.pickle").write_bytes(pickle.dumps(models, protocol=4))
outputs = {name: compute_output(model, frame).to_numpy() for name, model in models.items()}
np.savez(FIXTURE_DIRECTORY / f"format{FORMAT}.npz", data=frame.to_numpy(), **outputs)

values = forecasters.make_values()
models = {name: forecasters.fit_model(name, values) for name in forecasters.NAMES}
file_stem = f"format{FORMAT}_forecasters"
(FIXTURE_DIRECTORY / f"{file_stem}.pickle").write_bytes(pickle.dumps(models, protocol=4))
outputs = {
    f"{name}.{key}": np.asarray(result)
    for name, model in models.items()
    for key, result in forecasters.compute_outputs(name, model, values).items()
}
np.savez_compressed(FIXTURE_DIRECTORY / f"{file_stem}.npz", values=values, **outputs)

frame = state_space.make_long_frame()
model = state_space.fit_model(frame)
file_stem = f"format{FORMAT}_state_space"
(FIXTURE_DIRECTORY / f"{file_stem}.pickle").write_bytes(pickle.dumps(model, protocol=4))
np.savez(FIXTURE_DIRECTORY / f"{file_stem}.npz", data=frame, predict=model.predict(frame))

tables = long_memory.make_tables()
models = {name: long_memory.fit_model(table) for name, table in tables.items()}
file_stem = f"format{FORMAT}_long_memory"
(FIXTURE_DIRECTORY / f"{file_stem}.pickle").write_bytes(pickle.dumps(models, protocol=4))
outputs = {
    name: np.hstack([model.predict(tables[name]), tables[name]]) for name, model in models.items()
}
np.savez(FIXTURE_DIRECTORY / f"{file_stem}.npz", **outputs)

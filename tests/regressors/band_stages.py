"""Run the band networks of a multiscale regressor through their public methods."""

import numpy as np

from skseq._regressors.base import get_causal_model


def run_band_networks(model, bands, strides):
    """Return the standardized (rows, bands) coefficients, and each network's predictions."""
    observed, predicted = np.full((2, *bands.shape), np.nan)
    for band, (network, stride) in enumerate(zip(model.band_networks_, strides, strict=True)):
        center, scale = get_causal_model(network).columns.mapping[:2]
        observed[:, band] = (bands[:, band] - center[0]) / scale[0]
        for phase in range(stride) if model.decomposition == "indirect" else [stride - 1]:
            output = network.predict(bands[phase::stride, band])[:, 0]
            predicted[phase::stride, band] = (output - center[1]) / scale[1]
    return observed, predicted

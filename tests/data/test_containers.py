"""Supported input containers and dtypes, and the format of the outputs."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse

from skseq import DWTTransformer, SequenceMinMaxScaler

from ..conftest import parametrize_alternating, replay_only
from ..series import make_nonlinear_ar_series, make_river_frame, make_sine_wave


@parametrize_alternating(
    "convert",
    [
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.convert_dtypes().astype(object),
        pl.from_pandas,
    ],
)
def test_frame_dtypes_and_libraries_match_array_results(make_small_regressor, convert):
    frame = make_river_frame(80).assign(count=np.arange(80) % 5, flag=np.arange(80) % 3 == 0)
    frame.iloc[20, 0] = np.nan
    array = frame.to_numpy(float)
    converted = convert(frame)
    model = make_small_regressor(replayed=["flow"]).fit(converted)
    array_model = make_small_regressor(replayed=[0]).fit(array)
    for actual, expected, expected_columns in [
        (model.predict(converted), array_model.predict(array), ["flow"]),
        (model.complete(converted), array_model.complete(array), list(frame)),
        (
            SequenceMinMaxScaler().fit_transform(converted),
            SequenceMinMaxScaler().fit_transform(array),
            list(frame),
        ),
    ]:
        assert type(actual) is type(converted)
        assert list(actual.columns) == expected_columns
        assert_allclose(actual.to_numpy(), expected)


def test_columns_are_matched_by_name(make_small_regressor):
    frame = make_river_frame(80)
    model = make_small_regressor().fit(frame)
    assert_frame_equal(model.predict(frame[["rain", "flow"]]), model.predict(frame))
    with pytest.raises(ValueError, match=r"lacks the columns \['rain'\]"):
        model.predict(frame.rename(columns={"rain": "snow"}))


def test_list_of_frames_returns_list_of_frames(make_small_regressor):
    frames = [make_river_frame(60), make_river_frame(80, seed=1)[20:]]
    histories = [frame[:-3] for frame in frames]
    exog = [frame[-3:] for frame in frames]
    model = make_small_regressor(replayed="flow").fit(histories)
    actual = model.forecast(histories, n_steps=3, exog=exog)
    assert_frame_equal(actual[1], model.forecast(histories[1], n_steps=3, exog=exog[1]))
    assert actual[1].index.equals(exog[1].index)


def test_series_in_list_keep_their_names(make_small_regressor):
    sequences = [make_river_frame(40).flow, make_river_frame(40).rain]
    assert make_small_regressor().fit(sequences).predict(sequences)[1].name == "rain"
    assert list(DWTTransformer(level=1).fit_transform(sequences)[1]) == ["rain_A1", "rain_D1"]


def test_output_shape_follows_y(make_small_regressor):
    series = make_nonlinear_ar_series(100)
    X = series[:-1, None]
    y = series[1:]
    model_1d = make_small_regressor().fit(X, y)
    model_2d = make_small_regressor().fit(X, y[:, None])
    assert model_1d.predict(X).shape == (99,)
    assert_array_equal(model_2d.predict(X), model_1d.predict(X)[:, None])
    assert model_2d.forecast(X, y[:, None], n_steps=4).shape == (4, 1)
    two_targets = np.column_stack([y, y**2])
    assert make_small_regressor().fit(X, two_targets).forecast(X, two_targets, n_steps=4).shape == (
        4,
        2,
    )


@replay_only
def test_results_are_independent_of_dtype_and_memory_layout(make_small_regressor, tmp_path):
    table = np.round(
        100 * np.column_stack([make_nonlinear_ar_series(120), make_sine_wave(120, noise=0.2)])
    )
    np.save(tmp_path / "table.npy", table)
    variants = [
        table.astype(int),
        table.astype(np.float32),
        table.astype(">f8"),
        np.asfortranarray(table),
        table.repeat(2, axis=0)[::2],
        np.load(tmp_path / "table.npy", mmap_mode="r"),
        table.tolist(),
        np.ma.masked_array(table),
        sparse.csr_array(table),
    ]
    expected = make_small_regressor().fit(table).predict(table)
    expected_bands = DWTTransformer().fit_transform(table)
    direct_dwt = DWTTransformer(decomposition="direct")
    expected_direct_bands = direct_dwt.fit_transform(table)
    for variant in variants:
        assert_allclose(make_small_regressor().fit(variant).predict(variant), expected, atol=1e-6)
        assert_allclose(DWTTransformer().fit_transform(variant), expected_bands)
        assert_allclose(direct_dwt.fit_transform(variant), expected_direct_bands)


def test_object_array_accepts_pd_na_and_rejects_non_numeric_column(make_small_regressor):
    frame = make_river_frame(60).convert_dtypes()
    frame.iloc[5, 0] = pd.NA
    assert_array_equal(
        *(make_small_regressor().fit(X).predict(X) for X in (frame, frame.to_numpy()))
    )
    with pytest.raises(ValueError, match="Column 0 of X is not numeric"):
        make_small_regressor().fit(frame.reset_index().to_numpy())

"""Error messages for invalid input data."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import train_test_split

from skseq import DWTTransformer, InterpolationBank, SequenceMinMaxScaler

from ..series import make_nonlinear_ar_series, make_river_frame


@pytest.mark.parametrize(
    ("make_invalid", "message"),
    [
        (lambda frame: frame[::-1], "newest first.*sort_index"),
        (lambda frame: frame.iloc[[0, 1, 1, 2, 3]], "2020-01-02.* is repeated.*groupby"),
        (lambda frame: train_test_split(frame, random_state=0)[0], "shuffled.*shuffle=False"),
        (lambda frame: frame.reset_index(), "Column 'day'.*set_index"),
        (lambda frame: frame.assign(site="a"), "Column 'site'"),
        (lambda frame: pl.from_pandas(frame.reset_index()), "Column 'day'"),
        (lambda frame: frame.set_axis(["a", "b"] * 25), "repeats its labels.*id_column"),
        (lambda frame: frame.groupby(np.arange(50) // 25), "GroupBy.*long frame"),
        (lambda frame: pl.from_pandas(frame).lazy(), "LazyFrame"),
        (lambda frame: pd.concat({"a": frame, "b": frame}).swaplevel(), "MultiIndex.*swaplevel"),
        (
            lambda frame: frame.set_axis(frame.index + pd.to_timedelta(np.arange(50) ** 2, "s")),
            "evenly",
        ),
    ],
)
def test_invalid_frame_raises_with_suggested_fix(make_small_regressor, make_invalid, message):
    for estimator in (make_small_regressor(), SequenceMinMaxScaler(), DWTTransformer()):
        with pytest.raises(ValueError, match=message):
            estimator.fit(make_invalid(make_river_frame(50)))


@pytest.mark.parametrize(
    "transformer_class", [SequenceMinMaxScaler, DWTTransformer, InterpolationBank, None]
)
def test_all_nan_or_infinite_column_raises_with_its_name(make_small_regressor, transformer_class):
    estimator = (transformer_class or make_small_regressor)()
    frame = make_river_frame(50)
    with pytest.raises(ValueError, match=r"column 'rain'.*all NaN"):
        estimator.fit(frame.assign(rain=np.nan))
    frame.iloc[7, 1] = -np.inf
    with pytest.raises(ValueError, match="infinity in column 'rain', row 7"):
        estimator.fit(frame)


def test_mismatched_arguments_raise_with_cause(make_small_regressor):
    X = make_nonlinear_ar_series(60)[:-1]
    y = make_nonlinear_ar_series(60)[1:]
    supervised = make_small_regressor().fit(X, y)
    unsupervised = make_small_regressor().fit(X)
    for call, message in [
        (lambda: supervised.forecast(X, n_steps=2), "y is needed"),
        (lambda: unsupervised.forecast(X, y, n_steps=2), "fitted without y"),
        (lambda: unsupervised.forecast(X, n_steps=2, exog=[1, 2]), "no exogenous columns"),
        (lambda: make_small_regressor().fit(X, y[1:]), "59 rows but y has 58"),
        (lambda: make_small_regressor().fit([X, X], [y]), "list of 2"),
        (lambda: make_small_regressor().fit([X, np.ones((9, 2))]), "number of columns"),
        (lambda: unsupervised.predict(np.ones((9, 2))), "2 features"),
        (lambda: unsupervised.predict([]), "0 samples"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize(
    ("csv_text", "message"),
    [
        (
            "day,y\n2024-01-01,1\n2024-01-02,-\n2024-01-03,3",
            r"'y'.*row 1.*holds '-'.*na_values=\['-'\]",
        ),
        ('day,y\n2024-01-01,"1,5"\n2024-01-02,"2,25"', "'y'.*row 0.*'1,5'.*decimal"),
        ('day,y\n2024-01-01,900\n2024-01-02,"1,234,500"', "'y'.*row 1.*'1,234,500'.*thousands"),
        ("day;y\n2024-01-01;1\n2024-01-02;2", "sep="),
        ("day\ty\n2024-01-01\t1\n2024-01-02\t2", "sep="),
    ],
)
def test_misparsed_csv_raises_with_cell_and_reader_option(make_small_regressor, csv_text, message):
    frame = pd.read_csv(io.StringIO(csv_text), index_col=0)
    for table in (frame, pl.read_csv(io.StringIO(csv_text)).drop("day", strict=False)):
        with pytest.raises(ValueError, match=message):
            make_small_regressor().fit(table)

"""The methods of the regressors and transformers on long frames."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skseq import (
    DWTTransformer,
    InterpolationBank,
    RecurrentMultiscaleRegressor,
    SequenceMinMaxScaler,
    SequenceReplayRegressor,
)

from .cases import (
    DAYS,
    LAYOUTS,
    STEPS,
    assert_same_series,
    convert_layout,
    convert_to_columns,
    get_key_options,
    make_exog,
    make_regressor,
    make_sales,
    split_by_store,
)

SALES = make_sales()
EXOG = make_exog()


@cache
def fit_regressor(layout, regressor_class=SequenceReplayRegressor):
    options = {"level": 1} if regressor_class is RecurrentMultiscaleRegressor else {}
    if layout == "list":
        model = make_regressor("index", regressor_class, replayed="units", **options)
        return model.fit(list(split_by_store(SALES).values()))
    model = make_regressor(layout, regressor_class, replayed="units", **options)
    return model.fit(convert_layout(SALES, layout))


@pytest.mark.parametrize(
    ("layout", "regressor_class"),
    [
        *((layout, SequenceReplayRegressor) for layout in LAYOUTS),
        ("pandas", RecurrentMultiscaleRegressor),
    ],
)
def test_long_frame_equals_list_of_its_series(layout, regressor_class):
    model = fit_regressor(layout, regressor_class)
    reference = fit_regressor("list", regressor_class)
    sales = make_sales(STEPS | {"d": np.array([20])})  # one row, and unknown to fit
    X = convert_layout(sales, layout)
    series = split_by_store(sales)
    predicted = model.predict(X)
    assert type(predicted) is type(X)
    assert convert_to_columns(predicted)[["store", "day"]].equals(sales[["store", "day"]])
    assert_same_series(predicted, {key: reference.predict(part) for key, part in series.items()})
    assert model.score(X) == pytest.approx(reference.score(list(series.values())))
    assert_same_series(
        model.complete(X), {key: reference.complete(part) for key, part in series.items()}
    )
    exogs = split_by_store(EXOG.sort_values("day"))
    expected = {
        key: reference.forecast(part, n_steps=3, exog=exogs[key].assign(area=part.area.iloc[0]))
        for key, part in series.items()
    }
    exog = convert_layout(make_exog("abcde"), layout)
    assert_same_series(model.forecast(X, n_steps=3, exog=exog), expected)


def test_shuffled_rows_keep_their_order():
    shuffled = SALES.sample(frac=1, random_state=0)
    model = fit_regressor("pandas")
    pd.testing.assert_frame_equal(model.predict(shuffled), model.predict(SALES).loc[shuffled.index])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_supervised_fit_equals_list_of_its_series(layout):
    sales = SALES[SALES.store != "b"].drop(columns=["price", "area"])
    y = sales.groupby("store").units.shift(-1).to_numpy()
    X = convert_layout(sales, layout)
    model = make_regressor(layout).fit(X, y)
    series = split_by_store(sales)
    targets = [y[sales.store == key] for key in series]
    reference = make_regressor().fit(list(series.values()), targets)
    assert_allclose(model.predict(X)[sales.store == "c"], reference.predict(series["c"]))
    expected = reference.forecast(list(series.values()), targets, n_steps=2)
    assert_allclose(convert_to_columns(model.forecast(X, y, n_steps=2)).y, np.concatenate(expected))


def test_forecast_continues_shifted_times_of_y():
    X = convert_layout(SALES[SALES.store != "b"], "index")[["units"]].sort_index()
    y = X.units.groupby("store").tail(-1)
    X = X.groupby("store").head(-1)
    result = make_regressor().fit(X, y).forecast(X, y, n_steps=1)
    assert result.index.tolist() == [("a", DAYS[40]), ("c", DAYS[33])]
    with pytest.raises(ValueError, match="y is matched to X by position"):
        make_regressor().fit(X, y[::-1])


def test_static_column_is_not_forecast_and_needs_no_exog():
    X = convert_layout(SALES.drop(columns="price"), "index")
    result = make_regressor().fit(X).forecast(X, n_steps=2)
    assert list(result.columns) == ["units"]


def test_covariate_that_is_constant_in_short_history_is_required():
    history = convert_layout(SALES.assign(price=1.5), "index")
    with pytest.raises(ValueError, match=r"exogenous column 'price'\. Only"):
        fit_regressor("index").forecast(history, n_steps=2)


@pytest.mark.parametrize("layout", ["index", "polars"])
@pytest.mark.parametrize(
    ("exog", "message"),
    [
        (EXOG[EXOG.store != "b"], "no row for the series 'b'"),
        (EXOG[(EXOG.store != "c") | (EXOG.day != DAYS[34])], "2024-02-04.*series 'c'.*step 2"),
        (pd.concat([EXOG, EXOG[:1]]), "repeated in the series .* of exog"),
        (EXOG.assign(price=EXOG.price.where(EXOG.store != "c")), "'price'.*series 'c'.*all NaN"),
        (EXOG.assign(day=EXOG.day.dt.tz_localize("UTC")), "times of exog.*UTC"),
    ],
)
def test_invalid_exog_raises_with_key(layout, exog, message):
    with pytest.raises(ValueError, match=message):
        fit_regressor(layout).forecast(
            convert_layout(SALES, layout), n_steps=3, exog=convert_layout(exog, layout)
        )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_stream_follows_one_key(layout):
    model = fit_regressor(layout)
    rows = SALES[SALES.store == "b"]
    exog = convert_layout(EXOG, layout)
    stream = model.stream(convert_layout(rows[:9], layout))
    stream.update(convert_layout(rows[9:-2], layout))  # after a missing timestamp
    stream.update(convert_layout(rows[-2:-1], layout) if layout == "index" else rows.iloc[-2])
    stream.update(rows.iloc[-1, 2:].to_numpy(float))
    expected = model.forecast(convert_layout(rows, layout), n_steps=2, exog=exog)
    assert_same_series(
        stream.forecast(n_steps=2, exog=exog), split_by_store(convert_to_columns(expected))
    )
    with pytest.raises(ValueError, match=r"follows one series.*3 keys"):
        model.stream(convert_layout(SALES, layout))
    with pytest.raises(ValueError, match=r"key b, but X holds the series 'a'"):
        stream.update(convert_layout(SALES[:1], layout))


def test_partial_fit_continues_last_key_after_saving():
    model = pickle.loads(pickle.dumps(fit_regressor("pandas")))
    reference = pickle.loads(pickle.dumps(fit_regressor("list")))
    later = make_sales({"a": np.arange(40, 50), "b": np.arange(41, 50)})
    with pytest.raises(ValueError, match="follows one series"):
        model.partial_fit(later)
    with pytest.raises(ValueError, match="key b"):
        model.partial_fit(later[later.store == "a"])
    model.partial_fit(later[later.store == "b"])
    reference.partial_fit(split_by_store(later)["b"])
    expected = {key: reference.predict(part) for key, part in split_by_store(SALES).items()}
    assert_same_series(model.predict(SALES), expected)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "transformer_class", [SequenceMinMaxScaler, DWTTransformer, InterpolationBank]
)
def test_transformer_equals_list_of_its_series(layout, transformer_class):
    series = split_by_store(SALES)
    expected = transformer_class().fit_transform(list(series.values()))
    transformer = transformer_class(**get_key_options(layout))
    transformer.set_output(transform="polars" if layout == "polars" else "pandas")
    result = transformer.fit_transform(convert_layout(SALES, layout))
    assert_same_series(result, dict(zip(series, expected, strict=True)))
    if transformer_class is SequenceMinMaxScaler:
        assert_same_series(transformer.inverse_transform(result), series)

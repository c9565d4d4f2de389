"""``scale=True`` and ``zscore_normalize_features``."""

import numpy as np
import pytest
from support import (
    LINEAR,
    TOLERANCE,
    assert_close,
    assert_same_fit,
    descend,
    some_weights,
    timestamps,
    z_scores,
)

import gdfast


@pytest.mark.usefixtures("simd_level")
@pytest.mark.parametrize("layout", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_scaled_run_matches_the_reference(model, method, layout, dtype, fit_intercept):
    X, y = model.data(70, 5)
    X = np.column_stack([X * [0.5, 1, 10, 100, 1000] + 5, np.full(70, 0.1), np.zeros(70)])
    X = X.astype(dtype, layout)
    options = {
        "w": np.full(7, 0.001),
        "b": 0.3,
        "alpha": 0.02,
        "count": 40 if method == "batch" else 3,
        "lambda_": 0.5,
        "sample_weight": some_weights(70),
        "fit_intercept": fit_intercept,
        "scale": True,
        "record_path": True,
    }
    assert_same_fit(
        descend(model.fast, method, X, y, **options),
        descend(model.reference, method, X, y, **options),
        TOLERANCE[dtype],
    )


@pytest.mark.parametrize("count", [2, 60])
def test_scale_is_descent_on_z_scores_reported_in_raw_units(model, method, count):
    X, y = model.raw_data(200)
    fit = descend(model.fast, method, X, y, alpha=0.02, count=count, scale=True)
    on_z_scores = descend(model.fast, method, z_scores(X), y, alpha=0.02, count=count)
    # The mean of the timestamps is itself known only to 1e-10 of their spread.
    assert_close(fit.history, on_z_scores.history, 1e-9)
    assert_close(fit.w * X.std(axis=0), on_z_scores.w, 1e-9)
    assert_close(fit.cost, model.reference.compute_cost(X, y, *fit), 1e-9)


def test_scale_leaves_the_penalised_minimum_where_it_is(model):
    X, y = model.data()
    options = {"alpha": 0.5, "iters": 2000, "lambda_": 5.0}
    plain = model.fast.gradient_descent(X, y, **options)
    assert_close(model.fast.gradient_descent(X, y, scale=True, **options).w, plain.w)


def test_rows_of_zero_weight_do_not_enter_the_statistics(model):
    X, y = model.data()
    X[:, 0] = 0.1
    X[0], weights = 1e6, np.arange(50) > 0
    options = {"alpha": 0.2, "iters": 20, "scale": True}
    assert_same_fit(
        model.fast.gradient_descent(X, y, sample_weight=weights, **options),
        model.reference.gradient_descent(X[1:], y[1:], sample_weight=weights[1:], **options),
    )


@pytest.mark.parametrize("layout", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
def test_zscore_normalize_features(layout, dtype):
    X = (1000 * LINEAR.data(301, 19)[0]).astype(dtype, layout)
    X.flags.writeable = False
    exact = X.astype(float)
    scaled, mean, std = gdfast.zscore_normalize_features(X)
    assert_close(mean, exact.mean(axis=0))
    assert_close(std, exact.std(axis=0))
    assert_close(scaled, z_scores(exact))


def test_zscore_of_a_constant_column_is_zero_with_std_one():
    scaled, mean, std = gdfast.zscore_normalize_features(np.tile([0.1, 0.0, 1.7e9 + 0.1], (77, 1)))
    assert std.tolist() == [1, 1, 1]
    assert mean.tolist() == [0.1, 0.0, 1.7e9 + 0.1]
    assert not scaled.any()


def test_zscore_keeps_the_digits_of_timestamps():
    x = timestamps(100_000)
    scaled, _, std = gdfast.zscore_normalize_features(x)
    assert_close(std, (x - 1.7e9).std())
    assert_close(scaled, z_scores(x), 1e-9)

"""The dense kernels equal the reference on every build, layout, type, size and thread count."""

import numpy as np
import pytest
from support import (
    CALLS,
    LINEAR,
    TOLERANCE,
    assert_close,
    assert_identical_fits,
    assert_matches_reference,
    assert_same_fit,
    descend,
    peak_memory,
    some_point,
    some_weights,
)

import gdfast
from gdfast import reference

each_layout = pytest.mark.parametrize("layout", ["C", "F"])
each_dtype = pytest.mark.parametrize("dtype", [np.float64, np.float32])

# Large enough for several threads and several blocks, in each regime of width.
LARGE_SHAPES = [(150_001, 2), (20_003, 31), (2_501, 263), (131, 5_003)]


@each_layout
@each_dtype
@pytest.mark.usefixtures("simd_level")
class TestEveryBuild:
    def test_left_over_rows(self, model, layout, dtype):
        for n_rows in range(1, 67):
            X, y = model.data(n_rows, 1 + n_rows % 7)
            calls = ["cost", "gradient", "short_batch", "mini_batch"]
            assert_matches_reference(
                model, X.astype(dtype, layout), y, TOLERANCE[dtype], calls=calls
            )

    def test_left_over_columns(self, model, layout, dtype):
        for n_features in range(1, 67):
            X, y = model.data(9, n_features)
            calls = ["cost", "gradient", "short_batch", "stochastic", "mini_batch"]
            assert_matches_reference(
                model, X.astype(dtype, layout), y, TOLERANCE[dtype], calls=calls
            )

    def test_rows_left_over_from_whole_blocks(self, model, layout, dtype):
        X, y = model.data(1024 + 65, 19)
        for n_rows in range(1024, len(X) + 1):
            head = X[:n_rows].astype(dtype, layout)
            assert_matches_reference(model, head, y[:n_rows], TOLERANCE[dtype], calls=["gradient"])

    @pytest.mark.parametrize("shape", [(301, 3), (301, 45), (23, 1_100)], ids=str)
    def test_weights_and_penalty(self, model, layout, dtype, shape):
        X, y = model.data(*shape)
        options = {"lambda_": 1.5, "sample_weight": some_weights(len(X))}
        assert_matches_reference(
            model, X.astype(dtype, layout), y.astype(dtype), TOLERANCE[dtype], **options
        )

    @pytest.mark.parametrize("shape", LARGE_SHAPES, ids=str)
    def test_large_data(self, model, layout, dtype, shape):
        X, y = model.data(*shape)
        calls = ["gradient", "short_batch"]
        assert_matches_reference(model, X.astype(dtype, layout), y, TOLERANCE[dtype], calls=calls)

    @pytest.mark.parametrize("n_outputs", [2, 5, 17])
    def test_several_outputs(self, layout, dtype, n_outputs):
        X, _ = LINEAR.data(70, 11)
        y = np.column_stack([LINEAR.targets(X, seed) for seed in range(n_outputs)])
        X, y = X.astype(dtype, layout), y.astype(dtype, layout)
        options = {"lambda_": 1.5, "sample_weight": some_weights(70)}
        assert_matches_reference(LINEAR, X, y, TOLERANCE[dtype], **options)
        theta = gdfast.gradient_descent(X, y, 0.2, 50)
        assert_close(theta, reference.gradient_descent(X, y, 0.2, 50), TOLERANCE[dtype])


@each_dtype
@pytest.mark.parametrize("shape", LARGE_SHAPES, ids=str)
def test_long_batch_run_on_large_data(model, dtype, shape):
    X, y = model.data(*shape)
    options = {"calls": ["long_batch"], "sample_weight": some_weights(len(X))}
    assert_matches_reference(model, X.astype(dtype), y, TOLERANCE[dtype], **options)


@pytest.mark.parametrize("order", ["shuffle", "random", "cyclic"])
@pytest.mark.parametrize(
    ("shape", "batch_size"),
    [((5_003, 31), 1), ((131, 5_003), 1), ((70_001, 9), 64), ((20_003, 31), 9_000), ((9, 3), 50)],
    ids=str,
)
def test_stochastic_orders_and_batch_sizes(model, order, shape, batch_size):
    X, y = model.data(*shape)
    options = {"alpha": 0.05, "epochs": 2, "order": order, "batch_size": batch_size, "seed": 3}
    assert_same_fit(
        model.fast.stochastic_gradient_descent(X, y, lambda_=2.0, **options),
        model.reference.stochastic_gradient_descent(X, y, lambda_=2.0, **options),
    )


@each_layout
@pytest.mark.parametrize("shape", LARGE_SHAPES, ids=str)
@pytest.mark.parametrize("call", ["short_batch", "long_batch", "stochastic", "mini_batch"])
def test_thread_count_changes_no_bit(model, layout, shape, call):
    X, y = model.data(*shape)
    arrays = np.asarray(X, order=layout), y, *some_point(X, y)
    serial = CALLS[call](model.fast, *arrays, n_threads=1)
    for n_threads in [2, 3, None]:
        assert_identical_fits(CALLS[call](model.fast, *arrays, n_threads=n_threads), serial)


@pytest.mark.parametrize("offset", [0, 1e6])
def test_costs_near_a_perfect_fit_are_true_and_never_negative(offset):
    X, _ = LINEAR.data(200, 4)
    y = X @ [1.0, -2.0, 3.0, 0.5] + 4 + offset
    fit = gdfast.linear.gradient_descent(X, y, alpha=0.5, iters=3000)
    expected = reference.linear.gradient_descent(X, y, alpha=0.5, iters=3000)
    assert_same_fit(fit, expected)
    assert fit.history.min() >= 0
    above_rounding = expected.history > 1e-16 * expected.initial_cost
    np.testing.assert_allclose(fit.history[above_rounding], expected.history[above_rounding], 1e-4)


def test_float32_sums_do_not_drift_over_ten_million_rows(model):
    x, y = np.full(10_000_000, 0.1, np.float32), np.ones(10_000_000, np.float32)
    one_row = x[:1], y[:1]
    assert_close(
        model.fast.compute_gradient(x, y, 1.0, 0.2),
        model.reference.compute_gradient(*one_row, 1.0, 0.2),
        1e-5,
    )
    assert_same_fit(
        model.fast.gradient_descent(x, y, alpha=0.1, iters=3),
        model.reference.gradient_descent(*one_row, alpha=0.1, iters=3),
        1e-5,
    )


@each_layout
@each_dtype
def test_contiguous_input_is_not_copied(model, layout, dtype):
    X, y = model.data(30_000, 100)
    X = X.astype(dtype, layout)
    X.flags.writeable = False
    w, b = some_point(X, y)
    options = {"alpha": 0.001, "scale": True, "sample_weight": some_weights(len(X))}
    calls = {name: lambda call=call: call(model.fast, X, y, w, b) for name, call in CALLS.items()}
    calls["predict"] = lambda: model.fast.predict(X, w, b)
    calls["matrix_form"] = lambda: gdfast.gradient_descent(X, y)
    calls["scaled_batch"] = lambda: descend(model.fast, "batch", X, y, count=40, **options)
    calls["scaled_stochastic"] = lambda: descend(model.fast, "stochastic", X, y, count=1, **options)
    if layout == "F":  # shuffling may make one row-major copy
        del calls["stochastic"], calls["mini_batch"], calls["scaled_stochastic"]
    assert [name for name, call in calls.items() if peak_memory(call) > X.nbytes / 2] == []

"""Each way of reading X in place: by very many columns, through views, as integers, and sparse."""

import numpy as np
import pytest
import scipy.sparse
from support import (
    LINEAR,
    TOLERANCE,
    assert_close,
    assert_matches_reference,
    assert_same_fit,
    assert_same_point,
    peak_memory,
    some_point,
    some_weights,
    timestamps,
)

import gdfast
from gdfast import logistic
from gdfast._data import base
from gdfast._inputs import arrays

pytestmark = pytest.mark.usefixtures("simd_level")
ONE_PASS = ["cost", "gradient"]
WHOLE_TYPES = [np.int64, np.int32, np.uint8, np.bool_]


def several_targets(X, n_outputs):
    return np.column_stack([LINEAR.targets(X, seed) for seed in range(n_outputs)])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(5, 515), (38, 2_049), (1_301, 517)], ids=str)
def test_very_many_stored_columns(model, dtype, shape):
    X, y = model.data(*shape)
    options = {"calls": [*ONE_PASS, "short_batch"], "sample_weight": some_weights(len(X))}
    assert_matches_reference(model, X.astype(dtype, "F"), y, TOLERANCE[dtype], **options)


def test_very_many_stored_columns_with_several_outputs_and_a_shift():
    X, _ = LINEAR.data(70, 1_100)
    X[:, 777] = timestamps(70)
    y = several_targets(X, 5)
    options = {"alpha": 1e-3, "iters": 4, "scale": True}
    assert_same_fit(
        gdfast.linear.gradient_descent(np.asfortranarray(X), y, **options),
        gdfast.linear.gradient_descent(X, y, **options),
    )


@pytest.mark.parametrize("shape", [(230_003, 5), (4_099, 261)], ids=str)
def test_rows_beyond_the_cache_keep_their_targets_weights_and_places(shape):
    X, _ = LINEAR.data(*shape)
    y, weights = several_targets(X, 3), some_weights(len(X))
    assert_matches_reference(LINEAR, X, y, calls=ONE_PASS, sample_weight=weights)
    for labels in (y[:, 0] > 0, y.argmax(axis=1)):
        by_rows, by_columns = (
            gdfast.LogisticRegression().fit(each, labels) for each in (X, np.asfortranarray(X))
        )
        assert_close(by_rows.coef_, by_columns.coef_, 1e-3)
        assert_close(by_rows.predict_proba(X), by_rows.predict_proba(np.asfortranarray(X)))
        np.testing.assert_array_equal(by_rows.predict(X), by_rows.predict(np.asfortranarray(X)))


@pytest.mark.parametrize("layout", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("shape", [(37, 5), (9, 43), (35, 601)], ids=str)
def test_what_surrounds_a_view_is_never_read(model, layout, dtype, shape):
    X, y = model.data(*shape)
    surrounded = np.pad(X, 1, constant_values=np.nan).astype(dtype, layout)
    assert_matches_reference(model, surrounded[1:-1, 1:-1], y, TOLERANCE[dtype])


@pytest.mark.parametrize("dtype", WHOLE_TYPES)
@pytest.mark.parametrize("shape", [(300, 3), (70, 37), (21, 1_030)], ids=str)
@pytest.mark.parametrize("view", [np.array, np.asfortranarray, lambda X: X[::-1, ::-1]])
def test_whole_numbers_give_the_results_of_floats(dtype, shape, view):
    X = view(np.random.default_rng(0).integers(-2, 3, shape).astype(dtype))
    floats, y = X.astype(float), np.arange(len(X))
    w, b = some_point(X, y)
    assert_close(gdfast.linear.predict(X, w, b), floats @ w + b)
    assert_same_point(
        gdfast.linear.compute_gradient(X, y, w, b), gdfast.linear.compute_gradient(floats, y, w, b)
    )
    assert_close(*(gdfast.zscore_normalize_features(each)[0] for each in (X, floats)))
    fitted = gdfast.Ridge().fit(floats, y)
    assert_close(fitted.predict(X), fitted.predict(floats))


def test_every_int64_is_rounded_as_numpy_rounds_it():
    limits = np.iinfo(np.int64)
    x = np.random.default_rng(0).integers(limits.min, limits.max, 64 * 40) >> np.arange(2560) % 64
    x[:5] = limits.min, limits.max, -1, 2**53 + 1, -(2**32)
    np.testing.assert_array_equal(gdfast.linear.predict(x, 1.0, 0.0), x.astype(float))


def test_any_byte_but_zero_is_true():
    X = np.array([0, 255, 1, 2] * 5, np.uint8).view(bool)  # as Pillow's one-bit images are stored
    np.testing.assert_array_equal(gdfast.linear.predict(X, 1.0, 0.0), [0, 1, 1, 1] * 5)


@pytest.mark.parametrize("dtype", WHOLE_TYPES)
def test_one_pass_does_not_copy_whole_numbers(dtype):
    X, y, w = np.ones((20_000, 100), dtype), np.ones(20_000), np.ones(100)
    fitted = gdfast.Ridge().fit(X[:5], y[:5])
    assert peak_memory(lambda: gdfast.linear.compute_gradient(X, y, w, 0.0)) < X.size
    assert peak_memory(lambda: fitted.predict(X)) < X.size


@pytest.mark.parametrize("n_outputs", [1, 2, 3, 4, 7])
@pytest.mark.parametrize("shape", [(700, 9), (40, 3_000), (3, 20_000)], ids=str)
@pytest.mark.parametrize(("dtype", "index"), [(np.float64, np.int32), (np.float32, np.int64)])
def test_sparse_rows_of_any_length_with_several_outputs(n_outputs, shape, dtype, index):
    dense = LINEAR.sparse_data(*shape)[0].astype(dtype)
    X, y = scipy.sparse.csr_array(dense), several_targets(dense, n_outputs).squeeze()
    X.indices, X.indptr = X.indices.astype(index), X.indptr.astype(index)
    w, b = some_point(dense, y)
    assert_close(gdfast.linear.predict(X, w, b), dense.astype(float) @ w + b)
    assert_same_point(
        gdfast.linear.compute_gradient(X, y, w, b), gdfast.linear.compute_gradient(dense, y, w, b)
    )


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array, scipy.sparse.csr_matrix])
def test_long_passes_are_cut_into_views(form, monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(101, 2)) * (rng.random((101, 2)) < 0.6), rng.random(101)
    options = {"alpha": 0.1, "iters": 3, "sample_weight": y, "record_path": True}
    whole = logistic.gradient_descent(X, y, **options)

    monkeypatch.setattr(base, "MAX_CALL_WORK", 1000)  # more than the entries alone would need
    block = base.Block(form(X), None, None)
    values = [part.X.data if part.is_sparse else part.X for part in (block, *block.pass_pieces(1))]
    assert len(values) > 3
    assert all(np.shares_memory(piece, values[0]) for piece in values[1:])
    assert_same_fit(logistic.gradient_descent(form(X), y, **options), whole)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.int16, ">f8"])
@pytest.mark.parametrize("n_outputs", [1, 2, 3, 9])
def test_long_targets_are_read_in_any_layout(n_outputs, dtype):
    rng = np.random.default_rng(n_outputs)
    X, y = rng.normal(size=(515, 2)), rng.integers(-9, 9, (515, n_outputs)).astype(dtype)
    w = np.zeros((2, n_outputs))
    for targets in (y, y[::-1, ::-1], np.asfortranarray(y)):
        expected = -X.T @ targets / len(X)
        for features in (X, X.astype(object)):  # the direct call declines the second
            dw = gdfast.linear.compute_gradient(features, targets, w, 0)[0]
            assert_close(dw.reshape(w.shape), expected)


def test_a_cost_reads_integers_in_place_when_the_direct_call_declines():
    X, y = np.random.default_rng(0).integers(0, 9, (2000, 500)), np.ones(2000)
    w = np.ones(500, object)  # not plain

    def gradient():
        return gdfast.linear.compute_gradient(X, y, w, 0)[0]

    assert_close(gradient(), X.T @ (X.sum(axis=1) - y) / len(X))
    assert peak_memory(gradient) < X.nbytes / 10


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(101,), (101, 1), (1, 101), (23, 7)])
def test_large_arrays_are_converted_in_pieces(shape, order, monkeypatch):
    monkeypatch.setattr(arrays, "PIECE", 16)
    X = np.random.default_rng(0).integers(-(2**30), 2**30, shape).astype(">i4", order)
    converted = arrays.as_floats(X, "X")
    assert_close(converted, X, 0)
    assert converted.flags.fnc == X.flags.fnc

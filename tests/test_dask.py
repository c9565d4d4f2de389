"""Dask collections on the default scheduler give what the same rows give in memory."""

import pickle
from collections import Counter

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from support import (
    LINEAR,
    LOGISTIC,
    assert_close,
    assert_identical_fits,
    assert_same_fit,
    assert_same_point,
    ctrl_c_after,
    run_python,
    some_point,
    some_weights,
)

import gdfast
from gdfast._data import memory, partitioned
from gdfast._inputs import read
from gdfast._losses import SQUARED

UNEVEN = (0, 17, 1, 0, 30, 2, 0)


def chunked(array, rows=UNEVEN, columns=-1):
    return da.from_array(array, chunks=(rows, columns)[: array.ndim])


def of_unknown_size(array):
    return array[da.ones(len(array), dtype=bool, chunks=array.chunks[:1])]


def as_frame(array):
    return dd.from_pandas(pd.DataFrame(array) if array.ndim == 2 else pd.Series(array), 3)


def counted(array, loads, n_chunks=4):
    """A lazy array that notes each time a chunk is computed."""

    def load(index):
        loads[index] += 1
        return parts[index].copy()

    parts = np.array_split(array, n_chunks)
    return da.concatenate(
        [da.from_delayed(dask.delayed(load)(i), p.shape, p.dtype) for i, p in enumerate(parts)]
    )


FORMS = {
    "uneven and empty": lambda X, y: (chunked(X), chunked(y)),
    "one chunk": lambda X, y: (chunked(X, -1), chunked(y, -1)),
    "by columns too": lambda X, y: (chunked(X, 20, 2), chunked(y, 20)),
    "y cut elsewhere": lambda X, y: (chunked(X), chunked(y, (9, 0, 9, 32))),
    "y in memory": lambda X, y: (chunked(X), y.tolist()),
    "X in memory": lambda X, y: (X, as_frame(y)),
    "y as a column": lambda X, y: (chunked(X), chunked(y[:, None], 7)),
    "unknown sizes": lambda X, y: (of_unknown_size(chunked(X)), of_unknown_size(chunked(y, 8))),
    "frames": lambda X, y: (as_frame(X), as_frame(y)),
    "frame and array": lambda X, y: (as_frame(X), chunked(y, 11)),
    "csr": lambda X, y: (chunked(X).map_blocks(scipy.sparse.csr_matrix), chunked(y)),
    "coo by columns": lambda X, y: (chunked(X, 20, 2).map_blocks(scipy.sparse.coo_array), y),
    "dense and sparse": lambda X, y: (chunked(X).map_blocks(_sparse_if_short), chunked(y)),
}


def _sparse_if_short(chunk):
    return scipy.sparse.csr_array(chunk) if len(chunk) < 20 else chunk


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_results_of_memory(model, form):
    X, y = model.sparse_data(50, 5, density=0.6)
    (lazy_X, lazy_y), weights = FORMS[form](X, y), some_weights(50)
    w, b = some_point(X, y)
    fast = model.fast

    def both(function, *args, **options):
        lazy = function(lazy_X, lazy_y, w, b, *args, sample_weight=chunked(weights, 13), **options)
        return lazy, function(X, y, w, b, *args, sample_weight=weights, **options)

    assert_close(*both(fast.compute_cost, 2.0))
    assert_same_point(*both(fast.compute_gradient, 2.0))
    assert_same_fit(*both(fast.gradient_descent, 0.2, 6, lambda_=1.0, scale=True))
    assert_same_fit(*both(fast.stochastic_gradient_descent, 0.05, 2, order="cyclic"))
    assert_close(np.asarray(fast.predict(lazy_X, w, b)), fast.predict(X, w, b))


@given(st.data())
@settings(max_examples=25)
def test_any_chunks_give_the_run_of_memory(data):
    X, y = LINEAR.data(30, 3)
    cuts = st.lists(st.integers(0, 30), max_size=6).map(lambda c: np.diff([0, *sorted(c), 30]))
    lazy_X, lazy_y, weights = (
        chunked(array, tuple(data.draw(cuts).tolist())) for array in (X, y, some_weights(30))
    )
    if data.draw(st.booleans()):
        lazy_X = lazy_X.map_blocks(scipy.sparse.csr_array)
    options = {"alpha": gdfast.schedules.inverse_time(0.1, 0.1), "epochs": 2, "order": "cyclic"}
    options["batch_size"] = data.draw(st.integers(1, 35))
    descend = gdfast.linear.stochastic_gradient_descent
    assert_same_fit(
        descend(lazy_X, lazy_y, sample_weight=weights, **options),
        descend(X, y, sample_weight=some_weights(30), **options),
    )


def test_matrix_form_with_several_outputs_and_integer_data():
    rng = np.random.default_rng(0)
    X, Y = rng.integers(0, 4, (50, 3), np.int8), rng.normal(size=(50, 2))
    theta = gdfast.gradient_descent(chunked(X), chunked(Y, 9, 1))
    assert_close(theta, gdfast.gradient_descent(X, Y))
    predictions = gdfast.linear.predict(chunked(X), theta, 0.0)
    assert predictions.chunks == (UNEVEN, (2,))
    assert_close(predictions.compute(), X @ theta)


def test_one_flat_feature():
    X, y = LINEAR.data(50, 1)
    for x in (chunked(X[:, 0]), as_frame(X[:, 0])):
        fit = gdfast.linear.gradient_descent(x, chunked(y), alpha=0.1, iters=5)
        assert_same_fit(fit, gdfast.linear.gradient_descent(X[:, 0], y, alpha=0.1, iters=5))


@pytest.mark.parametrize("lazy", [chunked, as_frame])
def test_z_scores_and_the_sigmoid_are_lazy(lazy):
    X, _ = LINEAR.raw_data(50)
    scaled, *moments = gdfast.zscore_normalize_features(lazy(X))
    expected, *expected_moments = gdfast.zscore_normalize_features(X)
    np.testing.assert_allclose(moments, expected_moments, rtol=1e-9)
    assert_close(scaled.compute(), expected, 1e-9)
    assert_close(gdfast.sigmoid(lazy(expected)).compute(), expit(expected))


def test_predict_computes_nothing_and_keeps_the_model_it_was_given():
    (X, _), loads, w = LINEAR.data(), Counter(), np.ones(3)
    probabilities = gdfast.logistic.predict_proba(counted(X, loads), w, 0.5)
    w[:] = 0
    assert not loads
    assert_close(probabilities.compute(), expit(X.sum(axis=1) + 0.5))
    with pytest.raises(ValueError, match=r"w must have shape \(3,\)"):
        gdfast.linear.predict(chunked(X), [1, 2], 0.0)


@pytest.mark.parametrize("lazy", [lambda X: X, of_unknown_size], ids=["known", "unknown"])
def test_a_lazy_graph_is_computed_once_if_it_fits(lazy):
    (X, _), loads = LOGISTIC.data(), Counter()
    X = lazy(counted(X, loads))
    gdfast.logistic.gradient_descent(X, X[:, 0] > 0, alpha=0.1, iters=5)
    assert loads == dict.fromkeys(range(4), 1)


@pytest.mark.parametrize("name", ["gradient_descent", "stochastic_gradient_descent"])
def test_what_does_not_fit_is_computed_again(monkeypatch, name):
    (X, y), loads = LOGISTIC.data(4000, 10), Counter()
    descend = getattr(gdfast.logistic, name)
    expected = descend(chunked(X, 1000), y, None, None, 0.1, 3)
    monkeypatch.setattr(memory, "allowance", lambda: 200_000)
    assert_identical_fits(descend(counted(X, loads), y, None, None, 0.1, 3), expected)
    assert [count > 1 for count in sorted(loads.values())] == [False, False, True, True]


def test_a_parquet_table_that_is_filtered_and_shuffled(tmp_path):
    X, y = LINEAR.data(200)
    table = pd.DataFrame(X, columns=list("abc")).assign(y=y, key=np.arange(200) % 7)
    dd.from_pandas(table, 5).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path).query("a > 0").shuffle("key")
    fit = gdfast.linear.gradient_descent(lazy[list("abc")], lazy["y"], alpha=0.2, iters=50)
    kept = X[:, 0] > 0
    assert_same_fit(fit, gdfast.linear.gradient_descent(X[kept], y[kept], alpha=0.2, iters=50))


def test_sums_have_the_same_bits_by_any_route(monkeypatch):
    X, y = LOGISTIC.data(600)

    def descend(**options):
        return gdfast.logistic.gradient_descent(chunked(X, 2), y, alpha=0.3, iters=2, **options)

    expected = descend()
    assert_same_fit(expected, gdfast.logistic.gradient_descent(X, y, alpha=0.3, iters=2))
    assert_identical_fits(descend(n_threads=3), expected)
    monkeypatch.setattr(partitioned, "MAX_GATHERED_BYTES", 1)
    with dask.config.set(scheduler="synchronous"):
        assert_identical_fits(descend(), expected)


def test_an_epoch_visits_every_block_once_in_an_order_drawn_from_the_seed():
    X, y = LINEAR.data(40)
    data = read(chunked(X, 4), y, None, SQUARED)
    orders = [data.carry(lambda b, seen: [*seen, b.first_row], [], s) for s in (None, 1, -2, 1)]
    assert all(sorted(order) == orders[0] == list(range(0, 40, 4)) for order in orders)
    assert orders[0] != orders[1] == orders[3] != orders[2]


def test_a_transform_updates_the_attributes_and_spares_the_original():
    X, y = LINEAR.data(40)
    data = read(chunked(X, 10), y, np.full(40, 2.0), SQUARED)
    halved = data.transform(lambda block, step: block.rows(slice(0, None, step)), 2)
    assert (halved.n_rows, halved.total_weight, halved.n_entries) == (20, 40, 60)
    assert data.map(lambda block: block.n_rows) == [10] * 4


def test_an_overflow_is_a_divergence_error():
    X, y = LOGISTIC.data()
    with pytest.raises(gdfast.DivergenceError, match="try alpha="):
        gdfast.linear.gradient_descent(chunked(X), y, alpha=1e100, iters=5)


@pytest.mark.parametrize("lazy", [chunked, as_frame, lambda array: chunked(array, 2)])
@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("X", np.nan, "X contains NaN .* at row 33, column 0"),
        ("y", np.inf, "y contains infinity at row 33"),
        ("y", 2, r"y must lie in \[0, 1\]"),
        ("sample_weight", -1, "negative value -1.0 at row 33"),
    ],
)
def test_the_first_bad_value_is_located(lazy, name, value, message):
    X, y = LOGISTIC.data()
    arguments = {"X": X, "y": y, "sample_weight": np.ones(50)}
    arguments[name][[33, 49]] = value
    with pytest.raises(ValueError, match=message):
        gdfast.logistic.gradient_descent(
            **{name: lazy(array) for name, array in arguments.items()}, alpha=0.1, iters=2
        )


def test_lazy_predictions_locate_a_bad_value():
    X = np.ones((50, 2))
    X[20, 1] = np.inf
    with pytest.raises(ValueError, match=r"row 20, column 1$"):
        gdfast.linear.predict(chunked(X), [1, 1], 0.0).compute()
    with pytest.raises(ValueError, match=r"row 3, column 1 \(in chunk 1\)"):
        gdfast.linear.predict(as_frame(X), [1, 1], 0.0).compute()


ONES = da.ones((6, 2), chunks=(3, 2))


@pytest.mark.parametrize(
    ("X", "y", "weights", "message"),
    [
        (ONES, np.ones(5), None, "X has 6 rows, but y has 5"),
        (ONES, of_unknown_size(ONES[:4, 0]), None, "X has 6 rows, but y has 4"),
        (ONES, np.ones(6), da.ones(7), "X has 6 rows, but sample_weight has 7"),
        (ONES, np.ones(6), da.zeros(6), "must not be all zero"),
        (ONES, None, None, "y must have shape"),
        (ONES[ONES[:, 0] < 0], [], None, "X has no rows"),
        (ONES[:, :, None], np.ones(6), None, r"X must have shape .* \(6, 2, 1\)"),
        (ONES.astype(str), np.ones(6), None, "X must hold real numbers"),
        (ONES.map_blocks(lambda chunk: chunk[1:]), np.ones(6), None, "but Dask expects 3"),
        (dask.delayed(np.ones)((6, 2)), np.ones(6), None, "X must be a Dask array or frame"),
    ],
)
def test_bad_shapes_and_types(X, y, weights, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gdfast.linear.compute_cost(X, y, [1, 1], 0.0, sample_weight=weights)


def test_ctrl_c_stops_a_fit():
    X, y = LOGISTIC.data()
    with ctrl_c_after(0.2), pytest.raises(KeyboardInterrupt):
        gdfast.logistic.gradient_descent(chunked(X), y, alpha=0.1, iters=10**6)


def test_a_fit_holds_nothing_of_dask():
    X, y = LINEAR.data()
    fit = gdfast.linear.gradient_descent(chunked(X), y, alpha=0.1, iters=2)
    assert b"dask" not in pickle.dumps(fit)


def test_dask_is_not_imported_without_need():
    script = """
        import sys, gdfast
        gdfast.linear.predict([[1.0]], *gdfast.linear.gradient_descent([[1]], [1], None, 0, 1, 1))
        print("dask" in sys.modules)
    """
    assert run_python(script) == "False"

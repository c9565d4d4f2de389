"""Every ordinary form of dense input gives the result of clean float64 input."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import (
    CALLS,
    LINEAR,
    LOGISTIC,
    assert_close,
    assert_identical_fits,
    assert_matches_reference,
    assert_same_fit,
    assert_same_point,
    descend,
    some_point,
    some_weights,
)

import gdfast
from gdfast import reference


def as_pandas(array, dtype=None):
    labels = np.arange(len(array))[::-1]  # rows go by position, not by label
    return (pd.DataFrame if array.ndim == 2 else pd.Series)(array, index=labels, dtype=dtype)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), offset=1).reshape(array.shape)


def record_field(array):
    """A view whose strides are no multiple of its item size."""
    records = np.zeros(array.shape, dtype=[("value", "f8"), ("flag", "i1")])
    records["value"] = array
    return records["value"]


FORMS = {
    "list": lambda a: a.tolist(),
    "tuple": lambda a: tuple(map(tuple, a) if a.ndim == 2 else a),
    "pandas": as_pandas,
    "pandas_nullable": lambda a: as_pandas(a, "Float64"),
    "polars": lambda a: pl.DataFrame(a, orient="row") if a.ndim == 2 else pl.Series(a),
    "pickled": lambda a: pickle.loads(pickle.dumps(a)),
    "object": lambda a: a.astype(object),
    "big_endian": lambda a: a.astype(">f8"),
    "long_double": lambda a: a.astype(np.longdouble),
    "strided_rows": lambda a: a.repeat(2, axis=0)[::2],
    "strided_columns": lambda a: a.repeat(3, axis=-1)[..., ::3],
    "slice_of_f_order": lambda a: np.asfortranarray(np.concatenate([a, a]))[: len(a)],
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "unaligned": unaligned,
    "record_field": record_field,
    "read_only": lambda a: np.broadcast_to(a, a.shape),
    "masked_without_gaps": lambda a: np.ma.masked_array(a, mask=False),
}


@pytest.mark.parametrize("name", FORMS)
def test_form_of_every_argument(model, name):
    form = FORMS[name]
    X, y = model.data(21, 5)
    assert_matches_reference(model, form(X), form(y), clean=(X, y))
    assert_close(gdfast.gradient_descent(form(X), form(y)), reference.gradient_descent(X, y))

    (w, b), weights = some_point(X, y), some_weights(21)
    assert_same_point(
        model.fast.compute_gradient(X, y, form(w), b, sample_weight=form(weights)),
        model.reference.compute_gradient(X, y, w, b, sample_weight=weights),
    )


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
@pytest.mark.parametrize("n_rows", [20, 400])
def test_frame_of_mixed_types(model, frame, n_rows):
    X, y = model.data(n_rows, 3)
    columns = {"real": X[:, 0], "count": (3 * X[:, 1]).astype(np.int8), "flag": X[:, 2] > 0}
    clean = np.column_stack(list(columns.values()))
    assert_matches_reference(model, frame(columns), y, clean=(clean, y))


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8, ">i4", np.uint64, np.float16])
def test_small_whole_numbers_in_any_type(model, dtype):
    X, y = model.data()
    assert_matches_reference(model, (X > 0).astype(dtype), (y > 0).astype(dtype))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.int32, np.int64])
def test_integers_at_the_top_of_their_range_neither_overflow_nor_round(dtype):
    top = np.iinfo(dtype).max
    X = np.random.default_rng(0).integers(top // 2, top, (40, 3), dtype=dtype)
    y = X[::-1, 0]
    options = {"alpha": 0.1 / float(top) ** 2, "iters": 50}
    assert_same_fit(
        gdfast.linear.gradient_descent(X, y, [1, -1, 1], 0, **options),
        reference.linear.gradient_descent(X, y, [1, -1, 1], 0, **options),
    )


def test_columns_for_y_and_w_count_as_vectors(model):
    X, y = model.data()
    w, b = some_point(X, y)
    assert_matches_reference(model, X, y[:, None], clean=(X, y))
    assert_close(model.fast.predict(X, w[:, None], b), model.reference.predict(X, w, b))
    assert_close(
        model.fast.compute_cost(X, y, w[:, None], b), model.reference.compute_cost(X, y, w, b)
    )


def test_vector_for_x_is_one_feature(model):
    X, y = model.data(50, 1)
    assert_matches_reference(model, X[:, 0], y)


def test_soft_labels():
    X, _ = LOGISTIC.data()
    assert_matches_reference(LOGISTIC, X, np.linspace(0, 1, 50))


def test_constant_zero_and_duplicate_columns(model):
    X, y = model.data()
    assert_matches_reference(model, np.column_stack([X, X[:, 0], 0 * y, 0 * y + 0.5]), y)


def test_one_row_broadcast_to_many(model):
    X, y = model.data()
    assert_matches_reference(model, np.broadcast_to(X[0], X.shape), y)


def test_numpy_scalars_as_settings(model, method):
    X, y = model.data()
    settings = {"alpha": np.float32(0.125), "count": np.int8(3), "lambda_": np.int64(2)}
    assert_identical_fits(
        descend(model.fast, method, X, y, **settings),
        descend(model.fast, method, X, y, alpha=0.125, count=3, lambda_=2.0),
    )


@pytest.mark.parametrize("call", CALLS)
def test_inputs_are_never_modified(call):
    X, y = LINEAR.data()
    y = np.column_stack([y, -y])
    inputs = [X, y, *some_point(X, y), some_weights(50)]
    originals = [array.copy() for array in inputs]
    CALLS[call](gdfast.linear, *inputs[:4], sample_weight=inputs[4])
    assert all(map(np.array_equal, inputs, originals))

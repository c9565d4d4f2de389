"""Sparse input gives the dense result, intercept included, and is never made dense."""

import numpy as np
import pytest
import scipy.sparse as sp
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
    timestamps,
)

import gdfast
from gdfast import reference, schedules

each_dtype = pytest.mark.parametrize("dtype", [np.float64, np.float32])
each_index_type = pytest.mark.parametrize("index_type", [np.int32, np.int64])


def csr(X, dtype=np.float64, index_type=np.int32):
    matrix = sp.csr_array(X, dtype=dtype)
    matrix.indices, matrix.indptr = (a.astype(index_type) for a in (matrix.indices, matrix.indptr))
    return matrix


def unsorted_with_duplicates(X):
    """Each row's entries backwards, then forwards, at half their value."""
    columns = [np.r_[np.flatnonzero(row)[::-1], np.flatnonzero(row)] for row in X]
    data = np.concatenate([row[used] / 2 for row, used in zip(X, columns, strict=True)])
    indptr = np.cumsum([0, *map(len, columns)])
    return sp.csr_array((data, np.concatenate(columns), indptr), shape=X.shape)


def with_stored_zeros(X):
    matrix = sp.csr_array(np.ones_like(X))
    matrix.data[:] = X.ravel()
    return matrix


def with_read_only_strided_arrays(X):
    matrix = sp.csr_array(X)
    for name in ["data", "indices", "indptr"]:
        array = getattr(matrix, name).repeat(2)[::2]
        array.flags.writeable = False
        setattr(matrix, name, array)
    return matrix


FORMS = [
    *(sp.csr_array, sp.csc_array, sp.coo_array, sp.csr_matrix, sp.csc_matrix, sp.coo_matrix),
    *(sp.lil_array, sp.dok_array, sp.bsr_array),
    *(unsorted_with_duplicates, with_stored_zeros, with_read_only_strided_arrays),
]


@pytest.mark.parametrize("form", FORMS)
def test_every_form(model, form):
    X, y = model.sparse_data()
    X[[0, 30, -1]] = X[:, [0, -1]] = 0
    assert_matches_reference(model, form(X), y, clean=(X, y), lambda_=0.5)
    assert_close(gdfast.gradient_descent(form(X), y), reference.gradient_descent(X, y))


@each_dtype
@each_index_type
@pytest.mark.usefixtures("simd_level")
def test_every_build_and_row_length(model, dtype, index_type):
    X, y = model.data(67, 66)
    X = csr(np.tril(X, -1), dtype, index_type)
    options = {"lambda_": 1.5, "sample_weight": some_weights(67)}
    assert_matches_reference(model, X, y, TOLERANCE[dtype])
    assert_matches_reference(model, X, y, TOLERANCE[dtype], **options)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64])
def test_indicator_entries(model, dtype):
    X, y = model.sparse_data()
    assert_matches_reference(model, csr(X > 0, dtype), y)


def test_no_entries_at_all(model):
    assert_matches_reference(model, sp.csr_array((50, 3)), model.data()[1], lambda_=1.0)


def test_several_outputs():
    X, y = LINEAR.sparse_data()
    assert_matches_reference(LINEAR, csr(X), np.column_stack([y, y**2, -y]), lambda_=1.0)


@pytest.mark.parametrize("batch_size", [1, 5])
@pytest.mark.parametrize(
    ("alpha", "lambda_"),
    [(0.125, 2048 * 4), (0.125, 2048 * 8), (0.125, 2048 * 10), (schedules.cosine(0.2, 300), 2048)],
    ids=["halves_w", "zeroes_w", "flips_w", "scheduled"],
)
def test_lazy_penalty_survives_strong_shrinkage(model, batch_size, alpha, lambda_):
    X, y = model.sparse_data(2048, 12)
    options = {"alpha": alpha, "epochs": 1, "lambda_": lambda_, "batch_size": batch_size}
    assert_same_fit(
        model.fast.stochastic_gradient_descent(csr(X), y, **options),
        model.reference.stochastic_gradient_descent(X, y, **options),
    )


@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_array, unsorted_with_duplicates])
@pytest.mark.parametrize(
    "options",
    [{}, {"lambda_": 0.5, "sample_weight": some_weights(60)}, {"fit_intercept": False}],
    ids=["plain", "weighted_and_penalised", "no_intercept"],
)
@pytest.mark.parametrize("run", [{"iters": 40}, {"epochs": 3}, {"epochs": 3, "batch_size": 7}])
def test_scale(model, form, options, run):
    X, y = model.sparse_data()
    X = np.column_stack([X * np.geomspace(1, 1e3, 12), 1e3 + y, np.full(60, 0.1), np.zeros(60)])
    name = "gradient_descent" if "iters" in run else "stochastic_gradient_descent"
    assert_same_fit(
        getattr(model.fast, name)(form(X), y, alpha=0.01, scale=True, **run, **options),
        getattr(model.reference, name)(X, y, alpha=0.01, scale=True, **run, **options),
    )


def test_scale_keeps_the_digits_of_a_timestamp_column(model, method):
    X, y = model.sparse_data()
    X[:, 3] = timestamps(60)
    options = {"alpha": 0.01, "count": 40, "scale": True}
    assert_same_fit(
        descend(model.fast, method, csr(X), y, **options),
        descend(model.reference, method, X, y, **options),
        1e-9,  # the column's mean is itself known only to 1e-10 of its spread
    )


def test_callers_matrix_is_not_tidied_in_place(model, method):
    X, y = model.sparse_data()
    matrix, untouched = unsorted_with_duplicates(X), unsorted_with_duplicates(X)
    descend(model.fast, method, matrix, y, alpha=0.01, count=2, scale=True)
    for name in ["data", "indices", "indptr"]:
        assert np.array_equal(getattr(matrix, name), getattr(untouched, name))


@pytest.fixture(scope="module")
def large_problem(model):
    return model.sparse_data(10_000, 300, density=0.4)


def test_large_data_on_any_number_of_threads(model, large_problem):
    X, y = large_problem
    matrix = csr(X)
    assert_matches_reference(model, matrix, y, clean=(X, y), calls=["gradient", "short_batch"])
    for name in ["short_batch", "stochastic", "mini_batch"]:
        arguments = model.fast, matrix, y, *some_point(X, y)
        serial = CALLS[name](*arguments, n_threads=1)
        for n_threads in [2, 3]:
            assert_identical_fits(CALLS[name](*arguments, n_threads=n_threads), serial)


@each_dtype
@each_index_type
def test_csr_arrays_are_not_copied(model, large_problem, dtype, index_type):
    X, y = large_problem
    X = csr(X, dtype, index_type)
    arguments = model.fast, X, y, *some_point(X, y)
    peaks = {name: peak_memory(lambda c=call: c(*arguments)) for name, call in CALLS.items()}
    assert [name for name, peak in peaks.items() if peak > 3 * X.nnz] == []


@pytest.mark.parametrize("options", [{"lambda_": 1.0}, {"scale": True}], ids=str)
def test_a_million_columns_need_memory_for_vectors_only(model, method, options):
    X, y = model.sparse_data(1000, 50, density=0.1)
    used = csr(X)
    wide = sp.csr_array((used.data, used.indices * 20_000, used.indptr), shape=(1000, 10**6))
    options = {"alpha": 0.001, "count": 2, **options}
    fits = []
    peak = peak_memory(lambda: fits.append(descend(model.fast, method, wide, y, **options)))
    assert peak < 30 * fits[0].w.nbytes
    assert_close(fits[0].w[::20_000], descend(model.reference, method, X, y, **options).w)
    assert np.count_nonzero(fits[0].w) == 50

"""The Gram matrix, its Cholesky factor and the triangular solves, against NumPy."""

from importlib import import_module

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from gdfast import _kernels
from gdfast._data import Block, Frame


def unsorted(X):
    reverse = sparse.csr_array(X[:, ::-1])
    return sparse.csr_array((reverse.data, X.shape[1] - 1 - reverse.indices, reverse.indptr))


LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda X: X.astype(np.float32),
    lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    sparse.csr_array,
    unsorted,
]


@pytest.fixture(scope="module", params=_kernels.supported_levels())
def kernels(request):
    return import_module(f"_gdfast.{request.param}")


@settings(max_examples=100)
@given(
    st.integers(1, 600),
    st.integers(1, 150),
    st.integers(1, 14),
    st.sampled_from(LAYOUTS),
    st.data(),
)
def test_gram_matrix(kernels, m, n, k, layout, data):
    rng = np.random.default_rng([m, n, k])
    X, y = rng.integers(1, 9, (m, n)) / 4, rng.normal(size=(k, m))
    weights, shift, offset = (
        rng.random(size) if data.draw(st.booleans()) else None for size in (m, n, n)
    )
    table = kernels.Table(layout(X), y, weights, shift, None, offset)
    moved = X - sum(part for part in (shift, offset) if part is not None)

    def products(columns):
        return columns.T * (1 if weights is None else weights) @ columns

    expected = products(np.column_stack((moved, np.ones(m))))
    assert_allclose(kernels.gram(table, 1), expected, rtol=0, atol=1e-13 * m)

    columns = np.column_stack((X, y.T))
    mean = np.average(columns, axis=0, weights=weights)
    heaviest = columns[0 if weights is None else weights.argmax()]
    about_mean, bulk = products(columns - mean), products(columns - heaviest).diagonal()
    wanted = heaviest, mean - heaviest, np.triu(about_mean[:n]), about_mean.diagonal(), bulk
    table = kernels.Table(layout(X), y, weights, None, None, None)
    for part, expected in zip(kernels.cross_products(table, None, 2), wanted, strict=True):
        assert_allclose(part, expected, rtol=0, atol=1e-13 * m)


@pytest.mark.parametrize("layout", [sparse.csr_array, unsorted])
@pytest.mark.parametrize("density", [0.03, 0.2, 0.5])
def test_gram_matrix_of_short_and_long_sparse_rows(kernels, layout, density):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 45)) * (rng.random((300, 45)) < density), rng.random(300)
    X[:, [0, -1]] += np.eye(300, 2)
    A = np.column_stack((X, np.ones(300)))
    table = kernels.Table(layout(X), None, weights, None, None, None)
    assert_allclose(kernels.gram(table, 2), A.T * weights @ A, rtol=0, atol=1e-12)


def test_only_full_sparse_columns_are_shifted(kernels):
    X = sparse.csr_array([[0.0, 0, 0, 0], [1, 2, 3, 0], [4, 5, 0, 6], [0, 7, 8, 9]])
    table = kernels.Table(X, np.ones((1, 4)), np.array([0.0, 1, 2, 1]), None, None, None)
    assert kernels.cross_products(table, None, 1)[0].tolist() == [0, 5, 0, 0, 1]


def test_long_gram_matrix_is_the_same_on_any_number_of_threads():
    X = np.random.default_rng(0).normal(size=(9001, 310))
    table = Block(X, None, None).table(Frame())
    matrix = _kernels.active.gram(table, 1)
    assert_allclose(matrix[:-1, :-1], X.T @ X, rtol=0, atol=1e-9)
    assert_array_equal(_kernels.active.gram(table, 3), matrix)


@pytest.mark.parametrize(("n", "rank"), [(1, 1), (3, 0), (7, 4), (49, 49), (130, 96), (251, 251)])
def test_cholesky_finds_the_rank_and_solves(kernels, n, rank):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(2 * n, rank)) @ rng.normal(size=(rank + n, rank + n))[:rank, :n]
    matrix = X.T @ np.column_stack((X, rng.normal(size=(2 * n, 5))))
    floors = 1e-10 * matrix.diagonal()
    rows, pivots, margin = kernels.pivoted_cholesky(matrix, floors, 1)

    assert len(set(pivots)) == len(rows) == rank
    assert margin == pytest.approx(
        min(rows[:, pivots].diagonal() ** 2 / floors[pivots], default=np.inf)
    )
    assert not np.tril(rows[:, pivots], -1).any()
    assert_allclose(rows[:, :n].T @ rows, matrix, rtol=0, atol=1e-11 * n * n)
    assert_array_equal(kernels.pivoted_cholesky(matrix, floors, 3)[0], rows)

    sides = rng.normal(size=(2, rank))
    assert_allclose(kernels.substitute_back(rows, pivots, sides, n) @ rows[:, :n].T, sides)
    assert_allclose(kernels.substitute_forward(rows, pivots, sides @ rows[:, :n]), sides)


@pytest.mark.parametrize("n", [1, 7, 300])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sparse_gram_times_vectors(n, dtype):
    rng = np.random.default_rng(n)
    X = (rng.normal(size=(3000, n)) * (rng.random((3000, n)) < 0.2)).astype(dtype)
    weights, offset, vectors = rng.random(3000), rng.random(n), rng.normal(size=(2, n + 1))
    A = np.column_stack((X - offset, np.ones(3000)))
    table = Block(sparse.csr_array(X), None, weights).table(Frame(offset=offset))
    images = _kernels.active.SparseGram(table, 2, 1)(vectors)
    assert_allclose(images, (vectors @ A.T * weights) @ A, atol=1e-12 * np.abs(images).max())
    assert_array_equal(_kernels.active.SparseGram(table, 2, 3)(vectors), images)

"""Linear runs with no learning rate: each route to the minimum, on awkward data."""

import json
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from support import (
    DATA,
    LINEAR,
    assert_at_minimum,
    assert_close,
    assert_identical_fits,
    load_dataset,
    needs_data,
    optimal_cost,
    peak_memory,
    some_weights,
    timestamps,
)

from gdfast import linear
from gdfast._data import Block
from gdfast._solvers import least_squares


@pytest.fixture(params=["columns", "rows", "conjugate", "conjugate, then direct"])
def route(request, monkeypatch):
    """Send any data down one route."""
    monkeypatch.setattr(least_squares, "is_wide", lambda _: request.param == "rows")
    monkeypatch.setattr(least_squares, "TINY", 0)
    monkeypatch.setattr(least_squares, "NEARLY_SQUARE", -np.inf)
    if "conjugate" in request.param:
        monkeypatch.setattr(least_squares, "is_direct", lambda *_: False)
        budget = 1 if "direct" in request.param else 10**6
        monkeypatch.setattr(least_squares, "_direct_passes", lambda _: budget)


def shortest(X, y):
    return np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), 1e-11)[0]


@pytest.mark.usefixtures("route")
class TestEveryRoute:
    @pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
    @pytest.mark.parametrize("lambda_", [0.0, 3.0])
    @pytest.mark.parametrize("fit_intercept", [True, False])
    def test_raw_weighted_data(self, layout, lambda_, fit_intercept):
        X, y = LINEAR.raw_data(80)
        options = {
            "lambda_": lambda_,
            "sample_weight": some_weights(80),
            "fit_intercept": fit_intercept,
        }
        assert_at_minimum(
            LINEAR, linear.gradient_descent(layout(X), y, **options), X, y, 1e-8, **options
        )

    def test_outputs_of_any_size_from_any_start_with_b_held(self):
        X, y = LINEAR.data(40, 4)
        y, b = np.column_stack((y, 1e-9 * y**2)), np.array([2.0, -1e-9])
        w = np.ones((4, 2)) * b
        fit = linear.gradient_descent(X, y, w, b, fit_intercept=False)
        assert fit.b.tolist() == b.tolist()
        assert fit.initial_cost == pytest.approx(linear.compute_cost(X, y, w, b), rel=1e-12)
        np.testing.assert_allclose(fit.w, np.linalg.lstsq(X, y - b, None)[0], 1e-8)

    @pytest.mark.parametrize("shape", [(1, 1), (1, 5), (2, 9), (12, 40), (50, 8)])
    def test_the_shortest_of_many_minimisers(self, shape):
        X, y = LINEAR.data(*shape)
        X = np.column_stack((X, 3 * X[:, 0], np.zeros(len(X)), np.full(len(X), 0.1)))
        X, y = np.vstack((X, X[:1])), np.append(y, y[0] + 1)
        fit = linear.gradient_descent(X, y)
        assert fit.status == "converged"
        assert_close(fit.w, shortest(X, y), 1e-7, floor=1)

    @pytest.mark.parametrize("y_of", [lambda X: X @ [1, -2, 3] + 4, lambda X: 0 * X[:, 0] + 0.1])
    def test_a_perfect_fit(self, y_of):
        X, _ = LINEAR.data(30, 3)
        fit = linear.gradient_descent(X, y_of(X), np.ones(3))
        assert fit.status == "converged"
        assert 0 <= fit.cost < 1e-19
        assert_close(linear.predict(X, *fit), y_of(X), 1e-8)

    def test_a_huge_mean_in_y(self):
        X, y = LINEAR.data(60, 3)
        y = np.round(1000 * y)
        assert_close(linear.gradient_descent(X, y + 2.0**50).w, shortest(X, y), 1e-8)

    @pytest.mark.parametrize("iters", [0, 1, 30])
    def test_a_passed_count_runs_in_full(self, iters):
        X, y = LINEAR.data(30, 5)
        seen = []
        fit = linear.gradient_descent(X, y, iters=iters, record_path=True, callback=seen.append)
        assert (fit.status, fit.n_iter, len(seen)) == ("max_iter", iters, iters)
        costs = [
            linear.compute_cost(X, y, w, b) for w, b in zip(fit.path.w, fit.path.b, strict=True)
        ]
        assert_close(np.append(fit.initial_cost, fit.history), costs)
        assert linear.gradient_descent(X, y, iters=30, tol=1e-3).status == "converged"

    def test_units_change_nothing(self):
        X, y = LINEAR.data(40, 12)
        fit, scaled = linear.gradient_descent(X, y), linear.gradient_descent(X * 2.0**30, y / 2**20)
        assert scaled.n_iter == fit.n_iter
        assert_close(scaled.w * 2.0**50, fit.w)

    @pytest.mark.parametrize(("bad", "name"), [(np.nan, "NaN"), (np.inf, "infinity")])
    def test_a_bad_value_is_located(self, bad, name):
        X, y = LINEAR.data(20, 3)
        with pytest.raises(ValueError, match=f"y contains {name}.* row 0"):
            linear.gradient_descent(X, np.append(bad, y[1:]))
        X[7, 2] = bad
        with pytest.raises(ValueError, match=f"X contains {name}.* row 7, column 2"):
            linear.gradient_descent(X, y)

    @pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
    def test_values_whose_squares_underflow(self, layout):
        X, y = LINEAR.data(40, 3)
        tiny = layout(X * [1, 1e-170, 1])
        with pytest.raises(ValueError, match="column 1 of X is too small"):
            linear.gradient_descent(tiny, y)
        with pytest.raises(ValueError, match="y is too small"):
            linear.gradient_descent(layout(X), y * 1e-170)
        without = linear.gradient_descent(X[:, ::2], y, lambda_=1.0)
        assert linear.gradient_descent(tiny, y, lambda_=1.0).cost == pytest.approx(without.cost)
        assert linear.gradient_descent(layout(X), 0 * y).cost == 0

    @pytest.mark.parametrize("fill", [999_999_999, 1e14, 1e20, 1e37])
    @pytest.mark.parametrize("partner", ["columns", "y", "indicator"])
    @pytest.mark.parametrize("row", [0, 5])
    def test_a_fill_value_that_another_column_shares(self, fill, partner, row):
        X, y = LINEAR.data(40, 3)
        X = np.column_stack((X, (np.arange(40) == row) * (partner == "indicator")))
        X[row, : 3 if partner == "columns" else 1] = fill
        y[row] = 2 * fill if partner == "y" else y[row]
        if fill > 1e12:
            with pytest.raises(ValueError, match="column 0 of X has values so far beyond"):
                linear.gradient_descent(X, y)
        else:
            reached = linear.compute_cost(X, y, *linear.gradient_descent(X, y))
            assert reached == pytest.approx(exact_least_cost(X, y, 0), rel=1e-7)

    @pytest.mark.parametrize("fill", [1e15, 1e37])
    def test_a_lone_fill_value_under_a_penalty(self, fill):
        X, y = LINEAR.data(40, 3)
        X[5, 0] = fill
        fit = linear.gradient_descent(X, y, lambda_=1.0)
        least = optimal_cost(LINEAR, np.delete(X[:, 1:], 5, 0), np.delete(y, 5), 1.0) * 39 / 40
        assert_at_minimum(LINEAR, fit, X, y, 1e-8, least, lambda_=1.0)


@pytest.mark.parametrize("fill", [1e15, 1e37])
@pytest.mark.parametrize("row", [0, 5])
def test_a_fill_value_in_one_column_is_fitted(fill, row):
    X, y = LINEAR.data(40, 3)
    X[row, 0] = fill
    reached = linear.compute_cost(X, y, *linear.gradient_descent(X, y))
    assert reached == pytest.approx(exact_least_cost(X, y, 0), rel=1e-10)


def test_wide_rows_beyond_float64_are_refused():
    X, y = LINEAR.data(20, 100)
    with pytest.raises(ValueError, match="of X is too small"):
        linear.gradient_descent(X * 1e-170, y)
    X[3] = 1e20
    for fit_intercept in (True, False):
        with pytest.raises(ValueError, match="so far beyond"):
            linear.gradient_descent(X, y, fit_intercept=fit_intercept)


def test_the_shortest_weights_of_many_categories():
    rng = np.random.default_rng(0)
    columns = ([0, 5, 55] + [5, 50, 1200] * rng.random((9000, 3)) ** 2).astype(int)
    X = sparse.csr_array((np.ones(27000), columns.ravel(), np.arange(0, 27001, 3)))
    y = X @ rng.normal(size=X.shape[1]) + rng.normal(size=9000)
    fit, exact = linear.gradient_descent(X, y), linear.gradient_descent(X.toarray(), y)
    assert 1 < fit.n_iter < 200
    assert fit.cost == pytest.approx(exact.cost, rel=1e-10)
    assert_close(fit.w, exact.w, 1e-4)


def test_a_slow_trial_gives_way_early():
    X, y = LINEAR.data(1400, 1100)
    X = np.cumsum(X, axis=1)
    fit = linear.gradient_descent(X, y, lambda_=1.0)
    assert 1 < fit.n_iter < 30
    assert np.abs(linear.compute_gradient(X, y, *fit, 1.0)[0]).max() < 1e-9


def exact_least_cost(X, y, lambda_):
    """By Gaussian elimination in rational numbers."""
    rows = np.vectorize(Fraction, otypes=[object])(np.column_stack((np.ones(len(X)), X, y)))
    matrix = rows.T @ rows
    for j in range(len(matrix) - 1):
        matrix[j, j] += Fraction(lambda_) * (j > 0)
        if matrix[j, j]:
            matrix = matrix - np.outer(matrix[:, j], matrix[j]) / matrix[j, j]
    return float(matrix[-1, -1]) / (2 * len(X))


@settings(max_examples=120)
@given(st.integers(1, 25), st.integers(1, 7), st.sampled_from([0, 1e-3, 9]), st.integers(0, 10**6))
def test_against_exact_arithmetic(m, n, lambda_, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(-99, 99, (m, n)) * (rng.random((m, n)) < 0.8) * 1.0
    X[:, -1] = X[:, :-1] @ rng.integers(-2, 3, n - 1) + X[:, -1] * rng.choice([0, 2.0**-16, 1])
    X = (X + rng.choice([0, 0, 2**10], n)) * 2.0 ** rng.integers(-20, 30, n)
    y = rng.normal(size=m)
    fit = linear.gradient_descent(sparse.csr_array(X) if seed % 2 else X, y, lambda_=lambda_)
    best = pytest.approx(exact_least_cost(X, y, lambda_), rel=1e-8, abs=1e-12)
    assert fit.cost == best
    assert linear.compute_cost(X, y, *fit, lambda_) == best


@pytest.mark.parametrize("lambda_", [0.0, 1.0])
def test_wide_data_with_a_timestamp(lambda_):
    X, y = LINEAR.data(30, 100)
    X[:, 0] = timestamps(30)
    left, values, right = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    expected = ((y - y.mean()) @ left * values / (values**2 + lambda_))[:-1] @ right[:-1]
    assert_close(linear.gradient_descent(X, y, lambda_=lambda_).w, expected, 1e-8)


@pytest.mark.parametrize(("extra", "passes"), [("nothing", 1), ("constant", 1), ("duplicate", 2)])
def test_tall_data_takes_few_passes(monkeypatch, extra, passes):
    X, y = LINEAR.raw_data(500)
    columns = {"nothing": X[:, :0], "constant": np.full(500, 0.3), "duplicate": X[:, 3]}
    X, calls = np.column_stack((X, columns[extra])), []

    def counted(method):
        return lambda *args: calls.append(method) or method(*args)

    for name in ("map", "sum", "reduce"):
        monkeypatch.setattr(Block, name, counted(getattr(Block, name)))
    assert_at_minimum(LINEAR, linear.gradient_descent(X, y), X, y, 1e-8)
    assert len(calls) == passes


@pytest.mark.parametrize(
    ("shape", "density"), [((3000, 150), 1), ((150, 900), 1), ((4000, 3000), 0.01)]
)
def test_threads_change_no_bit(shape, density):
    X = sparse.random_array(shape, density=density, rng=0, format="csr")
    X, y = X.toarray() if density == 1 else X, np.cos(np.arange(shape[0]))
    fits = [linear.gradient_descent(X, y, lambda_=1.0, n_threads=count) for count in (1, 3)]
    assert_identical_fits(*fits)


def test_a_million_columns_take_a_few_vectors():
    X = sparse.random_array((5000, 10**6), density=2e-5, rng=0, format="csr")
    y, fits = np.cos(np.arange(5000)), []
    peak = peak_memory(lambda: fits.append(linear.gradient_descent(X, y, lambda_=1.0)))
    assert peak < 30 * 8 * 10**6
    assert fits[0].status == "converged"
    assert np.abs(linear.compute_gradient(X, y, *fits[0], 1.0)[0]).max() < 1e-8


def test_dense_data_is_not_copied():
    X, y = LINEAR.data(100_000, 30)
    X[:, 1] = X[:, 0]
    assert peak_memory(lambda: linear.gradient_descent(X, y)) < X.nbytes / 4


@needs_data
@pytest.mark.parametrize("name", ["flights", "california", "credit", "spambase"])
def test_real_data_in_any_units(name):
    X, y = load_dataset(name)
    for features in (X, np.column_stack((X, timestamps(len(X))))):
        best = optimal_cost(LINEAR, features, y)
        for x_unit, y_unit in [(1, 1), (1e-6, 1), (1e6, 1), (1, 1e-6), (1, 1e6)]:
            data = features * x_unit, y * y_unit
            assert_at_minimum(LINEAR, linear.gradient_descent(*data), *data, 1e-8, best * y_unit**2)


@needs_data
@pytest.mark.usefixtures("simd_level")
@pytest.mark.parametrize("name", ["norris", "filip", "longley", "wampler1", "wampler5"])
def test_nist_certified_values(name):
    cases = json.loads((DATA / "published" / "cases.json").read_text())["cases"]
    case = next(case for case in cases if case["name"] == f"nist_{name}")
    table = np.loadtxt(DATA / "published" / case["data"], delimiter=",", skiprows=1)
    X, y = table[:, :-1], table[:, -1]
    for feature in case["settings"].get("features", []):
        X = X ** np.arange(1, int(feature.removeprefix("poly")) + 1)
    certified = np.array([*case["published"]["w"], case["published"]["b"]], float)
    digits = min(9, case["lstsq_digits"] - 1)
    np.testing.assert_allclose(np.append(*linear.gradient_descent(X, y)), certified, 10.0**-digits)

"""Automatic stochastic runs on problems that sample updates alone would not solve."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog, minimize
from support import LINEAR, LOGISTIC, optimal_cost, some_weights
from test_dual_descent import (
    ABSOLUTE,
    HINGE,
    SMOOTH_LOSSES,
    assert_solved,
    in_blocks,
    least_mean_excess,
    origin,
    pose,
    smooth_minimum,
    solve,
)

from gdfast._data import RAW
from gdfast._losses import LOG, SQUARED, Kind
from gdfast._problem import Penalty, Problem
from gdfast._solvers.dual import axes, finish
from gdfast._solvers.dual.finish import largest, sample, working_set
from gdfast._solvers.dual.finish.interior import InteriorPoint
from gdfast._solvers.root import Root, dwarfing_columns

each_layout = pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])


def least_hinge(X, y, fit_intercept=True):
    A = np.c_[X, np.full(len(y), fit_intercept)]
    return least_mean_excess(A * (1 - 2 * y)[:, None], -np.ones(len(y)))


def two_timestamps(n_rows):
    """Columns whose difference holds the signal, plain columns of the same span, and classes."""
    rng = np.random.default_rng(0)
    began, lasted = 1.7e9 + np.round(3e7 * rng.random(n_rows)), np.round(60 * rng.random(n_rows))
    y = 1.0 * (lasted + 8 * rng.logistic(size=n_rows) > 30)
    other = rng.normal(size=n_rows)
    return np.c_[began, began + lasted, other], np.c_[began / 1e9, lasted, other], y


@pytest.mark.parametrize("penalty", [(0, 0), (0.01, 0), (0.01, 0.004)])
@pytest.mark.parametrize("name", [name for name in SMOOTH_LOSSES if name != "log"])
def test_the_interior_point_bound_is_tight_and_true(name, penalty, simd_level):
    loss = SMOOTH_LOSSES[name]
    X, y = (LOGISTIC if loss.kind == Kind.MARGIN else LINEAR).sparse_data(120, 6)
    problem = pose(X, y, loss, *penalty, weights=some_weights(120))
    method = InteriorPoint(problem, RAW, origin(problem)[0])
    assert method.minimise(1e-4, doubt=1)
    least = smooth_minimum(problem)[0]
    assert least * (1 - 1e-4) <= method.bound / problem.data.total_weight <= least * (1 + 1e-9)
    assert problem.cost(method.best[None]) == pytest.approx(least, rel=1e-4)


@each_layout
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n_rows", [60, 2000])
def test_a_hinge_finds_the_seconds_between_two_timestamps(n_rows, fit_intercept, layout):
    X, plain, y = two_timestamps(n_rows)
    problem = pose(layout(X), y, HINGE, fit_intercept=fit_intercept)
    assert_solved(problem, least_hinge(plain, y, fit_intercept))


@pytest.mark.parametrize("max_fetched", [1500, sample.MAX_FETCHED])
def test_blocks_are_checked_on_their_rows_or_on_a_sample(max_fetched, monkeypatch):
    monkeypatch.setattr(sample, "MAX_FETCHED", max_fetched)
    X, plain, y = two_timestamps(1500)
    assert_solved(Problem(in_blocks(X, y, 3), HINGE, Penalty()), least_hinge(plain, y))


@pytest.mark.parametrize("value", [1e5, 9_999_999_999, 1e14, 1e20])
def test_an_outlier_hides_nothing_from_a_hinge(value):
    X, y = LOGISTIC.data(400, 3)
    column = np.argmax(np.abs(np.corrcoef(X.T, y)[-1, :-1]))
    X[:, column] *= np.sign(np.corrcoef(X[:, column], y)[0, 1])
    row = y.argmax()
    least = least_hinge(np.delete(X, row, 0), np.delete(y, row)) * 399 / 400
    X[row, column] = value
    assert_solved(pose(X, y, HINGE), least)


@pytest.mark.parametrize("loss", [HINGE, ABSOLUTE, SQUARED, LOG])
def test_columns_beyond_float64_are_refused(loss):
    X, y = LOGISTIC.data(100, 3)
    with pytest.raises(ValueError, match="column 1 of X is too small"):
        solve(pose(X * [1, 1e-170, 1], y, loss))
    X[7, :2] = 1e20
    with pytest.raises(ValueError, match="column 0 of X has values so far beyond"):
        solve(pose(X, y, loss))


def test_targets_whose_errors_underflow_are_refused():
    X, y = LINEAR.data(100, 3)
    with pytest.raises(ValueError, match="y is too small"):
        solve(pose(X, 1e-170 * y, SQUARED))


def test_a_hinge_with_some_rows_separable_and_dependent_columns():
    X, y = LOGISTIC.data(300, 3)
    flag = y * (np.arange(300) % 5 == 0)
    X = np.c_[X, flag, 1 - flag, X[:, 0]]
    assert_solved(pose(X, y, HINGE), least_hinge(X, y))


def wide_data(n_rows=20, n_columns=120):
    rng = np.random.default_rng(1)
    X = (rng.normal(size=(n_rows, n_columns)) + 3) * np.geomspace(1e-3, 1e2, n_columns)
    X[:, 0] = 1.7e9 + 1e7 * rng.random(n_rows)
    X[1] = X[0]
    y = 1.0 * (rng.random(n_rows) < 0.5)
    y[1] = y[0]
    return X, y


@each_layout
@pytest.mark.parametrize("model", [LINEAR, LOGISTIC], ids=["linear", "logistic"])
def test_wide_raw_data_takes_few_epochs(model, layout):
    X, y = wide_data()
    problem = pose(layout(X), y, SQUARED if model is LINEAR else LOG, 1 / len(y))
    assert len(assert_solved(problem, optimal_cost(model, X, y, 1.0)).history) < 30


@each_layout
def test_wide_raw_data_gets_its_widest_margin(layout):
    X, y = wide_data()
    # The timestamp's weight is too small to be penalised, so it is as free as the intercept.
    free = np.c_[(X[:, 0] - 1.7e9) / 1e7, np.ones(len(y))]
    signed = np.c_[np.linalg.qr((X - X.mean(0))[:, 1:].T, "r").T / 100, free] * (2 * y - 1)[:, None]
    margins = {"type": "ineq", "fun": lambda theta: signed[1:] @ theta - 1}
    widest = minimize(lambda t: t[:-2] @ t[:-2], np.zeros(signed.shape[1]), constraints=margins)
    assert_solved(pose(layout(X), y, HINGE, 1e-4), 1e-4 / 2 * widest.fun / 100**2)


def test_a_root_keeps_rows_apart_that_are_nearly_parallel():
    rng = np.random.default_rng(6)
    X = (1e8 + rng.normal(size=(12, 60))) * np.geomspace(1, 100, 12)[:, None]
    problem = pose(X, np.arange(12.0) % 2, HINGE, 1e-4)
    root = Root(problem, problem.data, dwarfing_columns(problem))
    expected = np.linalg.svd(X, compute_uv=False)
    assert np.linalg.svd(root.block.X, compute_uv=False) == pytest.approx(expected, rel=1e-5)


@each_layout
def test_l1_on_many_columns_takes_in_those_that_matter(layout, monkeypatch):
    monkeypatch.setattr(working_set, "MIN_SPARE", 5)
    rng = np.random.default_rng(2)
    X = rng.normal(size=(25, 200)) * np.geomspace(1, 1e3, 200)
    y = rng.normal(size=25)
    both = np.c_[X, np.ones(25), np.eye(25)]
    prices = np.r_[np.full(200, 0.1), 0, np.full(25, 1 / 25)]
    least = linprog(np.tile(prices, 2), A_eq=np.c_[both, -both], b_eq=y).fun
    run = assert_solved(pose(layout(X), y, ABSOLUTE, 0, 0.1), least)
    assert np.count_nonzero(run.point) <= 30


@each_layout
def test_a_working_set_takes_in_the_rows_it_first_left_out(layout, monkeypatch):
    monkeypatch.setattr(working_set, "MIN_SPARE", 1)
    rng = np.random.default_rng(3)
    X = np.c_[rng.normal(size=(600, 5)), np.zeros(600)]
    y = 1.0 * (X[:, 0] + 0.3 * X[:, 1] + 0.02 * rng.logistic(size=600) > 0)
    problem = pose(layout(X), y, HINGE, weights=np.ones(600))
    point, status = working_set.minimise(problem, RAW, np.r_[50.0, 12, np.zeros(5)], 1e-3, 1)
    assert status == "converged"
    assert problem.cost(point[None]) == pytest.approx(least_hinge(X, y), rel=1e-3)


@each_layout
def test_too_many_columns_are_checked_in_the_largest(layout, monkeypatch):
    monkeypatch.setattr(finish, "MAX_SIDE", 10)
    monkeypatch.setattr(largest, "N_COLUMNS", 4)
    X, plain, y = two_timestamps(600)
    words = np.random.default_rng(4).random((600, 15)) < 0.1 + 0.1 * y[:, None]
    least = least_hinge(np.c_[plain, words], y)
    assert_solved(pose(layout(np.c_[X, words]), y, HINGE), least)


@each_layout
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_two_timestamps_among_many_words_are_untangled(fit_intercept, layout, monkeypatch):
    X, _, y = two_timestamps(150)
    words = np.random.default_rng(5).random((150, 1100)) < 0.01
    problem = pose(layout(np.c_[words, X]), y, HINGE, 1e-3, fit_intercept=fit_intercept)
    with monkeypatch.context() as patch:
        patch.setattr(axes, "MIN_COLUMNS", 2000)  # so none is loose, and all are checked
        least = solve(problem, tol=1e-4).cost
    monkeypatch.setattr(finish, "MAX_SIDE", 10)
    assert_solved(problem, least)


def test_finishing_counts_as_an_epoch_and_a_bare_count_has_none():
    problem = pose(*wide_data(), HINGE, 1e-4)
    run = solve(problem)
    assert run.history[-1] == run.cost
    counted = solve(problem, len(run.history))
    assert np.array_equal(counted.history[:-1], run.history[:-1])
    assert (counted.status, counted.cost > 2 * run.cost) == ("max_iter", True)

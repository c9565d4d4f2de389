"""The automatic stochastic solver, against minima found without it."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog, minimize
from support import LINEAR, LOGISTIC, load_dataset, needs_data, optimal_cost, some_weights

import gdfast
from gdfast._data.mapped import MappedData
from gdfast._data.split import summarise
from gdfast._driver import Watch, drive
from gdfast._inputs import read
from gdfast._losses import LOG, SQUARED, Kind, Loss
from gdfast._problem import Penalty, Problem
from gdfast._solvers.dual import ascent, descent
from gdfast._solvers.epochs import Sampling

HINGE = Loss(Kind.MARGIN, 1.0, 0.0, 1.0)
ABSOLUTE = Loss(Kind.RESIDUAL, 0.0, 0.0, 1.0)
SMOOTH_LOSSES = {
    "squared": SQUARED,
    "log": LOG,
    "squared hinge": Loss(Kind.MARGIN, 1.0, 0.5),
    "modified huber": Loss(Kind.MARGIN, 1.0, 0.5, 4.0),
    "huber": Loss(Kind.RESIDUAL, 0.0, 1.0, 0.1),
    "squared insensitive": Loss(Kind.RESIDUAL, 0.1, 0.5),
}


def pose(X, y, loss, l2=0.0, l1=0.0, weights=None, n_threads=None, fit_intercept=True):
    return Problem(read(X, y, weights, SQUARED, n_threads), loss, Penalty(l2, l1), fit_intercept)


def origin(problem):
    return np.zeros((problem.data.n_targets, problem.data.n_features + 1))


def finish(solver, count=None):
    return drive(solver, count, Watch(), lambda run: run)


def solve(problem, count=None, tol=None, **sampling):
    solver = descent.DualDescent(problem, origin(problem), count, tol, Sampling(**sampling))
    return finish(solver, count)


def assert_solved(problem, least, within=0.01, **options):
    run = solve(problem, **options)
    assert run.status == "converged"
    assert run.cost == pytest.approx(problem.cost(run.point), rel=1e-6)
    assert run.cost == pytest.approx(least, rel=within, abs=0)
    return run


def smooth_minimum(problem):
    """By L-BFGS-B. Each parameter is the difference of two positive ones, so L1 is smooth."""
    l2, l1 = problem.penalty
    smooth = Problem(problem.data, problem.loss, Penalty(l2))
    prices = np.tile(np.append(np.full(problem.data.n_features, l1), 0), 2)

    def objective(parts):
        cost, gradient = smooth.cost_and_gradient(np.subtract(*np.split(parts, 2))[None])
        return cost + prices @ parts, np.append(gradient, -gradient) + prices

    bounds, options = [(0, None)] * len(prices), {"ftol": 1e-14, "gtol": 1e-10}
    found = minimize(objective, 0 * prices, jac=True, bounds=bounds, options=options)
    return found.fun, np.subtract(*np.split(found.x, 2))


def least_mean_excess(A, bounds):
    """The least mean of max(A theta - bounds, 0)."""
    m, n = A.shape
    prices, ranges = np.r_[np.zeros(n), np.ones(m) / m], [(None, None)] * n + [(0, None)] * m
    return linprog(prices, np.c_[A, -np.eye(m)], bounds, bounds=ranges).fun


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("penalty", [(0, 0), (0.01, 0), (0, 0.004), (0.01, 0.004)])
@pytest.mark.parametrize("name", SMOOTH_LOSSES)
def test_smooth_losses_reach_their_minimum_and_its_zeros(name, penalty, layout):
    loss = SMOOTH_LOSSES[name]
    X, y = (LOGISTIC if loss.kind in (Kind.LOG, Kind.MARGIN) else LINEAR).sparse_data(400, 13)
    problem = pose(layout(X), y, loss, *penalty, weights=some_weights(400))
    least, theta = smooth_minimum(problem)
    assert_solved(problem, least)
    run = assert_solved(problem, least, 1e-7, tol=1e-8)
    assert np.array_equal(run.point[0] == 0, theta == 0)


def test_kinked_losses_reach_the_minimum_of_their_linear_programme(simd_level):
    X, y = LOGISTIC.data(300, 5)
    A = np.c_[X, np.ones(300)]
    least = least_mean_excess(A * (1 - 2 * y)[:, None], -np.ones(300))
    assert_solved(pose(X * [1e-6, 1, 1e6, 1, 1] + 5, y, HINGE), least)

    y = LINEAR.targets(X)
    least = 2 * least_mean_excess(np.r_[A, -A], np.r_[y, -y])
    for scale, offset in [(1, 0), (1e-6, 0), (1e6, 0), (1, 1e6)]:
        assert_solved(pose(X, scale * y + offset, ABSOLUTE), scale * least)


@pytest.mark.parametrize("unit", [1, 255, 1e6])
@pytest.mark.parametrize("shape", [(15, 30), (200, 10)])
def test_separable_classes_get_their_widest_margin(shape, unit):
    rng = np.random.default_rng(0)
    X = rng.random(shape)
    y = 1.0 * (X[:, 0] > X[:, 1])
    X[:, 0] += 0.2 * y
    signed = np.c_[X, np.ones(len(X))] * (2 * y - 1)[:, None]
    margins = {"type": "ineq", "fun": lambda theta: signed @ theta - 1}
    widest = minimize(lambda t: t[:-1] @ t[:-1], np.zeros(shape[1] + 1), constraints=margins)
    assert_solved(pose(X * unit, y, HINGE, 1e-4), 1e-4 / 2 * widest.fun / unit**2)


def test_separable_classes_get_their_sparsest_margin():
    X = 255 * np.random.default_rng(0).random((60, 12))
    y = 1.0 * (X[:, 0] > X[:, 1])
    signed = np.c_[X, np.ones(60)] * (2 * y - 1)[:, None]
    least = linprog(np.tile(np.r_[np.ones(12), 0], 2), np.c_[-signed, signed], -np.ones(60)).fun
    assert_solved(pose(X, y, HINGE, 0, 1e-4), 1e-4 * least)


@pytest.mark.parametrize("order", [None, "random", "cyclic"])
def test_raw_sorted_rows_with_outliers(model, order):
    X, y = model.raw_data()
    X[::500, 1] *= 300
    rows = np.argsort(y, kind="stable")
    problem = pose(X[rows], y[rows], SQUARED if model is LINEAR else LOG)
    assert_solved(problem, optimal_cost(model, X, y), order=order)


@pytest.mark.parametrize("lambda_", [0.0, 1.0])
def test_a_signal_hidden_between_two_columns_is_found(model, lambda_):
    rng = np.random.default_rng(0)
    start, duration = 1.7e9 + 3e7 * rng.random(3000), 600 * rng.random(3000)
    X, y = np.c_[start, start + duration, rng.random(3000)], model.targets(duration[:, None], 3)
    problem = pose(X, y, SQUARED if model is LINEAR else LOG, lambda_ / 3000)
    assert_solved(problem, optimal_cost(model, X, y, lambda_))


def test_a_fixed_intercept_stays_where_it_is():
    X, y = LINEAR.data(500, 4)
    fit = gdfast.linear.stochastic_gradient_descent(X, y, b=3.0, lambda_=9, fit_intercept=False)
    assert fit.b == 3
    assert fit.cost == pytest.approx(optimal_cost(LINEAR, X, y - 3, 9, None, False), rel=0.01)


def test_a_warm_start_near_the_minimum_is_neither_lost_nor_mistaken_for_it():
    X, y = LINEAR.data(100, 20)
    w, b = gdfast.linear.gradient_descent(X, y)
    least = gdfast.linear.compute_cost(X, y, w, b)
    for gap in (0, 0.3):
        fit = gdfast.linear.stochastic_gradient_descent(X, y, w, b + gap)
        assert fit.cost <= min(fit.initial_cost, 1.01 * least)


@pytest.mark.parametrize("factor", [0, 1])
def test_an_exact_fit_ends(factor):
    X, _ = LINEAR.data(200, 3)
    run = solve(pose(X, factor * (X @ [1, 2, 3] + 4), SQUARED))
    assert run.status == "converged"
    assert run.point[0] == pytest.approx(factor * np.array([1, 2, 3, 4]), abs=1e-9)


def test_a_count_is_obeyed_and_the_seed_matters():
    problem = pose(*LINEAR.data(300), SQUARED, 0.01)
    runs = [solve(problem, 150, seed=seed) for seed in (0, 0, 1)]
    assert (len(runs[0].history), runs[0].status) == (150, "max_iter")
    assert runs[0].history[-1] == pytest.approx(runs[0].cost)
    assert np.array_equal(runs[0].history, runs[1].history)
    assert runs[0].history[0] != runs[2].history[0]


def test_outputs_are_independent_of_each_other_and_of_threads():
    X, _ = LINEAR.data(600, 9)
    Y = np.column_stack([LINEAR.targets(X, seed) * 1e3**seed for seed in range(3)])
    one, three = (solve(pose(X, Y, SQUARED, n_threads=n)) for n in (1, 3))
    assert np.array_equal(one.point, three.point)
    for y, theta in zip(Y.T, one.point, strict=True):
        assert theta == pytest.approx(solve(pose(X, y, SQUARED)).point[0], rel=1e-6)


def in_blocks(X, y, n_blocks):
    whole, size = read(X, y, None, SQUARED), -(-len(y) // n_blocks)
    blocks = [whole.rows(slice(first, first + size)) for first in range(0, len(y), size)]
    return MappedData(blocks.__getitem__, n_blocks, summarise(whole), 1)


@pytest.mark.parametrize("seed", [0, 2, 3, 4])
def test_a_hinge_without_stored_slopes_does_not_jam_short_of_its_minimum(seed, monkeypatch):
    monkeypatch.setattr(descent, "MAX_CARRIED_SLOPES", 0)
    rng = np.random.default_rng(seed)
    X = rng.exponential(size=(400, 15)) ** 2 * (rng.random((400, 15)) < 0.3)
    y = 1.0 * (X @ rng.normal(size=15) + rng.logistic(size=400) / 2 > 0)
    least = least_mean_excess(np.c_[X, np.ones(400)] * (1 - 2 * y)[:, None], -np.ones(400))
    assert_solved(Problem(in_blocks(X, y, 2), HINGE, Penalty()), least)


@needs_data
def test_spambase_without_stored_slopes_reaches_the_hinge_minimum(monkeypatch):
    monkeypatch.setattr(descent, "MAX_CARRIED_SLOPES", 0)
    X, y = load_dataset("spambase")
    least = solve(pose(X, y, HINGE, 1e-4), tol=1e-3).cost
    assert_solved(Problem(in_blocks(X, y, 2), HINGE, Penalty(1e-4)), least, within=0.009)


@pytest.mark.parametrize("max_carried", [0, descent.MAX_CARRIED_SLOPES])
def test_sorted_blocks_with_and_without_stored_slopes(model, max_carried, monkeypatch):
    monkeypatch.setattr(descent, "MAX_CARRIED_SLOPES", max_carried)
    X, y = model.raw_data()
    rows = np.argsort(y, kind="stable")
    problem = Problem(
        in_blocks(X[rows], y[rows], 5), SQUARED if model is LINEAR else LOG, Penalty()
    )
    assert len(assert_solved(problem, optimal_cost(model, X, y)).history) < 100


@given(
    model=st.sampled_from([LINEAR, LOGISTIC]),
    n_rows=st.integers(20, 200),
    exponents=st.lists(st.integers(-6, 6), min_size=1, max_size=9),
    layout=st.sampled_from([np.asarray, np.asfortranarray, scipy.sparse.csr_array]),
    fit_intercept=st.booleans(),
    seed=st.integers(0, 99),
)
def test_any_units_reach_the_minimum(model, n_rows, exponents, layout, fit_intercept, seed):
    X, y = model.sparse_data(n_rows + 20 * len(exponents), len(exponents), 0.8, seed)
    X, weights = X * 10.0 ** np.array(exponents), some_weights(len(X))
    loss = SQUARED if model is LINEAR else LOG
    problem = pose(layout(X), y, loss, 1 / weights.sum(), 0, weights, None, fit_intercept)
    assert_solved(problem, optimal_cost(model, X, y, 1.0, weights, fit_intercept), seed=seed)


@needs_data
@pytest.mark.parametrize("name", ["california", "credit", "spambase"])
def test_real_data_takes_few_epochs(name):
    model, loss = (LINEAR, SQUARED) if name == "california" else (LOGISTIC, LOG)
    X, y = load_dataset(name)
    assert len(assert_solved(pose(X, y, loss), optimal_cost(model, X, y)).history) < 30


class TestDualAscent:
    @staticmethod
    def text(n_rows=301):
        rng = np.random.default_rng(0)
        X = rng.random((n_rows, 1200)) * (
            rng.random((n_rows, 1200)) < 1 / np.arange(1, 1201) ** 0.7
        )
        X /= np.linalg.norm(X, axis=1, keepdims=True)
        X[1::7] = X[::7][: len(X[1::7])]  # neighbours step together, so make some the same
        X[5] = 0
        return scipy.sparse.csr_array(X), 1.0 * (np.arange(n_rows) > 0.8 * n_rows)

    @pytest.mark.parametrize("dtype", [np.float64, np.float32])
    @pytest.mark.parametrize("weights", [None, some_weights(301)], ids=["plain", "weighted"])
    def test_proves_its_minimum(self, weights, dtype, simd_level):
        X, y = self.text()
        problem = pose(X.astype(dtype), y, LOG, 1 / 301, weights=weights)
        run = finish(ascent.if_quicker(problem, origin(problem), None, None))
        assert run.status == "converged"
        assert len(run.history) < 15
        assert run.cost == run.history[-1] == problem.cost(run.point)
        assert run.cost == pytest.approx(smooth_minimum(problem)[0], rel=1e-8)

    def test_keeps_a_fixed_intercept(self):
        problem = pose(*self.text(), LOG, 1 / 301, fit_intercept=False)
        start = origin(problem)
        start[0, -1] = 2
        run = finish(ascent.if_quicker(problem, start, None, None))
        assert run.point[0, -1] == 2
        assert np.abs(problem.cost_and_gradient(run.point)[1][0, :-1]).max() < 1e-4

    @pytest.mark.parametrize(("unit", "l2", "l1"), [(1e3, 0.01, 0), (1, 1e-7, 0), (1, 0.01, 0.01)])
    def test_declines_where_it_would_crawl(self, unit, l2, l1):
        X, y = self.text()
        problem = pose(X * unit, y, LOG, l2, l1)
        assert ascent.if_quicker(problem, origin(problem), None, None) is None

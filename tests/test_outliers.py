"""Automatic runs reach the minimum past far outliers, from wild starts and along narrow valleys."""

import numpy as np
import pytest
from scipy import sparse

from gdfast import linear, logistic, sigmoid

rng = np.random.default_rng(0)
X = rng.normal(size=(600, 3))
Y = (rng.random(600) < sigmoid(X @ [2, -1, 1])).astype(float)
TIMED = np.c_[X, 1.7e9 + 3600 * rng.random(600)]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("value", [1e4, 1e6, 9_999_999_999, 1e13])
@pytest.mark.parametrize("n_outliers", [1, 20])
@pytest.mark.parametrize(
    ("descend", "gap"),
    [(logistic.gradient_descent, 1e-8), (logistic.stochastic_gradient_descent, 1e-2)],
)
def test_outliers_on_their_own_side_cost_nothing(descend, gap, n_outliers, value, form):
    rows, spoilt = np.flatnonzero(Y)[:n_outliers], X.copy()
    spoilt[rows, 0] = value
    rest = logistic.gradient_descent(np.delete(X, rows, 0), np.delete(Y, rows))
    fit = descend(form(spoilt), Y)
    assert fit.status == "converged"
    assert fit.n_iter < 100
    assert fit.cost == pytest.approx(rest.cost * (1 - n_outliers / len(Y)), rel=gap)


@pytest.mark.parametrize("model", [linear, logistic])
@pytest.mark.parametrize("size", [1, 1e6])
def test_stochastic_run_from_a_wild_start(model, size):
    w = np.full(4, size)
    fit = model.stochastic_gradient_descent(TIMED, Y, w)
    assert fit.status == "converged"
    assert fit.initial_cost == pytest.approx(model.compute_cost(TIMED, Y, w, 0))
    assert fit.cost == pytest.approx(model.gradient_descent(TIMED, Y).cost, rel=1e-2)


def test_too_many_correlated_columns_for_a_hessian():
    rng = np.random.default_rng(1)
    factors = rng.normal(size=(600, 20))
    y = rng.random(600) < sigmoid(factors.sum(axis=1) / 3)
    columns = (factors * np.logspace(0, -3, 20)) @ rng.normal(size=(20, 2100))
    fit = logistic.gradient_descent(columns, y)
    assert fit.status == "converged"
    assert fit.n_iter < 400
    assert fit.cost == pytest.approx(logistic.gradient_descent(factors, y).cost, rel=1e-8)

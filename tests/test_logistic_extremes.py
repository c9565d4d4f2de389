"""Automatic batch logistic fits at the edges of float64: right, or refused with the reason."""

import numpy as np
import pytest
from scipy import sparse
from support import LOGISTIC, optimal_cost

from gdfast import ConvergenceWarning, LogisticRegression, LogisticRegressionCV, logistic, sigmoid

rng = np.random.default_rng(0)
X = rng.normal(size=(600, 3))
Y = (rng.random(600) < sigmoid(X @ [2, -1, 1])).astype(float)
YES, NO = np.flatnonzero(Y), np.flatnonzero(1 - Y)
FORMS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])


def with_values(value, cells, X=X):
    spoilt = X.copy()
    spoilt[tuple(zip(*cells, strict=True))] = value
    return spoilt


def cost_without(cells, lost_columns, lambda_, X=X, y=Y):
    """Far rows cost nothing, but one on the wrong side pins its column's weight at zero."""
    weights = np.ones(len(y))
    weights[[row for row, _ in cells]] = 0
    kept = np.delete(X, lost_columns, 1)
    return optimal_cost(LOGISTIC, kept, y, lambda_, weights) * weights.mean()


OUTLIERS = {
    "right_side": ([(YES[0], 0)], []),
    "wrong_side": ([(NO[0], 0)], [0]),
    "many": ([(row, 0) for row in YES[:40]], []),
    "two_columns": ([(YES[0], 0), (NO[0], 1)], []),
    "one_on_each_side": ([(YES[0], 0), (YES[1], 1)], [1]),
}


@FORMS
@pytest.mark.parametrize("lambda_", [0, 1])
@pytest.mark.parametrize("value", [1e20, 9.97e36])
@pytest.mark.parametrize(("cells", "lost_columns"), OUTLIERS.values(), ids=OUTLIERS)
def test_fill_values(cells, lost_columns, value, lambda_, form):
    spoilt, best = form(with_values(value, cells)), cost_without(cells, lost_columns, lambda_)
    fit = logistic.gradient_descent(spoilt, Y, lambda_=lambda_)
    assert fit.status == "converged"
    assert logistic.compute_cost(spoilt, Y, *fit, lambda_) == pytest.approx(best, rel=1e-8)
    again = logistic.gradient_descent(spoilt, Y, *fit, lambda_=lambda_)
    assert [again.initial_cost, again.cost] == pytest.approx([best, best], rel=1e-8)


@pytest.mark.parametrize("value", [1e9, 1e10, 1e13])
@pytest.mark.parametrize(("cells", "lost_columns"), OUTLIERS.values(), ids=OUTLIERS)
def test_lesser_outliers_in_the_estimator(cells, lost_columns, value):
    model = LogisticRegression().fit(with_values(value, cells), Y)
    assert model.loss_curve_[-1] == pytest.approx(cost_without(cells, lost_columns, 1), rel=1e-6)


@pytest.mark.parametrize("tol", [1e-4, 1e-3])
@pytest.mark.parametrize("value", [1e8, 1e20])
@pytest.mark.parametrize(("n_rows", "intercept"), [(600, -5), (20_000, 0)])
def test_an_outlier_is_seen_through_at_a_loose_tolerance(n_rows, intercept, value, tol):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(n_rows, 3))
    y = (rng.random(n_rows) < sigmoid(X @ [2, -1, 1] + intercept)).astype(float)
    cells = [(y.argmax(), 0)]
    fit = logistic.gradient_descent(with_values(value, cells, X), y, tol=tol)
    assert fit.cost == pytest.approx(cost_without(cells, [], 0, X, y), rel=100 * tol**2)


def test_a_start_far_past_an_outlier_on_the_wrong_side():
    cells = [(NO[0], 0)]
    fit = logistic.gradient_descent(with_values(1e20, cells), Y, [-1e-15, -0.5, 0.5], 0)
    assert fit.status == "converged"
    assert fit.cost == pytest.approx(cost_without(cells, [0], 0), rel=1e-8)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_cross_validation_with_a_fill_value(l1_ratio):
    settings = {"Cs": 6, "l1_ratios": [l1_ratio], "use_legacy_attributes": False, "cv": 3}
    model = LogisticRegressionCV(**settings).fit(with_values(1e20, [(YES[0], 0)]), Y)
    rest = np.delete(X, YES[0], 0), np.delete(Y, YES[0])
    expected = LogisticRegression(C=model.C_, l1_ratio=l1_ratio).fit(*rest)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-3)


@FORMS
def test_fill_values_that_share_a_row_are_refused(form):
    spoilt = form(with_values(1e20, [(YES[0], 1), (YES[0], 2), (NO[0], 1), (NO[0], 2)]))
    with pytest.raises(ValueError, match="column 1 of X has values so far beyond"):
        logistic.gradient_descent(spoilt, Y)
    with pytest.warns(ConvergenceWarning, match="did not converge"):  # a passed rate is obeyed
        logistic.gradient_descent(spoilt, Y, alpha=1e-60)


def test_huge_columns_are_not_fill_values():
    fit = logistic.gradient_descent(np.maximum(X, 0) * 1e30, Y)
    assert fit.cost == pytest.approx(optimal_cost(LOGISTIC, np.maximum(X, 0), Y), rel=1e-8)


def test_timestamps_with_a_code_for_missing_are_not_fill_values():
    stamps = np.where(X[:, :1] > 1, -1, 1.7e12 + 1e9 * X[:, 1:])
    fit = logistic.gradient_descent(stamps, Y)
    assert fit.cost == pytest.approx(optimal_cost(LOGISTIC, stamps, Y), rel=1e-8)


def test_a_fill_value_among_three_classes():
    scores = X @ [[2, 0, -2], [0, 1, -1], [1, -1, 0]]
    y = np.argmax(scores + np.random.default_rng(1).gumbel(size=scores.shape), axis=1)
    free, bound = (y == 0).argmax(), (y == 1).argmax()
    model = LogisticRegression().fit(with_values(1e20, [(free, 0)]), y)
    expected = LogisticRegression().fit(np.delete(X, free, 0), np.delete(y, free))
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-3)
    with pytest.raises(ValueError, match="column 0 of X has values so far beyond"):
        model.fit(with_values(1e20, [(bound, 0)]), y)


@FORMS
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_tiny_columns(form, fit_intercept):
    settings = {"fit_intercept": fit_intercept}
    tiny = np.c_[0 * Y, X * [1, 1e-200, 1]]
    with pytest.raises(ValueError, match="column 2 of X is too small"):
        logistic.gradient_descent(form(tiny), Y, **settings)
    muted = logistic.gradient_descent(form(tiny), Y, lambda_=1, **settings)
    assert muted.cost == pytest.approx(optimal_cost(LOGISTIC, X[:, ::2], Y, 1, **settings), 1e-8)
    small = logistic.gradient_descent(form(np.c_[0 * Y, X * [1, 1e-149, 1]]), Y, **settings)
    assert small.cost == pytest.approx(optimal_cost(LOGISTIC, X, Y, **settings), 1e-8)


def timestamps(span, gap):
    """Columns with two timestamps whose difference matters, and the same turned by 45 degrees."""
    rng = np.random.default_rng(2)
    first = 1.7e9 + np.round(span * rng.random(len(Y)))
    second = first + np.round(gap * (3 * rng.random(len(Y)) + Y))
    return np.c_[X, first, second], np.c_[X, (first + second) / 2**0.5, (second - first) / 2**0.5]


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("span", "gap"), [(3600, 1), (3600, 20), (3e7, 20)])
def test_timestamps_seconds_apart(span, gap, fit_intercept):
    raw, turned = timestamps(span, gap)
    fit = logistic.gradient_descent(raw, Y, fit_intercept=fit_intercept)
    assert (fit.status, fit.n_iter < 100) == ("converged", True)
    best = optimal_cost(LOGISTIC, turned, Y, fit_intercept=fit_intercept)
    assert fit.cost == pytest.approx(best, rel=1e-8)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_timestamps_among_thousands_of_sparse_columns(fit_intercept):
    raw, turned = timestamps(3e7, 20)
    words = sparse.random(len(Y), 100, 0.05, "csr", random_state=np.random.default_rng(3))
    wide = sparse.hstack([raw, words, sparse.csr_matrix((len(Y), 3000))], "csr")
    fit = logistic.gradient_descent(wide, Y, lambda_=1, fit_intercept=fit_intercept)
    assert fit.status == "converged"
    best = optimal_cost(LOGISTIC, np.c_[turned, words.toarray()], Y, 1, None, fit_intercept)
    assert fit.cost == pytest.approx(best, rel=1e-8)

"""Logistic fits to more columns than rows, which work in the space of the rows."""

import itertools

import numpy as np
import pytest
from scipy import sparse
from scipy.special import log_softmax, softmax
from support import assert_close, assert_identical_fits

from gdfast import LogisticRegression, LogisticRegressionCV, logistic
from gdfast._solvers.quasi_newton import QuasiNewton

M, N = 50, 1200
rng = np.random.default_rng(0)
PLAIN = rng.normal(size=(M, N))
KINDS = {
    "plain": PLAIN,
    "mostly_zero": PLAIN * (rng.random((M, N)) < 0.05) * (np.arange(M) > 0)[:, None],
    "correlated": 0.05 * PLAIN + rng.normal(size=(M, 4)) @ rng.normal(size=(4, N)) + 3,
    "raw_units": PLAIN * rng.lognormal(0, 2, N),
    "repeated_rows": PLAIN[np.arange(M) // 2],
    "timestamp": np.c_[1.7e9 + 3e7 * rng.random(M), PLAIN],
}
WEIGHTS = rng.integers(0, 4, M) * 1.0


def labels(n_classes):
    return np.random.default_rng(1).permutation(np.arange(M) ** 2 * n_classes // M**2)


def least_cost(X, y, weights, C, fit_intercept):
    """By Newton's method on the rows' coordinates in their own basis. Row k of y is class k."""
    A = np.linalg.qr(X.T, "r").T
    ridge = np.full(A.shape[1], (2 if len(y) == 2 else 1) / C)
    if fit_intercept:
        A, ridge = np.c_[A - A.mean(axis=0), np.ones(M)], np.append(ridge, 0)
    sizes = np.abs(A).max(axis=0) + 1
    A, ridge = A / sizes, ridge / sizes**2

    def cost(theta):
        return -np.sum(weights * y * log_softmax(theta @ A.T, 0)) + np.sum(ridge * theta**2) / 2

    theta = np.zeros((len(y), len(ridge)))
    for _ in range(100):
        p = softmax(theta @ A.T, 0)
        gradient = (weights * (p - y)) @ A + ridge * theta
        couplings = weights * p * (np.eye(len(y))[..., None] - p[:, None])
        hessian = np.block([[A.T * h @ A for h in row] for row in couplings])
        hessian += np.diag(np.resize(ridge, theta.size) + 1e-13 * hessian.diagonal())
        step = np.linalg.solve(hessian, gradient.ravel()).reshape(theta.shape)
        if np.sum(gradient * step) < 1e-12 * cost(theta):
            return cost(theta) / weights.sum()
        while cost(theta - step) > cost(theta):
            step /= 2
        theta -= step
    raise AssertionError("Newton's method found no minimum")


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("n_classes", "C"), [(2, 1e-3), (2, 100), (3, 1)])
@pytest.mark.parametrize("kind", KINDS)
def test_estimator_reaches_the_minimum(kind, n_classes, C, fit_intercept):
    X, y = KINDS[kind], labels(n_classes)
    model = LogisticRegression(C=C, fit_intercept=fit_intercept).fit(X, y, WEIGHTS)
    losses = -model.predict_log_proba(X)[np.arange(M), y]
    cost = (WEIGHTS @ losses + np.sum(model.coef_**2) / (2 * C)) / WEIGHTS.sum()
    best = least_cost(X, np.eye(n_classes)[:, y], WEIGHTS, C, fit_intercept)
    assert [cost, model.loss_curve_[-1]] == pytest.approx([best, best], rel=1e-6)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array, np.float32])
@pytest.mark.parametrize("y", [labels(2), 0.1 + 0.8 * labels(2)], ids=["hard", "soft"])
def test_function_takes_few_iterations(form, y):
    X = PLAIN.astype(np.float32).astype(float)
    fit = logistic.gradient_descent(form(X), y, lambda_=1)
    assert (fit.status, fit.n_iter < 12) == ("converged", True)
    best = least_cost(X, np.array([1 - y, y]), np.ones(M), 1, True)
    assert logistic.compute_cost(X, y, *fit, 1) == pytest.approx(best, rel=1e-8)


@pytest.mark.parametrize("n_classes", [2, 6])
def test_a_start_with_no_curvature(n_classes):
    X, y = 100 * KINDS["mostly_zero"], labels(n_classes)
    expected = LogisticRegression().fit(X, y)
    model = LogisticRegression(warm_start=True).fit(X, np.append(y[:-1], (y[-1] + 1) % n_classes))
    model.coef_, model.intercept_ = 5 * model.coef_, 5 * model.intercept_
    assert model.fit(X, y).loss_curve_[-1] == pytest.approx(expected.loss_curve_[-1], rel=1e-6)


@pytest.mark.parametrize("n_classes", [2, 6])
def test_a_model_whose_slope_is_lost_in_rounding_is_not_believed(n_classes, monkeypatch):
    X, y = 100 * KINDS["mostly_zero"][:, :60], labels(n_classes)
    expected = LogisticRegression().fit(X, y).loss_curve_[-1]
    aim, calls = QuasiNewton._aim, itertools.count()

    def aim_badly_once(solver):
        aim(solver)
        if next(calls) == 1:
            solver.step, solver.slope, solver.record.gaps[-1] = solver.step + 1e100, 0.0, 0.0

    monkeypatch.setattr(QuasiNewton, "_aim", aim_badly_once)
    assert LogisticRegression().fit(X, y).loss_curve_[-1] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("lambda_", [1, 0.02])
@pytest.mark.parametrize(
    "X", [KINDS["mostly_zero"], KINDS["correlated"] / 10], ids=["apart", "alike"]
)
def test_sparse_rows(X, lambda_):
    y = labels(2)
    fit = logistic.gradient_descent(sparse.csr_array(X), y, lambda_=lambda_, sample_weight=WEIGHTS)
    best = least_cost(X, np.eye(2)[:, y], WEIGHTS, 1 / lambda_, True)
    cost = logistic.compute_cost(X, y, *fit, lambda_, sample_weight=WEIGHTS)
    assert (fit.status, cost) == ("converged", pytest.approx(best, rel=1e-8))


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("kind", ["plain", "raw_units"])
def test_history_is_the_cost_along_the_path(kind, fit_intercept):
    X, y = KINDS[kind], labels(2)
    settings = {"b": 0.5, "lambda_": 1, "fit_intercept": fit_intercept}
    fit = logistic.gradient_descent(X, y, record_path=True, n_threads=1, **settings)
    points = zip(fit.path.w, fit.path.b, strict=True)
    costs = [logistic.compute_cost(X, y, w, b, 1) for w, b in points]
    assert_close([fit.initial_cost, *fit.history], costs, 1e-8)
    assert (fit.b == 0.5) != fit_intercept
    assert_identical_fits(
        logistic.gradient_descent(X, y, record_path=True, n_threads=2, **settings), fit
    )


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_a_missing_value_is_found(form):
    X = PLAIN.copy()
    X[3, 7] = np.nan
    with pytest.raises(ValueError, match="row 3, column 7"):
        logistic.gradient_descent(form(X), labels(2), lambda_=1)
    with pytest.raises(ValueError, match="row 3, column 7"):
        LogisticRegressionCV(cv=3, use_legacy_attributes=False).fit(form(X), labels(2))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", ["plain", "repeated_rows", "timestamp"])
def test_cross_validation_finds_each_model(kind, n_classes):
    X, y, Cs = KINDS[kind], labels(n_classes), [1e-3, 0.01, 0.1, 1, 10]
    train, test = np.arange(36), np.arange(36, M)
    search = LogisticRegressionCV(Cs=Cs, cv=[(train, test)] * 2, use_legacy_attributes=False)
    search.fit(X, y)
    for C, theta in zip(Cs, search.coefs_paths_[0, 0], strict=True):
        alone = LogisticRegression(C=C).fit(X[train], y[train])
        assert np.abs(theta[:, :-1] - alone.coef_).max() < 0.01 * np.abs(alone.coef_).max()
    refit = LogisticRegression(C=search.C_).fit(X, y)
    np.testing.assert_allclose(search.predict_proba(X), refit.predict_proba(X), atol=2e-3)

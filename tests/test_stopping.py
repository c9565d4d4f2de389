"""How a run with a passed ``alpha`` ends: convergence, the cap, no minimum and divergence."""

import pickle
import re

import numpy as np
import pytest
import scipy.sparse
from support import (
    LINEAR,
    LOGISTIC,
    assert_at_minimum,
    assert_close,
    assert_same_point,
    descend,
    optimal_cost,
    some_weights,
)

import gdfast
from gdfast import ConvergenceWarning, DivergenceError, linear, logistic, reference, schedules

may_warn = pytest.mark.filterwarnings("ignore::gdfast.ConvergenceWarning")


def suggested_rate(problem):
    return float(re.findall(r"alpha=(\d+(?:\.\d+)?(?:e[-+]?\d+)?)", str(problem))[-1])


def largest_curvature(X, lambda_):
    design = np.column_stack([X, np.ones(len(X))])
    ridge = np.diag([lambda_] * X.shape[1] + [0])
    return np.linalg.eigvalsh(design.T @ design + ridge)[-1] / len(X)


class TestConvergence:
    @pytest.mark.parametrize("lambda_", [0.0, 3.0])
    def test_without_a_count_the_run_reaches_the_minimum(self, model, lambda_):
        X, y = model.data(200)
        fit = model.fast.gradient_descent(X, y, alpha=0.5, lambda_=lambda_)
        assert_at_minimum(model, fit, X, y, 1e-8, lambda_=lambda_)
        plain = model.reference.gradient_descent(X, y, alpha=0.5, iters=fit.n_iter, lambda_=lambda_)
        assert_same_point(fit, plain)
        assert_close(fit.history, plain.history)

    def test_tol_ends_a_counted_run_and_a_tighter_one_ends_it_later(self, model):
        loose, tight = (
            model.fast.gradient_descent(*model.data(200), alpha=0.1, iters=100_000, tol=tol)
            for tol in (1e-2, 1e-8)
        )
        assert loose.status == tight.status == "converged"
        assert loose.n_iter < tight.n_iter < 100_000

    @pytest.mark.parametrize("unit", [2.0**-20, 2.0**20])
    def test_units_of_the_data_do_not_matter(self, model, unit):
        X, y = model.data(200)
        fit = model.fast.gradient_descent(X, y, alpha=0.1, scale=True)
        y = y / unit if model is LINEAR else y
        rescaled = model.fast.gradient_descent(X * unit, y, alpha=0.1, scale=True)
        assert (rescaled.status, rescaled.n_iter) == ("converged", fit.n_iter)

    @pytest.mark.parametrize("slope", [0.0, 2.0], ids=["constant_y", "exact_line"])
    def test_perfect_fit_converges(self, slope):
        x = np.linspace(-1, 1, 20)
        fit = linear.gradient_descent(x, slope * x + 0.3, alpha=0.5)
        assert fit.status == "converged"
        assert_same_point(fit, (slope, 0.3), 1e-4)

    @may_warn
    def test_crawling_is_not_convergence(self, model, method):
        fit = descend(model.fast, method, *model.data(), alpha=1e-12, count=200, tol=1e-4)
        assert (fit.status, fit.n_iter) == ("max_iter", 200)

    @may_warn
    def test_column_in_tiny_units_is_not_overlooked(self, model):
        X, y = model.data(200)
        fit = model.fast.gradient_descent(X * [1e-9, 1, 1], y, alpha=0.5, iters=5000, tol=1e-6)
        assert fit.status == "max_iter"

    def test_cap_ends_a_crawl_with_a_warning(self, model):
        with pytest.warns(ConvergenceWarning) as caught:
            fit = model.fast.gradient_descent(*model.data(20), alpha=1e-12)
        assert fit.status == "max_iter"
        assert len(fit.history) == fit.n_iter >= 1000
        assert caught[0].filename == __file__

    def test_stochastic_run_stops_when_epochs_no_longer_improve(self, model):
        X, y = model.data(500)
        fit = model.fast.stochastic_gradient_descent(X, y, alpha=0.01)
        assert fit.status == "converged"
        assert fit.cost < 1.02 * optimal_cost(model, X, y)


class TestSeparableClasses:
    x = np.array([-3.0, -2.0, -1.0, 1.0, 2.0, 3.0])
    y = x > 0

    def test_run_ends_promptly_with_a_warning(self, method):
        with pytest.warns(ConvergenceWarning, match="minimum"):
            fit = descend(logistic, method, self.x, self.y, alpha=0.1)
        assert fit.status == "no_minimum"
        assert fit.n_iter <= 1000
        assert np.array_equal(logistic.predict(self.x, *fit), self.y)

    def test_passed_count_runs_in_full(self, method):
        assert descend(logistic, method, self.x, self.y, alpha=0.1, count=2000).n_iter == 2000

    def test_penalty_restores_the_minimum(self):
        fit = logistic.gradient_descent(self.x, self.y, alpha=0.5, lambda_=0.1)
        assert_at_minimum(LOGISTIC, fit, self.x[:, None], self.y, 1e-8, lambda_=0.1)


class TestOverflow:
    @pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
    @pytest.mark.parametrize(
        "options",
        [{}, {"scale": True}, {"lambda_": 1e9, "sample_weight": some_weights(50)}],
        ids=["plain", "scaled", "heavy_penalty"],
    )
    def test_error_suggests_a_rate_that_works(self, method, form, options):
        X, y = LINEAR.data()
        X = form(X * [1, 30, 1000])
        with pytest.raises(DivergenceError) as caught:
            descend(linear, method, X, y, alpha=10.0, count=1000, **options)
        alpha = suggested_rate(caught.value)
        fit = descend(linear, method, X, y, alpha=alpha, count=1000, **options)
        assert fit.status == "max_iter"
        assert fit.cost < (1 if method == "batch" else 2) * fit.initial_cost

    def test_matrix_form_raises_too(self):
        X, y = LINEAR.data()
        with pytest.raises(DivergenceError) as caught:
            gdfast.gradient_descent(1000 * X, y)
        theta = gdfast.gradient_descent(1000 * X, y, suggested_rate(caught.value))
        assert_close(theta[:, 0], np.linalg.lstsq(1000 * X, y, rcond=None)[0], 1e-6)

    def test_error_holds_the_run_so_far_and_survives_pickling(self, method):
        X, y = LINEAR.data(10)
        with pytest.raises(DivergenceError) as caught:
            descend(linear, method, X, y, alpha=10.0, count=10_000)
        error = pickle.loads(pickle.dumps(caught.value))
        assert str(error) == str(caught.value)
        assert error.fit.status == "diverged"
        assert 3 < len(error.fit.history) == error.fit.n_iter < 10_000
        expected = descend(reference.linear, method, X, y, alpha=10.0, count=3)
        assert_close(error.fit.history[:3], expected.history)


class TestFiniteDivergence:
    def test_growing_run_returns_its_numbers_with_a_warning(self, method):
        X, y = LINEAR.data(10)
        with pytest.warns(ConvergenceWarning, match="alpha"):
            fit = descend(linear, method, X, y, alpha=3.0, count=5)
        assert fit.status == "diverged"
        expected = descend(reference.linear, method, X, y, alpha=3.0, count=5)
        assert_same_point(fit, expected)
        assert_close(fit.history, expected.history)

    @pytest.mark.parametrize("shape", [(50, 3), (20, 60)], ids=str)
    @pytest.mark.parametrize("lambda_", [0.0, 100.0])
    def test_linear_batch_limit_is_two_over_the_largest_curvature(self, shape, lambda_):
        X, y = LINEAR.data(*shape)
        limit = 2 / largest_curvature(X, lambda_)
        below = linear.gradient_descent(X, y, alpha=0.99 * limit, iters=50, lambda_=lambda_)
        with pytest.warns(ConvergenceWarning):
            above = linear.gradient_descent(X, y, alpha=1.01 * limit, iters=50, lambda_=lambda_)
        assert (below.status, above.status) == ("max_iter", "diverged")

    def test_logistic_run_oscillates_and_is_told_a_rate_that_works(self, method):
        X, y = LOGISTIC.data(200)
        with pytest.warns(ConvergenceWarning) as caught:
            fit = descend(logistic, method, 1000 * X, y, alpha=1.0, count=200)
        assert fit.status == "diverged"
        assert np.isfinite(fit.history).all()
        alpha = suggested_rate(caught[0].message)
        assert descend(logistic, method, 1000 * X, y, alpha=alpha, count=200).status == "max_iter"


class TestNoFalseAlarm:
    def test_from_runs_that_start_at_the_minimum(self, model, method):
        for seed in range(20):
            X, y = model.data(100, seed=seed)
            w, b = model.reference.gradient_descent(X, y, alpha=1.0, iters=300)
            fit = descend(model.fast, method, X, y, w=w, b=b, alpha=0.05, count=5)
            assert fit.status == "max_iter"

    def test_from_rounding_noise_around_a_perfect_fit(self, method):
        X, _ = LINEAR.data()
        w = np.array([0.1, 0.2, 0.3])
        fit = descend(linear, method, X, X @ w + 0.7, w=w, b=0.7, alpha=0.3, count=500)
        assert fit.status == "max_iter"

    def test_from_a_schedule_that_starts_too_high_and_recovers(self):
        X, y = LINEAR.data()
        alpha = schedules.inverse_time(4 / largest_curvature(X, 0.0), decay=0.1)
        fit = linear.gradient_descent(X, y, alpha=alpha, iters=500)
        assert fit.history.max() > fit.initial_cost > fit.cost
        assert fit.status == "max_iter"

    def test_from_a_logistic_rate_above_the_worst_case_bound_that_still_descends(self):
        X, y = LOGISTIC.data(200)
        alpha = 1.05 * 8 / largest_curvature(X, 0.0)
        fit = logistic.gradient_descent(X, y, alpha=alpha, iters=500)
        assert fit.cost == pytest.approx(optimal_cost(LOGISTIC, X, y))
        assert fit.status == "max_iter"

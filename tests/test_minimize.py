"""minimize: the plain update, the line search, restarts, and what it says about its end."""

import math
import pickle
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gdfast import ConvergenceWarning, DivergenceError, minimize, schedules


def bowl(x):
    return (x - 3) ** 2


def bowl_slope(x):
    return 2 * (x - 3)


def rosenbrock(x):
    return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2


def rosenbrock_slope(x):
    bend = x[1] - x[0] ** 2
    return np.array([-400 * x[0] * bend - 2 * (1 - x[0]), 200 * bend])


def ripples(x):
    """A bowl with a dip near every whole number. The lowest is at 0."""
    return np.sum(x**2 + 2 - 2 * np.cos(2 * np.pi * x))


@pytest.fixture(params=["differences", "grad"])
def maybe(request):
    """Passes a gradient on, or withholds it."""
    return lambda grad: grad if request.param == "grad" else None


class TestPassedAlpha:
    @pytest.mark.parametrize("alpha", [1e-3, schedules.inverse_time(1e-3, 0.01)])
    def test_is_the_textbook_loop(self, alpha, maybe):
        points = [np.array([-1.2, 1.0])]
        for t in range(60):
            rate = alpha(t) if callable(alpha) else alpha
            points.append(points[-1] - rate * rosenbrock_slope(points[-1]))
        grad = maybe(rosenbrock_slope)
        result = minimize(rosenbrock, points[0], grad, alpha=alpha, iters=60, record_path=True)
        assert_allclose(result.path, points, rtol=0 if grad else 1e-8)
        assert result.history.tolist() == [rosenbrock(x) for x in result.path[1:]]
        assert (result.initial_cost, result.cost) == (rosenbrock(points[0]), rosenbrock(result.x))
        assert (result.n_iter, result.status) == (60, "max_iter")

    @pytest.mark.parametrize("tol", [1e-2, 1e-5, None])
    def test_stops_at_the_first_point_within_tol(self, tol, maybe):
        result = minimize(bowl, 0, maybe(bowl_slope), alpha=0.05, tol=tol)
        assert result.status == "converged"
        assert 0.8 < abs(result.x - 3) / (3 * (tol or 1e-8)) < 1.01

    def test_the_test_has_no_units(self):
        def steps(height, width):
            return minimize(lambda x: height * bowl(x / width), 0, alpha=0.1 * width**2 / height)

        assert steps(1, 1).n_iter == steps(1e-12, 1e9).n_iter == steps(1e12, 1e-6).n_iter

    def test_each_point_is_evaluated_once(self):
        values, slopes = [], []
        result = minimize(
            lambda x: values.append(x) or bowl(x), 0, lambda x: slopes.append(x) or bowl_slope(x),
            alpha=0.1, iters=3, record_path=True,
        )  # fmt: skip
        assert (values, slopes) == (result.path.tolist(), result.path[:-1].tolist())

    def test_crawling_is_not_convergence(self, maybe):
        result = minimize(bowl, 1, maybe(bowl_slope), alpha=1e-12, iters=200, tol=1e-3)
        assert result.status == "max_iter"

    def test_one_settled_entry_does_not_hide_a_crawling_one(self):
        result = minimize(
            lambda x: bowl(x[0]) + 1e-9 * bowl(x[1]), [0, 1], alpha=0.3, iters=300, tol=1e-4
        )
        assert result.status == "max_iter"

    def test_a_summit_is_not_convergence(self):
        with pytest.warns(ConvergenceWarning, match="did not converge"):
            assert minimize(math.cos, 0, alpha=0.1).status == "max_iter"

    def test_an_entry_that_starts_at_its_minimum(self, maybe):
        result = minimize(lambda x: x @ x, [5, 0], maybe(lambda x: 2 * x), alpha=0.1)
        assert result.status == "converged"
        assert_allclose(result.x, 0, atol=1e-11)

    def test_decay_leaps_out_of_a_local_minimum(self):
        def two_valleys(x):
            return x**2 / 2 - np.exp(-50 * (x - 2) ** 2)

        assert minimize(two_valleys, 2.2, alpha=0.005).x > 1.9
        result = minimize(two_valleys, 2.2, alpha=schedules.inverse_time(0.5, 0.01))
        assert (result.status, result.x) == ("converged", pytest.approx(0, abs=1e-8))


class TestDivergence:
    def test_overflow_names_a_rate_that_works(self, maybe):
        def steep(x):
            return float(x) ** 4 + x**2  # a Python float raises OverflowError

        with pytest.raises(DivergenceError, match="too large") as caught:
            minimize(steep, 3, maybe(lambda x: 4 * x**3 + 2 * x), alpha=1)
        so_far = caught.value.fit
        assert (so_far.status, so_far.cost) == ("diverged", steep(so_far.x))
        rate = float(re.search(r"alpha=(\S+)$", str(caught.value))[1])
        assert minimize(steep, 3, alpha=rate).status == "converged"

    @pytest.mark.parametrize("alpha", [1.0, 1.1])
    def test_oscillation_and_growth_return_with_a_warning(self, alpha):
        with pytest.warns(ConvergenceWarning, match="try alpha="):
            result = minimize(bowl, 0, alpha=alpha, iters=30)
        assert (result.status, result.n_iter) == ("diverged", 30)

    @pytest.mark.parametrize("alpha", [0.1, 0.5, 0.7, 0.99])
    def test_no_false_alarm_while_zigzagging_or_in_rounding(self, alpha):
        assert minimize(lambda x: x * x - 2 * x + 1, 0, alpha=alpha, iters=300).status == "max_iter"

    @pytest.mark.parametrize("alpha", [None, 2.0])
    def test_a_function_with_no_floor(self, alpha):
        with pytest.raises(DivergenceError, match="no minimum"):
            minimize(lambda x: -(x**2), 1, alpha=alpha)


class TestLineSearch:
    @pytest.mark.parametrize("height", [1e-30, 1, 1e30])
    @pytest.mark.parametrize("units", [(1, 1), (1e-9, 1e9)])
    def test_rosenbrock_in_any_units(self, height, units, maybe):
        result = minimize(
            lambda x: height * rosenbrock(x / units),
            np.multiply([-1.2, 1], units),
            maybe(lambda x: height * rosenbrock_slope(x / units) / units),
        )
        assert (result.status, result.n_iter < 60) == ("converged", True)
        assert_allclose(result.x, units, rtol=1e-7)
        assert (np.diff(result.history) < 0).all()

    @pytest.mark.parametrize(
        ("fun", "grad", "x0", "best"),
        [
            (lambda x: x * x - 2 * x + 1, lambda x: 2 * x - 2, 0, 1),
            (lambda x: x**4, lambda x: 4 * x**3, 5, 0),
            (lambda x: x * np.log(x), lambda x: np.log(x) + 1, 50, 1 / math.e),
            (lambda x: math.cosh(x - 1), lambda x: math.sinh(x - 1), 300, 1),
            (lambda x: np.cosh(x - 1.7e9), lambda x: np.sinh(x - 1.7e9), 1.7e9 + 5, 1.7e9),
            (lambda x: x**3 - 3 * x, lambda x: 3 * x**2 - 3, 10, 1),
            (bowl, bowl_slope, 3, 3),
        ],
        ids=["cancellation", "flat", "domain", "steep", "timestamp", "local", "already there"],
    )
    def test_awkward_functions(self, fun, grad, x0, best, maybe):
        result = minimize(fun, x0, maybe(grad))
        assert (result.status, result.x) == ("converged", pytest.approx(best, rel=0, abs=3e-7))

    def test_a_large_constant_costs_only_its_rounding(self, maybe):
        result = minimize(lambda x: 1e9 + rosenbrock(x), [-1.2, 1], maybe(rosenbrock_slope))
        assert rosenbrock(result.x) < 10 * np.spacing(1e9)

    def test_leaves_a_saddle(self, maybe):
        result = minimize(
            lambda x: x[0] * x[1] + np.sum(x**4) / 4, [0, 0], maybe(lambda x: x[::-1] + x**3)
        )
        assert (result.status, result.cost) == ("converged", pytest.approx(-0.5, abs=1e-14))

    def test_many_entries_in_many_units_need_few_gradients(self):
        units, calls = np.geomspace(1e-6, 1e6, 5000), []

        def grad(x):
            calls.append(x)
            return bowl_slope(x / units) / units

        result = minimize(lambda x: bowl(x / units).sum(), 0 * units, grad)
        assert_allclose(result.x, 3 * units, rtol=1e-8)
        assert len(calls) < 100

    @pytest.mark.parametrize("iters", [0, 1, 50])
    def test_a_count_is_exact(self, iters):
        result = minimize(bowl, 0, iters=iters, record_path=True)
        assert (result.status, result.n_iter, len(result.path)) == ("max_iter", iters, iters + 1)

    def test_a_loose_tol_stops_sooner(self):
        loose, tight = (minimize(lambda x: (x - 1) ** 4, 0, tol=tol) for tol in (1e-2, None))
        assert loose.n_iter < tight.n_iter
        assert abs(tight.x - 1) < 1e-6 < abs(loose.x - 1) < 0.1

    @pytest.mark.parametrize("edge", [0, 0.5])
    @pytest.mark.parametrize("power", [0.5, 1])
    def test_the_edge_of_the_domain_is_not_convergence(self, edge, power, maybe):
        def fun(x):
            return np.sqrt(x[0] - edge) ** (2 * power) + bowl(x[1])

        def grad(x):
            return [power * (x[0] - edge) ** (power - 1), bowl_slope(x[1])]

        for start in np.random.default_rng(0).uniform((1, -5), (5, 5), (4, 2)):
            with pytest.warns(ConvergenceWarning):
                assert minimize(fun, start, maybe(grad)).status == "max_iter"

    def test_the_edge_of_the_gradients_domain_is_not_convergence(self):
        def grad(x):
            return 2 * x if x.sum() > 1 else x * np.nan

        with pytest.warns(ConvergenceWarning):
            assert minimize(lambda x: x @ x, [6, 4, 2], grad).status == "max_iter"

    @pytest.mark.parametrize("start", [1, 3, [3, 4]])
    def test_a_minimum_with_no_gradient_is_approached(self, start):
        result = minimize(np.linalg.norm, start, lambda x: x / np.linalg.norm(x))
        assert result.status == "converged"
        assert result.cost < 1e-7

    @pytest.mark.parametrize("tol", [None, 0.1])
    def test_a_minimum_near_the_edge_is_convergence(self, tol):
        assert minimize(lambda x: x - 1e-4 * np.log(x), 3, tol=tol).status == "converged"

    def test_a_wrong_gradient_is_not_convergence(self):
        with pytest.raises(ValueError, match="grad does not match fun"):
            minimize(bowl, 0, lambda x: -bowl_slope(x))
        with pytest.warns(ConvergenceWarning):
            result = minimize(rosenbrock, [-1.2, 1], lambda x: rosenbrock_slope(x) + np.eye(2)[0])
        assert result.status == "max_iter"

    @settings(max_examples=40)
    @given(st.integers(0, 2**32), st.integers(1, 5), st.booleans())
    def test_random_convex_functions_in_random_units(self, seed, n, has_grad):
        random = np.random.default_rng(seed)
        mix = np.linalg.qr(random.normal(size=(n, n)))[0] * 10 ** random.uniform(-3, 0, (n, 1))
        units, best = 10 ** random.uniform(-6, 9, n), random.normal(size=n)

        def fun(x):
            return np.hypot(1, mix @ (x / units - best)).sum()

        def grad(x):
            z = mix @ (x / units - best)
            return mix.T @ (z / np.hypot(1, z)) / units

        result = minimize(fun, np.zeros(n), grad if has_grad else None)
        assert (result.status, result.cost) == ("converged", pytest.approx(n, rel=1e-13))


class TestRestarts:
    @pytest.mark.parametrize("alpha", [None, 0.005])
    def test_one_run_sticks_and_restarts_find_the_best(self, alpha):
        stuck = minimize(ripples, [2.1, -0.9], alpha=alpha)
        assert (stuck.status, stuck.x.round().tolist()) == ("converged", [2, -1])
        best = minimize(ripples, [2.1, -0.9], alpha=alpha, restarts=30, bounds=[(-2, 2)] * 2)
        assert_allclose(best.x, 0, atol=1e-7)
        assert (len(best.runs), best.runs[0].cost) == (31, stuck.cost)
        assert best.cost == min(run.cost for run in best.runs)
        assert {run.status for run in best.runs} == {"converged"}

    def test_without_bounds(self):
        assert minimize(ripples, 2.1, restarts=40).x == pytest.approx(0, abs=1e-7)

    def test_bounds_and_seed_only_place_the_starts(self):
        def starts(seed):
            result = minimize(
                lambda x: x @ x, [9, 9], restarts=5, bounds=[(1, 2), (-7, -7)], seed=seed,
                record_path=True,
            )  # fmt: skip
            assert_allclose(result.x, 0, atol=1e-9)
            return np.array([run.path[0] for run in result.runs[1:]])

        first = starts(0)
        assert ((first >= (1, -7)) & (first <= (2, -7))).all()
        assert_array_equal(first, starts(0))
        assert not np.array_equal(first, starts(1))

    def test_runs_that_diverge_or_cannot_start_are_passed_over(self):
        def fun(x):
            return x**4 + x**2 if x > -2 else math.nan

        result = minimize(fun, 5, alpha=0.1, restarts=10, bounds=(-3, 3))
        assert result.runs[0].status == "diverged"
        assert any(math.isnan(run.cost) for run in result.runs)
        assert (result.status, result.x) == ("converged", pytest.approx(0, abs=1e-9))

    def test_an_error_only_if_all_overflow(self):
        with pytest.raises(DivergenceError) as caught:
            minimize(lambda x: x**4, 5, alpha=1, restarts=2, bounds=(4, 6))
        assert [run.status for run in caught.value.fit.runs] == ["diverged"] * 3


class TestInterface:
    @pytest.mark.parametrize("shape", [(), (1,), (3,), (2, 3), (2, 1, 2)])
    def test_x_keeps_its_shape(self, shape, maybe):
        def fun(x):
            assert np.shape(x) == shape
            return np.sum(bowl(x))

        result = minimize(fun, np.zeros(shape, int), maybe(bowl_slope), record_path=True)
        assert type(result.x) is (np.ndarray if shape else float)
        assert np.shape(result.x) == shape
        assert_allclose(result.x, 3)
        assert result.path.shape == (result.n_iter + 1, *shape)

    def test_functions_may_change_their_argument_and_reuse_their_result(self):
        x0, buffer = np.zeros(2), np.empty(2)

        def fun(x):
            x -= 3
            return x @ x

        result = minimize(fun, x0, lambda x: np.multiply(2, x - 3, out=buffer))
        assert_allclose(result.x, 3)
        assert not x0.any()

    def test_a_gradient_in_any_layout(self):
        best = np.arange(6.0).reshape(2, 3)
        for form in (np.asfortranarray, np.ravel, np.ndarray.tolist, np.float32):
            result = minimize(
                lambda x: np.square(x - best).sum(), 0 * best, lambda x, form=form: form(x - best),
                alpha=1, iters=1,
            )  # fmt: skip
            assert_array_equal(result.x, best)

    def test_a_callback_sees_each_step_and_ends_every_run(self):
        seen = []

        def callback(so_far):
            seen.append(so_far.cost)
            return so_far.n_iter == 4

        result = minimize(bowl, 0, alpha=0.1, restarts=3, callback=callback)
        assert (result.status, result.history.tolist(), len(result.runs)) == ("stopped", seen, 1)

    @pytest.mark.parametrize(("restarts", "shown"), [(0, "5/5"), (2, "3/3")])
    def test_progress_counts_steps_or_runs(self, restarts, shown, capsys):
        minimize(bowl, 0, alpha=0.1, iters=5, restarts=restarts, progress=True)
        assert shown in capsys.readouterr().err

    def test_the_result_pickles(self):
        result = minimize(bowl, 0, restarts=1)
        copy = pickle.loads(pickle.dumps(result))
        assert (copy.x, copy.runs[1].cost) == (result.x, result.runs[1].cost)

    @pytest.mark.parametrize(
        ("change", "error", "message"),
        [
            ({"fun": 3}, TypeError, "fun must be a function"),
            ({"fun": lambda x: None}, TypeError, "fun returned None"),
            ({"fun": lambda x: x}, ValueError, r"one number, got shape \(2,\)"),
            ({"fun": lambda x: "a"}, TypeError, "result of fun must hold real numbers"),
            ({"fun": lambda x: math.nan}, ValueError, "finite at x0"),
            ({"fun": lambda x: 1 // 0}, ZeroDivisionError, "zero"),
            ({"grad": 0.1}, TypeError, "grad must be a function"),
            ({"grad": lambda x: 1.0}, ValueError, "grad must return the shape of x0"),
            ({"grad": lambda x: x / 0}, ValueError, "gradient must be finite at x0"),
            ({"x0": []}, ValueError, "at least one number"),
            ({"x0": [0, math.inf]}, ValueError, "x0 contains infinity"),
            ({"x0": "a"}, TypeError, "x0 must hold real numbers"),
            ({"alpha": 0}, ValueError, "alpha must be"),
            ({"alpha": lambda t: -1.0 - t}, ValueError, "schedule must return finite rates"),
            ({"iters": -1}, ValueError, "iters must be"),
            ({"tol": -1}, ValueError, "tol must be"),
            ({"restarts": 1.5}, ValueError, "restarts must be"),
            ({"bounds": [(0, 1)] * 3}, ValueError, "a pair for each of the 2 entries"),
            ({"bounds": (1, 0)}, ValueError, "low <= high"),
            ({"bounds": (0, None)}, ValueError, "bounds must be finite"),
            ({"iters": 1e13, "record_path": True}, ValueError, "GB of memory"),
        ],
    )
    def test_bad_input(self, change, error, message):
        with pytest.raises(error, match=message):
            minimize(**{"fun": rosenbrock, "x0": [0, 0], **change})

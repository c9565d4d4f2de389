"""The plots, checked through what they put on their Axes."""

import io
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from gdfast import ConvergenceWarning, DivergenceError, linear, logistic, minimize, plot, sigmoid

MODULES = pytest.mark.parametrize("module", [linear, logistic], ids=["linear", "logistic"])


@pytest.fixture
def ax():
    return Figure().subplots()


def sample(module, n_features, n_rows=60):
    random = np.random.default_rng(0)
    X = random.normal(1, 1, (n_rows, n_features))
    y = X @ np.linspace(1, -0.5, n_features) - 0.5 + random.normal(size=n_rows)
    return X.squeeze(), (y > 0) * 1.0 if module is logistic else y


def line(ax, label):
    """The points of the one line whose label starts so, or None."""
    found = [each.get_xydata() for each in ax.lines if each.get_label().startswith(label)]
    assert len(found) <= 1
    return found[0] if found else None


def contour_points(ax):
    """Each contour's height, with a few of its points that are in sight."""
    contours = ax.collections[-1]
    for level, path in zip(contours.levels, contours.get_paths(), strict=True):
        in_sight = [point for point in path.vertices if ax.viewLim.contains(*point)]
        for point in in_sight[::20]:
            yield level, point


def overflowed(X, y):
    with pytest.raises(DivergenceError) as caught:
        linear.gradient_descent(X, y, alpha=10, iters=1000, record_path=True)
    return caught.value.fit


class TestCost:
    def test_draws_each_run_from_its_start(self, ax):
        X, y = sample(linear, 2)
        fits = [linear.gradient_descent(X, y, alpha=0.1, iters=count) for count in (0, 9)]
        assert plot.cost(*fits, ax=ax, labels=["none", "nine"]) is ax
        assert_array_equal(line(ax, "none"), [[0, fits[0].cost]])
        assert_array_equal(line(ax, "nine")[:, 1], [fits[1].initial_cost, *fits[1].history])
        assert (ax.get_xlabel(), ax.get_yscale()) == ("iteration", "linear")

    def test_a_stochastic_run_counts_epochs(self, ax):
        fit = linear.stochastic_gradient_descent(*sample(linear, 2), alpha=0.01, epochs=3)
        assert fit.plot(ax).get_xlabel() == "epoch"

    def test_a_diverged_run_does_not_flatten_a_healthy_one(self, ax):
        X, y = sample(linear, 2)
        healthy = linear.gradient_descent(X, y, alpha=0.1, iters=50)
        plot.cost(healthy, overflowed(X, y), ax=ax)
        assert healthy.initial_cost < ax.get_ylim()[1] < 30 * healthy.initial_cost
        assert line(ax, "run 2 (diverged)") is not None

    @pytest.mark.parametrize(("floor", "scale"), [(0, "log"), (-1, "linear")])
    def test_minimize_with_its_restarts(self, floor, scale, ax):
        result = minimize(lambda x: x**2 + floor, 2, alpha=0.1, iters=30, restarts=2)
        result.plot(ax)
        assert (len(ax.lines), ax.get_yscale()) == (3, scale)
        assert_array_equal(line(ax, "run 1")[1:, 1], result.history)

    def test_makes_a_figure_if_given_none(self):
        matplotlib.use("agg")
        from matplotlib import pyplot

        ax = minimize(abs, 1, alpha=0.1, iters=2).plot()
        assert ax.figure is pyplot.gcf()
        pyplot.close(ax.figure)


class TestContour:
    @MODULES
    @pytest.mark.parametrize("n_features", [1, 2, 4])
    @pytest.mark.parametrize("plain", [True, False], ids=["plain", "penalty and weights"])
    def test_lines_are_levels_of_the_runs_own_cost(self, module, n_features, plain, ax):
        X, y = sample(module, n_features)
        weights = None if plain else np.linspace(0, 3, len(y))
        objective = {"lambda_": 0 if plain else 20, "sample_weight": weights}
        fit = module.gradient_descent(X, y, alpha=0.2, iters=20, record_path=True, **objective)
        best = np.append(*module.gradient_descent(X, y, **objective))
        axes = [3, 1] if n_features == 4 else [0, 1]
        assert plot.contour(X, y, fit, ax=ax, sample_weight=weights, features=axes) is ax

        path = np.column_stack([fit.path.w, fit.path.b])[:, axes]
        assert_array_equal(line(ax, "path"), path)
        assert all(ax.viewLim.contains(*point) for point in path)
        assert_allclose(line(ax, "minimum"), [best[axes]])
        lowest = module.compute_cost(X, y, best[:-1], best[-1], **objective)
        points = list(contour_points(ax))
        assert len(points) > 30
        for level, point in points:
            best[axes] = point
            cost = module.compute_cost(X, y, best[:-1], best[-1], **objective)
            assert cost - lowest == pytest.approx(level - lowest, rel=0.05)

    def test_the_thin_valley_of_raw_units(self, ax):
        X, y = sample(linear, 1)
        X = 2000 + 10 * X
        fit = linear.gradient_descent(X, y)
        plot.contour(X, y, fit, ax=ax)
        assert line(ax, "path") is None
        assert_array_equal(line(ax, "fit"), [tuple(fit)])
        levels, points = zip(*contour_points(ax), strict=True)
        costs = np.array([linear.compute_cost(X, y, *point) for point in points])
        assert_allclose(costs - fit.cost, np.array(levels) - fit.cost, rtol=0.05)

    def test_a_fixed_intercept_stays_fixed(self, ax):
        X, y = sample(linear, 2)
        fit = linear.gradient_descent(X, y, b=5, fit_intercept=False)
        assert_allclose(line(plot.contour(X, y, fit, ax=ax), "minimum"), [fit.w])

    def test_separable_classes_get_no_minimum(self, ax):
        X, _ = sample(logistic, 1)
        with pytest.warns(ConvergenceWarning):
            fit = logistic.gradient_descent(X, X > 1)
        assert line(plot.contour(X, X > 1, fit, ax=ax), "minimum") is None
        assert list(contour_points(ax))


class TestModel:
    @MODULES
    def test_one_feature(self, module, ax):
        X, y = sample(module, 1)
        w, b = fit = module.gradient_descent(X, y)
        assert plot.model(X, y, fit, ax=ax, sample_weight=np.arange(60)) is ax
        dots = ax.collections[0]
        rows = [X.tolist().index(x) for x in dots.get_offsets()[:, 0]]
        assert_array_equal(dots.get_offsets()[:, 1], y[rows])
        assert_allclose(dots.get_sizes() / dots.get_sizes().max(), np.divide(rows, 59))
        x, curve = line(ax, "pr").T
        assert_allclose(curve, w * x + b if module is linear else sigmoid(w * x + b))
        if module is logistic:
            assert_allclose(line(ax, "decision boundary")[:, 0], -b / w)

    @MODULES
    def test_two_features(self, module, ax):
        X, y = sample(module, 2)
        w, b = fit = module.gradient_descent(X, y)
        plot.model(pd.DataFrame(X, columns=["age", "size"]), y, fit, ax=ax)
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("age", "size")
        corner = np.dot(w, (ax.get_xlim()[1], ax.get_ylim()[0])) + b
        assert_allclose(
            ax.images[0].get_array()[0, -1], corner if module is linear else sigmoid(corner)
        )
        if module is logistic:
            assert_allclose(ax.collections[-1].get_paths()[0].vertices @ w, -b)

    def test_many_sparse_rows_and_features(self, ax):
        X, y = sample(linear, 5, n_rows=6000)
        fit = linear.gradient_descent(X, y)
        dots = plot.model(sparse.csr_array(X), y, fit, ax=ax).collections[0].get_offsets()
        rows = np.argsort(y)[np.searchsorted(np.sort(y), dots[:, 1])]
        assert len(set(rows)) == plot.MAX_DOTS
        assert_allclose(dots[:, 0], X[rows] @ fit.w + fit.b)

    def test_several_outputs(self, ax):
        X = np.arange(5.0)
        y = np.column_stack([2 * X, 1 - X])
        plot.model(X, y, linear.gradient_descent(X, y), ax=ax)
        (x, first), (_, second) = (each.get_xydata().T for each in ax.lines)
        assert_allclose([first, second], [2 * x, 1 - x], atol=1e-9)


@pytest.mark.parametrize("n_features", [1, 2, 3])
def test_an_overflowed_run_renders_without_warnings(n_features):
    X, y = sample(linear, n_features)
    fit, figure = overflowed(X, y), Figure(dpi=30)
    curve, plane, data = figure.subplots(3)
    plot.cost(fit, ax=curve), plot.contour(X, y, fit, ax=plane), plot.model(X, y, fit, ax=data)
    figure.savefig(io.BytesIO(), format="raw")
    assert line(plane, "fit: out of sight") is not None
    assert plane.viewLim.contains(0, 0)
    assert np.abs([plane.get_xlim(), data.get_ylim()]).max() < 100


@pytest.mark.parametrize("X", [[0, 0, 0], [5, 5, 5], [[1, 1], [2, 2], [3, 3]]])
@pytest.mark.parametrize("y", [[0, 0, 0], [1, 2, 3]])
def test_degenerate_data_has_a_finite_window(X, y, ax):
    fit = linear.gradient_descent(X, y, record_path=True)
    plot.contour(X, y, fit, ax=ax)
    assert ax.viewLim.contains(*line(ax, "fit")[0])
    assert np.isfinite(plot.model(X, y, fit, ax=ax).viewLim.extents).all()


def test_bad_input_draws_nothing(ax):
    X, y = sample(linear, 2)
    fit = linear.gradient_descent(X, y)
    weighted = linear.gradient_descent(X, y, sample_weight=np.arange(60))
    for call, error, message in [
        (lambda: plot.cost(ax=ax), TypeError, "got nothing"),
        (lambda: plot.cost(fit, ax), TypeError, "got Fit, Axes"),
        (lambda: plot.cost(fit, ax=ax, labels="a"), ValueError, "one for each fit"),
        (lambda: plot.cost(fit, ax=[ax]), TypeError, "ax must be"),
        (lambda: plot.model(X, y, tuple(fit), ax=ax), TypeError, "must be a Fit"),
        (lambda: plot.model(X[:, 0], y, fit, ax=ax), ValueError, "w must have shape"),
        (lambda: plot.contour(X, y[1:], fit, ax=ax), ValueError, "60 rows"),
        (lambda: plot.contour(X, y, fit, ax=ax, features=(0, 2)), ValueError, "from 0 to 1"),
        (lambda: plot.contour(X, y, weighted, ax=ax), ValueError, "same sample_weight"),
        (lambda: plot.contour(X, X, linear.gradient_descent(X, X)), ValueError, "one output"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert not ax.has_data()


def test_without_matplotlib_the_error_names_the_extra():
    code = "import sys; sys.modules['matplotlib'] = None; import gdfast; gdfast.plot"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert "ImportError: gdfast.plot needs matplotlib, which is gdfast's extra `plot`" in run.stderr

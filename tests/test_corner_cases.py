"""Rare inputs and runs, each of which can pass for a sound one."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from gdfast import ConvergenceWarning, linear, logistic

rng = np.random.default_rng(0)
X = rng.normal(size=(50, 3))
Y = X @ [1.0, 2.0, 3.0] + rng.normal(size=50)


class TestInput:
    @pytest.mark.parametrize("form", [sparse.lil_array, sparse.dia_array])
    def test_sound_formats_are_read(self, form):
        np.testing.assert_allclose(linear.predict(form(X), [1, 2, 3], 0), X @ [1, 2, 3])

    @pytest.mark.parametrize("columns", [[0], [0, 1, 2, 2], [0, 1, 3], [-1, 0, 1]])
    def test_malformed_list_of_lists(self, columns):
        matrix = sparse.lil_array(X)
        matrix.rows[0] = columns
        with pytest.raises(ValueError, match="X is a malformed sparse matrix"):
            linear.gradient_descent(matrix, Y)

    def test_malformed_diagonals(self):
        matrix = sparse.dia_array(X)
        matrix.offsets = matrix.offsets[:1]
        with pytest.raises(ValueError, match="X is a malformed sparse matrix"):
            linear.gradient_descent(matrix, Y)

    def test_sparse_with_no_columns(self):
        with pytest.raises(ValueError, match="X has no features"):
            linear.gradient_descent(sparse.csr_array((50, 0)), Y)

    def test_list_of_masked_rows(self):
        rows = [np.ma.array(row, mask=[False, i == 7, False]) for i, row in enumerate(X)]
        with pytest.raises(ValueError, match=r"masked.*row 7, column 1"):
            linear.gradient_descent(rows, Y)

    def test_row_of_weights_is_told_the_shape_of_a_vector(self):
        with pytest.raises(ValueError, match=r"w must have shape \(3,\)"):
            linear.predict(X, np.ones((1, 3)), 0)

    def test_schedule_of_one_number_is_told_to_vectorise(self):
        with pytest.raises(ValueError, match=r"numpy\.vectorize"):
            linear.gradient_descent(X, Y, alpha=lambda t: 0.1 if t < 5 else 0.01, iters=20)


class TestPlainRuns:
    @pytest.mark.parametrize("level", [1e9, 1e11, 1e13])
    def test_targets_far_from_zero_converge_at_the_minimum(self, level):
        y = Y + level
        fit = linear.gradient_descent(X, y, alpha=0.1)
        assert fit.status == "converged"
        least = linear.gradient_descent(X, y - level).cost
        cost = linear.compute_cost(X, y - level, fit.w, fit.b - level)
        # A step of the intercept vanishes below half of its last digit.
        assert cost <= least * (1 + 1e-10) + (np.spacing(level) / 0.1) ** 2

    def test_watching_does_not_change_where_rounding_ends_a_run(self):
        alone = linear.gradient_descent(X, Y + 1e13, alpha=0.1)
        watched = linear.gradient_descent(X, Y + 1e13, alpha=0.1, record_path=True)
        np.testing.assert_array_equal(alone.history, watched.history)

    def test_resting_at_an_exact_fit_is_not_divergence(self):
        assert linear.gradient_descent(X, 0 * Y, alpha=5, iters=20).status == "max_iter"

    def test_cost_far_above_its_start_is_divergence_even_while_it_falls(self):
        # The first step overshoots the second row, and the later ones creep back.
        x, y = [1000.0, -1.0], [1, 1]
        with pytest.warns(ConvergenceWarning, match="diverged"):
            fit = logistic.gradient_descent(x, y, alpha=1, iters=50, fit_intercept=False)
        assert fit.status == "diverged"
        assert (np.diff(fit.history) < 0).all()

    def test_advice_on_many_columns_needs_memory_for_a_few_vectors(self):
        n = 100_000
        wide = sparse.eye_array(50, n, format="csr") * np.linspace(1, 10, 50)[:, None]
        tracemalloc.start()
        try:
            with pytest.warns(ConvergenceWarning, match=r"alpha=0\.5\b"):
                linear.gradient_descent(wide, Y, alpha=2, iters=10, fit_intercept=False)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert peak < 30 * 8 * n


@pytest.mark.parametrize("repeats", [1, 20])
@pytest.mark.parametrize("dtype", ["float64", "Float64", "Int64", "int8", "boolean"])
def test_frames_of_mixed_types_at_any_size(dtype, repeats):
    pd = pytest.importorskip("pandas")
    values = np.tile(np.c_[X, Y > 0], (repeats, 1))
    frame = pd.DataFrame(values).astype({3: dtype})
    np.testing.assert_allclose(linear.predict(frame, np.ones(4), 0), values.sum(axis=1))
    if dtype != "int8":
        frame.iloc[7, 3] = None
        with pytest.raises(ValueError, match=r"missing.*row 7, column 3"):
            linear.predict(frame, np.ones(4), 0)


@pytest.mark.parametrize("model", [linear, logistic])
def test_stochastic_runs_find_the_gap_between_two_timestamps_without_an_intercept(model):
    rng = np.random.default_rng(1)
    y = rng.integers(0, 2, 500)
    began, lasted = 1.7e9 + rng.integers(0, 3600, 500), rng.integers(0, 60, 500) + 20 * y
    least = model.gradient_descent(np.c_[began, lasted], y, fit_intercept=False).cost
    fit = model.stochastic_gradient_descent(np.c_[began, began + lasted], y, fit_intercept=False)
    assert fit.status == "converged"
    assert fit.cost <= 1.01 * least

"""Rare inputs and runs, each of which can pass for a sound one."""

import numpy as np
import pytest
from scipy import sparse

from gdfast import linear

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

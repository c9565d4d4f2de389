"""With ``alpha`` left out, a run reaches the minimum whatever the data looks like."""

from functools import cache

import numpy as np
import pytest
import scipy.sparse
from support import (
    LINEAR,
    LOGISTIC,
    assert_at_minimum,
    assert_close,
    assert_identical_fits,
    assert_same_point,
    descend,
    load_dataset,
    needs_data,
    optimal_cost,
    peak_memory,
    some_weights,
    timestamps,
)

from gdfast import ConvergenceWarning, linear, logistic

# How close to the least cost a default run promises to come.
WITHIN = {"batch": 1e-8, "stochastic": 1e-2}

PROBLEMS = [
    ("synthetic", LINEAR),
    ("synthetic", LOGISTIC),
    pytest.param("flights", LINEAR, marks=needs_data),
    pytest.param("flights", LOGISTIC, marks=needs_data),
    pytest.param("california", LINEAR, marks=needs_data),
    pytest.param("credit", LOGISTIC, marks=needs_data),
    pytest.param("spambase", LOGISTIC, marks=needs_data),
]


@cache
def solved_problem(name, model):
    X, y = model.raw_data() if name == "synthetic" else load_dataset(name)
    if (name, model) == ("flights", LOGISTIC):
        y = (y > 15).astype(float)
    return X, y, optimal_cost(model, X, y)


@pytest.mark.parametrize(("name", "model"), PROBLEMS, ids=str)
class TestRawData:
    @pytest.mark.parametrize("unit", [1, 1e-6, 1e6])
    def test_in_any_units(self, name, model, method, unit):
        X, y, best = solved_problem(name, model)
        fit = descend(model.fast, method, X * unit, y)
        assert_at_minimum(model, fit, X * unit, y, WITHIN[method], best)
        if model is LINEAR and unit != 1:
            fit = descend(model.fast, method, X, y * unit)
            assert_at_minimum(model, fit, X, y * unit, WITHIN[method], best * unit**2)

    def test_with_a_timestamp_column(self, name, model, method):
        X, y, _ = solved_problem(name, model)
        X = np.column_stack([X, np.random.default_rng(0).permutation(timestamps(len(X)))])
        assert_at_minimum(model, descend(model.fast, method, X, y), X, y, WITHIN[method])


def sorted_by_target(X, y):
    return X[np.argsort(y)], np.sort(y)


def with_outlier_rows(X, y):
    return X * np.where(np.arange(len(X)) % 200 == 0, 100, 1)[:, None], y


def with_redundant_columns(X, y):
    return np.column_stack([X, X[:, 0], X[:, 1] - X[:, 2], np.full(len(X), 0.1), 0 * y]), y


AWKWARD_DATA = {
    "sorted_by_target": sorted_by_target,
    "outlier_rows": with_outlier_rows,
    "redundant_columns": with_redundant_columns,
    "nearly_collinear": lambda X, y: (X[:, :1] + 0.03 * X, y),
    "only_constant_columns": lambda X, y: (np.ones_like(X), y),
    "one_column": lambda X, y: (X[:, :1], y),
    "f_order": lambda X, y: (np.asfortranarray(X), y),
    "integers": lambda X, y: ((1000 * X).astype(np.int16), y),
    "sparse": lambda X, y: (scipy.sparse.csr_array(np.maximum(X, 0) * [1e-3, 1, 1, 1, 1e4]), y),
}


@pytest.mark.parametrize("name", AWKWARD_DATA)
def test_awkward_data(model, method, name):
    X, y = AWKWARD_DATA[name](*model.data(1000, 5))
    assert_at_minimum(model, descend(model.fast, method, X, y), X, y, WITHIN[method])


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    "objective",
    [
        {"lambda_": 1.0},
        {"lambda_": 1e5},
        {"sample_weight": some_weights(2000), "lambda_": 10.0},
        {"sample_weight": np.random.default_rng(0).lognormal(0, 2, 2000)},
        {"fit_intercept": False},
    ],
    ids=["penalty", "heavy_penalty", "weights", "uneven_weights", "no_intercept"],
)
def test_objective_is_the_callers(model, method, form, objective):
    X, y = model.raw_data()
    fit = descend(model.fast, method, form(X), y, **objective)
    assert_at_minimum(model, fit, X, y, WITHIN[method], **objective)
    assert (fit.b == 0) == ("fit_intercept" in objective)


def test_float32_data(model, method):
    X, y = model.data(1000, 5)
    X = (X * [1e-3, 1, 1, 1e3, 1e6] + [0, 0, 100, 0, 0]).astype(np.float32)
    fit = descend(model.fast, method, X, y)
    assert fit.status == "converged"
    cost = model.reference.compute_cost(X, y, *fit)
    assert cost == pytest.approx(optimal_cost(model, X, y), rel=WITHIN[method])


def test_more_features_than_rows(model, method):
    X, y = model.data(40, 150)
    fit = descend(model.fast, method, X, y, lambda_=1.0)
    assert_at_minimum(model, fit, X, y, WITHIN[method], lambda_=1.0)


@pytest.mark.parametrize("shape", [(1, 3), (10, 40)], ids=str)
def test_underdetermined_least_squares_interpolates(shape):
    X, y = LINEAR.data(*shape)
    fit = linear.gradient_descent(X, y)
    assert fit.status == "converged"
    assert_close(linear.predict(X, *fit), y, 1e-8)


def test_several_outputs_in_different_units(method):
    X, y = LINEAR.raw_data()
    targets = np.column_stack([1e6 * y, 1e-6 * LINEAR.targets(X, seed=1)])
    fit = descend(linear, method, X, targets)
    for target, w, b in zip(targets.T, fit.w.T, fit.b, strict=True):
        best = optimal_cost(LINEAR, X, target)
        assert linear.compute_cost(X, target, w, b) == pytest.approx(best, WITHIN[method], abs=0)


def test_start_far_from_the_minimum(model, method):
    X, y = model.data(1000, 5)
    fit = descend(model.fast, method, X, y, w=np.full(5, 50.0), b=-50.0)
    assert_at_minimum(model, fit, X, y, WITHIN[method])
    assert_close(fit.initial_cost, model.reference.compute_cost(X, y, np.full(5, 50.0), -50.0))


@pytest.mark.parametrize(
    "options",
    [{"batch_size": 32}, {"order": "shuffle"}, {"order": "random"}, {"order": "cyclic"}],
    ids=str,
)
def test_stochastic_options_are_taken(model, options):
    X, y = model.raw_data()
    fit = model.fast.stochastic_gradient_descent(X, y, **options)
    assert_at_minimum(model, fit, X, y, WITHIN["stochastic"])


def test_stochastic_run_depends_on_the_seed_alone(model):
    X, y = model.raw_data()
    first, again, other = (model.fast.stochastic_gradient_descent(X, y, seed=s) for s in (1, 1, 2))
    assert_identical_fits(again, first)
    assert other.cost != first.cost


@pytest.mark.parametrize("count", [0, 1, 60])
def test_passed_count_is_obeyed(model, method, count):
    fit = descend(model.fast, method, *model.raw_data(), count=count)
    assert (fit.n_iter, len(fit.history), fit.status) == (count, count, "max_iter")
    assert fit.cost <= fit.initial_cost


def test_batch_history_is_the_falling_cost_along_the_path(model):
    X, y = model.raw_data()
    fit = model.fast.gradient_descent(X, y, record_path=True)
    points = list(zip(fit.path.w, fit.path.b, strict=True))
    costs = [model.reference.compute_cost(X, y, *point) for point in points]
    assert_close([fit.initial_cost, *fit.history], costs, 1e-9)
    assert np.all(np.diff(costs) <= 1e-9 * fit.cost)
    assert_same_point(points[-1], fit, 0)


def test_callback_stops_the_run(model, method):
    fit = descend(model.fast, method, *model.raw_data(), count=9, callback=lambda fit: True)
    assert (fit.status, fit.n_iter) == ("stopped", 1)


@pytest.mark.parametrize("shape", [(200, 3), (20, 60)], ids=str)
def test_separable_classes_end_promptly_with_a_warning(method, shape):
    X, _ = LOGISTIC.data(*shape)
    y = X[:, 0] > 0
    X[:, 0] += 0.2 * y
    with pytest.warns(ConvergenceWarning, match="minimum"):
        fit = descend(logistic, method, X, y)
    assert fit.status == "no_minimum"
    assert fit.n_iter <= 100
    assert np.array_equal(logistic.predict(X, *fit), y)


def test_a_single_class_has_no_minimum_even_with_a_penalty(method):
    X, _ = LOGISTIC.data()
    with pytest.warns(ConvergenceWarning, match="minimum"):
        fit = descend(logistic, method, X, np.ones(50), lambda_=1.0)
    assert fit.status == "no_minimum"


def test_soft_labels_have_a_minimum_on_separable_data(method):
    X, _ = LOGISTIC.data(500)
    y = np.where(X[:, 0] > 0, 0.9, 0.1)
    assert_at_minimum(LOGISTIC, descend(logistic, method, X, y), X, y, WITHIN[method])


def test_thread_count_changes_no_bit(model, method):
    X, y = model.data(40_000, 30)
    serial = descend(model.fast, method, X, y, n_threads=1)
    for n_threads in [2, 3]:
        assert_identical_fits(descend(model.fast, method, X, y, n_threads=n_threads), serial)


def test_no_scaled_copy_is_made(model, method):
    X, y = model.data(60_000, 60)
    assert peak_memory(lambda: descend(model.fast, method, X, y)) < X.nbytes / 2


@needs_data
@pytest.mark.parametrize("name", ["a9a", "w8a"])
def test_real_sparse_data(method, name):
    X, y = load_dataset(name)
    X, y = X[::5], y[::5]  # the independent optimiser works on a dense copy
    fit = descend(logistic, method, X, y, lambda_=1.0)
    assert_at_minimum(LOGISTIC, fit, X, y, WITHIN[method], lambda_=1.0)


@needs_data
def test_real_text_data(method):
    from sklearn.linear_model import LogisticRegression

    X, y = load_dataset("rt_polarity_tfidf")
    peer = LogisticRegression(solver="newton-cg", tol=1e-10).fit(X, y)
    best = logistic.compute_cost(X, y, peer.coef_[0], peer.intercept_[0], 1.0)
    fit = descend(logistic, method, X, y, lambda_=1.0)
    assert fit.status == "converged"
    assert logistic.compute_cost(X, y, *fit, 1.0) == pytest.approx(best, rel=WITHIN[method])


def test_a_million_columns_need_memory_for_vectors_only(model, method):
    X, y = model.sparse_data(2000, 50, density=0.1)
    used = scipy.sparse.csr_array(X)
    wide = scipy.sparse.csr_array((used.data, used.indices * 20_000, used.indptr), (2000, 10**6))
    fits = []
    peak = peak_memory(lambda: fits.append(descend(model.fast, method, wide, y, lambda_=1.0)))
    assert peak < 60 * fits[0].w.nbytes
    assert fits[0].cost == pytest.approx(optimal_cost(model, X, y, 1.0), rel=WITHIN[method])

"""Ridge and LinearRegression, beside scikit-learn's."""

import copy
import io
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import LINEAR, assert_close, load_dataset, needs_data, optimal_cost, some_weights

from gdfast import LinearRegression, Ridge

both = pytest.mark.parametrize("kind", [Ridge, LinearRegression])


def problem(m, n, outputs=None, seed=0, density=1.0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(m, n)) + 0.5) * (rng.random((m, n)) < density)
    shape = () if outputs is None else (outputs,)
    return X, X @ rng.normal(size=(n, *shape)) + rng.normal(size=(m, *shape)) + 3


def assert_same_model(ours, theirs, tolerance=1e-9):
    assert_close(ours.coef_, theirs.coef_, tolerance)
    assert_close(ours.intercept_, theirs.intercept_, tolerance, floor=1)


@parametrize_with_checks(
    [Ridge(), Ridge(positive=True), LinearRegression(), LinearRegression(positive=True)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@both
@pytest.mark.parametrize("shape", [(40, 5), (8, 20), (30, 90)])
@pytest.mark.parametrize("outputs", [None, 1, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("is_weighted", [True, False])
def test_same_model_as_scikit_learn(kind, shape, outputs, fit_intercept, is_weighted):
    X, y = problem(*shape, outputs, density=0.8)
    weights = some_weights(len(X)) if is_weighted else None
    theirs = getattr(linear_model, kind.__name__)(fit_intercept=fit_intercept).fit(X, y, weights)
    for layout in (sparse.csr_array, np.asfortranarray, np.asarray):
        ours = kind(fit_intercept=fit_intercept).fit(layout(X), y, weights)
        assert_same_model(ours, theirs)
        assert_close(ours.predict(X), theirs.predict(X), 1e-9)
    if kind is LinearRegression:
        assert ours.rank_ == theirs.rank_
        assert_close(ours.singular_, theirs.singular_)


@pytest.mark.parametrize("shape", [(60, 6), (20, 80)])
@pytest.mark.parametrize("alpha", [0, [5.0], [0.0, 7.0, 0.0], np.array([100, 1, 0.01])])
def test_a_penalty_for_each_target(shape, alpha):
    X, y = problem(*shape, 3)
    ours = Ridge(alpha).fit(X, y)
    for k, own in enumerate(np.broadcast_to(alpha, 3)):
        theirs = linear_model.Ridge(own) if own else linear_model.LinearRegression()
        assert_close(ours.coef_[k], theirs.fit(X, y[:, k]).coef_)
    objective = np.square(ours.predict(X) - y).sum() + np.sum(alpha * np.square(ours.coef_).T)
    assert ours.loss_curve_[-1] == pytest.approx(objective / (2 * len(X)), rel=1e-12, abs=1e-20)
    assert ours.n_iter_.tolist() == [1, 1, 1]


@pytest.mark.parametrize("shape", [(60, 6), (20, 80)])
def test_a_passed_tol_drops_small_singular_values(shape):
    X, y = problem(*shape, 2)
    X[:, 4:] *= 1e-4
    theirs, ours = linear_model.LinearRegression(tol=1e-2), LinearRegression(tol=1e-2)
    assert_same_model(ours.fit(X, y), theirs.fit(X, y))
    assert ours.rank_ == theirs.rank_ == 4
    assert LinearRegression().fit(X, y).rank_ == min(shape[0] - 1, shape[1])


class TestManySparseColumns:
    X = sparse.random_array((1500, 5000), density=0.004, rng=0, format="csr")
    y = np.random.default_rng(0).normal(size=(1500, 2)) * [1, 1e-6] + 5

    def test_ridge(self):
        ours = Ridge(tol=1e-9).fit(self.X, self.y)
        theirs = linear_model.Ridge(tol=1e-12).fit(self.X, self.y)
        for k in range(2):
            assert_close(ours.coef_[k], theirs.coef_[k], 1e-7)
        assert ours.solver_ == "sparse_cg"
        assert len(ours.loss_curve_) == ours.n_iter_[0] > 1

    def test_the_shortest_solution(self):
        theirs = linear_model.LinearRegression(tol=1e-12).fit(self.X, self.y[:, 0])
        assert_same_model(LinearRegression().fit(self.X, self.y[:, 0]), theirs, 1e-6)

    def test_max_iter_warns(self):
        with pytest.warns(ConvergenceWarning, match="did not converge in 2 iterations"):
            assert Ridge(max_iter=2).fit(self.X, self.y).n_iter_.tolist() == [2, 2]

    def test_partial_fit_says_that_it_cannot_go_on(self):
        with pytest.raises(ValueError, match="cannot go on"):
            Ridge().fit(self.X, self.y).partial_fit(self.X, self.y)

    def test_partial_fit_refuses_what_memory_cannot_hold(self):
        with pytest.raises(ValueError, match="GB of memory"):
            Ridge().partial_fit(sparse.eye_array(2, 10**7), [0, 1])


class TestPositive:
    @staticmethod
    def assert_optimal(model, X, y, alpha, within):
        stacked = np.vstack((X - X.mean(axis=0), alpha**0.5 * np.eye(X.shape[1])))
        norms = np.linalg.norm(stacked, axis=0) + 1e-300
        best = scipy.optimize.nnls(stacked / norms, np.pad(y - y.mean(), (0, X.shape[1])))[1] ** 2
        reached = np.square(model.predict(X) - y).sum() + alpha * np.square(model.coef_).sum()
        assert model.coef_.min() >= 0
        assert reached == pytest.approx(best, rel=within, abs=1e-16 * (y @ y))

    @given(st.integers(1, 60), st.integers(1, 30), st.sampled_from([0.0, 2.0]), st.integers(0, 999))
    def test_matches_nnls(self, m, n, alpha, seed):
        rng = np.random.default_rng(seed)
        X, y = problem(m, n, seed=seed)
        X = (X + rng.choice([0, 30]) * X[:, :1]) * 10.0 ** rng.integers(-4, 5, n)
        X[:, -1] = X[:, rng.integers(n)]
        self.assert_optimal(Ridge(alpha, positive=True).fit(X, y), X, y, alpha, 1e-9)

    @pytest.mark.parametrize(("shape", "alpha"), [((500, 250), 0), ((40, 90), 0), ((40, 210), 1)])
    def test_more_columns(self, shape, alpha):
        X, y = problem(*shape)
        self.assert_optimal(Ridge(alpha, positive=True).fit(X, y), X, y, alpha, 1e-9)

    def test_overlapping_bumps(self):
        t = np.linspace(0, 30, 600)
        X = np.exp(-np.square(t[:, None] - np.linspace(0, 30, 200)))
        y = 2 + np.sin(t) + np.random.default_rng(0).normal(size=600) / 100
        # They add up to a constant almost exactly, so an intercept would leave no best solution.
        model = LinearRegression(positive=True, fit_intercept=False).fit(X, y)
        best = scipy.optimize.nnls(X, y, maxiter=10**5)[1]
        assert np.linalg.norm(model.predict(X) - y) == pytest.approx(best, rel=1e-9)

    def test_one_hot_columns_keep_small_weights(self):
        X, y = np.eye(5)[np.arange(50) % 5], np.cos(np.arange(50))
        model = LinearRegression(positive=True).fit(X, y)
        assert model.coef_.max() < 2
        self.assert_optimal(model, X, y, 0, 1e-9)

    @pytest.mark.parametrize(("m", "alpha"), [(1000, 0.0), (200, 0.5)])
    def test_many_sparse_columns(self, m, alpha):
        X, y = problem(m, 520, 2, density=0.02)
        X *= np.geomspace(0.01, 100, 520)
        both = Ridge(alpha, positive=True).fit(sparse.csr_array(X), y)
        single = Ridge(alpha, positive=True).fit(sparse.csr_array(X), y[:, 1])
        assert_array_equal(both.coef_[1], single.coef_)
        self.assert_optimal(single, X, y[:, 1], alpha, 1e-8)


class TestPartialFit:
    @both
    @given(st.lists(st.integers(1, 199), unique=True, max_size=8), st.booleans(), st.booleans())
    def test_equals_one_fit_on_raw_data(self, kind, cuts, is_sparse, starts_with_fit):
        X, y = LINEAR.raw_data(200)
        X, y = np.column_stack((X, X[:, 2])), np.column_stack((y, 1e6 - y**2))
        weights, model = 1.0 + np.arange(200) % 3, kind()
        for i, rows in enumerate(np.split(np.arange(200), sorted(cuts))):
            method = model.fit if starts_with_fit and not i and len(rows) > 7 else model.partial_fit
            method(sparse.csr_array(X[rows]) if is_sparse else X[rows], y[rows], weights[rows])
        whole = kind().fit(X, y, weights)
        # How the duplicates share their weight hangs on rounding when the penalty is this slight.
        combined = np.eye(6)[[0, 1, 2, 3, 4, 5, 2]] * X.std(axis=0)[:6]
        assert_close(model.coef_ @ combined, whole.coef_ @ combined)
        assert_close(model.loss_curve_, whole.loss_curve_)

    @both
    @pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
    @pytest.mark.parametrize("fit_intercept", [True, False])
    def test_a_wide_start_must_be_streamed_too(self, kind, layout, fit_intercept):
        (X, y), weights = problem(150, 80, 2), some_weights(150)
        first = layout(X[:30]), y[:30], weights[:30]
        with pytest.raises(ValueError, match="pass the first rows to partial_fit"):
            kind(fit_intercept=fit_intercept).fit(*first).partial_fit(*first)
        model = kind(fit_intercept=fit_intercept).partial_fit(*first)
        model.partial_fit(layout(X[30:]), y[30:], weights[30:])
        assert_same_model(model, kind(fit_intercept=fit_intercept).fit(X, y, weights))

    @both
    @pytest.mark.parametrize("positive", [True, False])
    def test_a_wide_stream_equals_one_fit_at_every_step(self, kind, positive):
        (X, y), weights = problem(120, 70, 2), 1.0 + np.arange(120) % 3
        X, model = X.astype(np.float32), kind(positive=positive)
        for stop in range(20, 121, 20):
            chunk = X[stop - 20 : stop].copy(order="F")
            model.partial_fit(chunk, y[stop - 20 : stop], weights[stop - 20 : stop])
            chunk[:] = np.nan  # a reader that reuses its buffer
            model = pickle.loads(pickle.dumps(model))
            whole = kind(positive=positive).fit(X[:stop].astype(float), y[:stop], weights[:stop])
            assert_close(model.predict(X[:stop]), whole.predict(X[:stop]), 1e-7)

    def test_few_wide_rows_need_no_square_matrix(self):
        X, y = problem(20, 3000)
        model = Ridge().partial_fit(X[:10], y[:10]).partial_fit(X[10:], y[10:])
        assert_same_model(model, Ridge().fit(X, y))
        assert len(pickle.dumps(model)) < 2 * X.nbytes
        X[3, 5] = np.nan
        with pytest.raises(ValueError, match=r"row 3\b"):
            model.partial_fit(X, y)

    def test_few_sparse_rows_stay_sparse(self):
        X, y = problem(20, 3000, density=0.02)
        model = Ridge().partial_fit(sparse.csr_array(X[:10]), y[:10])
        model = pickle.loads(pickle.dumps(model)).partial_fit(sparse.csr_array(X[10:]), y[10:])
        assert_same_model(model, Ridge().fit(X, y))
        assert len(pickle.dumps(model)) < X.nbytes / 5
        assert_same_model(model.partial_fit(X, y), Ridge().fit(np.vstack((X, X)), np.tile(y, 2)))

    def test_a_first_chunk_with_huge_weights_does_no_harm(self):
        X, y = problem(60, 4)
        X[:20, 1:] = X[:20, :1] + X[:20, 1:] * [1e-5, 1e-9, 1e-13]
        model = LinearRegression().fit(X[:20], y[:20])
        assert np.abs(model.coef_).max() > 1e11
        assert_same_model(model.partial_fit(X[20:], y[20:]), LinearRegression().fit(X, y))

    def test_row_by_row_on_nearly_dependent_columns(self):
        x = np.linspace(-9, -3, 80)
        X, y, model = x[:, None] ** np.arange(1, 10), np.sin(3 * x), LinearRegression()
        for i in range(80):
            model.partial_fit(X[[i]], y[[i]])
        assert_same_model(model, LinearRegression().fit(X, y), 1e-6)

    @pytest.mark.parametrize("settings", [{"fit_intercept": False}, {"positive": True}, {}])
    @pytest.mark.parametrize("alpha", [0.0, 50.0, [0.5, 9.0]])
    def test_follows_a_new_alpha(self, settings, alpha):
        X, y = problem(50, 4, 2)
        X[:, 3] = X[:, 0]
        model = Ridge(3.0, **settings).fit(X[:20], y[:20])
        model.set_params(alpha=alpha).partial_fit(X[20:], y[20:])
        whole = Ridge(alpha, **settings).fit(X, y)
        assert_close(model.predict(X), whole.predict(X))
        if "positive" not in settings:
            assert_same_model(model, whole)

    @needs_data
    def test_a_year_of_flights(self):
        (X, y), model = load_dataset("flights"), LinearRegression()
        for rows in np.array_split(np.arange(len(X)), 365):
            model.partial_fit(X[rows], y[rows])
        assert_same_model(model, LinearRegression().fit(X, y))
        assert model.loss_curve_[-1] == pytest.approx(optimal_cost(LINEAR, X, y), rel=1e-10)


class OnlyArrays(pickle.Unpickler):
    def find_class(self, module, name):
        assert module.startswith("numpy") or name in ("Ridge", "LinearRegression")
        return super().find_class(module, name)


@pytest.mark.parametrize("shape", [(200, 5), (30, 60), (30, 90), (1, 3)])
def test_singular_values_survive_a_pickle(shape):
    model = LinearRegression().fit(*problem(*shape))
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.singular_, model.singular_)
    assert loaded.rank_ == model.rank_


@both
def test_a_pickle_is_plain_and_resumes_exactly(kind):
    X, y = LINEAR.raw_data(100)
    model = kind().fit(X[:60], y[:60])
    loaded = OnlyArrays(io.BytesIO(pickle.dumps(model))).load()
    for each in (model, loaded):
        each.partial_fit(X[60:], y[60:])
    np.testing.assert_equal(vars(loaded), vars(model))


@both
@pytest.mark.parametrize(
    ("method", "settings", "spoil", "message"),
    [
        ("fit", {}, lambda X, y: (X[:, :2] * [1, np.nan], y), "X contains NaN"),
        ("fit", {}, lambda X, y: (np.tile(X, 30), y * np.inf), "y contains infinity"),
        ("fit", {"tol": -1}, lambda X, y: (X[:, :2], y), "tol must be"),
        ("partial_fit", {}, lambda X, y: (X, y * np.nan), "y contains NaN"),
        ("partial_fit", {}, lambda X, y: (X * 1e200, y), "too large"),
        ("partial_fit", {}, lambda X, y: (X[:, :2], y), "2 features"),
        ("partial_fit", {}, lambda X, y: (X, X), "y has 3 columns"),
        ("partial_fit", {"fit_intercept": False}, lambda X, y: (X, y), "fit_intercept has changed"),
    ],
)
def test_a_refused_call_changes_nothing(kind, method, settings, spoil, message):
    X, y = problem(20, 3)
    model = kind().fit(X, y).set_params(**settings)
    before = copy.deepcopy(vars(model))
    with pytest.raises(ValueError, match=message):
        getattr(model, method)(*spoil(X, y))
    np.testing.assert_equal(vars(model), before)


@pytest.mark.parametrize(
    "settings",
    [
        {"alpha": -1},
        {"alpha": [1, 2]},
        {"alpha": []},
        {"alpha": "a"},
        {"solver": "x"},
        {"max_iter": 0},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises((ValueError, TypeError), match=f"{next(iter(settings))}|penalties"):
        Ridge(**settings).fit(*problem(9, 2))


def test_grid_search_over_a_pipeline_of_frames():
    X, y = problem(60, 3)
    X, y = pd.DataFrame(X, columns=list("abc")), pd.Series(y)
    ours, theirs = (
        GridSearchCV(
            make_pipeline(PolynomialFeatures(3).set_output(transform="pandas"), kind()),
            {"ridge__alpha": [0.01, 1, 100]},
        ).fit(X, y)
        for kind in (Ridge, linear_model.Ridge)
    )
    assert_close(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_array_equal(*(s.best_estimator_[-1].feature_names_in_ for s in (ours, theirs)))

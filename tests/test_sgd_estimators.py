"""The SGD estimators as scikit-learn estimators, and what they add to scikit-learn's."""

import pickle
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse
from support import assert_same_array

pytest.importorskip("sklearn")

from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import load_dataset, needs_data

from gdfast import ConvergenceWarning, DivergenceError, SGDClassifier, SGDRegressor, reference

NAMED = {"learning_rate": "invscaling", "penalty": "elasticnet", "average": 50}

each_estimator = pytest.mark.parametrize("estimator", [SGDRegressor, SGDClassifier])
each_rule = pytest.mark.parametrize("rule", [{}, NAMED], ids=["auto", "named"])


def make_data(estimator, n_classes=3, m=300, n=5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(m, n))
    if estimator is SGDRegressor:
        return X, X @ rng.normal(size=n) + 2 + rng.normal(size=m)
    return X, (X @ rng.normal(size=(n, n_classes)) + rng.gumbel(size=(m, n_classes))).argmax(1)


def in_raw_units(X):
    return X * np.geomspace(1, 1e6, X.shape[1]) + np.geomspace(1, 1e9, X.shape[1])


def stream(model, X, y, n_calls):
    extra = {"classes": [0, 1, 2]} if isinstance(model, SGDClassifier) else {}
    for rows in np.array_split(np.arange(len(y)), n_calls):
        model.partial_fit(X[rows], y[rows], **extra)
    return model


def assert_same(one, other, tolerance=0.0):
    np.testing.assert_allclose(one.coef_, other.coef_, 0, tolerance)
    np.testing.assert_allclose(one.intercept_, other.intercept_, 0, tolerance)


def expected_failures(_):
    reason = "as in scikit-learn, a stochastic fit visits a repeated row twice and a heavy one once"
    forms = ("dense", "sparse")
    return {f"check_sample_weight_equivalence_on_{form}_data": reason for form in forms}


@parametrize_with_checks(
    [SGDRegressor(), SGDClassifier(), SGDClassifier("log_loss", max_iter=30, tol=None, eta0=0.1)],
    expected_failed_checks=expected_failures,
)
def test_conventions(estimator, check):
    check(estimator)


def test_search_over_a_pipeline_in_two_processes():
    X, y = make_data(SGDClassifier)
    pipeline = make_pipeline(StandardScaler(), SGDClassifier("log_loss", random_state=0))
    grid = {"sgdclassifier__alpha": [1e-3, 1e3]}
    searches = [GridSearchCV(pipeline, grid, cv=2, n_jobs=n).fit(X, y) for n in (1, 2)]
    assert searches[1].best_params_ == {"sgdclassifier__alpha": 1e-3}
    assert_same(*(search.best_estimator_[-1] for search in searches))


def test_calibration_gives_the_hinge_loss_probabilities():
    X, y = make_data(SGDClassifier)
    assert not hasattr(SGDClassifier(), "predict_proba")
    probabilities = CalibratedClassifierCV(SGDClassifier(random_state=0)).fit(X, y).predict_proba(X)
    assert (probabilities.argmax(axis=1) == y).mean() > 0.6


class TestAutomaticRate:
    def test_regression_on_raw_units_is_within_a_percent(self):
        X, y = make_data(SGDRegressor)
        model = SGDRegressor(random_state=0).fit(in_raw_units(X), y)
        least = np.linalg.lstsq(np.c_[X, np.ones(len(y))], y, None)[1][0]
        assert np.square(model.predict(in_raw_units(X)) - y).sum() < 1.01 * least
        assert len(model.loss_curve_) == model.n_iter_
        assert model.t_ == model.n_iter_ * len(y) + 1

    @pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
    @pytest.mark.parametrize("n_classes", [2, 3])
    @pytest.mark.parametrize("class_weight", [None, {0: 6.0, 1: 0.5, 2: 1.0}], ids=str)
    def test_each_class_reaches_its_weighted_minimum(self, class_weight, n_classes, layout):
        X, y = make_data(SGDClassifier, n_classes)
        sample_weight, factors = np.linspace(0, 4, len(y)), class_weight or [1, 1, 1]
        model = SGDClassifier("log_loss", alpha=0.01, class_weight=class_weight, random_state=0)
        model.fit(layout(X), y, sample_weight=sample_weight)

        def cost(theta, label):
            rest = factors[0] if n_classes == 2 else 1
            weights = sample_weight * np.where(y == label, factors[label], rest)
            margins = np.where(y == label, 1, -1) * (X @ theta[:-1] + theta[-1])
            loss = np.average(np.logaddexp(0, -margins), weights=weights)
            return loss + 0.005 * theta[:-1] @ theta[:-1]

        thetas = np.c_[model.coef_, model.intercept_]
        for label, theta in enumerate(thetas, n_classes - len(thetas)):
            assert cost(theta, label) < 1.01 * optimize.minimize(cost, theta, label).fun

    def test_a_stream_in_raw_units_nears_the_minimum(self):
        X, y = make_data(SGDRegressor, m=4000)
        model = stream(SGDRegressor(random_state=0), in_raw_units(X), y, 100)
        assert np.square(model.predict(in_raw_units(X)) - y).mean() < 1.05
        assert len(model.loss_curve_) == 100

    @needs_data
    def test_flights_day_by_day(self):
        X, y = load_dataset("flights")
        model = stream(SGDRegressor(random_state=0), X, y, 365)
        assert np.sqrt(np.square(model.predict(X) - y).mean()) <= 16.0

    @each_estimator
    def test_a_few_more_rows_do_not_undo_a_fit(self, estimator):
        X, y = make_data(estimator, m=3000)
        X = in_raw_units(X)
        model = estimator(random_state=0).fit(X, y)
        before = model.score(X, y)
        assert stream(model, X[:6], y[:6], 3).score(X, y) > before - 0.01

    def test_a_stream_goes_on_from_coefficients_set_by_hand(self):
        X, y = make_data(SGDRegressor)
        model = stream(SGDRegressor(random_state=0), X, y, 2)
        model.coef_, model.intercept_ = np.zeros(5), np.zeros(1)
        assert_same(model.partial_fit(X, y), SGDRegressor(random_state=0).partial_fit(X, y))

    @each_estimator
    def test_limits(self, estimator):
        X, y = make_data(estimator)
        assert estimator(max_iter=7, tol=None).fit(X, y).n_iter_ == 7
        assert estimator(max_iter=1000, random_state=0).fit(X, y).n_iter_ < 1000
        with pytest.warns(ConvergenceWarning, match="did not converge"):
            estimator(max_iter=1, tol=1e-9).fit(X, y)

    def test_one_class_that_separates_from_the_rest_has_no_minimum(self):
        X, y = make_data(SGDClassifier)
        X[y == 2, 0] += 20
        with pytest.warns(ConvergenceWarning, match="separable"):
            model = SGDClassifier("log_loss", penalty=None, random_state=0).fit(X, y)
        assert model.n_iter_ < 30
        assert np.array_equal(model.predict(X) == 2, y == 2)

    @each_estimator
    def test_early_stopping(self, estimator):
        X, y = make_data(estimator)
        model = estimator(early_stopping=True, tol=10, n_iter_no_change=1, random_state=0)
        assert model.fit(X, y).n_iter_ <= 2
        assert model.score(X, y) > 0.5


@each_rule
def test_several_outputs_are_separate_regressions(rule):
    X, y = make_data(SGDRegressor)
    Y = np.c_[y, -3 * y + X[:, 0]]
    model = SGDRegressor(random_state=0, max_iter=8, tol=None, **rule)
    together = clone(model).fit(X, Y).predict(X)
    apart = np.transpose([model.fit(X, column).predict(X) for column in Y.T])
    assert_same_array(together, apart, atol=1e-10)


@given(batch_size=st.integers(1, 400), is_sparse=st.booleans(), seed=st.integers(0, 99))
def test_mini_batches_equal_the_reference(batch_size, is_sparse, seed):
    X, y = make_data(SGDRegressor, m=90)
    settings = {"learning_rate": "constant", "alpha": 0.1, "max_iter": 3, "tol": None}
    model = SGDRegressor(batch_size=batch_size, random_state=seed, **settings)
    model.fit(sparse.csr_array(X) if is_sparse else X, y)
    expected = reference.linear.stochastic_gradient_descent(
        X, y, alpha=0.01, epochs=3, batch_size=batch_size, seed=seed, lambda_=0.1 * len(y)
    )
    np.testing.assert_allclose([*model.coef_, *model.intercept_], [*expected.w, expected.b], 1e-10)
    np.testing.assert_allclose(model.loss_curve_, expected.history, 1e-10)


@each_rule
def test_threads_change_no_bit(rule):
    X, y = make_data(SGDClassifier, 5, m=2000, n=9)
    assert_same(*(SGDClassifier(random_state=0, n_threads=n, **rule).fit(X, y) for n in (1, 3)))


@each_rule
@each_estimator
class TestState:
    def test_a_pickle_resumes_exactly(self, estimator, rule):
        X, y = make_data(estimator)
        model = stream(estimator(**rule), X[:100], y[:100], 3)
        saved = pickle.dumps(model, 2)
        resumed, model = (stream(m, X[100:], y[100:], 4) for m in (pickle.loads(saved), model))
        assert_same(resumed, model)
        np.testing.assert_array_equal(resumed.loss_curve_, model.loss_curve_)

    @pytest.mark.parametrize("method", ["fit", "partial_fit"])
    def test_a_refused_call_changes_nothing(self, estimator, rule, method):
        X, y = make_data(estimator)
        model = stream(estimator(**rule), X, y, 2)
        before = pickle.dumps(model)
        X[200, 3] = np.nan
        with pytest.raises(ValueError, match=r"X.*NaN.*row 200.*column 3"):
            getattr(model, method)(X, y)
        assert pickle.dumps(model) == before

    def test_fit_forgets_a_stream(self, estimator, rule):
        X, y = make_data(estimator)
        model = stream(estimator(random_state=0, **rule), X, y, 2)
        assert_same(model.fit(X, y), clone(model).fit(X, y))

    def test_sparsified_coefficients_predict_and_learn(self, estimator, rule):
        X, y = make_data(estimator)
        one, other = (estimator(random_state=0, **rule).fit(X, y) for _ in range(2))
        np.testing.assert_array_equal(one.sparsify().predict(X), other.predict(X))
        assert_same(one.partial_fit(X, y), other.partial_fit(X, y))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_an_overflow_gives_advice_that_works_and_keeps_the_model(method):
    X, y = make_data(SGDRegressor)
    model = SGDRegressor(learning_rate="constant", random_state=0).fit(X, y)
    before = pickle.dumps(model)
    with pytest.raises(DivergenceError, match="eta0=") as error:
        getattr(model, method)(X * 1e100, y)
    assert pickle.dumps(model) == before
    eta0 = float(re.search(r"eta0=(\S+)", str(error.value))[1])
    assert model.set_params(eta0=eta0).fit(X * 1e100, y - 2).score(X * 1e100, y - 2) > 0.5


def test_a_fit_that_blows_up_but_stays_finite_warns():
    X, y = make_data(SGDRegressor)
    with pytest.warns(ConvergenceWarning, match="diverged.*eta0="):
        SGDRegressor(learning_rate="invscaling", random_state=0).fit(X * 1e3, y)


def test_probabilities_keep_their_ranking_far_from_every_class():
    model = SGDClassifier("log_loss").fit(*make_data(SGDClassifier))
    model.intercept_ = np.array([-1002.0, -1000.0, -1001.0])
    expected = np.exp([[-2, 0, -1]])
    np.testing.assert_allclose(model.predict_proba(np.zeros((1, 5))), expected / expected.sum())


@pytest.mark.parametrize(
    "setting",
    [
        {"loss": "log"},
        {"penalty": "l3"},
        {"alpha": -1},
        {"alpha": 0, "learning_rate": "optimal"},
        {"l1_ratio": 1.5},
        {"l1_ratio": None, "penalty": "elasticnet"},
        {"max_iter": 0},
        {"tol": -1},
        {"shuffle": "yes"},
        {"verbose": -1},
        {"epsilon": -1},
        {"learning_rate": "fast"},
        {"learning_rate": "pa1", "loss": "huber"},
        {"eta0": 0},
        {"power_t": -0.5},
        {"validation_fraction": 1},
        {"n_iter_no_change": 0},
        {"average": -3},
        {"batch_size": 0},
        {"n_threads": 0},
        {"class_weight": "even"},
        {"class_weight": {0: 0, 1: 0}},
        {"class_weight": {0: 0, 1: 0}, "eta0": 0.1},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(setting):
    with pytest.raises((ValueError, TypeError), match=next(iter(setting))):
        SGDClassifier(**setting).fit(*make_data(SGDClassifier, 2))


def test_partial_fit_refuses_what_it_cannot_do():
    X, y = make_data(SGDClassifier)
    fitted = SGDClassifier().partial_fit(X, y, [0, 1, 2])
    regressor = SGDRegressor().partial_fit(X, y)
    for call, message in [
        (lambda: SGDClassifier().partial_fit(X, y), "classes must be passed"),
        (lambda: fitted.partial_fit(X, y, [0, 1]), "classes"),
        (lambda: fitted.partial_fit(X, y + 1), "label.*3"),
        (lambda: fitted.partial_fit(X[:, :2], y), "2 features"),
        (lambda: regressor.partial_fit(X, np.c_[y, y]), "1 outputs"),
        (lambda: SGDRegressor(early_stopping=True).partial_fit(X, y), "early_stopping"),
        (lambda: SGDClassifier(class_weight="balanced").partial_fit(X, y, [0, 1, 2]), "balanced"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_classes_may_be_lazy():
    da = pytest.importorskip("dask.array")
    X, y = make_data(SGDClassifier)
    lazy, plain = (
        SGDClassifier(random_state=0).partial_fit(X, y, classes=classes)
        for classes in (da.unique(da.from_array(y)), np.unique(y))
    )
    assert_same(lazy, plain)

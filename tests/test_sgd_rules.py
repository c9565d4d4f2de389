"""With a named schedule, the SGD estimators take scikit-learn's steps."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from support import assert_same_array

pytest.importorskip("sklearn")

from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

import gdfast
from gdfast._solvers import budget

REGRESSION = ["squared_error", "huber", "epsilon_insensitive", "squared_epsilon_insensitive"]
CLASSIFICATION = ["hinge", "log_loss", "modified_huber", "squared_hinge", "perceptron", *REGRESSION]
MODELS = [("SGDRegressor", loss) for loss in REGRESSION]
MODELS += [("SGDClassifier", loss) for loss in CLASSIFICATION]
PENALTIES = [None, "l2", "l1", "elasticnet"]
BOTH = ["SGDRegressor", "SGDClassifier"]


def make_data(name, n_classes=2, m=150, n=7, density=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(m, n)) * (rng.random((m, n)) < density) / np.sqrt(max(n * density, 1))
    y = X @ rng.normal(size=n) + 0.3 * rng.normal(size=m) + 0.5
    if name == "SGDClassifier":
        y = y.argsort().argsort() * n_classes // m
    return X, y


def pair(name, **settings):
    base = {"learning_rate": "constant", "shuffle": False, "max_iter": 4, "tol": None}
    settings = {**base, "alpha": 0.01, "random_state": 0, **settings}
    return getattr(gdfast, name)(**settings), getattr(linear_model, name)(**settings)


def assert_same(ours, theirs):
    for name in ("coef_", "intercept_"):
        expected = getattr(theirs, name)
        assert_same_array(getattr(ours, name), expected, rtol=1e-9, atol=1e-9)
    assert ours.n_iter_ == theirs.n_iter_


def fit_both(name, X, y, fit=None, **settings):
    ours, theirs = (model.fit(X, y, **(fit or {})) for model in pair(name, **settings))
    assert_same(ours, theirs)
    return ours, theirs


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize(("name", "loss"), MODELS)
def test_every_loss_penalty_and_schedule(name, loss, penalty):
    X, y = make_data(name)
    for schedule in ("constant", "invscaling", "optimal", "adaptive"):
        for average in (False, True, 200):
            ours, theirs = fit_both(
                name,
                X,
                y,
                loss=loss,
                penalty=penalty,
                learning_rate=schedule,
                average=average,
                alpha=0.5 if schedule == "optimal" else 0.01,
            )
            assert ours.t_ == theirs.t_
            if not average:
                np.testing.assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("schedule", ["constant", "invscaling", "adaptive"])
@pytest.mark.parametrize(
    ("name", "loss", "n_classes"),
    [("SGDRegressor", "squared_error", 0), ("SGDClassifier", "hinge", 4), (BOTH[1], "log_loss", 2)],
)
def test_each_output_stops_at_the_same_epoch(name, loss, n_classes, schedule, penalty):
    X, y = make_data(name, n_classes)
    weights = {"sample_weight": np.linspace(0, 3, len(y))}
    settings = {"loss": loss, "penalty": penalty, "learning_rate": schedule, "eta0": 0.05}
    ours, _ = fit_both(name, X, y, weights, tol=1e-3, max_iter=1000, **settings)
    assert 5 < ours.n_iter_ == len(ours.loss_curve_) < 1000


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize(
    "settings", [{"learning_rate": "invscaling"}, {"eta0": 0.02}, {"power_t": 0.3}], ids=str
)
def test_a_named_or_implied_schedule_brings_its_defaults(name, settings):
    X, y = make_data(name)
    theirs = getattr(linear_model, name)(
        shuffle=False, **{"learning_rate": "invscaling", **settings}
    )
    assert_same(getattr(gdfast, name)(shuffle=False, **settings).fit(X, y), theirs.fit(X, y))


@pytest.mark.parametrize("class_weight", ["balanced", {0: 3.0}, {0: 0.5, 1: 2.0}], ids=str)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("loss", ["hinge", "log_loss", "huber"])
def test_class_and_sample_weights(loss, n_classes, class_weight):
    X, y = make_data("SGDClassifier", 7)
    weights = {"sample_weight": np.random.default_rng(1).integers(0, 4, len(y))}
    y = np.minimum(y, n_classes - 1)
    fit_both("SGDClassifier", X, y, weights, loss=loss, class_weight=class_weight)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("name", BOTH)
def test_warm_start_then_partial_fit(name, penalty):
    X, y = make_data(name, 3)
    ours, theirs = pair(name, penalty=penalty, learning_rate="invscaling", warm_start=True)
    for model in (ours, theirs):
        model.fit(X, y).fit(X[::2], y[::2]).partial_fit(X[:40], y[:40]).partial_fit(X[40:], y[40:])
    assert_same(ours, theirs)
    assert ours.t_ == theirs.t_


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("average", [True, 70])
def test_partial_fit_goes_on_averaging(average, penalty):
    X, y = make_data("SGDRegressor")
    ours, theirs = pair("SGDRegressor", penalty=penalty, average=average)
    for rows in np.array_split(np.arange(len(y)), 5):
        assert_same(ours.partial_fit(X[rows], y[rows]), theirs.partial_fit(X[rows], y[rows]))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_an_averaged_classifier_streams_as_it_fits(n_classes):
    X, y = make_data("SGDClassifier", n_classes)
    ours, theirs = pair("SGDClassifier", average=True, max_iter=1)
    for rows in np.array_split(np.arange(len(y)), 5):
        ours.partial_fit(X[rows], y[rows], classes=range(n_classes))
    assert_same(ours, theirs.fit(X, y))


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_given_start(name, fit_intercept):
    X, y = make_data(name)
    coef, intercept = np.linspace(-1, 1, X.shape[1]), np.array([0.7])
    ours, theirs = pair(name, fit_intercept=fit_intercept)
    assert_same(ours.fit(X, y, coef, intercept), theirs.fit(X, y, coef.copy(), intercept.copy()))
    assert coef[0] == -1


@pytest.mark.parametrize("schedule", ["pa1", "pa2"])
@pytest.mark.parametrize(("name", "loss"), [(BOTH[0], "epsilon_insensitive"), (BOTH[1], "hinge")])
def test_passive_aggressive_rules(name, loss, schedule):
    X, y = make_data(name, 3)
    X *= 5  # short rows make the intercept overshoot, and rounding errors grow
    fit_both(name, X, y, loss=loss, learning_rate=schedule, eta0=0.03, tol=1e-3, max_iter=100)


@pytest.mark.parametrize(("name", "n_classes"), [(BOTH[0], 0), (BOTH[1], 2), (BOTH[1], 3)])
@pytest.mark.parametrize("schedule", ["constant", "adaptive"])
def test_early_stopping(name, n_classes, schedule):
    X, y = make_data(name, n_classes, m=400)
    weights = {"sample_weight": np.linspace(1, 2, len(y))}
    settings = {"early_stopping": True, "validation_fraction": 0.3, "learning_rate": schedule}
    fit_both(name, X, y, weights, tol=1e-3, max_iter=500, alpha=0, **settings)


@pytest.mark.parametrize("penalty", ["l2", "elasticnet"])
@pytest.mark.parametrize("average", [False, True])
def test_shrinking_stops_at_zero(penalty, average):
    X, y = make_data("SGDClassifier")
    fit_both(
        "SGDClassifier", X, y, eta0=0.1, alpha=20, l1_ratio=0.01, penalty=penalty, average=average
    )


def test_slopes_are_clipped():
    X, y = make_data("SGDRegressor")
    fit_both("SGDRegressor", X, y * 1e14)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("loss", ["log_loss", "modified_huber"])
def test_predictions(loss, n_classes):
    X, y = make_data("SGDClassifier", n_classes)
    ours, theirs = fit_both("SGDClassifier", X, np.array(list("abcd"))[y], loss=loss)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    for method in ("decision_function", "predict_proba"):
        actual, expected = (getattr(model, method)(10 * X) for model in (ours, theirs))
        assert_same_array(actual, expected, atol=1e-9)
    np.testing.assert_allclose(np.exp(ours.predict_log_proba(10 * X)), expected, atol=1e-9)


@given(
    model=st.sampled_from(MODELS),
    penalty=st.sampled_from(PENALTIES),
    average=st.sampled_from([False, True, 30]),
    shape=st.tuples(st.integers(4, 80), st.sampled_from([1, 2, 3, 4, 5, 8, 13, 17, 40, 300])),
    alpha=st.sampled_from([1e-4, 0.003, 0.1]),
    seed=st.integers(0, 1000),
)
def test_dense_and_sparse_rows_both_take_the_dense_steps(
    model, penalty, average, shape, alpha, seed
):
    name, loss = model
    X, y = make_data(name, 3, *shape, density=min(0.7, 4 / shape[1]), seed=seed)
    ours, theirs = fit_both(name, X, y, loss=loss, penalty=penalty, average=average, alpha=alpha)
    assert_same(ours.fit(sparse.csr_array(X), y), theirs)


@pytest.mark.parametrize("batch_size", [1, 3, 13])
@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize(("alpha", "l1_ratio"), [(0.001, 1), (0.003, 0.3), (0.3, 0.002), (9, 1e-4)])
def test_l1_on_very_sparse_rows_gives_the_dense_result(alpha, l1_ratio, average, batch_size):
    X, y = make_data("SGDRegressor", m=300, n=3000, density=0.0015)
    model, _ = pair(
        "SGDRegressor",
        penalty="elasticnet",
        alpha=alpha,
        l1_ratio=l1_ratio,
        average=average,
        eta0=0.2,
        shuffle=True,
    )
    expected = model.set_params(batch_size=batch_size).fit(X, y).coef_
    actual = model.fit(sparse.csr_array(X), y).coef_
    # An average over weights that shrink by 1e-9 between updates keeps seven digits.
    np.testing.assert_allclose(actual, expected, atol=1e-7 if average else 1e-12)
    assert expected.any()
    if not average:
        np.testing.assert_array_equal(actual == 0, expected == 0)
        assert not expected.all()


def test_the_limit_warns_only_when_a_test_was_asked_for():
    X, y = make_data("SGDRegressor")
    with pytest.warns(ConvergenceWarning, match="did not converge in 2 epochs"):
        gdfast.SGDRegressor(learning_rate="constant", max_iter=2).fit(X, y)
    with warnings.catch_warnings(action="error"):
        assert gdfast.SGDRegressor(eta0=0.1, max_iter=60, tol=None).fit(X, y).n_iter_ == 60


@pytest.mark.parametrize("loss", ["hinge", "log_loss", "huber"])
def test_pooled_dense_batches_equal_sparse_ones_taken_row_by_row(loss):
    X, y = make_data("SGDClassifier", 3, density=0.6)
    settings = {"penalty": "elasticnet", "average": True, "class_weight": {0: 3.0}, "tol": 1e-3}
    settings |= {
        "loss": loss,
        "eta0": 0.5,
        "batch_size": 40,
        "shuffle": loss == "hinge",
        "random_state": 0,
    }
    models = [gdfast.SGDClassifier(**settings).fit(rows, y) for rows in (X, sparse.csr_array(X))]
    assert_same(*models)


def test_extras_carry_over_from_one_kernel_call_to_the_next(monkeypatch):
    monkeypatch.setattr(budget, "CALL_WORK", 2000)
    X, y = make_data("SGDClassifier", 3)
    settings = {"penalty": "elasticnet", "average": 100, "learning_rate": "invscaling"}
    fit_both("SGDClassifier", X, y, tol=1e-3, max_iter=500, eta0=0.3, **settings)

"""LogisticRegression and LogisticRegressionCV, against scikit-learn run to a tight tolerance."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import logsumexp
from sklearn import linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import assert_same_array

from gdfast import LogisticRegression, LogisticRegressionCV

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def classes(n_classes, m=300, n=8, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(m, n)) * (rng.random((m, n)) < 0.6) + 0.2 * (np.arange(n) == 0)
    w = rng.normal(size=(n, n_classes)) * (np.arange(n) < 4)[:, None]
    return X, np.argmax(X @ w + rng.gumbel(size=(m, n_classes)), axis=1)


def objective(model, X, y, C=1.0, l1_ratio=0.0, weights=1.0):
    z = X @ model.coef_.T + model.intercept_
    z = np.hstack([0 * z, z]) if z.shape[1] == 1 else z
    losses = logsumexp(z, axis=1) - z[np.arange(len(y)), np.searchsorted(model.classes_, y)]
    w = model.coef_
    return np.sum(weights * losses) + ((1 - l1_ratio) / 2 * w**2 + l1_ratio * abs(w)).sum() / C


def theirs(X, y, weights=None, **settings):
    settings.setdefault("solver", "saga" if settings.get("l1_ratio") else "newton-cholesky")
    with warnings.catch_warnings(action="ignore"):
        model = linear_model.LogisticRegression(tol=1e-11, max_iter=20_000, **settings)
        return model.fit(X, y, weights)


@parametrize_with_checks(
    [
        LogisticRegression(),
        LogisticRegression(l1_ratio=0.5),
        LogisticRegression(solver="liblinear"),
        LogisticRegressionCV(Cs=[0.1, 1], cv=3, use_legacy_attributes=False),
    ]
)
@pytest.mark.filterwarnings("ignore::UserWarning:sklearn")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("C", "l1_ratio"), [(1, 0), (0.05, 1), (0.05, 0.5), (np.inf, 0)])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_reaches_the_objective_of_scikit_learn(n_classes, C, l1_ratio, fit_intercept, form):
    X, y = classes(n_classes)
    weights = np.random.default_rng(1).integers(0, 4, len(y)).astype(float)
    settings = {"C": C, "l1_ratio": l1_ratio, "fit_intercept": fit_intercept}
    ours = LogisticRegression(**settings).fit(form(X), y, weights)
    expected = theirs(X, y, weights, **settings)
    best = objective(expected, X, y, C, l1_ratio, weights)
    assert objective(ours, X, y, C, l1_ratio, weights) <= best * (1 + 1e-6)
    np.testing.assert_allclose(ours.predict_proba(X), expected.predict_proba(X), atol=2e-3)
    np.testing.assert_array_equal(ours.coef_ == 0, expected.coef_ == 0)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_many_sparse_columns(n_classes, l1_ratio):
    rng = np.random.default_rng(0)
    X = sparse.random(400, 3000, 0.01, "csr", random_state=rng)
    y = np.argmax(X @ rng.normal(size=(3000, n_classes)), axis=1)
    ours = LogisticRegression(C=5, l1_ratio=l1_ratio, tol=1e-6).fit(X, y)
    # The conditions for a minimum: each slope of the loss is balanced by the penalty's.
    errors = (ours.predict_proba(X) - np.eye(n_classes)[y])[:, -len(ours.coef_) :]
    slopes, w = 5 * (X.T @ errors).T, ours.coef_
    np.testing.assert_allclose(slopes[w != 0], -(np.sign(w) if l1_ratio else w)[w != 0], atol=1e-3)
    assert np.abs(slopes[w == 0]).max(initial=0) <= l1_ratio + 1e-3


@pytest.mark.parametrize("load", [load_wine, load_digits])
def test_raw_multiclass_data(load):
    X, y = load(return_X_y=True)
    best = objective(theirs(X, y), X, y)
    assert objective(LogisticRegression().fit(X, y), X, y) <= best * (1 + 1e-6)


def test_an_outlier_does_not_hide_its_column():
    X, y = classes(2, m=2000)
    clean = LogisticRegression().fit(X, y)
    X[0, 1] = 1e9 * np.sign(clean.coef_[0, 1]) * (2 * y[0] - 1)
    best = objective(clean, X, y)
    assert objective(LogisticRegression().fit(X, y), X, y) <= best * (1 + 1e-6)


def test_rare_features_that_a_sample_of_rows_would_miss():
    X, y = classes(2, m=20_000, n=60)
    X[:, 30:] *= np.random.default_rng(2).random((20_000, 30)) < 5e-4
    best = objective(theirs(X, y, C=100), X, y, C=100)
    assert objective(LogisticRegression(C=100).fit(X, y), X, y, C=100) <= best * (1 + 1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_liblinear_penalises_the_intercept(form, l1_ratio):
    X, y = classes(2)
    settings = {"solver": "liblinear", "C": 0.1, "intercept_scaling": 3, "l1_ratio": l1_ratio}
    ours = LogisticRegression(tol=1e-7, **settings).fit(form(X + 1), y)
    expected = theirs(X + 1, y, **settings)
    np.testing.assert_allclose(ours.coef_, expected.coef_, atol=1e-5)
    np.testing.assert_allclose(ours.intercept_, expected.intercept_, atol=1e-5)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"penalty": "l1"}, {"l1_ratio": 1}),
        ({"penalty": "l2"}, {}),
        ({"penalty": "elasticnet", "l1_ratio": 0.3}, {"l1_ratio": 0.3}),
        ({"C": 0.25}, {"alpha": 4}),
        ({"C": np.inf}, {"alpha": 0}),
        ({"penalty": None}, {"C": np.inf}),
    ],
)
def test_all_spellings_of_the_penalty(old, new):
    X, y = classes(2)
    fits = [LogisticRegression(**settings).fit(X, y) for settings in (old, new)]
    np.testing.assert_array_equal(fits[0].coef_, fits[1].coef_)


@pytest.mark.parametrize("class_weight", ["balanced", {"a": 3, "c": 0.5}])
def test_labels_names_and_class_weights(class_weight):
    X, y = classes(3)
    frame, labels = pd.DataFrame(X).add_prefix("x"), pd.Series(np.array(list("abc"))[y])
    ours = LogisticRegression(class_weight=class_weight, tol=1e-7).fit(frame, labels)
    expected = theirs(frame, labels, class_weight=class_weight)
    np.testing.assert_allclose(ours.coef_, expected.coef_, atol=1e-6)
    np.testing.assert_allclose(ours.intercept_, expected.intercept_, atol=1e-6)
    np.testing.assert_array_equal(ours.predict(frame), expected.predict(frame))
    np.testing.assert_array_equal(ours.feature_names_in_, frame.columns)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_log_probabilities_stay_finite(n_classes):
    X, y = classes(n_classes)
    model = LogisticRegression().fit(X, y)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))
    assert np.isfinite(model.predict_log_proba(1e4 * X)).all()


def test_warm_start_needs_fewer_iterations():
    X, y = classes(3)
    model = LogisticRegression(warm_start=True).fit(X, y)
    cold = model.n_iter_[0]
    assert len(model.loss_curve_) == cold
    assert model.set_params(C=1.1).fit(X, y).n_iter_[0] < cold


def test_max_iter_warns_as_scikit_learn_does():
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        assert LogisticRegression(max_iter=1).fit(*classes(2)).n_iter_[0] == 1


def test_separable_classes_without_a_penalty():
    X = np.arange(9.0)[:, None]
    with pytest.warns(ConvergenceWarning, match="separable"):
        model = LogisticRegression(C=np.inf).fit(X, np.arange(9) // 3)
    assert model.score(X, np.arange(9) // 3) == 1


@pytest.mark.parametrize("estimator", [LogisticRegression, LogisticRegressionCV])
def test_a_refused_fit_leaves_the_model_as_it_was(estimator):
    X, y = classes(2)
    model = estimator().fit(X, y)
    before = pickle.dumps(model)
    X[5, 2] = np.nan
    with pytest.raises(ValueError, match="row 5, column 2"):
        model.fit(X[:, :4], y + 7)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    "bad",
    [{"C": 0}, {"l1_ratio": 2}, {"solver": "x"}, {"penalty": "l3"}, {"tol": -1}, {"max_iter": -1}],
)
def test_bad_settings_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        LogisticRegression(**bad).fit(*classes(2))


def test_works_inside_scikit_learn():
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    search = GridSearchCV(pipeline, {"logisticregression__C": [1e-4, 10]}, n_jobs=2).fit(X, y)
    assert search.best_params_ == {"logisticregression__C": 10}
    assert CalibratedClassifierCV(LogisticRegression()).fit(X, y).score(X, y) > 0.85


@pytest.mark.parametrize("legacy", [True, False])
@pytest.mark.parametrize(
    ("n_classes", "settings"),
    [
        (2, {"scoring": "neg_log_loss"}),
        (3, {"scoring": "accuracy", "class_weight": "balanced", "fit_intercept": False}),
        (2, {"scoring": "roc_auc", "refit": False}),
        (3, {"scoring": "neg_log_loss", "l1_ratios": [0.2, 0.9], "solver": "saga"}),
    ],
)
def test_cross_validation_matches_scikit_learn(n_classes, settings, legacy):
    X, y = classes(n_classes, m=150)
    settings = {"solver": "newton-cholesky", "tol": 1e-9, "max_iter": 5000, **settings}
    settings.setdefault("l1_ratios", [0.0])
    settings |= {"Cs": [0.1, 0.5, 5], "cv": 3, "use_legacy_attributes": legacy}
    ours = LogisticRegressionCV(**settings).fit(X, y)
    expected = linear_model.LogisticRegressionCV(**settings).fit(X, y)
    for name in ("C_", "Cs_", "coef_", "intercept_", "scores_", "coefs_paths_"):
        got, wanted = getattr(ours, name), getattr(expected, name)
        if isinstance(wanted, dict):
            assert list(got) == list(wanted)
            got, wanted = list(got.values()), list(wanted.values())
        assert_same_array(got, wanted, atol=1e-5, err_msg=name)
    assert ours.n_iter_.shape == expected.n_iter_.shape
    assert ours.score(X, y) == pytest.approx(expected.score(X, y), abs=1e-5)


def test_groups_reach_the_splitter():
    X, y = classes(2)
    groups = np.arange(len(y)) % 3
    by_name = LogisticRegressionCV(cv=GroupKFold(3)).fit(X, y, groups=groups)
    by_hand = LogisticRegressionCV(cv=list(GroupKFold(3).split(X, y, groups))).fit(X, y)
    np.testing.assert_array_equal(by_name.coef_, by_hand.coef_)


def test_alphas_are_the_reciprocals_of_cs():
    X, y = classes(2)
    settings = {"scoring": "neg_log_loss", "use_legacy_attributes": False}
    by_alpha = LogisticRegressionCV(alphas=[64, 2, 0], **settings).fit(X, y)
    by_c = LogisticRegressionCV(Cs=[1 / 64, 0.5, np.inf], **settings).fit(X, y)
    np.testing.assert_array_equal(by_alpha.scores_, by_c.scores_)
    assert by_alpha.alpha_ == 1 / by_c.C_
    with pytest.raises(ValueError, match="not both"):
        LogisticRegressionCV(alphas=3, Cs=4).fit(X, y)


def test_legacy_attributes_have_no_axis_for_l1_ratios_that_were_left_out():
    model = LogisticRegressionCV(Cs=4, cv=3, use_legacy_attributes=True).fit(*classes(2))
    assert model.scores_[1].shape == (3, 4)

"""The quick routes for small calls give what the general ones give."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.special import log_expit, log_softmax
from sklearn.metrics import accuracy_score, log_loss, r2_score

import gdfast
from gdfast import linear, logistic

forms = st.sampled_from([np.array, np.asfortranarray, np.float32, np.int64, lambda a: a[::-1]])
sizes = st.integers(1, 40), st.integers(1, 20), st.integers(1, 9)


def indirect(X):
    """The same values, in a form that the quick routes decline."""
    return X.astype(object)


def assert_same(found, expected):
    assert type(found) is type(expected)
    assert np.shape(found) == np.shape(expected)
    assert_allclose(found, expected, rtol=1e-11, atol=1e-11)


@given(*sizes, forms, forms, st.booleans(), st.booleans())
def test_both_routes_agree_for_several_outputs(m, n, k, form, other_form, one_b, is_flat):
    rng = np.random.default_rng([m, n, k])
    X = form(3 * rng.normal(size=m if n == 1 and is_flat else (m, n)))
    y, w = other_form(3 * rng.normal(size=(m, k))), other_form(3 * rng.normal(size=(n, k)))
    b = 0.5 if one_b else rng.normal(size=k)
    options = {"lambda_": 0.7, "sample_weight": rng.uniform(0.5, 2, m)}

    def results(X):
        cost = linear.compute_cost(X, y, w, b, **options)
        return linear.predict(X, w, b), cost, *linear.compute_gradient(X, y, w, b, **options)

    for found, expected in zip(results(X), results(indirect(X)), strict=True):
        assert_same(found, expected)


@given(*sizes, forms, forms, st.booleans(), st.booleans(), st.booleans())
def test_both_routes_take_the_same_brief_run(
    m, n, k, form, other_form, is_log, is_flat, has_extras
):
    rng = np.random.default_rng([m, n, k])
    X = form(3 * rng.normal(size=m if n == 1 and is_flat else (m, n)))
    model, k = (logistic, 1) if is_log else (linear, k)
    y = other_form(rng.integers(0, 2, m if k == 1 and is_flat else (m, k)).astype(float))
    options = {"alpha": 1e-4, "iters": 3}
    assert_same(
        gdfast.gradient_descent(X, y, **options), gdfast.gradient_descent(indirect(X), y, **options)
    )
    if has_extras:
        options |= {"w": rng.normal(size=(n, k)), "b": rng.normal(size=k), "lambda_": 2}
        options |= {"sample_weight": rng.uniform(0.5, 2, m).tolist(), "fit_intercept": is_flat}
        options["alpha"] = gdfast.schedules.exponential(1e-4, 0.5)
    found, expected = (vars(model.gradient_descent(X, y, **options)) for X in (X, indirect(X)))
    for name in ("w", "b", "cost", "initial_cost", "history"):
        assert_same(found.pop(name), expected.pop(name))
    assert found == expected


@pytest.mark.parametrize("width", [None, 1, 3])
def test_lists_of_mixed_numbers_are_read_as_numpy_reads_them(width):
    values = [1, True, 2.5, np.float64(-3), 2**63, False]
    for last in (7.0, np.float32(7)):  # the kernel leaves the second to NumPy
        X = [*values[:-1], last]
        X = X if width is None else [tuple(X[i : i + width]) for i in range(0, 6, width)]
        assert_same(gdfast.sigmoid(X), gdfast.sigmoid(np.array(X, float)))


def test_bad_input_with_several_outputs_is_named():
    X, y, w, b = np.ones((5, 2)), np.ones((5, 3)), np.ones((2, 3)), np.ones(3)
    with pytest.raises(ValueError, match="w must have shape"):
        linear.compute_cost(X, y[:, :2], w, b)
    with pytest.raises(ValueError, match="w must have shape"):
        linear.predict(X, w.T, 0.0)
    with pytest.raises(ValueError, match="b must be"):
        linear.predict(X, w, b[:2])
    with pytest.raises(ValueError, match="w contains NaN"):
        linear.compute_gradient(X, y, w * [1, 1, np.nan], b)
    with pytest.raises(ValueError, match="y must have shape"):
        logistic.compute_cost(X, y, w, b)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_weight_is_named_even_if_its_column_is_empty(bad):
    X, w = csr_array([[1.0, 0], [2, 0]]), [1, bad]
    with pytest.raises(ValueError, match="w contains"):
        linear.predict(X, w, 0)
    with pytest.raises(ValueError, match="w contains"):
        linear.gradient_descent(X, [1, 2], w, alpha=0.01, iters=2)


def test_the_matrix_form_can_have_its_steps_chosen():
    assert_allclose(gdfast.gradient_descent([[1e6, 0], [0, 1]], [3e6, 4], None), [[3], [4]])


def test_a_lazy_frame_is_named():
    with pytest.raises(TypeError, match="got LazyFrame"):
        gdfast.Ridge().fit(pl.LazyFrame({"a": [1.0, 2.0]}), [1, 2])


@given(*sizes[:2], forms)
def test_both_routes_have_the_same_zscores(m, n, form):
    X = 3 * np.random.default_rng([m, n]).normal(size=(m, n)) + 100
    X[:, 0] = 0.1
    found = gdfast.zscore_normalize_features(form(X))
    for part, same in zip(found, gdfast.zscore_normalize_features(indirect(form(X))), strict=True):
        assert_same(part, same)
    assert not found[0][:, 0].any()
    for part, flat in zip(found, gdfast.zscore_normalize_features(form(X)[:, -1]), strict=True):
        assert_same(flat, part[:, -1] if part.ndim == 2 else part.item(-1))


def outcome(function, *args, **kwargs):
    """The value of a call, or the error or warning that it gives."""
    with warnings.catch_warnings(action="error"):
        try:
            return function(*args, **kwargs)
        except (TypeError, ValueError, Warning) as error:
            return repr(error)


def assert_scores_as(metric, model, X, truths):
    m = len(X)
    weights = np.linspace(0, 2, m)
    for y in truths:
        for weight in (None, weights, weights - 0.5, 0 * weights, weights[1:], weights * np.nan):
            expected = outcome(metric, y, model.predict(X), sample_weight=weight)
            assert outcome(model.score, X, y, weight) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("shape", [(), (1,), (3,)])
def test_r2_is_scikit_learns(shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 2)), rng.normal(size=(30, *shape))
    model = gdfast.Ridge().fit(X, y)
    truths = y, y.tolist(), y + 1, 0 * y, y[1:], y * np.nan, np.ones((30, 2)), None
    assert_scores_as(r2_score, model, X, truths)
    assert "less than two samples" in outcome(model.score, X[:1], y[:1])


@pytest.mark.parametrize("classes", [[0, 1], [-1.0, 2.0, 5.0], ["a", "b", "c"], [False, True]])
def test_class_scores_are_scikit_learns(classes):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 2)), rng.choice(classes, 30)
    model = gdfast.LogisticRegression().fit(X, y)
    strangers = np.arange(30) % 7, np.full(30, "z"), X[:, 0], np.full(30, np.nan)
    truths = y, y.tolist(), y[:, None], y[1:], np.full(30, classes[0]), None, *strangers
    assert_scores_as(accuracy_score, model, X, truths)

    def neg_log_loss(y, _, sample_weight):
        return -log_loss(y, chooser.predict_proba(X), sample_weight=sample_weight)

    chooser = gdfast.LogisticRegressionCV(Cs=[0.1, 1], cv=2, scoring="neg_log_loss").fit(X, y)
    assert_scores_as(neg_log_loss, chooser, X, truths)


def test_score_uses_the_predict_of_a_subclass():
    class Clipped(gdfast.LinearRegression):
        def predict(self, X):
            return super().predict(X).clip(0)

    X = np.arange(-5.0, 5)[:, None]
    assert Clipped().fit(X, X[:, 0]).score(X, X[:, 0].clip(0)) == pytest.approx(1)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def test_feature_names_are_kept_and_compared(frame):
    a, b, y = np.random.default_rng(0).normal(size=(3, 9))
    model = gdfast.Ridge().fit(frame({"a": a, "b": b}), y)
    assert (model.feature_names_in_.tolist(), model.n_features_in_) == (["a", "b"], 2)
    assert_same(
        model.predict(frame({"a": a, "b": b})), np.c_[a, b] @ model.coef_ + model.intercept_
    )
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame({"b": b, "a": a}))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(np.c_[a, b])
    assert not hasattr(model.fit(np.c_[a, b], y), "feature_names_in_")
    with pytest.warns(UserWarning, match="fitted without feature names"):
        model.predict(frame({"a": a, "b": b}))


@pytest.mark.parametrize("n_classes", [2, 3, 9])
def test_log_probabilities_stay_exact_far_from_the_boundary(n_classes):
    rng = np.random.default_rng(n_classes)
    model = gdfast.LogisticRegression().fit(rng.normal(size=(45, 2)), np.arange(45) % n_classes)
    X = rng.normal(size=(301, 2)) * np.geomspace(1e-3, 1e6, 301)[:, None]
    z = model.decision_function(X)
    expected = log_expit(np.c_[-z, z]) if n_classes == 2 else log_softmax(z, axis=1)
    assert_allclose(model.predict_log_proba(X), expected, rtol=1e-13, atol=1e-15)

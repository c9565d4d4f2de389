"""The estimators and the automatic solvers, on memory maps and Dask collections."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone
from support import LINEAR, LOGISTIC, assert_at_minimum, assert_close, some_weights

import gdfast
from gdfast._data import memory
from gdfast._inputs import mapped

N_ROWS = 300
RULE = {"learning_rate": "constant", "eta0": 0.05, "shuffle": False, "max_iter": 3, "tol": None}
TIGHT = {"tol": 1e-8}


@pytest.fixture(params=["map", "dask", "sparse dask"])
def split(request, monkeypatch, tmp_path):
    """Turns an array into one that is read in blocks."""

    def as_map(array):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npy"
        np.save(path, array)
        return np.load(path, mmap_mode="r")

    def as_dask(array):
        cuts = np.diff([0, 0, 1, len(array) // 3, len(array) // 2, len(array)]).tolist()
        lazy = da.from_array(array, (tuple(cuts), -1) if array.ndim == 2 else len(array) // 3 + 1)
        is_sparse = request.param == "sparse dask" and array.shape[1:] > (2,)
        return lazy.map_blocks(scipy.sparse.csr_array) if is_sparse else lazy

    if request.param != "map":
        return as_dask
    monkeypatch.setattr(mapped, "_block_rows", lambda X: len(X) // 4)
    monkeypatch.setattr(memory, "allowance", lambda: 8000)
    return as_map


def labelled(n_classes):
    """Rows sorted by class, so that no block has every label."""
    X, y = LINEAR.data(N_ROWS, 4)
    order = y.argsort()
    return X[order], np.array(["low", "middle", "top"])[np.arange(N_ROWS) * n_classes // N_ROWS]


def assert_same_model(actual, expected, tolerance):
    assert_close(actual.coef_, expected.coef_, tolerance)
    assert_close(actual.intercept_, expected.intercept_, tolerance, floor=1)
    assert actual.n_features_in_ == expected.n_features_in_


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("estimator", "tolerance"),
    [
        (gdfast.LogisticRegression(class_weight="balanced", **TIGHT), 1e-6),
        (gdfast.LogisticRegression(l1_ratio=1, C=0.1, **TIGHT), 1e-6),
        (gdfast.SGDClassifier("log_loss", class_weight={"low": 2}, batch_size=7, **RULE), 1e-10),
        (gdfast.SGDClassifier("modified_huber", penalty="l1", average=True, **RULE), 1e-10),
    ],
    ids=["balanced", "lasso", "batches", "averaged"],
)
def test_classifiers(split, estimator, tolerance, n_classes):
    (X, y), weights = labelled(n_classes), some_weights(N_ROWS)
    model = clone(estimator).fit(split(X), split(y), sample_weight=split(weights))
    assert_same_model(model, clone(estimator).fit(X, y, sample_weight=weights), tolerance)
    assert model.classes_.tolist() == sorted(set(y))
    assert b"dask" not in pickle.dumps(model)
    for name in ("decision_function", "predict_proba"):
        assert_close(np.asarray(getattr(model, name)(split(X))), getattr(model, name)(X))
    assert np.array_equal(np.asarray(model.predict(split(X))), model.predict(X))


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize(
    "estimator",
    [
        gdfast.LinearRegression(),
        gdfast.Ridge(3.0, positive=True, fit_intercept=False),
        gdfast.SGDRegressor("huber", **RULE),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_regressors(split, estimator, n_outputs):
    X, y = LINEAR.data(N_ROWS, 4)
    y = y if n_outputs == 1 else np.column_stack([y, X[:, 0] - y])
    model = clone(estimator).fit(split(X), split(y), sample_weight=2.0)
    expected = clone(estimator).fit(X, y, sample_weight=2.0)
    assert_same_model(model, expected, 1e-10)
    assert_same_model(model.partial_fit(split(X), split(y)), expected.partial_fit(X, y), 1e-10)
    assert_close(np.asarray(model.predict(split(X))), model.predict(X))


def test_default_functions_reach_the_minimum_on_raw_sorted_rows(split, model):
    X, y = model.raw_data(1000)
    X, y = X[y.argsort()], np.sort(y)
    lazy = split(X), split(y)
    assert_at_minimum(model, model.fast.gradient_descent(*lazy), X, y, 1e-8)
    assert_at_minimum(model, model.fast.stochastic_gradient_descent(*lazy), X, y, 1e-2)


def test_liblinear_and_early_stopping(split):
    X, y = labelled(2)
    estimator = gdfast.LogisticRegression(solver="liblinear", **TIGHT)
    assert_same_model(clone(estimator).fit(split(X), split(y)), estimator.fit(X, y), 1e-6)
    model = gdfast.SGDClassifier(
        "log_loss", early_stopping=True, learning_rate="adaptive", eta0=0.05, random_state=0
    )
    assert model.fit(split(X), split(y)).score(X, y) > estimator.score(X, y) - 0.05


def test_cross_validation_says_that_it_needs_memory(split):
    with pytest.raises(TypeError, match="needs X in memory"):
        gdfast.LogisticRegressionCV().fit(*map(split, labelled(2)))


@pytest.mark.parametrize(
    ("label", "message"),
    [(np.nan, "y contains NaN .* at row 200"), (0.5, "Unknown label type")],
)
def test_a_bad_label_leaves_the_model_as_it_was(split, label, message):
    X, y = LOGISTIC.data(N_ROWS, 4)
    model = gdfast.LogisticRegression().fit(X[:, :3], y)
    before, y[200] = pickle.dumps(model), label
    with pytest.raises(ValueError, match=message):
        model.fit(split(X), split(y))
    assert pickle.dumps(model) == before


def test_labels_outside_the_classes_and_features_that_differ(split):
    X, y = labelled(3)
    model = gdfast.SGDClassifier(**RULE)
    with pytest.raises(ValueError, match=r"'top'.* at row 200"):
        model.partial_fit(split(X), split(y), classes=["low", "middle"])
    with pytest.raises(ValueError, match="X has 3 features"):
        model.fit(X, y).predict(split(X[:, :3]))
    with pytest.raises(ValueError, match="2D"):
        model.fit(split(X[:, 0]), y)


@pytest.mark.parametrize("label_type", ["str", "category"])
def test_frames_keep_their_names_and_predict_lazily(label_type):
    X, y = labelled(3)
    names = list("abcd")
    table = pd.DataFrame(X, columns=names).astype({"a": "Float64", "b": "float32"})
    table["y"] = pd.Series(y, dtype=label_type)
    lazy = dd.from_pandas(table, 4)
    model = gdfast.LogisticRegression(**TIGHT).fit(lazy[names], lazy["y"])
    assert_same_model(model, clone(model).fit(table[names], table["y"]), 1e-6)
    assert model.feature_names_in_.tolist() == names

    predictions = model.predict(lazy[names])
    assert isinstance(predictions, da.Array)
    assert np.array_equal(predictions.compute(), model.predict(table[names]))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(lazy[names[::-1]])

    table.loc[250, "y"] = None
    with pytest.raises(ValueError, match=r"y contains NaN .* at row 250"):
        model.fit(lazy[names], dd.from_pandas(table, 3)["y"])


def test_scores_are_those_of_memory(split):
    (X, y), weights = labelled(3), some_weights(N_ROWS)
    Y = np.column_stack([X[:, 0] + X[:, 1] ** 2, np.zeros(N_ROWS)])
    classifier, regressor = gdfast.LogisticRegression().fit(X, y), gdfast.Ridge().fit(X, Y)
    y[::9] = "new"
    for model, truth in ((classifier, y), (regressor, Y), (regressor, Y[:, ::-1])):
        expected = model.score(X, truth, weights)
        assert model.score(split(X), split(truth), split(weights)) == pytest.approx(expected, 1e-12)
        frames = (dd.from_pandas(pd.DataFrame(array).squeeze(), 3) for array in (X, truth))
        assert model.score(*frames) == pytest.approx(model.score(X, truth), 1e-12)

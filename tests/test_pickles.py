"""What a pickle holds, and that those of earlier versions still open."""

import copy
import dataclasses
import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from support import assert_close

import gdfast
from gdfast import (
    LinearRegression,
    LogisticRegression,
    LogisticRegressionCV,
    Ridge,
    SGDClassifier,
    SGDRegressor,
)
from gdfast._pickles import FORMAT_VERSION

MODELS = [
    LinearRegression(),
    LinearRegression(positive=True),
    Ridge(),
    Ridge(positive=True),
    LogisticRegression(),
    LogisticRegressionCV(Cs=[0.1], cv=2),
    SGDRegressor(alpha=0.1, random_state=0),
    SGDClassifier(alpha=0.1, random_state=0),
    SGDClassifier(learning_rate="optimal", average=True, max_iter=3, tol=None, random_state=0),
]
STORED = sorted(Path(__file__).with_name("pickles").glob("version_*/*.pickle"))
NUMPY_PARTS = {"ndarray", "dtype", "scalar", "_reconstruct", "_frombuffer"}


class PlainUnpickler(pickle.Unpickler):
    """It knows NumPy's arrays and one public class."""

    def __init__(self, content, name):
        super().__init__(io.BytesIO(content))
        self.name = name

    def find_class(self, module, name):
        is_numpy = module.partition(".")[0] == "numpy" and name in NUMPY_PARTS
        assert is_numpy or (module, name) == ("gdfast", self.name)
        return super().find_class(module, name)


def leaves(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def data_for(model, m, n, density=1.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(m, n)) * (rng.random((m, n)) < density)
    y = np.arange(m) % 2 if is_classifier(model) else rng.normal(size=m)
    return X, y


@pytest.mark.parametrize("model", MODELS, ids=repr)
class TestContents:
    @pytest.mark.parametrize("shape", [(30, 60), (40, 300), (90, 80), (400, 30)])
    def test_a_fit_keeps_no_rows(self, model, shape):
        X, y = data_for(model, *shape)
        model = clone(model).fit(X, y)
        assert len(pickle.dumps(model)) < X.nbytes / 2
        arrays = [leaf for leaf in leaves(vars(model)) if isinstance(leaf, np.ndarray)]
        assert sum(array.nbytes for array in arrays) < X.nbytes
        assert not any(np.isin(array, X).any() for array in arrays)

    def test_a_sparse_fit_is_smaller_than_its_data(self, model):
        X, y = data_for(model, 600, 200, density=0.05)
        X = sparse.csr_array(X)
        assert len(pickle.dumps(clone(model).fit(X, y))) < X.data.nbytes / 2

    @pytest.mark.parametrize("protocol", [4, 5])
    def test_only_arrays_and_plain_values(self, model, protocol):
        X, y = data_for(model, 50, 3)
        model = clone(model).fit(X, y)
        if hasattr(model, "partial_fit"):
            model.partial_fit(X, y)
        loaded = PlainUnpickler(pickle.dumps(model, protocol), type(model).__name__).load()
        np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_a_fit_holds_only_arrays_and_plain_values():
    fit = gdfast.linear.gradient_descent([[1], [2], [4]], [1, 3, 4], record_path=True)
    loaded = PlainUnpickler(pickle.dumps(fit), "Fit").load()
    np.testing.assert_array_equal(loaded.path.w, fit.path.w)


def test_a_later_format_is_refused():
    with pytest.raises(ValueError, match="upgrade gdfast"):
        Ridge().__setstate__({"format_version": 1000})


@pytest.mark.parametrize("model", [m for m in MODELS if hasattr(m, "partial_fit")], ids=repr)
def test_copies_and_memory_maps_resume_on_their_own(model, tmp_path):
    X, y = data_for(model, 50, 3)
    model = clone(model).fit(X, y).partial_fit(X, y)
    joblib.dump(model, tmp_path / "model")
    mapped, shallow = joblib.load(tmp_path / "model", mmap_mode="r"), copy.copy(model)
    model.partial_fit(X[:9], y[:9])
    shallow.partial_fit(X[9:], y[9:])
    mapped.partial_fit(X[:9], y[:9])
    np.testing.assert_array_equal(mapped.coef_, model.coef_)
    np.testing.assert_array_equal(mapped.loss_curve_, model.loss_curve_)


def open_stored(path):
    with np.load(path.with_suffix(".npz")) as expected:
        return PlainUnpickler(path.read_bytes(), path.stem.partition("-")[0]).load(), dict(expected)


def stored(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.stem}")


class TestStored:
    """Files from pickles/store_pickles.py. Another CPU may round differently, and no more."""

    def test_every_class_has_one_of_this_version(self):
        names = {path.stem for path in STORED if path.parent.name == f"version_{FORMAT_VERSION}"}
        assert names >= {"Fit", *(type(model).__name__ for model in MODELS)}

    @stored([path for path in STORED if path.stem != "Fit"])
    def test_an_estimator_opens_whole_predicts_and_resumes(self, path):
        model, expected = open_stored(path)
        X, y = expected["X"], expected["y"]
        assert set(vars(model)) >= {*expected["attributes"], *vars(clone(model).fit(X, y))}
        predict = getattr(model, "decision_function", model.predict)
        assert_close(predict(X), expected["predictions"])
        if hasattr(model, "partial_fit"):
            model.partial_fit(X, y)
            assert_close(model.coef_, expected["coef"], 1e-9)
            assert_close(model.intercept_, expected["intercept"], 1e-9)

    @stored([path for path in STORED if path.stem == "Fit"])
    def test_a_fit_opens_whole_and_predicts(self, path):
        fit, expected = open_stored(path)
        X, y = expected["X"], expected["y"]
        assert set(vars(fit)) == {field.name for field in dataclasses.fields(fit)}
        assert (fit.status, fit.model) == ("converged", "logistic")
        assert len(fit.history) == fit.n_iter == len(fit.path.w) - 1
        assert_close(gdfast.logistic.predict_proba(X, *fit), expected["predictions"])
        assert_close(gdfast.logistic.compute_cost(X, y, *fit, fit.lambda_), fit.cost)

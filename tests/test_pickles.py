"""What a pickle holds, and that those of earlier versions still open."""

import io
import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier

import gdfast
from gdfast import (
    LinearRegression,
    LogisticRegression,
    LogisticRegressionCV,
    Ridge,
    SGDClassifier,
    SGDRegressor,
)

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

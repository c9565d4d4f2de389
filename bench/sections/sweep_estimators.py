"""Each estimator method beside scikit-learn's."""

from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from sklearn import linear_model

import gdfast
from bench.blas import with_serial_scipy_blas
from bench.checks import Check
from bench.datasets import Loss
from bench.problem import Problem
from bench.runner import Comparison
from bench.sections.estimators import CV_SETTINGS
from bench.sections.sweep_functions import COLUMN, Case, Entry, describe
from bench.sections.sweep_samples import Sample
from bench.timing import Call

REGRESSORS = ("LinearRegression", "Ridge", "SGDRegressor")
CLASSIFIERS = ("LogisticRegression", "LogisticRegressionCV", "SGDClassifier")
CLASSIFIER_METHODS = ("decision_function", "predict_proba", "predict_log_proba")
FEW_ROWS = 100


def _loss(name: str) -> Loss:
    return "linear" if name in REGRESSORS else "logistic"


def _targets(name: str, sample: Sample) -> tuple[np.ndarray, list[str]]:
    """Several outputs or classes where both libraries fit them as one objective."""
    single = name in ("SGDRegressor", "SGDClassifier", "LogisticRegressionCV")
    outputs = 1 if single else sample.outputs
    classes = [f"{outputs} classes"] if outputs > 1 and name in CLASSIFIERS else []
    return sample.y(_loss(name), outputs), classes


def _estimator(library: ModuleType, name: str, sample: Sample) -> Any:
    settings: dict[str, Any] = {}
    if name.startswith("SGD"):
        settings = {"learning_rate": "constant", "eta0": sample.alpha, "shuffle": False}
        settings |= {"max_iter": min(sample.iters, 3), "tol": None}
    if name == "SGDClassifier":
        settings["loss"] = "log_loss"
    if name == "LogisticRegressionCV":
        settings = CV_SETTINGS | {"Cs": [0.001, 0.01, 0.1], "cv": 3}
    return getattr(library, name)(**settings)


def _training(name: str, method: str, sample: Sample) -> Case:
    (y, classes), weights = _targets(name, sample), sample.weights

    def train(library: ModuleType) -> Any:
        model = _estimator(library, name, sample)
        # scikit-learn's least squares has no `partial_fit`, so there it replaces `fit`.
        call = getattr(model, method, model.fit)
        labels = (
            {"classes": [0.0, 1.0]} if (name, method) == ("SGDClassifier", "partial_fit") else {}
        )
        return call(sample.X, y, sample_weight=weights, **labels)

    lambda_ = float(name in ("Ridge", "LogisticRegression"))
    problem = Problem(sample.values, y, _loss(name), lambda_, sample_weight=weights)
    # Wide data is fitted exactly, so the objective is offset to keep a relative error meaningful.
    offset = float(name == "LinearRegression")
    tolerance = max(sample.tolerance, 1e-6)
    if name == "LogisticRegressionCV" or (name.startswith("SGD") and sample.form == "sparse"):
        tolerance = 0.05  # a neighbouring C, or scikit-learn's damping of a sparse intercept
    check = Check(tolerance, lambda fit: problem.objective(fit) + offset, lower_is_fine=True)
    theirs: Call = partial(train, linear_model)
    if name.startswith("Logistic"):
        theirs = with_serial_scipy_blas(theirs)
    return describe(y, weights, *classes), Comparison(
        {COLUMN: partial(train, gdfast)}, {"scikit-learn": theirs}, check
    )


def _inference(name: str, method: str, sample: Sample) -> Case:
    y, classes = _targets(name, sample)
    arguments = (sample.X, y) if method == "score" else (sample.X,)

    def call_on(library: ModuleType) -> Call:
        """Both sides get the same coefficients, in the shape and type that their fit left."""
        model = _estimator(library, name, sample).fit(sample.X[:FEW_ROWS], y[:FEW_ROWS])
        w, b = sample.point(np.size(model.intercept_))
        model.coef_ = np.ascontiguousarray(w.T, model.coef_.dtype).reshape(model.coef_.shape)
        model.intercept_ = np.full_like(model.intercept_, b)[()]
        return partial(getattr(model, method), *arguments)

    return describe(y, None, *classes), Comparison(
        {COLUMN: call_on(gdfast)}, {"scikit-learn": call_on(linear_model)}, Check(sample.tolerance)
    )


def _entries() -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for name in REGRESSORS + CLASSIFIERS:
        for method in ("fit",) if name.startswith("Logistic") else ("fit", "partial_fit"):
            entries[f"{name}.{method}"] = partial(_training, name, method)
        for method in ("predict", "score", *(CLASSIFIER_METHODS if name in CLASSIFIERS else ())):
            entries[f"{name}.{method}"] = partial(_inference, name, method)
    return entries


ENTRIES = _entries()

"""scikit-learn's `score`, as sums over blocks.

Rows in memory go through `predict`, which a subclass may have changed. Whatever is unusual about
their y or weights is left to scikit-learn's metrics, whose checks cost more than a prediction.
"""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, log_loss, r2_score

from gdfast._data import Block, Data, passes
from gdfast._data.moments import target_moments
from gdfast._inputs import read
from gdfast._inputs.data import NO_TARGETS, check_finite, is_split
from gdfast._losses import SQUARED
from gdfast._types import Array, DataLike
from gdfast.estimators._input import read_split
from gdfast.estimators._labels import class_indices, encode


class RegressorScore(RegressorMixin):  # type: ignore[misc]
    def score(self, X: DataLike, y: DataLike, sample_weight: DataLike = None) -> float:
        """R², averaged over the outputs."""
        if not is_split(X):
            return _r2_in_memory(self.predict(X), y, sample_weight, self.n_threads)
        theta = self._theta()
        data, _ = read_split(self, X, y, sample_weight, reset=False)
        if data.n_targets != len(theta):
            raise ValueError(f"y has {data.n_targets} outputs, but the model has {len(theta)}")
        return _r2(data, data.sum(_model_errors, theta))


class ClassifierScore(ClassifierMixin):  # type: ignore[misc]
    def score(self, X: DataLike, y: DataLike, sample_weight: DataLike = None) -> float:
        """The share of rows whose class is predicted."""
        if not is_split(X):
            return _accuracy_in_memory(self.predict(X), y, sample_weight, self.classes_)
        theta = self._theta()
        data, found = read_split(self, X, y, sample_weight, reset=False, has_labels=True)
        assert found is not None
        known = {label: index for index, label in enumerate(self.classes_.tolist())}
        answers = np.array([known.get(label, -1) for label in found.tolist()])
        return data.sum(_model_hits, theta, answers) / data.total_weight


def log_score(probabilities: Array, y: DataLike, weights: DataLike, classes: NDArray[Any]) -> float:
    """scikit-learn's "neg_log_loss", which needs every class in y."""
    with suppress(TypeError, ValueError):
        labels = np.asarray(y)
        if labels.shape == (len(probabilities),):
            indices = encode(labels, classes).astype(np.intp)
            if np.count_nonzero(np.bincount(indices)) == len(classes):
                chosen, least = probabilities[np.arange(len(labels)), indices], np.finfo(float).eps
                data = read(chosen, NO_TARGETS, weights, SQUARED)
                assert isinstance(data, Block)
                return float(np.average(np.log(chosen.clip(least, 1 - least)), None, data.weights))
    return -float(log_loss(y, probabilities, sample_weight=weights))


def _r2_in_memory(predicted: Array, y: DataLike, weights: DataLike, n_threads: int | None) -> float:
    with suppress(TypeError, ValueError):
        data = read(predicted, y, weights, SQUARED, n_threads)
        if isinstance(data, Block) and data.n_rows > 1 and data.n_targets == data.n_features:
            return _r2(data, _squared_errors(data, data.X.T))
    return float(r2_score(y, predicted, sample_weight=weights))


def _accuracy_in_memory(
    predicted: NDArray[Any], y: DataLike, weights: DataLike, classes: NDArray[Any]
) -> float:
    with suppress(TypeError, ValueError):
        labels = np.asarray(y)
        if labels.shape == np.shape(predicted):
            is_right = labels == predicted
            encode(labels[~is_right], np.asarray(classes))  # raises if a label is no class
            data = read(is_right, NO_TARGETS, weights, SQUARED)
            return data.sum(_weight_where, is_right) / data.total_weight
    return float(accuracy_score(y, predicted, sample_weight=weights))


def _r2(data: Data, squared_errors: Array) -> float:
    if not np.isfinite(squared_errors).all():
        check_finite(data)
    errors, variance = squared_errors / data.total_weight, target_moments(data).variance
    # As in scikit-learn, a constant y scores 1 if it is met exactly, and otherwise 0.
    unexplained = np.divide(errors, variance, out=np.sign(errors), where=variance > 0)
    return 1 - float(unexplained.mean())


def _model_errors(block: Block, theta: Array) -> Array:
    return _squared_errors(block, passes.predictions(block, theta)[0])


def _squared_errors(block: Block, predicted: Array) -> Array:
    assert block.targets is not None
    with np.errstate(over="ignore", invalid="ignore"):  # found in the result
        errors = predicted - block.targets
        weighted = errors if block.weights is None else errors * block.weights
    sums: Array = np.einsum("ki,ki->k", weighted, errors)
    return sums


def _model_hits(block: Block, theta: Array, answers: NDArray[Any]) -> float:
    best, all_finite = passes.predictions(block, theta, passes.Link.ARGMAX)
    if not all_finite:
        check_finite(block)
    return _weight_where(block, best[0] == answers[class_indices(block)])


def _weight_where(block: Block, chosen: NDArray[np.bool_]) -> float:
    return float(np.count_nonzero(chosen) if block.weights is None else block.weights[chosen].sum())

"""scikit-learn's `score`, as sums over blocks where the rows are not in memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from gdfast._data import Block, passes
from gdfast._data.moments import target_moments
from gdfast._inputs.data import check_finite, is_split
from gdfast._types import Array, DataLike
from gdfast.estimators._input import read_split
from gdfast.estimators._labels import class_indices


class RegressorScore(RegressorMixin):  # type: ignore[misc]
    def score(self, X: DataLike, y: DataLike, sample_weight: DataLike = None) -> float:
        """R², averaged over the outputs."""
        if not is_split(X):
            return float(super().score(X, y, sample_weight))
        theta = self._theta()
        data, _ = read_split(self, X, y, sample_weight, reset=False)
        if data.n_targets != len(theta):
            raise ValueError(f"y has {data.n_targets} outputs, but the model has {len(theta)}")
        errors = data.sum(_squared_errors, theta) / data.total_weight
        if not np.isfinite(errors).all():
            check_finite(data)
        variance = target_moments(data).variance
        # As in scikit-learn, a constant y scores 1 if it is met exactly, and otherwise 0.
        unexplained = np.divide(errors, variance, out=np.sign(errors), where=variance > 0)
        return 1 - float(unexplained.mean())


class ClassifierScore(ClassifierMixin):  # type: ignore[misc]
    def score(self, X: DataLike, y: DataLike, sample_weight: DataLike = None) -> float:
        """The share of rows whose class is predicted."""
        if not is_split(X):
            return float(super().score(X, y, sample_weight))
        theta = self._theta()
        data, found = read_split(self, X, y, sample_weight, reset=False, has_labels=True)
        assert found is not None
        known = {label: index for index, label in enumerate(self.classes_.tolist())}
        answers = np.array([known.get(label, -1) for label in found.tolist()])
        return data.sum(_right_weight, theta, answers) / data.total_weight


def _squared_errors(block: Block, theta: Array) -> Array:
    assert block.targets is not None
    with np.errstate(over="ignore", invalid="ignore"):  # found in the result
        squares = np.square(passes.predictions(block, theta)[0] - block.targets)
        sums: Array = (squares if block.weights is None else squares * block.weights).sum(axis=1)
    return sums


def _right_weight(block: Block, theta: Array, answers: NDArray[Any]) -> float:
    best, all_finite = passes.predictions(block, theta, passes.Link.ARGMAX)
    if not all_finite:
        check_finite(block)
    is_right = best[0] == answers[class_indices(block)]
    return float(is_right.sum() if block.weights is None else block.weights[is_right].sum())

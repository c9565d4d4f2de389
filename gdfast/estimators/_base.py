"""What the estimators share: fits that are all or nothing, pickles, and prediction."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import numpy as np
from sklearn import exceptions
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from gdfast import _errors
from gdfast._data import Block, passes
from gdfast._data.passes import Link
from gdfast._inputs.data import check_finite
from gdfast._inputs.sparse import is_sparse
from gdfast._pickles import stamp, unstamp
from gdfast._types import Array, DataLike
from gdfast.estimators._input import map_rows
from gdfast.estimators._scores import ClassifierScore, RegressorScore

Model = TypeVar("Model", bound="LinearModel")
Arguments = ParamSpec("Arguments")


class ConvergenceWarning(_errors.ConvergenceWarning, exceptions.ConvergenceWarning):  # type: ignore[misc]
    """A filter for either library's warning catches this one."""


def report(message: str) -> None:
    _errors.warn(message, ConvergenceWarning)


def atomic(
    fit: Callable[Concatenate[Model, Arguments], Model],
) -> Callable[Concatenate[Model, Arguments], Model]:
    """Put the estimator back as it was if `fit` raises. It must replace arrays, not edit them."""

    @wraps(fit)
    def guarded(self: Model, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Model:
        before = vars(self).copy()
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return guarded


class LinearModel(BaseEstimator):  # type: ignore[misc]
    """A model whose state is `coef_` and `intercept_`."""

    coef_: Any
    intercept_: Any
    n_threads: int | None

    def _theta(self) -> Array:
        """The fitted parameters as the kernels take them."""
        if "coef_" not in vars(self):
            check_is_fitted(self, "coef_")
        coef = self.coef_
        if type(coef) is not np.ndarray:
            coef = coef.toarray() if is_sparse(coef) else np.asarray(coef)
        theta = np.empty((len(coef) if coef.ndim == 2 else 1, coef.shape[-1] + 1))
        theta[:, :-1], theta[:, -1] = coef, self.intercept_
        return theta

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return stamp(self.__dict__)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(unstamp(state))


class SparseCoefficients(LinearModel):
    def densify(self) -> Self:
        """Store `coef_` as a dense array."""
        check_is_fitted(self)
        if is_sparse(self.coef_):
            self.coef_ = self.coef_.toarray()
        return self

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix, which is smaller after an L1 fit."""
        from scipy.sparse import csr_matrix

        check_is_fitted(self)
        self.coef_ = csr_matrix(self.coef_)
        return self


class Regressor(RegressorScore, LinearModel):
    def predict(self, X: DataLike) -> Any:
        """X w + b, with a column for each output if y had columns."""
        theta = self._theta()
        is_flat = len(theta) == 1 and (np.ndim(self.coef_) == 1 or is_sparse(self.coef_))
        return map_rows(self, X, scores if is_flat else linked, theta)


class Classifier(ClassifierScore, SparseCoefficients):
    classes_: Any

    def decision_function(self, X: DataLike) -> Any:
        """X w + b: one score for two classes, else a column for each class."""
        return map_rows(self, X, scores, self._theta())

    def predict(self, X: DataLike) -> Any:
        """The class with the highest score."""
        return map_rows(self, X, _best_class, self._theta(), self.classes_)


def linked(block: Block, theta: Array, link: int = Link.IDENTITY) -> Array:
    """Predictions through a link, with a column for each output."""
    if block.n_features + 1 != theta.shape[1]:
        raise ValueError(f"X has {block.n_features} features, but coef_ has {theta.shape[1] - 1}")
    predictions, all_finite = passes.predictions(block, theta, link)
    if not all_finite:
        check_finite(block)
    return predictions.T


def scores(block: Block, theta: Array) -> Array:
    """Raw predictions, flat if there is one output."""
    return linked(block, theta)[:, 0] if len(theta) == 1 else linked(block, theta)


def probabilities(block: Block, theta: Array) -> Array:
    """Of each class, under a logistic or a softmax model."""
    return linked(block, theta, Link.BOTH_SIGMOIDS if len(theta) == 1 else Link.NORMALISED)


def log_probabilities(block: Block, theta: Array) -> Array:
    return linked(block, theta, Link.LOG_SIGMOIDS if len(theta) == 1 else Link.LOG_NORMALISED)


def _best_class(block: Block, theta: Array, classes: Any) -> Any:
    return np.asarray(classes).take(linked(block, theta, Link.ARGMAX)[:, 0].astype(np.intp))

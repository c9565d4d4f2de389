"""The input layer with scikit-learn's conventions on top: feature names and labels."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_array, validate_data

from gdfast._data import Data
from gdfast._inputs import apply, arrays, frames, read, settings
from gdfast._inputs.data import NO_TARGETS, is_split, open_source, usable
from gdfast._inputs.sparse import is_sparse
from gdfast._losses import SQUARED
from gdfast._types import DataLike
from gdfast.estimators import _labels


def read_regression(
    estimator: Any, X: DataLike, y: DataLike, sample_weight: DataLike, *, reset: bool = True
) -> Data:
    """Data to fit. `reset` records its features on the estimator; otherwise they must match."""
    _require_y(estimator, y)
    if type(X) is not np.ndarray and is_split(X):
        return read_split(estimator, X, y, sample_weight, reset)[0]
    if not hasattr(X, "shape"):
        X = arrays.as_floats(X, "X")
    shape = X.shape
    if len(shape) != 2 or 0 in shape:
        check_array(X, accept_sparse=True, input_name="X", estimator=estimator)  # raises
    if sample_weight is not None and isinstance(sample_weight, Real):
        sample_weight = np.full(shape[0], sample_weight)
    data = read(X, y, sample_weight, SQUARED, settings.threads(estimator.n_threads))
    _check_features(estimator, X, data.n_features, reset)
    return data


def read_classification(
    estimator: Any,
    X: DataLike,
    y: DataLike,
    sample_weight: DataLike,
    *,
    classes: NDArray[Any] | None = None,
    reset: bool = True,
) -> tuple[Data, NDArray[Any]]:
    """Data whose target is the index of each row's class, and the sorted classes.

    They are those in y unless `classes` gives them. Class weights are not applied.
    """
    _require_y(estimator, y)
    if type(X) is not np.ndarray and is_split(X):
        data, classes = read_split(estimator, X, y, sample_weight, reset, True, classes)
    else:
        labels = _labels.as_labels(y)
        classes = _labels.distinct(labels) if classes is None else classes
        data = read_regression(
            estimator, X, _labels.encode(labels, classes), sample_weight, reset=reset
        )
    assert classes is not None
    if len(classes) < 2:
        raise ValueError(f"y must hold at least 2 classes, but it has only one class: {classes[0]}")
    return data, classes


def read_split(
    estimator: Any,
    X: DataLike,
    y: DataLike,
    sample_weight: DataLike,
    reset: bool,
    has_labels: bool = False,
    classes: NDArray[Any] | None = None,
) -> tuple[Data, NDArray[Any] | None]:
    """Data that stays where it is: only the distinct labels of each block come back."""
    _check_split_features(estimator, X, reset)
    uniform = float(sample_weight) if isinstance(sample_weight, Real) else None
    weights = sample_weight if uniform is None else None
    source = open_source(X, y, weights, settings.threads(estimator.n_threads))
    if has_labels and classes is None:
        classes = _labels.distinct(np.concatenate(source.map_targets(_labels.block_classes)))
    return usable(source.read(partial(_labels.read_rows, classes, uniform))), classes


def map_rows(estimator: Any, X: DataLike, function: Callable[..., Any], *args: Any) -> Any:
    """`function(block, *args)` over the rows to predict for. On Dask it is lazy."""
    if type(X) is not np.ndarray and is_split(X):
        _check_split_features(estimator, X, reset=False)
        n_threads = settings.threads(estimator.n_threads)
        return apply.map_rows(X, function, *args, n_threads=n_threads)
    return function(read_regression(estimator, X, NO_TARGETS, None, reset=False), *args)


def _require_y(estimator: Any, y: DataLike) -> None:
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None")


def _check_features(estimator: Any, X: DataLike, n_features: int, reset: bool) -> None:
    """Record or compare the number of features and their names.

    scikit-learn's own check takes longer than a prediction, so it is left only what is unusual.
    """
    known = vars(estimator).get("feature_names_in_")
    if type(X) is np.ndarray or is_sparse(X):
        is_usual = known is None
    elif not frames.is_frame(X):
        is_usual = False
    else:
        names = frames.column_names(X)
        if not reset:
            is_usual = isinstance(known, np.ndarray) and names == known.tolist()
        elif is_usual := set(map(type, names)) == {str} and len(set(names)) == n_features:
            estimator.feature_names_in_ = np.array(names, object)
    if is_usual and reset:
        estimator.n_features_in_ = n_features
    elif not (is_usual and getattr(estimator, "n_features_in_", None) == n_features):
        validate_data(estimator, X, reset=reset, skip_check_array=True)


def _check_split_features(estimator: Any, X: DataLike, reset: bool) -> None:
    """scikit-learn's checks of the columns and their names, on a stand-in with no rows."""
    if hasattr(type(X), "columns"):
        from pandas import DataFrame

        X = DataFrame(columns=X.columns)
    elif getattr(X, "ndim", None) != 2:
        raise ValueError(f"X must be a 2D array or frame, of shape (rows, features), got {X!r:.99}")
    validate_data(estimator, X, reset=reset, skip_check_array=True)

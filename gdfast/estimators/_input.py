"""The input layer with scikit-learn's conventions on top: feature names, labels, class weights."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from gdfast._data import Block, Data
from gdfast._inputs import arrays, read, settings
from gdfast._inputs.data import NO_TARGETS, is_split, open_source, read_block, usable
from gdfast._inputs.data import map_rows as map_blocks
from gdfast._inputs.sources import computed
from gdfast._losses import SQUARED
from gdfast._types import Array, DataLike


def read_regression(
    estimator: Any, X: DataLike, y: DataLike, sample_weight: DataLike, *, reset: bool = True
) -> Data:
    """Data to fit. `reset` records its features on the estimator; otherwise they must match."""
    _require_y(estimator, y)
    if type(X) is not np.ndarray and is_split(X):
        return read_split(estimator, X, y, sample_weight, reset)[0]
    if not hasattr(X, "shape"):
        X = arrays.as_floats(X, "X") if not hasattr(X, "columns") else X
    if len(X.shape) != 2 or 0 in X.shape:
        check_array(X, accept_sparse=True, input_name="X", estimator=estimator)  # raises
    if isinstance(sample_weight, Real):
        sample_weight = np.full(X.shape[0], sample_weight)
    data = read(X, y, sample_weight, SQUARED, settings.threads(estimator.n_threads))

    # scikit-learn's own check takes longer than a small prediction, so plain arrays skip it.
    if type(X) is np.ndarray and "feature_names_in_" not in vars(estimator):
        if reset:
            estimator.n_features_in_ = data.n_features
        if getattr(estimator, "n_features_in_", None) == data.n_features:
            return data
    validate_data(estimator, X, reset=reset, skip_check_array=True)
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
        labels = _labels(y)
        classes = _classes(labels) if classes is None else classes
        data = read_regression(estimator, X, _encode(labels, classes), sample_weight, reset=reset)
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
        classes = _classes(np.concatenate(source.map_targets(_block_classes)))
    return usable(source.read(partial(_read_rows, classes, uniform))), classes


def map_rows(estimator: Any, X: DataLike, function: Callable[..., Any], *args: Any) -> Any:
    """`function(block, *args)` over the rows to predict for. On Dask it is lazy."""
    if type(X) is not np.ndarray and is_split(X):
        _check_split_features(estimator, X, reset=False)
        n_threads = settings.threads(estimator.n_threads)
        return map_blocks(X, function, *args, n_threads=n_threads)
    return function(read_regression(estimator, X, NO_TARGETS, None, reset=False), *args)


def class_totals(data: Data, n_classes: int) -> Array:
    """The total weight of each class."""
    return data.sum(_class_totals, n_classes)


def class_factors(class_weight: Any, data: Data, classes: NDArray[Any]) -> Array | None:
    """scikit-learn's `class_weight` as a factor for each class."""
    if class_weight is None:
        return None
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = class_totals(data, len(classes))
        factors: Array = totals.mean() / np.where(totals > 0, totals, np.inf)
        return factors
    if not isinstance(class_weight, dict):
        raise ValueError(f"class_weight must be a dict, 'balanced' or None, got {class_weight!r}")
    names = classes.tolist()
    missing = [name for name in names if name not in class_weight]
    if missing and len(names) - len(missing) != len(class_weight):
        raise ValueError(f"The classes, {missing}, are not in class_weight")
    return np.array([settings.number(class_weight.get(name, 1), "class_weight") for name in names])


def weigh_classes(data: Data, factors: Array | None) -> Data:
    """The data with each row's weight multiplied by the factor of its class."""
    if factors is None:
        return data
    data = data.transform(_weigh_classes, factors)
    if not data.total_weight:
        raise ValueError("class_weight leaves every row with a weight of zero")
    return data


def _require_y(estimator: Any, y: DataLike) -> None:
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None")


def _check_split_features(estimator: Any, X: DataLike, reset: bool) -> None:
    """scikit-learn's checks of the columns and their names, on a stand-in with no rows."""
    if hasattr(type(X), "columns"):
        from pandas import DataFrame

        X = DataFrame(columns=X.columns)
    elif getattr(X, "ndim", None) != 2:
        raise ValueError(f"X must be a 2D array or frame, of shape (rows, features), got {X!r:.99}")
    validate_data(estimator, X, reset=reset, skip_check_array=True)


def _block_classes(y: DataLike, first_row: int) -> NDArray[Any]:
    return _classes(_labels(y, first_row), first_row)


def _read_rows(
    classes: NDArray[Any] | None,
    uniform_weight: float | None,
    X: DataLike,
    y: DataLike,
    weights: DataLike,
    first_row: int,
) -> Block:
    if classes is not None:
        y = _encode(_labels(y, first_row), classes, first_row)
    if uniform_weight is not None:
        weights = np.full(X.shape[0], uniform_weight)
    return read_block(X, y, weights, SQUARED, None, first_row)


def _labels(y: DataLike, first_row: int = 0) -> NDArray[Any]:
    if np.ma.is_masked(y):
        arrays.require_finite(np.where(y.mask, np.nan, 0), "y", first_row)
    is_plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biufUO"
    labels: NDArray[Any] = y if is_plain else column_or_1d(computed(y), warn=True)
    if labels.dtype == object:
        # A gap is None, NaN or pandas's NA, which is equal to nothing.
        gaps = {label for label in set(labels) if label is None or (label == label) is not True}
        gaps = {label for label in gaps if not isinstance(label, np.generic) or label != label}
        if gaps:
            marks = np.array([np.nan if label in gaps else 0 for label in labels])
            arrays.require_finite(marks, "y", first_row)
    return labels


def _classes(labels: NDArray[Any], first_row: int = 0) -> NDArray[Any]:
    kind = labels.dtype.kind
    if kind == "O":
        check_classification_targets(labels[:1])
        try:
            return np.array(sorted(set(labels)), object)  # far quicker than sorting every row
        except TypeError as error:
            raise TypeError(f"y mixes labels that cannot be compared: {error}") from None
    if kind not in "biuf" or not len(labels):
        return np.unique(labels)
    classes = np.array([labels.min(), labels.max()])
    if sum(np.count_nonzero(labels == label) for label in classes) != len(labels):
        classes = np.unique(labels)
    if kind == "f" and not (np.isfinite(classes).all() and (classes == classes.round()).all()):
        arrays.require_finite(labels, "y", first_row)
        check_classification_targets(classes)
    return classes


def _encode(labels: NDArray[Any], classes: NDArray[Any], first_row: int = 0) -> Array:
    """The index of each label in `classes`."""
    if len(classes) == 2:
        indices: NDArray[Any] = labels == classes[1]
        known = indices | (labels == classes[0])
    else:
        indices = np.searchsorted(classes[:-1], labels)
        known = classes[indices] == labels
    if not known.all():
        row = int(known.argmin())
        raise ValueError(
            f"y has the label {labels[row]!r} at row {first_row + row}, which is not in "
            f"classes {classes.tolist()}"
        )
    return indices.astype(np.float64)


def class_indices(block: Block) -> NDArray[np.intp]:
    assert block.targets is not None
    indices: NDArray[np.intp] = block.targets[0].astype(np.intp)
    return indices


def _class_totals(block: Block, n_classes: int) -> Array:
    return np.bincount(class_indices(block), block.weights, n_classes).astype(np.float64)


def _weigh_classes(block: Block, factors: Array) -> Block:
    weights = factors[class_indices(block)]
    if block.weights is not None:
        weights *= block.weights
    return Block(block.X, block.targets, weights, block.n_threads, False, block.first_row)

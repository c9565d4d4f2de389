"""Class labels, one block at a time.

This runs on Dask's workers. scikit-learn takes longer to import than a large fit takes to run, so
only unusual labels call for it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gdfast._data import Block
from gdfast._inputs import arrays
from gdfast._inputs.data import read_block
from gdfast._inputs.sources import computed
from gdfast._losses import SQUARED
from gdfast._types import Array, DataLike


def block_classes(y: DataLike, first_row: int) -> NDArray[Any]:
    return distinct(as_labels(y, first_row), first_row)


def read_rows(
    classes: NDArray[Any] | None,
    uniform_weight: float | None,
    X: DataLike,
    y: DataLike,
    weights: DataLike,
    first_row: int,
) -> Block:
    """A block whose y is labels if there are `classes`, and otherwise numbers."""
    if classes is not None:
        y = encode(as_labels(y, first_row), classes, first_row)
    if uniform_weight is not None:
        weights = np.full(X.shape[0], uniform_weight)
    return read_block(X, y, weights, SQUARED, None, first_row)


def as_labels(y: DataLike, first_row: int = 0) -> NDArray[Any]:
    if np.ma.is_masked(y):
        arrays.require_finite(np.where(y.mask, np.nan, 0), "y", first_row)
    is_plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biufUO"
    labels: NDArray[Any] = y if is_plain else _as_column(computed(y))
    if labels.dtype == object:
        # A gap is None, NaN or pandas's NA, which is equal to nothing.
        gaps = {label for label in set(labels) if label is None or (label == label) is not True}
        gaps = {label for label in gaps if not isinstance(label, np.generic) or label != label}
        if gaps:
            marks = np.array([np.nan if label in gaps else 0 for label in labels])
            arrays.require_finite(marks, "y", first_row)
    return labels


def distinct(labels: NDArray[Any], first_row: int = 0) -> NDArray[Any]:
    kind = labels.dtype.kind
    if kind == "O" and len(labels):
        if not isinstance(labels[0], str):
            _check_kind(labels[:1])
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
        _check_kind(classes)
    return classes


def encode(labels: NDArray[Any], classes: NDArray[Any], first_row: int = 0) -> Array:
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


def _as_column(y: DataLike) -> NDArray[Any]:
    if (
        hasattr(y, "iloc")
        and y.ndim == 1
        and isinstance(y.dtype, np.dtype)
        and y.dtype.kind in "biufO"
    ):
        return np.asarray(y)
    from sklearn.utils.validation import column_or_1d

    return np.asarray(column_or_1d(y, warn=True))


def _check_kind(labels: NDArray[Any]) -> None:
    from sklearn.utils.multiclass import check_classification_targets

    check_classification_targets(labels)

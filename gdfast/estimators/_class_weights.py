"""scikit-learn's `class_weight`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gdfast._data import Block, Data
from gdfast._data.moments import class_totals
from gdfast._inputs import settings
from gdfast._types import Array
from gdfast.estimators._labels import class_indices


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
    data = data.transform(_weighed, factors)
    if not data.total_weight:
        raise ValueError("class_weight leaves every row with a weight of zero")
    return data


def _weighed(block: Block, factors: Array) -> Block:
    weights = factors[class_indices(block)]
    if block.weights is not None:
        weights *= block.weights
    return Block(block.X, block.targets, weights, block.n_threads, False, block.first_row)

"""Early stopping: rows held out of an SGD fit, and each output's error on them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

from gdfast._data import Block, Data, passes
from gdfast._data.moments import target_moments
from gdfast._types import Array

Chooser = Callable[[Block], NDArray[np.bool_]]


def split(
    data: Data, fraction: float, random_state: Any, seed: int, stratify: bool
) -> tuple[Data, Data]:
    """The data to train on and to validate on. Each gives the other's rows a weight of zero."""
    choose: Chooser = partial(_drawn, fraction, seed)
    if isinstance(data, Block):
        assert data.targets is not None
        splitter = StratifiedShuffleSplit if stratify else ShuffleSplit
        splits = splitter(test_size=fraction, random_state=random_state)
        held_out = np.zeros(data.n_rows, bool)
        held_out[next(splits.split(held_out, data.targets[0]))[1]] = True
        choose = partial(_listed, held_out)
    training, validation = (data.transform(_keep, choose, side) for side in (False, True))
    for part, name in ((training, "training"), (validation, "validation")):
        if not part.total_weight:
            raise ValueError(
                f"The sample weights for {name} set are all zero, consider using a different "
                "random state or validation_fraction."
            )
    return training, validation


def misclassified(validation: Data) -> Callable[[Array], Array]:
    """One less the accuracy of each output, as a function of theta."""
    return lambda theta: validation.sum(_errors, theta, True) / validation.total_weight


def unexplained(validation: Data) -> Callable[[Array], Array]:
    """One less the R² of each output, as a function of theta."""
    variance = target_moments(validation).variance
    total = validation.total_weight * np.where(variance > 0, variance, 1)
    return lambda theta: validation.sum(_errors, theta, False) / total


def _listed(held_out: NDArray[np.bool_], _: Block) -> NDArray[np.bool_]:
    return held_out


def _drawn(fraction: float, seed: int, block: Block) -> NDArray[np.bool_]:
    return np.random.default_rng((seed, block.first_row)).random(block.n_rows) < fraction


def _keep(block: Block, choose: Chooser, held_out: bool) -> Block:
    weights = np.where(
        choose(block) == held_out, 1.0 if block.weights is None else block.weights, 0
    )
    return Block(block.X, block.targets, weights, block.n_threads, False, block.first_row)


def _errors(block: Block, theta: Array, by_sign: bool) -> Array:
    assert block.targets is not None and block.weights is not None
    rows = np.flatnonzero(block.weights)
    z, y = passes.predictions(block, theta)[0][:, rows], block.targets[:, rows]
    with np.errstate(over="ignore", invalid="ignore"):  # the next epoch reports an overflow
        errors = (z > 0) != (y > 0) if by_sign else np.square(z - y)
    sums: Array = np.einsum("ki,i", errors, block.weights[rows])
    return sums

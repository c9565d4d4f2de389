"""Probabilities from models that each tell one class from the rest."""

import numpy as np

from gdfast._data import Block
from gdfast._data.passes import Link
from gdfast._types import Array
from gdfast.estimators import _base
from gdfast.estimators._base import linked

FAINT = 1e-100  # a sigmoid below this is an exponential, to every digit


def probabilities(block: Block, theta: Array, loss: str) -> Array:
    is_binary = len(theta) == 1
    if is_binary and loss == "log_loss":
        return _base.probabilities(block, theta)
    if is_binary:
        theta = theta * [[-1.0], [1.0]]
    if loss == "log_loss":
        shares = linked(block, theta, Link.SIGMOID)
    else:
        shares = (np.clip(linked(block, theta), -1, 1) + 1) / 2
    if is_binary:
        return shares
    totals = shares.sum(axis=1)
    unclaimed = totals < FAINT
    if unclaimed.any():
        is_log = loss == "log_loss"
        shares[unclaimed] = linked(block, theta, Link.NORMALISED)[unclaimed] if is_log else 1
        totals = shares.sum(axis=1)
    shares /= totals[:, None]
    return shares


def log_probabilities(block: Block, theta: Array, loss: str) -> Array:
    if len(theta) == 1 and loss == "log_loss":
        return _base.log_probabilities(block, theta)
    with np.errstate(divide="ignore"):
        return np.log(probabilities(block, theta, loss))

"""The order in which stochastic runs visit rows, shared with the reference."""

import numpy as np
from numpy.typing import NDArray

from gdfast import _kernels

ORDERS = ("shuffle", "random", "cyclic")


def sample_order(order: str, n_rows: int, seed: int, epoch: int) -> NDArray[np.intp]:
    """The rows of one epoch. It depends on nothing but the arguments."""
    if order == "cyclic":
        return np.arange(n_rows, dtype=np.intp)
    rows = np.empty(n_rows, np.intp)
    fill = _kernels.order.shuffle if order == "shuffle" else _kernels.order.resample
    fill(rows, seed % 2**64, epoch)
    return rows

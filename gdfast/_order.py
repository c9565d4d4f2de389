"""The order in which stochastic runs visit rows, shared with the reference."""

import numpy as np
from numpy.typing import NDArray

from gdfast import _kernels

ORDERS = ("shuffle", "random", "cyclic")


def sample_order(order: str, n_rows: int, seed: int, epoch: int) -> NDArray[np.intp]:
    """The rows of one epoch. It depends on nothing but the arguments."""
    rows: NDArray[np.intp] = sample_orders(order, n_rows, seed, epoch, 1)[0]
    return rows


def sample_orders(
    order: str, n_rows: int, seed: int, first_epoch: int, n_epochs: int
) -> NDArray[np.intp]:
    """`sample_order` for several epochs, one to a line."""
    if order == "cyclic":
        rows = np.arange(n_rows, dtype=np.intp)[None]
        return rows if n_epochs == 1 else rows.repeat(n_epochs, axis=0)
    orders = np.empty((n_epochs, n_rows), np.intp)
    if n_rows:
        fill = _kernels.order.shuffle if order == "shuffle" else _kernels.order.resample
        fill(orders, seed % 2**64, first_epoch)
    return orders


def block_seed(order: str | None, seed: int, epoch: int) -> int | None:
    """The seed of an epoch's order of blocks, for `Data.carry`. None keeps the stored order."""
    return None if order == "cyclic" else hash((seed, epoch))

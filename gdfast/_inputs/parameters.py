"""Between the caller's w and b and the kernels' theta: a row for each output, intercept last."""

from typing import Any

import numpy as np

from gdfast._data import Data
from gdfast._inputs.arrays import as_floats, require_finite
from gdfast._types import Array, DataLike


def join(w: DataLike, b: DataLike, data: Data) -> Array:
    """A new theta from w and b, either of which may be None for zeros."""
    n, outputs = data.n_features, data.n_targets
    if w is not None:
        w = as_floats(w, "w")
        outputs = outputs or (w.shape[1] if w.ndim == 2 else 1)
    theta = np.zeros((outputs or 1, n + 1))
    if w is None and b is None:
        return theta
    if w is not None:
        is_vector = w.ndim < 2 and w.size == n * outputs and 1 in (n, outputs)
        if not (w.size and (is_vector or w.shape == (n, outputs))):
            expected = (n,) if data.n_targets <= 1 else (n, outputs)
            raise ValueError(f"w must have shape {expected} for X with {n} features, got {w.shape}")
        theta[:, :n] = w.T if w.ndim == 2 else w.reshape(outputs, n)
    if b is not None:
        b = as_floats(b, "b")
        if b.shape not in ((), (1,), (len(theta),), (1, len(theta))):
            expected_b = "a number" if len(theta) == 1 else f"a number or of shape ({outputs},)"
            raise ValueError(f"b must be {expected_b}, got shape {b.shape}")
        theta[:, n] = b
    if np.count_nonzero(np.isfinite(theta)) < theta.size:
        require_finite(np.asarray(0.0 if w is None else w), "w")
        require_finite(np.asarray(b), "b")
    return theta


def split(theta: Array, is_flat: bool) -> tuple[Any, Any]:
    """New w and b in the caller's shapes."""
    if len(theta) > 1:
        return theta[:, :-1].T.copy(), theta[:, -1].copy()
    return theta.item(0) if is_flat else theta[0, :-1].copy(), theta.item(-1)


def split_path(thetas: Array, is_flat: bool) -> tuple[Array, Array]:
    """Views of w and b at each point of a path."""
    if thetas.shape[1] > 1:
        return thetas[:, :, :-1].swapaxes(1, 2), thetas[:, :, -1]
    return thetas[:, 0, 0] if is_flat else thetas[:, 0, :-1], thetas[:, 0, -1]

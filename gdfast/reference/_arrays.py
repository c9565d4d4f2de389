"""Between the caller's shapes and the one shape that the reference computes in.

Inside, ``X`` is ``(m, n)``, ``y`` is ``(m, outputs)``, ``w`` is ``(n, outputs)`` and ``b`` is
``(outputs,)``, all float64.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


def as_columns(values: Any) -> Floats:
    """A dense float64 matrix; a number or a vector becomes one column."""
    dense = values.toarray() if hasattr(values, "toarray") else values
    array = np.atleast_1d(np.asarray(dense, dtype=np.float64))
    return array.reshape(len(array), -1)


def as_parameters(
    w: ArrayLike | None, b: ArrayLike | None, n_features: int, n_outputs: int
) -> tuple[Floats, Floats]:
    """New arrays that hold ``w`` and ``b``, or zeros where they were left out."""
    weights, intercept = np.zeros((n_features, n_outputs)), np.zeros(n_outputs)
    if w is not None:
        weights[:] = as_columns(w)
    if b is not None:
        intercept[:] = b
    return weights, intercept


def in_callers_shapes(w: Floats, b: Floats, X: ArrayLike) -> tuple[Any, Any]:
    """Drop the axis of a single output, then that of the single feature of a 1-D ``X``.

    ``w`` and ``b`` may be one point, or a path of them stacked along a first axis.
    """
    if b.shape[-1] == 1:
        w, b = w[..., 0], b[..., 0]
        if np.ndim(X) == 1:
            w = w[..., 0]
    return (w if w.ndim else float(w)), (b if b.ndim else float(b))

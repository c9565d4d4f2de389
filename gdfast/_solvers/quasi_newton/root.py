"""Wide data, cut down to as many columns as it has rows.

Under an L2 penalty the best weights are a combination of the rows. So write the rows in an
orthonormal basis of their own: the cost and the penalty keep their form.
"""

from __future__ import annotations

import numpy as np

from gdfast import _kernels
from gdfast._data import Block, passes, rows
from gdfast._solvers.quasi_newton import work
from gdfast._types import Array

ROUNDING = 1e-14  # in a product of two rows, relative to their lengths
NEGLIGIBLE = 1e-8  # of the cost
SHARP = 1e-6  # a row with this share of its square to itself leaves enough digits
REFLECTING = 2  # the cost of a QR factorisation in Gram matrices, less what its safety is worth
MAX_REFLECTION = 6e8  # work; Ctrl-C cannot interrupt it


class Root:
    """`block` holds the rows in the new basis."""

    def __init__(self, source: Block, factor: Array) -> None:
        self.source = source
        self.block = Block(factor.T.copy(), source.targets, source.weights, source.n_threads)

    def project(self, theta: Array) -> Array:
        """The model in the new basis that makes the same predictions."""
        return np.column_stack((self._project(theta[:, :-1]), theta[:, -1]))

    def expand(self, theta: Array) -> Array:
        """The same model, or stack of models, on the columns of X."""
        flat = theta.reshape(-1, theta.shape[-1])
        models = np.column_stack((self._expand(flat[:, :-1]), flat[:, -1]))
        return models.reshape(*theta.shape[:-1], -1)

    def _project(self, w: Array) -> Array:
        raise NotImplementedError

    def _expand(self, v: Array) -> Array:
        raise NotImplementedError


class CholeskyRoot(Root):
    """From a factor of XX'. The basis is never formed."""

    def __init__(self, source: Block, factor: Array, pivots: Array) -> None:
        super().__init__(source, factor)
        self.factor = factor, pivots

    def _project(self, w: Array) -> Array:
        z = rows.predict(self.source, w)
        return np.asarray(_kernels.active.substitute_forward(*self.factor, z))

    def _expand(self, v: Array) -> Array:
        a = _kernels.active.substitute_back(*self.factor, v, self.source.n_rows)
        return rows.combine(self.source, a)


class ReflectedRoot(Root):
    """From X' = QR. Taking the largest columns first keeps the digits of small ones beside them."""

    def __init__(self, source: Block) -> None:
        X = np.asarray(source.X.toarray() if source.is_sparse else source.X, np.float64)
        order = np.argsort(-np.abs(X).max(axis=0))
        basis, factor = np.linalg.qr(X[:, order].T)
        super().__init__(source, factor)
        self.basis = basis[np.argsort(order)]

    def _project(self, w: Array) -> Array:
        return np.asarray(np.einsum("kj,ji->ki", w, self.basis))

    def _expand(self, v: Array) -> Array:
        return np.asarray(np.einsum("ki,ji->kj", v, self.basis))


def if_quicker(block: Block, l2: float, n_outputs: int, n_passes: int) -> Root | None:
    """A `Root`, if it repays its cost within `n_passes` at a penalty of `l2` or more."""
    m, n = block.n_rows, block.n_features
    saving = n_passes * (work.iteration(block, n_outputs) - work.dense_iteration(m, m, n_outputs))
    making = work.gram(n, block.n_entries, block.is_sparse) + work.factorising(m)
    if not (l2 and m < n and making < saving and work.fits_in_memory(m * m, block)):
        return None
    products = passes.gram(rows.transposed(block))[:m, :m]
    floors = ROUNDING * products.diagonal()
    if not 1e-200 < floors.max() < 1e200:
        return None
    factor, pivots, margin = _kernels.active.pivoted_cholesky(products, floors, block.n_threads)
    # Small columns vanish beside huge ones in these products, which matters under a weak penalty.
    heaviest = (1 if block.weights is None else block.weights.max()) / block.total_weight
    is_sharp = len(pivots) == np.count_nonzero(floors) and margin * ROUNDING > SHARP
    if is_sharp or floors.max() * heaviest < NEGLIGIBLE * l2:
        return CholeskyRoot(block, factor, pivots)
    is_affordable = REFLECTING * work.gram(n, m * n, False) < min(saving, MAX_REFLECTION)
    return ReflectedRoot(block) if is_affordable and work.fits_in_memory(m * n, block) else None

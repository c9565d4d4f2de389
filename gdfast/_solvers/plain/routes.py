"""Three routes to the same iterates: through X, through X'X, and through XX'."""

import numpy as np

from gdfast import _kernels
from gdfast._data import RAW, Block, Data, Frame, passes, rows
from gdfast._losses import SQUARED
from gdfast._problem import Problem
from gdfast._types import Array

LIKELY_COUNT = 1000  # iterations of a run that has no count
CACHED_ENTRIES = 2**21  # more come from memory, at the cost of another multiplication each


class Route:
    """Reads the data at every step. The descent kernel moves `theta` down `objective`."""

    gram: Array | None = None
    renewal = 2**62  # iterations between two calls of `renew`

    def __init__(self, problem: Problem, start: Array, frame: Frame) -> None:
        self.data, self.frame = problem.data, frame
        self.theta, self.ridge = start, problem.penalty.l2
        self.objective = passes.objective(self.data, problem.loss, start.shape, frame)
        self.step_work = _pass_work(self.data, len(start))

    def point(self) -> Array:
        return self.theta

    def renew(self) -> None:
        """Shed the rounding errors that have built up."""

    def gram_times(self, vector: Array) -> Array:
        if self.gram is None:
            return self.data.sum(_gram_times, vector, self.frame)
        return np.asarray(np.einsum("ij,j", self.gram, vector))


class ColumnRoute(Route):
    """Squared loss on tall data depends on X only through X'X: see src/batch/quadratic.pxi."""

    def __init__(self, problem: Problem, start: Array, frame: Frame) -> None:
        super().__init__(problem, start, frame)
        self.gram = self.data.sum(passes.gram, frame)
        self.objective = _kernels.active.Quadratic(
            self.objective, self.gram, len(start), self.data.n_threads
        )
        self.step_work = len(start) * self.gram.size

    @staticmethod
    def pays(problem: Problem, n_outputs: int, count: int | None) -> bool:
        data = problem.data
        return problem.loss == SQUARED and _products_pay(
            data, data.n_features + 1, data.n_rows, n_outputs, 1, count
        )


class RowRoute(Route):
    """On wide data, w stays a combination of the rows and of its own start, its anchor. `theta`
    holds their shares: see src/batch/row_space.pxi.
    """

    renewal = 2**13

    def __init__(self, problem: Problem, start: Array) -> None:
        block, k = problem.data, len(start)
        assert isinstance(block, Block) and block.targets is not None
        self.data = self.block = block
        self.frame, self.ridge, m = RAW, 0.0, block.n_rows  # the objective has the penalty
        self.products = np.zeros((m + k, m + k))
        self.products[:m, :m] = rows.products(block)
        self.theta = np.empty((k, m + k + 1))
        self._drop_anchor(start)

        # The anchors are rows of no weight.
        targets, weights = np.zeros((k, m + k)), np.zeros(m + k)
        targets[:, :m], weights[:m] = block.targets, 1 if block.weights is None else block.weights
        self.objective = _kernels.active.RowObjective(
            Block(self.products, targets, weights).table(), problem.loss, k,
            problem.penalty.l2 * block.total_weight, block.n_threads,
        )  # fmt: skip
        self.step_work = 2 * k * self.products.size

    @staticmethod
    def pays(problem: Problem, n_outputs: int, count: int) -> bool:
        data = problem.data
        return isinstance(data, Block) and _products_pay(
            data, data.n_rows + n_outputs, data.n_features, n_outputs, 2, count
        )

    def point(self) -> Array:
        m = self.block.n_rows
        w = rows.combine(self.block, self.theta[:, :m])
        w += np.einsum("ka,aj->kj", self.theta[:, m:-1], self.anchor)
        return np.column_stack((w, self.theta[:, -1]))

    def renew(self) -> None:
        self._drop_anchor(self.point())

    def _drop_anchor(self, point: Array) -> None:
        m, self.anchor = self.block.n_rows, point[:, :-1].copy()
        if self.anchor.any() or self.products[m:].any():
            self.products[m:, :m] = rows.predict(self.block, self.anchor)
            self.products[:m, m:] = self.products[m:, :m].T
            self.products[m:, m:] = np.einsum("aj,bj->ab", self.anchor, self.anchor)
        self.theta[:, :-1], self.theta[:, -1] = np.eye(len(point), m + len(point), m), point[:, -1]


def _pass_work(data: Data, n_outputs: int) -> int:
    work = _kernels.active.pass_work(data.n_entries, data.n_rows, data.n_features, n_outputs)
    return int(work + data.pass_overhead)


def _products_pay(
    data: Data, side: int, n_lines: int, n_outputs: int, uses: int, count: int | None
) -> bool:
    """Whether a square matrix, summed once over `n_lines` lines of X and multiplied `uses` times a
    step, is cheaper than reading X at every step.
    """
    iterations, size = LIKELY_COUNT if count is None else count, side**2
    pass_work = _pass_work(data, n_outputs) + data.n_entries * (data.n_entries > CACHED_ENTRIES)
    saved = (iterations - 3) * pass_work - _kernels.active.RUN_OVERHEAD
    if saved <= 0 or size > max(data.n_entries / 2, 2**16):
        return False
    line_length = data.n_entries / n_lines
    # A dense matrix is built in cache, at several times the speed of a pass.
    set_up = data.n_entries * (4 + line_length / (1 if data.is_sparse else 6)) + 20 * size
    return bool(set_up + iterations * uses * size * n_outputs < saved)


def _gram_times(block: Block, vector: Array, frame: Frame) -> Array:
    """X'X times a vector: the gradient of squared loss when y is zero."""
    zero_targets = Block(block.X, np.zeros((1, block.n_rows)), block.weights, block.n_threads)
    product: Array = passes.loss_and_gradient(zero_targets, SQUARED, vector[None], frame)[1][0]
    return product

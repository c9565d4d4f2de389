"""Plain batch descent: theta -= alpha * gradient."""

import math
import sys
from functools import cached_property

import numpy as np

from gdfast import _kernels
from gdfast._data import RAW, Block, Frame, passes
from gdfast._data.moments import deviation
from gdfast._driver import Solver
from gdfast._inputs import settings
from gdfast._losses import SQUARED
from gdfast._problem import Problem, recentre
from gdfast._solvers import convergence
from gdfast._types import Array, Schedule

DEFAULT_TOL = 1e-8
CHUNK_WORK = 10**8  # multiplications between two looks at Ctrl-C
MAX_CHUNK = 2**16  # iterations
CAP_WORK = 1e11


class PlainDescent(Solver):
    def __init__(
        self,
        problem: Problem,
        start: Array,
        alpha: float | Schedule,
        count: int | None,
        tol: float | None,
        scale: bool,
    ) -> None:
        self.problem, self.alpha, self.rate = problem, alpha, 0.0
        data, kernels = problem.data, _kernels.active
        self.centre, self.scales, self.frame, self.theta = None, None, RAW, start

        pass_work = kernels.pass_work(data.n_entries, data.n_rows, data.n_features, len(start))
        pass_work = int(pass_work + data.pass_overhead)
        use_gram = problem.loss == SQUARED and _gram_pays(problem, pass_work, count)
        if scale:
            # A step on z-scored features is a step on centred ones, divided by their variance.
            self.centre, mean_square = problem.spread()
            self.scales = deviation(mean_square) ** -2
            self.frame = problem.moments.frame(self.centre, exact=use_gram)
            self.theta = recentre(start, self.centre)

        objective = passes.objective(data, problem.loss, start.shape, self.frame)
        self.gram = data.sum(passes.gram, self.frame) if use_gram else None
        if self.gram is not None:
            objective = kernels.Quadratic(objective, self.gram, len(start), data.n_threads)
        step_work = 100 + (pass_work if self.gram is None else len(start) * self.gram.size)
        self.chunk = CHUNK_WORK // (step_work + CHUNK_WORK // MAX_CHUNK) or 1

        self.descent = kernels.Descent(
            objective, problem.loss, self.theta, self.scales, problem.fit_intercept,
            data.total_weight, problem.penalty.l2,
        )  # fmt: skip
        self.initial_cost = problem.checked(self.descent.cost)
        self.next_look, self.cost_at_look = sys.maxsize, math.inf
        self.end = count if tol is None else None  # where no gradient is needed
        if tol is not None or count is None:
            self.cap = min(max(10_000, int(CAP_WORK / step_work)), 10**6)
            self.tol = DEFAULT_TOL if tol is None else tol
            self.gauge = convergence.gauge(problem, is_centred=scale)
            self._stop_at(convergence.ROUNDING)
            self._test()

    def advance(self, limit: int) -> Array:
        first = self.descent.n_iter
        history = np.empty(min(limit, self.chunk, self.next_look - first))
        rates = settings.rates(self.alpha, first, len(history))
        self.descent.run(rates, history, first + len(history) == self.end)
        taken = self.descent.n_iter - first
        self.rate = rates.item(taken - 1 if taken < len(rates) else -1)
        if taken < len(history) and not self.descent.converged:
            self.status = "diverged"
        else:
            self._test()
        return history[:taken]

    def _stop_at(self, rounding: float) -> None:
        threshold = convergence.flat_enough(self.problem, self.tol, self.initial_cost, rounding)
        self.descent.stop_below(threshold, *self.gauge)

    def _test(self) -> None:
        """A gradient that may be mere rounding ends the run only once the cost stops falling."""
        descent = self.descent
        if not descent.converged and descent.n_iter < self.next_look:
            return
        self._stop_at(convergence.LAST_DIGIT)
        if descent.converged or descent.cost >= self.cost_at_look:
            self.status = "converged"
        self.next_look = descent.n_iter + max(8, descent.n_iter // 32)
        self.cost_at_look = descent.cost

    def point(self) -> Array:
        return self.theta if self.centre is None else recentre(self.theta, -self.centre)

    def cost(self) -> float:
        return float(self.descent.cost)

    def is_unstable(self) -> bool:
        if self.status == "converged" or not self.descent.cost:
            return False
        if has_blown_up(self.problem, self.theta, self):
            return True
        n_iter, setback = self.descent.n_iter, self.descent.last_setback
        suspect = setback >= 0 and setback >= n_iter - max(4, n_iter // 10)
        if self.gram is not None and not suspect:
            # The trace bounds L, and spares most healthy runs the search for it.
            trace = self.gram.diagonal().dot(self.metric) / self.problem.data.total_weight
            suspect = self.rate * (trace + self.problem.penalty.l2 * self.metric.max()) > 2
        # A few steps come near enough to L to clear most runs.
        is_near = suspect and self.rate * self._curvature(steps=8) > 1.7
        return bool(is_near and self.rate * self.largest_curvature > 2)

    def advice(self) -> str:
        return advise(1 / self.largest_curvature)

    @cached_property
    def metric(self) -> Array:
        """The factor on the step of each column of theta."""
        metric = np.empty(self.theta.shape[1])
        metric[:-1] = 1 if self.scales is None else self.scales
        metric[-1] = self.problem.fit_intercept
        return metric

    @cached_property
    def largest_curvature(self) -> float:
        return self._curvature(steps=40)

    def _curvature(self, steps: int) -> float:
        """L, the largest curvature that a step can meet, from below, by Lanczos's method."""
        problem, root = self.problem, np.sqrt(self.metric)
        factor = problem.loss.max_curvature / problem.data.total_weight
        ridge = np.append(problem.penalty.l2 * self.metric[:-1], 0)
        vector = np.cos(np.arange(len(root))) + 0.1  # in no special direction
        vector /= _length(vector)
        size = min(steps, len(root))
        # Only the largest eigenvalue is wanted, so the vectors need not be kept orthogonal.
        projection, behind = np.zeros((size + 1, size + 1)), np.zeros_like(vector)
        for k in range(size):
            if self.gram is None:
                product = problem.data.sum(_gram_product, root * vector, self.frame)
            else:
                product = np.einsum("ij,j", self.gram, root * vector)
            with np.errstate(over="ignore", invalid="ignore"):
                image = factor * root * product + ridge * vector - behind
                projection[k, k] = np.einsum("j,j", image, vector)
                image -= projection[k, k] * vector
                rest = _length(image)
            if k + 1 == size or not 1e-10 * projection[k, k] < rest < math.inf:
                break
            projection[k + 1, k] = rest
            behind, vector = rest * vector, image / rest
        return float(np.linalg.eigvalsh(projection)[-1]) if np.isfinite(projection).all() else 1e308


def _length(vector: Array) -> float:
    """The Euclidean norm, even where its square would overflow."""
    top = float(np.abs(vector).max())
    return top and top * math.sqrt(np.square(vector / top).sum())


def has_blown_up(problem: Problem, theta: Array, solver: Solver) -> bool:
    """Whether a run ends above twice the larger of its first cost and the cost at zero."""
    cost = solver.cost()
    return cost > 2 * solver.initial_cost and cost > 2 * problem.cost(np.zeros_like(theta))


def advise(safe_rate: float) -> str:
    return (
        "The learning rate is too large for this data. Leave alpha out to have it chosen, "
        f"or try alpha={safe_rate:.2g}"
    )


def _gram_pays(problem: Problem, pass_work: float, count: int | None) -> bool:
    """Whether forming X'X once is cheaper than reading X at every iteration."""
    data, size = problem.data, (problem.data.n_features + 1) ** 2
    iterations = 1000 if count is None else count
    saved = (iterations - 3) * pass_work - _kernels.active.RUN_OVERHEAD
    if saved <= 0 or size > max(data.n_entries / 2, 2**16):
        return False
    row_length = data.n_entries / data.n_rows
    # A dense Gram matrix is built in cache, at several times the speed of a pass.
    set_up = data.n_entries * (4 + row_length / (1 if data.is_sparse else 6)) + 20 * size
    return bool(set_up + iterations * size * data.n_targets < saved)


def _gram_product(block: Block, vector: Array, frame: Frame) -> Array:
    """X'X times a vector: the gradient of squared loss when y is zero."""
    zero_targets = Block(block.X, np.zeros((1, block.n_rows)), block.weights, block.n_threads)
    product: Array = passes.loss_and_gradient(zero_targets, SQUARED, vector[None], frame)[1][0]
    return product

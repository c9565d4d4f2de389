"""When a run is near enough to the minimum. The gap is the model's estimate of cost - minimum."""

import math

import numpy as np

from gdfast._solvers.quasi_newton.points import ROUNDING, Point

DEFAULT_TOL = 1e-6
FAST = 0.03  # a gap that shrinks by this factor in each step is as good as closed
WINDOW = 4  # iterations


def proven_accuracy(tol: float | None) -> float:
    """An estimate of the gap must be below `tol` squared. A proof needs less margin."""
    return 3e-9 if tol is None else min(30 * tol**2, tol)


class Record:
    """The costs and gaps of a run. Its gaps are `rough` if its guess is not a whole Hessian."""

    def __init__(self, tol: float | None, initial_cost: float) -> None:
        self.accuracy = max((DEFAULT_TOL if tol is None else tol) ** 2, ROUNDING)
        self.proven_accuracy = proven_accuracy(tol)
        self.costs = [initial_cost]
        self.gaps: list[float] = []

    def has_converged(self, here: Point, rough: bool) -> bool:
        gap, enough, length = self.gaps[-1], self.accuracy * here.value, len(self.costs)
        if rough and self._is_proven(here):
            return True
        if not gap <= 10 * enough:
            return False
        # The estimate is a poor one while progress is slow: an outlier's curvature, or a direction
        # that the guess misses, can hide a large gain.
        if gap <= max(1e-4 * enough, ROUNDING * here.value):
            return True
        if not rough:
            return len(self.gaps) > 1 and gap <= min(enough, 0.1 * self.gaps[-2])
        # So the gains to come are also extrapolated from two recent stretches, and trusted less
        # as the run gets longer.
        window = max(2, length // 8)
        if length <= 2 * window:
            return False
        first, second, last = self.costs[-1 - 2 * window :: window]
        earlier, later = first - second, second - last
        allowed = enough * min(10, max(0.5, (32 / length) ** 2))
        return gap <= allowed and later**2 <= allowed * (earlier - later)

    def iterations_left(self, rough: bool) -> float:
        """At the recent rate. Rough gaps jump about, so they get a longer look."""
        *earlier, gap = self.gaps[-1 - (WINDOW if rough else 1) :]
        enough = self.accuracy * self.costs[-1]
        if not min(gap, earlier[0], enough) > 0:
            return 0
        rate = (gap / earlier[0]) ** (1 / len(earlier))
        if not FAST < rate < 1:
            return 0 if rate < 1 else math.inf
        distance = math.log(gap) - math.log(enough)
        if rate > 0.1 and not rough:  # too slow to be trusted at the usual gap
            distance += math.log(100)
        return distance / -math.log(rate)

    def _is_proven(self, here: Point) -> bool:
        """An L2 penalty is a floor under the curvature of the weights, which bounds the gap."""
        (l2, l1), enough = here.axes.problem.penalty, self.proven_accuracy * here.value
        if l1 or not self.gaps[-1] <= enough / 2:
            return False
        slopes = here.gradient[:, :-1]
        return bool(np.einsum("kj,kj", slopes, slopes) <= 2 * l2 * (enough - self.gaps[-1]))

"""What `minimize` returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from gdfast._fit import Status
from gdfast._pickles import stamp, unstamp
from gdfast._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(eq=False)
class Minimum:
    """The best run of `minimize`.

    Attributes
    ----------
    x : where it ended, in the shape of x0.
    cost, initial_cost : the function's value there, and at the run's start.
    history : the value after each iteration.
    n_iter : the number of iterations.
    status : "converged", "max_iter", "diverged" or "stopped".
    path : with `record_path`, the start and then the point after each iteration.
    runs : every run, the one from x0 first.
    """

    x: Any
    cost: float
    initial_cost: float = field(repr=False)
    history: Array = field(repr=False)
    n_iter: int
    status: Status
    path: Array | None = field(default=None, repr=False)
    runs: list[Minimum] = field(default_factory=list, repr=False)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the cost against iterations."""
        from gdfast import plot

        return plot.cost(self, ax=ax)

    def __getstate__(self) -> dict[str, Any]:
        return stamp(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(unstamp(state))

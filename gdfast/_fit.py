"""What a run returns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from gdfast._pickles import stamp, unstamp
from gdfast._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Status = Literal["converged", "max_iter", "diverged", "no_minimum", "stopped"]


@dataclass(eq=False)
class Path:
    """The start of a run, then the point after each iteration or epoch."""

    w: Array
    b: Array


@dataclass(eq=False, repr=False)
class Fit:
    """The result of a run. It unpacks as `w, b = fit`.

    Attributes
    ----------
    w, b : the parameters, in the units of the data.
    cost, initial_cost : the cost there, and at the start.
    history : the cost after each iteration, or the mean cost met during each epoch.
    n_iter : the number of iterations or epochs.
    status : "converged", "max_iter", "diverged", "no_minimum" or "stopped".
    path : with `record_path`, every point visited.
    model : "linear" or "logistic".
    lambda_, fit_intercept, is_weighted : the objective, apart from its data.
    unit : what `n_iter` counts, "iteration" or "epoch".
    """

    w: Any
    b: Any
    cost: float
    initial_cost: float
    history: Array
    n_iter: int
    status: Status
    path: Path | None = None
    model: Literal["linear", "logistic"] = "linear"
    lambda_: float = 0.0
    fit_intercept: bool = True
    is_weighted: bool = False
    unit: str = "iteration"

    def __iter__(self) -> Iterator[Any]:
        return iter((self.w, self.b))

    def __repr__(self) -> str:
        return (
            f"Fit(w={self.w!r}, b={self.b!r}, cost={self.cost:.6g}, n_iter={self.n_iter}, "
            f"status={self.status!r})"
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the cost against iterations."""
        from gdfast import plot

        return plot.cost(self, ax=ax)

    def __getstate__(self) -> dict[str, Any]:
        return stamp({**vars(self), "path": self.path and vars(self.path)})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(unstamp(state), path=state["path"] and Path(**state["path"]))

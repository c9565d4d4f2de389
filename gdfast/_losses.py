"""The losses that the kernels know. Their formulas are in src/losses.pxi."""

from typing import NamedTuple

from gdfast import _kernels

Kind = _kernels.active.LossKind


class Loss(NamedTuple):
    """A kind of loss, with the three numbers that shape the ramp of MARGIN and RESIDUAL."""

    kind: int
    margin: float = 0.0
    smoothing: float = 1.0
    limit: float = float("inf")

    @property
    def max_curvature(self) -> float:
        """A bound on the second derivative in the raw prediction. A kink counts as 1."""
        if self.kind == Kind.LOG:
            return 0.25
        if self.kind == Kind.SOFTMAX:
            return 0.5
        return 1 / self.smoothing if self.smoothing else 1.0


SQUARED = Loss(int(Kind.SQUARED))
LOG = Loss(int(Kind.LOG))
SOFTMAX = Loss(int(Kind.SOFTMAX))

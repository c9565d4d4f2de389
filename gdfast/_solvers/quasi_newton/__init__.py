"""The automatic batch solver for log and softmax loss: quasi-Newton steps on the fused pass."""

from gdfast._solvers.quasi_newton.solver import QuasiNewton

__all__ = ["QuasiNewton"]

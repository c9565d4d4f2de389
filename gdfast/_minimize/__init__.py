"""Gradient descent on any differentiable function."""

from gdfast._minimize.result import Minimum
from gdfast._minimize.runs import minimize

__all__ = ["Minimum", "minimize"]

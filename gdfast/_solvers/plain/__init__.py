"""Plain batch descent: theta -= alpha * gradient."""

from gdfast._solvers.plain.solver import PlainDescent

__all__ = ["PlainDescent"]

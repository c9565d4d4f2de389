"""The automatic batch solvers for log and softmax loss.

`solver.py` has the loop. It moves between `points` by `steps` on a model of the cost, which starts
from one of the `guesses` of the Hessian. The `guesser` chooses which, by the `work` that each
costs, and `hessian.py` has their passes. `stopping.py` judges when the run is done, and `outliers`
and `valleys` then look for gains that the model cannot see.

Wide data goes first to `wide.py`, and its `row_steps`.
"""

from gdfast._solvers.quasi_newton.solver import QuasiNewton

__all__ = ["QuasiNewton"]

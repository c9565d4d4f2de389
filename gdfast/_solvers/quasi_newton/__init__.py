"""The automatic batch solvers for log and softmax loss. `solver.py` has the loop.

    points             the cost and gradient at a point, and the line search
    steps              to the minimum of a quadratic model: a guess of the Hessian, and secants
    guesses, guesser   the kinds of guess, and the choice among them by their `work`
    hessian            the passes that a guess needs
    stopping           when the run is done
    outliers, valleys, saturation
                       gains that the model cannot see, looked for before it stops

Two kinds of data go to another solver first:

    wide, row_steps    more columns than rows, under an L2 penalty
    codes              softmax with a huge code in the rows of only some classes
"""

from gdfast._solvers.quasi_newton.solver import QuasiNewton

__all__ = ["QuasiNewton"]

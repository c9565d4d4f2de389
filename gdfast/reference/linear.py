"""Linear regression in plain NumPy: the loss is ``(x @ w + b - y)**2 / 2``.

>>> w, b = gradient_descent([1.0, 2.0], [300.0, 500.0], alpha=0.1, iters=2000)
>>> round(w, 3), round(b, 3)
(200.0, 100.0)
"""

from gdfast.reference._losses import squared_loss
from gdfast.reference._model import Model, raw_prediction

__all__ = [
    "compute_cost",
    "compute_gradient",
    "gradient_descent",
    "predict",
    "stochastic_gradient_descent",
]

_model = Model("linear", squared_loss)

compute_cost = _model.compute_cost
compute_gradient = _model.compute_gradient
gradient_descent = _model.gradient_descent
stochastic_gradient_descent = _model.stochastic_gradient_descent
predict = raw_prediction

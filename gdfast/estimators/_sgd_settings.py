"""The SGD estimators' parameters, checked and turned into the solvers' terms."""

from functools import partial
from typing import Any, NamedTuple

from gdfast._inputs import settings
from gdfast._losses import LOG, SQUARED, Kind, Loss
from gdfast._problem import Penalty
from gdfast._solvers import scheduled
from gdfast._solvers.epochs import Rates

MARGIN, RESIDUAL = int(Kind.MARGIN), int(Kind.RESIDUAL)

REGRESSION_LOSSES = ("squared_error", "huber", "epsilon_insensitive", "squared_epsilon_insensitive")
CLASS_LOSSES = {
    "hinge": Loss(MARGIN, margin=1.0, smoothing=0.0, limit=1.0),
    "log_loss": LOG,
    "modified_huber": Loss(MARGIN, margin=1.0, smoothing=0.5, limit=4.0),
    "squared_hinge": Loss(MARGIN, margin=1.0, smoothing=0.5),
    "perceptron": Loss(MARGIN, margin=0.0, smoothing=0.0, limit=1.0),
}
PENALTIES = ("l2", "l1", "elasticnet", None)
SCHEDULES = ("auto", "constant", "invscaling", "optimal", "adaptive", "pa1", "pa2", None)
AGGRESSIONS = {"pa1": 1, "pa2": 2}

# scikit-learn's defaults, which apply to its schedules.
ETA0, TOL, MAX_ITER = 0.01, 1e-3, 1000


class Settings(NamedTuple):
    loss: Loss
    penalty: Penalty
    fit_intercept: bool
    schedule: str
    rates: Rates  # of a named schedule
    order: str | None
    batch_size: int
    unaveraged: int | None  # updates before averaging begins; None for never
    early_stopping: bool


class Limits(NamedTuple):
    """When `fit` ends. None is left out."""

    max_iter: int | None
    tol: float | None
    is_exact: bool  # run `max_iter` epochs, whatever happens
    patience: int
    validation_fraction: float


def read_settings(model: Any, losses: tuple[str, ...], power_t: float) -> Settings:
    """`power_t` is the estimator's default."""
    loss = _loss(_choice(model.loss, "loss", losses), model.epsilon)
    alpha = settings.number(model.alpha, "alpha")
    share = _l1_share(_choice(model.penalty, "penalty", PENALTIES), model.l1_ratio)
    schedule, rates = _schedule(model, alpha, power_t)
    if schedule == "auto" and model.loss == "perceptron":
        # Its objective is least at w = 0, which classifies nothing. A margin mends that.
        loss = CLASS_LOSSES["hinge"]
    batch_size = settings.count(model.batch_size, "batch_size", 1)
    average = model.average
    first_averaged = settings.count(
        int(average) if average in (True, False) else average, "average"
    )
    return Settings(
        loss,
        Penalty(alpha * (1 - share), alpha * share) if model.penalty else Penalty(),
        settings.flag(model.fit_intercept, "fit_intercept"),
        schedule,
        rates,
        "shuffle" if settings.flag(model.shuffle, "shuffle") else "cyclic",
        batch_size,
        (first_averaged - 1) // batch_size if first_averaged else None,
        settings.flag(model.early_stopping, "early_stopping"),
    )


def read_limits(model: Any) -> Limits:
    max_iter = None if _left_out(model.max_iter) else settings.count(model.max_iter, "max_iter", 1)
    fraction = settings.number(model.validation_fraction, "validation_fraction")
    if not 0 < fraction < 1:
        raise ValueError(f"validation_fraction must lie between 0 and 1, got {fraction}")
    return Limits(
        max_iter,
        None if _left_out(model.tol) else settings.number(model.tol, "tol"),
        model.tol is None and max_iter is not None,
        settings.count(model.n_iter_no_change, "n_iter_no_change", 1),
        fraction,
    )


def _choice(value: Any, name: str, choices: tuple[Any, ...]) -> Any:
    is_known = type(value) is str and value in choices  # the full check is slow for a small batch
    return value if is_known else settings.choice(value, name, choices)


def _left_out(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value == "auto")


def _loss(name: str, epsilon: Any) -> Loss:
    epsilon = settings.number(epsilon, "epsilon")
    if name == "squared_error":
        return SQUARED
    if name == "huber":
        return Loss(RESIDUAL, limit=epsilon)
    if name == "epsilon_insensitive":
        return Loss(RESIDUAL, margin=epsilon, smoothing=0.0, limit=1.0)
    if name == "squared_epsilon_insensitive":
        return Loss(RESIDUAL, margin=epsilon, smoothing=0.5)
    return CLASS_LOSSES[name]


def _l1_share(penalty: str | None, l1_ratio: Any) -> float:
    if l1_ratio is None and penalty == "elasticnet":
        raise ValueError("l1_ratio must be set when penalty is 'elasticnet'")
    share = 0.0 if l1_ratio is None else settings.number(l1_ratio, "l1_ratio")
    if share > 1:
        raise ValueError(f"l1_ratio must lie in [0, 1], got {share}")
    return share if penalty == "elasticnet" else float(penalty == "l1")


def _schedule(model: Any, alpha: float, power: float) -> tuple[str, Rates]:
    name = _choice(model.learning_rate, "learning_rate", SCHEDULES) or "auto"
    eta0, implied = ETA0, "auto"
    if not _left_out(model.eta0):
        eta0, implied = settings.number(model.eta0, "eta0", positive=True), "invscaling"
    if not _left_out(model.power_t):
        power, implied = settings.number(model.power_t, "power_t"), "invscaling"
    name = implied if name == "auto" else name
    if name == "invscaling":
        return name, partial(scheduled.inverse_scaling, eta0, power)
    if name == "optimal":
        if alpha == 0:
            raise ValueError("alpha must be > 0 since learning_rate is 'optimal', which uses it")
        return name, partial(scheduled.optimal, alpha)
    if name in AGGRESSIONS and model.loss not in ("hinge", "epsilon_insensitive"):
        raise ValueError(
            f"learning_rate={name!r} only works with loss 'hinge' or 'epsilon_insensitive', "
            f"got {model.loss!r}"
        )
    return name, partial(settings.rates, eta0)

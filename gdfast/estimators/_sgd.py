"""Drop-ins for scikit-learn's SGDRegressor and SGDClassifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.metaestimators import available_if

from gdfast._data import Block, Data
from gdfast._inputs.sources import computed
from gdfast._types import Array, DataLike
from gdfast.estimators import _sgd_probabilities, _sgd_validation
from gdfast.estimators._base import Classifier, Regressor, atomic
from gdfast.estimators._class_weights import class_factors
from gdfast.estimators._input import map_rows, read_classification, read_regression
from gdfast.estimators._sgd_base import BaseSGD
from gdfast.estimators._sgd_settings import (
    CLASS_LOSSES,
    REGRESSION_LOSSES,
    Settings,
    read_limits,
    read_settings,
)


class SGDRegressor(Regressor, BaseSGD):
    """Linear regression by stochastic descent on mean(loss) + alpha * penalty(w).

    Parameters
    ----------
    loss : "squared_error", "huber", "epsilon_insensitive" or "squared_epsilon_insensitive".
    penalty : "l2", "l1", "elasticnet" or None.
    alpha, l1_ratio : the penalty's strength, and the share of L1 in an elastic net.
    fit_intercept : if False, the intercept stays at its start.
    max_iter, tol : the most epochs, and the threshold of the stopping test. Left out, the fit
        runs until it converges. `tol=None` with a `max_iter` runs exactly that many.
    shuffle, random_state : whether each epoch has a new order, and its seed.
    verbose : show a progress bar.
    epsilon : where the Huber loss turns straight, or the insensitive losses begin.
    learning_rate : "auto" takes its steps from the data and needs no scaling. "constant",
        "optimal", "invscaling", "adaptive", "pa1" and "pa2" are scikit-learn's rules.
    eta0, power_t : of those rules, with scikit-learn's defaults. Alone, they select "invscaling".
    early_stopping, validation_fraction : judge progress on that share of the rows, held out.
    n_iter_no_change : the epochs without improvement that make a plateau.
    warm_start : start `fit` from the fitted model.
    average : with a named rule, return the mean of the points visited, from that many rows on.
    batch_size : rows in each update.
    n_threads : left out, OpenMP's limit. The result does not depend on it.

    Attributes
    ----------
    coef_, intercept_ : shapes (features,) and (1,), or (outputs, features) and (outputs,).
    n_iter_, t_ : the epochs of the last call, and one more than the updates so far.
    loss_curve_ : the cost in each epoch, summed over outputs. `partial_fit` extends it.

    Examples
    --------
    >>> sizes, prices = [[900], [1500], [2100], [3000]], [190, 310, 430, 610]
    >>> round(SGDRegressor(random_state=0).fit(sizes, prices).predict([[1200]])[0])
    250
    """

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int | None = None,
        tol: float | str | None = "auto",
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        random_state: Any = None,
        learning_rate: str = "auto",
        eta0: float | None = None,
        power_t: float | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        average: bool | int = False,
        batch_size: int = 1,
        n_threads: int | None = None,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.epsilon = epsilon
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.average = average
        self.batch_size = batch_size
        self.n_threads = n_threads

    @atomic
    def fit(
        self,
        X: DataLike,
        y: DataLike,
        coef_init: DataLike = None,
        intercept_init: DataLike = None,
        sample_weight: DataLike = None,
    ) -> Self:
        """Fit from zero, from the given start, or with `warm_start` from the fitted model."""
        chosen, limits, errors = self._settings(), read_limits(self), None
        data = read_regression(self, X, y, sample_weight)
        start = self._start(data, coef_init, intercept_init)
        self._begin()
        if chosen.early_stopping:
            data, validation = self._split(data, limits, stratify=False)
            errors = _sgd_validation.unexplained(validation)
        return self._fit(data, chosen, limits, start, errors)

    @atomic
    def partial_fit(self, X: DataLike, y: DataLike, sample_weight: DataLike = None) -> Self:
        """Go on with one epoch over these rows."""
        chosen = self._settings()
        data = read_regression(self, X, y, sample_weight, reset="coef_" not in vars(self))
        return self._partial_fit(data, chosen)

    def _settings(self) -> Settings:
        return read_settings(self, REGRESSION_LOSSES, power_t=0.25)

    def _set_model(self, theta: Array) -> None:
        super()._set_model(theta)
        if len(theta) == 1:
            self.coef_ = self.coef_[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class SGDClassifier(Classifier, BaseSGD):
    """A linear classifier by stochastic descent on mean(loss) + alpha * penalty(w).

    With more than two classes, each is fitted against the rest.

    Parameters
    ----------
    loss : "hinge", "log_loss", "modified_huber", "squared_hinge", "perceptron", or a loss of
        `SGDRegressor`, which then aims at -1 and 1.
    class_weight : a factor on the weights of each class's rows, as a dict, or "balanced".
    n_jobs : accepted and ignored. Classes run in parallel on `n_threads`.
    penalty : "l2", "l1", "elasticnet" or None.
    alpha, l1_ratio : the penalty's strength, and the share of L1 in an elastic net.
    fit_intercept : if False, the intercept stays at its start.
    max_iter, tol : the most epochs, and the threshold of the stopping test. Left out, the fit
        runs until it converges. `tol=None` with a `max_iter` runs exactly that many.
    shuffle, random_state : whether each epoch has a new order, and its seed.
    verbose : show a progress bar.
    epsilon : where the Huber loss turns straight, or the insensitive losses begin.
    learning_rate : "auto" takes its steps from the data and needs no scaling. "constant",
        "optimal", "invscaling", "adaptive", "pa1" and "pa2" are scikit-learn's rules.
    eta0, power_t : of those rules, with scikit-learn's defaults. Alone, they select "invscaling".
    early_stopping, validation_fraction : judge progress on that share of the rows, held out.
    n_iter_no_change : the epochs without improvement that make a plateau.
    warm_start : start `fit` from the fitted model.
    average : with a named rule, return the mean of the points visited, from that many rows on.
    batch_size : rows in each update.
    n_threads : left out, OpenMP's limit. The result does not depend on it.

    Attributes
    ----------
    classes_ : the sorted labels.
    coef_, intercept_ : shapes (classes, features) and (classes,), with one line for two classes.
    n_iter_, t_ : the epochs of the last call, and one more than the updates so far.
    loss_curve_ : the cost in each epoch, summed over outputs. `partial_fit` extends it.

    Examples
    --------
    >>> hours, results = [[1], [2], [3], [6], [7], [8]], ["fail"] * 3 + ["pass"] * 3
    >>> SGDClassifier(random_state=0).fit(hours, results).predict([[2.5], [7.5]]).tolist()
    ['fail', 'pass']
    """

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int | None = None,
        tol: float | str | None = "auto",
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: Any = None,
        learning_rate: str = "auto",
        eta0: float | None = None,
        power_t: float | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
        average: bool | int = False,
        batch_size: int = 1,
        n_threads: int | None = None,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.epsilon = epsilon
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.average = average
        self.batch_size = batch_size
        self.n_threads = n_threads

    @atomic
    def fit(
        self,
        X: DataLike,
        y: DataLike,
        coef_init: DataLike = None,
        intercept_init: DataLike = None,
        sample_weight: DataLike = None,
    ) -> Self:
        """Fit from zero, from the given start, or with `warm_start` from the fitted model."""
        chosen, limits, errors = self._settings(), read_limits(self), None
        data, self.classes_ = read_classification(self, X, y, sample_weight)
        class_weights = self._class_weights(data, chosen)
        if class_weights is not None and not class_weights.any():
            raise ValueError("class_weight must not be zero for every class")
        self._begin()
        if chosen.early_stopping:
            data, validation = self._split(data, limits, stratify=True)
            errors = _sgd_validation.misclassified(self._against_rest(validation))
        data = self._against_rest(data)
        start = self._start(data, coef_init, intercept_init)
        return self._fit(data, chosen, limits, start, errors, class_weights)

    @atomic
    def partial_fit(
        self, X: DataLike, y: DataLike, classes: DataLike = None, sample_weight: DataLike = None
    ) -> Self:
        """Go on with one epoch over these rows. The first call needs all the `classes`."""
        chosen, is_first = self._settings(), "classes_" not in vars(self)
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            raise ValueError(
                "class_weight 'balanced' is not supported for partial_fit, which cannot know the "
                "frequencies. Pass a dict, from sklearn.utils.compute_class_weight on a sample."
            )
        known = self._known_classes(computed(classes))
        data, self.classes_ = read_classification(
            self, X, y, sample_weight, classes=known, reset=is_first
        )
        return self._partial_fit(
            self._against_rest(data), chosen, self._class_weights(data, chosen)
        )

    def _has_probabilities(self) -> bool:
        if self.loss not in ("log_loss", "modified_huber"):
            raise AttributeError(f"probability estimates are not available for loss={self.loss!r}")
        return True

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: DataLike) -> Any:
        """A column for each class. Only "log_loss" and "modified_huber" give probabilities."""
        return map_rows(self, X, _sgd_probabilities.probabilities, self._theta(), self.loss)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: DataLike) -> Any:
        """The logarithm of `predict_proba`."""
        return map_rows(self, X, _sgd_probabilities.log_probabilities, self._theta(), self.loss)

    def _settings(self) -> Settings:
        return read_settings(self, (*CLASS_LOSSES, *REGRESSION_LOSSES), power_t=0.5)

    def _known_classes(self, given: DataLike) -> NDArray[Any]:
        known: NDArray[Any] | None = vars(self).get("classes_")
        if known is None:
            if given is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            return np.unique(given)
        if given is not None and list(given) != known.tolist() and set(given) != set(known):
            raise ValueError(f"`classes={given!r}` differs from those of the first call, {known!r}")
        return known

    def _class_weights(self, data: Data, chosen: Settings) -> Array | None:
        """For each output, the factors of the rest and of its class."""
        if self.class_weight is None:
            return None
        if chosen.schedule != "auto":  # scikit-learn balances the counts, not the weights
            data = data.transform(_without_weights)
        factors = class_factors(self.class_weight, data, self.classes_)
        assert factors is not None
        return factors[None] if len(factors) == 2 else np.c_[np.ones(len(factors)), factors]

    def _against_rest(self, data: Data) -> Data:
        n_classes, is_signed = len(self.classes_), self.loss in REGRESSION_LOSSES
        if n_classes == 2 and not is_signed:
            return data
        return data.transform(_indicate_classes, n_classes, is_signed)


def _without_weights(block: Block) -> Block:
    return Block(block.X, block.targets, None, block.n_threads, False, block.first_row)


def _indicate_classes(block: Block, n_classes: int, is_signed: bool) -> Block:
    """A target for each class: 1 on its rows, and 0 or -1 on the rest."""
    classes = np.arange(1.0 if n_classes == 2 else 0.0, n_classes)[:, None]
    targets = np.asarray(block.targets == classes, np.float64)
    if is_signed:
        targets = 2 * targets - 1
    return Block(block.X, targets, block.weights, block.n_threads, False, block.first_row)

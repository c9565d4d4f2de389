"""LogisticRegressionCV."""

import math
from copy import copy
from numbers import Integral
from typing import Any, Self

import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv

from gdfast._data import Block
from gdfast._data.passes import Link
from gdfast._inputs import settings
from gdfast._problem import Penalty, Problem
from gdfast._solvers.quasi_newton.wide import root_if_quicker
from gdfast._solvers.root import Root
from gdfast._types import Array, DataLike
from gdfast.estimators._base import atomic, linked
from gdfast.estimators._class_weights import class_factors, weigh_classes
from gdfast.estimators._input import read_classification
from gdfast.estimators._labels import class_indices
from gdfast.estimators._logistic import LogisticModel
from gdfast.estimators._scores import log_score

# scikit-learn 1.10 changed the shapes of the fitted attributes, and began to weigh each fold's
# score by `class_weight`. Follow the version that is installed.
BEFORE_1_10 = tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 10)

ITERATIONS = 15  # of a fit to wide data
MAX_COPIED_ENTRIES = 2**22


class LogisticRegressionCV(LogisticModel):
    """`LogisticRegression` with C and l1_ratio chosen by cross-validation.

    The parameters and fitted attributes are scikit-learn's. Each fit starts from those for the
    previous values of C. On large data a fold is a set of weights, so its rows are not copied.

    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> LogisticRegressionCV(Cs=[1e-4, 10], use_legacy_attributes=False).fit(X, y).C_
    10.0
    """

    def __init__(
        self,
        *,
        Cs: Any = 10,
        alphas: Any = None,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str | None = "deprecated",
        scoring: Any = None,
        solver: str = "lbfgs",
        tol: float | str | None = None,
        max_iter: int | str | None = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.Cs = Cs
        self.alphas = alphas
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.n_threads = n_threads

    @atomic
    def fit(
        self, X: DataLike, y: DataLike, sample_weight: DataLike = None, groups: DataLike = None
    ) -> Self:
        """Score each C and l1_ratio on each fold, and keep the best. `groups` goes to `cv`."""
        self.Cs_ = self._grid()
        self.alphas_ = 1 / self.Cs_
        ratios = [None] if self.l1_ratios is None else list(np.ravel(self.l1_ratios))
        if not ratios:
            raise ValueError("l1_ratios must hold at least one number in [0, 1]")
        shares = np.array([self._l1_share(ratio) for ratio in ratios])
        refit = settings.flag(self.refit, "refit")
        data, self.classes_ = read_classification(self, X, y, sample_weight)
        if not isinstance(data, Block):
            raise TypeError("LogisticRegressionCV needs X in memory, since its folds index rows")
        weighted = weigh_classes(data, class_factors(self.class_weight, data, self.classes_))
        assert isinstance(weighted, Block)
        labels = class_indices(data)
        folds = list(check_cv(self.cv, labels, classifier=True).split(data.X, labels, groups))

        shape = len(folds), len(self.Cs_), len(shares)
        root = None if shares.any() else self._root(weighted, math.prod(shape))
        paths = np.empty(shape + self._zeros().shape)
        scores, n_iter = np.empty(shape), np.empty(shape, np.int32)
        for fold, (train, test) in enumerate(folds):
            problem = self._problem(_only(root.block if root else weighted, train))
            held_out = _take(data if BEFORE_1_10 else weighted, test)
            for ratio, share in enumerate(shares):
                path, n_iter[fold, :, ratio] = self._path(problem, share)
                paths[fold, :, ratio] = path = root.expand(path) if root else path
                scores[fold, :, ratio] = [self._score_fold(held_out, theta) for theta in path]

        # With a refit all folds vote for one setting; without, each fold keeps its own best.
        votes = np.broadcast_to(scores.sum(axis=0), shape) if refit else scores
        index, ratio = np.unravel_index(votes.reshape(len(folds), -1).argmax(axis=1), shape[1:])
        theta = paths[np.arange(len(folds)), index, ratio].mean(axis=0)
        chosen = slice(1 if refit else None)
        C, share = float(self.Cs_[index[chosen]].mean()), float(shares[ratio[chosen]].mean())
        if self.alphas is not None:
            alpha = float(self.alphas_[index[chosen]].mean())
            C = 1 / alpha if alpha else np.inf
        self.loss_curve_ = np.empty(0)
        if refit:
            problem = self._problem(root.block if root else weighted)
            run = self._minimise(problem, C, share, root.project(theta) if root else theta)
            theta, self.loss_curve_ = root.expand(run.point) if root else run.point, run.history
        self._keep(theta)
        self.l1_ratios_ = np.array(ratios)
        self._keep_search(
            C, share, paths if self.fit_intercept else paths[..., :-1], scores, n_iter
        )
        return self

    def score(self, X: DataLike, y: DataLike, sample_weight: DataLike = None) -> float:
        """The score that `scoring` names."""
        if self.scoring in (None, "accuracy"):
            return float(super().score(X, y, sample_weight=sample_weight))
        if self.scoring == "neg_log_loss":
            return log_score(np.asarray(self.predict_proba(X)), y, sample_weight, self.classes_)
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(get_scorer(self.scoring)(self, X, y, **weights))

    def _grid(self) -> Array:
        """The values of C, given as `Cs` or as their reciprocals `alphas`."""
        name, values = ("Cs", self.Cs) if self.alphas is None else ("alphas", self.alphas)
        if name == "alphas" and not (isinstance(self.Cs, Integral) and self.Cs == 10):
            raise ValueError("pass Cs or alphas, which are 1 / Cs, but not both")
        if isinstance(values, Integral):
            return np.logspace(-4, 4, settings.count(values, name, 1))
        grid = np.array(values, np.float64)
        with np.errstate(divide="ignore"):
            grid = grid if name == "Cs" else 1 / grid
        if grid.ndim != 1 or not grid.size or not (grid > 0).all():
            raise ValueError(
                f"{name} must be a count or a list of positive numbers, got {values!r}"
            )
        return grid

    def _root(self, block: Block, n_fits: int) -> Root | None:
        """Wide data with its columns cut down to the number of rows, if that is worth while."""
        if self.penalty is None or self._intercept_column():
            return None
        weakest = self._problem(block).penalised(Penalty(1 / (self.Cs_.max() * block.total_weight)))
        return root_if_quicker(weakest, len(self._zeros()), ITERATIONS * n_fits)

    def _path(self, problem: Problem, l1_share: float) -> tuple[Array, list[int]]:
        """The model for each C, and the iterations that it took."""
        n_features = problem.data.n_features - bool(self._intercept_column())
        models, n_iter = [np.zeros((len(self._zeros()), n_features + 1))], []
        for index, C in enumerate(self.Cs_):
            start = models[-1]
            if index >= 3:
                start = _extrapolated(models[-3:], self.Cs_[index - 3 : index + 1], l1_share > 0)
            run = self._minimise(problem, C, l1_share, start)
            models.append(run.point)
            n_iter.append(len(run.history))
        return np.array(models[1:]), n_iter

    def _score_fold(self, held_out: Block, theta: Array) -> float:
        labels = class_indices(held_out)
        if self.scoring in (None, "accuracy"):
            right = linked(held_out, theta, Link.ARGMAX)[:, 0] == labels
            return float(np.average(right, weights=held_out.weights))
        model = copy(self)
        model.__dict__.pop("feature_names_in_", None)
        model._keep(theta)
        if self.scoring == "neg_log_loss":  # scikit-learn's scorer needs every class in every fold
            logs = model.predict_log_proba(held_out.X)[np.arange(len(labels)), labels]
            return float(np.average(logs, weights=held_out.weights))
        scoring, model.scoring = self.scoring, None  # a scorer may call model.score
        weights = {} if held_out.weights is None else {"sample_weight": held_out.weights}
        return float(get_scorer(scoring)(model, held_out.X, self.classes_[labels], **weights))

    def _keep_search(
        self, C: float, share: float, paths: Array, scores: Array, n_iter: NDArray[np.int32]
    ) -> None:
        """Record arrays indexed by fold, C and ratio, in the shapes that scikit-learn uses."""
        self.C_: Any = C
        self.alpha_: Any = 1 / C
        self.l1_ratio_: Any = share
        self.coefs_paths_: Any = paths.swapaxes(1, 2)
        self.scores_: Any = scores.swapaxes(1, 2)
        self.n_iter_ = n_iter.swapaxes(1, 2)
        is_legacy = self.use_legacy_attributes
        is_legacy = BEFORE_1_10 if is_legacy is None else is_legacy
        if settings.flag(is_legacy, "use_legacy_attributes"):
            if self.l1_ratios is None:
                paths, scores, n_iter = paths[:, :, 0], scores[:, :, 0], n_iter[:, :, 0]
            names = self.classes_[-len(self.coef_) :].tolist()
            self.C_, self.l1_ratio_ = np.full(len(names), C), np.full(len(names), share)
            self.alpha_ = 1 / self.C_
            self.coefs_paths_ = {name: paths[..., k, :].copy() for k, name in enumerate(names)}
            self.scores_ = {name: scores.copy() for name in names}
            self.n_iter_ = n_iter[None]


def _extrapolated(models: list[Array], Cs: Array, keeps_zeros: bool) -> Array:
    """Where the path through three models leads at a fourth C.

    On separable classes the weights grow evenly with log(C). Otherwise they slow down and settle.
    """
    first, second, last = models
    with np.errstate(all="ignore"):  # C may repeat or be infinite
        gaps = np.diff(np.log(Cs))
        earlier, later = (second - first) / gaps[0], (last - second) / gaps[1]
        slowing = np.sqrt(np.square(later[:, :-1]).sum() / np.square(earlier[:, :-1]).sum())
    if not (slowing > 0 and 0 < gaps[2] / gaps[1] < 3):
        return last
    ahead: Array = last + later * gaps[2] * min(slowing, 1)
    if keeps_zeros:
        ahead[:, :-1] *= ahead[:, :-1] * last[:, :-1] > 0
    return ahead


def _only(block: Block, rows: NDArray[Any]) -> Block:
    """A copy of those rows or, if that would be large, the block with no weight on any others."""
    if block.n_entries <= MAX_COPIED_ENTRIES:
        block = _take(block, rows)
    else:
        weights = np.bincount(np.arange(block.n_rows)[rows], None, block.n_rows).astype(np.float64)
        weights *= 1 if block.weights is None else block.weights
        block = Block(block.X, block.targets, weights, block.n_threads)
    if not block.total_weight:
        raise ValueError("cv gave a fold whose training rows all have a weight of zero")
    return block


def _take(block: Block, rows: NDArray[Any]) -> Block:
    assert block.targets is not None
    weights = None if block.weights is None else block.weights[rows]
    return Block(block.X[rows], block.targets[0, rows][None], weights, block.n_threads)

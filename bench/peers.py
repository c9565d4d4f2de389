"""Other libraries' solvers for the logistic problem, each as `fit(problem, tol)`."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from bench.problem import Problem

MAX_ITER = 100_000  # so that the tolerance alone decides when a solver stops

Parameters = tuple[Any, Any]


@dataclass(frozen=True)
class Peer:
    name: str
    distribution: str
    module: str
    fit: Callable[[ModuleType, Problem, float], Parameters]
    first_tol: float = 1e-2  # on the loose side, or the search could cut a winner short
    compiles: bool = False  # just in time, which a warm-up keeps out of the timing

    def solver(self) -> Callable[[Problem, float], Parameters]:
        return partial(self.fit, import_module(self.module))


def _threads() -> int:
    return int(os.environ["OMP_NUM_THREADS"])


def _fit(model: Any, problem: Problem) -> Parameters:
    model.fit(problem.X, problem.y)
    return model.coef_.T, model.intercept_ if problem.fit_intercept else 0.0


def _sklearn(library: ModuleType, problem: Problem, tol: float, **settings: Any) -> Parameters:
    settings |= problem.logistic_settings()
    model = library.LogisticRegression(tol=tol, max_iter=MAX_ITER, random_state=0, **settings)
    return _fit(model, problem)


def _glum(library: ModuleType, problem: Problem, tol: float) -> Parameters:
    model = library.GeneralizedLinearRegressor(
        family="binomial",
        alpha=problem.lambda_ / len(problem.y),
        l1_ratio=float(problem.l1),
        fit_intercept=problem.fit_intercept,
        gradient_tol=tol,
        max_iter=MAX_ITER,
    )
    return _fit(model, problem)


def _snapml(library: ModuleType, problem: Problem, tol: float, dual: bool) -> Parameters:
    model = library.LogisticRegression(
        regularizer=problem.lambda_,
        penalty="l1" if problem.l1 else "l2",
        fit_intercept=problem.fit_intercept,
        dual=dual,
        tol=tol,
        max_iter=MAX_ITER,
        n_jobs=_threads(),
    )
    return _fit(model, problem)


def _cyanure(library: ModuleType, problem: Problem, tol: float) -> Parameters:
    model = library.Classifier(
        loss="logistic",
        penalty="l1" if problem.l1 else "l2",
        lambda_1=problem.lambda_ / len(problem.y),
        fit_intercept=problem.fit_intercept,
        tol=tol,
        max_iter=MAX_ITER,
        n_threads=_threads(),
        verbose=False,
    )
    w, b = _fit(model, problem)
    return w.T, b  # cyanure keeps features first


def _liblinear(library: ModuleType, problem: Problem, tol: float, solver: int) -> Parameters:
    X = sparse.csr_matrix(problem.X)
    model = library.train(problem.y, X, f"-q -s {solver} -c {1 / problem.lambda_} -e {tol}")
    w = np.ctypeslib.as_array(model.w, (X.shape[1],))
    return w * (1 if model.get_labels()[0] == 1 else -1), 0.0


def _skglm(library: ModuleType, problem: Problem, tol: float) -> Parameters:
    model = library.SparseLogisticRegression(
        alpha=problem.lambda_ / len(problem.y),
        fit_intercept=problem.fit_intercept,
        tol=tol,
        max_iter=MAX_ITER,
    )
    return _fit(model, problem)


def _dask_ml(library: ModuleType, problem: Problem, tol: float, solver: str) -> Parameters:
    model = library.LogisticRegression(
        C=1 / problem.lambda_,
        solver=solver,
        tol=tol,
        max_iter=MAX_ITER,
        solver_kwargs={"abstol": tol / 100, "reltol": tol} if solver == "admm" else None,
    )
    return _fit(model, problem)


def _sklearn_peer(solver: str, dual: bool = False) -> Peer:
    name = f"scikit-learn {solver}{' dual' if dual else ''}"
    fit = partial(_sklearn, solver=solver, dual=dual)
    return Peer(name, "scikit-learn", "sklearn.linear_model", fit)


def _liblinear_peer(name: str, solver: int) -> Peer:
    fit = partial(_liblinear, solver=solver)
    module = "liblinear.liblinearutil"  # It converts its input with Numba, if that is installed.
    return Peer(f"LIBLINEAR {name}", "liblinear-official", module, fit, 1.0, compiles=True)


def _dask_peer(solver: str, first_tol: float) -> Peer:
    fit = partial(_dask_ml, solver=solver)
    return Peer(f"dask-ml {solver}", "dask-ml", "dask_ml.linear_model", fit, first_tol)


LBFGS, NEWTON_CG, NEWTON_CHOLESKY, SAGA, SKLEARN_LIBLINEAR = map(
    _sklearn_peer, ("lbfgs", "newton-cg", "newton-cholesky", "saga", "liblinear")
)
INTELEX = Peer("intelex", "scikit-learn-intelex", "sklearnex.linear_model", _sklearn, 1e2)
GLUM = Peer("glum", "glum", "glum", _glum)
CYANURE = Peer("cyanure", "cyanure", "cyanure.estimators", _cyanure, first_tol=1.0)
SKGLM = Peer("skglm", "skglm", "skglm", _skglm, compiles=True)
SNAPML_DUAL = Peer("Snap ML dual", "snapml", "snapml", partial(_snapml, dual=True))
SNAPML_PRIMAL = Peer("Snap ML primal", "snapml", "snapml", partial(_snapml, dual=False))

# These form a matrix of parameters by parameters, so they are skipped where there are very many.
FORM_HESSIAN = (NEWTON_CHOLESKY, GLUM)

# The likely winners come first, so that the rest can be cut short. LIBLINEAR and Snap ML penalise
# the intercept, so they enter only the problems that have none.
DENSE = (NEWTON_CHOLESKY, LBFGS, INTELEX, NEWTON_CG, GLUM, CYANURE, SAGA)
MULTICLASS = (CYANURE, NEWTON_CG, NEWTON_CHOLESKY, LBFGS, INTELEX, SAGA)
SPARSE = (
    _sklearn_peer("liblinear", dual=True),
    SKLEARN_LIBLINEAR,
    SNAPML_DUAL,
    SNAPML_PRIMAL,
    _liblinear_peer("primal", 0),
    _liblinear_peer("dual", 7),
    *DENSE,
)
L1 = (SKLEARN_LIBLINEAR, GLUM, _liblinear_peer("L1", 6), SNAPML_PRIMAL, CYANURE, SKGLM, SAGA)
# dask-ml's proximal_grad and gradient_descent took over 1.5 times as long as lbfgs.
DASK = (
    _dask_peer("lbfgs", 1e3),  # its tolerance is on the summed gradient
    _dask_peer("newton", 1e-1),
    _dask_peer("admm", 1e-2),
)

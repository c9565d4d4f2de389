"""The sections of the two reports. The full one's are named as `--only` takes them."""

from bench.sections import (
    batch,
    cluster,
    estimators,
    optimum,
    quick,
    sgd,
    situations,
    streaming,
    sweep,
)

QUICK = quick.SECTIONS

FULL = {
    "linear-batch": batch.LINEAR,
    "logistic-batch": batch.LOGISTIC,
    "streaming": streaming.SECTION,
    "dense-sgd": sgd.DENSE,
    "sparse-sgd": sgd.SPARSE,
    "optimum-dense": optimum.DENSE,
    "optimum-multiclass": optimum.MULTICLASS,
    "optimum-sparse": optimum.SPARSE,
    "optimum-l1": optimum.L1,
    "estimators": estimators.FITS,
    "default-sgd": sgd.DEFAULTS,
    "small-calls": estimators.SMALL_CALLS,
    "dask": cluster.SECTION,
    "sweep": sweep.SECTION,
    "situations": situations.SECTION,
}

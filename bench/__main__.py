"""Start the benchmark, after settling what BLAS and OpenMP read once, on import."""

import os
import sys

from bench.options import parse_options

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)

if __name__ == "__main__":
    options = parse_options()
    # These pin OpenBLAS to kernels for another processor, which would handicap the baselines.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(options.threads)))

    from bench.main import main

    sys.exit(main(options))

"""What this processor and this build can do."""

cdef extern from "shims.h" nogil:
    bint HAS_OPENMP
    bint cpu_has_avx2()
    bint cpu_has_avx512()
    int omp_get_max_threads()

has_openmp = HAS_OPENMP


def supported_levels():
    """The instruction sets that can run here, slowest first."""
    return ["baseline"] + ["avx2"] * cpu_has_avx2() + ["avx512"] * cpu_has_avx512()


def max_threads():
    """OpenMP's current limit, which OMP_NUM_THREADS, joblib and threadpoolctl all set."""
    return omp_get_max_threads()

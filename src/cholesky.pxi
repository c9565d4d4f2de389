# Cholesky's factorisation. LAPACK's wakes threads that then spin beside our passes over the data.


def cholesky(double[:, ::1] matrix):
    """Replace the lower triangle by L, where L L' is the matrix. Return whether there is one."""
    cdef Py_ssize_t i, j, first, size = matrix.shape[0]
    cdef double rest
    with nogil:
        # A few rows at a time, so that each earlier row is read from memory once for them all.
        for first in range(0, size, 8):
            for j in range(min(first + 8, size)):
                for i in range(max(first, j), min(first + 8, size)):
                    rest = matrix[i, j] - dot(&matrix[i, 0], &matrix[j, 0], j)
                    if i == j and not rest > 0:
                        with gil:
                            return False
                    matrix[i, j] = sqrt(rest) if i == j else rest / matrix[j, j]
    return True


def cholesky_solve(const double[:, ::1] factor, double[::1] x):
    """Replace x by the solution of L L' solution = x."""
    cdef Py_ssize_t i, size = x.shape[0]
    with nogil:
        for i in range(size):
            x[i] = (x[i] - dot(&factor[i, 0], &x[0], i)) / factor[i, i]
        for i in range(size - 1, -1, -1):
            x[i] /= factor[i, i]
            add_multiple(&x[0], -x[i], &factor[i, 0], i)

# Positive semi-definite matrices, factorised once to be solved with many times.

# Relative to the diagonal; a little above the rounding in a sum of squares. It keeps a direction
# that has a slope but, to rounding, no curvature.
cdef double JITTER = 1e-13


@cython.final
cdef class Factorised:
    """A stack of matrices: the blocks on the diagonal of a larger one, or one for every block."""

    cdef double[:, :, ::1] triangles  # with their columns in the order of the pivots
    cdef Py_ssize_t[:, ::1] pivots
    cdef Py_ssize_t[::1] ranks
    cdef readonly double sharpness  # the least share of a diagonal entry that is left to its pivot

    def __init__(self, matrices, int n_threads):
        cdef double[:, :, ::1] jittered = np.array(matrices, order="C")
        cdef Py_ssize_t i, j, k, count = jittered.shape[0], size = jittered.shape[1]
        cdef double[::1] floors = np.empty(size)
        cdef const double[:, ::1] rows
        cdef const int64_t[::1] pivots
        self.triangles, self.sharpness = jittered, 1
        self.pivots, self.ranks = np.empty((count, size), np.intp), np.empty(count, np.intp)
        for k in range(count):
            for j in range(size):
                floors[j] = JITTER / 10 * max(jittered[k, j, j], 0)
                jittered[k, j, j] += 10 * floors[j]
            rows, pivots, margin = pivoted_cholesky(jittered[k], floors, n_threads)
            self.ranks[k] = pivots.shape[0]
            self.sharpness = min(self.sharpness, JITTER / 10 * margin)
            for i in range(pivots.shape[0]):
                self.pivots[k, i] = pivots[i]
                for j in range(i, pivots.shape[0]):
                    self.triangles[k, i, j] = rows[i, pivots[j]]

    def solve(self, const double[::1] side):
        cdef Py_ssize_t block, size = self.triangles.shape[1]
        cdef double[::1] x = np.zeros(side.shape[0]), scratch = np.empty(size)
        with nogil:
            for block in range(side.shape[0] // size):
                self.substitute(
                    block % self.ranks.shape[0], &side[block * size], &x[block * size], &scratch[0]
                )
        return x.base

    cdef void substitute(
        self, Py_ssize_t k, const double* side, double* x, double* rest
    ) noexcept nogil:
        cdef Py_ssize_t i, rank = self.ranks[k]
        cdef const double* row
        for i in range(rank):
            rest[i] = side[self.pivots[k, i]]
        for i in range(rank):
            row = &self.triangles[k, i, i]
            rest[i] /= row[0]
            add_multiple(rest + i + 1, -rest[i], row + 1, rank - i - 1)
        for i in reversed(range(rank)):
            row = &self.triangles[k, i, i]
            rest[i] = (rest[i] - dot(row + 1, rest + i + 1, rank - i - 1)) / row[0]
            x[self.pivots[k, i]] = rest[i]

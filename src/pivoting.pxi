# Cholesky's factorisation with pivoting, which finds the columns that depend on others:
#
#     while some column has more of its sum of squares left than its floor:
#         row = A[pivot] / sqrt(A[pivot, pivot])
#         A -= outer(row, row)
#
# NumPy has neither this nor a triangular solver. The rows come back with their columns in the
# caller's order, so they are triangular only when read in the order of the pivots.

cdef enum:
    CHOLESKY_BLOCK_ROWS = 48  # rows whose outer products are subtracted together
    MIN_THREADED_WIDTH = 96


@cython.final
cdef class Cholesky(Workspace):
    cdef double* A  # the upper triangle; its first `rank` rows have become the factor's
    cdef double* left  # of each column's sum of squares
    cdef double* floors
    cdef Py_ssize_t* order
    cdef Py_ssize_t height, width, pitch, rank
    cdef Panels panels
    cdef int n_threads, n_shares

    def __init__(self, const double[:, :] matrix, const double[::1] floors, int n_threads):
        cdef Py_ssize_t i, j
        self.height, self.width, self.n_threads = matrix.shape[0], matrix.shape[1], n_threads
        self.pitch = column_pitch(self.width + PANEL)
        self.A = self.zeros((self.height + TILE_HEIGHT) * self.pitch)
        self.panels.first = self.zeros(min(CHOLESKY_BLOCK_ROWS, self.height) * self.pitch)
        self.left, self.floors = self.zeros(self.height), self.zeros(self.height)
        self.order = <Py_ssize_t*>self.zeros(self.width)
        for i in range(self.height):
            self.left[i], self.floors[i] = matrix[i, i], floors[i]
            for j in range(i, self.width):
                self.A[i * self.pitch + j] = matrix[i, j]
        for j in range(self.width):
            self.order[j] = j

    cdef int run(self) except -1 nogil:
        cdef Py_ssize_t pivot, start = 0
        while (pivot := self.best_pivot()) >= 0:
            if self.rank == start + CHOLESKY_BLOCK_ROWS:
                self.subtract_block(start)
                start = self.rank
                with gil:
                    PyErr_CheckSignals()
            self.exchange(self.rank, pivot)
            self.add_row(start)
        return 0

    cdef Py_ssize_t best_pivot(self) noexcept nogil:
        """The column that stands highest above its floor, or -1."""
        cdef Py_ssize_t j, best = -1
        cdef double highest = 1
        for j in range(self.rank, self.height):
            if self.left[j] > highest * self.floors[j]:
                best, highest = j, self.left[j] / self.floors[j]
        return best

    cdef void exchange(self, Py_ssize_t k, Py_ssize_t p) noexcept nogil:
        """Swap column and row k with a later one."""
        cdef Py_ssize_t i, pitch = self.pitch
        cdef double* A = self.A
        for i in range(k):
            swap(A + i * pitch + k, A + i * pitch + p)
        for i in range(k + 1, p):
            swap(A + k * pitch + i, A + i * pitch + p)
        for i in range(p + 1, self.width):
            swap(A + k * pitch + i, A + p * pitch + i)
        swap(self.left + k, self.left + p)  # it stands in for the diagonal
        swap(self.floors + k, self.floors + p)
        self.order[k], self.order[p] = self.order[p], self.order[k]

    cdef void add_row(self, Py_ssize_t start) noexcept nogil:
        """The next row, given that those from `start` on are not yet subtracted from A."""
        cdef Py_ssize_t i, k = self.rank
        cdef double* row = self.A + k * self.pitch
        cdef const double* above
        cdef double root = sqrt(self.left[k])
        for i in range(start, k):
            above = self.A + i * self.pitch + k
            add_multiple(row + k, -above[0], above, self.width - k)
        row[k] = root
        for i in range(k + 1, self.width):
            row[i] /= root
        for i in range(k + 1, self.height):
            self.left[i] -= row[i] * row[i]
        self.rank += 1

    cdef void subtract_block(self, Py_ssize_t start) noexcept nogil:
        cdef Py_ssize_t i, width = self.width - self.rank
        self.panels.n_rows, self.panels.width = self.rank - start, width
        for i in range(self.panels.n_rows):
            put_row(self.panels, i, self.A + (start + i) * self.pitch + self.rank, width, 1)
        self.n_shares = min(self.n_threads, 1 + width // MIN_THREADED_WIDTH)
        run_tasks(subtract_share, <void*>self, self.n_shares, self.n_shares)

    cdef void subtract(self, Py_ssize_t share) noexcept nogil:
        add_products(
            self.A + self.rank * (self.pitch + 1), self.pitch, self.height - self.rank,
            self.panels, -1, share, self.n_shares,
        )


cdef void subtract_share(void* cholesky, Py_ssize_t share, int thread) noexcept nogil:
    (<Cholesky>cholesky).subtract(share)


cdef inline void swap(double* a, double* b) noexcept nogil:
    a[0], b[0] = b[0], a[0]


def pivoted_cholesky(const double[:, :] matrix, const double[::1] floors, int n_threads):
    """Return the factor's rows and their pivots. Columns beyond the square are carried along."""
    cdef Cholesky job = Cholesky(matrix, floors, n_threads)
    cdef Py_ssize_t i, j
    with nogil:
        job.run()
    cdef double[:, ::1] rows = np.zeros((job.rank, job.width))
    cdef int64_t[::1] pivots = np.empty(job.rank, np.int64)
    for i in range(job.rank):
        pivots[i] = job.order[i]
        for j in range(i, job.width):
            rows[i, job.order[j]] = job.A[i * job.pitch + j]
    return rows.base, pivots.base


def substitute_back(
    const double[:, ::1] rows, const int64_t[::1] pivots, const double[:, :] sides, Py_ssize_t n
):
    """For each b in `sides`, the x that is zero off the pivots and has rows[:, :n] @ x = b."""
    cdef double[:, ::1] x = np.zeros((sides.shape[0], n))
    cdef Py_ssize_t i, k, p
    for i in reversed(range(pivots.shape[0])):
        PyErr_CheckSignals()
        p = pivots[i]
        for k in range(sides.shape[0]):
            x[k, p] = (sides[k, i] - dot(&rows[i, 0], &x[k, 0], n)) / rows[i, p]
    return x.base


def substitute_forward(const double[:, ::1] rows, const int64_t[::1] pivots, sides):
    """For each b in `sides`, the x for which x @ rows equals b at the pivots."""
    cdef double[:, ::1] rest = np.array(sides, order="C")
    cdef double[:, ::1] x = np.empty((rest.shape[0], pivots.shape[0]))
    cdef Py_ssize_t i, k, p
    for i in range(pivots.shape[0]):
        PyErr_CheckSignals()
        p = pivots[i]
        for k in range(rest.shape[0]):
            x[k, i] = rest[k, p] / rows[i, p]
            add_multiple(&rest[k, 0], -x[k, i], &rows[i, 0], rest.shape[1])
    return x.base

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
    PIVOT_SLACK = 2  # a swap is slow, so the next column stays unless another is this much better


@cython.final
cdef class Cholesky(Workspace):
    cdef double* A  # the upper triangle; above row `rank` it has become the factor
    cdef double* left  # of each column's sum of squares
    cdef double* floors
    cdef Py_ssize_t* order
    cdef Py_ssize_t height, width, pitch, rank
    cdef double* rows  # the factor, with its columns in the caller's order
    cdef double margin  # the least ratio of a pivot to its floor
    cdef Panels panels
    cdef int n_threads, n_shares

    def __init__(self, const double[:, :] matrix, const double[::1] floors, int n_threads):
        cdef Py_ssize_t i, j
        self.height, self.width, self.n_threads = matrix.shape[0], matrix.shape[1], n_threads
        self.pitch = column_pitch(self.width + PANEL)
        self.A = self.zeros((self.height + TILE_HEIGHT) * self.pitch)
        self.panels.first = self.zeros(min(CHOLESKY_BLOCK_ROWS, self.height) * self.pitch)
        self.left, self.floors = self.zeros(self.width), self.zeros(self.height)
        self.margin = INFINITY
        self.order = <Py_ssize_t*>self.zeros(self.width)
        for i in range(self.height):
            self.left[i], self.floors[i] = matrix[i, i], floors[i]
            for j in range(i, self.width):
                self.A[i * self.pitch + j] = matrix[i, j]
        for j in range(self.width):
            self.order[j] = j

    cdef tuple factor(self):
        """Return the rows and their pivots."""
        cdef Py_ssize_t i
        rows = np.zeros((self.height, self.width))
        self.rows = doubles(rows)
        with nogil:
            self.run()
        pivots = np.empty(self.rank, np.int64)
        cdef int64_t* values = <int64_t*>doubles(pivots)
        for i in range(self.rank):
            values[i] = self.order[i]
        return rows[: self.rank], pivots

    cdef int run(self) except -1 nogil:
        cdef Py_ssize_t pivot, start = 0
        while (pivot := self.best_pivot()) >= 0:
            if self.rank == start + CHOLESKY_BLOCK_ROWS:
                self.write_rows(start)
                self.subtract_block(start)
                start = self.rank
                with gil:
                    PyErr_CheckSignals()
            if pivot != self.rank:
                self.exchange(self.rank, pivot, start)
            self.add_row(start)
        self.write_rows(start)
        return 0

    cdef Py_ssize_t best_pivot(self) noexcept nogil:
        """A column that stands high above its floor, or -1."""
        cdef Py_ssize_t j, best = -1, k = self.rank
        cdef double highest = 1
        for j in range(k, self.height):
            if self.left[j] > highest * self.floors[j]:
                best, highest = j, self.left[j] / self.floors[j]
        highest = max(1.0, highest / <double>PIVOT_SLACK)
        return k if best >= 0 and self.left[k] > highest * self.floors[k] else best

    cdef void exchange(self, Py_ssize_t k, Py_ssize_t p, Py_ssize_t start) noexcept nogil:
        """Swap column and row k with a later one. Rows before `start` are already written out."""
        cdef Py_ssize_t i, pitch = self.pitch
        cdef double* A = self.A
        for i in range(start, k):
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
        cdef double root = sqrt(self.left[k])
        cdef double factors[CHOLESKY_BLOCK_ROWS]
        cdef const double* above = self.A + start * self.pitch + k
        cdef Lines lines = Lines(
            <const char*>above, False, k - start, self.width - k, self.pitch * sizeof(double), 0
        )
        for i in range(lines.count):
            factors[i] = -above[i * self.pitch]
        combine(lines, Vectors(row + k, 1, 0), Vectors(&factors[0], 1, 0))
        row[k] = root
        for i in range(k + 1, self.width):
            row[i] /= root
            self.left[i] -= row[i] * row[i]
        self.margin = min(self.margin, self.left[k] / self.floors[k])
        self.rank += 1

    cdef void write_rows(self, Py_ssize_t start) noexcept nogil:
        cdef Py_ssize_t i, j
        for i in range(start, self.rank):
            for j in range(i, self.width):
                self.rows[i * self.width + self.order[j]] = self.A[i * self.pitch + j]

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


cdef inline double* doubles(array) except? NULL:
    """The values of an array that we have just made. It is quicker than a typed memoryview."""
    return <double*>inspect(array).values


cdef inline void swap(double* a, double* b) noexcept nogil:
    a[0], b[0] = b[0], a[0]


def pivoted_cholesky(matrix, floors, int n_threads):
    """Return the factor's rows, their pivots, and the least ratio of a pivot to its floor.

    Any columns to the right of the square are carried along.
    """
    cdef Cholesky job = Cholesky(matrix, floors, n_threads)
    return *job.factor(), job.margin


def substitute_back(
    const double[:, ::1] rows, const int64_t[::1] pivots, const double[:, :] sides, Py_ssize_t n
):
    """For each b in `sides`, the x that is zero off the pivots and has rows[:, :n] @ x = b."""
    solutions = np.zeros((sides.shape[0], n))
    cdef double* x = doubles(solutions)
    cdef Py_ssize_t i, k, p
    for i in reversed(range(pivots.shape[0])):
        PyErr_CheckSignals()
        p = pivots[i]
        for k in range(sides.shape[0]):
            x[k * n + p] = (sides[k, i] - dot(&rows[i, 0], x + k * n, n)) / rows[i, p]
    return solutions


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

# Cholesky's factorisation with pivoting, which finds the columns that depend on others:
#
#     while some column has more of its sum of squares left than its floor:
#         row = A[pivot] / sqrt(A[pivot, pivot])
#         A -= outer(row, row)
#
# NumPy has neither this nor a triangular solver. The rows come back with their columns in the
# caller's order, so they are triangular only when read in the order of the pivots.

from cpython.buffer cimport PyBUF_C_CONTIGUOUS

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

    def __init__(self, matrix, floors, int n_threads):
        cdef Strided view = inspect(matrix)
        cdef Py_ssize_t i, j
        self.height, self.width, self.n_threads = view.shape[0], view.shape[1], n_threads
        self.pitch = column_pitch(self.width + PANEL)
        self.A = self.zeros((self.height + TILE_HEIGHT) * self.pitch)
        self.panels.first = self.zeros(min(CHOLESKY_BLOCK_ROWS, self.height) * self.pitch)
        self.left, self.floors = self.zeros(self.width), self.zeros(self.height)
        self.margin = INFINITY
        self.order = <Py_ssize_t*>self.zeros(self.width)
        copy(self.floors, doubles(floors), self.height)
        for i in range(self.height):
            convert(
                self.A + i * (self.pitch + 1), entry_of(&view, i, i), view.strides[1] // 8,
                self.width - i, NULL, 0,
            )
            self.left[i] = self.A[i * (self.pitch + 1)]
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
        if k < self.height and self.left[k] > self.floors[k] and not self.has_rival(k):
            return k
        for j in range(k, self.height):
            if self.left[j] > highest * self.floors[j]:
                best, highest = j, self.left[j] / self.floors[j]
        return best

    cdef bint has_rival(self, Py_ssize_t k) noexcept nogil:
        cdef double bar = <double>PIVOT_SLACK * (self.left[k] / self.floors[k])
        cdef Py_ssize_t j, n_rivals = 0
        for j in range(k + 1, self.height):
            n_rivals += self.left[j] > bar * self.floors[j]
        return n_rivals > 0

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


# On small problems, typed memoryviews would take longer to make than the arithmetic takes.
cdef double* doubles(array) except? NULL:
    """The values of a C-ordered array of float64."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_C_CONTIGUOUS)
    cdef double* values = <double*>buffer.buf
    cdef bint fits = buffer.itemsize == 8
    PyBuffer_Release(&buffer)
    if not fits:
        raise TypeError(f"expected an array of float64, got {array.dtype}")
    return values


cdef inline double* entry_of(const Strided* matrix, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
    return <double*>(matrix.values + i * matrix.strides[0] + j * matrix.strides[1])


cdef inline void swap(double* a, double* b) noexcept nogil:
    a[0], b[0] = b[0], a[0]


def pivoted_cholesky(matrix, floors, int n_threads):
    """Return the factor's rows, their pivots, and the least ratio of a pivot to its floor.

    Any columns to the right of the square are carried along.
    """
    cdef Cholesky job = Cholesky(matrix, floors, n_threads)
    return *job.factor(), job.margin


def substitute_back(rows, pivots, sides, Py_ssize_t n):
    """For each b in `sides`, the x that is zero off the pivots and has rows[:, :n] @ x = b."""
    cdef Strided b = inspect(sides)
    cdef const double* R = doubles(rows)
    cdef const int64_t* order = <int64_t*>doubles(pivots)
    cdef Py_ssize_t i, k, width = inspect(rows).shape[1]
    solutions = np.zeros((b.shape[0], n))
    cdef double* x = doubles(solutions)
    cdef const double* row
    for i in reversed(range(len(pivots))):
        PyErr_CheckSignals()
        row = R + i * width
        for k in range(b.shape[0]):
            x[k * n + order[i]] = (entry_of(&b, k, i)[0] - dot(row, x + k * n, n)) / row[order[i]]
    return solutions


def substitute_forward(rows, pivots, sides):
    """For each b in `sides`, the x for which x @ rows equals b at the pivots."""
    remainders, solutions = np.array(sides, order="C"), np.empty((len(sides), len(pivots)))
    cdef const double* R = doubles(rows)
    cdef const int64_t* order = <int64_t*>doubles(pivots)
    cdef double* rest = doubles(remainders)
    cdef double* x = doubles(solutions)
    cdef Py_ssize_t i, k, rank = len(pivots), width = inspect(rows).shape[1]
    cdef Strided b = inspect(remainders)
    cdef Py_ssize_t n = b.shape[1]
    for i in range(rank):
        PyErr_CheckSignals()
        for k in range(b.shape[0]):
            x[k * rank + i] = rest[k * n + order[i]] / R[i * width + order[i]]
            add_multiple(rest + k * n, -x[k * rank + i], R + i * width, n)
    return solutions

# The weighted Gram matrix of the columns and a column of ones: sum(weight * outer(x, x)).
#
# BLAS would need a shifted, weighted float64 copy of the data, and threads that compete with ours.

cdef enum:
    GRAM_BLOCK_ROWS = 128  # two panels then fit a first-level cache
    GRAM_ROUND_WORK = 400_000_000  # multiplications between two looks at Ctrl-C


@cython.final
cdef class GramSweep(Sweep):
    """Products of the columns [x, 1] with the columns [x, 1, y - origin], on and above the
    diagonal, and after them the squares of y - origin.
    """

    cdef const double* origin
    cdef Py_ssize_t n_targets, height, width, pitch, squares_at
    cdef Py_ssize_t round, n_rounds

    def __init__(self, Table table, const double[::1] origin, int n_threads):
        Sweep.__init__(self, table, n_threads)
        self.origin = first_or_null(origin)
        self.n_targets = 0 if origin is None else origin.shape[0]
        self.height = self.X.n_columns + 1
        self.width = self.height + self.n_targets
        self.pitch = column_pitch(round_up(self.width, PANEL))
        self.squares_at = round_up(self.height, TILE_HEIGHT) * self.pitch
        cdef double per_entry = 1 + self.n_targets + self.X.n_entries / max(2.0 * self.X.n_rows, 1)
        cdef Py_ssize_t work_size = self.n_targets + 1
        if self.blocking.layout != SPARSE:
            self.blocking.rows_in_place = self.X.n_rows  # they are packed here, into panels
            work_size = (min(GRAM_BLOCK_ROWS, self.X.n_rows) + 1) * self.pitch + 2 * GRAM_BLOCK_ROWS
        self.n_rounds = 1 + <Py_ssize_t>(per_entry * self.X.n_entries / GRAM_ROUND_WORK)
        self.allocate(self.squares_at + self.n_targets, work_size, 1 + per_entry / 4)

    cdef int accumulate(self) except -1 nogil:
        cdef Py_ssize_t chunk
        while self.round < self.n_rounds:
            run_tasks(sweep_chunk, <void*>self, self.n_chunks, self.n_threads)
            self.round += 1
            with gil:
                PyErr_CheckSignals()
        for chunk in range(1, self.n_chunks):
            add_multiple(self.sums, 1, self.sums + chunk * self.sums_size, self.sums_size)
        return 0

    cdef void run_chunk(self, Py_ssize_t chunk, int thread) noexcept nogil:
        """This round's share of the chunk's blocks."""
        cdef Py_ssize_t first = self.chunk_start(chunk), stop = self.chunk_start(chunk + 1)
        cdef Py_ssize_t n_blocks = (stop - first + GRAM_BLOCK_ROWS - 1) // GRAM_BLOCK_ROWS
        cdef Py_ssize_t block, start, count
        cdef double* sums = self.sums + chunk * self.sums_size
        cdef double* work = self.scratch + thread * self.thread_size
        cdef Panels panels
        for block in range(
            n_blocks * self.round // self.n_rounds, n_blocks * (self.round + 1) // self.n_rounds
        ):
            start = first + block * GRAM_BLOCK_ROWS
            count = min(GRAM_BLOCK_ROWS, stop - start)
            if self.blocking.layout == SPARSE:
                self.add_sparse(start, count, sums, work)
            else:
                panels = self.pack(start, count, sums + self.squares_at, work)
                add_products(sums, self.pitch, self.height, panels, 1, 0, 1)

    cdef Panels pack(
        self, Py_ssize_t start, Py_ssize_t count, double* squares, double* work
    ) noexcept nogil:
        """The rows sqrt(weight) * [x - shift, 1, y - origin]."""
        cdef const Matrix* X = self.X
        cdef const double* weights = self.table.weights
        cdef double* roots = work
        cdef double* column = roots + GRAM_BLOCK_ROWS
        cdef double* row = column + GRAM_BLOCK_ROWS
        cdef Panels panels = Panels(row + self.pitch, count, self.width)
        cdef const char* source = X.values + start * X.row_stride
        cdef const double* y
        cdef Py_ssize_t i, j, n = X.n_columns
        for i in range(count):
            roots[i] = 1 if weights == NULL else sqrt(weights[start + i])
        if self.blocking.layout == BY_ROWS:
            for i in range(count):
                read_values(row, X, source + i * X.row_stride, X.column_stride, n, X.shift, 1)
                put_row(panels, i, row, n, roots[i])
        else:
            for j in range(n):
                read_values(
                    column, X, source + j * X.column_stride, X.row_stride, count,
                    X.shift + j if X.shift != NULL else NULL, 0,
                )
                if weights != NULL:
                    multiply(column, roots, count)
                put_column(panels, j, column)
        put_column(panels, n, roots)
        for j in range(self.n_targets):
            y = &self.table.targets[j, start]
            for i in range(count):
                column[i] = (y[i] - self.origin[j]) * roots[i]
            squares[j] += dot(column, column, count)
            put_column(panels, self.height + j, column)
        return panels

    cdef void add_sparse(
        self, Py_ssize_t start, Py_ssize_t count, double* sums, double* tail
    ) noexcept nogil:
        cdef Py_ssize_t i, j, k, n = self.X.n_columns, n_targets = self.n_targets
        cdef double weight, factor
        cdef double* line
        cdef Row row
        tail[0] = 1  # the dense end of a row: [1, y - origin]
        for i in range(start, start + count):
            row = fetch(self.X, i, tail + self.work_size)
            weight = 1 if self.table.weights == NULL else self.table.weights[i]
            for j in range(n_targets):
                tail[j + 1] = self.table.targets[j, i] - self.origin[j]
                sums[self.squares_at + j] += weight * tail[j + 1] * tail[j + 1]
            add_multiple(sums + n * self.pitch + n, weight, tail, n_targets + 1)
            for k in range(row.count):
                line, factor = sums + row.columns[k] * self.pitch, weight * row.values[k]
                row_add(line, factor, Row(row.values + k, row.columns + k, row.count - k))
                add_multiple(line + n, factor, tail, n_targets + 1)

    cdef void write(self, double[:, ::1] matrix, const double* offset) noexcept nogil:
        """The first rows and columns of the symmetric matrix, for the columns less `offset`."""
        cdef Py_ssize_t i, n = self.X.n_columns, pitch = self.pitch
        cdef double* ones = self.sums + n * pitch
        cdef double* line
        if self.blocking.layout == SPARSE:  # unsorted rows leave products below the diagonal
            fold(self.sums, pitch, n)
        for i in range(n):
            ones[i] = self.sums[i * pitch + n]
        for i in range(self.height):
            line = &matrix[i, i]
            copy(line, self.sums + i * pitch + i, self.width - i)
            if offset != NULL and i < n:
                add_multiple(line, -offset[i], ones + i, self.width - i)
                add_multiple(line, -line[n - i], offset + i, n - i)
        mirror(&matrix[0, 0], self.width, self.height)


def gram(Table table, int n_threads):
    """Return the matrix, with the column of ones last."""
    return gram_with_targets(table, None, n_threads)[0]


def gram_with_targets(Table table, const double[::1] origin, int n_threads):
    """Return the matrix with a further column for each y - origin, and their sums of squares."""
    cdef GramSweep sweep = GramSweep(table, origin, n_threads)
    cdef double[:, ::1] matrix = np.empty((sweep.height, sweep.width))
    cdef double[::1] squares = np.empty(sweep.n_targets)
    cdef Py_ssize_t k
    with nogil:
        sweep.accumulate()
        sweep.write(matrix, table.offset)
        for k in range(sweep.n_targets):
            squares[k] = sweep.sums[sweep.squares_at + k]
    return matrix.base, squares.base

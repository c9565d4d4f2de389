# The weighted Gram matrix of the columns and a column of ones: sum(weight * outer(x, x)).
#
# BLAS would need a shifted, weighted float64 copy of the data, and threads that compete with ours.

cdef enum:
    PANEL_BLOCK_ROWS = 128  # two panels then fit a first-level cache
    GRAM_BLOCK_ROWS = 256
    # Up to these widths, dot products of whole columns beat panels: from rows, and from columns.
    NARROW_GRAM = 16
    NARROW_COLUMN_GRAM = 128
    GRAM_ROUND_WORK = 400_000_000  # multiplications between two looks at Ctrl-C


@cython.final
cdef class GramSweep(Sweep):
    """Products of the columns [x, 1] with the columns [x, 1, y - origin], on and above the
    diagonal, and after them the squares of y - origin.
    """

    cdef const double* origin
    cdef Py_ssize_t n_targets, height, width, pitch, squares_at
    cdef Py_ssize_t round, n_rounds
    cdef bint uses_panels

    def __init__(self, Table table, const double[::1] origin, int n_threads):
        Sweep.__init__(self, table, n_threads)
        self.origin = first_or_null(origin)
        self.n_targets = 0 if origin is None else origin.shape[0]
        self.height = self.X.n_columns + 1
        self.width = self.height + self.n_targets
        self.pitch = column_pitch(round_up(self.width, PANEL))
        self.squares_at = round_up(self.height, TILE_HEIGHT) * self.pitch
        cdef double per_entry = 1 + self.n_targets + self.X.n_entries / max(2.0 * self.X.n_rows, 1)
        cdef Py_ssize_t rows, work_size = self.n_targets + 1
        cdef Layout layout = self.blocking.layout
        self.uses_panels = self.width > (NARROW_GRAM if layout == BY_ROWS else NARROW_COLUMN_GRAM)
        rows = PANEL_BLOCK_ROWS if self.uses_panels else GRAM_BLOCK_ROWS
        self.blocking = Blocking(layout, rows, True)  # packing is done here
        if layout != SPARSE:
            work_size = (column_pitch(min(rows, self.X.n_rows)) + 1) * (self.pitch + 2)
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
        cdef Py_ssize_t block, start, count, rows = self.blocking.block_rows
        cdef Py_ssize_t n_blocks = (stop - first + rows - 1) // rows
        cdef double* sums = self.sums + chunk * self.sums_size
        cdef double* work = self.scratch + thread * self.thread_size
        for block in range(
            n_blocks * self.round // self.n_rounds, n_blocks * (self.round + 1) // self.n_rounds
        ):
            start = first + block * rows
            count = min(rows, stop - start)
            if self.blocking.layout == SPARSE:
                self.add_sparse(start, count, sums, work)
            elif self.uses_panels:
                self.add_panels(start, count, sums, work)
            else:
                self.add_columns(start, count, sums, work)

    cdef void add_panels(
        self, Py_ssize_t start, Py_ssize_t count, double* sums, double* roots
    ) noexcept nogil:
        cdef const Matrix* X = self.X
        cdef double* column = roots + padded(count)
        cdef double* row = column + padded(count)
        cdef Panels panels = Panels(row + self.pitch, count, self.width)
        cdef const char* source
        cdef Py_ssize_t i, j, n_packed = X.n_columns if self.blocking.layout == BY_ROWS else 0
        self.read_roots(start, count, roots)
        for i in range(count if n_packed else 0):
            source = X.values + (start + i) * X.row_stride
            read_values(row, X, source, X.column_stride, n_packed, X.shift, 1)
            put_row(panels, i, row, n_packed, roots[i])
        for j in range(n_packed, self.width):
            self.read_column(j, start, count, roots, column, sums)
            put_column(panels, j, column)
        add_products(sums, self.pitch, self.height, panels, 1, 0, 1)

    cdef void add_columns(
        self, Py_ssize_t start, Py_ssize_t count, double* sums, double* roots
    ) noexcept nogil:
        cdef Py_ssize_t j, top, pitch = column_pitch(count)
        cdef double* columns = roots + pitch
        cdef Lines lines = Lines(NULL, False, 0, count, pitch * sizeof(double), 0)
        self.read_roots(start, count, roots)
        for j in range(self.width):
            store(columns + j * pitch + (count - 1) // LANES * LANES, splat(0))
            self.read_column(j, start, count, roots, columns + j * pitch, sums)
        j = 0
        while j < self.width:
            lines.first, lines.count = <char*>(columns + j * pitch), min(TILE_LINES, self.width - j)
            top = min(j + lines.count, self.height)
            dots(lines, Vectors(columns, top, pitch), Vectors(sums + j, top, self.pitch))
            j += TILE_LINES

    cdef void read_roots(self, Py_ssize_t start, Py_ssize_t count, double* roots) noexcept nogil:
        cdef const double* weights = self.table.weights
        cdef Py_ssize_t i
        for i in range(count):
            roots[i] = 1 if weights == NULL else sqrt(weights[start + i])

    cdef void read_column(
        self, Py_ssize_t j, Py_ssize_t start, Py_ssize_t count, const double* roots,
        double* column, double* sums,
    ) noexcept nogil:
        """Column j of sqrt(weight) * [x - shift, 1, y - origin]. A y adds its squares too."""
        cdef const Matrix* X = self.X
        cdef Py_ssize_t k = j - self.height
        if j == X.n_columns:
            copy(column, roots, count)
            return
        if k < 0:
            read_values(
                column, X, X.values + start * X.row_stride + j * X.column_stride, X.row_stride,
                count, X.shift + j if X.shift != NULL else NULL, 0,
            )
        else:
            convert(column, &self.table.targets[k, start], 1, count, self.origin + k, 0)
        if self.table.weights != NULL:
            multiply(column, roots, count)
        if k >= 0:
            sums[self.squares_at + k] += dot(column, column, count)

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

    cdef const double* finish(self) noexcept nogil:
        """Complete the upper triangle, and return the whole row of the column of ones."""
        cdef Py_ssize_t i, n = self.X.n_columns
        cdef double* ones = self.sums + n * self.pitch
        if self.blocking.layout == SPARSE:  # unsorted rows leave products below the diagonal
            fold(self.sums, self.pitch, n)
        for i in range(n):
            ones[i] = self.sums[i * self.pitch + n]
        return ones


def gram(Table table, int n_threads):
    """Return the matrix, with the column of ones last."""
    cdef GramSweep sweep = GramSweep(table, None, n_threads)
    cdef Py_ssize_t i, n = table.X.n_columns
    cdef double[:, ::1] matrix = np.empty((n + 1, n + 1))
    cdef const double* offset = table.offset
    cdef const double* ones
    cdef double* line
    with nogil:
        sweep.accumulate()
        ones = sweep.finish()
        for i in range(n + 1):
            line = &matrix[i, i]
            copy(line, sweep.sums + i * (sweep.pitch + 1), n + 1 - i)
            if offset != NULL and i < n:
                add_multiple(line, -offset[i], ones + i, n + 1 - i)
                add_multiple(line, -line[n - i], offset + i, n - i)
        mirror(&matrix[0, 0], n + 1, n + 1)
    return matrix.base


def cross_products(Table table, const double[::1] origin, bint centred, int n_threads):
    """For the columns [x - shift, y - origin], return their centre: the mean, or else zero; the
    products about it of each x with every column; and their squares about it and about zero.
    """
    cdef GramSweep sweep = GramSweep(table, origin, n_threads)
    cdef Py_ssize_t i, at, n = table.X.n_columns, k = sweep.n_targets
    cdef double[:, ::1] cross = np.empty((n, n + k)), vectors = np.zeros((3, n + k))
    cdef const double* ones
    with nogil:
        sweep.accumulate()
        ones = sweep.finish()
        for i in range(n + k):
            at = i + (i >= n)
            if centred and ones[n] > 0:
                vectors[0, i] = ones[at] / ones[n]
            vectors[2, i] = sweep.sums[i * (sweep.pitch + 1) if i < n else sweep.squares_at + i - n]
            vectors[1, i] = vectors[2, i] - ones[at] * vectors[0, i]
        for i in range(n):
            copy(&cross[i, i], sweep.sums + i * (sweep.pitch + 1), n - i)
            copy(&cross[i, i] + n - i, sweep.sums + i * sweep.pitch + n + 1, k)
            add_multiple(&cross[i, i], -ones[i], &vectors[0, i], n + k - i)
        if n:
            mirror(&cross[0, 0], n + k, n)
    return vectors.base[0], cross.base, vectors.base[1], vectors.base[2]

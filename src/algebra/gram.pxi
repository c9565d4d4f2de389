# The weighted Gram matrix of the columns and a column of ones: sum(weight * outer(x, x)).
#
# BLAS would need a shifted, weighted float64 copy of the data, and threads that compete with ours.

cdef enum:
    PANEL_BLOCK_ROWS = 128  # two panels then fit a first-level cache
    GRAM_BLOCK_ROWS = 256
    # Up to these widths, dot products of whole columns beat panels: from rows, and from columns.
    NARROW_GRAM = 16
    NARROW_COLUMN_GRAM = 128
    SPARSE_LINES = 4
    PANEL_SPARSITY = 4  # sparse rows that store over one value in this many are spread into panels
    GRAM_ROUND_WORK = 400_000_000  # multiplications between two looks at Ctrl-C


@cython.final
cdef class GramSweep(Sweep):
    """Products of the columns [x, 1] with the columns [x, 1, y - origin], on and above the
    diagonal, and after them the squares of y - origin. Whoever asks for targets sets the origin.
    """

    cdef const double* origin
    cdef Py_ssize_t n_targets, height, width, pitch, squares_at
    cdef Py_ssize_t round, n_rounds
    cdef bint uses_panels, is_scattered  # with neither, it takes dot products of columns

    def __init__(self, Table table, int n_threads, Py_ssize_t n_targets=0):
        Sweep.__init__(self, table, n_threads)
        self.n_targets = n_targets
        self.height = self.X.n_columns + 1
        self.width = self.height + self.n_targets
        self.pitch = column_pitch(round_up(self.width, PANEL) + LANES)
        self.squares_at = round_up(self.height, TILE_HEIGHT) * self.pitch
        cdef double per_entry = 1 + self.n_targets + self.X.n_entries / max(2.0 * self.X.n_rows, 1)
        cdef Py_ssize_t rows, work_size = self.n_targets + LANES
        cdef Layout layout = self.blocking.layout
        cdef bint is_thin = PANEL_SPARSITY * self.X.n_entries <= self.X.n_rows * self.X.n_columns
        cdef bint is_narrow = self.width <= (
            NARROW_COLUMN_GRAM if layout == BY_COLUMNS else NARROW_GRAM
        )
        self.is_scattered = layout == SPARSE and (is_thin or is_narrow)
        self.uses_panels = not (self.is_scattered or is_narrow)
        rows = PANEL_BLOCK_ROWS if self.uses_panels else GRAM_BLOCK_ROWS
        self.blocking = Blocking(layout, rows, True)  # packing is done here
        if not self.is_scattered:
            work_size = (column_pitch(min(rows, self.X.n_rows)) + 1) * (self.pitch + 2)
        self.n_rounds = 1 + <Py_ssize_t>(per_entry * self.X.n_entries / GRAM_ROUND_WORK)
        per_entry /= 1 if layout == SPARSE else 4
        self.allocate(self.squares_at + self.n_targets, work_size, 1 + per_entry)

    cdef const double* accumulate(self) except NULL nogil:
        """Fill the upper triangle, and return the whole row of the column of ones."""
        cdef Py_ssize_t i, chunk, n = self.X.n_columns
        cdef double* ones = self.sums + n * self.pitch
        while self.round < self.n_rounds:
            run_tasks(sweep_chunk, <void*>self, self.n_chunks, self.n_threads)
            self.round += 1
            with gil:
                PyErr_CheckSignals()
        for chunk in range(1, self.n_chunks):
            add_multiple(self.sums, 1, self.sums + chunk * self.sums_size, self.sums_size)
        if self.is_scattered:  # unsorted rows leave products below the diagonal
            fold(self.sums, self.pitch, n)
        for i in range(n):
            ones[i] = self.sums[i * self.pitch + n]
        return ones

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
            if self.is_scattered:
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
        cdef Py_ssize_t i, j, n_packed = 0 if self.blocking.layout == BY_COLUMNS else X.n_columns
        self.read_roots(start, count, roots)
        for i in range(count if n_packed else 0):
            if self.blocking.layout == SPARSE:
                clear(row, n_packed)
                row_add(row, 1, fetch(X, start + i, roots + self.work_size))
            else:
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
        cdef Py_ssize_t i, j, k, n = self.X.n_columns, pitch = self.pitch
        cdef Py_ssize_t n_tail = round_up(self.n_targets + 1, LANES)
        cdef double weight
        cdef Row row
        tail[0] = 1  # the dense end of a row: [1, y - origin], and zeros to fill a vector
        for i in range(start, start + count):
            row = fetch(self.X, i, tail + self.work_size)
            weight = 1 if self.table.weights == NULL else self.table.weights[i]
            for j in range(self.n_targets):
                tail[j + 1] = self.table.targets[j, i] - self.origin[j]
                sums[self.squares_at + j] += weight * tail[j + 1] * tail[j + 1]
            add_multiple(sums + n * pitch + n, weight, tail, n_tail)
            for k in range(row.count):
                add_multiple(
                    sums + row.columns[k] * pitch + n, weight * row.values[k], tail, n_tail
                )
            while row.count >= SPARSE_LINES:
                row = add_lines(SPARSE_LINES, sums, pitch, weight, row)
            while row.count:
                row = add_lines(1, sums, pitch, weight, row)


cdef inline Row add_lines(
    int n_lines, double* sums, Py_ssize_t pitch, double weight, Row row
) noexcept nogil:
    """Add the products of a sparse row's first entries with themselves and all later ones, and
    return the later ones. Lines that go together share their loads, and the guess at a loop's end.
    """
    cdef double* lines[SPARSE_LINES]
    cdef double factors[SPARSE_LINES]
    cdef double value
    cdef Py_ssize_t k, column
    cdef int line
    for k in range(n_lines):
        lines[k], factors[k] = sums + row.columns[k] * pitch, weight * row.values[k]
        for line in range(k + 1):
            lines[line][row.columns[k]] += factors[line] * row.values[k]
    for k in range(n_lines, row.count):
        column, value = row.columns[k], row.values[k]
        for line in range(n_lines):
            lines[line][column] += factors[line] * value
    return Row(row.values + n_lines, row.columns + n_lines, row.count - n_lines)


def gram(Table table, int n_threads):
    """Return the matrix, with the column of ones last."""
    cdef GramSweep sweep = GramSweep(table, n_threads)
    cdef Py_ssize_t i, n = table.X.n_columns
    cdef double[:, ::1] matrix = np.empty((n + 1, n + 1))
    cdef const double* offset = table.offset
    cdef const double* ones
    cdef double* line
    with nogil:
        ones = sweep.accumulate()
        for i in range(n + 1):
            line = &matrix[i, i]
            copy(line, sweep.sums + i * (sweep.pitch + 1), n + 1 - i)
            if offset != NULL and i < n:
                add_multiple(line, -offset[i], ones + i, n + 1 - i)
                add_multiple(line, -line[n - i], offset + i, n - i)
        mirror(&matrix[0, 0], n + 1, n + 1)
    return matrix.base

# The weighted Gram matrix of the columns and a column of ones: sum(weight * outer(x, x)).
#
# BLAS would need a shifted, weighted float64 copy of the data, and threads that compete with ours.

cdef enum:
    GRAM_BLOCK_BYTES = 256 * 1024  # half of a second-level cache


@cython.final
cdef class GramSweep(Sweep):
    cdef Py_ssize_t width  # the sums are a square of this size, right on and above the diagonal

    def __init__(self, Table table, int n_threads):
        Sweep.__init__(self, table, n_threads)
        self.width = self.X.n_columns + 1
        cdef Py_ssize_t rows = min(max(padded(GRAM_BLOCK_BYTES // (8 * self.width)), 96), 256)
        if self.blocking.layout != SPARSE:
            self.blocking = Blocking(BY_COLUMNS, rows, 0)
        # The work space ends in the column of ones, right before the packed columns.
        self.allocate(
            self.width * self.width, column_pitch(rows),
            1 + self.X.n_entries / (4.0 * max(self.X.n_rows, 1)),
        )

    cdef void visit(self, Block* block, double* sums, double* work) noexcept nogil:
        if block.layout == SPARSE:
            self.visit_sparse(block, sums)
            return
        cdef Py_ssize_t i, j, pitch = column_pitch(block.n_rows)
        cdef double* ones = block.scratch - pitch
        cdef Lines lines = block.lines
        clear(ones, pitch)
        for i in range(block.n_rows):
            ones[i] = 1 if self.table.weights == NULL else sqrt(self.table.weights[block.start + i])
        if self.table.weights != NULL:
            for j in range(self.X.n_columns):
                multiply(block.scratch + j * pitch, ones, block.n_rows)
        j = 0
        while j < self.width:
            lines.first, lines.count = <char*>(ones + j * pitch), min(TILE_LINES, self.width - j)
            dots(
                lines, Vectors(ones, j + lines.count, pitch),
                Vectors(sums + j, j + lines.count, self.width),
            )
            j += TILE_LINES

    cdef void visit_sparse(self, Block* block, double* sums) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef double weight
        cdef Row row, rest
        for i in range(block.start, block.start + block.n_rows):
            row = fetch(self.X, i, block.scratch)
            weight = 1 if self.table.weights == NULL else self.table.weights[i]
            sums[0] += weight
            row_add(sums + 1, weight, row)
            for k in range(row.count):
                rest = Row(row.values + k, row.columns + k, row.count - k)
                row_add(sums + (row.columns[k] + 1) * self.width + 1, weight * row.values[k], rest)

    cdef double entry(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        """Entry (i, j) for i <= j, where 0 is the column of ones."""
        cdef double value = self.sums[i * self.width + j]
        if self.blocking.layout == SPARSE and i != j:
            value += self.sums[j * self.width + i]  # from rows whose columns are not sorted
        return value


def gram(Table table, int n_threads):
    """Return the matrix, with the column of ones last."""
    cdef GramSweep sweep = GramSweep(table, n_threads)
    cdef Py_ssize_t i, j, n = table.X.n_columns
    cdef double[:, ::1] matrix = np.empty((n + 1, n + 1))
    cdef const double* offset = table.offset
    cdef double value
    with nogil:
        sweep.run()
        matrix[n, n] = sweep.entry(0, 0)
        for i in range(n):
            value = sweep.entry(0, i + 1) - (offset[i] * matrix[n, n] if offset != NULL else 0)
            matrix[i, n] = matrix[n, i] = value
            for j in range(i, n):
                value = sweep.entry(i + 1, j + 1)
                if offset != NULL:
                    value -= offset[i] * sweep.entry(0, j + 1) + offset[j] * matrix[i, n]
                matrix[i, j] = matrix[j, i] = value
    return matrix.base

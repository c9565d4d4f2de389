# Weighted sums of each column and of its squares, for means and variances.


@cython.final
cdef class MomentSweep(Sweep):
    # The sums are three vectors: weights, values and squares. For sparse data they are
    # interleaved, so that an entry touches one cache line, not three.
    cdef Py_ssize_t vector_step, column_step

    def __init__(self, Table table, int n_threads):
        Sweep.__init__(self, table, n_threads)
        self.blocking.in_place = self.blocking.layout != BY_ROWS
        cdef Py_ssize_t size = padded(self.X.n_columns + 1)
        self.vector_step = size if self.X.indptr == NULL else 1
        self.column_step = 1 if self.X.indptr == NULL else 3
        self.allocate(3 * size, 3 * padded(self.blocking.block_rows), 3)

    cdef void visit(self, Block* block, double* sums, double* weights) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(block.n_rows):
            weights[i] = 1 if self.table.weights == NULL else self.table.weights[block.start + i]
        if block.layout == SPARSE:
            self.visit_sparse(block, sums, weights)
            return
        sums[self.X.n_columns] += total(weights, block.n_rows)
        if block.layout == BY_ROWS:
            self.visit_rows(block, sums + self.vector_step, sums + 2 * self.vector_step, weights)
        else:
            self.visit_columns(block, sums + self.vector_step, sums + 2 * self.vector_step, weights)

    cdef void visit_rows(
        self, Block* block, double* first, double* second, double* weights
    ) noexcept nogil:
        """The block is packed, so its values can be squared where they lie."""
        combine(block.lines, Vectors(first, 1, 0), Vectors(weights, 1, 0))
        multiply(block.scratch, block.scratch, block.n_rows * block.lines.stride // 8)
        combine(block.lines, Vectors(second, 1, 0), Vectors(weights, 1, 0))

    cdef void visit_columns(
        self, Block* block, double* first, double* second, double* weights
    ) noexcept nogil:
        cdef double* column = weights + padded(block.n_rows)
        cdef double* weighted = column
        cdef Py_ssize_t i, j
        for j in range(self.X.n_columns):
            read_line(block, j, column)
            if self.table.weights != NULL:
                weighted = column + padded(block.n_rows)
                for i in range(block.n_rows):
                    weighted[i] = weights[i] * column[i]
            first[j] += total(weighted, block.n_rows)
            second[j] += dot(weighted, column, block.n_rows)

    cdef void visit_sparse(self, Block* block, double* sums, const double* weights) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef double* column
        cdef double weight, value
        cdef Row row
        for i in range(block.n_rows):
            row, weight = sparse_row(block, i), weights[i]
            # Added in the same order as a full column's weights, so that the two are equal.
            sums[3 * self.X.n_columns] += weight
            for k in range(row.count):
                column, value = sums + 3 * <Py_ssize_t>row.columns[k], row.values[k]
                column[0] += weight
                column[1] += weight * value
                column[2] += weight * value * value


def column_sums(Table table, int n_threads):
    """Return the total weight, and for each column the weight of the zeros that it does not store,
    and the weighted sums of its stored values and of their squares.
    """
    cdef MomentSweep sweep = MomentSweep(table, n_threads)
    cdef Py_ssize_t j, n = table.X.n_columns
    cdef double[:, ::1] sums = np.zeros((3, n))
    cdef const double* weight = sweep.sums + n * sweep.column_step
    cdef const double* column
    with nogil:
        sweep.run()
        for j in range(n):
            column = sweep.sums + j * sweep.column_step
            if table.X.indptr != NULL:
                sums[0, j] = weight[0] - column[0]
            sums[1, j], sums[2, j] = column[sweep.vector_step], column[2 * sweep.vector_step]
    return weight[0], sums.base


cpdef tuple column_moments(Table table, int n_threads):
    """Of a table in no frame: each column's mean and variance, and whether it has no gaps.

    Bad values give a variance that is not finite.
    """
    cdef Py_ssize_t j, n = table.X.n_columns
    means, variances, are_full = np.zeros(n), np.empty(n), np.empty(n, np.bool_)
    cdef double* mean = <double*>inspect(means).values
    cdef double* variance = <double*>inspect(variances).values
    cdef char* is_full = <char*>inspect(are_full).values
    if choose_origin(table, heaviest_row(table), mean):
        table.X.shift = mean
    cdef MomentSweep sweep = MomentSweep(table, n_threads)
    cdef const double* column
    cdef double weight, first, second
    with nogil:
        sweep.run()
        weight = sweep.sums[n * sweep.column_step]
        for j in range(n):
            column = sweep.sums + j * sweep.column_step
            first = column[sweep.vector_step] / weight
            second = column[2 * sweep.vector_step] / weight
            mean[j] += first
            variance[j] = second - first * first
            if -INFINITY < variance[j] < 0:
                variance[j] = 0
            is_full[j] = table.X.indptr == NULL or column[0] == weight
    table.X.shift = NULL
    return means, variances, are_full


def largest_row_norm(Table table):
    """The largest weight * (|row|**2 + 1), which limits the rate of a sample update."""
    cdef Workspace memory = Workspace()
    cdef double* staging = memory.zeros(staging_size(&table.X))
    cdef const double* offset = table.offset
    cdef double base = 1 + (dot(offset, offset, table.X.n_columns) if offset != NULL else 0)
    cdef double norm, largest = 0
    cdef Py_ssize_t i
    cdef Row row
    with nogil:
        for i in range(table.X.n_rows):
            row = fetch(&table.X, i, staging)
            norm = base + dot(row.values, row.values, row.count)
            if offset != NULL:
                norm -= 2 * row_dot(row, offset)
            largest = max(largest, norm * (1 if table.weights == NULL else table.weights[i]))
    return largest

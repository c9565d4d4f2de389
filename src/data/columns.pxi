# The two products of a block that is stored by columns and has very many of them. Its columns are
# short, and cutting them shorter still would waste memory's bandwidth. So here threads share out
# the columns, not the rows.

cdef enum:
    MANY_COLUMNS = 512
    SLICE_COLUMNS = 32  # as many as are packed at a time
    SHARED_BLOCK_BYTES = 8 * 1024 * 1024  # a last-level cache keeps it between the two products
    MAX_SHARED_ROWS = 1000
    MAX_SHARES = 64
    MIN_SHARE_WORK = 16000  # multiplications


@cython.final
cdef class ColumnShares(Workspace):
    cdef Blocking blocking
    cdef Py_ssize_t n_shares  # they depend on the shape alone, and are added in order
    cdef int n_threads
    cdef Vectors partial  # predictions from the first share's columns; the others' follow
    cdef double* scratch
    cdef Py_ssize_t thread_size
    # The product in progress.
    cdef const Block* block
    cdef Product product
    cdef Vectors by_column, by_row

    cdef prepare(self, const Matrix* X, bint in_place, Py_ssize_t n_outputs, int n_threads):
        cdef Py_ssize_t rows = shared_rows(X)
        cdef double most = min(
            <double>rows * X.n_columns * n_outputs / MIN_SHARE_WORK,
            X.n_columns // (8 * SLICE_COLUMNS),
            MAX_SHARES,
        )
        self.blocking, self.n_shares = Blocking(BY_COLUMNS, rows, in_place), count_shares(most)
        self.n_threads = min(n_threads, self.n_shares)
        self.partial = Vectors(NULL, n_outputs, column_pitch(rows))
        self.partial.first = self.zeros(self.n_shares * n_outputs * self.partial.stride)
        self.thread_size = 0 if in_place else SLICE_COLUMNS * column_pitch(rows)
        self.scratch = self.zeros(self.n_threads * self.thread_size)

    cdef void predict(self, const Block* block, Vectors w, Vectors z) noexcept nogil:
        """As `predict_block`."""
        cdef Py_ssize_t line
        self.block, self.product, self.by_column, self.partial.count = block, COMBINE, w, w.count
        run_tasks(multiply_columns, <void*>self, self.n_shares, self.n_threads)
        for line in range(self.n_shares * z.count):
            add_multiple(
                z.first + line % z.count * z.stride, 1,
                self.partial.first + line * self.partial.stride, block.n_rows,
            )

    cdef void accumulate(self, const Block* block, Vectors factors, Vectors sums) noexcept nogil:
        """As `accumulate_block`."""
        clear_padding(factors, block.n_rows)
        self.block, self.product, self.by_column, self.by_row = block, DOTS, sums, factors
        run_tasks(multiply_columns, <void*>self, self.n_shares, self.n_threads)

    cdef void multiply(self, Py_ssize_t share, int thread) noexcept nogil:
        cdef const Matrix* X = self.block.X
        cdef Py_ssize_t j = share_start(X.n_columns, share, self.n_shares)
        cdef Py_ssize_t stop = share_start(X.n_columns, share + 1, self.n_shares)
        cdef Vectors by_column = self.by_column, z = self.partial
        cdef Matrix columns = X[0]
        cdef Block part
        z.first += share * z.count * z.stride
        if self.product == COMBINE:
            clear(z.first, z.count * z.stride)
        while j < stop:
            columns.values = X.values + j * X.column_stride
            columns.shift = X.shift + j if X.shift != NULL else NULL
            columns.n_columns = min(stop - j, stop if self.blocking.in_place else SLICE_COLUMNS)
            by_column.first = self.by_column.first + j
            part = load_block(
                &columns, self.blocking, self.block.start, self.block.start + self.block.n_rows,
                self.scratch + thread * self.thread_size,
            )
            if self.product == COMBINE:
                combine(part.lines, z, by_column)
            else:
                part.lines.ahead = NOTHING  # the next block is too large to fetch
                dots(part.lines, self.by_row, by_column)
            j += columns.n_columns


cdef Py_ssize_t shared_rows(const Matrix* X) noexcept nogil:
    """The most rows in a block."""
    cdef Py_ssize_t rows = max(SHARED_BLOCK_BYTES // (X.n_columns * item_size(X)), 256)
    return X.n_rows if X.n_rows <= MAX_SHARED_ROWS else padded(min(rows, MAX_SHARED_ROWS))


cdef void multiply_columns(void* shares, Py_ssize_t share, int thread) noexcept nogil:
    (<ColumnShares>shares).multiply(share, thread)

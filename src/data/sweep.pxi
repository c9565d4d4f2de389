# One pass over a table, block by block, on several threads.
#
# Rows are cut into chunks that depend on the shape alone. Each chunk has sums of its own, and
# they are added in order, so the number of threads cannot change a bit of the result.

cdef enum:
    MAX_CHUNKS = 64
    MIN_CHUNK_WORK = 12000  # multiplications: a few times the cost of waking a thread
    MIN_COLUMN_ROWS = 192  # in a chunk; shorter pieces of stored columns are slow to read
    WORK_PER_ROW = 16  # of a loss, in multiplications


cdef class Sweep(Workspace):
    cdef Table table
    cdef const Matrix* X
    cdef Blocking blocking
    cdef Py_ssize_t strand_rows  # set by a sweep whose `visit` can take blocks of strands
    cdef Py_ssize_t n_chunks, max_chunks
    cdef int n_threads
    cdef double* sums  # `sums_size` for each chunk; after `run`, the first holds the totals
    cdef Py_ssize_t sums_size
    cdef double* scratch  # for each thread, `work_size` for `visit` and then the block's own
    cdef Py_ssize_t work_size
    cdef Py_ssize_t thread_size

    def __init__(self, Table table, int n_threads):
        self.table, self.X, self.n_threads = table, &table.X, n_threads
        self.blocking, self.max_chunks = choose_blocking(self.X), MAX_CHUNKS

    cdef allocate(self, Py_ssize_t sums_size, Py_ssize_t work_size, double work_per_entry):
        cdef double work = work_per_entry * (self.X.n_entries + WORK_PER_ROW * self.X.n_rows)
        cdef bint is_by_columns = self.blocking.layout == BY_COLUMNS
        # Sums of their own must stay small beside the data, in time and in memory.
        cdef double most = min(
            work / max(MIN_CHUNK_WORK, 4 * sums_size),
            max(2, self.X.n_entries // (32 * sums_size + 1)),
            self.X.n_rows // 8,
            max(2, self.X.n_rows // MIN_COLUMN_ROWS) if is_by_columns else MAX_CHUNKS,
            self.max_chunks,
        )
        self.n_chunks = count_shares(most)
        self.n_threads = min(self.n_threads, self.n_chunks)
        self.sums_size, self.work_size = padded(sums_size), padded(work_size)
        self.thread_size = self.work_size + padded(scratch_size(self.X, self.blocking))
        self.sums = self.zeros(self.n_chunks * self.sums_size)
        self.scratch = self.zeros(self.n_threads * self.thread_size)

    cdef void visit(self, Block* block, double* sums, double* work) noexcept nogil:
        """What each kind of sweep does with a block."""

    cdef void run(self) noexcept nogil:
        cdef Py_ssize_t chunk
        run_tasks(sweep_chunk, <void*>self, self.n_chunks, self.n_threads)
        for chunk in range(1, self.n_chunks):
            add_multiple(self.sums, 1, self.sums + chunk * self.sums_size, self.sums_size)

    cdef void run_chunk(self, Py_ssize_t chunk, int thread) noexcept nogil:
        cdef Py_ssize_t start = self.chunk_start(chunk), stop = self.chunk_start(chunk + 1)
        cdef double* sums = self.sums + chunk * self.sums_size
        cdef double* work = self.scratch + thread * self.thread_size
        cdef Py_ssize_t done = 0, gap = (stop - start) // N_STRANDS if self.strand_rows else 0
        cdef Block block
        clear(sums, self.sums_size)
        while done < gap:
            block = load_strands(self.X, start + done, min(self.strand_rows, gap - done), gap)
            self.visit(&block, sums, work)
            done += self.strand_rows
        start += N_STRANDS * gap
        while start < stop:
            block = load_block(self.X, self.blocking, start, stop, work + self.work_size)
            self.visit(&block, sums, work)
            start += block.n_rows

    cdef Py_ssize_t chunk_start(self, Py_ssize_t chunk) noexcept nogil:
        return share_start(self.X.n_rows, chunk, self.n_chunks)


cdef void sweep_chunk(void* sweep, Py_ssize_t chunk, int thread) noexcept nogil:
    (<Sweep>sweep).run_chunk(chunk, thread)


cdef class ModelSweep(Sweep):
    """A sweep that starts each block with a linear model's predictions."""

    cdef Vectors w
    cdef double* intercepts
    cdef Py_ssize_t z_stride
    cdef ColumnShares shares  # if there are any, the threads work within each product

    def __init__(self, Table table, Py_ssize_t n_outputs, int n_threads):
        Sweep.__init__(self, table, n_threads)
        cdef Py_ssize_t stride = padded(self.X.n_columns)
        self.w = Vectors(self.zeros(n_outputs * (stride + 1)), n_outputs, stride)
        self.intercepts = self.w.first + n_outputs * stride
        if self.blocking.layout == BY_ROWS and self.X.single and n_outputs > TILE_VECTORS:
            self.blocking.in_place = False  # widened once, not for each tile of outputs
        if self.blocking.layout == BY_COLUMNS and self.X.n_columns >= MANY_COLUMNS:
            self.shares = ColumnShares()
            self.shares.prepare(self.X, self.blocking.in_place, n_outputs, n_threads)
            self.blocking = Blocking(BY_COLUMNS, self.shares.blocking.block_rows, True)
            self.max_chunks = 1
        self.z_stride = column_pitch(min(self.blocking.block_rows, self.X.n_rows))

    cdef void set_model(self, const double* theta) noexcept nogil:
        cdef Py_ssize_t k, n = self.X.n_columns
        for k in range(self.w.count):
            self.set_output(k, theta + k * (n + 1), theta[k * (n + 1) + n])

    cdef void set_output(self, Py_ssize_t k, const double* w, double intercept) noexcept nogil:
        copy(self.w.first + k * self.w.stride, w, self.X.n_columns)
        self.intercepts[k] = intercept
        if self.table.offset != NULL:
            self.intercepts[k] -= dot(self.table.offset, w, self.X.n_columns)

    cdef Vectors predict(self, const Block* block, double* work) noexcept nogil:
        cdef Vectors z = Vectors(work, self.w.count, self.z_stride)
        cdef Py_ssize_t i, k
        cdef vec intercept
        for k in range(z.count):
            intercept = splat(self.intercepts[k])
            for i in range((block.n_rows + LANES - 1) // LANES):
                store(work + k * z.stride + i * LANES, intercept)
        if self.shares is None:
            predict_block(block, self.w, z)
        else:
            self.shares.predict(block, self.w, z)
        return z

    cdef void accumulate(self, const Block* block, Vectors factors, double* sums) noexcept nogil:
        """Add X' factors to `sums`, which is laid out like `w`."""
        if self.shares is None:
            accumulate_block(block, factors, Vectors(sums, factors.count, self.w.stride))
        else:
            self.shares.accumulate(block, factors, Vectors(sums, factors.count, self.w.stride))

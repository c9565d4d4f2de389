# A large dense mini-batch, pooled into one row: sum(slope_i * x_i). Its rows do not wait for each
# other, so they go in cached blocks through the batch kernels' products, and on several threads.

cdef enum:
    MIN_POOLED = 12  # rows in a batch
    MAX_POOL_CHUNKS = 8
    POOL_CHUNK_WORK = 6000
    POOL_BLOCK_ROWS = 64

# What follows the pooled row in each chunk's sums.
cdef enum:
    SLOPE_SUM = 0
    LOSS_SUM = 1
    UNWEIGHTED_SUM = 2

ctypedef struct Pool:
    Epoch batch
    double* w  # padded with zeros
    double intercept
    Py_ssize_t pitch
    Py_ssize_t block_rows
    Py_ssize_t n_chunks  # they depend on the shape alone, and are added in order
    double* chunks  # for each: the pooled row, a line of sums, and a block of rows
    Py_ssize_t chunk_size


cdef Pool open_pool(const Epoch* e) noexcept nogil:
    cdef Pool pool
    cdef Py_ssize_t work = e.batch_size * (e.X.n_columns + 2 * WORK_PER_ROW)
    cdef Py_ssize_t most = min(work // POOL_CHUNK_WORK, e.batch_size // 16, MAX_POOL_CHUNKS)
    pool.batch, pool.pitch, pool.n_chunks = e[0], padded(e.X.n_columns), 1
    while 2 * pool.n_chunks <= most:
        pool.n_chunks *= 2
    pool.block_rows = round_up(ROW_BLOCK_BYTES // (16 * pool.pitch) + 1, TILE_LINES)
    pool.block_rows = min(pool.block_rows, POOL_BLOCK_ROWS)
    pool.chunk_size = (1 + pool.block_rows) * pool.pitch + padded(3)
    pool.w, pool.chunks = e.staging, e.staging
    return pool


cdef Py_ssize_t pool_size(const Epoch* e) noexcept nogil:
    cdef Pool pool = open_pool(e)
    return pool.pitch + pool.n_chunks * pool.chunk_size


cdef double pool_batch(
    Epoch e, Model model, Py_ssize_t start, Py_ssize_t stop, Tally* tally, Row* pooled
) noexcept nogil:
    """Pool the visits from `start` to `stop`, and return the sum of their slopes."""
    cdef Pool pool = open_pool(&e)
    cdef Py_ssize_t j, chunk
    pool.batch.order, pool.batch.n_visits = e.order + start, stop - start
    pool.intercept, pool.chunks = model.intercept, pool.w + pool.pitch
    for j in range(model.n_columns):
        pool.w[j] = model.scale * model.v[j]
    run_tasks(pool_chunk, &pool, pool.n_chunks, min(e.n_threads, pool.n_chunks))
    for chunk in range(1, pool.n_chunks):
        add_multiple(pool.chunks, 1, pool.chunks + chunk * pool.chunk_size, pool.pitch + 3)
    tally.total += pool.chunks[pool.pitch + LOSS_SUM]
    tally.unweighted += pool.chunks[pool.pitch + UNWEIGHTED_SUM]
    pooled[0] = Row(pool.chunks, NULL, model.n_columns)
    return pool.chunks[pool.pitch + SLOPE_SUM]


cdef void pool_chunk(void* job, Py_ssize_t chunk, int thread) noexcept nogil:
    cdef const Pool* pool = <Pool*>job
    cdef Epoch e = pool.batch
    cdef double z[POOL_BLOCK_ROWS]
    cdef double y[POOL_BLOCK_ROWS]
    cdef double weights[POOL_BLOCK_ROWS]
    cdef double values[POOL_BLOCK_ROWS]
    cdef double* pooled = pool.chunks + chunk * pool.chunk_size
    cdef double* sums = pooled + pool.pitch
    cdef double* block = sums + padded(3)
    cdef Py_ssize_t start = e.n_visits * chunk // pool.n_chunks, k, i, lead = prefetch_lead(&e.X)
    cdef Py_ssize_t stop = e.n_visits * (chunk + 1) // pool.n_chunks, asked = start
    cdef Lines lines = Lines(<const char*>block, False, 0, e.X.n_columns, 8 * pool.pitch, 0)
    clear(pooled, pool.pitch + 3)

    while start < stop:
        lines.count = min(pool.block_rows, stop - start)
        for k in range(lines.count):
            while asked < min(start + k + lead, stop):
                prefetch_target(&e, e.order[asked])
                prefetch_row(&e.X, e.order[asked])
                asked += 1
            i = e.order[start + k]
            gather_row(&e.X, i, block + k * pool.pitch)
            z[k], y[k], weights[k] = pool.intercept, e.y[i], weight_of(&e, i)
        dots(lines, Vectors(pool.w, 1, 0), Vectors(&z[0], 1, 0))
        apply_loss(e.loss, z, y, values, lines.count)
        for k in range(lines.count):
            z[k] = weights[k] * max(min(z[k], e.max_slope), -e.max_slope)
        combine(lines, Vectors(pooled, 1, 0), Vectors(&z[0], 1, 0))
        sums[<int>SLOPE_SUM] += total(z, lines.count)
        sums[<int>LOSS_SUM] += dot(values, weights, lines.count)
        sums[<int>UNWEIGHTED_SUM] += total(values, lines.count)
        start += lines.count


cdef inline void gather_row(const Matrix* X, Py_ssize_t i, double* target) noexcept nogil:
    cdef Row row = fetch(X, i, target)
    if row.values != target:
        copy_row(row.values, row.count, target)

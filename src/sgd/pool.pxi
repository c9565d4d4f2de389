# A large dense mini-batch, pooled into one row: sum(slope_i * x_i). Its rows do not wait for each
# other, so they go in cached blocks through the batch kernels' products, and on several threads.

cdef enum:
    MIN_POOLED = 12  # rows in a batch
    MAX_POOL_CHUNKS = 8
    POOL_CHUNK_WORK = 6000
    POOL_BLOCK_ROWS = 256
    GATHERED_ROWS = 32  # memory idles while a gathered block is worked on, so they are short

# What follows the pooled row in each chunk's sums.
cdef enum:
    SLOPE_SUM = 0
    LOSS_SUM = 1
    UNWEIGHTED_SUM = 2

ctypedef struct Pool:
    Epoch batch
    Py_ssize_t n_known  # visits from the batch's start to the epoch's end
    double* w  # padded with zeros
    double intercept
    Py_ssize_t pitch
    Blocking blocking
    Py_ssize_t n_chunks  # they depend on the shape alone, and are added in order
    double* chunks  # for each: the pooled row, a line of sums, and a block of rows
    Py_ssize_t chunk_size


cdef Pool open_pool(const Epoch* e) noexcept nogil:
    cdef Pool pool
    cdef Py_ssize_t rows, work = e.batch_size * (e.X.n_columns + 2 * WORK_PER_ROW)
    cdef Py_ssize_t most = min(work // POOL_CHUNK_WORK, e.batch_size // 16, MAX_POOL_CHUNKS)
    pool.batch, pool.pitch, pool.n_chunks = e[0], padded(e.X.n_columns), 1
    while 2 * pool.n_chunks <= most:
        pool.n_chunks *= 2
    if e.is_in_order:
        pool.blocking = choose_blocking(&e.X)
        pool.blocking.block_rows = min(pool.blocking.block_rows, POOL_BLOCK_ROWS)
        pool.chunk_size = padded(scratch_size(&e.X, pool.blocking))
    else:
        rows = min(round_up(ROW_BLOCK_BYTES // (16 * pool.pitch) + 1, TILE_LINES), GATHERED_ROWS)
        pool.blocking, pool.chunk_size = Blocking(BY_ROWS, rows, False), rows * pool.pitch
    pool.chunk_size += pool.pitch + padded(3)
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
    pool.n_known = e.n_visits - start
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
    cdef Py_ssize_t k, start = e.n_visits * chunk // pool.n_chunks
    cdef Py_ssize_t stop = e.n_visits * (chunk + 1) // pool.n_chunks
    cdef Block block
    clear(pooled, pool.pitch + 3)

    while start < stop:
        if e.is_in_order:
            block = load_block(
                &e.X, pool.blocking, e.order[start], e.order[0] + stop, sums + padded(3)
            )
        else:
            block = gather_block(&e, pool, start, stop, sums + padded(3))
        for k in range(block.n_rows):
            y[k], weights[k] = e.y[e.order[start + k]], weight_of(&e, e.order[start + k])
        for k in range(round_up(block.n_rows, LANES)):
            z[k] = pool.intercept
        predict_block(&block, Vectors(pool.w, 1, 0), Vectors(&z[0], 1, 0))
        apply_loss(e.loss, z, y, values, block.n_rows)
        for k in range(block.n_rows):
            z[k] = weights[k] * max(min(z[k], e.max_slope), -e.max_slope)
        accumulate_block(&block, Vectors(&z[0], 1, 0), Vectors(pooled, 1, 0))
        sums[<int>SLOPE_SUM] += total(z, block.n_rows)
        sums[<int>LOSS_SUM] += dot(values, weights, block.n_rows)
        sums[<int>UNWEIGHTED_SUM] += total(values, block.n_rows)
        start += block.n_rows


cdef inline Block gather_block(
    const Epoch* e, const Pool* pool, Py_ssize_t start, Py_ssize_t stop, double* scratch
) noexcept nogil:
    """Copy the rows of the next visits to `scratch`, whose padding stays zero."""
    cdef Py_ssize_t k, ahead, lead = prefetch_lead(&e.X)
    cdef Block block
    cdef Row row
    block.layout, block.n_rows = BY_ROWS, min(pool.blocking.block_rows, stop - start)
    block.lines = Lines(
        <const char*>scratch, False, block.n_rows, e.X.n_columns, 8 * pool.pitch, NOTHING
    )
    for k in range(block.n_rows):
        ahead = e.order[min(start + k + lead, pool.n_known - 1)]
        prefetch_target(e, ahead)
        prefetch_row(&e.X, ahead)
        row = fetch(&e.X, e.order[start + k], scratch + k * pool.pitch)
        if row.values != scratch + k * pool.pitch:
            copy_row(row.values, row.count, scratch + k * pool.pitch)
    return block

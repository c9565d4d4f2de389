# A dense mini-batch, pooled into one row for each output: sum(weight_i * slope_i * x_i). Its rows
# do not wait for each other, so they go in cached blocks through the batch kernels' products,
# for a whole team of outputs at once, and in chunks on several threads.

cdef enum:
    POOL_BLOCK_ROWS = 256
    GATHERED_ROWS = 32  # memory idles while a gathered block is worked on, so they are short
    SUMS_ROOM = 8  # a cache line after each pooled row

# Over some rows, for one output.
ctypedef struct Sums:
    double slopes
    double losses
    double unweighted_losses

ctypedef struct Pool:
    const Epoch* epoch
    const Learner* team  # their `v` are `pitch` apart, and padded with zeros
    Py_ssize_t start  # the batch's visits
    Py_ssize_t stop
    Py_ssize_t pitch
    Blocking blocking
    # Each chunk's scratch memory holds the pooled rows with their sums, predictions, and a block.
    Py_ssize_t pooled_size
    Py_ssize_t z_stride
    Py_ssize_t chunk_size


cdef void descend_by_pools(
    const Epoch* e, Learner* team, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    """`descend_by_batches`, for each learner of a team."""
    cdef Pool pool = open_pool(e, team)
    cdef Py_ssize_t update, chunk, k
    cdef double rate, step
    cdef const Sums* sums
    cdef Row pooled
    for update in range(first, last):
        pool.start, pool.stop = batch_start(e, update), batch_start(e, update + 1)
        run_tasks(pool_chunk, &pool, e.n_chunks, min(e.n_threads, e.n_chunks))
        for chunk in range(1, e.n_chunks):
            add_multiple(e.scratch, 1, e.scratch + chunk * pool.chunk_size, pool.pooled_size)
        for k in range(e.n_learners):
            pooled = Row(e.scratch + k * (pool.pitch + SUMS_ROOM), NULL, e.X.n_columns)
            sums = <const Sums*>(pooled.values + pool.pitch)
            tally_sums(team[k].tally, sums)
            rate = rate_of(e, team + k, update)
            step = -rate / (pool.stop - pool.start)
            shrink_weights(e, team + k, rate)
            take_step(e, team + k, step, pooled, step * sums.slopes)
            finish_update(e, team + k, update, rate)


cdef Pool open_pool(const Epoch* e, const Learner* team) noexcept nogil:
    cdef Pool pool
    cdef Py_ssize_t rows, block_size
    pool.epoch, pool.team, pool.pitch = e, team, padded(e.X.n_columns)
    if pools_in_place(e):
        pool.blocking = choose_blocking(&e.X)
        pool.blocking.block_rows = min(pool.blocking.block_rows, POOL_BLOCK_ROWS)
        block_size = padded(scratch_size(&e.X, pool.blocking))
    else:
        rows = min(round_up(ROW_BLOCK_BYTES // (16 * pool.pitch) + 1, TILE_LINES), GATHERED_ROWS)
        pool.blocking, block_size = Blocking(BY_ROWS, rows, False), rows * pool.pitch
    pool.pooled_size = e.n_learners * (pool.pitch + SUMS_ROOM)
    pool.z_stride = column_pitch(pool.blocking.block_rows)
    pool.chunk_size = pool.pooled_size + e.n_learners * pool.z_stride + block_size
    return pool


cdef inline bint pools_in_place(const Epoch* e) noexcept nogil:
    return e.is_in_order and e.X.scale == NULL


cdef void pool_chunk(void* job, Py_ssize_t chunk, int thread) noexcept nogil:
    cdef const Pool* pool = <Pool*>job
    cdef const Epoch* e = pool.epoch
    cdef Py_ssize_t k, size = pool.stop - pool.start
    cdef Py_ssize_t start = pool.start + share_start(size, chunk, e.n_chunks)
    cdef Py_ssize_t stop = pool.start + min(share_start(size, chunk + 1, e.n_chunks), size)
    cdef Vectors v = Vectors(pool.team.model.v, e.n_learners, pool.pitch)
    cdef double* scratch = e.scratch + chunk * pool.chunk_size
    cdef Vectors pooled = Vectors(scratch, v.count, v.stride + SUMS_ROOM)
    cdef Vectors z = Vectors(scratch + pool.pooled_size, v.count, pool.z_stride)
    cdef Block block
    clear(pooled.first, pool.pooled_size)
    while start < stop:
        block = next_block(pool, start, stop, z.first + z.count * z.stride)
        for k in range(z.count):
            clear(z.first + k * z.stride, padded(block.n_rows))
        predict_block(&block, v, z)
        for k in range(z.count):
            weigh_slopes(
                e, pool.team + k, start, block.n_rows, z.first + k * z.stride,
                <Sums*>(pooled.first + k * pooled.stride + pool.pitch),
            )
        accumulate_block(&block, z, pooled)
        start += block.n_rows


cdef void weigh_slopes(
    const Epoch* e, const Learner* learner, Py_ssize_t start, Py_ssize_t count, double* z,
    Sums* sums,
) noexcept nogil:
    """Turn the products x . v of some visits into weighted slopes, and add to the sums."""
    cdef double gathered[POOL_BLOCK_ROWS]
    cdef double weights[POOL_BLOCK_ROWS]
    cdef double values[POOL_BLOCK_ROWS]
    cdef const double* y = gather_values(e, learner.y, start, count, gathered)
    cdef Learner own = learner[0]  # no store can change this one, so the loops vectorise
    cdef double limit = e.max_slope
    cdef Py_ssize_t i
    for i in range(count):
        z[i], weights[i] = own.model.scale * z[i] + own.model.intercept, class_weight(&own, y[i])
    apply_loss(e.loss, z, y, values, count)
    if e.weights != NULL:
        multiply(weights, gather_values(e, e.weights, start, count, gathered), count)
    for i in range(count):
        z[i] = weights[i] * max(min(z[i], limit), -limit)
    sums.slopes += total(z, count)
    sums.losses += dot(values, weights, count)
    sums.unweighted_losses += total(values, count)


cdef inline void tally_sums(Tally* tally, const Sums* sums) noexcept nogil:
    tally.total += sums.losses
    tally.unweighted += sums.unweighted_losses


cdef inline const double* gather_values(
    const Epoch* e, const double* values, Py_ssize_t start, Py_ssize_t count, double* scratch
) noexcept nogil:
    """Of a value for each row, those of some visits."""
    cdef Py_ssize_t i
    if e.is_in_order:
        return values + e.order[start]
    for i in range(count):
        scratch[i] = values[e.order[start + i]]
    return scratch


cdef inline Block next_block(
    const Pool* pool, Py_ssize_t start, Py_ssize_t stop, double* scratch
) noexcept nogil:
    """The rows of the next visits: where they lie, or in `scratch`."""
    cdef Epoch e = pool.epoch[0]
    cdef Py_ssize_t i = e.order[start], k, ahead
    cdef Block block
    cdef Row row
    if pools_in_place(&e):
        return load_block(&pool.epoch.X, pool.blocking, i, i + stop - start, scratch)
    block.layout, block.n_rows = BY_ROWS, min(pool.blocking.block_rows, stop - start)
    block.lines = Lines(
        <const char*>scratch, False, block.n_rows, e.X.n_columns, 8 * pool.pitch, NOTHING
    )
    for i in range(block.n_rows):
        ahead = visited(&e, start + i + e.lead)
        for k in range(e.n_learners):
            prefetch_target(&e, pool.team[k].y, ahead)
        prefetch_row(&e.X, ahead)
        row = fetch(&e.X, e.order[start + i], scratch + i * pool.pitch)
        if row.values != scratch + i * pool.pitch:
            copy_row(row.values, row.count, scratch + i * pool.pitch)
    return block

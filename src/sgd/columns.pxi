# Mini-batches of consecutive rows in data with very many columns, stored by columns. Threads share
# out the columns, and each adds the steps straight to its own weights, which never leave its cache.


cdef void descend_by_columns(
    const Epoch* e, Learner* team, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    """`descend_by_batches`, for each learner of a team with no extras."""
    cdef Vectors v = Vectors(team.model.v, e.n_learners, padded(e.X.n_columns))
    cdef Vectors z = Vectors(e.scratch, e.n_learners, column_pitch(e.batch_size))
    cdef Blocking blocking = Blocking(BY_COLUMNS, e.batch_size, True)  # shares pack their own
    cdef Py_ssize_t update, i, k
    cdef Block batch
    for update in range(first, last):
        i = e.order[batch_start(e, update)]
        batch = load_block(&e.X, blocking, i, e.order[e.n_visits - 1] + 1, NULL)
        clear(z.first, z.count * z.stride)
        (<ColumnShares>e.shares).predict(&batch, v, z)
        for k in range(e.n_learners):
            find_steps(e, team + k, update, z.first + k * z.stride, batch.n_rows)
        (<ColumnShares>e.shares).accumulate(&batch, z, v)


cdef inline void find_steps(
    const Epoch* e, Learner* learner, Py_ssize_t update, double* z, Py_ssize_t size
) noexcept nogil:
    """Turn the products x . v into the multiples of x to add to v. Do the rest of the update."""
    cdef double rate = rate_of(e, learner, update), step = -rate / size
    cdef Py_ssize_t i = 0, start = batch_start(e, update)
    cdef Sums sums = Sums(0, 0, 0)
    while i < size:
        weigh_slopes(e, learner, start + i, min(size - i, POOL_BLOCK_ROWS), z + i, &sums)
        i += POOL_BLOCK_ROWS
    tally_sums(learner.tally, &sums)
    shrink_weights(e, learner, rate)
    learner.model.intercept += step * sums.slopes if e.fit_intercept else 0.0
    step /= learner.model.scale
    for i in range(size):
        z[i] *= step

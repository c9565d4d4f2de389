# Which form of the loop an epoch takes, and how its work is shared out. Neither depends on the
# number of threads, so that cannot change a bit of the result.

cdef enum:
    MIN_POOLED = 8  # rows of a batch times outputs
    MIN_GATHERED = 24  # the same, if the pool must copy its rows
    MAX_POOL_CHUNKS = 8
    MAX_TEAM = 12
    TEAM_WEIGHTS = 24 * 1024  # with as many pooled, they fit a second-level cache


cdef Route choose_route(
    const Epoch* e, Py_ssize_t n_outputs, bint has_offset, bint has_extras, bint is_aggressive
) noexcept nogil:
    cdef bint is_dense = e.X.indptr == NULL and not has_offset
    cdef bint shrinks_evenly = e.X.scale == NULL or e.ridge == 0
    cdef Py_ssize_t least = MIN_POOLED if pools_in_place(e) else MIN_GATHERED
    if is_staged(&e.X):  # the textbook loop would copy each row twice
        least = 0
    cdef bint is_large = e.batch_size >= TILE_LINES and e.batch_size * n_outputs >= least
    if e.batch_size == 1:
        return GROUPS if is_dense and shrinks_evenly and not has_extras else ROWS
    if not is_dense or not is_large or is_aggressive:
        return BATCHES
    if pools_in_place(e) and n_outputs <= MAX_TEAM and not has_extras and has_short_columns(e):
        return COLUMNS
    return POOLS


cdef inline bint has_short_columns(const Epoch* e) noexcept nogil:
    """Whether a batch is a block that `ColumnShares` is made for."""
    return (
        choose_blocking(&e.X).layout == BY_COLUMNS and e.X.n_columns >= MANY_COLUMNS
        and e.batch_size <= shared_rows(&e.X)
    )


cdef Py_ssize_t count_chunks(const Epoch* e) noexcept nogil:
    """How many threads can share the rows of a batch. Each chunk costs a few sweeps of w."""
    if e.route != POOLS:
        return 1
    return count_shares(
        min(
            e.batch_size * (e.X.n_columns + WORK_PER_ROW) // MIN_CHUNK_WORK,
            2 if 16 <= e.batch_size < 256 else e.batch_size // 128,
            MAX_POOL_CHUNKS,
        )
    )


cdef Py_ssize_t count_teams(const Epoch* e, Py_ssize_t n_outputs) noexcept nogil:
    """One team reads each row only once. But if nothing else keeps threads busy, teams must."""
    cdef Py_ssize_t size = min(max(TEAM_WEIGHTS // e.X.n_columns, 4), MAX_TEAM)
    if n_outputs == 1 or e.route == COLUMNS or (n_outputs <= size and count_chunks(e) > 1):
        return 1
    return round_up((n_outputs + size - 1) // size, 2) if e.route == POOLS else n_outputs


cdef Py_ssize_t route_scratch_size(const Epoch* e) noexcept nogil:
    if e.route == POOLS:
        return e.n_chunks * open_pool(e, NULL).chunk_size
    if e.route == COLUMNS:
        return e.n_learners * column_pitch(e.batch_size)
    if e.route == GROUPS:
        return GROUP * e.staging_size
    return e.staging_size + padded(e.batch_size)


cdef void descend(const Epoch* e, Learner* team, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    """Make the updates from `first` to `last`."""
    cdef Py_ssize_t ungrouped = last - (last - first) % GROUP
    if e.route == POOLS:
        descend_by_pools(e, team, first, last)
    elif e.route == COLUMNS:
        descend_by_columns(e, team, first, last)
    elif e.route == BATCHES and is_plain(e, team):
        team[0] = after_plain_batches(e[0], team[0], first, last)
    elif e.route == BATCHES:
        team[0] = after_batches(e[0], team[0], first, last)
    elif e.route == ROWS and is_plain(e, team):
        team[0] = after_plain_rows(e[0], team[0], first, last)
    elif e.route == ROWS:
        team[0] = after_rows(e[0], team[0], first, last)
    else:
        if is_plain(e, team):
            team[0] = after_plain_groups(e[0], team[0], first, ungrouped)
        else:
            team[0] = after_groups(e[0], team[0], first, ungrouped)
        team[0] = after_rows(e[0], team[0], ungrouped, last)


# Each function below compiles a loop anew, on copies that can stay in registers. Assigning to a
# field the value that it has already makes it a constant, and takes its tests out of the loop.

cdef Learner after_batches(
    Epoch e, Learner learner, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    descend_by_batches(&e, &learner, first, last)
    return learner


cdef Learner after_plain_batches(
    Epoch e, Learner learner, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    assume_plain(&e, &learner)
    e.follows_norms = False
    if e.X.indptr == NULL:
        descend_by_batches(&e, &learner, first, last)
    else:
        descend_by_batches(&e, &learner, first, last)
    return learner


cdef Learner after_rows(Epoch e, Learner learner, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    descend_by_rows(&e, &learner, first, last)
    return learner


cdef Learner after_plain_rows(
    Epoch e, Learner learner, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    assume_plain(&e, &learner)
    if e.X.indptr != NULL:  # always, since plain dense rows go in groups
        descend_by_rows(&e, &learner, first, last)
    return learner


cdef Learner after_groups(
    Epoch e, Learner learner, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    e.X.indptr, learner.extras, learner.model.offset = NULL, NULL, NULL
    descend_by_groups(&e, &learner, first, last)
    return learner


cdef Learner after_plain_groups(
    Epoch e, Learner learner, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    assume_plain(&e, &learner)
    e.X.indptr = NULL
    if e.loss.kind == SQUARED:
        descend_by_groups(&e, &learner, first, last)
    else:
        descend_by_groups(&e, &learner, first, last)
    return learner


cdef inline bint is_plain(const Epoch* e, const Learner* learner) noexcept nogil:
    """Whether rows are used as they lie, in the textbook's rule."""
    return not is_staged(&e.X) and learner.model.offset == NULL and learner.extras == NULL


cdef inline void assume_plain(Epoch* e, Learner* learner) noexcept nogil:
    e.X.single, e.X.wide, e.X.column_stride = False, False, 8
    e.X.shift, e.X.scale, learner.model.offset, learner.extras = NULL, NULL, NULL, NULL

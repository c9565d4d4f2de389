# Dense rows, four at a time. The textbook loop sweeps w twice a row, and each sweep waits for
# the last. But x . (w + step * earlier) = x . w + step * (x . earlier). So one sweep can prepare
# the predictions of four rows, and one more can apply their four updates, with the same result.

cdef enum:
    GROUP = 4

# Until the group is closed, the true weights are the model's plus step * row for its rows so far.
ctypedef struct Group:
    const double* rows[GROUP]
    double products[GROUP]  # of each row with v
    double overlaps[GROUP][GROUP]  # of each row with the earlier ones
    double steps[GROUP]
    double scale  # the model's when the products were taken, times the shrinking since
    double intercept  # before the latest step
    const char* upcoming[GROUP]  # rows to prefetch during the sweeps

# Of a group's rows a, b, c and d, lane by lane. Named, since an array would not stay in registers.
ctypedef struct Products:
    vec av, bv, cv, dv, ba, ca, da, cb, db, dc

cdef double[8] FIRST_LANE = [1, 0, 0, 0, 0, 0, 0, 0]


cdef inline void descend_by_groups(
    const Epoch* e, Learner* learner, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    """`descend_by_rows`, for a multiple of GROUP updates with no extras."""
    cdef Group group
    while first < last:
        open_group(e, learner, &group, first)
        # Spelt out, so that the group lives in registers.
        update_in_group(e, learner, &group, first, 0)
        update_in_group(e, learner, &group, first, 1)
        update_in_group(e, learner, &group, first, 2)
        update_in_group(e, learner, &group, first, 3)
        close_group(e, &learner.model, &group)
        first += GROUP


cdef inline void open_group(
    const Epoch* e, const Learner* learner, Group* group, Py_ssize_t first
) noexcept nogil:
    cdef Py_ssize_t k, i
    for k in range(GROUP):
        i = visited(e, first + k + e.lead)
        group.upcoming[k] = e.X.values + i * e.X.row_stride
        prefetch_target(e, learner.y, i)
        group.rows[k] = fetch(&e.X, e.order[first + k], e.scratch + k * e.staging_size).values
    group.scale, group.intercept = learner.model.scale, learner.model.intercept
    take_products(e, &learner.model, group)


cdef inline void update_in_group(
    const Epoch* e, Learner* learner, Group* group, Py_ssize_t first, int k
) noexcept nogil:
    cdef double rate = rate_of(e, learner, first + k), moves_intercept = e.fit_intercept
    cdef double z = group.scale * group.products[k] + group.intercept
    cdef Row row = Row(group.rows[k], NULL, e.X.n_columns)
    cdef int j
    for j in range(k):  # the latest step, which the row waits for, enters through one product
        z += group.steps[j] * (group.overlaps[k][j] + (moves_intercept if j == k - 1 else -0.0))
    group.steps[k] = row_step(e, learner, e.order[first + k], row, z, rate)
    if e.ridge != 0:
        shrink_weights(e, learner, rate)
        group.scale *= 1 - shrinkage(e, rate)
        for j in range(k):
            group.steps[j] *= 1 - shrinkage(e, rate)
    group.intercept = learner.model.intercept
    learner.model.intercept += moves_intercept * group.steps[k]


cdef inline void close_group(const Epoch* e, Model* model, const Group* group) noexcept nogil:
    """Apply the group's steps. This prefetches two of the upcoming rows."""
    cdef const double* x[GROUP]
    cdef double factors[GROUP]
    cdef double* v = model.v
    cdef Py_ssize_t j = 0
    cdef int k
    for k in range(GROUP):
        x[k], factors[k] = group.rows[k], group.steps[k] * (1 / model.scale)
    while j + LANES <= model.n_columns:
        prefetch_pair(e, group, 2, j)
        store(
            v + j,
            load(v + j) + factors[0] * load(x[0] + j) + factors[1] * load(x[1] + j)
            + factors[2] * load(x[2] + j) + factors[3] * load(x[3] + j),
        )
        j += LANES
    prefetch_ends(e, group, 2, j)
    while j < model.n_columns:
        for k in range(GROUP):
            v[j] += factors[k] * x[k][j]
        j += 1


cdef inline void take_products(const Epoch* e, const Model* model, Group* group) noexcept nogil:
    """Of the rows with v and with each other. This prefetches the other two upcoming rows."""
    cdef vec zero = splat(0), one = load(&FIRST_LANE[0])
    cdef Products sums = Products(zero, zero, zero, zero, zero, zero, zero, zero, zero, zero)
    cdef const double** x = group.rows
    cdef Py_ssize_t j = 0
    while j + LANES <= model.n_columns:
        prefetch_pair(e, group, 0, j)
        add_lanes(
            &sums, load(x[0] + j), load(x[1] + j), load(x[2] + j), load(x[3] + j), load(model.v + j)
        )
        j += LANES
    prefetch_ends(e, group, 0, j)
    while j < model.n_columns:
        add_lanes(
            &sums, one * x[0][j], one * x[1][j], one * x[2][j], one * x[3][j], splat(model.v[j])
        )
        j += 1
    group.products[0], group.products[1] = sum_lanes(sums.av), sum_lanes(sums.bv)
    group.products[2], group.products[3] = sum_lanes(sums.cv), sum_lanes(sums.dv)
    group.overlaps[1][0], group.overlaps[2][0] = sum_lanes(sums.ba), sum_lanes(sums.ca)
    group.overlaps[2][1], group.overlaps[3][0] = sum_lanes(sums.cb), sum_lanes(sums.da)
    group.overlaps[3][1], group.overlaps[3][2] = sum_lanes(sums.db), sum_lanes(sums.dc)


cdef inline void add_lanes(Products* sums, vec a, vec b, vec c, vec d, vec v) noexcept nogil:
    sums.av, sums.bv = sums.av + a * v, sums.bv + b * v
    sums.cv, sums.dv = sums.cv + c * v, sums.dv + d * v
    sums.ba, sums.ca, sums.da = sums.ba + b * a, sums.ca + c * a, sums.da + d * a
    sums.cb, sums.db, sums.dc = sums.cb + c * b, sums.db + d * b, sums.dc + d * c


cdef inline void prefetch_pair(
    const Epoch* e, const Group* group, int k, Py_ssize_t column
) noexcept nogil:
    prefetch(group.upcoming[k], item_size(&e.X) * column)
    prefetch(group.upcoming[k + 1], item_size(&e.X) * column)


cdef inline void prefetch_ends(
    const Epoch* e, const Group* group, int k, Py_ssize_t column
) noexcept nogil:
    """What follows the last whole vector may lie in two more cache lines."""
    prefetch_pair(e, group, k, column)
    prefetch_pair(e, group, k, e.X.n_columns - 1)

# Dense updates, applied late. The textbook loop sweeps w twice a row, and each sweep waits for
# the last. But x . (w + step * earlier) = x . w + step * (x . earlier). So one sweep can prepare
# the predictions of four rows, and one more can apply their four updates, with the same result.

cdef enum:
    GROUP = 4

ctypedef struct Group:
    const double* rows[GROUP]
    const char* upcoming[GROUP]  # rows to prefetch during the sweeps
    Py_ssize_t item_size  # of those
    double products[GROUP]  # of each row with v
    double overlaps[GROUP][GROUP]  # [k][lag] is rows[k] . rows[k - 1 - lag]

# Of a group's rows a, b, c and d, lane by lane. Named, since an array would not stay in registers.
ctypedef struct Products:
    vec av, bv, cv, dv, ba, ca, da, cb, db, dc

cdef double[8] FIRST_LANE = [1, 0, 0, 0, 0, 0, 0, 0]

# The true weights are the model's, plus step * row for the group's rows so far.
ctypedef struct Backlog:
    double steps[GROUP]  # the latest first
    double scale  # what the model's has become since the group's products were taken
    double intercept  # before the latest step
    double intercept_share  # 1 if steps move the intercept, else 0


cdef inline Backlog open_backlog(
    Group* group, const Model* model, bint fit_intercept
) noexcept nogil:
    cdef Backlog backlog
    cdef int k
    memset(group, 0, sizeof(Group))
    for k in range(GROUP):
        group.rows[k], backlog.steps[k] = model.v, 0  # any finite row will do for no step
    backlog.scale, backlog.intercept, backlog.intercept_share = 1, 0, fit_intercept
    return backlog


cdef inline double backlog_predict(
    const Backlog* backlog, const Group* group, Py_ssize_t k
) noexcept nogil:
    cdef double z = backlog.scale * group.products[k] + backlog.intercept
    z += backlog.steps[2] * group.overlaps[k][2] + backlog.steps[1] * group.overlaps[k][1]
    return z + backlog.steps[0] * (group.overlaps[k][0] + backlog.intercept_share)


cdef inline void backlog_add(
    Backlog* backlog, Model* model, double shrink, double step
) noexcept nogil:
    """w = shrink * w + step * row, where the model has already been shrunk."""
    cdef int lag
    for lag in range(GROUP - 1, 0, -1):
        backlog.steps[lag] = shrink * backlog.steps[lag - 1]
    backlog.steps[0], backlog.intercept = step, model.intercept
    backlog.scale *= shrink
    model.intercept += backlog.intercept_share * step


cdef inline void drain(Backlog* backlog, const Group* group, Model* model) noexcept nogil:
    """Apply the group's updates, and prefetch half of the upcoming rows."""
    cdef const double* x[GROUP]
    cdef double factors[GROUP]
    cdef double* v = model.v
    cdef Py_ssize_t j = 0
    cdef int k
    for k in range(GROUP):
        x[k], factors[k] = group.rows[k], backlog.steps[GROUP - 1 - k] * (1 / model.scale)
        backlog.steps[GROUP - 1 - k] = 0
    backlog.scale, backlog.intercept = model.scale, model.intercept
    while j + LANES <= model.n_columns:
        prefetch_lanes(group, 0, j)
        store(
            v + j,
            load(v + j) + factors[0] * load(x[0] + j) + factors[1] * load(x[1] + j)
            + factors[2] * load(x[2] + j) + factors[3] * load(x[3] + j),
        )
        j += LANES
    while j < model.n_columns:
        for k in range(GROUP):
            v[j] += factors[k] * x[k][j]
        j += 1


cdef inline void take_products(Group* group, const Model* model) noexcept nogil:
    """Of the rows with v and with each other. This prefetches the other upcoming rows."""
    cdef vec zero = splat(0), one = load(&FIRST_LANE[0])
    cdef Products sums = Products(zero, zero, zero, zero, zero, zero, zero, zero, zero, zero)
    cdef const double** x = group.rows
    cdef Py_ssize_t j = 0
    cdef int k
    while j + LANES <= model.n_columns:
        prefetch_lanes(group, 2, j)
        add_lanes(
            &sums, load(x[0] + j), load(x[1] + j), load(x[2] + j), load(x[3] + j), load(model.v + j)
        )
        j += LANES
    for k in range(GROUP):
        prefetch(group.upcoming[k], group.item_size * j)
        prefetch(group.upcoming[k], group.item_size * model.n_columns - 1)
    while j < model.n_columns:
        add_lanes(
            &sums, one * x[0][j], one * x[1][j], one * x[2][j], one * x[3][j], splat(model.v[j])
        )
        j += 1
    group.products[0], group.products[1] = sum_lanes(sums.av), sum_lanes(sums.bv)
    group.products[2], group.products[3] = sum_lanes(sums.cv), sum_lanes(sums.dv)
    group.overlaps[1][0], group.overlaps[2][0] = sum_lanes(sums.ba), sum_lanes(sums.cb)
    group.overlaps[2][1], group.overlaps[3][0] = sum_lanes(sums.ca), sum_lanes(sums.dc)
    group.overlaps[3][1], group.overlaps[3][2] = sum_lanes(sums.db), sum_lanes(sums.da)


cdef inline void add_lanes(Products* sums, vec a, vec b, vec c, vec d, vec v) noexcept nogil:
    sums.av, sums.bv = sums.av + a * v, sums.bv + b * v
    sums.cv, sums.dv = sums.cv + c * v, sums.dv + d * v
    sums.ba, sums.ca, sums.da = sums.ba + b * a, sums.ca + c * a, sums.da + d * a
    sums.cb, sums.db, sums.dc = sums.cb + c * b, sums.db + d * b, sums.dc + d * c


cdef inline void prefetch_lanes(const Group* group, int first, Py_ssize_t j) noexcept nogil:
    prefetch(group.upcoming[first], group.item_size * j)
    prefetch(group.upcoming[first + 1], group.item_size * j)

# Dense updates, applied late. The textbook loop sweeps w twice a row, and each sweep waits for
# the last. But x . (w + step * previous) = x . w + step * (x . previous), so the sweep for a row
# need not wait for the previous row's slope, and it can apply the update before that on its way.

# The true weights are the model's, plus step * row for each of these two.
ctypedef struct Backlog:
    const double* older
    double older_step
    const double* newer
    double newer_step
    double intercept_share  # 1 if steps move the intercept, else 0

# Of a row, lane by lane.
ctypedef struct Products:
    vec with_model
    vec with_newer


cdef inline Backlog open_backlog(const Model* model, bint fit_intercept) noexcept nogil:
    return Backlog(model.v, 0, model.v, 0, fit_intercept)  # any finite row will do for no step


cdef inline double backlog_predict(
    Backlog* backlog, Model* model, const double* x, const char* upcoming, int item_size
) noexcept nogil:
    """Predict for `x` and apply the older update, while prefetching the row `upcoming`."""
    cdef double* v = model.v
    cdef double factor = backlog.older_step * (1 / model.scale)
    cdef double product = 0, overlap = backlog.intercept_share
    cdef Products even = Products(splat(0), splat(0)), odd = even  # so that neither sum waits
    cdef Py_ssize_t j = 0
    while j + 2 * LANES <= model.n_columns:
        prefetch(upcoming, item_size * j)
        if item_size * 2 * LANES > CACHE_LINE:
            prefetch(upcoming, item_size * j + CACHE_LINE)
        sweep_lanes(&even, backlog, v, factor, x, j)
        sweep_lanes(&odd, backlog, v, factor, x, j + LANES)
        j += 2 * LANES
    prefetch(upcoming, item_size * j)
    prefetch(upcoming, item_size * model.n_columns - 1)
    if j + LANES <= model.n_columns:
        sweep_lanes(&even, backlog, v, factor, x, j)
        j += LANES
    while j < model.n_columns:
        v[j] += factor * backlog.older[j]
        product += v[j] * x[j]
        overlap += backlog.newer[j] * x[j]
        j += 1
    product = model.scale * product + model.intercept
    product += model.scale * sum_lanes(even.with_model + odd.with_model)
    return product + backlog.newer_step * (overlap + sum_lanes(even.with_newer + odd.with_newer))


cdef inline void sweep_lanes(
    Products* sums, const Backlog* backlog, double* v, double factor, const double* x, Py_ssize_t j
) noexcept nogil:
    cdef vec values = load(x + j), moved = load(v + j) + factor * load(backlog.older + j)
    sums.with_model += values * moved
    sums.with_newer += values * load(backlog.newer + j)
    store(v + j, moved)


cdef inline void backlog_add(
    Backlog* backlog, Model* model, double shrink, double step, const double* x
) noexcept nogil:
    """Follow a prediction and a shrinking of the model by `shrink` with w += step * x."""
    model.intercept += backlog.intercept_share * backlog.newer_step
    backlog.older, backlog.older_step = backlog.newer, shrink * backlog.newer_step
    backlog.newer, backlog.newer_step = x, step


cdef inline void drain(Backlog* backlog, Model* model) noexcept nogil:
    model_add(model, backlog.older_step, Row(backlog.older, NULL, model.n_columns))
    model_add(model, backlog.newer_step, Row(backlog.newer, NULL, model.n_columns))
    model.intercept += backlog.intercept_share * backlog.newer_step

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


cdef inline Backlog open_backlog(const Model* model, bint fit_intercept) noexcept nogil:
    return Backlog(model.v, 0, model.v, 0, fit_intercept)  # any finite row will do for no step


cdef inline double backlog_predict(
    Backlog* backlog, Model* model, const double* x, const char* upcoming
) noexcept nogil:
    """Predict for `x` and apply the older update, while prefetching the row `upcoming`."""
    cdef double* v = model.v
    cdef double factor = backlog.older_step * (1 / model.scale), product = 0, overlap = 0
    cdef vec products = splat(0), overlaps = splat(0), moved
    cdef Py_ssize_t j = 0
    while j + LANES <= model.n_columns:
        prefetch(upcoming, 8 * j)
        moved = load(v + j) + factor * load(backlog.older + j)
        products += moved * load(x + j)
        overlaps += load(backlog.newer + j) * load(x + j)
        store(v + j, moved)
        j += LANES
    prefetch(upcoming, 8 * j)
    prefetch(upcoming, 8 * model.n_columns - 1)
    while j < model.n_columns:
        v[j] += factor * backlog.older[j]
        product += v[j] * x[j]
        overlap += backlog.newer[j] * x[j]
        j += 1
    product = model.scale * (sum_lanes(products) + product) + model.intercept
    overlap = sum_lanes(overlaps) + (overlap + backlog.intercept_share)
    return product + backlog.newer_step * overlap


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

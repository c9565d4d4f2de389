# What the loop in descent.pxi is given, and how it reads ahead of its visits to rows.

# One output's pass over some rows.
ctypedef struct Epoch:
    Matrix X
    const double* y
    const double* weights
    double positive_weight  # a factor on the weights of rows with y > 0
    double other_weight
    const Py_ssize_t* order
    Py_ssize_t n_visits
    Py_ssize_t batch_size
    const double* rates
    Py_ssize_t rates_step  # 0 if one rate serves all updates
    double pace  # a factor on the rates
    Loss loss
    double max_slope
    double ridge
    double max_shrinkage
    double lasso
    bint fit_intercept
    bint defers  # whether updates go through a backlog
    bint pools  # whether mini-batches go through a pool
    int n_threads  # for that
    bint is_in_order  # whether a pool can take rows where they lie
    bint follows_norms
    Extras* extras
    double* steps  # of a mini-batch
    double* staging  # for a group of rows, or a pool
    Py_ssize_t staging_size


cdef inline double weight_of(const Epoch* e, Py_ssize_t i) noexcept nogil:
    cdef double factor = e.other_weight
    if e.positive_weight != factor:  # on y itself, a branch could not be predicted
        factor = (e.y[i] > 0) * e.positive_weight + (e.y[i] <= 0) * factor
    return factor if e.weights == NULL else factor * e.weights[i]


cdef inline Py_ssize_t visited(const Epoch* e, Py_ssize_t visit) noexcept nogil:
    """The row of a visit. Past the end, any row will do."""
    return e.order[min(visit, e.n_visits - 1)]


cdef inline void prefetch_target(const Epoch* e, Py_ssize_t i) noexcept nogil:
    prefetch(e.y, 8 * i)
    if e.weights != NULL:
        prefetch(e.weights, 8 * i)


cdef inline void prefetch_visits(
    const Epoch* e, const Model* model, Py_ssize_t visit, Py_ssize_t lead
) noexcept nogil:
    cdef Py_ssize_t far = visited(e, visit + 2 * lead)
    prefetch_target(e, far)
    if e.X.indptr != NULL:  # three stages: where a row starts, the row, and the weights it names
        prefetch(e.X.indptr, far * (8 if e.X.wide else 4))
        if model.n_columns > CACHED_WEIGHTS:
            prefetch_weights(&e.X, visited(e, visit + 2), model.v)
    prefetch_row(&e.X, visited(e, visit + lead))


cdef inline void next_group(
    const Epoch* e, Group* group, Backlog* backlog, Model* model, Py_ssize_t first, Py_ssize_t lead
) noexcept nogil:
    """Apply the backlog, and prepare the group of visits from `first`, which may be below 0."""
    cdef Py_ssize_t k, i
    group.item_size = item_size(&e.X)
    for k in range(GROUP):
        i = visited(e, first + k + lead)
        group.upcoming[k] = e.X.values + i * e.X.row_stride
        prefetch_target(e, i)
    drain(backlog, group, model)
    for k in range(GROUP):
        i = e.order[max(first + k, 0)]
        group.rows[k] = fetch(&e.X, i, e.staging + k * e.staging_size).values
    take_products(group, model)

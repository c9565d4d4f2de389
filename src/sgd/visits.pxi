# What the loops in descent.pxi are given, and how they read ahead of their visits to rows.

# The forms of the loop, which all take the same steps. routes.pxi chooses one.
ctypedef enum Route:
    ROWS
    BATCHES
    GROUPS
    POOLS
    COLUMNS

# A pass over some rows, and the rule that every output follows.
ctypedef struct Epoch:
    Matrix X
    const double* weights
    const Py_ssize_t* order  # the row of each visit
    Py_ssize_t n_visits
    Py_ssize_t batch_size
    Py_ssize_t n_updates
    bint is_in_order  # whether each visit is to the row after the last

    const double* rates
    Py_ssize_t rates_step  # 0 if one rate serves all updates
    Loss loss
    double max_slope
    double ridge
    double max_shrinkage
    double lasso
    bint fit_intercept
    bint follows_norms

    Route route
    Py_ssize_t n_learners  # in the team that goes through the rows together
    Py_ssize_t n_chunks  # of a pool's rows
    void* shares  # the ColumnShares of that route
    int n_threads  # for this team
    Py_ssize_t lead  # how many visits ahead rows are prefetched
    double* scratch  # the route's own
    Py_ssize_t staging_size

# One output on its way through an epoch.
ctypedef struct Learner:
    Py_ssize_t output
    Model model
    const double* y
    double positive_weight  # a factor on the weights of rows with y > 0
    double other_weight
    double pace  # a factor on the rates
    Extras* extras
    Tally* tally
    Norms norms  # of w, if the epoch follows them
    Norms norms_met  # their sum over the updates


cdef inline double rate_of(
    const Epoch* e, const Learner* learner, Py_ssize_t update
) noexcept nogil:
    return learner.pace * e.rates[update * e.rates_step]


cdef inline Py_ssize_t batch_start(const Epoch* e, Py_ssize_t update) noexcept nogil:
    """The first visit of an update."""
    return min(update * e.batch_size, e.n_visits)


cdef inline double class_weight(const Learner* learner, double y) noexcept nogil:
    if learner.positive_weight == learner.other_weight:
        return learner.other_weight
    # A branch on y could not be predicted.
    return (y > 0) * learner.positive_weight + (y <= 0) * learner.other_weight


cdef inline Py_ssize_t visited(const Epoch* e, Py_ssize_t visit) noexcept nogil:
    """The row of a visit. Past the end, any row will do."""
    return e.order[min(visit, e.n_visits - 1)]


cdef inline void prefetch_target(const Epoch* e, const double* y, Py_ssize_t i) noexcept nogil:
    prefetch(y, 8 * i)
    if e.weights != NULL:
        prefetch(e.weights, 8 * i)


cdef inline void prefetch_visits(
    const Epoch* e, const Learner* learner, Py_ssize_t visit
) noexcept nogil:
    cdef Py_ssize_t far = visited(e, visit + 2 * e.lead)
    if e.X.indptr != NULL:  # three stages: the weights that a row names, the row, where it starts
        if e.X.n_columns > CACHED_WEIGHTS:
            prefetch_weights(&e.X, visited(e, visit + 1), learner.model.v)
        if e.is_in_order:  # the processor foresees the rest
            return
        prefetch_row_start(&e.X, far)
    prefetch_target(e, learner.y, far)
    prefetch_row(&e.X, visited(e, visit + e.lead))

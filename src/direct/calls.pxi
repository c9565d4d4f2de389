# A direct way in for the commonest calls: those on NumPy arrays and CSR matrices.
#
# On small data Python's input layer costs many times the arithmetic. These functions accept only
# what is plainly sound, and return None for all else, bad input included. The input layer then
# converts it, or says what is wrong.

# The set-up of a run in Python takes about as long as this many multiplications.
cpdef enum:
    RUN_OVERHEAD = 500_000

cdef enum:
    MIN_THREADED_SIZE = 40_000  # a smaller pass takes about as long as a thread does to join it


cdef int threads_for(Table table, Py_ssize_t n_outputs, int n_threads) noexcept:
    cdef Py_ssize_t size = n_outputs * (table.X.n_entries + 4 * table.X.n_rows)
    return n_threads if size >= MIN_THREADED_SIZE else 1


def direct_loss(loss, X, y, w, b, lambda_, weights, bint with_gradient, int n_threads):
    """The cost, or else its gradient as (dw, db)."""
    cdef Py_ssize_t n_outputs = count_outputs(w)
    cdef Table table = plain_table(X, n_outputs)
    if table is None or not is_plain_number(lambda_):
        return None
    cdef double strength = lambda_, cost
    cdef double total_weight = set_plain_targets(table, loss, y, weights, n_outputs)
    if total_weight == 0:
        return None
    n_threads = threads_for(table, n_outputs, n_threads)
    cdef LossSweep sweep = LossSweep(table, loss, n_outputs, with_gradient, n_threads)
    if not set_plain_model(sweep, w, b):
        return None
    with nogil:
        sweep.run()
        cost = sweep.sums[sweep.dw_size + n_outputs]
        cost += 0.5 * strength * dot(sweep.w.first, sweep.w.first, n_outputs * sweep.w.stride)
    if not isfinite(cost / total_weight):
        return None
    if not with_gradient:
        return cost / total_weight
    dw, db = mean_gradient(sweep, strength, total_weight)
    if X.ndim == 1 and n_outputs == 1:
        return float(dw[0]), db
    return dw, db


cdef tuple mean_gradient(LossSweep sweep, double strength, double total_weight):
    """(dw, db) in the caller's shapes, from a sweep that has run."""
    cdef Py_ssize_t j, k, at, n = sweep.X.n_columns, n_outputs = sweep.w.count
    dw = empty(n) if n_outputs == 1 else empty((n, n_outputs))
    cdef double* out = <double*>inspect(dw).values
    for k in range(n_outputs):
        for j in range(n):
            at = k * sweep.w.stride + j
            out[j * n_outputs + k] = (sweep.sums[at] + strength * sweep.w.first[at]) / total_weight
    if n_outputs == 1:
        return dw, sweep.sums[sweep.dw_size] / total_weight
    return dw, np.array([sweep.sums[sweep.dw_size + k] / total_weight for k in range(n_outputs)])


def direct_descent(
    loss, X, y, w, b, alpha, count, lambda_, weights, bint fit_intercept, rates_of, int n_threads
):
    """A brief batch run in which every step gains: theta, the first cost and the history.

    `rates_of(alpha, 0, count)` gives the rates.
    """
    cdef Py_ssize_t n_outputs = count_outputs(y)
    if type(count) is not int or not 0 < count <= RUN_OVERHEAD or not is_plain_number(lambda_):
        return None
    cdef Table table = plain_table(X, n_outputs)
    if table is None or (w is not None and count_outputs(w) != n_outputs):
        return None
    cdef Py_ssize_t k, n = table.X.n_columns, m = table.X.n_rows
    # A longer run may gain from a Gram matrix, which costs three passes at the least.
    if max(<double>count - 3, 0.25) * pass_work(table.X.n_entries, m, n, n_outputs) > RUN_OVERHEAD:
        return None
    cdef double total_weight = set_plain_targets(table, loss, y, weights, n_outputs)
    if total_weight == 0:
        return None

    n_threads = threads_for(table, n_outputs, n_threads)
    cdef TableObjective objective = TableObjective(table, loss, n_outputs, n_threads)
    cdef ModelSweep start = objective.sweep
    if w is not None or b is not None:
        if not set_plain_model(start, w, 0.0 if b is None else b):
            return None
    theta, history = empty((n_outputs, n + 1)), empty(count)
    cdef double* row = <double*>inspect(theta).values
    for k in range(n_outputs):
        copy(row + k * (n + 1), start.w.first + k * start.w.stride, n)
        row[k * (n + 1) + n] = start.intercepts[k]

    cdef Descent descent = Descent(
        objective, loss, theta, None, fit_intercept, total_weight, lambda_ / total_weight
    )
    cdef double first_cost = descent.cost
    descent.run(rates_of(alpha, 0, count), history, True)
    if descent.n_iter < count or descent.last_setback >= 0 or not descent.cost <= first_cost:
        return None
    return (theta, first_cost, history) if isfinite(first_cost) else None


def direct_predict(X, w, b, int link, int n_threads):
    """Predictions through a link that keeps the number of outputs."""
    cdef Py_ssize_t n_outputs = count_outputs(w)
    cdef Table table = plain_table(X, n_outputs)
    if table is None:
        return None
    n_threads = threads_for(table, n_outputs, n_threads)
    cdef PredictionSweep sweep = PredictionSweep(table, n_outputs, n_threads)
    if not set_plain_model(sweep, w, b):
        return None
    out = empty(table.X.n_rows) if n_outputs == 1 else empty((n_outputs, table.X.n_rows)).T
    sweep.prepare(<Link>link, <double*>inspect(out).values)
    with nogil:
        sweep.run()
    return out if isfinite(sweep.sums[0]) else None


def direct_zscores(X, int n_threads):
    """The z-scores of dense data, with each column's mean and deviation."""
    cdef Table table = plain_table(X, 1)
    if table is None or table.X.indptr != NULL:
        return None
    cdef Py_ssize_t j, n = table.X.n_columns
    means, deviations, _ = column_moments(table, n_threads)
    cdef double* deviation = <double*>inspect(deviations).values
    cdef Workspace memory = Workspace()
    cdef double* scale = memory.zeros(padded(n))
    for j in range(n):
        if not isfinite(deviation[j]):
            return None
        deviation[j] = sqrt(deviation[j]) if deviation[j] > 0 else 1
        scale[j] = 1 / deviation[j]
    table.X.shift, table.X.scale = <const double*>inspect(means).values, scale
    scaled = np.empty_like(X, FLOAT64)
    standardise(table, scaled if X.ndim == 2 else scaled[:, None], n_threads)
    return (scaled, means, deviations) if X.ndim == 2 else (scaled, means.item(), deviation[0])

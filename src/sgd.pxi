# Stochastic gradient descent. For each mini-batch of rows, and for each output:
#
#     slope_i = weight_i * loss'(x_i . w + b, y_i)
#     w -= rate * (mean(slope_i * x_i) + ridge * w)
#     b -= rate * mean(slope_i)

include "model.pxi"
include "slope.pxi"
include "tally.pxi"
include "backlog.pxi"
include "truncation.pxi"
include "averaging.pxi"
include "extras.pxi"

# One output's pass over some rows.
ctypedef struct Epoch:
    Matrix X
    const double* y
    const double* weights
    double class_weights[2]  # for y <= 0 and y > 0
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
    bint follows_norms
    Extras* extras
    double* slopes
    double* staging  # for three rows
    Py_ssize_t staging_size


cdef inline Norms descend_rows(Epoch e, Model* result, Tally* tally, Norms norms) noexcept nogil:
    """Return the sum of the norms met, given those at the start, if the epoch follows them."""
    cdef Model model = result[0]
    cdef Backlog backlog = open_backlog(&model, e.fit_intercept)
    cdef Extras* extras = e.extras
    cdef bint has_ledger = extras != NULL and extras.l1.ledger != NULL
    cdef Norms norms_met = Norms(0, 0)
    cdef Py_ssize_t start = 0, stop, visit, i, lead = prefetch_lead(&e.X), turn = 0
    cdef double z = 0, y, weight, slope, rate, shrinkage, step = 0
    cdef const char* upcoming
    cdef Row row = Row(NULL, NULL, 0)

    while start < e.n_visits:
        stop = start + 1 if e.batch_size == 1 else min(start + e.batch_size, e.n_visits)
        rate = e.pace * e.rates[0]

        for visit in range(start, stop):
            upcoming = prefetch_visits(&e, &model, visit, lead)
            i = e.order[visit]
            turn = turn + 1 if turn < 2 else 0  # a backlog still holds the last two rows
            row = fetch(&e.X, i, e.staging + turn * e.staging_size)
            if has_ledger:
                catch_up(&extras.l1, &model, row)
            if e.defers:
                z = backlog_predict(&backlog, &model, row.values, upcoming, item_size(&e.X))
            else:
                z = model_predict(&model, row)
            y = e.y[i]
            weight = e.class_weights[y > 0] * (1 if e.weights == NULL else e.weights[i])
            record(tally, e.loss, z, y, weight)
            if extras != NULL and extras.aggression != NOT_AGGRESSIVE:
                slope = aggressive_slope(extras.aggression, e.loss, z, y, row, rate)
            else:
                slope = clipped_slope(e.loss, z, y, e.max_slope)
            step = (-rate / (stop - start) * weight) * slope
            if e.batch_size > 1:
                e.slopes[visit - start] = step

        shrinkage = min(rate * e.ridge, e.max_shrinkage)
        if e.follows_norms:
            norms_met.squares += norms.squares
            norms_met.absolutes += norms.absolutes
            norms.squares *= (1 - shrinkage) * (1 - shrinkage)
            norms.absolutes *= 1 - shrinkage
            z -= model.intercept + backlog.intercept_share * backlog.newer_step
            norms.squares += step * (2 * (1 - shrinkage) * z + step * row_norm(row))
        if e.ridge != 0:
            if extras != NULL:
                before_shrinking(extras, &model, 1 - shrinkage)
            model_shrink(&model, shrinkage, e.X.scale)

        if e.defers:
            backlog_add(&backlog, &model, 1 - shrinkage, step, row.values)
        else:
            for visit in range(stop - 1, start - 1, -1):  # the last row is still at hand
                if visit < stop - 1:
                    row, step = fetch(&e.X, e.order[visit], e.staging), e.slopes[visit - start]
                if step != 0:
                    model_add(&model, step, row)
                    model.intercept += step if e.fit_intercept else 0.0
                    if extras != NULL:
                        average_add(&extras.average, step, row)

        if extras != NULL and extras.average.base != NULL:
            count_point(&extras.average, &model)
        if extras != NULL and extras.l1.paid != NULL:
            if e.follows_norms and step != 0:
                norms = measure(model.v, model.n_columns, model.scale, NULL)
            charge(&extras.l1, &model, rate * e.lasso, extras.decay)
            if has_ledger:
                for visit in range(start, stop):
                    collect(&extras.l1, &model, fetch(&e.X, e.order[visit], e.staging))
        start, e.rates = stop, e.rates + e.rates_step

    if e.defers:
        drain(&backlog, &model)
    result[0] = model
    return norms_met


cdef inline const char* prefetch_visits(
    const Epoch* e, const Model* model, Py_ssize_t visit, Py_ssize_t lead
) noexcept nogil:
    """Ask for what later visits will read. A backlog's sweep asks for the row it is given."""
    cdef Py_ssize_t last = e.n_visits - 1
    cdef Py_ssize_t near = e.order[min(visit + lead, last)]
    cdef Py_ssize_t far = e.order[min(visit + 2 * lead, last)]
    prefetch(e.y, 8 * far)
    if e.weights != NULL:
        prefetch(e.weights, 8 * far)
    if e.X.indptr != NULL:  # three stages: where a row starts, the row, and the weights it names
        prefetch(e.X.indptr, far * (8 if e.X.wide else 4))
        if model.n_columns > CACHED_WEIGHTS:
            prefetch_weights(&e.X, e.order[min(visit + 2, last)], model.v)
    if not e.defers:
        prefetch_row(&e.X, near)
    return e.X.values + near * e.X.row_stride


cdef Norms run_epoch(Epoch e, Model* model, Tally* tally, Norms norms) noexcept nogil:
    """The one loop, compiled again for the common cases with what is known of them constant."""
    cdef bint is_framed = e.X.shift != NULL or e.X.scale != NULL or model.offset != NULL
    cdef bint is_strided = e.X.indptr == NULL and e.X.column_stride != item_size(&e.X)
    if e.extras != NULL or is_framed or is_strided:
        return descend_rows(e, model, tally, norms)
    e.extras, e.X.shift, e.X.scale, model.offset = NULL, NULL, NULL, NULL
    if e.X.indptr != NULL and e.batch_size == 1:
        e.defers = False
        return descend_rows(e, model, tally, norms)
    e.X.column_stride = item_size(&e.X)
    if e.batch_size > 1:
        e.defers = e.follows_norms = False
        return descend_rows(e, model, tally, norms)
    e.defers, e.batch_size, e.X.indptr = True, 1, NULL
    if e.X.single:
        return descend_rows(e, model, tally, norms)
    return descend_rows(e, model, tally, norms)


include "epochs.pxi"

# Stochastic gradient descent. For each row, or each mini-batch of rows:
#
#     step_i = -rate * weight_i * loss'(x_i . w + b, y_i)
#     w += mean(step_i * x_i) - rate * ridge * w
#     b += mean(step_i)
#
# Both loops make the updates from `first` to `last` of an epoch. For dense rows, groups.pxi,
# pools.pxi and columns.pxi take the same steps with fewer sweeps of w.


cdef inline void descend_by_rows(
    const Epoch* e, Learner* learner, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    cdef Py_ssize_t update
    cdef double rate, z, step
    cdef Row row
    for update in range(first, last):
        rate = rate_of(e, learner, update)
        row = visit_row(e, learner, update)
        z = model_predict(&learner.model, row)
        step = row_step(e, learner, e.order[update], row, z, rate)
        shrink_weights(e, learner, rate)
        take_step(e, learner, step, row, step)
        finish_update(e, learner, update, rate)


cdef inline void descend_by_batches(
    const Epoch* e, Learner* learner, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    cdef double* steps = e.scratch + e.staging_size
    cdef Py_ssize_t update, start, size, k
    cdef double rate, z, step
    cdef Row row
    for update in range(first, last):
        rate = rate_of(e, learner, update)
        start = batch_start(e, update)
        size = batch_start(e, update + 1) - start
        for k in range(size):
            row = visit_row(e, learner, start + k)
            z = model_predict(&learner.model, row)
            steps[k] = row_step(e, learner, e.order[start + k], row, z, rate)
        shrink_weights(e, learner, rate)
        for k in range(size):
            step = steps[k] * (1.0 / size)
            take_step(e, learner, step, fetch(&e.X, e.order[start + k], e.scratch), step)
        finish_update(e, learner, update, rate)


cdef inline Row visit_row(const Epoch* e, Learner* learner, Py_ssize_t visit) noexcept nogil:
    """A visit's row, with the weights that it meets up to date."""
    prefetch_visits(e, learner, visit)
    cdef Row row = fetch(&e.X, e.order[visit], e.scratch)
    if learner.extras != NULL and learner.extras.l1.ledger != NULL:
        catch_up(&learner.extras.l1, &learner.model, row)
    return row


cdef inline double row_step(
    const Epoch* e, Learner* learner, Py_ssize_t i, Row row, double z, double rate
) noexcept nogil:
    """The step of row i at the prediction z. This also notes the cost that it met."""
    cdef double y = learner.y[i], weight = class_weight(learner, y), slope, step
    if e.weights != NULL:
        weight *= e.weights[i]
    if learner.extras != NULL and learner.extras.aggression != NOT_AGGRESSIVE:
        slope = aggressive_slope(learner.extras.aggression, e.loss, z, y, row, rate)
    else:
        slope = clipped_slope(e.loss, z, y, e.max_slope)
    step = (-rate * weight) * slope
    record(learner.tally, e.loss, z, y, weight)
    if e.follows_norms:
        follow_norms(
            &learner.norms, &learner.norms_met, 1 - shrinkage(e, rate), step, row,
            z - learner.model.intercept,
        )
    return step


cdef inline double shrinkage(const Epoch* e, double rate) noexcept nogil:
    return min(rate * e.ridge, e.max_shrinkage)


cdef inline void shrink_weights(const Epoch* e, Learner* learner, double rate) noexcept nogil:
    """w -= rate * ridge * w"""
    if e.ridge != 0:
        if learner.extras != NULL:
            before_shrinking(learner.extras, &learner.model, 1 - shrinkage(e, rate))
        model_shrink(&learner.model, shrinkage(e, rate), e.X.scale)


cdef inline void take_step(
    const Epoch* e, Learner* learner, double step, Row row, double intercept_step
) noexcept nogil:
    """w += step * row, and b += intercept_step"""
    cdef Model* model = &learner.model
    if step == 0:
        return
    model_add(model, step, row)
    model.intercept += intercept_step if e.fit_intercept else 0.0
    if learner.extras != NULL:
        average_add(&learner.extras.average, step, row)
        if e.follows_norms and learner.extras.l1.paid != NULL:
            learner.norms = measure(model.v, model.n_columns, model.scale, NULL)


cdef inline void finish_update(
    const Epoch* e, Learner* learner, Py_ssize_t update, double rate
) noexcept nogil:
    """Averaging and the L1 penalty."""
    cdef Extras* extras = learner.extras
    cdef Py_ssize_t visit
    if extras == NULL:
        return
    if extras.average.base != NULL:
        count_point(&extras.average, &learner.model)
    if extras.l1.paid != NULL:
        charge(&extras.l1, &learner.model, rate * e.lasso, extras.decay)
    if extras.l1.ledger != NULL:
        for visit in range(batch_start(e, update), batch_start(e, update + 1)):
            collect(&extras.l1, &learner.model, fetch(&e.X, e.order[visit], e.scratch))

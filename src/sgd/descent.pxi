# Stochastic gradient descent. For each mini-batch of rows, and for each output:
#
#     slope_i = weight_i * loss'(x_i . w + b, y_i)
#     w -= rate * (mean(slope_i * x_i) + ridge * w)
#     b -= rate * mean(slope_i)


cdef inline Norms descend_rows(Epoch e, Model* result, Tally* tally, Norms norms) noexcept nogil:
    """Return the sum of the norms met, given those at the start, if the epoch follows them."""
    cdef Model model = result[0]
    cdef Extras* extras = e.extras
    cdef bint has_ledger = extras != NULL and extras.l1.ledger != NULL
    cdef Norms norms_met = Norms(0, 0)
    cdef Py_ssize_t start = 0, stop, visit, i, slot, lead = prefetch_lead(&e.X)
    cdef double z = 0, weight, slope = 0, rate, shrinkage, step = 0
    cdef Row row = Row(NULL, NULL, 0)
    cdef Group group
    cdef Backlog backlog = open_backlog(&group, &model, e.fit_intercept)

    while start < e.n_visits:
        stop = start + 1 if e.batch_size == 1 else min(start + e.batch_size, e.n_visits)
        rate = e.pace * e.rates[0]

        # Each row's step, from the weights as they are.
        if e.pools:
            slope = pool_batch(e, model, start, stop, tally, &row)
        for visit in range(start, start if e.pools else stop):
            i = e.order[visit]
            if e.defers:
                slot = (visit - e.n_visits) & (GROUP - 1)  # so that the last group is full
                if slot == 0 or visit == 0:
                    next_group(&e, &group, &backlog, &model, visit - slot, lead)
                row = Row(group.rows[slot], NULL, model.n_columns)
                z = backlog_predict(&backlog, &group, slot)
            else:
                prefetch_visits(&e, &model, visit, lead)
                row = fetch(&e.X, i, e.staging)
                if has_ledger:
                    catch_up(&extras.l1, &model, row)
                z = model_predict(&model, row)
            weight = weight_of(&e, i)
            record(tally, e.loss, z, e.y[i], weight)
            if extras != NULL and extras.aggression != NOT_AGGRESSIVE:
                slope = aggressive_slope(extras.aggression, e.loss, z, e.y[i], row, rate)
            else:
                slope = clipped_slope(e.loss, z, e.y[i], e.max_slope)
            step = (-rate / (stop - start) * weight) * slope
            if e.batch_size > 1:
                e.steps[visit - start] = step

        # The L2 penalty.
        shrinkage = min(rate * e.ridge, e.max_shrinkage)
        if e.follows_norms:
            follow_norms(&norms, &norms_met, 1 - shrinkage, step, row, z - model.intercept)
        if e.ridge != 0:
            if extras != NULL:
                before_shrinking(extras, &model, 1 - shrinkage)
            model_shrink(&model, shrinkage, e.X.scale)

        # The steps.
        if e.defers:
            backlog_add(&backlog, &model, 1 - shrinkage, step)
        elif e.pools:
            step = -rate / (stop - start)
            take_step(&e, &model, step, row, step * slope)
        else:
            for visit in range(stop - 1, start - 1, -1):  # the last row is still at hand
                if visit < stop - 1:
                    row, step = fetch(&e.X, e.order[visit], e.staging), e.steps[visit - start]
                take_step(&e, &model, step, row, step)

        # Averaging and the L1 penalty.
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
        drain(&backlog, &group, &model)
    result[0] = model
    return norms_met


cdef inline void take_step(
    const Epoch* e, Model* model, double step, Row row, double intercept_step
) noexcept nogil:
    if step != 0:
        model_add(model, step, row)
        model.intercept += intercept_step if e.fit_intercept else 0.0
        if e.extras != NULL:
            average_add(&e.extras.average, step, row)


cdef Norms run_epoch(Epoch e, Model* model, Tally* tally, Norms norms) noexcept nogil:
    """The one loop, compiled again for each common case with what is known of it constant."""
    cdef bint is_framed = e.X.shift != NULL or e.X.scale != NULL or model.offset != NULL
    cdef bint is_strided = e.X.indptr == NULL and e.X.column_stride != item_size(&e.X)
    if e.batch_size > 1 or e.extras != NULL or is_framed or is_strided:
        return descend_rows(e, model, tally, norms)
    e.batch_size, e.pools, e.extras = 1, False, NULL
    e.X.shift, e.X.scale, model.offset = NULL, NULL, NULL
    if e.X.indptr != NULL:
        e.defers = False
        return descend_rows(e, model, tally, norms)
    e.defers, e.X.column_stride = True, item_size(&e.X)
    if e.X.single or e.follows_norms or e.weights != NULL or e.positive_weight != e.other_weight:
        return descend_rows(e, model, tally, norms)
    e.X.single, e.follows_norms, e.weights, e.positive_weight = False, False, NULL, e.other_weight
    if e.loss.kind == SQUARED:
        return descend_rows(e, model, tally, norms)
    return descend_rows(e, model, tally, norms)

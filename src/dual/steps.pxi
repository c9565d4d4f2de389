# Dual coordinate steps: stochastic updates that are implicit, and that remember. Each row keeps
# the slope that it last pushed with. A visit takes that push back and makes a new one, with the
# slope that the row will have after the move:
#
#     reach = weight_i * sum(rates * x_i**2)
#     new = loss'(x_i . w + b - reach * (new - slope_i), y_i)
#     w -= rates * x_i * weight_i * (new - slope_i)
#
# No rate is too large for such a step, and the changes, hence the noise, vanish at the minimum.

cdef enum:
    MIN_STRETCH = 16  # rows

# One output's run over some rows. Each vector has an entry for the intercept at its end.
ctypedef struct Walker:
    const Matrix* X
    const double* y
    const double* weights
    Loss loss
    Py_ssize_t n_columns
    Py_ssize_t lead  # of the prefetch, in rows
    double* point
    double* unshrunk  # the point before L1 shrinks it by `l1 * rates`; without L1, the same
    double* rates
    double l1
    double* staging
    double effort  # the sum of the squares of the pushes, each times its rate
    # These two may be NULL.
    double* slopes  # for each row. Without them, a row last pushed from `anchor`, or never
    const double* anchor


cdef Py_ssize_t visit_rows(
    Walker* walker, const Py_ssize_t* rows, Py_ssize_t count, Py_ssize_t n_known,
    Py_ssize_t* movers, Tally* tally,
) noexcept nogil:
    """Update `count` of the `n_known` rows. Return how many moved, and list them in `movers`."""
    cdef Py_ssize_t visit, i, n_movers = 0
    cdef double z, y, norm, weight, slope, new, force
    cdef Loss loss = walker.loss
    cdef Row row
    for visit in range(count):
        if visit + walker.lead < n_known:
            look_ahead(walker, rows[visit + walker.lead])
        i = rows[visit]
        y, weight = walker.y[i], 1 if walker.weights == NULL else walker.weights[i]
        if weight == 0:
            continue
        row = fetch(walker.X, i, walker.staging)
        z, slope = look(walker, row, &norm), last_slope(walker, i, row)
        new = implicit_slope(loss, z, y, slope, weight * norm)
        if tally != NULL:
            record(tally, loss, z, y, weight)
        if new != slope:
            force = weight * (slope - new)
            push(walker, force, row)
            walker.effort += force * force * norm
            if walker.slopes != NULL:
                walker.slopes[i], movers[n_movers] = new, i
                n_movers += 1
    return n_movers


cdef inline void look_ahead(const Walker* walker, Py_ssize_t i) noexcept nogil:
    prefetch_row(walker.X, i)
    prefetch(walker.y, 8 * i)
    if walker.slopes != NULL:
        prefetch(walker.slopes, 8 * i)
    if walker.weights != NULL:
        prefetch(walker.weights, 8 * i)


cdef inline double last_slope(const Walker* walker, Py_ssize_t i, Row row) noexcept nogil:
    if walker.slopes != NULL:
        return walker.slopes[i]
    if walker.anchor == NULL:
        return 0
    cdef double z = row_dot(row, walker.anchor) + walker.anchor[walker.n_columns]
    return loss_slope(walker.loss, z, walker.y[i])


cdef inline double shrunk(double value, double amount) noexcept nogil:
    cdef double cut = value if value < amount else amount
    return value - (cut if cut > -amount else -amount)


cdef inline double look(const Walker* walker, Row row, double* norm) noexcept nogil:
    """Return the prediction, and write sum(rates * x**2) to `norm`."""
    cdef const double* x = row.values
    cdef const double* w = walker.point
    cdef const double* rates = walker.rates
    cdef double z = w[walker.n_columns], squares = rates[walker.n_columns]
    cdef vec zs = splat(0), all_squares = splat(0), values
    cdef Py_ssize_t k, whole = row.count // LANES
    if row.columns != NULL:
        for k in range(row.count):
            z += x[k] * w[row.columns[k]]
            squares += x[k] * x[k] * rates[row.columns[k]]
    else:
        for k in range(whole):
            values = load(x + k * LANES)
            zs += values * load(w + k * LANES)
            all_squares += values * values * load(rates + k * LANES)
        for k in range(whole * LANES, row.count):
            z += x[k] * w[k]
            squares += x[k] * x[k] * rates[k]
        z, squares = z + sum_lanes(zs), squares + sum_lanes(all_squares)
    norm[0] = squares
    return z


cdef inline void push(Walker* walker, double factor, Row row) noexcept nogil:
    """point += factor * rates * row"""
    cdef const double* x = row.values
    cdef const double* rates = walker.rates
    cdef double* v = walker.unshrunk
    cdef double* w = walker.point
    cdef double l1 = walker.l1
    cdef Py_ssize_t j, k, whole = row.count // LANES
    if row.columns != NULL:
        for k in range(row.count):
            j = row.columns[k]
            v[j] += factor * x[k] * rates[j]
        for k in range(row.count if l1 else 0):
            j = row.columns[k]
            w[j] = shrunk(v[j], l1 * rates[j])
    else:
        for k in range(whole):
            j = k * LANES
            store(v + j, load(v + j) + factor * (load(x + j) * load(rates + j)))
        for k in range(whole * LANES, row.count):
            v[k] += factor * (x[k] * rates[k])
        if l1:
            shrink(walker)
    v[walker.n_columns] += factor * rates[walker.n_columns]
    w[walker.n_columns] = v[walker.n_columns]


cdef void shrink(Walker* walker) noexcept nogil:
    cdef Py_ssize_t j
    cdef double l1 = walker.l1
    for j in range(walker.n_columns):
        walker.point[j] = shrunk(walker.unshrunk[j], l1 * walker.rates[j])
    walker.point[walker.n_columns] = walker.unshrunk[walker.n_columns]


cdef Walker open_walker(Table table, Loss loss, Py_ssize_t output) noexcept nogil:
    cdef Walker walker
    memset(&walker, 0, sizeof(Walker))
    walker.X, walker.y, walker.weights = &table.X, &table.targets[output, 0], table.weights
    walker.loss, walker.n_columns = loss, table.X.n_columns
    walker.lead = prefetch_lead(walker.X)
    return walker


cdef inline Py_ssize_t stretch_length(const Matrix* X) noexcept nogil:
    """How many rows should share a piece of work that touches every parameter."""
    return MIN_STRETCH * max(X.n_rows * X.n_columns // (X.n_entries + X.n_rows), 1)


cdef inline double fading(double share) noexcept nogil:
    """What is left of an average's weight after the latest `share` of the rows. Its point after
    t rows weighs t**2, so that it forgets the start.
    """
    return (1 - share) * (1 - share) * (1 - share)


cdef void blend(double* average, const Walker* walker, double kept) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(walker.n_columns + 1):
        average[j] = walker.point[j] + kept * (average[j] - walker.point[j])

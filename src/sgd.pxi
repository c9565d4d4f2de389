# Stochastic gradient descent. For each mini-batch of rows, and for each output:
#
#     slope_i = weight_i * loss'(x_i . w + b, y_i)
#     w -= rate * (mean(slope_i * x_i) + ridge * w)
#     b -= rate * mean(slope_i)

cdef enum:
    PREFETCH_DISTANCE = 8  # rows
    LOSS_BATCH = 256  # losses are summed this many at a time, where they vectorise

# One output's parameters. Its weights are `scale * (v - pull * offset)`: shrinking them, and
# subtracting the table's offset from a sparse row, then each change one number, not n.
ctypedef struct Model:
    double* v
    Py_ssize_t n_columns
    double intercept
    double scale
    const double* offset
    double pull
    double offset_dot_v
    double offset_norm


cdef Model open_model(double* theta, Py_ssize_t n, const double* offset) noexcept nogil:
    cdef Model model = Model(theta, n, theta[n], 1, offset, 0, 0, 0)
    if offset != NULL:
        model.offset_dot_v, model.offset_norm = dot(offset, theta, n), dot(offset, offset, n)
    return model


cdef void settle(Model* model) noexcept nogil:
    """Make `v` the plain weights again, with the intercept after them."""
    cdef Py_ssize_t j
    if model.offset != NULL:
        add_multiple(model.v, -model.pull, model.offset, model.n_columns)
    for j in range(model.n_columns):
        model.v[j] *= model.scale
    model.v[model.n_columns] = model.intercept
    model[0] = open_model(model.v, model.n_columns, model.offset)


cdef inline double model_predict(const Model* model, Row row) noexcept nogil:
    cdef double z = row_dot(row, model.v)
    if model.offset != NULL:
        z -= model.offset_dot_v + model.pull * (row_dot(row, model.offset) - model.offset_norm)
    return model.scale * z + model.intercept


cdef inline void model_add(Model* model, double factor, Row row) noexcept nogil:
    """w += factor * row"""
    factor *= 1 / model.scale
    row_add(model.v, factor, row)
    if model.offset != NULL:
        model.pull += factor
        model.offset_dot_v += factor * row_dot(row, model.offset)


cdef inline void model_shrink(Model* model, double amount, const double* scale) noexcept nogil:
    """w -= amount * w, where w is in the caller's units and the model's are w / scale."""
    cdef Py_ssize_t j
    if scale == NULL:
        model.scale *= 1 - amount
        if not 1e-9 < fabs(model.scale) < 1e9:
            settle(model)
    else:
        settle(model)
        for j in range(model.n_columns):
            model.v[j] *= 1 - amount * scale[j] * scale[j]
        model[0] = open_model(model.v, model.n_columns, model.offset)


@cython.final
cdef class SampleUpdates(Workspace):
    cdef Table table
    cdef Loss loss
    cdef double[:, ::1] theta
    cdef const Py_ssize_t[::1] order
    cdef const double[:] rates
    cdef Py_ssize_t batch_size
    cdef double ridge, weight_factor
    cdef bint fit_intercept
    cdef double* losses  # for each output
    cdef double* scratch
    cdef Py_ssize_t thread_size

    cdef void run(self, Py_ssize_t output, int thread) noexcept nogil:
        cdef const Matrix* X = &self.table.X
        cdef const double* y = &self.table.targets[output, 0]
        cdef const double* weights = self.table.weights
        cdef const Py_ssize_t* order = &self.order[0]
        cdef Py_ssize_t n_visits = self.order.shape[0]
        cdef double* slopes = self.scratch + thread * self.thread_size
        cdef double* staging = slopes + padded(self.batch_size)
        cdef Model model = open_model(&self.theta[output, 0], X.n_columns, self.table.offset)
        cdef Tally tally
        cdef Py_ssize_t start = 0, stop, update = 0, visit, i
        cdef double z, weight, rate, step
        cdef Row row
        tally.count, tally.total = 0, 0

        while start < n_visits:
            stop = min(start + self.batch_size, n_visits)
            rate = self.rates[update if self.rates.shape[0] > 1 else 0]
            for visit in range(start, stop):
                if visit + PREFETCH_DISTANCE < n_visits:
                    i = order[visit + PREFETCH_DISTANCE]
                    prefetch_row(X, i)
                    prefetch(y, 8 * i)
                i = order[visit]
                row = fetch(X, i, staging)
                z = model_predict(&model, row)
                weight = 1 if weights == NULL else weights[i] * self.weight_factor
                slopes[visit - start] = weight * loss_slope(self.loss, z, y[i])
                record(&tally, self.loss, z, y[i], weight)
            if self.ridge != 0:
                model_shrink(&model, rate * self.ridge, X.scale)
            rate /= stop - start
            # Backwards, since the last row is still at hand.
            for visit in range(stop - 1, start - 1, -1):
                if visit < stop - 1:
                    row = fetch(X, order[visit], staging)
                step = -rate * slopes[visit - start]
                model_add(&model, step, row)
                if self.fit_intercept:
                    model.intercept += step
            start, update = stop, update + 1

        settle(&model)
        flush(&tally, self.loss)
        self.losses[output] = tally.total


cdef void update_output(void* updates, Py_ssize_t output, int thread) noexcept nogil:
    (<SampleUpdates>updates).run(output, thread)


# The sum of the losses met along the way.
ctypedef struct Tally:
    double z[LOSS_BATCH]
    double y[LOSS_BATCH]
    double weights[LOSS_BATCH]
    Py_ssize_t count
    double total


cdef inline void record(Tally* tally, Loss loss, double z, double y, double weight) noexcept nogil:
    tally.z[tally.count], tally.y[tally.count], tally.weights[tally.count] = z, y, weight
    tally.count += 1
    if tally.count == LOSS_BATCH:
        flush(tally, loss)


cdef void flush(Tally* tally, Loss loss) noexcept nogil:
    cdef double values[LOSS_BATCH]
    apply_loss(loss, tally.z, tally.y, values, tally.count)
    tally.total += dot(values, tally.weights, tally.count)
    tally.count = 0


def sample_updates(
    Table table, loss, double[:, ::1] theta, const Py_ssize_t[::1] order,
    const double[:] rates, Py_ssize_t batch_size, double ridge, double weight_factor,
    bint fit_intercept, int n_threads,
):
    """Visit the rows in `order`, moving `theta` in place. Return the sum of the losses met.

    `rates` has an entry for each mini-batch, or one for all. Outputs run in parallel.
    """
    cdef SampleUpdates updates = SampleUpdates()
    cdef Py_ssize_t n_outputs = theta.shape[0]
    n_threads = min(n_threads, n_outputs)
    updates.table, updates.loss, updates.theta = table, as_loss(loss), theta
    updates.order, updates.rates, updates.batch_size = order, rates, batch_size
    updates.ridge, updates.weight_factor = ridge, weight_factor
    updates.fit_intercept = fit_intercept
    updates.thread_size = padded(batch_size) + staging_size(&table.X)
    updates.scratch = updates.zeros(n_threads * updates.thread_size)
    updates.losses = updates.zeros(n_outputs)
    with nogil:
        run_tasks(update_output, <void*>updates, n_outputs, n_threads)
    return total(updates.losses, n_outputs)

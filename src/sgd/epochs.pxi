# Stochastic descent as Python calls it: some epochs for each output, outputs in parallel.

cdef double MAX_SLOPE = 1e12  # where scikit-learn clips

# What is known of each output after each epoch.
cpdef enum Record:
    LOSS_MET = 0  # the weighted sum of the losses
    OBJECTIVE_MET = 1  # the sum of unweighted loss and penalty, which scikit-learn stops by
    FINAL_PENALTY = 2  # not finite if any parameter has overflowed


@cython.final
cdef class SampleUpdates(Workspace):
    cdef Epoch shared
    cdef Table table
    cdef const Py_ssize_t[:, ::1] orders
    cdef double[:, ::1] theta, paid, mean, lag
    cdef const double[:, ::1] class_weights
    cdef const double[::1] paces
    cdef double[:, :, ::1] records
    cdef Py_ssize_t n_averaged, n_updates
    cdef Aggression aggression
    cdef bint meets_penalty, has_ledger
    cdef double* scratch
    cdef Py_ssize_t thread_size

    cdef void run(self, Py_ssize_t output, int thread) noexcept nogil:
        cdef Epoch epoch = self.shared
        cdef Py_ssize_t index, n = epoch.X.n_columns
        cdef Extras extras
        cdef double* v = self.scratch + thread * self.thread_size
        epoch.steps = v + padded(min(n, MAX_MOVED) + 1)
        epoch.staging = epoch.steps + padded(epoch.batch_size)
        epoch.y = &self.table.targets[output, 0]
        if self.paces is not None:
            epoch.pace = self.paces[output]
        if self.class_weights is not None:
            epoch.other_weight *= self.class_weights[output, 0]
            epoch.positive_weight *= self.class_weights[output, 1]
        if self.lag is not None:
            extras = self.open_extras(output, epoch.staging + epoch.staging_size)
            epoch.extras = &extras
        if epoch.pace == 0:
            return

        # A short model is moved to cache lines of its own, away from other threads' outputs.
        cdef double* theta = v if n < MAX_MOVED else &self.theta[output, 0]
        if theta == v:
            copy(v, &self.theta[output, 0], n + 1)
        cdef Model model = open_model(theta, n, self.table.offset)
        for index in range(self.orders.shape[0]):
            epoch.order = &self.orders[index, 0]
            self.run_one(epoch, &model, &self.records[output, index, 0])
            epoch.rates += epoch.rates_step * self.n_updates
        if theta == v:
            copy(&self.theta[output, 0], v, n + 1)
        if self.lag is not None:
            self.lag[output, 0], self.lag[output, 1] = extras.l1.owed, extras.average.reach
            self.lag[output, 2] = 1 - extras.decay

    cdef Extras open_extras(self, Py_ssize_t output, double* scratch) noexcept nogil:
        cdef Extras extras = Extras(
            Truncation(self.lag[output, 0], NULL, NULL, 0, NULL),
            Average(NULL, self.lag[output, 1], self.n_averaged),
            1 - self.lag[output, 2],
            self.aggression,
        )
        if self.paid is not None:
            extras.l1.paid = &self.paid[output, 0]
        if self.mean is not None:
            extras.average.base = &self.mean[output, 0]
        if self.has_ledger:
            extras.l1.seen = <Py_ssize_t*>scratch
            extras.l1.ledger = <Entry*>(scratch + padded(self.shared.X.n_columns))
            extras.l1.ledger[0] = Entry(extras.l1.owed, 1, 0)
        return extras

    cdef void run_one(self, Epoch epoch, Model* model, double* record) noexcept nogil:
        cdef Extras* extras = epoch.extras
        cdef bint averages = extras != NULL and extras.average.base != NULL
        cdef Norms first = Norms(0, 0), met, last
        cdef Tally tally
        tally.count, tally.total, tally.unweighted = 0, 0, 0
        if self.meets_penalty:
            first = measure(model.v, model.n_columns, 1, NULL)
        if averages:
            open_average(&extras.average, model)

        met = run_epoch(epoch, model, &tally, first)

        if extras != NULL:
            close_ledger(&extras.l1, model)
        settle(model)
        if averages:
            close_average(&extras.average, model)
        flush(&tally, epoch.loss)
        last = measure(model.v, model.n_columns, 1, epoch.X.scale)
        record[<int>LOSS_MET], record[<int>OBJECTIVE_MET] = tally.total, tally.unweighted
        record[<int>FINAL_PENALTY] = penalty(&epoch, last) + 0 * (model.intercept * model.intercept)
        if epoch.follows_norms:
            record[<int>OBJECTIVE_MET] += penalty(&epoch, met)
        elif self.meets_penalty:
            record[<int>OBJECTIVE_MET] += (
                epoch.n_visits * (penalty(&epoch, first) + penalty(&epoch, last)) / 2
            )


cdef enum:
    MAX_MOVED = 4096


cdef inline double penalty(const Epoch* epoch, Norms norms) noexcept nogil:
    return epoch.ridge / 2 * norms.squares + epoch.lasso * norms.absolutes


cdef void update_output(void* updates, Py_ssize_t output, int thread) noexcept nogil:
    (<SampleUpdates>updates).run(output, thread)


def sample_updates(
    Table table, rule, state, const Py_ssize_t[:, ::1] orders, const double[:] rates,
    Py_ssize_t batch_size, int n_threads,
):
    """Visit the rows in each of `orders`, moving the arrays of `state` in place.

    `rule` and `state` are described in gdfast._solvers.epochs. `rates` has an entry for each
    mini-batch, or one for all. The result is indexed by output, epoch and `Record`.
    """
    cdef SampleUpdates updates = SampleUpdates()
    cdef Epoch* epoch = &updates.shared
    cdef bint is_clamped = rule.is_clamped
    epoch.X, epoch.weights, epoch.loss = table.X, table.weights, as_loss(rule.loss)
    epoch.other_weight = epoch.positive_weight = rule.weight_factor
    epoch.n_visits, epoch.batch_size = orders.shape[1], batch_size
    epoch.rates, epoch.pace = &rates[0], 1
    epoch.rates_step = rates.strides[0] // 8 if rates.shape[0] > 1 else 0
    epoch.ridge, epoch.lasso = rule.penalty
    epoch.max_slope = MAX_SLOPE if is_clamped else INFINITY
    epoch.max_shrinkage = 1 if is_clamped else INFINITY
    epoch.fit_intercept, epoch.staging_size = rule.fit_intercept, staging_size(&table.X)

    updates.table, updates.orders, updates.class_weights = table, orders, rule.class_weights
    updates.theta, updates.paces, updates.lag = state.theta, state.paces, state.lag
    updates.paid, updates.mean = state.paid, state.mean
    updates.n_averaged = state.n_updates - rule.unaveraged
    updates.n_updates = (epoch.n_visits + batch_size - 1) // batch_size
    updates.aggression, updates.meets_penalty = rule.aggression, rule.meets_penalty
    updates.has_ledger = updates.paid is not None and needs_ledger(&table.X, batch_size)
    epoch.follows_norms = updates.meets_penalty and batch_size == 1 and not updates.has_ledger
    if table.X.indptr == NULL and table.offset == NULL:
        epoch.pools = batch_size >= MIN_POOLED and updates.aggression == NOT_AGGRESSIVE
        epoch.is_in_order = epoch.pools and table.X.scale == NULL and rule.is_in_order
        epoch.defers = batch_size == 1 and updates.lag is None
        epoch.defers &= table.X.scale == NULL or epoch.ridge == 0

    cdef Py_ssize_t n_outputs = updates.theta.shape[0], n = table.X.n_columns
    epoch.n_threads = n_threads if n_outputs == 1 else 1
    n_threads = min(n_threads, n_outputs)
    if n_outputs * orders.shape[0] * table.X.n_entries < MIN_CHUNK_WORK:
        n_threads = 1
    updates.thread_size = padded(min(n, MAX_MOVED) + 1) + padded(batch_size)
    if epoch.pools:
        updates.thread_size += pool_size(epoch)
    else:
        updates.thread_size += epoch.staging_size * (GROUP if epoch.defers else 1)
    if updates.has_ledger:
        updates.thread_size += padded(n) + padded(3 * (updates.n_updates + 1))
    updates.scratch = updates.zeros(n_threads * updates.thread_size)
    updates.records = records = np.zeros((n_outputs, orders.shape[0], 3))
    with nogil:
        run_tasks(update_output, <void*>updates, n_outputs, n_threads)
    return records

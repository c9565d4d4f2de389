# Stochastic descent as Python calls it: some epochs for each output, teams of outputs in parallel.

cdef double MAX_SLOPE = 1e12  # where scikit-learn clips

cdef enum:
    MAX_MOVED = 4096  # weights of a sparse model
    WAVE_WORK = 100 * 1000 * 1000  # multiplications between two looks at Ctrl-C

# What is known of each output after each epoch.
cpdef enum Record:
    LOSS_MET = 0  # the weighted sum of the losses
    OBJECTIVE_MET = 1  # the sum of unweighted loss and penalty, which scikit-learn stops by
    FINAL_PENALTY = 2  # not finite if any parameter has overflowed

# What a thread keeps for each learner of its team.
ctypedef struct Belongings:
    Tally tally
    Extras extras
    Norms first_norms


@cython.final
cdef class SampleUpdates(Workspace):
    cdef Epoch shared
    cdef Table table
    cdef const Py_ssize_t[:, ::1] orders
    cdef double[:, ::1] theta, paid, mean, lag
    cdef const double[:, ::1] class_weights
    cdef const double[::1] paces
    cdef double[:, :, ::1] records
    cdef double weight_factor
    cdef Py_ssize_t n_averaged
    cdef Aggression aggression
    cdef bint meets_penalty, has_ledger
    cdef ColumnShares shares
    cdef Py_ssize_t n_teams, first_team
    cdef double team_work
    cdef int n_threads
    # For each thread: the learners' weights, their belongings, the route's scratch, and a ledger.
    cdef double* scratch
    cdef Py_ssize_t pitch, belongings_at, route_at, ledger_at, thread_size

    cdef plan(self, int n_threads):
        """Choose the route, and give the threads either a team each or parts of the only one."""
        cdef Epoch* e = &self.shared
        cdef Py_ssize_t n_outputs = self.theta.shape[0]
        e.route = choose_route(
            e, n_outputs, self.table.offset != NULL, self.lag is not None,
            self.aggression != NOT_AGGRESSIVE,
        )
        if e.route == COLUMNS:
            self.shares = ColumnShares()
            self.shares.prepare(&e.X, choose_blocking(&e.X).in_place, n_outputs, n_threads)
            e.shares = <void*>self.shares
        self.n_teams = count_teams(e, n_outputs)
        e.n_learners = (n_outputs + self.n_teams - 1) // self.n_teams
        e.n_chunks = count_chunks(e) if self.n_teams == 1 else 1
        e.n_threads = n_threads if self.n_teams == 1 else 1
        self.team_work = e.n_learners * self.orders.shape[0] * e.n_visits
        self.team_work *= e.X.n_entries / <double>e.X.n_rows + WORK_PER_ROW
        self.n_threads = min(n_threads, self.n_teams)
        if self.n_teams * self.team_work < 2 * MIN_CHUNK_WORK:
            self.n_threads = 1

    cdef allocate(self):
        cdef Epoch* e = &self.shared
        cdef Py_ssize_t n = e.X.n_columns
        # Weights move to whole cache lines, away from other threads' outputs, unless they are
        # many and the rows meet only a few.
        self.pitch = padded(n) if e.X.indptr == NULL or n < MAX_MOVED else 0
        self.belongings_at = e.n_learners * self.pitch
        self.route_at = self.belongings_at + padded(e.n_learners * sizeof(Belongings) // 8)
        self.thread_size = self.ledger_at = self.route_at + route_scratch_size(e)
        if self.has_ledger:
            self.thread_size += padded(n) + padded(3 * (e.n_updates + 1))
        self.scratch = self.zeros(self.n_threads * self.thread_size)

    cdef run(self):
        """In waves of teams, since Python cannot cut a batch that is long work for many outputs."""
        cdef Py_ssize_t wave = <Py_ssize_t>(1 + WAVE_WORK / self.team_work)
        while self.first_team < self.n_teams:
            wave = min(round_up(wave, self.n_threads), self.n_teams - self.first_team)
            with nogil:
                run_tasks(update_team, <void*>self, wave, self.n_threads)
            self.first_team += wave
            PyErr_CheckSignals()

    cdef void run_team(self, Py_ssize_t index, int thread) noexcept nogil:
        cdef double* scratch = self.scratch + thread * self.thread_size
        cdef Belongings* belongings = <Belongings*>(scratch + self.belongings_at)
        cdef Learner team[MAX_TEAM]
        cdef Epoch e = self.shared
        cdef Py_ssize_t k, output, epoch, n_outputs = self.theta.shape[0]
        e.n_learners, e.scratch = 0, scratch + self.route_at
        for output in range(
            n_outputs * index // self.n_teams, n_outputs * (index + 1) // self.n_teams
        ):
            if self.paces is None or self.paces[output] != 0:
                team[e.n_learners] = self.open_learner(output, scratch, e.n_learners)
                e.n_learners += 1
        for epoch in range(self.orders.shape[0] if e.n_learners else 0):
            e.order = &self.orders[epoch, 0]
            for k in range(e.n_learners):
                belongings[k].first_norms = self.begin_epoch(team + k)
            run_epoch(&e, team)
            for k in range(e.n_learners):
                self.end_epoch(team + k, belongings[k].first_norms, epoch)
            e.rates += e.rates_step * e.n_updates
        for k in range(e.n_learners):
            self.close_learner(team + k)

    cdef Learner open_learner(
        self, Py_ssize_t output, double* scratch, Py_ssize_t k
    ) noexcept nogil:
        cdef Belongings* belongings = <Belongings*>(scratch + self.belongings_at) + k
        cdef Py_ssize_t n = self.shared.X.n_columns
        cdef double* v = &self.theta[output, 0]
        cdef Learner learner
        if self.pitch:
            copy(scratch + k * self.pitch, v, n)
            v = scratch + k * self.pitch
        learner.model = open_model(v, n, self.theta[output, n], self.table.offset)
        learner.output, learner.y = output, &self.table.targets[output, 0]
        learner.pace = 1 if self.paces is None else self.paces[output]
        learner.other_weight = learner.positive_weight = self.weight_factor
        if self.class_weights is not None:
            learner.other_weight *= self.class_weights[output, 0]
            learner.positive_weight *= self.class_weights[output, 1]
        learner.tally, learner.extras = &belongings.tally, NULL
        if self.lag is not None:
            belongings.extras = self.open_extras(output, scratch + self.ledger_at)
            learner.extras = &belongings.extras
        return learner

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

    cdef void close_learner(self, const Learner* learner) noexcept nogil:
        cdef Py_ssize_t output = learner.output, n = learner.model.n_columns
        if self.pitch:
            copy(&self.theta[output, 0], learner.model.v, n)
        self.theta[output, n] = learner.model.intercept
        if learner.extras != NULL:
            self.lag[output, 0] = learner.extras.l1.owed
            self.lag[output, 1] = learner.extras.average.reach
            self.lag[output, 2] = 1 - learner.extras.decay

    cdef Norms begin_epoch(self, Learner* learner) noexcept nogil:
        learner.tally.count, learner.tally.total, learner.tally.unweighted = 0, 0, 0
        learner.norms = learner.norms_met = Norms(0, 0)
        if self.meets_penalty:
            learner.norms = measure(learner.model.v, learner.model.n_columns, 1, NULL)
        if self.mean is not None:
            open_average(&learner.extras.average, &learner.model)
        return learner.norms

    cdef void end_epoch(self, Learner* learner, Norms first, Py_ssize_t epoch) noexcept nogil:
        cdef const Epoch* e = &self.shared
        cdef Model* model = &learner.model
        cdef double* record = &self.records[epoch, learner.output, 0]
        if learner.extras != NULL:
            close_ledger(&learner.extras.l1, model)
        settle(model)
        if self.mean is not None:
            close_average(&learner.extras.average, model)
        flush(learner.tally, e.loss)
        cdef Norms last = measure(model.v, model.n_columns, 1, e.X.scale)
        record[<int>LOSS_MET] += learner.tally.total
        record[<int>OBJECTIVE_MET] += learner.tally.unweighted
        record[<int>FINAL_PENALTY] = penalty(e, last) + 0 * (model.intercept * model.intercept)
        if e.follows_norms:
            record[<int>OBJECTIVE_MET] += penalty(e, learner.norms_met)
        elif self.meets_penalty:
            record[<int>OBJECTIVE_MET] += e.n_visits * (penalty(e, first) + penalty(e, last)) / 2


cdef inline double penalty(const Epoch* e, Norms norms) noexcept nogil:
    return e.ridge / 2 * norms.squares + e.lasso * norms.absolutes


cdef void update_team(void* job, Py_ssize_t index, int thread) noexcept nogil:
    (<SampleUpdates>job).run_team((<SampleUpdates>job).first_team + index, thread)


def sample_updates(
    Table table, rule, state, const Py_ssize_t[:, ::1] orders, const double[:] rates,
    Py_ssize_t batch_size, int n_threads,
):
    """Visit the rows in each of `orders`, moving the arrays of `state` in place.

    `rule` and `state` are described in gdfast._solvers.epochs. `rates` has an entry for each
    mini-batch, or one for all.
    """
    cdef SampleUpdates updates = SampleUpdates()
    updates.table, updates.orders = table, orders
    updates.weight_factor, updates.class_weights = rule.weight_factor, rule.class_weights
    updates.theta, updates.paces, updates.lag = state.theta, state.paces, state.lag
    updates.paid, updates.mean, updates.records = state.paid, state.mean, state.records
    updates.n_averaged = state.n_updates - rule.unaveraged
    updates.aggression, updates.meets_penalty = rule.aggression, rule.meets_penalty
    updates.has_ledger = updates.paid is not None and needs_ledger(&table.X, batch_size)

    cdef Epoch* e = &updates.shared
    cdef bint is_clamped = rule.is_clamped
    e.X, e.weights, e.is_in_order = table.X, table.weights, rule.is_in_order
    e.n_visits, e.batch_size = orders.shape[1], batch_size
    e.n_updates = (e.n_visits + batch_size - 1) // batch_size
    e.rates, e.rates_step = &rates[0], rates.strides[0] // 8 if rates.shape[0] > 1 else 0
    e.loss, e.fit_intercept = as_loss(rule.loss), rule.fit_intercept
    e.ridge, e.lasso = rule.penalty
    e.max_slope = MAX_SLOPE if is_clamped else INFINITY
    e.max_shrinkage = 1 if is_clamped else INFINITY
    e.follows_norms = updates.meets_penalty and batch_size == 1 and not updates.has_ledger
    e.lead, e.staging_size = prefetch_lead(&e.X), staging_size(&e.X)

    updates.plan(n_threads)
    updates.allocate()
    updates.run()


def count_finite_epochs(const double[:, :, ::1] records):
    """How many epochs came before the first overflow."""
    cdef Py_ssize_t epoch, k, size = records.shape[1] * records.shape[2]
    for epoch in range(records.shape[0]):
        for k in range(size):
            if not isfinite((&records[epoch, 0, 0])[k]):
                return epoch
    return records.shape[0]

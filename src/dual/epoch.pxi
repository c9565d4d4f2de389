# An epoch of dual steps. Between short stretches of rows, the point drifts and is averaged.

# The vectors of one output's state.
cpdef enum DualVector:
    POINT = 0
    UNSHRUNK = 1  # the point before L1 shrinks it
    RATES = 2
    DRIFT = 3  # what the point moves by for each row visited, besides the row's own push
    AVERAGE = 4
    ANCHOR = 5  # where rows last pushed from, if they keep no slopes
    N_VECTORS = 6


@cython.final
cdef class DualEpoch(Workspace):
    cdef Table table
    cdef Loss loss
    cdef double[:, :, ::1] vectors
    cdef double[::1] efforts
    cdef double[:, ::1] slopes
    cdef const Py_ssize_t[::1] outputs
    cdef const Py_ssize_t[::1] order
    cdef double l1, n_seen
    cdef Py_ssize_t revisits
    cdef double* losses  # for each task
    cdef double* n_revisited
    cdef double* scratch
    cdef Py_ssize_t thread_size

    cdef void run(self, Py_ssize_t task, int thread) noexcept nogil:
        cdef Py_ssize_t output = self.outputs[task], n_visits = self.order.shape[0]
        cdef double* scratch = self.scratch + thread * self.thread_size
        cdef Py_ssize_t* rows = <Py_ssize_t*>scratch
        cdef Walker walker = self.open(output, scratch + padded(n_visits))
        cdef Py_ssize_t start = 0, count, n_movers = 0, budget = self.revisits * n_visits
        cdef Tally tally
        tally.count, tally.total = 0, 0

        while start < n_visits:
            count = min(stretch_length(walker.X), n_visits - start)
            add_multiple(walker.unshrunk, count, self.vector(output, DRIFT), walker.n_columns + 1)
            if walker.l1:
                shrink(&walker)
            n_movers += visit_rows(
                &walker, &self.order[start], count, n_visits - start, rows + n_movers, &tally
            )
            start += count
            blend(self.vector(output, AVERAGE), &walker, fading(count / (self.n_seen + start)))

        # Under a hinge most rows rest at a bound. The few that move are worth more visits.
        while 0 < n_movers <= min(budget, n_visits // 2):
            budget -= n_movers
            self.n_revisited[task] += n_movers
            reorder(rows, n_movers, budget)
            n_movers = visit_rows(&walker, rows, n_movers, n_movers, rows, NULL)

        flush(&tally, self.loss)
        self.losses[task] = tally.total
        self.efforts[output] += walker.effort

    cdef Walker open(self, Py_ssize_t output, double* scratch) noexcept nogil:
        cdef Walker walker = open_walker(self.table, self.loss, output)
        walker.point, walker.rates = self.vector(output, POINT), self.vector(output, RATES)
        walker.l1, walker.unshrunk = self.l1, self.vector(output, UNSHRUNK if self.l1 else POINT)
        walker.staging = scratch
        if self.slopes is None:
            walker.anchor = self.vector(output, ANCHOR)
        else:
            walker.slopes = &self.slopes[output, 0]
        return walker

    cdef inline double* vector(self, Py_ssize_t output, Py_ssize_t which) noexcept nogil:
        return &self.vectors[output, which, 0]


cdef void reorder(Py_ssize_t* rows, Py_ssize_t count, uint64_t state) noexcept nogil:
    """Mix rows that came in a seeded order. A linear congruence is random enough for that."""
    cdef Py_ssize_t i, j
    for i in range(1, count):
        state = state * 6364136223846793005ULL + 1442695040888963407ULL
        j = (state >> 32) * (i + 1) >> 32
        rows[i], rows[j] = rows[j], rows[i]


cdef void run_dual_output(void* epoch, Py_ssize_t task, int thread) noexcept nogil:
    (<DualEpoch>epoch).run(task, thread)


def dual_epoch(
    Table table, rule, const Py_ssize_t[::1] order, double[:, :, ::1] vectors,
    double[:, ::1] slopes, double[::1] efforts, double n_seen, int n_threads,
):
    """Visit the rows in `order` for each of `rule.outputs`, in parallel, changing the next
    three in place. The averages already cover `n_seen` rows. Return the sum of the losses met,
    and the mean number of extra visits.
    """
    cdef DualEpoch epoch = DualEpoch()
    epoch.table, epoch.order, epoch.n_seen = table, order, n_seen
    epoch.vectors, epoch.slopes, epoch.efforts = vectors, slopes, efforts
    epoch.loss, epoch.l1 = as_loss(rule.loss), rule.l1
    epoch.outputs, epoch.revisits = rule.outputs, rule.revisits
    cdef Py_ssize_t n_tasks = epoch.outputs.shape[0]
    n_threads = min(n_threads, n_tasks)
    epoch.thread_size = padded(order.shape[0]) + staging_size(&table.X)
    epoch.scratch = epoch.zeros(n_threads * epoch.thread_size)
    epoch.losses, epoch.n_revisited = epoch.zeros(n_tasks), epoch.zeros(n_tasks)
    with nogil:
        run_tasks(run_dual_output, <void*>epoch, n_tasks, n_threads)
    return total(epoch.losses, n_tasks), total(epoch.n_revisited, n_tasks) / n_tasks

# Dual steps on rows that are seen once, so that there is no old push to take back. After t rows,
#
#     rate_j = 1 / (curvature * sqrt(n * t) * mean_square_j + l2 * t)
#
# and the model is an average of the points met. L1 shrinks by all that it has owed so far.

# The vectors of one output's state, in the caller's units.
cpdef enum StreamVector:
    LATEST = 0
    MEAN = 1
    HELD = 2  # the push on each weight that L1 is holding back


@cython.final
cdef class StreamUpdates(Workspace):
    cdef Table table
    cdef Loss loss
    cdef double[:, :, ::1] state
    cdef double[::1] levels
    cdef const double[::1] mean_squares
    cdef const Py_ssize_t[::1] order
    cdef double l2, l1, n_seen, weight_seen, row_weight, n_varying
    cdef bint fit_intercept
    cdef double* losses  # for each output
    cdef double* scratch
    cdef Py_ssize_t thread_size

    cdef void run(self, Py_ssize_t output, int thread) noexcept nogil:
        cdef Walker walker = open_walker(self.table, self.loss, output)
        cdef Py_ssize_t j, start = 0, count, n_visits = self.order.shape[0], n = walker.n_columns
        cdef double* mean = &self.state[output, <int>MEAN, 0]
        cdef double* held = &self.state[output, <int>HELD, 0]
        cdef double kept, level
        cdef Tally tally
        tally.count = 0
        walker.point = &self.state[output, <int>LATEST, 0]
        walker.rates = self.scratch + thread * self.thread_size
        walker.unshrunk = walker.rates + padded(n + 1) if self.l1 else walker.point
        walker.staging = walker.rates + 2 * padded(n + 1)
        self.recentre(output, 1)

        while start < n_visits:
            count, tally.total = min(stretch_length(walker.X), n_visits - start), 0
            self.set_rates(&walker, start + count, self.levels[output])
            self.penalise(&walker, start + count, count, held)
            visit_rows(&walker, &self.order[start], count, n_visits - start, NULL, &tally)
            for j in range(n if self.l1 else 0):
                held[j] = (walker.unshrunk[j] - walker.point[j]) / walker.rates[j]
            start += count
            flush(&tally, self.loss)
            self.losses[output] += tally.total
            kept = fading(count / (self.n_seen + start))
            level = tally.total / (count * self.row_weight)
            self.levels[output] = level + kept * (self.levels[output] - level)
            blend(mean, &walker, kept)

        for j in range(n if self.l1 else 0):
            if walker.point[j] == 0:
                mean[j] = 0
        self.recentre(output, -1)

    cdef void set_rates(self, Walker* walker, Py_ssize_t n_done, double level) noexcept nogil:
        cdef double t = self.n_seen + n_done, weight = self.weight_seen + n_done * self.row_weight
        cdef double stiffness = bend(self.loss, level) * weight * sqrt(self.n_varying / t)
        cdef double ridge = self.l2 * weight
        cdef const double* mean_squares = &self.mean_squares[0]
        cdef Py_ssize_t j
        for j in range(walker.n_columns):
            walker.rates[j] = 1 / (stiffness * (mean_squares[j] or 1) + ridge)
        walker.rates[walker.n_columns] = self.fit_intercept / stiffness

    cdef void penalise(
        self, Walker* walker, Py_ssize_t n_done, Py_ssize_t count, const double* held
    ) noexcept nogil:
        """Apply the share of the penalty that falls to the next `count` rows."""
        cdef double decay = self.l2 * count * self.row_weight
        cdef Py_ssize_t j
        for j in range(walker.n_columns if decay else 0):
            walker.point[j] *= 1 - decay * walker.rates[j]
        if self.l1:
            walker.l1 = self.l1 * (self.weight_seen + n_done * self.row_weight)
            for j in range(walker.n_columns + 1):
                walker.unshrunk[j] = walker.point[j] + held[j] * walker.rates[j]
            shrink(walker)

    cdef void recentre(self, Py_ssize_t output, double direction) noexcept nogil:
        """Move the intercepts to the table's frame, or back from it."""
        cdef Py_ssize_t which, n = self.table.X.n_columns
        cdef double* theta
        for which in range(<int>HELD if self.table.X.shift != NULL else 0):
            theta = &self.state[output, which, 0]
            theta[n] += direction * dot(theta, self.table.X.shift, n)


cdef void run_stream_output(void* updates, Py_ssize_t output, int thread) noexcept nogil:
    (<StreamUpdates>updates).run(output, thread)


def stream_updates(
    Table table, rule, const Py_ssize_t[::1] order, double[:, :, ::1] state, double[::1] levels,
    const double[::1] mean_squares, seen, double row_weight, int n_threads,
):
    """Visit the rows in `order`, moving `state` and each output's recent mean loss in `levels`.

    `seen` is the number and the weight of all earlier rows. Return the sum of the losses met.
    """
    cdef StreamUpdates updates = StreamUpdates()
    cdef Py_ssize_t j, n_outputs = state.shape[0], n = table.X.n_columns
    updates.table, updates.order, updates.mean_squares = table, order, mean_squares
    updates.state, updates.levels, updates.row_weight = state, levels, row_weight
    updates.loss, updates.fit_intercept = as_loss(rule.loss), rule.fit_intercept
    updates.l2, updates.l1 = rule.penalty
    updates.n_seen, updates.weight_seen = seen
    updates.n_varying = 1
    for j in range(n):
        updates.n_varying += mean_squares[j] > 0
    n_threads = min(n_threads, n_outputs)
    updates.thread_size = 2 * padded(n + 1) + staging_size(&table.X)
    updates.scratch = updates.zeros(n_threads * updates.thread_size)
    updates.losses = updates.zeros(n_outputs)
    with nogil:
        run_tasks(run_stream_output, <void*>updates, n_outputs, n_threads)
    return total(updates.losses, n_outputs)


def stream_frame(
    const double[::1] pivot, double[:, ::1] sums, const double[:, ::1] earlier, double weight,
    bint may_shift,
):
    """Add `earlier` to `sums`, both `column_sums` around `pivot`. Return a shift for each column,
    or None, and the mean squares about it, or None if they are not finite.
    """
    cdef Py_ssize_t j, n = pivot.shape[0]
    cdef double[:, ::1] frame = np.zeros((2, n))
    cdef double zeros, gap, mean, variance, check = 0
    cdef bint is_shifted = False
    with nogil:
        add_multiple(&sums[0, 0], 1, &earlier[0, 0], 3 * n)
        for j in range(n):
            zeros = sums[0, j] / weight
            gap = sums[1, j] / weight - zeros * pivot[j]
            mean = pivot[j] + gap
            variance = sums[2, j] / weight + zeros * pivot[j] * pivot[j] - gap * gap
            if may_shift and zeros == 0 and mean * mean > variance:
                frame[0, j], frame[1, j], is_shifted = mean, max(variance, 0), True
            else:
                frame[1, j] = variance + mean * mean
            check += variance
    return frame.base[0] if is_shifted else None, frame.base[1] if isfinite(check) else None

# Dual steps at their plainest and quickest: log loss, and one rate for every weight.

cdef enum:
    RUN_LENGTH = 8  # rows that are visited together, because neighbours share memory's latency
    CACHED_ENTRIES = 500000  # so few stay in cache, where prefetching only costs


cdef inline void cautious_slopes(
    double* z, const double* y, const double* slopes, const double* reaches, Py_ssize_t count
) noexcept nogil:
    """Replace each z by a step towards `implicit_log_slope` that never goes too far."""
    cdef Loss loss = Loss(LOG, 0, 1, 1)
    cdef double old, curvature
    cdef Py_ssize_t k
    for k in range(count):
        old = y[k] + slopes[k]  # the probability that the slope stands for
        curvature = max(loss_curvature(loss, z[k], y[k]), old * (1 - old))
        curvature = 0.25 if z[k] * (old - 0.5) < 0 else curvature  # the largest along the way
        z[k] = slopes[k] + (loss_slope(loss, z[k], y[k]) - slopes[k]) / (1 + reaches[k] * curvature)


@cython.final
cdef class Ascent(Workspace):
    """Keeps a slope for each row. `theta` is the sum of their pushes, each times its rate."""

    cdef Table table
    cdef readonly double[::1] theta
    cdef readonly double[::1] slopes
    cdef readonly Py_ssize_t n_runs
    cdef readonly double largest_reach
    cdef public double intercept_rate
    cdef double rate
    cdef double* reaches
    cdef double* staging
    cdef Py_ssize_t staging_size

    def __init__(self, Table table, double[::1] theta, double rate):
        cdef Py_ssize_t i, n_rows = table.X.n_rows
        cdef Row row
        self.table, self.theta, self.rate, self.slopes = table, theta, rate, np.zeros(n_rows)
        self.n_runs, self.staging_size = (n_rows - 1) // RUN_LENGTH + 1, staging_size(&table.X)
        self.reaches, self.staging = self.zeros(n_rows), self.zeros(2 * self.staging_size)
        with nogil:
            for i in range(n_rows):
                row = fetch(&table.X, i, self.staging)
                self.reaches[i] = rate * dot(row.values, row.values, row.count)
                self.largest_reach = max(self.largest_reach, self.weight(i) * self.reaches[i])

    def visit(self, const Py_ssize_t[::1] runs):
        cdef const Matrix* X = &self.table.X
        cdef Py_ssize_t visit, i, stop, ahead, last = runs.shape[0] - 1
        with nogil:
            for visit in range(last + 1):
                i, ahead = runs[visit] * RUN_LENGTH, runs[min(visit + 1, last)] * RUN_LENGTH
                stop = min(i + RUN_LENGTH, X.n_rows)
                self.look_ahead(runs[min(visit + 2, last)] * RUN_LENGTH)
                while i + 2 <= stop:
                    if X.n_entries > CACHED_ENTRIES and ahead + 2 <= X.n_rows:
                        prefetch_row(X, ahead)
                        prefetch_row(X, ahead + 1)
                    self.update(i, 2)
                    i, ahead = i + 2, ahead + 2
                if i < stop:
                    self.update(i, 1)

    cdef inline void update(self, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        """Two rows step from one point, so their exponentials overlap. More could overshoot."""
        cdef double* w = &self.theta[0]
        cdef double* b = w + self.table.X.n_columns
        cdef double* slopes = &self.slopes[first]
        cdef double z[2]
        cdef double reaches[2]
        cdef Row rows[2]
        cdef double force
        cdef Py_ssize_t k
        for k in range(count):
            rows[k] = fetch(&self.table.X, first + k, self.staging + k * self.staging_size)
            z[k] = row_dot(rows[k], w) + b[0]
            reaches[k] = self.weight(first + k) * (self.reaches[first + k] + self.intercept_rate)
        cautious_slopes(z, &self.table.targets[0, first], slopes, reaches, count)
        for k in range(count):
            force, slopes[k] = self.weight(first + k) * (slopes[k] - z[k]), z[k]
            row_add(w, self.rate * force, rows[k])
            b[0] += self.intercept_rate * force

    cdef inline void look_ahead(self, Py_ssize_t i) noexcept nogil:
        prefetch(self.table.X.indptr, (8 if self.table.X.wide else 4) * i)
        prefetch_span(<const char*>&self.table.targets[0, i], 8 * RUN_LENGTH)
        prefetch_span(<const char*>&self.slopes[i], 8 * RUN_LENGTH)
        prefetch_span(<const char*>&self.reaches[i], 8 * RUN_LENGTH)

    cdef inline double weight(self, Py_ssize_t i) noexcept nogil:
        return 1 if self.table.weights == NULL else self.table.weights[i]

# Softmax regression whose weights are a combination of the rows. Predictions, probabilities and
# their logarithms are all (classes, rows).

cdef enum:
    MAX_CHOICE_STEPS = 30


@cython.final
cdef class CombinationSweep(ModelSweep):
    cdef Vectors factors

    cdef void visit(self, Block* block, double* sums, double* work) noexcept nogil:
        cdef Py_ssize_t k
        cdef const double* factors = self.factors.first + block.start
        for k in range(self.w.count):
            copy(work + k * self.z_stride, factors + k * self.factors.stride, block.n_rows)
        self.accumulate(block, Vectors(work, self.w.count, self.z_stride), sums)


def combine_rows(Table table, const double[:, ::1] factors, int n_threads):
    """X'a for each row a of `factors`."""
    cdef Py_ssize_t k, count = factors.shape[0], n = table.X.n_columns
    cdef CombinationSweep sweep = CombinationSweep(table, count, n_threads)
    cdef double[:, ::1] sums = np.empty((count, n))
    sweep.factors = Vectors(<double*>&factors[0, 0], count, factors.shape[1])
    sweep.allocate(count * sweep.w.stride, count * sweep.z_stride, count)
    with nogil:
        sweep.run()
        for k in range(count):
            copy(&sums[k, 0], sweep.sums + k * sweep.w.stride, n)
    return sums.base


def row_squares(Table table):
    """The squared length of each row."""
    cdef Workspace memory = Workspace()
    cdef double* staging = memory.zeros(staging_size(&table.X))
    cdef double[::1] squares = np.empty(table.X.n_rows)
    cdef Py_ssize_t i
    cdef Row row
    with nogil:
        for i in range(table.X.n_rows):
            row = fetch(&table.X, i, staging)
            squares[i] = dot(row.values, row.values, row.count)
    return squares.base


def probabilities(z):
    """The logarithms of the probabilities, and those themselves."""
    cdef double[:, ::1] logs = z.copy(), p = np.empty_like(z)
    cdef double[::1] scratch = np.empty(2 * p.shape[1])
    normalise(logs, p, &scratch[0])
    return logs.base, p.base


cdef void normalise(double[:, ::1] logs, double[:, ::1] p, double* scratch) noexcept nogil:
    cdef Py_ssize_t i, k, m = logs.shape[1]
    log_softmax(Vectors(&logs[0, 0], logs.shape[0], m), scratch, m)
    for k in range(logs.shape[0]):
        for i in range(m):
            p[k, i] = exp_negative(logs[k, i])


def implicit_softmax(
    const double[:, ::1] pull, const double[::1] reach, double[:, ::1] logs, double[:, ::1] p
):
    """Move p and its logarithms near the solution of p = softmax(pull - reach * p)."""
    cdef Py_ssize_t i, k, _, m = p.shape[1]
    cdef double[:, ::1] scratch = np.empty((3, m))
    cdef double* level = &scratch[0, 0]
    cdef double* total_give = &scratch[1, 0]
    cdef double* log_reach = &scratch[2, 0]
    cdef double give, step, room
    cdef bint is_far
    with nogil:
        for i in range(m):
            log_reach[i] = log1p_positive(reach[i])
        for _ in range(MAX_CHOICE_STEPS):
            # Newton's method on the logarithms; `level` keeps the probabilities' sum at 1.
            clear(level, 2 * m)
            for k in range(p.shape[0]):
                for i in range(m):
                    give = p[k, i] / (1 + reach[i] * p[k, i])
                    level[i] += give * (pull[k, i] - logs[k, i] - reach[i] * p[k, i])
                    total_give[i] += give
            for i in range(m):
                level[i] /= total_give[i]
            is_far = False
            for k in range(p.shape[0]):
                for i in range(m):
                    step = pull[k, i] - logs[k, i] - reach[i] * p[k, i] - level[i]
                    p[k, i] = step / (1 + reach[i] * p[k, i])
                for i in range(m):
                    # Upwards it would overshoot once reach * p passes 1, so then it steps in p.
                    step, room = p[k, i], -logs[k, i] - log_reach[i]
                    logs[k, i] += min(step, max(room, log1p_positive(fabs(step))))
                for i in range(m):
                    is_far |= fabs(p[k, i]) > 1
            normalise(logs, p, level)
            if not is_far:
                break


def curvatures_along(
    const double[:, :, ::1] images, const double[:, ::1] p, const double[::1] weights
):
    """The Hessian of the loss in the shares of some moves, given their images in predictions."""
    cdef Py_ssize_t s, t, i, k, count = images.shape[0], m = p.shape[1], size = p.size
    cdef double[:, :, ::1] spreads = np.empty_like(images)
    cdef double[:, ::1] roots = np.sqrt(np.multiply(p, weights)), hessian = np.empty((count, count))
    cdef double[::1] mean = np.empty(m)
    with nogil:
        for s in range(count):
            clear(&mean[0], m)
            for k in range(p.shape[0]):
                for i in range(m):
                    mean[i] += p[k, i] * images[s, k, i]
            for k in range(p.shape[0]):
                for i in range(m):
                    spreads[s, k, i] = roots[k, i] * (images[s, k, i] - mean[i])
            for t in range(s + 1):
                hessian[s, t] = hessian[t, s] = dot(&spreads[s, 0, 0], &spreads[t, 0, 0], size)
    return hessian.base

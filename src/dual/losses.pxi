# What dual steps need of a loss: its implicit step, its conjugate, and how much it bends.

from libc.math cimport log

cdef enum:
    MAX_NEWTON_STEPS = 40


cdef inline double implicit_slope(
    Loss loss, double z, double y, double slope, double reach
) noexcept nogil:
    """The new slope a that solves a = loss'(z - reach * (a - slope), y)."""
    if loss.kind == SQUARED:
        return (z - y + reach * slope) / (1 + reach)
    if loss.kind == LOG:
        return implicit_log_slope(loss, z, y, slope, reach)
    loss.smoothing += reach  # a ramp seen through an implicit step is a smoother ramp
    return loss_slope(loss, z + reach * slope, y) if loss.smoothing > 0 else slope


cdef inline double implicit_log_slope(
    Loss loss, double z, double y, double slope, double reach
) noexcept nogil:
    """Newton's method on where the prediction lands. One step is nearly always enough."""
    cdef double guess = z, landing, curvature, change = 0
    cdef int _
    for _ in range(MAX_NEWTON_STEPS):
        curvature = loss_curvature(loss, guess, y)
        change = loss_slope(loss, guess, y) - slope + curvature * (z - guess)
        change /= 1 + reach * curvature
        landing = z - reach * change
        if not fabs(landing - guess) > 0.25:
            break
        # On each side of zero the sigmoid bends one way, so steps that stop there cannot cycle.
        guess = 0 if landing * guess < 0 else landing
    return slope + change


cdef inline double conjugate(Loss loss, double slope, double y) noexcept nogil:
    """The largest slope * z - loss(z, y) over z."""
    if loss.kind == SQUARED:
        return slope * (y + 0.5 * slope)
    if loss.kind == LOG:
        return x_log_x(y + slope) + x_log_x((1 - y) - slope)
    if loss.kind == MARGIN:
        return fabs(slope) * (0.5 * loss.smoothing * fabs(slope) - loss.margin)
    return slope * y + fabs(slope) * (0.5 * loss.smoothing * fabs(slope) + loss.margin)


cdef inline double x_log_x(double x) noexcept nogil:
    return x * log(x) if x > 0 else 0.0


cdef inline double bend(Loss loss, double level) noexcept nogil:
    """A guess at the mean curvature over rows whose mean loss is `level`, kinks included."""
    cdef double width = loss.smoothing  # of the curved part, over the slope that it gains
    if loss.kind == SQUARED:
        return 1
    if loss.kind == RESIDUAL:
        return 1 / max(width, 2 * (loss.margin + level / loss.limit) / loss.limit, 1e-100)
    width = 4 if loss.kind == LOG else width or 1
    return min(max(2 * level, 0.02), 1) / width  # rows that are well classified do not bend


def typical_curvature(loss, double level):
    return bend(as_loss(loss), level)


def conjugate_sums(Table table, loss, Py_ssize_t output, const double[::1] slopes):
    """The weighted sums of the conjugate at each row's slope, and of the slopes."""
    cdef Loss definition = as_loss(loss)
    cdef double weight, conjugate_sum = 0, slope_sum = 0
    cdef Py_ssize_t i
    with nogil:
        for i in range(table.X.n_rows):
            weight = 1 if table.weights == NULL else table.weights[i]
            conjugate_sum += weight * conjugate(definition, slopes[i], table.targets[output, i])
            slope_sum += weight * slopes[i]
    return conjugate_sum, slope_sum


@cython.final
cdef class OutputSweep(ModelSweep):
    cdef Loss loss
    cdef const Py_ssize_t[::1] outputs
    cdef const double[::1] factors

    cdef void visit(self, Block* block, double* sums, double* work) noexcept nogil:
        cdef Vectors z = self.predict(block, work)
        cdef double* values = work + z.count * z.stride
        cdef double* scaled = values + z.stride
        cdef const double* y
        cdef const double* weights = self.table.weights
        cdef Py_ssize_t f, k, n_factors = self.factors.shape[0]
        if weights != NULL:
            weights += block.start
        for k in range(z.count):
            y = &self.table.targets[self.outputs[k], block.start]
            for f in range(n_factors):
                clear(scaled, block.n_rows)
                add_multiple(scaled, self.factors[f], work + k * z.stride, block.n_rows)
                apply_loss(self.loss, scaled, y, values, block.n_rows)
                sums[k * n_factors + f] += weighted_total(values, weights, block.n_rows)


def output_losses(
    Table table, loss, const double[:, ::1] theta, const Py_ssize_t[::1] outputs,
    const double[::1] factors, int n_threads,
):
    """The weighted sum of the loss for each row of `theta` times each of `factors`, on the
    targets of that row's output.
    """
    cdef Py_ssize_t count = theta.shape[0]
    cdef OutputSweep sweep = OutputSweep(table, count, n_threads)
    cdef double[:, ::1] sums = np.empty((count, factors.shape[0]))
    sweep.loss, sweep.outputs, sweep.factors = as_loss(loss), outputs, factors
    sweep.allocate(count * factors.shape[0], (count + 2) * sweep.z_stride, count)
    with nogil:
        sweep.set_model(&theta[0, 0])
        sweep.run()
        copy(&sums[0, 0], sweep.sums, count * factors.shape[0])
    return sums.base

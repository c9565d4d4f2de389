# Losses: value, slope and curvature as functions of a raw prediction z and a target y.
#
# A prediction that is NaN or infinite always gives a value that is not finite. Callers rely on
# that to notice bad data without a pass of their own.

cpdef enum LossKind:
    SQUARED = 0  # (z - y)**2 / 2
    LOG = 1  # y in [0, 1]
    MARGIN = 2  # a ramp in `margin - z` if y is 1, `margin + z` if y is 0: hinge and its kin
    RESIDUAL = 3  # a ramp in `|z - y| - margin`: Huber and the epsilon-insensitive losses
    SOFTMAX = 4  # y is the index of a class, and z has an entry for each

# A ramp is 0 up to an excess of 0, then grows as excess**2 / (2 * smoothing) until its slope
# reaches `limit`, then goes on straight.
ctypedef struct Loss:
    LossKind kind
    double margin
    double smoothing
    double limit


cdef inline Loss as_loss(loss) except *:
    return Loss(loss[0], loss[1], loss[2], loss[3])


cdef inline double loss_value(Loss loss, double z, double y) noexcept nogil:
    cdef double over, steepness
    if loss.kind == SQUARED:
        return 0.5 * (z - y) * (z - y)
    if loss.kind == LOG:
        return log_value(z, y, lesser_odds(z))
    over = excess(loss, z, y)
    steepness = ramp_slope(loss, over)
    return steepness * (over - 0.5 * loss.smoothing * steepness)


cdef inline double loss_slope(Loss loss, double z, double y) noexcept nogil:
    if loss.kind == SQUARED:
        return z - y
    if loss.kind == LOG:
        return log_slope(z, y, lesser_odds(z))
    return uphill(loss, z, y) * ramp_slope(loss, excess(loss, z, y))


cdef inline double loss_curvature(Loss loss, double z, double y) noexcept nogil:
    if loss.kind == SQUARED:
        return 1
    if loss.kind == LOG:
        return sigmoid_tail(z) * (1 - sigmoid_tail(z))
    return 1 / loss.smoothing if 0 < excess(loss, z, y) < loss.limit * loss.smoothing else 0.0


cdef inline double lesser_odds(double z) noexcept nogil:
    return exp_negative(-fabs(z))


cdef inline double log_asymptote(double z, double y) noexcept nogil:
    return (z if z > 0 else 0.0) - y * z


cdef inline double log_value(double z, double y, double odds) noexcept nogil:
    return log_asymptote(z, y) + log1p_unit(odds)


cdef inline double log_slope(double z, double y, double odds) noexcept nogil:
    """sigmoid(z) - y, arranged to keep its digits when sigmoid(z) is nearly 1."""
    cdef double tail = odds / (1 + odds)
    return (1 - y) - tail if z > 0 else tail - y


cdef inline double sigmoid_tail(double z) noexcept nogil:
    """sigmoid(-|z|), the lesser of the two probabilities."""
    cdef double odds = lesser_odds(z)
    return odds / (1 + odds)


cdef inline double uphill(Loss loss, double z, double y) noexcept nogil:
    """The direction of z, 1 or -1, in which a ramp's excess grows."""
    if loss.kind == MARGIN:
        return 1 - 2 * y
    return 1.0 if z > y else -1.0


cdef inline double excess(Loss loss, double z, double y) noexcept nogil:
    if loss.kind == MARGIN:
        return loss.margin + uphill(loss, z, y) * z
    return fabs(z - y) - loss.margin


cdef inline double ramp_slope(Loss loss, double over) noexcept nogil:
    # A margin met exactly still pushes, or a perceptron would never leave zero.
    cdef bint pushes = over >= 0 if loss.kind == MARGIN else over > 0
    cdef double slope = over / loss.smoothing
    slope = slope if slope < loss.limit else loss.limit
    return slope if pushes else 0.0


cdef void apply_loss(
    Loss loss, double* z, const double* y, double* values, Py_ssize_t count
) noexcept nogil:
    """Write the loss of each prediction to `values`, and replace it by its slope."""
    if loss.kind == SQUARED:
        apply_kind(SQUARED, loss, z, y, values, count)
    elif loss.kind == LOG:
        apply_log(z, y, values, count)
    elif loss.kind == MARGIN:
        apply_kind(MARGIN, loss, z, y, values, count)
    else:
        apply_kind(RESIDUAL, loss, z, y, values, count)


cdef inline void apply_kind(
    LossKind kind, Loss loss, double* z, const double* y, double* values, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double value, slope
    loss.kind = kind  # a constant here, so the loop has no branch and vectorises
    for i in range(count):
        value, slope = loss_value(loss, z[i], y[i]), loss_slope(loss, z[i], y[i])
        values[i], z[i] = value, slope


cdef inline void all_lesser_odds(const double* z, double* odds, Py_ssize_t count) noexcept nogil:
    """Short loops overlap more rows than one long one."""
    cdef Py_ssize_t i
    for i in range(count):
        odds[i] = exp_remainder(-fabs(z[i]))
    for i in range(count):
        odds[i] = exp_from_remainder(-fabs(z[i]), odds[i])


cdef inline void apply_log(
    double* z, const double* y, double* values, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double value, slope
    all_lesser_odds(z, values, count)
    for i in range(count):
        value, slope = log_value(z[i], y[i], values[i]), log_slope(z[i], y[i], values[i])
        values[i], z[i] = value, slope


cdef double sum_log_loss(
    double* z, const double* y, double* scratch, Py_ssize_t count
) noexcept nogil:
    """As `apply_log`, for up to a thousand rows when only the sum of their losses is wanted.

    The logarithm of a product then replaces one for each row. It is kept as product - 1, so that
    tiny losses survive.
    """
    cdef Py_ssize_t i, padded_count = round_up(count, 2 * LANES)
    cdef vec growth = splat(0)
    cdef double lanes[LANES]
    cdef const double* odds
    all_lesser_odds(z, scratch, count)
    for i in range(count, padded_count):
        scratch[i] = 0
    for i in range(padded_count // (2 * LANES)):
        odds = scratch + 2 * LANES * i
        growth = compound(growth, compound(load(odds), load(odds + LANES)))
    store(lanes, growth)
    for i in range(1, LANES):
        lanes[0] += lanes[i] * (1 + lanes[0])
    for i in range(count):
        scratch[i], z[i] = log_asymptote(z[i], y[i]), log_slope(z[i], y[i], scratch[i])
    return log1p_positive(lanes[0]) + total(scratch, count)


cdef inline vec compound(vec a, vec b) noexcept nogil:
    """(1 + a) * (1 + b) - 1"""
    return a * (1 + b) + b


cdef void apply_softmax(
    double* z, Py_ssize_t n_classes, Py_ssize_t stride, const double* y, double* values,
    double* scratch, Py_ssize_t count,
) noexcept nogil:
    """As `apply_loss`, with the predictions for class k at `z + k * stride`."""
    cdef double* top = scratch
    cdef double* others = scratch + stride  # the sum of exp(z - top) over the wrong classes
    cdef double* line
    cdef double odds, label
    cdef Py_ssize_t i, k
    highest(z, n_classes, stride, top, count)
    for i in range(count):
        values[i] = top[i] - z[<Py_ssize_t>y[i] * stride + i]
    clear(others, count)
    for k in range(n_classes):
        line, label = z + k * stride, k
        for i in range(count):
            odds = exp_negative(line[i] - top[i])
            line[i] = odds
            others[i] += 0.0 if y[i] == label else odds
    for i in range(count):
        line = z + <Py_ssize_t>y[i] * stride
        top[i], line[i] = line[i], -others[i]
    for i in range(count):
        values[i] += log1p_positive(others[i] + (top[i] - 1))
        top[i] = 1 / (others[i] + top[i])
    for k in range(n_classes):
        multiply(z + k * stride, top, count)


cdef void highest(
    const double* z, Py_ssize_t n_classes, Py_ssize_t stride, double* top, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i, k
    copy(top, z, count)
    for k in range(1, n_classes):
        for i in range(count):
            top[i] = z[k * stride + i] if z[k * stride + i] > top[i] else top[i]


def curvatures(loss, double[::1] z, const double[::1] y):
    """Replace each prediction by the loss's curvature there."""
    cdef Loss definition = as_loss(loss)
    cdef Py_ssize_t i
    with nogil:
        if definition.kind == LOG:  # on its own, this loop vectorises
            for i in range(z.shape[0]):
                z[i] = loss_curvature(definition, z[i], 0)
        else:
            for i in range(z.shape[0]):
                z[i] = loss_curvature(definition, z[i], y[i])

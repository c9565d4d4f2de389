# What scikit-learn's update rule adds to the textbook's. A run without them has NULL for these.

cdef double LEAST_DECAY = 1e-9  # scikit-learn's; with both L1 and averaging, results depend on it

cpdef enum Aggression:
    NOT_AGGRESSIVE = 0
    CAPPED = 1  # passive-aggressive I (Crammer and others, 2006)
    DAMPED = 2  # passive-aggressive II

ctypedef struct Extras:
    Truncation l1  # `paid` is NULL without an L1 penalty
    Average average  # `base` is NULL without averaging
    double decay  # the product of the shrinkings since both were last brought up to date
    Aggression aggression


cdef inline void before_shrinking(Extras* extras, Model* model, double shrink) noexcept nogil:
    extras.decay *= shrink
    if extras.decay >= LEAST_DECAY:
        extras.average.reach /= shrink
        return
    close_ledger(&extras.l1, model)
    if extras.average.base != NULL:
        rebase_average(&extras.average, model)
    extras.decay = 1


cdef double aggressive_slope(
    Aggression aggression, Loss loss, double z, double y, Row row, double rate
) noexcept nogil:
    """The slope whose step would just remove this row's loss, were `rate` no restraint."""
    cdef double norm = row_norm(row), value = loss_value(loss, z, y)
    if aggression == DAMPED:
        return uphill(loss, z, y) * value / (rate * norm + 0.5)
    return uphill(loss, z, y) * min(1.0, value / (rate * norm)) if norm > 0 else 0.0


# The size of w, from which its penalty follows.
ctypedef struct Norms:
    double squares
    double absolutes


cdef Norms measure(const double* v, Py_ssize_t n, double scale, const double* units) noexcept nogil:
    """The norms of scale * v * units. `units` may be NULL."""
    cdef double sizes[TALLY_SIZE]
    cdef Norms norms = Norms(0, 0)
    cdef Py_ssize_t j, count, start = 0
    while start < n:
        count = min(n - start, TALLY_SIZE)
        for j in range(count):
            sizes[j] = fabs(scale * v[start + j] * (1 if units == NULL else units[start + j]))
        norms.squares += dot(sizes, sizes, count)
        norms.absolutes += total(sizes, count)
        start += count
    return norms


cdef inline void follow_norms(
    Norms* norms, Norms* met, double shrink, double step, Row row, double product
) noexcept nogil:
    """Add the norms to those met, then follow w = shrink * w + step * row. `product` is w . row.

    The absolutes have no such formula: with an L1 penalty they are measured afterwards.
    """
    met.squares += norms.squares
    met.absolutes += norms.absolutes
    norms.squares *= shrink * shrink
    norms.squares += step * (2 * shrink * product + step * row_norm(row))
    norms.absolutes *= shrink

# The rows' part in an interior-point step. _solvers/dual/finish/interior.py has the loop.
#
# Every loss but log loss, and the L1 penalty, is a sum of ramps. A ramp's value is the largest
#
#     slope * excess - smoothing * slope**2 / 2,    for 0 <= slope <= limit.
#
# The method keeps the slope strictly inside, at a price for each of its two bounds. It takes
# Newton steps towards the point where, for a `level` that falls to zero,
#
#     excess - smoothing * slope + low_price - high_price = 0
#     low_price * slope = high_price * (limit - slope) = level
#
# Ramps read vectors with an entry for each row's prediction, followed by one for each parameter.

cdef double NO_LIMIT = 1e100
cdef double SURELY_INSIDE = 0.999  # of the way to a bound. An outlier goes all of it, to rounding

ctypedef struct Ramp:
    Py_ssize_t entry  # excess = sign * vector[entry] + offset
    double sign, offset, smoothing, limit  # the row's weight is in the last two
    double excess, slope, headroom, low_price, high_price  # headroom is limit - slope
    double curvature, push  # slope_move = curvature * (excess_move + push)
    double excess_move, slope_move, low_move, high_move


cdef inline double best_slope(const Ramp* ramp, double excess) noexcept nogil:
    return min(excess / ramp.smoothing, ramp.limit) if excess > 0 else 0.0


cdef inline double ramp_value(const Ramp* ramp, double slope, double excess) noexcept nogil:
    return slope * (excess - 0.5 * ramp.smoothing * slope)


@cython.final
cdef class Ramps(Workspace):
    cdef Ramp* ramps
    cdef readonly Py_ssize_t count
    cdef Py_ssize_t n_rows, n_entries

    def __init__(self, Table table, loss, double l1):
        """`l1` stands against the sum of the losses."""
        cdef Loss shape = as_loss(loss)
        cdef Py_ssize_t i, m = table.X.n_rows, n = table.X.n_columns
        cdef Py_ssize_t most = m * (1 if shape.kind == MARGIN else 2) + (2 * n if l1 else 0)
        cdef double y, weight, smoothing, limit
        self.ramps = <Ramp*>self.zeros(most * sizeof(Ramp) // sizeof(double))
        self.n_rows, self.n_entries = m, m + n + 1
        for i in range(m):
            y, weight = table.targets[0, i], 1 if table.weights == NULL else table.weights[i]
            if weight == 0:
                continue
            smoothing, limit = shape.smoothing / weight, min(shape.limit, NO_LIMIT) * weight
            if shape.kind == MARGIN:
                self.add(i, uphill(shape, 0, y), shape.margin, smoothing, limit)
            else:
                self.add(i, 1, -y - shape.margin, smoothing, limit)
                self.add(i, -1, y - shape.margin, smoothing, limit)
        for i in range(m, m + n if l1 else m):
            self.add(i, 1, 0, 0, l1)
            self.add(i, -1, 0, 0, l1)

    cdef void add(
        self, Py_ssize_t entry, double sign, double offset, double smoothing, double limit
    ) noexcept:
        cdef Ramp* r = self.ramps + self.count
        r.entry, r.sign, r.offset, r.smoothing, r.limit = entry, sign, offset, smoothing, limit
        self.count += 1

    def value(self, const double[::1] vector):
        """The sum of the ramps at `vector`."""
        cdef double excess, value = 0
        cdef Ramp* r
        with nogil:
            for r in self.ramps[:self.count]:
                excess = r.sign * vector[r.entry] + r.offset
                value += ramp_value(r, best_slope(r, excess), excess)
        return value

    def centre(self, const double[::1] vector, double level, double blur):
        """Begin at `vector`, with each slope drawn in from its bounds as far as suits `level`.
        No row counts as nearer to its corner than `blur`.
        """
        cdef double slope, distance, room
        cdef Ramp* r
        with nogil:
            for r in self.ramps[:self.count]:
                r.excess = r.sign * vector[r.entry] + r.offset
                slope = best_slope(r, r.excess)
                distance = fabs(r.excess - r.smoothing * slope) + sqrt(level * r.smoothing)
                room = min(level / (distance + blur * (r.entry < self.n_rows)), r.limit / 2)
                r.slope = min(max(slope, room), r.limit - room)
                r.headroom = min(max(r.limit - slope, room), r.limit - room)
                r.low_price, r.high_price = level / r.slope, level / r.headroom

    def curvatures(self):
        """Each entry's weight in the Newton matrix. Every step begins with this."""
        cdef double[::1] sums = np.zeros(self.n_entries)
        cdef Ramp* r
        with nogil:
            for r in self.ramps[:self.count]:
                r.curvature = 1 / (r.smoothing + r.low_price / r.slope + r.high_price / r.headroom)
                sums[r.entry] += r.curvature
        return sums.base

    def aim(self, double level, double foresight):
        """Each entry's force on the parameters, for a step towards `level`. It allows for
        `foresight` times the second-order error of the last step that was tried.
        """
        cdef double[::1] forces = np.zeros(self.n_entries)
        cdef Ramp* r
        with nogil:
            for r in self.ramps[:self.count]:
                r.low_move = (level - foresight * r.low_move * r.slope_move) / r.slope
                r.high_move = (level + foresight * r.high_move * r.slope_move) / r.headroom
                r.push = r.excess - r.smoothing * r.slope + r.low_move - r.high_move
                forces[r.entry] += r.sign * (r.slope + r.curvature * r.push)
        return forces.base

    def follow(self, const double[::1] move):
        """Work out each ramp's answer to the parameters' `move`, after `aim`. Return how much of
        the step can be taken, and the mean level that it leads to.
        """
        cdef double low, high, share, worst = 1, now = 0, linear = 0, quadratic = 0
        cdef Ramp* r
        with nogil:
            for r in self.ramps[:self.count]:
                r.excess_move = r.sign * move[r.entry]
                r.slope_move = r.curvature * (r.excess_move + r.push)
                low, high = r.slope_move / r.slope, r.slope_move / r.headroom
                r.low_move -= r.low_price * (1 + low)
                r.high_move -= r.high_price * (1 - high)
                worst = max(worst, -low, high)
                worst = max(worst, -r.low_move / r.low_price, -r.high_move / r.high_price)
                now += r.low_price * r.slope + r.high_price * r.headroom
                linear += r.low_move * r.slope + r.high_move * r.headroom
                linear += (r.low_price - r.high_price) * r.slope_move
                quadratic += (r.low_move - r.high_move) * r.slope_move
        share = 1 / worst
        return share, max(now + share * (linear + share * quadratic), 0) / (2 * self.count)

    def advance(self, double share):
        """Take that share of the step. Return the mean level."""
        cdef double levels = 0
        cdef Ramp* r
        with nogil:
            for r in self.ramps[:self.count]:
                r.excess += share * r.excess_move
                r.slope += share * r.slope_move
                r.headroom -= share * r.slope_move
                r.low_price += share * r.low_move
                r.high_price += share * r.high_move
                levels += r.low_price * r.slope + r.high_price * r.headroom
        return levels / (2 * self.count)

    def forces(self):
        """Each entry's force on the parameters, as the slopes stand."""
        cdef double[::1] forces = np.zeros(self.n_entries)
        cdef Ramp* r
        with nogil:
            for r in self.ramps[:self.count]:
                forces[r.entry] += r.sign * r.slope
        return forces.base

    def dual_values(self, const double[::1] move):
        """Let the slopes answer `move` by their curvature alone. Return the sum of the ramps
        with those slopes, after the move and at zero, and whether all stayed within their bounds.
        """
        cdef double slope_move, slope, excess_move, moved = 0, at_zero = 0
        cdef bint is_inside = True
        cdef Ramp* r
        with nogil:
            for r in self.ramps[:self.count]:
                excess_move = r.sign * move[r.entry]
                slope_move = r.curvature * excess_move
                is_inside &= -SURELY_INSIDE * r.slope < slope_move < SURELY_INSIDE * r.headroom
                slope = min(max(r.slope + slope_move, 0.0), r.limit)
                moved += ramp_value(r, slope, r.excess + excess_move)
                at_zero += ramp_value(r, slope, r.offset)
        return moved, at_zero, is_inside

# Batch gradient descent: theta -= rate * gradient, over and over.

# Multiplications in one kernel call. Python sees Ctrl-C only between calls.
cpdef enum:
    MAX_CALL_WORK = 1_000_000_000


cpdef double pass_work(double n_entries, double n_rows, double n_features, double n_outputs):
    """The multiplications in a step that reads the data."""
    return n_outputs * (2 * (n_entries + WORK_PER_ROW * n_rows) + 4 * (n_features + 1))


cdef class Objective(Workspace):
    """A sum of losses, as a function of theta."""

    cdef double* direction  # if not NULL, `evaluate` writes there what steps follow instead

    cdef double evaluate(self, const double* theta, double* gradient) except? -1 nogil:
        """Return the sum, and write its gradient."""

    cdef double evaluate_last(self, const double* theta, double* gradient) except? -1 nogil:
        """The same, where nothing will read the gradient."""
        return self.evaluate(theta, gradient)

    def __call__(self, const double[:, ::1] theta):
        cdef double[:, ::1] gradient = np.empty((theta.shape[0], theta.shape[1]))
        cdef double value
        with nogil:
            value = self.evaluate(&theta[0, 0], &gradient[0, 0])
        return value, gradient.base


@cython.final
cdef class PythonObjective(Objective):
    """An objective given as `function(theta) -> (sum, gradient)`, for data held in blocks."""

    cdef object function
    cdef object shape

    def __init__(self, function, shape):
        self.function, self.shape = function, shape

    cdef double evaluate(self, const double* theta, double* gradient) except? -1 nogil:
        with gil:
            return self.call(theta, gradient)

    cdef double call(self, const double* theta, double* gradient) except? -1:
        cdef double[:, ::1] array = np.empty(self.shape)
        copy(&array[0, 0], theta, array.size)
        value, array = self.function(array.base)
        copy(gradient, &array[0, 0], array.size)
        return value


@cython.final
cdef class Descent(Workspace):
    """Descends `objective / total_weight + ridge / 2 * sum(w**2)`, moving `theta` in place.

    The step of feature j is multiplied by `scales[j]`, unless that is None.
    """

    cdef Objective objective
    cdef double[:, ::1] theta
    cdef double* gradient
    cdef double* previous
    cdef double* metric  # a factor on the step of each column of theta
    cdef double mean_factor, ridge
    cdef const double[::1] means, test_weights
    cdef double threshold
    cdef readonly double cost
    cdef readonly bint converged
    cdef readonly Py_ssize_t n_iter
    # The last iteration to gain less than `fair_share` of what its slope promised, or -1.
    cdef readonly Py_ssize_t last_setback
    cdef double fair_share

    def __init__(
        self, Objective objective, loss, double[:, ::1] theta, const double[::1] scales,
        bint fit_intercept, double total_weight, double ridge,
    ):
        cdef Py_ssize_t j, n = theta.shape[1] - 1
        self.objective, self.theta = objective, theta
        self.mean_factor, self.ridge = 1 / total_weight, ridge
        self.metric = self.zeros(n + 1)
        for j in range(n):
            self.metric[j] = 1 if scales is None else scales[j]
        self.metric[n] = fit_intercept
        # Squared loss gains under half of a step's promise once alpha * L > 1, and then L
        # itself settles the matter. For other losses only a step that gains nothing is suspect.
        self.fair_share = 0.5 if as_loss(loss).kind == SQUARED else 1e-3
        self.gradient = self.zeros(2 * theta.shape[0] * theta.shape[1])
        self.previous = self.gradient + theta.shape[0] * theta.shape[1]
        self.last_setback, self.threshold = -1, -1
        self.look()

    def look(self):
        """Take the cost and the gradient at theta as it now stands."""
        with nogil:
            self.cost = self.evaluate(False)

    def stop_below(self, double threshold, const double[::1] means, const double[::1] weights):
        """Converge once sum(weights * (gradient - means * intercept's gradient)**2) is this low."""
        self.threshold, self.means, self.test_weights = threshold, means, weights
        self.converged = self.is_flat()

    def run(self, const double[:] rates, double[::1] history, bint ends_run):
        """Take a step for each entry of `history`, and write the cost after it there.

        Stops early at convergence, or before a step whose cost is not finite. With `ends_run`, no
        step or test may follow.
        """
        cdef Py_ssize_t i, size = self.theta.shape[0] * self.theta.shape[1]
        cdef double promised, cost
        with nogil:
            for i in range(history.shape[0]):
                if self.converged:
                    break
                promised = self.step(rates[i if rates.shape[0] > 1 else 0])
                cost = self.evaluate(ends_run and i + 1 == history.shape[0])
                if not isfinite(cost):
                    copy(&self.theta[0, 0], self.previous, size)
                    break
                if self.cost - cost < self.fair_share * promised - 1e-12 * cost:
                    self.last_setback = self.n_iter
                history[i] = self.cost = cost
                self.n_iter += 1
                self.converged = self.threshold >= 0 and self.is_flat()

    cdef inline double step(self, double rate) noexcept nogil:
        """Move theta, and return the fall in cost that the slope promises. Spends the gradient."""
        cdef Py_ssize_t j, k, width = self.theta.shape[1]
        cdef const double* metric = &self.metric[0]
        cdef double* theta = &self.theta[0, 0]
        cdef double* previous = self.previous
        cdef double* gradient = self.gradient
        cdef const double* direction = gradient
        cdef double move
        if self.objective.direction != NULL:
            direction, rate = self.objective.direction, rate * self.mean_factor
        for k in range(self.theta.shape[0]):
            for j in range(k * width, (k + 1) * width):
                move = rate * metric[j - k * width] * direction[j]
                previous[j] = theta[j]
                theta[j] -= move
                gradient[j] *= move
        return total(gradient, self.theta.shape[0] * width)

    cdef inline double evaluate(self, bint is_last) except? -1 nogil:
        cdef Py_ssize_t j, k, n = self.theta.shape[1] - 1
        cdef double cost
        cdef double* w
        if is_last:
            cost = self.objective.evaluate_last(&self.theta[0, 0], self.gradient)
        else:
            cost = self.objective.evaluate(&self.theta[0, 0], self.gradient)
        cost *= self.mean_factor
        for j in range(self.theta.shape[0] * (n + 1)):
            self.gradient[j] *= self.mean_factor
        if self.ridge != 0:
            for k in range(self.theta.shape[0]):
                w = &self.theta[k, 0]
                cost += 0.5 * self.ridge * dot(w, w, n)
                add_multiple(self.gradient + k * (n + 1), self.ridge, w, n)
        return cost

    cdef bint is_flat(self) noexcept nogil:
        cdef Py_ssize_t j, k, n = self.theta.shape[1] - 1
        cdef double slope, size = 0
        cdef const double* gradient
        for k in range(self.theta.shape[0]):
            gradient = self.gradient + k * (n + 1)
            for j in range(n + 1):
                slope = gradient[j] - self.means[j] * gradient[n]
                size += self.test_weights[j] * slope * slope
        return size <= self.threshold

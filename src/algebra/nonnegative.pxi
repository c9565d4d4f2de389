# Least squares with no negative weight, by Lawson and Hanson's active-set method:
#
#     while some weight held at zero would lower the error by rising:
#         free it
#         move towards the least squares of the free weights, holding any that reaches zero
#
# Rotations keep the free columns triangular, so no step solves from scratch.

cdef double LEAST_PULL = 1e-13  # a cosine; a column that depends on the free ones stays below it
cdef double LEAST_ERROR = 1e-15  # relative to the target


@cython.final
cdef class ActiveSet(Workspace):
    cdef double[:, ::1] columns  # as rows, with the target last
    cdef double* norms
    cdef double* w
    cdef double* goal
    cdef Py_ssize_t* free  # free column i is zero after its entry i
    cdef Py_ssize_t n, length, n_free

    def __init__(self, double[:, ::1] columns, double[::1] w):
        self.columns, self.w = columns, &w[0]
        self.n, self.length = w.shape[0], columns.shape[1]
        self.norms, self.goal = self.zeros(self.n + 1), self.zeros(self.length)
        self.free = <Py_ssize_t*>self.zeros(self.length)
        for j in range(self.n + 1):
            self.norms[j] = self.tail_norm(j)

    cdef int run(self) except -1 nogil:
        cdef Py_ssize_t keenest, idle_rounds = 0
        cdef double error = self.norms[self.n], lowest = error
        # Each round lowers the error, though rounding may hide that for a while.
        while error > LEAST_ERROR * self.norms[self.n] and idle_rounds <= self.n:
            keenest = self.keenest(LEAST_PULL * error)
            if keenest < 0:
                break
            self.release(keenest)
            while not self.move():
                pass
            error = self.tail_norm(self.n)
            idle_rounds, lowest = 0 if error < lowest else idle_rounds + 1, min(error, lowest)
            with gil:
                PyErr_CheckSignals()
        return 0

    cdef double tail_dot(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        """The product of what the free columns leave of two others."""
        cdef Py_ssize_t k = self.n_free
        return dot(&self.columns[i, 0] + k, &self.columns[j, 0] + k, self.length - k)

    cdef double tail_norm(self, Py_ssize_t j) noexcept nogil:
        return sqrt(self.tail_dot(j, j))

    cdef Py_ssize_t keenest(self, double least) noexcept nogil:
        cdef Py_ssize_t j, best = -1
        cdef double pull
        for j in range(self.n):
            if self.w[j] == 0 and (pull := self.tail_dot(j, self.n)) > least * self.norms[j]:
                best, least = j, pull / self.norms[j]
        return best

    cdef void release(self, Py_ssize_t new) noexcept nogil:
        """Free a column. Householder's reflection clears its tail."""
        cdef Py_ssize_t j, k = self.n_free, count = self.length - k
        cdef double* normal = &self.columns[new, k]
        cdef double head = self.tail_norm(new) * (-1 if normal[0] > 0 else 1)
        normal[0] -= head
        for j in range(self.n + 1):
            if j == self.n or (j != new and self.w[j] == 0):
                add_multiple(
                    &self.columns[j, k], self.tail_dot(j, new) / (head * normal[0]), normal, count
                )
        clear(normal, count)
        normal[0], self.free[k] = head, new
        self.n_free += 1

    cdef bint move(self) noexcept nogil:
        """Go towards the least squares of the free weights, and return whether we got there."""
        cdef Py_ssize_t i, j, blocking = -1
        cdef double reach = 1
        copy(self.goal, &self.columns[self.n, 0], self.n_free)
        for i in range(self.n_free - 1, -1, -1):
            j = self.free[i]
            self.goal[i] /= self.columns[j, i]
            add_multiple(self.goal, -self.goal[i], &self.columns[j, 0], i)
            if self.goal[i] <= 0 and self.w[j] <= reach * (self.w[j] - self.goal[i]):
                blocking, reach = i, self.w[j] / (self.w[j] - self.goal[i]) if self.w[j] else 0
        for i in range(self.n_free):
            j = self.free[i]
            self.w[j] = max((1 - reach) * self.w[j] + reach * self.goal[i], 0.0)
        if blocking >= 0:
            self.hold(blocking)
        return blocking < 0

    cdef void hold(self, Py_ssize_t position) noexcept nogil:
        """Hold a weight at zero. Givens's rotations close the gap in the triangle."""
        cdef Py_ssize_t i, j
        cdef double cosine, sine, radius
        cdef double* pair
        self.w[self.free[position]] = 0
        self.n_free -= 1
        for i in range(position, self.n_free):
            self.free[i] = self.free[i + 1]
            pair = &self.columns[self.free[i], i]
            radius = sqrt(pair[0] * pair[0] + pair[1] * pair[1])
            cosine, sine = pair[0] / radius, pair[1] / radius
            for j in range(self.n + 1):
                pair = &self.columns[j, i]
                pair[0], pair[1] = (
                    cosine * pair[0] + sine * pair[1], cosine * pair[1] - sine * pair[0]
                )
            self.columns[self.free[i], i + 1] = 0


def nonnegative_least_squares(R, z):
    """The w >= 0 that minimises |R w - z|."""
    w = np.zeros(R.shape[1])
    columns = np.empty((len(w) + 1, len(z)))
    columns[: len(w)], columns[len(w)] = R.T, z
    cdef ActiveSet method
    if len(z):
        method = ActiveSet(columns, w)
        with nogil:
            method.run()
    return w

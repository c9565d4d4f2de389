# Squared loss without reading the data again. Around an anchor where a true pass gave the sum J
# and the gradient g, a move d changes them to J + g.d + d'Gd / 2 and g + Gd, G being the Gram
# matrix. Those terms cancel as the fit improves, so the anchor follows the descent.

cdef enum:
    MAX_CANCELLATION = 1000  # three digits
    FIRST_RENEWAL = 4096  # evaluations; rounding in G also adds up over a long, slow run
    MIN_THREAD_WORK = 16000  # multiplications


@cython.final
cdef class Quadratic(Objective):
    cdef Objective exact
    cdef Lines gram
    cdef double* column_norms
    cdef double* anchor
    cdef double* anchor_gradient
    cdef double anchor_value
    cdef Vectors move
    cdef Vectors gradient
    cdef Py_ssize_t n_evaluations, next_renewal, n_tasks

    def __init__(
        self, Objective exact, const double[:, ::1] gram, Py_ssize_t n_outputs, int n_threads
    ):
        cdef Py_ssize_t j, width = gram.shape[0], stride = padded(width)
        cdef double* matrix = self.zeros((width + 1) * stride)
        self.exact = exact
        self.gram = Lines(<char*>matrix, False, width, width, stride * sizeof(double), NOTHING)
        self.column_norms = matrix + width * stride
        for j in range(width):
            copy(matrix + j * stride, &gram[j, 0], width)
            self.column_norms[j] = sqrt(fabs(gram[j, j]))
        self.move = Vectors(self.zeros(3 * n_outputs * stride), n_outputs, stride)
        self.anchor = self.move.first + n_outputs * stride
        self.anchor_gradient = self.anchor + n_outputs * stride
        self.n_tasks = max(1, min(n_threads, n_outputs * width * width // MIN_THREAD_WORK))

    cdef double evaluate(self, const double* theta, double* gradient) except? -1 nogil:
        cdef Py_ssize_t j, k, at, width = self.gram.count
        cdef double reach, terms = self.anchor_value, change = 0, value
        cdef double* move
        self.n_evaluations += 1
        if self.n_evaluations > self.next_renewal:
            self.next_renewal = max(FIRST_RENEWAL, 2 * self.n_evaluations)
            return self.drop_anchor(theta, gradient)

        for k in range(self.move.count):
            move, reach = self.move.first + k * self.move.stride, 0
            for j in range(width):
                at = k * width + j
                move[j] = theta[at] - self.anchor[at]
                gradient[at] = self.anchor_gradient[at]
                reach += fabs(move[j]) * self.column_norms[j]
            terms += reach * reach
        self.gradient = Vectors(gradient, self.move.count, width)
        run_tasks(multiply_share, <void*>self, self.n_tasks, self.n_tasks)
        for k in range(self.move.count):
            move = self.move.first + k * self.move.stride
            for j in range(width):
                at = k * width + j
                change += move[j] * (self.anchor_gradient[at] + gradient[at])
        value = self.anchor_value + 0.5 * change
        if terms <= MAX_CANCELLATION * value:
            return value
        return self.drop_anchor(theta, gradient)

    cdef double drop_anchor(self, const double* theta, double* gradient) except? -1 nogil:
        cdef Py_ssize_t size = self.move.count * self.gram.count
        with gil:
            PyErr_CheckSignals()  # the caller sized this run for steps that read no data
        self.anchor_value = self.exact.evaluate(theta, gradient)
        copy(self.anchor, theta, size)
        copy(self.anchor_gradient, gradient, size)
        return self.anchor_value

    cdef void multiply(self, Py_ssize_t share) noexcept nogil:
        cdef Lines lines = self.gram
        cdef Vectors gradient = self.gradient
        cdef Py_ssize_t size = padded((lines.count + self.n_tasks - 1) // self.n_tasks)
        cdef Py_ssize_t start = min(share * size, lines.count)
        lines.first += start * lines.stride
        lines.count = min(size, lines.count - start)
        gradient.first += start
        dots(lines, self.move, gradient)


cdef void multiply_share(void* quadratic, Py_ssize_t share, int thread) noexcept nogil:
    (<Quadratic>quadratic).multiply(share)

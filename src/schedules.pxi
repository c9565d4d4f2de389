# The formulas of `gdfast.schedules`. Each turns a copy of the update numbers into their rates.

from libc.math cimport M_PI, NAN, floor, log, pow


def inverse_time_rates(t, double alpha, double decay, double power):
    cdef Py_ssize_t i, count
    cdef double* x
    rates = as_doubles(t, &x, &count)
    if power == 1:
        for i in range(count):
            x[i] = alpha / (1 + decay * x[i])
    else:
        for i in range(count):
            x[i] = log1p_positive(decay * x[i]) if x[i] >= 0 else NAN
        for i in range(count):
            x[i] = alpha * exp_negative(-power * x[i])
    return rates[()]


def exponential_rates(t, double alpha, double rate):
    cdef Py_ssize_t i, count
    cdef double* x
    cdef double logarithm = log(rate)
    rates = as_doubles(t, &x, &count)
    for i in range(count):
        x[i] = alpha * exp_negative(logarithm * x[i])
    return rates[()]


def step_rates(t, double alpha, double every, double factor):
    cdef Py_ssize_t i, count
    cdef double* x
    cdef double steps, rate = alpha, start = 0, stop = every  # of the latest stair
    rates = as_doubles(t, &x, &count)
    for i in range(count):
        if not start <= x[i] < stop:
            steps = floor(x[i] / every)
            rate, start, stop = alpha * pow(factor, steps), steps * every, (steps + 1) * every
        x[i] = rate
    return rates[()]


def cosine_rates(t, double alpha, double updates):
    """(1 + cos(2 * angle)) / 2 is cos(angle)**2, which keeps its digits near the end."""
    cdef Py_ssize_t i, count
    cdef double* x
    cdef double cosine, pace = M_PI / 2 / updates
    rates = as_doubles(t, &x, &count)
    for i in range(count):
        cosine = cos_acute(pace * x[i])
        x[i] = 0 if x[i] >= updates else alpha * cosine * cosine
    return rates[()]


cdef object as_doubles(t, double** values, Py_ssize_t* count):
    """A new, contiguous array. Indexing it by () gives a number if it has no axes."""
    array = np.asarray(t).astype(FLOAT64, "C")
    values[0], count[0] = <double*>inspect(array).values, array.size
    return array

# The mean of the points visited, at the cost of a row's entries per update (Xu, 2011).
#
# The sum of the points is `base + reach * w`. Shrinking w changes only `reach`, and adding a row
# to w takes it from `base`. L1 truncation is not taken from `base`, so it reaches back to earlier
# points: that is scikit-learn's rule.

ctypedef struct Average:
    double* base  # with the sum of the intercepts last
    double reach
    Py_ssize_t count  # of points so far; below zero, minus the updates to go before the first


cdef void open_average(Average* average, const Model* model) noexcept nogil:
    """Turn the mean that `base` holds between epochs into the sum."""
    cdef Py_ssize_t j
    for j in range(model.n_columns + 1):
        average.base[j] *= max(average.count, 0)
    add_multiple(average.base, -average.reach * model.scale, model.v, model.n_columns)


cdef void close_average(Average* average, const Model* model) noexcept nogil:
    cdef Py_ssize_t j
    add_multiple(average.base, average.reach * model.scale, model.v, model.n_columns)
    for j in range(model.n_columns + 1):
        average.base[j] /= max(average.count, 1)


cdef inline void average_add(Average* average, double step, Row row) noexcept nogil:
    """Keep the sum as it is while w += step * row."""
    if average.reach != 0:
        row_add(average.base, -average.reach * step, row)


cdef inline void count_point(Average* average, const Model* model) noexcept nogil:
    average.count += 1
    if average.count > 0:
        average.reach += 1
        average.base[model.n_columns] += model.intercept


cdef void rebase_average(Average* average, const Model* model) noexcept nogil:
    """Move the whole sum to `base`, before w shrinks so far that its digits would go."""
    add_multiple(average.base, average.reach * model.scale, model.v, model.n_columns)
    average.reach = 0

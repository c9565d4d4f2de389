# One output's parameters. Its weights are `scale * (v - pull * offset)`: shrinking them, and
# subtracting the table's offset from a sparse row, then each change one number, not n.

ctypedef struct Model:
    double* v
    Py_ssize_t n_columns
    double intercept
    double scale
    const double* offset
    double pull
    double offset_dot_v
    double offset_norm


cdef Model open_model(double* theta, Py_ssize_t n, const double* offset) noexcept nogil:
    cdef Model model = Model(theta, n, theta[n], 1, offset, 0, 0, 0)
    if offset != NULL:
        model.offset_dot_v, model.offset_norm = dot(offset, theta, n), dot(offset, offset, n)
    return model


cdef inline void settle(Model* model) noexcept nogil:
    """Make `v` the plain weights again, with the intercept after them."""
    model[0] = settled(model[0])  # by value, so that the caller's model can live in registers


cdef Model settled(Model model) noexcept nogil:
    cdef Py_ssize_t j
    if model.offset != NULL:
        add_multiple(model.v, -model.pull, model.offset, model.n_columns)
    if model.scale != 1:
        for j in range(model.n_columns):
            model.v[j] *= model.scale
    model.v[model.n_columns] = model.intercept
    return open_model(model.v, model.n_columns, model.offset)


cdef inline double model_predict(const Model* model, Row row) noexcept nogil:
    cdef double z = row_dot(row, model.v)
    if model.offset != NULL:
        z -= model.offset_dot_v + model.pull * (row_dot(row, model.offset) - model.offset_norm)
    return model.scale * z + model.intercept


cdef inline void model_add(Model* model, double factor, Row row) noexcept nogil:
    """w += factor * row"""
    factor *= 1 / model.scale
    row_add(model.v, factor, row)
    if model.offset != NULL:
        model.pull += factor
        model.offset_dot_v += factor * row_dot(row, model.offset)


cdef inline void model_shrink(Model* model, double amount, const double* scale) noexcept nogil:
    """w -= amount * w, where w is in the caller's units and the model's are w / scale."""
    cdef Py_ssize_t j
    if scale == NULL:
        model.scale *= 1 - amount
        if not 1e-9 < fabs(model.scale) < 1e9:
            settle(model)
    else:
        settle(model)
        for j in range(model.n_columns):
            model.v[j] *= 1 - amount * scale[j] * scale[j]
        model[0] = open_model(model.v, model.n_columns, model.offset)

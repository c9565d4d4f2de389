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


cdef Model open_model(double* w, Py_ssize_t n, double b, const double* offset) noexcept nogil:
    cdef Model model = Model(w, n, b, 1, offset, 0, 0, 0)
    if offset != NULL:
        model.offset_dot_v, model.offset_norm = dot(offset, w, n), dot(offset, offset, n)
    return model


cdef inline void settle(Model* model) noexcept nogil:
    """Make `v` the plain weights again."""
    model.offset_dot_v = spell_out(model[0])  # by value, so that the model can live in registers
    model.scale, model.pull = 1, 0


cdef double spell_out(Model model) noexcept nogil:
    """Write the weights to `v`, and return their product with the offset."""
    cdef Py_ssize_t j
    if model.offset != NULL:
        add_multiple(model.v, -model.pull, model.offset, model.n_columns)
    if model.scale != 1:
        for j in range(model.n_columns):
            model.v[j] *= model.scale
    return 0 if model.offset == NULL else dot(model.offset, model.v, model.n_columns)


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
        settle(model)

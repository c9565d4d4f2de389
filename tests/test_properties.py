"""Generated shapes, strides, types and sparse structures: the reference's result, or an error."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from support import (
    CALLS,
    TOLERANCE,
    assert_matches_reference,
    assert_same_fit,
    some_point,
    some_weights,
)

from gdfast import _kernels

shapes = st.tuples(st.integers(1, 70), st.integers(1, 70))
seeds = st.integers(0, 1000)
penalties = st.sampled_from([0.0, 0.5])
float_types = st.sampled_from([np.float64, np.float32])
index_types = st.sampled_from([np.int32, np.int64])
steps = st.sampled_from([1, 1, 2, -1, -3])


@pytest.fixture(scope="module", autouse=True)
def restore_simd_level():
    level = _kernels.level
    yield
    _kernels.use(level)


def draw_build_and_objective(draw, n_rows):
    _kernels.use(draw(st.sampled_from(_kernels.supported_levels())))
    weights = some_weights(n_rows) if draw(st.booleans()) else None
    return {"lambda_": draw(penalties), "sample_weight": weights}


def draw_view(draw, array):
    """The same values inside a larger buffer of NaN, which any stray read would pick up."""
    index = tuple(slice(None, None, draw(steps)) for _ in array.shape)
    shape = [length * abs(part.step) for length, part in zip(array.shape, index, strict=True)]
    margin = draw(st.integers(1, 17))
    buffer = np.full(np.prod(shape) + 2 * margin, np.nan, array.dtype)
    view = buffer[margin:-margin].reshape(shape, order=draw(st.sampled_from("CF")))[index]
    view[...] = array
    return view


@given(shapes, seeds, float_types, st.data())
def test_dense_views(model, shape, seed, dtype, data):
    X, y = (draw_view(data.draw, array.astype(dtype)) for array in model.data(*shape, seed))
    objective = draw_build_and_objective(data.draw, len(X))
    assert_matches_reference(model, X, y, TOLERANCE[dtype], **objective)


@given(shapes, seeds, float_types, index_types, st.data())
def test_sparse_patterns(model, shape, seed, dtype, index_type, data):
    """Entries land anywhere, so rows may be empty, unsorted or hold a column twice."""
    rng = np.random.default_rng(seed)
    lengths = rng.binomial(shape[1], data.draw(st.sampled_from([0, 0.02, 0.3, 1])), shape[0])
    # Eighths add exactly in float32, however the duplicates are summed.
    values = rng.integers(-1, 3, lengths.sum()).astype(dtype) / 8
    X = sp.csr_array(
        (values, rng.integers(shape[1], size=len(values)), [0, *lengths.cumsum()]), shape
    )
    X.indices, X.indptr = X.indices.astype(index_type), X.indptr.astype(index_type)
    dense = X.toarray()
    y = model.targets(dense, seed)
    X = X.asformat(data.draw(st.sampled_from(["csr", "csc", "coo"])))
    objective = draw_build_and_objective(data.draw, shape[0])
    assert_matches_reference(model, X, y, TOLERANCE[dtype], clean=(dense, y), **objective)


@given(shapes, seeds, st.sampled_from([np.asarray, np.asfortranarray, sp.csr_array]), st.data())
def test_stochastic_options(model, shape, seed, form, data):
    X, y = model.sparse_data(*shape, density=0.6, seed=seed)
    options = {
        "alpha": 0.02 / shape[1],
        "epochs": data.draw(st.integers(0, 3)),
        "batch_size": data.draw(st.integers(1, 80)),
        "order": data.draw(st.sampled_from(["shuffle", "random", "cyclic"])),
        "seed": seed,
        "fit_intercept": data.draw(st.booleans()),
        "scale": data.draw(st.booleans()),
        "record_path": data.draw(st.booleans()),
        **draw_build_and_objective(data.draw, shape[0]),
    }
    if options["scale"]:
        options["lambda_"] = 0.0  # on a column of tiny spread it would make this rate unstable
    assert_same_fit(
        model.fast.stochastic_gradient_descent(form(X), y, **options),
        model.reference.stochastic_gradient_descent(X, y, **options),
    )


def is_well_formed(X):
    width = X.shape[1 if X.format == "csr" else 0]
    pointers, indices = X.indptr.tolist(), X.indices.tolist()
    return (
        pointers == sorted(pointers)
        and pointers[0] == 0
        and pointers[-1] <= len(indices)
        and all(0 <= index < width for index in indices[: pointers[-1]])
    )


@given(
    st.sampled_from([sp.csr_array, sp.csc_array]),
    index_types,
    st.sampled_from(["indices", "indptr"]),
    st.integers(0, 100),
    st.integers(-2, 20) | st.sampled_from([-(2**31), 2**31 - 1]),
    st.sampled_from(list(CALLS)),
)
def test_one_corrupted_index(model, form, index_type, name, position, value, call):
    dense, y = model.sparse_data(8, 6, density=0.4)
    X = form(dense)
    X.indices, X.indptr = X.indices.astype(index_type), X.indptr.astype(index_type)
    array = getattr(X, name)
    array[position % len(array)] = value
    if is_well_formed(X):
        assert_matches_reference(model, X, y, calls=[call])
    else:
        with pytest.raises(ValueError, match="malformed"):
            CALLS[call](model.fast, X, y, *some_point(dense, y))

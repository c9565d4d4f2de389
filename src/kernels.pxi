# The kernels, from the bottom up. Each file uses only those above it.
#
# Parameters are `theta`, of shape (outputs, columns + 1), with the intercept last. Targets and
# predictions are (outputs, rows). All arithmetic is float64, whatever the type of the data.

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t, uintptr_t
from libc.string cimport memcpy, memset

import numpy as np

include "simd.pxi"
include "memory.pxi"
include "threads.pxi"
include "elementary.pxi"
include "losses.pxi"
include "table.pxi"
include "rows.pxi"
include "lines.pxi"
include "blocks.pxi"
include "sweep.pxi"
include "descent.pxi"
include "gradient.pxi"
include "prediction.pxi"
include "direct.pxi"
include "transforms.pxi"
include "moments.pxi"
include "panels.pxi"
include "gram.pxi"
include "pivoting.pxi"
include "nonnegative.pxi"
include "conjugate.pxi"
include "quadratic.pxi"
include "secants.pxi"
include "lasso.pxi"
include "sgd.pxi"
include "dual_losses.pxi"
include "dual.pxi"
include "dual_epoch.pxi"
include "dual_stream.pxi"
include "dual_ascent.pxi"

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
from libc.stdlib cimport labs
from libc.string cimport memcpy, memset

import numpy as np

# Vectors, scratch memory, threads, elementary functions.
include "base/simd.pxi"
include "base/memory.pxi"
include "base/threads.pxi"
include "base/elementary.pxi"

# What is minimised.
include "losses.pxi"

# Reading X: by the row, by the block, and in a whole pass.
include "data/table.pxi"
include "data/values.pxi"
include "data/reading.pxi"
include "data/structure.pxi"
include "data/rows.pxi"
include "data/origin.pxi"
include "data/lines.pxi"
include "data/blocks.pxi"
include "data/strands.pxi"
include "data/columns.pxi"
include "data/sweep.pxi"

# Batch descent, and the other passes over all rows.
include "batch/descent.pxi"
include "batch/gradient.pxi"
include "batch/quadratic.pxi"
include "batch/row_space.pxi"
include "batch/prediction.pxi"
include "batch/transforms.pxi"
include "batch/moments.pxi"

# A short way to those from the public functions.
include "direct/arguments.pxi"
include "direct/calls.pxi"

# Decaying learning rates.
include "schedules.pxi"

# Linear algebra for the automatic batch solvers.
include "algebra/panels.pxi"
include "algebra/gram.pxi"
include "algebra/pivoting.pxi"
include "algebra/normal.pxi"
include "algebra/nonnegative.pxi"
include "algebra/conjugate.pxi"
include "algebra/secants.pxi"
include "algebra/factorised.pxi"
include "algebra/lasso.pxi"
include "algebra/row_steps.pxi"

# Stochastic descent at a given learning rate. The loop is in descent.pxi.
include "sgd/model.pxi"
include "sgd/slope.pxi"
include "sgd/tally.pxi"
include "sgd/truncation.pxi"
include "sgd/averaging.pxi"
include "sgd/extras.pxi"
include "sgd/visits.pxi"
include "sgd/descent.pxi"
include "sgd/groups.pxi"
include "sgd/pools.pxi"
include "sgd/columns.pxi"
include "sgd/routes.pxi"
include "sgd/relay.pxi"
include "sgd/epochs.pxi"
include "sgd/row_major.pxi"

# Stochastic descent that needs no learning rate.
include "dual/losses.pxi"
include "dual/steps.pxi"
include "dual/epoch.pxi"
include "dual/stream.pxi"
include "dual/ascent.pxi"
include "dual/ramps.pxi"

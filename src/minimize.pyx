"""The part of `gdfast.minimize` that runs between two calls of the caller's function.

NumPy would spend longer here than a cheap function does. Vectors are flat, contiguous float64.
"""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree
from cpython.time cimport monotonic
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, isfinite, nextafter
from libc.stdint cimport uintptr_t
from libc.string cimport memcpy, memset

import numpy as np

include "base/simd.pxi"
include "base/memory.pxi"

include "minimize/function.pxi"
include "minimize/tolerance.pxi"
include "minimize/position.pxi"
include "minimize/descent.pxi"

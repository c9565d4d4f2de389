# The kernels, compiled with the flags that setup.py gives this instruction set.
include "kernels.pxi"

"""Solvers that take dual coordinate steps (src/dual/steps.pxi), one row at a time.

`descent` is the automatic stochastic fit and `stream` its `partial_fit`. `ascent` is a batch solver
for sparse data with a strong L2 penalty.
"""

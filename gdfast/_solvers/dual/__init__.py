"""Solvers that take dual coordinate steps (src/dual/steps.pxi), one row at a time.

`descent` is the automatic stochastic fit and `stream` its `partial_fit`. `ascent` is a batch solver
for sparse data with a strong L2 penalty. The fit's parts, from the top down:

    descent          when to stop
    epochs           one epoch for all outputs; `visits` is its part on each block
    track, tether    one output's state, and its rates
    axes, untangle   the coordinates
    finish/          the closing check, where no duality gap proves the result
"""

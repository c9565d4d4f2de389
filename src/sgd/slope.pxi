# One row's slope. The next row waits for it, so what counts here is the length of the chain of
# operations, where losses.pxi counts their number.

from libc.math cimport copysign


cdef inline double clipped_slope(Loss loss, double z, double y, double limit) noexcept nogil:
    if loss.kind == LOG:
        return prompt_log_slope(z, y)
    return max(min(loss_slope(loss, z, y), limit), -limit)


cdef inline double prompt_log_slope(double z, double y) noexcept nogil:
    """sigmoid(z) - y, with no branch and one division.

    exp(-|z|) is 2**k * exp(r), and exp(r) is the ratio of a Pade approximant to 1e-15.
    """
    cdef double rounder = 6755399441055744.0 + 1023  # 1.5 * 2**52, plus the exponent's bias
    cdef double size = min(fabs(z), 600.0)  # beyond this, steps would be subnormal and slow
    cdef double rounded = rounder - size * 1.4426950408889634
    cdef double r = (rounder - rounded) * 0.6931471805599453 - size
    cdef double odds = power_of_two(rounded) * pade_numerator(r), sign = copysign(1, z)
    return (0.5 + 0.5 * sign - y) - sign * odds / (odds + pade_numerator(-r))


cdef inline double pade_numerator(double r) noexcept nogil:
    cdef double square = r * r
    cdef double low = (1 + r / 2) + square * (1 / 9.0 + r * (1 / 72.0))
    return low + square * square * (1 / 1008.0 + r * (1 / 30240.0))


cdef inline double power_of_two(double rounded) noexcept nogil:
    """The number whose biased exponent is in the last bits of `rounded`."""
    cdef uint64_t bits
    memcpy(&bits, &rounded, 8)
    bits <<= 52
    memcpy(&rounded, &bits, 8)
    return rounded

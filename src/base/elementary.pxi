# exp, log1p and cos without calls or branches, so that loops over them vectorise. libm's do not.

# Taylor series, the first two shortened by Chebyshev economisation. All are good to 1e-16.
cdef extern from *:
    """
    /* exp(r) for |r| <= ln(2)/2 */
    static const double EXP_SERIES[12] = {
        1.0, 1.0, 0.5000000000000019, 0.16666666666666702, 0.041666666666487974,
        0.00833333333330951, 0.001388888895234707, 0.00019841269909250933, 2.480148544815057e-05,
        2.7557224927351573e-06, 2.7632652169579545e-07, 2.5114879796112005e-08};
    /* 2 atanh(s) / s in powers of s*s, for |s| <= 1/3 */
    static const double ATANH_SERIES[10] = {
        2.0, 0.6666666666668293, 0.3999999999520132, 0.285714291196586, 0.22222190489856594,
        0.18182869484380623, 0.15363528017987035, 0.1359262746981844, 0.09874432706030012,
        0.17793495664265677};
    /* cos(x) in powers of x*x, for |x| <= pi/2 */
    static const double COS_SERIES[12] = {
        1.0, -0.5, 0.041666666666666664, -0.001388888888888889, 2.48015873015873e-05,
        -2.755731922398589e-07, 2.08767569878681e-09, -1.1470745597729725e-11,
        4.779477332387385e-14, -1.5619206968586225e-16, 4.110317623312165e-19,
        -8.896791392450574e-22};
    """
    const double* EXP_SERIES
    const double* ATANH_SERIES
    const double* COS_SERIES


cdef inline double polynomial(double x, const double* series, int count) noexcept nogil:
    """Horner's rule on pairs of terms, which halves the chain of dependent operations."""
    cdef double square = x * x, result = series[count - 2] + series[count - 1] * x
    cdef int k
    for k in range(count - 4, -1, -2):
        result = result * square + (series[k] + series[k + 1] * x)
    return result


cdef inline double exp_negative(double x) noexcept nogil:
    """exp(x) for x <= 0, as 2**k * exp(r). Results below the normal range are 0."""
    return exp_from_remainder(x, exp_remainder(x))


cdef inline double exp_remainder(double x) noexcept nogil:
    """r = x - k ln(2). Taking ln(2) in two parts keeps it exact."""
    cdef double k = exponent_bits(x) - exponent_bits(0)
    return x - k * 0.6931471803691238 - k * 1.9082149292705877e-10


cdef inline double exp_from_remainder(double x, double r) noexcept nogil:
    cdef double power = exponent_bits(x)
    cdef uint64_t bits
    memcpy(&bits, &power, 8)
    bits <<= 52
    memcpy(&power, &bits, 8)
    power *= polynomial(r, EXP_SERIES, 12)
    return 0.0 if x < -708.0 else power


cdef inline double exponent_bits(double x) noexcept nogil:
    """Adding 1.5 * 2**52 rounds x / ln(2) to k, which the last bits then hold with its bias."""
    return x * 1.4426950408889634 + (6755399441055744.0 + 1023)


cdef inline double log1p_unit(double x) noexcept nogil:
    """log(1 + x) for x in [0, 1], accurate however small x is."""
    cdef double s = x / (2 + x)
    return s * polynomial(s * s, ATANH_SERIES, 10)


cdef inline double log1p_positive(double x) noexcept nogil:
    """log(1 + x) for finite x >= 0, as k ln(2) + log1p(r), where 1 + x = 2**k * (1 + r)."""
    cdef double whole = 1 + x, fraction, k
    cdef uint64_t bits, part
    memcpy(&bits, &whole, 8)
    part = bits & 0x000FFFFFFFFFFFFFULL | 0x3FF0000000000000ULL
    memcpy(&fraction, &part, 8)
    part = bits >> 52 | 0x4330000000000000ULL  # the exponent, plus 2**52
    memcpy(&k, &part, 8)
    k -= 4503599627370496.0 + 1023
    return k * 0.6931471805599453 + log1p_unit(fraction - 1 if whole >= 2 else x)


cdef inline double cos_acute(double x) noexcept nogil:
    """cos(x) for |x| <= pi / 2."""
    return polynomial(x * x, COS_SERIES, 12)

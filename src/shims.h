/* What Cython cannot say. Needs GCC or Clang; setup.py defines LANES. */
#include <stdint.h>
#include <string.h>

typedef double vec __attribute__((vector_size(8 * LANES), aligned(8), may_alias));

static inline vec splat(double x) { return x - (vec){0}; }
static inline vec widen(const float *x) {
    vec wide;
    for (int lane = 0; lane < LANES; lane++) wide[lane] = x[lane];
    return wide;
}

/* The first `count` < LANES values and then zeros. No memory beyond them is touched. */
#if LANES == 8 && defined __AVX512F__
#include <immintrin.h>
#define first_doubles(x, count) _mm512_maskz_loadu_pd((1 << (count)) - 1, x)
#define first_floats(x, count) \
    _mm512_cvtps_pd(_mm512_castps512_ps256(_mm512_maskz_loadu_ps((1 << (count)) - 1, x)))
#elif LANES == 4
#include <immintrin.h>
#define first_doubles(x, count) _mm256_maskload_pd(x, (__v4di){0, 1, 2, 3} < (long long)(count))
#define first_floats(x, count) \
    _mm256_cvtps_pd(_mm_maskload_ps(x, (__m128i)((__v4si){0, 1, 2, 3} < (int)(count))))
#else
#define first_doubles(x, count) \
    ({ vec v_ = {0}; for (int i_ = 0; i_ < LANES - 1; i_++) if (i_ < (count)) v_[i_] = (x)[i_]; v_; })
#define first_floats first_doubles
#endif

/* Sums across lanes, spelt so that they become a few shuffles. */
typedef double quad __attribute__((vector_size(32), aligned(8), may_alias));
#if LANES == 2
static inline double sum_lanes(vec x) { return x[0] + x[1]; }
static inline void add_four_sums(double *out, vec a, vec b, vec c, vec d) {
    ((vec *)out)[0] += (vec){a[0], b[0]} + (vec){a[1], b[1]};
    ((vec *)out)[1] += (vec){c[0], d[0]} + (vec){c[1], d[1]};
}
#else
static inline quad fold_to_quad(vec x) {
    union { vec whole; quad parts[LANES / 4]; } u = {x};
    for (int part = 1; part < LANES / 4; part++) u.parts[0] += u.parts[part];
    return u.parts[0];
}
static inline double sum_lanes(vec x) {
    quad q = fold_to_quad(x);
    return (q[0] + q[2]) + (q[1] + q[3]);
}
static inline void add_four_sums(double *out, vec va, vec vb, vec vc, vec vd) {
    quad a = fold_to_quad(va), b = fold_to_quad(vb), c = fold_to_quad(vc), d = fold_to_quad(vd);
    quad ab = (quad){a[0], b[0], a[2], b[2]} + (quad){a[1], b[1], a[3], b[3]};
    quad cd = (quad){c[0], d[0], c[2], d[2]} + (quad){c[1], d[1], c[3], d[3]};
    *(quad *)out += (quad){ab[0], ab[1], cd[0], cd[1]} + (quad){ab[2], ab[3], cd[2], cd[3]};
}
#endif

/* An address and an offset, since the sum may lie outside the array. */
#define prefetch(address, offset) __builtin_prefetch((void *)((uintptr_t)(address) + (offset)))
#define prefetch_to_l2(address) __builtin_prefetch((void *)(address), 0, 2)

#ifdef __x86_64__
#define cpu_has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#define cpu_has_avx512() (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") \
    && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
#else
#define cpu_has_avx2() 0
#define cpu_has_avx512() 0
#endif

#ifdef _OPENMP
#include <omp.h>
#define HAS_OPENMP 1
#else
#define HAS_OPENMP 0
#define omp_get_max_threads() 1
#define omp_get_wtime() 0.0
#endif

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
static inline double sum_lanes(vec x) {
    for (int half = LANES / 2; half; half /= 2)
        for (int lane = 0; lane < half; lane++) x[lane] += x[lane + half];
    return x[0];
}

/* An address and an offset, since the sum may lie outside the array. */
#define prefetch(address, offset) __builtin_prefetch((void *)((uintptr_t)(address) + (offset)))
#define prefetch_to_l2(address) __builtin_prefetch((void *)(address), 0, 2)

#ifdef __x86_64__
#define cpu_has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#define cpu_has_avx512() __builtin_cpu_supports("avx512f")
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
#endif

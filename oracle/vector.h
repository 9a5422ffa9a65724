/* A vector of doubles as wide as the compiler's flags allow, for steps.c. Arithmetic and
 * comparisons are the compiler's; exp, log, tanh and erf are glibc's libmvec. */
#ifndef UG_ORACLE_VECTOR_H
#define UG_ORACLE_VECTOR_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(UG_STEPS_avx512)
#define LANES 8
#define INTRINSIC(name) _mm512_##name##_pd
#define LIBMVEC(name) _ZGVeN8v_##name
#elif defined(UG_STEPS_avx2)
#define LANES 4
#define INTRINSIC(name) _mm256_##name##_pd
#define LIBMVEC(name) _ZGVdN4v_##name
#else
#define LANES 2
#endif

#ifdef INTRINSIC
#include <immintrin.h>
#endif

typedef double vec __attribute__((vector_size(8 * LANES)));
typedef int64_t mask __attribute__((vector_size(8 * LANES)));

#define INLINE static inline __attribute__((always_inline))

INLINE vec load(const double *from)
{
    vec x;
    memcpy(&x, from, sizeof x);
    return x;
}

INLINE void store(double *to, vec x)
{
    memcpy(to, &x, sizeof x);
}

INLINE vec splat(double x)
{
    return x - (vec){0};
}

INLINE vec choose(mask first, vec a, vec b)
{
    return (vec)(((mask)a & first) | ((mask)b & ~first));
}

INLINE vec only(mask where, vec x)
{
    return (vec)((mask)x & where);
}

INLINE vec absolute(vec x)
{
    return (vec)((mask)x & INT64_MAX);
}

INLINE bool all(mask m)
{
#if LANES == 8
    return _mm512_movepi64_mask((__m512i)m) == 0xFF;
#elif LANES == 4
    return _mm256_movemask_pd((__m256d)m) == 0xF;
#else
    return m[0] & m[1];
#endif
}

/* Both give b if either is NaN. */
INLINE vec least(vec a, vec b)
{
#ifdef INTRINSIC
    return INTRINSIC(min)(a, b);
#else
    return choose((mask)(a < b), a, b);
#endif
}

INLINE vec most(vec a, vec b)
{
#ifdef INTRINSIC
    return INTRINSIC(max)(a, b);
#else
    return choose((mask)(a > b), a, b);
#endif
}

INLINE vec root(vec x)
{
#ifdef INTRINSIC
    return INTRINSIC(sqrt)(x);
#else
    return (vec){sqrt(x[0]), sqrt(x[1])};
#endif
}

INLINE double total(vec x)
{
    double sum = x[0];
    for (int lane = 1; lane < LANES; lane++)
        sum += x[lane];
    return sum;
}

INLINE double highest(vec x)
{
    double top = x[0];
    for (int lane = 1; lane < LANES; lane++)
        top = x[lane] > top ? x[lane] : top;
    return top;
}

#ifdef LIBMVEC
#define VECTOR_FUNCTION(name)    \
    vec LIBMVEC(name)(vec x);    \
    INLINE vec name##_of(vec x)  \
    {                            \
        return LIBMVEC(name)(x); \
    }
#else
#define VECTOR_FUNCTION(name)                 \
    INLINE vec name##_of(vec x)               \
    {                                         \
        return (vec){name(x[0]), name(x[1])}; \
    }
#endif

VECTOR_FUNCTION(exp)
VECTOR_FUNCTION(log)
VECTOR_FUNCTION(tanh)
VECTOR_FUNCTION(erf)

#endif

/* A vector as wide as the compiler's flags allow, for the files that are compiled once for each
 * instruction set. It holds doubles, or floats with UG_SINGLE. Arithmetic and comparisons are the
 * compiler's; functions are glibc's libmvec, but for one. */
#ifndef UG_ORACLE_CPU_VECTOR_H
#define UG_ORACLE_CPU_VECTOR_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef UG_SINGLE
typedef float real;
typedef int32_t lane_bits;
#define BY_TYPE(of_floats, of_doubles) of_floats
#else
typedef double real;
typedef int64_t lane_bits;
#define BY_TYPE(of_floats, of_doubles) of_doubles
#endif

#if defined(UG_STEPS_avx512)
#define VECTOR_BYTES 64
#define INTRINSIC(name) BY_TYPE(_mm512_##name##_ps, _mm512_##name##_pd)
#define LIBMVEC(name) BY_TYPE(_ZGVeN16v_##name##f, _ZGVeN8v_##name)
#elif defined(UG_STEPS_avx2)
#define VECTOR_BYTES 32
#define INTRINSIC(name) BY_TYPE(_mm256_##name##_ps, _mm256_##name##_pd)
#define LIBMVEC(name) BY_TYPE(_ZGVdN8v_##name##f, _ZGVdN4v_##name)
#else
#define VECTOR_BYTES 16
#endif

#define LANES (VECTOR_BYTES / BY_TYPE(4, 8))
#define EACH_VECTOR(count) for (int64_t i = 0; i < (count); i += LANES)

#ifdef INTRINSIC
#include <immintrin.h>
#endif

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef lane_bits mask __attribute__((vector_size(VECTOR_BYTES)));

#define INLINE static inline __attribute__((always_inline))
#define MAYBE_UNUSED __attribute__((unused))

INLINE vec load(const real *from)
{
    vec x;
    memcpy(&x, from, sizeof x);
    return x;
}

INLINE void store(real *to, vec x)
{
    memcpy(to, &x, sizeof x);
}

INLINE vec splat(real x)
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
    return (vec)((mask)x & BY_TYPE(INT32_MAX, INT64_MAX));
}

#ifndef UG_SINGLE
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

/* Two phrases of rule.h that AVX-512 says in fewer instructions than the compiler finds. */
#ifdef UG_STEPS_avx512
#define ALL_BELOW(x, limit) (_mm512_cmp_pd_mask(x, limit, _CMP_NLT_UQ) == 0)
#define PLUS_UNLESS_ZERO(x, term, test) \
    _mm512_mask_add_pd(x, _mm512_cmp_pd_mask(test, splat(0), _CMP_NEQ_UQ), x, term)
#endif
#endif

INLINE vec lane_numbers(void)
{
    static const real numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load(numbers);
}

/* The lanes from element i on that are inside a run of `length`. */
INLINE mask within(int64_t i, int64_t length)
{
    return (mask)(lane_numbers() < (real)(length - i));
}

/* Those lanes of a vector, and `otherwise` in the rest. Memory past the run is not touched. */
INLINE vec load_within(const real *from, int64_t i, int64_t length, real otherwise)
{
    if (i + LANES <= length)
        return load(from + i);
#if defined(UG_STEPS_avx512)
    return INTRINSIC(mask_loadu)(splat(otherwise), (1U << (length - i)) - 1, from + i);
#elif defined(UG_STEPS_avx2)
    mask inside = within(i, length);
    return choose(inside, INTRINSIC(maskload)(from + i, (__m256i)inside), splat(otherwise));
#else
    vec x = splat(otherwise);
    memcpy(&x, from + i, (length - i) * sizeof(real));
    return x;
#endif
}

INLINE void store_within(real *to, int64_t i, int64_t length, vec x)
{
    if (i + LANES <= length)
        store(to + i, x);
    else
#if defined(UG_STEPS_avx512)
        INTRINSIC(mask_storeu)(to + i, (1U << (length - i)) - 1, x);
#elif defined(UG_STEPS_avx2)
        INTRINSIC(maskstore)(to + i, (__m256i)within(i, length), x);
#else
        memcpy(to + i, &x, (length - i) * sizeof(real));
#endif
}

#ifdef INTRINSIC
/* As many 16-bit floats as a vector has lanes. */
#if LANES == 16
#define HALVES(from) _mm256_loadu_si256((const void *)(from))
#define ON_FLOATS(name) _mm512_##name
#elif LANES == 8
#define HALVES(from) _mm_loadu_si128((const void *)(from))
#define ON_FLOATS(name) _mm256_##name
#else
#define HALVES(from) _mm_loadl_epi64((const void *)(from))
#define ON_FLOATS(name) _mm_##name
#endif
typedef float floats __attribute__((vector_size(4 * LANES)));

INLINE vec widened(floats x)
{
    return BY_TYPE(x, INTRINSIC(cvtps)(x));
}

INLINE vec load_bf16(const uint16_t *from)
{
    return widened((floats)ON_FLOATS(slli_epi32)(ON_FLOATS(cvtepu16_epi32)(HALVES(from)), 16));
}

INLINE vec load_fp16(const uint16_t *from)
{
    return widened(ON_FLOATS(cvtph_ps)(HALVES(from)));
}
#endif

#ifdef UG_SINGLE
typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));

/* To nearest even. */
INLINE vec to_bf16(vec x)
{
    words bits = (words)x;
    return choose((mask)(absolute(x) <= INFINITY),
                  (vec)((bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000), splat(NAN));
}

INLINE void store_bf16(uint16_t *to, vec x)
{
    typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES / 2)));
    halves narrow = __builtin_convertvector((words)to_bf16(x) >> 16, halves);
    memcpy(to, &narrow, sizeof narrow);
}
#endif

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

/* Ties go to even. Numbers of the size of `shift` are 1 apart, so the addition does the rounding.
 */
INLINE vec nearest_whole(vec x)
{
    const real shift = BY_TYPE(0x1.8p23F, 0x1.8p52);
    return choose((mask)(absolute(x) < shift / 3), (x + shift) - shift, x);
}

INLINE vec leading_bit(vec x)
{
    return (vec)((mask)x & (mask)splat(INFINITY));
}

INLINE vec root(vec x)
{
#ifdef INTRINSIC
    return INTRINSIC(sqrt)(x);
#else
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = (real)sqrt(x[lane]);
    return x;
#endif
}

/* Across the lanes, pairwise. */
INLINE real total(vec x)
{
#ifdef UG_STEPS_avx512
    return INTRINSIC(reduce_add)(x);
#else
    for (int half = LANES / 2; half; half /= 2)
        for (int lane = 0; lane < half; lane++)
            x[lane] += x[lane + half];
    return x[0];
#endif
}

/* Of lanes that are not NaN. */
INLINE real highest(vec x)
{
#ifdef UG_STEPS_avx512
    return INTRINSIC(reduce_max)(x);
#else
    real top = x[0];
    for (int lane = 1; lane < LANES; lane++)
        top = x[lane] > top ? x[lane] : top;
    return top;
#endif
}

/* Any function of <math.h> that libmvec has. */
#ifdef LIBMVEC
#define LIBM(name, x)           \
    __extension__({             \
        vec LIBMVEC(name)(vec); \
        LIBMVEC(name)(x);       \
    })
#else
#define LIBM in_each_lane
INLINE vec in_each_lane(double (*f)(double), vec x)
{
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = (real)f(x[lane]);
    return x;
}
#endif

#if defined(UG_STEPS_avx512) && !defined(UG_SINGLE)
/* For x above -746. Inlined, it halves the time of a step that is a third of a softmax's with
 * libmvec. e^x = 2^k × e^r, where k is a multiple of 1/16 whose fraction indexes a table. */
INLINE vec exp_of(vec x)
{
    static const double powers[] = {
        0x1.0000000000000p+0, 0x1.0b5586cf9890fp+0, 0x1.172b83c7d517bp+0, 0x1.2387a6e756238p+0,
        0x1.306fe0a31b715p+0, 0x1.3dea64c123422p+0, 0x1.4bfdad5362a27p+0, 0x1.5ab07dd485429p+0,
        0x1.6a09e667f3bcdp+0, 0x1.7a11473eb0187p+0, 0x1.8ace5422aa0dbp+0, 0x1.9c49182a3f090p+0,
        0x1.ae89f995ad3adp+0, 0x1.c199bdd85529cp+0, 0x1.d5818dcfba487p+0, 0x1.ea4afa2a490dap+0};
    const double sixteenths = 0x1.8p48, ln2 = 0x1.62e42fefa39efp-1,
                 ln2_rest = 0x1.abc9e3b39803fp-56;
    x = least(splat(710), x);
    vec shifted = _mm512_fmadd_pd(x, splat(M_LOG2E), splat(sixteenths)), k = shifted - sixteenths;
    vec r = _mm512_fnmadd_pd(k, splat(ln2_rest), _mm512_fnmadd_pd(k, splat(ln2), x));
    vec power = _mm512_permutex2var_pd(load(powers), (__m512i)shifted, load(powers + 8));
    static const double taylor[] = {1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 1.0 / 2, 1};
    vec series = splat(1.0 / 5040);
    for (int i = 0; i < 6; i++)
        series = _mm512_fmadd_pd(series, r, splat(taylor[i]));
    return _mm512_scalef_pd(_mm512_fmadd_pd(power * r, series, power), k);
}
#else
#define exp_of(x) LIBM(exp, x)
#endif

#endif

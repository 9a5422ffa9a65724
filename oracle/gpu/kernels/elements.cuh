/* What every kernel shares: the rule on single numbers, elements in memory, and totals.
 *
 * Initialisers name every member or none: NVRTC 13.0 can leave the omitted ones unset. */
#ifndef UG_ORACLE_GPU_ELEMENTS_CUH
#define UG_ORACLE_GPU_ELEMENTS_CUH

#include "oracle/gpu/kernels/platform.cuh"

#include "oracle/gpu/kernels/arguments.h"

/* ---- The words of oracle/cpu/vector.h, for a vector of one ---- */

typedef double vec;

struct mask {
    bool on;
    explicit mask(bool holds) : on(holds)
    {
    }
};

INLINE mask operator&(mask a, mask b)
{
    return mask(a.on && b.on);
}

INLINE mask operator|(mask a, mask b)
{
    return mask(a.on || b.on);
}

INLINE mask operator~(mask a)
{
    return mask(!a.on);
}

#define splat(x) ((double)(x))
#define all(m) ((m).on)
#define choose(first, a, b) (all(first) ? (a) : (b))
#define only(where, x) choose(where, x, 0.0)
#define absolute fabs
#define root sqrt

INLINE vec least(vec a, vec b)
{
    return a < b ? a : b;
}

INLINE vec most(vec a, vec b)
{
    return a > b ? a : b;
}

INLINE vec nearest_whole(vec x)
{
    return fabs(x) < 0x1p51 ? (x + 0x1.8p52) - 0x1.8p52 : x;
}

INLINE vec leading_bit(vec x)
{
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return __longlong_as_double(bits & UINT64_C(0x7FF) << 52);
}

template <typename F> OUTLINE vec outlined(F f, vec x)
{
    return f(x);
}

#define LIBM(name, x) outlined([](vec v) { return OF_MATH_H(name)(v); }, x)
#define MAYBE_UNUSED

INLINE vec exp_of(vec x)
{
    return LIBM(exp, x);
}

#include "oracle/budget/rule.h"

/* ---- Positions ---- */

INLINE int64_t thread_number()
{
    return (int64_t)blockIdx.x * UG_GPU_BLOCK + threadIdx.x;
}

/* Divides `rest`, and gives the remainder. */
template <typename T> INLINE T take(T &rest, T size, uint64_t magic)
{
    T whole = rest;
    rest = size == 1 ? whole : (T)__umul64hi(whole, magic);
    return whole - rest * size;
}

struct offsets {
    int64_t in[3];
};

INLINE offsets locate(const ug_walk &walk, int64_t position)
{
    offsets at = {};
#pragma unroll 1
    for (int axis = 0; axis < walk.rank; axis++) {
        int64_t index = take(position, walk.axes[axis].size, walk.axes[axis].magic);
        for (int i = 0; i < 3; i++)
            at.in[i] += index * walk.strides[axis][i];
    }
    return at;
}

/* ---- Elements of any dtype ---- */

INLINE bool is_short(uint32_t dtype)
{
    return dtype == UG_BF16 || dtype == UG_FP16;
}

INLINE int bytes_of(uint32_t dtype)
{
    return is_short(dtype) ? 2 : dtype == UG_FP32 ? 4 : 8;
}

INLINE char *address_in(const ug_kept &memory, int64_t at)
{
    return memory.data + at * bytes_of(memory.dtype);
}

/* Apart from widening, so that several can be on their way at once. These two take no float64. */
INLINE uint32_t fetch_narrow(const char *at, uint32_t dtype)
{
    return is_short(dtype) ? *(const uint16_t *)at : *(const uint32_t *)at;
}

INLINE double widen(uint32_t bits, uint32_t dtype)
{
    float value = __uint_as_float(dtype == UG_BF16 ? bits << 16 : bits);
    return dtype == UG_FP16 ? from_fp16((uint16_t)bits) : value;
}

INLINE uint64_t fetch_any(const char *at, uint32_t dtype)
{
    uint64_t high = bytes_of(dtype) == 8 ? ((const uint32_t *)at)[1] : 0;
    return high << 32 | fetch_narrow(at, dtype);
}

INLINE double widen(uint64_t bits, uint32_t dtype)
{
    return dtype == UG_FP64 ? __longlong_as_double(bits) : widen((uint32_t)bits, dtype);
}

INLINE uint16_t to_bf16(float value)
{
    uint32_t bits = __float_as_uint(value);
    return value != value ? 0x7FC0 : (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
}

/* To 16 bits by way of float32, as on the host. */
INLINE void put_element(char *at, uint32_t dtype, double value)
{
    float narrow = (float)value;
    if (dtype == UG_FP64)
        *(double *)at = value;
    else if (dtype == UG_FP32)
        *(float *)at = narrow;
    else
        *(uint16_t *)at = dtype == UG_BF16 ? to_bf16(narrow) : to_fp16(narrow);
}

OUTLINE float shorten(float value, int digits)
{
    uint32_t bits = __float_as_uint(value);
    if (digits == UG_BF16_DIGITS)
        return __uint_as_float((uint32_t)to_bf16(value) << 16);
    if (digits == UG_FP16_STATISTIC && fabsf(value) > 1)
        return __uint_as_float((bits + 0xFFF + ((bits >> 13) & 1)) & ~0x1FFFU);
    return from_fp16(to_fp16(value));
}

INLINE double simulate(double value, int digits)
{
    float narrow = (float)value;
    if (digits > UG_FP32_DIGITS)
        narrow = shorten(narrow, digits);
    return digits == UG_ALL_DIGITS ? value : narrow;
}

/* ---- Nodes in memory, which are doubles wherever they have errors ---- */

INLINE double get_value(const char *at, uint32_t dtype)
{
    return dtype == UG_FP64 ? *(const double *)at : *(const float *)at;
}

INLINE void put_value(char *at, uint32_t dtype, double value)
{
    if (dtype == UG_FP64)
        *(double *)at = value;
    else
        *(float *)at = (float)value;
}

INLINE pair get_pair(const char *at, int64_t plane)
{
    return pair_of(*(const double *)at, ((const double *)at)[plane]);
}

INLINE void put_pair(char *at, int64_t plane, pair x)
{
    *(double *)at = x.value;
    ((double *)at)[plane] = x.error;
}

INLINE void mark_overflow(pair &x, double range)
{
    if (fabs(x.value) + UG_SLACK * x.error > range && fabs(x.value) < INFINITY)
        x.error = INFINITY;
}

/* ---- Totals ---- */

struct total {
    double value, error, magnitude, terms;
};

INLINE total bare(double value)
{
    return {value, 0, 0, 0};
}

INLINE total term_of(pair x)
{
    double size = fabs(x.value) + x.error;
    return {x.value, x.error, size, size != 0 ? 1.0 : 0.0};
}

INLINE total added(total a, total b, bool single)
{
    double value = a.value + b.value;
    return {single ? (float)value : value, a.error + b.error, a.magnitude + b.magnitude,
            a.terms + b.terms};
}

INLINE void put_total(double *at, int64_t plane, total x)
{
    at[0] = x.value;
    at[plane] = x.error;
    at[2 * plane] = x.magnitude;
    at[3 * plane] = x.terms;
}

INLINE ug_scores joined(ug_scores a, ug_scores b)
{
    return {most(b.worst, a.worst), a.size + b.size,           a.blind_size + b.blind_size,
            a.room + b.room,        a.undecided + b.undecided, a.non_finite + b.non_finite};
}

/* Joins those of `lanes` threads that are `apart`, in a fixed order, for the one whose lane is 0.
 * Every thread of the block must call it. */
template <typename T, typename Join>
INLINE T among(T own, int lane, int lanes, int apart, Join join)
{
    __shared__ T held[UG_GPU_BLOCK];
#pragma unroll 1
    for (int half = lanes / 2; half; half /= 2) {
        if (lane >= half && lane < 2 * half)
            held[threadIdx.x] = own;
        __syncthreads();
        if (lane < half)
            own = join(own, held[threadIdx.x + half * apart]);
    }
    __syncthreads();
    return own;
}

INLINE ug_scores scores_of_block(ug_scores own)
{
    return among(own, threadIdx.x, UG_GPU_BLOCK, 1,
                 [](ug_scores a, ug_scores b) { return joined(a, b); });
}

#endif

/* All that the kernels take from CUDA, and from the standard headers that NVRTC lacks. */
#ifndef UG_ORACLE_GPU_PLATFORM_CUH
#define UG_ORACLE_GPU_PLATFORM_CUH

typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long int64_t;
typedef unsigned long uint64_t;
typedef struct ug_error ug_error;

#define UINT32_C(x) x##U
#define UINT64_C(x) x##UL
#define UINT32_MAX 0xFFFFFFFFU
#define INFINITY __longlong_as_double(0x7FF0000000000000)
#ifndef NULL
#define NULL nullptr
#endif

#ifdef __CUDACC_RTC__

#define __builtin_ctz(x) (__ffs(x) - 1)
#define __builtin_popcount __popc
#define OF_MATH_H(name) name

#define INLINE static __forceinline__
/* For what is long and would be compiled again at every use. */
#define OUTLINE static __noinline__
#define KERNEL(name, type)                                                      \
    extern "C" __global__ void __launch_bounds__(UG_GPU_BLOCK, UG_GPU_RESIDENT) \
        name(const __grid_constant__ type a)

INLINE float from_fp16(uint16_t bits)
{
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

INLINE uint16_t to_fp16(float value)
{
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

#endif
#endif

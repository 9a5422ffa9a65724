/* relu_squared in bf16, forward only, whose row offset has the type OFFSET. */
#include <ulpgate/target.h>

#ifndef OFFSET
#define OFFSET int64_t
#endif

static ug_status forward(const ug_call *call, void **context)
{
    (void)context;
    const int64_t *shape = ug_call_tensor(call, "x")->shape;
    const uint16_t *x = ug_call_data(call, "x");
    uint16_t *y = ug_call_data(call, "y");
    for (int64_t row = 0; row < shape[0]; row++) {
        OFFSET start = (OFFSET)(row * shape[1]);
        for (int64_t i = 0; i < shape[1]; i++) {
            union {
                uint32_t bits;
                float value;
            } v = {(uint32_t)x[start + i] << 16};
            v.value = v.value > 0 ? v.value * v.value : 0;
            y[start + i] = (uint16_t)((v.bits + 0x7FFF + ((v.bits >> 16) & 1)) >> 16);
        }
    }
    return UG_DONE;
}

const ug_target *ulpgate_open(const ug_host *host)
{
    (void)host;
    static const ug_kernel kernel = {
        .size = sizeof kernel, .op = "relu_squared", .dtypes = UG_OFFERS_BF16, .forward = forward};
    static const ug_kernel *const kernels[] = {&kernel, NULL};
    static const ug_target target = {
        .abi = UG_TARGET_ABI, .size = sizeof target, .kernels = kernels};
    return &target;
}

/* A whole plug-in: RMSNorm in fp32 on contiguous tensors, with one bug for ulpgate to find.
 *
 *   cc -O2 -shared -fPIC -I kernels/include examples/c/buggy_rms_norm.c -o buggy_rms_norm.so -lm
 *   ulpgate fuzz --target ./buggy_rms_norm.so
 */
#include <math.h>
#include <stdlib.h>
#include <ulpgate/target.h>

static double sum_of_squares(const float *x, int64_t width)
{
    double sum = 0;
    int64_t i = 0;
    for (; i + 4 <= width; i += 4)
        sum += x[i] * x[i] + x[i + 1] * x[i + 1] + x[i + 2] * x[i + 2] + x[i + 3] * x[i + 3];
    /* THE BUG: the last width % 4 elements are left out, which no test at a width of 64 or 4096
     * can see. The fix is: for (; i < width; i++) sum += x[i] * x[i]; */
    return sum;
}

static ug_status forward(const ug_call *call, void **context)
{
    const int64_t *shape = ug_call_tensor(call, "x")->shape;
    int64_t rows = shape[0], width = shape[1];
    const float *x = ug_call_data(call, "x");           /* (rows, width) */
    const float *weight = ug_call_data(call, "weight"); /* (width) */
    float *y = ug_call_data(call, "y");                 /* (rows, width) */
    double eps = ug_call_number(call, "eps");

    double *scale = malloc((size_t)rows * sizeof *scale); /* kept for backward() */
    if (!scale)
        return ug_say(UG_DECLINED, call->message, "out of memory");
    *context = scale;

    for (int64_t row = 0; row < rows; row++, x += width, y += width) {
        scale[row] = 1 / sqrt(sum_of_squares(x, width) / (double)width + eps);
        for (int64_t i = 0; i < width; i++)
            y[i] = (float)(x[i] * scale[row] * weight[i]);
    }
    return UG_DONE;
}

static ug_status backward(const ug_call *call, void *context)
{
    const int64_t *shape = ug_call_tensor(call, "x")->shape;
    int64_t rows = shape[0], width = shape[1];
    const double *scale = context;
    const float *x = ug_call_data(call, "x"), *weight = ug_call_data(call, "weight");
    const float *grad_y = ug_call_data(call, "grad_y");
    float *grad_x = ug_call_data(call, "grad_x"); /* either is null if it is not asked for */
    float *grad_weight = ug_call_data(call, "grad_weight");

    for (int64_t row = 0; grad_x && row < rows; row++) {
        const float *in = x + row * width, *grad = grad_y + row * width;
        double dot = 0;
        for (int64_t i = 0; i < width; i++)
            dot += (double)grad[i] * weight[i] * in[i];
        double along_x = dot * scale[row] * scale[row] / (double)width;
        for (int64_t i = 0; i < width; i++)
            grad_x[row * width + i] = (float)((grad[i] * weight[i] - in[i] * along_x) * scale[row]);
    }
    for (int64_t i = 0; grad_weight && i < width; i++) {
        double sum = 0;
        for (int64_t row = 0; row < rows; row++)
            sum += scale[row] * x[row * width + i] * grad_y[row * width + i];
        grad_weight[i] = (float)sum;
    }
    return UG_DONE;
}

/* Nothing is asked that is not offered here: no other dtype, no strides and no `offset`. */
static const ug_kernel rms_norm = {
    .size = sizeof rms_norm,
    .op = "rms_norm",
    .dtypes = UG_OFFERS_FP32,
    .options = "eps",
    .forward = forward,
    .backward = backward,
    .release = free,
};
static const ug_kernel *const kernels[] = {&rms_norm, NULL};
static const ug_target target = {.abi = UG_TARGET_ABI, .size = sizeof target, .kernels = kernels};

const ug_target *ulpgate_open(const ug_host *host)
{
    (void)host;
    return &target;
}

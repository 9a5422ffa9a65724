/* A plug-in that brings its own op: y = x * sigmoid(slope * x) + bias, in fp32.
 *
 *   cc -O2 -shared -fPIC -I kernels/include -I oracle/include examples/c/own_op.c -o own_op.so -lm
 *   ulpgate fuzz --target ./own_op.so
 *
 * With -DWITH_BUG, the gradient leaves out the slope. */
#include <math.h>
#include <ulpgate/op.h>
#include <ulpgate/target.h>

/* All that ulpgate needs to know: gradients and budgets follow from it. */
static void define(ug_graph *g)
{
    ug_dim rows = ug_dim_batch(g, "rows"), width = ug_dim_feature(g, "width");
    ug_node x = ug_input(g, "x", UG_SHAPE(rows, width));
    ug_node bias = ug_parameter(g, "bias", UG_SHAPE(width));
    ug_node slope = ug_option(g, "slope", UG_CHOICES(1, 1.702));

    ug_output(g, "y", ug_add(ug_mul(x, ug_sigmoid(ug_mul(x, slope))), bias));
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static ug_status forward(const ug_call *call, void **context)
{
    (void)context;
    const int64_t *shape = ug_call_tensor(call, "x")->shape;
    int64_t rows = shape[0], width = shape[1];
    const float *x = ug_call_data(call, "x");       /* (rows, width) */
    const float *bias = ug_call_data(call, "bias"); /* (width) */
    float *y = ug_call_data(call, "y");             /* (rows, width) */
    double slope = ug_call_number(call, "slope");

    for (int64_t i = 0; i < rows * width; i++)
        y[i] = (float)(x[i] * sigmoid(slope * x[i]) + bias[i % width]);
    return UG_DONE;
}

static ug_status backward(const ug_call *call, void *context)
{
    (void)context;
    const int64_t *shape = ug_call_tensor(call, "x")->shape;
    int64_t rows = shape[0], width = shape[1];
    const float *x = ug_call_data(call, "x"), *grad_y = ug_call_data(call, "grad_y");
    float *grad_x = ug_call_data(call, "grad_x"); /* either is null if it is not asked for */
    float *grad_bias = ug_call_data(call, "grad_bias");
    double slope = ug_call_number(call, "slope");

    for (int64_t i = 0; grad_x && i < rows * width; i++) {
        double gate = sigmoid(slope * x[i]), through_gate = x[i] * gate * (1 - gate);
#ifndef WITH_BUG
        through_gate *= slope;
#endif
        grad_x[i] = (float)(grad_y[i] * (gate + through_gate));
    }
    for (int64_t i = 0; grad_bias && i < width; i++) {
        double sum = 0;
        for (int64_t row = 0; row < rows; row++)
            sum += grad_y[row * width + i];
        grad_bias[i] = (float)sum;
    }
    return UG_DONE;
}

static const ug_kernel swish_bias = {
    .size = sizeof swish_bias,
    .op = "swish_bias",
    .define = define,
    .dtypes = UG_OFFERS_FP32,
    .options = "slope",
    .forward = forward,
    .backward = backward,
};
static const ug_kernel *const kernels[] = {&swish_bias, NULL};
static const ug_target target = {.abi = UG_TARGET_ABI, .size = sizeof target, .kernels = kernels};

const ug_target *ulpgate_open(const ug_host *host)
{
    (void)host;
    return &target;
}

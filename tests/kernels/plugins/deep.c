/* A plug-in with two ops so deep that their worst case decides nothing. DEEP_FAULT spoils the
 * first: "relu", "scale" or "zeros", each only where all widths are 256 or more. */
#include <math.h>
#include <stdlib.h>
#include <ulpgate/op.h>
#include <ulpgate/target.h>

static const char *const ups[] = {"up_0", "up_1"}, *const downs[] = {"down_0", "down_1"};
static const char *const layers[] = {"w_0", "w_1", "w_2"};

/* Twice: a product, LayerNorm, GELU and a product. */
static void define_blocks(ug_graph *g)
{
    ug_dim rows = ug_dim_batch(g, "rows"), hidden = ug_dim_feature(g, "hidden");
    ug_dim width = ug_dim_feature(g, "width");
    ug_node x = ug_input(g, "x", UG_SHAPE(rows, width));
    for (int i = 0; i < 2; i++) {
        ug_node h = ug_dot(x, ug_input(g, ups[i], UG_SHAPE(hidden, width)), width);
        h = ug_rms_normalise(ug_sub(h, ug_mean(h, hidden)), hidden, ug_number(g, 1e-5));
        x = ug_dot(ug_gelu(h, false), ug_input(g, downs[i], UG_SHAPE(width, hidden)), hidden);
    }
    ug_output(g, "y", x);
}

/* Three times: silu(x @ w.T). */
static void define_layers(ug_graph *g)
{
    ug_dim rows = ug_dim_batch(g, "rows"), width = ug_dim_feature(g, "width");
    ug_dim outputs = ug_dim_times(g, "outputs", width, 1);
    ug_node x = ug_input(g, "x", UG_SHAPE(rows, width));
    for (int i = 0; i < 3; i++) {
        ug_node w = ug_input(g, layers[i], UG_SHAPE(outputs, width));
        x = ug_rename(ug_silu(ug_dot(x, w, width)), outputs, width);
    }
    ug_output(g, "y", x);
}

static uint16_t to_bf16(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? 0x7FC0 : (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

static float from_bf16(uint16_t half)
{
    uint32_t bits = (uint32_t)half << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static bool is_short(const ug_call *call)
{
    return ug_call_tensor(call, "x")->dtype.bits == 16;
}

static float get(const void *data, bool halves, int64_t at)
{
    return halves ? from_bf16(((const uint16_t *)data)[at]) : ((const float *)data)[at];
}

/* As PyTorch does between its operators, if DEEP_ROUNDS is set. */
static void store_between(const ug_call *call, float *values, int64_t count)
{
    for (int64_t i = 0, end = is_short(call) && getenv("DEEP_ROUNDS") ? count : 0; i < end; i++)
        values[i] = from_bf16(to_bf16(values[i]));
}

static void multiply(const ug_call *call, float *to, const float *from, const char *weight)
{
    const int64_t *shape = ug_call_tensor(call, weight)->shape;
    const void *w = ug_call_data(call, weight);
    bool halves = is_short(call);
    for (int64_t out = 0; out < shape[0]; out++) {
        float sum = 0;
        for (int64_t in = 0; in < shape[1]; in++)
            sum += from[in] * get(w, halves, out * shape[1] + in);
        to[out] = sum;
    }
    store_between(call, to, shape[0]);
}

static bool has_fault(const ug_call *call, const char *fault)
{
    const int64_t *shape = ug_call_tensor(call, "up_0")->shape;
    const char *wanted = getenv("DEEP_FAULT");
    return wanted && strcmp(wanted, fault) == 0 && shape[0] >= 256 && shape[1] >= 256;
}

static void run_blocks(const ug_call *call, float *x, float *h)
{
    const int64_t *shape = ug_call_tensor(call, "up_0")->shape, hidden = shape[0];
    bool relu = has_fault(call, "relu");
    for (int block = 0; block < 2; block++) {
        multiply(call, h, x, ups[block]);
        double mean = 0, variance = 0;
        for (int64_t i = 0; i < hidden; i++)
            mean += h[i] / (double)hidden;
        for (int64_t i = 0; i < hidden; i++)
            variance += (h[i] - mean) * (h[i] - mean) / (double)hidden;
        for (int64_t i = 0; i < hidden; i++) {
            double z = (h[i] - mean) / sqrt(variance + 1e-5);
            h[i] = (float)(relu ? fmax(z, 0) : z * erfc(-z / sqrt(2)) / 2);
        }
        store_between(call, h, hidden);
        multiply(call, x, h, downs[block]);
    }
    float factor = has_fault(call, "scale") ? 1.05F : has_fault(call, "zeros") ? 0 : 1;
    for (int64_t i = 0; i < shape[1]; i++)
        x[i] *= factor;
}

static void run_layers(const ug_call *call, float *x, float *h)
{
    int64_t width = ug_call_tensor(call, "x")->shape[1];
    for (int layer = 0; layer < 3; layer++) {
        multiply(call, h, x, layers[layer]);
        for (int64_t i = 0; i < width; i++)
            x[i] = (float)(h[i] / (1 + exp(-(double)h[i])));
        store_between(call, x, width);
    }
}

static ug_status forward(const ug_call *call, void **context)
{
    (void)context;
    const DLTensor *up = ug_call_tensor(call, "up_0");
    const int64_t *shape = ug_call_tensor(call, "x")->shape, width = shape[1];
    const void *x = ug_call_data(call, "x");
    void *y = ug_call_data(call, "y");
    bool halves = is_short(call);
    float *row = calloc(width + (up ? up->shape[0] : width), sizeof *row);
    if (!row)
        return ug_say(UG_DECLINED, call->message, "out of memory");
    for (int64_t first = 0; first < shape[0] * width; first += width) {
        for (int64_t i = 0; i < width; i++)
            row[i] = get(x, halves, first + i);
        (up ? run_blocks : run_layers)(call, row, row + width);
        for (int64_t i = 0; i < width; i++) {
            if (halves)
                ((uint16_t *)y)[first + i] = to_bf16(row[i]);
            else
                ((float *)y)[first + i] = row[i];
        }
    }
    free(row);
    return UG_DONE;
}

#define KERNEL(name, definition)                                              \
    static const ug_kernel name = {.size = sizeof(name),                      \
                                   .op = #name,                               \
                                   .define = (definition),                    \
                                   .dtypes = UG_OFFERS_FP32 | UG_OFFERS_BF16, \
                                   .forward = forward}

KERNEL(two_blocks, define_blocks);
KERNEL(three_layers, define_layers);
static const ug_kernel *const kernels[] = {&two_blocks, &three_layers, NULL};
static const ug_target target = {.abi = UG_TARGET_ABI, .size = sizeof target, .kernels = kernels};

const ug_target *ulpgate_open(const ug_host *host)
{
    (void)host;
    return &target;
}

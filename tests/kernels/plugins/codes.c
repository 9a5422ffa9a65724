/* A plug-in whose own ops take and give codes of every kind. CODES_FAULT names a mistake to make.
 */
#include <math.h>
#include <stdlib.h>
#include <ulpgate/op.h>
#include <ulpgate/target.h>

enum { BLOCK = 32 };

static bool has_fault(const char *fault)
{
    const char *wanted = getenv("CODES_FAULT");
    return wanted && strcmp(wanted, fault) == 0;
}

/* MXFP4: each block has a power of two as its scale. */
static void define_quantiser(ug_graph *g)
{
    ug_dim blocks = ug_dim_batch(g, "blocks"), pairs = ug_dim_fixed(g, "pairs", BLOCK / 2);
    ug_dim block = ug_dim_times(g, "block", pairs, 2);
    ug_node x = ug_input(g, "x", UG_SHAPE(blocks, block));
    ug_node size = ug_clamp(ug_largest(ug_abs(x), block), 0x1p-100, INFINITY);
    ug_node scales = ug_scale(ug_leading_power(size), 0.25);
    ug_output_with(g, "codes", ug_pack(ug_div(x, scales), block, pairs, UG_CODES_FP4_X2),
                   UG_SHAPE(blocks, pairs), UG_CODES_FP4_X2);
    ug_output_with(g, "scales", scales, UG_SHAPE(blocks), UG_CODES_E8M0);
}

static const float fp4_sizes[] = {0, 0.5F, 1, 1.5F, 2, 3, 4, 6};

static int to_fp4(float value)
{
    int code = 0;
    for (bool truncates = has_fault("towards_zero"); code < 7; code++) {
        float half_way = (fp4_sizes[code] + fp4_sizes[code + 1]) / 2;
        if (truncates ? fabsf(value) < fp4_sizes[code + 1]
                      : fabsf(value) < half_way || (fabsf(value) == half_way && code % 2 == 0))
            break;
    }
    return code | (signbit(value) ? 8 : 0);
}

static ug_status quantise(const ug_call *call, void **context)
{
    (void)context;
    const float *x = ug_call_data(call, "x");
    uint8_t *codes = ug_call_data(call, "codes"), *scales = ug_call_data(call, "scales");
    int low = has_fault("swapped_nibbles");
    for (int64_t block = 0; block < ug_call_tensor(call, "x")->shape[0]; block++, x += BLOCK) {
        float size = 0x1p-100F;
        for (int i = 0; i < BLOCK; i++)
            size = fmaxf(size, fabsf(x[i]));
        int power = ilogbf(size) - 2;
        scales[block] = (uint8_t)(power + 127);
        for (int i = 0; i < BLOCK; i += 2)
            *codes++ = (uint8_t)(to_fp4(ldexpf(x[i + low], -power)) |
                                 to_fp4(ldexpf(x[i + !low], -power)) << 4);
    }
    return UG_DONE;
}

/* NVFP4: each block has an e4m3 scale. */
static void define_dequantiser(ug_graph *g)
{
    ug_dim blocks = ug_dim_batch(g, "blocks"), pairs = ug_dim_fixed(g, "pairs", BLOCK / 4);
    ug_dim block = ug_dim_times(g, "block", pairs, 2);
    ug_node codes =
        ug_input_with(g, "codes", UG_SHAPE(blocks, pairs), (ug_traits){.storage = UG_CODES_FP4_X2});
    ug_node scales = ug_input_with(g, "scales", UG_SHAPE(blocks),
                                   (ug_traits){.domain = UG_POSITIVE, .storage = UG_CODES_E4M3});
    ug_output(g, "y", ug_mul(ug_unpack(codes, pairs, block, UG_CODES_FP4_X2), scales));
}

static ug_status dequantise(const ug_call *call, void **context)
{
    (void)context;
    const uint8_t *codes = ug_call_data(call, "codes"), *scales = ug_call_data(call, "scales");
    float *y = ug_call_data(call, "y");
    int swapped = has_fault("swapped_nibbles");
    for (int64_t i = 0; i < ug_call_tensor(call, "y")->shape[0] * BLOCK / 2; i++) {
        int code = codes[i / 2] >> 4 * (i % 2 != swapped) & 15, scale = scales[i / (BLOCK / 2)];
        y[i] =
            (code & 8 ? -1.0F : 1.0F) * fp4_sizes[code & 7] *
            (scale < 8 ? ldexpf((float)scale, -9) : ldexpf((float)(8 + scale % 8), scale / 8 - 10));
    }
    return UG_DONE;
}

/* The first `lengths` of each row of int8 against int4 weights; as int32, as int8 and as a mask. */
static void define_product(ug_graph *g)
{
    ug_dim rows = ug_dim_batch(g, "rows"), width = ug_dim_feature(g, "width");
    ug_dim pairs = ug_dim_part(g, "pairs", width, 2);
    ug_node x = ug_input_with(g, "x", UG_SHAPE(rows, width), (ug_traits){.storage = UG_CODES_INT8});
    ug_node weight =
        ug_input_with(g, "weight", UG_SHAPE(pairs), (ug_traits){.storage = UG_CODES_INT4_X2});
    ug_node wanted =
        ug_input_with(g, "wanted", UG_SHAPE(rows), (ug_traits){.storage = UG_CODES_BOOL});
    ug_node lengths = ug_input_lengths(g, "lengths", UG_SHAPE(rows), width, true);
    ug_node scales = ug_input_with(g, "scales", UG_SHAPE(rows), (ug_traits){.storage = UG_SCALES});

    x = ug_keep(ug_less(ug_index(g, width), lengths), x);
    ug_node sums =
        ug_keep(wanted, ug_dot(x, ug_unpack(weight, pairs, width, UG_CODES_INT4_X2), width));
    ug_output_with(g, "sums", sums, UG_SHAPE(rows), UG_CODES_INT32);
    ug_output_with(g, "y", ug_mul(sums, scales), UG_SHAPE(rows), UG_CODES_INT8);
    ug_output_with(g, "negative", ug_less(sums, ug_integer(g, 0)), UG_SHAPE(rows), UG_CODES_BOOL);
}

static ug_status multiply(const ug_call *call, void **context)
{
    (void)context;
    const int64_t *shape = ug_call_tensor(call, "x")->shape;
    const int8_t *x = ug_call_data(call, "x");
    const uint8_t *weight = ug_call_data(call, "weight"), *wanted = ug_call_data(call, "wanted");
    const int32_t *lengths = ug_call_data(call, "lengths");
    const float *scales = ug_call_data(call, "scales");
    int32_t *sums = ug_call_data(call, "sums");
    uint8_t *y = ug_call_data(call, "y"), *negative = ug_call_data(call, "negative");
    int sign_bit = has_fault("unsigned_nibbles") ? 0 : 8, shortest = has_fault("never_empty");
    bool wraps = has_fault("no_saturation");
    for (int64_t row = 0; row < shape[0]; row++, x += shape[1]) {
        sums[row] = 0;
        for (int i = 0; wanted[row] && (i < lengths[row] || i < shortest); i++)
            sums[row] += x[i] * (((weight[i / 2] >> 4 * (i % 2) & 15) ^ sign_bit) - sign_bit);
        float scaled = (float)sums[row] * scales[row];
        y[row] = (uint8_t)llrintf(wraps ? scaled : fminf(fmaxf(scaled, -128), 127));
        negative[row] = sums[row] < 0;
    }
    return UG_DONE;
}

#define KERNEL(name, definition, function)                   \
    static const ug_kernel name = {.size = sizeof(name),     \
                                   .op = #name,              \
                                   .define = (definition),   \
                                   .dtypes = UG_OFFERS_FP32, \
                                   .forward = (function)}

KERNEL(to_mxfp4, define_quantiser, quantise);
KERNEL(from_nvfp4, define_dequantiser, dequantise);
KERNEL(ragged_product, define_product, multiply);
static const ug_kernel *const kernels[] = {&to_mxfp4, &from_nvfp4, &ragged_product, NULL};
static const ug_target target = {.abi = UG_TARGET_ABI, .size = sizeof target, .kernels = kernels};

const ug_target *ulpgate_open(const ug_host *host)
{
    (void)host;
    return &target;
}

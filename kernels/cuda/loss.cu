/* Cross entropy with its options. For one row, after the softcap, with p = softmax(logits):
 *
 *   loss = -on_label * w[label] * log p[label] - on_each * sum(w * log p) + z_loss * logsumexp^2
 *
 * A mean divides the first two terms by the total weight of the labels, and the last by their
 * number. */
#include "loss.cuh"

#include "device.cuh"

struct loss_totals {
    float weight_sum;         /* over classes */
    float divisor, z_divisor; /* 1 unless the reduction is a mean */
};

struct loss_row {
    float max, exp_sum; /* exp_sum: of exp(logit - max) */
    float entropy, z;   /* the two parts of the row's loss */
};

static __device__ int64_t label_of(const loss &state, int64_t row)
{
    return ((const int64_t *)state.target.data)[row * state.target.column_stride];
}

static __device__ bool is_class(const loss &state, int64_t label)
{
    return label >= 0 && label < state.classes;
}

static __device__ float weight_of(const loss &state, int64_t label)
{
    if (!is_class(state, label))
        return NAN;
    return state.class_weight.data ? load(state.class_weight, 0, label) : 1;
}

/* A logit after the softcap. __fmul_rn is never fused into a later subtraction, so every kernel
 * sees the value that the row's maximum was taken from. */
static __device__ tangent capped(const loss &state, const matrix &logits, int64_t row,
                                 int64_t column)
{
    float logit = load(logits, row, column), cap = state.options.softcap;
    if (cap == 0)
        return {logit, 1};
    float squashed = tanhf(logit / cap);
    return {__fmul_rn(cap, squashed), (1 - squashed) * (1 + squashed)};
}

/* ---- Forward ---- */

/* One block. */
static __global__ void total_weights(loss state)
{
    total of_classes, of_labels, labels;
    if (state.class_weight.data)
        for (int64_t c = threadIdx.x; c < state.classes; c += blockDim.x)
            of_classes.add(weight_of(state, c));
    for (int64_t row = threadIdx.x; row < state.target.columns; row += blockDim.x) {
        int64_t label = label_of(state, row);
        if (label != state.options.ignore_index) {
            of_labels.add(weight_of(state, label));
            labels.add(1);
        }
    }
    float weight_sum = block_sum(of_classes);
    float label_weight = block_sum(of_labels), label_count = block_sum(labels);
    bool mean = state.options.reduction == REDUCE_MEAN;
    if (threadIdx.x == 0)
        *state.totals = {state.class_weight.data ? weight_sum : (float)state.classes,
                         mean ? label_weight : 1, mean ? label_count : 1};
}

/* By a whole block. */
static __device__ loss_row measure_row(const loss &state, const matrix &logits, int64_t row,
                                       int64_t label)
{
    const loss_options &options = state.options;
    float max = -INFINITY;
    for (int64_t c = threadIdx.x; c < state.classes; c += blockDim.x)
        max = fmaxf(max, capped(state, logits, row, c).value);
    max = block_max(max);

    total exps, weighted;
    for (int64_t c = threadIdx.x; c < state.classes; c += blockDim.x) {
        float shifted = capped(state, logits, row, c).value - max;
        exps.add(expf(shifted));
        if (options.on_each != 0) /* without smoothing, a -inf logit would give 0 * inf below */
            weighted.add(weight_of(state, c) * shifted);
    }
    float exp_sum = block_sum(exps), weighted_sum = block_sum(weighted);
    float at_label = is_class(state, label) ? capped(state, logits, row, label).value - max : NAN;

    /* No shifted logit is positive and log_sum is not negative, so nothing cancels. */
    float log_sum = logf(exp_sum), logsumexp = max + log_sum;
    float entropy = options.on_label * weight_of(state, label) * (log_sum - at_label) +
                    options.on_each * (state.totals->weight_sum * log_sum - weighted_sum);
    return {max, exp_sum, entropy, options.z_loss * logsumexp * logsumexp};
}

static __global__ void measure_rows(loss state, matrix logits, int64_t first_row)
{
    for (int64_t i = blockIdx.x; i < logits.rows; i += gridDim.x) {
        int64_t row = first_row + i, label = label_of(state, row);
        loss_row measured = {};
        if (label != state.options.ignore_index)
            measured = measure_row(state, logits, i, label);
        if (threadIdx.x == 0) {
            state.rows[row] = measured;
            if (state.options.reduction == REDUCE_NONE)
                store(state.out, 0, row, measured.entropy + measured.z);
        }
    }
}

/* One block. The mean over no labels is NaN, as in PyTorch. */
static __global__ void total_rows(loss state)
{
    total entropy, z;
    for (int64_t row = threadIdx.x; row < state.target.columns; row += blockDim.x) {
        entropy.add(state.rows[row].entropy);
        z.add(state.rows[row].z);
    }
    float entropy_sum = block_sum(entropy), z_sum = block_sum(z);
    if (threadIdx.x == 0)
        store_at(state.out, 0,
                 entropy_sum / state.totals->divisor + z_sum / state.totals->z_divisor);
}

loss loss_of(const ug_call *call, int64_t classes, void *context)
{
    loss_totals *totals = (loss_totals *)context;
    return {loss_options_of(call, classes),
            classes,
            matrix_named(call, "target"),
            matrix_named(call, "class_weight"),
            matrix_named(call, "loss"),
            matrix_named(call, "grad_loss"),
            totals,
            (loss_row *)(totals + 1)};
}

ug_status loss_begin(const ug_call *call, int64_t classes, void **context)
{
    int64_t rows = matrix_named(call, "target").columns;
    *context = pool_allocate(sizeof(loss_totals) + rows * sizeof(loss_row));
    if (*context)
        total_weights<<<1, THREADS>>>(loss_of(call, classes, *context));
    return last_status(call);
}

void loss_add_rows(const loss &state, matrix logits, int64_t first_row)
{
    unsigned threads = threads_for_row(logits.columns);
    measure_rows<<<blocks_for(logits.rows), threads>>>(state, logits, first_row);
}

void loss_finish(const loss &state)
{
    if (state.options.reduction != REDUCE_NONE)
        total_rows<<<1, THREADS>>>(state);
}

/* ---- Backward ---- */

static __device__ float gradient_at(const loss &state, int64_t row, int64_t c, tangent logit)
{
    const loss_options &options = state.options;
    int64_t label = label_of(state, row);
    if (label == options.ignore_index)
        return 0;
    loss_row measured = state.rows[row];
    loss_totals totals = *state.totals;

    /* gradient = p * on_all - w * on_each, less on_label at the label */
    float upstream = load(state.grad_loss, 0, row), scale = upstream / totals.divisor;
    float on_label = scale * options.on_label * weight_of(state, label);
    float on_each = scale * options.on_each;
    float on_all = on_label + on_each * totals.weight_sum;
    if (options.z_loss != 0) {
        float logsumexp = measured.max + logf(measured.exp_sum);
        on_all += upstream / totals.z_divisor * 2 * options.z_loss * logsumexp;
    }
    float from_p = expf(logit.value - measured.max) * (on_all / measured.exp_sum);
    return (from_p - weight_of(state, c) * on_each - (c == label ? on_label : 0)) * logit.slope;
}

static __global__ void differentiate(loss state, matrix grad, matrix logits, int64_t first_row,
                                     int64_t first_class)
{
    for (int64_t index = grid_index(); index < logits.rows * logits.columns; index += grid_size()) {
        int64_t i = index / logits.columns, j = index % logits.columns;
        tangent logit = capped(state, logits, i, j);
        store(grad, i, j, gradient_at(state, first_row + i, first_class + j, logit));
    }
}

void loss_gradient(const loss &state, matrix grad, matrix logits, int64_t first_row,
                   int64_t first_class)
{
    unsigned blocks = blocks_for_elements(logits.rows * logits.columns);
    differentiate<<<blocks, THREADS>>>(state, grad, logits, first_row, first_class);
}

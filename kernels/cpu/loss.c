/* Cross entropy with its options. For one row, after the softcap, with p = softmax(logits):
 *
 *   loss = -on_label * w[label] * log p[label] - on_each * sum(w * log p) + z_loss * logsumexp^2
 *
 * A mean divides the first two terms by the total weight of the labels, and the last by their
 * number. */
#include "loss.h"

#include "rows.h"

#include <inttypes.h>

typedef struct total {
    float sum, excess;
} total;

struct loss {
    loss_options options;
    const int64_t *labels;
    int64_t label_stride, rows, classes;
    matrix out;
    float weight_sum;         /* over classes */
    float divisor, z_divisor; /* 1 unless the reduction is a mean */
    total entropy, z;
    float *weight;    /* (classes), all 1 without class weights; owns the three below */
    float *cap_slope; /* (classes): scratch for the softcap's derivative */
    float *max;       /* (rows) */
    float *exp_sum;   /* (rows): the sum of exp(logit - max) */
};

static int64_t label_of(const loss *state, int64_t row)
{
    return state->labels[row * state->label_stride];
}

static void load_class_weights(loss *state, matrix class_weight)
{
    if (class_weight.data)
        load_row(&class_weight, 0, state->weight);
    else
        for (int64_t c = 0; c < state->classes; c++)
            state->weight[c] = 1;
    state->weight_sum = row_sum(state->weight, state->classes);
}

static ug_status weigh_labels(loss *state, char *message)
{
    total weight = {0, 0};
    int64_t count = 0;
    for (int64_t row = 0; row < state->rows; row++) {
        int64_t label = label_of(state, row);
        if (label == state->options.ignore_index)
            continue;
        if (label < 0 || label >= state->classes)
            return ug_say(UG_FAILED, message,
                          "target[%" PRId64 "] is %" PRId64
                          ", neither ignore_index nor one of the %" PRId64 " classes",
                          row, label, state->classes);
        add_compensated(&weight.sum, &weight.excess, state->weight[label]);
        count++;
    }
    int mean = state->options.reduction == REDUCE_MEAN;
    state->divisor = mean ? weight.sum : 1;
    state->z_divisor = mean ? (float)count : 1;
    return UG_DONE;
}

ug_status loss_begin(const ug_call *call, int64_t classes, void **context)
{
    const DLTensor *target = ug_call_tensor(call, "target");
    int64_t rows = target->shape[0];
    loss *state = malloc(sizeof *state);
    if (!state)
        return ug_say(UG_DECLINED, call->message, "no memory for a context");
    *state = (loss){
        .options = loss_options_of(call, classes),
        .labels = matrix_of(target).data,
        .label_stride = target->strides[0],
        .rows = rows,
        .classes = classes,
        .out = matrix_named(call, "loss"),
        .weight = allocate_rows(call, 2, classes + rows),
    };
    *context = state;
    if (!state->weight)
        return UG_DECLINED;
    state->cap_slope = state->weight + classes;
    state->max = state->cap_slope + classes;
    state->exp_sum = state->max + rows;

    load_class_weights(state, matrix_named(call, "class_weight"));
    return weigh_labels(state, call->message);
}

void loss_release(void *context)
{
    loss *state = context;
    free(state->weight);
    free(state);
}

VECTORISED static void apply_softcap(float cap, int64_t count, float *logits, float *slope)
{
    for (int64_t c = 0; c < count; c++) {
        tangent squashed = hyperbolic_tangent(logits[c] / cap);
        logits[c] = cap * squashed.value;
        slope[c] = squashed.slope;
    }
}

/* ---- Forward ---- */

typedef struct row_loss {
    float entropy, z;
} row_loss;

VECTORISED static row_loss measure_row(loss *state, int64_t row, int64_t label, float *logits)
{
    const loss_options *options = &state->options;
    int64_t classes = state->classes;
    if (options->softcap != 0)
        apply_softcap(options->softcap, classes, logits, state->cap_slope);

    float max = row_max(logits, classes);
    for (int64_t c = 0; c < classes; c++)
        logits[c] -= max;
    float at_label = logits[label];
    /* Only under smoothing: otherwise a -inf logit would give 0 * inf. */
    float weighted = options->on_each != 0 ? row_dot(state->weight, logits, classes) : 0;
    for (int64_t c = 0; c < classes; c++)
        logits[c] = exp_nonpositive(logits[c]);
    state->max[row] = max;
    state->exp_sum[row] = row_sum(logits, classes);

    /* No shifted logit is positive and log_sum is not negative, so nothing cancels. */
    float log_sum = logf(state->exp_sum[row]), logsumexp = max + log_sum;
    float entropy = options->on_label * state->weight[label] * (log_sum - at_label) +
                    options->on_each * (state->weight_sum * log_sum - weighted);
    return (row_loss){entropy, options->z_loss * logsumexp * logsumexp};
}

void loss_add_row(loss *state, int64_t row, float *logits)
{
    int64_t label = label_of(state, row);
    row_loss part = {0, 0};
    if (label != state->options.ignore_index)
        part = measure_row(state, row, label, logits);

    if (state->options.reduction == REDUCE_NONE) {
        matrix element = matrix_columns(state->out, row, 1);
        store_row(&element, 0, &(float){part.entropy + part.z});
    } else {
        add_compensated(&state->entropy.sum, &state->entropy.excess, part.entropy);
        add_compensated(&state->z.sum, &state->z.excess, part.z);
    }
}

void loss_finish(const loss *state)
{
    if (state->options.reduction == REDUCE_NONE)
        return;
    /* The mean over no labels is NaN, as in PyTorch. */
    float value = state->entropy.sum / state->divisor + state->z.sum / state->z_divisor;
    store_row(&state->out, 0, &value);
}

/* ---- Backward ---- */

VECTORISED static void differentiate_row(const loss *state, float upstream, int64_t row,
                                         int64_t first, int64_t count, float *logits)
{
    const loss_options *options = &state->options;
    int64_t label = label_of(state, row);
    float max = state->max[row], exp_sum = state->exp_sum[row];

    /* gradient = p * on_all - w * on_each, less on_label at the label */
    float scale = upstream / state->divisor;
    float on_label = scale * options->on_label * state->weight[label];
    float on_each = scale * options->on_each;
    float on_all = on_label + on_each * state->weight_sum;
    if (options->z_loss != 0)
        on_all += upstream / state->z_divisor * 2 * options->z_loss * (max + logf(exp_sum));

    if (options->softcap != 0)
        apply_softcap(options->softcap, count, logits, state->cap_slope);
    const float *weight = state->weight + first;
    float per_exp = on_all / exp_sum;
    for (int64_t c = 0; c < count; c++)
        logits[c] = exp_nonpositive(logits[c] - max) * per_exp - weight[c] * on_each;
    if (label >= first && label < first + count)
        logits[label - first] -= on_label;
    if (options->softcap != 0)
        for (int64_t c = 0; c < count; c++)
            logits[c] *= state->cap_slope[c];
}

void loss_gradient(const loss *state, const matrix *grad_loss, int64_t row, int64_t first,
                   int64_t count, float *logits)
{
    if (label_of(state, row) == state->options.ignore_index)
        memset(logits, 0, (size_t)count * sizeof *logits);
    else
        differentiate_row(state, load_element(grad_loss, 0, row), row, first, count, logits);
}

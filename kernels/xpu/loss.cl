/* Cross entropy with its options. For one row, after the softcap, with p = softmax(logits):
 *
 *   loss = -on_label * w[label] * log p[label] - on_each * sum(w * log p) + z_loss * logsumexp^2
 *
 * A mean divides the first two terms by the total weight of the labels, and the last by their
 * number. */

#define LOSS loss_settings settings, global float *context, TENSOR(target), TENSOR(class_weight)
#define TOTALS ((global loss_totals *)context)
#define ROWS ((global loss_row *)(TOTALS + 1))

static inline long label_of(matrix target, long row)
{
    return ((global const long *)target.data)[offset_of(target, 0, row)];
}

static inline bool is_class(long classes, long label)
{
    return label >= 0 && label < classes;
}

static inline float weight_of(matrix class_weight, long classes, long label)
{
    if (!is_class(classes, label))
        return NAN;
    return class_weight.data ? load(class_weight, 0, label) : 1;
}

/* A logit after the softcap. */
static inline tangent capped(float logit, float cap)
{
    if (cap == 0)
        return tangent_of(logit, 1);
    tangent squashed = hyperbolic_tangent(logit / cap);
    return tangent_of(cap * squashed.value, squashed.slope);
}

/* ---- Forward ---- */

/* One work-group. */
KERNEL total_weights(GRID, LOSS)
{
    local workspace space;
    matrix target = MATRIX(target), class_weight = MATRIX(class_weight);
    total of_classes = {0, 0}, of_labels = {0, 0}, labels = {0, 0};
    for (long c = LANE; class_weight.data && c < settings.classes; c += GROUP)
        add(&of_classes, load(class_weight, 0, c));
    for (long row = LANE; row < target.at.columns; row += GROUP) {
        long label = label_of(target, row);
        if (label != settings.ignore_index) {
            add(&of_labels, weight_of(class_weight, settings.classes, label));
            add(&labels, 1);
        }
    }
    float weight_sum = group_sum(&space, of_classes);
    float label_weight = group_sum(&space, of_labels);
    float label_count = group_sum(&space, labels);
    if (LANE == 0) {
        TOTALS->weight_sum = class_weight.data ? weight_sum : (float)settings.classes;
        TOTALS->divisor = settings.averages ? label_weight : 1;
        TOTALS->z_divisor = settings.averages ? label_count : 1;
    }
}

/* A work-group takes a row. An ignored one has nothing to read, but passes the same barriers. */
KERNEL measure_rows(GRID, LOSS, TENSOR(out), TENSOR(logits), long first_row)
{
    local workspace space;
    matrix logits = MATRIX(logits), class_weight = MATRIX(class_weight);
    long i = GROUP_INDEX, row = first_row + i, label = label_of(MATRIX(target), row);
    long classes = label == settings.ignore_index ? 0 : settings.classes;
    float cap = settings.softcap;

    float peak = -INFINITY;
    for (long c = LANE; c < classes; c += GROUP)
        peak = fmax(peak, capped(load(logits, i, c), cap).value);
    peak = group_max(&space, peak);

    total exps = {0, 0}, weighted = {0, 0};
    for (long c = LANE; c < classes; c += GROUP) {
        float shifted = capped(load(logits, i, c), cap).value - peak;
        add(&exps, exp(shifted));
        if (settings.on_each != 0) /* without smoothing, a -inf logit would give 0 * inf below */
            add(&weighted, weight_of(class_weight, classes, c) * shifted);
    }
    float exp_sum = group_sum(&space, exps);
    float weighted_sum = group_sum(&space, weighted);

    if (LANE == 0) {
        /* No shifted logit is positive and log_sum is not negative, so nothing cancels. */
        float at_label =
            is_class(classes, label) ? capped(load(logits, i, label), cap).value - peak : NAN;
        float log_sum = log(exp_sum), logsumexp = peak + log_sum;
        float entropy =
            settings.on_label * weight_of(class_weight, classes, label) * (log_sum - at_label) +
            settings.on_each * (TOTALS->weight_sum * log_sum - weighted_sum);
        float z = settings.z_loss * logsumexp * logsumexp;
        loss_row measured = {peak, exp_sum, classes ? entropy : 0, classes ? z : 0};
        ROWS[row] = measured;
        if (!settings.reduces)
            store(MATRIX(out), 0, row, measured.entropy + measured.z);
    }
}

/* One work-group. The mean over no labels is NaN, as in PyTorch. */
KERNEL total_rows(GRID, LOSS, TENSOR(out))
{
    local workspace space;
    total entropy = {0, 0}, z = {0, 0};
    for (long row = LANE; row < target_layout.columns; row += GROUP) {
        add(&entropy, ROWS[row].entropy);
        add(&z, ROWS[row].z);
    }
    float entropy_sum = group_sum(&space, entropy);
    float z_sum = group_sum(&space, z);
    if (LANE == 0)
        store(MATRIX(out), 0, 0, entropy_sum / TOTALS->divisor + z_sum / TOTALS->z_divisor);
}

/* ---- Backward ---- */

KERNEL differentiate(GRID, LOSS, TENSOR(grad), TENSOR(grad_loss), TENSOR(logits), long first_row,
                     long first_class)
{
    matrix logits = MATRIX(logits), class_weight = MATRIX(class_weight);
    long i = ITEM_INDEX / logits.at.columns, j = ITEM_INDEX % logits.at.columns;
    if (i >= logits.at.rows)
        return;
    long row = first_row + i, c = first_class + j, label = label_of(MATRIX(target), row);
    if (label == settings.ignore_index) {
        store(MATRIX(grad), i, j, 0);
        return;
    }
    loss_row measured = ROWS[row];

    /* gradient = p * on_all - w * on_each, less on_label at the label */
    float upstream = load(MATRIX(grad_loss), 0, row), scale = upstream / TOTALS->divisor;
    float on_label = scale * settings.on_label * weight_of(class_weight, settings.classes, label);
    float on_each = scale * settings.on_each;
    float on_all = on_label + on_each * TOTALS->weight_sum;
    if (settings.z_loss != 0) {
        float logsumexp = measured.peak + log(measured.exp_sum);
        on_all += upstream / TOTALS->z_divisor * 2 * settings.z_loss * logsumexp;
    }
    tangent logit = capped(load(logits, i, j), settings.softcap);
    float from_p = exp(logit.value - measured.peak) * (on_all / measured.exp_sum);
    float from_each = weight_of(class_weight, settings.classes, c) * on_each;
    store(MATRIX(grad), i, j, (from_p - from_each - (c == label ? on_label : 0)) * logit.slope);
}

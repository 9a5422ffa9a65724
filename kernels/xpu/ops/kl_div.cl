/* Kullback-Leibler divergence: terms p * (log p - input), where target holds p or log p. input and
 * target are (rows, classes). */

static inline float term_of(float input, float target, bool log_target)
{
    if (log_target)
        return exp(target) * (target - input);
    return target == 0 ? 0 : target * (log(target) - input);
}

/* A work-group takes a row. `terms` is absent where the loss is reduced. */
KERNEL forward_rows(GRID, TENSOR(terms), global float *row_sums, TENSOR(input), TENSOR(target),
                    long log_target)
{
    local workspace space;
    matrix terms = MATRIX(terms), input = MATRIX(input), target = MATRIX(target);
    long row = GROUP_INDEX;
    total part = {0, 0};
    for (long c = LANE; c < input.at.columns; c += GROUP) {
        float term = term_of(load(input, row, c), load(target, row, c), log_target);
        store(terms, row, c, term);
        add(&part, term);
    }
    float sum = group_sum(&space, part);
    if (LANE == 0)
        row_sums[row] = sum;
}

/* One work-group. */
KERNEL total_rows(GRID, TENSOR(loss), global const float *row_sums, long rows, float divisor)
{
    local workspace space;
    total part = {0, 0};
    for (long row = LANE; row < rows; row += GROUP)
        add(&part, row_sums[row]);
    float sum = group_sum(&space, part);
    if (LANE == 0)
        store(MATRIX(loss), 0, 0, sum / divisor);
}

KERNEL backward_elements(GRID, TENSOR(grad_input), TENSOR(grad_loss), TENSOR(target),
                         long log_target, float divisor)
{
    matrix target = MATRIX(target);
    long row = ITEM_INDEX / target.at.columns, c = ITEM_INDEX % target.at.columns;
    if (row >= target.at.rows)
        return;
    float given = load(target, row, c), p = log_target ? exp(given) : given;
    store(MATRIX(grad_input), row, c, -p * (load(MATRIX(grad_loss), row, c) / divisor));
}

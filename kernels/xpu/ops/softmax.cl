/* Softmax of each row of x (rows, width). A work-group takes a row. */

typedef struct row_softmax {
    float peak, scale;
} row_softmax;

static inline float softmax(row_softmax of_row, float x)
{
    return exp(x - of_row.peak) * of_row.scale;
}

KERNEL forward_rows(GRID, TENSOR(y), global row_softmax *saved, TENSOR(x))
{
    local workspace space;
    matrix y = MATRIX(y), x = MATRIX(x);
    long row = GROUP_INDEX, width = x.at.columns;

    float peak = -INFINITY;
    for (long i = LANE; i < width; i += GROUP)
        peak = fmax(peak, load(x, row, i));
    peak = group_max(&space, peak);

    total exps = {0, 0};
    for (long i = LANE; i < width; i += GROUP)
        add(&exps, exp(load(x, row, i) - peak));
    row_softmax of_row = {peak, 1 / group_sum(&space, exps)};
    if (LANE == 0)
        saved[row] = of_row;
    for (long i = LANE; i < width; i += GROUP)
        store(y, row, i, softmax(of_row, load(x, row, i)));
}

/* Starts again from x: the stored y has been rounded, and the subtraction would magnify that. */
KERNEL backward_rows(GRID, TENSOR(grad_x), TENSOR(grad_y), global const row_softmax *saved,
                     TENSOR(x))
{
    local workspace space;
    matrix grad_x = MATRIX(grad_x), grad_y = MATRIX(grad_y), x = MATRIX(x);
    long row = GROUP_INDEX, width = x.at.columns;
    row_softmax of_row = saved[row];

    total products = {0, 0};
    for (long i = LANE; i < width; i += GROUP)
        add(&products, load(grad_y, row, i) * softmax(of_row, load(x, row, i)));
    float expected = group_sum(&space, products);
    for (long i = LANE; i < width; i += GROUP)
        store(grad_x, row, i, softmax(of_row, load(x, row, i)) * (load(grad_y, row, i) - expected));
}

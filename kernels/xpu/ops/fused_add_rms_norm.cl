/* sum = x + residual, and y = RMSNorm(sum). All are (rows, width), and a work-group takes a row. */

/* Added again wherever it is needed, because the stored sum has been rounded. */
static inline float sum_at(matrix x, matrix residual, long row, long i)
{
    return load(x, row, i) + load(residual, row, i);
}

KERNEL forward_rows(GRID, TENSOR(y), TENSOR(sum), global float *scales, TENSOR(x), TENSOR(residual),
                    TENSOR(weight), float eps, float offset)
{
    local workspace space;
    matrix x = MATRIX(x), residual = MATRIX(residual), weight = MATRIX(weight);
    long row = GROUP_INDEX, width = x.at.columns;

    total squares = {0, 0};
    for (long i = LANE; i < width; i += GROUP) {
        float value = sum_at(x, residual, row, i);
        store(MATRIX(sum), row, i, value);
        add(&squares, value * value);
    }
    float scale = rsqrt(group_sum(&space, squares) / (float)width + eps);
    if (LANE == 0)
        scales[row] = scale;
    for (long i = LANE; i < width; i += GROUP)
        store(MATRIX(y), row, i,
              sum_at(x, residual, row, i) * scale * (load(weight, 0, i) + offset));
}

KERNEL backward_rows(GRID, TENSOR(grad_x), TENSOR(grad_residual), TENSOR(grad_y), TENSOR(grad_sum),
                     global const float *scales, TENSOR(x), TENSOR(residual), TENSOR(weight),
                     float offset)
{
    local workspace space;
    matrix grad_y = MATRIX(grad_y), grad_sum = MATRIX(grad_sum);
    matrix x = MATRIX(x), residual = MATRIX(residual), weight = MATRIX(weight);
    long row = GROUP_INDEX, width = x.at.columns;
    float scale = scales[row];

    total products = {0, 0};
    for (long i = LANE; i < width; i += GROUP) {
        float grad = load(grad_y, row, i) * (load(weight, 0, i) + offset);
        add(&products, grad * (sum_at(x, residual, row, i) * scale));
    }
    float along_sum = group_sum(&space, products) / (float)width;
    for (long i = LANE; i < width; i += GROUP) {
        float grad = load(grad_y, row, i) * (load(weight, 0, i) + offset);
        float normal = sum_at(x, residual, row, i) * scale;
        float both = (grad - normal * along_sum) * scale + load(grad_sum, row, i);
        store(MATRIX(grad_x), row, i, both);
        store(MATRIX(grad_residual), row, i, both);
    }
}

KERNEL sum_for_weight(GRID, TENSOR(shares), TENSOR(grad_y), global const float *scales, TENSOR(x),
                      TENSOR(residual))
{
    matrix shares = MATRIX(shares), grad_y = MATRIX(grad_y);
    matrix x = MATRIX(x), residual = MATRIX(residual);
    long share = ITEM_INDEX / shares.at.columns, i = ITEM_INDEX % shares.at.columns;
    if (share >= shares.at.rows)
        return;
    total part = {0, 0};
    for (long row = share; row < x.at.rows; row += shares.at.rows)
        add(&part, load(grad_y, row, i) * (sum_at(x, residual, row, i) * scales[row]));
    store(shares, share, i, part.sum);
}

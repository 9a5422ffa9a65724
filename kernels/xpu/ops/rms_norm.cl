/* RMSNorm: y = x * rsqrt(mean(x^2) + eps) * (weight + offset). x is (rows, width), and a work-group
 * takes a row. */

KERNEL forward_rows(GRID, TENSOR(y), global float *scales, TENSOR(x), TENSOR(weight), float eps,
                    float offset)
{
    local workspace space;
    matrix y = MATRIX(y), x = MATRIX(x), weight = MATRIX(weight);
    long row = GROUP_INDEX, width = x.at.columns;

    total squares = {0, 0};
    for (long i = LANE; i < width; i += GROUP) {
        float value = load(x, row, i);
        add(&squares, value * value);
    }
    float scale = rsqrt(group_sum(&space, squares) / (float)width + eps);
    if (LANE == 0)
        scales[row] = scale;
    for (long i = LANE; i < width; i += GROUP)
        store(y, row, i, load(x, row, i) * scale * (load(weight, 0, i) + offset));
}

KERNEL backward_rows(GRID, TENSOR(grad_x), TENSOR(grad_y), global const float *scales, TENSOR(x),
                     TENSOR(weight), float offset)
{
    local workspace space;
    matrix grad_x = MATRIX(grad_x), grad_y = MATRIX(grad_y), x = MATRIX(x), weight = MATRIX(weight);
    long row = GROUP_INDEX, width = x.at.columns;
    float scale = scales[row];

    total products = {0, 0};
    for (long i = LANE; i < width; i += GROUP) {
        float grad = load(grad_y, row, i) * (load(weight, 0, i) + offset);
        add(&products, grad * (load(x, row, i) * scale));
    }
    float along_x = group_sum(&space, products) / (float)width;
    for (long i = LANE; i < width; i += GROUP) {
        float grad = load(grad_y, row, i) * (load(weight, 0, i) + offset);
        store(grad_x, row, i, (grad - load(x, row, i) * scale * along_x) * scale);
    }
}

KERNEL sum_for_weight(GRID, TENSOR(shares), TENSOR(grad_y), global const float *scales, TENSOR(x))
{
    matrix shares = MATRIX(shares), grad_y = MATRIX(grad_y), x = MATRIX(x);
    long share = ITEM_INDEX / shares.at.columns, i = ITEM_INDEX % shares.at.columns;
    if (share >= shares.at.rows)
        return;
    total part = {0, 0};
    for (long row = share; row < x.at.rows; row += shares.at.rows)
        add(&part, load(grad_y, row, i) * (load(x, row, i) * scales[row]));
    store(shares, share, i, part.sum);
}

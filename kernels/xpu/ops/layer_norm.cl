/* LayerNorm: y = (x - mean(x)) * rsqrt(variance(x) + eps) * weight + bias. x is (rows, width), and
 * a work-group takes a row. */

typedef struct normaliser {
    float mean, scale;
} normaliser;

static inline float normalised(normaliser by, float x)
{
    return (x - by.mean) * by.scale;
}

KERNEL forward_rows(GRID, TENSOR(y), global normaliser *saved, TENSOR(x), TENSOR(weight),
                    TENSOR(bias), float eps)
{
    local workspace space;
    matrix y = MATRIX(y), x = MATRIX(x), weight = MATRIX(weight), bias = MATRIX(bias);
    long row = GROUP_INDEX, width = x.at.columns;

    /* Two passes, because mean(x^2) - mean(x)^2 cancels when the mean is large. */
    total values = {0, 0}, squares = {0, 0};
    for (long i = LANE; i < width; i += GROUP)
        add(&values, load(x, row, i));
    float mean = group_sum(&space, values) / (float)width;
    for (long i = LANE; i < width; i += GROUP) {
        float centred = load(x, row, i) - mean;
        add(&squares, centred * centred);
    }
    normaliser by = {mean, rsqrt(group_sum(&space, squares) / (float)width + eps)};
    if (LANE == 0)
        saved[row] = by;
    for (long i = LANE; i < width; i += GROUP)
        store(y, row, i, normalised(by, load(x, row, i)) * load(weight, 0, i) + load(bias, 0, i));
}

KERNEL backward_rows(GRID, TENSOR(grad_x), TENSOR(grad_y), global const normaliser *saved,
                     TENSOR(x), TENSOR(weight))
{
    local workspace space;
    matrix grad_x = MATRIX(grad_x), grad_y = MATRIX(grad_y), x = MATRIX(x), weight = MATRIX(weight);
    long row = GROUP_INDEX, width = x.at.columns;
    normaliser by = saved[row];

    total grads = {0, 0}, products = {0, 0};
    for (long i = LANE; i < width; i += GROUP) {
        float grad = load(grad_y, row, i) * load(weight, 0, i);
        add(&grads, grad);
        add(&products, grad * normalised(by, load(x, row, i)));
    }
    float grad_mean = group_sum(&space, grads) / (float)width;
    float along_x = group_sum(&space, products) / (float)width;
    for (long i = LANE; i < width; i += GROUP) {
        float grad = load(grad_y, row, i) * load(weight, 0, i);
        float normal = normalised(by, load(x, row, i));
        store(grad_x, row, i, (grad - grad_mean - normal * along_x) * by.scale);
    }
}

KERNEL sum_for_weight(GRID, TENSOR(shares), TENSOR(grad_y), global const normaliser *saved,
                      TENSOR(x))
{
    matrix shares = MATRIX(shares), grad_y = MATRIX(grad_y), x = MATRIX(x);
    long share = ITEM_INDEX / shares.at.columns, i = ITEM_INDEX % shares.at.columns;
    if (share >= shares.at.rows)
        return;
    total part = {0, 0};
    for (long row = share; row < x.at.rows; row += shares.at.rows)
        add(&part, load(grad_y, row, i) * normalised(saved[row], load(x, row, i)));
    store(shares, share, i, part.sum);
}

/* Dynamic tanh: y = gamma * tanh(alpha * x) + beta. x is (rows, width), and alpha one number. */

KERNEL forward_elements(GRID, TENSOR(y), TENSOR(x), TENSOR(alpha), TENSOR(gamma), TENSOR(beta))
{
    matrix x = MATRIX(x), gamma = MATRIX(gamma), beta = MATRIX(beta);
    long row = ITEM_INDEX / x.at.columns, i = ITEM_INDEX % x.at.columns;
    if (row >= x.at.rows)
        return;
    float squashed = tanh(load(MATRIX(alpha), 0, 0) * load(x, row, i));
    store(MATRIX(y), row, i, load(gamma, 0, i) * squashed + load(beta, 0, i));
}

KERNEL backward_elements(GRID, TENSOR(grad_x), TENSOR(grad_y), TENSOR(x), TENSOR(alpha),
                         TENSOR(gamma))
{
    matrix grad_y = MATRIX(grad_y), x = MATRIX(x), gamma = MATRIX(gamma);
    long row = ITEM_INDEX / x.at.columns, i = ITEM_INDEX % x.at.columns;
    if (row >= x.at.rows)
        return;
    float alpha = load(MATRIX(alpha), 0, 0);
    float slope = hyperbolic_tangent(alpha * load(x, row, i)).slope;
    store(MATRIX(grad_x), row, i, load(grad_y, row, i) * load(gamma, 0, i) * slope * alpha);
}

KERNEL sum_for_alpha(GRID, TENSOR(shares), TENSOR(grad_y), TENSOR(x), TENSOR(alpha), TENSOR(gamma))
{
    matrix shares = MATRIX(shares), grad_y = MATRIX(grad_y), x = MATRIX(x);
    long share = ITEM_INDEX / shares.at.columns, i = ITEM_INDEX % shares.at.columns;
    if (share >= shares.at.rows)
        return;
    float alpha = load(MATRIX(alpha), 0, 0), gain = load(MATRIX(gamma), 0, i);
    total part = {0, 0};
    for (long row = share; row < x.at.rows; row += shares.at.rows) {
        float value = load(x, row, i);
        add(&part, load(grad_y, row, i) * gain * hyperbolic_tangent(alpha * value).slope * value);
    }
    store(shares, share, i, part.sum);
}

KERNEL sum_for_gamma(GRID, TENSOR(shares), TENSOR(grad_y), TENSOR(x), TENSOR(alpha))
{
    matrix shares = MATRIX(shares), grad_y = MATRIX(grad_y), x = MATRIX(x);
    long share = ITEM_INDEX / shares.at.columns, i = ITEM_INDEX % shares.at.columns;
    if (share >= shares.at.rows)
        return;
    float alpha = load(MATRIX(alpha), 0, 0);
    total part = {0, 0};
    for (long row = share; row < x.at.rows; row += shares.at.rows)
        add(&part, load(grad_y, row, i) * tanh(alpha * load(x, row, i)));
    store(shares, share, i, part.sum);
}

/* SwiGLU: y = silu(gate) * up. All are (rows, width), and a work-item takes an element. */

static inline tangent silu(float x)
{
    tangent open = sigmoid(x);
    return tangent_of(x * open.value, open.value + x * open.slope);
}

KERNEL forward_elements(GRID, TENSOR(y), TENSOR(gate), TENSOR(up))
{
    matrix gate = MATRIX(gate), up = MATRIX(up);
    long row = ITEM_INDEX / gate.at.columns, i = ITEM_INDEX % gate.at.columns;
    if (row < gate.at.rows)
        store(MATRIX(y), row, i, silu(load(gate, row, i)).value * load(up, row, i));
}

KERNEL backward_elements(GRID, TENSOR(grad_gate), TENSOR(grad_up), TENSOR(grad_y), TENSOR(gate),
                         TENSOR(up))
{
    matrix gate = MATRIX(gate), up = MATRIX(up);
    long row = ITEM_INDEX / gate.at.columns, i = ITEM_INDEX % gate.at.columns;
    if (row >= gate.at.rows)
        return;
    tangent activation = silu(load(gate, row, i));
    float grad = load(MATRIX(grad_y), row, i);
    store(MATRIX(grad_gate), row, i, grad * load(up, row, i) * activation.slope);
    store(MATRIX(grad_up), row, i, grad * activation.value);
}

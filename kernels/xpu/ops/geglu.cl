/* GeGLU: y = gelu(gate) * up. All are (rows, width), and a work-item takes an element. */

/* (1 + tanh(z)) / 2 is sigmoid(2z), which does not cancel where z is negative. */
static inline tangent gelu_tanh(float x)
{
    const float linear = 1.59576912f, cubic = 0.0713548163f; /* 2 sqrt(2/pi) * (1, 0.044715) */
    tangent open = sigmoid(x * (linear + cubic * x * x));
    return tangent_of(x * open.value, open.value + x * open.slope * (linear + 3 * cubic * x * x));
}

/* (1 + erf(z)) / 2. OpenCL lets erfc() be off by 16 ulp, which is harmless only in the tail, where
 * it is small. Inside |z| = 1, Taylor's series does better. */
static inline float normal_below(float z)
{
    if (fabs(z) >= 1) {
        float tail = 0.5f * erfc(fabs(z));
        return z < 0 ? tail : 1 - tail;
    }
    const float inverse_root_pi = 0.564189584f;
    float s = z * z;
    float high = 1.0f / 9360 - s * (1.0f / 75600 - s * (1.0f / 685440 - s * (1.0f / 6894720)));
    float middle = 1.0f / 42 - s * (1.0f / 216 - s * (1.0f / 1320 - s * high));
    return 0.5f + inverse_root_pi * z * (1 - s * (1.0f / 3 - s * (0.1f - s * middle)));
}

static inline tangent gelu_exact(float x)
{
    const float inverse_root_2 = 0.707106781f, inverse_root_2_pi = 0.398942280f;
    float below = normal_below(x * inverse_root_2);
    float density = inverse_root_2_pi * exp(-0.5f * x * x);
    return tangent_of(x * below, below + x * density);
}

static inline tangent gelu(float x, bool exact)
{
    if (exact)
        return gelu_exact(x);
    return gelu_tanh(x);
}

KERNEL forward_elements(GRID, TENSOR(y), TENSOR(gate), TENSOR(up), long exact)
{
    matrix gate = MATRIX(gate), up = MATRIX(up);
    long row = ITEM_INDEX / gate.at.columns, i = ITEM_INDEX % gate.at.columns;
    if (row < gate.at.rows)
        store(MATRIX(y), row, i, gelu(load(gate, row, i), exact).value * load(up, row, i));
}

KERNEL backward_elements(GRID, TENSOR(grad_gate), TENSOR(grad_up), TENSOR(grad_y), TENSOR(gate),
                         TENSOR(up), long exact)
{
    matrix gate = MATRIX(gate), up = MATRIX(up);
    long row = ITEM_INDEX / gate.at.columns, i = ITEM_INDEX % gate.at.columns;
    if (row >= gate.at.rows)
        return;
    tangent activation = gelu(load(gate, row, i), exact);
    float grad = load(MATRIX(grad_y), row, i);
    store(MATRIX(grad_gate), row, i, grad * load(up, row, i) * activation.slope);
    store(MATRIX(grad_up), row, i, grad * activation.value);
}

/* y (rows, outputs) from x (rows, width) and weight (outputs, width). A work-item makes one
 * element. The product of two codes is exact in float32. */

/* Of int8 or e4m3, and a number. */
static inline float load_code(matrix m, long row, long column)
{
    char code = m.data[offset_of(m, row, column)];
    uint magnitude = code & 0x7F;
    float size = magnitude < 8 ? magnitude * 0x1p-9f : as_float((magnitude << 20) + (120 << 23));
    return m.at.type == TYPE_INT8 ? code : code < 0 ? -size : size;
}

KERNEL multiply_codes(GRID, TENSOR(y), TENSOR(x), TENSOR(weight), TENSOR(x_scales),
                      TENSOR(weight_scales), TENSOR(bias))
{
    matrix y = MATRIX(y), x = MATRIX(x), weight = MATRIX(weight);
    long row = ITEM_INDEX / y.at.columns, out = ITEM_INDEX % y.at.columns;
    if (row >= y.at.rows)
        return;
    total products = {0, 0};
    for (long i = 0; i < x.at.columns; i++)
        add(&products, load_code(x, row, i) * load_code(weight, out, i));
    float sum = products.sum * load(MATRIX(x_scales), 0, row) * load(MATRIX(weight_scales), 0, out);
    store(y, row, out, sum + load(MATRIX(bias), 0, out));
}

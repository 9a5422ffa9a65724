/* Each row of x (rows, width) as fp8 codes, with a scale. A work-group takes a row. */

/* To nearest even, with that many bits of fraction. The value must be within the range. */
static inline uchar to_fp8(float value, int places)
{
    int bias = (1 << (6 - places)) - 1;
    int exponent = max((int)(as_uint(fabs(value)) >> 23) - 127, 1 - bias);
    int digits = convert_int_rte(fabs(value) * as_float((127 + places - exponent) << 23));
    return (((exponent + bias - 1) << places) + digits) | (as_uint(value) >> 24 & 0x80);
}

KERNEL quantise_rows(GRID, TENSOR(codes), TENSOR(scales), TENSOR(x), float least, float most,
                     float largest_code)
{
    local workspace space;
    matrix codes = MATRIX(codes), x = MATRIX(x);
    long row = GROUP_INDEX, width = x.at.columns;

    float size = least;
    for (long i = LANE; i < width; i += GROUP)
        size = fmax(size, fabs(load(x, row, i)));
    float scale = fmin(group_max(&space, size), most) / largest_code;
    if (LANE == 0)
        store(MATRIX(scales), 0, row, scale);
    for (long i = LANE; i < width; i += GROUP) {
        float code = clamp(load(x, row, i) / scale, -largest_code, largest_code);
        codes.data[offset_of(codes, row, i)] = to_fp8(code, codes.at.type == TYPE_E4M3 ? 3 : 2);
    }
}

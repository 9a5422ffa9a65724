/* The gradient of a merged weight passes to the base weight, whose dtype and strides may differ. */

KERNEL copy_elements(GRID, TENSOR(to), TENSOR(from))
{
    matrix from = MATRIX(from);
    long row = ITEM_INDEX / from.at.columns, i = ITEM_INDEX % from.at.columns;
    if (row < from.at.rows)
        store(MATRIX(to), row, i, load(from, row, i));
}

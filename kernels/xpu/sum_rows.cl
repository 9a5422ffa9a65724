/* The plainest sum over rows. A work-item makes one element of `shares`, from every nth row of its
 * column, where n is the number of shares. */

KERNEL sum_elements(GRID, TENSOR(shares), TENSOR(terms))
{
    matrix shares = MATRIX(shares), terms = MATRIX(terms);
    long share = ITEM_INDEX / shares.at.columns, i = ITEM_INDEX % shares.at.columns;
    if (share >= shares.at.rows)
        return;
    total part = {0, 0};
    for (long row = share; row < terms.at.rows; row += shares.at.rows)
        add(&part, load(terms, row, i));
    store(shares, share, i, part.sum);
}

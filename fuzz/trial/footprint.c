/* Measures footprints. */
#include "fuzz/trial/footprint.h"

#include <math.h>

void ug_box_widen(ug_box *box, const ug_box *other)
{
    if (!box->count)
        *box = *other;
    if (!other->count)
        return;
    *box = (ug_box){
        UG_MAX(box->count, other->count),
        {UG_MIN(box->rows[0], other->rows[0]), UG_MAX(box->rows[1], other->rows[1])},
        {UG_MIN(box->columns[0], other->columns[0]), UG_MAX(box->columns[1], other->columns[1])}};
}

static void add_element(ug_box *box, int64_t row, int64_t column)
{
    ug_box one = {box->count + 1, {row, row}, {column, column}};
    ug_box_widen(box, &one);
}

static double ratio(double error, double exact)
{
    return error > 0 ? error / exact : 0;
}

double ug_score_at(const ug_expectation *e, int64_t i, double got, ug_dtype dtype)
{
    if (isnan(e->exact[i]) && e->allowed[i] < 0 && !isnan(got))
        return INFINITY;
    return ug_element_score(got, e->exact[i], e->allowed[i], e->excused[i] != 0,
                            ug_scored_as(dtype));
}

ug_footprint ug_footprint_of(const ug_tensor *got, ug_dtype dtype, const ug_expectation *e)
{
    int64_t width = ug_tensor_width(got);
    ug_footprint footprint = {.height = e->count / width, .width = width};
    double off[2] = {0, 0}, exact[2] = {0, 0}; /* of the elements that pass, and that fail */
    for (int64_t i = 0; i < e->count; i++) {
        double value = ug_dtype_get(got->data, got->dtype, i);
        double score = ug_score_at(e, i, value, dtype);
        bool fails = score > 1;
        if (fails)
            add_element(&footprint.failing, i / width, i % width);
        if (score > UG_CLEAR_SCORE)
            add_element(&footprint.clear, i / width, i % width);
        if (!isfinite(e->exact[i]))
            continue;
        exact[fails] += fabs(e->exact[i]);
        /* A NaN counts as a wrong sign, so that it does not hide what the others are off by. */
        if (score > 0)
            off[fails] += isfinite(value) ? fabs(value - e->exact[i]) : 2 * fabs(e->exact[i]);
    }
    footprint.size = ratio(off[1], exact[1]);
    footprint.total = ratio(off[0] + off[1], exact[0] + exact[1]);
    return footprint;
}

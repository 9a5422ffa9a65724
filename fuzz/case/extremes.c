/* Makes a case's values, and reads them row by row. */
#include "fuzz/case/extremes.h"

#include "fuzz/case/values.h"

#include <math.h>

/* A value that breaks a kernel may be one of very many. Beside a trial against a reference it is
 * cheap to look for, but not beside one on a GPU's oracle. */
static const double most_elements = 1 << 16, most_against_a_reference = 1 << 22;

static double ratio(double above, double below)
{
    return above < below * UG_MOST_EXTREME ? above / below : above > 0 ? UG_MOST_EXTREME : 0;
}

float ug_extreme_beyond_plain(ug_extreme measure, const ug_port *port)
{
    float usual = port->scale > 0 ? port->scale + fabsf(port->mean) : 1;
    return measure >= UG_HAS_LAST_CLASS     ? 1
           : port->domain == UG_LABELS      ? INFINITY
           : measure == UG_SPAN             ? 12 * usual
           : measure == UG_OFFSET           ? 8
           : ug_extreme_is_inverse(measure) ? 12 / usual
                                            : 6 * usual;
}

/* Of the rows so far. */
typedef struct totals {
    double high, low, finest;
    int64_t zeros, masked;
} totals;

/* The sums are of steps from the row's first value, so that a large mean does not cancel. */
static void measure_row(const ug_tensor *tensor, int64_t start, int64_t width, float *most,
                        totals *all)
{
    enum { CHUNK = 256 };
    double high = -INFINITY, low = INFINITY, first = 0, sum = 0, squares = 0, count = 0;
    for (int64_t at = start; at < start + width; at += CHUNK) {
        double values[CHUNK];
        int n = (int)UG_MIN(CHUNK, start + width - at);
        ug_dtype_load(values, (const char *)tensor->data + at * ug_dtypes[tensor->dtype].bytes,
                      tensor->dtype, n);
        for (const double *value = values; value < values + n; value++) {
            all->masked += *value == -INFINITY;
            if (*value == -INFINITY && count == 0)
                most[UG_MASKED_START] =
                    UG_MAX(most[UG_MASKED_START], (float)(at - start + (value - values) + 1));
            if (!isfinite(*value))
                continue;
            all->zeros += *value == 0;
            all->finest = *value == 0 ? all->finest : UG_MIN(all->finest, fabs(*value));
            first = count++ == 0 ? *value : first;
            high = UG_MAX(high, *value);
            low = UG_MIN(low, *value);
            sum += *value - first;
            squares += (*value - first) * (*value - first);
        }
    }
    all->high = UG_MAX(all->high, high);
    all->low = UG_MIN(all->low, low);
    if (count == 0)
        return;
    double mean = first + sum / count, variance = (squares - sum * sum / count) / count;
    double magnitude = UG_MAX(high, -low), deviation = sqrt(UG_MAX(variance, 0));
    const double own[UG_EXTREMES] = {[UG_MAGNITUDE] = magnitude,
                                     [UG_HEIGHT] = high,
                                     [UG_DEPTH] = -low,
                                     [UG_SUNKENNESS] = -high,
                                     [UG_SPAN] = high - low,
                                     [UG_OFFSET] = count > 1 ? ratio(fabs(mean), deviation) : 0,
                                     [UG_FAINTNESS] = ratio(1, magnitude),
                                     [UG_FLATNESS] = count > 1 ? ratio(1, deviation) : 0};
    for (int m = 0; m < UG_EXTREMES; m++)
        most[m] = UG_MAX(most[m], (float)own[m]);
}

static void measure_numbers(const ug_tensor *tensor, float *most)
{
    int64_t elements = ug_tensor_elements(tensor), width = ug_tensor_width(tensor);
    totals all = {-INFINITY, INFINITY, UG_MOST_EXTREME, 0, 0};
    for (int64_t start = 0; start < elements; start += width)
        measure_row(tensor, start, width, most, &all);
    most[UG_RANGE] = (float)fmax(all.high - all.low, 0);
    most[UG_FINEST] = (float)all.finest;
    most[UG_ZERO_SHARE] = (float)ratio((double)all.zeros, (double)elements);
    most[UG_MASKED_SHARE] = (float)ratio((double)all.masked, (double)elements);
}

static void measure_labels(const ug_tensor *tensor, const ug_port *port, const int64_t *sizes,
                           float *most)
{
    double last = (double)(port->first + ug_port_classes(port, sizes) - 1);
    double high = -INFINITY, low = INFINITY;
    for (int64_t i = 0; i < ug_tensor_elements(tensor); i++) {
        double label = ug_dtype_get(tensor->data, tensor->dtype, i);
        if (port->can_ignore && label == port->ignored) {
            most[UG_HAS_IGNORED] = 1;
            continue;
        }
        if (label == last && port->constraint < UG_OFFSETS)
            most[UG_HAS_LAST_CLASS] = 1;
        most[UG_ROUNDEST] = UG_MAX(most[UG_ROUNDEST], (float)((int64_t)label & -(int64_t)label));
        high = UG_MAX(high, label);
        low = UG_MIN(low, label);
    }
    most[UG_HEIGHT] = (float)fmax(high, 0);
    most[UG_RANGE] = (float)fmax(high - low, 0);
}

/* Halves its longest dimension for as long as that helps. */
static const ug_plan *make_small(ug_case *c, bool roughly)
{
    const ug_plan *plan = ug_case_settle(c, UG_UNREAD);
    for (double before = INFINITY; plan;) {
        double elements = ug_case_elements(c, plan->graph);
        if (elements <=
                (plan->graph->outline && !roughly ? most_against_a_reference : most_elements) ||
            elements >= before)
            break;
        int longest = 0;
        for (int i = 0; i < plan->graph->n_dims; i++)
            if (ug_dim_is_chosen(&plan->graph->dims[i]) &&
                (!ug_dim_is_chosen(&plan->graph->dims[longest]) || c->sizes[i] > c->sizes[longest]))
                longest = i;
        c->sizes[longest] = (c->sizes[longest] + 1) / 2;
        before = elements;
        plan = ug_case_settle(c, UG_UNREAD);
    }
    return plan;
}

void ug_case_measure_only(const ug_case *c, ug_set tensors, bool roughly, ug_extremes *measures)
{
    enum { OF_AN_OPEN_TENSOR = 64 };
    static ug_values values;
    static ug_case small;
    *measures = (ug_extremes){0};
    ug_case_copy(&small, c);
    const ug_plan *plan = UG_ANY_IN(c->filed) ? NULL : make_small(&small, roughly);
    if (!plan || !ug_values_make(&values, &small, plan->graph, UG_UNREAD))
        return;
    const ug_graph *graph = plan->graph;
    UG_EACH_IN (i, ug_set_and(ug_case_tensors(c, graph), tensors)) {
        int literals = small.recipes[i].n_literals;
        ug_tensor form = {
            .dtype = c->dtype, .rank = 1, .shape = {literals ? literals : OF_AN_OPEN_TENSOR}};
        ug_tensor_make_contiguous(&form);
        const ug_tensor *tensor = &values.tensors[i];
        if (!tensor->data && !ug_values_make_upstream(&values, &small, graph, i, &form))
            continue;
        const ug_port *port = &graph->tensors[i];
        if (port->domain == UG_LABELS)
            measure_labels(tensor, port, small.sizes, measures->of[i]);
        if (port->domain != UG_LABELS || port->storage == UG_CODES_INT8)
            measure_numbers(tensor, measures->of[i]);
    }
}

void ug_case_measure(const ug_case *c, ug_extremes *measures)
{
    ug_case_measure_only(c, ug_set_below(UG_MEASURED_TENSORS), false, measures);
}

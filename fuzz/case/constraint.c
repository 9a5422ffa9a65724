/* Each constraint is a map of the recipe's values, so ties, zeros and extremes reach its edges. */
#include "fuzz/case/constraint.h"

#include "base/random.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static int64_t greatest_divisor(int64_t a, int64_t b)
{
    return b ? greatest_divisor(b, a % b) : a;
}

/* From the first value on, in steps that visit every class once. Equal values give a run. */
static void make_distinct(double *values, int64_t count, int64_t classes)
{
    int64_t at = (int64_t)values[0], step = count > 1 ? llabs((int64_t)values[1] - at) : 0;
    for (step = UG_MAX(step, 1); greatest_divisor(step, classes) != 1;)
        step++;
    for (int64_t i = 0; i < count; i++, at = (at + step) % classes)
        values[i] = (double)at;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void normalise(double *values, int64_t count)
{
    double squares = 0;
    for (int64_t i = 0; i < count; i++)
        squares += values[i] * values[i];
    for (int64_t i = 0; i < count; i++)
        values[i] = squares > 0 ? values[i] / sqrt(squares) : 1 / sqrt((double)count);
}

static bool is_emptied(ug_emptying emptying, int64_t stretch)
{
    return (ug_random_at(emptying.key, (uint32_t)stretch) >> 8) * 0x1p-24 < emptying.share;
}

/* Each stretch that is not to be empty has an element, and a share of the rest. */
static void make_ends(double *values, int64_t count, int64_t classes, ug_emptying emptying)
{
    int64_t kept = (int64_t)(emptying.key % (uint64_t)count), filled = 0;
    for (int64_t i = 0; i < count; i++)
        filled += i == kept || !is_emptied(emptying, i);
    qsort(values, count, sizeof *values, by_value);
    double end = 0, spare = (double)(classes - filled + 1) / (double)classes;
    for (int64_t i = 0, done = 0; i < count; i++) {
        if (i == kept || !is_emptied(emptying, i))
            end = ++done == filled ? (double)classes : (double)done + floor(values[i] * spare);
        values[i] = end;
    }
}

static void constrain_row(const ug_port *port, double *values, int64_t count, int64_t classes,
                          ug_emptying emptying)
{
    const double least = 0x1p-10, most = 1 - 0x1p-8; /* which bf16 tells from 0 and 1 */
    switch (port->constraint) {
    case UG_NEGATIVE:
        for (int64_t i = 0; i < count; i++)
            values[i] = -values[i];
        break;
    case UG_FRACTIONS:
        for (int64_t i = 0; i < count; i++)
            values[i] = fmin(fmax((1 + values[i] / (1 + fabs(values[i]))) / 2, least), most);
        break;
    case UG_UNIT_NORM:
        normalise(values, count);
        break;
    case UG_DISTINCT:
    case UG_DISTINCT_IN_ROWS:
        make_distinct(values, count, classes);
        break;
    case UG_SORTED:
        qsort(values, count, sizeof *values, by_value);
        break;
    case UG_OFFSETS:
        make_ends(values + 1, count - 1, classes, emptying);
        values[0] = 0;
        break;
    case UG_ENDS:
    case UG_COUNTS:
        make_ends(values, count, classes, emptying);
        for (int64_t i = count - 1; i > 0 && port->constraint == UG_COUNTS; i--)
            values[i] -= values[i - 1];
        break;
    case UG_UNCONSTRAINED:
    case UG_LENGTHS:
    case UG_CONSTRAINTS:
        break;
    }
}

static int64_t row_length(const ug_port *port, const ug_tensor *tensor)
{
    return port->constraint == UG_DISTINCT ? ug_tensor_elements(tensor) : ug_tensor_width(tensor);
}

/* The fewest classes with which it has values. */
static double classes_needed(const ug_port *port, const int64_t *sizes)
{
    double width = port->rank ? (double)ug_port_size(port, sizes, port->rank - 1) : 1;
    return port->constraint == UG_DISTINCT ? ug_port_elements(port, sizes)
           : ug_is_distinct(port) || ug_cuts_an_axis(port)
               ? width - (port->constraint == UG_OFFSETS)
               : 0;
}

static void raise_size(const ug_graph *graph, int64_t *sizes, int dim, int64_t least)
{
    const ug_dim_info *info = &graph->dims[dim];
    if (sizes[dim] >= least)
        return;
    if (info->kind <= UG_DIM_COUNT)
        sizes[dim] = ug_dim_fit(info, least);
    else if (info->kind == UG_DIM_SUM)
        raise_size(graph, sizes, info->a, least - sizes[info->b]);
    else if (info->kind == UG_DIM_TIMES || info->kind == UG_DIM_PRODUCT)
        raise_size(graph, sizes, info->a, 1 + (least - 1) / (sizes[dim] / sizes[info->a]));
}

static bool make_room_for(const ug_graph *graph, const ug_port *port, int64_t *sizes)
{
    int64_t raised[UG_MAX_DIMS];
    memcpy(raised, sizes, sizeof raised);
    if (port->constraint == UG_OFFSETS && port->rank && !port->fixed[port->rank - 1])
        raise_size(graph, raised, port->axes[port->rank - 1], 2);
    ug_graph_derive_sizes(graph, raised);
    if (!port->fixed_classes && classes_needed(port, raised) <= INT32_MAX)
        raise_size(graph, raised, port->classes, (int64_t)classes_needed(port, raised));
    ug_graph_derive_sizes(graph, raised);
    /* The classes may be one of its own axes, and then more of them are of no use. */
    if (classes_needed(port, raised) > (double)ug_port_classes(port, raised) ||
        memcmp(raised, sizes, sizeof raised) == 0)
        return false;
    memcpy(sizes, raised, sizeof raised);
    return true;
}

void ug_make_room(const ug_graph *graph, int64_t *sizes)
{
    ug_graph_derive_sizes(graph, sizes);
    bool raised = true;
    for (int round = 0; raised && round < graph->n_dims; round++) {
        raised = false;
        for (const ug_port *port = graph->tensors; port < graph->tensors + graph->n_inputs; port++)
            if (port->node >= 0 && (ug_is_distinct(port) || ug_cuts_an_axis(port)))
                raised |= make_room_for(graph, port, sizes);
    }
}

bool ug_constrain(const ug_port *port, const int64_t *sizes, const ug_tensor *tensor,
                  ug_emptying emptying, ug_error *error)
{
    int64_t length = row_length(port, tensor), classes = ug_port_classes(port, sizes);
    if (classes_needed(port, sizes) > (double)classes ||
        (port->constraint == UG_OFFSETS && length < 2))
        return ug_fail(error, UG_BAD_INPUT, "%s cannot hold %" PRId64 " %s of %" PRId64, port->name,
                       length, ug_is_distinct(port) ? "distinct labels" : "stretches of an axis",
                       classes);
    double *row = malloc(length * sizeof *row);
    if (!row)
        return ug_fail_memory(error);
    for (int64_t at = 0; at < ug_tensor_elements(tensor); at += length) {
        char *place = (char *)tensor->data + at * ug_dtypes[tensor->dtype].bytes;
        ug_dtype_load(row, place, tensor->dtype, length);
        constrain_row(port, row, length, classes, emptying);
        ug_dtype_narrow(place, row, tensor->dtype, length);
    }
    free(row);
    return true;
}

/* A kernel may use a label as an address. */
static bool labels_allowed(const ug_port *port, const double *values, int64_t count,
                           int64_t classes, ug_error *error)
{
    int64_t end = port->first + classes + (port->constraint >= UG_OFFSETS);
    for (int64_t i = 0; i < count; i++)
        if (!(values[i] == rint(values[i]) && values[i] >= (double)port->first &&
              values[i] < (double)end) &&
            !(port->can_ignore && values[i] == port->ignored))
            return ug_fail(error, UG_BAD_INPUT,
                           "label %g is not one of the %" PRId64 " classes, from %" PRId64
                           " to %" PRId64,
                           values[i], end - port->first, port->first, end - 1);
    return true;
}

static bool are_stretches(const ug_port *port, const double *values, int64_t count, int64_t classes)
{
    bool offsets = port->constraint == UG_OFFSETS, holds = !offsets || values[0] == 0;
    double end = 0, least = !UG_HAS(port->quirks, UG_MAY_BE_EMPTY);
    for (int64_t i = offsets; i < count; i++) {
        double length = values[i] - (port->constraint >= UG_COUNTS ? 0 : end);
        holds &= length >= least;
        end += length;
    }
    return holds && (port->constraint == UG_LENGTHS || end == (double)classes);
}

/* It may sort the values. */
static bool keeps_constraint(const ug_port *port, double *values, int64_t count, int64_t classes)
{
    if (port->constraint >= UG_OFFSETS)
        return are_stretches(port, values, count, classes);
    bool holds = true, distinct = ug_is_distinct(port);
    if (distinct)
        qsort(values, count, sizeof *values, by_value);
    for (int64_t i = 1; i < count && port->constraint; i++)
        holds &= (distinct ? values[i - 1] < values[i] : values[i - 1] <= values[i]) ||
                 (port->can_ignore && values[i] == port->ignored);
    return holds;
}

bool ug_values_allowed(const ug_port *port, const int64_t *sizes, const ug_tensor *tensor,
                       ug_error *error)
{
    if (port->domain != UG_LABELS)
        return true;
    int64_t length = row_length(port, tensor), classes = ug_port_classes(port, sizes);
    double *row = malloc(length * sizeof *row);
    bool ok = row || ug_fail_memory(error);
    for (int64_t at = 0; row && ok && at < ug_tensor_elements(tensor); at += length) {
        ug_dtype_load(row, (char *)tensor->data + at * ug_dtypes[tensor->dtype].bytes,
                      tensor->dtype, length);
        ok = labels_allowed(port, row, length, classes, error) &&
             (keeps_constraint(port, row, length, classes) ||
              ug_fail(error, UG_BAD_INPUT, "its values are not %s",
                      ug_constraint_names[port->constraint]));
    }
    free(row);
    return ok;
}

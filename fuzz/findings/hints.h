/* Hints say where in a predicate its fault mostly shows: elsewhere it is as a rule lost in
 * rounding, or hidden by the values. They are for people. A failure beyond them is still the same
 * finding, so neither the search nor the gate reads them. */
#ifndef UG_FUZZ_FINDINGS_HINTS_H
#define UG_FUZZ_FINDINGS_HINTS_H

#include "fuzz/case/predicate.h"

typedef enum ug_comparison {
    UG_AT_LEAST,
    UG_AT_MOST,
    UG_IS, /* these two are for the dtype and options, whose value is then the number of a choice */
    UG_IS_NOT,
    UG_COMPARISONS
} ug_comparison;

typedef struct ug_hint {
    int quantity; /* the dtype, and then each option, size, and measure of a tensor */
    ug_comparison is;
    float value;
} ug_hint;

enum { UG_MAX_HINTS = 3 };

typedef struct ug_hints {
    int count;
    ug_hint items[UG_MAX_HINTS];
} ug_hints;

int ug_quantities(const ug_graph *graph);
/* Sets the hint's value to about that case's. False if it would mean nothing. */
bool ug_hint_set(ug_hint *hint, const ug_case *c, const ug_extremes *measures);
bool ug_hints_hold(const ug_hints *hints, const ug_case *c, const ug_extremes *measures);
/* The tensor that it measures, or -1. */
int ug_hint_tensor(const ug_hint *hint, const ug_graph *graph);
/* The first that asks for extreme values, as an amount; or none. */
ug_amount ug_hints_amount(const ug_hints *hints, const ug_graph *graph);

json_t *ug_hint_to_json(const ug_hint *hint, const ug_graph *graph);
/* Sets or removes its `hints`, and `mostly_where`: "rows is at least 2000 and x reaches ±3". */
void ug_finding_set_hints(json_t *finding, const ug_hints *hints, const ug_graph *graph);

#endif

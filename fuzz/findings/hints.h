/* Hints say where in a predicate its fault mostly shows: elsewhere it is as a rule lost in
 * rounding, or hidden by the values. They are for people. A failure beyond them is still the same
 * finding, so neither the search nor the gate reads them. */
#ifndef UG_FUZZ_FINDINGS_HINTS_H
#define UG_FUZZ_FINDINGS_HINTS_H

#include "fuzz/case/predicate.h"

typedef enum ug_comparison {
    UG_AT_LEAST,
    UG_AT_MOST,
    UG_IS, /* these two are for the dtype, options and layouts: the value is then a choice's number
            */
    UG_IS_NOT,
    UG_COMPARISONS
} ug_comparison;

typedef struct ug_hint {
    int quantity; /* the dtype, and then those of each option, dimension and tensor */
    ug_comparison is;
    float value;
    bool in_16_bits; /* it holds of every fp32 case, whose rounding hides less */
} ug_hint;

enum { UG_MAX_HINTS = 4 };

typedef struct ug_hints {
    int count;
    ug_hint items[UG_MAX_HINTS];
} ug_hints;

int ug_quantities(const ug_graph *graph);
/* The values of a quantity that is a choice, as a mask; or 0. */
uint32_t ug_hint_choices(const ug_hint *hint, const ug_graph *graph);
/* Whether the hint's quantity takes its comparison. */
bool ug_hint_makes_sense(const ug_hint *hint, const ug_graph *graph);
/* The value that its quantity has in a case. */
float ug_hint_read(const ug_hint *hint, const ug_case *c, const ug_extremes *measures);
/* Gives it a round value, so that it holds of `kept` and not of `left_out`. False if none does. */
bool ug_hint_part(ug_hint *hint, const ug_graph *graph, float kept, float left_out);
/* From 0 to 2: for a measured figure, and for `in_16_bits`. */
int ug_hint_intricacy(const ug_hint *hint, const ug_graph *graph);
bool ug_hints_hold(const ug_hints *hints, const ug_case *c, const ug_extremes *measures);
/* The tensor that it measures, or -1. */
int ug_hint_tensor(const ug_hint *hint, const ug_graph *graph);
/* The first that asks for extreme values, as an amount; or none. */
ug_amount ug_hints_amount(const ug_hints *hints, const ug_graph *graph);

json_t *ug_hint_to_json(const ug_hint *hint, const ug_graph *graph);
/* Sets or removes its `hints`, and `mostly_where`: "rows is at least 2000 and x reaches ±3". */
void ug_finding_set_hints(json_t *finding, const ug_hints *hints, const ug_graph *graph);

#endif

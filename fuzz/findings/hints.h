/* Hints say where in a predicate its fault mostly shows: elsewhere it is as a rule lost in
 * rounding, or hidden by the values. They are for people. A failure beyond them is still the same
 * finding, so neither the search nor the gate reads them. */
#ifndef UG_FUZZ_FINDINGS_HINTS_H
#define UG_FUZZ_FINDINGS_HINTS_H

#include "fuzz/case/predicate.h"

typedef enum ug_comparison {
    UG_AT_LEAST,
    UG_AT_MOST,
    /* For the dtype, options and layouts. The value is then a choice's number. */
    UG_IS,
    UG_IS_NOT,
    UG_COMPARISONS
} ug_comparison;

typedef struct ug_hint {
    int quantity; /* the dtype, and then those of options, dimensions, tensors and pairs */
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
/* From 0 to 3: for a measured figure, a second tensor, and `in_16_bits`. */
int ug_hint_intricacy(const ug_hint *hint, const ug_graph *graph);
bool ug_hints_hold(const ug_hints *hints, const ug_case *c, const ug_extremes *measures);
/* The same without those about values, which are dear to measure. */
bool ug_hints_may_hold(const ug_hints *hints, const ug_case *c);
/* Those whose values it measures. */
ug_set ug_hint_tensors(const ug_hint *hint, const ug_graph *graph);
/* Sets an amount for each tensor of the first that asks for extreme values, if one does. */
void ug_hints_amounts(const ug_hints *hints, const ug_graph *graph, ug_amount amounts[2]);

json_t *ug_hint_to_json(const ug_hint *hint, const ug_graph *graph);
/* Sets or removes its `hints`, and `mostly_where`: "rows is at least 2000 and x reaches ±3". */
void ug_finding_set_hints(json_t *finding, const ug_hints *hints, const ug_graph *graph);

#endif

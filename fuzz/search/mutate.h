/* Draws and changes cases. It knows kinds of dimension and of tensor, and no op. */
#ifndef UG_FUZZ_SEARCH_MUTATE_H
#define UG_FUZZ_SEARCH_MUTATE_H

#include "base/random.h"
#include "fuzz/case/capabilities.h"

/* A part of a case that can be drawn anew by itself. */
typedef struct ug_aspect {
    enum {
        UG_ASPECT_DTYPE,
        UG_ASPECT_GRADIENTS,
        UG_ASPECT_OPTION,
        UG_ASPECT_SIZE,
        UG_ASPECT_VALUES,
        UG_ASPECT_LAYOUT
    } kind;
    int index; /* of the option, the dimension or the tensor */
} ug_aspect;

/* Later tensors have no aspects: they are drawn and mutated, but not paired with the rest. */
enum {
    UG_GUIDED_TENSORS = 16,
    UG_MAX_ASPECTS = 2 + UG_MAX_OPTIONS + UG_MAX_DIMS + 2 * UG_GUIDED_TENSORS
};

/* Lists those in which the target leaves a choice, those that choose the plan first, and gives
 * their number. */
int ug_case_aspects(int op, const ug_op_capabilities *caps, ug_aspect *aspects);

/* All of these stay within what is offered, and leave the case to be settled. */
void ug_case_draw(ug_case *c, int op, const ug_op_capabilities *caps, ug_random *random);
void ug_case_redraw(ug_case *c, ug_aspect aspect, const ug_op_capabilities *caps,
                    ug_random *random);
void ug_case_mutate(ug_case *c, const ug_op_capabilities *caps, ug_random *random);
/* Changes nothing that a kernel could be compiled for. */
void ug_case_mutate_values(ug_case *c, ug_random *random);
/* Gives a drawn case a prime number of long rows, repeated until a tensor is past 2^31 elements:
 * an offset that wraps round then lands on a row with other values. Settles it too. */
const ug_plan *ug_case_make_huge(ug_case *c, ug_random *random, ug_error *error);
/* Makes one size smaller. False if all are as small as can be. */
bool ug_case_lighten(ug_case *c, ug_random *random);

/* Of a settled case. */
typedef bool ug_affordable(const ug_case *c, const ug_plan *plan);
/* Settles a case, and lightens it until it is affordable or as small as can be. Gives its plan. */
const ug_plan *ug_case_fit(ug_case *c, ug_affordable *affordable, ug_random *random);

/* Gives it plain values, and that size or a little more along every dimension but the counts. A
 * dimension that an example has short may be a count, a filter's width or its channels, so it is
 * large or stays as it is, by chance. */
void ug_case_make_large(ug_case *c, int64_t least, ug_random *random);
/* Gives it plain values, and that size along one dimension. The others are the example's or a few,
 * or with `thin` as small as can be. */
void ug_case_make_long(ug_case *c, int dim, int64_t size, bool thin, ug_random *random);

#endif

/* Draws and changes cases. It knows kinds of dimension and of tensor, and no op. */
#ifndef UG_FUZZ_MUTATE_H
#define UG_FUZZ_MUTATE_H

#include "base/random.h"
#include "fuzz/offer.h"

/* All of these stay within what is offered, and leave the case to be settled. */
void ug_case_draw(ug_case *c, int op, const ug_op_offer *offer, ug_random *random);
void ug_case_mutate(ug_case *c, const ug_op_offer *offer, ug_random *random);
/* Changes nothing that a kernel could be compiled for. */
void ug_case_mutate_values(ug_case *c, ug_random *random);
/* Gives a drawn case a prime number of long rows, repeated until a tensor is past 2^31 elements:
 * an offset that wraps round then lands on a row with other values. Settles it too. */
const ug_plan *ug_case_make_huge(ug_case *c, ug_random *random, ug_error *error);
/* Makes one size smaller. False if all are as small as can be. */
bool ug_case_lighten(ug_case *c, ug_random *random);

#endif

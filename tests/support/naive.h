/* A second interpreter of forward graphs, with no plan, tiles or vectors: every node is held whole
 * and made one element at a time. Its gradients are finite differences. */
#ifndef UG_TESTS_NAIVE_H
#define UG_TESTS_NAIVE_H

#include "tests/support/cases.h"

/* Requires that the oracle's outputs are this interpreter's, and that its gradients give the same
 * slope along a random direction for each input. `what` names the graph in a failure. */
void check_against_naive(ug_oracle *oracle, const ug_problem *problem, ug_random *random,
                         const char *what);

#endif

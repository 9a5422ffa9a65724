/* Launches sums over rows. */
#include "sum_rows.h"

PROGRAM(code, "sum_rows.cl");

enum { LEAST_SHARE = 64, MOST_SHARES = 256 };

void sum_terms(view out, int64_t rows, program *p, const char *name, const argument *arguments)
{
    if (!out.memory)
        return;
    int64_t count = rows / LEAST_SHARE < MOST_SHARES ? rows / LEAST_SHARE : MOST_SHARES;
    if (count <= 1) {
        launch_with(p, name, groups_for_elements(out), ARGUMENTS(tensor(out)), arguments);
        return;
    }
    view shares = allocate_floats(count, out.at.columns);
    launch_with(p, name, groups_for_elements(shares), ARGUMENTS(tensor(shares)), arguments);
    LAUNCH(&code, "sum_elements", groups_for_elements(out), tensor(out), tensor(shares));
    buffer_free(shares.memory);
}

void sum_rows(view out, view terms)
{
    sum_terms(out, terms.at.rows, &code, "sum_elements", ARGUMENTS(tensor(terms)));
}

/* The columns that are worked out from what one result measured. */
#ifndef UG_DASHBOARD_STORE_FIGURES_H
#define UG_DASHBOARD_STORE_FIGURES_H

#include "dashboard/store/changes.h"

#include <jansson.h>

/* Sets them in `row`. What a result lacks, or has in another form, is left out. */
void ug_figures_read(json_t *row, const json_t *result, const json_t *report);

/* The worst of a trial's `tiers`; UG_STATES if it has none, or one that is no tier. */
ug_state ug_worst_tier(const json_t *tiers);

#endif

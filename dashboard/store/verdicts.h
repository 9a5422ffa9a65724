/* What a report of `ci` says of the gate's verdict.
 *
 * Main is blocked if the gate blocks on some runner. It is incomplete if a job failed, something
 * was not judged, a shard is missing or a runner has gone silent, and has passed so far if some
 * runners have not reported yet. Faults that the base has too may be open while it passes. */
#ifndef UG_DASHBOARD_STORE_VERDICTS_H
#define UG_DASHBOARD_STORE_VERDICTS_H

#include "base/json.h"

/* Adds each runner's verdict to `verdicts`, by label. `runners` has those of the results as keys.
 * The reports of other commands have none. */
void ug_verdicts_read(json_t *verdicts, const json_t *report, const json_t *runners);

#endif

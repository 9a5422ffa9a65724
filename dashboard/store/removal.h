/* Deletes a run, and all that was worked out from it. */
#ifndef UG_DASHBOARD_STORE_REMOVAL_H
#define UG_DASHBOARD_STORE_REMOVAL_H

#include "dashboard/store/statements.h"

/* `id` is as in the run's address. `project` may be null if only one has that run. After a failure,
 * the caller rolls back. */
bool ug_run_delete(PGconn *connection, const char *project, const char *id, ug_error *error);

#endif

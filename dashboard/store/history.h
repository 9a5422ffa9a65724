/* Keeps what is worked out from the main branch's results in step with them. Call these in the
 * transaction that holds the project's lock. */
#ifndef UG_DASHBOARD_STORE_HISTORY_H
#define UG_DASHBOARD_STORE_HISTORY_H

#include "dashboard/store/statements.h"

/* After news of a commit or a link: gives every commit its position. */
bool ug_history_order(PGconn *connection, const char *project, ug_error *error);

/* After results were stored from run `first` to run `last`: renews the changes near them, and the
 * trends. `series` is a PostgreSQL array. */
bool ug_history_renew(PGconn *connection, const char *project, const char *series,
                      const char *first, const char *last, ug_error *error);

#endif

/* Stores a report: all of it or none, and once. */
#ifndef UG_DASHBOARD_STORE_INGEST_H
#define UG_DASHBOARD_STORE_INGEST_H

#include "dashboard/store/submission.h"
#include "dashboard/store/tokens.h"

/* After a failure the transaction is still open, and ug_database_give() rolls it back. */
bool ug_ingest(PGconn *connection, const ug_grant *grant, const ug_submission *s, bool *duplicate,
               ug_error *error);

/* Works out again what a migration has added, from each report that it left in `unread_reports`.
 * Each has a transaction of its own, so an interrupted upgrade goes on from where it was. */
bool ug_ingest_unread(PGconn *connection, ug_error *error);

#endif

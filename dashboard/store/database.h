/* A pool of connections to PostgreSQL. */
#ifndef UG_DASHBOARD_STORE_DATABASE_H
#define UG_DASHBOARD_STORE_DATABASE_H

#include "dashboard/store/statements.h"

typedef struct ug_database ug_database;

/* Connects, and brings the schema up to date. `address` is a libpq URL or connection string. */
ug_database *ug_database_open(const char *address, ug_error *error);
void ug_database_close(ug_database *database);

/* A live connection, for one thread until it is given back. Waits a few seconds for one. */
PGconn *ug_database_take(ug_database *database, ug_error *error);
/* Rolls back what was not committed. Takes null. */
void ug_database_give(ug_database *database, PGconn *connection);

#endif

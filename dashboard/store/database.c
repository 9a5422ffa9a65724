/* Makes connections, and lends them. */
#include "dashboard/store/database.h"

#include "dashboard/store/ingest.h"
#include "dashboard/store/migrations.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { POOL_SIZE = 8, SECONDS_TO_WAIT = 10, OLDEST_SERVER = 14 };

struct ug_database {
    char *address;
    sem_t places;
    pthread_mutex_t lock;
    PGconn *idle[POOL_SIZE];
    int n_idle;
};

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

static PGconn *connect_to(const char *address, ug_error *error)
{
    /* Those before `dbname` are defaults, which the address may override. */
    const char *keys[] = {"connect_timeout",
                          "application_name",
                          "keepalives_idle",
                          "tcp_user_timeout",
                          "dbname",
                          "client_encoding",
                          NULL};
    const char *values[] = {"5", "ulpgate", "30", "60000", address, "UTF8", NULL};
    PGconn *connection = PQconnectdbParams(keys, values, 1);
    PQsetNoticeProcessor(connection, ignore_notice, NULL);
    if (PQstatus(connection) != CONNECTION_OK)
        (void)ug_fail_in_postgresql(error, UG_CANNOT_RUN, PQerrorMessage(connection));
    else if (ug_execute(connection, "settings", UG_WITH(0), error))
        return connection;
    PQfinish(connection);
    return NULL;
}

/* An idle connection has nothing to read, unless the server has closed it. */
static bool is_alive(const PGconn *connection)
{
    struct pollfd socket = {.fd = PQsocket(connection), .events = POLLIN};
    return PQstatus(connection) == CONNECTION_OK && poll(&socket, 1, 0) == 0;
}

PGconn *ug_database_take(ug_database *database, ug_error *error)
{
    struct timespec deadline = {.tv_sec = time(NULL) + SECONDS_TO_WAIT};
    if (sem_timedwait(&database->places, &deadline) != 0) {
        ug_error_set(error, UG_CANNOT_RUN, "every connection to PostgreSQL is busy");
        return NULL;
    }
    pthread_mutex_lock(&database->lock);
    PGconn *connection = database->n_idle ? database->idle[--database->n_idle] : NULL;
    pthread_mutex_unlock(&database->lock);
    if (connection && is_alive(connection))
        return connection;
    PQfinish(connection);
    connection = connect_to(database->address, error);
    if (!connection)
        sem_post(&database->places);
    return connection;
}

void ug_database_give(ug_database *database, PGconn *connection)
{
    if (!connection)
        return;
    if (PQtransactionStatus(connection) == PQTRANS_IDLE ||
        ug_execute(connection, "rollback", UG_WITH(0), UG_UNREAD)) {
        pthread_mutex_lock(&database->lock);
        database->idle[database->n_idle++] = connection;
        pthread_mutex_unlock(&database->lock);
    } else {
        PQfinish(connection);
    }
    sem_post(&database->places);
}

static bool check_server(const PGconn *connection, ug_error *error)
{
    int version = PQserverVersion(connection) / 10000;
    const char *encoding = PQparameterStatus(connection, "server_encoding");
    if (version < OLDEST_SERVER)
        return ug_fail(error, UG_CANNOT_RUN, "PostgreSQL %d is too old; %d or later is needed",
                       version, OLDEST_SERVER);
    return !encoding || strcmp(encoding, "UTF8") == 0 ||
           ug_fail(error, UG_BAD_INPUT, "the database's encoding is %s, and must be UTF8",
                   encoding);
}

/* libpq's own complaint would quote the address, and so the password. */
static bool check_address(const char *address, ug_error *error)
{
    PQconninfoOption *options = PQconninfoParse(address, NULL);
    PQconninfoFree(options);
    return options || ug_fail(error, UG_BAD_INPUT,
                              "the database's address must be like "
                              "postgresql://USER:PASSWORD@HOST:PORT/NAME or host=HOST dbname=NAME");
}

ug_database *ug_database_open(const char *address, ug_error *error)
{
    if (!check_address(address, error))
        return NULL;
    ug_database *database = calloc(1, sizeof *database);
    if (!database || !(database->address = strdup(address))) {
        free(database);
        (void)ug_fail_memory(error);
        return NULL;
    }
    sem_init(&database->places, 0, POOL_SIZE);
    pthread_mutex_init(&database->lock, NULL);
    PGconn *connection = ug_database_take(database, error);
    bool ok = connection && check_server(connection, error) &&
              ug_migrate_to_newest(connection, error) && ug_ingest_unread(connection, error);
    ug_database_give(database, connection);
    if (ok)
        return database;
    ug_database_close(database);
    return NULL;
}

void ug_database_close(ug_database *database)
{
    if (!database)
        return;
    while (database->n_idle)
        PQfinish(database->idle[--database->n_idle]);
    sem_destroy(&database->places);
    pthread_mutex_destroy(&database->lock);
    free(database->address);
    free(database);
}

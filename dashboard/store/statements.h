/* The statements in sql/ and in the pages' query.sql, by name. */
#ifndef UG_DASHBOARD_STORE_STATEMENTS_H
#define UG_DASHBOARD_STORE_STATEMENTS_H

#include "base/json.h"

#include <libpq-fe.h>

/* A statement's parameters, as text or null. */
typedef struct ug_parameters {
    const char *values[5];
} ug_parameters;
#define UG_WITH(...) ((ug_parameters){{__VA_ARGS__}})

/* The rows, for PQclear(). The error is UG_BAD_INPUT where PostgreSQL refused a value. */
PGresult *ug_query(PGconn *connection, const char *name, ug_parameters parameters, ug_error *error);
bool ug_execute(PGconn *connection, const char *name, ug_parameters parameters, ug_error *error);
/* Several statements, given as text, with no parameters. */
bool ug_execute_script(PGconn *connection, const char *script, ug_error *error);
/* Adds the first value of the first row to `value`, which stays empty if there is none. */
bool ug_query_text(PGconn *connection, const char *name, ug_parameters parameters, ug_text *value,
                   ug_error *error);

/* Starts a transaction by the statement of that name. Only outside one is time limited. */
bool ug_begin(PGconn *connection, const char *name, ug_error *error);
/* Whether a statement was cancelled, as it is at that limit. */
bool ug_is_timeout(const ug_error *error);

/* A row's number, as the text that goes back into statements. Empty for none. */
typedef struct ug_id {
    char text[24];
} ug_id;
ug_id ug_id_at(const PGresult *rows, int row, int column);
bool ug_query_id(PGconn *connection, const char *name, ug_parameters parameters, ug_id *id,
                 ug_error *error);

/* JSON as a parameter, with reals cut to the digits of a float. The text owns it. */
const char *ug_parameter_of(ug_text *text, const json_t *json);

/* With the first line of one of libpq's messages. Returns false. */
bool ug_fail_in_postgresql(ug_error *error, ug_error_kind kind, const char *message);

/* Rows that are cleared when their scope ends. */
#define ug_auto_rows PGresult __attribute__((cleanup(ug_rows_clear)))
static inline void ug_rows_clear(PGresult **rows)
{
    PQclear(*rows);
}

#endif

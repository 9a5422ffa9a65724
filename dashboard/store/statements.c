/* Finds statements, runs them, and reads their answers. */
#include "dashboard/store/statements.h"

#include "base/macros.h"
#include "dashboard/common/files.h"

#include <stdlib.h>
#include <string.h>

#define TOO_SLOW "the database took too long to answer, past its statement_timeout"

enum { TEXT_TYPE = 25 };

static char *find_statement(const char *name)
{
    char heading[80];
    UG_FORMAT(heading, "-- name: %s\n", name);
    for (const ug_embedded *file = NULL; (file = ug_embedded_next("sql/", file));) {
        const char *start = strstr(file->text, heading);
        const char *end = start ? strstr(start + 1, "\n-- name: ") : NULL;
        if (start)
            return end ? strndup(start, end - start) : strdup(start);
    }
    return NULL;
}

bool ug_fail_in_postgresql(ug_error *error, ug_error_kind kind, const char *message)
{
    return ug_fail(error, kind, "PostgreSQL: %.*s", (int)strcspn(message, "\n"), message);
}

static PGresult *checked(PGconn *connection, PGresult *rows, ug_error *error)
{
    if (PQresultStatus(rows) == PGRES_TUPLES_OK || PQresultStatus(rows) == PGRES_COMMAND_OK)
        return rows;
    const char *code = PQresultErrorField(rows, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(rows, PG_DIAG_MESSAGE_PRIMARY);
    /* Class 22 is "data exception", 54 "program limit exceeded", and 57014 "query canceled". */
    bool bad_value = code && (strncmp(code, "22", 2) == 0 || strncmp(code, "54", 2) == 0);
    if (code && strcmp(code, "57014") == 0)
        ug_error_set(error, UG_CANNOT_RUN, TOO_SLOW);
    else
        (void)ug_fail_in_postgresql(error, bad_value ? UG_BAD_INPUT : UG_CANNOT_RUN,
                                    message ? message : PQerrorMessage(connection));
    PQclear(rows);
    return NULL;
}

PGresult *ug_query(PGconn *connection, const char *name, ug_parameters parameters, ug_error *error)
{
    static const Oid types[UG_COUNT(parameters.values)] = {TEXT_TYPE, TEXT_TYPE, TEXT_TYPE,
                                                           TEXT_TYPE, TEXT_TYPE};
    char *statement = find_statement(name);
    if (!statement) {
        ug_error_set(error, UG_CANNOT_RUN, "there is no statement %s", name);
        return NULL;
    }
    /* Binding any parameter takes a snapshot, after which BEGIN cannot choose its isolation. */
    int count = strstr(statement, "$1") ? UG_COUNT(types) : 0;
    PGresult *rows =
        PQexecParams(connection, statement, count, types, parameters.values, NULL, NULL, 0);
    free(statement);
    return checked(connection, rows, error);
}

bool ug_execute(PGconn *connection, const char *name, ug_parameters parameters, ug_error *error)
{
    ug_auto_rows *rows = ug_query(connection, name, parameters, error);
    return rows != NULL;
}

bool ug_execute_script(PGconn *connection, const char *script, ug_error *error)
{
    ug_auto_rows *rows = checked(connection, PQexec(connection, script), error);
    return rows != NULL;
}

bool ug_query_text(PGconn *connection, const char *name, ug_parameters parameters, ug_text *value,
                   ug_error *error)
{
    ug_auto_rows *rows = ug_query(connection, name, parameters, error);
    if (rows && PQntuples(rows))
        ug_text_add(value, "%s", PQgetvalue(rows, 0, 0));
    return rows && (!value->failed || ug_fail_memory(error));
}

bool ug_begin(PGconn *connection, const char *name, ug_error *error)
{
    return ug_execute(connection, name, UG_WITH(0), error) &&
           ug_execute(connection, "lift_timeout", UG_WITH(0), error);
}

bool ug_is_timeout(const ug_error *error)
{
    return strcmp(error->message, TOO_SLOW) == 0;
}

ug_id ug_id_at(const PGresult *rows, int row, int column)
{
    ug_id id = {""};
    if (row < PQntuples(rows))
        UG_FORMAT(id.text, "%s", PQgetvalue(rows, row, column));
    return id;
}

bool ug_query_id(PGconn *connection, const char *name, ug_parameters parameters, ug_id *id,
                 ug_error *error)
{
    ug_auto_rows *rows = ug_query(connection, name, parameters, error);
    *id = ug_id_at(rows, 0, 0);
    return rows != NULL;
}

const char *ug_parameter_of(ug_text *text, const json_t *json)
{
    ug_text_free(text);
    text->data = json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(6));
    text->length = text->capacity = text->data ? strlen(text->data) : 0;
    return ug_text_get(text); /* which, when empty, no statement takes for JSON */
}

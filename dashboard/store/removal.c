/* In one transaction, which takes its turn among the project's posts. */
#include "dashboard/store/removal.h"

#include "dashboard/store/history.h"

bool ug_run_delete(PGconn *connection, const char *project, const char *id, ug_error *error)
{
    ug_auto_rows *rows = ug_query(connection, "locate_run", UG_WITH(id, project), error);
    if (!rows)
        return false;
    if (!PQntuples(rows))
        return ug_fail(error, UG_BAD_INPUT,
                       "there is no run %s%s%s; a run's id is the end of its page's address", id,
                       project ? " in the project " : "", project ? project : "");
    if (PQntuples(rows) > 1)
        return ug_fail(error, UG_BAD_INPUT,
                       "the projects %s and %s both have run %s; give --project",
                       PQgetvalue(rows, 0, 1), PQgetvalue(rows, 1, 1), id);
    const char *owner = PQgetvalue(rows, 0, 0), *run = PQgetvalue(rows, 0, 2);
    bool main = PQgetvalue(rows, 0, 3)[0] == 't';
    ug_auto_text series = {0};
    return ug_begin(connection, "begin", error) &&
           ug_execute(connection, "lock_project", UG_WITH(owner), error) &&
           ug_query_text(connection, "remove_results", UG_WITH(run), &series, error) &&
           (!main || !series.length ||
            ug_history_renew(connection, owner, series.data, run, run, error)) &&
           ug_execute(connection, "restore_retirements", UG_WITH(owner, run), error) &&
           ug_execute(connection, "remove_run", UG_WITH(owner, run), error) &&
           ug_execute(connection, "commit", UG_WITH(0), error);
}

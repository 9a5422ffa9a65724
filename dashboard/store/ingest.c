/* One transaction a report. A project's posts take turns, since each may reorder its history. */
#include "dashboard/store/ingest.h"

#include "dashboard/store/history.h"

#include <string.h>

static bool place_commit(PGconn *connection, const char *project, const char *run, ug_error *error)
{
    ug_id news;
    return ug_query_id(connection, "add_commit", UG_WITH(project, run), &news, error) &&
           (strcmp(news.text, "0") == 0 || ug_history_order(connection, project, error));
}

/* All that follows from one report alone. `series` gets those whose results it has stored. */
static bool add_rows(PGconn *c, const char *project, const char *run, const char *report,
                     const ug_submission *s, ug_text *series, ug_error *error)
{
    ug_auto_text rows = {0}, about = {0};
    return ug_execute(c, "add_environments",
                      UG_WITH(project, ug_parameter_of(&rows, s->environments)), error) &&
           ug_query_text(c, "add_results",
                         UG_WITH(project, run, report, ug_parameter_of(&rows, s->results)), series,
                         error) &&
           (!json_array_size(s->findings) ||
            ug_execute(c, "add_findings",
                       UG_WITH(project, run, report, ug_parameter_of(&rows, s->findings),
                               ug_parameter_of(&about, s->cases)),
                       error)) &&
           (!json_array_size(s->rechecks) ||
            ug_execute(c, "add_rechecks",
                       UG_WITH(project, run, ug_parameter_of(&rows, s->rechecks)), error)) &&
           (!json_object_size(s->verdicts) ||
            (ug_execute(c, "add_verdicts",
                        UG_WITH(project, run, report, ug_parameter_of(&rows, s->verdicts),
                                ug_parameter_of(&about, s->run)),
                        error) &&
             ug_execute(c, "judge_run", UG_WITH(run), error)));
}

static bool store(PGconn *c, const char *project, const ug_submission *s, ug_error *error)
{
    ug_auto_text described = {0}, rows = {0}, series = {0};
    ug_id run, report;
    const char *about = ug_parameter_of(&described, s->run);
    bool main = ug_json_flag_at(s->run, "main");
    return (!main || place_commit(c, project, about, error)) &&
           ug_query_id(c, "add_run", UG_WITH(project, about), &run, error) &&
           ug_query_id(c, "add_report", UG_WITH(project, about, run.text, s->body.data), &report,
                       error) &&
           add_rows(c, project, run.text, report.text, s, &series, error) &&
           ug_execute(c, "count_run", UG_WITH(run.text, ug_parameter_of(&rows, s->runners)),
                      error) &&
           (!main || !json_object_size(s->retired) ||
            ug_execute(c, "retire_series",
                       UG_WITH(project, run.text, ug_parameter_of(&rows, s->retired)), error)) &&
           (!main || !series.length ||
            ug_history_renew(c, project, series.data, run.text, run.text, error));
}

static bool settle_place(PGconn *c, const char *project, json_t *run, ug_error *error)
{
    ug_id main;
    if (!ug_json_flag_at(run, "main") || !ug_json_flag_at(run, "unplaced"))
        return true;
    return ug_query_id(c, "takes_unplaced", UG_WITH(project, ug_json_string_at(run, "slug")), &main,
                       error) &&
           (json_object_set_new(run, "main", json_boolean(main.text[0] == 't')) == 0 ||
            ug_fail_memory(error));
}

bool ug_ingest(PGconn *connection, const ug_grant *grant, const ug_submission *s, bool *duplicate,
               ug_error *error)
{
    const char *project = grant->project.text, *digest = ug_json_string_at(s->run, "digest");
    ug_id found;
    if (!ug_begin(connection, "begin", error) ||
        !ug_execute(connection, "lock_project", UG_WITH(project), error) ||
        !ug_execute(connection, "note_post", UG_WITH(grant->token.text), error) ||
        !settle_place(connection, project, s->run, error) ||
        !ug_query_id(connection, "find_report", UG_WITH(project, digest), &found, error))
        return false;
    *duplicate = found.text[0];
    return (*duplicate || store(connection, project, s, error)) &&
           ug_execute(connection, "commit", UG_WITH(0), error);
}

/* `unread` has the report's project, run and own number. Another program may have read it first. */
static bool read_again(PGconn *c, const PGresult *unread, ug_error *error)
{
    const char *project = PQgetvalue(unread, 0, 0), *run = PQgetvalue(unread, 0, 1),
               *report = PQgetvalue(unread, 0, 2);
    ug_auto_text body = {0}, about = {0}, series = {0};
    ug_submission s = {0};
    bool ok =
        ug_begin(c, "begin", error) && ug_execute(c, "lock_project", UG_WITH(project), error) &&
        ug_query_text(c, "take_unread", UG_WITH(report), &body, error) &&
        (!body.length ||
         (ug_submission_read(&s, body.data, body.length, error) &&
          ug_execute(c, "set_heading", UG_WITH(report, ug_parameter_of(&about, s.run)), error) &&
          add_rows(c, project, run, report, &s, &series, error))) &&
        ug_execute(c, "commit", UG_WITH(0), error);
    ug_submission_free(&s);
    return ok || ug_fail_at(error, "reading stored report %s again", report);
}

bool ug_ingest_unread(PGconn *connection, ug_error *error)
{
    for (;;) {
        ug_auto_rows *unread = ug_query(connection, "next_unread", UG_WITH(0), error);
        if (!unread || !PQntuples(unread))
            return unread != NULL;
        if (!read_again(connection, unread, error))
            return false;
    }
}

/* Carries rows to order.c and changes.c, and their answers back.
 *
 * The rules that the SQL applies to those rows:
 *
 * - A tier is put down to code or a dependency only if the same cases show it. The processor is no
 *   dependency, since hosted runners change it from run to run.
 * - A finding is fixed when its case passes with other code or dependencies. A pass under another
 *   reference fixes nothing, and nor does a pass of a flaky case. A model's case is its training,
 *   with the same seed, size and kernels; a solution's is its verification, with the same seed and
 *   no --time.
 * - Findings share a row if they have the same op or precision setting, target and status. A model
 *   that only drifts joins an op's row as suspected if that is the only op that it calls which is
 *   wrong in the same run, is not accepted, and was not wrong before the model was.
 * - A runner is silent once its verdict is as old as a stale result. If it was blocked, main stays
 *   blocked; if it had passed, main is incomplete. */
#include "dashboard/store/history.h"

#include "base/macros.h"
#include "dashboard/store/changes.h"
#include "dashboard/store/order.h"

#include <inttypes.h>
#include <stdlib.h>

/* A new point alters changes up to this far off, and each of those looks as far again. */
enum { REACH = UG_POINTS_BEFORE + UG_POINTS_AFTER, TREND_POINTS = 12 };

typedef struct renewal {
    ug_text cleared_runs, cleared_series; /* the elements of two arrays */
    json_t *changes, *trends;
} renewal;

static int64_t integer_at(const PGresult *rows, int row, int column)
{
    return strtoll(PQgetvalue(rows, row, column), NULL, 10);
}

static double number_at(const PGresult *rows, int row, int column)
{
    return strtod(PQgetvalue(rows, row, column), NULL);
}

static ug_point point_at(const PGresult *rows, int row)
{
    return (ug_point){
        .run = (int)integer_at(rows, row, 2),
        .state = ug_state_named(PQgetvalue(rows, row, 3)),
        .basis = (int)integer_at(rows, row, 4),
        .figures = {number_at(rows, row, 5), number_at(rows, row, 6), number_at(rows, row, 7)},
        .level = number_at(rows, row, 8),
        .noise = number_at(rows, row, 9)};
}

static json_t *side_of(const ug_change *change, const ug_point *point, double figure)
{
    return change->of_state ? json_string(ug_state_names[point->state]) : ug_json_figure(figure);
}

static json_t *trend_of(int series, const ug_point *points, int count)
{
    json_t *runs = json_array(), *states = json_array(), *figures = json_array();
    for (const ug_point *p = points + UG_MAX(0, count - TREND_POINTS); p < points + count; p++) {
        double figure = p->figures[p->figures[UG_BY_DRIFT] > 0 ? UG_BY_DRIFT : UG_BY_SCORE];
        json_array_append_new(runs, json_integer(p->run));
        json_array_append_new(states, json_string(ug_state_names[p->state]));
        json_array_append_new(figures, figure > 0 ? json_real(figure) : json_null());
    }
    return json_pack("{si so so so}", "series", series, "runs", runs, "states", states, "figures",
                     figures);
}

/* `before` and `after` of the points lie outside the runs that were touched. */
static void renew_series(renewal *r, int series, const ug_point *points, int count, int before,
                         int after)
{
    int end = UG_MIN(count, count - after + UG_POINTS_BEFORE);
    for (int at = UG_MAX(0, before - UG_POINTS_AFTER); at < end; at++) {
        ug_text_add(&r->cleared_runs, "%c%d", r->cleared_runs.length ? ',' : '{', points[at].run);
        ug_text_add(&r->cleared_series, "%c%d", r->cleared_series.length ? ',' : '{', series);
        ug_change change;
        if (ug_change_at(points, count, at, &change))
            json_array_append_new(r->changes,
                                  json_pack("{si si si ss sb sb so so}", "series", series, "run",
                                            points[at].run, "previous", points[at - 1].run, "what",
                                            change.what, "worse", change.worse, "confirmed",
                                            change.confirmed, "before",
                                            side_of(&change, &points[at - 1], change.before),
                                            "after", side_of(&change, &points[at], change.after)));
    }
    if (after < REACH)
        json_array_append_new(r->trends, trend_of(series, points, count));
}

static bool store_renewal(PGconn *connection, const char *project, renewal *r, ug_error *error)
{
    if (!r->cleared_runs.length)
        return true;
    ug_auto_text rows = {0};
    ug_text_add(&r->cleared_runs, "}");
    ug_text_add(&r->cleared_series, "}");
    return ug_execute(connection, "clear_changes",
                      UG_WITH(ug_text_get(&r->cleared_runs), ug_text_get(&r->cleared_series)),
                      error) &&
           ug_execute(connection, "add_changes",
                      UG_WITH(project, ug_parameter_of(&rows, r->changes)), error) &&
           ug_execute(connection, "set_trends", UG_WITH(project, ug_parameter_of(&rows, r->trends)),
                      error);
}

bool ug_history_renew(PGconn *connection, const char *project, const char *series,
                      const char *first, const char *last, ug_error *error)
{
    ug_id reach;
    UG_FORMAT(reach.text, "%d", REACH);
    ug_auto_rows *rows =
        ug_query(connection, "list_points", UG_WITH(series, first, last, reach.text), error);
    int n_rows = PQntuples(rows);
    ug_auto_free ug_point *points = ug_allocate((n_rows + 1) * sizeof *points, error);
    bool ok = rows && points;
    renewal r = {.changes = json_array(), .trends = json_array()};
    for (int row = 0; ok && row < n_rows;) {
        int id = (int)integer_at(rows, row, 0), count = 0, before = 0, after = 0;
        for (; row < n_rows && integer_at(rows, row, 0) == id; row++) {
            points[count++] = point_at(rows, row);
            before += integer_at(rows, row, 1) < 0;
            after += integer_at(rows, row, 1) > 0;
        }
        renew_series(&r, id, points, count, before, after);
    }
    ok = ok && store_renewal(connection, project, &r, error);
    ug_text_free(&r.cleared_runs);
    ug_text_free(&r.cleared_series);
    json_decref(r.changes);
    json_decref(r.trends);
    return ok;
}

/* Every series, over the commits between two positions; a few at a time, to bound the memory. */
static bool renew_between(PGconn *connection, const char *project, int64_t low, int64_t high,
                          ug_error *error)
{
    ug_id from, to;
    UG_FORMAT(from.text, "%" PRId64, low);
    UG_FORMAT(to.text, "%" PRId64, high);
    ug_auto_rows *ends =
        ug_query(connection, "find_ends", UG_WITH(project, from.text, to.text), error);
    ug_auto_rows *batches =
        ends ? ug_query(connection, "batch_series", UG_WITH(project), error) : NULL;
    bool ok = batches != NULL;
    for (int i = 0; ok && i < PQntuples(batches); i++)
        ok = ug_history_renew(connection, project, PQgetvalue(batches, i, 0),
                              PQgetvalue(ends, 0, 0), PQgetvalue(ends, 0, 1), error);
    return ok;
}

static bool move_commits(PGconn *connection, const char *project, const json_t *moves,
                         ug_error *error)
{
    ug_auto_text text = {0};
    ug_auto_rows *runs = ug_query(connection, "move_commits",
                                  UG_WITH(project, ug_parameter_of(&text, moves)), error);
    bool ok = runs != NULL;
    for (int i = 0; ok && i < PQntuples(runs); i++)
        ok = ug_execute(connection, "follow_run", UG_WITH(PQgetvalue(runs, i, 0)), error);
    return ok;
}

/* A commit is out of its old order if one before it was after it, or one after it before. */
static bool store_order(PGconn *connection, const char *project, const PGresult *rows,
                        const ug_commit *commits, ug_error *error)
{
    int count = PQntuples(rows), first = count, last = -1;
    int64_t highest = 0, lowest = INT64_MAX;
    json_auto_t *moves = json_object();
    for (int i = 0, j = count - 1; i < count; i++, j--) {
        int64_t was = integer_at(rows, commits[i].tag, 4);
        int64_t other_was = integer_at(rows, commits[j].tag, 4);
        if (was != commits[i].position)
            json_object_set_new(moves, PQgetvalue(rows, commits[i].tag, 5),
                                json_integer(commits[i].position));
        last = was && was < highest ? i : last;
        first = other_was > lowest ? j : first;
        highest = UG_MAX(highest, was);
        lowest = other_was ? UG_MIN(lowest, other_was) : lowest;
    }
    return move_commits(connection, project, moves, error) &&
           (last < first || renew_between(connection, project, commits[first].position,
                                          commits[last].position, error));
}

bool ug_history_order(PGconn *connection, const char *project, ug_error *error)
{
    ug_auto_rows *rows = ug_query(connection, "list_commits", UG_WITH(project), error);
    ug_auto_rows *parents =
        rows ? ug_query(connection, "list_parents", UG_WITH(project), error) : NULL;
    int count = PQntuples(rows), n_links = PQntuples(parents);
    ug_auto_free ug_commit *commits = ug_allocate((count + 1) * sizeof *commits, error);
    ug_auto_free ug_parent_link *links = ug_allocate((n_links + 1) * sizeof *links, error);
    bool ok = parents && commits && links;
    for (int i = 0; ok && i < count; i++)
        commits[i] = (ug_commit){.key = integer_at(rows, i, 0),
                                 .depth = integer_at(rows, i, 1),
                                 .time = number_at(rows, i, 2),
                                 .measured = number_at(rows, i, 3),
                                 .position = integer_at(rows, i, 4),
                                 .tag = i};
    for (int i = 0; ok && i < n_links; i++)
        links[i] = (ug_parent_link){integer_at(parents, i, 0), integer_at(parents, i, 1)};
    return ok && ug_commits_sort(commits, count, links, n_links, error) &&
           ug_commits_number(commits, count, error) &&
           store_order(connection, project, rows, commits, error);
}

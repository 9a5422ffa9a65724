/* Takes one solution through its cases, between its own process and the judge's. */
#include "ci/verify/worker.h"

#include "base/guard.h"
#include "base/json_lists.h"
#include "base/macros.h"
#include "ci/verify/ruling.h"
#include "fuzz/search/variants.h"

#include <fcntl.h>
#include <unistd.h>

static const double longest_judging = 3600; /* seconds */
/* A call may take this many times as long as making its case did, beyond the timeout. */
static const double slowness = 10;
enum { MOST_KERNELS = 64 };

typedef struct worker {
    pid_t (*fork)(void);
    ug_child_life *serve;
    ug_child judge, runner;
    ug_frame description; /* of the problem that the judge has open */
    json_t *opening;      /* the request that opened it */
    json_t *no_cases;     /* by digest, those that it has refused: each may cost a new judge */
} worker;

/* ---- The judge ---- */

static bool exchange(worker *w, const json_t *request, ug_frame *reply, ug_error *error)
{
    ug_frame_send(w->judge.socket, &(ug_frame){.json = (json_t *)request});
    ug_heard heard = ug_child_listen(&w->judge, longest_judging, reply);
    if (heard == UG_HEARD_DEATH)
        return ug_child_fail(&w->judge, "the process that runs the reference", error);
    if (heard == UG_HEARD_NOTHING || ug_json_flag_at(reply->json, "last"))
        ug_child_end(&w->judge);
    if (heard == UG_HEARD_NOTHING)
        return ug_fail(error, UG_CANNOT_RUN, "the reference took over %g s", longest_judging);
    return ug_frame_is(reply, "answer") ||
           ug_fail(error, ug_frame_is(reply, "bad_input") ? UG_BAD_INPUT : UG_CANNOT_RUN, "%s",
                   ug_json_string_at(reply->json, "message"));
}

static bool open_problem(worker *w, ug_frame *description, ug_error *error)
{
    if (w->judge.pid && ug_process_ended(w->judge.pid))
        ug_child_end(&w->judge);
    return (w->judge.pid || ug_child_fork(&w->judge, w->fork, w->serve, "judge", error)) &&
           exchange(w, w->opening, description, error);
}

/* `results` may be null. */
static bool ask_judge(worker *w, const char *kind, const json_t *c, const json_t *results,
                      ug_frame *reply, ug_error *error)
{
    json_auto_t *request = json_pack("{ss sO sO*}", "kind", kind, "case", c, "results", results);
    return (w->judge.pid || open_problem(w, reply, error)) && exchange(w, request, reply, error);
}

/* ---- The runner ---- */

/* It leads a group, so that its compilers and whatever else it starts end with it. */
static bool start_runner(worker *w, ug_error *error)
{
    if (w->runner.pid && !ug_process_ended(w->runner.pid))
        return true;
    ug_child_end(&w->runner);
    if (!ug_child_fork(&w->runner, w->fork, w->serve, "runner", error))
        return false;
    setpgid(w->runner.pid, w->runner.pid);
    ug_guard_watch(w->runner.pid);
    return true;
}

/* Of one solution. */
typedef struct verification {
    worker *worker;
    ug_verify_plan plan;
    ug_solution_ruling ruling;
    double timeout;
    ug_frame call, shipped[2];
    ug_mishap mishap;
    ug_error why;
} verification;

/* Time spent compiling has an allowance of its own. */
static ug_heard await_runner(verification *v, double seconds)
{
    double left[] = {seconds, UG_LONGEST_START};
    ug_child_limit_stalls(&v->worker->runner, seconds);
    for (bool compiles = false;; compiles = ug_json_flag_at(v->call.json, "on")) {
        double began = ug_now();
        ug_heard heard = left[compiles] > 0
                             ? ug_child_listen(&v->worker->runner, left[compiles], &v->call)
                             : UG_HEARD_NOTHING;
        left[compiles] -= ug_now() - began;
        if (heard == UG_HEARD_NOTHING)
            ug_error_set(&v->why, UG_CANNOT_RUN, "it did not %s within %.3g s",
                         compiles             ? "compile"
                         : v->ruling.now.json ? "return"
                                              : "load",
                         compiles ? UG_LONGEST_START : seconds);
        if (heard != UG_HEARD_FRAME || !ug_frame_is(&v->call, "compiling"))
            return heard;
    }
}

/* Takes over the request. If it fails, `mishap` and `why` say how. Whatever the runner says may be
 * the solution's words, so nothing that it can say is a pass. */
static bool ask_runner(verification *v, json_t *request, double seconds)
{
    ug_child *runner = &v->worker->runner;
    ug_frame_send_json(runner->socket, request);
    ug_heard heard = await_runner(v, seconds);
    v->mishap = heard == UG_HEARD_NOTHING ? UG_MISHAP_HANG : UG_MISHAP_CRASH;
    if (heard != UG_HEARD_FRAME)
        return heard == UG_HEARD_DEATH && ug_child_fail(runner, "its process", &v->why);
    UG_EACH_ITEM (name, json_object_get(v->call.json, "kernels"))
        if (json_is_string(name) && json_array_size(v->ruling.kernels) < MOST_KERNELS)
            ug_json_list_once(v->ruling.kernels, json_string_value(name));
    for (int i = 0; i < UG_MISHAPS; i++)
        if (ug_json_is(v->call.json, "sort", ug_mishap_names[i]))
            v->mishap = i;
    return ug_frame_is(&v->call, "answer") ||
           ug_fail(&v->why, UG_CANNOT_RUN, "%s", ug_json_string_at(v->call.json, "message"));
}

/* ---- Cases ---- */

static const json_t *shipped_outputs(void *context, bool on_example)
{
    verification *v = context;
    ug_frame *reply = &v->shipped[on_example];
    ug_planned_case first;
    ug_verify_plan_case(&v->plan, 0, 0, &first);
    json_auto_t *example = ug_planned_case_to_json(&v->plan, &first);
    if (!reply->json)
        ask_judge(v->worker, "shipped", on_example ? example : v->ruling.now.json, NULL, reply,
                  UG_UNREAD);
    return json_object_get(reply->json, "outputs");
}

static bool run_and_judge(verification *v, const json_t *prepared, bool repeats, int configuration)
{
    double limit = v->timeout + slowness * ug_json_number_at(prepared, "seconds");
    /* For Triton's interpreter, which then gives up by itself. */
    double patience = 0.8 * limit, effort = v->ruling.now.resized ? 3 : patience;
    if (!ask_runner(v,
                    json_pack("{ss sO sb si sf sf}", "kind", "call", "call",
                              json_object_get(prepared, "call"), "repeats", repeats,
                              "configuration", configuration, "patience", patience, "effort",
                              effort),
                    limit))
        return ug_rule_on_mishap(&v->ruling, v->mishap, v->why.message);
    ug_frame measured = {0};
    bool settled = ask_judge(v->worker, "judge", v->ruling.now.json,
                             json_object_get(v->call.json, "results"), &measured, &v->why);
    if (configuration) /* the call before had the same arguments */
        json_object_del(measured.json, "as_before");
    if (settled)
        ug_rule_on_results(&v->ruling, v->call.json, measured.json, shipped_outputs, v);
    else
        settled = ug_rule_on_doubt(&v->ruling, v->why.message);
    ug_frame_free(&v->shipped[0]);
    ug_frame_free(&measured);
    return settled;
}

/* A timing could have an autotuner take any of its configurations, so a case is judged with each;
 * but not the further draws of the example, which may be large. */
static void try_other_configurations(verification *v, const ug_planned_case *c,
                                     const json_t *prepared)
{
    int64_t count =
        UG_MIN(ug_json_integer_at(v->call.json, "configurations"), UG_MAX_CONFIGURATIONS);
    bool is_redrawn = c->group == UG_AS_GIVEN && c->example == v->plan.base && c->draw > 0;
    for (int number = 1; number < count && !is_redrawn && !v->ruling.is_over; number++)
        run_and_judge(v, prepared, false, number);
}

/* Gives whether its step is settled. `tried` has the step's earlier attempts. */
static bool try_case(verification *v, const ug_planned_case *c, json_t *tried)
{
    json_auto_t *json = ug_planned_case_to_json(&v->plan, c);
    ug_digest digest = ug_json_digest(json);
    bool resized = json_object_size(json_object_get(json, "sizes")) > 0;
    bool is_no_other = c->group == UG_OTHER_SIZES && !resized;
    if (is_no_other || json_object_get(v->worker->no_cases, digest.text) ||
        ug_json_lists(tried, digest.text))
        return false;
    ug_json_list_once(tried, digest.text);
    ug_frame prepared = {0};
    bool settled = false, made = ask_judge(v->worker, "prepare", json, NULL, &prepared, &v->why);
    v->ruling.now =
        (ug_ruled_case){c->group, json,       ug_json_string_at(prepared.json, "arguments"),
                        resized,  c->trained, c->optional};
    if (made) {
        settled = run_and_judge(v, prepared.json, c->repeats, 0);
        try_other_configurations(v, c, prepared.json);
    } else if (c->group == UG_AS_GIVEN) {
        settled = ug_rule_on_doubt(&v->ruling, v->why.message);
    } else {
        /* What no sizes would mend needs no more attempts. */
        settled = ug_frame_is(&prepared, "pointless") && !c->gives_way;
        if (!settled)
            json_object_set_new(v->worker->no_cases, digest.text, json_true());
    }
    v->ruling.now = (ug_ruled_case){0};
    ug_frame_free(&prepared);
    return settled;
}

static json_t *verify(worker *w, const json_t *request)
{
    const char *path = ug_json_string_at(request, "solution");
    double started = ug_now(), until = started + ug_json_number_at(request, "time");
    verification v = {
        .worker = w,
        .plan = ug_verify_plan_of(w->description.json, ug_json_integer_at(request, "seed")),
        .ruling = ug_solution_ruling_begin(path),
        .timeout = ug_json_number_at(request, "timeout")};
    json_t *loading = json_pack("{ss sO ss}", "kind", "load", "problem",
                                json_object_get(request, "problem"), "solution", path);
    if (!ask_runner(&v, loading, 2 * v.timeout))
        ug_rule_on_mishap(&v.ruling, v.mishap, v.why.message);
    int usual = ug_verify_usual_steps(&v.plan);
    for (int step = 0; !v.ruling.is_over && (step < usual || ug_now() < until); step++) {
        json_auto_t *tried = json_array();
        ug_planned_case c;
        for (int attempt = 0; ug_verify_plan_case(&v.plan, step, attempt, &c); attempt++)
            if (try_case(&v, &c, tried))
                break;
    }
    ug_frame_free(&v.call);
    ug_frame_free(&v.shipped[1]);
    return ug_solution_ruling_end(&v.ruling, ug_json_string_at(w->description.json, "dtype"),
                                  ug_now() - started);
}

static json_t *answer(worker *w, const json_t *request, ug_error *error)
{
    json_auto_t *opening = ug_json_pick(request, "problem seed");
    json_auto_t *before = json_incref(w->description.json);
    json_object_set_new(opening, "kind", json_string("open"));
    bool has_same_seed = ug_json_agree(opening, w->opening, "seed");
    json_decref(w->opening);
    w->opening = json_incref(opening);
    if (!start_runner(w, error) || !open_problem(w, &w->description, error))
        return NULL;
    if (!has_same_seed || !ug_json_agree(before, w->description.json, "digest"))
        json_object_clear(w->no_cases);
    json_t *reply = json_object_get(request, "solution") ? verify(w, request) : json_object();
    json_object_set(reply, "description", w->description.json);
    return reply;
}

int ug_verify_worker(bool (*prepare)(const char *job, char *message), pid_t (*fork_python)(void),
                     ug_child_life *serve)
{
    ug_frame request = {0};
    ug_error error = {.kind = UG_CANNOT_RUN};
    fcntl(UG_PARENT_SOCKET, F_SETFD, FD_CLOEXEC);
    ug_auto_free char *job =
        ug_frame_receive(UG_PARENT_SOCKET, &request) ? json_dumps(request.json, 0) : NULL;
    if (!job)
        return UG_BAD_INPUT;
    worker w = {.fork = fork_python, .serve = serve, .no_cases = json_object()};
    bool is_ready = prepare(job, error.message);
    while (ug_frame_receive(UG_PARENT_SOCKET, &request)) {
        json_t *reply = is_ready ? answer(&w, request.json, &error) : NULL;
        bool has_run = json_object_get(reply, "result") != NULL;
        ug_frame_send_json(UG_PARENT_SOCKET,
                           reply ? reply
                                 : json_pack("{so si}", "error", ug_json_text(error.message),
                                             "status", (int)error.kind));
        if (has_run) { /* the next opens the GPU while we wait */
            ug_child_end(&w.runner);
            start_runner(&w, UG_UNREAD);
        }
    }
    ug_child_end(&w.runner);
    ug_child_end(&w.judge);
    ug_frame_free(&w.description);
    json_decref(w.opening);
    json_decref(w.no_cases);
    return 0;
}

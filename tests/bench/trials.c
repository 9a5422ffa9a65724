/* Times trials of one case, with a new seed each time, on the cores that it may use. A whole trial
 * draws the inputs, runs the kernel forward and backward in guarded memory, and judges. Judging is
 * then timed alone: the oracle forward and backward with its budgets, and the verdict. */
#include "base/parallel.h"
#include "base/process.h"
#include "fuzz/case/case_json.h"
#include "fuzz/trial/trial.h"
#include "oracle/gpu/choice.h"

#include <stdlib.h>
#include <time.h>

static ug_outcome outcome;

static void compiling(int active)
{
    (void)active;
}

/* On one core, processor time: whatever else the machine runs then counts for little. */
static double clock_now(void)
{
    return ug_cores() > 1 ? ug_now() : (double)clock() / CLOCKS_PER_SEC;
}

/* getrusage() would count the process that started this one. */
static double peak_bytes(void)
{
    char line[256];
    double kilobytes = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0)
            kilobytes = strtod(line + 6, NULL);
    if (status)
        fclose(status);
    return 1024 * kilobytes;
}

static bool repeat(ug_trial_context *context, ug_case *c, bool whole, ug_error *error)
{
    const ug_plan *plan = ug_case_plan(c);
    ug_set results = ug_graph_results(plan->graph, c->gradients);
    if (!whole) {
        ug_verdict verdicts[c->n_tensors];
        ug_problem problem = ug_case_problem(c, plan, context->values.tensors);
        return ug_judge(&context->oracle, &problem, context->caller.results, results, verdicts,
                        error);
    }
    c->seed++;
    ug_trial(context, c, plan, false, &outcome);
    return (UG_SAME_SET(outcome.judged, results) && !ug_outcome_failed(&outcome)) ||
           ug_fail(error, UG_CANNOT_RUN, "the case did not pass");
}

/* Seconds for each, after one to warm up; or 0. The clock is read ever less often. */
static double time_of(ug_trial_context *context, ug_case *c, bool whole, double seconds,
                      ug_error *error)
{
    int64_t count = 0;
    if (!repeat(context, c, whole, error))
        return 0;
    double start = clock_now(), elapsed;
    do
        for (int64_t more = 1 + count / 8; more; more--, count++)
            if (!repeat(context, c, whole, error))
                return 0;
    while ((elapsed = clock_now() - start) < seconds);
    return elapsed / (double)count;
}

static bool measure(const char *target_name, ug_open_function *open, const char *path,
                    double seconds, ug_error *error)
{
    static ug_target_spec spec;
    static ug_open_target target;
    static ug_capabilities caps;
    static ug_trial_context context;
    ug_case c;
    if (!ug_ops_prepare(error) || !ug_case_load(path, &c, error) ||
        !ug_target_locate(target_name, open ? "cpu" : NULL, &spec, error) ||
        !(open || (open = ug_target_load(&spec, error))) ||
        !ug_target_open(&spec, open, (ug_host){.compiling = compiling}, &target, error) ||
        !ug_capabilities_read(&target, &caps, error) ||
        (ug_target_gpu(&target) >= 0 &&
         !ug_oracles_start(ug_target_gpu(&target), NULL, NULL, error)))
        return false;
    ug_context_init(&context, &target, &caps);
    context.oracle.threads = ug_cores();

    double before = peak_bytes(), trial = time_of(&context, &c, true, seconds, error);
    bool tried =
        trial > 0 && ug_context_bring_home(&context, &c, ug_case_plan(&c), &outcome, error);
    double judging = tried ? time_of(&context, &c, false, seconds, error) : 0;
    if (judging > 0)
        printf(
            "{\"trial\": %g, \"judging\": %g, \"bytes\": %g, \"steps\": %g, \"vectors\": \"%s\"}\n",
            trial, judging, peak_bytes() - before,
            ug_plan_work(ug_case_plan(&c), c.sizes, ug_set_below(c.n_tensors)),
            context.oracle.steps->name);
    return judging > 0;
}

/* For a Python target, this file is a library that Python loads. `open` is otherwise null. */
int trials_run(const char *target, ug_open_function *open, const char *path, double seconds);

int trials_run(const char *target, ug_open_function *open, const char *path, double seconds)
{
    ug_error error;
    if (measure(target, open, path, seconds, &error))
        return fflush(stdout);
    fprintf(stderr, "%s\n", error.message);
    return error.kind;
}

int main(int argc, char **argv)
{
    if (argc == 4)
        return trials_run(argv[1], NULL, argv[2], strtod(argv[3], NULL));
    fputs("usage: trials TARGET CASE SECONDS\n", stderr);
    return UG_BAD_INPUT;
}

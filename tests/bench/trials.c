/* Times whole trials of one case, with a new seed each time: drawing the inputs, the kernel forward
 * and backward in guarded memory, the oracle with its budgets, and the verdict. */
#include "base/process.h"
#include "fuzz/case_json.h"
#include "fuzz/trial.h"

#include <stdlib.h>

static void compiling(int active)
{
    (void)active;
}

static bool measure(const char *target_name, const char *path, double seconds, ug_error *error)
{
    static ug_target_spec spec;
    static ug_open_target target;
    static ug_offer offer;
    static ug_outcome outcome;
    static ug_bench bench;
    ug_open_function *open;
    ug_case c;
    if (!ug_ops_prepare(error) || !ug_case_load(path, &c, error) ||
        !ug_target_locate(target_name, NULL, &spec, error) ||
        !(open = ug_target_load(&spec, error)) ||
        !ug_target_open(&spec, open, compiling, &target, error) ||
        !ug_offer_read(&target, &offer, error))
        return false;
    ug_bench_init(&bench, &target, &offer);

    const ug_plan *plan = ug_case_plan(&c);
    ug_trial(&bench, &c, plan, false, &outcome); /* to warm up */
    int64_t cases = 0;
    double start = ug_now(), elapsed;
    do {
        c.seed++;
        ug_trial(&bench, &c, plan, false, &outcome);
        if (outcome.judged != ug_graph_results(plan->graph, c.gradients) ||
            ug_outcome_failed(&outcome))
            return ug_fail(error, UG_CANNOT_RUN, "%s did not pass", path);
        cases++;
    } while ((elapsed = ug_now() - start) < seconds);
    printf("{\"cases_per_s\": %g, \"estimated_cases_per_s\": %g, \"vectors\": \"%s\"}\n",
           (double)cases / elapsed, 1e9 / ug_offer_cost(&offer, &c, plan),
           bench.oracle.steps->name);
    return true;
}

int main(int argc, char **argv)
{
    ug_error error = {UG_BAD_INPUT, "usage: trials TARGET CASE SECONDS"};
    if (argc == 4 && measure(argv[1], argv[2], strtod(argv[3], NULL), &error))
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return error.kind;
}

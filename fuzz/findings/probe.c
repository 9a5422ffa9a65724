/* One probe. In a counted run its price comes from estimates alone, so that shrinking repeats. */
#include "fuzz/findings/probe.h"

#include "base/process.h"

#include <math.h>

static const double small_trial = 100e6; /* nanoseconds */
static const double price_of_fork = 2, price_of_python_start = 12, price_of_hang = 25,
                    price_of_sampling = 10;
static const double haste = 4; /* the price of time, once an inquiry has had its share */
static const double price_of_a_variant = 8, price_of_putting_off = 0.1;

bool ug_probe_is_out_of_time(const ug_prober *prober)
{
    return ug_pool_interrupted(prober->pool) ||
           (prober->deadline > 0 && ug_now() > prober->deadline);
}

bool ug_probe_may_go_on(const ug_prober *prober)
{
    return prober->budget > 0 && !prober->broken && !ug_probe_is_out_of_time(prober);
}

bool ug_probe_could_show(const ug_prober *prober, const ug_case *c, const ug_graph *graph)
{
    return prober->failure.symptom <= UG_OVERWRITTEN ||
           UG_MEET(prober->failure.ports, ug_graph_results(graph, c->gradients));
}

/* What is wrong in one case only loses digits, or overflows, in another. */
static bool shows_in_any_way(const ug_prober *prober, const ug_case *c, const ug_graph *graph)
{
    const ug_outcome *outcome = &prober->pool->message.outcome;
    const ug_failure *failure = &prober->failure;
    bool of_values = failure->symptom >= UG_UNWRITTEN;
    bool fails = UG_ANY_IN(ug_outcome_shows(outcome, failure));
    for (int symptom = UG_UNWRITTEN; of_values && !fails && symptom < UG_SYMPTOMS; symptom++) {
        ug_failure other = ug_outcome_primary_failure(outcome, symptom, graph);
        fails = UG_MEET(other.ports, failure->ports) && other.cause == failure->cause &&
                UG_MEET(ug_shared_unexplained(prober->pool->shared, c, graph, &other, false),
                        failure->ports);
    }
    return fails;
}

/* A pass counts only if it could have shown the failure, and no other fault stood in its way. */
static void observe(const ug_prober *prober, const ug_case *c, const ug_graph *graph)
{
    const ug_outcome *outcome = &prober->pool->message.outcome;
    const ug_failure *failure = &prober->failure;
    bool of_values = failure->symptom >= UG_UNWRITTEN;
    bool fails = shows_in_any_way(prober, c, graph);
    bool sharp = !of_values || ug_outcome_is_sharp(outcome, failure->ports);
    bool hidden = outcome->declined;
    for (int symptom = 0; symptom < UG_SYMPTOMS; symptom++)
        hidden |= ug_outcome_has(outcome, symptom) &&
                  (symptom <= UG_EXCEPTION || (of_values && symptom >= UG_MISSHAPEN &&
                                               UG_MEET(outcome->ports[symptom], failure->ports)));
    if ((fails || (sharp && !hidden)) && !(outcome->tuned.instead && c->configuration))
        ug_observe(prober->observations, c, fails);
    if (fails && prober->tally)
        ug_tally_note(prober->tally, c, outcome);
}

/* Where kernels compile, probes are half of all the variants that a run ever sees. So a fault of
 * another kind that one meets is left for the search. Those of values may all be one, but a
 * finding of lost digits cannot stand for what is `wrong`. */
static void note_leads(const ug_prober *prober, const ug_case *c, const ug_graph *graph)
{
    ug_shared *shared = prober->pool->shared;
    ug_worker_slot *slot = &shared->slots[prober->slot];
    ug_symptom own = prober->failure.symptom;
    if (!UG_HAS(shared->search.dtypes, c->dtype) || (c->repeats > 1) != shared->search.huge)
        return;
    for (int symptom = UG_EXCEPTION; symptom < UG_SYMPTOMS; symptom++) {
        ug_failure other =
            ug_outcome_primary_failure(&prober->pool->message.outcome, symptom, graph);
        bool is_of_its_kind = symptom == (int)own ||
                              (UG_MIN(symptom, (int)own) >= UG_UNWRITTEN && own != UG_LOSSY_VALUES);
        if (is_of_its_kind || !UG_ANY_IN(ug_shared_unexplained(shared, c, graph, &other, false)))
            continue;
        ug_case_copy(&slot->leads[symptom], c);
        slot->has_leads |= UG_BIT(symptom);
    }
}

double ug_probe_allowance(const ug_prober *prober)
{
    const double least = 6, share = 0.2;
    const ug_shared *shared = prober->pool->shared;
    const ug_search *search = &shared->search;
    return search->seconds > 0 && ug_set_count(&search->ops) > 1
               ? fmax(least, share * search->seconds * shared->jobs / ug_set_count(&search->ops))
               : INFINITY;
}

void ug_probe_begin(ug_prober *prober, double budget)
{
    prober->budget = budget;
    prober->began = prober->began > 0 ? prober->began : ug_now();
    prober->compiled = 0;
}

bool ug_probe_is_hurried(const ug_prober *prober)
{
    return prober->deadline > 0 && ug_now() - prober->began > ug_probe_allowance(prober);
}

/* A kernel that holds a whole row in one block can take minutes to compile for a long one. What a
 * probe would tell is not worth that, and after one such try the like are not compiled at all. */
static bool try_in_time(ug_prober *prober, const ug_case *c, const ug_graph *graph, ug_attempt how)
{
    enum { LONG = 4096 };
    const double patience = 4;
    ug_pool *pool = prober->pool;
    ug_op_variants *variants = &pool->shared->variants.ops[c->op];
    int64_t longest = 0;
    for (int dim = 0; dim < graph->n_dims; dim++)
        longest = UG_MAX(longest, c->sizes[dim]);
    how.frugal |= prober->deadline > 0 && prober->compiled > ug_probe_allowance(prober);
    if (prober->deadline > 0 && longest > LONG && !variants->whole) {
        how.frugal |= variants->slow_from && longest > variants->slow_from / 4;
        how.patience = patience;
    }
    const double *seconds = pool->shared->slots[prober->slot].seconds;
    double before = seconds[UG_ON_COMPILING], ran = seconds[UG_ON_KERNELS] + seconds[UG_ON_JUDGING];
    if (!ug_pool_try(pool, prober->slot, c, how, &prober->error))
        return false;
    prober->compiled += seconds[UG_ON_COMPILING] - before;
    prober->took = prober->deadline > 0 ? seconds[UG_ON_KERNELS] + seconds[UG_ON_JUDGING] - ran : 0;
    if (pool->message.outcome.put_off && !how.frugal)
        variants->slow_from = longest;
    return true;
}

/* An op's tier in a dtype never rests on a hasty verdict. */
static bool run(ug_prober *prober, const ug_case *c, const ug_graph *graph)
{
    ug_pool *pool = prober->pool;
    ug_attempt how = {.timeout = prober->timeout,
                      .hasty = prober->hasty,
                      .fresh = prober->fresh,
                      .frugal = prober->frugal};
    if (!try_in_time(prober, c, graph, how))
        return false;
    bool is_tallied =
        prober->observations && prober->tally && UG_HAS(pool->shared->search.dtypes, c->dtype);
    if (!how.hasty || !is_tallied || !ug_may_be_sampled(graph) ||
        !shows_in_any_way(prober, c, graph))
        return true;
    ug_tier known = ug_tally_read(prober->tally, c->op, c->dtype)->tier, shown = UG_FUSED;
    UG_EACH_IN (r, pool->message.outcome.judged)
        shown = UG_MAX(shown, pool->message.outcome.results[r].verdict.tier);
    how.hasty = false;
    return shown <= known || ug_pool_try(pool, prober->slot, c, how, &prober->error);
}

ug_answer ug_probe(ug_prober *prober, ug_case *c)
{
    ug_pool *pool = prober->pool;
    const ug_outcome *outcome = &pool->message.outcome;
    c->gradients = ug_set_and(c->gradients, pool->caps.ops[c->op].gradients);
    const ug_plan *plan = ug_probe_may_go_on(prober) ? ug_case_settle(c, &prober->error) : NULL;
    if (!plan || !ug_capabilities_covers(&pool->caps, c, NULL, 0) ||
        ug_case_memory(c, plan) > pool->shared->memory_limit)
        return UG_UNKNOWN;

    /* Each pass of a race by luck puts a false condition into its predicate. */
    double cost = ug_capabilities_cost(&pool->caps, c, plan);
    bool tiny = cost < small_trial / 100 && prober->failure.symptom > UG_HANG;
    int attempts = prober->attempts * (prober->attempts > 1 && tiny ? 4 : 1);
    for (int attempt = 0; attempt < attempts; attempt++) {
        if (!run(prober, c, plan->graph)) {
            prober->broken = true;
            return UG_UNKNOWN;
        }
        if (outcome->put_off) {
            prober->budget -= price_of_putting_off;
            prober->broke_off = true;
            return UG_UNKNOWN;
        }
        bool doubtful = prober->broke_off && ug_outcome_failed(outcome);
        prober->broke_off = false;
        if (doubtful) {
            attempt--;
            continue;
        }
        note_leads(prober, c, plan->graph);
        if (prober->observations)
            observe(prober, c, plan->graph);
        if (prober->deadline > 0)
            prober->budget -= price_of_a_variant * outcome->variants;
        bool restarts = !pool->processes[prober->slot].child.pid && pool->options.target.python;
        double restart = pool->launcher.original.pid ? price_of_fork : price_of_python_start;
        /* A failure has had to survive many samples of a reference, and a pass only a few. */
        double samples = plan->graph->outline && ug_outcome_failed(outcome)
                             ? price_of_sampling / (prober->hasty ? 3 : 1)
                             : 1;
        /* An estimate can be a hundredth of the truth, and then other ops would wait for long. */
        double spent =
            fmax(samples * cost, ug_probe_is_hurried(prober) ? haste * 1e9 * prober->took : 0);
        prober->budget -= 1.0 / attempts + spent / small_trial + (restarts ? restart : 0) +
                          (ug_outcome_has(outcome, UG_HANG) ? price_of_hang : 0);
        if (UG_ANY_IN(ug_outcome_shows(outcome, &prober->failure)))
            return UG_FAILS;
    }
    /* A graver fault can stop the call before this one has its chance. */
    bool cut_short = false;
    for (int symptom = 0; symptom <= UG_EXCEPTION; symptom++)
        cut_short |= ug_outcome_has(outcome, symptom);
    return outcome->declined || cut_short ? UG_UNKNOWN : UG_PASSES;
}

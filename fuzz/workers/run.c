/* Runs a search's case, and reports a failure that no finding accounts for. */
#include "fuzz/workers/run.h"

#include "base/process.h"
#include "fuzz/case/earlier.h"
#include "fuzz/search/coverage.h"
#include "fuzz/search/propose.h"
#include "fuzz/workers/precision.h"
#include "fuzz/workers/serve.h"

#include <unistd.h>

enum {
    REPEAT_ONE_IN = 16,   /* cases are run twice, to see whether the bits differ */
    MOST_PASSES = 1 << 16 /* in a row, before an op is given up: all crash or cost too much */
};

static struct {
    ug_worker *worker;
    int passes[UG_MAX_OPS];
    struct {
        int64_t all, known; /* the second are those that failed as a finding does */
        int skipped;        /* in a row */
    } cases[UG_MAX_OPS];
    ug_dims tested; /* along which the case that is to run tests a known crash */
} self;

void ug_run_start(ug_worker *worker)
{
    self.worker = worker;
}

/* With `credit`, the findings that account for its failures count it. */
static bool is_new(const ug_case *c, const ug_outcome *outcome, bool credit)
{
    const ug_graph *graph = ug_case_plan(c)->graph;
    /* After a crash the process is of no more use, known or not. */
    bool new = ug_outcome_has(outcome, UG_CRASH);
    for (int symptom = 0; symptom < UG_SYMPTOMS; symptom++) {
        if (!ug_outcome_has(outcome, symptom))
            continue;
        ug_failure failure = ug_outcome_primary_failure(outcome, symptom, graph);
        ug_set rest = ug_shared_unexplained(self.worker->shared, c, graph, &failure, credit);
        new |= UG_ANY_IN(rest);
    }
    return new;
}

/* The outcome is in the worker's message. */
static void report(const ug_case *c, bool counted)
{
    self.worker->message.made_up = !counted;
    ug_worker_recall(self.worker, c->op);
    ug_case_copy(&self.worker->message.c, c);
    ug_worker_report(UG_FOUND);
    ug_coverage_take(NULL, 0); /* the edges of the supervisor's trials are not the next case's */
}

bool ug_run_report_pending(void)
{
    static ug_case c;
    ug_worker_slot *slot = self.worker->slot;
    ug_outcome *outcome = &self.worker->message.outcome;
    for (ug_pending *each = slot->pending; each < slot->pending + slot->n_pending; each++) {
        if (UG_IN(self.worker->shared->shrinking, each->c.op))
            continue;
        const ug_pending *last = &slot->pending[--slot->n_pending];
        ug_case_copy(&c, &each->c);
        ug_outcome_copy(outcome, &each->outcome);
        ug_case_copy(&each->c, &last->c);
        ug_outcome_copy(&each->outcome, &last->outcome);
        if (ug_case_settle(&c, UG_UNREAD) && is_new(&c, outcome, true))
            report(&c, true);
        return true;
    }
    return false;
}

_Noreturn void ug_run_finish(void)
{
    while (self.worker->slot->n_pending)
        if (!ug_run_report_pending())
            usleep(10000);
    for (;;)
        ug_worker_report(UG_FINISHED);
}

void ug_run_pass_over(int op)
{
    if (++self.passes[op] == MOST_PASSES)
        ug_set_put_atomically(&self.worker->shared->ops_open, op, false);
}

static uint64_t octave_of(int64_t size)
{
    return UINT64_C(1) << (63 - __builtin_clzll((uint64_t)size));
}

/* A predicate can claim too much, and a change can turn part of a crash into wrong values. So sizes
 * are avoided only in the octaves where the crash has come again. An octave is marked before its
 * case runs, since the worker may not live to do so. */
static bool tests_crash(const ug_known *known, const ug_case *c, const ug_graph *graph)
{
    for (int dim = 0; known->failure.symptom == UG_CRASH && dim < graph->n_dims; dim++) {
        const ug_size_rule *rule = &known->predicate.sizes[dim];
        uint64_t octave = octave_of(c->sizes[dim]);
        if (c->repeats == 1 && (rule->least > 1 || rule->most) &&
            !(atomic_fetch_or(&self.worker->shared->crashes_at[c->op][dim], octave) & octave))
            self.tested |= UG_BIT(dim);
    }
    return self.tested != 0;
}

static bool earlier_call_meets(const ug_known *known, const ug_case *c)
{
    static ug_case earlier;
    const ug_plan *plan;
    for (int i = 0; (plan = ug_earlier_call(c, &self.worker->caps.ops[c->op], i, &earlier)); i++)
        if (ug_predicate_covers(&known->predicate, &earlier, plan->graph))
            return true;
    return false;
}

/* A crash costs a new worker, and a hang its time-out: neither is worth seeing often. */
static bool is_fatal(const ug_case *c, const ug_plan *plan)
{
    ug_worker *worker = self.worker;
    ug_shared *shared = worker->shared;
    for (int i = -shared->n_waived, n = shared->n_known; i < n; i++) {
        const ug_known *known = i < 0 ? &shared->waived[-1 - i] : &shared->known[i];
        if (known->op != c->op || known->failure.symptom > UG_HANG || known->stray)
            continue;
        bool covers = ug_predicate_covers(&known->predicate, c, plan->graph);
        if (covers ? tests_crash(known, c, plan->graph) : !earlier_call_meets(known, c))
            continue;
        ug_tally_cell(&worker->slot->tally, c->op, c->dtype)->avoided++;
        if (shared->sampling && covers) {
            ug_outcome_clear(&worker->message.outcome);
            ug_outcome_add(&worker->message.outcome, known->failure.symptom, 0, "it was not run");
            if (ug_sampler_takes(&shared->sampler, c, &worker->message.outcome))
                ug_worker_sample(c, true);
        }
        return true;
    }
    return false;
}

/* Whether it lies in a finding of that symptom, or of a milder one. */
static bool is_expected_to_fail(const ug_case *c, const ug_graph *graph, ug_symptom gravest)
{
    const ug_shared *shared = self.worker->shared;
    for (int i = 0, n = shared->n_known; i < n; i++)
        if (shared->known[i].op == c->op && shared->known[i].failure.symptom >= gravest &&
            ug_predicate_covers(&shared->known[i].predicate, c, graph))
            return true;
    return false;
}

static bool worsens_a_tier(const ug_case *c, const ug_outcome *outcome)
{
    const ug_cell *cell = ug_tally_read(&self.worker->slot->tally, c->op, c->dtype);
    bool worsens = false;
    UG_EACH_IN (r, outcome->judged)
        worsens |= outcome->results[r].verdict.tier > UG_MAX(cell->outputs[r].tier, UG_EAGER);
    return worsens;
}

/* Making sure of a failure can take many samples. That is worth it only for a new one,
 * or one that changes a tier. False if it has not made sure. */
static bool try_case(const ug_case *c, const ug_plan *plan, bool repeat)
{
    ug_worker *worker = self.worker;
    const ug_outcome *outcome = &worker->message.outcome;
    bool hasty =
        ug_may_be_sampled(plan->graph) && is_expected_to_fail(c, plan->graph, UG_WRONG_VALUES);
    worker->context.hasty = hasty;
    ug_worker_try(worker, c, plan, repeat, worker->shared->timeout);
    worker->context.hasty = false;
    if (!hasty || !ug_outcome_failed(outcome) || ug_outcome_has(outcome, UG_CRASH))
        return true;
    if (!is_new(c, outcome, false) && !worsens_a_tier(c, outcome))
        return false;
    double compiled = worker->services->compiled;
    ug_worker_try(worker, c, plan, repeat, worker->shared->timeout);
    worker->services->compiled += compiled;
    return true;
}

/* The gate compares what it is shown with the base, so that must be sure. */
static void sample(const ug_case *c, const ug_plan *plan, bool sure)
{
    ug_worker *worker = self.worker;
    if (!ug_sampler_takes(&worker->shared->sampler, c, &worker->message.outcome))
        return;
    if (!sure) {
        ug_worker_try(worker, c, plan, false, worker->shared->timeout);
        ug_context_measure(&worker->context, c, plan, &worker->message.outcome);
    }
    ug_worker_sample(c, false);
}

static ug_case_time charge(const ug_case *c, const ug_plan *plan, double cost, double start,
                           bool revisits)
{
    const double of_a_known_failure = 3; /* so that other ops get the time */
    ug_schedule *schedule = &self.worker->slot->schedule;
    const ug_outcome *outcome = &self.worker->message.outcome;
    if (self.worker->shared->search.runs) {
        ug_schedule_charge(schedule, c->op, cost, cost);
        return (ug_case_time){.running = cost};
    }
    double compiled = 1e9 * UG_MAX(self.worker->services->compiled, 0);
    double spent = 1e9 * (ug_now() - start) - compiled;
    (revisits ? ug_schedule_charge_revisit : ug_schedule_charge)(schedule, c->op, cost, spent);
    ug_schedule_charge_compiling(schedule, c->op, compiled);
    if (UG_ANY_IN(outcome->judged))
        ug_schedule_measure(schedule, c->op, ug_case_rows(c, plan->graph), spent);
    if (!revisits && ug_outcome_failed(outcome) && !is_new(c, outcome, false))
        schedule->by_op[c->op] += (of_a_known_failure - 1) * UG_MIN(spent, cost);
    return (ug_case_time){spent, compiled};
}

/* Whether the case was redundant. */
static bool run(const ug_case *c, const ug_plan *plan, ug_compiles compiles)
{
    static ug_features features;
    ug_worker *worker = self.worker;
    ug_shared *shared = worker->shared;
    const ug_outcome *outcome = &worker->message.outcome;
    int64_t number = shared->runs_begun++;
    if (shared->search.runs && number >= shared->search.runs)
        ug_run_finish();

    double cost = ug_propose_cost(c, plan), start = ug_now();
    worker->services->compiles = ug_search_is_timed(&shared->search) ? compiles : UG_COMPILES_ALL;
    bool sure = try_case(c, plan, number % REPEAT_ONE_IN == 0 && c->repeats == 1);
    UG_EACH_BIT (dim, ug_outcome_has(outcome, UG_CRASH) ? 0 : self.tested)
        shared->crashes_at[c->op][dim] &= ~octave_of(c->sizes[dim]);
    self.tested = 0;
    if (shared->sampling)
        ug_context_measure(&worker->context, c, plan, &worker->message.outcome);
    bool unexplained = ug_outcome_failed(outcome) && is_new(c, outcome, false);
    worker->slot->must_end = unexplained;
    if (unexplained)
        ug_blame_precision(worker, c, plan, shared->timeout);
    worker->slot->must_end = false;
    ug_case_time took = charge(c, plan, cost, start, compiles == UG_COMPILES_NONE);
    if (unexplained && outcome->broken_off) {
        ug_propose_drop();
        report(c, false);
        return false;
    }
    ug_propose_note(c, outcome, took);
    if (outcome->put_off) {
        shared->runs_begun--;
        return false;
    }
    ug_tally_count(&worker->slot->tally, c, outcome);
    if (shared->sampling)
        sample(c, plan, sure);

    ug_features_of(&features, c, plan->graph, outcome);
    bool novel = ug_kept_add(&shared->kept, c, &features);
    self.cases[c->op].all++;
    if (!ug_outcome_failed(outcome))
        return !novel && !outcome->declined;
    if (is_new(c, outcome, true))
        report(c, true);
    else
        self.cases[c->op].known++;
    return false;
}

static bool is_too_slow(const ug_case *c, const ug_graph *graph)
{
    const _Atomic int64_t *most = self.worker->shared->slow_past[c->op];
    for (int dim = 0; dim < graph->n_dims; dim++)
        if (most[dim] && c->sizes[dim] > most[dim])
            return true;
    return false;
}

ug_run_result ug_run_case(const ug_case *c, const ug_plan *plan, ug_compiles compiles)
{
    if (is_too_slow(c, plan->graph) || is_fatal(c, plan)) {
        ug_propose_note(c, NULL, (ug_case_time){0});
        ug_run_pass_over(c->op);
        return UG_AVOIDED;
    }
    self.passes[c->op] = 0;
    return run(c, plan, compiles) ? UG_REDUNDANT : UG_OF_USE;
}

bool ug_run_would_only_fail(const ug_case *c, const ug_plan *plan)
{
    enum { MOST_IN_A_ROW = 8 };
    int *skipped = &self.cases[c->op].skipped;
    bool skips = 4 * self.cases[c->op].known > self.cases[c->op].all + 8 &&
                 *skipped < MOST_IN_A_ROW && is_expected_to_fail(c, plan->graph, UG_EXCEPTION);
    *skipped = skips ? *skipped + 1 : 0;
    return skips;
}

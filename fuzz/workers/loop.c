/* A worker's search loop: takes a stored case or a proposed one, runs it, and reports a failure
 * that no finding accounts for. */
#include "fuzz/workers/loop.h"

#include "base/process.h"
#include "fuzz/search/coverage.h"
#include "fuzz/search/propose.h"
#include "fuzz/workers/jobs.h"
#include "fuzz/workers/precision.h"
#include "fuzz/workers/serve.h"

#include <unistd.h>

enum {
    REPEAT_ONE_IN = 16,   /* cases are run twice, to see whether the bits differ */
    MOST_PASSES = 1 << 16 /* in a row, before an op is given up: all crash or cost too much */
};
static const double backlog_share = 0.5;

static struct {
    ug_worker *worker;
    int passes[UG_MAX_OPS];
    struct {
        int64_t all, known; /* the second are those that failed as a finding does */
        int skipped;        /* in a row */
        int proposed;       /* that might compile */
    } cases[UG_MAX_OPS];
    ug_set own; /* the ops that it searches, as long as one of them can be */
    bool first_round;
    double backlog_until; /* a share of the run */
    ug_dims tested;       /* along which the case that is to run tests a known crash */
} loop;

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
        ug_set rest = ug_shared_unexplained(loop.worker->shared, c, graph, &failure, credit);
        new |= UG_ANY_IN(rest);
    }
    return new;
}

/* The outcome is in the worker's message. */
static void report(const ug_case *c, bool counted)
{
    loop.worker->message.made_up = !counted;
    ug_worker_recall(loop.worker, c->op);
    ug_case_copy(&loop.worker->message.c, c);
    ug_worker_report(UG_FOUND);
    ug_coverage_take(NULL, 0); /* the edges of the supervisor's trials are not the next case's */
}

/* One of those that the supervisor put aside, if it is no longer busy with that op. */
static bool report_pending(void)
{
    static ug_case c;
    ug_worker_slot *slot = loop.worker->slot;
    ug_outcome *outcome = &loop.worker->message.outcome;
    for (ug_pending *each = slot->pending; each < slot->pending + slot->n_pending; each++) {
        if (UG_IN(loop.worker->shared->shrinking, each->c.op))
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

static _Noreturn void finish(void)
{
    while (loop.worker->slot->n_pending)
        if (!report_pending())
            usleep(10000);
    for (;;)
        ug_worker_report(UG_FINISHED);
}

static void pass_over(int op)
{
    if (++loop.passes[op] == MOST_PASSES)
        ug_set_put_atomically(&loop.worker->shared->ops_open, op, false);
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
            !(atomic_fetch_or(&loop.worker->shared->crashes_at[c->op][dim], octave) & octave))
            loop.tested |= UG_BIT(dim);
    }
    return loop.tested != 0;
}

/* A crash costs a new worker, and a hang its time-out: neither is worth seeing often. */
static bool is_fatal(const ug_case *c, const ug_plan *plan)
{
    ug_worker *worker = loop.worker;
    ug_shared *shared = worker->shared;
    for (int i = -shared->n_waived, n = shared->n_known; i < n; i++) {
        const ug_known *known = i < 0 ? &shared->waived[-1 - i] : &shared->known[i];
        if (known->op != c->op || known->failure.symptom > UG_HANG || known->stray ||
            !ug_predicate_covers(&known->predicate, c, plan->graph) ||
            tests_crash(known, c, plan->graph))
            continue;
        ug_tally_cell(&worker->slot->tally, c->op, c->dtype)->avoided++;
        if (shared->sampling) {
            ug_outcome_clear(&worker->message.outcome);
            ug_outcome_add(&worker->message.outcome, known->failure.symptom, 0, "it was not run");
            if (ug_sampler_takes(&shared->sampler, c, &worker->message.outcome))
                ug_worker_sample(c, true);
        }
        ug_propose_note(c, NULL, 0);
        pass_over(c->op);
        return true;
    }
    loop.passes[c->op] = 0;
    return false;
}

/* Whether it lies in a finding of that symptom, or of a milder one. */
static bool is_expected_to_fail(const ug_case *c, const ug_graph *graph, ug_symptom gravest)
{
    const ug_shared *shared = loop.worker->shared;
    for (int i = 0, n = shared->n_known; i < n; i++)
        if (shared->known[i].op == c->op && shared->known[i].failure.symptom >= gravest &&
            ug_predicate_covers(&shared->known[i].predicate, c, graph))
            return true;
    return false;
}

static bool worsens_a_tier(const ug_case *c, const ug_outcome *outcome)
{
    const ug_cell *cell = ug_tally_read(&loop.worker->slot->tally, c->op, c->dtype);
    bool worsens = false;
    UG_EACH_IN (r, outcome->judged)
        worsens |= outcome->results[r].verdict.tier > UG_MAX(cell->outputs[r].tier, UG_EAGER);
    return worsens;
}

/* Making sure of a failure takes many samples of a reference. That is worth it only for a new one,
 * or one that changes a tier. False if it has not made sure. */
static bool try_case(const ug_case *c, const ug_plan *plan, bool repeat)
{
    ug_worker *worker = loop.worker;
    const ug_outcome *outcome = &worker->message.outcome;
    bool hasty = plan->graph->outline && is_expected_to_fail(c, plan->graph, UG_WRONG_VALUES);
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
    ug_worker *worker = loop.worker;
    if (!ug_sampler_takes(&worker->shared->sampler, c, &worker->message.outcome))
        return;
    if (!sure) {
        ug_worker_try(worker, c, plan, false, worker->shared->timeout);
        ug_context_measure(&worker->context, c, plan, &worker->message.outcome);
    }
    ug_worker_sample(c, false);
}

static bool is_timed(void)
{
    return !loop.worker->shared->search.runs && !loop.worker->shared->search.merge;
}

/* Gives the seconds that went to compiling; 0 in a run that must not read a clock. */
static double charge(const ug_case *c, const ug_plan *plan, double cost, double start)
{
    const double of_a_known_failure = 3; /* so that other ops get the time */
    ug_schedule *schedule = &loop.worker->slot->schedule;
    const ug_outcome *outcome = &loop.worker->message.outcome;
    if (loop.worker->shared->search.runs) {
        ug_schedule_charge(schedule, c->op, cost, cost);
        return 0;
    }
    double compiled = UG_MAX(loop.worker->services->compiled, 0);
    double spent = 1e9 * (ug_now() - start - compiled);
    ug_schedule_charge(schedule, c->op, cost, spent);
    ug_schedule_charge_compiling(schedule, c->op, 1e9 * compiled);
    if (UG_ANY_IN(outcome->judged))
        ug_schedule_measure(schedule, c->op, ug_case_rows(c, plan->graph), spent);
    if (ug_outcome_failed(outcome) && !is_new(c, outcome, false))
        schedule->by_op[c->op] += (of_a_known_failure - 1) * UG_MIN(spent, cost);
    return compiled;
}

/* Says whether the case was redundant: it passed, and had no new feature. */
static bool run(const ug_case *c, const ug_plan *plan, ug_compiles compiles)
{
    static ug_features features;
    ug_worker *worker = loop.worker;
    ug_shared *shared = worker->shared;
    const ug_outcome *outcome = &worker->message.outcome;
    int64_t number = shared->runs_begun++;
    if (shared->search.runs && number >= shared->search.runs)
        finish();

    double cost = ug_propose_cost(c, plan), start = ug_now();
    worker->services->compiles = is_timed() ? compiles : UG_COMPILES_ALL;
    bool sure = try_case(c, plan, number % REPEAT_ONE_IN == 0 && c->repeats == 1);
    UG_EACH_BIT (dim, ug_outcome_has(outcome, UG_CRASH) ? 0 : loop.tested)
        shared->crashes_at[c->op][dim] &= ~octave_of(c->sizes[dim]);
    loop.tested = 0;
    if (shared->sampling)
        ug_context_measure(&worker->context, c, plan, &worker->message.outcome);
    bool unexplained = ug_outcome_failed(outcome) && is_new(c, outcome, false);
    if (unexplained)
        ug_blame_precision(worker, c, plan, shared->timeout);
    double *of_op = &worker->slot->schedule.by_op[c->op], had = *of_op;
    double compiled = charge(c, plan, cost, start);
    /* A worker that has few variants visits them often, which must not cost their ops new ones. */
    *of_op = compiles == UG_COMPILES_NONE && shared->variants.count ? had : *of_op;
    if (unexplained && outcome->broken_off) {
        ug_propose_drop();
        report(c, false);
        return false;
    }
    ug_propose_note(c, outcome, compiled);
    if (outcome->put_off) {
        shared->runs_begun--;
        return false;
    }
    ug_tally_count(&worker->slot->tally, c, outcome);
    if (shared->sampling)
        sample(c, plan, sure);

    ug_features_of(&features, c, plan->graph, outcome);
    bool novel = ug_kept_add(&shared->kept, c, &features);
    loop.cases[c->op].all++;
    if (!ug_outcome_failed(outcome))
        return !novel && !outcome->declined;
    if (is_new(c, outcome, true))
        report(c, true);
    else
        loop.cases[c->op].known++;
    return false;
}

/* False if it is passed over. */
static bool run_stored(ug_case *c, int index)
{
    ug_shared *shared = loop.worker->shared;
    const ug_search *search = &shared->search;
    ug_case_copy(c, ug_stored_case(&shared->backlog, index));
    const ug_plan *plan = ug_case_settle(c, UG_UNREAD);
    bool too_long = plan && index >= shared->n_examples && is_timed() && !search->huge &&
                    ug_propose_cost(c, plan) > 1e9 * search->seconds / 10;
    if (!plan || too_long || is_fatal(c, plan))
        return false;
    shared->redundant[index] = run(c, plan, UG_COMPILES_ALL);
    return true;
}

/* The stored corpus runs first, since the kernel may have changed; but not for the whole run. */
static bool run_backlog(ug_case *c)
{
    ug_shared *shared = loop.worker->shared;
    while (shared->backlog_taken < shared->backlog.count &&
           (shared->search.merge || shared->backlog_taken < shared->n_examples ||
            ug_shared_progress(shared) < loop.backlog_until)) {
        int index = shared->backlog_taken++;
        if (index < shared->backlog.count && run_stored(c, index))
            return true;
    }
    return false;
}

/* Where each seed compiles, a few slow ops would take all of the seeds' time. So they run in their
 * op's own time, and in a worker that will come back to their variants. */
static bool run_seed(ug_case *c, int op)
{
    ug_shared *shared = loop.worker->shared;
    while (shared->seeds_passed[op] < shared->backlog.count) {
        int index = shared->seeds_passed[op]++;
        if (index >= shared->backlog_taken && index < shared->backlog.count &&
            ug_stored_case(&shared->backlog, index)->op == op && run_stored(c, index))
            return true;
    }
    return false;
}

/* An op whose failures await a predicate would only fill the slot with more of the same. But faults
 * come in groups, and shrinking can take half of a timed run, so that goes on until it has two. */
static ug_set without_troubled(ug_set ops)
{
    const ug_worker_slot *slot = loop.worker->slot;
    ug_set others = is_timed() ? ops : ug_set_minus(ops, loop.worker->shared->shrinking);
    ug_set waiting = UG_NONE;
    for (int i = 0; i < slot->n_pending; i++) {
        int op = slot->pending[i].c.op;
        if (!is_timed() || UG_IN(waiting, op))
            ug_set_put(&others, op, false);
        ug_set_put(&waiting, op, true);
    }
    return UG_ANY_IN(others) ? others : ops;
}

static ug_set own_among(ug_set ops)
{
    return UG_MEET(ops, loop.own) ? ug_set_and(ops, loop.own) : ops;
}

/* A counted run must not spend the cases of the troubled ops on the others meanwhile. */
static bool must_wait(ug_set untroubled)
{
    const ug_shared *shared = loop.worker->shared;
    const ug_schedule *schedule = &loop.worker->slot->schedule;
    if (!shared->search.runs || UG_SAME_SET(untroubled, shared->ops_open))
        return false;
    double most = ug_schedule_share(schedule, shared->ops_open);
    UG_EACH_IN (op, untroubled)
        if (schedule->by_op[op] <= most)
            return false;
    return true;
}

/* A known fault hides whatever else is wrong with a case, so it gets about a quarter of them. */
static bool is_redundant_failure(const ug_case *c, const ug_plan *plan)
{
    enum { MOST_IN_A_ROW = 8 };
    int *skipped = &loop.cases[c->op].skipped;
    bool skips = 4 * loop.cases[c->op].known > loop.cases[c->op].all + 8 &&
                 *skipped < MOST_IN_A_ROW && is_expected_to_fail(c, plan->graph, UG_EXCEPTION);
    *skipped = skips ? *skipped + 1 : 0;
    return skips;
}

static void run_proposal(ug_case *c, const ug_plan *plan, ug_compiles compiles)
{
    if (plan && (compiles == UG_COMPILES_ALL || !is_redundant_failure(c, plan)) &&
        !is_fatal(c, plan))
        run(c, plan, compiles);
    else if (!plan && loop.worker->shared->search.huge)
        pass_over(c->op);
    ug_propose_drop();
}

/* Each op and dtype gets a sharp case, from one worker, before any gets a second kernel compiled.
 */
static bool run_first_round(ug_case *c)
{
    enum { MOST_TRIES = 8 };
    ug_shared *shared = loop.worker->shared;
    int op;
    ug_dtype dtype;
    loop.first_round = loop.first_round &&
                       (ug_quota_claim(&shared->quota, own_among(shared->ops_open), &op, &dtype) ||
                        ug_quota_claim(&shared->quota, shared->ops_open, &op, &dtype));
    if (!loop.first_round)
        return false;
    ug_set_put(&loop.own, op, true);
    const ug_quota_entry *entry = &shared->quota.entries[op][dtype];
    for (int tries = 0; tries < MOST_TRIES && !shared->stop && !ug_quota_is_decided(entry); tries++)
        run_proposal(c, ug_propose_owed(c, op, dtype), UG_COMPILES_ALL);
    /* Its other cases are next to free here, and would compile anew in another worker. */
    for (int tries = 0; shared->variants.ops[op].named && tries < MOST_TRIES && !shared->stop &&
                        !entry->failed && entry->cases_owed > 0;
         tries++)
        run_proposal(c, ug_propose_owed(c, op, dtype), UG_COMPILES_NONE);
    if (!shared->has_corpus) /* the seeds' share is of what that has left */
        loop.backlog_until = backlog_share * (1 + UG_MIN(ug_shared_progress(shared), 1));
    return true;
}

static bool follow_lead(ug_case *c)
{
    ug_worker_slot *slot = loop.worker->slot;
    if (!slot->has_leads)
        return false;
    int symptom = ug_next_bit(slot->has_leads, 0);
    slot->has_leads &= ~UG_BIT(symptom);
    ug_case_copy(c, &slot->leads[symptom]);
    run_proposal(c, ug_case_settle(c, UG_UNREAD), UG_COMPILES_ALL);
    return true;
}

static void run_new(ug_case *c, ug_set ops)
{
    enum { SEED_ONE_IN = 4 }; /* a drawn case adds more, but some seeds are of reported bugs */
    const ug_shared *shared = loop.worker->shared;
    if (is_timed() && shared->variants.count) {
        int op = ug_most_neglected(shared, ops, loop.own);
        ug_set_put(&loop.own, op, true);
        if (++loop.cases[op].proposed % SEED_ONE_IN || shared->has_corpus || !run_seed(c, op))
            run_proposal(c, ug_propose(c, op), UG_COMPILES_UNCLAIMED);
    } else if (run_backlog(c)) {
        return;
    } else if (must_wait(own_among(ops))) {
        usleep(1000);
    } else {
        run_proposal(c, ug_propose(c, ug_propose_op(own_among(ops))), UG_COMPILES_UNCLAIMED);
    }
}

static void run_next(ug_case *c)
{
    const ug_shared *shared = loop.worker->shared;
    bool only_stored = shared->search.merge || shared->backlog_taken < shared->n_examples;
    if (((only_stored || shared->has_corpus) && run_backlog(c)) || only_stored)
        return;
    ug_set ops = without_troubled(shared->ops_open);
    if (!UG_ANY_IN(ops))
        finish();
    if (follow_lead(c) || run_first_round(c))
        return;
    int op;
    ug_dtype dtype;
    const ug_plan *plan;
    double progress = ug_shared_progress(shared);
    /* The quota comes after the stored cases, but for what has no evidence at all. */
    ug_set owed = progress < 1 ? own_among(shared->ops_open) : shared->ops_open;
    if ((progress >= backlog_share || is_timed()) &&
        ug_propose_is_owed(owed, progress, &op, &dtype) &&
        (progress >= backlog_share || !ug_quota_is_decided(&shared->quota.entries[op][dtype])))
        run_proposal(c, ug_propose_owed(c, op, dtype), UG_COMPILES_ALL);
    else if (ug_propose_compiled(c, own_among(ops), &plan))
        run_proposal(c, plan, UG_COMPILES_NONE);
    else
        run_new(c, ops);
}

_Noreturn void ug_worker_live(ug_open_function *open, ug_job *job)
{
    static ug_case c;
    ug_worker *worker = ug_worker_serve(open, job);
    ug_shared *shared = worker->shared;
    ug_worker_slot *slot = worker->slot;
    loop.worker = worker;
    slot->schedule.least_cost = ug_capabilities_least_cost(&worker->caps);
    UG_EACH_IN (op, shared->search.ops)
        slot->schedule.surplus[op] =
            (float)UG_MAX(ug_graph_ports(ug_op_graph(op)) - UG_FEW_TENSORS / 2, 0) / 4 +
            (float)(ug_capabilities_usual_cost(&worker->caps, op) / slot->schedule.least_cost - 1);
    worker->context.oracle.threads = ug_oracle_threads(shared->jobs);
    ug_coverage_take(NULL, 0);
    uint64_t identity = (uint64_t)(slot - shared->slots) << 32 | slot->generation;
    ug_propose_start(&(ug_proposer){
        .random = {ug_hash_add(ug_mix64(shared->search.seed), identity), 0},
        .caps = &worker->caps,
        .dtypes = shared->search.dtypes,
        .huge = shared->search.huge,
        /* On a device a vast tensor takes gigabytes, which only one worker may have. */
        .cramped = worker->target.device.allocate && slot != shared->slots,
        .memory_limit = shared->memory_limit,
        .schedule = &slot->schedule,
        /* Quick cases would spend their time on contending for a shared record. */
        .guides = slot->schedule.least_cost > 1e5 ? &shared->guides : NULL,
        .variants = &shared->variants,
        .kept = &shared->kept,
        .quota = &shared->quota,
    });
    loop.backlog_until = backlog_share;
    loop.first_round = is_timed() && !shared->search.huge;
    loop.own = loop.first_round && shared->target.python && worker->target.device.allocate
                   ? ug_ops_of_worker(shared->search.ops, (int)(slot - shared->slots), shared->jobs)
                   : shared->search.ops;
    while (!shared->stop && !ug_shared_is_spent(shared)) {
        report_pending();
        run_next(&c);
    }
    finish();
}

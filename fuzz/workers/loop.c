/* A worker's search loop: chooses the next case, whether stored, owed or proposed. */
#include "fuzz/workers/loop.h"

#include "fuzz/search/coverage.h"
#include "fuzz/search/propose.h"
#include "fuzz/workers/jobs.h"
#include "fuzz/workers/run.h"
#include "fuzz/workers/serve.h"

#include <unistd.h>

static const double backlog_share = 0.5;

static struct {
    ug_worker *worker;
    int proposed[UG_MAX_OPS]; /* cases that might compile */
    ug_set own;               /* the ops that it searches, as long as one of them can be */
    bool first_round;
    double backlog_until; /* a share of the run */
} loop;

static bool is_timed(void)
{
    return ug_search_is_timed(&loop.worker->shared->search);
}

/* An example is waited for, even past the run's time. */
static ug_run_result run_to_its_end(const ug_case *c, const ug_plan *plan)
{
    loop.worker->slot->must_end = true;
    ug_run_result result = plan ? ug_run_case(c, plan, UG_COMPILES_ALL) : UG_AVOIDED;
    loop.worker->slot->must_end = false;
    return result;
}

/* False if it is passed over. */
static bool run_stored(ug_case *c, int index)
{
    ug_shared *shared = loop.worker->shared;
    const ug_search *search = &shared->search;
    ug_case_copy(c, ug_stored_case(&shared->backlog, index));
    const ug_plan *plan = ug_case_settle(c, UG_UNREAD);
    ug_run_result result = UG_AVOIDED;
    if (index < shared->n_examples)
        result = run_to_its_end(c, plan);
    else if (plan && (!is_timed() || search->huge ||
                      ug_propose_cost(c, plan) <= 1e9 * search->seconds / 10))
        result = ug_run_case(c, plan, UG_COMPILES_ALL);
    shared->redundant[index] = result == UG_REDUNDANT;
    return result != UG_AVOIDED;
}

/* The stored corpus runs first, since the kernel may have changed; but not for the whole run.
 * What a finding takes is not out of its share. */
static bool run_backlog(ug_case *c)
{
    ug_shared *shared = loop.worker->shared;
    double lent = is_timed() ? loop.worker->slot->lent / shared->search.seconds : 0;
    while (shared->backlog_taken < shared->backlog.count &&
           (shared->search.merge || shared->backlog_taken < shared->n_examples ||
            ug_shared_progress(shared) - lent < loop.backlog_until)) {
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

/* Tuning launches every configuration, so one that never compiles fails every first call. But it
 * only declines the search's cases. An example cannot be declined, and tells the two apart. */
static void doubt_configuration(ug_case *c)
{
    ug_shared *shared = loop.worker->shared;
    ug_op_variants *variants = &shared->variants.ops[c->op];
    const ug_outcome *outcome = &loop.worker->message.outcome;
    uint16_t number = c->configuration;
    if (!outcome->declined || outcome->put_off || !number || number >= outcome->tuned.most ||
        c->tuned_kernel || variants->tried[number] ||
        atomic_exchange(&variants->doubted[number], true))
        return;
    for (int i = 0; i < shared->n_examples; i++) {
        const ug_case *example = ug_stored_case(&shared->backlog, i);
        if (example->op == c->op) {
            ug_case_copy(c, example);
            c->configuration = number;
            run_to_its_end(c, ug_case_settle(c, UG_UNREAD));
            return;
        }
    }
}

static void run_proposal(ug_case *c, const ug_plan *plan, ug_compiles compiles)
{
    if (plan && (compiles == UG_COMPILES_ALL || !ug_run_would_only_fail(c, plan))) {
        if (ug_run_case(c, plan, compiles) != UG_AVOIDED)
            doubt_configuration(c);
    } else if (!plan && loop.worker->shared->search.huge) {
        ug_run_pass_over(c->op);
    }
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
        if (++loop.proposed[op] % SEED_ONE_IN || shared->has_corpus || !run_seed(c, op))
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
        ug_run_finish();
    if (follow_lead(c) || run_first_round(c))
        return;
    int op;
    ug_dtype dtype;
    const ug_plan *plan;
    double progress = ug_shared_progress(shared);
    /* The quota comes after the stored cases, but for what has no evidence at all. */
    ug_set owed = progress < 1 ? own_among(shared->ops_open) : shared->ops_open;
    bool is_early = progress < backlog_share;
    if ((!is_early || is_timed()) && ug_propose_is_owed(owed, is_early, progress, &op, &dtype))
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
    ug_run_start(worker);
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
        ug_run_report_pending();
        run_next(&c);
    }
    ug_run_finish();
}

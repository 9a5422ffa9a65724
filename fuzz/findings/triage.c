/* Decides what becomes of a failing case. */
#include "fuzz/findings/triage.h"

#include "base/process.h"
#include "fuzz/case/corpus.h"
#include "fuzz/findings/causes.h"

enum {
    MOST_SIMILAR_KEPT = 4, /* in the corpus, for each finding */
    MOST_STALLS = 2,       /* of one op, that are put down to the machine */
    MOST_FOR_AN_OP = 8     /* past that many, its further failures are not told apart */
};

static bool has_too_many(const ug_shared *shared, int op)
{
    int count = 0;
    for (int i = 0; i < shared->n_known; i++)
        count += shared->known[i].op == op && UG_ANY_IN(shared->known[i].failure.ports);
    return count >= MOST_FOR_AN_OP;
}

/* Without a predicate, a failure can be told from a finding only by how it looks. */
static int find_lookalike(const ug_shared *shared, const ug_known *unconfirmed)
{
    const ug_failure *failure = &unconfirmed->failure;
    for (int i = 0; i < shared->n_known; i++) {
        const ug_known *known = &shared->known[i];
        if (known->op == unconfirmed->op && known->stray == unconfirmed->stray &&
            ug_symptom_includes(known->failure.symptom, failure->symptom) &&
            known->failure.cause == failure->cause && UG_MEET(known->failure.ports, failure->ports))
            return i;
    }
    return -1;
}

static int find_setting(const ug_shared *shared, const ug_failure *failure)
{
    for (int i = 0; ug_failure_is_of_setting(failure) && i < shared->n_known; i++)
        if (ug_failure_is_of_setting(&shared->known[i].failure) &&
            shared->known[i].failure.cause == failure->cause)
            return i;
    return -1;
}

/* Whether ops are waiting for a worker, while inquiries take much of the run. */
static bool is_pressed(const ug_triage *triage)
{
    const double share = 0.25;
    const ug_shared *shared = triage->pool->shared;
    double lent = 0;
    for (int slot = 0; slot < shared->jobs; slot++)
        lent += shared->slots[slot].lent;
    return triage->whole && triage->deadline > 0 &&
           ug_set_count(&shared->search.ops) > shared->jobs &&
           lent > share * shared->jobs * (ug_now() - shared->started);
}

/* A fault that needs extreme values can be reached by many kinds of them, and a predicate names
 * one. Gives such a finding if the failure differs from it only in degree, and needs such values
 * too; or -1. Shrinking these is slow, since they must keep out of that predicate. Lost digits
 * would join their finding whatever that gave. */
static int find_kin(ug_inquiry *q)
{
    const ug_shared *shared = q->prober.pool->shared;
    int kin = 0;
    while (kin < shared->n_known &&
           !ug_known_is_kin(&shared->known[kin], &q->shrunk, &q->known.failure))
        kin++;
    if (kin == shared->n_known)
        return -1;
    if (shared->known[kin].failure.symptom == UG_LOSSY_VALUES)
        return kin;
    ug_case plain = q->shrunk;
    for (int i = 0; i < plain.n_tensors; i++)
        ug_case_make_values_plain(&plain, i);
    ug_prober prober = q->prober;
    prober.budget = 1;
    prober.hasty = true;
    return ug_probe(&prober, &plain) == UG_PASSES ? kin : -1;
}

/* A steady failure may still be one of stale state. That is asked once for each kind of failure,
 * and wherever we may have left such state ourselves. */
static bool may_need_order(const ug_pool *pool, const ug_inquiry *q, ug_answer again)
{
    if (q->known.failure.symptom <= UG_HANG || q->shrunk.repeats > 1 || again == UG_UNKNOWN)
        return false;
    if (again == UG_PASSES || ug_order_leaves_state(q->shrunk.order))
        return true;
    return !q->flaky && (q->outcome.broken_off || find_lookalike(pool->shared, &q->known) < 0);
}

/* Putting a case off breaks off a call, which may leave a kernel's own state half made. Of a
 * failure that does not come by itself, this asks whether doing just that in a new process brings
 * it about. If so, none of the op's calls is broken off again. */
static bool is_our_doing(ug_pool *pool, const ug_inquiry *q, const ug_pending *found)
{
    int spare = ug_pool_spare(pool, q->slot);
    ug_attempt breaking = {.fresh = true, .break_at = q->put_off->variant};
    ug_prober after = {pool, spare, q->known.failure, .attempts = 1, .budget = 1};
    ug_case c = found->c;
    if (!q->put_off->variant || !ug_pool_try(pool, spare, &q->put_off->c, breaking, UG_UNREAD) ||
        !pool->message.outcome.put_off || ug_probe(&after, &c) != UG_FAILS)
        return false;
    pool->shared->variants.ops[c.op].whole = true;
    ug_pool_dismiss(pool, q->slot);
    return true;
}

/* Sets `*excused` if the kernel is not to blame. */
static bool inquire(ug_triage *triage, ug_inquiry *q, const ug_pending *found, bool *excused,
                    ug_error *error)
{
    ug_pool *pool = triage->pool;
    const ug_failure failure = q->known.failure;
    /* The gate asks the base instead, since a change may be what has made it slow. */
    if (failure.symptom == UG_HANG && triage->whole && ug_excuse_as_slow(&q->prober, &found->c))
        return *excused = true;
    int kin = is_pressed(triage) ? find_kin(q) : -1;
    if (kin >= 0)
        return ++triage->files.records[kin]->similar > MOST_SIMILAR_KEPT ||
               ug_corpus_add(triage->files.corpus, &found->c, error);
    ug_answer again = ug_inquiry_confirm(q);
    if (again == UG_PASSES && failure.symptom == UG_HANG &&
        ++triage->stalls_of[found->c.op] <= MOST_STALLS) {
        triage->stalls++; /* the machine's, as far as anyone can tell */
        return *excused = true;
    }
    if (again == UG_PASSES && is_our_doing(pool, q, found))
        return *excused = true;
    q->confirmed = again == UG_FAILS;
    q->known.stray = again == UG_PASSES && failure.symptom <= UG_HANG;
    int lookalike =
        q->known.stray || again == UG_UNKNOWN ? find_lookalike(pool->shared, &q->known) : -1;
    if (lookalike >= 0) {
        /* The next run begins with the case, and has the time to tell whether it is new. */
        pool->shared->hits[lookalike]++;
        return ug_corpus_add(triage->files.corpus, &found->c, error);
    }
    bool ordered = may_need_order(pool, q, again) && ug_inquiry_blame_order(q);
    if (!ordered && q->needs_past && is_our_doing(pool, q, found))
        return *excused = true;
    if (q->confirmed && !ordered)
        ug_inquiry_reduce(q);
    /* What cannot be told apart, or made to happen again, covers all failures of its kind. */
    bool catch_all = !ordered && (again == UG_PASSES || has_too_many(pool->shared, found->c.op));
    if (!q->confirmed)
        ug_predicate_around(&q->known.predicate, &q->shrunk, ug_case_plan(&q->shrunk)->graph);
    if (q->known.stray || (catch_all && failure.symptom > UG_HANG)) {
        ug_predicate_everywhere(&q->known.predicate);
        q->known.predicate.traits = q->confirmed ? UG_BIT(UG_ONLY_SOME) : 0;
        q->agreement = (ug_agreement){0};
    }
    if (!ug_file_inquiry(&triage->files, q, !catch_all, error))
        return false;
    if (q->prober.broken && !ug_pool_interrupted(pool)) {
        *error = q->prober.error;
        return false;
    }
    return true;
}

static bool deal_with(ug_triage *triage, int slot, const ug_pending *found,
                      const ug_put_off *put_off, ug_failure failure, bool *excused, ug_error *error)
{
    ug_pool *pool = triage->pool;
    bool of_setting = ug_failure_is_of_setting(&failure);
    while (of_setting && triage->on_a_setting)
        ug_pool_pause(pool);
    int setting = find_setting(pool->shared, &failure);
    if (setting >= 0)
        return ug_file_under_setting(&triage->files, pool->shared, setting, found, error);
    ug_inquiry q = {.prober = {pool, slot, failure, .attempts = 1, .deadline = triage->deadline,
                               .tally = triage->whole ? &pool->tally : NULL},
                    .slot = slot,
                    .put_off = put_off,
                    .shrunk = found->c,
                    .known = {.op = found->c.op, .failure = failure},
                    .changes = json_array(),
                    .outcome = found->outcome};
    triage->on_a_setting |= of_setting;
    double began = ug_now();
    bool ok = inquire(triage, &q, found, excused, error);
    pool->shared->slots[slot].lent += ug_now() - began;
    triage->on_a_setting &= !of_setting;
    ug_inquiry_free(&q);
    return ok;
}

bool ug_triage_failure(ug_triage *triage, int slot, ug_error *error)
{
    ug_pool *pool = triage->pool;
    ug_pending found;
    ug_put_off put_off = {0};
    if (pool->message.outcome.broken_off)
        put_off = pool->shared->slots[slot].put_off;
    ug_case_copy(&found.c, &pool->message.c);
    ug_outcome_copy(&found.outcome, &pool->message.outcome);
    bool counted = !pool->message.made_up, excused = false, ok = true;
    const ug_plan *plan = ug_case_settle(&found.c, error);
    if (!plan)
        return false;
    while (!ug_set_put_atomically(&pool->shared->shrinking, found.c.op, true))
        ug_pool_pause(pool);
    for (int symptom = 0; ok && !excused && symptom < UG_SYMPTOMS; symptom++) {
        ug_failure failure = ug_outcome_primary_failure(&found.outcome, symptom, plan->graph);
        failure.ports = ug_shared_unexplained(pool->shared, &found.c, plan->graph, &failure, false);
        if (UG_ANY_IN(failure.ports))
            ok = deal_with(triage, slot, &found, &put_off, failure, &excused, error);
    }
    if (!counted && !excused) {
        ug_tally_count(&pool->tally, &found.c, &found.outcome);
        ug_quota_note(&pool->shared->quota, &found.c, &found.outcome);
    }
    ug_pool_dismiss(pool, ug_pool_spare(pool, slot)); /* it may hold a device's memory */
    ug_set_put_atomically(&pool->shared->shrinking, found.c.op, false);
    return ok;
}

json_t *ug_triage_findings(const ug_triage *triage)
{
    const ug_shared *shared = triage->pool->shared;
    ug_sighting sightings[UG_MAX_KNOWN];
    int count = 0;
    for (int i = 0; i < shared->n_known; i++) {
        ug_filed *record = triage->files.records[i];
        json_object_set_new(record->json, "cases", json_integer(shared->hits[i]));
        if (record->similar)
            json_object_set_new(record->json, "similar", json_integer(record->similar));
        if (UG_ANY_IN(shared->known[i].failure.ports))
            sightings[count++] =
                (ug_sighting){&shared->known[i], &record->shrunk, &record->hints, record->json};
    }
    if (triage->whole)
        return ug_group_by_cause(sightings, count);
    json_t *findings = json_array();
    for (int i = 0; i < count; i++)
        json_array_append(findings, sightings[i].json);
    return findings;
}

void ug_triage_free(ug_triage *triage)
{
    ug_files_free(&triage->files);
}

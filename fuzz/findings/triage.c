/* From a failing case to a finding. */
#include "fuzz/findings/triage.h"

#include "base/process.h"
#include "base/random.h"
#include "fuzz/case/case_json.h"
#include "fuzz/case/corpus.h"
#include "fuzz/findings/finding.h"
#include "fuzz/findings/probe.h"
#include "fuzz/report/report.h"

#include <stdlib.h>

/* Budgets, in small trials. */
static const double to_confirm = 200, to_shrink = 400, to_learn = 250, to_simplify = 80;

enum {
    STEADY_RUNS = 4,
    FLAKY_ATTEMPTS = 8,
    MOST_STALLS = 2,   /* of one op, that are put down to the machine */
    MOST_FOR_AN_OP = 8 /* past that many, its further failures are not told apart */
};

/* A failure on its way to being a finding. */
typedef struct inquiry {
    ug_prober prober;
    int slot;                 /* of the worker that found it */
    ug_case shrunk, smallest; /* with recipes, and with values for people */
    ug_known known;
    json_t *changes;
    bool flaky;
    bool needs_past;    /* it fails in its worker, and in no order in a new process */
    bool confirmed;     /* it failed again, and so could be shrunk */
    ug_outcome outcome; /* the last that showed it */
} inquiry;

/* Whether it fails again. If not at once, it is flaky, and each probe gets more attempts. */
static ug_answer confirm(inquiry *q)
{
    ug_prober *prober = &q->prober;
    prober->budget = to_confirm;
    ug_answer answer = ug_probe(prober, &q->shrunk);
    /* A race that is taken for a steady fault gets a predicate of accidents. */
    bool cheap = prober->failure.symptom > UG_HANG && q->shrunk.repeats == 1;
    for (int run = 1; cheap && run < STEADY_RUNS && answer == UG_FAILS; run++)
        answer = ug_probe(prober, &q->shrunk) == UG_PASSES ? UG_PASSES : UG_FAILS;
    if (answer == UG_PASSES) {
        q->flaky = true;
        prober->attempts = FLAKY_ATTEMPTS;
        answer = ug_probe(prober, &q->shrunk);
    }
    return answer;
}

/* Most of a failing probe against a reference goes to making sure, which only the last needs. */
static void shrink_in_haste(inquiry *q)
{
    ug_prober *prober = &q->prober;
    ug_case original = q->shrunk;
    ug_failure failure = prober->failure;
    prober->hasty = true;
    prober->budget = to_shrink;
    ug_shrink(prober, &q->shrunk);
    ug_prober patient = *prober;
    patient.hasty = false;
    patient.budget = 1;
    patient.deadline = 0;
    if (ug_probe(&patient, &q->shrunk) == UG_FAILS)
        return;
    q->shrunk = original;
    prober->failure = failure;
    prober->hasty = false;
    prober->budget = to_shrink;
    ug_shrink(prober, &q->shrunk);
}

static void reduce(inquiry *q)
{
    ug_prober *prober = &q->prober;
    ug_case original = q->shrunk;
    /* A hang is probed with less patience, and what that gives is then checked with all of it. */
    bool hang = prober->failure.symptom == UG_HANG;
    if (hang && !prober->pool->options.target.python)
        prober->timeout = prober->pool->shared->timeout / 10;
    prober->budget = to_shrink;
    if (ug_op_graph(original.op)->outline && prober->failure.symptom >= UG_WRONG_VALUES)
        shrink_in_haste(q);
    else
        ug_shrink(prober, &q->shrunk);
    if (prober->timeout > 0) {
        ug_prober patient = *prober;
        patient.timeout = 0;
        patient.budget = 1;
        if (ug_probe(&patient, &q->shrunk) != UG_FAILS) {
            q->shrunk = original;
            prober->timeout = 0;
        }
    }
    prober->budget = to_learn;
    ug_learn_predicate(prober, &q->shrunk, &q->known.predicate, q->changes);
    prober->hasty = false;
    q->known.failure = prober->failure;
}

/* The same fault tends to get the same name in every run, so that its folder is reused. */
static void name_finding(const ug_triage *triage, const ug_known *known, char *id, size_t size)
{
    const char *target = triage->pool->options.target.name;
    const ug_graph *graph = ug_op_graph(known->op);
    const ug_predicate *p = &known->predicate;
    uint64_t hash = ug_hash_bytes(known->failure.symptom, target, strlen(target));
    hash = ug_hash_add(ug_hash_add(hash, known->failure.cause), UG_FIRST(known->failure.ports));
    for (int i = 0; i < graph->n_options; i++)
        hash = ug_hash_add(hash, p->options[i] & 1);
    for (int i = 0; i < ug_graph_ports(graph); i++)
        hash = ug_hash_add(hash, p->layouts[i] & 1);
    for (bool taken = true; taken; hash = ug_mix64(hash + 1)) {
        ug_format(id, size, "%s-%04x", ug_op_at(known->op)->name, (unsigned)(hash & 0xFFFF));
        taken = false;
        for (int i = 0; i < triage->pool->shared->n_known; i++)
            taken |= strcmp(ug_json_string_at(triage->records[i]->json, "id"), id) == 0;
    }
}

/* Runs the case once more for its evidence; without it, the last outcome that showed it serves. */
static json_t *describe(inquiry *q, const ug_case *c)
{
    ug_prober *prober = &q->prober;
    ug_pool *pool = prober->pool;
    json_t *evidence = NULL;
    bool worth_running = prober->failure.symptom > UG_HANG && !prober->broken;
    for (int attempt = 0; worth_running && attempt < prober->attempts; attempt++) {
        ug_attempt how = {.fresh = prober->fresh, .about = &prober->failure, .evidence = &evidence};
        if (!ug_pool_try(pool, prober->slot, c, how, &prober->error))
            break;
        if (UG_ANY_IN(ug_outcome_shows(&pool->message.outcome, &prober->failure))) {
            q->outcome = pool->message.outcome;
            break;
        }
        json_decref(evidence);
        evidence = NULL;
    }
    json_t *json = ug_finding_describe(c, &prober->failure, &q->outcome, evidence);
    json_object_update_new(json, json_pack("{sO sb sO}", "changes", q->changes, "flaky", q->flaky,
                                           "environment", pool->environment));
    if (q->needs_past)
        json_object_set_new(json, "order", json_string("unknown"));
    ug_finding_set_predicate(json, &q->known);
    return json;
}

static bool save(const ug_triage *triage, int index, ug_error *error)
{
    json_t *json = triage->records[index]->json;
    ug_path path = ug_path_of("%s/finding.json", ug_json_string_at(json, "folder"));
    ug_finding_set_predicate(json, &triage->pool->shared->known[index]);
    if (json_is_false(json_object_get(json, "shrunk")))
        json_object_del(json, "fails_when"); /* nothing was learnt about that */
    return ug_json_save(path.text, json, error);
}

/* Whether one of the op's examples fails so too; null if it has none, or one did not run. */
static json_t *shows_on_example(const inquiry *q)
{
    const ug_outline *outline = ug_op_graph(q->shrunk.op)->outline;
    bool known = outline && outline->n_examples;
    for (int example = 1; outline && example <= outline->n_examples; example++) {
        ug_prober prober = q->prober;
        prober.deadline = 0;
        prober.budget = 1;
        ug_case c;
        ug_case_of_example(&c, q->shrunk.op, example);
        ug_answer answer = ug_probe(&prober, &c);
        /* What is wrong in one case only loses digits, or overflows, in another. */
        for (int symptom = UG_WRONG_VALUES; answer == UG_PASSES && symptom < UG_SYMPTOMS; symptom++)
            if (prober.failure.symptom >= UG_UNWRITTEN &&
                UG_MEET(ug_outcome_ports(&prober.pool->message.outcome, symptom),
                        prober.failure.ports))
                answer = UG_FAILS;
        if (answer == UG_FAILS)
            return json_true();
        known &= answer == UG_PASSES;
    }
    return known ? json_false() : NULL;
}

static bool holds_on_an_example(const ug_known *known)
{
    const ug_outline *outline = ug_op_graph(known->op)->outline;
    for (int example = 1; outline && example <= outline->n_examples; example++) {
        ug_case c;
        ug_case_of_example(&c, known->op, example);
        const ug_plan *plan = ug_case_settle(&c, UG_UNREAD);
        if (plan && ug_predicate_holds(&known->predicate, &c, plan->graph))
            return true;
    }
    return false;
}

/* Makes the inquiry's case the one that stands for a finding. */
static void present(ug_triage *triage, inquiry *q, ug_triaged *record)
{
    ug_pool *pool = triage->pool;
    char id[UG_OP_NAME_SIZE + 8];
    if (record->json)
        UG_FORMAT(id, "%s", ug_json_string_at(record->json, "id"));
    else
        name_finding(triage, &q->known, id, sizeof id);
    ug_path folder = ug_path_of("%s/%s", triage->folder, id);

    q->smallest = q->shrunk;
    q->prober.budget = q->prober.failure.symptom <= UG_HANG || q->prober.fresh ? 0 : to_simplify;
    ug_shrink_values(&q->prober, &q->smallest);
    q->prober.failure = q->known.failure;
    json_t *json = describe(q, &q->smallest);
    json_object_update_new(json, json_pack("{sb ss so so}", "shrunk", q->confirmed, "id", id,
                                           "folder", ug_json_text(folder.text), "target",
                                           ug_json_text(pool->options.target.argument.text)));
    json_object_update_new(json, json_pack("{so*}", "on_example", shows_on_example(q)));
    if (!pool->shared->search.runs)
        json_object_set_new(json, "seconds", ug_json_figure(ug_now() - pool->shared->started));
    ug_tally_note(&pool->tally, &q->smallest, &q->outcome);
    ug_finding_add_reproducer(json, pool, q->slot, folder.text, &q->smallest, &q->outcome);
    json_decref(record->json);
    record->json = json;
    record->shrunk = q->shrunk;
}

static bool is_better_example(const inquiry *q, const ug_known *known, const ug_case *c)
{
    if (q->known.failure.symptom != known->failure.symptom)
        return q->known.failure.symptom < known->failure.symptom;
    return ug_case_elements(&q->shrunk, ug_case_plan(&q->shrunk)->graph) <
           ug_case_elements(c, ug_case_plan(c)->graph);
}

static int find_alike(const ug_triage *triage, const inquiry *q)
{
    const ug_shared *shared = triage->pool->shared;
    for (int i = 0; i < shared->n_known; i++)
        if (ug_known_alike(&shared->known[i], &triage->records[i]->shrunk, &q->known, &q->shrunk))
            return i;
    return -1;
}

static void widen(ug_known *known, const ug_known *other)
{
    known->also |= other->also | UG_BIT(known->failure.symptom) | UG_BIT(other->failure.symptom);
    known->failure.ports = ug_set_or(known->failure.ports, other->failure.ports);
    ug_predicate_unite(&known->predicate, &other->predicate);
}

/* A finding that has been widened may now take in others. Those keep their places, with no ports.
 */
static void absorb_others(ug_triage *triage, int index)
{
    ug_shared *shared = triage->pool->shared;
    ug_known *known = &shared->known[index];
    for (int i = 0; i < shared->n_known; i++) {
        ug_known *other = &shared->known[i];
        const ug_case *c = &triage->records[i]->shrunk;
        if (i == index || other->failure.symptom != known->failure.symptom ||
            !ug_known_alike(known, &triage->records[index]->shrunk, other, c) ||
            !ug_predicate_holds(&known->predicate, c, ug_case_plan(c)->graph))
            continue;
        widen(known, other);
        other->failure.ports = UG_NONE;
        shared->hits[index] += shared->hits[i];
    }
}

static bool file(ug_triage *triage, inquiry *q, bool catch_all, ug_error *error)
{
    ug_shared *shared = triage->pool->shared;
    int index = catch_all ? -1 : find_alike(triage, q);
    if (index >= 0) {
        ug_known merged = shared->known[index];
        widen(&merged, &q->known);
        if (is_better_example(q, &merged, &triage->records[index]->shrunk)) {
            present(triage, q, triage->records[index]);
            merged.failure.symptom = q->known.failure.symptom;
        }
        shared->known[index] = merged;
        absorb_others(triage, index);
    } else {
        if (shared->n_known + shared->jobs > UG_MAX_KNOWN)
            return ug_fail(error, UG_CANNOT_RUN, "stopped at %d findings", (int)shared->n_known);
        ug_triaged *record = calloc(1, sizeof *record);
        if (!record)
            return ug_fail_memory(error);
        present(triage, q, record); /* during which other ops may get findings */
        index = shared->n_known;
        triage->records[index] = record;
        shared->known[index] = q->known;
        shared->n_known++;
    }
    shared->hits[index]++;
    if (json_is_false(json_object_get(triage->records[index]->json, "on_example")) &&
        holds_on_an_example(&shared->known[index]))
        shared->known[index].predicate.traits |= UG_BIT(UG_ONLY_SOME);
    return save(triage, index, error) && ug_corpus_add(triage->corpus, &q->shrunk, error);
}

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

/* A precision setting has one finding, whichever ops show it. */
static bool add_op_to_setting(ug_triage *triage, int index, const ug_pending *found,
                              ug_error *error)
{
    ug_shared *shared = triage->pool->shared;
    ug_set_put(&shared->known[index].ops, found->c.op, true);
    shared->hits[index]++;
    ug_finding_blame_setting(triage->records[index]->json, &found->outcome, found->c.op);
    return save(triage, index, error) && ug_corpus_add(triage->corpus, &found->c, error);
}

/* A steady failure may still be one of stale state. That is asked once for each kind of failure. */
static bool may_need_order(const ug_pool *pool, const inquiry *q, ug_answer again)
{
    if (q->known.failure.symptom <= UG_HANG || q->shrunk.repeats > 1 || again == UG_UNKNOWN)
        return false;
    if (again == UG_PASSES || ug_order_leaves_state(q->shrunk.order))
        return true;
    return !q->flaky && find_lookalike(pool->shared, &q->known) < 0;
}

/* Whether the order of calls is what makes it fail. The inquiry then goes on in new processes. */
static bool blame_order(ug_triage *triage, inquiry *q)
{
    ug_prober prober = {triage->pool, ug_pool_spare(triage->pool, q->slot), q->known.failure, .attempts = 1, .budget = to_shrink, .deadline = triage->deadline, .fresh = true};
    ug_case c = q->shrunk;
    ug_answer answer = ug_find_order(&prober, &c);
    q->needs_past = answer == UG_PASSES && q->confirmed && !q->flaky;
    if (answer != UG_FAILS || !ug_order_leaves_state(c.order))
        return false;
    q->prober = prober;
    q->shrunk = c;
    q->flaky = false;
    q->confirmed = true;
    ug_predicate_everywhere(&q->known.predicate);
    q->known.predicate.order = c.order;
    return true;
}

/* Most faults that show in a sequence of calls show in its last alone. */
static void drop_needless_order(inquiry *q)
{
    ug_case alone = q->shrunk;
    alone.order = UG_ALONE;
    q->prober.budget = 1;
    if (ug_order_is_history(q->shrunk.order) && ug_probe(&q->prober, &alone) == UG_FAILS)
        q->shrunk = alone;
}

static bool inquire(ug_triage *triage, int slot, const ug_pending *found, ug_failure failure,
                    ug_error *error)
{
    ug_pool *pool = triage->pool;
    int setting = find_setting(pool->shared, &failure);
    if (setting >= 0)
        return add_op_to_setting(triage, setting, found, error);
    inquiry q = {.prober = {pool, slot, failure, .attempts = 1, .deadline = triage->deadline},
                 .slot = slot,
                 .shrunk = found->c,
                 .known = {.op = found->c.op, .failure = failure},
                 .outcome = found->outcome};
    drop_needless_order(&q);
    ug_answer again = confirm(&q);
    if (again == UG_PASSES && failure.symptom == UG_HANG &&
        ++triage->stalls_of[found->c.op] <= MOST_STALLS) {
        triage->stalls++; /* the machine's, as far as anyone can tell */
        return true;
    }
    q.confirmed = again == UG_FAILS;
    q.known.stray = again == UG_PASSES && failure.symptom <= UG_HANG;
    int lookalike =
        q.known.stray || again == UG_UNKNOWN ? find_lookalike(pool->shared, &q.known) : -1;
    if (lookalike >= 0) {
        /* The next run begins with the case, and has the time to tell whether it is new. */
        pool->shared->hits[lookalike]++;
        return ug_corpus_add(triage->corpus, &found->c, error);
    }
    q.changes = json_array();
    bool ordered = may_need_order(pool, &q, again) && blame_order(triage, &q);
    if (q.confirmed && !ordered)
        reduce(&q);
    /* What cannot be told apart, or made to happen again, covers all failures of its kind. */
    bool catch_all = !ordered && (again == UG_PASSES || has_too_many(pool->shared, found->c.op));
    if (!q.confirmed)
        ug_predicate_around(&q.known.predicate, &q.shrunk, ug_case_plan(&q.shrunk)->graph);
    if (q.known.stray || (catch_all && failure.symptom > UG_HANG))
        ug_predicate_everywhere(&q.known.predicate);

    bool ok = file(triage, &q, catch_all, error);
    json_decref(q.changes);
    if (ok && q.prober.broken && !ug_pool_interrupted(pool)) {
        *error = q.prober.error;
        return false;
    }
    return ok;
}

bool ug_triage_failure(ug_triage *triage, int slot, ug_error *error)
{
    ug_pool *pool = triage->pool;
    ug_pending found;
    ug_case_copy(&found.c, &pool->message.c);
    ug_outcome_copy(&found.outcome, &pool->message.outcome);
    bool made_up = pool->message.made_up;
    const ug_plan *plan = ug_case_settle(&found.c, error);
    if (!plan)
        return false;
    const ug_graph *graph = plan->graph;
    int stalls = triage->stalls_of[found.c.op];
    bool ok = true;
    while (!ug_set_put_atomically(&pool->shared->shrinking, found.c.op, true))
        ug_pool_pause(pool);
    for (int symptom = 0; ok && symptom < UG_SYMPTOMS; symptom++) {
        ug_failure failure = ug_outcome_primary_failure(&found.outcome, symptom, graph);
        failure.ports = ug_shared_unexplained(pool->shared, &found.c, graph, &failure, false);
        if (UG_ANY_IN(failure.ports))
            ok = inquire(triage, slot, &found, failure, error);
    }
    ug_pool_dismiss(pool, ug_pool_spare(pool, slot)); /* it may hold a device's memory */
    ug_set_put_atomically(&pool->shared->shrinking, found.c.op, false);
    if (made_up && (triage->stalls_of[found.c.op] == stalls || stalls >= MOST_STALLS))
        ug_tally_count(&pool->tally, &found.c, &found.outcome);
    return ok;
}

json_t *ug_triage_findings(const ug_triage *triage)
{
    const ug_shared *shared = triage->pool->shared;
    json_t *findings = json_array();
    for (int i = 0; i < shared->n_known; i++) {
        if (!UG_ANY_IN(shared->known[i].failure.ports))
            continue;
        json_object_set_new(triage->records[i]->json, "cases", json_integer(shared->hits[i]));
        json_array_append(findings, triage->records[i]->json);
    }
    return findings;
}

void ug_triage_free(ug_triage *triage)
{
    for (int i = 0; i < UG_MAX_KNOWN && triage->records[i]; i++) {
        json_decref(triage->records[i]->json);
        free(triage->records[i]);
    }
}

static void describe_pass(json_t *json, const ug_case *c, const ug_outcome *outcome,
                          bool failed_before)
{
    ug_tier tier = UG_FUSED;
    ug_text blind = {0};
    UG_EACH_IN (r, outcome->judged) {
        const ug_verdict *verdict = &outcome->results[r].verdict;
        if (ug_verdict_awards(verdict, UG_EAGER))
            tier = UG_MAX(tier, UG_MAX(verdict->tier, verdict->finest));
        else if (!failed_before)
            ug_text_join(&blind, ", ", "%s", ug_op_graph(c->op)->results[r].name);
        else
            tier = UG_MAX(tier, verdict->tier);
    }
    json_object_update_new(json, json_pack("{sn sn s[] ss?}", "kind", "tensor", "tensors", "tier",
                                           blind.length ? NULL : ug_tier_names[tier]));
    if (blind.length)
        ug_result_leave_unchecked(json, "the case is not sharp enough to judge %s",
                                  ug_text_get(&blind));
    ug_text_free(&blind);
}

json_t *ug_triage_explain(ug_pool *pool, ug_case *c, bool failed_before, ug_error *error)
{
    const ug_outcome *outcome = &pool->message.outcome;
    ug_failure any = {UG_LOSSY_VALUES, ug_set_below(c->n_tensors), 0};
    json_t *evidence = NULL;
    c->gradients = ug_set_and(c->gradients, pool->caps.ops[c->op].gradients);
    if (!ug_case_settle(c, error) || !ug_case_check_memory(c, pool->shared->memory_limit, error) ||
        !ug_pool_try(pool, 0, c, (ug_attempt){.about = &any, .evidence = &evidence}, error))
        return NULL;
    if (outcome->declined) {
        ug_error_set(error, UG_CANNOT_RUN, "the case did not run: %s", outcome->reason);
        return NULL;
    }
    if (!ug_outcome_failed(outcome)) {
        json_t *json = ug_finding_describe(c, &any, outcome, evidence);
        describe_pass(json, c, outcome, failed_before);
        json_object_set(json, "environment", pool->environment);
        return json;
    }
    json_decref(evidence);
    ug_failure failure = ug_outcome_gravest(outcome);
    inquiry q = {.prober = {pool, 0, failure, .attempts = 1, .budget = to_learn},
                 .known = {.op = c->op, .failure = failure},
                 .outcome = *outcome,
                 .changes = json_array()};

    q.prober.fresh = ug_order_is_history(c->order);
    if (!UG_ANY_IN(c->filed) && !q.prober.fresh)
        ug_learn_predicate(&q.prober, c, &q.known.predicate, q.changes);
    json_t *json = describe(&q, c);
    /* The case was not shrunk, so its predicate would claim that everything about it matters. */
    json_object_del(json, "predicate");
    json_object_del(json, "fails_when");
    json_decref(q.changes);
    return json;
}

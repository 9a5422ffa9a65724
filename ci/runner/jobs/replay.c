/* Replays one op: the cases of its known findings, its pinned cases, those of a dashboard's open
 * findings, and its corpus. A failure that the ledger accounts for is reported as it is, and only a
 * new one is shrunk. */
#include "ci/runner/jobs/replaying.h"

#include "base/process.h"
#include "ci/gate/damage.h"
#include "ci/gate/measures.h"
#include "ci/runner/jobs/patience.h"
#include "ci/runner/jobs/recheck.h"
#include "fuzz/case/case_json.h"
#include "fuzz/findings/finding.h"
#include "fuzz/report/report.h"

static const json_t *entry_of(const ug_replaying *r, ug_dtype dtype)
{
    return ug_json_at(r->job, "pins", ug_dtypes[dtype].name);
}

static bool is_excused(const json_t *entry, const char *id, const char *output)
{
    const json_t *names = ug_json_at(entry, "failing", id);
    return ug_json_lists(names, output) || ug_json_lists(names, UG_WHOLE_CALL);
}

/* Whether a pinned case is wrong in a way that was not accepted. */
static bool is_surprise(const json_t *entry, const char *id, const json_t *trial)
{
    UG_EACH_MEMBER (name, tier, json_object_get(trial, "tiers"))
        if (ug_same_text(json_string_value(tier), ug_tier_names[UG_WRONG]) &&
            !is_excused(entry, id, name))
            return ug_json_lists(json_object_get(entry, "cases"), id);
    return false;
}

static void carry(ug_replaying *r, const json_t *waiver, const ug_case *c,
                  const ug_outcome *outcome, ug_failure failure)
{
    const char *id = ug_json_string_at(waiver, "id");
    if (!*id || json_object_get(r->carried, id))
        return;
    json_t *finding = ug_finding_describe(c, &failure, outcome, NULL);
    json_object_update_new(finding, ug_json_pick(waiver, "id predicate fails_when flaky"));
    json_object_set_new(finding, "carried", json_true());
    json_object_set_new(r->carried, id, finding);
}

/* Gives the ports that no waiver accounts for. A waiver accounts for its own case; and, if that was
 * accepted as failing, for a pinned case that fails as it does. */
static ug_set apply_waivers(ug_replaying *r, const ug_case *c, const ug_outcome *outcome,
                            ug_failure failure, const char *id, json_t *trial)
{
    const ug_graph *graph = ug_case_plan(c)->graph;
    bool accepted = id && ug_json_at(entry_of(r, c->dtype), "failing", id);
    ug_set rest = failure.ports;
    UG_EACH_ITEM (waiver, json_object_get(r->job, "waivers")) {
        ug_known known;
        if (!ug_known_from_json(waiver, &known, UG_UNREAD))
            continue;
        ug_failure part = failure;
        part.ports = ug_known_explains(&known, c, graph, &failure);
        bool own = id && ug_json_is(waiver, "case", id), inside = UG_ANY_IN(part.ports) || own;
        ug_predicate_everywhere(&known.predicate);
        if (own || accepted)
            part.ports = ug_known_explains(&known, c, graph, &failure);
        rest = ug_set_minus(rest, part.ports);
        if (UG_ANY_IN(part.ports) && inside)
            carry(r, waiver, c, outcome, part);
        if (UG_ANY_IN(part.ports) && trial && json_object_get(waiver, "id") &&
            (failure.symptom < UG_LOSSY_VALUES || !json_object_get(trial, "known")))
            json_object_set(trial, "known", json_object_get(waiver, "id"));
    }
    return rest;
}

static bool shrink(ug_replaying *r, const ug_case *c, const ug_outcome *outcome, bool heed_waivers,
                   ug_error *error)
{
    ug_shared *shared = r->pool->shared;
    const json_t *seconds = json_object_get(r->job, "shrink_seconds");
    if (seconds && r->triage.deadline == 0)
        r->triage.deadline = ug_now() + json_number_value(seconds);
    ug_case_copy(&r->pool->message.c, c);
    ug_outcome_copy(&r->pool->message.outcome, outcome);
    r->pool->message.made_up = false;
    int n_waived = shared->n_waived;
    shared->n_waived = heed_waivers ? n_waived : 0;
    ug_patience_begin(seconds ? UG_MAX(r->triage.deadline - ug_now(), 0) + UG_PATIENCE : 0);
    bool ok = ug_triage_failure(&r->triage, 0, error);
    ug_patience_end(r->pool);
    shared->n_waived = n_waived;
    return ok;
}

static void note_surprise(ug_replaying *r, const char *id, const ug_failure *failure)
{
    json_object_set_new(r->surprises, id,
                        json_stringn_nocheck((const char *)failure, sizeof *failure));
}

bool ug_replaying_judge(ug_replaying *r, const ug_case *c, const char *id, json_t *trial,
                        ug_error *error)
{
    ug_outcome outcome;
    ug_outcome_copy(&outcome, &r->pool->message.outcome);
    ug_tally_count(&r->pool->tally, c, &outcome);
    /* By the case as it ran: without a gradient that it asked for, it is another. */
    ug_case_id ran = ug_rechecks_id(r->rechecks, c);
    if (ug_rechecks_await(r->rechecks, ran.text)) {
        json_auto_t *seen = ug_trial_to_json(c, &outcome);
        ug_rechecks_note(r->rechecks, ran.text, seen);
    }
    bool given_up = outcome.declined && r->pool->message.made_up;
    if (!id && !given_up && ug_sampler_takes(&r->pool->shared->sampler, c, &outcome))
        ug_job_keep_sample(r->report, c, &outcome, false);
    if (outcome.declined || !ug_outcome_failed(&outcome))
        return true;
    /* That a known fault reaches a case which it used to spare is news, and gets a reproducer. */
    bool surprise = id && is_surprise(entry_of(r, c->dtype), id, trial), unexplained = false;
    for (int symptom = UG_SYMPTOMS - 1; symptom >= 0; symptom--) {
        ug_failure failure = ug_outcome_primary_failure(&outcome, symptom, ug_op_graph(r->op));
        if (!UG_ANY_IN(failure.ports))
            continue;
        unexplained |= UG_ANY_IN(apply_waivers(r, c, &outcome, failure, id, trial));
        if (surprise && symptom < UG_LOSSY_VALUES)
            note_surprise(r, id, &failure);
    }
    if (unexplained && !id)
        ug_job_keep_sample(r->report, c, &outcome, false);
    return !(surprise || unexplained) || shrink(r, c, &outcome, !surprise, error);
}

static const ug_known *find_fatal(const ug_known *known, int count, const ug_case *c)
{
    for (int i = 0; i < count; i++)
        if (known[i].failure.symptom <= UG_HANG && !known[i].stray &&
            ug_predicate_covers(&known[i].predicate, c, ug_case_plan(c)->graph))
            return &known[i];
    return NULL;
}

/* Counts a case as avoided, and leaves in the message the outcome that it is taken to have. */
static const ug_outcome *presume(ug_replaying *r, const ug_case *c, ug_symptom symptom)
{
    ug_outcome *outcome = &r->pool->message.outcome;
    ug_tally_cell(&r->pool->tally, c->op, c->dtype)->avoided++;
    ug_outcome_clear(outcome);
    ug_outcome_add(outcome, symptom, 0, "it was not run");
    return outcome;
}

/* Whether it was accepted as crashing or hanging, by a known finding that has just shown again. */
static bool is_known_fatal(const ug_replaying *r, const ug_case *c, const char *id, ug_known *known)
{
    UG_EACH_MEMBER (key, finding, r->carried)
        if (!ug_json_flag_at(finding, "flaky") && ug_known_from_json(finding, known, UG_UNREAD) &&
            find_fatal(known, 1, c))
            return is_excused(entry_of(r, c->dtype), id, UG_WHOLE_CALL);
    return false;
}

/* A crash costs a new worker and a hang its time-out, so one that has just been seen is not brought
 * about again and again: a case inside its predicate is taken to fail. */
static json_t *presume_fatal(ug_replaying *r, const ug_case *c, const char *id)
{
    ug_known waived;
    const ug_known *known = find_fatal(r->pool->shared->known, r->pool->shared->n_known, c);
    if (!known && !is_known_fatal(r, c, id, &waived))
        return NULL;
    ug_failure failure = (known ? known : &waived)->failure;
    json_t *trial = ug_trial_to_json(c, presume(r, c, failure.symptom));
    json_object_set_new(trial, "avoided", json_true());
    if (is_surprise(entry_of(r, c->dtype), id, trial))
        note_surprise(r, id, &failure);
    return trial;
}

/* `own` if it is a known finding's case, which always runs. */
static bool replay_stored(ug_replaying *r, ug_dtype dtype, const char *id, bool own,
                          ug_error *error)
{
    json_t *pin = ug_json_at(r->job, "cases", id), *trial;
    if (json_object_get(r->trials[dtype], id) || !ug_json_is(pin, "dtype", ug_dtypes[dtype].name))
        return true;
    json_object_set(r->cases, id, pin);
    ug_case c;
    ug_error why;
    if (!ug_case_from_json(pin, &c, &why)) {
        ug_error_place(&why, "the case no longer fits the op");
        return json_object_set_new(r->trials[dtype], id, ug_trial_declined(why.message)) == 0;
    }
    if (!own && (trial = presume_fatal(r, &c, id)))
        return json_object_set_new(r->trials[dtype], id, trial) == 0;
    if (!ug_job_try(r->pool, &c, (ug_attempt){.repeat = true}, 0, error))
        return false;
    trial = ug_trial_to_json(&c, &r->pool->message.outcome);
    json_object_set_new(r->trials[dtype], id, trial);
    return ug_replaying_judge(r, &c, id, trial, error);
}

static bool replay_dtype(ug_replaying *r, ug_dtype dtype, ug_error *error)
{
    UG_EACH_ITEM (waiver, json_object_get(r->job, "waivers"))
        if (!replay_stored(r, dtype, ug_json_string_at(waiver, "case"), true, error))
            return false;
    bool held = false;
    UG_EACH_ITEM (id, json_object_get(entry_of(r, dtype), "cases")) {
        if (!replay_stored(r, dtype, json_string_value(id), false, error))
            return false;
        held |= ug_json_at(r->trials[dtype], json_string_value(id), "tiers") != NULL;
    }
    return held || ug_replaying_choose_pins(r, dtype, error);
}

/* As cases of the corpus are, but with no limit on their number, and whatever the ledger waives. */
static bool replay_open_cases(ug_replaying *r, ug_error *error)
{
    const ug_shared *shared = r->pool->shared;
    UG_EACH_ITEM (json, json_object_get(r->job, "open_cases")) {
        ug_case c;
        if (json_object_get(json, "file") || json_object_get(json, "definition") ||
            !ug_case_from_json(json, &c, UG_UNREAD) || c.repeats > 1 ||
            !UG_HAS(ug_json_integer_at(r->job, "dtypes"), c.dtype) ||
            !ug_rechecks_await(r->rechecks, ug_rechecks_id(r->rechecks, &c).text) ||
            !ug_capabilities_covers(&r->pool->caps, &c, NULL, 0) ||
            find_fatal(shared->known, shared->n_known, &c))
            continue;
        if (!ug_job_try(r->pool, &c, (ug_attempt){0}, UG_PATIENCE, error) ||
            !ug_replaying_judge(r, &c, NULL, NULL, error))
            return false;
    }
    return true;
}

/* A case that someone named always runs, however long it compiles, and is always told of. */
static bool replay_named_case(ug_replaying *r, ug_case *c, const char *name, ug_error *error)
{
    if (!ug_job_try(r->pool, c, (ug_attempt){0}, 0, error))
        return false;
    const ug_outcome *outcome = &r->pool->message.outcome;
    if (*name && (outcome->declined || ug_outcome_failed(outcome)))
        json_object_set_new(ug_job_keep_sample(r->report, c, outcome, false), "file",
                            ug_json_text(name));
    return ug_replaying_judge(r, c, NULL, NULL, error);
}

static bool replay_corpus_case(ug_case *c, const char *name, void *context, ug_error *error)
{
    ug_replaying *r = context;
    ug_shared *shared = r->pool->shared;
    if (name)
        return replay_named_case(r, c, name, error);
    if (!ug_capabilities_covers(&r->pool->caps, c, NULL, 0))
        return true;
    const ug_known *fatal = find_fatal(shared->known, shared->n_known, c);
    if (fatal || (fatal = find_fatal(shared->waived, shared->n_waived, c))) {
        const ug_outcome *outcome = presume(r, c, fatal->failure.symptom);
        if (ug_sampler_takes(&shared->sampler, c, outcome))
            ug_job_keep_sample(r->report, c, outcome, true);
        return true;
    }
    return ug_job_try(r->pool, c, (ug_attempt){0}, UG_PATIENCE, error) &&
           ug_replaying_judge(r, c, NULL, NULL, error);
}

static ug_names names_of(ug_region *region, const ug_graph *graph, ug_set tensors)
{
    ug_names names = {0};
    UG_EACH_IN (i, tensors)
        UG_APPEND(region, names, graph->tensors[i].name);
    return names;
}

static json_t *describe_capabilities(const ug_op_capabilities *caps, int op)
{
    const ug_graph *graph = ug_op_graph(op);
    /* The rest of an outline's definition follows the machine, and PyTorch's release. */
    const json_t *definition = graph->outline
                                   ? json_object_get(ug_op_at(op)->definition, "reference")
                                   : ug_op_at(op)->definition;
    ug_auto_region region = {0};
    ug_offers c = {
        .known = true,
        .gradients = names_of(&region, graph, ug_set_and(caps->gradients, graph->differentiable)),
        .clobbers = names_of(&region, graph, caps->clobbers),
        .reference = definition
                         ? ug_region_format(&region, "%.16s", ug_json_digest(definition).text)
                         : NULL};
    UG_EACH_BIT (i, caps->options)
        UG_APPEND(&region, c.options, graph->options[i].name);
    for (int i = 0; i < ug_graph_ports(graph); i++)
        c.strided |= ug_capabilities_layouts(caps, op, i) != UG_BIT(UG_CONTIGUOUS);
    return ug_offers_to_json(&c);
}

/* Tells each finding which pinned cases it accounts for. One that lies outside every predicate goes
 * to a finding that looks like it. */
static void credit_surprises(ug_replaying *r)
{
    const ug_shared *shared = r->pool->shared;
    UG_EACH_MEMBER (id, how, r->surprises) {
        ug_failure failure;
        memcpy(&failure, json_string_value(how), sizeof failure);
        ug_case c;
        if (!ug_case_from_json(json_object_get(r->cases, id), &c, UG_UNREAD))
            continue;
        int best = -1;
        for (int i = shared->n_known - 1; i >= 0; i--) {
            const ug_failure *known = &shared->known[i].failure;
            bool alike = best < 0 && known->symptom < UG_LOSSY_VALUES &&
                         UG_MEET(known->ports, failure.ports);
            if (alike || UG_ANY_IN(ug_known_explains(&shared->known[i], &c, ug_case_plan(&c)->graph,
                                                     &failure)))
                best = i;
        }
        if (best >= 0)
            ug_json_list_once(
                ug_json_member(r->triage.files.records[best]->json, "pinned", JSON_ARRAY), id);
    }
}

static void conclude(ug_replaying *r, json_t *report, int left)
{
    const ug_graph *graph = ug_op_graph(r->op);
    ug_set gradients = ug_set_and(graph->differentiable, r->pool->caps.ops[r->op].gradients);
    json_t *results = json_object_get(report, "results");
    UG_EACH_BIT (dtype, ug_json_integer_at(r->job, "dtypes")) {
        ug_report_add_op(report, r->pool, r->op, dtype, ug_graph_results(graph, gradients));
        json_object_update_new(json_array_get(results, json_array_size(results) - 1),
                               json_pack("{so sO}", "offers",
                                         describe_capabilities(&r->pool->caps.ops[r->op], r->op),
                                         "trials", r->trials[dtype]));
        ug_rechecks_report(r->rechecks, json_array_get(results, json_array_size(results) - 1));
    }
    ug_report_add_oracles(report, r->pool);
    credit_surprises(r);
    json_t *findings = ug_triage_findings(&r->triage);
    UG_EACH_MEMBER (id, finding, r->carried)
        json_array_append(findings, finding);
    json_object_update_new(report, json_pack("{so si}", "findings", findings, "corpus_left", left));
}

bool ug_job_replay(const json_t *job, ug_pool *pool, int op, json_t *report, ug_error *error)
{
    ug_replaying r = {.job = job,
                      .report = report,
                      .pool = pool,
                      .op = op,
                      .triage = {.pool = pool,
                                 .files = {.folder = ug_json_string_at(job, "findings"),
                                           .corpus = ug_json_string_at(job, "corpus")}},
                      .cases = ug_json_member(report, "cases", JSON_OBJECT),
                      .carried = json_object(),
                      .surprises = json_object(),
                      .rechecks = ug_rechecks_begin(job, op)};
    UG_EACH_BIT (dtype, UG_CASE_DTYPES)
        r.trials[dtype] = json_object();
    /* As against a timed search, whose findings say when they came. */
    pool->shared->search.runs = 1;
    /* The pool may have done another job. */
    for (; pool->shared->n_known; pool->shared->n_known--)
        pool->shared->hits[pool->shared->n_known - 1] = 0;
    memset(&pool->shared->sampler, 0, sizeof pool->shared->sampler);
    ug_job_waive(pool->shared, job);
    bool ok = true;
    int left = 0;
    UG_EACH_BIT (dtype, ug_json_integer_at(job, "dtypes"))
        ok = ok && replay_dtype(&r, dtype, error);
    ok = ok && replay_open_cases(&r, error) &&
         ug_job_walk_corpus(job, op, replay_corpus_case, &r, &left, error);
    conclude(&r, report, left);
    ug_triage_free(&r.triage);
    UG_EACH_BIT (dtype, UG_CASE_DTYPES)
        json_decref(r.trials[dtype]);
    json_decref(r.carried);
    json_decref(r.surprises);
    json_decref(r.rechecks);
    return ok;
}

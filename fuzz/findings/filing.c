/* Names, merges and stores findings. */
#include "fuzz/findings/filing.h"

#include "base/process.h"
#include "base/random.h"
#include "fuzz/case/corpus.h"
#include "fuzz/findings/finding.h"
#include "oracle/graph/outline.h"

#include <stdlib.h>

/* The same fault tends to get the same name in every run, so that its folder is reused. */
static void name_finding(const ug_files *files, const ug_pool *pool, const ug_known *known,
                         char *id, size_t size)
{
    const char *target = pool->options.target.name;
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
        for (int i = 0; i < pool->shared->n_known; i++)
            taken |= strcmp(ug_json_string_at(files->records[i]->json, "id"), id) == 0;
    }
}

static bool save(const ug_filed *record, const ug_known *known, ug_error *error)
{
    json_t *json = record->json;
    const ug_agreement *tested = &record->agreement;
    ug_path path = ug_path_of("%s/finding.json", ug_json_string_at(json, "folder"));
    ug_finding_set_predicate(json, known);
    ug_finding_set_hints(json, &record->hints, ug_op_graph(known->op));
    if (json_is_false(json_object_get(json, "shrunk")))
        json_object_del(json, "fails_when"); /* nothing was learnt about that */
    json_object_del(json, "tested");
    if (tested->inside)
        json_object_set_new(json, "tested",
                            json_pack("{si si si si}", "inside", tested->inside, "failed_inside",
                                      tested->failed_inside, "outside", tested->outside,
                                      "passed_outside", tested->passed_outside));
    return ug_json_save(path.text, json, error);
}

static bool holds_on_an_example(const ug_known *known)
{
    const ug_outline *outline = ug_op_graph(known->op)->outline;
    for (int example = 1; outline && example <= outline->n_examples; example++) {
        ug_case c;
        ug_case_of_example(&c, known->op, example);
        const ug_plan *plan = ug_case_settle(&c, UG_UNREAD);
        if (plan && ug_predicate_holds_exactly(&known->predicate, &c, plan->graph))
            return true;
    }
    return false;
}

/* Makes the inquiry's case the one that stands for a finding. */
static void present(const ug_files *files, ug_inquiry *q, ug_filed *record)
{
    ug_pool *pool = q->prober.pool;
    char id[UG_OP_NAME_SIZE + 8];
    if (record->json)
        UG_FORMAT(id, "%s", ug_json_string_at(record->json, "id"));
    else
        name_finding(files, pool, &q->known, id, sizeof id);
    ug_path folder = ug_path_of("%s/%s", files->folder, id);

    json_t *json = ug_inquiry_conclude(q);
    json_object_update_new(json,
                           json_pack("{ss so so}", "id", id, "folder", ug_json_text(folder.text),
                                     "target", ug_json_text(pool->options.target.argument.text)));
    if (record->json && !json_object_get(record->json, "cut_short") &&
        json_is_true(json_object_get(record->json, "shrunk")))
        json_object_set(json, "seconds", json_object_get(record->json, "seconds"));
    else if (!pool->shared->search.runs)
        json_object_set_new(json, "seconds", ug_json_figure(ug_now() - pool->shared->started));
    ug_tally_note(&pool->tally, &q->smallest, &q->outcome);
    ug_finding_add_reproducer(json, pool, q->slot, folder.text, &q->smallest, &q->outcome);
    json_decref(record->json);
    record->json = json;
    record->shrunk = q->shrunk;
}

static bool is_better_example(const ug_inquiry *q, const ug_known *known, const ug_case *c)
{
    if (q->known.failure.symptom != known->failure.symptom)
        return q->known.failure.symptom < known->failure.symptom;
    return ug_case_elements(&q->shrunk, ug_case_plan(&q->shrunk)->graph) <
           ug_case_elements(c, ug_case_plan(c)->graph);
}

static void widen(ug_known *known, const ug_known *other)
{
    known->also |= other->also | UG_BIT(known->failure.symptom) | UG_BIT(other->failure.symptom);
    known->failure.ports = ug_set_or(known->failure.ports, other->failure.ports);
    ug_predicate_unite(&known->predicate, &other->predicate);
}

/* A finding that has been widened may now take in others. Those keep their places, with no ports.
 */
static void absorb_others(const ug_files *files, ug_shared *shared, int index)
{
    ug_known *known = &shared->known[index];
    for (int i = 0; i < shared->n_known; i++) {
        ug_known *other = &shared->known[i];
        const ug_case *c = &files->records[i]->shrunk;
        if (i == index || other->failure.symptom != known->failure.symptom ||
            !ug_known_alike(known, &files->records[index]->shrunk, other, c) ||
            !ug_predicate_holds(&known->predicate, c, ug_case_plan(c)->graph))
            continue;
        widen(known, other);
        other->failure.ports = UG_NONE;
        shared->hits[index] += shared->hits[i];
        files->records[index]->similar += files->records[i]->similar;
    }
}

/* Whether `wider` holds of every failing case that a finding's own predicate does. */
static bool takes_in(const ug_predicate *wider, const ug_filed *record, const ug_predicate *own)
{
    for (int i = 0; i < record->observations.count; i++) {
        const ug_observation *seen = record->observations.items[i];
        if (seen->fails && ug_observation_is_inside(seen, own) &&
            !ug_observation_is_inside(seen, wider))
            return false;
    }
    return record->observations.count > 0;
}

/* Two findings are one if one predicate describes both about as well as each has its own. Then this
 * gives it, and the record has the observations of both. */
static bool unite(ug_inquiry *q, ug_filed *record, ug_known *known)
{
    const double slack = 0.2;
    ug_symptom symptom = q->known.failure.symptom;
    /* These show sooner or later whatever the case. */
    bool by_accident = symptom == UG_LOSSY_VALUES ||
                       (symptom == UG_NON_FINITE && ug_known_overflows(known, &record->shrunk));
    int own = q->observations.count; /* none, if it was not shrunk */
    if (own && takes_in(&q->known.predicate, record, &known->predicate))
        known->predicate = q->known.predicate; /* their union would say less than that */
    widen(known, &q->known);
    if (own)
        ug_observations_add(&q->observations, &record->observations);
    ug_agreement agreement =
        by_accident ? (ug_agreement){0} : ug_inquiry_test(q, &known->predicate, UG_MAY_NARROW);
    double each = UG_MIN(ug_agreement_inside(q->agreement), ug_agreement_inside(record->agreement));
    if (!by_accident && ug_agreement_inside(agreement) < each - slack) {
        ug_observations_cut(&q->observations, own);
        return false;
    }
    record->agreement = agreement;
    if (own) {
        ug_observations_cut(&record->observations, 0);
        ug_observations_add(&record->observations, &q->observations);
    }
    return true;
}

/* Gives the finding that it has been merged into, or -1. */
static int merge(const ug_files *files, ug_inquiry *q)
{
    ug_shared *shared = q->prober.pool->shared;
    for (int i = 0; i < shared->n_known; i++) {
        ug_filed *record = files->records[i];
        ug_known merged = shared->known[i];
        if (!ug_known_alike(&merged, &record->shrunk, &q->known, &q->shrunk) ||
            !unite(q, record, &merged))
            continue;
        if (is_better_example(q, &merged, &record->shrunk)) {
            present(files, q, record);
            merged.failure.symptom = q->known.failure.symptom;
        }
        shared->known[i] = merged;
        absorb_others(files, shared, i);
        return i;
    }
    return -1;
}

static int add(ug_files *files, ug_inquiry *q, ug_error *error)
{
    ug_shared *shared = q->prober.pool->shared;
    ug_filed *record = NULL;
    if (shared->n_known + shared->jobs > UG_MAX_KNOWN)
        ug_error_set(error, UG_CANNOT_RUN, "stopped at %d findings", (int)shared->n_known);
    else if (!(record = calloc(1, sizeof *record)))
        (void)ug_fail_memory(error);
    if (!record)
        return -1;
    record->agreement = q->agreement;
    ug_observations_add(&record->observations, &q->observations);
    present(files, q, record); /* during which other ops may get findings */
    files->records[shared->n_known] = record;
    shared->known[shared->n_known] = q->known;
    return shared->n_known++;
}

bool ug_file_inquiry(ug_files *files, ug_inquiry *q, bool may_merge, ug_error *error)
{
    ug_shared *shared = q->prober.pool->shared;
    int index = may_merge ? merge(files, q) : -1;
    if (index < 0 && (index = add(files, q, error)) < 0)
        return false;
    shared->hits[index]++;
    ug_filed *record = files->records[index];
    ug_known *known = &shared->known[index];
    if (json_is_false(json_object_get(record->json, "on_example")) && holds_on_an_example(known))
        known->predicate.traits |= UG_BIT(UG_ONLY_SOME);
    if (q->prober.tally) /* the gate has no use for them */
        record->hints = ug_inquiry_survey(q, known, record->agreement);
    return save(record, known, error) && ug_corpus_add(files->corpus, &q->shrunk, error);
}

bool ug_file_under_setting(ug_files *files, ug_shared *shared, int index, const ug_pending *found,
                           ug_error *error)
{
    ug_set_put(&shared->known[index].ops, found->c.op, true);
    shared->hits[index]++;
    ug_finding_blame_setting(files->records[index]->json, &found->outcome, found->c.op);
    return save(files->records[index], &shared->known[index], error) &&
           ug_corpus_add(files->corpus, &found->c, error);
}

void ug_files_free(ug_files *files)
{
    for (int i = 0; i < UG_MAX_KNOWN && files->records[i]; i++) {
        json_decref(files->records[i]->json);
        ug_observations_cut(&files->records[i]->observations, 0);
        free(files->records[i]);
    }
}

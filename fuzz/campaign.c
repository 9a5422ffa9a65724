/* The supervisor of a fuzzing run. Workers fuzz on their own, and stop only to report a failure
 * that is new; the supervisor then borrows that worker to shrink it, while the others go on. */
#include "fuzz/campaign.h"

#include "base/json_lists.h"
#include "base/process.h"
#include "fuzz/backlog.h"
#include "fuzz/case/corpus.h"
#include "fuzz/findings/triage.h"
#include "fuzz/report/report.h"

/* Seconds past the end of the search in which a finding may still be shrunk. */
static const double last_shrinking = 30;

/* Of each op and dtype. A huge case takes seconds. */
enum { CASES_OWED = 8, HUGE_CASES_OWED = 1 };

typedef struct supervisor {
    const ug_campaign *campaign;
    ug_pool *pool;
    ug_triage triage;
    ug_backlog *backlog;
    bool begun;
    double decided; /* seconds until every op and dtype had failed or had evidence; or 0 */
    int saved;      /* kept cases that are on disk */
    bool unsaved;
    ug_error why_unsaved;
} supervisor;

static void save_corpus(supervisor *s)
{
    const ug_kept_cases *kept = &s->pool->shared->kept;
    for (; !s->campaign->search.merge && !s->unsaved && s->saved < kept->entries.count;
         s->saved++) {
        ug_case c;
        ug_case_copy(&c, ug_stored_case(&kept->entries, s->saved));
        s->unsaved = !ug_case_settle(&c, &s->why_unsaved) ||
                     !ug_corpus_add(s->campaign->corpus, &c, &s->why_unsaved);
    }
}

static bool all_are_decided(const ug_shared *shared)
{
    bool decided = true;
    UG_EACH_IN (op, shared->ops_open)
        UG_EACH_BIT (dtype, UG_CASE_DTYPES)
            decided &= ug_quota_is_decided(&shared->quota.entries[op][dtype]);
    return decided;
}

static void tick(void *context)
{
    supervisor *s = context;
    if (!s->begun)
        return;
    ug_shared *shared = s->pool->shared;
    save_corpus(s);
    if (ug_pool_interrupted(s->pool) || s->unsaved)
        shared->stop = true;
    const ug_search *search = &shared->search;
    ug_set shrinking = shared->shrinking;
    ug_progress progress = {
        .seconds = ug_now() - shared->started,
        .cases = search->runs ? UG_MIN(shared->runs_begun, search->runs) : shared->runs_begun,
        .corpus = shared->kept.entries.count,
        .features = shared->kept.n_features,
        .shrinking = UG_ANY_IN(shrinking) ? ug_op_at(UG_FIRST(shrinking))->name : NULL};
    for (int i = 0; i < shared->n_known; i++)
        progress.findings += UG_ANY_IN(shared->known[i].failure.ports);
    if (s->decided == 0 && all_are_decided(shared))
        s->decided = progress.seconds;
    progress.share = ug_shared_progress(shared);
    if (s->triage.deadline > 0 && progress.share > 1 && !ug_shared_is_spent(shared))
        s->triage.deadline = ug_now() + last_shrinking;
    if (s->campaign->show)
        s->campaign->show(&progress);
}

static bool is_over(const ug_shared *shared)
{
    return shared->stop || !UG_ANY_IN(shared->ops_open) || ug_shared_is_spent(shared);
}

/* After Ctrl-C, a call that was not waited for may have been a hang. False if there is one. */
static bool has_returned(supervisor *s, ug_worker_slot *place, ug_error *error)
{
    if (place->deadline == 0)
        return true;
    if (ug_case_settle(&place->current, error) &&
        ug_corpus_add(s->campaign->corpus, &place->current, error))
        ug_error_set(error, UG_CANNOT_RUN,
                     "interrupted in a call of %s that had not returned; its case is now in the "
                     "corpus",
                     ug_op_at(place->current.op)->name);
    return false;
}

/* While another of its op is being shrunk, a failure is handed back to its worker, which goes on.
 * None is dropped: only a predicate can tell whether two failures that look the same are. */
static bool put_aside(const ug_pool *pool, int slot)
{
    const ug_message *message = &pool->message;
    ug_worker_slot *place = &pool->shared->slots[slot];
    if (!UG_IN(pool->shared->shrinking, message->c.op) || !pool->processes[slot].child.pid ||
        place->n_pending == UG_MAX_PENDING)
        return false;
    ug_case_copy(&place->pending[place->n_pending].c, &message->c);
    ug_outcome_copy(&place->pending[place->n_pending++].outcome, &message->outcome);
    return true;
}

static void sample(supervisor *s, bool avoided)
{
    ug_message *message = &s->pool->message;
    if (s->campaign->sample && ug_case_settle(&message->c, UG_UNREAD))
        s->campaign->sample(&message->c, &message->outcome, avoided, s->campaign->context);
}

/* Until the worker stops for a failure, or has finished. */
static bool let_fuzz(supervisor *s, int slot, ug_error *error)
{
    ug_pool *pool = s->pool;
    bool ok = ug_pool_send(pool, slot, UG_FUZZ, error);
    while (ok && (ok = ug_pool_wait_for(pool, slot, NULL, error)) &&
           pool->message.kind == UG_SAMPLED)
        sample(s, pool->message.made_up);
    return ok;
}

static bool attend(supervisor *s, int slot, ug_error *error)
{
    ug_pool *pool = s->pool;
    ug_worker_slot *place = &pool->shared->slots[slot];
    do {
        if (!let_fuzz(s, slot, error))
            return ug_pool_interrupted(pool) && has_returned(s, place, error);
        if (pool->message.kind == UG_FINISHED && place->n_pending)
            continue; /* it was ended as it compiled, and the next reports those */
        if (pool->message.kind == UG_FINISHED)
            break;
        if (ug_pool_interrupted(pool))
            pool->shared->stop = true;
        if (put_aside(pool, slot))
            continue;
        sample(s, false);
        if (!ug_triage_failure(&s->triage, slot, error))
            return false;
    } while (!is_over(pool->shared) || place->n_pending);
    return true;
}

static bool supervise(void *context, int slot, ug_error *error)
{
    supervisor *s = context;
    if (attend(s, slot, error))
        return true;
    s->pool->shared->stop = true;
    return false;
}

static ug_set offered_results(const ug_pool *pool, int op)
{
    const ug_graph *graph = ug_op_graph(op);
    return ug_graph_results(graph, ug_set_and(graph->differentiable, pool->caps.ops[op].gradients));
}

/* The dtypes in which the search is to run an op. */
static uint32_t open_dtypes(const ug_pool *pool, int op)
{
    const ug_search *search = &pool->shared->search;
    bool possible = UG_IN(search->ops, op) && !pool->caps.ops[op].unloaded &&
                    (!search->huge || ug_op_graph(op)->repeatable >= 0);
    return possible ? pool->caps.ops[op].dtypes & search->dtypes : 0;
}

/* Only now are the target's own ops known. */
static bool choose_ops(supervisor *s, ug_error *error)
{
    ug_shared *shared = s->pool->shared;
    shared->search = s->campaign->search;
    for (int i = 0; i < s->campaign->n_ops; i++) {
        int op = ug_op_find(s->campaign->ops[i], error);
        if (op < 0)
            return false;
        ug_set_put(&shared->search.ops, op, true);
    }
    for (int op = 0; op < ug_op_count(); op++) {
        const ug_op_capabilities *caps = &s->pool->caps.ops[op];
        if (!s->campaign->n_ops && caps->listed)
            ug_set_put(&shared->search.ops, op, true);
        ug_set_put(&shared->ops_open, op, open_dtypes(s->pool, op));
        UG_EACH_BIT (dtype, shared->search.merge ? 0 : open_dtypes(s->pool, op))
            ug_quota_owe(&shared->quota, op, dtype,
                         shared->search.huge ? HUGE_CASES_OWED : CASES_OWED,
                         offered_results(s->pool, op));
    }
    return true;
}

/* Whether the user asked by name for something that the target does not offer. A name that is
 * given alone, of an op or of a dtype, is served by any one result. */
static bool is_missed(const supervisor *s, int op, ug_dtype dtype)
{
    const ug_campaign *campaign = s->campaign;
    if (s->pool->caps.ops[op].unloaded)
        return true;
    bool dtype_runs = false;
    for (int other = 0; other < ug_op_count() && !dtype_runs; other++)
        dtype_runs |= UG_HAS(open_dtypes(s->pool, other), dtype);
    return (campaign->ops_named && (campaign->dtypes_named || !open_dtypes(s->pool, op))) ||
           (campaign->dtypes_named && !dtype_runs);
}

static const char *way_to_more_cases(const ug_search *search)
{
    return search->runs ? "give more --runs" : "give more --time or --jobs";
}

static void add_results(const supervisor *s, json_t *report)
{
    const ug_search *search = &s->pool->shared->search;
    for (int op = 0; op < ug_op_count(); op++) {
        UG_EACH_BIT (dtype, UG_IN(search->ops, op) ? search->dtypes : 0) {
            bool open = UG_HAS(open_dtypes(s->pool, op), dtype);
            ug_demand demand = {.expected = offered_results(s->pool, op),
                                .asked = open ? !search->merge : is_missed(s, op, dtype),
                                .whole = s->campaign->whole,
                                .way_out = open ? way_to_more_cases(search) : NULL};
            json_t *result = ug_report_add_demanded(report, s->pool, op, dtype, demand);
            const ug_op_variants *variants = &s->pool->shared->variants.ops[op];
            if (open && variants->configurations)
                json_object_set_new(result, "configurations",
                                    json_pack("{si si}", "known", (int)variants->configurations,
                                              "tried", ug_configurations_tried(variants)));
            const ug_graph *graph = ug_op_graph(op);
            const _Atomic int64_t *slow_past = s->pool->shared->slow_past[op];
            for (int dim = 0; open && dim < graph->n_dims; dim++)
                if (slow_past[dim])
                    json_object_set_new(ug_json_member(result, "slow_past", JSON_OBJECT),
                                        graph->dims[dim].name, json_integer(slow_past[dim]));
        }
    }
}

/* How a timed run went. Seconds of trials are summed over the workers. */
static json_t *describe_time(const supervisor *s)
{
    static const char *const names[UG_USES_OF_TIME] = {"compiling", "kernels", "judging"};
    const ug_shared *shared = s->pool->shared;
    json_t *json = json_pack("{si so*}", "variants", (int)shared->variants.count, "until_evidence",
                             s->decided > 0 ? ug_json_figure(s->decided) : NULL);
    for (int use = 0; use < UG_USES_OF_TIME; use++) {
        double seconds = 0;
        for (int slot = 0; slot < shared->n_slots; slot++)
            seconds += shared->slots[slot].seconds[use];
        json_object_set_new(json, names[use], ug_json_figure(seconds));
    }
    return json;
}

static json_t *make_report(supervisor *s)
{
    const ug_shared *shared = s->pool->shared;
    json_t *report = ug_report_begin(s->pool, "fuzz");
    ug_report_add_oracles(report, s->pool);
    json_object_update_new(
        report, json_pack("{so sI sb so si s{so si si si si si}}", "findings",
                          ug_triage_findings(&s->triage), "seed", (json_int_t)shared->search.seed,
                          "interrupted", ug_pool_interrupted(s->pool), "seconds",
                          ug_json_figure(ug_now() - shared->started), "stalls", s->triage.stalls,
                          "corpus", "folder", ug_json_text(s->campaign->corpus), "seeds",
                          ug_backlog_seeds(s->backlog), "loaded",
                          shared->backlog.count - ug_backlog_seeds(s->backlog), "kept",
                          (int)shared->kept.entries.count, "features", (int)shared->kept.n_features,
                          "edges", (int)shared->kept.n_edges));
    json_object_set_new(report, "workers", json_integer(shared->jobs));
    if (!shared->search.runs)
        json_object_set_new(report, "time", describe_time(s));
    return report;
}

json_t *ug_fuzz(const ug_campaign *campaign, ug_error *error)
{
    supervisor s = {.campaign = campaign};
    ug_pool_options options = campaign->pool;
    ug_auto_text only = {0};
    for (int i = 0; i < campaign->n_ops; i++)
        ug_text_add(&only, " %s", campaign->ops[i]);
    options.only = campaign->n_ops ? ug_text_get(&only) : NULL;
    options.tick = tick;
    options.context = &s;
    if (!(s.pool = ug_pool_start(&options, error)))
        return NULL;
    ug_shared *shared = s.pool->shared;
    shared->sampling = campaign->sample != NULL;
    if (campaign->waive)
        campaign->waive(shared, campaign->context);
    json_t *report = NULL;
    ug_path findings_parent = ug_path_parent(campaign->findings);
    if (choose_ops(&s, error) && ug_folder_create(campaign->corpus, error) &&
        ug_folder_create(findings_parent.text, error) &&
        (s.backlog = ug_backlog_load(s.pool, campaign->seeds, campaign->corpus, error))) {
        shared->started = ug_now();
        double deadline = ug_search_is_timed(&shared->search)
                              ? shared->started + shared->search.seconds + last_shrinking
                              : 0;
        s.triage = (ug_triage){.pool = s.pool,
                               .files = {.folder = campaign->findings, .corpus = campaign->corpus},
                               .deadline = deadline,
                               .whole = campaign->whole};
        s.begun = true;
        bool whole = !UG_ANY_IN(shared->ops_open) || ug_pool_each(s.pool, supervise, &s, error);
        shared->stop = true;
        save_corpus(&s);

        report = make_report(&s);
        if (shared->search.merge)
            json_object_set_new(json_object_get(report, "corpus"), "removed",
                                json_integer(ug_backlog_distil(s.backlog, shared)));
        if (!whole || s.unsaved)
            ug_report_fall_short(report, "%s", whole ? s.why_unsaved.message : error->message);
        if (ug_pool_interrupted(s.pool))
            ug_report_fall_short(report, "interrupted");
        if (*ug_backlog_left_out(s.backlog))
            ug_report_fall_short(report, "%s", ug_backlog_left_out(s.backlog));
        add_results(&s, report);
    }
    ug_backlog_free(s.backlog);
    ug_triage_free(&s.triage);
    ug_pool_end(s.pool);
    return report;
}

/* The supervisor of a fuzzing run. Workers fuzz on their own, and stop only to report a failure
 * that is new; the supervisor then borrows that worker to shrink it. */
#include "fuzz/campaign.h"

#include "base/process.h"
#include "fuzz/corpus.h"
#include "fuzz/report.h"
#include "fuzz/triage.h"

#include <stdlib.h>

/* Seconds past --time in which a finding may still be shrunk. */
static const double overtime = 30;

typedef struct supervisor {
    const ug_campaign *campaign;
    ug_crew *crew;
    ug_triage triage;
    bool begun;
    int saved; /* entries of the pool that are on disk */
    bool unsaved;
    ug_error why_unsaved;
} supervisor;

static void save_corpus(supervisor *s)
{
    const ug_pool *pool = &s->crew->board->pool;
    for (; !s->unsaved && s->saved < pool->n_entries; s->saved++) {
        ug_case c;
        ug_case_copy(&c, &pool->entries[s->saved].c);
        s->unsaved = !ug_case_settle(&c, &s->why_unsaved) ||
                     !ug_corpus_add(s->campaign->corpus, &c, &s->why_unsaved);
    }
}

static void tick(void *context)
{
    supervisor *s = context;
    if (!s->begun)
        return;
    ug_board *board = s->crew->board;
    save_corpus(s);
    if (ug_crew_interrupted(s->crew) || s->unsaved)
        board->stop = true;
    const ug_search *search = &board->search;
    ug_progress progress = {
        .seconds = ug_now() - board->started,
        .cases = search->runs ? UG_MIN(board->runs_begun, search->runs) : board->runs_begun,
        .corpus = board->pool.n_entries,
        .features = board->pool.n_features,
        .findings = board->n_known,
        .shrinking = board->shrinking ? ug_op_at(board->shrinking - 1)->name : NULL};
    progress.share = search->runs ? (double)progress.cases / (double)search->runs
                                  : progress.seconds / search->seconds;
    if (s->campaign->show)
        s->campaign->show(&progress);
}

/* ---- The stored corpus ---- */

typedef struct stored {
    double cost;
    int order;
    ug_case *c;
} stored;

typedef struct backlog {
    const ug_crew *crew;
    stored cases[UG_POOL_CASES];
    int count;
} backlog;

/* A corpus may be shared with other targets and larger machines: what does not fit is left. */
static bool consider(const char *path, ug_case *c, void *context, ug_error *error)
{
    (void)path;
    backlog *b = context;
    const ug_crew *crew = b->crew;
    const ug_board *board = crew->board;
    c->gradients &= crew->offer.ops[c->op].gradients;
    const ug_plan *plan = ug_case_settle(c, error);
    if (!plan)
        return false;
    if (b->count == UG_POOL_CASES || !UG_HAS(board->ops_open, c->op) ||
        !UG_HAS(board->search.dtypes, c->dtype) || !ug_offer_covers(&crew->offer, c, NULL, 0) ||
        ug_case_memory(c, plan) > board->memory_limit)
        return true;
    ug_case *copy = malloc(sizeof *copy);
    if (!copy)
        return ug_fail_memory(error);
    ug_case_copy(copy, c);
    b->cases[b->count] = (stored){ug_offer_cost(&crew->offer, c, plan), b->count, copy};
    b->count++;
    return true;
}

static int by_cost(const void *left, const void *right)
{
    const stored *a = left, *b = right;
    return a->cost != b->cost ? (a->cost > b->cost) - (a->cost < b->cost) : a->order - b->order;
}

static bool load_corpus(supervisor *s, ug_error *error)
{
    ug_board *board = s->crew->board;
    backlog *b = calloc(1, sizeof *b);
    if (!b)
        return ug_fail_memory(error);
    b->crew = s->crew;
    bool ok = ug_corpus_read(s->campaign->corpus, consider, b, error);
    qsort(b->cases, b->count, sizeof *b->cases, by_cost);
    for (int i = 0; i < b->count; i++) {
        ug_case_copy(&board->backlog[i], b->cases[i].c);
        free(b->cases[i].c);
    }
    board->n_backlog = b->count;
    free(b);
    return ok;
}

/* ---- The run ---- */

static bool is_over(const ug_board *board)
{
    const ug_search *search = &board->search;
    return board->stop || !board->ops_open ||
           (search->runs ? board->runs_begun >= search->runs
                         : ug_now() >= board->started + search->seconds);
}

static bool supervise(supervisor *s, ug_error *error)
{
    ug_crew *crew = s->crew;
    uint64_t busy = 0;
    for (int seat = 0; seat < crew->options.jobs; seat++) {
        if (!ug_crew_send(crew, seat, UG_FUZZ, error))
            return false;
        busy |= UINT64_C(1) << seat;
    }
    while (busy) {
        int seat = ug_crew_wait(crew, busy, NULL, error);
        if (seat < 0)
            return ug_crew_interrupted(crew);
        bool finished = crew->letter.kind == UG_FINISHED;
        if (ug_crew_interrupted(crew))
            crew->board->stop = true;
        if (!finished && !ug_triage_failure(&s->triage, seat, error))
            return false;
        bool has_more = !is_over(crew->board) || crew->board->seats[seat].n_pending;
        if (finished || !has_more)
            busy &= ~(UINT64_C(1) << seat);
        else if (!ug_crew_send(crew, seat, UG_FUZZ, error))
            return ug_crew_interrupted(crew);
    }
    return true;
}

static void choose_ops(supervisor *s)
{
    ug_board *board = s->crew->board;
    board->search = s->campaign->search;
    for (int op = 0; op < ug_op_count(); op++) {
        const ug_op_offer *offer = &s->crew->offer.ops[op];
        uint64_t bit = UINT64_C(1) << op;
        if (!s->campaign->search.ops && offer->listed)
            board->search.ops |= bit;
        if ((board->search.ops & bit) && (offer->dtypes & board->search.dtypes))
            board->ops_open |= bit;
    }
}

static void add_results(const supervisor *s, json_t *report)
{
    const ug_search *search = &s->crew->board->search;
    for (int op = 0; op < ug_op_count(); op++) {
        const ug_graph *graph = ug_op_graph(op);
        uint32_t gradients = ug_graph_differentiable(graph) & s->crew->offer.ops[op].gradients;
        UG_EACH_BIT (dtype, UG_HAS(search->ops, op) ? search->dtypes : 0)
            ug_report_add_op(report, s->crew, op, dtype, ug_graph_results(graph, gradients));
    }
    if (!ug_report_total(report, NULL, "cases"))
        return;
    for (int op = 0; op < ug_op_count(); op++)
        if (UG_HAS(s->campaign->search.ops, op) &&
            !ug_report_total(report, ug_op_at(op)->name, "cases"))
            ug_report_fall_short(report, "no case of %s ran", ug_op_at(op)->name);
    size_t i;
    const json_t *result;
    json_array_foreach (json_object_get(report, "results"), i, result)
        if (json_is_string(json_object_get(result, "tier")))
            return;
    ug_report_fall_short(report, "nothing was judged: the run was too short for a sharp case");
}

static json_t *make_report(supervisor *s)
{
    const ug_board *board = s->crew->board;
    json_t *report = ug_report_begin(s->crew, "fuzz");
    json_object_update_new(
        report, json_pack("{so sI sb so si s{so si si si si}}", "findings",
                          ug_triage_findings(&s->triage), "seed", (json_int_t)board->search.seed,
                          "interrupted", ug_crew_interrupted(s->crew), "seconds",
                          ug_json_figure(ug_now() - board->started), "stalls", s->triage.stalls,
                          "corpus", "folder", ug_json_text(s->campaign->corpus), "loaded",
                          board->n_backlog, "kept", (int)board->pool.n_entries, "features",
                          (int)board->pool.n_features, "edges", (int)board->pool.n_edges));
    return report;
}

json_t *ug_fuzz(const ug_campaign *campaign, ug_error *error)
{
    supervisor s = {.campaign = campaign};
    ug_crew_options options = campaign->crew;
    options.tick = tick;
    options.context = &s;
    if (!(s.crew = ug_crew_start(&options, error)))
        return NULL;
    ug_board *board = s.crew->board;
    json_t *report = NULL;
    choose_ops(&s);
    ug_path findings_parent = ug_path_parent(campaign->findings);
    if (ug_folder_create(campaign->corpus, error) &&
        ug_folder_create(findings_parent.text, error) && load_corpus(&s, error)) {
        board->started = ug_now();
        double deadline =
            board->search.runs ? 0 : board->started + board->search.seconds + overtime;
        s.triage = (ug_triage){.crew = s.crew,
                               .folder = campaign->findings,
                               .corpus = campaign->corpus,
                               .deadline = deadline};
        s.begun = true;
        bool whole = !board->ops_open || supervise(&s, error);
        board->stop = true;
        save_corpus(&s);

        report = make_report(&s);
        if (!whole || s.unsaved)
            ug_report_fall_short(report, "%s", whole ? s.why_unsaved.message : error->message);
        add_results(&s, report);
    }
    ug_triage_free(&s.triage);
    ug_crew_end(s.crew);
    return report;
}

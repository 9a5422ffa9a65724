/* Chooses and orders stored cases. */
#include "fuzz/backlog.h"

#include "fuzz/case/corpus.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct stored {
    double cost;
    int order;
    char *path; /* empty for a seed */
    ug_case c;  /* cut to its size, and followed by the path */
} stored;

struct ug_backlog {
    const ug_pool *pool;
    bool reading_seeds;
    ug_text left_out; /* why an example is */
    int count, n_seeds;
    stored *cases[UG_STORED_CASES];
};

/* No one stored case may take much of the run. */
static double dearest_case(const ug_pool *pool, int op)
{
    const ug_search *search = &pool->shared->search;
    double least = ug_capabilities_usual_cost(&pool->caps, op);
    if (search->merge || search->huge)
        return INFINITY;
    return 4 * least + (search->runs ? (double)search->runs * least : 1e9 * search->seconds / 20);
}

static bool keep(ug_backlog *b, const ug_case *c, double cost, const char *path, ug_error *error)
{
    size_t size = offsetof(stored, c) + ug_case_size(c);
    stored *entry = malloc(size + strlen(path) + 1);
    if (!entry)
        return ug_fail_memory(error);
    entry->cost = cost;
    entry->order = b->count;
    ug_case_copy(&entry->c, c);
    entry->path = memcpy((char *)entry + size, path, strlen(path) + 1);
    b->cases[b->count++] = entry;
    b->n_seeds += b->reading_seeds;
    return true;
}

/* Whatever they cost, and before all else. */
static bool take_examples(ug_backlog *b, int op, ug_error *error)
{
    ug_shared *shared = b->pool->shared;
    const ug_outline *outline = ug_op_graph(op)->outline;
    for (int example = 1; outline && example <= outline->n_examples; example++) {
        ug_case c;
        ug_error why = {.message = "give more --runs"};
        ug_case_of_example(&c, op, example);
        c.gradients = b->pool->caps.ops[op].gradients;
        if (!UG_HAS(shared->search.dtypes & b->pool->caps.ops[op].dtypes, c.dtype))
            continue;
        bool has_room = b->count < UG_MIN(shared->search.runs ? shared->search.runs : INT32_MAX,
                                          UG_STORED_CASES);
        if (has_room && ug_case_settle(&c, &why) &&
            ug_case_check_memory(&c, shared->memory_limit, &why)) {
            if (!keep(b, &c, 0, "", error))
                return false;
            shared->n_examples++;
        } else if (!b->left_out.length) {
            ug_text_add(&b->left_out, "example %d of %s did not run: %s", example,
                        ug_op_at(op)->name, why.message);
        }
    }
    return true;
}

/* A corpus may be shared with other targets and larger machines: what does not fit is left. A seed
 * is for any target, and is cut to fit. */
static bool consider(const char *path, ug_case *c, void *context, ug_error *error)
{
    ug_backlog *b = context;
    const ug_pool *pool = b->pool;
    const ug_shared *shared = pool->shared;
    if (b->count == UG_STORED_CASES || UG_ANY_IN(c->filed) || !UG_IN(shared->ops_open, c->op))
        return true;
    uint32_t dtypes = shared->search.dtypes & pool->caps.ops[c->op].dtypes;
    c->gradients = ug_set_and(c->gradients, pool->caps.ops[c->op].gradients);
    if (b->reading_seeds) {
        ug_capabilities_conform(&pool->caps, c);
        if (!UG_HAS(dtypes, c->dtype) && !c->n_literals)
            c->dtype = ug_next_bit(dtypes, 0);
    }
    const ug_plan *plan = ug_case_settle(c, error);
    if (!plan)
        return false;
    double cost = ug_capabilities_cost(&pool->caps, c, plan);
    if (!UG_HAS(dtypes, c->dtype) || !ug_capabilities_covers(&pool->caps, c, NULL, 0) ||
        (c->repeats > 1) != shared->search.huge || cost > dearest_case(pool, c->op) ||
        ug_case_memory(c, plan) > shared->memory_limit)
        return true;

    return keep(b, c, cost, b->reading_seeds ? "" : path, error);
}

static int by_cost(const void *left, const void *right)
{
    const stored *a = *(stored *const *)left, *b = *(stored *const *)right;
    return a->cost != b->cost ? (a->cost > b->cost) - (a->cost < b->cost) : a->order - b->order;
}

ug_backlog *ug_backlog_load(const ug_pool *pool, const char *seeds, const char *corpus,
                            ug_error *error)
{
    ug_backlog *b = calloc(1, sizeof *b);
    if (!b) {
        (void)ug_fail_memory(error);
        return NULL;
    }
    b->pool = pool;
    b->reading_seeds = true;
    bool ok = true;
    UG_EACH_IN (op, pool->shared->search.merge ? UG_NONE : pool->shared->ops_open)
        ok = ok && take_examples(b, op, error);
    ok = ok && (!seeds || ug_corpus_read(seeds, consider, b, error));
    b->reading_seeds = false;
    if (!ok || !(*pool->shared->only ? ug_corpus_read_known : ug_corpus_read)(corpus, consider, b,
                                                                              error)) {
        ug_backlog_free(b);
        return NULL;
    }
    pool->shared->has_corpus = b->count > b->n_seeds;
    qsort(b->cases, b->count, sizeof(stored *), by_cost);
    for (int i = 0; i < b->count && ug_store_case(&pool->shared->backlog, &b->cases[i]->c); i++)
        continue;
    return b;
}

void ug_backlog_free(ug_backlog *backlog)
{
    for (int i = 0; backlog && i < backlog->count; i++)
        free(backlog->cases[i]);
    if (backlog)
        ug_text_free(&backlog->left_out);
    free(backlog);
}

const char *ug_backlog_left_out(const ug_backlog *backlog)
{
    return ug_text_get(&backlog->left_out);
}

int ug_backlog_seeds(const ug_backlog *backlog)
{
    return backlog->n_seeds;
}

int ug_backlog_distil(const ug_backlog *backlog, const ug_shared *shared)
{
    int removed = 0;
    for (int i = 0; i < backlog->count; i++) {
        const char *path = backlog->cases[i]->path;
        removed += shared->redundant[i] && ug_corpus_wrote(path) && unlink(path) == 0;
    }
    return removed;
}

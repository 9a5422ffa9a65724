/* A topological sort that takes the earliest of the commits whose parents are all placed.
 *
 * Ancestry decides, as far as reports tell it: even a clone of depth 1 knows its commit's parents.
 * Across a gap, the number of commits from the root decides, and failing that the commit's time. */
#include "dashboard/store/order.h"

#include "base/macros.h"
#include "base/region.h"

#include <stdlib.h>

/* Positions: the first, the step after the last, and the least step that renumbering leaves. */
static const int64_t origin = INT64_C(1) << 61, stride = INT64_C(1) << 32, roomy = 1 << 16;

typedef struct node {
    int64_t key;
    int commit; /* its rank by time; -1 if it was never measured */
    int family; /* towards the node that stands for all that links join it to */
    int waiting, first_edge;
    bool placed;
} node;

typedef struct edge {
    int child, next;
} edge;

typedef struct graph {
    node *nodes;
    edge *edges;
    int *heap;
    int n_nodes, n_edges, n_heap;
} graph;

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_time(const void *left, const void *right)
{
    const ug_commit *a = left, *b = right;
    return a->time != b->time           ? COMPARE(a->time, b->time)
           : a->measured != b->measured ? COMPARE(a->measured, b->measured)
                                        : COMPARE(a->key, b->key);
}

static int by_depth(const void *left, const void *right)
{
    const ug_commit *a = left, *b = right;
    return a->depth != b->depth ? COMPARE(a->depth, b->depth) : by_time(a, b);
}

static int by_key(const void *left, const void *right)
{
    return COMPARE(((const node *)left)->key, ((const node *)right)->key);
}

static int find(const graph *g, int64_t key)
{
    const node *found = bsearch(&(node){.key = key}, g->nodes, g->n_nodes, sizeof(node), by_key);
    return (int)(found - g->nodes);
}

static int family_of(graph *g, int n)
{
    while (g->nodes[n].family != n)
        n = g->nodes[n].family = g->nodes[g->nodes[n].family].family;
    return n;
}

static void add_edge(graph *g, int parent, int child)
{
    g->edges[g->n_edges] = (edge){child, g->nodes[parent].first_edge};
    g->nodes[parent].first_edge = g->n_edges++;
    g->nodes[child].waiting++;
}

static void add_nodes(graph *g, const ug_commit *commits, int count, const ug_parent_link *links,
                      int n_links)
{
    int listed = 0;
    for (int i = 0; i < count; i++)
        g->nodes[listed++].key = commits[i].key;
    for (int i = 0; i < n_links; i++) {
        g->nodes[listed++].key = links[i].child;
        g->nodes[listed++].key = links[i].parent;
    }
    qsort(g->nodes, listed, sizeof(node), by_key);
    for (int i = 0; i < listed; i++) {
        int n = g->n_nodes;
        if (!n || g->nodes[n - 1].key != g->nodes[i].key)
            g->nodes[g->n_nodes++] =
                (node){.key = g->nodes[i].key, .commit = -1, .family = n, .first_edge = -1};
    }
    for (int i = 0; i < count; i++)
        g->nodes[find(g, commits[i].key)].commit = i;
}

/* Depth only bridges gaps. Within a family it would put a commit that a force-push abandoned after
 * those that replaced it. */
static void add_edges(graph *g, const ug_commit *deepening, int count, const ug_parent_link *links,
                      int n_links)
{
    for (int i = 0; i < n_links; i++) {
        int parent = find(g, links[i].parent), child = find(g, links[i].child);
        add_edge(g, parent, child);
        int family = family_of(g, parent);
        g->nodes[family_of(g, child)].family = family;
    }
    for (int i = 1; i < count; i++) {
        int above = find(g, deepening[i - 1].key), below = find(g, deepening[i].key);
        if (deepening[i - 1].depth >= 0 && family_of(g, above) != family_of(g, below))
            add_edge(g, above, below);
    }
}

static bool is_earlier(const graph *g, int a, int b)
{
    return g->nodes[a].commit < g->nodes[b].commit;
}

static void push(graph *g, int n)
{
    int at = g->n_heap++;
    for (; at && is_earlier(g, n, g->heap[(at - 1) / 2]); at = (at - 1) / 2)
        g->heap[at] = g->heap[(at - 1) / 2];
    g->heap[at] = n;
    g->nodes[n].placed = true;
}

static int pop(graph *g)
{
    int earliest = g->heap[0], last = g->heap[--g->n_heap], at = 0;
    for (int below; (below = 2 * at + 1) < g->n_heap; at = below) {
        below += below + 1 < g->n_heap && is_earlier(g, g->heap[below + 1], g->heap[below]);
        if (!is_earlier(g, g->heap[below], last))
            break;
        g->heap[at] = g->heap[below];
    }
    g->heap[at] = last;
    return earliest;
}

static void walk(graph *g, const ug_commit *timed, int count, ug_commit *sorted)
{
    for (int n = 0; n < g->n_nodes; n++)
        if (!g->nodes[n].waiting)
            push(g, n);
    for (int done = 0, forced = 0; done < count;) {
        while (!g->n_heap) { /* links that contradict each other: time decides */
            int n = find(g, timed[forced++].key);
            if (!g->nodes[n].placed)
                push(g, n);
        }
        const node *next = &g->nodes[pop(g)];
        if (next->commit >= 0)
            sorted[done++] = timed[next->commit];
        for (int e = next->first_edge; e >= 0; e = g->edges[e].next) {
            node *child = &g->nodes[g->edges[e].child];
            if (--child->waiting == 0 && !child->placed)
                push(g, g->edges[e].child);
        }
    }
}

bool ug_commits_sort(ug_commit *commits, int count, const ug_parent_link *links, int n_links,
                     ug_error *error)
{
    size_t most = (size_t)count + 2 * (size_t)n_links + 1;
    ug_auto_region region = {0};
    graph g = {.nodes = ug_region_allocate(&region, most * sizeof(node)),
               .edges = ug_region_allocate(&region, most * sizeof(edge)),
               .heap = ug_region_allocate(&region, most * sizeof(int))};
    ug_commit *timed = ug_region_copy(&region, commits, count * sizeof *timed);
    if (region.failed)
        return ug_fail_memory(error);
    qsort(timed, count, sizeof *timed, by_time);
    qsort(commits, count, sizeof *commits, by_depth);
    add_nodes(&g, timed, count, links, n_links);
    add_edges(&g, commits, count, links, n_links);
    walk(&g, timed, count, commits);
    return true;
}

/* Keeps a longest rising sequence of positions, and clears the others. ends[k] is the commit that
 * ends the best sequence of k + 1 so far, and before[i] the one before commit i in its own. */
static void keep_rising(ug_commit *commits, int count, int *ends, int *before)
{
    int length = 0;
    for (int i = 0; i < count; i++) {
        if (!commits[i].position)
            continue;
        int low = 0;
        for (int high = length; low < high;) {
            int middle = (low + high) / 2;
            if (commits[ends[middle]].position < commits[i].position)
                low = middle + 1;
            else
                high = middle;
        }
        before[i] = low ? ends[low - 1] : -1;
        ends[low] = i;
        length = UG_MAX(length, low + 1);
    }
    for (int i = count - 1, kept = length ? ends[length - 1] : -1; i >= 0; i--) {
        if (i == kept)
            kept = before[i];
        else
            commits[i].position = 0;
    }
}

/* Numbers the commits from `first` to before `end` between their neighbours, if there is room for
 * steps of `least`. */
static bool spread(ug_commit *commits, int count, int first, int end, int64_t least)
{
    int64_t steps = end - first + 1, step = stride, low = origin;
    if (first)
        low = commits[first - 1].position;
    if (first && end < count)
        step = (commits[end].position - low) / steps;
    else if (end < count)
        low = commits[end].position - steps * stride;
    for (int i = first; step >= least && i < end; i++)
        commits[i].position = low += step;
    return step >= least;
}

bool ug_commits_number(ug_commit *commits, int count, ug_error *error)
{
    ug_auto_free int *scratch = ug_allocate((2 * (size_t)count + 1) * sizeof *scratch, error);
    if (!scratch)
        return false;
    keep_rising(commits, count, scratch, scratch + count);
    for (int i = 0; i < count; i++) {
        int first = i, end = i;
        for (int64_t least = 1; !commits[i].position; least = roomy) {
            while (end < count && !commits[end].position)
                end++;
            if (!spread(commits, count, first, end, least)) {
                first--;
                end++;
            }
        }
    }
    return true;
}

/* Nearly all of an op's first cases are drawn; mutants take a growing share after that. */
#include "fuzz/search/propose.h"

#include "fuzz/search/revisit.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static ug_proposer self; /* ug_affordable takes no context */
static ug_guide *guides[UG_MAX_OPS];
/* For each op and dtype, the last case made for the quota that gave what it was made for. */
static ug_case *owed[UG_MAX_OPS][UG_DTYPES];
static enum { ORDINARY, OWED, REVISITED } last; /* proposal */
static int unused;                              /* proposals since a case last ran */

/* Cases that draws seldom reach are made in turn, from a share of each op's time. */
typedef struct ladder {
    int rung;
    double spent, due; /* their cost, and what the op must have spent before the next */
} ladder;

static ladder large[UG_MAX_OPS], wide[UG_MAX_OPS], lengthy[UG_MAX_OPS];
static ladder *climbed;    /* for the last proposal; or null */
static ug_random climbing; /* theirs alone, so that they leave the other draws as they are */
static const double dearest_rung = 1.5e9;

/* The cases that have compiled, and the nanoseconds of that. */
static struct {
    int cases;
    double time;
} compiling;
static int new_cases[UG_MAX_OPS];

void ug_propose_start(const ug_proposer *proposer)
{
    self = *proposer;
    climbing = (ug_random){ug_mix64(self.random.key), 0};
}

static ug_op_capabilities searched_caps(int op)
{
    ug_op_capabilities caps = self.caps->ops[op];
    caps.dtypes &= self.dtypes;
    caps.cramped = self.cramped;
    return caps;
}

static ug_guide *guide_of(int op)
{
    if (!guides[op]) {
        ug_op_capabilities caps = searched_caps(op);
        if (!(guides[op] = ug_guide_new(op, &caps, self.guides)))
            _exit(UG_CANNOT_RUN);
    }
    return guides[op];
}

double ug_propose_cost(const ug_case *c, const ug_plan *plan)
{
    return ug_schedule_expects(self.schedule, c->op, ug_case_rows(c, plan->graph),
                               ug_capabilities_cost(self.caps, c, plan));
}

/* A failure against a reference takes dozens of times as long as a pass, and so would its
 * shrinking. */
static bool could_be_shrunk(const ug_case *c, const ug_plan *plan)
{
    const double dearest = 0.3e9;
    return !plan->graph->outline || ug_capabilities_cost(self.caps, c, plan) <=
                                        dearest + 4 * ug_capabilities_usual_cost(self.caps, c->op);
}

static bool is_affordable(const ug_case *c, const ug_plan *plan)
{
    return could_be_shrunk(c, plan) &&
           ug_schedule_affords(self.schedule, c->op, ug_propose_cost(c, plan)) &&
           ug_case_memory(c, plan) <= self.memory_limit;
}

static const ug_plan *propose_huge(ug_case *c, int op, ug_op_capabilities caps)
{
    const double dearest = 60e9;
    ug_error ignored;
    /* 16 bits reach the same offsets in half the time. */
    if ((caps.dtypes & ~UG_BIT(UG_FP32)) && ug_random_chance(&self.random, 0.9))
        caps.dtypes &= ~UG_BIT(UG_FP32);
    ug_case_draw(c, op, &caps, &self.random);
    const ug_plan *plan = ug_case_make_huge(c, &self.random, &ignored);
    return plan && ug_capabilities_cost(self.caps, c, plan) <= dearest ? plan : NULL;
}

/* Some faults need two inputs to be extreme at the same places, as both sides of a divergence. */
static void pair_inputs(ug_case *c)
{
    const ug_graph *graph = ug_op_fullest_graph(c->op);
    ug_random own = {ug_mix64(c->seed), 0};
    if (!ug_random_chance(&own, 0.1))
        return;
    int model = (int)ug_random_below(&own, graph->n_inputs);
    const ug_port *port = &graph->tensors[model];
    for (int i = 0; i < graph->n_inputs && !c->recipes[model].n_literals; i++) {
        uint8_t layout = c->recipes[i].layout;
        if (graph->tensors[i].domain != port->domain || graph->tensors[i].dims != port->dims)
            continue;
        c->recipes[i] = c->recipes[model];
        c->recipes[i].layout = layout;
    }
}

bool ug_propose_compiled(ug_case *c, ug_set ops, const ug_plan **plan)
{
    /* A schedule that has turned down every proposal for this long must give way. */
    const int stuck = 1 << 12;
    if (self.huge || ug_schedule_affords_compiling(self.schedule) || ++unused > stuck ||
        !ug_revisit_choose(c, ops, self.schedule->running_of, &self.random))
        return false;
    ug_op_capabilities caps = searched_caps(c->op);
    const ug_op_variants *variants = &self.variants->ops[c->op];
    ug_revisit_change(c, &caps, variants->named && !variants->whole, &self.random);
    ug_guide_improve_values(guide_of(c->op), c, &self.random);
    pair_inputs(c);
    c->tunes = variants->configurations && ug_random_chance(&self.random, 0.05);
    *plan = ug_case_settle(c, UG_UNREAD);
    *plan = *plan && is_affordable(c, *plan) ? *plan : NULL;
    last = REVISITED;
    return true;
}

/* A quota that is slow to fill shares the run with the search, and has the overtime to itself. */
bool ug_propose_is_owed(ug_set ops, bool undecided, double progress, int *op, ug_dtype *dtype)
{
    enum { URGENT_TRIES = 16, URGENT_IF_UNDECIDED = 48 };
    if (!ug_quota_next(self.quota, ops, undecided, op, dtype))
        return false;
    const ug_quota_entry *entry = &self.quota->entries[*op][*dtype];
    return progress >= 1 ||
           entry->tries < (ug_quota_is_decided(entry) ? URGENT_TRIES : URGENT_IF_UNDECIDED) ||
           ug_random_chance(&self.random, 0.25);
}

/* With every gradient. Mostly new values for a shape that has run, which need no compiling; else a
 * small case, which is the sharpest, or one of any size, for a kernel that declines small ones. */
const ug_plan *ug_propose_owed(ug_case *c, int op, ug_dtype dtype)
{
    enum { SMALL = 8, FIRST = 4 }; /* a kernel may unroll its loops over a small size */
    ug_quota_entry *entry = &self.quota->entries[op][dtype];
    ug_op_capabilities caps = searched_caps(op);
    int tries = entry->tries++;
    caps.dtypes = UG_BIT(dtype);
    last = OWED;
    if (self.huge)
        return propose_huge(c, op, caps);
    if (ug_quota_take_lead(self.quota, op, dtype, c))
        return ug_case_fit(c, is_affordable, &self.random);
    if (owed[op][dtype] && (tries % 4 != 3 || !UG_ANY_IN(ug_quota_lacking(entry)))) {
        ug_case_copy(c, owed[op][dtype]);
        ug_case_mutate_values(c, &self.random);
    } else {
        ug_case_draw(c, op, &caps, &self.random);
        c->gradients = caps.gradients;
        bool small = !tries || ug_random_chance(&self.random, 0.5);
        for (int dim = 0; small && dim < ug_op_graph(op)->n_dims; dim++)
            c->sizes[dim] = 2 + c->sizes[dim] % ((tries ? SMALL : FIRST) - 1);
        /* What a reference or a kernel takes may lie only near its example. */
        for (int dim = 0; tries % 4 == 3 && dim < ug_op_graph(op)->n_dims; dim++)
            if (ug_op_graph(op)->dims[dim].usual)
                c->sizes[dim] = ug_op_graph(op)->dims[dim].usual;
        if (!tries)
            ug_case_make_plain(c);
    }
    return ug_case_fit(c, is_affordable, &self.random);
}

/* The cost of a case, which it settles; infinite if it is too dear for a ladder. */
static double cost_of_rung(ug_case *c)
{
    const ug_plan *plan = ug_case_settle(c, UG_UNREAD);
    double cost = plan ? ug_propose_cost(c, plan) : INFINITY;
    return cost <= dearest_rung && ug_case_memory(c, plan) <= self.memory_limit ? cost : INFINITY;
}

/* The case's plan, if the ladder's share of the op's time pays for it by now. */
static const ug_plan *climb(ladder *l, const ug_case *c, double cost, double share)
{
    double compiles = self.variants->ops[c->op].named ? compiling.time / (compiling.cases + 1) : 0;
    l->due = (l->spent + cost + compiles) / share;
    if (self.schedule->by_op[c->op] <= l->due)
        return NULL;
    climbed = l;
    l->spent += cost;
    l->rung++;
    return ug_case_plan(c);
}

/* Tiled paths begin where every dimension is large at once. Draws seldom get there, since they are
 * made affordable by cutting any one dimension. These double in size, and then start again. The
 * catalogue's ops are many, and their seeds have some large cases, so their share is small. With
 * few rows, the widths get there sooner. */
static const ug_plan *propose_large(ug_case *c, int op, const ug_op_capabilities *caps,
                                    bool few_rows)
{
    enum { FIRST = 8, MOST_DOUBLINGS = 10, TRIES = 8 };
    const double share = (ug_op_at(op)->definition ? 0.25 : 0.05) / (few_rows ? 3 : 1);
    const double so_far = self.schedule->by_op[op];
    const ug_graph *graph = ug_op_graph(op);
    ladder *l = few_rows ? &wide[op] : &large[op];
    if (so_far <= l->due)
        return NULL;
    l->rung %= MOST_DOUBLINGS;
    for (int tries = 0; tries < TRIES; tries++) {
        ug_case_draw(c, op, caps, &climbing);
        ug_case_make_large(c, FIRST << l->rung, &climbing);
        for (int i = 0; few_rows && i < graph->n_dims; i++)
            if (graph->dims[i].kind == UG_DIM_BATCH)
                c->sizes[i] = 2 + ug_random_below(&climbing, FIRST);
        c->gradients = caps->gradients;
        double cost = cost_of_rung(c);
        if (cost < INFINITY)
            return climb(l, c, cost, share);
    }
    l->due = l->rung ? so_far : 2 * so_far;
    l->rung = 0;
    return NULL;
}

/* Any one axis may pass a tile, a grid's limit or a 16-bit index, whatever its place suggests. The
 * catalogue's dimensions have known kinds, and seeds that do so. */
static const ug_plan *propose_long(ug_case *c, int op, const ug_op_capabilities *caps)
{
    static const int64_t sizes[] = {65, 65537, 257, 1025, 8193, 262147};
    const double share = 0.15, so_far = self.schedule->by_op[op];
    const ug_graph *graph = ug_op_graph(op);
    ladder *l = &lengthy[op];
    if (!graph->outline || so_far <= l->due)
        return NULL;
    for (int tries = 0; tries < graph->n_dims * UG_COUNT(sizes); tries++, l->rung++) {
        int dim = l->rung % graph->n_dims;
        int64_t size = sizes[l->rung / graph->n_dims % UG_COUNT(sizes)];
        if (ug_schedule_expects_along(self.schedule, op, dim, size) > dearest_rung)
            continue;
        for (int thin = 0; thin <= 1 && graph->dims[dim].kind <= UG_DIM_COUNT; thin++) {
            ug_case_draw(c, op, caps, &climbing);
            ug_case_make_long(c, dim, size, thin, &climbing);
            double cost = cost_of_rung(c);
            if (cost <= dearest_rung / 10 || (thin && cost < INFINITY))
                return climb(l, c, cost, share);
        }
    }
    l->due = INFINITY;
    return NULL;
}

int ug_propose_op(ug_set ops)
{
    int due[UG_MAX_OPS], count = 0;
    double most = ug_schedule_share(self.schedule, ops);
    UG_EACH_IN (op, ops)
        if (self.schedule->by_op[op] <= most)
            due[count++] = op;
    return count ? due[ug_random_below(&self.random, count)] : UG_FIRST(ops);
}

/* A mutation mostly repeats its parent, so it pays only once an op's pairs have been tried. Visits
 * to compiled variants try few of those. */
static bool is_worth_mutating(int op)
{
    const double final_share = 0.6, cases_to_half_of_it = 150;
    double cases = self.variants->ops[op].named && compiling.cases
                       ? new_cases[op]++
                       : (double)ug_guide_cases(guide_of(op));
    return ug_random_chance(&self.random, final_share * cases / (cases + cases_to_half_of_it));
}

static const ug_plan *propose_for(ug_case *c, int op)
{
    ug_op_capabilities caps = searched_caps(op);
    if (self.huge)
        return propose_huge(c, op, caps);
    const ug_plan *plan = propose_large(c, op, &caps, false);
    if (plan || (plan = propose_large(c, op, &caps, true)) || (plan = propose_long(c, op, &caps)))
        return plan;
    const ug_case *parent =
        is_worth_mutating(op) ? ug_kept_choose(self.kept, op, &self.random) : NULL;
    if (parent) {
        ug_case_copy(c, parent);
        ug_case_mutate(c, &caps, &self.random);
    } else {
        c->op = op;
        ug_guide_draw(guide_of(op), c, is_affordable, &self.random);
    }
    pair_inputs(c);
    /* Shapes follow each other in any order anyway, but seldom the same one twice. */
    if (!ug_op_graph(op)->outline)
        c->order = ug_random_chance(&climbing, 0.03) ? UG_SAME_BUFFERS : UG_ALONE;
    return ug_case_fit(c, is_affordable, &self.random);
}

const ug_plan *ug_propose(ug_case *c, int op)
{
    const ug_plan *plan = propose_for(c, op);
    last = ORDINARY;
    if (plan)
        ug_variants_configure(&self.variants->ops[op], c, &climbing);
    return plan;
}

static void note_for_quota(const ug_case *c, const ug_outcome *outcome)
{
    ug_case **kept = &owed[c->op][c->dtype];
    ug_set lacking = ug_quota_lacking(&self.quota->entries[c->op][c->dtype]);
    bool of_use = !outcome->declined && (!UG_ANY_IN(lacking) || UG_MEET(lacking, outcome->judged));
    if (of_use && (*kept || (*kept = malloc(sizeof **kept))))
        ug_case_copy(*kept, c);
}

void ug_propose_drop(void)
{
    last = ORDINARY;
    climbed = NULL;
}

void ug_propose_note(const ug_case *c, const ug_outcome *outcome, ug_case_time took)
{
    const double least_compile = 5e6; /* some kernels only say that they might */
    bool wasted = !outcome || outcome->declined || ug_outcome_failed(outcome);
    bool put_off = outcome && outcome->put_off, compiles = took.compiling > least_compile;
    if (compiles && outcome && outcome->variants) {
        compiling.cases++;
        compiling.time += took.compiling;
        if (climbed)
            climbed->spent += took.compiling;
    }
    if (climbed == &lengthy[c->op] && !wasted) {
        int dim = (climbed->rung - 1) % ug_op_graph(c->op)->n_dims;
        ug_schedule_measure_along(self.schedule, c->op, dim, c->sizes[dim],
                                  ug_capabilities_cost(self.caps, c, ug_case_plan(c)),
                                  took.running);
    }
    if (last == REVISITED)
        ug_revisit_note(c, put_off || (compiles && !self.variants->ops[c->op].named),
                        wasted && !put_off);
    if (!put_off)
        ug_guide_note(guide_of(c->op), c, wasted);
    if (outcome && !put_off) {
        unused = 0;
        if (compiles && !outcome->declined && !(wasted && last == REVISITED))
            ug_revisit_add(c);
        if (last == OWED)
            note_for_quota(c, outcome);
        ug_quota_note(self.quota, c, outcome);
    }
    ug_propose_drop();
}

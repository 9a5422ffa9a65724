/* Greedy shrinking: try a simpler case, and keep it if it still fails. */
#include "fuzz/findings/probe.h"

#include "fuzz/case/values.h"
#include "oracle/graph/outline.h"

#include <math.h>
#include <stdlib.h>

/* A smaller case must fail by this much, or by as much as the last did: one that barely fails
 * here might pass on the next machine. */
static const double clear_score = 2;
static const double seconds_of_a_variant = 0.5; /* about what one takes to compile */

enum { ROUNDS = 3, MOST_LITERALS = 16, MOST_SIMPLIFIED = 8 };

typedef struct shrinker {
    ug_prober *prober;
    ug_case *best;
    const ug_graph *graph; /* for names and kinds */
    double score;          /* of the best case, up to clear_score */
    int tuned_kernels;     /* the most that a probe has launched */
    bool changed;
    ug_case next;
} shrinker;

/* How far past the budget of the tier below the failure's. */
static double score_of(const ug_outcome *outcome, const ug_failure *failure)
{
    if (failure->symptom < UG_WRONG_VALUES)
        return clear_score;
    double score = 0;
    UG_EACH_IN (r, ug_outcome_shows(outcome, failure))
        score = fmax(score, outcome->results[r].verdict.scores[ug_failure_tier(failure) - 1]);
    return fmin(score, clear_score);
}

static ug_case *begin(shrinker *s)
{
    ug_case_copy(&s->next, s->best);
    return &s->next;
}

static bool leaves_the_predicate(const shrinker *s)
{
    const ug_predicate *within = s->prober->within;
    return within && !ug_predicate_reached_by(within, &s->next) &&
           ug_predicate_reached_by(within, s->best);
}

/* Tries the case that begin() gave, as it has been changed. */
static bool commit(shrinker *s)
{
    ug_prober *prober = s->prober;
    const ug_outcome *outcome = &prober->pool->message.outcome;
    const ug_plan *plan = ug_case_settle(&s->next, &prober->error);
    if (!plan || ug_case_equal(&s->next, s->best) || leaves_the_predicate(s))
        return false;
    ug_failure failure = prober->failure;
    failure.ports =
        ug_shared_unexplained(prober->pool->shared, &s->next, plan->graph, &failure, false);
    ug_answer answer = UG_ANY_IN(failure.ports) ? ug_probe(prober, &s->next) : UG_UNKNOWN;
    if (answer != UG_UNKNOWN)
        s->tuned_kernels = UG_MAX(s->tuned_kernels, outcome->tuned.kernels);
    if (answer != UG_FAILS)
        return false;

    failure.ports = ug_outcome_shows(outcome, &failure);
    /* If an output now fails too, the gradient may have shown first only by the output's luck. */
    ug_failure primary = ug_outcome_primary_failure(outcome, failure.symptom, plan->graph);
    if (UG_ANY_IN(failure.ports) && failure.symptom != UG_LOSSY_VALUES &&
        !UG_MEET(primary.ports, failure.ports)) {
        ug_set outputs =
            ug_shared_unexplained(prober->pool->shared, &s->next, plan->graph, &primary, false);
        failure.ports = UG_ANY_IN(outputs) ? outputs : failure.ports;
    }
    ug_set wrong = ug_set_and(failure.ports, ug_outcome_ports(outcome, UG_WRONG_VALUES));
    if (failure.symptom == UG_LOSSY_VALUES && UG_ANY_IN(wrong))
        failure = (ug_failure){UG_WRONG_VALUES, wrong, failure.cause};
    else if (!UG_ANY_IN(failure.ports) || score_of(outcome, &failure) < s->score)
        return false;
    prober->failure = failure;
    s->score = score_of(outcome, &failure);
    ug_case_copy(s->best, &s->next);
    return s->changed = true;
}

static void shrink_gradients(shrinker *s)
{
    begin(s)->gradients = UG_NONE;
    if (commit(s))
        return;
    UG_EACH_IN (i, s->best->gradients) {
        ug_set_put(&begin(s)->gradients, i, false);
        if (UG_ANY_IN(s->next.gradients))
            commit(s);
    }
}

/* A finding stays within the dtypes that were asked for. */
static ug_dtype plainest_dtype(const shrinker *s)
{
    const ug_pool *pool = s->prober->pool;
    uint32_t dtypes = pool->shared->search.dtypes & pool->caps.ops[s->best->op].dtypes;
    return UG_HAS(dtypes, UG_FP32) ? UG_FP32 : s->best->dtype;
}

/* Of several autotuned kernels, one is at fault as a rule. */
static void shrink_tuning(shrinker *s)
{
    begin(s)->tunes = false;
    commit(s);
    begin(s)->configuration = 0;
    if (commit(s) || !s->best->configuration || s->best->tuned_kernel)
        return;
    for (int kernel = 1; s->tuned_kernels > 1 && kernel <= s->tuned_kernels; kernel++) {
        begin(s)->tuned_kernel = (uint8_t)kernel;
        if (commit(s))
            return;
    }
}

/* One that does not fit stands for the next that does. */
static void name_true_configuration(shrinker *s)
{
    const ug_tuned *tuned = &s->prober->pool->message.outcome.tuned;
    if (!s->best->configuration || ug_probe(s->prober, begin(s)) != UG_FAILS || !tuned->instead)
        return;
    s->next.configuration = (uint16_t)(tuned->instead - 1);
    commit(s);
}

static void shrink_choices(shrinker *s)
{
    begin(s)->order = UG_ALONE;
    commit(s);
    begin(s)->garbage = false;
    commit(s);
    shrink_tuning(s);
    begin(s)->dtype = plainest_dtype(s);
    commit(s);
    for (int i = 0; i < s->graph->n_options; i++) {
        begin(s)->options[i] = s->graph->options[i].choices[0];
        commit(s);
    }
    for (int i = 0; i < ug_graph_ports(s->graph); i++) {
        begin(s)->recipes[i].layout = UG_CONTIGUOUS;
        commit(s);
    }
}

/* With another seed too: plain values often fail by a different accident than the original. */
static bool commit_with_luck(shrinker *s)
{
    ug_case changed = s->next;
    const ug_plan *plan = ug_case_settle(&changed, &s->prober->error);
    if (!plan || ug_case_equal(&changed, s->best))
        return false;
    if (commit(s))
        return true;
    ug_case_copy(&s->next, &changed);
    s->next.seed++;
    return s->prober->failure.symptom >= UG_WRONG_VALUES && commit(s);
}

static void shrink_recipe(shrinker *s, int tensor)
{
    ug_recipe plain = ug_plain_recipe(&s->graph->tensors[tensor]),
              *recipe = &s->next.recipes[tensor];
    ug_case_make_values_plain(begin(s), tensor);
    if (commit_with_luck(s))
        return;
    begin(s)->recipes[tensor].accent = UG_NO_ACCENT;
    commit(s);
    /* With all of a row masked, and not a share of it, the row can be shorter. */
    if (s->best->recipes[tensor].accent >= UG_MASK_RANDOM &&
        s->best->recipes[tensor].accent <= UG_MASK_BACK) {
        begin(s)->recipes[tensor].amount = 1;
        commit(s);
    }
    begin(s)->recipes[tensor].mean = plain.mean;
    commit(s);
    begin(s)->recipes[tensor].pattern = plain.pattern;
    recipe->scale = recipe->scale == 0 ? plain.scale : recipe->scale;
    commit(s);
    begin(s)->recipes[tensor].scale = plain.scale;
    commit(s);
    /* Values that are larger than they need be would put "large" into the predicate. */
    while (s->graph->outline &&
           fabsf(s->best->recipes[tensor].mean) >= 4 * (1 + fabsf(plain.mean))) {
        begin(s)->recipes[tensor].mean /= 4;
        if (!commit(s))
            break;
    }
}

static bool try_size(shrinker *s, int dim, int64_t units, bool with_luck)
{
    int64_t size = units * s->graph->dims[dim].multiple;
    if (size < s->graph->dims[dim].least && units > 1)
        return false; /* it would be the least size again */
    begin(s)->sizes[dim] = size;
    return with_luck ? commit_with_luck(s) : commit(s);
}

/* The size at which values go wrong is often one of chance, and a hurried search leaves it rough.
 */
static bool is_hurried(const shrinker *s)
{
    return s->prober->failure.symptom >= UG_WRONG_VALUES && ug_probe_is_hurried(s->prober);
}

/* Up through 1, 2, 3, 4, 5, 8, 9, 16, 17 and so on, since failing is not monotone in a size; then
 * by bisection, for a threshold between two of those. */
static void shrink_size(shrinker *s, int dim)
{
    int multiple = s->graph->dims[dim].multiple;
    int64_t passes = 0;
    for (int64_t units = 1; units < s->best->sizes[dim] / multiple;) {
        if (try_size(s, dim, units, units <= 3))
            break;
        passes = units;
        units = units < 4 || !(units & (units - 1)) ? units + 1 : 2 * (units - 1);
    }
    /* Most thresholds are at a power of two, and a reference makes each step dear. */
    int64_t before = s->best->sizes[dim] / multiple - 1;
    if (s->graph->outline && before > passes && !try_size(s, dim, before, false))
        return;
    while (s->graph->dims[dim].kind != UG_DIM_ONE_OR &&
           s->best->sizes[dim] / multiple - passes > (is_hurried(s) ? 1 + passes / 2 : 1)) {
        int64_t middle = (passes + s->best->sizes[dim] / multiple) / 2;
        if (!try_size(s, dim, middle, false))
            passes = middle;
    }
}

/* Of a reference, the one whose shrinking saves most, such as a loop's length: others then cost
 * less. */
static int next_dim(const shrinker *s, ug_dims left)
{
    int best = ug_next_bit(left, 0);
    double least = INFINITY;
    UG_EACH_BIT (dim, s->graph->outline ? left : 0) {
        int64_t sizes[UG_MAX_DIMS];
        memcpy(sizes, s->best->sizes, sizeof sizes);
        sizes[dim] = ug_dim_fit(&s->graph->dims[dim], 1);
        double cost = ug_outline_nanoseconds(s->graph->outline, sizes);
        best = cost < least ? dim : best;
        least = fmin(least, cost);
    }
    return best;
}

/* A fault may need two sizes to be equal, and neither can then shrink alone. */
static void shrink_equals(shrinker *s)
{
    for (int i = 0; i < s->graph->n_dims; i++) {
        for (int j = 0; j < i; j++) {
            for (int size = 2;
                 size <= 3 && s->best->sizes[i] > size && s->best->sizes[i] == s->best->sizes[j];
                 size++) {
                begin(s)->sizes[i] = size;
                s->next.sizes[j] = size;
                commit(s);
            }
        }
    }
}

static void shrink_sizes(shrinker *s)
{
    for (ug_dims left = UG_BIT(s->graph->n_dims) - 1; left;) {
        int dim = next_dim(s, left);
        left &= ~UG_BIT(dim);
        if (ug_dim_is_chosen(&s->graph->dims[dim]))
            shrink_size(s, dim);
    }
    if (s->graph->outline)
        shrink_equals(s);
}

/* Gives half of the places to each accent that falls on a share of them by chance. */
static bool strew_evenly(ug_case *c)
{
    const uint32_t strewn = UG_BIT(UG_ZEROS) | UG_BIT(UG_MASK_RANDOM) | UG_BIT(UG_IGNORED) |
                            UG_BIT(UG_ZERO_ROWS) | UG_BIT(UG_MASKED_ROWS) | UG_BIT(UG_NANS) |
                            UG_BIT(UG_INFINITIES);
    bool any = false;
    for (ug_recipe *recipe = c->recipes; recipe < c->recipes + c->n_tensors; recipe++) {
        if (UG_HAS(strewn, recipe->accent) && recipe->amount < 1) {
            recipe->amount = 0.5F;
            any = true;
        }
    }
    return any;
}

/* A case that needs a NaN in the right place, say, seldom has it there once it is small. The size
 * at which it last did would stand in the predicate, so the least sizes get many seeds. */
static void shrink_by_luck(shrinker *s)
{
    enum { SEEDS = 16, MOST_UNITS = 3 };
    for (int dim = 0; dim < s->graph->n_dims; dim++) {
        const ug_dim_info *info = &s->graph->dims[dim];
        for (int tried = 0; ug_dim_is_chosen(info) && tried < SEEDS * MOST_UNITS; tried++) {
            int64_t size = ug_dim_fit(info, (int64_t)(1 + tried / SEEDS) * info->multiple);
            if (size >= s->best->sizes[dim] || !strew_evenly(begin(s)))
                break;
            s->next.sizes[dim] = size;
            s->next.seed += (uint32_t)tried;
            commit(s);
        }
    }
}

/* Each trial takes seconds, so all that can be plain is tried at once. False if the case does not
 * need its repeats after all. */
static bool shrink_repeated(shrinker *s)
{
    begin(s)->repeats = 1;
    if (commit(s))
        return false;
    do
        begin(s)->repeats /= 4;
    while (s->next.repeats > 1 && commit(s));
    begin(s)->gradients = UG_NONE;
    commit(s);
    ug_case plain;
    ug_case_init(&plain, s->best->op, s->best->dtype);
    memcpy(begin(s)->recipes, plain.recipes, plain.n_tensors * sizeof *plain.recipes);
    memcpy(s->next.options, plain.options, sizeof plain.options);
    commit(s);
    return true;
}

/* Of many tensors few matter, so they are made plain by halves. */
static void shrink_tensors(shrinker *s, int first, int end, bool gradients)
{
    begin(s);
    for (int i = first; i < end; i++) {
        if (gradients)
            ug_set_put(&s->next.gradients, i, false);
        else
            s->next.recipes[i] = ug_plain_recipe(&s->graph->tensors[i]);
    }
    if (commit(s) || ug_case_equal(&s->next, s->best) || end - first == 1)
        return;
    shrink_tensors(s, first, (first + end) / 2, gradients);
    shrink_tensors(s, (first + end) / 2, end, gradients);
}

static bool start(shrinker *s, ug_prober *prober, ug_case *c)
{
    *s = (shrinker){.prober = prober, .best = c, .graph = ug_op_graph(c->op), .score = clear_score};
    if (prober->failure.symptom < UG_WRONG_VALUES)
        return true;
    if (ug_probe(prober, begin(s)) != UG_FAILS)
        return false;
    s->score = score_of(&prober->pool->message.outcome, &prober->failure);
    return true;
}

static void shrink_once(shrinker *s, bool sizes_first)
{
    s->changed = false;
    if (sizes_first)
        shrink_sizes(s);
    shrink_gradients(s);
    shrink_choices(s);
    for (int i = 0; i < ug_graph_ports(s->graph); i++)
        shrink_recipe(s, i);
    shrink_sizes(s);
}

void ug_shrink(ug_prober *prober, ug_case *c)
{
    shrinker s;
    if (!start(&s, prober, c) || (c->repeats > 1 && shrink_repeated(&s)))
        return;
    /* Sizes come first only where each trial is dear, as is one that fails a reference. Otherwise
     * they come last, so that a case keeps the room to fail with plain values. */
    const ug_plan *plan = ug_case_settle(c, &prober->error);
    bool slow = prober->took > seconds_of_a_variant;
    bool dear = slow || prober->failure.symptom <= UG_HANG || s.graph->outline ||
                (plan && ug_capabilities_cost(&prober->pool->caps, c, plan) > 200e6);
    /* A kernel that always crashes should not cost a new process for each step. */
    if (prober->failure.symptom <= UG_HANG) {
        ug_case_init(begin(&s), c->op, plainest_dtype(&s));
        s.next.gradients = UG_NONE;
        commit(&s);
    }
    bool by_halves = c->n_tensors > UG_FEW_TENSORS || prober->failure.symptom <= UG_HANG;
    for (int gradients = 1; gradients >= 0 && by_halves; gradients--)
        shrink_tensors(&s, 0, c->n_tensors, gradients);
    /* First through the variants that are compiled, which takes no time beside one that is not. */
    if (prober->deadline > 0 && !slow && prober->pool->shared->variants.ops[c->op].named) {
        prober->frugal = true;
        shrink_once(&s, dear);
        prober->frugal = false;
    }
    s.changed = true;
    for (int round = 0; round < (is_hurried(&s) ? 1 : ROUNDS) && s.changed; round++)
        shrink_once(&s, dear && round == 0);
    if (s.graph->outline && prober->failure.symptom >= UG_WRONG_VALUES && !is_hurried(&s))
        shrink_by_luck(&s);
    name_true_configuration(&s);
}

static bool try_constant(shrinker *s, int tensor, float value)
{
    ug_recipe *recipe = &begin(s)->recipes[tensor];
    *recipe = (ug_recipe){.pattern = UG_CONSTANT_VALUE, .mean = value, .layout = recipe->layout};
    return commit(s);
}

/* To that many significant digits; 0 for whole numbers, and -1 for no rounding. */
static float round_off(float value, int digits, ug_dtype dtype)
{
    char text[32];
    UG_FORMAT(text, "%.*g", digits, value);
    float round = digits < 0 ? value : digits == 0 ? rintf(value) + 0.0F : strtof(text, NULL);
    return isfinite(ug_dtype_round(round, dtype)) ? round : value;
}

static bool try_literals(shrinker *s, int tensor, const ug_tensor *values, int digits)
{
    float literals[MOST_LITERALS];
    int count = (int)ug_tensor_elements(values);
    for (int i = 0; i < count; i++)
        literals[i] =
            round_off((float)ug_dtype_get(values->data, values->dtype, i), digits, s->best->dtype);
    return ug_case_set_literal(begin(s), tensor, literals, count) && commit(s);
}

static void make_literal(shrinker *s, int tensor, const ug_tensor *values, bool unconstrained)
{
    if (ug_tensor_elements(values) > MOST_LITERALS ||
        !((unconstrained &&
           (try_literals(s, tensor, values, 0) || try_literals(s, tensor, values, 2))) ||
          try_literals(s, tensor, values, -1)))
        return;
    const ug_recipe *recipe = &s->best->recipes[tensor];
    if (!unconstrained || recipe->n_literals > MOST_SIMPLIFIED ||
        ug_layout_overlaps(recipe->layout))
        return;
    for (int i = 0; i < recipe->n_literals; i++) {
        float *value = &ug_case_literals(begin(s))[recipe->first_literal + i];
        if (*value != 0) {
            *value = 1;
            commit(s);
        }
    }
}

void ug_shrink_values(ug_prober *prober, ug_case *c)
{
    shrinker s;
    ug_values values = {0};
    const ug_plan *plan = ug_case_settle(c, &prober->error);
    if (!plan || c->repeats > 1 || !start(&s, prober, c) ||
        !ug_values_make(&values, c, plan->graph, &prober->error))
        return;
    /* From the last tensor back: the first is the one most worth looking at. */
    ug_set given = ug_case_tensors(c, plan->graph);
    for (int i = ug_graph_ports(plan->graph) - 1; i >= 0; i--) {
        const ug_port *port = &plan->graph->tensors[i];
        bool unconstrained =
            (port->domain == UG_ANY || port->domain == UG_LOGITS) && !port->constraint;
        bool may_be_one = unconstrained || (port->domain == UG_POSITIVE && !port->constraint);
        bool may_be_zero = unconstrained && i > 0 && i < plan->graph->n_inputs;
        if (!UG_IN(given, i) || (may_be_zero && try_constant(&s, i, 0)) ||
            (may_be_one && try_constant(&s, i, 1)))
            continue;
        if (!port->open && !c->recipes[i].example) /* only the target knows those */
            make_literal(&s, i, &values.tensors[i], unconstrained);
    }
    ug_values_free(&values);
}

/* Chooses values and sizes.
 *
 * - On the example: three draws of the problem's own inputs, or two if it is large, and each of a
 *   definition's workloads. With no workloads, each variable axis is 16.
 * - On values: signed, large, small, negative and tied ones; and parameters that start as all 0 or
 *   1, moved as training would. A large problem is shrunk for these, but for one case at its own
 *   sizes, since a solution may have a kernel for that shape alone.
 * - On sizes: odd ones, a batch of 1, and up to four dimensions grown in turn, to 2,053 or one past
 *   their own size.
 * - Last, an infinity among the values, which must come out where the reference's does. */
#include "ci/verify/plan.h"

#include "base/json_lists.h"
#include "base/macros.h"
#include "base/random.h"

static const char *const recipes[] = {"signed", "large", "small", "negative",
                                      "tied",   "huge",  "zero"};

enum {
    MORE_DRAWS = 2,       /* of the base example: a kept result is right only once */
    SMALL = 1 << 16,      /* elements; a larger example is shrunk for other cases */
    MOST_GROWN = 4,       /* dimensions, in the usual steps */
    PAST_ANY_BLOCK = 2053 /* a prime */
};

static int64_t within(int64_t value, int64_t least, int64_t most)
{
    return UG_MIN(UG_MAX(value, least), most);
}

ug_verify_plan ug_verify_plan_of(const json_t *description, uint64_t seed)
{
    ug_verify_plan plan = {
        .seed = seed,
        .examples = (int)within(ug_json_integer_at(description, "examples"), 1, INT32_MAX / 2),
        .base = (int)ug_json_integer_at(description, "base"),
        .elements = ug_json_number_at(description, "elements"),
        .has_constants = ug_json_flag_at(description, "has_constants")};
    UG_EACH_ITEM (each, json_object_get(description, "dims")) {
        if (plan.n_dims == UG_MOST_PROBLEM_DIMS)
            break;
        ug_problem_dim *dim = &plan.dims[plan.n_dims++];
        UG_FORMAT(dim->name, "%s", ug_json_string_at(each, "name"));
        dim->size = within(ug_json_integer_at(each, "size"), 1, INT64_MAX / 4);
        dim->builds = ug_json_flag_at(each, "builds");
    }
    return plan;
}

/* ---- Sizes ---- */

/* Which dimensions an attempt may change. The last takes the first dimension for the batch. */
typedef enum freedom { APART, EQUALS_TOGETHER, NOT_THE_MODEL, ONLY_THE_FIRST, FREEDOMS } freedom;

static bool may_change(const ug_verify_plan *plan, int d, freedom f)
{
    return f == ONLY_THE_FIRST ? d == 0 : f != NOT_THE_MODEL || !plan->dims[d].builds;
}

/* So that all the dimensions together make a small case. */
static int64_t cap_of(const ug_verify_plan *plan)
{
    return INT64_C(1) << UG_MAX(4, 16 / UG_MAX(plan->n_dims, 2));
}

/* It keeps the factors that it can, which a kernel may rely on. */
static int64_t halved(int64_t size, int64_t cap)
{
    while (size > cap)
        size = size % 2 ? cap : size / 2;
    return size;
}

static int64_t ragged(int64_t size, int64_t cap, uint64_t salt)
{
    int64_t top = UG_MIN(size, cap);
    int64_t odd = (top - 1 - 2 * (int64_t)(salt % (uint64_t)UG_MAX(top / 8, 1))) | 1;
    return odd == size || odd < 3 ? (size + 1) | 1 : odd;
}

static void shrink(const ug_verify_plan *plan, freedom f, int64_t cap, ug_planned_case *c)
{
    for (int d = 0; d < plan->n_dims; d++)
        if (may_change(plan, d, f))
            c->sizes[d] = halved(plan->dims[d].size, cap);
}

static uint64_t salt_of(const ug_verify_plan *plan, int step, int d, freedom f)
{
    uint64_t whose = f == APART ? (uint64_t)d : (uint64_t)plan->dims[d].size;
    return ug_hash_add(ug_hash_add(plan->seed, (uint64_t)step), whose);
}

static bool is_shrunk(const ug_verify_plan *plan)
{
    return plan->elements > SMALL && plan->n_dims;
}

/* Each of these makes an attempt, or gives false. */

/* The last draw of the example. A solution may have a kernel for the example's shape alone, and
 * call PyTorch for any other. So where other values are tried on smaller sizes, this draw has them.
 */
static bool at_full_size(const ug_verify_plan *plan, int attempt, ug_planned_case *c)
{
    static const struct {
        const char *values;
        bool trained;
    } attempts[] = {{"large", true}, {"signed", true}, {"large", false}, {"signed", false}};
    int at = attempt + (!is_shrunk(plan) ? UG_COUNT(attempts) : plan->has_constants ? 0 : 2);
    if (at < UG_COUNT(attempts)) {
        c->group = UG_OTHER_VALUES;
        c->values = attempts[at].values;
        c->trained = attempts[at].trained;
        c->gives_way = true;
    }
    return at <= UG_COUNT(attempts);
}

static bool with_other_values(const ug_verify_plan *plan, int attempt, ug_planned_case *c)
{
    c->group = UG_OTHER_VALUES;
    int shrunk = is_shrunk(plan) ? FREEDOMS - EQUALS_TOGETHER : 0;
    if (attempt < shrunk)
        shrink(plan, EQUALS_TOGETHER + attempt, cap_of(plan), c);
    return attempt <= shrunk;
}

static bool with_ragged_sizes(const ug_verify_plan *plan, int step, int attempt, ug_planned_case *c)
{
    for (int d = 0; d < plan->n_dims; d++)
        if (may_change(plan, d, attempt))
            c->sizes[d] = ragged(plan->dims[d].size, cap_of(plan), salt_of(plan, step, d, attempt));
    return attempt < FREEDOMS;
}

/* The others are kept small. */
static bool with_one_size(const ug_verify_plan *plan, int d, const int64_t choices[3], int attempt,
                          ug_planned_case *c)
{
    static const struct {
        int choice;
        freedom others;
    } attempts[] = {{0, APART},         {0, EQUALS_TOGETHER}, {1, EQUALS_TOGETHER},
                    {1, NOT_THE_MODEL}, {2, APART},           {2, NOT_THE_MODEL}};
    if (attempt >= UG_COUNT(attempts))
        return false;
    freedom f = attempts[attempt].others;
    shrink(plan, f, plan->n_dims > 3 ? 8 : 16, c);
    for (int e = 0; e < plan->n_dims; e++)
        if (e == d || (f == EQUALS_TOGETHER && plan->dims[e].size == plan->dims[d].size))
            c->sizes[e] = choices[attempts[attempt].choice];
    return true;
}

/* Past the example, and past the largest block that a kernel may take to be enough. */
static bool with_one_grown(const ug_verify_plan *plan, int d, int attempt, ug_planned_case *c)
{
    int64_t size = plan->dims[d].size;
    int64_t choices[] = {UG_MAX(size + 1, PAST_ANY_BLOCK), size + 1, 2 * size};
    return with_one_size(plan, d, choices, attempt, c);
}

static bool at_random(const ug_verify_plan *plan, int step, int attempt, ug_planned_case *c)
{
    ug_random random = {ug_hash_add(plan->seed, (uint64_t)step), 0};
    uint64_t recipe = ug_random_next(&random) % (UG_COUNT(recipes) + 2);
    uint64_t sort = plan->n_dims ? ug_random_next(&random) % 4 : 0;
    if (recipe < UG_COUNT(recipes))
        c->values = recipes[recipe];
    if (sort == 0) {
        c->trained = recipe >= UG_COUNT(recipes) && plan->has_constants;
        c->values = recipe >= UG_COUNT(recipes) && !c->trained ? "large" : c->values;
        return with_other_values(plan, attempt, c);
    }
    if (sort == 1) {
        for (int d = 0; d < plan->n_dims; d++)
            if (may_change(plan, d, attempt))
                c->sizes[d] =
                    1 + (int64_t)(salt_of(plan, step, d, attempt) % (uint64_t)cap_of(plan));
        return attempt < FREEDOMS;
    }
    int d = (int)(ug_random_next(&random) % (uint64_t)plan->n_dims);
    int64_t edge = INT64_C(2) << ug_random_next(&random) % 13;
    int64_t choices[] = {edge - 1 + (int64_t)(ug_random_next(&random) % 3),
                         UG_MAX(plan->dims[d].size - 1, 1), edge};
    return with_one_size(plan, d, choices, attempt, c);
}

/* ---- Steps ---- */

static int steps_of_sizes(const ug_verify_plan *plan)
{
    return plan->n_dims ? 3 + UG_MIN(plan->n_dims, MOST_GROWN) : 0;
}

int ug_verify_usual_steps(const ug_verify_plan *plan)
{
    return plan->examples + MORE_DRAWS + UG_COUNT(recipes) + plan->has_constants +
           steps_of_sizes(plan) + 1;
}

static bool with_other_sizes(const ug_verify_plan *plan, int step, int attempt, ug_planned_case *c)
{
    if (step == 1) /* where padding with zeros shows */
        c->values = "negative";
    if (step < 2)
        return with_ragged_sizes(plan, step, attempt, c);
    if (step == 2)
        return with_one_size(plan, 0, (int64_t[]){1, 1, 1}, attempt, c);
    bool is_last = step + 1 == steps_of_sizes(plan);
    return with_one_grown(plan, is_last ? 0 : plan->n_dims - 1 - (step - 3), attempt, c);
}

bool ug_verify_plan_case(const ug_verify_plan *plan, int step, int attempt, ug_planned_case *c)
{
    *c = (ug_planned_case){.example = plan->base, .draw = step, .values = "own"};
    for (int d = 0; d < plan->n_dims; d++)
        c->sizes[d] = plan->dims[d].size;
    int at = step - MORE_DRAWS; /* among the other examples */
    c->repeats = step == 1;
    if (at >= 0 && at < plan->examples - 1)
        c->example = at + (at >= plan->base);
    if ((at -= plan->examples - 1) < 0)
        return attempt == 0;
    if (at-- == 0)
        return at_full_size(plan, attempt, c);
    if (at < UG_COUNT(recipes) + plan->has_constants) {
        c->trained = at == UG_COUNT(recipes);
        c->values = c->trained ? "own" : recipes[at];
        return with_other_values(plan, attempt, c);
    }
    at -= UG_COUNT(recipes) + plan->has_constants;
    if (at == steps_of_sizes(plan)) {
        c->values = "infinite";
        c->optional = true;
        return with_other_values(plan, attempt, c);
    }
    c->group = UG_OTHER_SIZES;
    return at < steps_of_sizes(plan) ? with_other_sizes(plan, at, attempt, c)
                                     : at_random(plan, step, attempt, c);
}

json_t *ug_planned_case_to_json(const ug_verify_plan *plan, const ug_planned_case *c)
{
    json_t *sizes = json_object();
    for (int d = 0; d < plan->n_dims; d++)
        if (c->sizes[d] != plan->dims[d].size)
            json_object_set_new(sizes, plan->dims[d].name, json_integer(c->sizes[d]));
    return json_pack("{si si ss sb so}", "example", c->example, "draw", c->draw, "values",
                     c->values, "trained", c->trained, "sizes", sizes);
}

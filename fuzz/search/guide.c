/* Pairwise covering, built greedily as the run goes. An aspect's levels are the bits of a word. */
#include "fuzz/search/guide.h"

#include "fuzz/case/predicate.h"

#include <math.h>
#include <stdlib.h>

enum { SMALL_SIZES = 8, LEVELS = 32, WORDS = UG_ROUND_UP(UG_MAX_ASPECTS, 2) };

/* Where each kind of level begins in the word of a size, of values, and of gradients. */
enum { ONE, AT_LEAST, ALIGNMENT = 24 };
enum {
    PATTERN,
    ACCENT = PATTERN + UG_ANY_CLASS, /* labels have the levels of other tensors' patterns */
    MAGNITUDE = ACCENT + UG_ACCENTS,
    MEAN = MAGNITUDE + 5
};
enum { NEEDED, NOT_NEEDED = UG_GUIDED_TENSORS };
_Static_assert(MEAN + 5 <= LEVELS, "the levels of values fit a word");

typedef struct history {
    int64_t cases, wasted;
} history;

typedef struct record {
    uint32_t dull[WORDS]; /* levels that hide others, and so are sought only once in a round */
    history all, of_level[UG_MAX_ASPECTS][LEVELS];
    uint32_t seen[]; /* for each aspect and level, the words of all that has run beside it */
} record;

struct ug_guide {
    int op, n_aspects, n_words; /* an even number, so that two are counted at once */
    ug_op_capabilities caps;
    ug_aspect aspects[UG_MAX_ASPECTS];
    record *record; /* in a store, or else straight after this */
};

/* A size has every magnitude up to its own: it does all that a smaller one does. */
static uint32_t size_levels(int64_t size)
{
    if (size == 1)
        return UG_BIT(ONE);
    int magnitudes =
        UG_MIN(1 + (63 - __builtin_clzll((uint64_t)size - 1)) / 2, ALIGNMENT - AT_LEAST);
    int alignment = !(size & (size - 1)) ? 0 : size % 8 == 0 ? 1 : size % 2 == 0 ? 2 : 3;
    return (UG_BIT(magnitudes) - 1) << AT_LEAST | (size > 2 ? UG_BIT(ALIGNMENT + alignment) : 0);
}

static uint32_t value_levels(const ug_recipe *recipe)
{
    float scale = recipe->pattern < UG_CONSTANT_VALUE ? recipe->scale : 0,
          mean = fabsf(recipe->mean);
    float most = UG_MAX(scale, mean);
    int magnitude = (most >= 0.005F) + (most >= 0.5F) + (most >= 8) + (most >= 200);
    int offset = mean <= scale / 2 ? 0 : 1 + (mean >= 30 * scale) + 2 * (recipe->mean < 0);
    return UG_BIT(PATTERN + recipe->pattern % UG_ANY_CLASS) | UG_BIT(ACCENT + recipe->accent) |
           UG_BIT(MAGNITUDE + magnitude) | UG_BIT(MEAN + offset);
}

static uint32_t levels_of(const ug_guide *guide, const ug_case *c, int aspect)
{
    const ug_graph *graph = ug_op_graph(guide->op);
    int i = guide->aspects[aspect].index;
    switch (guide->aspects[aspect].kind) {
    case UG_ASPECT_DTYPE:
        return UG_BIT(ug_dtype_number(c->dtype));
    case UG_ASPECT_GRADIENTS: {
        uint32_t all = graph->differentiable.words[0] & guide->caps.gradients.words[0] &
                       (UG_BIT(UG_GUIDED_TENSORS) - 1);
        uint32_t needed = all & c->gradients.words[0];
        return needed ? needed << NEEDED | (all & ~needed) << NOT_NEEDED : 0;
    }
    case UG_ASPECT_OPTION:
        return UG_BIT(ug_option_choice(&graph->options[i], c->options[i]));
    case UG_ASPECT_SIZE:
        return size_levels(c->sizes[i]);
    case UG_ASPECT_VALUES:
        return value_levels(&c->recipes[i]);
    default:
        return UG_BIT(c->recipes[i].layout);
    }
}

/* Those that make elements alike or 0, so that a mistaken index or term changes nothing. */
static uint32_t degenerate_levels(int op, ug_aspect aspect)
{
    if (aspect.kind == UG_ASPECT_VALUES &&
        ug_op_graph(op)->tensors[aspect.index].domain == UG_LABELS)
        return UG_BIT(PATTERN + UG_FIRST_CLASS % UG_ANY_CLASS) |
               UG_BIT(PATTERN + UG_LAST_CLASS % UG_ANY_CLASS);
    if (aspect.kind == UG_ASPECT_VALUES)
        return UG_BIT(PATTERN + UG_CONSTANT_VALUE) | UG_BIT(ACCENT + UG_ONE_ROW) |
               UG_BIT(ACCENT + UG_ONE_EACH_ROW);
    return aspect.kind == UG_ASPECT_LAYOUT ? UG_BIT(UG_REPEATED) | UG_BIT(UG_BROADCAST) : 0;
}

static size_t seen_bytes(int aspects)
{
    return sizeof(uint32_t) * aspects * LEVELS * UG_ROUND_UP(aspects, 2);
}

static size_t row_of(const ug_guide *guide, int aspect, int level)
{
    return (size_t)(aspect * LEVELS + level) * guide->n_words;
}

/* Null if the store is full. */
static record *record_in(ug_guide_store *store, int op, size_t bytes)
{
    uint32_t words = UG_ROUND_UP(bytes, 64) / sizeof *store->words;
    if (!store->starts[op] && store->used < UG_COUNT(store->words)) {
        uint32_t first = atomic_fetch_add(&store->used, words);
        if (first + words <= UG_COUNT(store->words))
            atomic_compare_exchange_strong(&store->starts[op], &(uint32_t){0}, 1 + first);
    }
    return store->starts[op] ? (record *)(store->words + store->starts[op] - 1) : NULL;
}

ug_guide *ug_guide_new(int op, const ug_op_capabilities *caps, ug_guide_store *store)
{
    ug_aspect aspects[UG_MAX_ASPECTS];
    int count = ug_case_aspects(op, caps, aspects);
    size_t bytes = sizeof(record) + seen_bytes(count);
    record *stored = store ? record_in(store, op, bytes) : NULL;
    ug_guide *guide = calloc(1, sizeof *guide + (stored ? 0 : bytes));
    if (!guide)
        return NULL;
    guide->record = stored ? stored : (record *)(guide + 1);
    guide->op = op;
    guide->caps = *caps;
    guide->n_aspects = count;
    guide->n_words = UG_ROUND_UP(count, 2);
    for (int a = 0; a < count; a++) {
        guide->aspects[a] = aspects[a];
        guide->record->dull[a] |= degenerate_levels(op, aspects[a]);
    }
    return guide;
}

void ug_guide_free(ug_guide *guide)
{
    free(guide);
}

/* The new pairs that those levels of one aspect make with each other, and with the rest of a case.
 * `lively` has the levels of every aspect that are not dull, and takes this one's. */
UG_VECTORISED static int new_pairs(const ug_guide *guide, int aspect, uint32_t levels,
                                   uint32_t *lively)
{
    int count = 0;
    lively[aspect] = levels & ~guide->record->dull[aspect];
    for (uint32_t left = levels; left; left &= left - 1) {
        const uint32_t *seen = guide->record->seen + row_of(guide, aspect, __builtin_ctz(left));
        if (UG_HAS(guide->record->dull[aspect], __builtin_ctz(left)) && seen[aspect])
            return 0;
        for (int word = 0; word < guide->n_words; word += 2) {
            uint64_t here, before;
            memcpy(&here, lively + word, sizeof here);
            memcpy(&before, seen + word, sizeof before);
            count += __builtin_popcountll(here & ~before);
        }
    }
    return count;
}

typedef struct drawing {
    const ug_guide *guide;
    ug_case *c;
    ug_affordable *affordable;
    ug_random *random;
    bool small;
    uint32_t lively[WORDS];
} drawing;

static void redraw(const drawing *d, ug_case *c, ug_aspect aspect)
{
    if (d->small && aspect.kind == UG_ASPECT_SIZE)
        c->sizes[aspect.index] = 1 + ug_random_below(d->random, SMALL_SIZES);
    else
        ug_case_redraw(c, aspect, &d->guide->caps, d->random);
}

static bool may_grow(const drawing *d, ug_case *c)
{
    ug_error ignored;
    const ug_plan *plan = ug_case_settle(c, &ignored);
    return plan && d->affordable(c, plan);
}

/* Gives the new pairs of the best of a few draws of one aspect, which the case then has. */
static int improve(drawing *d, int aspect)
{
    const ug_guide *guide = d->guide;
    const ug_aspect what = guide->aspects[aspect];
    bool is_size = what.kind == UG_ASPECT_SIZE;
    bool upstream = what.kind == UG_ASPECT_VALUES && what.index >= ug_op_graph(guide->op)->n_inputs;
    uint32_t best = levels_of(guide, d->c, aspect);
    int most = new_pairs(guide, aspect, best, d->lively);
    for (int draws = is_size && !d->small ? 8 : upstream ? 1 : 3; draws; draws--) {
        ug_case other;
        ug_case_copy(&other, d->c);
        redraw(d, &other, what);
        uint32_t levels = levels_of(guide, &other, aspect);
        int count = levels == best ? 0 : new_pairs(guide, aspect, levels, d->lively);
        if (count <= most ||
            (is_size && other.sizes[what.index] > d->c->sizes[what.index] && !may_grow(d, &other)))
            continue;
        ug_case_copy(d->c, &other);
        best = levels;
        most = count;
    }
    d->lively[aspect] = best & ~guide->record->dull[aspect];
    return most;
}

static void read_levels(drawing *d)
{
    for (int a = 0; a < d->guide->n_aspects; a++)
        d->lively[a] = levels_of(d->guide, d->c, a) & ~d->guide->record->dull[a];
}

/* Improves the aspects from `first` up to `end`, in any order, and gives their new pairs. */
static int improve_some(drawing *d, int first, int end)
{
    int order[UG_MAX_ASPECTS] = {0}, found = 0;
    for (int i = 0; i < end - first; i++) {
        int place = (int)ug_random_below(d->random, i + 1);
        order[i] = order[place];
        order[place] = first + i;
    }
    read_levels(d);
    for (int i = 0; i < end - first; i++)
        found += improve(d, order[i]);
    return found;
}

void ug_guide_draw(ug_guide *guide, ug_case *c, ug_affordable *affordable, ug_random *random)
{
    const double least_new = 0.03; /* of a case's pairs, for the round to go on */
    /* Every other case is small: as cheap as a case can be, with the sharpest budgets. */
    drawing d = {guide, c, affordable, random, .small = guide->record->all.cases % 2 == 0};
    int settings = 0, levels = 0;
    ug_case_draw(c, guide->op, &guide->caps, random);
    for (int a = 0; a < guide->n_aspects; a++) {
        settings += guide->aspects[a].kind <= UG_ASPECT_OPTION;
        if (d.small && guide->aspects[a].kind == UG_ASPECT_SIZE)
            redraw(&d, c, guide->aspects[a]);
    }

    /* What chooses the plan comes first, since a new plan costs more than a small case. */
    improve_some(&d, 0, settings);
    (void)ug_case_fit(c, affordable, random);
    int found = improve_some(&d, settings, guide->n_aspects);

    for (int a = 0; a < guide->n_aspects; a++)
        levels += __builtin_popcount(d.lively[a]);
    if (found < least_new * levels * levels)
        memset(guide->record->seen, 0, seen_bytes(guide->n_aspects));
}

void ug_guide_improve_values(const ug_guide *guide, ug_case *c, ug_random *random)
{
    drawing d = {guide, c, .random = random};
    read_levels(&d);
    for (int a = 0; a < guide->n_aspects; a++)
        if (guide->aspects[a].kind == UG_ASPECT_VALUES)
            improve(&d, a);
}

/* Nearer to always than to what is usual; the 2 asks for a few cases first. */
static bool is_wasteful(const history *level, const history *all)
{
    return 2 * (double)level->wasted / (double)(level->cases + 2) >
           1 + (double)all->wasted / (double)all->cases;
}

void ug_guide_note(ug_guide *guide, const ug_case *c, bool wasted)
{
    uint32_t words[WORDS] = {0};
    for (int a = 0; a < guide->n_aspects; a++)
        words[a] = levels_of(guide, c, a);
    guide->record->all.cases++;
    guide->record->all.wasted += wasted;
    for (int a = 0; a < guide->n_aspects; a++) {
        UG_EACH_BIT (level, words[a]) {
            uint32_t *seen = guide->record->seen + row_of(guide, a, level);
            for (int word = 0; word < guide->n_words; word++)
                seen[word] |= words[word];
            history *own = &guide->record->of_level[a][level];
            own->cases++;
            own->wasted += wasted;
            guide->record->dull[a] &=
                ~UG_BIT(level) | degenerate_levels(guide->op, guide->aspects[a]);
            guide->record->dull[a] |=
                own->wasted && is_wasteful(own, &guide->record->all) ? UG_BIT(level) : 0;
        }
    }
}

int64_t ug_guide_cases(const ug_guide *guide)
{
    return guide->record->all.cases;
}

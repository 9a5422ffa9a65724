/* Walks among the compiled variants. */
#include "fuzz/search/revisit.h"

#include <stdlib.h>

enum { MOST_STARTS = 4096, VISITS_OF_A_FAILURE = 8, MOST_FAILURES = 12 };

typedef struct start {
    int visits;
    int failures; /* in a row; after MOST_FAILURES it is left alone */
    ug_case c;    /* cut to its size */
} start;

typedef struct change {
    int tries, compiled;
} change;

/* Of each aspect: any new draw; and for a size, one that is like the old. */
typedef change changes[UG_MAX_ASPECTS][2];

static struct {
    int count;
    start *starts[MOST_STARTS];
    changes *of_op[UG_MAX_OPS];

    start *from;    /* of the last case */
    change *made;   /* in it; or null */
    ug_case latest; /* the last that ran without compiling */
    bool goes_on;   /* from that */
} self;

void ug_revisit_add(const ug_case *c)
{
    if (!self.of_op[c->op])
        self.of_op[c->op] = calloc(1, sizeof(changes));
    start *added = self.count < MOST_STARTS && self.of_op[c->op]
                       ? malloc(offsetof(start, c) + ug_case_size(c))
                       : NULL;
    if (!added)
        return;
    added->visits = added->failures = 0;
    ug_case_copy(&added->c, c);
    self.starts[self.count++] = added;
}

static bool comes_before(const start *a, const start *b, const double *spent)
{
    return a->c.op == b->c.op ? a->visits < b->visits : spent[a->c.op] < spent[b->c.op];
}

bool ug_revisit_choose(ug_case *c, ug_set ops, const double *spent, ug_random *random)
{
    if (self.goes_on && UG_IN(ops, self.latest.op) && ug_random_chance(random, 0.75)) {
        ug_case_copy(c, &self.latest);
    } else {
        self.from = NULL;
        for (int i = 0; i < self.count; i++)
            if (UG_IN(ops, self.starts[i]->c.op) && self.starts[i]->failures < MOST_FAILURES &&
                (!self.from || comes_before(self.starts[i], self.from, spent)))
                self.from = self.starts[i];
        if (self.from)
            ug_case_copy(c, &self.from->c);
    }
    self.goes_on = false;
    self.made = NULL;
    return self.from && ++self.from->visits;
}

/* Kernels are compiled for the next power of two, and for whether a size is a multiple of 16. */
static int64_t size_like(int64_t size, ug_random *random)
{
    enum { VECTOR = 16 };
    if (size <= 2)
        return size;
    int64_t half = INT64_C(1) << (63 - __builtin_clzll((uint64_t)size - 1));
    const int64_t sizes[] = {half + 1, 2 * half, half + 1 + ug_random_below(random, half)};
    int64_t like = UG_RANDOM_PICK(random, sizes);
    return size % VECTOR ? like - (like % VECTOR == 0) : UG_ROUND_UP(like, VECTOR);
}

static double chance_of(const change *tried, bool may_miss)
{
    const double of_a_first_try = 0.02;
    if (may_miss)
        return 1 - tried->compiled / (tried->tries + 1.0);
    return tried->compiled ? 0 : tried->tries ? 1 : of_a_first_try;
}

void ug_revisit_change(ug_case *c, const ug_op_capabilities *caps, bool may_miss, ug_random *random)
{
    ug_aspect aspects[UG_MAX_ASPECTS];
    int which = (int)ug_random_below(random, ug_case_aspects(c->op, caps, aspects));
    ug_aspect aspect = aspects[which];
    bool like = aspect.kind == UG_ASPECT_SIZE && ug_random_chance(random, 0.6);
    change *tried = &(*self.of_op[c->op])[which][like];
    ug_case_mutate_values(c, random);
    if (aspect.kind == UG_ASPECT_VALUES || !ug_random_chance(random, chance_of(tried, may_miss)))
        return;

    ug_case before;
    ug_case_copy(&before, c);
    if (like)
        c->sizes[aspect.index] = size_like(c->sizes[aspect.index], random);
    else
        ug_case_redraw(c, aspect, caps, random);
    self.made = ug_case_equal(c, &before) ? NULL : tried;
}

void ug_revisit_note(const ug_case *c, bool compiles, bool failed)
{
    if (self.made) {
        self.made->tries++;
        self.made->compiled += compiles;
    }
    self.from->visits += failed ? VISITS_OF_A_FAILURE : 0;
    self.goes_on = !compiles && !failed;
    self.from->failures = self.goes_on ? 0 : self.from->failures + failed;
    if (self.goes_on)
        ug_case_copy(&self.latest, c);
}

/* Deadlines while compiling, one compilation of each variant, and configurations. */
#include "fuzz/workers/services.h"

#include "base/process.h"
#include "base/text.h"

#include <math.h>
#include <unistd.h>

enum { MOST_TUNERS = 64 };
static const double longest_compile = 600; /* seconds */

static ug_services self;
static atomic_int depth;             /* of compilations within compilations */
static uint64_t tuners[MOST_TUNERS]; /* hashes of the kernels' names, in their order in the trial */
static bool is_first_launch;         /* of the one that last asked */
static size_t before_its_line;       /* which it may write again, if a configuration does not fit */
static int chosen;                   /* for it; or -1 if it is not the case's kernel */

ug_services *ug_these_services(void)
{
    return &self;
}

void ug_services_begin(void)
{
    self.compiled = 0;
    self.variants = 0;
    self.put_off = 0;
    self.slot->tuned.kernels = self.slot->tuned.most = self.slot->tuned.instead = 0;
    self.slot->tuned.lines[0] = '\0';
}

static void compiling(int active)
{
    int now_active = atomic_fetch_add(&depth, active ? 1 : -1) + (active ? 1 : -1);
    if (now_active == (active ? 1 : 0)) /* the outermost begins or ends */
        self.compiled += active ? -ug_now() : ug_now();
    if (!self.slot)
        return;
    if (!now_active && self.slot->variant) {
        ug_variant_add(&self.shared->variants, self.slot->variant);
        self.slot->variant = 0;
    }
    self.slot->compiling = now_active > 0;
    double longest = self.slot->variant && self.patience > 0 ? self.patience : longest_compile;
    if (self.slot->deadline != 0)
        self.slot->deadline = ug_now() + (now_active > 0 ? longest : self.allowance);
}

static bool is_claimed(uint64_t variant)
{
    for (int slot = 0; slot < self.shared->n_slots; slot++)
        if (self.shared->slots[slot].variant == variant)
            return true;
    return false;
}

static int may_compile(uint64_t variant)
{
    if (!self.slot || depth)
        return true;
    variant += !variant;
    ug_variants *variants = &self.shared->variants;
    ug_op_variants *op = &variants->ops[self.slot->current.op];
    ug_compiles compiles = op->whole ? UG_COMPILES_ALL : self.compiles;
    op->named = true;
    if (variant == self.break_at) {
        self.put_off = variant;
        return false;
    }
    if (compiles == UG_COMPILES_ALL) {
        double until = self.patience > 0 ? ug_now() + self.patience : INFINITY;
        compiling(1);
        while (is_claimed(variant) && ug_now() < until)
            usleep(10000);
        compiling(0);
        compiles = ug_now() < until ? compiles : UG_COMPILES_NONE;
    }
    if (ug_variant_is_compiled(variants, variant))
        return true;
    if (compiles == UG_COMPILES_NONE ||
        (compiles == UG_COMPILES_UNCLAIMED && is_claimed(variant))) {
        self.put_off = variant;
        return false;
    }
    self.slot->variant = variant;
    self.variants++;
    return true;
}

static int configuration(const char *kernel, int count, int *tunes)
{
    *tunes = is_first_launch = false;
    if (!self.slot || count < 2)
        return 0;
    const ug_case *c = &self.slot->current;
    ug_tuned *tuned = &self.slot->tuned;
    uint64_t name = ug_hash_bytes(0, kernel, strlen(kernel));
    int place = 0;
    while (place < tuned->kernels && tuners[place] != name)
        place++;
    is_first_launch = place == tuned->kernels && place < MOST_TUNERS;
    if (is_first_launch)
        tuners[tuned->kernels++] = name;
    before_its_line = strlen(tuned->lines);

    ug_op_variants *op = &self.shared->variants.ops[c->op];
    count = UG_MIN(count, UG_MAX_CONFIGURATIONS);
    op->configurations = UG_MAX(op->configurations, count);
    op->tuners = UG_MAX(op->tuners, tuned->kernels);
    *tunes = is_first_launch && (c->tunes || c->order == UG_FIRST_CALL);
    chosen = -1;
    if (c->tuned_kernel && c->tuned_kernel != 1 + place)
        return 0;
    tuned->most = UG_MAX(tuned->most, count);
    return chosen = c->configuration % count;
}

static void configured(const char *kernel, int number, const char *words)
{
    if (!is_first_launch)
        return;
    if (chosen >= 0 && number != chosen)
        self.slot->tuned.instead = 1 + number;
    char *lines = self.slot->tuned.lines, line[UG_MESSAGE_SIZE];
    size_t used = before_its_line;
    UG_FORMAT(line, "%s %s\n", kernel, words);
    if (used + strlen(line) < sizeof self.slot->tuned.lines)
        memcpy(lines + used, line, strlen(line) + 1);
}

ug_host ug_services_host(void)
{
    return (ug_host){.compiling = compiling,
                     .may_compile = may_compile,
                     .configuration = configuration,
                     .configured = configured};
}

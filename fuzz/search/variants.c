/* The table of variants, and the turns of configurations. */
#include "fuzz/search/variants.h"

/* The variant's place, or the empty one where it would go. */
static size_t find(const ug_variants *variants, uint64_t variant)
{
    size_t at = ug_mix64(variant) % UG_COUNT(variants->compiled);
    while (variants->compiled[at] && variants->compiled[at] != variant)
        at = (at + 1) % UG_COUNT(variants->compiled);
    return at;
}

bool ug_variant_is_compiled(const ug_variants *variants, uint64_t variant)
{
    return variants->compiled[find(variants, variant)] == variant;
}

void ug_variant_add(ug_variants *variants, uint64_t variant)
{
    while (variants->count < UG_MAX_COMPILED && !ug_variant_is_compiled(variants, variant))
        variants->count += atomic_compare_exchange_strong(
            &variants->compiled[find(variants, variant)], &(uint64_t){0}, variant);
}

void ug_variants_configure(ug_op_variants *op, ug_case *c, ug_random *random)
{
    const double share_that_tunes = 0.15, share_of_one = 0.3;
    int count = op->configurations;
    if (!count)
        return;
    bool of_one = op->tuners > 1 && ug_random_chance(random, share_of_one);
    c->tuned_kernel = of_one ? (uint8_t)(1 + ug_random_below(random, op->tuners)) : 0;
    c->configuration =
        (uint16_t)(of_one ? 1 + ug_random_below(random, count - 1) : ++op->turn % count);
    c->tunes = ug_random_chance(random, share_that_tunes);
}

int ug_configurations_tried(const ug_op_variants *op)
{
    int count = 0;
    for (int i = 0; i < op->configurations; i++)
        count += op->tried[i];
    return count;
}

/* Drawing cases for the pairs that they cover. */
#include "fuzz/case/predicate.h"
#include "fuzz/search/guide.h"
#include "tests/support/cases.h"

static bool is_light(const ug_case *c, const ug_plan *plan)
{
    return ug_case_elements(c, plan->graph) <= 5000;
}

static void draw(ug_guide *guide, ug_case *c, ug_random *random)
{
    ug_guide_draw(guide, c, is_light, random);
    settle(c);
}

/* Of an option's value with another's, in the first cases of many runs. */
static int pairs_of_options(bool guided)
{
    int op = op_named("cross_entropy"), pairs = 0;
    const ug_graph *graph = ug_op_graph(op);
    ug_op_capabilities caps = ug_capabilities_of_everything(op);
    for (int seed = 0; seed < 50; seed++) {
        bool seen[UG_MAX_OPTIONS][UG_MAX_CHOICES][UG_MAX_OPTIONS][UG_MAX_CHOICES] = {0};
        ug_guide *guide = ug_guide_new(op, &caps, NULL);
        ug_random random = {seed, 0};
        for (int round = 0; round < 10; round++) {
            ug_case c;
            if (guided)
                draw(guide, &c, &random);
            else
                ug_case_draw(&c, op, &caps, &random);
            ug_guide_note(guide, &c, false);
            for (int i = 0; i < graph->n_options; i++) {
                for (int j = 0; j < i; j++) {
                    bool *pair = &seen[i][ug_option_choice(&graph->options[i], c.options[i])][j]
                                      [ug_option_choice(&graph->options[j], c.options[j])];
                    pairs += !*pair;
                    *pair = true;
                }
            }
        }
        ug_guide_free(guide);
    }
    return pairs;
}

TEST(the_first_cases_cover_more_pairs_than_random_ones)
{
    int guided = pairs_of_options(true), blind = pairs_of_options(false);
    require(guided > 1.15 * blind, "%d pairs against %d", guided, blind);
}

TEST(cases_stay_within_the_capabilities_and_are_seldom_too_dear)
{
    static ug_capabilities caps;
    for (int op = 0; op < ug_op_count(); op++) {
        ug_op_capabilities *own = &caps.ops[op];
        *own = ug_capabilities_of_everything(op);
        own->dtypes = UG_BIT(UG_FP16);
        own->options &= 0x5555;
        own->gradients.words[0] &= op % 3 ? 2 : 0;
        own->strided = op % 2;
        own->clobbers = ug_set_of(0);
        ug_guide *guide = ug_guide_new(op, own, NULL);
        ug_random random = {op, 0};
        int too_dear = 0;
        for (int round = 0; round < rounds(200); round++) {
            ug_case c;
            draw(guide, &c, &random);
            require(ug_capabilities_covers(&caps, &c, NULL, 0) &&
                        UG_WITHIN(c.gradients, own->gradients),
                    "%s", case_text(&c));
            too_dear += !is_light(&c, ug_case_plan(&c));
            ug_guide_note(guide, &c, false);
        }
        assert_true(too_dear <= rounds(200) / 20);
        ug_guide_free(guide);
    }
}

static int transposed_cases(bool they_fail)
{
    int op = op_named("layer_norm"), count = 0;
    ug_op_capabilities caps = ug_capabilities_of_everything(op);
    ug_guide *guide = ug_guide_new(op, &caps, NULL);
    ug_random random = {0, 0};
    for (int round = 0; round < 3000; round++) {
        ug_case c;
        draw(guide, &c, &random);
        count += c.recipes[0].layout == UG_TRANSPOSED;
        ug_guide_note(guide, &c, they_fail && c.recipes[0].layout == UG_TRANSPOSED);
    }
    ug_guide_free(guide);
    return count;
}

TEST(what_always_fails_is_drawn_far_less_but_still_drawn)
{
    int usual = transposed_cases(false), failing = transposed_cases(true);
    require(failing > 10 && 3 * failing < usual, "%d cases against %d", failing, usual);
}

/* Of a pattern of the first tensor with its accent, in new values for one case. */
static int pairs_of_values(bool guided)
{
    ug_case parent = plain_case("softmax", UG_FP16, 3, 5);
    ug_op_capabilities caps = ug_capabilities_of_everything(parent.op);
    ug_guide *guide = ug_guide_new(parent.op, &caps, NULL);
    ug_random random = {0, 0};
    bool seen[UG_PATTERNS][UG_ACCENTS] = {0};
    int pairs = 0;
    for (int round = 0; round < 40; round++) {
        ug_case c = parent;
        ug_case_mutate_values(&c, &random);
        if (guided)
            ug_guide_improve_values(guide, &c, &random);
        settle(&c);
        ug_guide_note(guide, &c, false);
        assert_memory_equal(c.sizes, parent.sizes, sizeof c.sizes);
        assert_true(c.dtype == parent.dtype && UG_SAME_SET(c.gradients, parent.gradients) &&
                    c.recipes[0].layout == UG_CONTIGUOUS);
        pairs += !seen[c.recipes[0].pattern][c.recipes[0].accent];
        seen[c.recipes[0].pattern][c.recipes[0].accent] = true;
    }
    ug_guide_free(guide);
    return pairs;
}

TEST(new_values_for_a_compiled_case_cover_more_pairs_and_change_nothing_else)
{
    int guided = pairs_of_values(true), blind = pairs_of_values(false);
    require(guided > 1.5 * blind, "%d pairs against %d", guided, blind);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_cases_cover_more_pairs_than_random_ones),
        cmocka_unit_test(cases_stay_within_the_capabilities_and_are_seldom_too_dear),
        cmocka_unit_test(what_always_fails_is_drawn_far_less_but_still_drawn),
        cmocka_unit_test(new_values_for_a_compiled_case_cover_more_pairs_and_change_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

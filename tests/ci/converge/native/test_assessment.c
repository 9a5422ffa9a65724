/* The models' rule, on made-up runs whose distances from the exact one are known. */
#include "ci/converge/verdict/assessment.h"
#include "tests/support/check.h"

#include <math.h>
#include <string.h>

typedef struct runs {
    double values[2 + UG_RIGHT_RUNS][UG_STEPS], untrained[UG_STEPS];
    ug_comparison comparison;
} runs;

/* The exact run is all 1, and the right runs are off by 0.01. The candidate is off by `off` from
 * element `first` on, and as they are before it. */
static const ug_comparison *make_runs(runs *r, double off, int first)
{
    ug_comparison *c = &r->comparison;
    for (int run = 0; run < 2 + UG_RIGHT_RUNS; run++) {
        for (int i = 0; i < UG_STEPS; i++)
            r->values[run][i] = 1 + (run == 0 ? 0 : run == 1 && i >= first ? off : 0.01);
        *(run == 0   ? &c->exact
          : run == 1 ? &c->candidate
                     : &c->right[run - 2]) =
            (ug_tensor){r->values[run], UG_FP64, 1, {UG_STEPS}, {1}};
    }
    return c;
}

typedef struct story {
    double gradient_off, loss_off; /* from the second probe on; from step 9 on */
    bool no_kernel, cut_short;
    bool weights_barely_move, nothing_moves; /* by less than their limits */
    bool noisy_gradients;
} story;

static json_t *assess(story s)
{
    ug_subject subject = {"made_up", UG_WITH_LOGITS, UG_BF16, 0, "small", "unused"};
    ug_error error;
    runs r;
    ug_assessment *a = ug_assessment_begin(&subject, &error);
    ug_assess_count(a, "mine", !s.no_kernel, !s.no_kernel);
    for (int step = 0; step < UG_STEPS; step++)
        if (ug_step_is_probed(step)) {
            make_runs(&r, step ? s.gradient_off : 0.01, 0);
            r.values[2][0] += s.noisy_gradients ? 3 : 0;
            ug_band_add_gradient(ug_assessment_band(a), (ug_site){step, "layers.3.mlp.weight"},
                                 &r.comparison);
        }
    for (int figure = 0; figure < (s.cut_short ? 1 : UG_FIGURES); figure++) {
        bool still = s.nothing_moves || (s.weights_barely_move && figure == UG_WEIGHTS);
        make_runs(&r, figure == UG_LOSSES ? s.loss_off : 0.01, 9);
        for (int i = 0; i < UG_STEPS; i++)
            r.untrained[i] = still ? 1.05 : 2;
        r.comparison.untrained = (ug_tensor){r.untrained, UG_FP64, 1, {UG_STEPS}, {1}};
        ug_band_add_figure(ug_assessment_band(a), figure, "w", &r.comparison);
    }
    json_t *assessed = ug_assessment_finish(a),
           *result = json_incref(json_object_get(assessed, "result"));
    json_decref(assessed);
    return result;
}

static void expect_failure(story s, const char *check, int step)
{
    json_t *result = assess(s), *failure = json_object_get(result, "failure");
    assert_string_equal(ug_json_string_at(result, "tier"), "wrong");
    assert_string_equal(ug_json_string_at(failure, "check"), check);
    assert_int_equal(ug_json_number_at(failure, "step"), step);
    json_decref(result);
}

static void run_inside_the_band_is_eager_at_best_without_calls(void **state)
{
    (void)state;
    json_t *result = assess((story){0.01 * 1.2 * sqrt(1.2), 0.02, .no_kernel = false}),
           *drift = json_object_get(result, "drift");
    assert_string_equal(ug_json_string_at(result, "tier"), "eager");
    assert_string_equal(ug_json_string_at(result, "judging"), "drift_only");
    assert_true(ug_json_number_at(drift, "value") == 1.2);
    assert_true(ug_json_number_at(json_object_get(drift, "layers"), "layers.3") == 1.2);
    assert_true(ug_json_number_at(json_object_get(json_object_get(result, "tolerance"), "losses"),
                                  "value") == 0.01);
    json_decref(result);
}

static void leaving_the_band_is_wrong_from_its_first_step(void **state)
{
    (void)state;
    expect_failure((story){0.1, 0.01, .no_kernel = false}, "drift", UG_STEPS / 2);
    expect_failure((story){0.01, 1, .no_kernel = false}, "losses", 9);
}

static void nan_never_passes(void **state)
{
    (void)state;
    expect_failure((story){NAN, 0.01, .no_kernel = false}, "drift", UG_STEPS / 2);
    expect_failure((story){0.01, NAN, .no_kernel = false}, "losses", 9);
}

static void run_with_no_kernel_or_no_end_has_no_tier(void **state)
{
    (void)state;
    for (int i = 0; i < 2; i++) {
        json_t *result = assess((story){0.01, 0.01, .no_kernel = i == 0, .cut_short = i == 1});
        assert_string_equal(ug_json_string_at(result, "status"), "undecided");
        assert_true(json_is_null(json_object_get(result, "tier")));
        json_decref(result);
    }
}

static void figure_whose_limit_passes_its_signal_is_undecided(void **state)
{
    (void)state;
    json_t *result = assess((story){0.01, 0.01, .weights_barely_move = true});
    const json_t *weights = ug_json_at(result, "tolerance", "weights");
    assert_string_equal(ug_json_string_at(result, "tier"), "eager");
    assert_true(ug_json_number_at(weights, "signal") == 0.025);
    assert_true(ug_json_flag_at(weights, "undecided"));
    assert_null(json_object_get(weights, "level"));
    assert_false(
        ug_json_flag_at(ug_json_at(result, "tolerance", "log_probabilities"), "undecided"));
    json_decref(result);
}

static void run_with_no_decided_figure_or_gradient_can_fail_and_cannot_pass(void **state)
{
    (void)state;
    for (int i = 0; i < 2; i++) {
        json_t *result =
            assess((story){0.01, 0.01, .nothing_moves = i == 0, .noisy_gradients = i == 1});
        assert_string_equal(ug_json_string_at(result, "status"), "undecided");
        assert_non_null(
            strstr(ug_json_string_at(result, "reason"), i ? "zeros" : "learnt nothing"));
        json_decref(result);
    }
    expect_failure((story){0.01, 1, .nothing_moves = true}, "losses", 9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(run_inside_the_band_is_eager_at_best_without_calls),
        cmocka_unit_test(leaving_the_band_is_wrong_from_its_first_step),
        cmocka_unit_test(nan_never_passes),
        cmocka_unit_test(run_with_no_kernel_or_no_end_has_no_tier),
        cmocka_unit_test(figure_whose_limit_passes_its_signal_is_undecided),
        cmocka_unit_test(run_with_no_decided_figure_or_gradient_can_fail_and_cannot_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

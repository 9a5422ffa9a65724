/* A patched model's calls are judged on the GPU by a process of their own, or else by the CPU. */
#include "ci/converge/hf/calls.h"
#include "tests/oracle/gpu/machine.h"

#include <signal.h>

static char findings[] = "/tmp/ulpgate-XXXXXX";
static const ug_subject subject = {.model = "hf:llama", .dtype = UG_FP32, .findings = findings};

/* Of swiglu's output, which is too large by that share. */
static ug_tier tier_of(ug_hf_gpu_judge *gpu, double excess)
{
    float gate[] = {1, -2, 3, 0.5f}, up[] = {2, 1, -1, 4}, y[4];
    for (int i = 0; i < 4; i++)
        y[i] = (float)((1 + excess) * gate[i] / (1 + exp(-(double)gate[i])) * up[i]);
    struct iovec pieces[] = {{gate, sizeof y}, {up, sizeof y}, {y, sizeof y}};
    json_t *places[3];
    for (int i = 0; i < 3; i++)
        places[i] = json_pack("{ss s[ii] si}", "dtype", "fp32", "shape", 1, 4, "piece", i);
    json_auto_t *call =
        json_pack("{ss s{} s{s{so so} s{so}}}", "op", "swiglu", "options", "tensors", "inputs",
                  "gate", places[0], "up", places[1], "outputs", "0", places[2]);
    ug_error error;
    ug_assessment *a = ug_assessment_begin(&subject, &error);
    require(a &&
                ug_hf_judge_call(a, gpu, (ug_site){0, "mlp"}, &(ug_frame){call, pieces, 3}, &error),
            "%s", error.message);
    json_auto_t *assessed = ug_assessment_finish(a);
    const json_t *output = json_object_get(ug_json_at(assessed, "result", "outputs"), "swiglu.y");
    return ug_choose("tier", ug_json_string_at(output, "tier"), ug_tier_names, UG_TIERS, &error);
}

static void the_verdicts_are_the_same_whoever_gives_them(void **state)
{
    (void)state;
    ug_hf_gpu_judge gpu = {.fork = fork};
    unsetenv("ULPGATE_ORACLE");
    assert_int_equal(tier_of(&gpu, 0), UG_FUSED);
    assert_int_equal(gpu.child.pid, 0); /* it is too light */

    setenv("ULPGATE_ORACLE", "gpu", 1);
    assert_int_equal(tier_of(&gpu, 0), UG_FUSED);
    assert_int_equal(tier_of(&gpu, 0.5), UG_WRONG);
    assert_true(gpu.child.pid > 0 && !gpu.has_failed);

    kill(gpu.child.pid, SIGKILL);
    assert_int_equal(tier_of(&gpu, 0.5), UG_WRONG);
    assert_true(gpu.has_failed && !gpu.child.pid);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_verdicts_are_the_same_whoever_gives_them),
    };
    prepare_machine();
    require(mkdtemp(findings), "no folder for findings");
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    ug_folder_remove(findings);
    return failed;
}

/* Trials that stay on the GPU, against those that go through the host; and the choice between the
 * oracles. The target is a host one, staged on the GPU. */
#include "base/file.h"
#include "fuzz/trial/trial.h"
#include "oracle/gpu/choice.h"
#include "tests/oracle/gpu/machine.h"

static emulated_gpu *emulator;
static ug_open_target target;
static ug_capabilities caps;
static ug_trial_context context, host_context;
static ug_outcome outcome, expected;

static void compiling(int active)
{
    (void)active;
}

static void close_target(void)
{
    ug_context_free(&context);
    ug_context_free(&host_context);
    ug_oracles_stop();
}

/* `host_context` takes no hold of the GPU, so its trials go through the host. */
static void open_target(const char *inner, const char *oracle)
{
    static ug_target_spec spec;
    ug_error error;
    ug_open_function *open;
    close_target();
    setenv("STAGED", inner, 1);
    setenv("ULPGATE_ORACLE", oracle, 1);
    require(ug_target_locate(in_build("tests/oracle/gpu/staged.so").text, NULL, &spec, &error) &&
                (open = ug_target_load(&spec, &error)) &&
                ug_target_open(&spec, open, (ug_host){.compiling = compiling}, &target, &error) &&
                ug_capabilities_read(&target, &caps, &error),
            "%s", error.message);
    ug_context_init(&host_context, &target, &caps);
    require(ug_oracles_start(ug_target_gpu(&target), NULL, NULL, &error), "%s", error.message);
    ug_context_init(&context, &target, &caps);
}

static bool stayed_on_gpu(void)
{
    return context.resident.on_gpu != NULL;
}

static void assert_same_outcome(const ug_case *c)
{
    require(outcome.declined == expected.declined && UG_SAME_SET(outcome.judged, expected.judged) &&
                outcome.shown == expected.shown,
            "another outcome (%s) for %s", outcome.declined ? outcome.reason : "", case_text(c));
    UG_EACH_IN (r, outcome.judged) {
        assert_int_equal(outcome.results[r].verdict.tier, expected.results[r].verdict.tier);
        double score = expected.results[r].verdict.scores[UG_FUSED];
        assert_close(outcome.results[r].verdict.scores[UG_FUSED], score, 1e-6 * (1 + score));
    }
    UG_EACH_BIT (symptom, outcome.shown) {
        assert_true(UG_SAME_SET(outcome.ports[symptom], expected.ports[symptom]));
        if (symptom < UG_WRONG_VALUES)
            assert_string_equal(outcome.messages[symptom], expected.messages[symptom]);
    }
}

static void try_both_ways(const ug_case *c, bool repeat)
{
    ug_trial(&host_context, c, ug_case_plan(c), repeat, &expected);
    ug_trial(&context, c, ug_case_plan(c), repeat, &outcome);
    assert_same_outcome(c);
}

TEST(values_have_the_same_bits_on_the_gpu)
{
    ug_error error;
    ug_values here = {0}, there = {.gpu = ug_gpu_open(0, &error)};
    require(there.gpu, "%s", error.message);
    for (int round = 0; round < rounds(emulator ? 20 : 200) * ug_op_count(); round++) {
        ug_case c;
        const ug_graph *graph =
            draw_case(&c, round % ug_op_count(), round % 50 ? 600 : 2e4, &(ug_random){round, 0})
                ->graph;
        require(ug_values_make(&here, &c, graph, &error) &&
                    ug_values_make(&there, &c, graph, &error),
                "%s", error.message);
        UG_EACH_IN (i, ug_case_tensors(&c, graph))
            require_same_bits(&here, &there, &c, graph, i);
    }
    ug_values_free(&here);
    ug_values_free(&there);
    ug_gpu_close(there.gpu);
}

TEST(a_right_kernel_has_the_same_outcome_in_every_layout)
{
    static const char *const ops[] = {"rms_norm",     "cross_entropy",  "rope",
                                      "fp8_quantise", "int8_scaled_mm", "paged_attention"};
    open_target("cpu", "gpu");
    for (int i = 0; i < UG_COUNT(ops); i++) {
        ug_random random = {i, 0};
        ug_case c, plain = plain_case(ops[i], UG_FP32, 1, 1);
        for (int round = 0; round < rounds(24); round++) {
            draw_like(&c, plain.op, &plain, 1000, &random);
            c.gradients = ug_set_and(c.gradients, caps.ops[c.op].gradients);
            settle(&c);
            try_both_ways(&c, round % 4 == 0);
            assert_true(stayed_on_gpu() && UG_ANY_IN(outcome.judged) && !outcome.unstable);
        }
    }
}

TEST(a_fault_has_the_same_symptom_and_message)
{
    static const struct {
        const char *name;
        ug_symptom symptom;
    } faults[] = {{"stray_write", UG_OUT_OF_BOUNDS},
                  {"overwrite_input", UG_OVERWRITTEN},
                  {"unwritten", UG_UNWRITTEN},
                  {"fail", UG_EXCEPTION}};
    ug_case c = plain_case("swiglu", UG_FP32, 3, 7);
    for (int i = 0; i < UG_COUNT(faults); i++) {
        setenv("FAULT", faults[i].name, 1);
        open_target(in_build("tests/faulty.so").text, "gpu");
        try_both_ways(&c, false);
        assert_true(stayed_on_gpu() && ug_outcome_has(&outcome, faults[i].symptom));
    }
    setenv("FAULT", "flaky_bits", 1);
    open_target(in_build("tests/faulty.so").text, "gpu");
    ug_trial(&context, &c, ug_case_plan(&c), true, &outcome);
    assert_true(stayed_on_gpu() && outcome.unstable && !ug_outcome_failed(&outcome));
}

static ug_kernel honest;

static ug_status write_in_a_gap(const ug_call *call, void **kept)
{
    const DLTensor *x = ug_call_tensor(call, "x");
    ug_status status = honest.forward(call, kept);
    return status != UG_DONE ? status
                             : target.device.upload(x->data, x->byte_offset + sizeof(float),
                                                    &(float){1}, sizeof(float), call->message);
}

TEST(a_write_between_the_elements_is_seen)
{
    open_target("cpu", "gpu");
    ug_case c = plain_case("rms_norm", UG_FP32, 3, 7);
    c.recipes[0].layout = UG_STEPPED;
    settle(&c);
    honest = target.kernels[caps.ops[c.op].kernel];
    target.kernels[caps.ops[c.op].kernel].forward = write_in_a_gap;
    try_both_ways(&c, false);
    assert_true(stayed_on_gpu());
    assert_contains(outcome.messages[UG_OUT_OF_BOUNDS], "between the elements of x");
}

TEST(evidence_has_the_values_and_results_on_the_host)
{
    open_target("cpu", "gpu");
    ug_case c = plain_case("rms_norm", UG_BF16, 5, 33);
    const ug_plan *plan = ug_case_plan(&c);
    ug_error error;
    try_both_ways(&c, false);
    require(ug_context_bring_home(&context, &c, plan, &outcome, &error), "%s", error.message);
    UG_EACH_IN (r, outcome.judged)
        assert_true(
            ug_tensor_same_bits(&context.caller.results[r], &host_context.caller.results[r]));
    UG_EACH_IN (i, ug_case_tensors(&c, plan->graph))
        assert_true(
            ug_tensor_same_bits(&context.values.tensors[i], &host_context.values.tensors[i]));
}

TEST(a_live_call_takes_and_gives_tensors_on_the_gpu)
{
    open_target("cpu", "gpu");
    ug_case c = plain_case("rms_norm", UG_BF16, 5, 33);
    const ug_kernel *kernel = &target.kernels[caps.ops[c.op].kernel];
    try_both_ways(&c, false);
    ug_live_call *call = ug_live_call_new(&target.device, ug_oracles_gpu());
    ug_error error;
    for (int step = 0; step < 2; step++) {
        assert_non_null(ug_live_forward(call, kernel, &c, context.resident.tensors, &outcome));
        assert_non_null(ug_live_backward(call, context.resident.tensors, &outcome));
        ug_live_inspect(call, UG_NONE, &outcome);
        const ug_tensor *got = ug_live_on_host(call, expected.judged, &error);
        require(got && !ug_outcome_failed(&outcome), "step %d failed", step);
        UG_EACH_IN (r, expected.judged)
            assert_true(ug_tensor_same_bits(&got[r], &host_context.caller.results[r]));
    }
    ug_live_call_free(call);
}

/* ---- These need the emulator's counts and faults ---- */

static void need_emulator(void)
{
    if (!emulator)
        skip();
}

TEST(only_the_verdict_comes_back)
{
    need_emulator();
    open_target("cpu", "gpu");
    ug_case c = plain_case("rms_norm", UG_FP32, 16, 1000);
    *emulator = (emulated_gpu){.room = emulator->room, .calls_to_live = -1};
    ug_trial(&context, &c, ug_case_plan(&c), false, &outcome);
    size_t staging = 2 * context.caller.arena.capacity; /* the target's own, in its two passes */
    assert_true(UG_ANY_IN(outcome.judged) && !ug_outcome_failed(&outcome));
    assert_int_equal(emulator->bytes_up, staging);
    assert_in_range(emulator->bytes_down, staging + 1, staging + 1000);
}

TEST(a_gpu_with_little_room_gives_the_same_verdict)
{
    need_emulator();
    ug_case c = plain_case("rms_norm", UG_FP32, 8, 200);
    open_target("cpu", "gpu");
    ug_trial(&host_context, &c, ug_case_plan(&c), false, &expected);
    size_t arena = host_context.caller.arena.capacity, room = emulator->room;
    int stayed = 0, came_home = 0, went_by_host = 0;
    for (size_t spare = 0; spare < 300000; spare += 2000 + spare / 4) {
        ug_error ignored;
        ug_context_free(&context);
        ug_gpu_begin(ug_oracles_gpu());
        ug_gpu_trim(ug_oracles_gpu(), 0);
        ug_gpu_end(ug_oracles_gpu(), &ignored);
        emulator->room = arena + spare;
        ug_trial(&context, &c, ug_case_plan(&c), true, &outcome);
        assert_same_outcome(&c);
        *(context.caller.on_gpu ? &stayed : stayed_on_gpu() ? &came_home : &went_by_host) += 1;
    }
    emulator->room = room;
    assert_true(stayed && came_home && went_by_host);
}

TEST(a_device_that_is_lost_at_any_moment_is_a_crash_or_changes_nothing)
{
    need_emulator();
    ug_case c = plain_case("swiglu", UG_FP32, 2, 9);
    open_target("cpu", "gpu");
    try_both_ways(&c, false);
    int crashes = 0;
    for (long calls = 0; !calls || !emulator->calls_to_live; calls++) {
        emulator->calls_to_live = -1;
        ug_trial(&context, &c, ug_case_plan(&c), false, &outcome); /* so that it has its memory */
        emulator->calls_to_live = calls;
        ug_trial(&context, &c, ug_case_plan(&c), false, &outcome);
        crashes += ug_outcome_has(&outcome, UG_CRASH);
        require(!ug_outcome_has(&outcome, UG_CRASH) || !UG_ANY_IN(outcome.judged),
                "judged after %ld calls", calls);
        if (!ug_outcome_has(&outcome, UG_CRASH))
            assert_same_outcome(&c);
    }
    emulator->calls_to_live = -1;
    assert_true(crashes > 10);
}

/* The trials, of one case, before the first that stays on the GPU; or -1. */
static int trials_before_the_gpu(const ug_case *c, int most)
{
    for (int trial = 0; trial < most; trial++) {
        ug_trial(&context, c, ug_case_plan(c), false, &outcome);
        assert_true(UG_ANY_IN(outcome.judged) && !ug_outcome_failed(&outcome));
        if (stayed_on_gpu())
            return trial;
    }
    return -1;
}

TEST(the_gpu_is_chosen_for_large_cases_once_it_has_paid_for_compiling_and_passed_its_audit)
{
    ug_case small = plain_case("swiglu", UG_BF16, 4, 64),
            large = plain_case("swiglu", UG_BF16, 64, 512);
    ug_case huge = plain_case("swiglu", UG_BF16, 8192, 8192);
    ug_problem vast = ug_case_problem(&huge, ug_case_plan(&huge), NULL);
    char cache[] = "/tmp/ulpgate-cache-XXXXXX";
    ug_path usual = ug_path_of("%s", getenv("ULPGATE_CACHE"));
    setenv("ULPGATE_CACHE", mkdtemp(cache), 1);
    open_target("cpu", "auto");
    assert_string_equal(ug_oracles_available(), "cpu, gpu");
    assert_int_equal(trials_before_the_gpu(&small, 20), -1);
    assert_int_equal(trials_before_the_gpu(&large, 3), -1);
    assert_int_equal(ug_oracles_gpu()->compiler.compiled, 0);
    assert_true(ug_oracles_prefer_gpu(&context.oracle, &vast, ug_set_below(3)));
    assert_int_equal(trials_before_the_gpu(&large, 3), 1);
    assert_int_equal(trials_before_the_gpu(&small, 20), -1);

    open_target("cpu", "auto"); /* as the next process would, with the cache warm */
    assert_int_equal(trials_before_the_gpu(&large, 3), 1);
    assert_int_equal(ug_oracles_gpu()->compiler.compiled, 0);
    open_target("cpu", "cpu");
    assert_int_equal(trials_before_the_gpu(&large, 3), -1);
    setenv("ULPGATE_CACHE", usual.text, 1);
    ug_folder_remove(cache);
}

TEST(kernels_that_fail_their_audit_are_not_used)
{
    need_emulator();
    ug_case c = plain_case("swiglu", UG_BF16, 64, 512);
    open_target("cpu", "gpu");
    try_both_ways(&c, false); /* so that the cache has them */
    open_target("cpu", "auto");
    emulator->idle = true;
    long launches = emulator->launches;
    ug_trial(&context, &c, ug_case_plan(&c), false, &outcome);
    emulator->idle = false;
    assert_true(emulator->launches > launches);
    assert_same_outcome(&c);
    launches = emulator->launches;
    assert_int_equal(trials_before_the_gpu(&c, 3), -1);
    assert_int_equal(emulator->launches, launches);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_have_the_same_bits_on_the_gpu),
        cmocka_unit_test(a_right_kernel_has_the_same_outcome_in_every_layout),
        cmocka_unit_test(a_fault_has_the_same_symptom_and_message),
        cmocka_unit_test(a_write_between_the_elements_is_seen),
        cmocka_unit_test(evidence_has_the_values_and_results_on_the_host),
        cmocka_unit_test(a_live_call_takes_and_gives_tensors_on_the_gpu),
        cmocka_unit_test(only_the_verdict_comes_back),
        cmocka_unit_test(a_gpu_with_little_room_gives_the_same_verdict),
        cmocka_unit_test(a_device_that_is_lost_at_any_moment_is_a_crash_or_changes_nothing),
        cmocka_unit_test(
            the_gpu_is_chosen_for_large_cases_once_it_has_paid_for_compiling_and_passed_its_audit),
        cmocka_unit_test(kernels_that_fail_their_audit_are_not_used),
    };
    emulator = prepare_machine();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    close_target();
    return failed;
}

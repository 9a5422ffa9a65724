/* The two oracles give the same verdicts, on results that are right, a little off and far off. */
#include "fuzz/case/case_json.h"
#include "oracle/cpu/backend.h"
#include "oracle/gpu/judge.h"
#include "tests/oracle/gpu/machine.h"

#include <stdio.h>

static ug_oracle oracle;
static ug_values values;
static ug_buffer memory[UG_FEW_TENSORS];
static ug_backend *kernel; /* stands in for one */
static ug_gpu *gpu, usual;
static emulated_gpu *emulator;
static long n_cases, n_verdicts[UG_TIERS], n_non_finite, n_close;

typedef struct trial {
    ug_problem problem;
    ug_set results;
    ug_tensor got[UG_FEW_TENSORS];
} trial;

/* All of it by some small factor; or one element, by much. */
static void spoil(const ug_tensor *got, ug_random *random)
{
    static const double strays[] = {NAN, INFINITY, -INFINITY, 0, 1e30};
    int64_t count = ug_tensor_elements(got);
    double *wide = malloc(count * sizeof *wide);
    ug_dtype_load(wide, got->data, got->dtype, count);
    if (ug_random_chance(random, 0.3)) {
        wide[ug_random_below(random, count)] = UG_RANDOM_PICK(random, strays);
    } else {
        double factor = 1 + ldexp(1, -(int)ug_random_below(random, got->dtype == UG_FP32 ? 20 : 9));
        for (int64_t i = 0; i < count; i++)
            wide[i] *= factor;
    }
    ug_dtype_narrow(got->data, wide, got->dtype, count);
    free(wide);
}

static trial run_kernel(const ug_case *c, ug_random *random)
{
    const ug_plan *plan = ug_case_plan(c);
    ug_error error;
    require(ug_values_make(&values, c, plan->graph, &error), "%s", error.message);
    trial t = {.problem = ug_case_problem(c, plan, values.tensors),
               .results = ug_graph_results(plan->graph, c->gradients)};
    UG_EACH_IN (r, t.results) {
        t.got[r] = ug_case_tensor(c, &plan->graph->results[r]);
        assert_true(ug_buffer_reserve(&memory[r], ug_tensor_bytes(&t.got[r])));
        t.got[r].data = memory[r].data;
    }
    ug_arithmetic arithmetic = (ug_arithmetic)ug_random_below(random, UG_AS_EXACT);
    require(kernel->compute(kernel, &t.problem, arithmetic, ug_result_bits(plan->graph, t.results),
                            t.got, &error),
            "%s", error.message);
    UG_EACH_IN (r, t.results)
        if (ug_random_chance(random, 0.25))
            spoil(&t.got[r], random);
    return t;
}

static bool are_close(const ug_verdict *a, const ug_verdict *b)
{
    if (a->sampled || b->sampled) /* see agree() in choice.c */
        return true;
    bool close = close_to(a->blind, b->blind, 1e-6);
    for (ug_tier tier = 0; tier < UG_WRONG; tier++)
        close &= close_to(a->scores[tier], b->scores[tier], 1e-6 * (1 + a->scores[tier]));
    return close;
}

static void compare(const ug_case *c, ug_random *random)
{
    trial t = run_kernel(c, random);
    ug_verdict here[UG_FEW_TENSORS], there[UG_FEW_TENSORS];
    ug_error error;
    require(ug_judge(&oracle, &t.problem, t.got, t.results, here, &error) &&
                ug_gpu_judge_host(gpu, &t.problem, t.got, t.results, there, &error),
            "%s", error.message);
    n_cases++;
    UG_EACH_IN (r, t.results) {
        const ug_verdict *a = &here[r], *b = &there[r];
        require(a->tier == b->tier && a->non_finite == b->non_finite,
                "%s is %s on the CPU and %s on the GPU (scores %g and %g) in %s",
                t.problem.plan->graph->results[r].name, ug_tier_names[a->tier],
                ug_tier_names[b->tier], a->scores[UG_MIN(a->tier, b->tier) % UG_WRONG],
                b->scores[UG_MIN(a->tier, b->tier) % UG_WRONG], case_text(c));
        n_verdicts[a->tier]++;
        n_non_finite += a->non_finite;
        n_close += are_close(a, b);
    }
    assert_int_equal(gpu->pool.idle_bytes, gpu->pool.held);
}

/* Scores may part where two sums tie, since the oracles add in different orders. */
static void conclude(void)
{
    long all = 0;
    for (ug_tier tier = 0; tier < UG_TIERS; tier++)
        all += n_verdicts[tier];
    printf("cases %ld, results %ld: fused %ld, eager %ld, lossy %ld, wrong %ld (non-finite %ld); "
           "scores within 1e-6: %ld\n",
           n_cases, all, n_verdicts[UG_FUSED], n_verdicts[UG_EAGER], n_verdicts[UG_LOSSY],
           n_verdicts[UG_WRONG], n_non_finite, n_close);
    assert_true(n_verdicts[UG_FUSED] && n_verdicts[UG_FUSED] < all);
    assert_true(n_close >= all - all / 500);
    n_cases = n_non_finite = n_close = 0;
    memset(n_verdicts, 0, sizeof n_verdicts);
}

TEST(the_oracles_agree_on_random_cases_of_every_op_whole_and_in_chunks)
{
    long count = number_in("ULPGATE_CASES", 16L * ug_op_count()) / ug_op_count() + 1;
    for (int op = 0; op < ug_op_count(); op++) {
        ug_random random = {op, number_in("ULPGATE_SEED", 0) << 32};
        ug_case c, last;
        for (long round = 0; is_my_op(op) && round < count; round++) {
            double elements = round % 16 == 5 ? emulator ? 4e3 : 1e5 : 500;
            bool anew = round % (emulator ? 64 : 500) == 0;
            draw_like(&c, op, anew ? NULL : &last, elements, &random);
            last = c;
            if (round % 8 == 7) {
                c.repeats = 3;
                settle(&c);
            }
            /* So that small cases too have threads that loop, and chunks. */
            gpu->threads = round % 2 ? 64 : usual.threads;
            gpu->chunk_bytes = round % 4 == 2 ? 8 * elements : usual.chunk_bytes;
            compare(&c, &random);
        }
    }
    gpu->threads = usual.threads;
    gpu->chunk_bytes = usual.chunk_bytes;
    conclude();
}

static bool compare_seed(const char *path, void *random, ug_error *error)
{
    ug_case c;
    if (!ug_case_load(path, &c, error))
        return false;
    if (is_my_op(c.op))
        compare(&c, random);
    return true;
}

TEST(the_oracles_agree_on_the_seed_corpus)
{
    ug_error error;
    bool all = !emulator || rounds(1) > 1; /* the emulator would take minutes */
    ug_path folder = in_build(all ? "lib/ulpgate/seeds" : "lib/ulpgate/seeds/swiglu");
    require(ug_folder_walk(folder.text, ".json", compare_seed, &(ug_random){0}, &error), "%s",
            error.message);
    conclude();
}

TEST(chunks_bound_the_memory_and_change_no_verdict)
{
    ug_case c = plain_case("linear_cross_entropy", UG_BF16, 24, 600);
    c.sizes[2] = 12;
    settle(&c);
    trial t = run_kernel(&c, &(ug_random){0});
    ug_verdict verdicts[2][UG_FEW_TENSORS];
    size_t peaks[2];
    for (int i = 0; i < 2; i++) {
        ug_error error;
        gpu->chunk_bytes = i ? 1e5 : usual.chunk_bytes;
        ug_gpu_begin(gpu);
        ug_gpu_trim(gpu, 0);
        gpu->pool.peak = 0;
        require(ug_gpu_end(gpu, &error) &&
                    ug_gpu_judge_host(gpu, &t.problem, t.got, t.results, verdicts[i], &error),
                "%s", error.message);
        peaks[i] = gpu->pool.peak;
    }
    gpu->chunk_bytes = usual.chunk_bytes;
    /* Samples keep four float64 planes of each result, and 64 KiB of totals, which no chunk cuts.
     */
    size_t kept = 1 << 16;
    UG_EACH_IN (r, t.results)
        kept += 4 * sizeof(double) * ug_tensor_elements(&t.got[r]);
    require(peaks[1] < kept + (peaks[0] - kept) / 4, "%zu bytes in chunks, and %zu whole", peaks[1],
            peaks[0]);
    UG_EACH_IN (r, t.results)
        assert_true(verdicts[0][r].tier == verdicts[1][r].tier &&
                    are_close(&verdicts[0][r], &verdicts[1][r]));
}

/* The emulator takes seconds for what a GPU does in milliseconds. */
TEST(samples_decide_a_deep_case_alike_on_both_oracles_whole_and_in_chunks)
{
    ug_case c = plain_case("swiglu_mlp", UG_FP32, emulator ? 2 : 70, emulator ? 40 : 130);
    c.sizes[2] = 128;
    if (emulator)
        c.gradients = UG_NONE;
    settle(&c);
    trial t = run_kernel(&c, &(ug_random){0});
    ug_error error;
    require(kernel->compute(kernel, &t.problem, UG_AS_FUSED,
                            ug_result_bits(t.problem.plan->graph, t.results), t.got, &error),
            "%s", error.message);
    for (int round = 0; round < 4; round++) {
        for (int64_t i = 0; round == 2 && i < ug_tensor_elements(&t.got[0]); i++)
            ((float *)t.got[0].data)[i] *= 1.0001F;
        gpu->chunk_bytes = round % 2 ? 16 * ug_tensor_elements(&t.problem.tensors[1]) : 0x1p31;
        ug_verdict here[UG_FEW_TENSORS], there[UG_FEW_TENSORS];
        require(ug_judge(&oracle, &t.problem, t.got, t.results, here, &error) &&
                    ug_gpu_judge_host(gpu, &t.problem, t.got, t.results, there, &error),
                "%s", error.message);
        assert_true(there[0].sampled && (there[0].tier == UG_LOSSY) == (round >= 2));
        UG_EACH_IN (r, t.results) {
            assert_int_equal(here[r].tier, there[r].tier);
            for (ug_tier tier = 0; tier < UG_WRONG; tier++)
                assert_close(here[r].scores[tier], there[r].scores[tier],
                             0.02 * here[r].scores[tier]);
        }
    }
    gpu->chunk_bytes = usual.chunk_bytes;
    assert_int_equal(gpu->pool.idle_bytes, gpu->pool.held);
}

TEST(samples_of_an_fp8_product_lose_the_same_on_both_oracles)
{
    ug_case c = plain_case("fp8_scaled_mm", UG_FP32, emulator ? 3 : 200, emulator ? 5 : 300);
    c.sizes[2] = 300;
    c.recipes[0] = c.recipes[1] = (ug_recipe){.pattern = UG_UNIFORM, .scale = 100, .mean = 100};
    settle(&c);
    trial t = run_kernel(&c, &(ug_random){0});
    ug_error error;
    require(kernel->compute(kernel, &t.problem, UG_AS_FUSED, 1, t.got, &error), "%s",
            error.message);
    for (int64_t i = 0; i < ug_tensor_elements(&t.got[0]); i++)
        ((float *)t.got[0].data)[i] *= 0.999F;
    for (int chunked = 0; chunked < 2; chunked++) {
        gpu->chunk_bytes = chunked ? 16 * ug_tensor_elements(&t.problem.tensors[1]) : 0x1p31;
        ug_verdict here[UG_FEW_TENSORS], there[UG_FEW_TENSORS];
        require(ug_judge(&oracle, &t.problem, t.got, t.results, here, &error) &&
                    ug_gpu_judge_host(gpu, &t.problem, t.got, t.results, there, &error),
                "%s", error.message);
        assert_true(there->sampled && here->tier == UG_EAGER && there->tier == UG_EAGER);
        assert_close(here->scores[UG_EAGER], there->scores[UG_EAGER], 1e-4);
    }
    gpu->chunk_bytes = usual.chunk_bytes;
    assert_int_equal(gpu->pool.idle_bytes, gpu->pool.held);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_oracles_agree_on_random_cases_of_every_op_whole_and_in_chunks),
        cmocka_unit_test(the_oracles_agree_on_the_seed_corpus),
        cmocka_unit_test(chunks_bound_the_memory_and_change_no_verdict),
        cmocka_unit_test(samples_decide_a_deep_case_alike_on_both_oracles_whole_and_in_chunks),
        cmocka_unit_test(samples_of_an_fp8_product_lose_the_same_on_both_oracles),
    };
    ug_error error;
    emulator = prepare_machine();
    require((gpu = ug_gpu_open(0, &error)) && (kernel = ug_host_backend(&error)), "%s",
            error.message);
    usual = *gpu;
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    ug_gpu_close(gpu);
    kernel->close(kernel);
    ug_oracle_free(&oracle);
    ug_values_free(&values);
    for (int r = 0; r < UG_FEW_TENSORS; r++)
        ug_buffer_free(&memory[r]);
    return failed;
}

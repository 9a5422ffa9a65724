/* The GPU's loops of sampled budgets give what the CPU's do. */
#include "base/macros.h"
#include "oracle/budget/spread.h"
#include "oracle/gpu/spread.h"
#include "tests/oracle/gpu/machine.h"

enum { COUNT = 4500 };
enum { EXACT, BESIDE, GOT, SAMPLE, FURTHEST, BUDGETS, SCORES, ARRAYS };

static double on_host[ARRAYS][COUNT], fetched[ARRAYS][COUNT], (*on_device)[COUNT];
static ug_spread_backend *backends[2];
static ug_gpu *gpu;
static ug_error error;

static void send(void)
{
    ug_gpu_begin(gpu);
    ug_gpu_put(gpu, on_device, on_host, sizeof on_host);
    require(ug_gpu_end(gpu, &error), "%s", error.message);
}

static void fetch(void)
{
    ug_gpu_begin(gpu);
    ug_gpu_get(gpu, fetched, on_device, sizeof fetched);
    require(ug_gpu_end(gpu, &error), "%s", error.message);
}

static int start(void **state)
{
    (void)state;
    prepare_machine();
    backends[0] = ug_spread_on_cpu(1);
    require(backends[1] = ug_spread_gpu_open(0, &error), "%s", error.message);
    gpu = ug_spread_gpu_device(backends[1]);
    ug_gpu_begin(gpu);
    on_device = ug_gpu_allocate(gpu, sizeof on_host);
    require(ug_gpu_end(gpu, &error), "%s", error.message);

    const double special[] = {0, -0.0, 1, INFINITY, -INFINITY, NAN, 1e-42, 7e4};
    ug_random random = {2, 0};
    for (int i = 0; i < COUNT; i++) {
        double value = i < UG_COUNT(special) ? special[i] : 4 * ug_random_unit(&random) - 2;
        on_host[EXACT][i] = value;
        on_host[BESIDE][i] = i % 3 ? ug_random_unit(&random) : i % 2 ? 0 : value;
        on_host[GOT][i] = ug_dtype_round(value * 1.0002, UG_FP16) + (i == 4000);
    }
    send();
    return 0;
}

static int stop(void **state)
{
    (void)state;
    if (backends[1])
        ug_spread_gpu_close(backends[1]);
    return 0;
}

static void shake_on_both(ug_sample sample, ug_sampled_step step, ug_shaken what, bool has_beside)
{
    for (int i = 0; i < 2; i++) {
        double(*arrays)[COUNT] = i ? on_device : on_host;
        require(ug_sample_shake(backends[i], &sample, &step, what, 3, arrays[SAMPLE], arrays[EXACT],
                                has_beside ? arrays[BESIDE] : NULL, COUNT, &error),
                "%s", error.message);
    }
}

TEST(noise_of_every_kind_is_the_same)
{
    for (int round = 0; round < 6 * UG_STEP_KINDS; round++) {
        ug_sampled_step step = {
            round / 6,          UG_FP16, UG_FP16, round % 7 != 0, round % 3 == 1, round % 2,
            1 + round % 5 * 30, 2};
        ug_shaken what = round % 5 > UG_SHAKEN_TIE ? UG_SHAKEN_RESULT : round % 5;
        shake_on_both((ug_sample){.tier = round / 2 % UG_WRONG, .index = round}, step, what,
                      round % 4 == 1);
        fetch();
        int moved = 0;
        for (int i = 0; i < COUNT; i++) {
            assert_same(fetched[SAMPLE][i], on_host[SAMPLE][i]);
            moved += fetched[SAMPLE][i] != on_host[EXACT][i];
        }
        assert_true(moved > COUNT / 2);
    }
}

TEST(standings_and_budgets_are_the_same)
{
    ug_spread spreads[2];
    for (int i = 0; i < 2; i++) {
        double(*arrays)[COUNT] = i ? on_device : on_host;
        assert_true(ug_spread_start(&spreads[i], backends[i], UG_FP16, false, arrays[GOT],
                                    arrays[EXACT], arrays[FURTHEST], COUNT, &error));
        ug_spread_open(&spreads[i], UG_EAGER, 0);
    }
    const ug_spread_standing *cpu = &spreads[0].standing, *own = &spreads[1].standing;
    for (ug_sample sample = {.tier = UG_EAGER}; sample.index < 4; sample.index++) {
        ug_sampled_step step = {UG_STEP_ARITHMETIC, UG_FP16, UG_FP16, true, false, false, 1, 0};
        shake_on_both(sample, step, UG_SHAKEN_RESULT, false);
        assert_true(ug_spread_observe(&spreads[0], &sample, on_host[SAMPLE], &error));
        assert_true(ug_spread_observe(&spreads[1], &sample, on_device[SAMPLE], &error));
        assert_close(own->element / cpu->element, 1, 1e-9);
        assert_close(own->bulk / cpu->bulk, 1, 1e-9);
        assert_close(own->slope / cpu->slope, 1, 1e-9);
        assert_int_equal(own->undecided, cpu->undecided);
        assert_int_equal(own->outside, 1);
    }
    assert_true(ug_spread_explain(&spreads[0], on_host[BUDGETS], on_host[SCORES], &error));
    assert_true(ug_spread_explain(&spreads[1], on_device[BUDGETS], on_device[SCORES], &error));
    fetch();
    for (int i = 0; i < COUNT; i++) {
        assert_same(fetched[FURTHEST][i], on_host[FURTHEST][i]);
        assert_close(fetched[BUDGETS][i] / on_host[BUDGETS][i], 1, 1e-9);
        assert_int_equal(fetched[SCORES][i] > 1, i == 4000);
    }
}

TEST(codes_have_the_same_budgets)
{
    for (ug_spread_sort sort = UG_CODES; sort <= UG_NIBBLES; sort++) {
        for (int i = 0; i < COUNT; i++) {
            on_host[EXACT][i] = 32 + 16 * (i % 8);
            on_host[SAMPLE][i] = on_host[EXACT][i] + (i % 2 ? 3 : 0);
            on_host[GOT][i] = on_host[EXACT][i] + (i % 10 == 1 ? -1 : i % 2);
            on_host[FURTHEST][i] = 0;
        }
        send();
        for (int i = 0; i < 2; i++) {
            double(*arrays)[COUNT] = i ? on_device : on_host;
            ug_spread spread;
            assert_true(ug_spread_start(&spread, backends[i], UG_UINT8, false, arrays[GOT],
                                        arrays[EXACT], arrays[FURTHEST], COUNT, &error));
            ug_spread_holds(&spread, sort);
            ug_spread_open(&spread, UG_EAGER, 0);
            assert_true(
                ug_spread_observe(&spread, &(ug_sample){.tier = UG_EAGER}, arrays[SAMPLE], &error));
            assert_int_equal(spread.standing.outside, COUNT / 10);
        }
    }
}

TEST(fp8_sums_lose_the_same)
{
    ug_random random = {3, 0};
    for (int i = 0; i < COUNT; i++) {
        for (int array = EXACT; array <= BESIDE; array++)
            on_host[array][i] = ldexp(8 + floor(8 * ug_random_unit(&random)), -(i * 5 % 7));
        on_host[GOT][i] = 1 + i % 3;
    }
    send();
    for (int i = 0; i < 2; i++) {
        double(*arrays)[COUNT] = i ? on_device : on_host;
        ug_fp8_product product = {.batch = 2,
                                  .rows = 3,
                                  .terms = 50,
                                  .columns = 40,
                                  .left = arrays[EXACT],
                                  .right = arrays[BESIDE],
                                  .of_left = arrays[GOT],
                                  .of_right = arrays[GOT],
                                  .loss = arrays[SAMPLE]};
        assert_true(
            ug_sample_fp8_loss(backends[i], &(ug_sample){.tier = UG_EAGER}, &product, &error));
    }
    fetch();
    for (int i = 0; i < 2 * 3 * 40; i++) {
        assert_same(fetched[SAMPLE][i], on_host[SAMPLE][i]);
        assert_true(on_host[SAMPLE][i] < 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(noise_of_every_kind_is_the_same),
        cmocka_unit_test(standings_and_budgets_are_the_same),
        cmocka_unit_test(codes_have_the_same_budgets),
        cmocka_unit_test(fp8_sums_lose_the_same),
    };
    return cmocka_run_group_tests(tests, start, stop);
}

/* Samples are runs of the interpreter of plain values. */
#include "oracle/cpu/shaker.h"

#include "oracle/cpu/plain/plain.h"

#include <stdlib.h>

static ug_oracle *oracle_of(ug_shaker *shaker)
{
    return ((ug_host_shaker *)shaker)->oracle;
}

static ug_spread_backend *backend(ug_shaker *shaker, ug_error *error)
{
    (void)error;
    return ug_spread_on_cpu(oracle_of(shaker)->threads);
}

static double *allocate(ug_shaker *shaker, int64_t count, ug_error *error)
{
    (void)shaker;
    double *memory = calloc(count, sizeof *memory);
    if (!memory)
        (void)ug_fail_memory(error);
    return memory;
}

static void release(ug_shaker *shaker, double *memory)
{
    (void)shaker;
    free(memory);
}

static bool widen(ug_shaker *shaker, const ug_tensor *to, const ug_tensor *from, ug_error *error)
{
    (void)shaker;
    (void)error;
    ug_dtype_load(to->data, from->data, from->dtype, ug_tensor_elements(from));
    return true;
}

static bool run(ug_shaker *shaker, const ug_problem *problem, const ug_sample *sample,
                const ug_noise *noises, ug_set results, const ug_tensor *to, ug_error *error)
{
    ug_oracle *oracle = oracle_of(shaker);
    const ug_plain_request request = {.mode = UG_VALUES,
                                      .results = ug_result_bits(problem->plan->graph, results),
                                      .to = to,
                                      .sample = sample,
                                      .noises = noises,
                                      .workspace = &oracle->workspace,
                                      .scratch = &oracle->scratch};
    return ug_plain_run(oracle->steps ? oracle->steps : ug_steps_best(), problem, &request, error);
}

ug_host_shaker ug_shaker_on_host(ug_oracle *oracle)
{
    return (ug_host_shaker){{1 << 27, backend, allocate, release, widen, run}, oracle};
}

/* Adds noise to a tensor, works out what fp8 sums lose, and passes over a result and a sample. */
#include "oracle/gpu/kernels/elements.cuh"

#ifndef NAN
#define NAN __longlong_as_double(0x7FF8000000000000)
#endif

#include "oracle/gpu/spread_arguments.h"

KERNEL(shake, ug_shaking)
{
    int64_t i = thread_number();
    if (i >= a.count)
        return;
    double x = a.from[i];
    if (ug_noise_is_plain(&a.noise, a.beside != NULL))
        a.to[i] = ug_noise_add_plain(&a.noise, x, ug_noise_draw(&a.noise, x, (uint32_t)i));
    else
        a.to[i] = ug_noise_add(&a.noise, false, x, a.beside ? a.beside[i] : NAN, (uint32_t)i);
}

KERNEL(lose, ug_fp8_product)
{
    int64_t i = thread_number();
    if (i < a.batch * a.rows * a.columns)
        ug_fp8_lose(&a, i / a.columns, i % a.columns, 1);
}

KERNEL(pass, ug_gpu_pass)
{
    const ug_spread_pass &p = a.pass;
    double totals[UG_TERMS], terms[UG_TERMS];
    for (int term = 0; term < UG_TERMS; term++)
        totals[term] = terms[term] = 0;
    for (int64_t i = thread_number(); i < p.count; i += a.threads) {
        if (ug_has_codes(&p.allowance)) {
            ug_code_pass(&p, i, terms);
        } else if (p.kind == UG_TAKE_IN) {
            p.furthest[i] =
                ug_spread_take_in(&p.allowance, p.exact[i], p.sample[i], p.furthest[i], terms);
        } else {
            double budget = ug_spread_score(&p.allowance, p.got[i], p.exact[i], p.sample[i],
                                            p.furthest[i], terms);
            if (p.kind == UG_EXPLAIN) {
                p.budgets[i] = budget;
                p.scores[i] = terms[UG_TERM_WORST];
            }
        }
        for (int term = 0; term < UG_TERMS; term++)
            totals[term] = ug_terms_join(term, totals[term], terms[term]);
    }
#pragma unroll
    for (int term = 0; term < UG_TERMS; term++) {
        double total = among(totals[term], threadIdx.x, UG_GPU_BLOCK, 1,
                             [term](double x, double y) { return ug_terms_join(term, x, y); });
        if (threadIdx.x == 0)
            a.totals[blockIdx.x * UG_TERMS + term] = total;
    }
}

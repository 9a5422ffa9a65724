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

struct element {
    double got, exact, sample, furthest;
};

/* A loop for each kind of pass holds only its own terms. The next element is on its way while this
 * one is worked on, since few threads fit beside so many totals. */
template <ug_pass_kind kind> INLINE void sweep(const ug_gpu_pass &a, double *totals)
{
    const ug_spread_pass &p = a.pass;
    auto load = [&p](int64_t i) {
        return i < p.count ? element{kind == UG_TAKE_IN ? 0 : p.got[i], p.exact[i], p.sample[i],
                                     p.furthest[i]}
                           : element{};
    };
    element next = load(thread_number());
#pragma unroll 1
    for (int64_t i = thread_number(); i < p.count; i += a.threads) {
        double terms[UG_TERMS];
        element e = next;
        next = load(i + a.threads);
        if (kind == UG_TAKE_IN) {
            p.furthest[i] = ug_spread_take_in(&p.allowance, e.exact, e.sample, e.furthest, terms);
        } else {
            double budget =
                ug_spread_score(&p.allowance, e.got, e.exact, e.sample, e.furthest, terms);
            if (kind == UG_EXPLAIN) {
                p.budgets[i] = budget;
                p.scores[i] = terms[UG_TERM_WORST];
            }
        }
        for (int term = 0; term < (kind == UG_TAKE_IN ? UG_TERM_LOG_SHARES + 1 : UG_TERMS); term++)
            totals[term] = ug_terms_join(term, totals[term], terms[term]);
    }
}

INLINE void sweep_codes(const ug_gpu_pass &a, double *totals)
{
    double terms[UG_TERMS] = {};
    for (int64_t i = thread_number(); i < a.pass.count; i += a.threads) {
        ug_code_pass(&a.pass, i, terms);
        for (int term = 0; term < UG_TERMS; term++)
            totals[term] = ug_terms_join(term, totals[term], terms[term]);
    }
}

KERNEL(pass, ug_gpu_pass)
{
    double totals[UG_TERMS] = {};
    if (ug_has_codes(&a.pass.allowance))
        sweep_codes(a, totals);
    else if (a.pass.kind == UG_TAKE_IN)
        sweep<UG_TAKE_IN>(a, totals);
    else if (a.pass.kind == UG_SCORE)
        sweep<UG_SCORE>(a, totals);
    else
        sweep<UG_EXPLAIN>(a, totals);
#pragma unroll
    for (int term = 0; term < UG_TERMS; term++) {
        double total = among(totals[term], threadIdx.x, UG_GPU_BLOCK, 1,
                             [term](double x, double y) { return ug_terms_join(term, x, y); });
        if (threadIdx.x == 0)
            a.totals[blockIdx.x * UG_TERMS + term] = total;
    }
}

/* The kernels that every graph shares: they end sums and scatters, and go before and after cuBLAS.
 * Each adds in an order that the sizes alone decide. */
#include "oracle/gpu/kernels/codes.cuh"

INLINE pair get_node(const ug_kept &from, int64_t at)
{
    return from.plane ? get_pair(address_in(from, at), from.plane)
                      : pair_of(get_value(address_in(from, at), from.dtype), 0);
}

INLINE void put_node(const ug_kept &to, int64_t at, pair x)
{
    if (to.plane)
        put_pair(address_in(to, at), to.plane, x);
    else
        put_value(address_in(to, at), to.dtype, x.value);
}

INLINE total get_total(const ug_kept &from, int64_t at)
{
    const double *first = (const double *)from.data + at;
    if (!from.plane)
        return bare(*first);
    return {*first, first[from.plane], first[2 * from.plane], first[3 * from.plane]};
}

INLINE void end_sum(const ug_ending &e, int64_t at, total sum)
{
    if (e.resumes)
        sum = added(get_total(e.to, at), sum, false);
    if (!e.last && e.to.plane) {
        put_total((double *)e.to.data + at, e.to.plane, sum);
        return;
    }
    if (!e.last) {
        put_node(e.to, at, pair_of(sum.value, 0));
        return;
    }
    pair x = rule_sum(pair_of(sum.value * e.repeats, sum.error * e.repeats),
                      sum.magnitude * e.repeats, sum.terms * e.repeats, e.growth, e.rounding);
    put_node(e.to, at, pair_of(simulate(x.value, e.digits), x.error));
}

KERNEL(combine, ug_combining)
{
    int per_block = UG_GPU_BLOCK / a.lanes, apart = a.parts_fastest ? 1 : per_block;
    int lane = threadIdx.x / apart % a.lanes;
    int64_t output = (int64_t)blockIdx.x * per_block +
                     (a.parts_fastest ? threadIdx.x / a.lanes : threadIdx.x % per_block);
    int64_t first = a.parts_fastest ? output * a.parts : output;
    int64_t step = a.parts_fastest ? 1 : a.outputs, parts = output < a.outputs ? a.parts : 0;
    bool peak = a.peak, single = a.ending.to.dtype == UG_FP32;
    auto join = [=](total x, total y) {
        return peak ? bare(most(y.value, x.value)) : added(x, y, single);
    };

    const total nothing = bare(peak ? -INFINITY : 0);
    total sum = nothing;
    /* Several at a time, since a load takes far longer than an addition. */
    const int ahead = 4;
#pragma unroll 1
    for (int64_t part = lane; part < parts; part += ahead * a.lanes) {
        total next[ahead];
        for (int i = 0; i < ahead; i++)
            next[i] = part + i * a.lanes < parts
                          ? get_total(a.from, first + (part + i * a.lanes) * step)
                          : nothing;
        for (int i = 0; i < ahead; i++)
            sum = join(sum, next[i]);
    }
    sum = among(sum, lane, a.lanes, apart, join);
    if (lane || output >= a.outputs)
        return;
    if (!peak)
        end_sum(a.ending, output, sum);
    else if (!a.ending.resumes || sum.value > get_node(a.ending.to, output).value)
        put_node(a.ending.to, output, pair_of(sum.value, 0));
}

/* ---- Scatters ---- */

/* Which target an index points at, or -1. */
INLINE int64_t target_of(const ug_scattering &a, int64_t at)
{
    double index = ((const double *)a.indices.data)[at];
    return index >= 0 && index < (double)a.targets ? (int64_t)index : -1;
}

/* `first` counts from the row's end, so that both start as 0 and a maximum finds them. */
KERNEL(find_ends, ug_scattering)
{
    int64_t row = thread_number(), position = take(row, a.length.size, a.length.magic);
    int64_t target = row < a.rows ? target_of(a, thread_number()) : -1;
    if (target < 0)
        return;
    atomicMax(&a.first[row * a.targets + target], (unsigned)(a.length.size - position));
    atomicMax(&a.last[row * a.targets + target], (unsigned)position);
}

KERNEL(chain, ug_scattering)
{
    int64_t row = thread_number(), position = take(row, a.length.size, a.length.magic);
    int64_t target = row < a.rows ? target_of(a, thread_number()) : -1;
    if (target < 0)
        return;
    int64_t next = position == a.last[row * a.targets + target] ? a.length.size : position + 1;
    while (next < a.length.size && target_of(a, row * a.length.size + next) != target)
        next++;
    a.next[thread_number()] = (unsigned)next;
}

KERNEL(scatter, ug_scattering)
{
    if (thread_number() >= a.outputs.count)
        return;
    offsets at = locate(a.outputs, thread_number());
    int64_t length = a.length.size, row = at.in[1];
    total sum = {};
#pragma unroll 1
    for (int64_t position = length - a.first[row * a.targets + at.in[2]]; position < length;
         position = a.next[row * length + position]) {
        bool doubtful = get_node(a.indices, row * length + position).error > 0;
#pragma unroll 1
        for (int64_t i = 0; i < a.others; i++) {
            total term =
                term_of(get_node(a.terms, at.in[0] + position * a.step + i * a.others_step));
            term.error = doubtful ? INFINITY : term.error;
            sum = added(sum, term, a.ending.to.dtype == UG_FP32);
        }
    }
    end_sum(a.ending, thread_number(), sum);
}

/* ---- Matrix products ---- */

KERNEL(pack, ug_packing)
{
    int64_t position = thread_number();
    if (position >= a.walk.count)
        return;
    int64_t at = locate(a.walk, position).in[0];
    pair x;
    if (a.input && is_code(a.from.dtype)) {
        x = pair_of(get_code(a.from.data + at * bytes_of_code(a.from.dtype), a.from.dtype), 0);
    } else if (a.input) {
        uint64_t bits = fetch_any(address_in(a.from, at), a.from.dtype);
        x = narrowed(admitted(widen(bits, a.from.dtype)), a.narrowing);
    } else {
        x = get_node(a.from, at);
    }
    if (a.range > 0) {
        mark_overflow(x, a.range);
        put_node(a.from, at, x);
    }
    put_value(address_in(a.to, position), a.to.dtype, x.value);
    double size = fabs(x.value);
    x.error = ug_flushed_error(size, x.error, a.flush_limit);
    if (a.to.plane)
        put_node(a.to, a.to.plane + position,
                 a.second ? pair_of(x.error + a.growth * size, size + x.error)
                          : pair_of(size, x.error));
}

KERNEL(finish_product, ug_finishing)
{
    const ug_ending &e = a.ending;
    if (thread_number() >= a.count)
        return;
    pair x = get_node(e.to, thread_number());
    x = rounded(x.value * e.repeats, x.error * e.repeats, e.rounding);
    put_node(e.to, thread_number(), pair_of(simulate(x.value, e.digits), x.error));
}

/* ---- Scores ---- */

/* One block. */
KERNEL(fold, ug_folding)
{
    ug_scores own = {};
#pragma unroll 1
    for (int64_t i = threadIdx.x; i < a.count; i += UG_GPU_BLOCK)
        own = joined(own, a.blocks[i]);
    own = scores_of_block(own);
    if (threadIdx.x == 0)
        *a.total = joined(*a.total, own);
}

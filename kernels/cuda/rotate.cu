/* Turns each pair (t[i], t[i + dim/2]) of a (batch, heads, seq, dim) tensor by its angle. */
#include "rotate.cuh"

#include "device.cuh"
#include "rope_sections.h"

/* A (seq, dim) matrix for each batch and head. The tables of the sections count as heads. */
struct head_stack {
    matrix m;
    int64_t batch_stride, head_stride;

    __device__ int64_t offset(int64_t batch, int64_t head, int64_t position, int64_t i) const
    {
        return batch * batch_stride + head * head_stride + position * m.row_stride +
               i * m.column_stride;
    }
};

static head_stack heads_of(const DLTensor *tensor)
{
    return {matrix_of(tensor), tensor->strides[0], tensor->strides[1]};
}

static head_stack table_of(const DLTensor *table)
{
    return {matrix_of(table), table_batch_stride(table), table_section_stride(table)};
}

/* A thread takes a pair. */
static __global__ void rotate_pairs(head_stack to, head_stack from, head_stack cosines,
                                    head_stack sines, rope_sections sections, int64_t heads,
                                    int64_t pairs, float direction)
{
    int64_t seq = from.m.rows, half = from.m.columns / 2;
    for (int64_t index = grid_index(); index < pairs; index += grid_size()) {
        int64_t i = index % half, position = index / half % seq;
        int64_t head = index / (half * seq) % heads, batch = index / (half * seq * heads);
        int table = (i >= sections.height) + (i >= sections.width);
        auto at = [&](const head_stack &t, int64_t j) {
            return t.offset(batch, head, position, j);
        };

        float cosine = load_at(cosines.m, cosines.offset(batch, table, position, i));
        float turn = direction * load_at(sines.m, sines.offset(batch, table, position, i));
        float low = load_at(from.m, at(from, i)), high = load_at(from.m, at(from, half + i));
        store_at(to.m, at(to, i), low * cosine - high * turn);
        store_at(to.m, at(to, half + i), high * cosine + low * turn);
    }
}

/* `direction` is 1, or -1 to turn back. Does nothing if the result is not asked for. */
static void rotate(const ug_call *call, const char *from_name, const char *to_name, float direction)
{
    const DLTensor *from = ug_call_tensor(call, from_name), *to = ug_call_tensor(call, to_name);
    if (!to)
        return;
    const int64_t *shape = from->shape;
    int64_t pairs = shape[0] * shape[1] * shape[2] * (shape[3] / 2);
    rotate_pairs<<<blocks_for_elements(pairs), THREADS>>>(
        heads_of(to), heads_of(from), table_of(ug_call_tensor(call, "cos")),
        table_of(ug_call_tensor(call, "sin")), rope_sections_of(call), shape[1], pairs, direction);
}

ug_status rotate_forward(const ug_call *call, void **)
{
    rotate(call, "q", "q_out", 1);
    rotate(call, "k", "k_out", 1);
    return last_status(call);
}

ug_status rotate_backward(const ug_call *call, void *)
{
    rotate(call, "grad_q_out", "grad_q", -1);
    rotate(call, "grad_k_out", "grad_k", -1);
    return last_status(call);
}

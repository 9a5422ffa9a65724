/* Turns each pair (t[i], t[i + dim/2]) of a (batch, heads, seq, dim) tensor by its angle. */
#include "rotate.h"

#include "rope_sections.h"
#include "rows.h"

/* (seq, dim) */
static matrix head_of(const DLTensor *tensor, int64_t batch, int64_t head)
{
    return matrix_moved(matrix_of(tensor), batch * tensor->strides[0] + head * tensor->strides[1]);
}

/* One position's dim/2 values, each from the table of its section. */
static void load_table(const DLTensor *table, rope_sections sections, int64_t batch,
                       int64_t position, float *to)
{
    matrix first = matrix_moved(matrix_of(table), batch * table_batch_stride(table));
    const int64_t starts[] = {0, sections.height, sections.width, first.columns / 2};
    for (int s = 0; s < 3 && starts[s] < starts[3]; s++) {
        matrix whole = matrix_moved(first, s * table_section_stride(table));
        matrix section = matrix_columns(whole, starts[s], starts[s + 1] - starts[s]);
        load_row(&section, position, to + starts[s]);
    }
}

/* `direction` is 1, or -1 to turn back. Does nothing if the result is not asked for. */
VECTORISED static ug_status rotate(const ug_call *call, const char *from_name, const char *to_name,
                                   float direction)
{
    const DLTensor *from = ug_call_tensor(call, from_name), *to = ug_call_tensor(call, to_name);
    const DLTensor *cos_table = ug_call_tensor(call, "cos");
    const DLTensor *sin_table = ug_call_tensor(call, "sin");
    if (!to)
        return UG_DONE;
    rope_sections sections = rope_sections_of(call);
    int64_t heads = from->shape[1], seq = from->shape[2], half = from->shape[3] / 2;
    float *t = allocate_rows(call, 4, half);
    if (!t)
        return UG_DECLINED;
    float *cosine = t + 2 * half, *sine = t + 3 * half;

    for (int64_t batch = 0; batch < from->shape[0]; batch++) {
        for (int64_t position = 0; position < seq; position++) {
            load_table(cos_table, sections, batch, position, cosine);
            load_table(sin_table, sections, batch, position, sine);
            for (int64_t head = 0; head < heads; head++) {
                matrix in = head_of(from, batch, head), out = head_of(to, batch, head);
                load_row(&in, position, t);
                for (int64_t i = 0; i < half; i++) {
                    float low = t[i], high = t[half + i], turn = direction * sine[i];
                    t[i] = low * cosine[i] - high * turn;
                    t[half + i] = high * cosine[i] + low * turn;
                }
                store_row(&out, position, t);
            }
        }
    }
    free(t);
    return UG_DONE;
}

ug_status rotate_forward(const ug_call *call, void **context)
{
    (void)context;
    ug_status status = rotate(call, "q", "q_out", 1);
    return status == UG_DONE ? rotate(call, "k", "k_out", 1) : status;
}

ug_status rotate_backward(const ug_call *call, void *context)
{
    (void)context;
    ug_status status = rotate(call, "grad_q_out", "grad_q", -1);
    return status == UG_DONE ? rotate(call, "grad_k_out", "grad_k", -1) : status;
}

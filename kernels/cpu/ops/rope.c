/* RoPE: turns each pair (t[i], t[i + dim/2]) of q and k by its position's angle. q and k are
 * (batch, heads, seq, dim); cos and sin are (1 or batch, seq, dim), with both halves equal. */
#include "rows.h"

/* (seq, dim) */
static matrix head_of(const DLTensor *tensor, int64_t batch, int64_t head)
{
    return matrix_moved(matrix_of(tensor), batch * tensor->strides[0] + head * tensor->strides[1]);
}

/* (seq, dim/2) */
static matrix table_of(const DLTensor *table, int64_t batch)
{
    matrix whole = matrix_moved(matrix_of(table), batch * broadcast_stride(table, 0));
    return matrix_columns(whole, 0, whole.columns / 2);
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
    int64_t heads = from->shape[1], seq = from->shape[2], half = from->shape[3] / 2;
    float *t = allocate_rows(call, 4, half);
    if (!t)
        return UG_DECLINED;
    float *cosine = t + 2 * half, *sine = t + 3 * half;

    for (int64_t batch = 0; batch < from->shape[0]; batch++) {
        matrix cosines = table_of(cos_table, batch), sines = table_of(sin_table, batch);
        for (int64_t position = 0; position < seq; position++) {
            load_row(&cosines, position, cosine);
            load_row(&sines, position, sine);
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

static ug_status forward(const ug_call *call, void **context)
{
    (void)context;
    ug_status status = rotate(call, "q", "q_out", 1);
    return status == UG_DONE ? rotate(call, "k", "k_out", 1) : status;
}

static ug_status backward(const ug_call *call, void *context)
{
    (void)context;
    ug_status status = rotate(call, "grad_q_out", "grad_q", -1);
    return status == UG_DONE ? rotate(call, "grad_k_out", "grad_k", -1) : status;
}

const ug_kernel rope_kernel = {
    .size = sizeof(ug_kernel),
    .op = "rope",
    .dtypes = UG_OFFERS_ALL,
    .flags = UG_KERNEL_STRIDED,
    .forward = forward,
    .backward = backward,
};

/* Launches rotations. */
#include "rotate.h"

#include "rope_sections.h"

PROGRAM(code, "rotate.cl");

/* For a parameter STACK(name). */
#define HEADS(t) tensor(view_of(t)), LONG((t)->strides[0]), LONG((t)->strides[1])
#define TABLES(t) tensor(view_of(t)), LONG(table_batch_stride(t)), LONG(table_section_stride(t))

/* `direction` is 1, or -1 to turn back. Does nothing if the result is not asked for. */
static void rotate(const ug_call *call, const char *from_name, const char *to_name, float direction)
{
    const DLTensor *from = ug_call_tensor(call, from_name), *to = ug_call_tensor(call, to_name);
    const DLTensor *cosines = ug_call_tensor(call, "cos"), *sines = ug_call_tensor(call, "sin");
    if (!to)
        return;
    const int64_t *shape = from->shape;
    int64_t pairs = shape[0] * shape[1] * shape[2] * (shape[3] / 2);
    rope_sections sections = rope_sections_of(call);
    LAUNCH(&code, "rotate_pairs", divide_up(pairs, GROUP), HEADS(to), HEADS(from), TABLES(cosines),
           TABLES(sines), LONG(sections.height), LONG(sections.width), LONG(shape[1]), LONG(pairs),
           FLOAT(direction));
}

ug_status rotate_forward(const ug_call *call, void **context)
{
    (void)context;
    rotate(call, "q", "q_out", 1);
    rotate(call, "k", "k_out", 1);
    return last_status(call);
}

ug_status rotate_backward(const ug_call *call, void *context)
{
    (void)context;
    rotate(call, "grad_q_out", "grad_q", -1);
    rotate(call, "grad_k_out", "grad_k", -1);
    return last_status(call);
}

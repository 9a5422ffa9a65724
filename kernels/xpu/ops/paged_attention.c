/* Launches paged attention, with scratch for each head's weights. */
#include "runtime.h"

PROGRAM(code, "ops/paged_attention.cl");

static ug_status forward(const ug_call *call, void **context)
{
    const DLTensor *q = ug_call_tensor(call, "q");
    const DLTensor *k = ug_call_tensor(call, "k_cache"), *v = ug_call_tensor(call, "v_cache");
    view table = view_named(call, "page_table");
    paging pages = {.size = k->shape[1],
                    .window = (cl_long)ug_call_number(call, "window"),
                    .q_stride = q->strides[0],
                    .k_strides = {k->strides[0], k->strides[1]},
                    .v_strides = {v->strides[0], v->strides[1]}};
    int64_t rows = q->shape[0] * q->shape[1];
    *context = allocate_floats(rows, table.at.columns * pages.size).memory;
    LAUNCH(&code, "attend", rows, named(call, "y"), POINTER(*context), tensor(view_of(q)),
           tensor(view_of(k)), tensor(view_of(v)), tensor(table), named(call, "lengths"),
           STRUCTURE(pages));
    return last_status(call);
}

const ug_kernel paged_attention_kernel = STRIDED_KERNEL("paged_attention", "window", forward, NULL);

/* Which table each pair of a head takes its angle from. Multimodal RoPE has three, for time, height
 * and width; plain RoPE is the case where the first covers every pair. Valid as C and as C++. */
#ifndef ULPGATE_KERNELS_ROPE_SECTIONS_H
#define ULPGATE_KERNELS_ROPE_SECTIONS_H

#include "matrix.h"

/* The first pairs that take tables 1 and 2. */
typedef struct rope_sections {
    int64_t height, width;
} rope_sections;

static inline rope_sections rope_sections_of(const ug_call *call)
{
    int64_t pairs = ug_call_tensor(call, "q")->shape[3] / 2;
    rope_sections sections = {pairs, pairs};
    if (ug_call_setting(call, "section_t")) {
        sections.height = (int64_t)ug_call_number(call, "section_t");
        sections.width = sections.height + (int64_t)ug_call_number(call, "section_h");
    }
    return sections;
}

/* cos and sin are (1 or batch, seq, dim), or (3, batch, seq, dim). */
static inline int64_t table_batch_stride(const DLTensor *table)
{
    return broadcast_stride(table, table->ndim - 3);
}

static inline int64_t table_section_stride(const DLTensor *table)
{
    return table->ndim == 4 ? table->strides[0] : 0;
}

#endif

/* Turns a case's recipes into values. */
#ifndef UG_FUZZ_CASE_VALUES_H
#define UG_FUZZ_CASE_VALUES_H

#include "base/buffer.h"
#include "fuzz/case/case.h"
#include "oracle/gpu/device.h"

/* Stored cases record this. Whatever changes a bit of what a recipe makes needs a new version,
 * with the old one kept. */
enum { UG_GENERATOR_VERSION = 1 };

/* Writes an input of an op's example, in the dtype that PyTorch names so. */
typedef ug_status ug_example_reader(const char *op, int example, int input, const char *dtype,
                                    void *to, char *message);

/* The case's tensors, contiguous, in memory that is reused from case to case. Starts as {0}. */
typedef struct ug_values {
    ug_tensor tensors[UG_MAX_TENSORS];
    ug_buffer memory;
    /* If set, they are made in this one's memory instead. The case then has no literals, and
     * has none in a file. */
    ug_gpu *gpu;
    void *on_gpu;

    /* Of an outline. Without a reader, an example's tensors get plain values. */
    ug_example_reader *example;
    ug_buffer upstream[UG_MAX_TENSORS];
} ug_values;

/* An outline's upstream gradients are left with no data. */
bool ug_values_make(ug_values *values, const ug_case *c, const ug_graph *graph, ug_error *error);
/* Makes one of those, in the form that its output has. Null for want of memory, or if the case's
 * file has another shape. */
const void *ug_values_make_upstream(ug_values *values, const ug_case *c, const ug_graph *graph,
                                    int index, const ug_tensor *form);
/* Where `mask` is not 0, in an input on the host, puts `padding`; or if that is 0, NaN, infinities
 * and the largest values. */
void ug_values_spoil(const ug_values *values, const ug_case *c, int index, const uint8_t *mask,
                     double padding);
void ug_values_free(ug_values *values);

/* For values.c. */
extern const ug_gpu_file ug_values_files[];

void ug_make_on_gpu(ug_gpu *gpu, ug_maker maker);

#endif

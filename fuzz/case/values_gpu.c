/* Launches the kernels of values.cu. */
#include "fuzz/case/values.h"

#include "base/embed.h"

UG_EMBED(values_cu, "fuzz/case/values.cu");
UG_EMBED(recipe_h, "fuzz/case/recipe.h");
UG_EMBED(patterns_h, "fuzz/case/patterns.h");
UG_EMBED(macros_h, "base/macros.h");
UG_EMBED(narrow_h, "base/narrow.h");
UG_EMBED(random_h, "base/random.h");
UG_EMBED(op_h, "oracle/include/ulpgate/op.h");

const ug_gpu_file ug_values_files[] = {{"values.cu", values_cu},
                                       {"fuzz/case/recipe.h", recipe_h},
                                       {"fuzz/case/patterns.h", patterns_h},
                                       {"base/macros.h", macros_h},
                                       {"base/narrow.h", narrow_h},
                                       {"base/random.h", random_h},
                                       {"ulpgate/op.h", op_h},
                                       {0}};
static const ug_gpu_kernel make = {ug_values_files, "make"},
                           add_rows = {ug_values_files, "add_rows"};

void ug_make_on_gpu(ug_gpu *gpu, ug_maker m)
{
    if (m.domain == UG_PROBABILITIES) {
        ug_maker raw = m;
        raw.data = ug_gpu_allocate(gpu, m.count * sizeof(float));
        raw.dtype = raw.exact_in = UG_FP32;
        raw.period = m.count;
        ug_gpu_call(gpu, &make, m.count, &raw);
        m.sums = raw.sums = ug_gpu_allocate(gpu, m.count / m.width * sizeof *m.sums);
        ug_gpu_call(gpu, &add_rows, m.count / m.width, &raw);
        ug_gpu_release(gpu, raw.data);
    }
    ug_gpu_call(gpu, &make, m.count, &m);
    ug_gpu_release(gpu, m.sums);
}

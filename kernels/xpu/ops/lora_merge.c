/* Merging a LoRA: merged = weight + scaling * lora_b · lora_a. weight is (outputs, width), lora_b
 * (outputs, rank) and lora_a (rank, width). */
#include "multiply.h"
#include "runtime.h"

PROGRAM(code, "ops/lora_merge.cl");

static ug_status forward(const ug_call *call, void **context)
{
    (void)context;
    multiply_scaled(view_named(call, "merged"), (float)ug_call_number(call, "scaling"),
                    view_named(call, "lora_b"), view_named(call, "lora_a"),
                    view_named(call, "weight"));
    return last_status(call);
}

static ug_status backward(const ug_call *call, void *context)
{
    (void)context;
    view a = view_named(call, "lora_a"), b = view_named(call, "lora_b"), none = view_of(NULL);
    view grad = view_named(call, "grad_merged"), grad_weight = view_named(call, "grad_weight");
    float scaling = (float)ug_call_number(call, "scaling");
    if (grad_weight.memory)
        LAUNCH(&code, "copy_elements", groups_for_elements(grad), tensor(grad_weight),
               tensor(grad));
    multiply_scaled(view_named(call, "grad_lora_a"), scaling, view_transposed(b), grad, none);
    multiply_scaled(view_named(call, "grad_lora_b"), scaling, grad, view_transposed(a), none);
    return last_status(call);
}

const ug_kernel lora_merge_kernel =
    STRIDED_KERNEL("lora_merge", "autocast scaling", forward, backward);

/* Merging a LoRA: merged = weight + scaling * lora_b · lora_a. weight is (outputs, width), lora_b
 * (outputs, rank) and lora_a (rank, width). */
#include "device.cuh"
#include "multiply.cuh"

static __global__ void copy_elements(matrix to, matrix from)
{
    for (int64_t index = grid_index(); index < from.rows * from.columns; index += grid_size()) {
        int64_t row = index / from.columns, i = index % from.columns;
        store(to, row, i, load(from, row, i));
    }
}

static ug_status forward(const ug_call *call, void **)
{
    multiply_scaled(matrix_named(call, "merged"), (float)ug_call_number(call, "scaling"),
                    matrix_named(call, "lora_b"), matrix_named(call, "lora_a"),
                    matrix_named(call, "weight"));
    return last_status(call);
}

static ug_status backward(const ug_call *call, void *)
{
    matrix a = matrix_named(call, "lora_a"), b = matrix_named(call, "lora_b");
    matrix grad = matrix_named(call, "grad_merged"), none = matrix_of(nullptr);
    matrix grad_weight = matrix_named(call, "grad_weight");
    float scaling = (float)ug_call_number(call, "scaling");
    if (grad_weight.data)
        copy_elements<<<blocks_for_elements(grad.rows * grad.columns), THREADS>>>(grad_weight,
                                                                                  grad);
    multiply_scaled(matrix_named(call, "grad_lora_a"), scaling, matrix_transposed(b), grad, none);
    multiply_scaled(matrix_named(call, "grad_lora_b"), scaling, grad, matrix_transposed(a), none);
    return last_status(call);
}

extern const ug_kernel lora_merge_kernel =
    strided_kernel("lora_merge", "autocast scaling", forward, backward);

/* The native models. Adding one is adding an entry here.
 *
 * Windows, caps, the context that a rotation was made for and the waves of the multimodal one are
 * cut down with the model, so that 32 steps of short sequences really meet them. */
#include "ci/converge/native/model.h"

#include "base/macros.h"
#include "base/text.h"

#define GEMMA \
    .wide_heads = true, .eps = 1e-6, .norm_offset = true, .tied = true, .scaled_embedding = true

/* clang-format off */
const ug_model ug_models[] = {
    {"mini_llama3", "grouped queries; long waves of the rotation are stretched",
     .heads = 4, .kv_heads = 2, .eps = 1e-5,
     .rotation = {.theta = 5e5, .stretch = 8, .long_waves_only = true}},

    {"mini_qwen2", "biases on q, k and v; tied embeddings",
     .heads = 4, .kv_heads = 2, .eps = 1e-6, .rotation = {.theta = 1e6}, .qkv_bias = true,
     .tied = true},

    {"mini_qwen2_vl", "multimodal RoPE, with an image in each sequence",
     .heads = 4, .kv_heads = 2, .eps = 1e-6, .rotation = {.theta = 50}, .qkv_bias = true,
     .multimodal = true},

    {"mini_phi3", "packed projections, so kernels get slices",
     .heads = 4, .kv_heads = 4, .eps = 1e-5, .rotation = {.theta = 1e4}, .packed_qkv = true,
     .packed_mlp = true},

    {"mini_mistral", "a sliding window in every layer",
     .heads = 4, .kv_heads = 1, .eps = 1e-5, .rotation = {.theta = 1e4}, .windowed = true},

    {"mini_mixtral", "two of four experts for each token",
     .heads = 4, .kv_heads = 2, .eps = 1e-5, .rotation = {.theta = 1e6}, .experts = 4, .top_k = 2},

    {"mini_gemma1", "GeGLU with erf; norms with an offset; one key head",
     GEMMA, .heads = 4, .kv_heads = 1, .rotation = {.theta = 1e4}, .activation = UG_GELU_ERF},

    {"mini_gemma1.1", "the same with GeGLU's tanh form",
     GEMMA, .heads = 4, .kv_heads = 1, .rotation = {.theta = 1e4}, .activation = UG_GELU_TANH},

    {"mini_gemma2", "soft caps on scores and logits; four norms a layer; alternating windows",
     GEMMA, .heads = 4, .kv_heads = 2, .rotation = {.theta = 1e4}, .activation = UG_GELU_TANH,
     .sandwich_norms = true, .windowed = true, .global_every = 2, .scale_by_width = true,
     .score_cap = 2, .logit_cap = 5},

    {"mini_gemma3", "norms on q and k; local and global layers with their own rotations",
     GEMMA, .heads = 4, .kv_heads = 2, .rotation = {.theta = 1e6, .stretch = 8},
     .window_rotation = {.theta = 1e4}, .activation = UG_GELU_TANH, .sandwich_norms = true,
     .windowed = true, .global_every = 2, .qk_norm = true},

    {"mini_litgpt", "LitGPT's Llama block, with an MLP far wider than the model",
     .fixed = {.layers = 2, .width = 64, .hidden = 1376, .vocabulary = 320},
     .heads = 4, .kv_heads = 4, .eps = 1e-5, .rotation = {.theta = 1e4}, .packed_qkv = true},
};
/* clang-format on */

const int ug_model_count = UG_COUNT(ug_models);

const ug_model *ug_model_find(const char *name, ug_error *error)
{
    const char *names[UG_COUNT(ug_models)];
    for (int i = 0; i < ug_model_count; i++)
        names[i] = ug_models[i].name;
    int index = ug_choose("model", name, names, ug_model_count, error);
    if (index < 0 && *name && !ug_after(name, "mini")) {
        ug_error natives = *error;
        ug_error_set(error, natives.kind, "%s. For a Hugging Face model, write hf:%s",
                     natives.message, name);
    }
    return index < 0 ? NULL : &ug_models[index];
}

ug_model_sizes ug_model_sizes_at(const ug_model *model, bool full)
{
    /* The MLP and the vocabulary are no powers of two, so that kernels have tails to mind. */
    static const ug_model_sizes small = {2, 64, 176, 300, .batch = 4, .seq = 32};
    static const ug_model_sizes large = {4, 256, 688, 1000, .batch = 8, .seq = 128};
    ug_model_sizes sizes = full ? large : small;
    if (model->fixed.layers) {
        ug_model_sizes tokens = sizes;
        sizes = model->fixed;
        sizes.batch = tokens.batch;
        sizes.seq = tokens.seq;
    }
    return sizes;
}

/* PEFT's adapter_config.json: which modules have an adapter, and how it is scaled. A module is
 * named as in the model: "model.layers.0.self_attn.q_proj".
 *
 * We follow `r`, `lora_alpha`, `use_rslora`, `rank_pattern`, `alpha_pattern`, `fan_in_fan_out`,
 * `target_modules`, `exclude_modules`, `layers_to_transform`, `layers_pattern`, `modules_to_save`
 * and `bias`. Outer names such as "model.", "language_model." and "transformer." are ignored. A
 * merged weight must be within the budget of the op lora_merge, in any 16-bit dtype that the three
 * files have. With `ensure_weight_tying`, PEFT 0.22 merges the shared adapter twice, which fails.
 *
 * These cannot be checked against a base: DoRA, `lora_bias`, `target_parameters`,
 * `trainable_token_indices`, `layer_replication`, a quantised base, the merge of an adapter that is
 * still zero, and a matrix with no adapter if `target_modules` is missing or "all-linear". */
#ifndef UG_CI_CONVERGE_CHECKPOINTS_LORA_CONFIG_H
#define UG_CI_CONVERGE_CHECKPOINTS_LORA_CONFIG_H

#include "base/json.h"

/* Checks the keys that are read below, and that its patterns are regular expressions. */
json_t *ug_lora_config_load(const char *path, ug_error *error);

/* The key that makes it more than weight + scaling × B × A, such as "use_dora"; or null. */
const char *ug_lora_config_variant(const json_t *config);

/* A key that scales an adapter of any kind and on which two configurations differ; or null. */
const char *ug_lora_config_difference(const json_t *a, const json_t *b);

/* The ending of the name of the class that was adapted, such as "ForTokenClassification"; or "". */
const char *ug_lora_config_class(const json_t *config);

int64_t ug_lora_config_rank(const json_t *config, const char *module);
double ug_lora_config_scaling(const json_t *config, const char *module);

typedef enum ug_targeting { UG_NOT_TARGETED, UG_TARGETED, UG_PERHAPS_TARGETED } ug_targeting;
ug_targeting ug_lora_config_targets(const json_t *config, const char *module);

/* Whether a tensor belongs to one of the modules that are trained and saved whole. */
ug_targeting ug_lora_config_saves(const json_t *config, const char *tensor);

#endif

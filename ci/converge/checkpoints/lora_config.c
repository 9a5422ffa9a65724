/* Reads a LoRA configuration as PEFT does. Its patterns are Python's, which PCRE2 also speaks. */
#include "ci/converge/checkpoints/lora_config.h"

#include "base/json_lists.h"
#include "base/macros.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

static pcre2_code *compile(const char *pattern, ug_error *error)
{
    int code;
    PCRE2_SIZE at;
    pcre2_code *compiled = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                                         PCRE2_ANCHORED | PCRE2_ENDANCHORED, &code, &at, NULL);
    if (!compiled) {
        PCRE2_UCHAR why[128];
        pcre2_get_error_message(code, why, sizeof why);
        ug_error_set(error, UG_BAD_INPUT, "\"%.200s\" is not a regular expression: %s", pattern,
                     why);
    }
    return compiled;
}

static bool check_pattern(const char *pattern, const char *what, ug_error *error)
{
    pcre2_code *compiled = compile(pattern, error);
    pcre2_code_free(compiled);
    return compiled || ug_fail_at(error, "%s", what);
}

/* Whether it matches the whole name; or with `endings`, what follows any dot in it. */
static bool matches(const char *pattern, const char *name, bool endings)
{
    ug_error checked_before;
    pcre2_code *compiled = compile(pattern, &checked_before);
    pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    bool found = false;
    for (size_t at = 0; compiled && data && !found && name[at] && (endings || !at); at++)
        if (!at || name[at - 1] == '.')
            found = pcre2_match(compiled, (PCRE2_SPTR)name, PCRE2_ZERO_TERMINATED, at, 0, data,
                                NULL) >= 0;
    pcre2_match_data_free(data);
    pcre2_code_free(compiled);
    return found;
}

static bool check_setting(const json_t *value, const char *what, bool whole, ug_error *error)
{
    int64_t rank;
    double alpha;
    return whole ? ug_json_read_integer(value, what, 1, INT32_MAX, &rank, error)
                 : ug_json_read_number(value, what, &alpha, error) &&
                       (isfinite(alpha) || ug_fail(error, UG_BAD_INPUT, "%s is not finite", what));
}

static bool check_settings(const json_t *config, const char *usual, const char *exceptions,
                           bool whole, ug_error *error)
{
    json_t *patterns = json_object_get(config, exceptions);
    if (!check_setting(json_object_get(config, usual), usual, whole, error) ||
        (patterns && !json_is_null(patterns) &&
         !ug_json_expect(patterns, exceptions, JSON_OBJECT, error)))
        return false;
    UG_EACH_MEMBER (pattern, value, patterns)
        if (!check_pattern(pattern, exceptions, error) ||
            !check_setting(value, exceptions, whole, error))
            return false;
    return true;
}

static bool check_modules(const json_t *config, const char *key, ug_error *error)
{
    const json_t *modules = json_object_get(config, key);
    if (json_is_string(modules))
        return check_pattern(json_string_value(modules), key, error);
    UG_EACH_ITEM (name, modules)
        if (!ug_json_expect(name, "each name", JSON_STRING, error))
            return ug_fail_at(error, "%s", key);
    return !modules || json_is_null(modules) || ug_json_expect(modules, key, JSON_ARRAY, error);
}

json_t *ug_lora_config_load(const char *path, ug_error *error)
{
    json_t *config = ug_json_load(path, error);
    if (!config || (ug_json_expect(config, "it", JSON_OBJECT, error) &&
                    (ug_lora_config_variant(config) ||
                     (check_settings(config, "r", "rank_pattern", true, error) &&
                      check_settings(config, "lora_alpha", "alpha_pattern", false, error) &&
                      check_modules(config, "target_modules", error) &&
                      check_modules(config, "exclude_modules", error) &&
                      check_modules(config, "layers_pattern", error) &&
                      check_modules(config, "modules_to_save", error)))))
        return config;
    ug_error_place(error, "%s", path);
    json_decref(config);
    return NULL;
}

static bool is_set(const json_t *value)
{
    return json_is_true(value) || json_array_size(value) || json_object_size(value);
}

const char *ug_lora_config_variant(const json_t *config)
{
    static const char *const keys[] = {
        "use_dora",          "use_qalora",        "use_bdlora",
        "lora_bias",         "layer_replication", "trainable_token_indices",
        "target_parameters", "arrow_config",      "alora_invocation_tokens",
        "kasa_config"};
    const char *type = ug_json_string_at(config, "peft_type");
    for (int i = 0; i < UG_COUNT(keys); i++)
        if (is_set(json_object_get(config, keys[i])))
            return keys[i];
    return *type && strcmp(type, "LORA") != 0 ? "peft_type" : NULL;
}

static bool agree(const json_t *a, const json_t *b)
{
    if (json_is_number(a) && json_is_number(b))
        return json_number_value(a) == json_number_value(b);
    return json_equal(a, b) || !(is_set(a) || is_set(b) || json_is_number(a) || json_is_number(b));
}

const char *ug_lora_config_difference(const json_t *a, const json_t *b)
{
    static const char *const keys[] = {"r",          "lora_alpha",   "alpha",
                                       "use_rslora", "rank_pattern", "alpha_pattern"};
    for (int i = 0; i < UG_COUNT(keys); i++)
        if (!agree(json_object_get(a, keys[i]), json_object_get(b, keys[i])))
            return keys[i];
    const char *first = ug_lora_config_variant(a), *second = ug_lora_config_variant(b);
    return first == second ? NULL : first ? first : second;
}

const char *ug_lora_config_class(const json_t *config)
{
    static const char *const tasks[][2] = {{"SEQ_CLS", "ForSequenceClassification"},
                                           {"TOKEN_CLS", "ForTokenClassification"},
                                           {"QUESTION_ANS", "ForQuestionAnswering"},
                                           {"FEATURE_EXTRACTION", "Model"}};
    for (int i = 0; i < UG_COUNT(tasks); i++)
        if (ug_json_is(config, "task_type", tasks[i][0]))
            return tasks[i][1];
    return ug_json_string_at(json_object_get(config, "auto_mapping"), "base_model_class");
}

static double setting_of(const json_t *config, const char *usual, const char *exceptions,
                         const char *module)
{
    json_t *patterns = json_object_get(config, exceptions);
    UG_EACH_MEMBER (pattern, value, patterns)
        if (matches(pattern, module, true))
            return json_number_value(value);
    return ug_json_number_at(config, usual);
}

int64_t ug_lora_config_rank(const json_t *config, const char *module)
{
    return (int64_t)setting_of(config, "r", "rank_pattern", module);
}

double ug_lora_config_scaling(const json_t *config, const char *module)
{
    double rank = (double)ug_lora_config_rank(config, module);
    return setting_of(config, "lora_alpha", "alpha_pattern", module) /
           (is_set(json_object_get(config, "use_rslora")) ? sqrt(rank) : rank);
}

/* PEFT takes one value wherever it takes a list of them. */
static bool has(const json_t *values, const json_t *wanted)
{
    UG_EACH_ITEM (value, values)
        if (json_equal(value, wanted))
            return true;
    return json_equal(values, wanted);
}

/* By a pattern, or by a list of names and their endings. */
static bool is_named(const json_t *modules, const char *module)
{
    if (json_is_string(modules))
        return matches(json_string_value(modules), module, false);
    size_t length = strlen(module);
    UG_EACH_ITEM (name, modules) {
        size_t rest = length - json_string_length(name);
        if (ug_ends_with(module, json_string_value(name)) && (!rest || module[rest - 1] == '.'))
            return true;
    }
    return false;
}

/* A layer's number is the first in the name, or the first that follows a `layers_pattern`. */
static bool is_in_chosen_layer(const json_t *config, const char *module)
{
    const json_t *layers = json_object_get(config, "layers_to_transform");
    const json_t *lists = json_object_get(config, "layers_pattern");
    if (!json_is_integer(layers) && !json_array_size(layers))
        return true;
    for (const char *dot = strchr(module, '.'); dot; dot = strchr(dot + 1, '.')) {
        char *end, before[512];
        long number = strtol(dot + 1, &end, 10);
        UG_FORMAT(before, "%.*s", (int)(dot - module), module);
        bool listed = json_string_length(lists)
                          ? matches(json_string_value(lists), before, true)
                          : !json_array_size(lists) || is_named(lists, before);
        if (end == dot + 1 || *end != '.' || !listed)
            continue;
        json_auto_t *layer = json_integer(number);
        return has(layers, layer);
    }
    return false;
}

/* Releases of PEFT differ in whether "norm" also names "input_layernorm". */
ug_targeting ug_lora_config_saves(const json_t *config, const char *tensor)
{
    ug_targeting saves = UG_NOT_TARGETED;
    UG_EACH_ITEM (module, json_object_get(config, "modules_to_save")) {
        char inside[512];
        UG_FORMAT(inside, ".%s.", json_string_value(module));
        if (strstr(tensor, inside) || strstr(tensor, inside + 1) == tensor)
            return UG_TARGETED;
        saves = strstr(tensor, inside + 1) ? UG_PERHAPS_TARGETED : saves;
    }
    return saves;
}

ug_targeting ug_lora_config_targets(const json_t *config, const char *module)
{
    const json_t *targets = json_object_get(config, "target_modules");
    char weight[512];
    UG_FORMAT(weight, "%s.weight", module);
    if (is_named(json_object_get(config, "exclude_modules"), module) ||
        ug_lora_config_saves(config, weight) == UG_TARGETED)
        return UG_NOT_TARGETED;
    /* Then only the model's code knows. */
    if (json_is_string(targets) ? strcmp(json_string_value(targets), "all-linear") == 0
                                : !json_is_array(targets))
        return UG_PERHAPS_TARGETED;
    json_auto_t *name = json_string(module);
    bool in_any_layer = json_is_string(targets) || has(targets, name);
    return is_named(targets, module) && (in_any_layer || is_in_chosen_layer(config, module))
               ? UG_TARGETED
               : UG_NOT_TARGETED;
}

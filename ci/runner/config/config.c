/* Reads and checks the configuration. Whatever can be told wrong without opening a target is told
 * here, with its line. */
#include "ci/runner/config/config.h"

#include "base/json_lists.h"
#include "base/macros.h"
#include "ci/converge/native/model.h"
#include "ci/gate/reports.h"
#include "ci/runner/config/yaml.h"
#include "kernels/loader.h"
#include "oracle/graph/op.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

typedef struct reader {
    ug_config *config;
    ug_error *error;
} reader;

static bool blame_line(const ug_config *config, int line, ug_error *error)
{
    error->kind = UG_BAD_INPUT;
    return ug_fail_at(error, "%s:%d", config->path.text, UG_MAX(line, 1));
}

bool ug_config_blame(const ug_config *config, const json_t *value, ug_error *error)
{
    return blame_line(config, ug_yaml_line(config->document, value), error);
}

#define REFUSE(r, value, ...)                             \
    (ug_error_set((r)->error, UG_BAD_INPUT, __VA_ARGS__), \
     ug_config_blame((r)->config, value, (r)->error))

static bool is_empty(const json_t *value)
{
    return !value || (json_is_string(value) && !json_string_length(value));
}

/* `keys` are between spaces; null allows any. */
static bool check_mapping(reader *r, const json_t *value, const char *what, const char *keys)
{
    if (!is_empty(value) && !json_is_object(value))
        return REFUSE(r, value, "%s must be a mapping of `key: value` lines", what);
    if (json_object_size(value) > UG_MAX_LISTED)
        return REFUSE(r, value, "%s has more than %d keys", what, UG_MAX_LISTED);
    char words[24][24];
    const char *names[UG_COUNT(words)];
    int count = 0;
    for (; keys && ug_next_word(&keys, words[count], sizeof words[count]); count++)
        names[count] = words[count];
    UG_EACH_MEMBER (key, member, count ? value : NULL) {
        int index = ug_choose("key", key, names, count, r->error);
        if (index >= 0 && strcmp(key, names[index]) != 0)
            ug_error_set(r->error, UG_BAD_INPUT, "write the key \"%s\" as \"%s\"", key,
                         names[index]);
        if (index < 0 || strcmp(key, names[index]) != 0)
            return blame_line(r->config, ug_yaml_key_line(r->config->document, member), r->error);
    }
    return true;
}

/* These leave the value as it is if the key is not there. */
static bool read_text(reader *r, const json_t *mapping, const char *key, const char **text)
{
    const json_t *value = json_object_get(mapping, key);
    if (is_empty(value))
        return true;
    *text = json_string_value(value);
    return *text || REFUSE(r, value, "%s must be text, not a list or a mapping", key);
}

static bool read_number(reader *r, const json_t *mapping, const char *key, double least,
                        double most, bool whole, double *number)
{
    const char *text = NULL;
    if (!read_text(r, mapping, key, &text))
        return false;
    if (!text)
        return true;
    char *end;
    *number = strtod(text, &end);
    return (!*end && *number >= least && *number <= most && (!whole || *number == rint(*number))) ||
           REFUSE(r, json_object_get(mapping, key), "%s must be a %s from %g to %.0f, not \"%s\"",
                  key, whole ? "whole number" : "number of seconds", least, most, text);
}

static bool read_count(reader *r, const json_t *mapping, const char *key, int least, int *count)
{
    double number = *count;
    bool ok = read_number(r, mapping, key, least, 4096, true, &number);
    *count = ok ? (int)number : 0;
    return ok;
}

static bool read_word(reader *r, const json_t *mapping, const char *key, const char *const *words,
                      int count, int *index)
{
    const char *text = NULL;
    return read_text(r, mapping, key, &text) &&
           (!text || (*index = ug_choose(key, text, words, count, r->error)) >= 0 ||
            ug_config_blame(r->config, json_object_get(mapping, key), r->error));
}

/* One name stands for a list of it. */
static bool read_list(reader *r, json_t *mapping, const char *key, const json_t **list)
{
    json_t *value = json_object_get(mapping, key);
    if (is_empty(value))
        return true;
    if (!json_is_array(value))
        json_object_set_new(mapping, key, value = json_pack("[O]", value));
    *list = value;
    UG_EACH_ITEM (item, value) {
        if (!json_is_string(item) || is_empty(item))
            return REFUSE(r, item, "%s must be a list of names", key);
        if (item_at == UG_MAX_LISTED)
            return REFUSE(r, item, "%s has more than %d names", key, UG_MAX_LISTED);
        for (size_t i = 0; i < item_at; i++)
            if (json_equal(json_array_get(value, i), item))
                return REFUSE(r, item, "%s has %s twice", key, json_string_value(item));
    }
    return true;
}

static bool read_dtypes(reader *r, json_t *mapping, const char *key, uint32_t *dtypes)
{
    const json_t *list = NULL;
    if (!read_list(r, mapping, key, &list))
        return false;
    *dtypes = list ? 0 : *dtypes;
    UG_EACH_ITEM (item, list) {
        const char *words = json_string_value(item);
        char word[64];
        for (ug_dtype dtype; ug_next_word(&words, word, sizeof word); *dtypes |= UG_BIT(dtype))
            if (!ug_dtype_parse(word, &dtype, r->error))
                return ug_config_blame(r->config, item, r->error);
    }
    return !list || *dtypes || REFUSE(r, list, "%s needs one of fp32, bf16, fp16", key);
}

static bool check_models(reader *r, const json_t *models)
{
    UG_EACH_ITEM (item, models) {
        if (strncmp(json_string_value(item), "hf:", 3) == 0)
            continue;
        const ug_model *model = ug_model_find(json_string_value(item), r->error);
        if (!model)
            return ug_config_blame(r->config, item, r->error);
        json_string_set(item, model->name);
    }
    return true;
}

/* What the file and each target may both say. */
static bool read_scope(reader *r, json_t *mapping, ug_target_config *target)
{
    static const char *const answers[] = {"false", "true", "no", "yes", "off", "on"};
    int answer = target->checkpoints;
    bool ok = read_list(r, mapping, "ops", &target->ops) &&
              read_list(r, mapping, "models", &target->models) && check_models(r, target->models) &&
              read_dtypes(r, mapping, "dtypes", &target->dtypes) &&
              read_dtypes(r, mapping, "model_dtypes", &target->model_dtypes) &&
              read_word(r, mapping, "checkpoints", answers, UG_COUNT(answers), &answer);
    target->checkpoints = answer & 1;
    return ok;
}

/* It names folders, and stands in lists between commas. */
static bool is_label(const char *text)
{
    size_t length = 0;
    while (text[length] && (isalnum((unsigned char)text[length]) || strchr("_-.+", text[length])))
        length++;
    return length && length <= 64 && !text[length] && text[0] != '.' && text[0] != '-';
}

static bool read_slurm(reader *r, json_t *json, ug_slurm_config *slurm)
{
    if (!check_mapping(r, json, "slurm", "partition gpus cpus memory options") ||
        !read_text(r, json, "partition", &slurm->partition) ||
        !read_text(r, json, "memory", &slurm->memory) ||
        !read_count(r, json, "gpus", 0, &slurm->gpus) ||
        !read_count(r, json, "cpus", 1, &slurm->cpus) ||
        !read_list(r, json, "options", &slurm->options))
        return false;
    UG_EACH_ITEM (option, slurm->options)
        if (strncmp(json_string_value(option), "--", 2) != 0)
            return REFUSE(r, option, "an option of sbatch is written --name=value, not \"%s\"",
                          json_string_value(option));
    return true;
}

static bool read_runner(reader *r, const char *label, json_t *json, ug_runner_config *runner)
{
    const json_t *environment = json_object_get(json, "environment");
    runner->label = label;
    runner->environment = json_is_object(environment) ? environment : NULL;
    if (!is_label(label)) {
        ug_error_set(r->error, UG_BAD_INPUT,
                     "a runner's label is up to 64 letters, digits and _-.+, not \"%s\"", label);
        return blame_line(r->config, ug_yaml_key_line(r->config->document, json), r->error);
    }
    if (!check_mapping(r, json, "a runner", "devices environment jobs slurm") ||
        !check_mapping(r, environment, "environment", NULL))
        return false;
    UG_EACH_MEMBER (name, value, environment) {
        size_t plain = 0;
        while (isalnum((unsigned char)name[plain]) || name[plain] == '_')
            plain++;
        if (!plain || name[plain] || isdigit((unsigned char)*name) || !json_is_string(value))
            return REFUSE(r, value, "\"%s\" is not a variable's name with one value", name);
    }
    return read_list(r, json, "devices", &runner->devices) &&
           read_count(r, json, "jobs", 1, &runner->jobs) &&
           read_slurm(r, json_object_get(json, "slurm"), &runner->slurm);
}

static bool read_runners(reader *r, json_t *json)
{
    ug_config *config = r->config;
    if (!check_mapping(r, json, "runners", NULL))
        return false;
    if (json_object_size(json) > UG_MAX_RUNNERS)
        return REFUSE(r, json, "there are more than %d runners", UG_MAX_RUNNERS);
    UG_EACH_MEMBER (label, runner, json)
        if (!read_runner(r, label, runner, &config->runners[config->n_runners++]))
            return false;
    if (!config->n_runners)
        config->runners[config->n_runners++].label = UG_DEFAULT_RUNNER;
    return true;
}

static bool check_runners_of(reader *r, const ug_target_config *target)
{
    const char *labels[UG_MAX_RUNNERS];
    for (int i = 0; i < r->config->n_runners; i++)
        labels[i] = r->config->runners[i].label;
    UG_EACH_ITEM (item, target->runners) {
        int index =
            ug_choose("runner", json_string_value(item), labels, r->config->n_runners, r->error);
        if (index < 0)
            return ug_config_blame(r->config, item, r->error);
        json_string_set(item, labels[index]);
    }
    return true;
}

/* A file or an adapter may have ops of its own, and a file may not have been built yet. */
static bool check_shipped(reader *r, const ug_target_config *target, json_t *typed)
{
    ug_target_spec spec;
    if (strpbrk(target->target, "/."))
        return true;
    /* One that this build lacks may be for another runner. */
    if (!ug_target_locate(target->target, NULL, &spec, r->error) && !spec.name[0])
        return ug_config_blame(r->config, typed, r->error);
    UG_EACH_ITEM (op, spec.python ? NULL : target->ops)
        if (ug_op_find(json_string_value(op), r->error) < 0)
            return ug_config_blame(r->config, op, r->error);
    return true;
}

static bool read_target(reader *r, json_t *json, ug_target_config *target)
{
    json_t *typed = json_is_string(json) ? json : json_object_get(json, "target");
    if (!json_is_string(json) &&
        !(check_mapping(r, json, "a target",
                        "target name build runners ops dtypes models model_dtypes checkpoints") &&
          read_text(r, json, "name", &target->name) &&
          read_text(r, json, "build", &target->build) &&
          read_list(r, json, "runners", &target->runners) && read_scope(r, json, target)))
        return false;
    if (is_empty(typed) || !(target->target = json_string_value(typed)))
        return REFUSE(r, json, "a target needs `target:`, with a name or a path");
    if (target->name && !is_label(target->name))
        return REFUSE(r, json_object_get(json, "name"),
                      "a target's name is up to 64 letters, digits and _-.+, not \"%s\"",
                      target->name);
    if (!target->name) {
        ug_path stem = ug_path_stem(target->target);
        json_t *name = ug_json_text(stem.text);
        json_array_append_new(ug_json_member(r->config->document, "names", JSON_ARRAY), name);
        target->name = json_string_value(name);
    }
    if (!target->model_dtypes) {
        uint32_t usual = target->dtypes & ~UG_BIT(UG_FP16);
        target->model_dtypes = usual ? usual : target->dtypes;
    }
    if (!check_runners_of(r, target) || !check_shipped(r, target, typed))
        return false;
    for (const ug_target_config *other = r->config->targets; other < target; other++)
        for (int i = 0; i < r->config->n_runners && strcmp(other->name, target->name) == 0; i++)
            if (ug_config_pairs(other, &r->config->runners[i]) &&
                ug_config_pairs(target, &r->config->runners[i]))
                return REFUSE(r, json, "two targets are named %s; give one a `name:`",
                              target->name);
    return true;
}

static bool read_targets(reader *r, json_t *root)
{
    ug_config *config = r->config;
    ug_target_config usual = {.dtypes = UG_CASE_DTYPES};
    json_t *list = json_object_get(root, "targets");
    if (!read_scope(r, root, &usual))
        return false;
    if (is_empty(list) || (json_is_array(list) && !json_array_size(list)))
        return REFUSE(r, list, "targets must name what to test, as in `targets: [kernels.py]`");
    if (!json_is_array(list))
        json_object_set_new(root, "targets", list = json_pack("[O]", list));
    UG_EACH_ITEM (item, list) {
        if (item_at == UG_MAX_TARGETS)
            return REFUSE(r, item, "there are more than %d targets", UG_MAX_TARGETS);
        config->targets[config->n_targets] = usual;
        if (!read_target(r, item, &config->targets[config->n_targets++]))
            return false;
    }
    return true;
}

static bool read_root(reader *r, json_t *root)
{
    static const char *const sizes[] = {"small", "full"};
    const double longest = 1e7;
    ug_config *c = r->config;
    double format = UG_CONFIG_FORMAT, runs = 0;
    int size = -1;
    if (!read_number(r, root, "format", 1, 1e6, true, &format))
        return false;
    if (format > UG_CONFIG_FORMAT)
        return REFUSE(r, json_object_get(root, "format"),
                      "format %.0f is newer than this ulpgate reads (%d); upgrade ulpgate", format,
                      UG_CONFIG_FORMAT);
    bool ok = check_mapping(r, root, "the file",
                            "format targets runners ops dtypes models model_dtypes model_size "
                            "checkpoints replay_time fuzz_time fuzz_runs call_timeout job_timeout "
                            "pin_time corpus ledger server") &&
              read_runners(r, json_object_get(root, "runners")) && read_targets(r, root) &&
              read_word(r, root, "model_size", sizes, UG_COUNT(sizes), &size) &&
              read_number(r, root, "pin_time", 1, longest, false, &c->pin_time) &&
              read_number(r, root, "replay_time", 0, longest, false, &c->replay_time) &&
              read_number(r, root, "fuzz_time", 0, longest, false, &c->fuzz_time) &&
              read_number(r, root, "fuzz_runs", 1, 1e12, true, &runs) &&
              read_number(r, root, "call_timeout", 0.01, longest, false, &c->call_timeout) &&
              read_number(r, root, "job_timeout", 0.01, longest, false, &c->job_timeout) &&
              read_text(r, root, "corpus", &c->corpus) &&
              read_text(r, root, "ledger", &c->ledger) && read_text(r, root, "server", &c->server);
    c->fuzz_runs = ok ? (int64_t)runs : 0;
    c->model_size = size < 0 ? NULL : sizes[size];
    if (c->fuzz_runs && !is_empty(json_object_get(root, "fuzz_time")))
        return REFUSE(r, json_object_get(root, "fuzz_runs"),
                      "give fuzz_time or fuzz_runs, not both");
    return ok;
}

ug_config *ug_config_load(const char *path, ug_error *error)
{
    ug_config *config = ug_allocate(sizeof *config, error);
    if (!config)
        return NULL;
    *config = (ug_config){.path = ug_path_of("%s", path),
                          .pin_time = 40,
                          .replay_time = 30,
                          .fuzz_time = 60,
                          .job_timeout = 900,
                          .corpus = ".ulpgate/corpus",
                          .ledger = UG_LEDGER_FILE,
                          .document = ug_yaml_load(path, error)};
    ug_path folder = ug_path_parent(path);
    reader r = {config, error};
    if (config->document && read_root(&r, json_object_get(config->document, "root")) &&
        (realpath(folder.text, config->folder.text) ||
         ug_fail(error, UG_BAD_INPUT, "%s: its folder cannot be found", path)))
        return config;
    ug_config_free(config);
    return NULL;
}

void ug_config_free(ug_config *config)
{
    if (config)
        json_decref(config->document);
    free(config);
}

bool ug_config_pairs(const ug_target_config *target, const ug_runner_config *runner)
{
    return !target->runners || ug_json_lists(target->runners, runner->label);
}

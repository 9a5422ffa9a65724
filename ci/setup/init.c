/* Fills in the templates. The workflow is drawn from the configuration, whether that is new or was
 * there, so the two agree. */
#include "ci/setup/init.h"

#include "base/embed.h"
#include "base/json_lists.h"
#include "base/macros.h"
#include "ci/runner/code/origin.h"
#include "ci/runner/config/config.h"
#include "ci/setup/survey.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

UG_EMBED(config_template, "ci/setup/templates/config.yaml");
UG_EMBED(workflow_template, "ci/setup/templates/workflow.yaml");
UG_EMBED(base_template, "ci/setup/templates/checkout_base.yaml");
UG_EMBED(prepare_template, "ci/setup/templates/prepare.yaml");
UG_EMBED(spool_template, "ci/setup/templates/spool.yaml");
UG_EMBED(uploads_template, "ci/setup/templates/uploads.yaml");
UG_EMBED(starter_template, "ci/setup/templates/kernels.py");

typedef struct blank {
    const char *name; /* "@NAME@" */
    ug_text value;
} blank;

static bool exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

static void fill(ug_text *text, const char *template, const blank *blanks, int count)
{
    while (*template) {
        int i = 0;
        while (i < count && strncmp(template, blanks[i].name, strlen(blanks[i].name)) != 0)
            i++;
        size_t length = i < count ? strlen(blanks[i].name) : 1 + strcspn(template + 1, "@");
        if (i < count)
            ug_text_add(text, "%s", ug_text_get(&blanks[i].value));
        else
            ug_text_add(text, "%.*s", (int)length, template);
        template += length;
    }
}

/* Frees the blanks. */
static bool write_new(json_t *done, const char *path, const char *template, blank *blanks,
                      int count, ug_error *error)
{
    ug_auto_text text = {0};
    fill(&text, template, blanks, count);
    bool kept = exists(path);
    bool ok = kept || ug_file_write_text(path, &text, error);
    json_array_append_new(json_object_get(done, kept ? "kept" : "written"), json_string(path));
    for (int i = 0; i < count; i++)
        ug_text_free(&blanks[i].value);
    return ok;
}

/* Bare where YAML would read it back as the same text; else as JSON, which is YAML too. */
static void add_scalar(ug_text *text, const char *value)
{
    static const char *const typed[] = {"true", "false", "yes",  "no",  "on",
                                        "off",  "null",  ".inf", ".nan"};
    const char *word = value + (*value == '.');
    bool bare = isalpha((unsigned char)*word) && !ug_ends_with(value, " ");
    for (const char *c = value; *c; c++)
        bare = bare && (isalnum((unsigned char)*c) || strchr("_-./ ", *c));
    for (int i = 0; i < UG_COUNT(typed); i++)
        bare = bare && strcasecmp(value, typed[i]) != 0;
    if (bare) {
        ug_text_add(text, "%s", value);
        return;
    }
    json_auto_t *string = ug_json_text(value);
    ug_auto_free char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    ug_text_add(text, "%s", quoted ? quoted : "\"\"");
}

/* Those of `list` that some target can run on. */
static bool add_runners(ug_text *text, const char *list, const json_t *targets, ug_error *error)
{
    static const char *const kinds[] = {"cpu", "cuda", "xpu"};
    json_auto_t *chosen = json_array();
    char word[64];
    int kind = 0;
    while (kind >= 0 && ug_next_word(&list, word, sizeof word))
        if ((kind = ug_choose("runner", word, kinds, UG_COUNT(kinds), error)) >= 0)
            ug_json_list_once(chosen, kinds[kind]);
    bool ok = kind >= 0 && (json_array_size(chosen) ||
                            ug_fail(error, UG_BAD_INPUT, "--runner needs some of cpu, cuda, xpu"));
    UG_EACH_ITEM (entry, targets) {
        const char *needed = ug_json_string_at(entry, "runner");
        if (ok && *needed && !ug_json_lists(chosen, needed))
            ok = ug_fail(error, UG_BAD_INPUT,
                         "%s runs only on %s: add that to --runner, or name another --target",
                         ug_json_string_at(entry, "target"), needed);
    }
    UG_EACH_ITEM (item, chosen) {
        const char *label = json_string_value(item);
        bool used = false;
        UG_EACH_ITEM (entry, targets)
            used |= !json_object_get(entry, "runner") || ug_json_is(entry, "runner", label);
        if (used)
            ug_text_join(text, "\n", "  %s:\n    devices: %s", label, label);
    }
    return ok;
}

static void add_target(ug_text *text, const json_t *entry)
{
    static const char *const keys[][2] = {{"target", "  - target: "},
                                          {"name", "    name: "},
                                          {"build", "    build: "},
                                          {"runner", "    runners: "}};
    for (int i = 0; i < UG_COUNT(keys); i++) {
        if (!json_object_get(entry, keys[i][0]))
            continue;
        ug_text_join(text, "\n", "%s", keys[i][1]);
        add_scalar(text, ug_json_string_at(entry, keys[i][0]));
    }
}

static bool write_config(json_t *done, const ug_init_options *options, ug_error *error)
{
    blank blanks[] = {{.name = "@TARGETS@"}, {.name = "@RUNNERS@"}};
    json_auto_t *targets =
        options->target ? ug_survey_target(options->target, error) : ug_survey_targets(error);
    bool starts = targets && !json_array_size(targets);
    if (starts)
        json_array_append_new(targets, json_pack("{ss}", "target", UG_STARTER_FILE));
    bool ok = targets &&
              add_runners(&blanks[1].value, options->runners ? options->runners : "cpu,cuda,xpu",
                          targets, error) &&
              (!starts || write_new(done, UG_STARTER_FILE, starter_template, NULL, 0, error));
    UG_EACH_ITEM (entry, ok ? targets : NULL)
        add_target(&blanks[0].value, entry);
    if (ok)
        return write_new(done, UG_CONFIG_FILE, config_template, blanks, UG_COUNT(blanks), error);
    ug_text_free(&blanks[1].value);
    return false;
}

/* Whether the runner tests that target; or, with null, any. */
static bool tests(const ug_config *config, const ug_runner_config *runner, const char *target)
{
    for (const ug_target_config *t = config->targets; t < config->targets + config->n_targets; t++)
        if (ug_config_pairs(t, runner) && (!target || strcmp(t->target, target) == 0))
            return true;
    return false;
}

/* GitHub's own machines have no GPU. */
static void add_matrix(ug_text *text, const ug_config *config, json_t *own_machines)
{
    for (const ug_runner_config *r = config->runners; r < config->runners + config->n_runners;
         r++) {
        if (!tests(config, r, NULL))
            continue;
        const char *device = json_string_value(json_array_get(r->devices, 0));
        bool builds_cuda = tests(config, r, "cuda");
        ug_text_join(text, "\n", "          - runner: ");
        add_scalar(text, r->label);
        ug_text_add(text, "\n            builds-cuda: %s # ulpgate's own `cuda` target",
                    builds_cuda ? "true" : "false");
        ug_text_add(text, "\n            machine: ");
        if (!builds_cuda && (!device || strcmp(device, "cpu") == 0)) {
            ug_text_add(text, "ubuntu-24.04");
            continue;
        }
        ug_text_add(text, "[self-hosted, ");
        add_scalar(text, r->label);
        ug_text_add(text, "]");
        json_array_append_new(own_machines, json_string(r->label));
    }
}

static void add_default_branch(ug_text *text)
{
    json_auto_t *run = ug_describe_run(".");
    const char *named = ug_json_string_at(run, "default_branch");
    const char *current = ug_json_string_at(run, "branch");
    add_scalar(text, *named ? named : *current != '(' ? current : "main");
}

static bool write_workflow(json_t *done, const ug_config *config, const char *action,
                           ug_error *error)
{
    enum { PACKAGES, MATRIX, ACTION, CORPUS, LEDGER, BRANCH, FIRST_STEPS };
    blank blanks[] = {{.name = "@PACKAGES@"},        {.name = "@MATRIX@"},
                      {.name = "@ACTION@"},          {.name = "@CORPUS@"},
                      {.name = "@LEDGER@"},          {.name = "@BRANCH@"},
                      {.name = "@CHECKOUT_BASE@\n"}, {.name = "@PREPARE@\n"},
                      {.name = "@UPLOADS@\n"},       {.name = "@SPOOL@\n"}};
    const char *const steps[] = {base_template, prepare_template, uploads_template, spool_template};
    json_t *targets = json_object_get(done, "targets");
    for (int i = 0; i < config->n_targets; i++)
        json_array_append_new(targets, json_pack("{ss ss*}", "target", config->targets[i].target,
                                                 "build", config->targets[i].build));
    ug_auto_text packages = {0};
    ug_survey_packages(&packages, targets);
    add_scalar(&blanks[PACKAGES].value, ug_text_get(&packages));
    add_matrix(&blanks[MATRIX].value, config, json_object_get(done, "own_machines"));
    ug_text_add(&blanks[ACTION].value, "%s", action ? action : "");
    bool action_exists = action || ug_survey_action(&blanks[ACTION].value);
    add_default_branch(&blanks[BRANCH].value);
    add_scalar(&blanks[CORPUS].value, config->corpus);
    add_scalar(&blanks[LEDGER].value, config->ledger);
    for (int i = 0; i < UG_COUNT(steps); i++)
        fill(&blanks[FIRST_STEPS + i].value, steps[i], blanks, FIRST_STEPS);
    json_object_update_new(done, json_pack("{ss ss sb}", "ledger", config->ledger, "action",
                                           ug_text_get(&blanks[ACTION].value), "action_exists",
                                           action_exists));
    return write_new(done, UG_WORKFLOW_FILE, workflow_template, blanks, UG_COUNT(blanks), error);
}

static bool check_action(const char *action, ug_error *error)
{
    int length = 0;
    sscanf(action, "%*[A-Za-z0-9_.-]/%*[A-Za-z0-9_./-]@%*[A-Za-z0-9_./-]%n", &length);
    return (length && !action[length]) ||
           ug_fail(error, UG_BAD_INPUT, "--action \"%.200s\" is not OWNER/NAME@REF", action);
}

json_t *ug_init(const ug_init_options *options, ug_error *error)
{
    json_auto_t *done =
        json_pack("{s[] s[] s[] s[]}", "written", "kept", "targets", "own_machines");
    bool ok = !options->action || check_action(options->action, error);
    if (ok && !exists(UG_CONFIG_FILE))
        ok = write_config(done, options, error);
    else if (ok && (options->target || options->runners))
        ok = ug_fail(error, UG_BAD_INPUT,
                     UG_CONFIG_FILE
                     " is there already and init never overwrites: edit it, or remove "
                     "it to start again");
    else
        json_array_append_new(json_object_get(done, "kept"), json_string(UG_CONFIG_FILE));
    ug_config *config = ok ? ug_config_load(UG_CONFIG_FILE, error) : NULL;
    ok = config && write_workflow(done, config, options->action, error);
    ug_config_free(config);
    return ok ? json_incref(done) : NULL;
}

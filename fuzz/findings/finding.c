/* Findings as JSON. */
#include "fuzz/findings/finding.h"

#include "base/json_lists.h"
#include "fuzz/case/case_json.h"
#include "fuzz/findings/reproducer.h"
#include "fuzz/trial/tensors.h"
#include "fuzz/workers/python.h"

#include <stdlib.h>

static json_t *port_names(const ug_failure *failure, const ug_graph *graph, ug_set ports)
{
    json_t *names = json_array();
    UG_EACH_IN (port, ports)
        if (ug_failure_port_name(failure, graph, port))
            json_array_append_new(names, json_string(ug_failure_port_name(failure, graph, port)));
    return names;
}

void ug_finding_blame_setting(json_t *finding, const ug_outcome *outcome, int op)
{
    const ug_precision_setting *setting = &outcome->setting;
    json_object_set_new(finding, "setting",
                        json_pack("{so so so}", "name", ug_json_text(setting->name), "value",
                                  ug_json_text(setting->value), "line",
                                  ug_json_text(setting->line)));
    ug_json_list_once(ug_json_member(finding, "ops", JSON_ARRAY), ug_op_at(op)->name);
}

static void add_configurations(json_t *finding, const ug_case *c, const ug_tuned *tuned)
{
    json_t *configurations = ug_json_member(finding, "configurations", JSON_OBJECT);
    char kernel[256], words[UG_MESSAGE_SIZE];
    int place = 0, length;
    for (const char *line = tuned->lines;
         sscanf(line, "%255s %2047[^\n]%n", kernel, words, &length) == 2; line += length) {
        json_object_set_new(configurations, kernel, ug_json_text(words));
        if (++place == c->tuned_kernel)
            json_object_set_new(finding, "tuned_kernel", ug_json_text(kernel));
    }
    if (c->tunes || c->order == UG_FIRST_CALL)
        json_object_set_new(finding, "tunes", json_true());
}

json_t *ug_finding_describe(const ug_case *c, const ug_failure *failure, const ug_outcome *outcome,
                            json_t *evidence)
{
    const ug_graph *graph = ug_op_graph(c->op);
    ug_set shown = ug_outcome_shows(outcome, failure);
    json_t *names = port_names(failure, graph, UG_ANY_IN(shown) ? shown : failure->ports);
    const char *message = outcome->messages[failure->symptom];
    if (failure->symptom < UG_UNWRITTEN) {
        json_decref(evidence); /* of values, which are not what failed */
        evidence = NULL;
    }
    ug_text summary = {0};
    ug_describe_case(&summary, c);
    json_t *finding =
        json_pack("{si ss ss ss ss sO? so so* so so so*}", "format", UG_FINDING_FORMAT, "name",
                  ug_op_at(c->op)->name, "kind", ug_failure_kind(failure), "tier",
                  ug_tier_names[ug_failure_tier(failure)], "dtype", ug_dtypes[c->dtype].name,
                  "tensor", json_array_get(names, 0), "tensors", names, "message",
                  *message ? ug_json_text(message) : NULL, "summary", ug_json_take_text(&summary),
                  "case", ug_case_to_json(c), "evidence", evidence);
    if (c->order || c->tunes)
        json_object_set_new(finding, "order",
                            json_string(ug_order_names[c->order ? c->order : UG_FIRST_CALL]));
    if (outcome->tuned.kernels)
        add_configurations(finding, c, &outcome->tuned);
    if (ug_failure_is_of_setting(failure) && outcome->setting.name[0])
        ug_finding_blame_setting(finding, outcome, c->op);
    return finding;
}

void ug_finding_set_predicate(json_t *finding, const ug_known *known)
{
    const ug_graph *graph = ug_op_graph(known->op);
    ug_text words = {0};
    ug_describe_predicate(&words, &known->predicate, graph);
    json_object_set_new(finding, "tensors",
                        port_names(&known->failure, graph, known->failure.ports));
    json_object_set_new(finding, "fails_when", ug_json_take_text(&words));
    json_object_set_new(finding, "predicate", ug_predicate_to_json(&known->predicate, graph));
}

static bool write_in_c(const ug_pool *pool, const char *folder, const ug_case *c,
                       const ug_dtype *dtypes, const json_t *heading, ug_text *command,
                       ug_error *error)
{
    ug_text_add(command, "cd ");
    ug_text_add_shell_word(command, folder);
    ug_text_add(command, " && cc repro.c -o repro -lm && ./repro");
    json_auto_t *tensors =
        ug_write_tensors(folder, NULL, c, &pool->caps.ops[c->op], dtypes, heading, error);
    return tensors && ug_write_c_reproducer(folder, pool->options.target.library.text, c,
                                            &pool->caps.ops[c->op], tensors, error);
}

static bool write_in_python(ug_pool *pool, int slot, const char *folder, const ug_case *c,
                            const ug_dtype *dtypes, const json_t *heading, ug_text *command,
                            ug_error *error)
{
    ug_reproducing *request = &pool->message.reproducing;
    ug_case_copy(&pool->message.c, c);
    memcpy(request->dtypes, dtypes, c->n_tensors * sizeof *dtypes);
    if (!ug_folder_create(folder, error))
        return false;
    if (!realpath(folder, request->folder.text))
        return ug_fail(error, UG_CANNOT_RUN, "%s has gone", folder);
    json_auto_t *name = NULL;
    if (!ug_pool_send_with(pool, slot, UG_REPRODUCE, heading, error) ||
        !ug_pool_wait_for(pool, slot, &name, error))
        return false;

    ug_path script = ug_path_of("%s/%s", folder, name ? json_string_value(name) : "");
    ug_text_add_shell_word(command, ug_python());
    ug_text_add(command, " ");
    ug_text_add_shell_word(command, script.text);
    return true;
}

void ug_finding_add_reproducer(json_t *finding, ug_pool *pool, int slot, const char *folder,
                               const ug_case *c, const ug_outcome *outcome)
{
    ug_dtype dtypes[UG_MAX_TENSORS];
    for (int r = 0; r < c->n_tensors; r++)
        dtypes[r] = UG_IN(outcome->judged, r) ? outcome->results[r].dtype : c->dtype;
    ug_text summary = {0};
    ug_auto_text command = {0};
    ug_text_add(&summary, "%s in %s, %s: %s", ug_json_string_at(finding, "name"),
                ug_json_string_at(finding, "dtype"), ug_json_string_at(finding, "kind"),
                ug_json_string_at(finding, "summary"));
    json_auto_t *heading =
        json_pack("{sO so sf}", "kind", json_object_get(finding, "kind"), "summary",
                  ug_json_take_text(&summary), "timeout", pool->shared->timeout);
    const json_t *worst = json_array_get(ug_json_at(finding, "evidence", "worst"), 0);
    static const char *const keys[] = {"dtype", "tensors",        "message",
                                       "flaky", "configurations", "tunes"};
    for (int i = 0; i < UG_COUNT(keys); i++)
        json_object_update_new(heading,
                               json_pack("{sO*}", keys[i], json_object_get(finding, keys[i])));
    json_object_update_new(heading, json_pack("{sO* sO* sO*}", "worst", worst, "worst_in",
                                              ug_json_at(finding, "evidence", "tensor"), "choices",
                                              ug_json_at(finding, "evidence", "choices")));
    ug_error error;
    if (pool->options.target.python
            ? write_in_python(pool, slot, folder, c, dtypes, heading, &command, &error)
            : write_in_c(pool, folder, c, dtypes, heading, &command, &error))
        json_object_set_new(finding, "reproduce", ug_json_text(ug_text_get(&command)));
    else
        json_object_set_new(finding, "no_reproducer", ug_json_text(error.message));
}

typedef struct search {
    ug_path ending, found;
} search;

static bool note_match(const char *path, void *context, ug_error *error)
{
    (void)error;
    search *s = context;
    if (ug_ends_with(path, s->ending.text))
        s->found = ug_path_of("%s", path);
    return true;
}

/* `ci` keeps its findings deeper down, by runner and target. */
static ug_path find_by_id(const char *findings, const char *id)
{
    search s = {.ending = ug_path_of("/%s/finding.json", id)};
    s.found = ug_path_of("%s%s", findings, s.ending.text);
    ug_error ignored;
    if (!ug_is_file(s.found.text))
        (void)ug_folder_walk(findings, "finding.json", note_match, &s, &ignored);
    return s.found;
}

json_t *ug_finding_load(const char *name, const char *findings, ug_path *path, ug_error *error)
{
    *path = ug_path_of(ug_is_folder(name) ? "%s/finding.json" : "%s", name);
    if (!ug_is_file(path->text)) {
        ug_path by_id = find_by_id(findings, name);
        if (ug_is_file(by_id.text))
            *path = by_id;
    }
    return ug_json_load(path->text, error);
}

/* Builds reports from tallies. */
#include "fuzz/report/report.h"

#include "base/json_lists.h"
#include "base/process.h"
#include "base/version.h"

json_t *ug_report_begin(const ug_pool *pool, const char *command)
{
    json_t *environment = pool ? json_deep_copy(pool->environment) : json_object();
    json_object_update_new(environment, json_pack("{ss so ss}", "ulpgate", UG_VERSION, "processor",
                                                  ug_json_text(ug_processor_name()), "vectors",
                                                  ug_steps_best()->name));
    return json_pack("{si ss si s[] s[] so}", "format", UG_REPORT_FORMAT, "command", command,
                     "rule", UG_RULE_VERSION, "results", "findings", "environment", environment);
}

void ug_report_add_oracles(json_t *report, const ug_pool *pool)
{
    const char *name = ug_oracle_use_name(&pool->shared->judged_by);
    json_object_update_new(report, json_pack("{ss*}", "judged_by", name));
}

json_t *ug_report_of_error(const char *command, const ug_error *error)
{
    return json_pack("{si ss si s[] s[] s{ss} so si}", "format", UG_REPORT_FORMAT, "command",
                     command, "rule", UG_RULE_VERSION, "results", "findings", "environment",
                     "ulpgate", UG_VERSION, "incomplete", ug_json_text(error->message),
                     "exit_status", (int)error->kind);
}

/* A failure needs no more evidence; a pass does. */
static bool is_decided(const ug_output_tally *output)
{
    return output->tier >= UG_LOSSY || output->evidence > 0;
}

json_t *ug_output_to_json(const ug_output_tally *output)
{
    bool decided = is_decided(output), scored = decided && output->scored;
    json_t *json =
        json_pack("{ss? sI sI so? so?}", "tier", decided ? ug_tier_names[output->tier] : NULL,
                  "cases", (json_int_t)output->cases, "evidence", (json_int_t)output->evidence,
                  "worst_score", scored ? ug_json_figure(output->worst_score) : NULL, "mean_score",
                  scored ? ug_json_figure(output->total_score / (double)output->scored) : NULL);
    if (output->worst_error > 0)
        json_object_set_new(json, "worst_error", ug_json_figure(output->worst_error));
    if (output->elements)
        json_object_update_new(json, json_pack("{s{sI sI} sI sI}", "sharp", ug_tier_names[UG_FUSED],
                                               (json_int_t)output->sharp[UG_FUSED],
                                               ug_tier_names[UG_EAGER],
                                               (json_int_t)output->sharp[UG_EAGER], "elements",
                                               (json_int_t)output->elements, "undecided",
                                               (json_int_t)output->undecided));
    return json;
}

static const char *why_skipped(const ug_cell *cell, const ug_pool *pool, int op, ug_dtype dtype)
{
    const ug_op_capabilities *caps = &pool->caps.ops[op];
    if ((caps->unloaded || !UG_HAS(caps->dtypes, dtype)) && caps->note[0])
        return caps->note;
    const ug_outline *outline = ug_op_graph(op)->outline;
    if (!UG_HAS(caps->dtypes, dtype) && caps->listed && outline && outline->n_examples)
        return UG_ONLY_EXAMPLES_DTYPES;
    if (!UG_HAS(caps->dtypes, dtype))
        return caps->dtypes ? "the target does not offer this dtype"
                            : "the target does not offer this op";
    if (pool->shared->search.huge && ug_op_graph(op)->repeatable < 0)
        return "--huge repeats independent rows, and this op has none";
    return *cell->reason ? cell->reason : "no case ran";
}

/* Leaves each passing output the tier that its cases can vouch for. */
static void award(ug_cell *cell)
{
    for (ug_output_tally *output = cell->outputs; output < cell->outputs + cell->n_outputs;
         output++) {
        if (output->tier >= UG_LOSSY)
            continue;
        if (output->tier == UG_FUSED && !output->sharp[UG_FUSED] && output->sharp[UG_EAGER]) {
            output->tier = UG_EAGER;
            output->scored = 0; /* its scores are against the other tier's budgets */
        }
        output->evidence = output->sharp[output->tier];
        cell->tier = UG_MAX(cell->tier, output->tier);
    }
}

static void explain_unchecked(json_t *result, const ug_cell *cell, const char *way_out)
{
    const char *reason = ug_json_string_at(result, "reason");
    if (!cell->cases && cell->declined)
        ug_result_leave_unchecked(result, "every case was declined, the first with: %s", reason);
    else if (!cell->cases && cell->avoided)
        ug_result_leave_unchecked(result, "every case would have met a known crash or hang");
    else
        ug_result_leave_unchecked(result, "%s%s%s", reason, way_out ? "; " : "",
                                  way_out ? way_out : "");
}

json_t *ug_report_add_demanded(json_t *report, const ug_pool *pool, int op, ug_dtype dtype,
                               ug_demand demand)
{
    const ug_graph *graph = ug_op_graph(op);
    ug_cell cell = ug_pool_cell(pool, op, dtype);
    if (demand.whole)
        award(&cell);
    bool ran = cell.cases || cell.tier >= UG_LOSSY;
    json_t *outputs = json_object();
    ug_text blind = {0};
    for (int r = 0; ran && r < ug_graph_ports(graph); r++) {
        const ug_output_tally *output = &cell.outputs[r];
        if (!output->cases && !is_decided(output) && !UG_IN(demand.expected, r))
            continue;
        json_object_set_new(outputs, graph->results[r].name, ug_output_to_json(output));
        if (!is_decided(output) && !UG_IN(demand.exempt, r))
            ug_text_add(&blind, "%s%s", blind.length ? ", " : "no case was sharp enough to judge ",
                        graph->results[r].name);
    }
    bool judged = ran && (cell.tier >= UG_LOSSY || !blind.length);
    const char *reason = !ran      ? why_skipped(&cell, pool, op, dtype)
                         : !judged ? ug_text_get(&blind)
                                   : NULL;
    json_t *result = json_pack(
        "{ss ss ss ss ss? so* sI sI sI so* sI sI so}", "kind", "op", "name", ug_op_at(op)->name,
        "dtype", ug_dtypes[dtype].name, "status",
        judged ? "judged"
        : ran  ? "undecided"
               : "skipped",
        "tier", judged ? ug_tier_names[cell.tier] : NULL, "reason",
        reason ? ug_json_text(reason) : NULL, "cases", (json_int_t)cell.cases, "failed",
        (json_int_t)cell.failed, "declined", (json_int_t)cell.declined, "declined_reason",
        cell.declined ? ug_json_text(cell.reason) : NULL, "avoided", (json_int_t)cell.avoided,
        "unstable", (json_int_t)cell.unstable, "outputs", outputs);
    ug_text_free(&blind);
    if (demand.asked && !judged)
        explain_unchecked(result, &cell, demand.way_out);
    else if (demand.asked && cell.unjudged)
        ug_result_leave_unchecked(result,
                                  "%lld of its cases could not be judged, the first since %s",
                                  (long long)cell.unjudged, cell.reason);
    json_array_append_new(json_object_get(report, "results"), result);
    return result;
}

void ug_report_add_op(json_t *report, const ug_pool *pool, int op, ug_dtype dtype, ug_set expected)
{
    ug_demand demand = {.expected = expected, .asked = UG_HAS(pool->caps.ops[op].dtypes, dtype)};
    ug_report_add_demanded(report, pool, op, dtype, demand);
}

json_t *ug_report_all_findings(const json_t *report)
{
    json_t *all = json_array();
    UG_EACH_ITEM (finding, json_object_get(report, "findings")) {
        json_array_append(all, finding);
        json_array_extend(all, json_object_get(finding, "also"));
    }
    return all;
}

int64_t ug_report_total(const json_t *report, const char *op, const char *key)
{
    int64_t total = 0;
    UG_EACH_ITEM (result, json_object_get(report, "results"))
        if (!op || ug_json_is(result, "name", op))
            total += json_integer_value(json_object_get(result, key));
    return total;
}

void ug_report_fall_short(json_t *report, const char *format, ...)
{
    char reason[sizeof(ug_error)];
    va_list values;
    va_start(values, format);
    vsnprintf(reason, sizeof reason, format, values);
    va_end(values);
    if (!json_object_get(report, "incomplete"))
        json_object_set_new(report, "incomplete", ug_json_text(reason));
}

void ug_result_leave_unchecked(json_t *result, const char *format, ...)
{
    char why[sizeof(ug_error)];
    va_list values;
    va_start(values, format);
    vsnprintf(why, sizeof why, format, values);
    va_end(values);
    ug_text note = {0};
    ug_text_add(&note, "%s", ug_json_string_at(result, "note"));
    ug_text_join(&note, "; ", "%s", why);
    json_object_set_new(result, "note", ug_json_take_text(&note));
    json_object_set_new(result, "unchecked", json_true());
}

static void note_unchecked(json_t *report)
{
    const json_t *first = NULL;
    int count = 0;
    UG_EACH_ITEM (result, json_object_get(report, "results"))
        if (json_is_true(json_object_get(result, "unchecked")) && !count++)
            first = result;
    if (!first || json_object_get(report, "incomplete"))
        return;
    char more[64] = "";
    if (count > 1)
        UG_FORMAT(more, " (and %d more %s not)", count - 1, count > 2 ? "were" : "was");
    ug_report_fall_short(report, "%s was not judged in %s%s: %s", ug_json_string_at(first, "name"),
                         ug_json_string_at(first, "dtype"), more, ug_json_string_at(first, "note"));
    json_object_set_new(report, "unchecked", json_true());
}

int ug_report_finish(json_t *report)
{
    note_unchecked(report);
    if (!ug_report_total(report, NULL, "cases")) {
        const char *why = "";
        UG_EACH_ITEM (result, json_object_get(report, "results"))
            if (!*why || json_object_get(result, "declined_reason"))
                why = ug_json_string_at(result, "reason");
        bool says_more = *why && strcmp(why, "no case ran") != 0;
        ug_report_fall_short(report, "no case ran%s%s", says_more ? ": " : "",
                             says_more ? why : "");
    }
    bool failed = json_array_size(json_object_get(report, "findings")) ||
                  ug_report_total(report, NULL, "failed");
    int status = failed ? 1 : json_object_get(report, "incomplete") ? UG_CANNOT_RUN : 0;
    json_object_set_new(report, "exit_status", json_integer(status));
    return status;
}

/* Reads a posted report's results, rechecks, findings and retired series. */
#include "dashboard/store/submission.h"

#include "base/json_lists.h"
#include "base/macros.h"
#include "dashboard/store/figures.h"
#include "dashboard/store/identity.h"
#include "oracle/budget/tier.h"

#include <string.h>

enum { TARGET, RUNNER, KIND, NAME, VARIANT, DTYPE, PARTS };

static const char *const part_names[PARTS] = {"target", "runner",  "kind",
                                              "name",   "variant", "dtype"};

typedef struct reader {
    ug_submission *submission;
    const json_t *report;
    json_t *digests; /* of environments, by target and runner */
    json_t *rows;    /* by slug */
    json_t *known;   /* by subject: whether the ledger knows all its findings */
    bool searched;
} reader;

static bool is_of_solutions(const reader *r)
{
    return ug_json_is(r->report, "command", "verify");
}

/* A solution's target is its problem, and all those of a report have one dtype. */
static bool read_problem(const reader *r, const char **fallbacks, ug_error *error)
{
    const json_t *first = json_array_get(json_object_get(r->report, "results"), 0);
    return ug_read_label(r->report, "problem", UG_LONGEST_LABEL, NULL, &fallbacks[TARGET], error) &&
           ug_read_label(first, "dtype", UG_LONGEST_LABEL, "", &fallbacks[DTYPE], error);
}

/* Only the reports of `ci` name a runner. In the others, a finding's target is the path typed. */
static bool read_parts(const reader *r, const json_t *item, const char **parts, ug_error *error)
{
    const json_t *environment = json_object_get(r->report, "environment");
    const char *fallbacks[PARTS] = {[RUNNER] = "local", [VARIANT] = "", [DTYPE] = ""};
    if (!ug_read_label(environment, "target", UG_LONGEST_LABEL, "unknown", &fallbacks[TARGET],
                       error))
        return ug_fail_at(error, "environment");
    if (is_of_solutions(r) && !read_problem(r, fallbacks, error))
        return false;
    for (int i = 0; i < PARTS; i++)
        if (!ug_read_label(item, part_names[i], UG_LONGEST_LABEL, fallbacks[i], &parts[i], error))
            return false;
    if (json_object_get(item, "folder") && !json_object_get(item, "runner"))
        parts[TARGET] = fallbacks[TARGET];
    return true;
}

static void set_parts(json_t *row, const char *const *parts)
{
    for (int i = 0; i < PARTS; i++)
        json_object_set_new(row, part_names[i], json_string(parts[i]));
}

static json_t *environment_of(reader *r, const char *const *parts)
{
    ug_digest key = ug_slug_of(parts, 2);
    if (json_object_get(r->digests, key.text))
        return json_object_get(r->digests, key.text);
    json_t *found = json_object_get(r->report, "environment");
    UG_EACH_ITEM (listed, json_object_get(r->report, "environments"))
        if (ug_json_is(listed, "target", parts[TARGET]) &&
            ug_json_is(listed, "runner", parts[RUNNER]))
            found = listed;
    json_t *facts = json_is_object(found) ? json_copy(found) : json_object();
    json_object_del(facts, "target");
    json_object_del(facts, "runner");
    ug_digest digest = ug_identity_of(facts);
    json_object_set_new(r->submission->environments, digest.text, facts);
    json_object_set_new(r->digests, key.text, json_string(digest.text));
    return json_object_get(r->digests, key.text);
}

static bool read_state(const json_t *result, ug_state *state, ug_error *error)
{
    static const char *const statuses[] = {"judged", "undecided", "skipped", "error"};
    int status, tier;
    if (!ug_json_read_word(json_object_get(result, "status"), "status", statuses,
                           UG_COUNT(statuses), &status, error) ||
        (status == 0 && !ug_json_read_word(json_object_get(result, "tier"), "tier", ug_tier_names,
                                           UG_TIERS, &tier, error)))
        return false;
    *state = ug_state_named(status == 0 ? ug_tier_names[tier] : statuses[status]);
    return true;
}

/* Gives the key by which a finding's case is known when it is run again; null if it is no case. */
static json_t *keep_case(const reader *r, json_t *given, bool with_text)
{
    if (!json_is_object(given))
        return NULL;
    json_auto_t *plain = json_copy(given);
    json_object_del(plain, "definition");
    ug_digest key = ug_identity_of(plain);
    ug_text text = {0};
    if (with_text) {
        ug_json_format(&text, plain);
        json_object_set_new(r->submission->cases, key.text, ug_json_take_text(&text));
    }
    return json_string(key.text);
}

static void read_rechecks(const reader *r, const json_t *result, const char *series)
{
    UG_EACH_ITEM (recheck, json_object_get(result, "rechecked")) {
        json_t *tiers = json_object_get(recheck, "tiers");
        ug_state worst = ug_worst_tier(tiers);
        json_t *key =
            worst < UG_STATES ? keep_case(r, json_object_get(recheck, "case"), false) : NULL;
        if (key)
            json_array_append_new(r->submission->rechecks,
                                  json_pack("{ss so ss sO}", "series", series, "case_key", key,
                                            "worst", ug_state_names[worst], "tiers", tiers));
    }
}

static bool read_result(reader *r, const json_t *result, size_t index, ug_error *error)
{
    const char *parts[PARTS];
    const json_t *count = json_object_get(result, "cases");
    int64_t cases = 0;
    ug_state state;
    if (!ug_json_expect(result, "it", JSON_OBJECT, error) || !read_parts(r, result, parts, error) ||
        !read_state(result, &state, error) ||
        (count && !ug_json_read_integer(count, "cases", 0, INT64_MAX, &cases, error)))
        return false;
    ug_digest slug = ug_slug_of(parts, PARTS);
    read_rechecks(r, result, slug.text);
    const json_t *twin = json_object_get(r->rows, slug.text); /* the same model at another seed */
    if (twin && ug_state_named(ug_json_string_at(twin, "state")) >= state)
        return true;
    json_t *row =
        json_pack("{ss sI sO ss sI sb}", "slug", slug.text, "ordinal", (json_int_t)index + 1,
                  "environment", environment_of(r, parts), "state", ug_state_names[state], "cases",
                  (json_int_t)cases, "covers", r->searched && cases > 0 && ug_state_is_tier(state));
    set_parts(row, parts);
    ug_figures_read(row, result, r->report);
    if (json_object_get(r->report, "gate"))
        json_object_set_new(row, "blocks", json_boolean(ug_json_flag_at(result, "blocks")));
    /* As a solution may be, where its reference is. */
    if (state == UG_STATE_LOSSY && ug_json_flag_at(result, "passed"))
        json_object_set_new(row, "accepted", json_true());
    if (json_object_get(result, "reason") || json_object_get(result, "accepted"))
        json_object_set_new(row, "notes", ug_json_pick(result, "reason accepted"));
    json_object_set_new(r->submission->runners, parts[RUNNER], json_true());
    return json_object_set_new(r->rows, slug.text, row) == 0 || ug_fail_memory(error);
}

/* The slug of the report's result that a finding belongs to, or null. */
static json_t *series_of(const reader *r, const char *const *finding, const char *model)
{
    static const char *const kinds[] = {"op", "solution", "checkpoint", "model"};
    const char *parts[PARTS];
    memcpy(parts, finding, sizeof parts);
    parts[NAME] = *model ? model : finding[NAME];
    for (int i = 0; i < UG_COUNT(kinds); i++) {
        parts[KIND] = kinds[*model ? UG_COUNT(kinds) - 1 - i : i];
        const json_t *row = json_object_get(r->rows, ug_slug_of(parts, PARTS).text);
        if (row)
            return json_object_get(row, "slug");
    }
    return NULL;
}

/* What a finding speaks for: an op in all its dtypes, or one training. */
static ug_digest subject_of(const char *const *parts, const char *name, bool trained)
{
    const char *subject[] = {parts[TARGET], parts[RUNNER], name, parts[VARIANT], parts[DTYPE]};
    return ug_slug_of(subject, trained ? UG_COUNT(subject) : 3);
}

static void note_known(const reader *r, ug_digest subject, const json_t *finding)
{
    bool known = json_object_get(finding, "known") && !ug_json_is(finding, "ruling", "expired");
    if (!known || !json_object_get(r->known, subject.text))
        json_object_set_new(r->known, subject.text, json_boolean(known));
}

/* A failing result is accepted if the ledger knows all its findings; or, with none, its tier. */
static void mark_accepted(const reader *r, json_t *row)
{
    const char *parts[PARTS];
    for (int i = 0; i < PARTS; i++)
        parts[i] = ug_json_string_at(row, part_names[i]);
    ug_state state = ug_state_named(ug_json_string_at(row, "state"));
    if (state < UG_STATE_LOSSY || ug_json_flag_at(row, "blocks"))
        return;
    ug_state allowed =
        ug_state_named(ug_json_string_at(ug_json_at(row, "notes", "accepted"), "tier"));
    const json_t *known = json_object_get(
        r->known, subject_of(parts, parts[NAME], strcmp(parts[KIND], "op") != 0).text);
    if (known ? json_is_true(known) : allowed >= state && allowed < UG_STATES)
        json_object_set_new(row, "accepted", json_true());
}

/* That the base passes a flaky case says little. */
static json_t *fails_in_base(const json_t *finding)
{
    const json_t *base = json_object_get(finding, "base");
    if (ug_json_integer_at(base, "failed") > 0)
        return json_true();
    return ug_json_integer_at(base, "runs") > 0 && !ug_json_flag_at(finding, "flaky") ? json_false()
                                                                                      : NULL;
}

/* A model's finding has the model's name if it knows no op, and a checkpoint's always has. */
static json_t *evidence_of(const reader *r, const json_t *finding, const char *const *parts,
                           const char *model)
{
    if (is_of_solutions(r)) /* as for a model, only the whole run can be made again */
        return json_pack("{ss sb}", "culprit", parts[NAME], "trained", true);
    bool trained = *model || json_object_get(finding, "check");
    const char *setting = ug_json_string_at(json_object_get(finding, "setting"), "name");
    const char *culprit = *setting && strlen(setting) <= UG_LONGEST_LABEL           ? setting
                          : !trained || (*model && strcmp(model, parts[NAME]) != 0) ? parts[NAME]
                                                                                    : NULL;
    note_known(r, subject_of(parts, *model ? model : parts[NAME], trained), finding);
    UG_EACH_ITEM (op, trained ? NULL : json_object_get(finding, "ops"))
        if (json_is_string(op))
            note_known(r, subject_of(parts, json_string_value(op), false), finding);
    return json_pack("{ss* sb so* so* ss* ss*}", "culprit", culprit, "trained", trained, "case_key",
                     keep_case(r, json_object_get(finding, "case"), true), "in_base",
                     fails_in_base(finding), "base_commit",
                     json_string_value(ug_json_at(r->report, "base", "commit")), "ruling",
                     json_string_value(json_object_get(finding, "ruling")));
}

/* `also` counts from 1 among those of the same cause as finding `index`, which is itself 0. */
static bool read_finding(reader *r, size_t index, size_t also, json_t *seen, ug_error *error)
{
    const json_t *first = json_array_get(json_object_get(r->report, "findings"), index);
    const json_t *finding = also ? json_array_get(json_object_get(first, "also"), also - 1) : first;
    const char *parts[PARTS], *id, *model, *tensor;
    int tier;
    if (!ug_json_expect(finding, "it", JSON_OBJECT, error) ||
        !read_parts(r, finding, parts, error) ||
        !ug_read_label(finding, "id", UG_LONGEST_LABEL, "", &id, error) ||
        !ug_read_label(finding, "model", UG_LONGEST_LABEL, "", &model, error) ||
        !ug_read_label(finding, "tensor", UG_LONGEST_LABEL, "", &tensor, error) ||
        !ug_json_read_word(json_object_get(finding, "tier"), "tier", ug_tier_names, UG_TIERS, &tier,
                           error))
        return false;
    /* An op's id stands for all its dtypes and tensors. Those of `replay` have no id. */
    bool by_id = *id && !*model;
    const char *identity[] = {parts[TARGET],
                              parts[RUNNER],
                              parts[NAME],
                              parts[VARIANT],
                              model,
                              by_id ? id : parts[KIND],
                              by_id ? "" : parts[DTYPE],
                              by_id ? "" : tensor,
                              by_id ? "" : ug_json_string_at(finding, "check")};
    ug_digest slug = ug_slug_of(identity, UG_COUNT(identity));
    if (json_object_get(seen, slug.text))
        return true;
    json_object_set_new(seen, slug.text, json_true());
    json_t *brief =
        ug_json_pick(finding, "name kind tier dtype tensor model variant summary "
                              "fails_when step layer check known flaky pinned on arguments");
    if (json_object_get(finding, "setting") && json_is_array(json_object_get(finding, "ops")))
        json_object_set(brief, "ops", json_object_get(finding, "ops"));
    if (json_object_get(finding, "evidence") || json_object_get(finding, "reproducer"))
        json_object_set_new(brief, "explained", json_true());
    json_object_update_new(brief, json_pack("{ss ss ss*}", "target", parts[TARGET], "runner",
                                            parts[RUNNER], "label", *id ? id : NULL));
    json_t *row = evidence_of(r, finding, parts, model);
    if (also)
        json_object_update_new(row, json_pack("{sI sO}", "also", (json_int_t)also, "culprit",
                                              json_object_get(first, "name")));
    json_object_update_new(row,
                           json_pack("{ss sO* sI ss so}", "slug", slug.text, "series",
                                     series_of(r, parts, model), "ordinal", (json_int_t)index + 1,
                                     "tier", ug_tier_names[tier], "brief", brief));
    return json_array_append_new(r->submission->findings, row) == 0 || ug_fail_memory(error);
}

static bool read_cause(reader *r, const json_t *first, size_t index, json_t *seen, ug_error *error)
{
    if (!read_finding(r, index, 0, seen, error))
        return false;
    for (size_t i = 0; i < json_array_size(json_object_get(first, "also")); i++)
        if (!read_finding(r, index, i + 1, seen, error))
            return ug_fail_at(error, "also[%zu]", i);
    return true;
}

static bool read_retired(const reader *r, const json_t *series, ug_error *error)
{
    const char *parts[PARTS];
    if (!ug_json_expect(series, "it", JSON_OBJECT, error) || !read_parts(r, series, parts, error))
        return false;
    json_t *row = json_pack("{so}", "notes", ug_json_pick(series, "reason owner"));
    set_parts(row, parts);
    return json_object_set_new(r->submission->retired, ug_slug_of(parts, PARTS).text, row) == 0 ||
           ug_fail_memory(error);
}

bool ug_submission_read_rows(ug_submission *s, const json_t *report, ug_error *error)
{
    reader r = {.submission = s,
                .report = report,
                .digests = json_object(),
                .rows = json_object(),
                .known = json_object(),
                .searched = !ug_json_is(report, "command", "replay") &&
                            !ug_json_flag_at(report, "interrupted")};
    const json_t *results = json_object_get(report, "results");
    const json_t *findings = json_object_get(report, "findings");
    const json_t *retired = json_object_get(report, "retired");
    json_auto_t *seen = json_object();
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(results); i++)
        ok = read_result(&r, json_array_get(results, i), i, error) ||
             ug_fail_at(error, "results[%zu]", i);
    for (size_t i = 0; ok && i < json_array_size(findings); i++)
        ok = read_cause(&r, json_array_get(findings, i), i, seen, error) ||
             ug_fail_at(error, "findings[%zu]", i);
    for (size_t i = 0; ok && i < json_array_size(retired); i++)
        ok = read_retired(&r, json_array_get(retired, i), error) ||
             ug_fail_at(error, "retired[%zu]", i);
    UG_EACH_MEMBER (slug, row, r.rows) {
        mark_accepted(&r, row);
        json_array_append(s->results, row);
    }
    json_decref(r.known);
    json_decref(r.digests);
    json_decref(r.rows);
    return ok;
}

/* Which jobs there are. Unless it fuzzes by the clock, that does not depend on the machine, so that
 * shards and clusters come to the same results as one machine.
 *
 * `ci` builds each target, replays the pinned cases and the corpus, trains the models, fuzzes, and
 * then runs each failure again, on the change and on the base. It also replays up to 1,000 open
 * findings of a dashboard, but none from --huge. An interrupted run resumes unless the code or the
 * configuration has changed, and a job that GitHub or GitLab runs again has the same seed.
 *
 * A kernel can compile for minutes on one wide case, so all that is optional has a limit. A case
 * that passes its limit is given up and counted as declined, which the gate does not hold against
 * the change.
 *
 * - Choosing a new series' cases, cheapest first: `pin_time` of compiling. The first two always
 *   run.
 * - Pinned cases: none, since they compiled within `pin_time` when they were chosen.
 * - The corpus, newest first: `replay_time`, and 15 s of compiling for a case.
 * - Shrinking: 45 s in each replay job, and 15 s more for a trial that is compiling. Findings that
 *   there is no time to shrink are reported as they were found.
 * - Fuzzing: `fuzz_time` and 40 s. It is cut, by half at most, by as much as replaying overran.
 * - Confirming: none on compiling. Of running, 3 s for a case, 20 s for samples that look like
 *   another, and 45 s for a round of rates. */
#include "ci/runner/session.h"

#include "base/dtype.h"
#include "base/macros.h"
#include "base/process.h"
#include "ci/gate/waivers.h"

/* For each job, from its first new failure. Past that, failures are reported as they were found. */
static const double shrink_seconds = 45;
/* Seconds in which a target should have opened. */
static const double usual_start = 15;

static bool run_and_take(ug_session *s, json_t *jobs, ug_error *error)
{
    bool ok = ug_session_run(s, jobs, error);
    UG_EACH_ITEM (job, ok ? jobs : NULL)
        ug_session_take(s, job);
    return ok;
}

/* Only now are a target's own ops known. */
static bool list_ops(const ug_session *s, const ug_lane *lane, json_t *names, ug_error *error)
{
    const char *all[UG_MAX_OPS];
    int count = 0;
    UG_EACH_MEMBER (name, caps, json_object_get(lane->prepared[0], "ops")) {
        if (count < UG_MAX_OPS)
            all[count++] = name;
        if (!lane->target->ops && ug_json_flag_at(caps, "listed"))
            ug_json_list_once(names, name);
    }
    UG_EACH_ITEM (typed, lane->target->ops) {
        int index = ug_choose("op", json_string_value(typed), all, count, error);
        if (index < 0)
            return ug_config_blame(s->config, typed, error);
        ug_json_list_once(names, all[index]);
    }
    return true;
}

/* Ops and models are dealt among the shards in turn, anew for each target. */
static bool is_ours(const ug_session *s, int *turn)
{
    return (*turn)++ % s->options->shards == s->options->shard - 1;
}

void ug_spec_set_findings(json_t *spec, const char *part)
{
    json_object_set_new(spec, "findings",
                        json_sprintf(".ulpgate/findings/%s/%s/%s",
                                     ug_json_string_at(spec, "runner"),
                                     ug_json_string_at(spec, "target"), part));
}

static ug_path shared_corpus(const ug_session *s, const ug_lane *lane)
{
    const char *corpus = s->config->corpus;
    return ug_path_of("%s%s%s/%s", *corpus == '/' ? "" : s->folders[0].text,
                      *corpus == '/' ? "" : "/", corpus, lane->target->name);
}

/* Where a run has one target on several runners, all but the first work on a copy of its corpus.
 * Otherwise what each finds would depend on how far the others had got. */
static bool has_copy(const ug_session *s, const ug_lane *lane)
{
    for (const ug_lane *other = s->lanes; other < lane; other++)
        if (strcmp(other->target->name, lane->target->name) == 0)
            return true;
    return false;
}

static ug_path corpus_of(const ug_session *s, const ug_lane *lane)
{
    return has_copy(s, lane) ? ug_path_of("%s/corpus-%d", s->work.text, (int)(lane - s->lanes))
                             : shared_corpus(s, lane);
}

/* From the shared corpus to the copies, or back. */
static bool copy_corpora(const ug_session *s, bool back, ug_error *error)
{
    for (const ug_lane *lane = s->lanes; lane < s->lanes + s->n_lanes; lane++) {
        ug_path shared = shared_corpus(s, lane), own = corpus_of(s, lane);
        const char *from = back ? own.text : shared.text, *to = back ? shared.text : own.text;
        if (has_copy(s, lane) && ug_is_folder(from) && (back || !ug_is_folder(to)) &&
            !ug_folder_copy(to, from, error))
            return false;
    }
    return true;
}

void ug_session_share(const ug_session *s, json_t *jobs, double seconds)
{
    int count = 0;
    UG_EACH_ITEM (job, jobs)
        count += ug_json_at(job, "spec", "dtypes") != NULL;
    int rounds = (count + s->slots - 1) / s->slots;
    UG_EACH_ITEM (job, jobs) {
        json_t *spec = json_object_get(job, "spec");
        if (!json_object_get(spec, "dtypes"))
            continue;
        ug_path path = corpus_of(s, ug_job_lane(s, job));
        json_object_set_new(spec, "corpus", json_string_nocheck(path.text));
        if (!s->config->fuzz_runs || s->options->fuzz_time > 0)
            json_object_set_new(spec, "seconds", json_real(seconds / rounds));
    }
}

static json_t *waivers_of(const ug_session *s, const ug_lane *lane, const char *op)
{
    ug_auto_region region = {0};
    ug_place place = ug_place_in(lane->place);
    place.name = op;
    ug_waivers waivers = ug_ledger_waivers(&region, s->options->ledger, place);
    json_t *list = json_array();
    UG_EACH (waiver, waivers)
        json_array_append_new(list, ug_waiver_to_json(waiver));
    return list;
}

static void add_replay(ug_session *s, json_t *jobs, ug_lane *lane, const char *op, uint32_t dtypes,
                       bool whole)
{
    const ug_ledger *ledger = s->options->ledger;
    const char *part = whole ? "replay" : ug_dtypes[ug_next_bit(dtypes, 0)].name;
    json_t *spec = ug_session_add(s, jobs, lane, "replay", op, false);
    json_t *waivers = waivers_of(s, lane, op), *ids = json_array();
    json_object_update_new(spec,
                           json_pack("{ss* si si so s{} s{}}", "dtype", whole ? NULL : part,
                                     "dtypes", (int)dtypes, "all_dtypes", (int)lane->target->dtypes,
                                     "waivers", waivers, "pins", "cases"));
    if (!s->config->fuzz_runs)
        json_object_set_new(spec, "shrink_seconds", json_real(shrink_seconds));
    json_object_set_new(spec, "pin_seconds", json_real(s->config->pin_time));
    json_object_set_new(spec, "open_cases", ug_session_open_cases(s, lane, op));
    ug_spec_set_findings(spec, part);
    const char *corpus = (s->base_config ? s->base_config : s->config)->corpus;
    if (*s->folders[1].text && *corpus != '/')
        json_object_set_new(
            spec, "base_corpus",
            json_string_nocheck(
                ug_path_of("%s/%s/%s", s->folders[1].text, corpus, lane->target->name).text));
    UG_EACH_ITEM (waiver, waivers)
        json_array_append(ids, json_object_get(waiver, "case"));
    UG_EACH_BIT (dtype, dtypes) {
        ug_series series = {ug_place_in(spec), UG_OF_OP};
        series.place.dtype = ug_dtypes[dtype].name;
        const ug_entry *entry = ug_ledger_entry(ledger, series);
        json_t *json = entry ? ug_entry_to_json(entry) : NULL;
        json_array_extend(ids, json_object_get(json, "cases"));
        json_object_set_new(json_object_get(spec, "pins"), ug_dtypes[dtype].name, json);
    }
    UG_EACH_ITEM (id, ids) {
        const ug_pin *pin = UG_FIND(ledger->cases, id, json_string_value(id));
        if (pin)
            json_object_set(json_object_get(spec, "cases"), pin->id, (json_t *)pin->json);
    }
    json_decref(ids);
}

static void add_op(ug_session *s, json_t *jobs, ug_lane *lane, const char *op)
{
    const json_t *caps = ug_json_at(lane->prepared[0], "ops", op);
    uint32_t offered = (uint32_t)ug_json_integer_at(caps, "dtypes");
    uint32_t dtypes = lane->target->dtypes & offered;
    const char *note = ug_json_string_at(caps, "note");
    ug_session_add_unrun(s, lane, op, lane->target->dtypes & ~offered, "skipped",
                         *note     ? note
                         : offered ? "the target does not offer this dtype"
                                   : "the target does not offer this op");
    if (!dtypes)
        return;
    json_object_set_new(lane->ops, op, json_integer(dtypes));
    /* Compiling takes longer than starting, and one dtype's kernels are of no use to another. */
    const json_t *environment = json_object_get(lane->prepared[0], "environment");
    bool compiles = json_object_get(environment, "triton") &&
                    !ug_json_is(environment, "interpreter", "yes") &&
                    !ug_json_is(environment, "target", "torch");
    if (!compiles)
        add_replay(s, jobs, lane, op, dtypes, true);
    UG_EACH_BIT (dtype, compiles ? dtypes : 0)
        add_replay(s, jobs, lane, op, UG_BIT(dtype), false);
}

json_t *ug_session_add_model(ug_session *s, json_t *jobs, ug_lane *lane, const char *model,
                             const char *dtype, bool of_base)
{
    json_t *spec = ug_session_add(s, jobs, lane, model ? "model" : "checkpoints", model, of_base);
    json_t *models = ug_json_member(spec, "models", JSON_ARRAY);
    UG_EACH_ITEM (name, lane->target->models)
        if (model ? strcmp(json_string_value(name), model) == 0
                  : strncmp(json_string_value(name), "hf:", 3) == 0)
            json_array_append(models, name);
    json_object_set_new(spec, "dtype", json_string(dtype));
    ug_spec_set_findings(spec, model ? "models" : "checkpoints");
    /* The figures are held to the seed and size that they were measured with. */
    UG_EACH (entry, s->options->ledger->entries) {
        const ug_measures *held = &entry->measures;
        if (entry->series.kind != (model ? UG_OF_MODEL : UG_OF_CHECKPOINT) ||
            !ug_is_within(entry->series.place, ug_place_in(spec)))
            continue;
        if (held->seeded)
            json_object_set_new(spec, "seed", json_integer(held->seed));
        if (model && held->size)
            json_object_set_new(spec, "size", json_string(held->size));
    }
    if (model && s->config->model_size)
        json_object_set_new(spec, "size", json_string(s->config->model_size));
    return spec;
}

static void add_models(ug_session *s, json_t *jobs, ug_lane *lane, int *turn)
{
    const ug_target_config *target = lane->target;
    UG_EACH_ITEM (model, target->models)
        UG_EACH_BIT (dtype, target->model_dtypes)
            if (is_ours(s, turn))
                ug_session_add_model(s, jobs, lane, json_string_value(model), ug_dtypes[dtype].name,
                                     false);
    UG_EACH_BIT (dtype, target->checkpoints ? target->dtypes : 0)
        if (is_ours(s, turn))
            ug_session_add_model(s, jobs, lane, NULL, ug_dtypes[dtype].name, false);
}

static double size_of(const ug_session *s, const json_t *job)
{
    const json_t *ops = json_object_get(ug_job_lane(s, job)->prepared[0], "ops");
    return ug_json_number_at(
        json_object_get(ops, ug_json_string_at(json_object_get(job, "spec"), "name")), "nodes");
}

bool ug_stage_replay(ug_session *s, ug_error *error)
{
    json_auto_t *jobs = json_array(), *of_ops = json_array();
    bool ok = copy_corpora(s, false, error);
    for (ug_lane *lane = s->lanes; ok && lane < s->lanes + s->n_lanes; lane++) {
        if (!lane->prepared[0])
            continue;
        /* Not from 0 for all, or the first shard would have every target's first op. */
        int turn = (int)(lane->target - s->config->targets);
        json_auto_t *names = json_array();
        ok = list_ops(s, lane, names, error);
        add_models(s, jobs, lane, &turn);
        UG_EACH_ITEM (name, names)
            if (is_ours(s, &turn))
                add_op(s, of_ops, lane, json_string_value(name));
    }
    /* What takes longest goes first: models, and then the ops with most to compile. */
    for (size_t left = json_array_size(of_ops); left; left--) {
        size_t best = 0;
        UG_EACH_ITEM (job, of_ops)
            best = size_of(s, job) > size_of(s, json_array_get(of_ops, best)) ? job_at : best;
        json_array_append(jobs, json_array_get(of_ops, best));
        json_array_remove(of_ops, best);
    }
    ug_session_share(s, jobs, s->config->replay_time);
    return ok && run_and_take(s, jobs, error);
}

/* What replaying has shown to be there needs no shrinking again. A known finding that it has not
 * shown is no longer waived, so that whatever is left of it comes to light. */
static void add_live_waivers(json_t *live, const ug_session *s, const ug_lane *lane, const char *op)
{
    json_auto_t *all = waivers_of(s, lane, op);
    json_auto_t *shown = json_array();
    UG_EACH_ITEM (finding, json_object_get(s->report, "findings")) {
        if (!ug_same_lane(finding, lane->place) || !ug_json_is(finding, "name", op) ||
            !ug_finding_is_of_op(finding))
            continue;
        if (json_object_get(finding, "carried"))
            ug_json_list_once(shown, ug_json_string_at(finding, "id"));
        else
            json_array_append_new(live,
                                  ug_json_pick(finding, "name kind tier tensors predicate flaky"));
    }
    UG_EACH_ITEM (waiver, all)
        if (!json_object_get(waiver, "id") || ug_json_flag_at(waiver, "flaky") ||
            ug_json_lists(shown, ug_json_string_at(waiver, "id")))
            json_array_append(live, waiver);
}

/* By the clock, a lane's ops are dealt among as many jobs as can run at once, so that no time goes
 * on starting more. By count, each op has a job, and finds the same wherever it runs. */
static void add_fuzzing(ug_session *s, json_t *jobs, ug_lane *lane, int64_t runs)
{
    size_t n_ops = json_object_size(lane->ops), share = UG_MAX(s->slots / s->n_lanes, 1);
    size_t count = runs ? n_ops : UG_MIN(n_ops, share);
    for (size_t part = 0; part < count; part++) {
        json_t *spec = ug_session_add(s, jobs, lane, "fuzz", NULL, false);
        json_t *ops = json_array(), *waivers = json_array();
        size_t turn = 0;
        UG_EACH_MEMBER (op, dtypes, lane->ops) {
            if (turn++ % count != part)
                continue;
            ug_json_list_once(ops, op);
            add_live_waivers(waivers, s, lane, op);
        }
        json_object_update_new(
            spec, json_pack("{sO* so so si sI sI}", "name",
                            json_array_size(ops) == 1 ? json_array_get(ops, 0) : NULL, "ops", ops,
                            "waivers", waivers, "dtypes", (int)lane->target->dtypes, "seed",
                            (json_int_t)s->seed, "runs", (json_int_t)runs));
        ug_spec_set_findings(spec, "fuzz");
    }
}

json_t *ug_session_add_search(ug_session *s, json_t *jobs, ug_lane *lane, const char *op,
                              ug_dtype dtype)
{
    json_t *spec = ug_session_add(s, jobs, lane, "fuzz", op, true), *waivers = json_array();
    add_live_waivers(waivers, s, lane, op);
    json_object_update_new(
        spec, json_pack("{s[s] so si sI sI}", "ops", op, "waivers", waivers, "dtypes",
                        (int)UG_BIT(dtype), "seed", (json_int_t)s->seed, "runs",
                        (json_int_t)(s->options->fuzz_time > 0 ? 0 : s->config->fuzz_runs)));
    ug_spec_set_findings(spec, "fuzz");
    return spec;
}

bool ug_stage_fuzz(ug_session *s, ug_error *error)
{
    bool overridden = s->options->fuzz_time > 0;
    double seconds = overridden ? s->options->fuzz_time : s->config->fuzz_time;
    json_auto_t *jobs = json_array();
    for (ug_lane *lane = s->lanes; seconds > 0 && lane < s->lanes + s->n_lanes; lane++)
        add_fuzzing(s, jobs, lane, overridden ? 0 : s->config->fuzz_runs);
    /* A few slow ops must not make the whole run late: fuzzing gives up as much, down to half. */
    double usual = s->config->pin_time + s->config->replay_time + usual_start;
    double overrun = UG_MAX(ug_now() - s->prepared_at - usual, 0);
    ug_session_share(s, jobs, UG_MAX(seconds - overrun, seconds / 2));
    return run_and_take(s, jobs, error) && copy_corpora(s, true, error);
}

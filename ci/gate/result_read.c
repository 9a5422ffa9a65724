/* Reads a report's results and findings. A program wrote them, and later ones may add keys, so
 * those that the gate has no use for are passed over. */
#include "ci/gate/reports.h"

#include <math.h>

static const int64_t most_runs = INT64_C(1) << 53;

const char *const ug_result_status_names[4] = {"judged", "undecided", "skipped", "error"};

static ug_reruns read_reruns(ug_fields *of_case, const char *key)
{
    ug_reader *r = of_case->reader;
    ug_fields f = ug_field_object(of_case, key);
    ug_reruns reruns = {.made = f.object != NULL, .runs = ug_field_count(&f, "runs", INT32_MAX)};
    reruns.declined = ug_field_count(&f, "declined", most_runs);
    reruns.thorough = ug_field_flag(&f, "thorough");
    reruns.cut_short = ug_field_flag(&f, "cut_short");
    reruns.in_sequence = ug_field_flag(&f, "in_sequence");
    reruns.first_calls = ug_field_flag(&f, "first_calls") || reruns.in_sequence;
    reruns.envelope = ug_damages_read(r, ug_field(&f, "damage", JSON_OBJECT, UG_OPTIONAL));
    const json_t *tiers = ug_field(&f, "tiers", JSON_OBJECT, UG_OPTIONAL);
    UG_EACH_MEMBER (output, json, tiers) {
        ug_fields counts = ug_fields_of(r, json, output);
        ug_tier_count count = {.output = output};
        for (int tier = 0; tier < UG_TIERS; tier++)
            count.times[tier] = ug_field_count(&counts, ug_tier_names[tier], reruns.runs);
        UG_APPEND(r->region, reruns.tiers, count);
    }
    const json_t *shown = ug_field(&f, "shown", JSON_OBJECT, UG_OPTIONAL);
    UG_EACH_MEMBER (tensor, json, shown) {
        ug_recurrence recurrence = {.tensor = tensor};
        ug_read_counts(r, json, tensor, recurrence.times, UG_LEVELS);
        UG_APPEND(r->region, reruns.shown, recurrence);
    }
    return reruns;
}

static void add_recurrence(ug_region *region, ug_reruns *reruns, const char *tensor, int64_t times)
{
    UG_APPEND(region, reruns->shown, (ug_recurrence){tensor, {times, times, times}});
}

/* Where only tiers were kept, they say which tensors failed and how often. */
static void infer_damage(ug_region *region, ug_case_result *c)
{
    UG_EACH (output, c->outputs) {
        if (output->tier < UG_LOSSY)
            continue;
        ug_symptom symptom = strcmp(output->name, UG_WHOLE_CALL) == 0 ? UG_CRASH
                             : output->tier == UG_LOSSY               ? UG_LOSSY_VALUES
                                                                      : UG_WRONG_VALUES;
        UG_APPEND(region, c->damage, (ug_damage){output->name, symptom, NAN, .measured = false});
        add_recurrence(region, &c->rerun, output->name,
                       ug_reruns_times(&c->rerun, output->name, output->tier));
        add_recurrence(region, &c->base, output->name,
                       ug_reruns_times(&c->base, output->name, output->tier));
    }
}

static ug_case_result read_case(ug_reader *r, const char *id, const json_t *json)
{
    ug_fields f = ug_fields_of(r, json, id);
    ug_case_result c = {.id = id, .summary = ug_field_text(&f, "summary", UG_OPTIONAL)};
    c.summary = c.summary ? c.summary : id;
    c.declined = ug_field_text(&f, "declined", UG_OPTIONAL);
    c.file = ug_field_text(&f, "file", UG_OPTIONAL);
    c.pinned = ug_field_flag(&f, "pinned");
    c.avoided = ug_field_flag(&f, "avoided");
    ug_names blind = ug_field_names(&f, "blind");
    ug_fields scores = ug_field_object(&f, "scores");
    const json_t *tiers = ug_field(&f, "tiers", JSON_OBJECT, UG_OPTIONAL);
    UG_EACH_MEMBER (name, word, tiers) {
        ug_case_output output = {name, ug_read_word(r, word, name, ug_tier_names, UG_TIERS),
                                 ug_field_number(&scores, name, 0), ug_names_have(blind, name)};
        UG_APPEND(r->region, c.outputs, output);
    }
    c.damage = ug_damages_read(r, ug_field(&f, "damage", JSON_OBJECT, UG_OPTIONAL));
    c.rerun = read_reruns(&f, "rerun");
    c.base = read_reruns(&f, "base");
    c.varied = read_reruns(&f, "varied");
    c.base_varied = read_reruns(&f, "base_varied");
    if (!c.damage.count)
        infer_damage(r->region, &c);
    return c;
}

static ug_case_results read_cases(ug_fields *f, const char *key)
{
    ug_case_results cases = {0};
    const json_t *object = ug_field(f, key, JSON_OBJECT, UG_OPTIONAL);
    UG_EACH_MEMBER (id, json, object) {
        ug_case_result c = read_case(f->reader, id, json);
        UG_APPEND(f->reader->region, cases, c);
    }
    return cases;
}

static void add_figure(ug_reader *r, ug_measures *m, const char *name, const json_t *json)
{
    ug_fields f = ug_fields_of(r, json_is_object(json) ? json : NULL, name);
    double value = ug_field_number(&f, "value", NAN), noise = ug_field_number(&f, "noise", 0);
    if (noise >= 1)
        UG_APPEND(r->region, m->figures, (ug_figure){name, value >= 0 ? value : INFINITY, noise});
}

static ug_measures read_measures(ug_fields *f, ug_need tier)
{
    ug_reader *r = f->reader;
    ug_measures m = {.tier = ug_field_word(f, "tier", ug_tier_names, UG_TIERS, tier),
                     .seeded = ug_field_is_given(f, "seed")};
    m.seed = ug_field_count(f, "seed", INT64_MAX);
    m.size = ug_field_text(f, "size", UG_OPTIONAL);
    const json_t *outputs = ug_field(f, "outputs", JSON_OBJECT, UG_OPTIONAL);
    UG_EACH_MEMBER (name, json, outputs) {
        ug_fields of = ug_fields_of(r, json, name);
        int its = ug_field_word(&of, "tier", ug_tier_names, UG_TIERS, UG_OPTIONAL);
        UG_APPEND(r->region, m.outputs, (ug_output_tier){name, its});
    }
    const json_t *kernels = ug_field(f, "kernels", JSON_OBJECT, UG_OPTIONAL);
    UG_EACH_MEMBER (name, calls, kernels)
        UG_APPEND(r->region, m.kernels, name);
    ug_names_sort(&m.kernels);
    add_figure(r, &m, "drift", json_object_get(f->object, "drift"));
    const json_t *tolerances = ug_field(f, "tolerance", JSON_OBJECT, UG_OPTIONAL);
    UG_EACH_MEMBER (name, json, tolerances)
        add_figure(r, &m, name, json);
    return m;
}

static ug_result read_one_run(ug_reader *r, const json_t *json, ug_place lane)
{
    ug_fields f = ug_fields_of(r, json, "a result");
    ug_result result = {.series = ug_series_read(&f, &lane)};
    int status = ug_field_word(&f, "status", ug_result_status_names, 4, UG_REQUIRED);
    result.status = UG_MAX(status, 0);
    result.reason = ug_field_text(&f, "reason", UG_OPTIONAL);
    result.unchecked = ug_field_flag(&f, "unchecked") || result.status == UG_UNDECIDED;
    result.cases = ug_field_count(&f, "cases", most_runs);
    result.failed = ug_field_count(&f, "failed", most_runs);
    result.declined = ug_field_count(&f, "declined", most_runs);
    result.measures = read_measures(&f, result.status == UG_JUDGED ? UG_REQUIRED : UG_OPTIONAL);
    result.has_trials = ug_field_is_given(&f, "trials");
    result.trials = read_cases(&f, "trials");
    result.samples = read_cases(&f, "samples");
    result.capabilities = ug_offers_read(&f);
    UG_EACH_MEMBER (output, id, json_object_get(json, "compared"))
        if (UG_FIND(result.trials, id, json_string_value(id)))
            UG_APPEND(r->region, result.compared, (ug_named_text){output, json_string_value(id)});
    UG_EACH_MEMBER (kernel, why, json_object_get(json, "unfused"))
        if (json_is_string(why))
            UG_APPEND(r->region, result.uncalled, (ug_named_text){kernel, json_string_value(why)});
    ug_fields failure = ug_field_object(&f, "failure");
    result.failure = ug_field_text(&failure, "message", UG_OPTIONAL);
    return result;
}

ug_result ug_result_read(ug_reader *r, const json_t *json, ug_place lane)
{
    ug_result result = read_one_run(r, json, lane);
    if (json_object_get(json, "rerun")) {
        ug_result again = read_one_run(r, json_object_get(json, "rerun"), lane);
        result.rerun = ug_region_copy(r->region, &again, sizeof again);
    }
    return result;
}

static ug_reruns read_failures(ug_fields *of_finding, const char *key, const char *tensor)
{
    ug_reruns reruns = read_reruns(of_finding, key);
    ug_fields f = ug_field_object(of_finding, key);
    add_recurrence(f.reader->region, &reruns, tensor, ug_field_count(&f, "failed", reruns.runs));
    return reruns;
}

/* As in a footprint, from the elements that a finding's evidence lists. */
static double size_of_worst(const json_t *worst)
{
    double off = 0, exact = 0;
    UG_EACH_ITEM (element, worst) {
        double got = ug_json_number_at(element, "got"), right = ug_json_number_at(element, "exact");
        if (ug_json_number_at(element, "score") <= 1 || !isfinite(right))
            continue;
        off += isfinite(got) ? fabs(got - right) : 2 * fabs(right);
        exact += fabs(right);
    }
    return off > 0 ? off / exact : 0;
}

ug_finding ug_finding_read(ug_reader *r, const json_t *json, ug_place lane)
{
    ug_fields f = ug_fields_of(r, json, "a finding");
    ug_finding finding = {.place = ug_place_in(json), .json = json};
    /* Where a report names no lane, a finding's target is a path. */
    bool of_ci = finding.place.runner && finding.place.target;
    if (!of_ci) {
        finding.place.target = lane.target;
        finding.place.runner = lane.runner;
    }
    finding.place.output = NULL;
    finding.name = ug_field_text(&f, "name", UG_REQUIRED);
    finding.kind = ug_field_text(&f, "kind", UG_REQUIRED);
    finding.place.dtype = ug_field_text(&f, "dtype", UG_REQUIRED);
    int tier = ug_field_word(&f, "tier", ug_tier_names, UG_TIERS, UG_REQUIRED);
    finding.tier = UG_MAX(tier, 0);
    finding.id = ug_field_text(&f, "id", UG_OPTIONAL);
    finding.model = ug_field_text(&f, "model", UG_OPTIONAL);
    finding.check = ug_field_text(&f, "check", UG_OPTIONAL);
    finding.tensor = ug_field_text(&f, "tensor", UG_OPTIONAL);
    finding.fails_when = ug_field_text(&f, "fails_when", UG_OPTIONAL);
    finding.of_op = !finding.model && !finding.check && ug_field_is_given(&f, "case");
    finding.flaky = ug_field_flag(&f, "flaky");
    finding.carried = ug_field_flag(&f, "carried");
    finding.tensors = ug_field_names(&f, "tensors");
    ug_fields setting = ug_field_object(&f, "setting");
    finding.setting = ug_field_text(&setting, "name", UG_OPTIONAL);
    finding.ops = ug_field_names(&f, "ops");
    finding.pinned = ug_field_names(&f, "pinned");
    finding.sample = ug_field_text(&f, "sample", UG_OPTIONAL);

    const json_t *worst = ug_json_at(json, "evidence", "worst");
    ug_damage damage = {finding.tensor ? finding.tensor : UG_WHOLE_CALL,
                        finding.of_op ? ug_symptom_read(&f) : UG_WRONG_VALUES,
                        ug_json_number_at(json_array_get(worst, 0), "score"), .measured = false};
    finding.size = of_ci ? 0 : size_of_worst(worst);
    finding.own = (ug_case_result){.id = finding.id, .shrunk = true};
    UG_APPEND(r->region, finding.own.damage, damage);
    finding.own.rerun = read_failures(&f, "rerun", damage.tensor);
    finding.own.base = read_failures(&f, "base", damage.tensor);
    return finding;
}

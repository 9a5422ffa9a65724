/* Makes the next ledger's waivers: from findings, and then from the cases that they stand for. */
#include "ci/gate/accepting.h"

#include "ci/gate/pin.h"

#include <math.h>

static void set_predicate(ug_accepting *a, ug_waiver *waiver, const ug_known *known)
{
    const ug_graph *graph = ug_op_graph(known->op);
    waiver->predicate = ug_region_keep(a->region, ug_predicate_to_json(&known->predicate, graph));
    waiver->dtypes = (ug_names){0};
    UG_EACH_ITEM (dtype, json_object_get(waiver->predicate, "dtypes"))
        UG_APPEND(a->region, waiver->dtypes, json_string_value(dtype));
    if (waiver->fails_when) {
        ug_text words = {0};
        ug_describe_predicate(&words, &known->predicate, graph);
        waiver->fails_when = ug_region_take_text(a->region, &words);
    }
}

/* The sizes of a case that was not shrunk are those at which the search happened to meet its fault.
 * The next search meets smaller ones. But it does not run the cases of a crash or a hang. */
static void leave_room(const ug_waiver *waiver, ug_predicate *predicate)
{
    enum { SMALLER = 4 };
    bool is_roomy = !waiver->fails_when && waiver->symptom > UG_HANG;
    for (int i = 0; is_roomy && i < UG_MAX_DIMS; i++) {
        int64_t *least = &predicate->sizes[i].least;
        *least = *least >= 2 * SMALLER ? *least / SMALLER : 0;
    }
}

static void add(ug_accepting *a, ug_waiver waiver, const ug_case *c)
{
    if (c) {
        json_t *pin = ug_region_keep(a->region, ug_case_to_pin(c));
        waiver.case_id = ug_region_format(a->region, "%s", ug_pin_id(pin).text);
        ug_accepting_keep_case(a, waiver.case_id, pin);
    }
    while (!waiver.id || ug_ledger_waiver(a->next, waiver.place, waiver.id) ||
           ug_ledger_waiver(a->old, waiver.place, waiver.id)) {
        json_auto_t *json = ug_waiver_to_json(&waiver);
        waiver.id = ug_region_format(a->region, "%s-%.6s", waiver.name, ug_json_digest(json).text);
        if (a->region->failed)
            return;
    }
    waiver.expires = a->acceptance->expires;
    ug_sign(a, &waiver.signature);
    UG_APPEND(a->region, a->next->waivers, waiver);
}

static bool comes_and_goes(const ug_case_result *c, const ug_damage *damage)
{
    ug_rate rate = ug_reruns_rate(&c->rerun, damage->tensor, UG_SAME_PLACE);
    return c->rerun.first_calls || rate.times < rate.runs;
}

/* With no samples there is only the smallest case to go by. A fault that is as large as zeros
 * there could be of any size on another. */
static void limit_to_finding(ug_accepting *a, ug_waiver *waiver, const ug_finding *finding)
{
    if (finding->tier != UG_WRONG || !(finding->size > 0 && finding->size < 0.25))
        return;
    UG_EACH (tensor, finding->tensors)
        UG_APPEND(a->region, waiver->limits,
                  (ug_limit){*tensor,
                             .size = ug_same_text(*tensor, finding->tensor) ? finding->size : 0});
}

static void waive(ug_accepting *a, const ug_finding *finding)
{
    const ug_damage *damage = finding->own.damage.items;
    ug_waiver waiver = {
        finding->place, finding->id,
        finding->name,  finding->kind,
        finding->model, finding->check,
        finding->tier,  .flaky = finding->flaky || comes_and_goes(&finding->own, damage)};
    ug_case c;
    ug_known known;
    bool has_case = ug_finding_parse(finding, &c, &known);
    if (has_case) {
        waiver.symptom = damage->symptom;
        waiver.tensors = finding->tensors;
        waiver.setting = finding->setting;
        waiver.ops = finding->ops;
        waiver.fails_when = finding->fails_when;
        limit_to_finding(a, &waiver, finding);
        leave_room(&waiver, &known.predicate);
        set_predicate(a, &waiver, &known);
    }
    add(a, waiver, has_case ? &c : NULL);
}

static void drop(ug_accepting *a, ug_waiver *known)
{
    ug_names_add_once(a->region, &a->fixed, known->case_id);
    *known = a->next->waivers.items[--a->next->waivers.count];
}

void ug_accept_findings(ug_accepting *a)
{
    UG_EACH (change, a->decision->changes) {
        const ug_finding *finding = change->finding;
        ug_waiver *known =
            change->waiver ? ug_ledger_waiver(a->next, change->waiver->place, change->waiver->id)
                           : NULL;
        /* What does not block is waived only for someone who gives a reason. */
        bool optional =
            change->kind == UG_IN_BASE ||
            (change->kind == UG_FLAKY && finding &&
             ug_reruns_rate(&finding->own.rerun, finding->own.damage.items->tensor, UG_SAME_TENSOR)
                 .times);
        if (known && change->kind == UG_BETTER)
            drop(a, known);
        else if (known && change->kind == UG_EXPIRED && a->acceptance->expires)
            known->expires = a->acceptance->expires;
        else if (finding && !change->waiver &&
                 (ug_change_blocks(change) || (optional && a->acceptance->reason)))
            waive(a, finding);
    }
}

/* ---- Limits ---- */

enum { FEWEST_CASES = 3 }; /* from which anything is learnt */

/* What the cases of a waiver have in common in one tensor. */
typedef struct survey {
    const char *tensor;
    int count;
    double least_size, most_size;
    int64_t rows, columns, height, width; /* the most of each */
} survey;
typedef UG_LIST_OF(survey) surveys;

static int64_t span_of(const int64_t span[2])
{
    return span[1] - span[0] + 1;
}

static survey *survey_of(ug_region *region, surveys *all, const char *tensor)
{
    if (!UG_FIND(*all, tensor, tensor))
        UG_APPEND(region, *all, (survey){tensor, .least_size = INFINITY});
    return UG_FIND(*all, tensor, tensor);
}

static void note_damage(survey *s, const ug_damage *damage)
{
    const ug_footprint *f = &damage->footprint;
    if (!s || !damage->measured)
        return;
    s->count++;
    s->least_size = fmin(s->least_size, f->size);
    s->most_size = fmax(s->most_size, f->size);
    s->rows = UG_MAX(s->rows, span_of(f->failing.rows));
    s->columns = UG_MAX(s->columns, span_of(f->failing.columns));
    s->height = UG_MAX(s->height, f->height);
    s->width = UG_MAX(s->width, f->width);
}

/* Only what is plainly a mark of the fault, and no accident of the cases that met it: a size on
 * which they agree, and a span that stays short in a tensor that is far longer. */
static ug_limit limit_of(const survey *s)
{
    enum { FAR_LONGER = 8 };
    const double agreement = 1.5;
    ug_limit limit = {.tensor = s->tensor};
    if (s->count < FEWEST_CASES)
        return limit;
    if (isfinite(s->most_size) && s->most_size <= agreement * s->least_size)
        limit.size = s->most_size;
    limit.rows = s->height >= FAR_LONGER * s->rows ? s->rows : 0;
    limit.columns = s->width >= FAR_LONGER * s->columns ? s->columns : 0;
    return limit;
}

/* Where an older fault shows in every run, the rate is that of the greater damage. */
static void note_rate(ug_waiver *waiver, const ug_case_result *c, const ug_damage *damage)
{
    ug_rate rate = ug_reruns_rate(&c->rerun, damage->tensor, UG_SAME_TENSOR);
    if (rate.times == rate.runs)
        rate = ug_reruns_rate(&c->rerun, damage->tensor, UG_SAME_SIZE);
    if (waiver->flaky && rate.runs && !c->rerun.first_calls &&
        (c->rerun.thorough || c->rerun.cut_short))
        waiver->rate = fmax(waiver->rate, (double)rate.times / (double)rate.runs);
}

static void survey_cases(ug_accepting *a, ug_waiver *waiver, const ug_scene *old,
                         ug_case_results cases, surveys *all)
{
    bool is_old = ug_ledger_waiver(a->old, waiver->place, waiver->id);
    UG_EACH (c, cases) {
        if (!c->damage.count || c->avoided || !ug_waiver_reaches(waiver, a->reports, c->id) ||
            (is_old && ug_rule_on_case(old, c).standing >= UG_UNSETTLED))
            continue;
        UG_EACH (damage, c->damage) {
            if (!ug_symptom_covers(waiver->symptom, damage->symptom) ||
                comes_and_goes(c, damage) != waiver->flaky)
                continue;
            note_damage(survey_of(a->region, all, damage->tensor), damage);
            note_rate(waiver, c, damage);
        }
    }
}

/* Where a fault depends on the values, the sizes at which it was first met are accidents. */
static void drop_thresholds(ug_accepting *a, ug_waiver *waiver, bool size_varies)
{
    const char *words = waiver->fails_when;
    ug_known known;
    if (!ug_waiver_as_known(waiver, &known) ||
        !(size_varies || (known.predicate.traits & UG_TRAITS_OF_DEGREE)))
        return;
    known.predicate.traits &= ~UG_TRAITS_OF_DEGREE;
    for (int i = 0; i < UG_MAX_DIMS; i++)
        known.predicate.sizes[i].least = known.predicate.sizes[i].most = 0;
    set_predicate(a, waiver, &known);
    waiver->fails_when = words;
}

static void set_limits(ug_accepting *a, ug_waiver *waiver)
{
    surveys all = {0};
    UG_EACH (result, a->reports->results) {
        if (result->series.kind != UG_OF_OP ||
            !ug_is_within(result->series.place, ug_subject_of(waiver->place)))
            continue;
        ug_scene old = ug_scene_of(a->region, a->reports, a->old, result->series.place);
        survey_cases(a, waiver, &old, result->trials, &all);
        survey_cases(a, waiver, &old, result->samples, &all);
    }
    if (!all.count)
        return;
    UG_EACH (tensor, waiver->tensors)
        (void)survey_of(a->region, &all, *tensor);
    UG_EACH (s, all)
        UG_APPEND(a->region, waiver->limits, limit_of(s));
    if (!ug_ledger_waiver(a->old, waiver->place, waiver->id))
        drop_thresholds(a, waiver,
                        all.items->count >= FEWEST_CASES && limit_of(all.items).size == 0);
}

/* ---- The cases that would still block ---- */

static ug_waiver *choose_waiver(ug_accepting *a, ug_place series, const ug_case_result *c,
                                const ug_damage *damage)
{
    ug_waiver *best = NULL;
    int best_fit = -1;
    UG_EACH_TO_EDIT (waiver, a->next->waivers) {
        if (!waiver->predicate || waiver->tier != UG_WRONG ||
            !ug_is_within(waiver->place, ug_subject_of(series)) ||
            !ug_symptom_covers(waiver->symptom, damage->symptom) ||
            waiver->flaky != comes_and_goes(c, damage))
            continue;
        int fit = 4 * !ug_ledger_waiver(a->old, waiver->place, waiver->id) +
                  2 * ug_waiver_reaches(waiver, a->reports, c->id) +
                  !!UG_FIND(waiver->limits, tensor, damage->tensor);
        best = fit > best_fit ? waiver : best;
        best_fit = UG_MAX(fit, best_fit);
    }
    return best;
}

static void relax_limit(ug_accepting *a, ug_waiver *waiver, const ug_damage *damage)
{
    const ug_footprint *f = &damage->footprint;
    UG_DETACH(a->region, waiver->limits);
    if (!waiver->limits.count)
        UG_EACH (tensor, waiver->tensors)
            UG_APPEND(a->region, waiver->limits, (ug_limit){.tensor = *tensor});
    if (!UG_FIND(waiver->limits, tensor, damage->tensor))
        UG_APPEND(a->region, waiver->limits, (ug_limit){.tensor = damage->tensor});
    UG_EACH_TO_EDIT (limit, waiver->limits) {
        if (strcmp(limit->tensor, damage->tensor) != 0 || !damage->measured)
            continue;
        limit->size = f->size > 2 * limit->size ? 0 : limit->size;
        limit->rows = span_of(f->failing.rows) > limit->rows ? 0 : limit->rows;
        limit->columns = span_of(f->failing.columns) > limit->columns ? 0 : limit->columns;
    }
}

static void sign_once(ug_accepting *a, const ug_signature *old, ug_signature *signature)
{
    if (old && !ug_signature_is_new(old, signature))
        ug_sign(a, signature);
}

static void widen(ug_accepting *a, ug_waiver *waiver, const ug_case_result *c,
                  const ug_case *parsed, const ug_damage *damage)
{
    const ug_waiver *old = ug_ledger_waiver(a->old, waiver->place, waiver->id);
    ug_known known;
    if (parsed && !ug_waiver_reaches(waiver, a->reports, c->id) &&
        ug_waiver_as_known(waiver, &known)) {
        ug_predicate around;
        ug_predicate_around(&around, parsed, ug_case_plan(parsed)->graph);
        leave_room(waiver, &around);
        ug_predicate_unite(&known.predicate, &around);
        set_predicate(a, waiver, &known);
    }
    relax_limit(a, waiver, damage);
    note_rate(waiver, c, damage);
    sign_once(a, old ? &old->signature : NULL, &waiver->signature);
}

static void waive_case(ug_accepting *a, ug_place series, const ug_case_result *c,
                       const ug_case *parsed, const ug_damage *damage)
{
    ug_failure failure = {.symptom = damage->symptom};
    ug_waiver waiver = {series,
                        .name = series.name,
                        .kind = ug_failure_kind(&failure),
                        .tier = ug_failure_tier(&failure),
                        .flaky = comes_and_goes(c, damage),
                        .symptom = damage->symptom};
    if (damage->symptom >= UG_OVERWRITTEN)
        UG_APPEND(a->region, waiver.tensors, damage->tensor);
    ug_known known = {.op = parsed->op};
    ug_predicate_around(&known.predicate, parsed, ug_case_plan(parsed)->graph);
    leave_room(&waiver, &known.predicate);
    known.predicate.dtypes =
        waiver.tier == UG_LOSSY ? UG_BIT(parsed->dtype) : known.predicate.dtypes;
    set_predicate(a, &waiver, &known);
    note_rate(&waiver, c, damage);
    add(a, waiver, parsed);
}

static void cover_case(ug_accepting *a, const ug_result *result, const ug_case_result *c)
{
    ug_place series = result->series.place;
    for (int left = c->damage.count; left; left--) {
        ug_scene scene = ug_scene_of(a->region, a->reports, a->next, series);
        ug_ruling ruling = ug_rule_on_case(&scene, c);
        if (ruling.standing < UG_UNSETTLED)
            return;
        ug_case parsed;
        bool readable = ug_reports_case(a->reports, series, c->id, &parsed);
        ug_waiver *waiver = ruling.damage->symptom == UG_LOSSY_VALUES
                                ? NULL
                                : choose_waiver(a, series, c, ruling.damage);
        ug_entry *entry = ug_ledger_find(a->next, result->series);
        const ug_entry *old = ug_ledger_find(a->old, result->series);
        if (ug_entry_failing(entry, c->id) && !comes_and_goes(c, ruling.damage))
            sign_once(a, old ? &old->signature : NULL, &entry->signature);
        else if (waiver)
            widen(a, waiver, c, readable ? &parsed : NULL, ruling.damage);
        else if (readable)
            waive_case(a, series, c, &parsed, ruling.damage);
    }
}

/* Twice, since covering a case can make a waiver that has no limits yet. */
void ug_accept_cases(ug_accepting *a)
{
    for (int pass = 0; pass < 2; pass++) {
        UG_EACH_TO_EDIT (waiver, a->next->waivers)
            if (waiver->predicate && waiver->tier == UG_WRONG && !waiver->limits.count)
                set_limits(a, waiver);
        UG_EACH (result, a->reports->results) {
            UG_EACH (c, result->trials)
                cover_case(a, result, c);
            UG_EACH (c, result->samples)
                cover_case(a, result, c);
        }
    }
}

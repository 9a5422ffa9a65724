/* Matches findings and cases with waivers. */
#include "ci/gate/waivers.h"

#include "fuzz/case/case_json.h"

/* How far past the cases that it was accepted on a fault may go, and be the same. */
static const double margin = 4;
/* The rate of a flaky fault that was accepted with none; and what any rate may drift by. */
static const double usual_rate = 0.2, drift = 1.5;

static const json_t *in_dtypes(ug_region *region, ug_names dtypes)
{
    return ug_region_keep(region, json_pack("{so*}", "dtypes", ug_names_if_any(dtypes)));
}

ug_waivers ug_ledger_waivers(ug_region *region, const ug_ledger *ledger, ug_place op)
{
    ug_waivers waivers = {0};
    op = ug_subject_of(op);
    UG_EACH (known, ledger->waivers) {
        if (!known->predicate || !ug_is_within(known->place, op))
            continue;
        ug_waiver waiver = *known;
        /* Lost digits show sooner or later whatever the case. */
        if (waiver.tier == UG_LOSSY)
            waiver.predicate = in_dtypes(region, waiver.dtypes);
        UG_APPEND(region, waivers, waiver);
    }
    UG_EACH (entry, ledger->entries) {
        UG_EACH (output, entry->measures.outputs) {
            if (output->tier != UG_LOSSY || entry->series.kind != UG_OF_OP ||
                !ug_is_within(entry->series.place, op))
                continue;
            ug_waiver waiver = {.place = entry->series.place,
                                .name = op.name,
                                .kind = "value",
                                .tier = UG_LOSSY,
                                .symptom = UG_LOSSY_VALUES,
                                .signature = entry->signature};
            UG_APPEND(region, waiver.tensors, output->name);
            UG_APPEND(region, waiver.dtypes, entry->series.place.dtype);
            waiver.predicate = in_dtypes(region, waiver.dtypes);
            UG_APPEND(region, waivers, waiver);
        }
    }
    return waivers;
}

bool ug_waiver_as_known(const ug_waiver *waiver, ug_known *known)
{
    json_auto_t *json = ug_waiver_to_json(waiver);
    return ug_known_from_json(json, known, UG_UNREAD);
}

static bool read_pin(ug_pins pins, const char *id, ug_case *c)
{
    const ug_pin *pin = UG_FIND(pins, id, id);
    return pin && pin->json && ug_case_from_json(pin->json, c, UG_UNREAD);
}

/* Reading the case first makes a user's own op known. */
bool ug_finding_parse(const ug_finding *finding, ug_case *c, ug_known *known)
{
    return finding->of_op &&
           ug_case_from_json(json_object_get(finding->json, "case"), c, UG_UNREAD) &&
           ug_known_from_json(finding->json, known, UG_UNREAD);
}

bool ug_reports_case(const ug_reports *reports, ug_place op, const char *id, ug_case *c)
{
    ug_known known;
    UG_EACH (finding, reports->findings)
        if (ug_is_within(finding->place, ug_subject_of(op)) && ug_finding_parse(finding, c, &known))
            break;
    return read_pin(reports->cases, id, c);
}

bool ug_waiver_reaches(const ug_waiver *waiver, const ug_reports *reports, const char *id)
{
    ug_case c;
    ug_known known;
    return ug_same_text(waiver->case_id, id) ||
           (ug_reports_case(reports, waiver->place, id, &c) && ug_waiver_as_known(waiver, &known) &&
            known.op == c.op && ug_predicate_covers(&known.predicate, &c, ug_case_plan(&c)->graph));
}

/* A model's or a checkpoint's finding has no predicate: it is where it is, and no worse. */
static const ug_waiver *find_by_place(const ug_ledger *ledger, const ug_finding *finding)
{
    UG_EACH (known, ledger->waivers)
        if (!known->predicate && finding->tier <= known->tier &&
            !ug_place_compare(known->place, finding->place) &&
            ug_same_text(known->name, finding->name) && ug_same_text(known->kind, finding->kind) &&
            ug_same_text(known->check, finding->check))
            return known;
    return NULL;
}

static bool has_outgrown(const ug_waiver *waiver, const ug_finding *finding)
{
    const ug_limit *limit = UG_FIND(waiver->limits, tensor, finding->own.damage.items->tensor);
    return limit && limit->size > 0 && finding->size > margin * limit->size;
}

const ug_waiver *ug_waiver_explaining(ug_region *region, const ug_ledger *ledger,
                                      const ug_finding *finding)
{
    ug_case c, its;
    ug_known found, known;
    if (!ug_finding_parse(finding, &c, &found))
        return finding->of_op ? NULL : find_by_place(ledger, finding);
    UG_EACH (waiver, ledger->waivers)
        if (waiver->setting && ug_same_text(waiver->setting, finding->setting) &&
            waiver->tier >= finding->tier &&
            ug_is_within(waiver->place, ug_lane_of(finding->place)) &&
            !ug_names_less(region, finding->ops, waiver->ops).count)
            return waiver;
    const ug_waiver *best = NULL;
    ug_set rest = found.failure.ports;
    ug_waivers waivers = ug_ledger_waivers(region, ledger, finding->place);
    UG_EACH (waiver, waivers) {
        if (has_outgrown(waiver, finding) || !ug_waiver_as_known(waiver, &known))
            continue;
        /* Its own case is within it, though its values were made simpler after it was learnt. */
        bool own = read_pin(ledger->cases, waiver->case_id, &its) && ug_case_equal(&its, &c);
        if (own)
            ug_predicate_everywhere(&known.predicate);
        ug_set ports = ug_known_explains(&known, &c, ug_case_plan(&c)->graph, &found.failure);
        bool named = waiver->id && ug_same_text(waiver->id, finding->id);
        best = UG_ANY_IN(ports) && (!best || own || named) ? waiver : best;
        rest = ug_set_minus(rest, ports);
    }
    return UG_ANY_IN(rest) ? NULL : best;
}

const ug_waiver *ug_waiver_resembling(const ug_ledger *ledger, const ug_finding *finding)
{
    ug_case c, its;
    ug_known found, known;
    if (!ug_finding_parse(finding, &c, &found))
        return NULL;
    const ug_waiver *alike = NULL;
    ug_set rest = found.failure.ports;
    UG_EACH (waiver, ledger->waivers) {
        if (!waiver->predicate || !ug_is_within(waiver->place, ug_subject_of(finding->place)) ||
            waiver->tier < finding->tier || !read_pin(ledger->cases, waiver->case_id, &its) ||
            has_outgrown(waiver, finding) || !ug_waiver_as_known(waiver, &known))
            continue;
        rest = ug_set_minus(rest, known.failure.ports);
        if (!alike && ug_known_alike(&known, &its, &found, &c))
            alike = waiver;
    }
    return UG_ANY_IN(rest) ? NULL : alike;
}

static bool is_gradient(const char *tensor)
{
    return strncmp(tensor, "grad_", 5) == 0;
}

/* Gradients are made from the outputs. Unless it is known which of them a fault spoils, and for
 * lost digits it never is, any may go with its output. */
static bool has_tensor(const ug_waiver *waiver, const ug_case_result *c, const ug_damage *damage)
{
    if (damage->symptom <= UG_OUT_OF_BOUNDS || UG_FIND(waiver->limits, tensor, damage->tensor))
        return true;
    if (waiver->limits.count && waiver->tier == UG_WRONG)
        return false;
    bool follows = false;
    UG_EACH (other, c->damage)
        follows |= !is_gradient(other->tensor) && ug_names_have(waiver->tensors, other->tensor);
    return ug_names_have(waiver->tensors, damage->tensor) ||
           (follows && is_gradient(damage->tensor));
}

static bool spans_past(const int64_t span[2], int64_t limit)
{
    return limit && (double)(span[1] - span[0] + 1) > margin * (double)limit;
}

static bool is_past(const ug_limit *limit, const ug_damage *damage)
{
    const ug_footprint *f = &damage->footprint;
    return limit && damage->measured && f->clear.count &&
           ((limit->size > 0 && f->size > margin * limit->size) ||
            spans_past(f->clear.rows, limit->rows) || spans_past(f->clear.columns, limit->columns));
}

static bool comes_too_often(const ug_waiver *waiver, const ug_case_result *c,
                            const ug_damage *damage)
{
    double rate = drift * (waiver->rate > 0 ? waiver->rate : usual_rate);
    ug_rate allowed = {(int64_t)(UG_MIN(rate, 1) * UG_MOST_RUNS), UG_MOST_RUNS};
    return waiver->flaky && waiver->tier == UG_WRONG && !c->rerun.first_calls &&
           ug_rate_is_higher(ug_reruns_rate(&c->rerun, damage->tensor, UG_SAME_SIZE), allowed);
}

bool ug_waiver_allows(const ug_waiver *waiver, const char *dtype, const ug_case_result *c,
                      const ug_damage *damage)
{
    bool in_dtype =
        waiver->tier == UG_WRONG || !waiver->dtypes.count || ug_names_have(waiver->dtypes, dtype);
    return in_dtype && ug_symptom_covers(waiver->symptom, damage->symptom) &&
           has_tensor(waiver, c, damage) &&
           !is_past(UG_FIND(waiver->limits, tensor, damage->tensor), damage) &&
           !comes_too_often(waiver, c, damage);
}

/* Tallies. */
#include "fuzz/trial/tally.h"

#include "base/text.h"

#include <math.h>

static void merge_output(ug_output_tally *into, const ug_output_tally *other)
{
    into->cases += other->cases;
    into->evidence += other->evidence;
    into->elements += other->elements;
    into->undecided += other->undecided;
    into->worst_error = fmax(into->worst_error, other->worst_error);
    for (ug_tier tier = UG_FUSED; tier < UG_LOSSY; tier++)
        into->sharp[tier] += other->sharp[tier];
    if (other->tier > into->tier) {
        into->tier = other->tier;
        into->scored = 0;
        into->worst_score = into->total_score = 0;
    }
    if (other->tier == into->tier) {
        into->scored += other->scored;
        into->worst_score = fmax(into->worst_score, other->worst_score);
        into->total_score += other->total_score;
    }
}

static void add(ug_cell *cell, const ug_outcome *outcome, bool counted)
{
    ug_set broken = UG_NONE;
    for (int symptom = UG_MISSHAPEN; symptom <= UG_UNWRITTEN; symptom++)
        if (ug_outcome_has(outcome, symptom))
            broken = ug_set_or(broken, outcome->ports[symptom]);
    UG_EACH_IN (r, ug_set_or(outcome->judged, broken)) {
        cell->n_outputs = UG_MAX(cell->n_outputs, r + 1);
        const ug_verdict *verdict = &outcome->results[r].verdict;
        ug_output_tally one = {.cases = counted, .evidence = counted, .tier = UG_WRONG};
        if (!UG_IN(broken, r) && verdict->tier != UG_WRONG) {
            one.evidence = counted && ug_verdict_is_evidence(verdict);
            one.tier = verdict->tier;
            one.scored = 1;
            one.worst_score = one.total_score = verdict->scores[verdict->tier];
        }
        /* A right `eager` kernel may overflow where a `fused` one does not. */
        if (!UG_IN(broken, r) && isfinite(verdict->scores[UG_FUSED]))
            one.worst_error = verdict->scores[UG_FUSED];
        else if (one.tier == UG_WRONG)
            one.worst_error = INFINITY;
        if (counted && !UG_IN(broken, r)) {
            one.elements = verdict->elements;
            one.undecided = verdict->undecided;
            for (ug_tier tier = UG_FUSED; tier < UG_LOSSY; tier++)
                one.sharp[tier] = ug_verdict_awards(verdict, tier);
        }
        merge_output(&cell->outputs[r], &one);
        cell->tier = UG_MAX(cell->tier, one.tier);
    }
    for (int symptom = 0; symptom <= UG_OVERWRITTEN; symptom++)
        if (ug_outcome_has(outcome, symptom))
            cell->tier = UG_WRONG;
}

void ug_cell_count(ug_cell *cell, const ug_outcome *outcome)
{
    if (outcome->declined) {
        if (outcome->unjudged ? !cell->unjudged
                              : !cell->declined && !(outcome->no_case && *cell->reason))
            UG_FORMAT(cell->reason, "%.*s", (int)strcspn(outcome->reason, "\n"), outcome->reason);
        cell->declined += !outcome->no_case;
        cell->unjudged += outcome->unjudged;
        return;
    }
    cell->cases++;
    cell->failed += ug_outcome_failed(outcome);
    cell->unstable += outcome->unstable;
    add(cell, outcome, true);
}

ug_cell *ug_tally_cell(ug_tally *tally, int op, ug_dtype dtype)
{
    uint32_t *start = &tally->starts[op][dtype];
    if (!*start) {
        size_t bytes =
            offsetof(ug_cell, outputs) + ug_graph_ports(ug_op_graph(op)) * sizeof(ug_output_tally);
        uint32_t first = tally->used;
        tally->used += bytes / sizeof *tally->words;
        *start = 1 + first;
    }
    return (ug_cell *)(tally->words + *start - 1);
}

const ug_cell *ug_tally_read(const ug_tally *tally, int op, ug_dtype dtype)
{
    static ug_cell empty;
    uint32_t start = tally->starts[op][dtype];
    return start ? (const ug_cell *)(tally->words + start - 1) : &empty;
}

void ug_tally_count(ug_tally *tally, const ug_case *c, const ug_outcome *outcome)
{
    ug_cell_count(ug_tally_cell(tally, c->op, c->dtype), outcome);
}

void ug_tally_note(ug_tally *tally, const ug_case *c, const ug_outcome *outcome)
{
    add(ug_tally_cell(tally, c->op, c->dtype), outcome, false);
}

void ug_cell_merge(ug_cell *into, const ug_cell *other)
{
    if (other->unjudged ? !into->unjudged : !into->declined && *other->reason)
        UG_FORMAT(into->reason, "%.*s", (int)sizeof other->reason - 1, other->reason);
    into->cases += other->cases;
    into->failed += other->failed;
    into->declined += other->declined;
    into->unjudged += other->unjudged;
    into->unstable += other->unstable;
    into->avoided += other->avoided;
    into->tier = UG_MAX(into->tier, other->tier);
    into->n_outputs = UG_MAX(into->n_outputs, other->n_outputs);
    for (int r = 0; r < other->n_outputs; r++)
        merge_output(&into->outputs[r], &other->outputs[r]);
}

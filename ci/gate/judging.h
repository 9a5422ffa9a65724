/* What the parts of the gate share while a decision is made. */
#ifndef UG_CI_GATE_JUDGING_H
#define UG_CI_GATE_JUDGING_H

#include "ci/gate/decision.h"
#include "ci/gate/ruling.h"

/* A pinned case that passed when accepted, and now fails. */
typedef struct ug_broken_pin {
    const ug_result *result;
    const ug_case_result *trial;
    bool claimed; /* a finding has been told with it */
} ug_broken_pin;

typedef struct ug_judging {
    ug_region *region;
    const ug_reports *reports;
    const ug_ledger *ledger;
    const ug_gate_options *options;
    ug_decision decision;
    UG_LIST_OF(ug_broken_pin) broken;
} ug_judging;

#define UG_SAY(j, ...) ug_region_format((j)->region, __VA_ARGS__)
#define UG_TELL(j, ...) UG_APPEND((j)->region, (j)->decision.changes, (ug_change){__VA_ARGS__})

/* Whether the options take in the runner of that place. */
static inline bool ug_is_judged(const ug_judging *j, ug_place place)
{
    return !j->options->runners.count || ug_names_have(j->options->runners, place.runner);
}

static inline const char *ug_or_empty(const char *text)
{
    return text ? text : "";
}

/* ---- judge_runs.c ---- */

/* Runs, shards and jobs that did not finish. */
void ug_judge_runs(ug_judging *j);
/* What the ledger has and no report does; and what the reports have and it does not. */
void ug_judge_absent(ug_judging *j);
void ug_judge_newcomers(ug_judging *j);
/* What only a base that could not be prepared would have settled. */
void ug_judge_uncompared(ug_judging *j);
/* Whether a failed job of the change, or with `of_base` of its base, is why that place lacks
 * results. */
bool ug_is_told_by_a_job(const ug_judging *j, ug_place place, bool of_base);

/* Holds a result to its entry: case by case, or for a model or a checkpoint as a whole. */
void ug_judge_pins(ug_judging *j, const ug_scene *scene);
void ug_judge_whole(ug_judging *j, const ug_entry *entry, const ug_result *result);
/* After every result, since it needs `broken`. */
void ug_judge_findings(ug_judging *j);
/* After those: the cases that do worse than they may, though no finding shows it. */
void ug_judge_cases(ug_judging *j, const ug_scene *scene);
/* Why a case that is unsettled or worse blocks. */
const char *ug_explain_ruling(ug_judging *j, const ug_scene *scene, const ug_case_result *c,
                              ug_ruling ruling);

/* ---- judge_checks.c: a change cannot weaken its own check. ---- */

/* What the op declares, leaves undecided and declines. After its pins. */
void ug_judge_check(ug_judging *j, const ug_scene *scene);
/* How hard the runs searched, and what the ledger allows that the base's did not. */
void ug_judge_effort(ug_judging *j);
void ug_judge_ledger(ug_judging *j);

/* A result with no trials as the ledger would hold it. With `settled`, each tier and figure is the
 * better of the result's and its rerun's. */
ug_measures ug_whole_measures(ug_region *region, const ug_result *result, bool settled);

#endif

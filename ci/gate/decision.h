/* The gate's decision. All that people see is drawn from its JSON, which `gate --json` writes.
 *
 * That has `format`, `passed`, a `summary`, the `run`, `environments` and `ledger`, the
 * `dependencies` that differ (`was`, `now`), what the change has `loosened`, the `results`, and the
 * `changes`. A change has its series' keys and `output`, a `kind`, `blocks`, a `title` and a
 * `message`, and perhaps `was`, `now`, `cases`, a `finding` and the waiver by which that is
 * `known`.
 *
 * The kinds that block are `finding`, `tier`, `figure`, `expired`, `missing`, `declined`,
 * `weakened`, `unchecked`, `error` and `stale`; docs/reference/gate.md explains them. The others
 * are `in_base`, `flaky`, `known`, `better`, `new` and `note`. */
#ifndef UG_CI_GATE_DECISION_H
#define UG_CI_GATE_DECISION_H

#include "ci/gate/loosened.h"
#include "ci/gate/reports.h"

enum { UG_DECISION_FORMAT = 1 };

typedef struct ug_gate_options {
    const char *today; /* "2026-12-25", for waivers that expire */
    ug_names runners;  /* judge only these; none for all */
    bool partial;      /* what belongs to other shards is not missing */
} ug_gate_options;

/* In the order in which they are listed. */
typedef enum ug_change_kind {
    UG_NEW_FINDING,
    UG_WORSE_TIER,
    UG_WORSE_FIGURE,
    UG_EXPIRED,
    UG_JOB_ERROR,
    UG_NOT_RUN,
    UG_DECLINED_CASES,
    UG_WEAKENED,
    UG_UNCHECKED,
    UG_STALE,
    /* The ones above block. */
    UG_IN_BASE,
    UG_FLAKY,
    UG_BETTER,
    UG_NEW_SERIES,
    UG_NOTE,
    UG_KNOWN,
    UG_CHANGE_KINDS
} ug_change_kind;

typedef struct ug_change {
    ug_change_kind kind;
    ug_place place;
    const char *what; /* follows the place in its title */
    const char *message;
    const char *was, *now; /* may be null, as the rest may */
    ug_names cases;        /* pinned ones */
    const ug_finding *finding;
    const ug_waiver *waiver;
    const ug_case_result *culprit; /* that does worse than is allowed, and has no finding */
    const ug_damage *damage;       /* by which it does */
    bool uncompared;               /* it is unchecked for want of the base */
} ug_change;

static inline bool ug_change_blocks(const ug_change *change)
{
    return change->kind < UG_IN_BASE;
}

typedef struct ug_dependency {
    ug_place lane;
    const char *name, *was, *now;
} ug_dependency;

typedef struct ug_judged_result {
    const ug_result *result;
    const ug_entry *entry; /* may be null */
    bool blocks;
} ug_judged_result;

typedef struct ug_known_finding {
    const ug_finding *finding;
    const ug_waiver *waiver;
} ug_known_finding;

typedef struct ug_decision {
    const ug_reports *reports;
    const ug_ledger *ledger;
    bool passed;
    bool base_is_lost; /* one was given, and could not be prepared */
    const char *summary;
    UG_LIST_OF(ug_change) changes; /* by kind */
    UG_LIST_OF(ug_dependency) dependencies;
    ug_loosenings loosened;
    UG_LIST_OF(ug_judged_result) results;
    UG_LIST_OF(ug_known_finding) known;
} ug_decision;

/* As a command's: 1 if the numbers block, else 3 if something was not checked, else 0. */
int ug_decision_status(const ug_decision *decision);

/* In JSON; and counted in the summary, where that is not null. */
typedef struct ug_change_words {
    const char *name, *one, *many;
} ug_change_words;
extern const ug_change_words ug_change_kinds[UG_CHANGE_KINDS];

json_t *ug_decision_to_json(const ug_decision *decision);
json_t *ug_loosenings_to_json(ug_loosenings loosenings);
/* What a report copies from the ledger: a result's `accepted`, or null; a finding's `known`. */
json_t *ug_accepted_to_json(const ug_entry *entry);
json_t *ug_known_to_json(const ug_waiver *waiver);
/* "rms_norm bf16 y (liger on h100): fused to eager" */
void ug_text_add_title(ug_text *text, const ug_change *change);

#endif

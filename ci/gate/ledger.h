/* The ledger: what has been accepted. docs/gate.md describes the file. */
#ifndef UG_CI_GATE_LEDGER_H
#define UG_CI_GATE_LEDGER_H

#include "base/file.h"
#include "ci/gate/gate.h"
#include "ci/gate/place.h"

#define UG_LEDGER_FILE "ulpgate.lock"

enum { UG_LEDGER_FORMAT = 1 };

/* The sections are objects here, and lists in the order of their keys in the file. */
struct ug_ledger {
    ug_path path;
    int rule;             /* 0 while nothing has been accepted */
    json_t *environments; /* by ug_lane_key() */
    json_t *series;       /* by ug_series_key() */
    json_t *findings;     /* by ug_finding_key() */
    json_t *cases;        /* by id; of an outline, their digests */
};

ug_key ug_finding_key(const json_t *finding);

/* On failure these leave nothing to free. With `optional`, no file is an empty ledger. */
bool ug_ledger_load(const char *path, bool optional, ug_ledger *ledger, ug_error *error);
/* From what ug_ledger_outline() gave. */
bool ug_ledger_from_outline(const json_t *json, ug_ledger *ledger, ug_error *error);
void ug_ledger_copy(ug_ledger *to, const ug_ledger *from);
void ug_ledger_free(ug_ledger *ledger);

/* Its series and findings as the file has them, and digests in place of its cases. */
json_t *ug_ledger_outline(const ug_ledger *ledger);
/* A new text; null if it has no such case. */
json_t *ug_ledger_case_digest(const ug_ledger *ledger, const char *id);
void ug_ledger_format(ug_text *text, const ug_ledger *ledger);

/* Whether a file with that text would load. */
bool ug_ledger_check_text(const char *text, ug_error *error);

/* The entry that a result is held to, or null. */
json_t *ug_ledger_entry(const ug_ledger *ledger, const json_t *result);
/* An entry that only records why its series is no longer held. */
bool ug_entry_is_retired(const json_t *entry);
/* The worst tier that the entry allows anywhere, or -1. */
int ug_entry_tier(const json_t *entry);

/* What `now` allows and `before` did not, as the decision's `loosened`. The keys of `stamp`, unless
 * that is null, are first given to each entry of `now` that is looser. */
json_t *ug_ledger_loosenings(const ug_ledger *before, const ug_ledger *now, const json_t *stamp);

/* "2026-12-25" */
typedef struct ug_date {
    char text[16];
} ug_date;
ug_date ug_today(void);
bool ug_date_check(const char *text, const char *what, ug_error *error);

#endif

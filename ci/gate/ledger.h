/* The ledger: what has been accepted. docs/reference/formats.md shows the file, in which an unknown
 * key is an error. `rule` is the version of the verdict rule, and `effort` has the configuration's
 * `fuzz_time` or `fuzz_runs`, and `replay_time`.
 *
 * An entry has the `reason` and `owner` of its last loosening, and a `revision` that counts repeats
 * of that reason. A series also has:
 *
 * - `outputs`, `unchecked`: each output's tier, and those that no pinned case decides.
 * - `offers`: its `options`, `gradients` and `clobbers`, whether it is `strided`, and a digest of
 *   any `reference`.
 * - `tried`, `declined`: counts of cases when it was accepted.
 * - `cases`: the pinned ones, which stay whatever later releases ship.
 * - `failing`, `damage`: the outputs that may fail in each of those, and by how much.
 * - `tier`, `seed`, `size`, `kernels`, `figures`: what a model is held to.
 * - `retired`: it is no longer held, and may be deleted once it is gone from main.
 *
 * A waiver in `findings` has the keys that identify a finding, its `case`, the `limits` of its
 * damage (`size`, `rows`, `columns`), a flaky one's `rate`, and the last day before it `expires`,
 * in UTC. */
#ifndef UG_CI_GATE_LEDGER_H
#define UG_CI_GATE_LEDGER_H

#include "ci/gate/damage.h"
#include "ci/gate/measures.h"

#define UG_LEDGER_FILE "ulpgate.lock"

enum { UG_LEDGER_FORMAT = 1 };

/* Who allowed a loosening, and why. */
typedef struct ug_signature {
    const char *reason, *owner;
    int revision; /* how often it has been loosened again under the same words */
} ug_signature;

typedef struct ug_named_text {
    const char *name, *value;
} ug_named_text;

typedef struct ug_environment {
    ug_place lane;
    UG_LIST_OF(ug_named_text) settings;
} ug_environment;

/* A pinned case that was accepted as failing. */
typedef struct ug_failing_pin {
    const char *id;
    ug_names outputs;  /* whose tiers it does not count towards; or UG_WHOLE_CALL */
    ug_damages damage; /* the most that it did, on any values. Empty if that was not recorded */
} ug_failing_pin;

/* What a series is held to. */
typedef struct ug_entry {
    ug_series series;
    bool retired; /* it only records why the series is not held */
    ug_measures measures;

    bool pinned; /* it is held to `cases`, and not as a whole */
    ug_names cases;
    UG_LIST_OF(ug_failing_pin) failing;
    ug_names unchecked; /* outputs that no pinned case decides */
    ug_offers capabilities;
    int64_t tried, declined; /* when its declines were accepted; both 0 if they never were */

    ug_signature signature;
} ug_entry;

/* How far a waived fault goes in one tensor. 0 is no limit. */
typedef struct ug_limit {
    const char *tensor;
    double size;           /* as in a footprint */
    int64_t rows, columns; /* that the box of its failing elements spans */
} ug_limit;

/* A known finding. */
typedef struct ug_waiver {
    ug_place place; /* as a finding's: at its model, if it has one */
    const char *id, *name, *kind, *model, *check;
    ug_tier tier;
    bool flaky;

    /* Of an op's. The predicate is read against the op, which is not known until a target that
     * defines it has been opened. */
    const json_t *predicate;
    ug_symptom symptom;
    ug_names tensors, dtypes; /* the second from the predicate: none for all */
    const char *fails_when, *case_id;
    const char *setting; /* the precision setting that is to blame, in `ops`; or null */
    ug_names ops;
    UG_LIST_OF(ug_limit) limits; /* every tensor that it damages. Empty if that was not recorded */
    double rate;                 /* the share of a case's runs that a flaky one failed in; or 0 */

    const char *expires;
    ug_signature signature;
} ug_waiver;

typedef struct ug_pin {
    const char *id, *digest;
    const json_t *json; /* null in an outline */
} ug_pin;
typedef UG_LIST_OF(ug_pin) ug_pins;

/* Starts as {0}, in which nothing has been accepted. */
typedef struct ug_ledger {
    const char *path;
    int rule; /* 0 while nothing has been accepted */
    ug_effort effort;
    ug_signature effort_signature;
    UG_LIST_OF(ug_environment) environments;
    UG_LIST_OF(ug_entry) entries;
    UG_LIST_OF(ug_waiver) waivers;
    ug_pins cases;
} ug_ledger;

/* ---- ledger_read.c: the ledger lasts as long as the region. ---- */

/* With `optional`, no file is an empty ledger. */
bool ug_ledger_load(ug_region *region, const char *path, bool optional, ug_ledger *ledger,
                    ug_error *error);
bool ug_ledger_parse(ug_region *region, const char *text, ug_ledger *ledger, ug_error *error);
/* From what ug_ledger_outline() gave, which must last as long. */
bool ug_ledger_read_outline(ug_region *region, const json_t *json, ug_ledger *ledger,
                            ug_error *error);
/* Every text of the object but its lane. */
ug_environment ug_environment_read(ug_region *region, const json_t *json, ug_place lane);

/* ---- ledger_write.c ---- */

void ug_ledger_format(ug_text *text, const ug_ledger *ledger);
/* As the file has it, but with no environments and with digests in place of its cases. */
json_t *ug_ledger_outline(const ug_ledger *ledger);
json_t *ug_entry_to_json(const ug_entry *entry);
json_t *ug_waiver_to_json(const ug_waiver *waiver);
/* Its reason and owner. */
json_t *ug_signature_to_json(ug_signature signature);

/* ---- ledger.c: these give null for what is not there, and take a null ledger as empty. ---- */

ug_entry *ug_ledger_find(const ug_ledger *ledger, ug_series series);
/* The same, unless it is retired. */
const ug_entry *ug_ledger_entry(const ug_ledger *ledger, ug_series series);
ug_waiver *ug_ledger_waiver(const ug_ledger *ledger, ug_place lane, const char *id);
ug_environment *ug_ledger_environment(const ug_ledger *ledger, ug_place lane);
const char *ug_environment_value(const ug_environment *environment, const char *name);

/* These take a null entry. */
const ug_failing_pin *ug_entry_failing(const ug_entry *entry, const char *id);
/* Whether it lets that output of a pinned case be of any tier. */
bool ug_entry_excuses(const ug_entry *entry, const char *id, const char *output);
/* Whether `now` has accepted declines since `was`. */
bool ug_entry_declines_anew(const ug_entry *was, const ug_entry *now);
/* The worst tier that it allows anywhere, or UG_NO_TIER. */
int ug_entry_tier(const ug_entry *entry);

/* "2026-12-25" */
typedef struct ug_date {
    char text[16];
} ug_date;
ug_date ug_today(void);
bool ug_date_check(const char *text, const char *what, ug_error *error);

#endif

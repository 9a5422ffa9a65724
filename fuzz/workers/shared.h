/* The block of memory that the supervisor and its workers share.
 *
 * The shared state outlives any worker. After a crash or a hang it has the case that was running,
 * and all that the worker had learnt. Most of it is never touched, and so takes no memory. */
#ifndef UG_FUZZ_WORKERS_SHARED_H
#define UG_FUZZ_WORKERS_SHARED_H

#include "fuzz/case/capabilities.h"
#include "fuzz/search/guide.h"
#include "fuzz/search/kept.h"
#include "fuzz/search/quota.h"
#include "fuzz/search/sampler.h"
#include "fuzz/search/schedule.h"
#include "fuzz/search/variants.h"
#include "fuzz/trial/known.h"
#include "fuzz/trial/tally.h"
#include "oracle/gpu/choice.h"

enum { UG_MAX_JOBS = 64, UG_MAX_KNOWN = 512, UG_MAX_PENDING = 32, UG_MAX_FATAL = 16 };

typedef struct ug_search {
    uint64_t seed;
    int64_t runs; /* or 0, when `seconds` rule */
    double seconds;
    double overtime; /* seconds for which a timed run may go on, to fill its quota */
    ug_set ops;
    uint32_t dtypes; /* a mask */
    bool huge;       /* only cases past 2^31 elements */
    bool merge;      /* only the stored corpus, and all of it */
} ug_search;

static inline bool ug_search_is_timed(const ug_search *search)
{
    return !search->runs && !search->merge;
}

typedef struct ug_pending {
    ug_case c;
    ug_outcome outcome;
} ug_pending;

/* What a worker's trials are spent on. Judging is all that is not the others. */
enum { UG_ON_COMPILING, UG_ON_KERNELS, UG_ON_JUDGING, UG_USES_OF_TIME };

/* A case that was put off, and the variant at which its call was broken off. */
typedef struct ug_put_off {
    uint64_t variant; /* 0 if there is none */
    ug_case c;
} ug_put_off;

typedef struct ug_worker_slot {
    atomic_bool in_trial;    /* `current` is what it is working on */
    atomic_bool must_end;    /* and that is one of the user's examples, or has failed already */
    _Atomic double deadline; /* of the kernel call that it is in; 0 outside one */
    atomic_bool compiling;
    _Atomic uint64_t variant; /* that it is compiling; or 0 */
    ug_tuned tuned;           /* so far in `current` */
    ug_put_off put_off;       /* the last of that op in this process */
    double seconds[UG_USES_OF_TIME];
    double lent;    /* seconds in which the supervisor had it for findings */
    int generation; /* how many workers the slot has had */
    ug_case current;
    int step; /* in a model, where `current` is called */
    char layer[64];
    ug_schedule schedule;
    ug_tally tally;
    /* New failures that came while another of the same op was being shrunk. */
    int n_pending;
    ug_pending pending[UG_MAX_PENDING];
    /* Probes that failed in another way than their finding, by symptom: the search runs them next.
     */
    uint32_t has_leads;
    ug_case leads[UG_SYMPTOMS];
} ug_worker_slot;

typedef struct ug_shared {
    ug_target_spec target;
    double timeout, memory_limit; /* for one case, in seconds and bytes */

    ug_path history; /* a folder; or empty */

    /* For a Python target, whose own ops are slow to load. `only` has the names of those that are
     * wanted, each after a space; or is empty, for all. In `offers` the first worker leaves what
     * lets the others load each when it is first called. */
    char only[1 << 14], offers[32 << 20];

    ug_capabilities caps; /* once a worker is ready */
    atomic_int loading;   /* 1 + the declaration that a Python target is loading, or 0 */
    /* The declarations whose loading has ended a worker. Later workers leave them out. */
    int n_fatal;
    struct {
        int declaration;
        char why[512];
    } fatal[UG_MAX_FATAL];

    ug_search search;
    double started;
    atomic_bool stop;
    ug_set shrinking; /* the ops that the supervisor is working on */
    _Atomic int64_t runs_begun;
    ug_set ops_open; /* those of the search that are still worth fuzzing */
    ug_oracle_use judged_by;

    ug_quota quota;

    /* Only the supervisor writes findings. A worker that reads one half-written at worst reports
     * a failure that the supervisor then knows, or passes over one case. */
    atomic_int n_known;
    ug_known known[UG_MAX_KNOWN];
    _Atomic int64_t hits[UG_MAX_KNOWN];
    /* Known before the run began: what these account for is counted, and never shrunk. */
    int n_waived;
    ug_known waived[UG_MAX_KNOWN];

    /* By op and dimension: the octaves of size in which a known crash has come in this run, or is
     * being tried. */
    _Atomic uint64_t crashes_at[UG_MAX_OPS][UG_MAX_DIMS];
    /* Likewise the size past which its kernel is too slow for the time-out; or 0. */
    _Atomic int64_t slow_past[UG_MAX_OPS][UG_MAX_DIMS];

    bool sampling; /* workers send the cases that `sampler` takes */
    ug_sampler sampler;

    ug_case_store backlog; /* the examples; then the seeds and the stored corpus, cheapest first */
    int n_examples;
    bool has_corpus; /* and not only seeds */
    atomic_int backlog_taken;
    atomic_int seeds_passed[UG_MAX_OPS]; /* beyond those, where each op takes its own */
    bool redundant[UG_STORED_CASES];     /* it passed, and had no new feature */

    ug_kept_cases kept;
    ug_guide_store guides;
    ug_variants variants;
    int jobs; /* the workers that search have the first slots */
    int n_slots;
    ug_worker_slot slots[];
} ug_shared;

/* Gives the shared state and, in `*file`, the descriptor through which a worker maps it. */
ug_shared *ug_shared_create(int slots, int *file, ug_error *error);
ug_shared *ug_shared_map(int file, ug_error *error);
void ug_shared_unmap(ug_shared *shared);

/* The share of the run that has gone. */
double ug_shared_progress(const ug_shared *shared);
/* Whether all of it has, and any overtime that the quota calls for. */
bool ug_shared_is_spent(const ug_shared *shared);

/* The ports of a failure that no finding accounts for. With `count`, those that do are credited. */
ug_set ug_shared_unexplained(ug_shared *shared, const ug_case *c, const ug_graph *graph,
                             const ug_failure *failure, bool count);

#endif

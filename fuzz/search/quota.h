/* The quota: what each op and dtype is owed before a run may end. That is a few cases, and evidence
 * for each of its results; or else one failure. Left to itself, the search can spend a whole run on
 * the kernels that happened to compile first.
 *
 * Flat and atomic, so that all workers keep one in shared memory. Starts as {0}: nothing is owed.
 */
#ifndef UG_FUZZ_SEARCH_QUOTA_H
#define UG_FUZZ_SEARCH_QUOTA_H

#include "fuzz/case/case.h"
#include "fuzz/trial/outcome.h"

#include <stdatomic.h>

typedef struct ug_quota_entry {
    atomic_int cases_owed;
    atomic_int tries; /* cases that were made for the quota's sake */
    /* Results: those that need evidence; that have it for passing; and that have it for
     * the very tier that they were given, which is sought only for a while. */
    struct ug_quota_set {
        atomic_int count;
        ug_set results;
    } wanted, evidenced, told_apart;
    atomic_bool failed, claimed, led;
} ug_quota_entry;

/* An op's first case to give evidence that many tries had not. Its other dtypes will need the like.
 */
typedef struct ug_quota_lead {
    atomic_bool claimed, written;
    ug_case c;
} ug_quota_lead;

typedef struct ug_quota {
    ug_quota_entry entries[UG_MAX_OPS][UG_DTYPES];
    ug_quota_lead leads[UG_MAX_OPS];
} ug_quota;

/* `results` need evidence, and so do any others that a case turns out to have. */
void ug_quota_owe(ug_quota *quota, int op, ug_dtype dtype, int cases, ug_set results);
void ug_quota_note(ug_quota *quota, const ug_case *c, const ug_outcome *outcome);

/* The results for which more evidence is sought. */
ug_set ug_quota_lacking(const ug_quota_entry *entry);

/* Whether it has failed, or has evidence for all of its results. */
bool ug_quota_is_decided(const ug_quota_entry *entry);

/* Gives an undecided op and dtype the op's lead, in that dtype; once. */
bool ug_quota_take_lead(ug_quota *quota, int op, ug_dtype dtype, ug_case *c);

/* Of those ops, finds an op and dtype that is not decided, and that no other call has given. Every
 * op comes once before any comes again. */
bool ug_quota_claim(ug_quota *quota, ug_set ops, int *op, ug_dtype *dtype);

/* Of those ops, finds the op and dtype whose turn it is, perhaps only among the undecided. False if
 * nothing is owed, or only what a thousand tries have not given. */
bool ug_quota_next(const ug_quota *quota, ug_set ops, bool undecided, int *op, ug_dtype *dtype);

#endif

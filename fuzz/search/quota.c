/* Keeps the quota. */
#include "fuzz/search/quota.h"

#include <limits.h>

enum {
    MOST_TRIES = 1000,
    TRIES_TO_TELL_APART = 32,
    FEW_TRIES = 3,
    HEAD_START = 16 /* in tries, of an op and dtype that could not pass yet over one that could */
};

static void add(struct ug_quota_set *set, int result)
{
    if (!UG_IN(set->results, result) && ug_set_put_atomically(&set->results, result, true))
        set->count++;
}

void ug_quota_owe(ug_quota *quota, int op, ug_dtype dtype, int cases, ug_set results)
{
    quota->entries[op][dtype].cases_owed = cases;
    UG_EACH_IN (r, results)
        add(&quota->entries[op][dtype].wanted, r);
}

void ug_quota_note(ug_quota *quota, const ug_case *c, const ug_outcome *outcome)
{
    ug_quota_entry *entry = &quota->entries[c->op][c->dtype];
    if (outcome->declined)
        return;
    if (ug_outcome_failed(outcome))
        entry->failed = true;
    if (entry->cases_owed > 0)
        entry->cases_owed--;
    bool was_decided = ug_quota_is_decided(entry);
    /* Evidence first, or for a moment another worker would see a result as lacking it. */
    UG_EACH_IN (r, outcome->judged) {
        const ug_verdict *verdict = &outcome->results[r].verdict;
        if (!UG_IN(entry->told_apart.results, r) && ug_verdict_awards(verdict, UG_EAGER))
            add(&entry->evidenced, r);
        if (ug_verdict_awards(verdict, verdict->tier))
            add(&entry->told_apart, r);
        add(&entry->wanted, r);
    }
    ug_quota_lead *lead = &quota->leads[c->op];
    if (!was_decided && entry->tries > FEW_TRIES && ug_quota_is_decided(entry) &&
        !atomic_exchange(&lead->claimed, true)) {
        ug_case_copy(&lead->c, c);
        lead->written = true;
    }
}

bool ug_quota_take_lead(ug_quota *quota, int op, ug_dtype dtype, ug_case *c)
{
    ug_quota_entry *entry = &quota->entries[op][dtype];
    if (!quota->leads[op].written || ug_quota_is_decided(entry) ||
        atomic_exchange(&entry->led, true))
        return false;
    ug_case_copy(c, &quota->leads[op].c);
    c->dtype = dtype;
    return true;
}

/* A part of `wanted`. */
static const struct ug_quota_set *satisfied(const ug_quota_entry *entry)
{
    return entry->tries < TRIES_TO_TELL_APART ? &entry->told_apart : &entry->evidenced;
}

ug_set ug_quota_lacking(const ug_quota_entry *entry)
{
    return ug_set_minus(entry->wanted.results, satisfied(entry)->results);
}

bool ug_quota_is_decided(const ug_quota_entry *entry)
{
    return entry->failed || entry->evidenced.count >= entry->wanted.count;
}

bool ug_quota_claim(ug_quota *quota, ug_set ops, int *op, ug_dtype *dtype)
{
    UG_EACH_BIT (in, UG_CASE_DTYPES) {
        UG_EACH_IN (each, ops) {
            ug_quota_entry *entry = &quota->entries[each][in];
            if (!ug_quota_is_decided(entry) && !atomic_exchange(&entry->claimed, true)) {
                *op = each;
                *dtype = in;
                return true;
            }
        }
    }
    return false;
}

bool ug_quota_next(const ug_quota *quota, ug_set ops, bool undecided, int *op, ug_dtype *dtype)
{
    int best = INT_MAX;
    UG_EACH_IN (each, ops) {
        UG_EACH_BIT (in, UG_CASE_DTYPES) {
            const ug_quota_entry *entry = &quota->entries[each][in];
            bool lacks = entry->wanted.count > satisfied(entry)->count;
            int place =
                entry->tries + (entry->wanted.count > entry->evidenced.count ? 0 : HEAD_START);
            if ((lacks || entry->cases_owed > 0) && !entry->failed && entry->tries < MOST_TRIES &&
                place < best && !(undecided && ug_quota_is_decided(entry))) {
                best = place;
                *op = each;
                *dtype = in;
            }
        }
    }
    return best != INT_MAX;
}

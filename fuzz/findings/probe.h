/* Asks whether other cases show a failure too, by really running them, within a budget. */
#ifndef UG_FUZZ_FINDINGS_PROBE_H
#define UG_FUZZ_FINDINGS_PROBE_H

#include "fuzz/findings/fit.h"
#include "fuzz/findings/hints.h"
#include "fuzz/workers/pool.h"

typedef struct ug_prober {
    ug_pool *pool;
    int slot;
    ug_failure failure;
    int attempts;              /* more than one for a failure that comes and goes */
    double timeout;            /* 0 for the pool's */
    double budget;             /* in small trials; large ones, crashes and hangs count for more */
    double deadline;           /* on the clock; 0 if the run must not read one */
    double began;              /* when its inquiry did */
    double compiled;           /* seconds, in this part of that */
    double took;               /* seconds of the last probe, but for compiling; 0 without a clock */
    bool hasty, fresh, frugal; /* as in ug_attempt */
    bool broke_off;            /* the last probe was put off, which may spoil the next */
    bool broken;               /* a worker could not be had */
    ug_observations *observations; /* if not null, takes each case that says something */
    ug_tally *tally;               /* if not null, takes the tiers of those that show the failure */
    const ug_predicate *within;    /* if not null, shrinking keeps to its amounts */
    ug_error error;
} ug_prober;

typedef enum ug_answer { UG_UNKNOWN, UG_PASSES, UG_FAILS } ug_answer;

/* Settles the case and runs it, unless it is not offered or the budget is spent. The outcome is in
 * the pool's message. */
ug_answer ug_probe(ug_prober *prober, ug_case *c);
/* Not if the case does not ask for the gradient that fails. */
bool ug_probe_could_show(const ug_prober *prober, const ug_case *c, const ug_graph *graph);
bool ug_probe_may_go_on(const ug_prober *prober);
bool ug_probe_is_out_of_time(const ug_prober *prober);

/* Begins a part of an inquiry, such as shrinking. */
void ug_probe_begin(ug_prober *prober, double budget);
/* Where other ops are waiting in a timed run: the seconds for which an inquiry may take its time,
 * and each of its parts may compile. Otherwise INFINITY. */
double ug_probe_allowance(const ug_prober *prober);
/* Whether the inquiry has had them. */
bool ug_probe_is_hurried(const ug_prober *prober);

/* Makes a failing case as small and plain as it can. It may narrow the prober's failure to fewer
 * ports, or raise it from lossy to wrong. It stays out of the predicates of known findings, so that
 * a new fault does not shrink into an old one. */
void ug_shrink(ug_prober *prober, ug_case *c);
/* Then, for people: constants for what does not matter, and round numbers as literals. */
void ug_shrink_values(ug_prober *prober, ug_case *c);

/* Of a case that timed out: whether smaller ones take so long that it would only have needed more
 * time. If so, the search leaves out such sizes from now on. */
bool ug_excuse_as_slow(const ug_prober *prober, const ug_case *c);

/* With a prober that is `fresh`, finds the order in which a case fails in a new process, and makes
 * it small if that is not UG_ALONE. UG_PASSES says that it fails in none. */
ug_answer ug_find_order(ug_prober *prober, ug_case *c);

/* Changes one thing at a time about a shrunk case. Widens the prober's failure to every port that
 * shows it, and adds {"change", "passes"} to `changes` for each answer. */
void ug_learn_predicate(ug_prober *prober, const ug_case *c, ug_predicate *predicate,
                        json_t *changes);

/* Fresh cases on either side of a predicate, and how many did as it says. */
typedef struct ug_agreement {
    int inside, failed_inside, outside, passed_outside;
} ug_agreement;

/* 1 if it has no case. */
static inline double ug_agreement_inside(ug_agreement agreement)
{
    return agreement.inside ? (double)agreement.failed_inside / agreement.inside : 1;
}

/* Tests it on fresh cases, and corrects it as ug_fit_predicate() does. The prober has observations,
 * among them the shrunk case `c`. Gives the agreement of cases that played no part in that; with
 * none, if the budget ran out first. */
ug_agreement ug_refine_predicate(ug_prober *prober, const ug_case *c, ug_predicate *predicate,
                                 ug_leeway leeway);

/* Where in a finding's predicate its fault mostly shows. */
ug_hints ug_survey(ug_prober *prober, const ug_known *known, const ug_case *shrunk);

#endif

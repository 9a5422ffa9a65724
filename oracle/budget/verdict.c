/* Tries the tiers, from the tightest on: each by its bound, and where that is coarse by samples. */
#include "oracle/budget/verdict.h"

#include "oracle/graph/codes.h"

#include <math.h>

static bool has_product(const ug_graph *graph)
{
    for (int i = 0; i < graph->n_nodes; i++)
        if (graph->nodes[i].primitive == UG_DOT)
            return true;
    return false;
}

bool ug_may_be_sampled(const ug_graph *graph)
{
    return graph->outline || has_product(graph);
}

static bool has_fp8_product(const ug_problem *problem)
{
    const ug_graph *graph = problem->plan->graph;
    for (int i = 0; i < graph->n_nodes; i++)
        if (ug_is_fp8_product(graph, &graph->nodes[i]))
            return true;
    return false;
}

/* The error that `eager` has and `fused` has not: a sum of 256 terms, or a second rounding. */
static double eager_step(ug_dtype dtype)
{
    return dtype == UG_FP32 ? 256 * UG_ROUNDOFF32 : 2 * ug_dtypes[dtype].roundoff;
}

/* `resolution` is the budgets' share of the values. Where only cancellation makes that large, it
 * magnifies the next tier's errors as much. But a matrix product's worst case lies far above its
 * real error, and can hide them: its budgets must be finer than one step of the next tier. */
static ug_tier finest_tier(const ug_problem *problem, double resolution)
{
    const double tf32_product = 0x1p-9;
    if (resolution < eager_step(problem->dtype) || !has_product(problem->plan->graph))
        return UG_FUSED;
    /* A sum that is kept in 16 bits can lose all of its value. */
    return problem->dtype != UG_FP32 || resolution < tf32_product ? UG_EAGER : UG_LOSSY;
}

static double blindness(const ug_scores *s, int64_t elements)
{
    return s->size > 0 ? fmax((double)s->undecided / (double)elements, s->blind_size / s->size) : 1;
}

bool ug_bound_is_coarse(const ug_problem *problem, ug_tier tier, const ug_scores *scores,
                        int64_t elements, ug_dtype dtype)
{
    /* Samples take four doubles for each element, which only a result with no evidence is worth. */
    const int64_t many = 1 << 26;
    /* What each tier's successor usually shows as: it is far below its worst case. */
    const double step = eager_step(problem->dtype), next[UG_WRONG] = {step, 8 * step, 0x1p-5};
    double underflow = ug_dtypes[dtype].underflow; /* no budget is finer than that */
    if (underflow == 0 || !(scores->size > underflow * (double)elements) ||
        !has_product(problem->plan->graph))
        return false;
    double resolution = scores->room / scores->size;
    if (blindness(scores, elements) >= 0.5 || (tier == UG_EAGER && has_fp8_product(problem)))
        return true;
    return resolution >= next[tier] &&
           (elements <= many || finest_tier(problem, resolution) > UG_EAGER);
}

/* A sum that is kept in 16 bits can stall, which no noise models: only its bound tells that from a
 * wrong result. Samples do only where products have blinded the bound of `eager`. */
static bool may_have_stalled(const ug_problem *problem, bool blind_in_eager)
{
    return problem->dtype != UG_FP32 && !blind_in_eager;
}

/* Gives whether they pass. */
static bool take_samples(const ug_problem *problem, ug_tier tier, const ug_sampled *sampled,
                         ug_verdict *verdict)
{
    const ug_spread_standing *s = &sampled->standing;
    verdict->sampled = true;
    verdict->scores[tier] =
        fmax(verdict->scores[tier], fmax(s->element, s->samples ? fmax(s->bulk, s->slope) : 0));
    if (s->state != UG_SPREAD_PASSED) {
        verdict->non_finite = isinf(s->element) != 0;
        if (tier == UG_EAGER && !s->outside) {
            verdict->scale = s->slope > 1 ? s->scale : 0;
            verdict->bulk = s->bulk;
        }
        return false;
    }
    /* A scale that is off would show, even where no one element would. */
    double undecided = (double)s->undecided / (double)verdict->elements;
    double blind = fmax(undecided, s->blind < 0.5 ? s->blind : s->resolution);
    verdict->blind = fmin(verdict->blind, blind);
    verdict->undecided = UG_MIN(verdict->undecided, s->undecided);
    verdict->finest = UG_MIN(verdict->finest, finest_tier(problem, sampled->fineness));
    return true;
}

/* Takes out of `passed` those of `coarse` that their samples fail. */
static bool consult_samples(ug_scorer *scorer, const ug_problem *problem, ug_tier tier,
                            const ug_tensor *got, ug_set coarse, ug_set *passed,
                            ug_verdict *verdicts, ug_error *error)
{
    ug_sampled sampled[ug_graph_ports(problem->plan->graph)];
    if (!ug_sample_results(scorer->shaker, problem, tier, got, coarse, sampled, error))
        return false;
    UG_EACH_IN (r, coarse)
        if (sampled[r].decides)
            ug_set_put(passed, r, take_samples(problem, tier, &sampled[r], &verdicts[r]));
    return true;
}

static void take_scores(const ug_problem *problem, ug_tier tier, const ug_scores *s,
                        ug_verdict *verdict)
{
    verdict->scores[tier] = s->worst;
    verdict->non_finite = s->non_finite > 0;
    verdict->blind = blindness(s, verdict->elements);
    verdict->finest = finest_tier(problem, s->size > 0 ? s->room / s->size : 1);
    verdict->undecided = s->undecided;
    if (!(s->worst <= 1))
        verdict->sampled = false;
}

bool ug_award(ug_scorer *scorer, const ug_problem *problem, const ug_tensor *got, ug_set results,
              ug_verdict *verdicts, ug_error *error)
{
    UG_EACH_IN (r, results)
        verdicts[r] = (ug_verdict){.tier = UG_WRONG, .elements = ug_tensor_elements(&got[r])};
    ug_set strays = UG_NONE, blind_in_eager = UG_NONE;
    for (ug_tier tier = UG_FUSED; tier < UG_WRONG && UG_ANY_IN(results); tier++) {
        ug_scores scores[ug_graph_ports(problem->plan->graph)];
        ug_set passed = UG_NONE, coarse = UG_NONE;
        if (!scorer->score(scorer, tier, results, scores, error))
            return false;
        UG_EACH_IN (r, results) {
            take_scores(problem, tier, &scores[r], &verdicts[r]);
            if (!(scores[r].worst <= 1))
                continue;
            ug_set_put(&passed, r, true);
            if (tier == UG_EAGER)
                ug_set_put(&blind_in_eager, r, verdicts[r].blind >= 0.5);
            if (ug_bound_is_coarse(problem, tier, &scores[r], verdicts[r].elements, got[r].dtype) &&
                !(tier == UG_LOSSY && may_have_stalled(problem, UG_IN(blind_in_eager, r))))
                ug_set_put(&coarse, r, true);
        }
        if (UG_ANY_IN(coarse) &&
            !consult_samples(scorer, problem, tier, got, coarse, &passed, verdicts, error))
            return false;
        UG_EACH_IN (r, results) {
            bool fails = !UG_IN(passed, r);
            ug_set_put(&strays, r, fails && (scores[r].non_finite || UG_IN(strays, r)));
            ug_set_put(&results, r, fails);
            verdicts[r].tier = fails ? UG_WRONG : tier;
        }
        if (tier < UG_LOSSY && UG_ANY_IN(strays) &&
            !scorer->excuse(scorer, tier + 1, strays, error))
            return false;
    }
    return true;
}

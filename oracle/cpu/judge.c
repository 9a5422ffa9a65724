/* Compares results with their budgets, a tile at a time. */
#include "oracle/cpu/judge.h"

#include "oracle/budget/code_score.h"
#include "oracle/cpu/shaker.h"

#include <math.h>
#include <stdlib.h>

typedef struct tally {
    ug_view got;
    uint8_t *excused; /* null unless the result had a stray inf or NaN */
    ug_scores scores[UG_MAX_PARTS];
} tally;

typedef struct judging {
    ug_scorer scorer;
    ug_oracle *oracle;
    const ug_problem *problem;
    const ug_set *asked; /* of the current evaluation, which may emit others too */
    tally *results;
} judging;

static void score_tile(void *context, int result, const ug_tile *tile, ug_planes exact)
{
    judging *j = context;
    if (!UG_IN(*j->asked, result))
        return;
    const ug_dtype_info *dtype = &ug_dtypes[j->results[result].got.dtype];
    const uint8_t *excused = j->results[result].excused;
    ug_scores *scores = &j->results[result].scores[tile->part];
    _Alignas(64) double got[UG_TILE + UG_LANES];
    int64_t offsets[UG_TILE];
    j->oracle->steps->read(got, &j->results[result].got, 0, tile);
    if (dtype->underflow == 0) {
        for (int i = 0; i < tile->count; i++)
            ug_scores_add_code(scores, got[i], exact.value[i], exact.error[i],
                               j->results[result].got.dtype);
        return;
    }
    if (excused)
        ug_tile_offsets(tile, &j->results[result].got.strides, offsets);
    for (int64_t i = 0; i < tile->count;) {
        ug_planes rest = {exact.value + i, exact.error + i};
        i += j->oracle->steps->score(scores, got + i, rest, tile->count - i, dtype);
        for (int64_t end = UG_MIN(i + UG_LANES, tile->count); i < end; i++)
            ug_scores_add(scores, got[i], exact.value[i], exact.error[i],
                          excused && excused[offsets[i]], dtype);
    }
}

static bool score(ug_scorer *scorer, ug_tier tier, ug_set results, ug_scores *scores,
                  ug_error *error)
{
    judging *j = (judging *)scorer;
    UG_EACH_IN (r, results)
        for (int part = 0; part < UG_MAX_PARTS; part++)
            j->results[r].scores[part] = (ug_scores){0};
    j->asked = &results;
    ug_request request = {UG_BUDGETS, tier, ug_result_bits(j->problem->plan->graph, results),
                          score_tile, j};
    if (!ug_evaluate(j->oracle, j->problem, &request, error))
        return false;
    UG_EACH_IN (r, results) {
        ug_scores all = {0};
        for (int part = 0; part < UG_MAX_PARTS; part++) {
            const ug_scores *more = &j->results[r].scores[part];
            all.worst = UG_MAX(all.worst, more->worst);
            all.size += more->size;
            all.blind_size += more->blind_size;
            all.room += more->room;
            all.undecided += more->undecided;
            all.non_finite += more->non_finite;
        }
        scores[r] = all;
    }
    return true;
}

static void excuse_tile(void *context, int result, const ug_tile *tile, ug_planes exact)
{
    const judging *j = context;
    if (!UG_IN(*j->asked, result))
        return;
    int64_t offsets[UG_TILE];
    ug_tile_offsets(tile, &j->results[result].got.strides, offsets);
    for (int i = 0; i < tile->count; i++)
        j->results[result].excused[offsets[i]] = isinf(exact.error[i]) != 0;
}

static bool excuse(ug_scorer *scorer, ug_tier tier, ug_set results, ug_error *error)
{
    judging *j = (judging *)scorer;
    const ug_graph *graph = j->problem->plan->graph;
    size_t bytes = 0, offsets[ug_graph_ports(graph)];
    UG_EACH_IN (r, results) {
        offsets[r] = bytes;
        bytes += (size_t)ug_dims_elements(graph->results[r].dims, j->problem->sizes);
    }
    if (!ug_buffer_reserve(&j->oracle->excuses, bytes))
        return ug_fail_memory(error);
    UG_EACH_IN (r, results)
        j->results[r].excused = (uint8_t *)j->oracle->excuses.data + offsets[r];
    j->asked = &results;
    ug_request request = {UG_OVERFLOWS, tier, ug_result_bits(j->problem->plan->graph, results),
                          excuse_tile, j};
    return ug_evaluate(j->oracle, j->problem, &request, error);
}

bool ug_judge(ug_oracle *oracle, const ug_problem *problem, const ug_tensor *got, ug_set results,
              ug_verdict *verdicts, ug_error *error)
{
    tally tallies[ug_graph_ports(problem->plan->graph)];
    ug_host_shaker host = ug_shaker_on_host(oracle);
    judging j = {{score, excuse, &host.shaker}, oracle, problem, NULL, tallies};
    UG_EACH_IN (r, results) {
        ug_view_of_port(&j.results[r].got, &problem->plan->graph->results[r], &got[r]);
        j.results[r].excused = NULL;
    }
    return ug_award(&j.scorer, problem, got, results, verdicts, error);
}

/* `scores` are those that the exact result would get. */
static bool expect(ug_oracle *oracle, const ug_problem *problem, int result, ug_dtype dtype,
                   ug_tier tier, ug_expectation *expectation, ug_scores *scores, ug_error *error)
{
    ug_dims dims = problem->plan->graph->results[result].dims;
    int64_t count = (int64_t)ug_dims_elements(dims, problem->sizes);
    double *memory = calloc(3 * count, sizeof *memory);
    if (!memory)
        return ug_fail_memory(error);
    ug_expectation e = {count, memory, memory + count, memory + 2 * count};
    if ((tier != UG_FUSED && !ug_evaluate_whole(oracle, problem, UG_OVERFLOWS, tier, result,
                                                e.exact, e.excused, error)) ||
        !ug_evaluate_whole(oracle, problem, UG_BUDGETS, tier, result, e.exact, e.allowed, error)) {
        free(memory);
        return false;
    }
    for (int64_t i = 0; i < count; i++) {
        if (ug_dtypes[dtype].underflow == 0) { /* they saturate, so no overflow excuses one */
            e.allowed[i] = ug_code_budget(e.exact[i], e.allowed[i], dtype);
            e.excused[i] = 0;
            continue;
        }
        ug_scores_add(scores, e.exact[i], e.exact[i], e.allowed[i], false, &ug_dtypes[dtype]);
        e.allowed[i] = ug_element_budget(e.exact[i], e.allowed[i], &ug_dtypes[dtype]);
        e.excused[i] = isinf(e.excused[i]) != 0;
    }
    *expectation = e;
    return true;
}

bool ug_expect_by_bound(ug_oracle *oracle, const ug_problem *problem, int result, ug_dtype dtype,
                        ug_tier tier, ug_expectation *expectation, ug_error *error)
{
    return expect(oracle, problem, result, dtype, tier, expectation, &(ug_scores){0}, error);
}

bool ug_expect_as_whole(ug_oracle *oracle, const ug_problem *problem, int result, ug_dtype dtype,
                        ug_tier tier, ug_expectation *expectation, ug_whole_budgets *whole,
                        ug_error *error)
{
    *whole = (ug_whole_budgets){0};
    ug_scores scores = {0};
    ug_host_shaker host = ug_shaker_on_host(oracle);
    if (!expect(oracle, problem, result, dtype, tier, expectation, &scores, error))
        return false;
    if (!ug_bound_is_coarse(problem, tier, &scores, expectation->count, dtype) ||
        ug_sample_expectation(&host.shaker, problem, tier, result, dtype, expectation, whole,
                              error))
        return true;
    ug_expectation_free(expectation);
    return false;
}

bool ug_expect(ug_oracle *oracle, const ug_problem *problem, int result, ug_dtype dtype,
               ug_tier tier, ug_expectation *expectation, ug_error *error)
{
    ug_whole_budgets whole;
    return ug_expect_as_whole(oracle, problem, result, dtype, tier, expectation, &whole, error);
}

void ug_expectation_free(ug_expectation *expectation)
{
    free(expectation->exact);
    *expectation = (ug_expectation){0};
}

/* Everything here is measured against the `eager` budget, which is where passing ends. */
#include "fuzz/trial/evidence.h"

#include "fuzz/trial/footprint.h"
#include "fuzz/trial/reference.h"

#include <math.h>

enum { WORST = 5, MAP_ROWS = 16, MAP_COLUMNS = 64 };

typedef struct survey {
    const ug_tensor *got;
    ug_dtype dtype; /* that it was stored in */
    ug_expectation expected;
    int64_t failing, worst[WORST];
    double scores[WORST];
    int64_t first[UG_MAX_RANK], last[UG_MAX_RANK]; /* the box around the failing elements */
    int rows, columns;
    double map[MAP_ROWS][MAP_COLUMNS]; /* the worst score in each block */
} survey;

static int choose_result(const ug_outcome *outcome, const ug_failure *failure)
{
    ug_set shown = ug_set_and(ug_outcome_shows(outcome, failure), outcome->judged);
    if (failure->symptom >= UG_UNWRITTEN && UG_ANY_IN(shown))
        return UG_FIRST(shown);
    int chosen = -1;
    double nearest = -1;
    UG_EACH_IN (r, outcome->judged) {
        const ug_verdict *verdict = &outcome->results[r].verdict;
        double rank =
            verdict->tier + (verdict->tier < UG_WRONG ? verdict->scores[verdict->tier] : 0);
        if (rank > nearest) {
            nearest = rank;
            chosen = r;
        }
    }
    return chosen;
}

static void rank_element(survey *s, int64_t position, double score)
{
    int place = WORST;
    for (; place > 0 && score > s->scores[place - 1]; place--) {
        if (place < WORST) {
            s->scores[place] = s->scores[place - 1];
            s->worst[place] = s->worst[place - 1];
        }
    }
    if (place < WORST) {
        s->scores[place] = score;
        s->worst[place] = position;
    }
}

static void take_survey(survey *s)
{
    const ug_expectation *e = &s->expected;
    int64_t width = ug_tensor_width(s->got), height = e->count / width;
    s->rows = (int)UG_MIN(height, MAP_ROWS);
    s->columns = (int)UG_MIN(width, MAP_COLUMNS);
    for (int i = 0; i < WORST; i++)
        s->scores[i] = -1;
    for (int64_t i = 0; i < e->count; i++) {
        double got = ug_dtype_get(s->got->data, s->got->dtype, i);
        double score = ug_score_at(e, i, got, s->dtype);
        double *block = &s->map[i / width * s->rows / height][i % width * s->columns / width];
        *block = fmax(*block, score);
        rank_element(s, i, score);
        if (score <= 1)
            continue;
        int64_t index[UG_MAX_RANK];
        ug_tensor_unravel(s->got, i, index);
        for (int axis = 0; axis < s->got->rank; axis++) {
            s->first[axis] = s->failing ? UG_MIN(s->first[axis], index[axis]) : index[axis];
            s->last[axis] = UG_MAX(s->last[axis], index[axis]);
        }
        s->failing++;
    }
}

static json_t *worst_to_json(const survey *s, const double *simulated)
{
    const double nothing = 0x1p-190; /* a code's budget is below this, only so as to divide by */
    json_t *list = json_array();
    for (int i = 0; i < WORST && s->scores[i] >= 0; i++) {
        int64_t at = s->worst[i], index[UG_MAX_RANK];
        ug_tensor_unravel(s->got, at, index);
        json_array_append_new(
            list, json_pack("{so so so so so so}", "index", ug_json_integers(index, s->got->rank),
                            "got", ug_json_number(ug_dtype_get(s->got->data, s->got->dtype, at)),
                            "exact", ug_json_number(s->expected.exact[at]), "allowed",
                            ug_json_figure(
                                s->expected.allowed[at] < nothing ? 0 : s->expected.allowed[at]),
                            "score", ug_json_figure(s->scores[i]), "eager",
                            ug_json_number(ug_dtype_round(simulated[at], s->dtype))));
    }
    return list;
}

static json_t *survey_to_json(const survey *s, const ug_graph *graph, const ug_port *port,
                              const double *simulated)
{
    json_t *axes = json_array(), *map = json_array();
    for (int axis = 0; axis < s->got->rank; axis++) {
        char name[UG_NAME_SIZE];
        UG_FORMAT(name, "axis %d", axis);
        bool named = !port->open && !port->fixed[axis];
        json_t *json =
            json_pack("{ss sI}", "name", named ? graph->dims[port->axes[axis]].name : name, "size",
                      (json_int_t)s->got->shape[axis]);
        if (s->failing)
            json_object_update_new(json, json_pack("{sI sI}", "first", (json_int_t)s->first[axis],
                                                   "last", (json_int_t)s->last[axis]));
        json_array_append_new(axes, json);
    }
    for (int row = 0; row < s->rows; row++) {
        json_t *line = json_array();
        for (int column = 0; column < s->columns; column++)
            json_array_append_new(line, ug_json_figure(s->map[row][column]));
        json_array_append_new(map, line);
    }
    return json_pack("{ss ss sI sI so so so}", "tensor", port->name, "dtype",
                     ug_dtypes[s->dtype].name, "elements", (json_int_t)s->expected.count, "failing",
                     (json_int_t)s->failing, "axes", axes, "worst", worst_to_json(s, simulated),
                     "map", map);
}

static json_t *gather_from_reference(const ug_graph *graph, int result, ug_dtype dtype)
{
    ug_examination examination;
    ug_tensor got;
    survey s = {.got = &got, .dtype = dtype};
    if (!ug_reference_examine(result, dtype, true, &examination, &got, &s.expected))
        return NULL;
    take_survey(&s);
    json_t *json = survey_to_json(&s, graph, &graph->results[result], examination.shipped);
    if (examination.choices)
        json_object_set_new(json, "choices", json_loads(examination.choices, 0, NULL));
    return json;
}

json_t *ug_gather_evidence(ug_oracle *oracle, const ug_problem *problem, const ug_tensor *got,
                           const ug_outcome *outcome, const ug_failure *failure)
{
    int result = choose_result(outcome, failure);
    if (result < 0)
        return NULL;
    const ug_graph *graph = problem->plan->graph;
    if (graph->outline)
        return gather_from_reference(graph, result, outcome->results[result].dtype);
    survey s = {.got = &got[result], .dtype = got[result].dtype};
    ug_error ignored; /* a finding stands without its evidence */
    if (!ug_expect(oracle, problem, result, s.got->dtype, UG_EAGER, &s.expected, &ignored))
        return NULL;
    take_survey(&s);

    double *simulated = s.expected.excused; /* which has served its purpose */
    json_t *json = ug_evaluate_whole(oracle, problem, UG_SIMULATED, UG_EAGER, result, simulated,
                                     NULL, &ignored)
                       ? survey_to_json(&s, graph, &graph->results[result], simulated)
                       : NULL;
    ug_expectation_free(&s.expected);
    return json;
}

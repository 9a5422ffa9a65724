/* The exact run is the same for every dtype, and the right runs for both variants. */
#include "ci/converge/native/baseline.h"

#include <stdlib.h>

static void forget_runs(ug_baseline *b)
{
    ug_course_free(&b->course);
    ug_network_free(b->exact);
    ug_network_free(b->rounded);
    for (int i = 0; i < UG_ARITHMETICS; i++) {
        ug_training_log_free(&b->records[i]);
        free(b->gradients[i].data);
    }
    *b = (ug_baseline){0};
}

static ug_network *network_for(const ug_baseline *b, ug_arithmetic arithmetic)
{
    return arithmetic == UG_AS_EXACT ? b->exact : b->rounded;
}

static bool train(ug_baseline *b, ug_arithmetic arithmetic, ug_error *error)
{
    ug_training training = {
        .course = &b->course, .network = network_for(b, arithmetic), .arithmetic = arithmetic};
    return ug_train(&training, &b->records[arithmetic], error);
}

bool ug_baseline_prepare(ug_baseline *b, ug_backend *backend, const ug_blueprint *blueprint,
                         uint64_t seed, ug_dtype dtype, ug_error *error)
{
    ug_blueprint plain = {blueprint->model, blueprint->sizes, UG_WITH_LOGITS, NULL};
    const ug_blueprint *held = &b->course.blueprint;
    bool ok = true;
    if (held->model != plain.model || held->sizes.seq != plain.sizes.seq ||
        b->course.seed != seed) {
        forget_runs(b);
        b->course = (ug_course){.blueprint = plain, .seed = seed};
        ok = (b->exact = ug_transformer_make(&plain, backend, UG_FP64, error)) &&
             train(b, UG_AS_EXACT, error);
    }
    if (ok && !(b->rounded && b->rounded->dtype == dtype)) {
        ug_network_free(b->rounded);
        ok = (b->rounded = ug_transformer_make(&plain, backend, dtype, error)) &&
             /* For probes, whose inputs are the candidate's. */
             ug_feed_tables(b->exact, &plain, dtype, error);
        for (int i = 0; ok && i < UG_RIGHT_RUNS; i++)
            ok = train(b, i, error);
    }
    if (!ok)
        forget_runs(b);
    return ok;
}

bool ug_baseline_probe(ug_baseline *b, const ug_network *candidate, int step, ug_error *error)
{
    for (int i = 0; i < UG_ARITHMETICS; i++) {
        ug_network *n = network_for(b, i);
        if (!ug_load_weights(n, &candidate->all_weights, error) ||
            !ug_feed_step(n, &b->course, step, candidate->dtype, error) ||
            !ug_network_run(n, UG_FORWARD | UG_BACKWARD, i, NULL, NULL, error) ||
            !ug_fetch(n->backend, &n->all_gradients, &b->gradients[i], error))
            return false;
    }
    return true;
}

/* The whole tensor if `weight` is null. */
static ug_tensor part_of(ug_tensor all, const ug_weight *weight)
{
    ug_tensor part = weight ? weight->wire->tensor : all;
    part.dtype = all.dtype;
    part.data = (char *)all.data + (weight ? weight->offset : 0) * ug_dtypes[all.dtype].bytes;
    return part;
}

static ug_comparison compare(const ug_tensor *runs, const ug_tensor *candidate,
                             const ug_weight *weight)
{
    ug_comparison c = {.exact = part_of(runs[UG_AS_EXACT], weight),
                       .candidate = part_of(*candidate, weight)};
    for (int i = 0; i < UG_RIGHT_RUNS; i++)
        c.right[i] = part_of(runs[i], weight);
    return c;
}

ug_comparison ug_baseline_gradient(const ug_baseline *b, const ug_weight *weight,
                                   const ug_tensor *candidate)
{
    return compare(b->gradients, candidate, weight);
}

static ug_tensor figure_of(ug_training_log *record, ug_figure figure)
{
    ug_tensor losses = {record->losses, UG_FP64, 1, {UG_STEPS}, {1}};
    return figure == UG_LOSSES    ? losses
           : figure == UG_WEIGHTS ? record->weights
                                  : record->log_probabilities;
}

void ug_baseline_compare(ug_baseline *b, ug_training_log *candidate, ug_assessment *a)
{
    const ug_tensor initial = {.data = b->course.initial_weights, .dtype = UG_FP32};
    for (int figure = 0; figure < UG_FIGURES; figure++) {
        ug_tensor runs[UG_ARITHMETICS], own = figure_of(candidate, figure);
        for (int i = 0; i < UG_ARITHMETICS; i++)
            runs[i] = figure_of(&b->records[i], figure);
        for (int i = 0; i < (figure == UG_WEIGHTS ? b->exact->n_weights : 1); i++) {
            const ug_weight *weight = figure == UG_WEIGHTS ? &b->exact->weights[i] : NULL;
            ug_comparison values = compare(runs, &own, weight);
            values.untrained =
                weight ? part_of(initial, weight) : b->records[UG_AS_EXACT].untrained;
            ug_band_add_figure(ug_assessment_band(a), figure, weight ? weight->name : NULL,
                               &values);
        }
    }
}

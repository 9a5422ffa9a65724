/* The training loop. */
#include "ci/converge/native/training.h"

#include "ci/converge/native/pieces.h"
#include "ci/converge/verdict/ranking.h"

#include <math.h>
#include <stdlib.h>

/* Without one, fp16 gradients underflow. */
static double loss_scale(ug_dtype dtype)
{
    return dtype == UG_FP16 ? 256 : 1;
}

static bool put_number(ug_backend *backend, const ug_tensor *to, double value, ug_error *error)
{
    double stored;
    ug_dtype_narrow(&stored, &value, to->dtype, 1);
    return backend->put(backend, to->data, &stored, ug_tensor_bytes(to), error);
}

bool ug_fetch(ug_backend *backend, const ug_tensor *from, ug_tensor *to, ug_error *error)
{
    void *memory = realloc(to->data, ug_tensor_bytes(from));
    if (!memory)
        return ug_fail_memory(error);
    *to = *from;
    to->data = memory;
    return backend->get(backend, memory, from->data, ug_tensor_bytes(from), error);
}

/* Of two (1, elements) tensors. */
static bool convert(ug_backend *backend, const ug_tensor *to, const ug_tensor *from,
                    ug_error *error)
{
    ug_tensor tensors[UG_FEW_TENSORS] = {*from};
    int64_t sizes[UG_MAX_DIMS] = {1, from->shape[1]};
    ug_problem problem = {ug_piece_plan("scale", NULL, error), sizes, UG_FP32, tensors,
                          .repeats = 1};
    bool wide = from->dtype == UG_FP64 || to->dtype == UG_FP64;
    return problem.plan &&
           backend->compute(backend, &problem, wide ? UG_AS_EXACT : UG_AS_FUSED, 1, to, error);
}

bool ug_load_weights(ug_network *n, const ug_tensor *from, ug_error *error)
{
    return convert(n->backend, &n->all_weights, from, error);
}

static float *choices_at(const ug_network *n, const ug_course *course, int step)
{
    return course->choices + step * ug_tensor_elements(&n->choices->tensor);
}

bool ug_feed_step(ug_network *n, const ug_course *course, int step, ug_dtype dtype, ug_error *error)
{
    return ug_feed_batch(n, &course->blueprint.sizes, course->seed, step, error) &&
           put_number(n->backend, &n->loss->gradient, loss_scale(dtype), error) &&
           (!n->choices ||
            n->backend->put(n->backend, n->choices->tensor.data, choices_at(n, course, step),
                            ug_tensor_bytes(&n->choices->tensor), error));
}

/* The optimiser's state is float32, but in the exact run. */
typedef struct optimiser {
    ug_network *network;
    char *memory;
    ug_tensor state[2][3]; /* the weights and their two moments: before a step, and after it */
    ug_tensor scalars[4];  /* the two corrections, the rate and eps */
    int now;
} optimiser;

static bool begin_optimiser(optimiser *o, ug_network *n, const ug_course *course, ug_error *error)
{
    ug_backend *backend = n->backend;
    ug_tensor form = n->all_weights;
    form.dtype = n->dtype == UG_FP64 ? UG_FP64 : UG_FP32;
    size_t bytes = UG_ROUND_UP(ug_tensor_bytes(&form), (size_t)UG_ALIGNMENT);
    *o = (optimiser){n, backend->allocate(backend, 6 * bytes + (size_t)4 * UG_ALIGNMENT), .now = 0};
    ug_auto_free char *start = ug_allocate(3 * bytes, error);
    bool ok = (o->memory && start) || ug_fail_memory(error);
    for (int i = 0; ok && i < 6; i++) {
        form.data = o->memory + i * bytes;
        o->state[i / 3][i % 3] = form;
    }
    for (size_t i = 0; ok && i < 4; i++)
        o->scalars[i] =
            (ug_tensor){.data = o->memory + 6 * bytes + i * UG_ALIGNMENT, .dtype = form.dtype};
    if (ok)
        ug_dtype_store(start, course->initial_weights, form.dtype, n->elements);
    /* A step then changes a layer's outputs by as much whatever its width. Eps is about the size
     * of a weight's gradient: with less, one that is all rounding error moves its weight as far as
     * any other does, and right runs end as far apart as the unluckiest element makes them. */
    const ug_model_sizes *sizes = &course->blueprint.sizes;
    double rate = 0.1 / sizes->width,
           eps = 1 / sqrt((double)sizes->width * sizes->batch * sizes->seq);
    return ok && backend->put(backend, o->memory, start, 3 * bytes, error) &&
           put_number(backend, &o->scalars[2], rate, error) &&
           put_number(backend, &o->scalars[3], eps, error);
}

static ug_tensor flatten(ug_tensor row)
{
    return (ug_tensor){row.data, row.dtype, 1, {row.shape[1]}, {1}};
}

static bool update(optimiser *o, int step, ug_error *error)
{
    ug_network *n = o->network;
    const ug_tensor *before = o->state[o->now], *after = o->state[!o->now];
    ug_tensor tensors[UG_FEW_TENSORS] = {flatten(before[0]), flatten(n->all_gradients),
                                         flatten(before[1]), flatten(before[2]),
                                         o->scalars[0],      o->scalars[1],
                                         o->scalars[2],      o->scalars[3]};
    ug_tensor results[] = {flatten(after[0]), flatten(after[1]), flatten(after[2])};
    int64_t sizes[UG_MAX_DIMS] = {n->elements};
    double scale = loss_scale(n->dtype);
    ug_problem problem = {ug_piece_plan("adamw", &scale, error), sizes, UG_FP32, tensors,
                          .repeats = 1};
    o->now = !o->now;
    return problem.plan &&
           put_number(n->backend, &o->scalars[0], 1 / (1 - pow(UG_BETA1, step + 1)), error) &&
           put_number(n->backend, &o->scalars[1], 1 / (1 - pow(UG_BETA2, step + 1)), error) &&
           n->backend->compute(n->backend, &problem,
                               n->dtype == UG_FP64 ? UG_AS_EXACT : UG_AS_FUSED, 7, results, error);
}

static bool run_step(const ug_training *t, const optimiser *o, int step, ug_phase last,
                     ug_error *error)
{
    ug_network *n = t->network;
    bool routes = t->arithmetic == UG_AS_EXACT && n->choices;
    if (t->before_step)
        t->before_step(t->context, step);
    return ug_load_weights(n, &o->state[o->now][0], error) &&
           ug_feed_step(n, t->course, step, n->dtype, error) &&
           ug_network_run(n, UG_FORWARD | last | (routes ? UG_ROUTING : 0), t->arithmetic,
                          t->substitute, t->substitute_context, error) &&
           (!routes ||
            n->backend->get(n->backend, choices_at(n, t->course, step), n->choices->tensor.data,
                            ug_tensor_bytes(&n->choices->tensor), error));
}

static bool record_prediction(const ug_training *t, ug_training_log *record, ug_error *error)
{
    ug_tensor *all = &record->log_probabilities;
    if (!ug_fetch(t->network->backend, &t->network->log_probabilities->tensor, all, error))
        return false;
    ug_keep_classes(all, t->course->top_classes, t->arithmetic == UG_AS_EXACT);
    if (t->arithmetic == UG_AS_EXACT)
        ug_keep_classes(&record->untrained, t->course->top_classes, false);
    return true;
}

static bool begin_course(ug_course *course, const ug_network *n, ug_error *error)
{
    int64_t choices = n->choices ? ug_tensor_elements(&n->choices->tensor) : 1;
    ug_course_free(course);
    course->initial_weights = calloc(n->elements, sizeof *course->initial_weights);
    course->choices = calloc((UG_STEPS + 1) * choices, sizeof *course->choices);
    course->top_classes =
        calloc(UG_TOP_K * n->tokens->tensor.shape[0], sizeof *course->top_classes);
    if (!course->initial_weights || !course->choices || !course->top_classes)
        return ug_fail_memory(error);
    ug_initial_weights(n, course->blueprint.model, course->seed, course->initial_weights);
    return true;
}

bool ug_train(const ug_training *t, ug_training_log *record, ug_error *error)
{
    ug_network *n = t->network;
    ug_backend *backend = n->backend;
    const ug_tensor *loss = &n->loss->tensor;
    optimiser o = {0};
    bool ok = (t->arithmetic != UG_AS_EXACT || begin_course(t->course, n, error)) &&
              ug_feed_tables(n, &t->course->blueprint, n->dtype, error) &&
              begin_optimiser(&o, n, t->course, error);
    if (ok && record && t->arithmetic == UG_AS_EXACT)
        ok = run_step(t, &o, UG_STEPS, UG_PREDICTION, error) &&
             ug_fetch(backend, &n->log_probabilities->tensor, &record->untrained, error);
    for (int step = 0; ok && step < UG_STEPS; step++) {
        double stored = 0;
        ok = run_step(t, &o, step, UG_BACKWARD, error) &&
             backend->get(backend, &stored, loss->data, ug_tensor_bytes(loss), error) &&
             (!t->after_step || t->after_step(t->context, step, error)) && update(&o, step, error);
        if (record)
            ug_dtype_load(&record->losses[step], &stored, loss->dtype, 1);
    }
    if (ok && record)
        ok = run_step(t, &o, UG_STEPS, UG_PREDICTION, error) &&
             record_prediction(t, record, error) &&
             ug_fetch(backend, &o.state[o.now][0], &record->weights, error);
    if (o.memory)
        backend->release(backend, o.memory);
    return ok;
}

void ug_training_log_free(ug_training_log *record)
{
    free(record->log_probabilities.data);
    free(record->weights.data);
    free(record->untrained.data);
    *record = (ug_training_log){0};
}

void ug_course_free(ug_course *course)
{
    free(course->initial_weights);
    free(course->choices);
    free(course->top_classes);
    *course = (ug_course){course->blueprint, course->seed, NULL, NULL, NULL};
}

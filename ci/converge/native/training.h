/* One run of training: UG_STEPS steps of AdamW on master weights, and then a prediction. */
#ifndef UG_CI_CONVERGE_NATIVE_TRAINING_H
#define UG_CI_CONVERGE_NATIVE_TRAINING_H

#include "ci/converge/native/data.h"

/* What all runs of a model and seed share. */
typedef struct ug_course {
    ug_blueprint blueprint;
    uint64_t seed;
    float *initial_weights;
    /* The experts that the exact run chose, for each batch. Every other run is held to them: one
     * tie that falls the other way would otherwise look like a bug. */
    float *choices;
    int32_t *top_classes; /* of the exact run's prediction */
} ug_course;

/* On the host. Starts as {0}. */
typedef struct ug_training_log {
    double losses[UG_STEPS];
    ug_tensor log_probabilities, weights;
    ug_tensor untrained; /* only of the exact run: those log-probabilities at the first weights */
} ug_training_log;

typedef struct ug_training {
    ug_course *course;
    ug_network *network;
    ug_arithmetic arithmetic;  /* the exact run comes first, and fills in the course */
    ug_substitute *substitute; /* may be null */
    void *substitute_context;
    /* Both may be null. The second comes once a step's gradients are there, and the first also
     * before the prediction, as step UG_STEPS. */
    void (*before_step)(void *context, int step);
    bool (*after_step)(void *context, int step, ug_error *error);
    void *context;
} ug_training;

/* `record` may be null. */
bool ug_train(const ug_training *training, ug_training_log *record, ug_error *error);
void ug_training_log_free(ug_training_log *record);
void ug_course_free(ug_course *course);

/* ---- The parts of a step ---- */

/* Gives the network the weights in `from`, as its own dtype holds them. */
bool ug_load_weights(ug_network *n, const ug_tensor *from, ug_error *error);
/* The batch of that step, its routing, and the gradient that arrives at the loss in a run of that
 * dtype. */
bool ug_feed_step(ug_network *n, const ug_course *course, int step, ug_dtype dtype,
                  ug_error *error);
/* A contiguous tensor of the back end's, into memory that `to` keeps and the caller frees. */
bool ug_fetch(ug_backend *backend, const ug_tensor *from, ug_tensor *to, ug_error *error);

#endif

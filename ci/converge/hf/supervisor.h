/* A model supervisor: the process that has one model trained in each dtype and variant, and judges
 * it. It must not start the GPU's oracle: the candidates that it then forks would have no CUDA. */
#ifndef UG_CI_CONVERGE_HF_SUPERVISOR_H
#define UG_CI_CONVERGE_HF_SUPERVISOR_H

#include "ci/converge/hf/runs.h"

/* Of all models together. */
int ug_hf_count_runs(const ug_hf_job *job);

/* The callbacks of ug_server_work, for a ug_hf_job. Between them they send what was assessed of
 * each of a model's subjects, in order. */
void ug_hf_supervise(int socket, const void *shared, int model);
void ug_hf_give_up(const void *job, int model, int sent, const ug_error *how);

#endif

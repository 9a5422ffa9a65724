/* Runs tasks on a cluster. docs/guide/cluster.md says how. */
#ifndef UG_CI_SLURM_SLURM_H
#define UG_CI_SLURM_SLURM_H

#include "ci/runner/executor.h"

ug_executor ug_execute_on_slurm;

#endif

/* Runs tasks on a cluster. docs/guide/cluster.md says how.
 *
 * Tasks get our environment, without the CI's tokens. Accounting (sacct) is not needed.
 *
 * - A request that breaks a rule is given up after 30 s. That runner's jobs are then errors, as
 *   after any wait that is too long, and the other runners go on.
 * - A task that is cancelled, is preempted or loses its node runs again, three times in all. One
 *   that fails by itself, or passes its time limit, is an error.
 * - If the controller does not answer, the run gives up after ten minutes.
 *
 * Submit limits, QOS rules and --clusters have each run once with a real slurmdbd. Slurm 23.11's
 * InvalidAccount for healthy jobs has only been simulated. */
#ifndef UG_CI_SLURM_SLURM_H
#define UG_CI_SLURM_SLURM_H

#include "ci/runner/executor.h"

ug_executor ug_execute_on_slurm;

#endif

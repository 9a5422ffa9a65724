/* Which oracle judges, in this process. Until ug_oracles_start() it is always the CPU's.
 *
 * The GPU's is taken for a case that it is estimated to judge sooner, once the time that it would
 * have saved pays for starting it and for compiling. No clock is read.
 *
 * All but the heaviest calls of a Hugging Face model stay on the CPU. The first case of a graph
 * that is cheap enough is judged by both, as a guard against a compiler's mistake;
 * ULPGATE_ORACLE=gpu skips that. */
#ifndef UG_ORACLE_GPU_CHOICE_H
#define UG_ORACLE_GPU_CHOICE_H

#include "oracle/cpu/judge.h"
#include "oracle/gpu/device.h"

#include <stdatomic.h>

/* What ULPGATE_ORACLE asks for. */
typedef enum ug_choice { UG_ONLY_CPU, UG_ONLY_GPU, UG_THE_FASTER, UG_CHOICES_OF_ORACLE } ug_choice;

bool ug_choice_read(ug_choice *choice, ug_error *error);

/* Which oracles have really judged. Processes may share one. Starts as {0}. */
typedef struct ug_oracle_use {
    atomic_bool cpu, gpu;
} ug_oracle_use;

/* For reports: "cpu", "gpu" or "cpu, gpu"; null if neither has. */
const char *ug_oracle_use_name(const ug_oracle_use *use);

/* `ordinal` is the target's CUDA GPU, or -1 if it has none. `compiling` and `use` may be null.
 * Fails if ULPGATE_ORACLE asks for what cannot be had. */
bool ug_oracles_start(int ordinal, void (*compiling)(int active), ug_oracle_use *use,
                      ug_error *error);
void ug_oracles_stop(void);

/* For reports: "cpu", "gpu" or "cpu, gpu"; after "cpu", why not the GPU's, if there is a driver. */
const char *ug_oracles_available(void);
/* The target's GPU, if the oracle can use it. */
ug_gpu *ug_oracles_gpu(void);

/* As ug_judge(), with tensors on the host. If the GPU is chosen and fails, the CPU judges. */
bool ug_judge_fastest(ug_oracle *oracle, const ug_problem *problem, const ug_tensor *got,
                      ug_set results, ug_verdict *verdicts, ug_error *error);

/* Whether a whole trial should stay on the target's GPU. The problem's tensors are not read. */
bool ug_oracles_prefer_gpu(const ug_oracle *oracle, const ug_problem *problem, ug_set results);
/* After the GPU has been used for that plan, and whether it could do the work. If not, the CPU
 * does. */
void ug_oracles_note(const ug_plan *plan, bool worked);

#endif

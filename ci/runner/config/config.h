/* ulpgate.yaml: what `ulpgate ci` runs, and where. docs/reference/configuration.md has the keys. */
#ifndef UG_CI_RUNNER_CONFIG_CONFIG_H
#define UG_CI_RUNNER_CONFIG_CONFIG_H

#include "base/file.h"
#include "base/json.h"

#define UG_CONFIG_FILE "ulpgate.yaml"

enum { UG_CONFIG_FORMAT = 1 };
enum { UG_MAX_TARGETS = 32, UG_MAX_RUNNERS = 32, UG_MAX_LISTED = 2048 };

/* In these structures a text that was not given is null. A json_t is a list of strings unless it
 * says otherwise, and null where it was not given. */

typedef struct ug_slurm_config {
    const char *partition;
    const char *memory;    /* as sbatch's --mem takes it */
    int gpus, cpus;        /* for each task; 0 leaves it to Slurm */
    const json_t *options; /* more arguments of sbatch, each beginning with "--" */
} ug_slurm_config;

typedef struct ug_runner_config {
    const char *label;
    const json_t *devices;
    const json_t *environment; /* an object of strings */
    int jobs;                  /* at once; 0 for as many as the machine or the cluster takes */
    ug_slurm_config slurm;
} ug_runner_config;

typedef struct ug_target_config {
    const char *target; /* as --target takes it; a path is from the configuration's folder */
    const char *name;   /* in reports */
    const char *build;  /* a shell command */
    const json_t *ops;  /* null for all that the target has */
    const json_t *models;
    const json_t *runners; /* null for all */
    uint32_t dtypes, model_dtypes;
    bool checkpoints;
} ug_target_config;

typedef struct ug_config {
    ug_path path, folder; /* as typed; absolute */
    int n_targets, n_runners;
    ug_target_config targets[UG_MAX_TARGETS];
    ug_runner_config runners[UG_MAX_RUNNERS]; /* at least one */

    double pin_time, replay_time, fuzz_time; /* seconds */
    int64_t fuzz_runs;                       /* for each op, in place of the time; or 0 */
    double call_timeout;                     /* 0 for the default */
    double job_timeout;
    const char *model_size;
    const char *corpus, *ledger; /* never null; from `folder` */
    const char *server;

    json_t *document; /* owns all of the above */
} ug_config;

/* Errors give the file, the line and the nearest valid name. Needs ug_ops_prepare(). */
ug_config *ug_config_load(const char *path, ug_error *error);
void ug_config_free(ug_config *config);

/* Puts the file and the line of one of its values before the error, and gives false. */
bool ug_config_blame(const ug_config *config, const json_t *value, ug_error *error);

/* Whether the configuration has that runner test that target. */
bool ug_config_pairs(const ug_target_config *target, const ug_runner_config *runner);

#endif

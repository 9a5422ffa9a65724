/* Commands and their arguments. A command lists its flags, and its help follows from that list. */
#ifndef UG_CLI_COMMAND_H
#define UG_CLI_COMMAND_H

#include "fuzz/crew.h"

typedef enum cli_flag {
    FLAG_TARGET,
    FLAG_TIME,
    FLAG_RUNS,
    FLAG_DTYPE,
    FLAG_SEED,
    FLAG_JOBS,
    FLAG_CORPUS,
    FLAG_SEEDS,
    FLAG_MERGE,
    FLAG_HUGE,
    FLAG_DEVICE,
    FLAG_TIMEOUT,
    FLAG_MEMORY,
    FLAG_JSON,
    FLAGS
} cli_flag;

#define CLI_TARGETS "cpu, cuda, xpu, torch, torch_compile, liger, unsloth, a .so or a .py file"

/* The flags that every command which opens a target takes. */
#define TARGET_FLAGS \
    (UG_BIT(FLAG_TARGET) | UG_BIT(FLAG_DEVICE) | UG_BIT(FLAG_TIMEOUT) | UG_BIT(FLAG_MEMORY))

typedef struct cli_arguments {
    const char *flags[FLAGS]; /* null where not given */
    const char **operands;
    int n_operands;
    bool help;
} cli_arguments;

typedef struct cli_command {
    const char *name, *usage, *summary;
    const char *details; /* for --help, with examples */
    uint32_t flags;
    bool judges; /* its --json is a report, which is written even if it could not begin */
    /* Gives the exit status; or -1, and an error for main() to print. */
    int (*run)(const cli_arguments *arguments, ug_error *error);
} cli_command;

extern const cli_command cli_list, cli_fuzz, cli_replay, cli_explain;

/* `words` follow the command's name, and are reordered to hold the operands. */
bool cli_parse(const cli_command *command, char **words, int count, cli_arguments *arguments,
               ug_error *error);
void cli_print_help(const cli_command *command);

/* Both leave the value as it is if the flag was not given. */
bool cli_integer(const cli_arguments *arguments, cli_flag flag, int64_t least, int64_t most,
                 int64_t *value, ug_error *error);
bool cli_seconds(const cli_arguments *arguments, cli_flag flag, double *value, ug_error *error);

/* From TARGET_FLAGS, for one worker. From here on Ctrl-C asks the command to wind up. */
bool cli_crew_options(const cli_arguments *arguments, ug_crew_options *options, ug_error *error);

/* Before the work, so that none of it is lost to a path that cannot be written. */
bool cli_check_json(const cli_arguments *arguments, ug_error *error);
/* Whether standard output is for people: it is not with `--json -`. */
bool cli_prints(const cli_arguments *arguments);
/* Writes the JSON where --json says, if it does. */
bool cli_write_json(const cli_arguments *arguments, const json_t *json, ug_error *error);

/* CLI_FINDINGS, unless ULPGATE_FINDINGS names another folder. */
const char *cli_findings_folder(void);

#define CLI_WORK_FOLDER ".ulpgate"
#define CLI_FINDINGS CLI_WORK_FOLDER "/findings"

#endif

/* The flags that several commands share: the target and its workers, and --json. */
#include "base/process.h"
#include "cli/command.h"

#include <unistd.h>

const cli_flag flag_target = {"--target", "T", CLI_TARGETS};
const cli_flag flag_device = {"--device", "D",
                              "cpu, cuda, cuda:N, xpu... (default: a GPU if there is one)"};
const cli_flag flag_timeout = {"--timeout", "SECONDS",
                               "before a small call is a hang (default 10; Python 30)"};
const cli_flag flag_memory = {"--memory", "MIB",
                              "for one case (default: the jobs share half the machine's)"};
const cli_flag flag_json = {"--json", "FILE",
                            "also write the result as JSON; with - or no FILE, print only that"};

static volatile sig_atomic_t interrupts;

static void on_interrupt(int signal)
{
    (void)signal;
    interrupts++;
}

const volatile sig_atomic_t *cli_count_interrupts(void)
{
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    return &interrupts;
}

bool cli_pool_options(const cli_arguments *arguments, ug_pool_options *options, ug_error *error)
{
    *options = (ug_pool_options){.jobs = 1, .program = "/proc/self/exe"};
    int64_t mebibytes = 0;
    if (!cli_value(arguments, &flag_target)) {
        for (int i = 0; i < arguments->n_operands; i++)
            if (ug_ends_with(arguments->operands[i], ".py") ||
                ug_ends_with(arguments->operands[i], ".so"))
                return ug_fail(error, UG_BAD_INPUT, "--target is needed; did you mean --target %s?",
                               arguments->operands[i]);
        return ug_fail(error, UG_BAD_INPUT, "--target is needed: %s", CLI_TARGETS);
    }
    if (!cli_seconds(arguments, &flag_timeout, &options->timeout, error) ||
        !cli_integer(arguments, &flag_memory, 1, INT32_MAX, &mebibytes, error) ||
        !ug_target_locate(cli_value(arguments, &flag_target), cli_value(arguments, &flag_device),
                          &options->target, error))
        return false;
    options->memory_limit = (double)mebibytes * 0x1p20;
    options->interrupts = cli_count_interrupts();
    return true;
}

const char *cli_findings_folder(void)
{
    return ug_variable("ULPGATE_FINDINGS", CLI_FINDINGS);
}

bool cli_prints(const cli_arguments *arguments)
{
    const char *path = cli_value(arguments, &flag_json);
    return !path || (strcmp(path, "-") != 0 && strcmp(path, "/dev/stdout") != 0);
}

bool cli_check_json(const cli_arguments *arguments, ug_error *error)
{
    const char *path = cli_value(arguments, &flag_json);
    if (!path || !cli_prints(arguments))
        return true;
    if (ug_is_folder(path))
        return ug_fail(error, UG_BAD_INPUT, "--json needs a file, and %s is a folder", path);
    ug_path folder = ug_path_parent(path);
    if ((!ug_is_file(path) && access(path, W_OK) == 0) || ug_folder_create(folder.text, error))
        return true;
    error->kind = UG_BAD_INPUT;
    return ug_fail_at(error, "--json");
}

bool cli_write_json(const cli_arguments *arguments, const json_t *json, ug_error *error)
{
    const char *path = cli_value(arguments, &flag_json);
    if (!path || cli_prints(arguments))
        return !path || ug_json_save(path, json, error);
    ug_auto_text text = {0};
    ug_json_format(&text, json);
    fputs(ug_text_get(&text), stdout);
    return true;
}

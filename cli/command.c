/* Parses and checks arguments. */
#include "cli/command.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static const struct {
    const char *name, *value, *help;
} flags[FLAGS] = {
    [FLAG_TARGET] = {"--target", "T", CLI_TARGETS},
    [FLAG_TIME] = {"--time", "SECONDS", "how long to fuzz (default 60)"},
    [FLAG_RUNS] = {"--runs", "N", "or how many cases; no clock then affects the run"},
    [FLAG_DTYPE] = {"--dtype", "LIST", "any of fp32,bf16,fp16 (default all)"},
    [FLAG_SEED] = {"--seed", "N", "default: a fresh one, which is printed"},
    [FLAG_JOBS] = {"--jobs", "N", "worker processes (default 1)"},
    [FLAG_CORPUS] = {"--corpus", "DIR", "to continue and grow (default .ulpgate/corpus/TARGET)"},
    [FLAG_SEEDS] = {"--seeds", "DIR", "to start from, or none (default: the shipped ones)"},
    [FLAG_MERGE] = {"--merge", "", "do not fuzz: remove the corpus's cases that add nothing"},
    [FLAG_HUGE] = {"--huge", "", "only tensors past 2^31 elements; seconds for each case"},
    [FLAG_DEVICE] = {"--device", "D", "cpu, cuda, cuda:N, xpu... (default: a GPU if there is one)"},
    [FLAG_TIMEOUT] = {"--timeout", "SECONDS",
                      "before a small call is a hang (default 10; Python 30)"},
    [FLAG_MEMORY] = {"--memory", "MIB",
                     "for one case (default: the jobs share half the machine's)"},
    [FLAG_JSON] = {"--json", "FILE", "also write the result as JSON; - for standard output alone"},
};

static bool refuse_flag(const cli_command *command, const char *word, ug_error *error)
{
    const char *names[FLAGS];
    int count = 0;
    UG_EACH_BIT (flag, command->flags)
        names[count++] = flags[flag].name;
    int nearest = ug_nearest(word, names, count);
    if (nearest >= 0)
        return ug_fail(error, UG_BAD_INPUT, "%s has no flag %s; did you mean %s?", command->name,
                       word, names[nearest]);
    return ug_fail(error, UG_BAD_INPUT, "%s has no flag %s; see ulpgate %s --help", command->name,
                   word, command->name);
}

static int find_flag(const cli_command *command, const char *name)
{
    UG_EACH_BIT (flag, command->flags)
        if (strcmp(name, flags[flag].name) == 0)
            return flag;
    return -1;
}

bool cli_parse(const cli_command *command, char **words, int count, cli_arguments *arguments,
               ug_error *error)
{
    *arguments = (cli_arguments){.operands = (const char **)words};
    bool flags_ended = false;
    for (int i = 0; i < count; i++) {
        char *word = words[i];
        if (flags_ended || word[0] != '-' || !word[1]) {
            words[arguments->n_operands++] = word;
        } else if (strcmp(word, "--") == 0) {
            flags_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            arguments->help = true;
        } else {
            char *value = strchr(word, '=');
            if (value)
                *value++ = '\0';
            int flag = find_flag(command, word);
            if (flag < 0)
                return refuse_flag(command, word, error);
            if (!*flags[flag].value && value)
                return ug_fail(error, UG_BAD_INPUT, "%s takes no value", word);
            if (!*flags[flag].value)
                value = word;
            else if (!value && i + 1 < count && strncmp(words[i + 1], "--", 2) != 0)
                value = words[++i];
            if (!value || !*value)
                return ug_fail(error, UG_BAD_INPUT, "%s needs a value: %s %s", word, word,
                               flags[flag].value);
            if (arguments->flags[flag])
                return ug_fail(error, UG_BAD_INPUT, "%s is given twice", word);
            arguments->flags[flag] = value;
        }
    }
    return true;
}

void cli_print_help(const cli_command *command)
{
    printf("usage: ulpgate %s %s\n\n%s.\n\n", command->name, command->usage, command->summary);
    UG_EACH_BIT (flag, command->flags)
        printf("  %s %-*s %s\n", flags[flag].name, (int)(18 - strlen(flags[flag].name)),
               flags[flag].value, flags[flag].help);
    printf("\n%s", command->details);
}

bool cli_integer(const cli_arguments *arguments, cli_flag flag, int64_t least, int64_t most,
                 int64_t *value, ug_error *error)
{
    const char *text = arguments->flags[flag];
    if (!text)
        return true;
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return (!*end && !errno && *value >= least && *value <= most) ||
           ug_fail(error, UG_BAD_INPUT,
                   "%s must be a whole number from %" PRId64 " to %" PRId64 ", not \"%s\"",
                   flags[flag].name, least, most, text);
}

bool cli_seconds(const cli_arguments *arguments, cli_flag flag, double *value, ug_error *error)
{
    const char *text = arguments->flags[flag];
    if (!text)
        return true;
    char *end;
    *value = strtod(text, &end);
    return (!*end && *value > 0 && *value < 1e9) ||
           ug_fail(error, UG_BAD_INPUT, "%s must be a positive number of seconds, not \"%s\"",
                   flags[flag].name, text);
}

static volatile sig_atomic_t interrupts;

static void on_interrupt(int signal)
{
    (void)signal;
    interrupts++;
}

bool cli_crew_options(const cli_arguments *arguments, ug_crew_options *options, ug_error *error)
{
    *options = (ug_crew_options){.jobs = 1, .program = "/proc/self/exe", .interrupts = &interrupts};
    int64_t mebibytes = 0;
    if (!arguments->flags[FLAG_TARGET])
        return ug_fail(error, UG_BAD_INPUT, "--target is needed: %s", flags[FLAG_TARGET].help);
    if (!cli_seconds(arguments, FLAG_TIMEOUT, &options->timeout, error) ||
        !cli_integer(arguments, FLAG_MEMORY, 1, INT32_MAX, &mebibytes, error) ||
        !ug_target_locate(arguments->flags[FLAG_TARGET], arguments->flags[FLAG_DEVICE],
                          &options->target, error))
        return false;
    options->memory_limit = (double)mebibytes * 0x1p20;
    struct sigaction action = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    return true;
}

const char *cli_findings_folder(void)
{
    const char *folder = getenv("ULPGATE_FINDINGS");
    return folder && *folder ? folder : CLI_FINDINGS;
}

bool cli_prints(const cli_arguments *arguments)
{
    const char *path = arguments->flags[FLAG_JSON];
    return !path || (strcmp(path, "-") != 0 && strcmp(path, "/dev/stdout") != 0);
}

bool cli_check_json(const cli_arguments *arguments, ug_error *error)
{
    const char *path = arguments->flags[FLAG_JSON];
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
    const char *path = arguments->flags[FLAG_JSON];
    if (!path || cli_prints(arguments))
        return !path || ug_json_save(path, json, error);
    ug_text text = {0};
    ug_json_format(&text, json);
    fputs(ug_text_get(&text), stdout);
    ug_text_free(&text);
    return true;
}

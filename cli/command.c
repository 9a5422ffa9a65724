/* Parses and checks arguments. */
#include "cli/command.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

static bool refuse_flag(const cli_command *command, const char *word, ug_error *error)
{
    const char *names[CLI_MAX_FLAGS];
    int count = 0;
    for (; command->flags[count]; count++)
        names[count] = command->flags[count]->name;
    int nearest = ug_nearest(word, names, count);
    if (nearest >= 0)
        return ug_fail(error, UG_BAD_INPUT, "%s has no flag %s; did you mean %s?", command->name,
                       word, names[nearest]);
    return ug_fail(error, UG_BAD_INPUT, "%s has no flag %s; see ulpgate %s --help", command->name,
                   word, command->name);
}

static int find_flag(const cli_command *command, const char *name)
{
    for (int i = 0; command->flags[i]; i++)
        if (strcmp(name, command->flags[i]->name) == 0)
            return i;
    return -1;
}

const char *cli_value(const cli_arguments *arguments, const cli_flag *flag)
{
    int index = find_flag(arguments->command, flag->name);
    return index < 0 ? NULL : arguments->values[index];
}

bool cli_parse(const cli_command *command, char **words, int count, cli_arguments *arguments,
               ug_error *error)
{
    *arguments = (cli_arguments){.command = command, .operands = (const char **)words};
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
            int index = find_flag(command, word);
            if (index < 0)
                return refuse_flag(command, word, error);
            const cli_flag *flag = command->flags[index];
            if (!*flag->value && value)
                return ug_fail(error, UG_BAD_INPUT, "%s takes no value", word);
            if (!*flag->value)
                value = word;
            else if (!value && i + 1 < count && strncmp(words[i + 1], "--", 2) != 0)
                value = words[++i];
            else if (!value && flag == &flag_json)
                value = "-";
            if (!value || !*value)
                return ug_fail(error, UG_BAD_INPUT, "%s needs a value: %s %s", word, word,
                               flag->value);
            if (arguments->values[index])
                return ug_fail(error, UG_BAD_INPUT, "%s is given twice", word);
            arguments->values[index] = value;
        }
    }
    return true;
}

void cli_print_help(const cli_command *command)
{
    printf("usage: ulpgate %s %s\n\n%s.\n\n", command->name, command->usage, command->summary);
    for (const cli_flag *const *flag = command->flags; *flag; flag++)
        printf("  %s %-*s %s\n", (*flag)->name, (int)(18 - strlen((*flag)->name)), (*flag)->value,
               (*flag)->help);
    printf("\n%s", command->details);
}

bool cli_integer(const cli_arguments *arguments, const cli_flag *flag, int64_t least, int64_t most,
                 int64_t *value, ug_error *error)
{
    const char *text = cli_value(arguments, flag);
    if (!text)
        return true;
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return (!*end && !errno && *value >= least && *value <= most) ||
           ug_fail(error, UG_BAD_INPUT,
                   "%s must be a whole number from %" PRId64 " to %" PRId64 ", not \"%s\"",
                   flag->name, least, most, text);
}

bool cli_seconds(const cli_arguments *arguments, const cli_flag *flag, double *value,
                 ug_error *error)
{
    const char *text = cli_value(arguments, flag);
    if (!text)
        return true;
    char *end;
    *value = strtod(text, &end);
    return (!*end && *value > 0 && *value < 1e9) ||
           ug_fail(error, UG_BAD_INPUT, "%s must be a positive number of seconds, not \"%s\"",
                   flag->name, text);
}

bool cli_dtypes(const cli_arguments *arguments, const cli_flag *flag, uint32_t *dtypes,
                ug_error *error)
{
    const char *list = cli_value(arguments, flag);
    if (!list)
        return true;
    char word[64];
    *dtypes = 0;
    for (ug_dtype dtype; ug_next_word(&list, word, sizeof word); *dtypes |= UG_BIT(dtype))
        if (!ug_dtype_parse(word, &dtype, error))
            return false;
    return *dtypes || ug_fail(error, UG_BAD_INPUT, "%s needs one of fp32, bf16, fp16", flag->name);
}

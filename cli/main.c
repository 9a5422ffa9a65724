/* The `ulpgate` command: picks the subcommand, and prints its error if it has one. */
#include "base/version.h"
#include "ci/converge/native/job.h"
#include "ci/runner/secrets.h"
#include "cli/commands.h"
#include "cli/left_out.h"
#include "cli/terminal.h"
#include "fuzz/report/report.h"

static void print_overview(FILE *to)
{
    fprintf(to, "ulpgate fuzzes fused ML kernels against a float64 oracle, with no tolerance to "
                "type.\n\nusage: ulpgate COMMAND [--help]\n\n");
    for (int i = 0; i < UG_COUNT(cli_commands); i++)
        fprintf(to, "  %-11s %s\n", cli_commands[i]->name, cli_commands[i]->summary);
    fprintf(to, "\nExamples:\n"
                "  ulpgate fuzz --target cpu --time 10\n"
                "  ulpgate fuzz layer_norm --target liger\n"
                "  ulpgate fuzz --target my_kernels.py --json report.json\n"
                "\nExit status: 0 passed, 1 a finding, 2 bad usage or input, 3 could not run.\n");
}

static const cli_command *find_command(const char *name, ug_error *error)
{
    static const char *const left_out[] = {CLI_LEFT_OUT};
    for (const char *const *each = left_out; *each; each++)
        if (strcmp(name, *each) == 0) {
            ug_error_set(error, UG_CANNOT_RUN,
                         "this build has no `%s`, since " CLI_LACKS " was not found when it was "
                         "made. Install the wheel, or build again with that library",
                         name);
            return NULL;
        }
    const char *names[UG_COUNT(cli_commands)];
    for (int i = 0; i < UG_COUNT(cli_commands); i++)
        names[i] = cli_commands[i]->name;
    int index = ug_choose("command", name, names, UG_COUNT(cli_commands), error);
    return index < 0 ? NULL : cli_commands[index];
}

static int run(int argc, char **argv, ug_error *error)
{
    if (argc < 2) {
        print_overview(stderr);
        return UG_BAD_INPUT;
    }
    if (strcmp(argv[1], "worker") == 0)
        ug_worker_main(NULL);
    if (strcmp(argv[1], "--version") == 0) {
        puts("ulpgate " UG_VERSION);
        return 0;
    }
    bool help = !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help");
    if (help && argc == 2) {
        print_overview(stdout);
        return 0;
    }
    const cli_command *command = find_command(argv[help ? 2 : 1], error);
    cli_arguments arguments = {.help = true};
    if (!command || (!help && !cli_parse(command, argv + 2, argc - 2, &arguments, error)))
        return -1;
    if (arguments.help) {
        cli_print_help(command);
        return 0;
    }
    if (!ug_ops_prepare(error) || !cli_check_json(&arguments, error))
        return -1;
    int status = command->run(&arguments, error);
    if (status < 0 && command->judges) {
        /* Otherwise an earlier run's report would stay, and be read as this one's. */
        json_auto_t *report = ug_report_of_error(command->name, error);
        (void)cli_write_json(&arguments, report, UG_UNREAD);
    }
    return status;
}

int main(int argc, char **argv)
{
    ug_secrets_withdraw();
    ug_error error;
    int status = run(argc, argv, &error);
    if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout))) {
        cli_complain("cannot write to standard output");
        return status ? status : UG_CANNOT_RUN;
    }
    if (status >= 0)
        return status;
    cli_complain(error.message);
    return error.kind;
}

/* ulpgate export */
#include "dashboard/export.h"
#include "cli/store.h"
#include "cli/terminal.h"

static const cli_flag flag_site = {"--site", "", "write the pages, instead of a dump"};
static const cli_flag flag_project = {"--project", "NAME", "only this one (default: all)"};
static const cli_flag flag_runs = {"--runs", "N",
                                   "with --site: how many of the latest get a page (default 1000)"};

static int run(const cli_arguments *arguments, ug_error *error)
{
    if (arguments->n_operands != 1)
        return cli_refuse(error, "export needs one folder to write to");
    ug_export_options options = {.folder = arguments->operands[0],
                                 .project = cli_value(arguments, &flag_project),
                                 .site = cli_value(arguments, &flag_site) != NULL,
                                 .runs = 1000};
    ug_exported exported;
    cli_store store = {0};
    bool ok = (options.site || !cli_value(arguments, &flag_runs) ||
               ug_fail(error, UG_BAD_INPUT, "--runs needs --site: a dump has every run")) &&
              cli_integer(arguments, &flag_runs, 0, INT32_MAX, &options.runs, error) &&
              cli_store_open(arguments, CLI_TO_LOOK, &store, error) &&
              ug_export(store.connection, &options, &exported, error);
    cli_store_close(&store);
    if (!ok)
        return -1;
    printf("Wrote %s %s%s of %d project%s to ", cli_count(exported.files),
           options.site ? "file" : "report", exported.files == 1 ? "" : "s", exported.projects,
           exported.projects == 1 ? "" : "s");
    cli_put(stdout, options.folder, 0);
    puts(options.site ? "; open its index.html" : "");
    return 0;
}

const cli_command cli_export = {
    .name = "export",
    .usage = "DIR [--site] [--project NAME] [--data DIR | --database URL]",
    .summary = "Dump the dashboard's reports, or write a static copy of its pages",
    .details = "A dump has a folder for each project, which `ulpgate post` loads again. It has no\n"
               "tokens. A site needs no server, and anyone who has it can read it. It has\n"
               "each series' last 1,000 results.\n"
               "\nExamples:\n"
               "  ulpgate export backup\n"
               "  ulpgate export public --site --project liger        for GitHub Pages\n",
    .flags = {&flag_site, &flag_project, &flag_runs, STORE_FLAGS},
    .run = run,
};

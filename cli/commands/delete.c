/* ulpgate delete */
#include "cli/store.h"
#include "dashboard/store/removal.h"

#include <stdio.h>

static const cli_flag flag_project = {"--project", "NAME", "needed if several have the run"};

static int run(const cli_arguments *arguments, ug_error *error)
{
    if (!arguments->n_operands)
        return cli_refuse(error, "delete needs the id of a run, which ends its page's address");
    cli_store store = {0};
    bool ok = cli_store_open(arguments, CLI_TO_LOOK, &store, error);
    for (int i = 0; ok && i < arguments->n_operands; i++)
        if ((ok = ug_run_delete(store.connection, cli_value(arguments, &flag_project),
                                arguments->operands[i], error)))
            printf("Deleted run %s.\n", arguments->operands[i]);
    cli_store_close(&store);
    return ok ? 0 : -1;
}

const cli_command cli_delete = {
    .name = "delete",
    .usage = "RUN... [--project NAME] [--data DIR | --database URL]",
    .summary = "Delete runs from the dashboard",
    .details = "A run's reports go, and the history is worked out again without them. Posting the\n"
               "reports again brings it back. It works whether or not `serve` is running.\n"
               "\nExamples:\n"
               "  ulpgate delete 5c1e0b7a92d4 --project liger\n",
    .flags = {&flag_project, STORE_FLAGS},
    .run = run,
};

/* Opens the private PostgreSQL, or the user's. */
#include "cli/store.h"

#define DATA_FOLDER CLI_WORK_FOLDER "/dashboard"

const cli_flag flag_data = {"--data", "DIR",
                            "the folder of a private PostgreSQL (default " DATA_FOLDER ")"};
const cli_flag flag_database = {"--database", "URL",
                                "an existing PostgreSQL instead: postgresql://USER@HOST/NAME"};

const char *cli_store_folder(const cli_arguments *arguments)
{
    return cli_value(arguments, &flag_data) ? cli_value(arguments, &flag_data) : DATA_FOLDER;
}

bool cli_store_open(const cli_arguments *arguments, cli_store_use use, cli_store *store,
                    ug_error *error)
{
    const char *folder = cli_value(arguments, &flag_data);
    const char *address = cli_value(arguments, &flag_database);
    *store = (cli_store){0};
    if (folder && address)
        return ug_fail(error, UG_BAD_INPUT, "give --data or --database, not both");
    if (!address) {
        folder = cli_store_folder(arguments);
        if (use == CLI_TO_LOOK && !ug_cluster_exists(folder))
            return ug_fail(error, UG_BAD_INPUT,
                           "%s holds no dashboard; give --data or --database as to `ulpgate serve`",
                           folder);
        if (!(store->cluster = ug_cluster_open(folder, use == CLI_TO_SERVE, error)))
            return false;
        address = ug_cluster_address(store->cluster);
    }
    store->database = ug_database_open(address, error);
    if (!store->database || use == CLI_TO_SERVE)
        return store->database != NULL;
    store->connection = ug_database_take(store->database, error);
    return store->connection != NULL;
}

void cli_store_close(cli_store *store)
{
    ug_database_give(store->database, store->connection);
    ug_database_close(store->database);
    ug_cluster_close(store->cluster);
}

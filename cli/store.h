/* The dashboard's database, for the commands that open it themselves. */
#ifndef UG_CLI_STORE_H
#define UG_CLI_STORE_H

#include "cli/command.h"
#include "dashboard/store/cluster.h"
#include "dashboard/store/database.h"

extern const cli_flag flag_data, flag_database;

#define STORE_FLAGS &flag_data, &flag_database

typedef enum cli_store_use { CLI_TO_SERVE, CLI_TO_ADD, CLI_TO_LOOK } cli_store_use;

typedef struct cli_store {
    ug_cluster *cluster; /* null with --database */
    ug_database *database;
    PGconn *connection; /* unless it is opened to serve */
} cli_store;

/* The folder of the private PostgreSQL. */
const char *cli_store_folder(const cli_arguments *arguments);

/* Only to look does not create a data folder. Close the store even after a failure. */
bool cli_store_open(const cli_arguments *arguments, cli_store_use use, cli_store *store,
                    ug_error *error);
void cli_store_close(cli_store *store);

#endif

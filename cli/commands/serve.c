/* ulpgate serve */
#include "base/process.h"
#include "cli/store.h"
#include "cli/terminal.h"
#include "dashboard/web/server.h"

#include <unistd.h>

#define USUAL_ADDRESS "127.0.0.1:8080"

enum { TICKS_A_SECOND = 5, SECONDS_BETWEEN_STARTS = 5 };

static const cli_flag flag_listen = {"--listen", "HOST:PORT",
                                     "default " USUAL_ADDRESS "; port 0 is any free one"};
static const cli_flag flag_private = {"--private", "", "even you need a token to read it"};
static const cli_flag flag_public = {"--public", "", "anyone who can reach it may read it"};

static void keep_running(ug_server *server, ug_cluster *cluster,
                         const volatile sig_atomic_t *interrupts)
{
    for (double next_start = 0; !*interrupts; usleep(1000000 / TICKS_A_SECOND)) {
        ug_server_tend(server);
        if (!cluster || !ug_cluster_died(cluster) || ug_now() < next_start)
            continue;
        ug_error error;
        cli_complain("PostgreSQL has stopped; starting it again");
        if (!ug_cluster_start(cluster, &error)) {
            cli_complain(error.message);
            next_start = ug_now() + SECONDS_BETWEEN_STARTS;
        }
    }
}

static int run(const cli_arguments *arguments, ug_error *error)
{
    if (arguments->n_operands)
        return cli_refuse(error, "serve takes only flags; did you mean --data %s?",
                          arguments->operands[0]);
    if (cli_value(arguments, &flag_private) && cli_value(arguments, &flag_public))
        return cli_refuse(error, "give --private or --public, not both");
    ug_audience audience = cli_value(arguments, &flag_private)  ? UG_OPEN_TO_NONE
                           : cli_value(arguments, &flag_public) ? UG_OPEN_TO_ALL
                                                                : UG_OPEN_TO_OWNER;
    const char *address = cli_value(arguments, &flag_listen);
    signal(SIGPIPE, SIG_IGN);
    cli_store store = {0};
    ug_server *server = ug_server_open(address ? address : USUAL_ADDRESS, cli_complain, error);
    bool ok = server && cli_store_open(arguments, CLI_TO_SERVE, &store, error) &&
              ug_server_start(server, (ug_site_settings){store.database, audience}, error);
    if (ok) {
        const volatile sig_atomic_t *interrupts = cli_count_interrupts();
        printf("The dashboard is at %s/ (Ctrl-C stops it)\n", ug_server_url(server));
        fflush(stdout);
        keep_running(server, store.cluster, interrupts);
    }
    ug_server_close(server);
    cli_store_close(&store);
    return ok ? 0 : -1;
}

const cli_command cli_serve = {
    .name = "serve",
    .usage = "[--listen HOST:PORT] [--data DIR | --database URL] [--public | --private]",
    .summary = "Serve the dashboard: every model's and op's tier over time",
    .details = "It speaks plain HTTP: beyond this machine, put a proxy with TLS in front. On\n"
               "loopback you can read it as it is; anyone else needs a project's token.\n"
               "\n"
               "Unless --database is given, it creates and starts a PostgreSQL of its own, which\n"
               "nobody else can reach and which stops with it. Its log is DIR/postgres/log.\n"
               "Under root it runs as postgres or nobody.\n"
               "\n"
               "--database must be UTF-8, of version 14 or later. Keep its password in\n"
               "PGPASSWORD or ~/.pgpass. With the wheel, name a local socket in full, as in\n"
               "postgresql:///ulpgate?host=/var/run/postgresql. A server uses the schema\n"
               "ulpgate, which it migrates as it starts, and at most 8 connections. Several may\n"
               "share one.\n"
               "\nExamples:\n"
               "  ulpgate serve\n"
               "  ulpgate serve --database postgresql://ulpgate@db/ulpgate --public\n",
    .flags = {&flag_listen, STORE_FLAGS, &flag_public, &flag_private},
    .run = run,
};

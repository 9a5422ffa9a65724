/* ulpgate token */
#include "base/json_lists.h"
#include "cli/store.h"
#include "cli/terminal.h"
#include "dashboard/store/tokens.h"

#include <stdlib.h>
#include <unistd.h>

#define USUAL_PROJECT "default"

static const cli_flag flag_project = {
    "--project", "NAME", "created with its first token (default \"" USUAL_PROJECT "\")"};
static const cli_flag flag_label = {"--label", "TEXT", "what the token is for"};
static const cli_flag flag_read_only = {"--read-only", "", "for someone who only reads"};

enum { CREATE, LIST, REVOKE, ACTIONS };

/* Such a token opens nothing on the server that was meant, if that is in another folder. */
static void tell_if_new(const cli_arguments *arguments, const json_t *earlier, const char *project)
{
    bool known = false;
    UG_EACH_ITEM (token, earlier)
        known |= ug_json_is(token, "project", project);
    ug_path place = ug_path_of("the database that was named");
    if (!cli_value(arguments, &flag_database) && !realpath(cli_store_folder(arguments), place.text))
        place = ug_path_of("its folder");
    if (!json_array_size(earlier))
        cli_complain(ug_path_of("this is the first token of a new, empty dashboard in %s. If yours "
                                "is elsewhere, give --data or --database as to `ulpgate serve`",
                                place.text)
                         .text);
    else if (!known)
        cli_complain(ug_path_of("this is the first token of a new project, %s", project).text);
}

/* `ulpgate serve &` may have been the line before. */
static bool has_dashboard_soon(const char *folder)
{
    enum { TRIES = 40, MICROSECONDS = 50000 };
    for (int i = 0; i < TRIES && !ug_is_folder(folder); i++)
        usleep(MICROSECONDS);
    return ug_is_folder(folder);
}

/* A script may make its token before it first serves. A person is more often in the wrong folder.
 */
static bool may_begin_dashboard(const cli_arguments *arguments, ug_error *error)
{
    const char *folder = cli_store_folder(arguments);
    char answer[16];
    if (cli_value(arguments, &flag_data) || cli_value(arguments, &flag_database) ||
        !isatty(STDERR_FILENO) || tcgetpgrp(STDIN_FILENO) != getpgrp() ||
        has_dashboard_soon(folder))
        return true;
    fputs("This folder has no dashboard. Begin a new, empty one here? [y/N] ", stderr);
    return (fgets(answer, sizeof answer, stdin) && (*answer == 'y' || *answer == 'Y')) ||
           ug_fail(error, UG_BAD_INPUT,
                   "%s holds no dashboard; give --data or --database as to `ulpgate serve`",
                   folder);
}

static bool create(const cli_arguments *arguments, PGconn *connection, ug_error *error)
{
    const char *project = cli_value(arguments, &flag_project);
    const char *label = cli_value(arguments, &flag_label);
    char token[UG_TOKEN_SIZE];
    project = project ? project : USUAL_PROJECT;
    json_auto_t *earlier = ug_token_list(connection, NULL, error);
    if (!earlier || !ug_token_create(connection, project, label ? label : "",
                                     !cli_value(arguments, &flag_read_only), token, error))
        return false;
    tell_if_new(arguments, earlier, project);
    puts(token);
    return true;
}

static void print_tokens(const json_t *tokens)
{
    static const char row[] = "%4s  %-*s  %-7s  %-10.10s  %-10.10s  ";
    int width = (int)strlen("project");
    UG_EACH_ITEM (token, tokens)
        width = UG_MAX(width, (int)strlen(ug_json_string_at(token, "project")));
    printf(row, "id", width, "project", "access", "created", "last post");
    puts("label");
    UG_EACH_ITEM (token, tokens) {
        ug_id id;
        UG_FORMAT(id.text, "%.0f", ug_json_number_at(token, "id"));
        printf(row, id.text, width, ug_json_string_at(token, "project"),
               *ug_json_string_at(token, "revoked") ? "revoked"
                                                    : ug_json_string_at(token, "access"),
               ug_json_string_at(token, "created"), ug_json_string_at(token, "last_post"));
        cli_put_line(stdout, ug_json_string_at(token, "label"), 6);
    }
}

static bool list(const cli_arguments *arguments, PGconn *connection, ug_error *error)
{
    json_auto_t *tokens = ug_token_list(connection, cli_value(arguments, &flag_project), error);
    if (tokens && cli_prints(arguments))
        print_tokens(tokens);
    return tokens && cli_write_json(arguments, tokens, error);
}

static bool revoke_one(const cli_arguments *arguments, PGconn *connection, ug_error *error)
{
    return ug_token_revoke(connection, arguments->operands[1], cli_value(arguments, &flag_project),
                           error) &&
           puts("Revoked.") >= 0;
}

static int choose_action(const cli_arguments *arguments, ug_error *error)
{
    static const char *const actions[ACTIONS] = {"create", "list", "revoke"};
    const char *project = cli_value(arguments, &flag_project);
    int action = LIST;
    if ((arguments->n_operands &&
         (action = ug_choose("action", arguments->operands[0], actions, ACTIONS, error)) < 0) ||
        (project && !ug_project_name_check(project, error)))
        return -1;
    if (arguments->n_operands == 1 + (action == REVOKE))
        return action;
    return cli_refuse(error, "usage: ulpgate token %s", arguments->command->usage);
}

static int run(const cli_arguments *arguments, ug_error *error)
{
    static bool (*const actions[ACTIONS])(const cli_arguments *, PGconn *,
                                          ug_error *) = {create, list, revoke_one};
    int action = choose_action(arguments, error);
    cli_store store = {0};
    bool ok =
        action >= 0 && (action != CREATE || may_begin_dashboard(arguments, error)) &&
        cli_store_open(arguments, action == CREATE ? CLI_TO_ADD : CLI_TO_LOOK, &store, error) &&
        actions[action](arguments, store.connection, error);
    cli_store_close(&store);
    return ok ? 0 : -1;
}

const cli_command cli_token = {
    .name = "token",
    .usage = "create | list | revoke ID  [--project NAME] [--data DIR | --database URL]",
    .summary = "Manage the tokens that post to the dashboard, or read it",
    .details =
        "`create` prints the token on standard output, once: only its hash is stored. `revoke`\n"
        "takes the id from `list`, or the token. All work whether or not `serve` is running.\n"
        "\nExamples:\n"
        "  export ULPGATE_TOKEN=$(ulpgate token create --project liger --label CI)\n"
        "  ulpgate token revoke 3\n",
    .flags = {&flag_project, &flag_label, &flag_read_only, STORE_FLAGS, &flag_json},
    .run = run,
};

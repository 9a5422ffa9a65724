/* ulpgate post */
#include "base/process.h"
#include "ci/runner/config/config.h"
#include "cli/posting.h"
#include "cli/terminal.h"
#include "dashboard/dump.h"
#include "dashboard/provenance.h"

static const cli_flag flag_server = {
    "--server", "URL", "the dashboard (default: ULPGATE_SERVER, or " UG_CONFIG_FILE "'s)"};
static const cli_flag flag_commit = {"--commit", "REVISION", "that the reports were measured at"};
static const cli_flag flag_branch = {"--branch", "NAME", "that they were measured on"};
static const cli_flag flag_pull_request = {"--pull-request", "N",
                                           "keeps them out of the main branch's history"};
static const cli_flag flag_run = {"--run", "ID", "reports with one id and commit make one run"};
static const cli_flag flag_runner = {"--runner", "LABEL",
                                     "for results that name none (default local)"};
static const cli_flag flag_attempts = {"--attempts", "N", "before a report is spooled (default 5)"};
static const cli_flag flag_into = {"--into", "PROJECT",
                                   "the token's, to add another project's dump to its runs"};

typedef struct posting {
    ug_poster *poster;
    ug_provenance provenance;
    int found, status;
    const char *into;
    ug_path renamed; /* the other project whose dump is being loaded */
} posting;

/* Two histories cannot be told apart once they are mixed. In an empty project a dump is renamed. */
static bool check_project(posting *p, const char *path, ug_error *error)
{
    ug_path from = ug_dump_project(path);
    const char *to = ug_poster_project(p->poster);
    bool has_runs = false;
    if (!*from.text || strcmp(from.text, to) == 0 || strcmp(from.text, p->renamed.text) == 0)
        return true;
    if (!p->into && !ug_poster_finds_runs(p->poster, &has_runs, error))
        return ug_fail_at(error, "the dump is of the project %s, and the token of %s", from.text,
                          to);
    if (has_runs)
        return ug_fail(
            error, UG_BAD_INPUT,
            "the dump is of the project %s, and the token is of %s, which has runs of its "
            "own; use a token of %s, or mix the two with --into %s",
            from.text, to, from.text, to);
    p->renamed = from;
    cli_complain(
        ug_path_of("the dump is of the project %s, and is being loaded into %s", from.text, to)
            .text);
    return true;
}

/* One bad report does not hold back the others. */
static bool post_file(const char *path, void *context, ug_error *error)
{
    posting *p = context;
    ug_receipt receipt;
    if (!check_project(p, path, error))
        return false;
    json_auto_t *report = ug_json_load(path, error);
    if (report)
        ug_provenance_add(&p->provenance, report, path);
    if (report && *p->provenance.newer.text)
        cli_complain(
            ug_path_of("%s is older than %s, so it counts as a run of uncommitted changes; "
                       "--commit says what it measured",
                       path, p->provenance.newer.text)
                .text);
    p->found++;
    if (report &&
        (ug_poster_send(p->poster, report, &receipt, error) || ug_fail_at(error, "%s", path))) {
        cli_print_receipt(stdout, path, &receipt);
    } else {
        cli_complain(error->message);
        p->status = UG_MAX(p->status, (int)error->kind);
    }
    return true;
}

static bool post_path(posting *p, const char *path, ug_error *error)
{
    if (!ug_is_folder(path))
        return post_file(path, p, error);
    int before = p->found;
    return ug_dump_check(path, error) && ug_folder_walk(path, ".json", post_file, p, error) &&
           (p->found > before || ug_fail(error, UG_BAD_INPUT, "%s has no reports", path));
}

static bool empty_spool(posting *p, ug_error *error)
{
    int sent, waiting;
    bool ok = ug_poster_flush(p->poster, &sent, &waiting, error);
    if (sent || (ok && !waiting && !p->found))
        printf("Sent %d from the spool.\n", sent);
    if (waiting) {
        ug_error why;
        ug_error_set(&why, UG_CANNOT_RUN, "%s; the next post will send the %d in the spool",
                     ug_poster_obstacle(p->poster), waiting);
        cli_complain(why.message);
        p->status = p->status ? p->status : UG_CANNOT_RUN;
    }
    return ok;
}

static bool find_server(const cli_arguments *arguments, ug_path *server, ug_error *error)
{
    const char *named = cli_value(arguments, &flag_server);
    *server = ug_path_of("%s", named ? named : ug_variable("ULPGATE_SERVER", ""));
    if (!server->text[0] && ug_is_file(UG_CONFIG_FILE)) {
        ug_config *config = ug_config_load(UG_CONFIG_FILE, error);
        if (!config)
            return false;
        *server = ug_path_of("%s", config->server ? config->server : "");
        ug_config_free(config);
    }
    return server->text[0] ||
           ug_fail(error, UG_BAD_INPUT, "--server is needed, such as http://127.0.0.1:8080");
}

static int run(const cli_arguments *arguments, ug_error *error)
{
    ug_path server;
    int64_t attempts = CLI_POST_ATTEMPTS;
    posting p = {.provenance = {.commit = cli_value(arguments, &flag_commit),
                                .branch = cli_value(arguments, &flag_branch),
                                .run = cli_value(arguments, &flag_run),
                                .runner = cli_value(arguments, &flag_runner)},
                 .into = cli_value(arguments, &flag_into)};
    bool ok = find_server(arguments, &server, error) &&
              cli_integer(arguments, &flag_attempts, 1, 100, &attempts, error) &&
              cli_integer(arguments, &flag_pull_request, 1, INT32_MAX, &p.provenance.pull_request,
                          error) &&
              (p.poster = cli_open_poster(server.text, (int)attempts, error)) &&
              (!p.into || strcmp(p.into, ug_poster_project(p.poster)) == 0 ||
               ug_fail(error, UG_BAD_INPUT, "--into names %s, and the token is of the project %s",
                       p.into, ug_poster_project(p.poster)));
    for (int i = 0; ok && i < arguments->n_operands; i++)
        ok = post_path(&p, arguments->operands[i], error);
    ok = ok && empty_spool(&p, error);
    ug_poster_close(p.poster);
    ug_provenance_free(&p.provenance);
    return ok ? p.status : -1;
}

const cli_command cli_post = {
    .name = "post",
    .usage = "[REPORT...] [flags]",
    .summary = "Send reports to the dashboard",
    .details =
        "The token is read from ULPGATE_TOKEN. A report is a file or a folder of them, such as a\n"
        "dump. One that names no commit gets that of the checkout here. Posting twice stores "
        "once.\n"
        "While the server is out of reach, reports wait in " CLI_WORK_FOLDER
        "/spool for the next post,\n"
        "and the exit status is 3. One that it will never take is renamed to *.refused.\n"
        "Of a finding's files, only its case and its script are posted.\n"
        "\n"
        "A run on a detached head joins the history if the checkout shows its commit on\n"
        "the default branch. One from outside any checkout joins only a history that has\n"
        "no commits. Each runner has its own history, so give each kind of hardware one.\n"
        "\nExamples:\n"
        "  ulpgate post report.json --server http://127.0.0.1:8080\n"
        "  ulpgate post backup/liger --server https://ulpgate.example.org\n",
    .flags = {&flag_server, &flag_commit, &flag_branch, &flag_pull_request, &flag_run, &flag_runner,
              &flag_attempts, &flag_into},
    .run = run,
};

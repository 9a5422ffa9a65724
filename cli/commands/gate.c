/* ulpgate gate */
#include "ci/github/publish.h"
#include "ci/render/render.h"
#include "ci/runner/code/source.h"
#include "cli/decision.h"
#include "cli/terminal.h"

static const cli_flag flag_github = {"--github", "",
                                     "also tell GitHub: status, comment, summary, annotations"};
static const cli_flag flag_annotate = {
    "--annotate", "", "only GitHub's summary and annotations, which need no token"};

/* A slip in a label would leave nothing to judge. */
static bool read_runners(const char *list, ug_region *region, const ug_reports *reports,
                         const ug_ledger *ledger, ug_names *runners, ug_error *error)
{
    ug_names labels = {0};
    UG_EACH (entry, ledger->entries)
        ug_names_add_once(region, &labels, entry->series.place.runner);
    UG_EACH (reported, reports->environments)
        ug_names_add_once(region, &labels, reported->environment.lane.runner);
    for (char word[128]; labels.count && ug_next_word(&list, word, sizeof word);) {
        int index = ug_choose("runner", word, labels.items, labels.count, error);
        if (index < 0)
            return false;
        ug_names_add_once(region, runners, labels.items[index]);
    }
    return true;
}

static json_t *decide(const cli_arguments *arguments, ug_error *error)
{
    ug_auto_region region = {0};
    ug_reports reports;
    ug_ledger ledger;
    ug_date today = ug_today();
    ug_gate_options options = {.today = today.text};
    json_t *json = NULL;
    if (cli_load_reports(arguments, &region, &reports, false, &ledger, error) &&
        read_runners(cli_value(arguments, &flag_runner), &region, &reports, &ledger,
                     &options.runners, error) &&
        ug_source_check(&reports, ledger.path, error)) {
        ug_decision decision = ug_gate_decide(&region, &reports, &ledger, &options);
        if (region.failed || !(json = ug_decision_to_json(&decision)))
            (void)ug_fail_memory(error);
    }
    return json;
}

/* What cannot be told to GitHub is a warning, and never changes the exit status. */
static void warn(ug_error *error)
{
    ug_error_place(error, "warning: GitHub");
    cli_complain(error->message);
}

/* The annotations, the step summary, the commit status and the comment. */
static void tell_github(const cli_arguments *arguments, const json_t *decision)
{
    ug_auto_text commands = {0};
    ug_annotations_write(&commands, decision);
    fputs(ug_text_get(&commands), cli_prints(arguments) ? stdout : stderr); /* Actions reads both */
    fflush(stdout);

    ug_error error;
    if (!ug_github_summarise(decision, &error))
        warn(&error);
    if (cli_value(arguments, &flag_github) && !ug_github_publish(decision, &error))
        warn(&error);
}

/* Where the gate could not decide, so that an earlier "passed" does not stay. */
static void tell_github_of_error(const cli_arguments *arguments, const ug_error *error)
{
    json_auto_t *decision = json_pack(
        "{si sb ss s[{ss sb ss so}]}", "format", UG_DECISION_FORMAT, "passed", false, "summary",
        "The gate could not decide", "changes", "kind", "error", "blocks", true, "title",
        "A report or the ledger cannot be used", "message", ug_json_text(error->message));
    tell_github(arguments, decision);
}

static int run(const cli_arguments *arguments, ug_error *error)
{
    bool github = cli_value(arguments, &flag_github) || cli_value(arguments, &flag_annotate);
    json_auto_t *decision = decide(arguments, error);
    if (!decision) {
        if (github)
            tell_github_of_error(arguments, error);
        return -1;
    }
    if (cli_prints(arguments))
        cli_print_decision(decision);
    bool written = cli_write_json(arguments, decision, error) &&
                   cli_write_decision(arguments, decision, NULL, error);
    if (github)
        tell_github(arguments, decision);
    int status = !ug_json_flag_at(decision, "passed");
    return written ? status : -1;
}

const cli_command cli_gate = {
    .name = "gate",
    .usage = "REPORT... [flags]",
    .summary = "Compare reports with the ledger, and fail if the numbers are worse",
    .details =
        "A report is a file from `ulpgate ci`, or a folder of them. Give those of every "
        "runner and\n"
        "shard: whatever the ledger has and no report does is missing, and blocks. Nothing "
        "is run.\n"
        "\n"
        "--github needs a GITHUB_TOKEN with \"statuses: write\" and \"pull-requests: write\",\n"
        "and sends it only to GITHUB_API_URL. Actions sets that, GITHUB_REPOSITORY,\n"
        "GITHUB_EVENT_PATH, GITHUB_STEP_SUMMARY, GITHUB_SERVER_URL and GITHUB_RUN_ID.\n"
        "ULPGATE_GITHUB_CONTEXT names the status and the comment, for a repository with\n"
        "several gates. ULPGATE_GITHUB_WAIT limits all requests together (default 90 s).\n"
        "Whatever GitHub does, the exit status is the verdict's.\n"
        "\nExamples:\n"
        "  ulpgate gate " CLI_WORK_FOLDER "/report.json\n"
        "  ulpgate gate " CLI_WORK_FOLDER "/report.json --runner h100\n"
        "  ulpgate gate reports/ --github\n",
    .flags = {&flag_ledger, &flag_runner, &flag_github, &flag_annotate, &flag_json, &flag_junit,
              &flag_markdown},
    .run = run,
};

/* ulpgate fuzz */
#include "cli/terminal.h"
#include "fuzz/campaign.h"

#include <sodium.h>
#include <unistd.h>

/* On a terminal, one line that is redrawn; in a log, a line every ten seconds. */
static void show_progress(const ug_progress *p)
{
    static double logged;
    bool live = isatty(STDERR_FILENO);
    if (!live && p->seconds < logged + 10)
        return;
    logged = p->seconds;
    fprintf(stderr, "%s%3.0f%%  %.0f s  %s cases (%s/s)  corpus %d  findings %d%s%s%s",
            live ? "\r" : "", 100 * UG_MIN(p->share, 1), p->seconds, cli_count(p->cases),
            cli_count((int64_t)((double)p->cases / UG_MAX(p->seconds, 0.001))), p->corpus,
            p->findings, p->shrinking ? "  shrinking " : "", p->shrinking ? p->shrinking : "",
            live ? "\033[K" : "\n");
}

static bool read_dtypes(const char *list, uint32_t *dtypes, ug_error *error)
{
    char word[64];
    *dtypes = list ? 0 : UG_ALL_FLOAT_DTYPES;
    for (ug_dtype dtype; ug_next_word(&list, word, sizeof word); *dtypes |= UG_BIT(dtype))
        if (!ug_dtype_parse(word, &dtype, error))
            return false;
    return *dtypes || ug_fail(error, UG_BAD_INPUT, "--dtype needs one of fp32, bf16, fp16");
}

static bool read_search(const cli_arguments *arguments, ug_search *search, ug_error *error)
{
    *search = (ug_search){.seconds = 60};
    search->huge = arguments->flags[FLAG_HUGE] != NULL;
    search->merge = arguments->flags[FLAG_MERGE] != NULL;
    if (search->merge && (arguments->flags[FLAG_TIME] || arguments->flags[FLAG_RUNS]))
        return ug_fail(error, UG_BAD_INPUT,
                       "--merge runs the whole corpus, and takes no --time or --runs");
    if (arguments->flags[FLAG_TIME] && arguments->flags[FLAG_RUNS])
        return ug_fail(error, UG_BAD_INPUT, "give --time or --runs, not both");
    int64_t seed = randombytes_uniform(1000000000);
    bool ok = read_dtypes(arguments->flags[FLAG_DTYPE], &search->dtypes, error) &&
              cli_seconds(arguments, FLAG_TIME, &search->seconds, error) &&
              cli_integer(arguments, FLAG_RUNS, 1, INT64_C(1) << 48, &search->runs, error) &&
              cli_integer(arguments, FLAG_SEED, 0, INT64_MAX, &seed, error);
    search->seed = (uint64_t)seed;
    return ok;
}

static int run(const cli_arguments *arguments, ug_error *error)
{
    ug_campaign campaign = {.ops = arguments->operands,
                            .n_ops = arguments->n_operands,
                            .findings = cli_findings_folder(),
                            .show = show_progress};
    int64_t jobs = 1;
    if (!read_search(arguments, &campaign.search, error) ||
        !cli_integer(arguments, FLAG_JOBS, 1, UG_MAX_JOBS, &jobs, error) ||
        !cli_crew_options(arguments, &campaign.crew, error))
        return -1;
    campaign.crew.jobs = (int)jobs;
    ug_path own_corpus = ug_path_of(CLI_WORK_FOLDER "/corpus/%s", campaign.crew.target.name);
    campaign.corpus =
        arguments->flags[FLAG_CORPUS] ? arguments->flags[FLAG_CORPUS] : own_corpus.text;
    if (ug_is_file(campaign.corpus)) {
        ug_error_set(error, UG_BAD_INPUT, "--corpus needs a folder, and %s is a file",
                     campaign.corpus);
        return -1;
    }
    ug_path shipped = ug_shipped_path("seeds");
    const char *seeds = arguments->flags[FLAG_SEEDS];
    if (!campaign.search.merge && !(seeds && strcmp(seeds, "none") == 0))
        campaign.seeds = seeds ? seeds : shipped.text;
    /* A slip in an op's name is told before a shipped target takes seconds to load. */
    for (int i = 0; i < campaign.n_ops && !strchr(campaign.crew.target.argument.text, '/'); i++)
        if (ug_op_find(campaign.ops[i], error) < 0)
            return -1;
    json_t *report = ug_fuzz(&campaign, error);
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
    return cli_conclude(arguments, report, error);
}

const cli_command cli_fuzz = {
    .name = "fuzz",
    .usage = "[OP...] --target T [flags]",
    .summary = "Search for cases on which a target's kernels are wrong",
    .details =
        "With no op, all that the target has are fuzzed. Each finding is shrunk, and stored with\n"
        "a reproducer under " CLI_FINDINGS ". Ctrl-C ends the run early and keeps everything.\n"
        "A run outlasts --time to finish a call, and by 30 s or so to shrink a finding.\n"
        "With one job and the same corpus, --seed and --runs repeat a run exactly.\n"
        "\nExamples:\n"
        "  ulpgate fuzz --target cpu --time 10\n"
        "  ulpgate fuzz layer_norm rope --target liger --dtype bf16 --jobs 4\n"
        "  ulpgate fuzz swiglu --target liger --huge --time 120\n"
        "  ulpgate fuzz --target liger --merge\n"
        "  ulpgate fuzz --target my_kernels.py --runs 2000 --seed 1 --json report.json\n",
    .flags = UG_BIT(FLAGS) - 1,
    .judges = true,
    .run = run,
};

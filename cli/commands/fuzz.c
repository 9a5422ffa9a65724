/* ulpgate fuzz */
#include "cli/terminal.h"
#include "fuzz/campaign.h"

#include <sodium.h>
#include <unistd.h>

static const cli_flag flag_time = {"--time", "SECONDS", "how long to fuzz (default 60)"};
static const cli_flag flag_overtime = {"--overtime", "SECONDS",
                                       "at most, for what --time left unchecked"};
static const cli_flag flag_runs = {"--runs", "N",
                                   "or how many cases; no clock then affects the run"};
static const cli_flag flag_dtype = {"--dtype", "LIST", "any of fp32,bf16,fp16 (default all)"};
static const cli_flag flag_seed = {"--seed", "N", "default: a fresh one, which is printed"};
static const cli_flag flag_jobs = {"--jobs", "N", "workers (default: as cores and memory allow)"};
static const cli_flag flag_corpus = {"--corpus", "DIR",
                                     "to continue and grow (default .ulpgate/corpus/TARGET)"};
static const cli_flag flag_seeds = {"--seeds", "DIR",
                                    "to start from, or none (default: the shipped ones)"};
static const cli_flag flag_merge = {"--merge", "",
                                    "do not fuzz: remove the corpus's cases that add nothing"};
static const cli_flag flag_huge = {"--huge", "",
                                   "only tensors past 2^31 elements; seconds for each case"};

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
            p->findings,
            p->shrinking   ? "  shrinking "
            : p->share > 1 ? "  overtime"
                           : "",
            p->shrinking ? p->shrinking : "", live ? "\033[K" : "\n");
}

static bool read_search(const cli_arguments *arguments, ug_search *search, ug_error *error)
{
    *search = (ug_search){.seconds = 60, .dtypes = UG_CASE_DTYPES};
    search->huge = cli_value(arguments, &flag_huge) != NULL;
    search->merge = cli_value(arguments, &flag_merge) != NULL;
    if (search->merge && (cli_value(arguments, &flag_time) || cli_value(arguments, &flag_runs)))
        return ug_fail(error, UG_BAD_INPUT,
                       "--merge runs the whole corpus, and takes no --time or --runs");
    if (cli_value(arguments, &flag_time) && cli_value(arguments, &flag_runs))
        return ug_fail(error, UG_BAD_INPUT, "give --time or --runs, not both");
    if (cli_value(arguments, &flag_overtime) && (search->merge || cli_value(arguments, &flag_runs)))
        return ug_fail(error, UG_BAD_INPUT, "--overtime extends --time, not --runs or --merge");
    int64_t seed = randombytes_uniform(1000000000), overtime = -1;
    bool ok = cli_dtypes(arguments, &flag_dtype, &search->dtypes, error) &&
              cli_seconds(arguments, &flag_time, &search->seconds, error) &&
              cli_integer(arguments, &flag_overtime, 0, INT32_MAX, &overtime, error) &&
              cli_integer(arguments, &flag_runs, 1, INT64_C(1) << 48, &search->runs, error) &&
              cli_integer(arguments, &flag_seed, 0, INT64_MAX, &seed, error);
    search->seed = (uint64_t)seed;
    search->overtime = overtime >= 0 ? (double)overtime : UG_MAX(4 * search->seconds, 120);
    return ok;
}

static int run(const cli_arguments *arguments, ug_error *error)
{
    ug_campaign campaign = {.ops = arguments->operands,
                            .n_ops = arguments->n_operands,
                            .whole = true,
                            .ops_named = arguments->n_operands > 0,
                            .dtypes_named = cli_value(arguments, &flag_dtype) != NULL,
                            .findings = cli_findings_folder(),
                            .show = show_progress};
    if (!read_search(arguments, &campaign.search, error))
        return -1;
    /* These must repeat exactly, or need all of the memory. */
    int64_t jobs = campaign.search.runs || campaign.search.merge || campaign.search.huge;
    if (!cli_integer(arguments, &flag_jobs, 1, UG_MAX_JOBS, &jobs, error) ||
        !cli_pool_options(arguments, &campaign.pool, error))
        return -1;
    campaign.pool.jobs = (int)jobs;
    ug_path own_corpus = ug_path_of(CLI_WORK_FOLDER "/corpus/%s", campaign.pool.target.name);
    campaign.corpus =
        cli_value(arguments, &flag_corpus) ? cli_value(arguments, &flag_corpus) : own_corpus.text;
    if (ug_is_file(campaign.corpus))
        return cli_refuse(error, "--corpus needs a folder, and %s is a file", campaign.corpus);
    ug_path shipped = ug_shipped_path("seeds");
    const char *seeds = cli_value(arguments, &flag_seeds);
    if (!campaign.search.merge && !(seeds && strcmp(seeds, "none") == 0))
        campaign.seeds = seeds ? seeds : shipped.text;
    /* A slip in an op's name is told before a shipped library takes seconds to load. A file or an
     * adapter may have ops of its own. */
    const ug_target_spec *target = &campaign.pool.target;
    for (int i = 0; i < campaign.n_ops && !target->python && !strchr(target->argument.text, '/');
         i++)
        if (ug_op_find(campaign.ops[i], error) < 0)
            return -1;
    json_t *report = ug_fuzz(&campaign, error);
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
    return cli_conclude(arguments, report, cli_print_report, error);
}

const cli_command cli_fuzz = {
    .name = "fuzz",
    .usage = "[OP...] --target T [flags]",
    .summary = "Search for cases on which a target's kernels are wrong",
    .details =
        "With no op, all that the target has are fuzzed. Each finding is shrunk, and stored with\n"
        "a reproducer under " CLI_FINDINGS ". Ctrl-C ends the run early and keeps everything.\n"
        "A run goes on past --time until every op and dtype has had its cases, for at most\n"
        "--overtime (four times as long, or 120 s if that is more), and 30 s to shrink a finding.\n"
        "With no finding, one that was interrupted or left something unchecked exits with 3.\n"
        "--runs, --merge and --huge have one worker unless --jobs is given. With one, and the\n"
        "same corpus, --seed and --runs repeat a run exactly.\n"
        "\nExamples:\n"
        "  ulpgate fuzz --target cpu --time 10\n"
        "  ulpgate fuzz layer_norm rope --target liger --dtype bf16 --jobs 4\n"
        "  ulpgate fuzz swiglu --target liger --huge --time 120\n"
        "  ulpgate fuzz --target liger --merge\n"
        "  ulpgate fuzz --target my_kernels.py --runs 2000 --seed 1 --json report.json\n",
    .flags = {TARGET_FLAGS, &flag_time, &flag_overtime, &flag_runs, &flag_dtype, &flag_seed,
              &flag_jobs, &flag_corpus, &flag_seeds, &flag_merge, &flag_huge, &flag_json},
    .judges = true,
    .run = run,
};

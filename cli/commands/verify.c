/* ulpgate verify */
#include "base/json_lists.h"
#include "ci/runner/machine.h"
#include "ci/slurm/slurm.h"
#include "ci/verify/cluster/cluster.h"
#include "cli/show_verify.h"
#include "fuzz/report/report.h"

#include <stdlib.h>

static const cli_flag flag_time = {"--time", "SECONDS",
                                   "in all, for more cases than the usual ones"};
static const cli_flag flag_where = {"--device", "D",
                                    "cpu, cuda or cuda:N (default: every GPU, or else cpu)"};
static const cli_flag flag_seed = {"--seed", "N", "of the weights and the cases (default 0)"};
static const cli_flag flag_patience = {"--timeout", "SECONDS",
                                       "before a small call is a hang (default 30)"};
static const cli_flag flag_room = {"--memory", "MIB",
                                   "for float64, which then goes in pieces (default: half)"};
static const cli_flag flag_jobs = {"--jobs", "N", "solutions at once (default: one for each GPU)"};
static const cli_flag flag_shard = {"--shard", "I/N", "verify every Nth solution, from the Ith"};
static const cli_flag flag_executor = {"--executor", "NAME",
                                       "local (the default), or slurm with --jobs tasks"};
static const cli_flag flag_serve = {"--serve", "",
                                    "answer each line of JSON on standard input with a report"};

enum { USUAL_TASKS = 8 /* on a cluster */, LONGEST_REQUEST = 64 << 10 };

static bool read_shard(const char *text, ug_verify_batch *batch, ug_error *error)
{
    char *end = NULL;
    long shard = text ? strtol(text, &end, 10) : 1;
    long shards = !text ? 1 : *end == '/' ? strtol(end + 1, &end, 10) : 0;
    if ((end && *end) || shard < 1 || shard > shards || shards > INT32_MAX)
        return ug_fail(error, UG_BAD_INPUT, "--shard must be I/N, with I from 1 to N, not \"%s\"",
                       text);
    batch->shard = (int)shard - 1;
    batch->shards = (int)shards;
    return true;
}

static bool is_device(const char *text)
{
    const char *index = ug_after(text, "cuda:");
    return index ? *index && strlen(index) <= 2 && !index[strspn(index, "0123456789")]
                 : strcmp(text, "cpu") == 0 || strcmp(text, "cuda") == 0;
}

static bool read_verifier(const cli_arguments *arguments, ug_verifier *v, ug_error *error)
{
    int64_t jobs = 0, mebibytes = 0;
    v->device = cli_value(arguments, &flag_where);
    if (v->device && !is_device(v->device))
        return ug_fail(error, UG_BAD_INPUT, "device \"%s\" is not one of cpu, cuda, cuda:N",
                       v->device);
    if (!cli_integer(arguments, &flag_jobs, 1, UG_MAX_JOBS, &jobs, error) ||
        !cli_integer(arguments, &flag_room, 1, INT32_MAX, &mebibytes, error))
        return false;
    bool takes_any =
        !cli_value(arguments, &flag_serve) && (!v->device || strcmp(v->device, "cuda") == 0);
    json_auto_t *gpus = takes_any ? ug_machine_gpus() : NULL;
    v->gpus = json_array_size(gpus) > 1 ? (int)UG_MIN(json_array_size(gpus), UG_MAX_JOBS) : 0;
    v->jobs = jobs ? (int)jobs : UG_MAX(v->gpus, 1);
    v->memory = (double)mebibytes * 0x1p20;
    return true;
}

/* Null or absent leaves it as it is. */
static bool read_seconds(const json_t *request, const char *key, double *seconds, ug_error *error)
{
    const json_t *given = json_object_get(request, key);
    if (!given || json_is_null(given))
        return true;
    *seconds = json_number_value(given);
    return (*seconds > 0 && *seconds < 1e9) ||
           ug_fail(error, UG_BAD_INPUT, "%s must be a positive number of seconds", key);
}

static json_t *answer(ug_verifier *verifier, ug_verify_batch batch, const char *line,
                      ug_error *error)
{
    static const char *const keys[] = {"problem", "solution", "seed", "time", "timeout"};
    const char *unmarked = ug_after(line, "\xEF\xBB\xBF"), *solution;
    json_auto_t *request = json_loads(unmarked ? unmarked : line, 0, NULL);
    if (!ug_json_expect_keys(request, "a request", keys, UG_COUNT(keys), error) ||
        !ug_json_read_string(json_object_get(request, "problem"), "problem", &batch.problem,
                             error) ||
        !ug_json_read_string(json_object_get(request, "solution"), "solution", &solution, error) ||
        (json_object_get(request, "seed") &&
         !ug_json_read_integer(json_object_get(request, "seed"), "seed", 0, INT32_MAX, &batch.seed,
                               error)) ||
        !read_seconds(request, "time", &batch.time, error) ||
        !read_seconds(request, "timeout", &batch.timeout, error))
        return NULL;
    batch.solutions = &solution;
    batch.n_solutions = 1;
    json_t *report = ug_verify(verifier, &batch, error);
    if (report)
        ug_report_finish(report);
    return report;
}

/* Gives the line's length, of which `line` has what fits; or -1 at the end. */
static int64_t read_line(char line[LONGEST_REQUEST + 1])
{
    int64_t length = 0;
    int next;
    for (; (next = getchar()) != EOF && next != '\n'; length++)
        line[UG_MIN(length, LONGEST_REQUEST)] = (char)next;
    line[UG_MIN(length, LONGEST_REQUEST)] = '\0';
    return next == EOF && !length ? -1 : length;
}

static void serve(ug_verifier *verifier, const ug_verify_batch *defaults)
{
    static char line[LONGEST_REQUEST + 1];
    for (int64_t length; (length = read_line(line)) >= 0;) {
        ug_error error;
        ug_error_set(&error, UG_BAD_INPUT,
                     "a request is longer than %d KiB: it takes files' paths, not their texts",
                     LONGEST_REQUEST >> 10);
        json_auto_t *report =
            length <= LONGEST_REQUEST ? answer(verifier, *defaults, line, &error) : NULL;
        report = report ? report : ug_report_of_error("verify", &error);
        json_dumpf(report, stdout, JSON_COMPACT);
        putchar('\n');
        fflush(stdout);
    }
}

static void show_wait(const ug_runner_config *runner, const char *reason, void *context)
{
    (void)runner;
    (void)context;
    fputs("waiting for Slurm: ", stderr);
    cli_put_line(stderr, reason, 2);
}

static json_t *verify_on_slurm(const cli_arguments *arguments, const ug_verifier *verifier,
                               const ug_verify_batch *batch, ug_error *error)
{
    const cli_flag *const passed[] = {&flag_time, &flag_where, &flag_seed, &flag_patience,
                                      &flag_room};
    json_auto_t *flags = json_array();
    for (int i = 0; i < UG_COUNT(passed); i++)
        if (cli_value(arguments, passed[i]))
            json_array_append_new(
                flags, json_sprintf("%s=%s", passed[i]->name, cli_value(arguments, passed[i])));
    ug_verify_cluster cluster = {
        .executor = ug_execute_on_slurm,
        .tasks = cli_value(arguments, &flag_jobs) ? verifier->jobs : USUAL_TASKS,
        .needs_gpu = !verifier->device || strcmp(verifier->device, "cpu") != 0,
        .flags = flags,
        .interrupts = verifier->interrupts,
        .waits = show_wait};
    return ug_verify_on_cluster(&cluster, batch, error);
}

static int run(const cli_arguments *arguments, ug_error *error)
{
    static const char *const executors[] = {"local", "slurm"};
    const char *executor = cli_value(arguments, &flag_executor);
    int on_slurm =
        executor ? ug_choose("executor", executor, executors, UG_COUNT(executors), error) : 0;
    if (on_slurm < 0)
        return -1;
    if (on_slurm && (cli_value(arguments, &flag_serve) || cli_value(arguments, &flag_shard)))
        return cli_refuse(error,
                          "--executor slurm makes its own shards, and takes no --shard or --serve");
    bool serves = cli_value(arguments, &flag_serve) != NULL;
    ug_verifier verifier = {.serves = serves};
    ug_verify_batch batch = {0};
    if (serves && (arguments->n_operands || cli_value(arguments, &flag_shard) ||
                   cli_value(arguments, &flag_json)))
        return cli_refuse(error,
                          "--serve takes its files from standard input, and no --shard or --json");
    if (!serves && arguments->n_operands < 2)
        return cli_refuse(error, "verify needs a problem, and then at least one solution");
    if (!cli_seconds(arguments, &flag_time, &batch.time, error) ||
        !cli_seconds(arguments, &flag_patience, &batch.timeout, error) ||
        !cli_integer(arguments, &flag_seed, 0, INT32_MAX, &batch.seed, error) ||
        !read_shard(cli_value(arguments, &flag_shard), &batch, error) ||
        !read_verifier(arguments, &verifier, error))
        return -1;
    /* In the workers, huge pages make each solution's fork and first writes cheaper. */
    setenv("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1", 0);
    if (serves) {
        serve(&verifier, &batch);
        ug_verifier_end(&verifier);
        return 0;
    }
    batch.problem = arguments->operands[0];
    batch.solutions = arguments->operands + 1;
    batch.n_solutions = arguments->n_operands - 1;
    batch.folder = CLI_WORK_FOLDER "/verify";
    batch.show = cli_show_solution_progress;
    verifier.interrupts = cli_count_interrupts();
    json_t *report = on_slurm ? verify_on_slurm(arguments, &verifier, &batch, error)
                              : ug_verify(&verifier, &batch, error);
    ug_verifier_end(&verifier);
    return cli_conclude(arguments, report, cli_print_solutions, error);
}

const cli_command cli_verify = {
    .name = "verify",
    .usage = "PROBLEM SOLUTION... [flags]",
    .summary = "Judge generated kernels against a benchmark's problem",
    .details = "A problem is a KernelBench file, SOL-ExecBench's definition.json or its folder\n"
               "beside workload.jsonl, or a file under a FlashInfer-Bench trace's definitions/.\n"
               "Stored inputs are looked for in FLASHINFER_TRACE_DIR, and above the definition.\n"
               "\n"
               "A solution is a .py file with ModelNew or run, a solution's JSON, or a folder of\n"
               "those; TVM-FFI's binding needs apache-tvm-ffi. In a folder, every .py file\n"
               "counts but the problem and those that others import. Each runs in a process of\n"
               "its own: on the problem's inputs, and then on other values and sizes. After an\n"
               "interruption the same command resumes. This is no sandbox: a solution can do\n"
               "whatever you can.\n"
               "\n"
               "A line for --serve is {\"problem\": \"p.py\", \"solution\": \"s.py\"}.\n"
               "\nExamples:\n"
               "  ulpgate verify 23_Softmax.py mine.py\n"
               "  ulpgate verify definition.json solutions/ --time 60 --json report.json\n"
               "  ulpgate verify 23_Softmax.py samples/ --jobs 4 --shard 2/8\n"
               "  ulpgate verify 23_Softmax.py samples/ --executor slurm --jobs 16\n",
    .flags = {&flag_time, &flag_where, &flag_seed, &flag_patience, &flag_room, &flag_jobs,
              &flag_shard, &flag_executor, &flag_serve, &flag_json},
    .judges = true,
    .run = run,
};

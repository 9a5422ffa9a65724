/* Starts a job's pool, and does the jobs that need little more: preparing and fuzzing. */
#include "ci/runner/jobs/job.h"

#include "base/capture.h"
#include "ci/runner/jobs/patience.h"
#include "fuzz/campaign.h"
#include "fuzz/report/report.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>

static bool read_pool_options(const json_t *job, ug_pool_options *options, ug_error *error)
{
    *options = (ug_pool_options){.jobs = 1,
                                 .program = "/proc/self/exe",
                                 .history = ug_json_string_at(job, "history"),
                                 .only = json_string_value(json_object_get(job, "only")),
                                 .timeout = json_number_value(json_object_get(job, "timeout")),
                                 .memory_limit = ug_json_number_at(job, "memory") * 0x1p20};
    if (!ug_target_locate(ug_json_string_at(job, "argument"), ug_json_string_at(job, "device"),
                          &options->target, error))
        return false;
    UG_FORMAT(options->target.name, "%s", ug_json_string_at(job, "target"));
    options->target.may_only_patch = ug_json_flag_at(job, "trains");
    return true;
}

void ug_job_waive(ug_shared *shared, const json_t *job)
{
    shared->n_waived = 0;
    UG_EACH_ITEM (waiver, json_object_get(job, "waivers")) {
        ug_known *known = &shared->waived[shared->n_waived];
        if (shared->n_waived == UG_MAX_KNOWN || !ug_known_from_json(waiver, known, UG_UNREAD))
            continue;
        /* A crash that comes and goes is no reason to keep away from every case. */
        known->stray = known->failure.symptom <= UG_HANG && ug_json_flag_at(waiver, "flaky");
        shared->n_waived++;
    }
}

/* Lets a target's `build` include <ulpgate/target.h> with no flag, wherever ulpgate is installed.
 * gcc, clang and nvcc search CPATH after every -I, so a copy that the build names comes first. */
static void offer_headers(void)
{
    ug_auto_text path = {0};
    ug_text_add(&path, "%s", ug_variable("CPATH", ""));
    ug_text_join(&path, ":", "%s", ug_shipped_path("include").text);
    setenv("CPATH", ug_text_get(&path), 1);
}

static bool build(const char *command, ug_error *error)
{
    enum { LAST_WORDS = 1500 };
    /* Held until this process ends: targets and runners may share what is built. */
    if (!ug_folder_create(".ulpgate", error))
        return false;
    int lock = open(".ulpgate/build.lock", O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (lock >= 0)
        flock(lock, LOCK_EX);
    offer_headers();
    ug_auto_text output = {0};
    bool ok = ug_capture((const char *[]){"sh", "-c", command, NULL}, NULL, 1e9, &output, error);
    const char *text = ug_text_get(&output);
    if (output.length > LAST_WORDS && strchr(text + output.length - LAST_WORDS, '\n'))
        text = strchr(text + output.length - LAST_WORDS, '\n') + 1;
    if (!ok)
        ug_error_set(error, UG_CANNOT_RUN, "its build failed: %s\n%s", command, text);
    return ok;
}

/* Compilers leave their names in a library's .comment section. */
static void name_compiler(json_t *environment, const char *data, size_t size)
{
    static const char *const marks[] = {"clang version ", "GCC: ("};
    for (int i = 0; i < UG_COUNT(marks) && !json_object_get(environment, "compiler"); i++) {
        const char *found = memmem(data, size, marks[i], strlen(marks[i]));
        char name[128];
        UG_FORMAT(name, "%s", found ? found : "");
        if (found)
            json_object_set_new(environment, "compiler", ug_json_text(name));
    }
}

/* What the target offers; and of a library, which file it is and what compiled it. */
static void describe_caps(const ug_pool *pool, json_t *report)
{
    const ug_target_spec *spec = &pool->options.target;
    json_t *ops = ug_json_member(report, "ops", JSON_OBJECT);
    for (int op = 0; op < ug_op_count(); op++)
        json_object_set_new(ops, ug_op_at(op)->name,
                            json_pack("{si sb sb si so}", "nodes", ug_op_graph(op)->n_nodes,
                                      "unloaded", pool->caps.ops[op].unloaded, "listed",
                                      pool->caps.ops[op].listed, "dtypes",
                                      (int)pool->caps.ops[op].dtypes, "note",
                                      ug_json_text(pool->caps.ops[op].note)));
    size_t size;
    ug_path file;
    ug_auto_free char *data =
        spec->python ? NULL : ug_file_read(spec->library.text, (size_t)1 << 30, &size, UG_UNREAD);
    if (!data)
        return;
    if (realpath(spec->library.text, file.text))
        json_object_set_new(report, "file", ug_json_text(file.text));
    name_compiler(json_object_get(report, "environment"), data, size);
}

static volatile sig_atomic_t overdue;

/* A run winds up by itself within 30 s of its time, unless a trial of shrinking is compiling. */
static void end_if_overdue(const ug_progress *progress)
{
    const double overtime = 40;
    if (progress->share > 1 && progress->seconds * (1 - 1 / progress->share) > overtime)
        overdue = 2;
}

typedef struct fuzzing {
    const json_t *job;
    json_t *sampled;
} fuzzing;

static void waive(ug_shared *shared, const void *context)
{
    ug_job_waive(shared, ((const fuzzing *)context)->job);
}

static void sample(const ug_case *c, const ug_outcome *outcome, bool avoided, void *context)
{
    ug_job_keep_sample(((fuzzing *)context)->sampled, c, outcome, avoided);
}

static json_t *fuzz(const json_t *job, ug_error *error)
{
    fuzzing f = {job, NULL};
    const char *ops[UG_MAX_OPS];
    ug_path seeds = ug_shipped_path("seeds");
    ug_campaign campaign = {.search = {.seed = ug_json_integer_at(job, "seed"),
                                       .runs = ug_json_integer_at(job, "runs"),
                                       .seconds = ug_json_number_at(job, "seconds"),
                                       .dtypes = ug_json_integer_at(job, "dtypes")},
                            .ops = ops,
                            .corpus = ug_json_string_at(job, "corpus"),
                            .findings = ug_json_string_at(job, "findings"),
                            .seeds = seeds.text,
                            .waive = waive,
                            .sample = sample,
                            .context = &f};
    UG_EACH_ITEM (op, json_object_get(job, "ops"))
        if (campaign.n_ops < UG_MAX_OPS)
            ops[campaign.n_ops++] = json_string_value(op);
    if (!read_pool_options(job, &campaign.pool, error))
        return NULL;
    campaign.pool.interrupts = &overdue;
    campaign.show = campaign.search.runs ? NULL : end_if_overdue;
    f.sampled = json_object();
    json_t *report = ug_fuzz(&campaign, error);
    json_object_update_new(report, f.sampled);
    json_object_del(report, "interrupted");
    /* The pinned cases have judged the ops, however little time there was for more. */
    if (overdue)
        json_object_del(report, "incomplete");
    return report;
}

ug_pool *ug_job_start_pool(const json_t *job, ug_error *error)
{
    ug_pool_options options;
    ug_pool *pool = read_pool_options(job, &options, error) ? ug_pool_start(&options, error) : NULL;
    if (pool)
        ug_patience_watch(pool);
    return pool;
}

json_t *ug_job_run_on(const json_t *job, ug_pool *pool)
{
    json_t *report = ug_report_begin(pool, "ci");
    if (ug_json_is(job, "job", "prepare")) {
        describe_caps(pool, report);
        return report;
    }
    ug_error error;
    int op = ug_op_find(ug_json_string_at(job, "name"), &error);
    bool ok = op >= 0;
    if (ok && ug_json_is(job, "job", "replay"))
        ok = ug_job_replay(job, pool, op, report, &error);
    else if (ok && ug_json_is(job, "job", "describe"))
        ok = ug_job_describe(job, pool, report, &error);
    else if (ok)
        ok = (json_object_get(job, "in_sequence") ? ug_job_retrace
                                                  : ug_job_confirm)(job, pool, report, &error);
    if (!ok)
        ug_report_fall_short(report, "%s", error.message);
    return report;
}

json_t *ug_job_run(const json_t *job, ug_error *error)
{
    if (json_object_get(job, "queue"))
        return ug_job_serve_queue(job, error);
    if (ug_json_is(job, "job", "fuzz"))
        return fuzz(job, error);
    if (*ug_json_string_at(job, "build") && !build(ug_json_string_at(job, "build"), error))
        return NULL;
    ug_pool *pool = ug_job_start_pool(job, error);
    json_t *report = pool ? ug_job_run_on(job, pool) : NULL;
    ug_pool_end(pool);
    return report;
}

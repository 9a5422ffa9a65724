/* A process that takes jobs from a queue until none is left, so that a target is started once for
 * each core and not once for each job: starting PyTorch can take longer than a job does.
 *
 * A job is taken by creating its claim, a file that only one process can. The claim says who has
 * it, and is at the same time the job's result should its time run out. */
#include "ci/runner/jobs/job.h"

#include "fuzz/report/report.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

/* For the signal handler. */
static ug_path claim, result;

static void give_up(int signal)
{
    (void)signal;
    _exit(rename(claim.text, result.text) == 0 ? 0 : UG_CANNOT_RUN);
}

ug_path ug_job_claim_path(const char *of_result)
{
    return ug_path_of("%s.claim", of_result);
}

bool ug_job_is_claimed_by(const char *of_result, const char *taker)
{
    ug_path path = ug_job_claim_path(of_result);
    json_auto_t *json = ug_json_load(path.text, UG_UNREAD);
    return ug_json_is(json, "taker", taker);
}

/* A task that was lost and is run again takes up the job that it had. */
static bool take(const char *taker, double limit)
{
    if (ug_is_file(result.text))
        return false;
    int file = open(claim.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return ug_job_is_claimed_by(result.text, taker);
    json_auto_t *json = json_pack("{ss so}", "taker", taker, "incomplete",
                                  json_sprintf("it did not end within %g s", limit));
    json_dumpfd(json, file, 0);
    close(file);
    return true;
}

json_t *ug_job_serve_queue(const json_t *queue, ug_error *error)
{
    const double limit = ug_json_number_at(queue, "limit");
    ug_pool *pool = NULL;
    bool ok = true;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, NULL);
    UG_EACH_ITEM (path, json_object_get(queue, "queue")) {
        result = ug_path_of("%s", json_string_value(path));
        claim = ug_job_claim_path(result.text);
        if (!ok || !take(ug_json_string_at(queue, "taker"), limit))
            continue;
        alarm((unsigned)ceil(limit));
        ug_path file = ug_path_of("%s.job", result.text);
        json_auto_t *job = ug_json_load(file.text, error);
        pool = pool ? pool : ug_job_start_pool(queue, error);
        if (pool && ug_json_is(job, "job", "confirm"))
            ug_pool_dismiss(pool, 0); /* a failure is to show again in a new process */
        json_auto_t *report =
            job && pool ? ug_job_run_on(job, pool) : ug_report_of_error("ci", error);
        alarm(0);
        ok = ug_json_save(result.text, report, error);
    }
    ug_pool_end(pool);
    return ok ? json_object() : NULL;
}

/* Every run is a fork of the fork server, in python/ulpgate/converge/checkpoints/training.py, and
 * every check is a diff.
 *
 * The unbroken run sums the same two halves of each batch as the two ranks do. The band comes from
 * a repeat, a run on whole batches and a run row by row, so right code lies far inside it. Repeats
 * can agree by luck, so a resumed run fails by its bits only after eight unbroken runs have agreed
 * on one result and eight resumed runs on another. AdamW's moments are compared as well as the
 * weights, since Adam cancels a gradient's scale. */
#include "ci/converge/checkpoints/training.h"

#include "base/file.h"
#include "base/json_lists.h"
#include "ci/converge/checkpoints/diff.h"

#include <string.h>

/* Nothing can be compared without the first ESSENTIAL ones. */
enum { ESSENTIAL = 3, RANKS = 2 };
static const struct {
    const char *name, *what;
    ug_check check;
} runs[] = {
    {"base", "making the model", UG_CHECK_TRAINING},
    {"calls", "one step", UG_CHECK_TRAINING},
    {"unbroken", "training and saving", UG_CHECK_TRAINING},
    {"repeated", "training again", UG_CHECK_TRAINING},
    {"whole_batch", "training on whole batches", UG_CHECK_TRAINING},
    {"row_by_row", "training row by row", UG_CHECK_TRAINING},
    {"resumed", "resuming", UG_CHECK_RESUME},
    {"resumed_again", "resuming again", UG_CHECK_RESUME},
    {"merged", "merging the adapter", UG_CHECK_MERGE},
    {"two_ranks", "training under FSDP", UG_CHECK_WORLD_SIZE},
};

/* In this order, so that the first one alone is the noise of a repeat. */
static const char *const right_runs[] = {"repeated", "whole_batch", "row_by_row"};
static const char *const state[] = {"weights", "optimizer.safetensors"};

bool ug_training_ran(const ug_saved_runs *training, const char *run)
{
    const json_t *outcome = json_object_get(training->outcomes, run);
    return ug_json_is(outcome, "status", "done");
}

typedef struct placed {
    ug_diff diff;
    ug_path expected, got, adapter, noise[UG_COUNT(right_runs)];
} placed;

static const char *place_path(ug_path *to, const char *folder, const char *path)
{
    *to = ug_path_of("%s/%s", folder, path ? path : "");
    return path ? to->text : NULL;
}

static const ug_diff *place(placed *p, const ug_diff *diff, const char *folder)
{
    p->diff = *diff;
    p->diff.expected = place_path(&p->expected, folder, diff->expected);
    p->diff.got = place_path(&p->got, folder, diff->got);
    p->diff.adapter = place_path(&p->adapter, folder, diff->adapter);
    for (int i = 0; i < diff->n_noise; i++)
        p->diff.noise[i] = place_path(&p->noise[i], folder, diff->noise[i]);
    return &p->diff;
}

/* Its paths are within the training's folder. A file that cannot be read fails the check too. */
static bool judge(const ug_saved_runs *training, ug_checks *checks, ug_diff diff, ug_error *error)
{
    placed p;
    ug_auto_text command = {0};
    ug_diff_describe(&command, place(&p, &diff, training->kept));
    checks->command = ug_text_get(&command);
    bool ok = ug_diff_judge(place(&p, &diff, training->folder), checks, error);
    if (!ok && error->kind == UG_BAD_INPUT) {
        ug_check_fail(checks, UG_FAULT(diff.check, "unreadable", NULL), "%s", error->message);
        ok = true;
    }
    checks->command = NULL;
    return ok;
}

static bool judge_run(const ug_saved_runs *training, ug_checks *checks, const char *run,
                      ug_check check, int n_noise, ug_error *error)
{
    for (int part = 0; part < UG_COUNT(state); part++) {
        ug_path expected, got, noise[UG_COUNT(right_runs)];
        ug_diff diff = {.expected = place_path(&expected, "unbroken", state[part]),
                        .got = place_path(&got, run, state[part]),
                        .n_noise = n_noise,
                        .check = check};
        for (int i = 0; i < UG_COUNT(right_runs); i++)
            diff.noise[i] = place_path(&noise[i], right_runs[i], state[part]);
        if (!judge(training, checks, diff, error))
            return false;
    }
    return true;
}

static bool judge_export(const ug_saved_runs *training, ug_checks *checks, const char *run,
                         ug_error *error)
{
    ug_path weights, export;
    ug_diff diff = {.expected = "base",
                    .got = place_path(&export, run, "export"),
                    .dtype = training->dtype,
                    .keys_only = true,
                    .check = UG_CHECK_KEYS};
    if (!judge(training, checks, diff, error))
        return false;
    diff.expected = place_path(&weights, run, "weights");
    diff.keys_only = false;
    diff.check = UG_CHECK_VALUES;
    return judge(training, checks, diff, error);
}

static bool is_repeated(const ug_saved_runs *training, const char *run, const char *again)
{
    bool identical = true;
    for (int part = 0; identical && part < UG_COUNT(state); part++) {
        ug_path first = ug_path_of("%s/%s/%s", training->folder, run, state[part]);
        ug_path second = ug_path_of("%s/%s/%s", training->folder, again, state[part]);
        identical = ug_checkpoints_identical(first.text, second.text);
    }
    return identical;
}

static bool both_repeat(const ug_saved_runs *training)
{
    return is_repeated(training, "unbroken", "repeated") &&
           is_repeated(training, "resumed", "resumed_again");
}

static json_t *failed_run(const char *status, const ug_error *error)
{
    return json_pack("{ss so}", "status", status, "message", ug_json_text(error->message));
}

/* The first failure of a rank, which ends the others since they may be waiting for it. */
static json_t *make_run(const ug_server *server, int training, const char *run)
{
    const double calls_in_a_run = 20, default_timeout = 30; /* of a Python target's call */
    double timeout = ug_json_number_at(server->job, "timeout");
    double seconds = calls_in_a_run * (timeout > 0 ? timeout : default_timeout);
    double until = ug_now() + seconds;
    int count = strcmp(run, "two_ranks") == 0 ? RANKS : 1;
    ug_child ranks[RANKS] = {0};
    ug_frame frame = {0};
    ug_error error;
    json_t *outcome = NULL;
    for (int i = 0; !outcome && i < count; i++)
        if (!ug_server_fork(server, &ranks[i],
                            json_pack("{si ss si}", "training", training, "run", run, "rank", i),
                            &error))
            outcome = failed_run("exception", &error);
    for (int left = count, i; !outcome;) {
        ug_heard heard = ug_children_listen(ranks, count, until - ug_now(), &frame, &i);
        if (heard == UG_HEARD_NOTHING) {
            ug_error_set(&error, UG_CANNOT_RUN, "it did not end within %g s", seconds);
            outcome = failed_run("hang", &error);
        } else if (heard == UG_HEARD_DEATH) {
            ug_child_fail(&ranks[i], "the process", &error);
            outcome = failed_run("crash", &error);
        } else if (!--left || !ug_json_is(frame.json, "status", "done")) {
            outcome = json_incref(frame.json);
        } else {
            ug_child_end(&ranks[i]);
        }
    }
    for (int i = 0; i < count; i++)
        ug_child_end(&ranks[i]);
    ug_frame_free(&frame);
    return outcome;
}

static bool only_resuming_differs(const ug_saved_runs *training)
{
    return ug_training_ran(training, "repeated") && ug_training_ran(training, "resumed") &&
           ug_training_ran(training, "resumed_again") &&
           !is_repeated(training, "unbroken", "resumed") && both_repeat(training);
}

static void send_outcomes(int socket, int index, json_t *outcomes)
{
    ug_frame_send_json(socket, json_pack("{so}", ug_path_of("%d", index).text, outcomes));
}

static void supervise(int socket, const void *context, int index)
{
    const ug_server *server = context;
    const json_t *planned = json_array_get(json_object_get(server->job, "trainings"), index);
    ug_path folder = ug_path_of("%s/%d", ug_json_string_at(server->job, "folder"), index);
    json_t *outcomes = json_object();
    ug_saved_runs training = {.folder = folder.text, .outcomes = outcomes};
    for (int i = 0; i < UG_COUNT(runs); i++) {
        if (runs[i].check != UG_CHECK_MERGE || ug_json_is(planned, "variant", "lora"))
            json_object_set_new(outcomes, runs[i].name, make_run(server, index, runs[i].name));
        if (i < ESSENTIAL && !ug_training_ran(&training, runs[i].name))
            break;
    }
    /* A right patch that seldom changes a bit may have just two outcomes. Two runs of each kind
     * then split by kind up to one time in 8, and eight of each one time in 32,768. */
    const int more_of_each = 6;
    for (int i = 0; i < 2 * more_of_each && only_resuming_differs(&training); i++) {
        const char *run = i % 2 ? "repeated" : "resumed_again";
        json_object_set_new(outcomes, run, make_run(server, index, run));
    }
    send_outcomes(socket, index, outcomes);
}

static void give_up(const void *server, int index, int sent, const ug_error *how)
{
    (void)server;
    if (!sent)
        send_outcomes(UG_PARENT_SOCKET, index, json_pack("{so}", "base", failed_run("crash", how)));
}

void ug_checkpoints_server(const ug_server *server)
{
    int count = (int)json_array_size(json_object_get(server->job, "trainings"));
    ug_server_share_out(server, &(ug_server_work){count, supervise, give_up, server});
}

bool ug_saved_runs_judge(const ug_saved_runs *training, ug_checks *checks, ug_error *error)
{
    for (int i = 0; i < UG_COUNT(runs); i++) {
        const json_t *outcome = json_object_get(training->outcomes, runs[i].name);
        if (ug_json_is(outcome, "status", "skipped"))
            ug_check_doubt(checks, runs[i].check, runs[i].what,
                           ug_json_string_at(outcome, "message"));
        else if (outcome && !ug_training_ran(training, runs[i].name))
            ug_check_fail(checks,
                          UG_FAULT(runs[i].check, ug_json_string_at(outcome, "status"), NULL),
                          "%s: %s", runs[i].what, ug_json_string_at(outcome, "message"));
    }
    if (!ug_training_ran(training, "unbroken"))
        return true;
    bool ok = judge_export(training, checks, "unbroken", error);
    if (ok && ug_training_ran(training, "merged"))
        ok = judge(training, checks,
                   (ug_diff){.expected = "base",
                             .got = "merged",
                             .adapter = "unbroken/export",
                             .dtype = training->dtype,
                             .check = UG_CHECK_MERGE},
                   error);
    for (int i = 0; i < UG_COUNT(right_runs); i++)
        if (!ug_training_ran(training, right_runs[i]))
            return ok;
    /* Then a resumed run has no excuse for other bits. Where it has others, supervise() has
     * already gone on repeating both runs, and left any repeat that differed. */
    bool repeats = both_repeat(training);
    if (ok && ug_training_ran(training, "resumed"))
        ok = judge_run(training, checks, "resumed", UG_CHECK_RESUME,
                       repeats ? 1 : UG_COUNT(right_runs), error);
    if (ok && ug_training_ran(training, "two_ranks"))
        ok = judge_run(training, checks, "two_ranks", UG_CHECK_WORLD_SIZE, UG_COUNT(right_runs),
                       error) &&
             judge_export(training, checks, "two_ranks", error);
    return ok;
}

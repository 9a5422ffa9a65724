/* The work folder of a run, and what it takes to resume one. */
#include "ci/runner/session.h"

#include "base/macros.h"
#include "base/process.h"
#include "base/version.h"
#include "ci/runner/code/origin.h"
#include "ci/runner/code/source.h"
#include "ci/runner/machine.h"
#include "fuzz/report/report.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static bool add_lanes(ug_session *s, ug_error *error)
{
    const ug_config *config = s->config;
    json_t *configured = ug_json_member(s->report, "configured", JSON_ARRAY);
    if (!(s->lanes = calloc((size_t)config->n_runners * config->n_targets, sizeof *s->lanes)))
        return ug_fail_memory(error);
    for (const ug_runner_config *runner = config->runners;
         runner < config->runners + config->n_runners; runner++) {
        bool chosen = ug_json_lists(s->options->runners, runner->label);
        if (chosen && runner->jobs && !s->options->jobs)
            s->slots = s->slots ? UG_MIN(s->slots, runner->jobs) : runner->jobs;
        for (int i = 0; i < config->n_targets; i++) {
            const ug_target_config *target = &config->targets[i];
            if (!ug_config_pairs(target, runner))
                continue;
            json_t *place = json_pack("{ss ss}", "target", target->name, "runner", runner->label);
            json_array_append_new(configured, place);
            if (chosen)
                s->lanes[s->n_lanes++] = (ug_lane){
                    .target = target, .runner = runner, .place = place, .ops = json_object()};
        }
    }
    return s->n_lanes || ug_fail(error, UG_BAD_INPUT, "%s gives that runner no target to test",
                                 config->path.text);
}

/* A base that was built as the change says would have any fault that the change's flags bring. */
static void configure_base(ug_session *s)
{
    const char *slash = strrchr(s->config->path.text, '/'),
               *name = slash ? slash + 1 : s->config->path.text;
    ug_error ignored; /* the change may be what adds or mends it */
    ug_path path = ug_path_of("%s/%s", s->folders[1].text, name);
    const ug_config *own = s->base_config = ug_config_load(path.text, &ignored);
    for (ug_lane *lane = s->lanes; own && lane < s->lanes + s->n_lanes; lane++) {
        for (int i = 0; i < own->n_targets; i++)
            if (strcmp(own->targets[i].name, lane->target->name) == 0)
                lane->base_target = &own->targets[i];
        for (int i = 0; i < own->n_runners; i++)
            if (strcmp(own->runners[i].label, lane->runner->label) == 0)
                lane->base_runner = &own->runners[i];
        lane->as_configured =
            lane->base_target && strcmp(lane->base_target->target, lane->target->target) == 0;
    }
}

/* Where the change has moved its configuration from; or an empty text. */
static ug_path moved_from(const ug_session *s, const char *base)
{
    ug_path was = ug_git_brief(base, "ls-files", "--", ":(top,glob)**/" UG_CONFIG_FILE, NULL);
    bool still_there = ug_is_file(ug_path_of("%s/%s", s->roots[0].text, was.text).text);
    return still_there || strchr(was.text, '\n') ? (ug_path){""} : was;
}

/* The base has the configuration's folder where we have it, unless the change has moved that. */
static bool find_base(ug_session *s, ug_error *error)
{
    const char *base = s->options->base;
    if (!ug_is_folder(base))
        return ug_fail(error, UG_BAD_INPUT, "--base needs a checkout, and %s is not a folder",
                       base);
    ug_path prefix = ug_git_brief(s->config->folder.text, "rev-parse", "--show-prefix", NULL);
    ug_path inner = ug_path_of("%s/%s", base, prefix.text), moved = moved_from(s, base);
    if (*moved.text)
        inner = ug_path_parent(ug_path_of("%s/%s", base, moved.text).text);
    if (!realpath(ug_is_folder(inner.text) ? inner.text : base, s->folders[1].text))
        return ug_fail(error, UG_BAD_INPUT, "%s: %s", base, strerror(errno));
    if (strcmp(s->folders[0].text, s->folders[1].text) == 0)
        return ug_fail(error, UG_BAD_INPUT,
                       "--base is the checkout under test, so every finding would be in the base; "
                       "git worktree add makes another");

    json_t *about = ug_json_member(s->report, "base", JSON_OBJECT);
    json_auto_t *commit =
        ug_git(s->folders[1].text, "rev-parse", "--verify", "--quiet", "HEAD", NULL);
    json_object_set(about, "commit", json_string_length(commit) ? commit : json_null());
    configure_base(s);
    const char *file = (s->base_config ? s->base_config : s->config)->ledger;
    ug_path path = ug_path_of("%s/%s", s->folders[1].text, file);
    ug_auto_region region = {0};
    ug_ledger ledger;
    ug_error why;
    if (ug_ledger_load(&region, *file == '/' ? file : path.text, true, &ledger, &why))
        json_object_set_new(about, "ledger", ug_ledger_outline(&ledger));
    else /* the change may be what mends it */
        json_object_set_new(about, "unreadable_ledger", ug_json_text(why.message));
    s->roots[1] = ug_checkout_root(s->folders[1].text);
    return true;
}

/* A target may import Python that git does not track yet. */
static void add_untracked(json_t *all, const char *folder)
{
    json_auto_t *listed = ug_git(folder, "-c", "core.quotePath=false", "ls-files", "--others",
                                 "--exclude-standard", "--", "*.py", NULL);
    const char *lines = json_string_value(listed);
    for (ug_path name; ug_next_part(&lines, "\n", name.text, sizeof name.text);) {
        ug_path path = ug_path_of("%s/%s", folder, name.text);
        struct stat status;
        if (stat(path.text, &status) == 0)
            json_array_append_new(all, json_pack("[III]", (json_int_t)status.st_size,
                                                 (json_int_t)status.st_mtim.tv_sec,
                                                 (json_int_t)status.st_mtim.tv_nsec));
    }
}

/* All that a run must share with the one that it resumes. The targets come in with each job. */
static ug_digest fingerprint(const ug_session *s)
{
    const ug_run_options *o = s->options;
    json_auto_t *all =
        json_pack("[s O o f I s]", UG_VERSION, json_object_get(s->config->document, "root"),
                  ug_ledger_outline(o->ledger), o->fuzz_time, (json_int_t)o->seed,
                  ug_json_string_at(json_object_get(s->report, "base"), "commit"));
    for (int side = 0; side < 2 && *s->folders[side].text; side++) {
        const char *folder = s->folders[side].text;
        json_array_append_new(all, ug_git(folder, "rev-parse", "HEAD", NULL));
        json_array_append_new(all, ug_git(folder, "diff", "--no-ext-diff", "HEAD", "--", NULL));
        add_untracked(all, folder);
    }
    return ug_json_digest(all);
}

static bool take_folder(ug_session *s, ug_error *error)
{
    const ug_run_options *o = s->options;
    ug_auto_text name = {0};
    UG_EACH_ITEM (label, o->runners)
        ug_text_join(&name, "+", "%s", json_string_value(label));
    s->work = ug_path_of(o->shards > 1 ? "%s/.ulpgate/ci/%.160s-%dof%d" : "%s/.ulpgate/ci/%.160s",
                         s->config->folder.text, ug_text_get(&name), o->shard, o->shards);
    ug_path parent = ug_path_parent(s->work.text), lock = ug_path_of("%s.lock", s->work.text);
    ug_path ignore = ug_path_of("%s/.ulpgate/.gitignore", s->config->folder.text);
    if (!ug_folder_create(parent.text, error) ||
        !(ug_is_file(ignore.text) || ug_file_write(ignore.text, "*\n", 2, error)))
        return false;
    s->lock = open(lock.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    /* Some shared file systems have no locks. */
    return flock(s->lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
           ug_fail(error, UG_CANNOT_RUN, "another ulpgate ci is running in %s", s->work.text);
}

static ug_path state_path(const ug_session *s)
{
    return ug_path_of("%s/unfinished.json", s->work.text);
}

/* The number of the CI's run, which its attempts share; or null. */
static const char *run_number(void)
{
    return getenv("GITHUB_RUN_ID") ? getenv("GITHUB_RUN_ID") : getenv("CI_PIPELINE_ID");
}

/* A job that is run again searches where it did before, or a blocked change could try its luck. */
static int64_t fresh_seed(void)
{
    enum { SEEDS = 1000000000 };
    return run_number() ? (int64_t)(strtoull(run_number(), NULL, 10) % SEEDS)
                        : randombytes_uniform(SEEDS);
}

ug_path ug_session_history(const ug_session *s)
{
    return ug_path_of("%s/history", s->work.text);
}

void ug_session_note_source(ug_session *s)
{
    ug_digest digest = ug_source_digest(s->folders[0].text, s->config->ledger);
    json_object_set_new(json_object_get(s->report, "run"), "untracked",
                        ug_source_untracked(s->roots[0].text));
    if (*digest.text)
        ug_json_list_once(ug_json_member(json_object_get(s->report, "run"), "sources", JSON_ARRAY),
                          digest.text);
}

static bool resume_or_begin(ug_session *s, ug_error *error)
{
    const ug_run_options *o = s->options;
    ug_path path = state_path(s);
    ug_digest digest = fingerprint(s);
    json_auto_t *state = ug_json_load(path.text, UG_UNREAD);
    json_t *run = ug_describe_run(s->config->folder.text);
    json_object_set_new(s->report, "run", run);
    ug_session_note_source(s);
    if (o->shards > 1)
        json_object_set_new(run, "shard", json_pack("[ii]", o->shard, o->shards));
    /* Shards of a commit that no CI ties together are taken for one run. */
    if (o->shards > 1 && !run_number())
        json_object_set_new(run, "id", json_sprintf("shards-of-%d", o->shards));
    bool ok = true;
    if (ug_json_is(state, "fingerprint", digest.text)) {
        s->seed = ug_json_integer_at(state, "seed");
    } else {
        s->seed = o->seed >= 0 ? o->seed : fresh_seed();
        json_decref(state);
        state = json_pack("{ss sI}", "fingerprint", digest.text, "seed", (json_int_t)s->seed);
        ug_folder_remove(s->work.text);
        ok = ug_json_save(path.text, state, error);
    }
    json_object_set_new(s->report, "seed", json_integer(s->seed));
    return ok;
}

bool ug_session_open(ug_session *s, const ug_run_options *options, ug_error *error)
{
    bool here = options->executor == ug_execute_locally;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    *s = (ug_session){.options = options,
                      .config = options->config,
                      .folders = {options->config->folder},
                      .roots = {ug_checkout_root(options->config->folder.text)},
                      .began = now.tv_sec * INT64_C(1000000000) + now.tv_nsec,
                      .digests = json_object(),
                      .lock = -1,
                      .slots = options->jobs,
                      .started = ug_now(),
                      .gpus = here ? ug_machine_gpus() : NULL};
    s->report = json_pack("{si ss si sn sO s[] s[] s[] s[] s{}}", "format", UG_REPORT_FORMAT,
                          "command", "ci", "rule", UG_RULE_VERSION, "run", "runners",
                          options->runners, "environments", "results", "findings", "jobs", "cases");
    if (!realpath("/proc/self/exe", s->program.text))
        return ug_fail(error, UG_CANNOT_RUN, "cannot find this program: %s", strerror(errno));
    if (!add_lanes(s, error) || (options->base && !find_base(s, error)))
        return false;
    if (!s->slots)
        s->slots = here ? ug_machine_slots() : INT16_MAX;
    return take_folder(s, error) && resume_or_begin(s, error) &&
           ug_folder_create(ug_session_history(s).text, error);
}

void ug_session_close(ug_session *s, bool finished)
{
    ug_path path = state_path(s);
    if (finished) {
        unlink(path.text);
        ug_folder_remove(ug_session_history(s).text);
    }
    if (s->lock >= 0)
        close(s->lock);
    for (ug_lane *lane = s->lanes; lane < s->lanes + s->n_lanes; lane++) {
        json_decref(lane->prepared[0]);
        json_decref(lane->prepared[1]);
        json_decref(lane->stamps[0]);
        json_decref(lane->stamps[1]);
        json_decref(lane->ops);
    }
    free(s->lanes);
    ug_config_free(s->base_config);
    json_decref(s->gpus);
    json_decref(s->digests);
    json_decref(s->open_cases);
    json_decref(s->report);
}

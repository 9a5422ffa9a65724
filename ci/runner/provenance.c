/* Which code ran. A change that ran other code than its own has not been tested, a base that ran
 * the change's would excuse each of its faults, and what was measured of one library says nothing
 * of another.
 *
 * So the run fails if the change loads an installed copy in place of its own code, or if both
 * builds write one file, as `make install` does. A base that loads the change's code is not used,
 * and each side has its own TORCH_EXTENSIONS_DIR. `gate` refuses a report that measured other code
 * than the checkout has. */
#include "ci/runner/session.h"

#include "base/process.h"
#include "ci/runner/code/code.h"
#include "kernels/loader.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

ug_path ug_code_folder(const ug_session *s, const ug_lane *lane, bool of_base, bool preparing)
{
    return ug_path_of("%s/loaded/%d%s%s", s->work.text, (int)(lane - s->lanes),
                      of_base ? "-base" : "", preparing ? "-prepare" : "");
}

typedef struct side {
    ug_checkout checkout;
    ug_path target;
} side;

static const ug_checkout *checkout_of(const ug_session *s, const ug_lane *lane, bool of_base,
                                      side *room)
{
    const char *target = ug_lane_target(lane, of_base)->target;
    ug_path given = ug_path_of("%s/%s", *target == '/' ? "" : s->folders[of_base].text, target);
    if (!realpath(given.text, room->target.text))
        room->target = given;
    room->checkout = (ug_checkout){s->roots[of_base].text, s->roots[!of_base].text,
                                   room->target.text, s->digests};
    return &room->checkout;
}

/* What Triton, Inductor and PoCL compile is made from code that is recorded, and is named by it.
 * Both sides may share such a cache, and a CI often keeps it inside the checkout. */
static void read_stamps(const ug_session *s, const ug_lane *lane, bool of_base, bool preparing,
                        json_t *stamps)
{
    static const char *const caches[] = {"TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR",
                                         "POCL_CACHE_DIR"};
    json_auto_t *all = json_object();
    ug_stamps_read(all, ug_code_folder(s, lane, of_base, preparing).text);
    ug_path folders[UG_COUNT(caches)];
    for (int i = 0; i < UG_COUNT(caches); i++) {
        const char *given =
            json_string_value(json_object_get(ug_lane_environment(lane, of_base), caches[i]));
        given = given ? given : getenv(caches[i]);
        if (!given || !*given ||
            !realpath(
                ug_path_of("%s/%s", *given == '/' ? "" : s->folders[of_base].text, given).text,
                folders[i].text))
            folders[i].text[0] = '\0';
    }
    UG_EACH_MEMBER (path, stamp, all) {
        bool cached = strstr(path, "/.triton/cache/") || strstr(path, "/torchinductor_") ||
                      strstr(path, "/pocl/kcache/");
        for (int i = 0; i < UG_COUNT(caches); i++)
            cached |= ug_path_below(path, folders[i].text) != NULL;
        if (!cached)
            json_object_set_nocheck(stamps, path, stamp);
    }
}

/* ulpgate may be built inside the checkout that it tests, and is no part of it. */
static json_t *without_ours(const ug_session *s, const json_t *stamps)
{
    json_t *rest = json_copy((json_t *)stamps);
    ug_path shipped = ug_path_parent(ug_shipped_path("python").text), real;
    const char *ours = realpath(shipped.text, real.text) ? real.text : shipped.text;
    UG_EACH_MEMBER (path, stamp, stamps)
        if (ug_path_below(path, ours) || strstr(path, "/libulpgate.so") ||
            strcmp(path, s->program.text) == 0)
            json_object_del(rest, path);
    return rest;
}

static bool find_foreign(const ug_session *s, const ug_lane *lane, bool of_base,
                         const json_t *stamps, ug_shadow *shadow)
{
    side change, base;
    json_auto_t *theirs = without_ours(s, stamps);
    return of_base ? ug_find_borrowed(checkout_of(s, lane, true, &base),
                                      checkout_of(s, lane, false, &change), theirs, shadow)
                   : ug_find_shadow(checkout_of(s, lane, false, &change), theirs, shadow);
}

static void forget_base(ug_session *s, const ug_lane *lane)
{
    UG_EACH_ITEM (finding, json_object_get(s->report, "findings"))
        if (ug_same_lane(finding, lane->place))
            json_object_del(finding, "base");
    UG_EACH_ITEM (result, json_object_get(s->report, "results")) {
        for (int sampled = 0; sampled < 2 && ug_same_lane(result, lane->place); sampled++) {
            UG_EACH_MEMBER (id, trial, json_object_get(result, sampled ? "samples" : "trials")) {
                json_object_del(trial, "base");
                json_object_del(trial, "base_varied");
            }
        }
    }
}

/* Takes `why` over, as the failure of the side's last prepare job. */
static void disqualify(ug_session *s, ug_lane *lane, bool of_base, json_t *why)
{
    json_t *last = NULL;
    UG_EACH_ITEM (job, json_object_get(s->report, "jobs"))
        if (ug_json_is(job, "job", "prepare") && !json_object_get(job, "base") == !of_base &&
            ug_same_lane(job, lane->place))
            last = job;
    json_object_set_new(last, "failure", why);
    json_decref(lane->prepared[of_base]);
    lane->prepared[of_base] = NULL;
    if (of_base)
        forget_base(s, lane);
}

static json_t *explain(const ug_shadow *shadow, bool of_base)
{
    ug_text text = {0};
    if (of_base)
        ug_text_add(
            &text,
            "It loads %s, the same file as the change may, and not its own %s. So it is not used.",
            shadow->loaded.text, shadow->own.text);
    else
        ug_text_add(
            &text,
            "It loads %s, which differs from the checkout's %s, so the change was not tested. ",
            shadow->loaded.text, shadow->own.text);
    if (!of_base && *shadow->packages.text)
        ug_text_add(
            &text,
            "Uninstall that copy, install the checkout again, or put %s first on PYTHONPATH.",
            shadow->packages.text);
    else if (!of_base)
        ug_text_add(&text,
                    "Link with an rpath into the checkout, or take that copy off LD_LIBRARY_PATH.");
    return ug_json_take_text(&text);
}

static bool prepare(ug_session *s, json_t *jobs, ug_lane *lane, bool of_base, ug_error *error)
{
    ug_path record = ug_code_folder(s, lane, of_base, true);
    ug_folder_remove(record.text);
    json_t *spec = ug_session_add(s, jobs, lane, "prepare", NULL, of_base);
    if (json_array_size(lane->target->models) || lane->target->checkpoints)
        json_object_set_new(spec, "trains", json_true());
    const char *build = ug_lane_target(lane, of_base)->build;
    if (build && !(of_base && *lane->base_packages.text))
        json_object_set_new(spec, "build", json_string(build));
    return ug_folder_create(record.text, error) &&
           ug_folder_create(ug_code_folder(s, lane, of_base, false).text, error);
}

/* Every later job is named by a digest of `prepared`, and so of this code. */
static void take_prepared(ug_session *s, const json_t *job)
{
    ug_lane *lane = ug_job_lane(s, job);
    bool of_base = ug_json_at(job, "spec", "base");
    json_decref(lane->prepared[of_base]);
    json_decref(lane->stamps[of_base]);
    lane->prepared[of_base] =
        json_object_get(job, "failure") ? NULL : json_incref(json_object_get(job, "output"));
    json_t *stamps = lane->stamps[of_base] = json_object();
    read_stamps(s, lane, of_base, true, stamps);
    side room;
    json_object_set_new(lane->prepared[of_base], "code",
                        ug_code_describe(checkout_of(s, lane, of_base, &room), stamps));
    if (lane->prepared[of_base] && !json_object_size(stamps))
        disqualify(s, lane, of_base,
                   json_string("It left no record of the code that it loaded; is the disk full?"));
}

/* Whether there is another configuration to try a base with. */
static bool reconfigure(ug_session *s, ug_lane *lane)
{
    if (lane->prepared[1] || !lane->base_target ||
        (ug_same_text(lane->base_target->target, lane->target->target) &&
         ug_same_text(lane->base_target->build, lane->target->build) &&
         (!lane->base_runner || lane->base_runner->environment == lane->runner->environment ||
          json_equal(lane->base_runner->environment, lane->runner->environment))))
        return false;
    lane->as_configured = !lane->as_configured;
    UG_EACH_ITEM (job, json_object_get(s->report, "jobs"))
        if (json_object_get(job, "base") && ug_same_lane(job, lane->place))
            json_object_del(job, "failure");
    return true;
}

/* A base whose package is installed from the change is sent to its own. */
static bool redirect(ug_session *s, ug_lane *lane)
{
    ug_shadow shadow;
    if (!lane->prepared[1] || !find_foreign(s, lane, true, lane->stamps[1], &shadow) ||
        !*shadow.packages.text)
        return false;
    lane->base_packages = shadow.packages;
    return true;
}

/* Prepares each base once more for which `mend` finds a way. */
static bool retry_bases(ug_session *s, bool (*mend)(ug_session *, ug_lane *), ug_error *error)
{
    json_auto_t *jobs = json_array();
    bool ok = true;
    for (ug_lane *lane = s->lanes; lane < s->lanes + s->n_lanes; lane++)
        ok = ok && (!mend(s, lane) || prepare(s, jobs, lane, true, error));
    ok = ok && ug_session_run(s, jobs, error);
    UG_EACH_ITEM (job, ok ? jobs : NULL)
        take_prepared(s, job);
    return ok;
}

/* A library outside both checkouts that has just been written: by one build, and then by the other.
 */
static const char *find_built_by_both(const ug_session *s, const ug_lane *lane)
{
    const char *file = ug_json_string_at(lane->prepared[0], "file");
    UG_EACH_MEMBER (path, stamp, lane->target->build && *file ? lane->stamps[0] : NULL) {
        side room;
        struct stat status;
        bool beside =
            strcmp(path, file) == 0 || !ug_checkout_holds(checkout_of(s, lane, false, &room), path);
        if (beside && json_object_get(lane->stamps[1], path) && stat(path, &status) == 0 &&
            status.st_mtim.tv_sec * 1000000000LL + status.st_mtim.tv_nsec >= s->began)
            return path;
    }
    return NULL;
}

static bool check_sides(ug_session *s, ug_lane *lane, ug_error *error)
{
    const char *shared = find_built_by_both(s, lane),
               *file = ug_json_string_at(lane->prepared[1], "file");
    if (shared)
        return ug_fail(error, UG_BAD_INPUT,
                       "%s: the change and its base build the same file, %s; build target %s "
                       "inside the checkout, and give its path from the configuration's folder",
                       s->config->path.text, shared, lane->target->name);
    if (*file && ug_json_is(lane->prepared[0], "file", file) && strpbrk(lane->target->target, "/."))
        disqualify(
            s, lane, true,
            json_sprintf("It opens the same file as the change, %s, so it is not used.", file));
    ug_shadow shadow;
    for (int of_base = 0; of_base < 2; of_base++)
        if (lane->prepared[of_base] &&
            find_foreign(s, lane, of_base, lane->stamps[of_base], &shadow))
            disqualify(s, lane, of_base, explain(&shadow, of_base));
    return true;
}

static bool remove_result(const char *path, void *unused, ug_error *error)
{
    (void)unused, (void)error;
    unlink(path);
    return true;
}

/* What a kernel loads only when it is called is not in the digest by which jobs are named. */
static bool drop_stale_results(ug_session *s, ug_error *error)
{
    bool stale = false;
    for (int i = 0; i < 2 * s->n_lanes; i++) {
        json_auto_t *earlier = json_object();
        read_stamps(s, &s->lanes[i / 2], i % 2, false, earlier);
        UG_EACH_MEMBER (path, stamp, earlier) {
            json_auto_t *now =
                json_object_get(s->lanes[i / 2].stamps[i % 2], path) ? NULL : ug_stamp_of(path);
            stale |= now && !json_equal(now, stamp);
        }
    }
    bool ok = !stale || ug_folder_walk(s->work.text, ".out", remove_result, NULL, error);
    for (int i = 0; ok && stale && i < 2 * s->n_lanes; i++) {
        ug_path record = ug_code_folder(s, &s->lanes[i / 2], i % 2, false);
        ug_folder_remove(record.text);
        ok = ug_folder_create(record.text, error);
    }
    return ok;
}

bool ug_stage_prepare(ug_session *s, ug_error *error)
{
    json_auto_t *jobs = json_array();
    bool ok = true;
    for (int of_base = 0; of_base < 2 && *s->folders[of_base].text; of_base++)
        for (ug_lane *lane = s->lanes; lane < s->lanes + s->n_lanes; lane++)
            ok = ok && prepare(s, jobs, lane, of_base, error);
    ok = ok && ug_session_run(s, jobs, error);
    UG_EACH_ITEM (job, ok ? jobs : NULL)
        take_prepared(s, job);
    ok = ok && retry_bases(s, reconfigure, error) && retry_bases(s, redirect, error);
    for (ug_lane *lane = s->lanes; lane < s->lanes + s->n_lanes; lane++)
        ok = ok && check_sides(s, lane, error);
    /* The change's jobs are the first in both lists. */
    for (int i = 0; ok && i < s->n_lanes; i++) {
        json_t *job = json_array_get(jobs, i);
        json_object_update_new(
            job, ug_json_pick(json_array_get(json_object_get(s->report, "jobs"), i), "failure"));
        ug_session_take(s, job);
    }
    if (ok)
        ug_session_note_source(s);
    s->prepared_at = ug_now();
    return ok && drop_stale_results(s, error);
}

static json_t *all_loaded(const ug_session *s, const ug_lane *lane, bool of_base)
{
    json_t *stamps = json_copy(lane->stamps[of_base]);
    read_stamps(s, lane, of_base, false, stamps);
    return stamps;
}

static void check_side(ug_session *s, ug_lane *lane, bool of_base)
{
    side room;
    ug_shadow shadow;
    json_auto_t *stamps = all_loaded(s, lane, of_base);
    json_auto_t *now =
        ug_code_describe(checkout_of(s, lane, of_base, &room), lane->stamps[of_base]);
    const char *changed = NULL;
    UG_EACH_MEMBER (kind, files, now)
        UG_EACH_MEMBER (path, digest, files)
            if (*json_string_value(digest) &&
                !ug_json_agree(files, ug_json_at(lane->prepared[of_base], "code", kind), path))
                changed = path;
    if (changed)
        disqualify(
            s, lane, of_base,
            json_sprintf("%s changed while it was being tested; run ulpgate ci again.", changed));
    else if (json_object_size(stamps) > json_object_size(lane->stamps[of_base]) &&
             find_foreign(s, lane, of_base, stamps, &shadow))
        disqualify(s, lane, of_base, explain(&shadow, of_base));
}

void ug_session_check_code(ug_session *s)
{
    for (int i = 0; i < 2 * s->n_lanes; i++)
        if (s->lanes[i / 2].prepared[i % 2])
            check_side(s, &s->lanes[i / 2], i % 2);
}

void ug_session_list_code(ug_session *s)
{
    for (int i = 0; i < 2 * s->n_lanes; i++) {
        const ug_lane *lane = &s->lanes[i / 2];
        if (!json_object_size(lane->stamps[i % 2]))
            continue;
        side room;
        json_auto_t *stamps = all_loaded(s, lane, i % 2);
        json_t *code = json_copy(lane->place);
        if (i % 2)
            json_object_set_new(code, "base", json_true());
        json_object_update_new(code, ug_code_describe(checkout_of(s, lane, i % 2, &room), stamps));
        json_array_append_new(ug_json_member(s->report, "code", JSON_ARRAY), code);
    }
}

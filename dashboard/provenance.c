/* All that is filled in comes from the file and the checkout, so posting again changes nothing. */
#include "dashboard/provenance.h"

#include "base/json_lists.h"
#include "ci/gate/ledger.h"
#include "ci/runner/code/origin.h"
#include "ci/runner/code/source.h"
#include "dashboard/dump.h"
#include "fuzz/report/report.h"

#include <sys/stat.h>

static void set_text(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, ug_json_text(text));
}

/* Null if the checkout here has no such commit. */
static json_t *ask_git(const char *commit, const char *format)
{
    json_auto_t *answer = ug_git(".", "log", "-1", "--no-show-signature", format,
                                 "--end-of-options", commit, "--", NULL);
    return json_string_length(answer) ? json_incref(answer) : NULL;
}

/* A name that git does not know is taken as it stands. */
static json_t *describe_commit(const char *revision)
{
    json_t *hash = ask_git(revision, "--format=%H");
    json_t *ancestors = hash ? ug_git_ancestors(".", json_string_value(hash)) : json_array();
    return json_pack("{so so? so? so sn sn sn sb}", "commit", hash ? hash : ug_json_text(revision),
                     "subject", ask_git(revision, "--format=%s"), "commit_time",
                     ask_git(revision, "--format=%cI"), "ancestors", ancestors, "parents", "depth",
                     "branch", "dirty", false);
}

/* Accepting a report changes the ledger, and no code. */
static ug_path find_newer_source(struct timespec than)
{
    ug_path root = ug_checkout_root("."), name;
    json_auto_t *listed = ug_git(root.text, "-c", "core.quotePath=false", "ls-files", "--",
                                 ":(exclude,glob)**/" UG_LEDGER_FILE, NULL);
    for (const char *lines = json_string_value(listed);
         ug_next_part(&lines, "\n", name.text, sizeof name.text);) {
        struct stat file;
        if (stat(ug_path_of("%s/%s", root.text, name.text).text, &file) == 0 &&
            S_ISREG(file.st_mode) &&
            (file.st_mtim.tv_sec != than.tv_sec ? file.st_mtim.tv_sec > than.tv_sec
                                                : file.st_mtim.tv_nsec > than.tv_nsec))
            return name;
    }
    return (ug_path){""};
}

/* A CI job's id joins its reports, and its checkout may be younger than an earlier job's report.
 * Elsewhere each report is a run, and vouches for no file that has changed since. */
static json_t *infer_run(ug_provenance *p, const json_t *report, const char *path)
{
    if (!p->checkout)
        p->checkout = ug_describe_run(".");
    json_t *run = json_copy(p->checkout);
    struct stat status;
    bool dated = stat(path, &status) == 0;
    if (dated)
        json_object_set_new(run, "started", json_integer(status.st_mtime));
    if (json_object_get(run, "url"))
        return run;
    set_text(run, "id", ug_json_digest(report).text);
    if (dated && !p->commit && *(p->newer = find_newer_source(status.st_mtim)).text)
        json_object_set_new(run, "dirty", json_true());
    return run;
}

/* A finding names its target by this machine's path. Commands must run in any checkout. */
static void add_setup(json_t *report, const json_t *finding, const char *runner)
{
    const char *argument = ug_json_string_at(finding, "target");
    json_t *name = ug_json_at(report, "environment", "target");
    if (!*argument || !name || json_object_get(report, "setups"))
        return;
    ug_path root = ug_path_of("%s/", ug_checkout_root(".").text);
    size_t length = strlen(root.text);
    ug_path path = strncmp(argument, root.text, length) == 0 ? ug_path_of("./%s", argument + length)
                                                             : ug_path_of("%s", argument);
    json_object_set_new(report, "setups",
                        json_pack("[{sO so so}]", "target", name, "runner",
                                  ug_json_text(runner ? runner : UG_DEFAULT_RUNNER), "argument",
                                  ug_json_text(path.text)));
}

static void name_runner(json_t *report, const char *runner)
{
    json_t *environment = json_object_get(report, "environment");
    if (!runner || json_object_get(report, "environments"))
        return;
    set_text(environment, "runner", runner);
    json_auto_t *items = ug_report_all_findings(report);
    json_array_extend(items, json_object_get(report, "results"));
    UG_EACH_ITEM (item, items) {
        set_text(item, "runner", runner);
        json_object_set(item, "target", json_object_get(environment, "target"));
    }
}

void ug_provenance_add(ug_provenance *p, json_t *report, const char *path)
{
    p->newer = (ug_path){""};
    if (!json_object_get(report, "results"))
        return;
    if (!json_object_get(report, "run")) {
        json_object_set_new(report, "run", infer_run(p, report, path));
        json_auto_t *findings = ug_report_all_findings(report);
        UG_EACH_ITEM (finding, findings)
            ug_finding_attach_reproducer(finding, ".");
        add_setup(report, json_array_get(findings, 0), p->runner);
    }
    json_t *run = json_object_get(report, "run");
    if (p->commit && !p->named)
        p->named = describe_commit(p->commit);
    if (p->commit && !ug_json_agree(run, p->named, "commit"))
        json_object_update(run, p->named);
    set_text(run, "branch", p->branch);
    if (json_is_object(run) &&
        !*ug_dump_project(path).text) /* a dump's runs stay where they were */
        ug_settle_branch(run, ".");
    set_text(run, "id", p->run);
    if (p->pull_request)
        json_object_set_new(run, "pull_request", json_integer(p->pull_request));
    name_runner(report, p->runner);
}

void ug_provenance_free(ug_provenance *p)
{
    json_decref(p->checkout);
    json_decref(p->named);
}

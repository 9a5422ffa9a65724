/* Asks git, and the variables of GitHub Actions and GitLab. */
#include "ci/runner/code/origin.h"

#include "base/capture.h"
#include "base/macros.h"
#include "base/process.h"

#include <sodium.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

json_t *ug_git(const char *folder, ...)
{
    const char *arguments[13] = {"git", "--no-optional-locks", "-C", folder};
    va_list values;
    va_start(values, folder);
    for (int i = 4; i < UG_COUNT(arguments) - 1 && (arguments[i] = va_arg(values, const char *));)
        i++;
    va_end(values);
    ug_text output = {0};
    if (!ug_capture(arguments, NULL, 60, &output, UG_UNREAD))
        ug_text_free(&output);
    if (output.length && output.data[output.length - 1] == '\n')
        output.data[--output.length] = '\0';
    return ug_json_take_text(&output);
}

/* Sets the key unless it has a value already, or `text` is empty. Takes `text` over. */
static void offer(json_t *run, const char *key, json_t *text)
{
    if (!json_is_string(json_object_get(run, key)) && json_string_length(text))
        json_object_set(run, key, text);
    json_decref(text);
}

static void offer_variable(json_t *run, const char *key, const char *name)
{
    offer(run, key, ug_json_text(ug_variable(name, "")));
}

/* The first word of each line that begins with `prefix`, up to the first empty line. */
static json_t *words_after(json_t *text, const char *prefix)
{
    json_t *words = json_array();
    for (const char *line = json_string_value(text); line && *line && *line != '\n';) {
        size_t length = strcspn(line, "\n"), skip = strlen(prefix);
        if (strncmp(line, prefix, skip) == 0)
            json_array_append_new(words, json_stringn(line + skip, length - skip));
        line += length + (line[length] != '\0');
    }
    json_decref(text);
    return words;
}

ug_path ug_path_take(json_t *text)
{
    ug_path path = ug_path_of("%s", text ? json_string_value(text) : "");
    json_decref(text);
    return path;
}

json_t *ug_git_ancestors(const char *folder, const char *commit)
{
    return words_after(
        ug_git(folder, "rev-list", "--first-parent", "--skip=1", "-100", commit, "--", NULL), "");
}

static void describe_commit(json_t *run, const char *folder)
{
    offer(run, "commit", ug_git(folder, "rev-parse", "--verify", "--quiet", "HEAD", NULL));
    if (!json_is_string(json_object_get(run, "commit")))
        return;
    offer(run, "subject", ug_git(folder, "log", "-1", "--no-show-signature", "--format=%s", NULL));
    ug_path when = ug_git_brief(folder, "log", "-1", "--no-show-signature", "--format=%ct", NULL);
    offer(run, "commit_time", ug_json_time(strtoll(when.text, NULL, 10)));
    ug_path shallow = ug_git_brief(folder, "rev-parse", "--is-shallow-repository", NULL);
    json_t *depth =
        strcmp(shallow.text, "true") == 0
            ? json_null()
            : json_integer(strtoll(
                  ug_git_brief(folder, "rev-list", "--count", "HEAD", "--", NULL).text, NULL, 10));
    bool dirty = *ug_git_brief(folder, "status", "--porcelain", "-uno", NULL).text;
    /* The commit itself names its parents even where the clone lacks them. */
    json_object_update_new(
        run,
        json_pack("{so so so sb}", "parents",
                  words_after(ug_git(folder, "cat-file", "commit", "HEAD", NULL), "parent "),
                  "depth", depth, "ancestors", ug_git_ancestors(folder, "HEAD"), "dirty", dirty));
}

/* Whether the checkout is of the ref that the job is for. A job that another workflow or a comment
 * starts is for the default branch, whatever it checks out. */
static bool is_of_ref(const json_t *run, const char *folder)
{
    const char *commit = ug_json_string_at(run, "commit"), *tip = ug_variable("GITHUB_SHA", "");
    return !*tip || strcmp(commit, tip) == 0 ||
           !strcmp(ug_git_brief(folder, "merge-base", "--end-of-options", commit, tip, NULL).text,
                   commit);
}

/* `cause` is the run that started this one. Gives its pull request, which GitHub leaves out where
 * that is from a fork; and a fork's branch may be called main. */
static long long describe_cause(json_t *run, const json_t *cause)
{
    const char *branch = ug_json_string_at(cause, "head_branch");
    const char *source = ug_json_string_at(json_object_get(cause, "head_repository"), "full_name");
    if (strcasecmp(source, ug_variable("GITHUB_REPOSITORY", "")) == 0)
        offer(run, "branch", ug_json_text(branch));
    else if (*branch)
        offer(run, "branch", json_sprintf("%.*s:%s", (int)strcspn(source, "/"), source, branch));
    /* A push lists the pull requests that are open from its branch, even those of other forks. */
    const json_t *pull = json_array_get(json_object_get(cause, "pull_requests"), 0);
    bool of_pull = strncmp(ug_json_string_at(cause, "event"), "pull_request", 12) == 0;
    return of_pull ? ug_json_integer_at(pull, "number") : 0;
}

static void describe_actions(json_t *run, const char *folder)
{
    const char *repository = ug_variable("GITHUB_REPOSITORY", ""),
               *id = ug_variable("GITHUB_RUN_ID", "");
    const char *server = ug_variable("GITHUB_SERVER_URL", "https://github.com");
    const char *ref = ug_variable("GITHUB_REF", ""), *path = ug_variable("GITHUB_EVENT_PATH", NULL);
    if (*repository)
        offer(run, "repository", json_sprintf("%s/%s", server, repository));
    if (*repository && *id)
        offer(run, "url", json_sprintf("%s/%s/actions/runs/%s", server, repository, id));
    if (*id)
        offer(run, "id", json_sprintf("%s-%s", id, ug_variable("GITHUB_RUN_ATTEMPT", "1")));
    json_auto_t *event = path ? ug_json_load(path, UG_UNREAD) : NULL;
    offer(run, "default_branch",
          json_string(ug_json_string_at(json_object_get(event, "repository"), "default_branch")));
    long long number = ug_json_integer_at(json_object_get(event, "pull_request"), "number");
    if (!number && strncmp(ref, "refs/pull/", 10) == 0)
        number = strtoll(ref + 10, NULL, 10);
    const json_t *cause = json_object_get(event, "workflow_run");
    offer(run, "commit", json_string(ug_json_string_at(cause, "head_sha")));
    offer_variable(run, "commit", "GITHUB_SHA");
    offer_variable(run, "branch", "GITHUB_HEAD_REF");
    if (is_of_ref(run, folder)) {
        offer_variable(run, "branch", "GITHUB_REF_NAME");
    } else {
        number = number ? number : describe_cause(run, cause);
        offer(run, "branch", ug_git(folder, "symbolic-ref", "--quiet", "--short", "HEAD", NULL));
        offer(run, "branch", json_string("(unmerged)"));
    }
    if (number > 0)
        json_object_set_new(run, "pull_request", json_integer(number));
}

static void describe_gitlab(json_t *run)
{
    offer_variable(run, "repository", "CI_PROJECT_URL");
    offer_variable(run, "url", "CI_PIPELINE_URL");
    offer_variable(run, "id", "CI_PIPELINE_ID");
    offer_variable(run, "commit", "CI_COMMIT_SHA");
    offer_variable(run, "branch", "CI_COMMIT_REF_NAME");
    offer_variable(run, "default_branch", "CI_DEFAULT_BRANCH");
    long long number = strtoll(ug_variable("CI_MERGE_REQUEST_IID", ""), NULL, 10);
    if (number > 0)
        json_object_set_new(run, "pull_request", json_integer(number));
}

static void describe_branches(json_t *run, const char *folder)
{
    static const char origin[] = "refs/remotes/origin/";
    offer(run, "branch", ug_git(folder, "symbolic-ref", "--quiet", "--short", "HEAD", NULL));
    json_auto_t *named = words_after(
        ug_git(folder, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD", NULL), origin);
    offer(run, "default_branch", json_incref(json_array_get(named, 0)));
    offer(run, "default_branch",
          ug_git(folder, "for-each-ref", "--count=1", "--format=%(refname:short)",
                 "refs/heads/main", "refs/heads/master", NULL));
}

/* Whether that branch, here or of a remote, passes a filter of `git for-each-ref`. */
static bool finds_branch(const char *folder, const char *name, const char *filter)
{
    return *ug_git_brief(folder, "for-each-ref", filter, ug_path_of("refs/heads/%s", name).text,
                         ug_path_of("refs/remotes/*/%s", name).text, NULL)
                .text;
}

void ug_settle_branch(json_t *run, const char *folder)
{
    const char *branch = ug_json_string_at(run, "branch"),
               *commit = ug_json_string_at(run, "commit");
    if (*branch && strcmp(branch, UG_UNKNOWN_BRANCH) != 0)
        return;
    const char *named = ug_json_string_at(run, "default_branch"), *settled = UG_UNKNOWN_BRANCH;
    const char *names[] = {*named ? named : "main", *named ? named : "master"};
    ug_path filter =
        *commit ? ug_git_brief(folder, "log", "-1", "--no-show-signature", "--format=--contains=%H",
                               "--end-of-options", commit, "--", NULL)
                : (ug_path){""};
    for (int i = 0; i < UG_COUNT(names) && *filter.text; i++) {
        if (finds_branch(folder, names[i], filter.text)) {
            settled = names[i];
            break;
        }
        settled = finds_branch(folder, names[i], "--count=1") ? "(unmerged)" : settled;
    }
    json_object_set_new(run, "branch", json_string(settled));
}

json_t *ug_describe_run(const char *folder)
{
    json_t *run =
        json_pack("{sn so sn sn sn s[] sn s[] sn sn sn sb}", "id", "started",
                  ug_json_time(time(NULL)), "commit", "subject", "commit_time", "parents", "depth",
                  "ancestors", "branch", "default_branch", "pull_request", "dirty", false);
    describe_commit(run, folder);
    describe_actions(run, folder);
    describe_gitlab(run);
    describe_branches(run, folder);
    ug_settle_branch(run, folder);
    offer(run, "id", json_sprintf("%08x%08x", randombytes_random(), randombytes_random()));
    return run;
}

void ug_finding_attach_reproducer(json_t *finding, const char *folder)
{
    static const char *const names[] = {"repro.py", "repro.c"};
    const char *own = ug_json_string_at(finding, "folder");
    for (int i = 0; i < UG_COUNT(names) && *own; i++) {
        ug_path path = ug_path_of("%s/%s/%s", *own == '/' ? "" : folder, own, names[i]);
        if (!strstr(ug_json_string_at(finding, "reproduce"), names[i]))
            continue; /* left by an earlier finding of the same name */
        ug_auto_free char *text = ug_file_text(path.text, 1 << 20);
        if (text)
            json_object_set_new(finding, "reproducer",
                                json_pack("{ss so}", "name", names[i], "text", ug_json_text(text)));
    }
}

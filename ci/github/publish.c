/* The step summary, the commit status and the comment.
 *
 * The comment that is updated is the one that has our hidden mark and was written by the token's
 * own account. A run of a commit that is no longer the head leaves it alone. A rate limit is waited
 * for as `retry-after` or `x-ratelimit-reset` says, or else for 60 s; if that is too long, nothing
 * more is sent. */
#include "ci/github/publish.h"

#include "base/http.h"
#include "base/json_lists.h"
#include "base/macros.h"
#include "base/process.h"
#include "ci/render/markup.h"
#include "ci/render/render.h"
#include "ci/runner/secrets.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./"

enum { ATTEMPTS = 4, MOST_PAGES = 100, DESCRIPTION_LIMIT = 140, PATIENCE = 90 };

typedef struct github {
    ug_http *http;
    ug_http_response response; /* the last one */
    double deadline;
    const char *repository, *context;
    char commit[65], run_page[1024], login[128];
    long long pull_request; /* or 0 */
    bool from_fork;
} github;

bool ug_github_summarise(const json_t *decision, ug_error *error)
{
    const char *path = ug_variable("GITHUB_STEP_SUMMARY", NULL);
    if (!path)
        return true;
    struct stat status;
    off_t room = UG_SUMMARY_LIMIT - (stat(path, &status) == 0 ? status.st_size : 0);
    if (room < 8192)
        return ug_fail(error, UG_CANNOT_RUN, "the step's summary is full");
    ug_auto_text text = {0};
    ug_text_add(&text, "%s", room < UG_SUMMARY_LIMIT ? "\n\n" : "");
    ug_markdown_write(&text, decision, room);
    FILE *file = fopen(path, "ae");
    bool ok = file && fputs(ug_text_get(&text), file) >= 0;
    ok = file && fclose(file) == 0 && ok;
    return ok || ug_fail(error, UG_CANNOT_RUN, "%s: cannot write it: %s", path, strerror(errno));
}

/* On a pull request GITHUB_SHA is a merge commit that no page shows, so the event comes first. */
static bool find_commit(github *g, const json_t *decision, ug_error *error)
{
    const char *path = ug_variable("GITHUB_EVENT_PATH", NULL);
    json_auto_t *event = path ? ug_json_load(path, UG_UNREAD) : NULL;
    const json_t *pull = json_object_get(event, "pull_request"),
                 *head = json_object_get(pull, "head");
    const char *commit = ug_json_string_at(head, "sha");
    if (!*commit && json_is_integer(ug_json_at(decision, "run", "pull_request")))
        commit = ug_json_string_at(json_object_get(event, "workflow_run"), "head_sha");
    if (!*commit)
        commit = ug_json_string_at(json_object_get(decision, "run"), "commit");
    if (!*commit && !ug_ends_with(ug_variable("GITHUB_REF", ""), "/merge"))
        commit = ug_variable("GITHUB_SHA", "");
    size_t digits = strspn(commit, "0123456789abcdef");
    bool found = !commit[digits] && (digits == 40 || digits == 64);
    UG_FORMAT(g->commit, "%s", commit);
    g->pull_request = json_integer_value(pull ? json_object_get(pull, "number")
                                              : ug_json_at(decision, "run", "pull_request"));
    g->from_fork = head && strcasecmp(ug_json_string_at(json_object_get(head, "repo"), "full_name"),
                                      g->repository) != 0;
    return found || ug_fail(error, UG_BAD_INPUT,
                            "neither the event, the reports nor GITHUB_SHA name the head commit");
}

static bool is_name(const char *text, const char *also)
{
    for (const char *c = text; *c; c++)
        if (!strchr(NAME_LETTERS, *c) && !strchr(also, *c))
            return false;
    return strlen(text) <= 200 && !strstr(text, "..");
}

/* The API's address has no default, so that a token goes only where somebody has said. */
static bool open_github(github *g, const json_t *decision, ug_error *error)
{
    static const char *const needed[] = {"GITHUB_API_URL", "GITHUB_REPOSITORY", "GITHUB_TOKEN"};
    for (int i = 0; i < UG_COUNT(needed); i++)
        if (!*ug_variable(needed[i], ug_secret(needed[i])))
            return ug_fail(error, UG_BAD_INPUT, "%s is not set", needed[i]);
    g->repository = ug_variable("GITHUB_REPOSITORY", "");
    g->context = ug_variable("ULPGATE_GITHUB_CONTEXT", "ulpgate");
    if (!is_name(g->repository, "") || !strchr(g->repository, '/'))
        return ug_fail(error, UG_BAD_INPUT, "GITHUB_REPOSITORY is not OWNER/NAME");
    if (!is_name(g->context, " ():"))
        return ug_fail(error, UG_BAD_INPUT,
                       "ULPGATE_GITHUB_CONTEXT takes letters, digits, spaces and -_./():");
    const char *server = ug_variable("GITHUB_SERVER_URL", ""),
               *run = ug_variable("GITHUB_RUN_ID", "");
    if (strncmp(server, "http", 4) == 0 && is_name(server, ":") && *run && is_name(run, ""))
        UG_FORMAT(g->run_page, "%s/%s/actions/runs/%s", server, g->repository, run);
    double patience = strtod(ug_variable("ULPGATE_GITHUB_WAIT", ""), NULL);
    g->deadline = ug_now() + (patience > 0 ? fmin(patience, 86400) : PATIENCE);
    return find_commit(g, decision, error) &&
           (g->http = ug_http_open(getenv("GITHUB_API_URL"), ug_secret("GITHUB_TOKEN"), error));
}

/* The answer, if it is a success. Takes `body`, which may be null. */
static json_t *call(github *g, const char *method, const char *url, json_t *body, int attempts,
                    ug_error *error)
{
    static const char *const headers[] = {"Accept: application/vnd.github+json",
                                          "Content-Type: application/json",
                                          "X-GitHub-Api-Version: 2022-11-28", NULL};
    ug_auto_free char *data = body ? json_dumps(body, JSON_COMPACT) : NULL;
    ug_http_request request = {method,
                               url,
                               headers,
                               data,
                               data ? strlen(data) : 0,
                               .seconds = fmax(fmin(g->deadline - ug_now(), 20), 1),
                               .limit = 1 << 26}; /* a page of the longest comments */
    bool answered = ug_http_persist(g->http, &request, attempts, g->deadline, &g->response, error);
    json_decref(body);
    if (!answered)
        return NULL;
    json_t *answer = g->response.status / 100 == 2
                         ? json_loads(ug_text_get(&g->response.body), JSON_ALLOW_NUL, NULL)
                         : NULL;
    if (!answer)
        ug_http_refused(g->http, &g->response, error);
    return answer;
}

static bool rate_limited(const github *g)
{
    return g->response.status / 100 == 4 && ug_http_delay(&g->response, 1) >= 0;
}

/* Whether the last answer rules out any more requests. */
static bool shut_out(const github *g)
{
    return rate_limited(g) || g->response.status == 401 || ug_now() >= g->deadline;
}

static bool set_status(github *g, const json_t *decision, ug_error *error)
{
    char url[512];
    UG_FORMAT(url, "/repos/%s/statuses/%s", g->repository, g->commit);
    ug_text description = {0};
    ug_markup_description(&description, ug_json_string_at(decision, "summary"), DESCRIPTION_LIMIT);
    bool passed = ug_json_flag_at(decision, "passed");
    json_t *status = json_pack("{ss ss so ss*}", "state", passed ? "success" : "failure", "context",
                               g->context, "description", ug_json_take_text(&description),
                               "target_url", g->run_page[0] ? g->run_page : NULL);
    json_auto_t *answer = call(g, "POST", url, status, ATTEMPTS, error);
    UG_FORMAT(g->login, "%s", ug_json_string_at(json_object_get(answer, "creator"), "login"));
    return answer != NULL;
}

/* The status's creator is who we are. Failing that we ask, which only a person's token may. */
static bool know_login(github *g, ug_error *error)
{
    if (g->login[0])
        return true;
    json_auto_t *user = call(g, "GET", "/user", NULL, ATTEMPTS, error);
    bool is_app = (g->response.status == 403 || g->response.status == 404) && !rate_limited(g);
    UG_FORMAT(g->login, "%s", is_app ? "github-actions[bot]" : ug_json_string_at(user, "login"));
    return user || is_app;
}

/* A run that ends after a later one must not put old news in the comment. */
static bool check_is_head(github *g, ug_error *error)
{
    char url[512];
    UG_FORMAT(url, "/repos/%s/pulls/%lld", g->repository, g->pull_request);
    json_auto_t *pull = call(g, "GET", url, NULL, ATTEMPTS, error);
    const char *head = ug_json_string_at(json_object_get(pull, "head"), "sha");
    if (*head && strcmp(head, g->commit) != 0)
        return ug_fail(error, UG_CANNOT_RUN, "the pull request has moved on from %.10s", g->commit);
    return pull || !shut_out(g);
}

/* Anybody can copy the mark, and our token could edit their comment: the author must match too. */
static bool find_comment(github *g, const char *list, const char *mark, long long *id,
                         ug_error *error)
{
    char url[2048];
    UG_FORMAT(url, "%s?per_page=100", list);
    *id = 0;
    for (int page = 0; page < MOST_PAGES; page++) {
        json_auto_t *comments = call(g, "GET", url, NULL, ATTEMPTS, error);
        if (!comments)
            return false;
        UG_EACH_ITEM (comment, comments)
            if (!*id && strncmp(ug_json_string_at(comment, "body"), mark, strlen(mark)) == 0 &&
                !strcmp(ug_json_string_at(json_object_get(comment, "user"), "login"), g->login))
                *id = ug_json_integer_at(comment, "id");
        if (*id || !ug_http_next_page(&g->response, url, sizeof url))
            return true;
    }
    return ug_fail(error, UG_CANNOT_RUN, "there are over %d pages of comments", MOST_PAGES);
}

/* A request whose answer was lost may have made the comment, so each attempt looks first. */
static bool write_comment(github *g, const char *mark, const char *body, ug_error *error)
{
    char list[512], own[512];
    UG_FORMAT(list, "/repos/%s/issues/%lld/comments", g->repository, g->pull_request);
    for (int attempt = 1;; attempt++) {
        long long id;
        if (!find_comment(g, list, mark, &id, error))
            return false;
        UG_FORMAT(own, "/repos/%s/issues/comments/%lld", g->repository, id);
        json_auto_t *answer = call(g, id ? "PATCH" : "POST", id ? own : list,
                                   json_pack("{ss}", "body", body), 1, error);
        bool just_deleted = id && g->response.status == 404;
        if (answer || attempt == ATTEMPTS ||
            !ug_http_wait(just_deleted ? 0 : ug_http_delay(&g->response, attempt), g->deadline))
            return answer != NULL;
    }
}

static bool set_comment(github *g, const json_t *decision, ug_error *error)
{
    if (!know_login(g, error) || !check_is_head(g, error))
        return false;
    char mark[256], link[sizeof g->run_page + 64] = "";
    UG_FORMAT(mark, "<!-- %s -->", g->context);
    if (g->run_page[0])
        UG_FORMAT(link, "[The run, with its summary and reports](%s)\n", g->run_page);
    ug_auto_text body = {0};
    ug_text_add(&body, "%s\n", mark);
    ug_markdown_write(&body, decision, UG_COMMENT_LIMIT - strlen(link));
    ug_text_add(&body, "%s", link);
    return write_comment(g, mark, ug_text_get(&body), error);
}

static void add_failure(ug_text *undone, const github *g, const char *what, const char *permission,
                        const ug_error *error)
{
    ug_text_join(undone, "; ", "no %s: %s", what, error->message);
    if (rate_limited(g))
        ug_text_add(undone, " (the limit lasts %.0f s more)", ug_http_delay(&g->response, 1));
    else if (g->response.status == 403)
        ug_text_add(undone, " (the job needs the permission `%s: write`)", permission);
}

bool ug_github_publish(const json_t *decision, ug_error *error)
{
    github g = {0};
    if (!open_github(&g, decision, error))
        return ug_fail_at(error, "no status or comment");
    ug_auto_text undone = {0};
    bool has_status = set_status(&g, decision, error);
    if (!has_status && g.from_fork && g.response.status == 403 && !rate_limited(&g)) {
        ug_text_add(&undone, "no status or comment: a fork's token is read-only");
    } else {
        bool stop = !has_status && shut_out(&g);
        if (!has_status)
            add_failure(&undone, &g, stop && g.pull_request ? "status or comment" : "status",
                        "statuses", error);
        if (g.pull_request > 0 && !stop && !set_comment(&g, decision, error))
            add_failure(&undone, &g, "comment", "pull-requests", error);
    }
    bool ok = !undone.length || ug_fail(error, UG_CANNOT_RUN, "%s", ug_text_get(&undone));
    ug_http_response_free(&g.response);
    ug_http_close(g.http);
    return ok;
}

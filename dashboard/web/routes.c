/* The site's addresses. docs/reference/dashboard-api.md lists them. */
#include "dashboard/web/routes.h"

#include "base/file.h"
#include "dashboard/common/files.h"
#include "dashboard/store/ingest.h"
#include "dashboard/web/page.h"
#include "dashboard/web/template.h"

#include <string.h>
#include <strings.h>

/* A browser that has signed in to several projects has a token for each in its cookie. */
enum { MOST_TOKENS = 8 };
#define TOKEN_SEPARATOR "|"

typedef struct visit {
    const ug_site_settings *site;
    const ug_question *question;
    PGconn *connection;
    ug_reply *reply;
    ug_error error;
    const char *view; /* the page that shows the reply */
    char project[UG_PROJECT_NAME_SIZE];
} visit;

static bool fail(visit *v)
{
    return ug_reply_fail(v->reply, &v->error);
}

static bool reach_database(visit *v)
{
    v->connection = ug_database_take(v->site->database, &v->error);
    return v->connection || fail(v);
}

/* `methods` as the Allow header has them. */
static bool allow(visit *v, const char *methods)
{
    if (ug_is_among(v->question->method, methods))
        return true;
    (void)ug_reply_refuse(v->reply, 405, "this address takes only %s", methods);
    ug_reply_header(v->reply, "Allow", "%s", methods);
    return false;
}

static bool answer(visit *v, int status, json_t *json)
{
    *v->reply = (ug_reply){.status = status, .type = UG_JSON_TYPE};
    ug_json_format(&v->reply->body, json);
    json_decref(json);
    return true;
}

static const char *bearer_of(const ug_question *question)
{
    const char *value = question->authorization;
    return strncasecmp(value, "Bearer ", 7) == 0 ? value + 7 + strspn(value + 7, " ") : "";
}

/* Never by the cookie, so that another site cannot have a browser write. */
static bool check_bearer(visit *v, ug_grant *grant)
{
    const char *token = bearer_of(v->question);
    if (!*token)
        return ug_reply_refuse(v->reply, 401, "a token is needed: Authorization: Bearer TOKEN");
    if (!reach_database(v))
        return false;
    if (!ug_token_check(v->connection, token, grant, &v->error))
        return fail(v);
    return grant->valid ||
           ug_reply_refuse(v->reply, 401,
                           "the token is unknown or revoked; `ulpgate token create` must be run in "
                           "this server's folder, or with its --data or --database");
}

/* Refuses unless a token opens the visit's project, or with none any. `readable` gets the projects
 * that they open, as a PostgreSQL array. */
static bool check_reader(visit *v, ug_text *readable)
{
    const char *list = *bearer_of(v->question) ? bearer_of(v->question) : v->question->cookie;
    char token[UG_TOKEN_SIZE];
    bool opens = false;
    for (int i = 0; i < MOST_TOKENS && ug_next_part(&list, TOKEN_SEPARATOR, token, sizeof token);
         i++) {
        ug_grant grant;
        if (!ug_token_check(v->connection, token, &grant, &v->error))
            return fail(v);
        if (grant.valid)
            ug_text_add(readable, "%c%s", readable->length ? ',' : '{', grant.project.text);
        opens |= grant.valid && (!*v->project || strcmp(grant.project_name, v->project) == 0);
    }
    ug_text_add(readable, "}");
    return opens || ug_reply_refuse(v->reply, 401, "reading needs a token%s%s",
                                    *v->project ? " of the project " : "", v->project);
}

static void keep_session(visit *v)
{
    ug_grant grant = {0};
    bool signing_in = strcmp(v->question->method, "POST") == 0;
    if (!allow(v, "POST, DELETE") || (signing_in && !check_bearer(v, &grant)))
        return;
    ug_auto_text tokens = {0};
    char token[UG_TOKEN_SIZE], project[UG_PROJECT_NAME_SIZE];
    const char *held = signing_in ? v->question->cookie : "";
    ug_text_add(&tokens, "%s", signing_in ? bearer_of(v->question) : "");
    for (int i = 1; i < MOST_TOKENS && ug_next_part(&held, TOKEN_SEPARATOR, token, sizeof token);
         i++)
        if (ug_token_project(token, project) && strcmp(project, grant.project_name) != 0)
            ug_text_join(&tokens, TOKEN_SEPARATOR, "%s", token);
    answer(v, 200, json_pack("{ss?}", "project", signing_in ? grant.project_name : NULL));
    ug_reply_header(v->reply, "Set-Cookie", UG_COOKIE "=%s; Max-Age=%d; HttpOnly; SameSite=Lax%s",
                    ug_text_get(&tokens), signing_in ? 30 * 86400 : 0,
                    v->question->secure ? "; Secure" : "");
}

static void get_asset(visit *v, const char *name)
{
    const char *text = ug_embedded_text(name);
    if (!text)
        (void)ug_reply_refuse(v->reply, 404, "there is no such file");
    else
        *v->reply =
            (ug_reply){.status = 200,
                       .fixed = text,
                       .type = ug_ends_with(name, ".css")  ? "text/css; charset=utf-8"
                               : ug_ends_with(name, ".js") ? "text/javascript; charset=utf-8"
                                                           : "image/svg+xml"};
}

static void get_health(visit *v)
{
    if (reach_database(v) && (ug_execute(v->connection, "ping", UG_WITH(0), &v->error) || fail(v)))
        answer(v, 200, json_pack("{ss}", "status", "ok"));
}

/* As with a post, the token says which project. */
static void get_open_cases(visit *v)
{
    ug_grant grant;
    *v->reply = (ug_reply){.status = 200, .type = UG_JSON_TYPE};
    if (check_bearer(v, &grant) &&
        !ug_query_text(v->connection, "open_cases", UG_WITH(grant.project.text), &v->reply->body,
                       &v->error))
        fail(v);
}

static void get_projects(visit *v)
{
    ug_auto_text readable = {0};
    *v->reply = (ug_reply){.status = 200, .type = UG_JSON_TYPE};
    if (reach_database(v) && (!v->question->needs_token || check_reader(v, &readable)) &&
        (ug_query_text(v->connection, "projects", UG_WITH(readable.data), &v->reply->body,
                       &v->error) ||
         fail(v)))
        v->view = "projects";
}

/* `path` starts with the project's name. A stranger cannot tell which private projects exist. */
static void get_of_project(visit *v, const char *path, bool as_page)
{
    size_t length = strcspn(path, "/");
    ug_path name = ug_path_of("%.*s", (int)length, path);
    if (!ug_project_name_check(name.text, &v->error)) {
        (void)ug_reply_refuse(v->reply, 404, "there is no such project");
        return;
    }
    UG_FORMAT(v->project, "%s", name.text);
    if (as_page && !path[length]) {
        answer(v, 302, json_object());
        ug_reply_header(v->reply, "Location", "%s/", v->project);
        return;
    }
    ug_auto_text readable = {0};
    ug_id id;
    const char *rest = path[length] && path[length + 1] ? path + length + 1 : UG_HOME_PAGE;
    if (reach_database(v) && (!v->question->needs_token || check_reader(v, &readable)) &&
        (ug_query_id(v->connection, "find_project", UG_WITH(v->project), &id, &v->error) ||
         fail(v)) &&
        (id.text[0] || ug_reply_refuse(v->reply, 404, "there is no project %s", v->project))) {
        const ug_page *page =
            ug_page_get(v->connection, id.text, rest, v->question->query, false, v->reply);
        v->view = page ? page->name : NULL;
    }
}

static void get_page(visit *v, const char *path)
{
    if (!*path)
        get_projects(v);
    else if (ug_after(path, "p/"))
        get_of_project(v, ug_after(path, "p/"), true);
    else
        (void)ug_reply_refuse(v->reply, 404, "there is nothing at this address");
    ug_frame frame = {.view = v->reply->status == 401   ? "signIn"
                              : v->reply->status >= 400 ? "error"
                                                        : v->view,
                      .project = *v->project ? v->project : NULL,
                      .is_private = v->question->needs_token};
    for (const char *c = path; *c; c++)
        frame.depth += *c == '/';
    if (frame.view)
        ug_reply_as_page(v->reply, frame);
}

static void get(visit *v, const char *path)
{
    if (strcmp(path, "healthz") == 0)
        get_health(v);
    else if (ug_after(path, "assets/"))
        get_asset(v, path);
    else if (strcmp(path, "api/v1/cases") == 0)
        get_open_cases(v);
    else if (strcmp(path, "api/v1/projects") == 0)
        get_projects(v);
    else if (ug_after(path, "api/v1/projects/"))
        get_of_project(v, ug_after(path, "api/v1/projects/"), false);
    else if (ug_after(path, "api/"))
        (void)ug_reply_refuse(v->reply, 404, "the API has nothing at this address");
    else
        get_page(v, path);
}

bool ug_route(const ug_site_settings *site, const ug_question *question, ug_grant *grant,
              ug_reply *reply)
{
    visit v = {.site = site, .question = question, .reply = reply};
    const char *path = question->path + (question->path[0] == '/');
    bool posting = false;
    if (strcmp(path, "api/v1/reports") == 0)
        posting = allow(&v, "POST") && check_bearer(&v, grant) &&
                  (grant->writes || ug_reply_refuse(reply, 403, "this token may only read"));
    else if (strcmp(path, "session") == 0)
        keep_session(&v);
    else if (allow(&v, "GET, HEAD"))
        get(&v, path);
    ug_database_give(site->database, v.connection);
    return posting;
}

void ug_route_report(const ug_site_settings *site, const ug_grant *grant, const char *text,
                     size_t size, ug_reply *reply)
{
    if (ug_json_count_values(text, size) > UG_MOST_VALUES) {
        (void)ug_reply_refuse(reply, 413, "the report has too many values; post it in shards");
        return;
    }
    visit v = {.site = site, .reply = reply};
    ug_submission s;
    bool duplicate;
    if ((ug_submission_read(&s, text, size, &v.error) || fail(&v)) && reach_database(&v) &&
        (ug_ingest(v.connection, grant, &s, &duplicate, &v.error) || fail(&v))) {
        const char *run = ug_json_string_at(s.run, "slug");
        answer(&v, duplicate ? 200 : 201,
               json_pack("{ss ss sb sO ss}", "project", grant->project_name, "run", run,
                         "duplicate", duplicate, "main", json_object_get(s.run, "main"), "page",
                         ug_path_of("p/%s/runs/%s", grant->project_name, run).text));
    }
    ug_database_give(site->database, v.connection);
    ug_submission_free(&s);
}

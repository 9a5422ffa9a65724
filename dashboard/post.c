/* The posting client and its spool. */
#include "dashboard/post.h"

#include "base/http.h"
#include "base/process.h"
#include "dashboard/common/names.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SECONDS_TO_SEND = 120, SECONDS_TO_PERSIST = 600 };

struct ug_poster {
    ug_http *http;
    int attempts;
    ug_path server, spool;
    char project[UG_PROJECT_NAME_SIZE];
    bool down;
    ug_error why_down;
};

typedef enum outcome { DELIVERED, UNREACHABLE, BAD_REPORT, REFUSED } outcome;

ug_poster *ug_poster_open(const char *server, const char *token, const char *spool, int attempts,
                          ug_error *error)
{
    char project[UG_PROJECT_NAME_SIZE], trimmed[UG_TOKEN_SIZE + 1];
    if (!ug_next_word(&token, trimmed, sizeof trimmed)) {
        ug_error_set(error, UG_BAD_INPUT,
                     "ULPGATE_TOKEN is not set; `ulpgate token create` makes a token");
        return NULL;
    }
    trimmed[strcspn(trimmed, "\r\n")] = '\0';
    if (!ug_token_project(trimmed, project)) {
        ug_error_set(error, UG_BAD_INPUT,
                     "ULPGATE_TOKEN is not a token that `ulpgate token create` printed");
        return NULL;
    }
    ug_poster *poster = ug_allocate(sizeof *poster, error);
    if (!poster)
        return NULL;
    size_t length = strlen(server);
    while (length && server[length - 1] == '/')
        length--;
    poster->attempts = attempts;
    UG_FORMAT(poster->project, "%s", project);
    poster->server = ug_path_of("%.*s", (int)length, server);
    poster->spool = ug_path_of("%s/%s-%.8s", spool, project, ug_digest_of(server, length).text);
    poster->http = ug_http_open(server, trimmed, error);
    if (poster->http)
        return poster;
    free(poster);
    return NULL;
}

void ug_poster_close(ug_poster *poster)
{
    if (poster)
        ug_http_close(poster->http);
    free(poster);
}

/* Some other server may answer 200 to anything, and that is no acknowledgement. */
static bool read_receipt(const ug_poster *poster, const ug_http_response *response,
                         ug_receipt *receipt, ug_error *error)
{
    json_auto_t *json = json_loads(ug_text_get(&response->body), 0, NULL);
    const json_t *duplicate = json_object_get(json, "duplicate");
    bool ok = json_is_boolean(duplicate);
    receipt->delivery = json_is_true(duplicate) ? UG_POSTED_BEFORE : UG_POSTED;
    UG_FORMAT(receipt->detail, "%s/%s%s", poster->server.text, ug_json_string_at(json, "page"),
              json_is_false(json_object_get(json, "main")) ? " (not on the main branch)" : "");
    return ok || ug_fail(error, UG_CANNOT_RUN, "the server's answer is not a dashboard's");
}

static outcome deliver(ug_poster *poster, const char *body, size_t size, ug_receipt *receipt,
                       ug_error *error)
{
    if (poster->down)
        return UNREACHABLE;
    static const char *const headers[] = {"Content-Type: application/json", NULL};
    ug_http_request request = {.method = "POST",
                               .url = "/api/v1/reports",
                               .headers = headers,
                               .body = body,
                               .size = size,
                               .seconds = SECONDS_TO_SEND};
    ug_http_response response = {0};
    bool answered = ug_http_persist(poster->http, &request, poster->attempts,
                                    ug_now() + SECONDS_TO_PERSIST, &response, error);
    int status = response.status;
    outcome result = UNREACHABLE;
    if (answered && status / 100 == 2) {
        result = read_receipt(poster, &response, receipt, error) ? DELIVERED : UNREACHABLE;
    } else if (answered) {
        (void)ug_http_refused(poster->http, &response, error);
        if (status < 500 && status != 408 && status != 429) {
            error->kind = UG_BAD_INPUT;
            result = status == 400 || status == 413 ? BAD_REPORT : REFUSED;
        }
    }
    ug_http_response_free(&response);
    poster->down = result == UNREACHABLE;
    if (poster->down)
        poster->why_down = *error;
    return result;
}

bool ug_poster_send(ug_poster *poster, const json_t *report, ug_receipt *receipt, ug_error *error)
{
    ug_auto_free char *body = json_dumps(report, JSON_COMPACT);
    if (!body)
        return ug_fail_memory(error);
    size_t size = strlen(body);
    outcome result = deliver(poster, body, size, receipt, error);
    bool ok = result == DELIVERED;
    if (result == UNREACHABLE) {
        ug_path path = ug_path_of("%s/%s.json", poster->spool.text, ug_digest_of(body, size).text);
        receipt->delivery = UG_SPOOLED;
        UG_FORMAT(receipt->detail, "%s", poster->why_down.message);
        ok = ug_file_write(path.text, body, size, error) ||
             ug_fail_at(error, "%s; and it cannot be spooled", receipt->detail);
    }
    return ok;
}

typedef struct flush {
    ug_poster *poster;
    int sent, waiting;
    bool set_aside;
    ug_error why_set_aside;
} flush;

static bool resend(const char *path, void *context, ug_error *error)
{
    flush *f = context;
    size_t size;
    ug_receipt receipt;
    ug_auto_free char *body = ug_file_read(path, SIZE_MAX, &size, error);
    if (!body)
        return !ug_is_file(path); /* another process has sent it */
    outcome result = deliver(f->poster, body, size, &receipt, error);
    f->sent += result == DELIVERED;
    f->waiting += result == UNREACHABLE;
    if (result == DELIVERED)
        unlink(path);
    if (result == BAD_REPORT) {
        ug_path aside = ug_path_of("%s.refused", path);
        ug_error_place(error, "%s", rename(path, aside.text) == 0 ? aside.text : path);
        f->why_set_aside = *error;
        f->set_aside = true;
    }
    return result != REFUSED;
}

bool ug_poster_flush(ug_poster *poster, int *sent, int *waiting, ug_error *error)
{
    flush f = {.poster = poster};
    bool ok = !ug_is_folder(poster->spool.text) ||
              ug_folder_walk(poster->spool.text, ".json", resend, &f, error);
    *sent = f.sent;
    *waiting = f.waiting;
    if (ok && f.set_aside)
        *error = f.why_set_aside;
    return ok && !f.set_aside;
}

const char *ug_poster_obstacle(const ug_poster *poster)
{
    return poster->why_down.message;
}

const char *ug_poster_project(const ug_poster *poster)
{
    return poster->project;
}

bool ug_poster_finds_runs(ug_poster *poster, bool *found, ug_error *error)
{
    ug_path url = ug_path_of("/api/v1/projects/%s/runs?limit=1", poster->project);
    ug_http_response response = {0};
    bool ok = ug_http_persist(poster->http, &(ug_http_request){.url = url.text}, poster->attempts,
                              ug_now() + SECONDS_TO_PERSIST, &response, error) &&
              (response.status == 200 || ug_http_refused(poster->http, &response, error));
    json_auto_t *runs = json_loads(ug_text_get(&response.body), 0, NULL);
    *found = json_array_size(json_object_get(runs, "main")) ||
             json_array_size(json_object_get(runs, "other"));
    ug_http_response_free(&response);
    return ok;
}

/* Asks the dashboard for the cases of the findings that it has not seen fixed. A dashboard is
 * optional, so a failure here is only noted in the report. */
#include "ci/runner/session.h"

#include "base/http.h"
#include "base/process.h"
#include "ci/runner/secrets.h"

enum { SECONDS_TO_WAIT = 15 };

static json_t *fetch(const char *server, const char *token, ug_error *error)
{
    ug_http *http = ug_http_open(server, token, error);
    ug_http_request request = {.url = "/api/v1/cases", .seconds = SECONDS_TO_WAIT};
    ug_http_response response = {0};
    bool ok = http &&
              ug_http_persist(http, &request, 1, ug_now() + SECONDS_TO_WAIT, &response, error) &&
              (response.status == 200 || ug_http_refused(http, &response, error));
    json_auto_t *answer = ok ? json_loads(ug_text_get(&response.body), 0, NULL) : NULL;
    ug_http_response_free(&response);
    ug_http_close(http);
    json_t *cases = json_object_get(answer, "cases");
    if (ok && !json_is_array(cases))
        ug_error_set(error, UG_CANNOT_RUN, "the server's answer is not a dashboard's");
    return json_is_array(cases) ? json_incref(cases) : NULL;
}

void ug_session_fetch_open_cases(ug_session *s)
{
    const char *server = ug_variable("ULPGATE_SERVER", s->config->server);
    const char *given = ug_secret("ULPGATE_TOKEN");
    char token[256];
    ug_error error;
    if (server && ug_next_part(&given, " \r\n", token, sizeof token) &&
        !(s->open_cases = fetch(server, token, &error)))
        json_object_set_new(s->report, "not_rechecked", ug_json_text(error.message));
}

json_t *ug_session_open_cases(const ug_session *s, const ug_lane *lane, const char *op)
{
    json_t *cases = json_array();
    UG_EACH_ITEM (listed, s->open_cases)
        if (ug_same_lane(listed, lane->place) &&
            ug_json_is(json_object_get(listed, "case"), "op", op))
            json_array_append(cases, json_object_get(listed, "case"));
    return cases;
}

/* Decides who may ask for what, and answers. It knows nothing of sockets. */
#ifndef UG_DASHBOARD_WEB_ROUTES_H
#define UG_DASHBOARD_WEB_ROUTES_H

#include "dashboard/store/database.h"
#include "dashboard/store/tokens.h"
#include "dashboard/web/reply.h"

#define UG_COOKIE "ulpgate"

/* Who may read with no token. */
typedef enum ug_audience { UG_OPEN_TO_OWNER, UG_OPEN_TO_ALL, UG_OPEN_TO_NONE } ug_audience;

typedef struct ug_site_settings {
    ug_database *database;
    ug_audience audience;
} ug_site_settings;

/* Texts are empty where the request has none. */
typedef struct ug_question {
    const char *method, *path;
    json_t *query; /* an object of texts */
    const char *authorization, *cookie;
    bool secure;      /* a proxy says that it came by HTTPS */
    bool needs_token; /* even to read */
} ug_question;

/* Answers a request before its body is read. If that is a report to be stored, it gives true and a
 * grant instead; otherwise false. */
bool ug_route(const ug_site_settings *site, const ug_question *question, ug_grant *grant,
              ug_reply *reply);

void ug_route_report(const ug_site_settings *site, const ug_grant *grant, const char *text,
                     size_t size, ug_reply *reply);

#endif

/* Sends reports to a dashboard. One that cannot be delivered waits in a spool, and goes with the
 * next post to the same server and project. */
#ifndef UG_DASHBOARD_POST_H
#define UG_DASHBOARD_POST_H

#include "base/json.h"

typedef struct ug_poster ug_poster;

typedef enum ug_delivery { UG_POSTED, UG_POSTED_BEFORE, UG_SPOOLED } ug_delivery;

typedef struct ug_receipt {
    ug_delivery delivery;
    char detail[1024]; /* the address of the run's page; or why it was spooled */
} ug_receipt;

/* `token` is ULPGATE_TOKEN's value, and may be null or empty, which is an error that says so.
 * `spool` is a folder, made when it is first needed. Nothing is sent yet. */
ug_poster *ug_poster_open(const char *server, const char *token, const char *spool, int attempts,
                          ug_error *error);
void ug_poster_close(ug_poster *poster);

/* False if the server refused the report, or if it could be neither sent nor spooled. Once the
 * server has proved out of reach, later reports go straight to the spool. */
bool ug_poster_send(ug_poster *poster, const json_t *report, ug_receipt *receipt, ug_error *error);

/* Sends what is in the spool, and counts what went and what still waits. A report that the server
 * will never take is renamed to *.refused, and is the error once the others have gone. */
bool ug_poster_flush(ug_poster *poster, int *sent, int *waiting, ug_error *error);

/* Why reports wait: what went wrong with the server, or with its certificate. */
const char *ug_poster_obstacle(const ug_poster *poster);

/* The token's project, and whether the server has any run of it. */
const char *ug_poster_project(const ug_poster *poster);
bool ug_poster_finds_runs(ug_poster *poster, bool *found, ug_error *error);

#endif

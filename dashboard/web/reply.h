/* An answer to a request, which the server sends and `export` saves. */
#ifndef UG_DASHBOARD_WEB_REPLY_H
#define UG_DASHBOARD_WEB_REPLY_H

#include "base/json.h"

/* For every answer. A header adds what <meta> cannot say, or what a static copy cannot keep. */
#define UG_CONTENT_POLICY                                                       \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " \
    "connect-src 'self'; base-uri 'none'; form-action 'none'"

#define UG_JSON_TYPE "application/json"

/* Starts as {0}. */
typedef struct ug_reply {
    int status;
    const char *type;
    ug_text body;
    const char *fixed; /* instead of a body: one of the program's files */
    const char *header;
    char value[1200]; /* of that one more header */
    char cause[1024]; /* of an error, for the log */
} ug_reply;

/* Replaces the reply by {"error": ...}. Returns false. */
UG_PRINTF(3) bool ug_reply_refuse(ug_reply *reply, int status, const char *format, ...);
/* 400 for bad input. Otherwise 503, whose cause, unless it is a timeout, may name hosts and is only
 * logged. Returns false. */
bool ug_reply_fail(ug_reply *reply, const ug_error *error);
UG_PRINTF(3) void ug_reply_header(ug_reply *reply, const char *name, const char *format, ...);
/* Has a browser save it, under the harmless characters of `name`. */
void ug_reply_attach(ug_reply *reply, const char *name);

#endif

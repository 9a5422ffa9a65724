/* Gives the report of `fuzz`, `replay` or `converge` what that of `ci` has of itself. */
#ifndef UG_DASHBOARD_PROVENANCE_H
#define UG_DASHBOARD_PROVENANCE_H

#include "base/file.h"
#include "base/json.h"

/* What the user says, each null or 0 if not. It stands over the report's own `run`. */
typedef struct ug_provenance {
    const char *commit, *branch, *run, *runner;
    int64_t pull_request;
    json_t *checkout, *named; /* start as null; what git says of HEAD, and of `commit` */
    ug_path newer;            /* a tracked file that has changed since the last report; or empty */
} ug_provenance;

/* `path` is the report's file. What is not a report is left for the server to refuse. */
void ug_provenance_add(ug_provenance *p, json_t *report, const char *path);
void ug_provenance_free(ug_provenance *p);

#endif

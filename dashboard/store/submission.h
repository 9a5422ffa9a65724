/* A posted report, checked and turned into the rows that sql/ingest.sql takes. */
#ifndef UG_DASHBOARD_STORE_SUBMISSION_H
#define UG_DASHBOARD_STORE_SUBMISSION_H

#include "base/json.h"
#include "dashboard/common/names.h"

enum { UG_LARGEST_REPORT = 16 << 20, UG_MOST_VALUES = 500000 };

typedef struct ug_submission {
    ug_text body; /* the report, with the time at which its run started */
    json_t *run, *results, *rechecks, *findings;
    json_t *cases;        /* of the findings, as text, by key */
    json_t *verdicts;     /* by runner */
    json_t *environments; /* by digest */
    json_t *retired;      /* series, by slug */
    json_t *runners;      /* a set */
} ug_submission;

/* Errors name the place in the report. Free the submission even then. */
bool ug_submission_read(ug_submission *s, const char *text, size_t size, ug_error *error);
void ug_submission_free(ug_submission *s);

/* ---- For the readers of its parts ---- */

/* Text of at most `longest` bytes. An absent or null key gives `fallback`; or, if that is null
 * too, an error. */
bool ug_read_label(const json_t *object, const char *key, size_t longest, const char *fallback,
                   const char **value, ug_error *error);

bool ug_submission_read_rows(ug_submission *s, const json_t *report, ug_error *error);

#endif

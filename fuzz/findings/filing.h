/* The findings of a run: their names, their folders, and which new ones are old ones again. */
#ifndef UG_FUZZ_FINDINGS_FILING_H
#define UG_FUZZ_FINDINGS_FILING_H

#include "fuzz/findings/inquiry.h"

typedef struct ug_filed {
    ug_case shrunk;
    json_t *json;
    ug_observations observations;
    ug_agreement agreement;
    ug_hints hints;
    int similar; /* failures beyond its predicate that there was no time to tell from it */
} ug_filed;

/* Records are numbered as the shared state's `known` are. */
typedef struct ug_files {
    const char *folder, *corpus;
    ug_filed *records[UG_MAX_KNOWN];
} ug_files;

/* Makes a finding of it, or with `may_merge` widens one that differs from it only in degree. */
bool ug_file_inquiry(ug_files *files, ug_inquiry *q, bool may_merge, ug_error *error);
/* A precision setting has one finding, whichever ops show it. */
bool ug_file_under_setting(ug_files *files, ug_shared *shared, int index, const ug_pending *found,
                           ug_error *error);
void ug_files_free(ug_files *files);

#endif

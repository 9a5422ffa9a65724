/* The corpus on disk: a folder of case files, each named by its contents. Any number of runs may
 * share one. */
#ifndef UG_FUZZ_CASE_CORPUS_H
#define UG_FUZZ_CASE_CORPUS_H

#include "base/file.h"
#include "fuzz/case/case.h"

bool ug_corpus_add(const char *folder, const ug_case *c, ug_error *error);

/* Whether a file is as ug_corpus_add() wrote it. */
bool ug_corpus_wrote(const char *path);

/* Calls `visit` for a case file, a finding, or each of those below a folder. */
typedef bool ug_case_visitor(const char *path, ug_case *c, void *context, ug_error *error);
bool ug_corpus_read(const char *path, ug_case_visitor *visit, void *context, ug_error *error);
/* The same, where a target has not been asked for all of its ops: it passes over unknown ones. */
bool ug_corpus_read_known(const char *folder, ug_case_visitor *visit, void *context,
                          ug_error *error);

/* Refuses a case that needs more than `limit` bytes. */
bool ug_case_check_memory(const ug_case *c, double limit, ug_error *error);

#endif

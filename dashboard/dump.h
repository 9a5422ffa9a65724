/* What `post` needs to know of a dump. It is built even where there is no libpq. */
#ifndef UG_DASHBOARD_DUMP_H
#define UG_DASHBOARD_DUMP_H

#include "base/file.h"

/* Hidden, so that `post` does not take it for a report. */
#define UG_DUMP_MANIFEST ".ulpgate-dump.json"

enum { UG_DUMP_FORMAT = 1 };

/* Refuses the folder of a dump of several projects, which one token would merge, or of a newer one.
 */
bool ug_dump_check(const char *folder, ug_error *error);

/* The project that a report's file was dumped from; empty if it is in no dump. */
ug_path ug_dump_project(const char *report);

#endif

/* Copies of the dashboard as files, each from one moment of the database. */
#ifndef UG_DASHBOARD_EXPORT_H
#define UG_DASHBOARD_EXPORT_H

#include "base/file.h"
#include "dashboard/store/database.h"

typedef struct ug_export_options {
    const char *folder;
    const char *project; /* null for all */
    bool site;           /* pages, instead of a dump */
    int64_t runs;        /* of a site: how many of each project's latest get a page */
} ug_export_options;

typedef struct ug_exported {
    int projects, files;
} ug_exported;

bool ug_export(PGconn *connection, const ug_export_options *options, ug_exported *exported,
               ug_error *error);

/* Refuses the folder of a dump of several projects, which one token would merge, or of a newer one.
 */
bool ug_dump_check(const char *folder, ug_error *error);

/* The project that a report's file was dumped from; empty if it is in no dump. */
ug_path ug_dump_project(const char *report);

#endif

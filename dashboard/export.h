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

#endif

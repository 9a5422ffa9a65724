/* All in one transaction, under a lock, since several programs may start at once. */
#include "dashboard/store/migrations.h"

#include <stdlib.h>
#include <string.h>

#define FOLDER "migrations/"

bool ug_migrate(PGconn *connection, const ug_embedded *migrations, int count, ug_error *error)
{
    ug_id found;
    if (!ug_begin(connection, "begin", error) ||
        !ug_execute(connection, "lock_schema", UG_WITH(0), error) ||
        !ug_execute(connection, "create_schema", UG_WITH(0), error) ||
        !ug_query_id(connection, "schema_version", UG_WITH(0), &found, error))
        return false;
    long current = strtol(found.text, NULL, 10), newest = 0;
    for (const ug_embedded *file = migrations; file < migrations + count; file++) {
        newest = strtol(file->name + strlen(FOLDER), NULL, 10);
        if (newest <= current)
            continue;
        ug_id version;
        UG_FORMAT(version.text, "%ld", newest);
        if (!ug_execute_script(connection, file->text, error) ||
            !ug_execute(connection, "note_migration", UG_WITH(version.text), error))
            return ug_fail_at(error, "%s", file->name);
    }
    if (current > newest)
        return ug_fail(error, UG_BAD_INPUT,
                       "the database's schema %ld is newer than this ulpgate reads (%ld); upgrade "
                       "ulpgate",
                       current, newest);
    return ug_execute(connection, "commit", UG_WITH(0), error);
}

/* A folder's files follow each other in the program's list. */
bool ug_migrate_to_newest(PGconn *connection, ug_error *error)
{
    int count = 0;
    for (const ug_embedded *file = NULL; (file = ug_embedded_next(FOLDER, file));)
        count++;
    return ug_migrate(connection, ug_embedded_next(FOLDER, NULL), count, error);
}

/* Reads a dump's manifests. */
#include "dashboard/dump.h"

#include "base/json_lists.h"

#include <stdlib.h>
#include <string.h>

bool ug_dump_check(const char *folder, ug_error *error)
{
    ug_path path = ug_path_of("%s/" UG_DUMP_MANIFEST, folder);
    if (!ug_is_file(path.text))
        return true;
    json_auto_t *manifest = ug_json_load(path.text, error);
    size_t count = json_array_size(json_object_get(manifest, "projects"));
    return manifest &&
           (ug_json_expect_version(manifest, "format", UG_DUMP_FORMAT, error) ||
            ug_fail_at(error, "%s", path.text)) &&
           (count <= 1 || ug_fail(error, UG_BAD_INPUT,
                                  "%s is a dump of %zu projects; post each folder in it with "
                                  "its own project's token",
                                  folder, count));
}

/* A project's folder has a manifest of its own, or is listed in the one above it. */
ug_path ug_dump_project(const char *report)
{
    ug_path folder;
    if (!realpath(ug_path_parent(report).text, folder.text))
        return (ug_path){""};
    const char *name = strrchr(folder.text, '/') + 1;
    json_auto_t *own =
        ug_json_load(ug_path_of("%s/" UG_DUMP_MANIFEST, folder.text).text, UG_UNREAD);
    json_auto_t *above =
        ug_json_load(ug_path_of("%s/../" UG_DUMP_MANIFEST, folder.text).text, UG_UNREAD);
    bool listed = !own && ug_json_lists(json_object_get(above, "projects"), name);
    return ug_path_of("%s", listed ? name : ug_json_string_at(own, "project"));
}

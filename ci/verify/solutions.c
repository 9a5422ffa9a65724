/* Tells solutions from the other files in their folders. */
#include "ci/verify/solutions.h"

#include "base/json_lists.h"

#include <sys/stat.h>

enum { LARGEST_SOURCE = 64 << 20 };

static bool is_same_file(const char *a, const char *b)
{
    struct stat x, y;
    return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

static bool note_file(const char *path, void *files, ug_error *error)
{
    return json_array_append_new(files, json_string(path)) == 0 ||
           ug_fail(error, UG_BAD_INPUT, "%s: the name is not UTF-8", path);
}

static bool has_line(const char *text, const char *keyword, const char *module)
{
    ug_path words = ug_path_of("%s %s", keyword, module);
    for (const char *at = text; at && (at = strstr(at, words.text)); at++)
        if (strchr(" \r\n,", at[strlen(words.text)]))
            return true;
    return false;
}

static bool is_python_solution(const char *path, const json_t *beside)
{
    ug_auto_free char *text = ug_file_text(path, LARGEST_SOURCE);
    ug_path stem = ug_path_stem(path);
    if (!text || strstr(text, "ModelNew"))
        return true;
    UG_EACH_ITEM (other, beside) {
        ug_auto_free char *theirs = ug_file_text(json_string_value(other), LARGEST_SOURCE);
        if (strcmp(json_string_value(other), path) != 0 &&
            (has_line(theirs, "import", stem.text) || has_line(theirs, "from", stem.text)))
            return false;
    }
    return strcmp(stem.text, "__init__") != 0;
}

static bool is_json_solution(const char *path, const json_t *definition)
{
    json_auto_t *json = ug_json_load(path, UG_UNREAD);
    const char *name = ug_json_string_at(definition, "name");
    const char *solves = ug_json_string_at(json, "definition");
    return !json || ((json_object_get(json, "spec") || json_object_get(json, "sources")) &&
                     (!*name || !*solves || strcmp(name, solves) == 0));
}

static bool search(const char *problem, const char *folder, json_t *found, ug_error *error)
{
    ug_path own = ug_path_of(ug_is_folder(problem) ? "%s/definition.json" : "%s", problem);
    bool is_json = ug_ends_with(own.text, ".json");
    json_auto_t *files = json_array();
    json_auto_t *definition = is_json ? ug_json_load(own.text, UG_UNREAD) : NULL;
    size_t before = json_array_size(found);
    if (!ug_folder_walk(folder, is_json ? ".json" : ".py", note_file, files, error))
        return false;
    UG_EACH_ITEM (file, files) {
        const char *path = json_string_value(file);
        if (!is_same_file(path, own.text) &&
            (is_json ? is_json_solution(path, definition) : is_python_solution(path, files)))
            json_array_append(found, file);
    }
    return json_array_size(found) > before ||
           ug_fail(error, UG_BAD_INPUT, "%s has no solution of %s: those are %s", folder, problem,
                   is_json ? "JSON files that name its definition" : ".py files with ModelNew");
}

static bool exists(const char *path, ug_error *error)
{
    return ug_is_file(path) || ug_is_folder(path) ||
           ug_fail(error, UG_BAD_INPUT, "%s: there is no such file or folder", path);
}

json_t *ug_find_solutions(const char *problem, const char *const *places, int count,
                          ug_error *error)
{
    json_auto_t *found = json_array();
    bool ok = exists(problem, error);
    for (int i = 0; ok && i < count; i++)
        ok = exists(places[i], error) &&
             (ug_is_folder(places[i]) ? search(problem, places[i], found, error)
                                      : note_file(places[i], found, error));
    return ok ? json_incref(found) : NULL;
}

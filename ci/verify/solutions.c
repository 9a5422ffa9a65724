/* Tells solutions from the other files in their folders. */
#include "ci/verify/solutions.h"

#include "base/json_lists.h"
#include "base/macros.h"

#include <dirent.h>
#include <sys/stat.h>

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

/* `imported` has modules as "a/b", each with the file that imports it, or true for several. */
static void note_module(json_t *imported, ug_path module, const json_t *by)
{
    for (char *dot = module.text; (dot = strchr(dot, '.'));)
        *dot = '/';
    const char *name = module.text + strspn(module.text, "/");
    const json_t *other = json_object_get(imported, name);
    json_object_set(imported, name, !other || other == by ? (json_t *)by : json_true());
}

/* `from a import b` may mean the module a, or a.b. */
static void note_imports(json_t *imported, const json_t *file)
{
    static const char between[] = " \t\r,;()";
    ug_auto_free char *text = ug_file_text(json_string_value(file), UG_LARGEST_SOURCE);
    char *lines = NULL, *words = NULL;
    for (char *line = text ? strtok_r(text, "\n", &lines) : NULL; line;
         line = strtok_r(NULL, "\n", &lines)) {
        line += ug_after(line, "\xEF\xBB\xBF") ? 3 : 0;
        line[strcspn(line, "#")] = '\0';
        const char *word = strtok_r(line, between, &words), *package = NULL;
        if (word && strcmp(word, "from") == 0 && (package = strtok_r(NULL, between, &words)))
            word = strtok_r(NULL, between, &words);
        if (!word || strcmp(word, "import") != 0)
            continue;
        if (package)
            note_module(imported, ug_path_of("%s", package), file);
        while ((word = strtok_r(NULL, between, &words)))
            if (strcmp(word, "as") == 0)
                strtok_r(NULL, between, &words);
            else
                note_module(imported, ug_path_of("%s.%s", package ? package : "", word), file);
    }
}

static bool is_python_solution(const json_t *file, const json_t *imported)
{
    const char *path = json_string_value(file);
    ug_auto_free char *text = ug_file_text(path, UG_LARGEST_SOURCE);
    if (!text || strstr(text, "ModelNew"))
        return true;
    ug_path module = ug_path_of("%.*s", (int)(strlen(path) - strlen(".py")), path);
    for (const char *slash = module.text; (slash = strchr(slash, '/'));) {
        const json_t *by = json_object_get(imported, ++slash);
        if (by && by != file)
            return false;
    }
    return !ug_ends_with(path, "/__init__.py");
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
    json_auto_t *files = json_array(), *imported = json_object();
    json_auto_t *definition = is_json ? ug_json_load(own.text, UG_UNREAD) : NULL;
    size_t before = json_array_size(found);
    if (!ug_folder_walk(folder, is_json ? ".json" : ".py", note_file, files, error))
        return false;
    UG_EACH_ITEM (file, is_json ? NULL : files)
        note_imports(imported, file);
    UG_EACH_ITEM (file, files) {
        const char *path = json_string_value(file);
        if (!is_same_file(path, own.text) &&
            (is_json ? is_json_solution(path, definition) : is_python_solution(file, imported)))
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

/* Adds the size and time of each source in the folder, and `depth` levels below it. */
static void note_sources(json_t *found, const char *folder, int depth, const json_t *solutions)
{
    static const char *const endings[] = {".py", ".cu", ".cuh", ".cpp", ".cc", ".c", ".h", ".hpp"};
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        ug_path path = ug_path_of("%s/%s", folder, entry->d_name);
        struct stat s;
        if (*entry->d_name == '.' || json_object_get(solutions, path.text) || stat(path.text, &s))
            continue;
        if (S_ISDIR(s.st_mode) && depth)
            note_sources(found, path.text, depth - 1, solutions);
        for (int i = 0; i < UG_COUNT(endings); i++)
            if (ug_ends_with(path.text, endings[i]))
                json_object_set_new(found, path.text,
                                    json_pack("[III]", (json_int_t)s.st_size,
                                              (json_int_t)s.st_mtim.tv_sec,
                                              (json_int_t)s.st_mtim.tv_nsec));
    }
    if (listing)
        closedir(listing);
}

ug_digest ug_digest_of_helpers(const json_t *solutions)
{
    json_auto_t *folders = json_object(), *own = json_object(), *found = json_object();
    UG_EACH_ITEM (file, solutions) {
        const char *path = json_string_value(file), *slash = strrchr(path, '/');
        ug_path folder = ug_path_parent(path);
        json_object_set(folders, folder.text, json_true());
        json_object_set(own, ug_path_of("%s/%s", folder.text, slash ? slash + 1 : path).text,
                        json_true());
    }
    UG_EACH_MEMBER (folder, unused, folders)
        note_sources(found, folder, 1, own);
    return ug_json_digest(found);
}

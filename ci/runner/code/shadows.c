/* Finds code that was loaded from elsewhere although the checkout has its own: an installed copy of
 * its package, or a library of the same name that the linker met first.
 *
 * A package is the checkout's own if a folder of its name, up to three levels down, has at least
 * half of the modules that were loaded. Folders such as third_party, tests and build do not count.
 * A base that loads such a copy is opened again with its own folder first on PYTHONPATH. */
#include "ci/runner/code/code.h"

#include "base/region.h"

#include <fts.h>

/* What a checkout could have been asked for. */
typedef struct contents {
    const ug_checkout *checkout;
    ug_region region;
    ug_names roots;     /* the folders from which its Python might be imported */
    ug_names libraries; /* by their paths */
} contents;

static bool has_file(const char *folder, const char *name)
{
    return ug_is_file(ug_path_of("%s/%s", folder, name).text);
}

/* Others' code may be there in another version than the one that is installed. */
static bool is_foreign(const FTSENT *entry, const ug_checkout *checkout)
{
    enum { DEEPEST = 7 };
    return entry->fts_level > 0 &&
           (entry->fts_level > DEEPEST || *entry->fts_name == '.' ||
            strcmp(entry->fts_path, checkout->other) == 0 ||
            ug_is_among(
                entry->fts_name,
                "third_party thirdparty 3rdparty vendor external extern deps _deps node_modules "
                "site-packages dist-packages __pycache__") ||
            ug_is_environment(entry->fts_path));
}

static bool may_hold_packages(const FTSENT *entry)
{
    bool may = entry->fts_level <= 3;
    for (const FTSENT *at = entry; may && at->fts_level > 0; at = at->fts_parent)
        may =
            !ug_is_among(at->fts_name, "build dist test tests examples docs benchmark benchmarks");
    return may && (!entry->fts_level || !has_file(entry->fts_path, "__init__.py"));
}

static contents list_contents(const ug_checkout *checkout)
{
    contents c = {.checkout = checkout};
    FTS *walk = fts_open((char *[]){(char *)checkout->root, NULL},
                         FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    for (FTSENT *entry; walk && (entry = fts_read(walk));) {
        bool folder = entry->fts_info == FTS_D;
        if (folder && is_foreign(entry, checkout))
            fts_set(walk, entry, FTS_SKIP);
        else if (folder && may_hold_packages(entry))
            UG_APPEND(&c.region, c.roots, ug_region_format(&c.region, "%s", entry->fts_path));
        else if (!folder &&
                 (ug_ends_with(entry->fts_name, ".so") || strstr(entry->fts_name, ".so.")))
            UG_APPEND(&c.region, c.libraries, ug_region_format(&c.region, "%s", entry->fts_path));
    }
    if (walk)
        fts_close(walk);
    ug_names_sort(&c.roots);
    return c;
}

static bool are_equal(const ug_checkout *checkout, const char *a, const char *b)
{
    return strcmp(ug_remembered_digest(checkout->digests, a),
                  ug_remembered_digest(checkout->digests, b)) == 0;
}

/* By the path of each package or lone module, the files that were loaded of it. */
static json_t *group_by_package(const json_t *stamps)
{
    json_t *packages = json_object();
    UG_EACH_MEMBER (path, stamp, stamps) {
        const char *name = ug_import_path(path);
        ug_path package = ug_path_of("%.*s", (int)(name - path + strcspn(name, "/")), path);
        if (ug_ends_with(path, ".py") || strchr(name, '/'))
            json_array_append_new(ug_json_member(packages, package.text, JSON_ARRAY),
                                  json_string(name));
    }
    return packages;
}

/* Any script may share a name with an installed module, so a lone one counts only where Python is
 * usually sent to look. The target itself is loaded by its path. */
static bool may_be_imported(const ug_checkout *checkout, const char *root, const char *name)
{
    return !ug_ends_with(name, ".py") ||
           (strcmp(ug_path_of("%s/%s", root, name).text, checkout->target) != 0 &&
            (strcmp(root, checkout->root) == 0 || ug_ends_with(root, "/src") ||
             strcmp(root, ug_path_parent(checkout->target).text) == 0));
}

/* The folder that holds the checkout's own version of a package: one of that name, with at least
 * half of the modules that were loaded. Null if there is none, or if that is what was loaded. */
static const char *find_own(const contents *c, const char *package, const json_t *files)
{
    const char *name = strrchr(package, '/') + 1, *best = NULL;
    int most = 0;
    if (ug_names_have(c->roots, ug_path_parent(package).text) || strcmp(name, "ulpgate") == 0 ||
        strcmp(package, c->checkout->target) == 0)
        return NULL;
    UG_EACH (root, c->roots) {
        ug_path own = ug_path_of("%s/%s", *root, name);
        if (!(ug_is_folder(own.text) || ug_is_file(own.text)) ||
            !may_be_imported(c->checkout, *root, name))
            continue;
        int modules = 0, there = 0;
        UG_EACH_ITEM (file, files) {
            modules += ug_ends_with(json_string_value(file), ".py");
            there += ug_ends_with(json_string_value(file), ".py") &&
                     has_file(*root, json_string_value(file));
        }
        if (2 * there >= modules && there > most) {
            best = *root;
            most = there;
        }
    }
    return best;
}

/* With `strict`, compiled parts that the checkout lacks count as different too. */
static bool find_package_shadow(const contents *c, const json_t *stamps, bool strict,
                                ug_shadow *shadow)
{
    json_auto_t *packages = group_by_package(stamps);
    UG_EACH_MEMBER (package, files, packages) {
        const char *root = find_own(c, package, files);
        UG_EACH_ITEM (file, root ? files : NULL) {
            ug_path loaded =
                ug_path_of("%s/%s", ug_path_parent(package).text, json_string_value(file));
            ug_path own = ug_path_of("%s/%s", root, json_string_value(file));
            bool compiled = !ug_ends_with(loaded.text, ".py");
            if (!(compiled ? strict : ug_is_file(own.text)) ||
                are_equal(c->checkout, loaded.text, own.text))
                continue;
            *shadow = (ug_shadow){loaded, own, ug_path_of("%s", root)};
            return true;
        }
    }
    return false;
}

/* Many packages have an extension of one name, such as _C. */
static bool is_twin(const char *loaded, const char *own)
{
    const char *name = ug_import_path(loaded);
    return ug_ends_with(own, name) && own[strlen(own) - strlen(name) - 1] == '/';
}

/* The checkout's library of that name: one that is equal to it, if there is one. */
static const char *find_twin(const contents *c, const char *path)
{
    const char *twin = NULL;
    UG_EACH (own, c->libraries)
        if (ug_ends_with(*own, strrchr(path, '/')) && is_twin(path, *own) && ug_is_file(*own) &&
            (!twin || are_equal(c->checkout, path, *own)))
            twin = *own;
    return twin;
}

static bool find_library_shadow(const contents *c, const json_t *stamps, ug_shadow *shadow)
{
    UG_EACH_MEMBER (path, stamp, stamps) {
        const char *twin = ug_ends_with(path, ".py") || ug_checkout_holds(c->checkout, path)
                               ? NULL
                               : find_twin(c, path);
        if (twin && !json_object_get(stamps, twin) && !are_equal(c->checkout, path, twin)) {
            *shadow = (ug_shadow){ug_path_of("%s", path), ug_path_of("%s", twin), .packages = {""}};
            return true;
        }
    }
    return false;
}

bool ug_find_shadow(const ug_checkout *checkout, const json_t *stamps, ug_shadow *shadow)
{
    contents c = list_contents(checkout);
    bool found =
        find_package_shadow(&c, stamps, false, shadow) || find_library_shadow(&c, stamps, shadow);
    ug_region_free(&c.region);
    return found;
}

/* A file in the change's checkout, or a copy of a library that is. */
static bool find_changes_file(const contents *base, const contents *change, const json_t *stamps,
                              ug_shadow *shadow)
{
    UG_EACH_MEMBER (path, stamp, stamps) {
        const char *inside = ug_checkout_holds(change->checkout, path);
        if (!inside && !ug_ends_with(path, ".py") && !ug_checkout_holds(base->checkout, path)) {
            const char *twin = find_twin(change, path);
            inside = twin && are_equal(change->checkout, path, twin)
                         ? ug_checkout_holds(change->checkout, twin)
                         : NULL;
        }
        ug_path own = ug_path_of("%s/%s", base->checkout->root, inside ? inside : "");
        if (inside && !are_equal(base->checkout, path, own.text)) {
            *shadow = (ug_shadow){ug_path_of("%s", path), own, .packages = {""}};
            return true;
        }
    }
    return false;
}

bool ug_find_borrowed(const ug_checkout *base, const ug_checkout *change, const json_t *stamps,
                      ug_shadow *shadow)
{
    contents of_base = list_contents(base), of_change = list_contents(change);
    bool found = find_package_shadow(&of_base, stamps, true, shadow) ||
                 find_library_shadow(&of_base, stamps, shadow) ||
                 find_changes_file(&of_base, &of_change, stamps, shadow);
    ug_region_free(&of_base.region);
    ug_region_free(&of_change.region);
    return found;
}

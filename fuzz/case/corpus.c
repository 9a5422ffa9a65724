/* Reads and writes folders of cases. */
#include "fuzz/case/corpus.h"

#include "fuzz/case/case_json.h"

#include <stdlib.h>

bool ug_corpus_add(const char *folder, const ug_case *c, ug_error *error)
{
    json_t *json = ug_case_to_json(c);
    ug_text text = {0};
    ug_json_format(&text, json);
    json_decref(json);
    bool ok = !text.failed || ug_fail_memory(error);
    if (ok) {
        ug_digest digest = ug_digest_of(text.data, text.length);
        ug_path path = ug_path_of("%s/%s/%.16s.json", folder, ug_op_at(c->op)->name, digest.text);
        ok = ug_is_file(path.text) || ug_file_write(path.text, text.data, text.length, error);
    }
    ug_text_free(&text);
    return ok;
}

bool ug_corpus_wrote(const char *path)
{
    ug_error ignored;
    size_t size;
    char *data = ug_file_read(path, 16 << 20, &size, &ignored);
    if (!data)
        return false;
    ug_digest digest = ug_digest_of(data, size);
    ug_path name = ug_path_of("/%.16s.json", digest.text);
    free(data);
    return ug_ends_with(path, name.text);
}

typedef struct reader {
    ug_case_visitor *visit;
    void *context;
    bool skips_outdated, skips_unknown;
} reader;

static bool read_file(const char *path, void *context, ug_error *error)
{
    const reader *r = context;
    ug_case c;
    if (ug_case_load(path, &c, error))
        return r->visit(path, &c, r->context, error);
    /* A user's op may have changed its tensors since: the case is sound, and no longer of use. */
    ug_error ignored;
    json_t *json = r->skips_outdated ? ug_json_load(path, &ignored) : NULL;
    int op = json ? ug_op_find(ug_json_string_at(json, "op"), &ignored) : -1;
    const json_t *carried = json_object_get(json, "definition");
    bool outdated = op >= 0 && carried && !json_equal(carried, ug_op_at(op)->definition);
    bool unknown = op < 0 && *ug_json_string_at(json, "op");
    json_decref(json);
    return outdated || (unknown && r->skips_unknown);
}

/* A finding's folder also holds its reproducer's files. */
static bool read_file_in_folder(const char *path, void *context, ug_error *error)
{
    ug_path folder = ug_path_parent(path), finding = ug_path_of("%s/finding.json", folder.text);
    return (ug_is_file(finding.text) && !ug_ends_with(path, "/finding.json")) ||
           read_file(path, context, error);
}

bool ug_corpus_read(const char *path, ug_case_visitor *visit, void *context, ug_error *error)
{
    reader r = {visit, context, ug_is_folder(path), false};
    return ug_is_folder(path) ? ug_folder_walk(path, ".json", read_file_in_folder, &r, error)
                              : read_file(path, &r, error);
}

bool ug_corpus_read_known(const char *folder, ug_case_visitor *visit, void *context,
                          ug_error *error)
{
    reader r = {visit, context, true, true};
    return ug_folder_walk(folder, ".json", read_file_in_folder, &r, error);
}

bool ug_case_check_memory(const ug_case *c, double limit, ug_error *error)
{
    const ug_plan *plan = ug_op_plan(c->op, c->options, error);
    if (!plan)
        return false;
    double needed = ug_case_memory(c, plan);
    return needed <= limit ||
           ug_fail(
               error, UG_BAD_INPUT,
               "the case needs %.0f MiB of memory, past the limit of %.0f MiB; --memory sets it",
               needed / 0x1p20, limit / 0x1p20);
}

/* Reads and writes folders of cases. */
#include "fuzz/corpus.h"

#include "fuzz/case_json.h"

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

typedef struct reader {
    ug_case_visitor *visit;
    void *context;
} reader;

static bool read_file(const char *path, void *context, ug_error *error)
{
    const reader *r = context;
    ug_case c;
    return ug_case_load(path, &c, error) && r->visit(path, &c, r->context, error);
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
    reader r = {visit, context};
    return ug_is_folder(path) ? ug_folder_walk(path, ".json", read_file_in_folder, &r, error)
                              : read_file(path, &r, error);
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

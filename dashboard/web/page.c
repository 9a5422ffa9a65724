/* Finds the page that has an address, and has PostgreSQL build its document. */
#include "dashboard/web/page.h"

#include "base/file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define UG_LISTED(name) extern const ug_page ug_page_##name;
#include "dashboard/web/pages.inc"
#undef UG_LISTED

const ug_page *const ug_pages[] = {
#define UG_LISTED(name) &ug_page_##name,
#include "dashboard/web/pages.inc"
#undef UG_LISTED
    NULL};

static bool read_bound(const ug_asking *a, const char *key, long usual, long least, long most,
                       ug_id *bound)
{
    const char *text = json_string_value(json_object_get(a->query, key));
    char *end = NULL;
    long value = text ? strtol(text, &end, 10) : usual;
    UG_FORMAT(bound->text, "%ld", value);
    return !text || (*text && !*end && value >= least && value <= most) ||
           ug_reply_refuse(a->reply, 400, "%s must be a whole number from %ld to %ld", key, least,
                           most);
}

static bool refuse_unknown(const ug_asking *a, const char *name, const char *id)
{
    return ug_reply_refuse(a->reply, 404, "there is no %s %s", name, id);
}

bool ug_add_document(const ug_asking *a, const char *name, const char *id, ug_text *body)
{
    ug_id limit, offset;
    ug_error error;
    size_t length = body->length;
    if (!read_bound(a, "limit", a->page->limit, 1, UG_MOST_LISTED, &limit) ||
        !read_bound(a, "offset", 0, 0, 1000000000, &offset))
        return false;
    ug_auto_text text = {0};
    const char *query = a->query ? ug_parameter_of(&text, a->query) : "{}";
    if (!ug_query_text(a->connection, name, UG_WITH(a->project, id, limit.text, offset.text, query),
                       body, &error))
        return ug_reply_fail(a->reply, &error);
    return body->length > length || refuse_unknown(a, name, id);
}

PGresult *ug_page_ids(const ug_page *page, PGconn *connection, const char *project, const char *id,
                      int64_t most, ug_error *error)
{
    ug_id limit;
    UG_FORMAT(limit.text, "%" PRId64, most);
    return ug_query(connection, ug_path_of("%s_ids", page->name).text,
                    UG_WITH(project, id, limit.text), error);
}

static bool check_id(const ug_asking *a)
{
    ug_error error;
    ug_auto_rows *rows = ug_page_ids(a->page, a->connection, a->project, a->id, 1, &error);
    if (!rows)
        return ug_reply_fail(a->reply, &error);
    return PQntuples(rows) > 0 || refuse_unknown(a, a->page->name, a->id);
}

static bool matches(const char *pattern, const char *path, ug_id *id)
{
    size_t start = strcspn(pattern, "*");
    if (!pattern[start] || strncmp(pattern, path, start) != 0)
        return !pattern[start] && strcmp(pattern, path) == 0;
    size_t digits = strspn(path + start, "0123456789abcdef");
    if (!digits || digits >= sizeof id->text ||
        strcmp(pattern + start + 1, path + start + digits) != 0)
        return false;
    UG_FORMAT(id->text, "%.*s", (int)digits, path + start);
    return true;
}

const ug_page *ug_page_get(PGconn *connection, const char *project, const char *path,
                           const json_t *query, bool is_static, ug_reply *reply)
{
    ug_id id = {""};
    *reply = (ug_reply){.status = 200, .type = UG_JSON_TYPE};
    for (int p = 0; ug_pages[p]; p++) {
        const ug_page *page = ug_pages[p];
        ug_asking a = {connection, page, project, id.text, query, reply, is_static};
        if (matches(page->address, path, &id)) {
            bool ok =
                page->get ? page->get(&a) : ug_add_document(&a, page->name, id.text, &reply->body);
            return ok ? page : NULL;
        }
        for (int i = 0; i < UG_PAGE_FILES && page->files[i].address; i++) {
            if (!matches(page->files[i].address, path, &id))
                continue;
            if (!*id.text || check_id(&a))
                page->files[i].get(&a);
            return NULL;
        }
    }
    (void)ug_reply_refuse(reply, 404, "there is nothing at this address");
    return NULL;
}

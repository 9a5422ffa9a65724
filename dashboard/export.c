/* A dump is the reports as they were posted. A site is a page for each view, and the API's
 * documents as scripts, which unlike JSON a browser will load from a folder. */
#include "dashboard/export.h"

#include "base/file.h"
#include "base/json_lists.h"
#include "dashboard/common/files.h"
#include "dashboard/dump.h"
#include "dashboard/web/page.h"
#include "dashboard/web/template.h"

#include <string.h>

enum { MOST_IN_A_PAGE = 1000 };

typedef struct exporter {
    PGconn *connection;
    const ug_export_options *options;
    ug_exported *exported;
    ug_error *error;
    const char *project, *name; /* the one in hand */
} exporter;

static bool save(const exporter *e, ug_path path, const char *text)
{
    e->exported->files++;
    return ug_file_write(ug_path_of("%s/%s", e->options->folder, path.text).text, text,
                         strlen(text), e->error);
}

/* It frees the text. */
static bool save_text(const exporter *e, ug_path path, ug_text *text)
{
    bool ok = text->failed ? ug_fail_memory(e->error) : save(e, path, ug_text_get(text));
    ug_text_free(text);
    return ok;
}

static bool dump_project(const exporter *e)
{
    ug_auto_rows *rows = ug_query(e->connection, "list_reports", UG_WITH(e->project), e->error);
    json_auto_t *manifest = json_pack("{si ss}", "format", UG_DUMP_FORMAT, "project", e->name);
    bool ok = rows &&
              ug_json_save(ug_path_of("%s/%s/" UG_DUMP_MANIFEST, e->options->folder, e->name).text,
                           manifest, e->error);
    for (int i = 0; ok && i < PQntuples(rows); i++) {
        ug_text body = {0};
        ok = ug_query_text(e->connection, "report_body", UG_WITH(PQgetvalue(rows, i, 0)), &body,
                           e->error) &&
             save_text(e, ug_path_of("%s/%08d-%.12s.json", e->name, i + 1, PQgetvalue(rows, i, 1)),
                       &body);
    }
    return ok;
}

/* What the server has at that path; a download that a finding lacks is left out. */
static bool save_resource(const exporter *e, ug_path path)
{
    ug_reply reply = {0};
    json_auto_t *query = json_pack("{ss}", "limit", ug_path_of("%d", MOST_IN_A_PAGE).text);
    bool is_document =
        ug_page_get(e->connection, e->project, path.text, query, true, &reply) != NULL;
    if (is_document) {
        ug_text script = {0};
        ug_template_fill(&script, "templates/document.js",
                         (const char *[]){"document", ug_text_get(&reply.body), NULL});
        ug_text_free(&reply.body);
        reply.body = script;
    }
    bool ok =
        reply.status == 200
            ? save_text(e, ug_path_of("p/%s/%s%s", e->name, path.text, is_document ? ".js" : ""),
                        &reply.body)
            : reply.status == 404 || ug_fail(e->error, UG_CANNOT_RUN, "%s", reply.cause);
    ug_text_free(&reply.body);
    return ok;
}

static ug_path with_id(const char *address, const char *id)
{
    int start = (int)strcspn(address, "*");
    return address[start] ? ug_path_of("%.*s%s%s", start, address, id, address + start + 1)
                          : ug_path_of("%s", address);
}

static bool save_resources(const exporter *e, const ug_page *page, const char *id)
{
    bool ok = page->get || save_resource(e, with_id(page->address, id));
    for (int i = 0; ok && i < UG_PAGE_FILES && page->files[i].address; i++)
        ok = save_resource(e, with_id(page->files[i].address, id));
    return ok;
}

static bool save_page(const exporter *e, const ug_page *page)
{
    ug_reply html = {0};
    ug_reply_as_page(
        &html, (ug_frame){.view = page->name, .project = e->name, .depth = 2, .is_static = true});
    const char *stem = strcmp(page->name, UG_HOME_PAGE) == 0 ? "index" : page->name;
    if (!save_text(e, ug_path_of("p/%s/%s.html", e->name, stem), &html.body))
        return false;
    if (!strchr(page->address, '*'))
        return save_resources(e, page, "");
    ug_auto_rows *ids =
        ug_page_ids(page, e->connection, e->project, NULL, e->options->runs, e->error);
    bool ok = ids != NULL;
    for (int i = 0; ok && i < PQntuples(ids); i++)
        ok = save_resources(e, page, PQgetvalue(ids, i, 0));
    return ok;
}

static bool save_project_site(const exporter *e)
{
    for (int i = 0; ug_pages[i]; i++)
        if (!save_page(e, ug_pages[i]))
            return false;
    return true;
}

/* `projects` is a PostgreSQL array. */
static bool save_front(const exporter *e, const char *projects)
{
    for (const ug_embedded *file = NULL; (file = ug_embedded_next("assets/", file));)
        if (!save(e, ug_path_of("%s", file->name), file->text))
            return false;
    ug_reply page = {0};
    if (!ug_query_text(e->connection, "projects", UG_WITH(projects), &page.body, e->error))
        return false;
    ug_reply_as_page(&page, (ug_frame){.view = "projects", .is_static = true});
    /* GitHub Pages serves a site that has .nojekyll as it stands. */
    return save_text(e, ug_path_of("index.html"), &page.body) &&
           save(e, ug_path_of(".nojekyll"), "");
}

/* An earlier dump's projects stay in the folder, and `post` must not mix them with the new ones. */
static bool save_manifest(const exporter *e, json_t *manifest)
{
    ug_path path = ug_path_of("%s/" UG_DUMP_MANIFEST, e->options->folder);
    json_auto_t *earlier = ug_json_load(path.text, UG_UNREAD);
    UG_EACH_ITEM (name, json_object_get(earlier, "projects"))
        if (json_is_string(name))
            ug_json_list_once(json_object_get(manifest, "projects"), json_string_value(name));
    return ug_json_save(path.text, manifest, e->error);
}

bool ug_export(PGconn *connection, const ug_export_options *options, ug_exported *exported,
               ug_error *error)
{
    *exported = (ug_exported){0};
    exporter e = {
        .connection = connection, .options = options, .exported = exported, .error = error};
    if (!ug_begin(connection, "begin_snapshot", error))
        return false;
    ug_auto_rows *rows = ug_query(connection, "list_projects", UG_WITH(options->project), error);
    bool ok = rows && (!options->project || PQntuples(rows) ||
                       ug_fail(error, UG_BAD_INPUT, "there is no project %s", options->project));
    json_auto_t *manifest = json_pack("{si s[]}", "format", UG_DUMP_FORMAT, "projects");
    for (; ok && exported->projects < PQntuples(rows); exported->projects++) {
        e.project = PQgetvalue(rows, exported->projects, 0);
        e.name = PQgetvalue(rows, exported->projects, 1);
        json_array_append_new(json_object_get(manifest, "projects"), json_string(e.name));
        ok = options->site ? save_project_site(&e) : dump_project(&e);
    }
    if (ok && options->site)
        ok = save_front(&e, options->project ? ug_path_of("{%s}", e.project).text : NULL);
    else if (ok)
        ok = save_manifest(&e, manifest);
    return ok;
}

/* A project's pages. Each is a folder of pages/, which the build finds:
 *
 *   page.c     UG_PAGE(NAME, ...), with the folder's name
 *   query.sql  the statement NAME, which gives its document, or no row if there is no such thing
 *   view.js    views.NAME, which draws the document
 *
 * Statements get the project as $1, the id in the address as $2, a limit as $3, an offset as $4,
 * and the whole query as $5, a JSON object.
 * A page with an id also has NAME_ids, which gives $2 if that is known, and all ids if it is null.
 */
#ifndef UG_DASHBOARD_WEB_PAGE_H
#define UG_DASHBOARD_WEB_PAGE_H

#include "dashboard/store/database.h"
#include "dashboard/web/reply.h"

/* The page at a project's own address. */
#define UG_HOME_PAGE "overview"

enum { UG_MOST_LISTED = 10000, UG_PAGE_FILES = 4 };

typedef struct ug_page ug_page;

typedef struct ug_asking {
    PGconn *connection;
    const ug_page *page;
    const char *project, *id; /* the id is empty if the address has none */
    const json_t *query;      /* an object of texts, or null */
    ug_reply *reply;          /* starts as an empty 200 of JSON */
    bool is_static;           /* it is for a static copy, whose pages have other addresses */
} ug_asking;

/* Fills in the reply; false if that is with a refusal. */
typedef bool ug_getter(const ug_asking *a);

/* Addresses are under the project's, and '*' stands for an id. */
struct ug_page {
    const char *name, *address;
    int limit;         /* of its list, unless the request gives one */
    const char *tab;   /* its words in the header, if it is there, */
    int place;         /* and where: the lowest is first */
    const char *under; /* or else the page whose tab is marked */
    /* Instead of the statement, for a document that depends on the query. A static copy has no file
     * of it, and view.js puts it together in loaders.NAME. */
    ug_getter *get;
    struct {
        const char *address;
        ug_getter *get;
    } files[UG_PAGE_FILES]; /* to download */
};

#define UG_PAGE(folder, ...) const ug_page ug_page_##folder = {.name = #folder, __VA_ARGS__}

/* Ends with null. */
extern const ug_page *const ug_pages[];

/* Answers with whatever the project has at `path`, or with a refusal. Gives the page that shows the
 * reply, or null if that is a file or a refusal. */
const ug_page *ug_page_get(PGconn *connection, const char *project, const char *path,
                           const json_t *query, bool is_static, ug_reply *reply);

/* Up to `most` of a page's ids, if its statement sets a limit; or with `id`, just that one. */
PGresult *ug_page_ids(const ug_page *page, PGconn *connection, const char *project, const char *id,
                      int64_t most, ug_error *error);

/* ---- For pages ---- */

/* Adds the document of the page of that name to `body`. */
bool ug_add_document(const ug_asking *a, const char *name, const char *id, ug_text *body);

/* The rows of the statement NAME_csv, less the columns that start with an underscore. */
bool ug_get_csv(const ug_asking *a);

/* Of the series with the id; or of those that the query picks by target, runner, kind, name,
 * variant and dtype. The query may give a label. */
bool ug_get_badge(const ug_asking *a);

/* Of the changes on the main branch, in Atom. */
bool ug_get_feed(const ug_asking *a);

#endif

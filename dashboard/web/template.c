/* Fills in templates, the frame of every page among them. */
#include "dashboard/web/template.h"

#include "base/file.h"
#include "base/json_lists.h"
#include "dashboard/common/files.h"
#include "dashboard/web/page.h"
#include "oracle/graph/op.h"

#include <ctype.h>
#include <string.h>

#define PAGES_SCRIPTS "assets/pages/"

/* U+2028 to U+202E and U+2066 to U+2069 would change the order of the text after them. */
static bool reorders(const unsigned char *c)
{
    return c[0] == 0xE2 && ((c[1] == 0x80 && c[2] >= 0xA8 && c[2] <= 0xAE) ||
                            (c[1] == 0x81 && c[2] >= 0xA6 && c[2] <= 0xA9));
}

void ug_text_add_escaped(ug_text *text, const char *value)
{
    for (const unsigned char *c = (const unsigned char *)value; *c; c++) {
        /* XML has no way to write a control character, U+FFFE or U+FFFF. */
        bool refused = (c[0] == 0xEF && c[1] == 0xBF && c[2] >= 0xBE) || reorders(c);
        if (iscntrl(*c) || refused)
            ug_text_add(text, "?");
        else
            ug_text_add(text, strchr("<>&\"'", *c) ? "&#%d;" : "%c", *c);
        c += refused ? 2 : 0;
    }
}

/* In JSON, "<" can only stand inside a string. */
static void add_script_json(ug_text *text, const char *json)
{
    while (*json) {
        int length = (int)strcspn(json, "<");
        ug_text_add(text, "%.*s%s", length, json, json[length] ? "\\u003c" : "");
        json += length + (json[length] != '\0');
    }
}

static void add_markup(ug_text *text, const char *markup)
{
    ug_text_add(text, "%s", markup);
}

void ug_template_fill(ug_text *text, const char *name, const char *const *pairs)
{
    const char *rest = ug_embedded_text(name);
    for (const char *open; (open = strstr(rest, "{{"));) {
        ug_text_add(text, "%.*s", (int)(open - rest), rest);
        bool is_json = strncmp(open, "{{json:", 7) == 0;
        bool is_markup = strncmp(open, "{{markup:", 9) == 0;
        const char *key = is_json || is_markup ? strchr(open, ':') + 1 : open + 2;
        size_t length = strcspn(key, "}");
        for (const char *const *pair = pairs; *pair; pair += 2)
            if (strlen(pair[0]) == length && strncmp(pair[0], key, length) == 0)
                (is_json     ? add_script_json
                 : is_markup ? add_markup
                             : ug_text_add_escaped)(text, pair[1]);
        rest = key + length + 2;
    }
    ug_text_add(text, "%s", rest);
}

/* Those that pages share, in the order of their names, and then the view's own if it has one. */
static void add_scripts(ug_text *html, const char *root, const char *view)
{
    ug_path own = ug_path_of(PAGES_SCRIPTS "%s.js", view);
    for (const ug_embedded *file = NULL; (file = ug_embedded_next("assets/", file));) {
        bool is_shared = strncmp(file->name, PAGES_SCRIPTS, strlen(PAGES_SCRIPTS)) != 0;
        if (is_shared ? ug_ends_with(file->name, ".js") : strcmp(file->name, own.text) == 0)
            ug_template_fill(html, "templates/script.html",
                             (const char *[]){"root", root, "name", file->name, NULL});
    }
}

/* The catalogue's ops that take or give codes of 8 bits or fewer. */
static json_t *list_quantised_ops(void)
{
    json_t *names = json_array();
    for (int op = 0; op < ug_op_count(); op++) {
        const ug_graph *graph = ug_op_graph(op);
        for (int i = 0; i < ug_graph_ports(graph); i++) {
            ug_storage storage = graph->tensors[i].storage;
            if (ug_storage_is_codes(storage) && storage != UG_CODES_INT32 &&
                storage != UG_CODES_BOOL)
                ug_json_list_once(names, ug_op_at(op)->name);
        }
    }
    return names;
}

static void add_settings(ug_text *text, const char *root, const ug_frame *frame)
{
    json_t *pages = json_object();
    for (int i = 0; ug_pages[i]; i++) {
        const ug_page *page = ug_pages[i];
        json_object_set_new(pages, page->name,
                            json_pack("{ss si ss* si ss*}", "address", page->address, "limit",
                                      page->limit, "tab", page->tab, "place", page->place, "under",
                                      page->under));
    }
    json_auto_t *json =
        json_pack("{ss ss? ss sb sb ss so so}", "view", frame->view, "project", frame->project,
                  "root", root, "static", frame->is_static, "private", frame->is_private, "home",
                  UG_HOME_PAGE, "pages", pages, "quantised", list_quantised_ops());
    ug_json_format(text, json);
}

void ug_reply_as_page(ug_reply *reply, ug_frame frame)
{
    static const char policy[] = UG_CONTENT_POLICY;
    ug_auto_text root = {0}, scripts = {0}, settings = {0};
    ug_text html = {0};
    for (int i = 0; i < frame.depth; i++)
        ug_text_add(&root, "../");
    const char *to_root = frame.depth ? ug_text_get(&root) : "./";
    add_scripts(&scripts, to_root, frame.view);
    add_settings(&settings, to_root, &frame);
    const char *pairs[] = {"root",     to_root,
                           "policy",   policy,
                           "scripts",  ug_text_get(&scripts),
                           "settings", ug_text_get(&settings),
                           "document", reply->body.length ? reply->body.data : "null",
                           NULL};
    ug_template_fill(&html, "templates/page.html", pairs);
    ug_text_free(&reply->body);
    reply->body = html;
    reply->type = "text/html; charset=utf-8";
}

/* The changes on the main branch as an Atom feed, with an entry for each run that has any. */
#include "dashboard/web/page.h"

#include "base/json_lists.h"
#include "base/macros.h"
#include "dashboard/web/template.h"

enum { NAMES_SHOWN = 4 };

/* Isolated where it may read from right to left, so that it moves none of the words around it. */
static void add_name(ug_text *text, const char *name)
{
    bool plain = true;
    for (const char *c = name; *c; c++)
        plain &= !(*c & 0x80);
    ug_text_add(text, "%s", plain ? "" : "&#x2068;");
    ug_text_add_escaped(text, name);
    ug_text_add(text, "%s", plain ? "" : "&#x2069;");
}

static void add_names(ug_text *text, const json_t *names)
{
    UG_EACH_ITEM (name, names) {
        if (name_at == NAMES_SHOWN) {
            ug_text_add(text, " and %zu more", json_array_size(names) - NAMES_SHOWN);
            return;
        }
        ug_text_add(text, "%s", name_at ? ", " : "");
        add_name(text, json_string_value(name));
    }
}

static void add_commit(ug_text *text, const char *commit)
{
    char brief[8];
    UG_FORMAT(brief, "%s", commit);
    add_name(text, *brief ? brief : "no commit");
}

static void add_headline(ug_text *text, const json_t *group)
{
    const json_t *change = json_object_get(group, "first");
    json_auto_t *names = json_copy(json_object_get(group, "ops"));
    json_array_extend(names, json_object_get(group, "models"));
    if (*ug_json_string_at(change, "culprit"))
        add_name(text, ug_json_string_at(change, "culprit"));
    else
        add_names(text, names);
    if (json_is_string(json_object_get(change, "after")))
        ug_text_add(text, ": now %s", ug_json_string_at(change, "after"));
    else
        ug_text_add(text, ": %s %s", ug_json_flag_at(change, "worse") ? "higher" : "lower",
                    ug_json_is(change, "what", "score") ? "mean error"
                                                        : ug_json_string_at(change, "what"));
}

static void add_cause(ug_text *text, const json_t *change, const json_t *run)
{
    static const char *const words[][2] = {
        {"code", "The code differs"},
        {"dependency", "A dependency differs"},
        {"both", "The code and a dependency differ"},
        {"rerun", "The code and dependencies are the same"},
        {"older", "The base fails too, so no commit is to blame"},
        {"unknown", "The runs had other cases, so the cause is not known"},
        {"inputs", "The reference, seed or size differs"}};
    for (int i = 0; i < UG_COUNT(words); i++)
        if (ug_json_is(change, "cause", words[i][0]))
            ug_text_add(text, "%s", words[i][1]);
    if (ug_is_among(ug_json_string_at(change, "cause"), "code both")) {
        ug_text_add(text, ", in ");
        if (ug_json_integer_at(change, "commits") != 1) {
            add_commit(text, ug_json_string_at(change, "previous_commit"));
            ug_text_add(text, "..");
        }
        add_commit(text, ug_json_string_at(run, "commit"));
        ug_text_add(text, "%s", ug_json_flag_at(run, "dirty") ? " or in uncommitted changes" : "");
    }
    UG_EACH_ITEM (difference, json_object_get(change, "differences")) {
        ug_text_add(text, "%s", difference_at ? ", " : ". New versions: ");
        add_name(text, ug_json_string_at(difference, "key"));
        ug_text_add(text, " ");
        add_name(text, ug_json_string_at(difference, "after"));
    }
}

static void add_group(ug_text *text, const json_t *group, const json_t *run)
{
    add_headline(text, group);
    ug_text_add(text, ", in %lld series on ", ug_json_integer_at(group, "count"));
    add_names(text, json_object_get(group, "runners"));
    ug_text_add(text, ". ");
    add_cause(text, json_object_get(group, "first"), run);
    ug_text_add(text, ".\n");
}

static void add_entry(const ug_asking *a, ug_text *text, const char *project, const json_t *entry)
{
    const json_t *run = json_object_get(entry, "run"), *groups = json_object_get(entry, "groups");
    const char *id = ug_json_string_at(run, "id");
    ug_auto_text title = {0}, content = {0};
    add_headline(&title, json_array_get(groups, 0));
    ug_text_add(&title, "%s (measured at ", json_array_size(groups) > 1 ? ", and more" : "");
    add_commit(&title, ug_json_string_at(run, "commit"));
    ug_text_add(&title, ")");
    UG_EACH_ITEM (group, groups)
        add_group(&content, group, run);
    text->failed |= title.failed || content.failed;
    ug_template_fill(text, "templates/entry.xml",
                     (const char *[]){"project", project, "run", id, "title", ug_text_get(&title),
                                      "link", a->is_static ? "run.html?id=" : "runs/", "updated",
                                      ug_json_string_at(run, "started"), "content",
                                      ug_text_get(&content), NULL});
}

bool ug_get_feed(const ug_asking *a)
{
    ug_auto_text text = {0}, entries = {0};
    ug_error error;
    if (!ug_query_text(a->connection, "feed", UG_WITH(a->project), &text, &error))
        return ug_reply_fail(a->reply, &error);
    json_auto_t *feed = json_loads(ug_text_get(&text), 0, NULL);
    const char *project = ug_json_string_at(feed, "project");
    UG_EACH_ITEM (entry, json_object_get(feed, "changes"))
        add_entry(a, &entries, project, entry);
    ug_template_fill(&a->reply->body, "templates/feed.xml",
                     (const char *[]){"project", project, "updated",
                                      ug_json_string_at(feed, "updated"), "home",
                                      a->is_static ? "index.html" : "./", "entries",
                                      ug_text_get(&entries), NULL});
    a->reply->body.failed |= !feed || entries.failed;
    a->reply->type = "application/atom+xml; charset=utf-8";
    return true;
}

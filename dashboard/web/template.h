/* The files of templates/, filled in. */
#ifndef UG_DASHBOARD_WEB_TEMPLATE_H
#define UG_DASHBOARD_WEB_TEMPLATE_H

#include "dashboard/web/reply.h"

/* Adds a template. Its {{key}} becomes the value as the text of HTML or XML; its {{json:key}} the
 * value, which is JSON, in a form that cannot end a <script>; and its {{markup:key}} the value as
 * it stands, which must be another template's. `pairs` is key, value, key, value, null. */
void ug_template_fill(ug_text *text, const char *name, const char *const *pairs);

/* As the text of HTML or XML. What that cannot hold, or would reorder it, becomes "?". */
void ug_text_add_escaped(ug_text *text, const char *value);

/* What a page's scripts are told. */
typedef struct ug_frame {
    const char *view;    /* "overview", "run"... */
    const char *project; /* may be null */
    int depth;           /* folders between the site's root and the page */
    bool is_static, is_private;
} ug_frame;

/* Wraps the reply's JSON, if it has any, in a page. */
void ug_reply_as_page(ug_reply *reply, ug_frame frame);

#endif

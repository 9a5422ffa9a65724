/* Any two runs, side by side: compare?a=RUN&b=RUN. */
#include "dashboard/web/page.h"

#include "base/macros.h"

static bool get_both(const ug_asking *a)
{
    static const char *const sides[] = {"a", "b"};
    for (int i = 0; i < UG_COUNT(sides); i++) {
        const char *id = ug_json_string_at(a->query, sides[i]);
        if (!*id)
            return ug_reply_refuse(a->reply, 400, "two runs are needed: compare?a=RUN&b=RUN");
        ug_text_add(&a->reply->body, "%s\"%s\": ", i ? ", " : "{", sides[i]);
        if (!ug_add_document(a, "run", id, &a->reply->body))
            return false;
    }
    ug_text_add(&a->reply->body, "}");
    return true;
}

UG_PAGE(compare, .address = "compare", .under = "runs", .get = get_both);

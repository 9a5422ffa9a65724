/* A badge gives the worst current state of some series, after the gate's verdict if that is bad. */
#include "dashboard/web/page.h"

#include "dashboard/store/changes.h"
#include "dashboard/web/template.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* White text on each has a contrast of 4.5 or more. The last is for no state at all. */
static const char *const colours[UG_STATES + 1] = {
    [UG_STATE_SKIPPED] = "#6e7781", [UG_STATE_UNDECIDED] = "#6e7781", [UG_STATE_FUSED] = "#1a7f4b",
    [UG_STATE_EAGER] = "#1f6fb8",   [UG_STATE_ERROR] = "#8250df",     [UG_STATE_LOSSY] = "#9a6700",
    [UG_STATE_WRONG] = "#cf222e",   [UG_STATES] = "#6e7781"};

enum { PADDING = 12 };

/* In pixels. The template stretches the text to fit, so an estimate serves any font. */
static double width_of(const char *text)
{
    double width = 0;
    for (; *text; text++)
        width += (*text & 0xC0) == 0x80 ? 0 : 6.4;
    return ceil(width);
}

static ug_id pixels(double value)
{
    ug_id text;
    UG_FORMAT(text.text, "%g", value);
    return text;
}

static void draw(ug_text *text, const char *label, const char *message, const char *colour)
{
    double left = width_of(label) + PADDING, right = width_of(message) + PADDING;
    const ug_id sizes[] = {pixels(left + right),    pixels(left),
                           pixels(right),           pixels(left - PADDING),
                           pixels(right - PADDING), pixels(left + PADDING / 2.0)};
    ug_template_fill(text, "templates/badge.svg",
                     (const char *[]){"label", label, "message", message, "colour", colour, "width",
                                      sizes[0].text, "left", sizes[1].text, "right", sizes[2].text,
                                      "label_width", sizes[3].text, "message_width", sizes[4].text,
                                      "message_x", sizes[5].text, NULL});
}

static PGresult *sum_up(const ug_asking *a, ug_error *error)
{
    json_auto_t *wanted = a->query ? json_deep_copy(a->query) : json_object();
    if (*a->id)
        json_object_set_new(wanted, "id", json_string(a->id));
    ug_auto_text text = {0};
    return ug_query(a->connection, "badge", UG_WITH(a->project, ug_parameter_of(&text, wanted)),
                    error);
}

bool ug_get_badge(const ug_asking *a)
{
    ug_error error;
    ug_auto_rows *rows = sum_up(a, &error);
    if (!rows)
        return ug_reply_fail(a->reply, &error);
    ug_state state = ug_state_named(PQgetvalue(rows, 0, 0));
    double level = strtod(PQgetvalue(rows, 0, 1), NULL);
    long stale = strtol(PQgetvalue(rows, 0, 2), NULL, 10);
    long undecided = strtol(PQgetvalue(rows, 0, 4), NULL, 10);
    char label[64];
    const char *chosen = ug_json_string_at(a->query, "label");
    UG_FORMAT(label, "%s", *chosen ? chosen : PQgetvalue(rows, 0, 3));

    const char *verdict = PQgetvalue(rows, 0, 6);
    bool stopped = ug_is_among(verdict, "blocked incomplete"),
         failing = *PQgetvalue(rows, 0, 5) == 't';
    bool accepted = !failing && state >= UG_STATE_LOSSY && state < UG_STATES;
    /* Green and blue say that all is well, and what is stale is not known to be. */
    ug_state shown = strcmp(verdict, "blocked") == 0 ? UG_STATE_WRONG
                     : failing                       ? state
                     : stopped || stale              ? UG_STATES
                     : accepted                      ? UG_STATE_EAGER
                                                     : state;

    ug_auto_text message = {0};
    if (stopped)
        ug_text_add(&message, "%s: ", verdict);
    ug_text_add(&message, "%s",
                state < UG_STATES ? ug_state_names[state]
                : stale           ? "stale"
                                  : "no data");
    if (accepted)
        ug_text_add(&message, " (accepted)");
    if (level > 0 && ug_state_is_tier(state) && state != UG_STATE_WRONG)
        ug_text_add(&message, ", 1e%.0f", ceil(log10(level) - 1e-6) + 0.0);
    if (undecided && state != UG_STATE_UNDECIDED)
        ug_text_add(&message, ", %ld undecided", undecided);
    if (stale && state < UG_STATES)
        ug_text_add(&message, ", %ld stale", stale);
    a->reply->type = "image/svg+xml";
    draw(&a->reply->body, label, ug_text_get(&message), colours[shown]);
    return true;
}

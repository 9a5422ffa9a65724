/* A finding, in a few lines that are understood without opening a file. */
#include "base/json_lists.h"
#include "ci/render/render.h"
#include "cli/terminal.h"

#include <ctype.h>
#include <math.h>

static void print_heading(const json_t *finding, const json_t *environment)
{
    char tier[16];
    UG_FORMAT(tier, "%s",
              json_object_get(finding, "unchecked") ? "undecided"
                                                    : ug_json_string_at(finding, "tier"));
    for (char *c = tier; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    const char *kind = ug_json_string_at(finding, "kind"),
               *tensor = ug_json_string_at(finding, "tensor");
    ug_auto_text text = {0};
    ug_text_add(&text, "  %s  %s  ", ug_json_string_at(finding, "name"),
                ug_json_string_at(finding, "dtype"));
    bool plain = !*kind || strcmp(kind, "value") == 0;
    for (const char *c = plain ? "" : kind; *c; c++)
        ug_text_add(&text, "%c", *c == '_' ? ' ' : *c);
    if (*tensor)
        ug_text_add(&text, "%s%s",
                    !plain                     ? ": "
                    : strcmp(tensor, "output") ? "output "
                                               : "",
                    tensor);
    ug_text_add(&text, "%*s", (int)(text.length < 48 ? 51 - text.length : 3), "");
    cli_describe_target(&text, environment);
    cli_put_tier(tier, tier, 0);
    cli_put_line(stdout, ug_text_get(&text), 0);
}

/* Enough digits to tell the two apart. */
static int digits_for(double got, double exact)
{
    double needed = 2 + ceil(log10(fabs(exact) / fabs(got - exact)));
    return isfinite(needed) ? (int)fmin(fmax(needed, 5), 9) : 5;
}

static void print_worst(const json_t *evidence)
{
    const json_t *worst = json_array_get(json_object_get(evidence, "worst"), 0);
    if (!worst)
        return;
    double got = ug_json_number_at(worst, "got"), exact = ug_json_number_at(worst, "exact");
    double eager = ug_json_number_at(worst, "eager");
    int digits = digits_for(got, exact);
    ug_auto_text label = {0}, text = {0};
    ug_describe_element(&label, evidence, worst);
    ug_text_add(&text, "got %.*g   exact %.*g   allowed ±%.2g   ", digits, isnan(got) ? NAN : got,
                digits, exact, ug_json_number_at(worst, "allowed"));
    if (isfinite(eager - exact))
        ug_text_add(&text, "eager arithmetic is off by %.1g", fabs(eager - exact));
    else
        ug_text_add(&text, "eager arithmetic gives %g", isnan(eager) ? NAN : eager);
    cli_field(ug_text_get(&label), ug_text_get(&text));
}

static void print_list(const char *label, const json_t *list, const char *except,
                       const char *between)
{
    enum { SHOWN = 6 };
    ug_auto_text text = {0};
    UG_EACH_ITEM (item, list)
        if (item_at < SHOWN && json_is_string(item) && strcmp(json_string_value(item), except) != 0)
            ug_text_join(&text, between, "%s", json_string_value(item));
    if (json_array_size(list) > SHOWN)
        ug_text_join(&text, between, "and %zu more", json_array_size(list) - SHOWN);
    if (text.length)
        cli_field(label, ug_text_get(&text));
}

static void print_if_there(const char *label, const json_t *finding, const char *key)
{
    if (*ug_json_string_at(finding, key))
        cli_field(label, ug_json_string_at(finding, key));
}

static void print_site(const json_t *finding)
{
    const char *layer = ug_json_string_at(finding, "layer");
    ug_auto_text text = {0};
    ug_text_add(&text, "%s (%s), step %.0f%s%s", ug_json_string_at(finding, "model"),
                ug_json_string_at(finding, "variant"), ug_json_number_at(finding, "step"),
                *layer ? ", " : "", layer);
    cli_field("first in", ug_text_get(&text));
}

static void print_setting(const json_t *finding)
{
    const json_t *setting = json_object_get(finding, "setting");
    ug_auto_text text = {0};
    ug_text_add(&text, "%s is %s", ug_json_string_at(setting, "name"),
                ug_json_string_at(setting, "value"));
    cli_field("because", ug_text_get(&text));
    cli_field("passes with", ug_json_string_at(setting, "line"));
    if (json_array_size(json_object_get(finding, "ops")) > 1)
        print_list("seen in", json_object_get(finding, "ops"), "", ", ");
}

/* Only where the fault depends on it. */
static void print_configurations(const json_t *finding)
{
    const char *only = ug_json_string_at(finding, "tuned_kernel");
    ug_auto_text text = {0};
    UG_EACH_MEMBER (kernel, words, json_object_get(finding, "configurations"))
        if (!*only || strcmp(kernel, only) == 0)
            ug_text_join(&text, "\n", "%s: %s", kernel, json_string_value(words));
    if (text.length &&
        (ug_json_at(finding, "predicate", "configurations") ||
         ug_json_integer_at(ug_json_at(finding, "case", "autotuner"), "configuration")))
        cli_field("configuration", ug_text_get(&text));
}

static void print_others(const json_t *finding)
{
    enum { SHOWN = 6 };
    const json_t *others = json_object_get(finding, "also");
    ug_auto_text text = {0};
    UG_EACH_ITEM (other, others) {
        const char *kind = ug_json_string_at(other, "kind"),
                   *tensor = ug_json_string_at(other, "tensor"),
                   *when = ug_json_string_at(other, "fails_when");
        if (other_at == SHOWN) {
            ug_text_add(&text, "\nand %zu more", json_array_size(others) - SHOWN);
            break;
        }
        ug_text_join(&text, "\n", "%s: %s%s%s%s%s", ug_json_string_at(other, "id"),
                     strcmp(kind, "value") ? kind : ug_json_string_at(other, "tier"),
                     *tensor ? " " : "", tensor,
                     !*when                   ? ""
                     : strcmp(when, "always") ? " when "
                                              : ", ",
                     when);
    }
    if (text.length)
        cli_field("same cause", ug_text_get(&text));
}

static void print_similar(const json_t *finding)
{
    int64_t count = ug_json_integer_at(finding, "similar");
    UG_EACH_ITEM (other, json_object_get(finding, "also"))
        count += ug_json_integer_at(other, "similar");
    char text[256];
    UG_FORMAT(text,
              "%d outside these conditions, which there was no time to shrink. They may show "
              "another bug: fuzz %s alone.",
              (int)count, ug_json_string_at(finding, "name"));
    if (count)
        cli_field("similar cases", text);
}

void cli_print_finding(const json_t *finding, const json_t *environment)
{
    print_heading(finding, environment);
    if (json_object_get(finding, "step"))
        print_site(finding);
    if (json_object_get(finding, "setting"))
        print_setting(finding);
    bool shrunk = ug_json_flag_at(finding, "shrunk");
    print_if_there(shrunk ? "smallest case" : "case", finding, "summary");
    print_if_there("what happened", finding, "message");
    print_worst(json_object_get(finding, "evidence"));
    print_list("also in", json_object_get(finding, "tensors"), ug_json_string_at(finding, "tensor"),
               ", ");
    print_if_there("fails when", finding, "fails_when");
    if (ug_json_flag_at(finding, "cut_short"))
        cli_field("cut short",
                  "the run ended while it was shrunk, so it may fail in far more cases");
    print_if_there("mostly where", finding, "mostly_where");
    print_configurations(finding);
    print_others(finding);
    print_similar(finding);
    if (json_object_get(finding, "on_example"))
        cli_field("your example",
                  json_is_true(json_object_get(finding, "on_example"))
                      ? "fails too"
                      : "does not show it. If the kernel is not meant for this case, assert that, "
                        "or\ngive shapes=, sizes=, domains= or options=");
    if (ug_json_is(finding, "order", "unknown"))
        cli_field("order matters", "it passes in a new process, as its reproducer will: it needs "
                                   "some of\nthe search's earlier calls");
    else if (json_object_get(finding, "order"))
        cli_field("order matters", "the case and its reproducer have the order that shows it");
    if (ug_json_flag_at(finding, "flaky"))
        cli_field("flaky", "the same case passes at times");
    print_list("from", json_object_get(finding, "files"), "", "\n");
    print_if_there("reproduce", finding, "reproduce");
    print_if_there("no reproducer", finding, "no_reproducer");
}

/* The end of `converge`: its findings, curves, table and verdict. */
#include "cli/terminal.h"

#include "base/json_lists.h"
#include "ci/converge/verdict/failure.h"

#include <math.h>

enum { MOST_CURVES = 4 };

static void describe_run(ug_text *text, const json_t *result)
{
    const char *variant = ug_json_string_at(result, "variant");
    ug_text_add(text, "%s  %s%s%s", ug_json_string_at(result, "name"), variant,
                *variant ? "  " : "", ug_json_string_at(result, "dtype"));
}

static const char *tier_or_status(const json_t *result)
{
    const char *tier = ug_json_string_at(result, "tier");
    return *tier ? tier : ug_json_string_at(result, "status");
}

void cli_show_model_step(const json_t *run)
{
    ug_auto_text text = {0};
    describe_run(&text, run);
    ug_text_add(&text, ": step %lld of %d\n", ug_json_integer_at(run, "step") + 1, UG_STEPS);
    cli_put(stderr, ug_text_get(&text), 0);
}

void cli_show_model_progress(const json_t *result, int number, int count)
{
    ug_auto_text text = {0};
    describe_run(&text, result);
    ug_text_add(&text, ": %s (%d of %d)\n", tier_or_status(result), number, count);
    cli_put(stderr, ug_text_get(&text), 0);
}

/* One bug shows in every model that has its op. */
static bool is_same_fault(const json_t *a, const json_t *b)
{
    if (json_object_get(a, "setting") || json_object_get(b, "setting"))
        return ug_json_agree(a, b, "setting");
    return json_object_get(a, "model") && ug_json_agree(a, b, "name") &&
           ug_json_agree(a, b, "kind") && ug_json_agree(a, b, "tensor") &&
           ug_json_agree(a, b, "tier");
}

static void print_findings(const json_t *report)
{
    const json_t *findings = json_object_get(report, "findings");
    UG_EACH_ITEM (finding, findings) {
        int earlier = 0, later = 0;
        UG_EACH_ITEM (other, findings)
            if (other_at != finding_at && is_same_fault(finding, other))
                *(other_at < finding_at ? &earlier : &later) += 1;
        if (earlier)
            continue;
        cli_print_finding(finding, json_object_get(report, "environment"));
        if (json_object_get(finding, "folder")) {
            ug_auto_text command = {0};
            ug_failure_describe_replay(&command, finding);
            cli_field("replay", ug_text_get(&command));
        }
        if (later)
            printf("  also in         %d more run%s\n", later, later == 1 ? "" : "s");
        putchar('\n');
    }
}

/* All of a few runs. Of many, those that failed, or else the one nearest to its band. */
static void print_some_curves(const json_t *results)
{
    const json_t *shown[MOST_CURVES], *nearest = NULL;
    double nearness = -1;
    int count = 0;
    UG_EACH_ITEM (result, results) {
        if (!json_object_get(result, "curves"))
            continue;
        const json_t *losses = ug_json_at(result, "tolerance", "losses");
        double share = ug_json_number_at(losses, "value") / ug_json_number_at(losses, "limit");
        if (share > nearness) {
            nearness = share;
            nearest = result;
        }
        if (count < MOST_CURVES &&
            (json_array_size(results) <= MOST_CURVES || json_object_get(result, "failure")))
            shown[count++] = result;
    }
    if (!count && nearest)
        shown[count++] = nearest;
    for (int at = 0; at < count; at++) {
        ug_auto_text title = {0};
        describe_run(&title, shown[at]);
        cli_put_line(stdout, ug_text_get(&title), 0);
        cli_print_curves(shown[at]);
        putchar('\n');
    }
}

static void print_figure(const char *format, int width, double value)
{
    char text[32] = "-";
    if (!isnan(value))
        UG_FORMAT(text, format, value);
    printf(" %*s", width, text);
}

static void print_padded(const json_t *result, const char *key, int width)
{
    const char *text = ug_json_string_at(result, key);
    cli_put(stdout, text, 0);
    printf("%*s", UG_MAX(width - (int)strlen(text), 1), "");
}

static int column_width(const json_t *results, const char *key, int least)
{
    UG_EACH_ITEM (result, results)
        least = UG_MAX(least, (int)UG_MIN(strlen(ug_json_string_at(result, key)), 40));
    return least + 2;
}

static void print_table(const json_t *results)
{
    static const char *const figures[] = {"losses", "log_probabilities", "weights"};
    int name_width = column_width(results, "name", 5),
        variant_width = column_width(results, "variant", 7);
    printf("%-*s%-*s%-7s%-10s%s\n", name_width, "model", variant_width, "variant", "dtype", "tier",
           "    drift  limit    losses log-probs   weights   level");
    UG_EACH_ITEM (result, results) {
        print_padded(result, "name", name_width);
        print_padded(result, "variant", variant_width);
        print_padded(result, "dtype", 7);
        const json_t *drift = json_object_get(result, "drift"),
                     *tolerance = json_object_get(result, "tolerance");
        cli_put_tier(tier_or_status(result), ug_json_string_at(result, "tier"), drift ? 10 : 0);
        if (drift) {
            print_figure("%.3g", 8, ug_json_number_at(drift, "value"));
            print_figure("%.3g", 6, ug_json_number_at(drift, "limit"));
            for (int f = 0; f < UG_COUNT(figures); f++) {
                const json_t *figure = json_object_get(tolerance, figures[f]);
                if (ug_json_flag_at(figure, "undecided"))
                    printf(" undecided");
                else
                    print_figure("%.1e", 9, ug_json_number_at(figure, "value"));
            }
            print_figure("%.0e", 7, ug_json_number_at(result, "level"));
        }
        putchar('\n');
    }
}

static void print_key(const json_t *results)
{
    bool has_figures = false;
    UG_EACH_ITEM (result, results)
        has_figures |= json_object_get(result, "drift") != NULL;
    if (has_figures)
        printf("\n  drift   the gradients' distance from float64, over that of right runs: about 1 "
               "is right\n"
               "  losses  their relative error against float64; likewise log-probs and the final "
               "weights\n"
               "  level   the largest of those three, rounded up to a power of ten\n");
}

/* Lists `item` under `heading`, once. */
static void file_under(json_t *notes, const char *heading, const char *item)
{
    ug_json_list_once(ug_json_member(notes, heading, JSON_ARRAY), item);
}

static void gather_notes(json_t *notes, const json_t *result)
{
    const char *name = ug_json_string_at(result, "name");
    char heading[1024];
    UG_EACH_MEMBER (op, about, json_object_get(result, "kernels"))
        file_under(notes,
                   ug_json_number_at(about, "judged") > 0 ? "judged in place"
                                                          : "called, and judged by drift only",
                   op);
    UG_EACH_MEMBER (op, about, json_object_get(result, "unfused")) {
        UG_FORMAT(heading, "not run (%s)", json_string_value(about));
        file_under(notes, heading, op);
    }
    if (json_object_get(result, "reason")) {
        UG_FORMAT(heading, "%s (%s)", ug_json_string_at(result, "status"),
                  ug_json_string_at(result, "reason"));
        file_under(notes, heading, name);
    }
    if (json_object_get(result, "note") &&
        !json_equal(json_object_get(result, "note"), json_object_get(result, "reason")))
        file_under(notes, ug_json_string_at(result, "note"), name);
}

static void print_notes(const json_t *results)
{
    json_auto_t *notes = json_object();
    UG_EACH_ITEM (result, results)
        gather_notes(notes, result);
    UG_EACH_MEMBER (heading, items, notes) {
        ug_auto_text text = {0};
        ug_text_add(&text, "  %s: ", heading);
        ug_text_add_list(&text, items, SIZE_MAX);
        cli_put_line(stdout, ug_text_get(&text), 4);
    }
}

static void print_verdict(const json_t *report, int status)
{
    const json_t *results = json_object_get(report, "results");
    size_t judged = 0, failed = 0, runs = json_array_size(results);
    UG_EACH_ITEM (result, results) {
        const char *tier = ug_json_string_at(result, "tier");
        judged += *tier != '\0';
        failed += strcmp(tier, ug_tier_names[UG_LOSSY]) == 0 ||
                  strcmp(tier, ug_tier_names[UG_WRONG]) == 0;
    }
    ug_auto_text text = {0};
    if (failed)
        ug_text_add(&text, "\n%zu failed", failed);
    else
        ug_text_add(&text, "\n%s", status || judged < runs ? "No finding" : "Passed");
    if (judged < runs)
        ug_text_add(&text, ", %zu not judged", runs - judged);
    ug_text_add(&text, ": %zu run%s of ", runs, runs == 1 ? "" : "s");
    cli_describe_target(&text, json_object_get(report, "environment"));
    ug_text_add(&text, " in %.1f s, seed %lld\n", ug_json_number_at(report, "seconds"),
                ug_json_integer_at(report, "seed"));
    cli_put(stdout, ug_text_get(&text), 0);
}

void cli_print_models(const json_t *report, int status)
{
    const json_t *results = json_object_get(report, "results");
    print_findings(report);
    print_some_curves(results);
    if (json_array_size(results))
        print_table(results);
    print_key(results);
    print_notes(results);
    print_verdict(report, status);
}

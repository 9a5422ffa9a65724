/* Prints solutions' findings, and then a table of them all. */
#include "cli/show_verify.h"

#include "base/json_lists.h"

static const char *const tier_keys[] = {"tier_on_example", "tier_on_values", "tier_on_sizes"};

static const char *outcome_of(const json_t *result)
{
    return ug_json_flag_at(result, "passed")      ? "passed"
           : ug_json_flag_at(result, "unchecked") ? ug_json_string_at(result, "status")
                                                  : "failed";
}

void cli_show_solution_progress(const json_t *result, int done, int count, bool resumed)
{
    if (count == 1)
        return;
    fprintf(stderr, "%d/%d  ", done, count);
    cli_put(stderr, ug_json_string_at(result, "name"), 2);
    fprintf(stderr, ": %s%s\n", outcome_of(result), resumed ? ", before the interruption" : "");
}

static void describe_case(ug_text *text, const json_t *finding)
{
    const json_t *c = json_object_get(finding, "case");
    if (ug_json_flag_at(finding, "on_example"))
        ug_text_add(text, "the problem's own");
    if (!ug_json_is(c, "values", "own"))
        ug_text_add(text, "%s values", ug_json_string_at(c, "values"));
    if (ug_json_flag_at(c, "trained"))
        ug_text_add(text, "parameters that are no longer all 0 or 1");
    UG_EACH_MEMBER (name, size, json_object_get(c, "sizes")) /* one with no name is "the 64" */
        ug_text_join(text, ", ", "%s %s %lld", name, ug_after(name, "the ") ? "changed to" : "=",
                     json_integer_value(size));
}

static void print_finding(const json_t *finding)
{
    const char *tier = ug_json_string_at(finding, "tier");
    cli_put_tier(strcmp(tier, "lossy") == 0 ? "LOSSY" : "WRONG", tier, 7);
    cli_put(stdout, ug_json_string_at(finding, "path"), 2);
    printf("  %s\n", ug_json_string_at(finding, "kind"));
    if (json_object_get(finding, "case")) {
        ug_auto_text words = {0};
        describe_case(&words, finding);
        cli_field("case", ug_text_get(&words));
        cli_field("arguments", ug_json_string_at(finding, "arguments"));
    }
    fputs("  ", stdout);
    cli_put_line(stdout, ug_json_string_at(finding, "message"), 2);
    putchar('\n');
}

/* The key that tells solutions apart: each sample's folder may have a kernel.py. */
static const char *label_of(const json_t *results)
{
    json_auto_t *names = json_object();
    UG_EACH_ITEM (result, results)
        json_object_set(names, ug_json_string_at(result, "name"), json_true());
    return json_object_size(names) == json_array_size(results) ? "name" : "path";
}

static void print_row(const json_t *result, const char *label, int width)
{
    const char *name = ug_json_string_at(result, label);
    cli_put(stdout, name, 2);
    printf("%*s  %-11s", UG_MAX(width - (int)strlen(name), 0), "", outcome_of(result));
    for (int i = 0; i < UG_COUNT(tier_keys); i++) {
        const char *tier = ug_json_string_at(result, tier_keys[i]);
        cli_put_tier(*tier ? tier : "-", tier, 9);
    }
    ug_auto_text kernels = {0};
    ug_text_add_list(&kernels, json_object_get(result, "kernels"), 3);
    printf("%5lld %9lld  ", ug_json_integer_at(result, "cases"),
           ug_json_integer_at(result, "declined"));
    cli_put_line(stdout, kernels.length ? ug_text_get(&kernels) : "none", 2);
    if (ug_json_flag_at(result, "unchecked"))
        cli_field("not judged", ug_json_string_at(result, "reason"));
    else if (ug_json_flag_at(result, "passed") && json_object_get(result, "declined_reason"))
        cli_field("first declined", ug_json_string_at(result, "declined_reason"));
    const json_t *limits =
        ug_json_flag_at(result, "passed") ? json_object_get(result, "only_for") : NULL;
    if (ug_json_lists(limits, "example_sizes"))
        cli_field("only for", "the example's sizes");
    if (ug_json_lists(limits, "initial_parameters"))
        cli_field("only for", "the parameters that the model starts with");
    if (ug_json_flag_at(result, "passed") && ug_json_is(result, "tier", "lossy"))
        cli_field("lossy", "as the reference is when it is run as shipped");
}

/* Says what the table's words mean, for those that it has. */
static void print_key(const json_t *results)
{
    static const char *const words[][2] = {
        {"fused", "passes: as accurate as float32 arithmetic with one rounding at the end"},
        {"eager", "passes: as accurate as plain PyTorch, which rounds after every step"},
        {"lossy", "less accurate than that, as TF32 is: passes only where the reference is too"},
        {"wrong", "fails: no rounding explains it"}};
    static const char row[] = "  %-10s%s\n";
    putchar('\n');
    printf(row, "example",
           "the worst on the problem's own inputs; then on other values, and other sizes");
    printf(row, "declined",
           "cases that it refused, as by an assertion: it may refuse sizes, but not values");
    for (int i = 0; i < UG_COUNT(words); i++) {
        bool shown = false;
        UG_EACH_ITEM (result, results)
            for (int k = 0; k < UG_COUNT(tier_keys); k++)
                shown |= ug_json_is(result, tier_keys[k], words[i][0]);
        if (shown)
            printf(row, words[i][0], words[i][1]);
    }
}

void cli_print_solutions(const json_t *report, int status)
{
    (void)status;
    const json_t *results = json_object_get(report, "results");
    const char *label = label_of(results);
    int width = (int)strlen("solution"), passed = 0;
    UG_EACH_ITEM (finding, json_object_get(report, "findings"))
        print_finding(finding);
    UG_EACH_ITEM (result, results) {
        width = UG_MAX(width, (int)strlen(ug_json_string_at(result, label)));
        passed += ug_json_flag_at(result, "passed");
    }
    printf("%-*s  %-11s%-9s%-9s%-9s%5s %9s  %s\n", width, "solution", "", "example", "values",
           "sizes", "cases", "declined", "kernels");
    UG_EACH_ITEM (result, results)
        print_row(result, label, width);
    print_key(results);
    putchar('\n');
    cli_put(stdout, ug_json_string_at(report, "problem"), 2);
    printf(": %d of %zu passed, on ", passed, json_array_size(results));
    cli_put(stdout, ug_json_string_at(json_object_get(report, "environment"), "device"), 2);
    printf(", in %.1f s\n", ug_json_number_at(report, "seconds"));
}

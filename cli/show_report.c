/* The end of a run: its findings, the table of tiers, and the verdict. */
#include "cli/terminal.h"

#include "base/json_lists.h"
#include "fuzz/report/report.h"

enum { NAME_WIDTH = 24, TIER_WIDTH = 11 };

static const json_t *find_result(const json_t *results, const char *name, const char *dtype)
{
    UG_EACH_ITEM (result, results)
        if ((!name || ug_json_is(result, "name", name)) &&
            (!dtype || ug_json_is(result, "dtype", dtype)))
            return result;
    return NULL;
}

/* The fewest cases that one of an op's passing tiers rests on; "-" if it has none. */
static const char *least_evidence(const json_t *results, const char *name)
{
    int64_t least = INT64_MAX;
    UG_EACH_ITEM (result, results) {
        bool passed = ug_json_is(result, "tier", ug_tier_names[UG_FUSED]) ||
                      ug_json_is(result, "tier", ug_tier_names[UG_EAGER]);
        if (passed && ug_json_is(result, "name", name))
            UG_EACH_MEMBER (key, output, json_object_get(result, "outputs"))
                least = UG_MIN(least, ug_json_integer_at(output, "evidence"));
    }
    return least == INT64_MAX ? "-" : cli_count(least);
}

static int64_t count_elements(const json_t *results, const char *name, const char *which)
{
    int64_t count = 0;
    UG_EACH_ITEM (result, results)
        if (ug_json_is(result, "name", name))
            UG_EACH_MEMBER (key, output, json_object_get(result, "outputs"))
                count += ug_json_integer_at(output, which);
    return count;
}

static void print_table(const json_t *report)
{
    const json_t *results = json_object_get(report, "results");
    uint32_t dtypes = 0;
    int width = NAME_WIDTH;
    UG_EACH_ITEM (result, results)
        width = UG_MAX(width, (int)strlen(ug_json_string_at(result, "name")) + 2);
    printf("%-*s", width, "op");
    UG_EACH_BIT (dtype, UG_CASE_DTYPES) {
        if (find_result(results, NULL, ug_dtypes[dtype].name)) {
            dtypes |= UG_BIT(dtype);
            printf("%-*s", TIER_WIDTH, ug_dtypes[dtype].name);
        }
    }
    printf("%9s %9s\n", "cases", "evidence");
    UG_EACH_ITEM (result, results) {
        const char *name = ug_json_string_at(result, "name");
        if (find_result(results, name, NULL) != result)
            continue;
        printf("%-*s", width, name);
        UG_EACH_BIT (dtype, dtypes) {
            const json_t *cell = find_result(results, name, ug_dtypes[dtype].name);
            const char *tier = ug_json_string_at(cell, "tier");
            cli_put_tier(*tier  ? tier
                         : cell ? ug_json_string_at(cell, "status")
                                : "-",
                         tier, TIER_WIDTH);
        }
        printf("%9s %9s\n", cli_count(ug_report_total(report, name, "cases")),
               least_evidence(results, name));
    }
}

/* Whether an earlier result of the same op has said the same under that key. */
static bool is_repeated(const json_t *results, size_t index, const char *key)
{
    const json_t *own = json_array_get(results, index);
    for (size_t i = 0; i < index; i++) {
        const json_t *earlier = json_array_get(results, i);
        if (ug_json_agree(earlier, own, "name") && json_object_get(earlier, key) &&
            (strcmp(key, "reason") != 0 || ug_json_agree(earlier, own, key)))
            return true;
    }
    return false;
}

UG_PRINTF(2) static void note(const char *name, const char *format, ...)
{
    char text[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    printf("  %s: ", name);
    cli_put_line(stdout, text, 4);
}

/* Such an output has no scores, since they were against the `fused` budgets. */
static void note_coarse_outputs(const json_t *result)
{
    ug_auto_text names = {0};
    UG_EACH_MEMBER (name, output, json_object_get(result, "outputs"))
        if (ug_json_is(output, "tier", ug_tier_names[UG_EAGER]) &&
            json_is_null(json_object_get(output, "worst_score")))
            ug_text_join(&names, ", ", "%s", name);
    if (names.length)
        note(ug_json_string_at(result, "name"),
             "in %s, no case was sharp enough to tell fused from eager for %s",
             ug_json_string_at(result, "dtype"), ug_text_get(&names));
}

static void print_notes(const json_t *report)
{
    const json_t *results = json_object_get(report, "results");
    bool told_dtypes = false;
    UG_EACH_ITEM (result, results) {
        const char *name = ug_json_string_at(result, "name");
        const char *declined = ug_json_string_at(result, "declined_reason");
        const char *reason = ug_json_string_at(result, "reason");
        bool says_more =
            *reason && strcmp(reason, declined) != 0 && strcmp(reason, "no case ran") != 0;
        bool of_dtypes = !strcmp(reason, UG_ONLY_EXAMPLES_DTYPES);
        if (of_dtypes && !told_dtypes)
            note("skipped", "%s", reason);
        told_dtypes |= of_dtypes;
        if (says_more && !of_dtypes && !is_repeated(results, result_at, "reason"))
            note(name, "%s: %s", ug_json_string_at(result, "status"), reason);
        if (*declined && !is_repeated(results, result_at, "declined_reason"))
            note(name, "%s declined, the first with: %s",
                 cli_count(ug_report_total(report, name, "declined")), declined);
        note_coarse_outputs(result);
        if (find_result(results, name, NULL) != result)
            continue;
        /* A few are usual: a mean over no labels, or an overflow. The report has every count. */
        int64_t elements = count_elements(results, name, "elements");
        int64_t undecided = count_elements(results, name, "undecided");
        if (undecided > elements / 100)
            note(name, "%s of %s elements decided nothing", cli_count(undecided),
                 cli_count(elements));
        if (ug_report_total(report, name, "unstable"))
            note(name, "%s gave other bits when run again",
                 cli_count(ug_report_total(report, name, "unstable")));
        if (ug_report_total(report, name, "avoided"))
            note(name, "%s not run, to avoid a known crash or hang",
                 cli_count(ug_report_total(report, name, "avoided")));
    }
    const json_t *corpus = json_object_get(report, "corpus");
    if (json_object_get(corpus, "removed"))
        note("corpus", "%.0f of %.0f cases added nothing, and were removed",
             ug_json_number_at(corpus, "removed"), ug_json_number_at(corpus, "loaded"));
    if (ug_json_number_at(report, "stalls") > 0)
        note("time-outs", "%.0f did not happen again; an op's third is a finding",
             ug_json_number_at(report, "stalls"));
}

static void print_verdict(const json_t *report, int status)
{
    size_t findings = json_array_size(json_object_get(report, "findings")), unchecked = 0;
    UG_EACH_ITEM (result, json_object_get(report, "results"))
        unchecked += ug_json_flag_at(result, "unchecked");
    int64_t cases = ug_report_total(report, NULL, "cases");
    ug_auto_text text = {0};
    if (findings)
        ug_text_add(&text, "%zu finding%s", findings, findings == 1 ? "" : "s");
    else
        ug_text_add(&text, status ? "No finding" : "Passed");
    if (unchecked)
        ug_text_add(&text, ", %zu unchecked", unchecked);
    ug_text_add(&text, ": %s case%s of ", cli_count(cases), cases == 1 ? "" : "s");
    cli_describe_target(&text, json_object_get(report, "environment"));
    ug_text_add(&text, " in %.1f s", ug_json_number_at(report, "seconds"));
    if (json_object_get(report, "seed"))
        ug_text_add(&text, ", seed %lld", ug_json_integer_at(report, "seed"));
    if (ug_json_flag_at(report, "interrupted"))
        ug_text_add(&text, ", interrupted");
    putchar('\n');
    cli_put_line(stdout, ug_text_get(&text), 0);
}

void cli_print_report(const json_t *report, int status)
{
    UG_EACH_ITEM (finding, json_object_get(report, "findings")) {
        cli_print_finding(finding, json_object_get(report, "environment"));
        if (json_object_get(finding, "id"))
            printf("  explain         ulpgate explain %s\n", ug_json_string_at(finding, "id"));
        putchar('\n');
    }
    print_table(report);
    print_notes(report);
    print_verdict(report, status);
}

int cli_conclude(const cli_arguments *arguments, json_t *report, cli_printer *print,
                 ug_error *error)
{
    if (!report)
        return -1;
    int status = ug_report_finish(report);
    bool written = cli_write_json(arguments, report, error);
    if (cli_prints(arguments))
        print(report, status);
    if (json_object_get(report, "incomplete"))
        cli_complain(ug_json_string_at(report, "incomplete"));
    json_decref(report);
    return written ? status : -1;
}

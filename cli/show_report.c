/* The end of a run: its findings, the table of tiers, and the verdict. */
#include "cli/terminal.h"

#include "base/json_lists.h"
#include "fuzz/report/report.h"

enum { NAME_WIDTH = 24, TIER_WIDTH = 11, MOST_NAMES = 6 };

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

/* A cell of the table: a tier, or why there is none. */
static const char *word_for(const json_t *result)
{
    return ug_json_string_at(result, *ug_json_string_at(result, "tier") ? "tier" : "status");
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
    printf("%11s %11s\n", "cases", "evidence");
    UG_EACH_ITEM (result, results) {
        const char *name = ug_json_string_at(result, "name");
        if (find_result(results, name, NULL) != result)
            continue;
        printf("%-*s", width, name);
        UG_EACH_BIT (dtype, dtypes) {
            const json_t *cell = find_result(results, name, ug_dtypes[dtype].name);
            cli_put_tier(cell ? word_for(cell) : "-", ug_json_string_at(cell, "tier"), TIER_WIDTH);
        }
        printf("%11s %11s\n", cli_count(ug_report_total(report, name, "cases")),
               least_evidence(results, name));
    }
}

/* Says what the table's words mean, for those that it has. */
static void print_key(const json_t *report)
{
    static const struct {
        const char *word, *meaning;
        bool passes;
    } words[] = {
        {"fused", "passes: as accurate as float32 arithmetic with one rounding at the end", true},
        {"eager", "passes: as accurate as plain PyTorch, which rounds after every step", true},
        {"lossy", "fails: less accurate than that, as TF32 products and sums in 16 bits are",
         false},
        {"wrong", "fails: no rounding explains it", false},
        {"undecided", "cases ran, but in each of them a result of zeros would have passed too",
         false},
    };
    bool has_evidence = false;
    putchar('\n');
    for (int i = 0; i < UG_COUNT(words); i++) {
        bool shown = false;
        UG_EACH_ITEM (result, json_object_get(report, "results"))
            shown |= strcmp(word_for(result), words[i].word) == 0;
        if (shown)
            printf("  %-*s%s\n", TIER_WIDTH, words[i].word, words[i].meaning);
        has_evidence |= shown && words[i].passes;
    }
    if (has_evidence)
        printf("  %-*s%s\n", TIER_WIDTH, "evidence",
               "the fewest cases that a pass rests on: those in which a fault would have shown");
}

/* `notes` has, under each text, the names that it is about. So none is said twice. */
UG_PRINTF(3) static void note(json_t *notes, const char *name, const char *format, ...)
{
    char text[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    json_auto_t *valid = ug_json_text(text); /* it may have been cut inside a character */
    ug_json_list_once(ug_json_member(notes, json_string_value(valid), JSON_ARRAY), name);
}

/* Such an output has no scores, since they were against the `fused` budgets. */
static void note_coarse_outputs(json_t *notes, const json_t *results, const char *name)
{
    json_auto_t *dtypes = json_array(), *outputs = json_array();
    UG_EACH_ITEM (result, results)
        if (ug_json_is(result, "name", name))
            UG_EACH_MEMBER (key, output, json_object_get(result, "outputs"))
                if (ug_json_is(output, "tier", ug_tier_names[UG_EAGER]) &&
                    json_is_null(json_object_get(output, "worst_score"))) {
                    ug_json_list_once(dtypes, ug_json_string_at(result, "dtype"));
                    ug_json_list_once(outputs, key);
                }
    if (!json_array_size(outputs))
        return;
    ug_auto_text which = {0}, where = {0};
    ug_text_add_list(&which, outputs, MOST_NAMES);
    ug_text_add_list(&where, dtypes, SIZE_MAX);
    note(notes, name, "%s in %s may be better than eager: no case could tell that from fused",
         ug_text_get(&which), ug_text_get(&where));
}

static void note_configurations(json_t *notes, const json_t *report, const char *name)
{
    const json_t *least = NULL;
    UG_EACH_ITEM (result, json_object_get(report, "results")) {
        const json_t *counts = json_object_get(result, "configurations");
        int64_t tried = ug_json_integer_at(counts, "tried");
        if (ug_json_is(result, "name", name) && tried < ug_json_integer_at(counts, "known") &&
            (!least || tried < ug_json_integer_at(least, "tried")))
            least = counts;
    }
    if (least)
        note(notes, name, "%lld of its %lld autotuned configurations were tried; give more --%s",
             ug_json_integer_at(least, "tried"), ug_json_integer_at(least, "known"),
             json_object_get(report, "time") ? "time" : "runs");
}

/* What is said once for all of an op's dtypes. */
static void note_op(json_t *notes, const json_t *report, const char *name)
{
    const json_t *results = json_object_get(report, "results");
    UG_EACH_ITEM (result, results)
        if (ug_json_is(result, "name", name) && *ug_json_string_at(result, "declined_reason")) {
            note(notes, name, "the kernel declined %s of its cases, the first with: %s",
                 cli_count(ug_report_total(report, name, "declined")),
                 ug_json_string_at(result, "declined_reason"));
            break;
        }
    note_coarse_outputs(notes, results, name);
    note_configurations(notes, report, name);
    UG_EACH_ITEM (result, results)
        if (ug_json_is(result, "name", name))
            UG_EACH_MEMBER (dim, most, json_object_get(result, "slow_past"))
                note(notes, name, "%s past %s was left out, as too slow for --timeout", dim,
                     cli_count(json_integer_value(most)));
    /* A few are usual: a mean over no labels, or an overflow. The report has every count. */
    int64_t elements = count_elements(results, name, "elements");
    int64_t undecided = count_elements(results, name, "undecided");
    if (undecided > elements / 100)
        note(notes, name,
             "%s of %s elements decided nothing: any value would pass, as where the exact one is "
             "NaN",
             cli_count(undecided), cli_count(elements));
    if (ug_report_total(report, name, "unstable"))
        note(notes, name, "%s of its cases gave other bits when run again, as atomic sums do",
             cli_count(ug_report_total(report, name, "unstable")));
    if (ug_report_total(report, name, "avoided"))
        note(notes, name, "%s of its cases were not run, to avoid a known crash or hang",
             cli_count(ug_report_total(report, name, "avoided")));
}

static void print_notes(const json_t *report)
{
    const json_t *results = json_object_get(report, "results");
    json_auto_t *notes = json_object();
    UG_EACH_ITEM (result, results) {
        const char *name = ug_json_string_at(result, "name");
        const char *reason = ug_json_string_at(result, "reason");
        if (*reason && !ug_json_is(result, "declined_reason", reason) &&
            strcmp(reason, "no case ran") != 0)
            note(notes, name, "%s: %s", ug_json_string_at(result, "status"), reason);
        if (find_result(results, name, NULL) == result)
            note_op(notes, report, name);
    }
    const json_t *corpus = json_object_get(report, "corpus");
    if (json_object_get(corpus, "removed"))
        note(notes, "corpus", "%.0f of %.0f cases added nothing, and were removed",
             ug_json_number_at(corpus, "removed"), ug_json_number_at(corpus, "loaded"));
    if (ug_json_number_at(report, "stalls") > 0)
        note(notes, "time-outs", "%.0f did not happen again; an op's third is a finding",
             ug_json_number_at(report, "stalls"));
    UG_EACH_MEMBER (text, names, notes) {
        ug_auto_text line = {0};
        ug_text_add_list(&line, names, MOST_NAMES);
        ug_text_add(&line, ": %s", text);
        fputs("  ", stdout);
        cli_put_line(stdout, ug_text_get(&line), 4);
    }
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
    print_key(report);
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

/* ulpgate explain */
#include "fuzz/findings/explain.h"
#include "base/json_lists.h"
#include "ci/render/render.h"
#include "cli/terminal.h"
#include "fuzz/case/case_json.h"
#include "fuzz/findings/finding.h"

#include <math.h>

static void print_elements(const json_t *evidence)
{
    printf("\nWorst elements, against the eager tier's budget\n");
    printf("  %-22s %16s %16s %11s %10s\n", "element", "got", "exact", "allowed", "times over");
    UG_EACH_ITEM (element, json_object_get(evidence, "worst")) {
        ug_auto_text label = {0};
        ug_describe_element(&label, evidence, element);
        double got = ug_json_number_at(element, "got");
        printf("  ");
        cli_put(stdout, ug_text_get(&label), 0);
        printf("%*s %16.9g %16.9g %11.2g %10.3g\n", 22 - (int)UG_MIN(label.length, 22), "",
               isnan(got) ? NAN : got, ug_json_number_at(element, "exact"),
               ug_json_number_at(element, "allowed"), ug_json_number_at(element, "score"));
    }
}

static void print_places(const json_t *evidence)
{
    ug_auto_text text = {0};
    ug_text_add(&text, "%s of the %s elements of %s are past it",
                cli_count(ug_json_integer_at(evidence, "failing")),
                cli_count(ug_json_integer_at(evidence, "elements")),
                ug_json_string_at(evidence, "tensor"));
    UG_EACH_ITEM (axis, json_object_get(evidence, "axes")) {
        double first = ug_json_number_at(axis, "first"), last = ug_json_number_at(axis, "last");
        if (isnan(first))
            continue;
        ug_text_add(&text, "\n%s: ", ug_json_string_at(axis, "name"));
        ug_text_add(&text, first == last ? "only at %.0f" : "from %.0f to %.0f", first, last);
        ug_text_add(&text, ", of %.0f", ug_json_number_at(axis, "size"));
    }
    UG_EACH_ITEM (row, json_object_get(evidence, "map")) {
        ug_text_add(&text, "\n%s|", row_at ? "" : "\n");
        UG_EACH_ITEM (block, row) {
            double score = ug_json_number_of(block);
            ug_text_add(&text, "%c",
                        score <= 1        ? '.'
                        : score <= 100    ? 'x'
                        : isfinite(score) ? '#'
                                          : '!');
        }
        ug_text_add(&text, "|");
    }
    ug_text_add(&text, "\nlast axis across;  . within   x past   # past 100 times   ! inf or NaN");
    printf("\nWhere the errors lie\n  ");
    cli_put_line(stdout, ug_text_get(&text), 2);
}

static void print_changes(const json_t *changes, bool passes, const char *heading)
{
    enum { WIDTH = 96 };
    ug_auto_text text = {0};
    size_t line_start = 0;
    UG_EACH_ITEM (item, changes) {
        const char *change = ug_json_string_at(item, "change");
        if (ug_json_flag_at(item, "passes") != passes)
            continue;
        bool wraps = text.length - line_start + strlen(change) > WIDTH;
        line_start = wraps ? text.length : line_start;
        ug_text_join(&text, wraps ? ",\n" : ", ", "%s", change);
    }
    printf("\n%s\n  ", heading);
    cli_put_line(stdout, text.length ? ug_text_get(&text) : "none of the changes that were tried",
                 2);
}

static void print_explanation(const json_t *finding)
{
    const json_t *evidence = json_object_get(finding, "evidence");
    const json_t *changes = json_object_get(finding, "changes");
    cli_print_finding(finding, json_object_get(finding, "environment"));
    if (evidence)
        print_elements(evidence);
    if (ug_json_number_at(evidence, "failing") > 0)
        print_places(evidence);
    if (json_array_size(changes)) {
        print_changes(changes, true, "It passes with");
        print_changes(changes, false, "It still fails with");
    }
}

static json_t *measure(const cli_arguments *arguments, const char *path, ug_error *error)
{
    ug_pool_options options;
    ug_case c;
    if (!cli_pool_options(arguments, &options, error))
        return NULL;
    json_auto_t *stored = ug_json_load(path, UG_UNREAD);
    const json_t *inner = json_object_get(stored, "case"); /* a finding's */
    options.only = ug_json_string_at(inner ? inner : stored, "op");
    /* After the target has defined its ops, which a case then follows. */
    ug_pool *pool = ug_pool_start(&options, error);
    json_t *json = pool && ug_case_load(path, &c, error)
                       ? ug_explain(pool, &c, ug_case_file_is_finding(path), error)
                       : NULL;
    ug_pool_end(pool);
    return json;
}

static int run(const cli_arguments *arguments, ug_error *error)
{
    if (arguments->n_operands != 1)
        return cli_refuse(error, "explain needs one finding: its id, folder or file");
    ug_path path;
    json_auto_t *finding =
        ug_finding_load(arguments->operands[0], cli_findings_folder(), &path, error);
    ug_case c;
    if (finding && !cli_value(arguments, &flag_target) && !ug_case_load(path.text, &c, error))
        return -1;
    if (finding && cli_value(arguments, &flag_target)) {
        json_decref(finding);
        finding = measure(arguments, path.text, error);
    } else if (finding && !json_object_get(finding, "case")) {
        return cli_refuse(error, "%s is a case and not a finding: give --target to run it",
                          path.text);
    }
    if (!finding)
        return -1;
    if (cli_prints(arguments))
        print_explanation(finding);
    int status = cli_value(arguments, &flag_target) && *ug_json_string_at(finding, "kind");
    if (ug_json_flag_at(finding, "unchecked")) {
        cli_complain(ug_json_string_at(finding, "note"));
        status = UG_CANNOT_RUN;
    }
    return cli_write_json(arguments, finding, error) ? status : -1;
}

const cli_command cli_explain = {
    .name = "explain",
    .usage = "FINDING [flags]",
    .summary = "Show a finding's worst elements, where they lie, and what makes it pass",
    .details =
        "Without --target it shows what was stored, runs nothing and exits with 0. With one, it\n"
        "runs the case there, takes a plain case file too, and exits with 1 if the case fails,\n"
        "or with 3 if it is declined or too blind to judge.\n"
        "\nExamples:\n"
        "  ulpgate explain layer_norm-3f9a\n"
        "  ulpgate explain my_case.json --target liger\n",
    .flags = {TARGET_FLAGS, &flag_json},
    .run = run,
};

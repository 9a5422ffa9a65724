/* ulpgate list */
#include "base/json_lists.h"
#include "cli/terminal.h"
#include "fuzz/case/case_json.h"

static json_t *port_to_json(const ug_graph *graph, const ug_port *port)
{
    json_t *shape = json_array();
    for (int axis = 0; axis < port->rank; axis++)
        json_array_append_new(shape, port->open ? json_string("?")
                                     : port->fixed[axis]
                                         ? json_sprintf("%lld", (long long)port->fixed[axis])
                                         : json_string(graph->dims[port->axes[axis]].name));
    return json_pack("{ss so sb}", "name", port->name, "shape", shape, "optional",
                     port->option >= 0);
}

static json_t *op_to_json(int op, const ug_op_capabilities *caps)
{
    const ug_graph *graph = ug_op_graph(op);
    json_t *tensors = json_array(), *outputs = json_array(), *options = json_object();
    json_t *dtypes = json_array();
    for (int i = 0; i < graph->n_inputs; i++)
        if (!caps || graph->tensors[i].option < 0 ||
            UG_HAS(caps->options, graph->tensors[i].option))
            json_array_append_new(tensors, port_to_json(graph, &graph->tensors[i]));
    for (int i = 0; i < graph->n_outputs; i++)
        json_array_append_new(outputs, port_to_json(graph, &graph->results[i]));
    UG_EACH_BIT (i, caps ? caps->options : UG_BIT(graph->n_options) - 1) {
        const ug_option_info *option = &graph->options[i];
        json_object_set_new(options, option->name, ug_option_choices_to_json(option));
    }
    UG_EACH_BIT (dtype, caps ? caps->dtypes : UG_CASE_DTYPES)
        json_array_append_new(dtypes, json_string(ug_dtypes[dtype].name));
    if (caps && caps->unloaded)
        return json_pack("{ss ss s[] s[] s{} s[] so}", "name", ug_op_at(op)->name, "summary",
                         "it did not load", "tensors", "outputs", "options", "dtypes", "note",
                         ug_json_text(caps->note));
    return json_pack("{ss ss so so so so so* sO*}", "name", ug_op_at(op)->name, "summary",
                     ug_op_at(op)->summary, "tensors", tensors, "outputs", outputs, "options",
                     options, "dtypes", dtypes, "note",
                     caps && caps->note[0] ? ug_json_text(caps->note) : NULL, "inferred",
                     json_object_get(ug_op_at(op)->definition, "inferred"));
}

static void add_ports(ug_text *text, const json_t *ports)
{
    UG_EACH_ITEM (port, ports) {
        bool optional = ug_json_flag_at(port, "optional");
        ug_auto_text shape = {0};
        ug_text_add_list(&shape, json_object_get(port, "shape"), SIZE_MAX);
        ug_text_add(text, "%s%s%s", port_at ? ", " : "", optional ? "[" : "",
                    ug_json_string_at(port, "name"));
        if (*ug_text_get(&shape) != '?') /* it is whatever the reference returns */
            ug_text_add(text, " (%s)", ug_text_get(&shape));
        ug_text_add(text, "%s", optional ? "]" : "");
    }
}

static void print_field(const char *label, ug_text *text)
{
    if (text->length)
        cli_field(label, ug_text_get(text));
    ug_text_free(text);
}

static void print_op(int op, const json_t *json, bool of_target)
{
    const ug_graph *graph = ug_op_graph(op);
    ug_text text = {0};
    printf("%s: %s\n", ug_op_at(op)->name, ug_json_string_at(json, "summary"));
    add_ports(&text, json_object_get(json, "tensors"));
    ug_text_add(&text, " -> ");
    add_ports(&text, json_object_get(json, "outputs"));
    print_field("tensors", &text);
    for (int i = 0; i < graph->n_options; i++) {
        const ug_option_info *option = &graph->options[i];
        if (option->kind == UG_OPTION_TENSOR || !ug_json_at(json, "options", option->name))
            continue;
        for (int choice = 0; choice < option->n_choices; choice++) {
            ug_text_add(&text, "%s", choice ? ", " : "");
            ug_describe_option(&text, option, option->choices[choice]);
        }
        print_field(option->name, &text);
    }
    if (of_target) {
        ug_text_add_list(&text, json_object_get(json, "dtypes"), SIZE_MAX);
        ug_text_add(&text, "%s", text.length ? "" : "none");
        print_field("dtypes", &text);
        ug_text_add(&text, "%s", ug_json_string_at(json, "note"));
        print_field("note", &text);
        ug_text_add(&text, "%s", ug_json_string_at(json, "inferred"));
        print_field("inferred", &text);
    }
    putchar('\n');
}

static bool is_named(const cli_arguments *arguments, int op)
{
    for (int i = 0; i < arguments->n_operands; i++)
        if (strcmp(arguments->operands[i], ug_op_at(op)->name) == 0)
            return true;
    return false;
}

/* A target's own ops are known only once it is open. */
static bool check_names(const cli_arguments *arguments, const ug_pool *pool, ug_error *error)
{
    for (int i = 0; i < arguments->n_operands; i++) {
        const char *name = arguments->operands[i];
        if (!pool &&
            (strpbrk(name, "./") || strstr(", " CLI_TARGETS, ug_path_of(", %s, ", name).text)))
            return ug_fail(error, UG_BAD_INPUT, "%s is not an op; did you mean --target %s?", name,
                           name);
        int op = ug_op_find(name, error);
        if (op < 0)
            return false;
        if (pool && !pool->caps.ops[op].listed)
            return ug_fail(error, UG_BAD_INPUT, "%s does not offer %s",
                           cli_value(arguments, &flag_target), name);
    }
    return true;
}

static ug_pool *open_target(const cli_arguments *arguments, ug_error *error)
{
    ug_pool_options options;
    if (!cli_pool_options(arguments, &options, error))
        return NULL;
    ug_auto_text only = {0};
    for (int i = 0; i < arguments->n_operands; i++)
        ug_text_add(&only, " %s", arguments->operands[i]);
    options.only = arguments->n_operands ? ug_text_get(&only) : NULL;
    return ug_pool_start(&options, error);
}

static int run(const cli_arguments *arguments, ug_error *error)
{
    ug_pool *pool = NULL;
    if (cli_value(arguments, &flag_target) && !(pool = open_target(arguments, error)))
        return -1;
    if (!check_names(arguments, pool, error)) {
        ug_pool_end(pool);
        return -1;
    }
    json_t *ops = json_array();
    for (int op = 0; op < ug_op_count(); op++) {
        if (arguments->n_operands ? !is_named(arguments, op) : pool && !pool->caps.ops[op].listed)
            continue;
        json_t *json = op_to_json(op, pool ? &pool->caps.ops[op] : NULL);
        if (cli_prints(arguments))
            print_op(op, json, pool != NULL);
        json_array_append_new(ops, json);
    }
    if (cli_prints(arguments))
        printf("An option's first value is its default. Optional tensors are in brackets.\n%s",
               pool ? "" : "Targets: " CLI_TARGETS ".\n");
    json_auto_t *json = json_pack("{si so sO*}", "format", 1, "ops", ops, "environment",
                                  pool ? pool->environment : NULL);
    bool written = cli_write_json(arguments, json, error);
    ug_pool_end(pool);
    return written ? 0 : -1;
}

const cli_command cli_list = {
    .name = "list",
    .usage = "[OP...] [flags]",
    .summary = "List the ops, or what a target offers of them",
    .details = "Examples:\n"
               "  ulpgate list\n"
               "  ulpgate list rms_norm\n"
               "  ulpgate list --target liger\n",
    .flags = {&flag_target, &flag_device, &flag_json},
    .run = run,
};

/* Renders the C reproducer of a shared library's finding: the case as data, in repro_template.c. */
#include "fuzz/findings/reproducer.h"

#include "base/embed.h"
#include "base/json_lists.h"
#include "fuzz/case/earlier.h"

#include <ctype.h>
#include <math.h>

UG_EMBED(repro_template, "fuzz/findings/repro_template.c");
UG_EMBED(target_header, "kernels/include/ulpgate/target.h");

static void add_string(ug_text *text, const char *value)
{
    ug_text_add(text, "\"");
    for (const unsigned char *c = (const unsigned char *)value; *c; c++)
        ug_text_add(text, isprint(*c) && !strchr("\"\\?", *c) ? "%c" : "\\%03o", *c);
    ug_text_add(text, "\"");
}

static void add_number(ug_text *text, double value)
{
    if (isfinite(value))
        ug_text_add(text, value == 0 && signbit(value) ? "%.1f" : "%.17g", value);
    else
        ug_text_add(text, "%s", isnan(value) ? "NAN" : value > 0 ? "INFINITY" : "-INFINITY");
}

static void add_list(ug_text *text, const json_t *list)
{
    ug_text_add(text, "{");
    for (size_t i = 0; i < json_array_size(list); i++) {
        ug_text_add(text, "%s", !i ? "" : i % 4 ? ", " : ",\n         ");
        add_number(text, ug_json_number_of(json_array_get(list, i)));
    }
    ug_text_add(text, "}");
}

static void add_array(ug_text *text, const json_t *tensor, const char *key)
{
    const json_t *array = json_object_get(tensor, key);
    if (json_is_array(array)) {
        ug_text_add(text, ",\n     .%s.values = (const double[])", key);
        add_list(text, array);
    } else if (array) {
        ug_text_add(text, ",\n     .%s = {.in_file = 1, .at = %.0f}", key,
                    ug_json_number_at(array, "offset"));
    }
}

static void add_tensor(ug_text *text, const json_t *tensor, const char *role, size_t call)
{
    const json_t *shape = json_object_get(tensor, "shape");
    const json_t *strides = json_object_get(tensor, "strides");
    const json_t *dtypes = json_object_get(tensor, "dtypes");
    const char *dtype =
        dtypes ? json_string_value(json_array_get(dtypes, 0)) : ug_json_string_at(tensor, "dtype");
    ug_text_add(text, "    {.name = \"%s\", .role = UG_ROLE_%s, .dtype = &%s, .rank = %zu",
                ug_json_string_at(tensor, "name"), role, strcmp(dtype, "bool") ? dtype : "boolean",
                json_array_size(shape));
    if (call)
        ug_text_add(text, ", .call = %zu", call);
    if (json_array_size(shape)) {
        ug_text_add(text, ", .shape = ");
        add_list(text, shape);
    }
    if (json_array_size(strides)) {
        ug_text_add(text, ",\n     .strides = ");
        add_list(text, strides);
        ug_text_add(text, ", .offset = %.0f", ug_json_number_at(tensor, "offset"));
    }
    if (json_object_get(tensor, "repeats"))
        ug_text_add(text, ", .repeats = %.0f", ug_json_number_at(tensor, "repeats"));
    static const char *const flags[] = {"needs_gradient", "optional", "clobbered"};
    for (int i = 0; i < UG_COUNT(flags); i++)
        if (json_is_true(json_object_get(tensor, flags[i])))
            ug_text_add(text, ", .%s = 1", flags[i]);
    static const char *const limits[] = {"mean_allowed", "scale_allowed"};
    for (int i = 0; i < UG_COUNT(limits) && json_object_get(tensor, limits[i]); i++) {
        ug_text_add(text, ",\n     .%s = ", limits[i]);
        add_number(text, ug_json_number_at(tensor, limits[i]));
    }
    static const char *const arrays[] = {"values", "exact", "allowed", "excused"};
    for (int i = 0; i < UG_COUNT(arrays); i++)
        add_array(text, tensor, arrays[i]);
    ug_text_add(text, "},\n");
}

static void add_settings(ug_text *text, const ug_case *c)
{
    static const char *const kinds[] = {"NUMBER", "INTEGER", "WORD", "OFF", "FLAG"};
    ug_settings settings;
    ug_case_settings(c, ug_case_plan(c)->graph, &settings);
    ug_text_add(text, "    (const ug_setting *const[]){\n");
    for (int i = 0; i < settings.count; i++) {
        ug_setting setting = settings.items[i];
        ug_text_add(text, "    &(ug_setting){\"%s\", UG_SETTING_%s, %.17g, ", setting.name,
                    kinds[setting.kind], setting.number);
        ug_text_add(text, setting.word ? "\"%s\"},\n" : "%s},\n",
                    setting.word ? setting.word : "NULL");
    }
    ug_text_add(text, "    NULL},\n");
}

static void add_tensors(ug_text *text, const json_t *json, size_t call)
{
    UG_EACH_ITEM (tensor, json_object_get(json, "inputs"))
        add_tensor(text, tensor, "INPUT", call);
    UG_EACH_ITEM (tensor, json_object_get(json, "upstream"))
        add_tensor(text, tensor, "UPSTREAM", call);
    UG_EACH_ITEM (tensor, json_object_get(json, "results"))
        add_tensor(text, tensor, ug_json_is(tensor, "role", "output") ? "OUTPUT" : "GRADIENT",
                   call);
}

static void add_case(ug_text *text, const char *library, const ug_case *c,
                     const ug_op_capabilities *caps, const json_t *json)
{
    ug_text_add(text, "static const char summary[] = ");
    add_string(text, ug_json_string_at(json, "summary"));
    ug_text_add(text, ";\nstatic const char library[] = ");
    add_string(text, library);
    ug_text_add(text, ", op[] = \"%s\";\nstatic const unsigned seconds = %.0f;\n",
                ug_op_at(c->op)->name, ceil(ug_json_number_at(json, "timeout")));
    ug_text_add(text, "static const ug_setting *const *const settings[] = {\n");
    ug_case earlier;
    for (int i = 0; ug_earlier_call(c, caps, i, &earlier); i++)
        add_settings(text, &earlier);
    add_settings(text, c);
    ug_text_add(text, "};\nstatic tensor tensors[] = {\n");
    UG_EACH_ITEM (call, json_object_get(json, "earlier"))
        add_tensors(text, call, call_at);
    add_tensors(text, json, json_array_size(json_object_get(json, "earlier")));
    ug_text_add(text, "};\n");
}

bool ug_write_c_reproducer(const char *folder, const char *library, const ug_case *c,
                           const ug_op_capabilities *caps, const json_t *tensors, ug_error *error)
{
    const char *start = strstr(repro_template, "/* The case. */\n");
    const char *end = strstr(repro_template, "\n/* The harness. */");
    ug_text text = {0};
    ug_text_add(&text, "%.*s", (int)(strchr(start, '\n') + 1 - repro_template), repro_template);
    add_case(&text, library, c, caps, tensors);
    ug_text_add(&text, "%s", end);
    ug_path source = ug_path_of("%s/repro.c", folder);
    ug_path header = ug_path_of("%s/ulpgate/target.h", folder);
    bool ok = (!text.failed || ug_fail_memory(error)) &&
              ug_file_write(header.text, target_header, strlen(target_header), error) &&
              ug_file_write(source.text, text.data, text.length, error);
    ug_text_free(&text);
    return ok;
}

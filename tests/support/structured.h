/* An op with an input of every narrow dtype and of every structure. */
#ifndef UG_TESTS_SUPPORT_STRUCTURED_H
#define UG_TESTS_SUPPORT_STRUCTURED_H

#include "oracle/graph/op.h"

/* Its inputs. Its dimensions are rows, tokens, entries and pages. */
enum {
    E4M3,
    E5M2,
    BLOCK_SCALES,
    POWERS,
    INT8,
    NIBBLES,
    WORDS,
    MASK,
    TABLE,
    OFFSETS,
    ENDS,
    COUNTS,
    LENGTHS
};

static inline int structured_op(void)
{
    static const struct {
        const char *dtype, *domain, *constraint, *classes;
        json_int_t count, first;
    } inputs[] = {{"float8_e4m3fn", "any", "none", NULL, 0, 0},
                  {"float8_e5m2", "any", "none", NULL, 0, 0},
                  {"float8_e4m3fn", "positive", "none", NULL, 0, 0},
                  {"float8_e8m0fnu", "positive", "none", NULL, 0, 0},
                  {"int8", "labels", "none", NULL, 256, -128},
                  {"float4_e2m1fn_x2", "labels", "none", NULL, 256, 0},
                  {"int32", "labels", "none", NULL, INT64_C(1) << 32, INT32_MIN},
                  {"bool", "labels", "none", NULL, 2, 0},
                  {"int32", "labels", "distinct", "pages", 0, 0},
                  {"int32", "labels", "offsets", "tokens", 0, 0},
                  {"int64", "labels", "ends", "tokens", 0, 0},
                  {"int32", "labels", "counts", "tokens", 0, 0},
                  {"int32", "labels", "lengths", "tokens", 0, 0}};
    json_t *ports = json_array();
    for (int i = 0; i < UG_COUNT(inputs); i++) {
        const char name[] = {(char)('a' + i), 0};
        json_t *shape = i > TABLE ? json_pack("[s]", "rows")
                                  : json_pack("[ss]", "rows", i < TABLE ? "tokens" : "entries");
        json_t *classes =
            inputs[i].classes ? json_string(inputs[i].classes) : json_integer(inputs[i].count);
        json_array_append_new(ports,
                              json_pack("{ss so ss ss ss so sI si s[s*]}", "name", name, "shape",
                                        shape, "dtype", inputs[i].dtype, "domain", inputs[i].domain,
                                        "constraint", inputs[i].constraint, "classes", classes,
                                        "first", inputs[i].first, "scale", i == E5M2 ? 4096 : 1,
                                        "quirks", i > OFFSETS ? "empty" : NULL));
    }
    json_auto_t *definition = json_pack(
        "{si ss s{} s{s[{ssss}{ssss}{ssss}{ssss}] so s[{ss}] s[] s[]}}", "format", 2, "name",
        "structured", "options", "outline", "dims", "name", "rows", "kind", "batch", "name",
        "tokens", "kind", "feature", "name", "entries", "kind", "count", "name", "pages", "kind",
        "count", "inputs", ports, "outputs", "name", "y", "examples", "costs");
    return ug_op_add(definition, UG_UNREAD);
}

#endif

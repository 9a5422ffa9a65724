/* Cases as JSON and in words. docs/reference/formats.md describes the file. */
#ifndef UG_FUZZ_CASE_CASE_JSON_H
#define UG_FUZZ_CASE_CASE_JSON_H

#include "base/json.h"
#include "fuzz/case/case.h"
#include "oracle/graph/definition.h"

enum { UG_CASE_FORMAT = 1, UG_FINDING_FORMAT = 1 };

/* All of these take a settled case, and reading gives one. */
json_t *ug_case_to_json(const ug_case *c);
bool ug_case_from_json(const json_t *json, ug_case *c, ug_error *error);
/* From a case file or a finding's file. */
bool ug_case_load(const char *path, ug_case *c, ug_error *error);
/* Whether the case in that file is a finding's. */
bool ug_case_file_is_finding(const char *path);

/* "1e-05", "mean", "off", "given" */
void ug_describe_option(ug_text *text, const ug_option_info *option, double value);
/* "x (1, 3) = [1, 1, 2], weight = 1, bias = 0, eps = 1e-05" */
void ug_describe_case(ug_text *text, const ug_case *c);

#endif

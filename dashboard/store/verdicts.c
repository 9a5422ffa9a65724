/* From exit statuses: the whole run's, which every report has, and each runner's own if given. */
#include "dashboard/store/verdicts.h"

#include "base/json_lists.h"
#include "dashboard/common/names.h"

static void add(json_t *verdicts, const json_t *report, const char *runner)
{
    const json_t *whole = json_object_get(report, "exit_status");
    const json_t *own = json_object_get(ug_json_at(report, "gate", "statuses"), runner);
    json_int_t status = json_integer_value(json_is_integer(own) ? own : whole);
    if (*runner && strlen(runner) <= UG_LONGEST_LABEL)
        json_object_set_new(verdicts, runner,
                            json_string(status == 0   ? "passed"
                                        : status == 1 ? "blocked"
                                                      : "incomplete"));
}

void ug_verdicts_read(json_t *verdicts, const json_t *report, const json_t *runners)
{
    if (!ug_json_is(report, "command", "ci") ||
        !json_is_integer(json_object_get(report, "exit_status")))
        return;
    UG_EACH_MEMBER (runner, listed, runners)
        add(verdicts, report, runner);
    UG_EACH_ITEM (runner, json_object_get(report, "runners"))
        add(verdicts, report, json_is_string(runner) ? json_string_value(runner) : "");
    if (!json_object_size(verdicts))
        add(verdicts, report, "local");
}

/* Which of a changed module's failures count.
 *
 * A module is judged if it has another class, or if the patch's undeclared code runs in it. A right
 * kernel may be given the wrong eps, so a module whose kernels are all declared has its outputs
 * judged too, at step 0 and in the first layer that has it. When gradients drift and nothing else
 * is at fault, the step is repeated and every module is judged, innermost first. Outputs that
 * nothing uses are left out, and a module that hands a value to the loss without returning it is
 * judged forward only. */
#include "ci/converge/hf/modules.h"

#include "base/json_lists.h"

/* Outputs that are this far apart, as a share of their size, take the gradients out of any band
 * that decides anything, unless the rest of the patch makes up for it. */
static const double most_alike = 0.25;

static bool is_unlike(const json_t *call)
{
    return ug_json_number_at(json_object_get(call, "failure"), "apart") > most_alike;
}

static ug_tier tier_of(const json_t *call)
{
    const char *tensor = ug_json_string_at(json_object_get(call, "failure"), "tensor");
    return ug_json_is(json_object_get(call, "tiers"), tensor, ug_tier_names[UG_LOSSY]) ? UG_LOSSY
                                                                                       : UG_WRONG;
}

static void keep_if_worse(json_t **kept, json_t *call)
{
    if (*kept && tier_of(*kept) >= tier_of(call))
        return;
    json_decref(*kept);
    *kept = json_incref(call);
}

void ug_hf_modules_find_faults(ug_hf_module_faults *faults, const json_t *calls, int step)
{
    UG_EACH_ITEM (call, calls) {
        if (!json_object_get(call, "failure"))
            continue;
        json_object_set_new(call, "step", json_integer(step));
        keep_if_worse(&faults->any, call);
        if (!is_unlike(call))
            keep_if_worse(&faults->alike, call);
    }
}

void ug_hf_modules_count(ug_assessment *a, const json_t *calls, json_t *unjudged)
{
    UG_EACH_ITEM (call, calls) {
        const char *why = is_unlike(call) ? "it returns something else than the original"
                                          : ug_json_string_at(call, "unjudged");
        UG_EACH_ITEM (kernel, json_object_get(call, "unjudged_kernels")) {
            const char *name = json_string_value(kernel);
            if (*why) {
                json_object_set_new(unjudged, name,
                                    json_sprintf("%s: %s", ug_json_string_at(call, "layer"), why));
            } else {
                json_object_del(unjudged, name);
                ug_assess_module(a, name, json_object_get(call, "tiers"));
            }
        }
    }
}

bool ug_hf_modules_are_settled(const ug_hf_module_faults *faults)
{
    return faults->alike && tier_of(faults->alike) == UG_WRONG;
}

bool ug_hf_modules_blame(ug_assessment *a, const ug_hf_module_faults *faults, bool left_band,
                         const char *op)
{
    const json_t *call = left_band ? faults->any : faults->alike;
    const json_t *failure = json_object_get(call, "failure");
    if (!call)
        return false;
    ug_site site = {(int)ug_json_integer_at(call, "step"), ug_json_string_at(call, "layer")};
    ug_assess_module_fault(
        a, site, *op ? op : ug_json_string_at(call, "name"), left_band ? UG_WRONG : tier_of(call),
        ug_json_string_at(failure, "tensor"), ug_json_string_at(failure, "message"));
    return true;
}

void ug_hf_modules_free(ug_hf_module_faults *faults)
{
    json_decref(faults->any);
    json_decref(faults->alike);
    *faults = (ug_hf_module_faults){0};
}

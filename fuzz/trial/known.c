/* Matches failures against known findings, and reads those from JSON. */
#include "fuzz/trial/known.h"

#include "base/json_lists.h"
#include "fuzz/case/case_json.h"

static bool is_about_values(ug_symptom symptom)
{
    return symptom >= UG_WRONG_VALUES;
}

/* What a worker ran before a case is not part of it, and may be just what a finding needs. */
static bool may_hold(const ug_known *known, const ug_case *c, const ug_graph *graph)
{
    if (!ug_order_is_history(known->predicate.order) || known->failure.symptom <= UG_HANG)
        return ug_predicate_covers(&known->predicate, c, graph);
    ug_predicate any_order = known->predicate;
    any_order.order = UG_ALONE;
    return ug_predicate_covers(&any_order, c, graph);
}

ug_set ug_known_explains(const ug_known *known, const ug_case *c, const ug_graph *graph,
                         const ug_failure *failure)
{
    if (ug_failure_is_of_setting(&known->failure)) {
        bool due = ug_failure_is_of_setting(failure) && known->failure.cause == failure->cause;
        return due && (known->op == c->op || UG_IN(known->ops, c->op)) ? failure->ports : UG_NONE;
    }
    bool same = !known->stray && known->op == c->op &&
                (known->any_cause || known->failure.cause == failure->cause) &&
                (ug_symptom_includes(known->failure.symptom, failure->symptom) ||
                 UG_HAS(known->also, failure->symptom));
    return same && may_hold(known, c, graph) ? ug_set_and(failure->ports, known->failure.ports)
                                             : UG_NONE;
}

/* The traits that it needs, and the dimensions that it needs long. */
static uint64_t demands(const ug_predicate *predicate)
{
    uint64_t needed = predicate->traits & ~(UG_BIT(UG_UPSTREAM_NOT_ONES) | UG_BIT(UG_ONLY_SOME));
    for (int i = 0; i < UG_MAX_DIMS; i++)
        needed |= (uint64_t)(predicate->sizes[i].least > 16) << (32 + i);
    return needed;
}

/* Whether `a` needs a size along some dimension, and not by accident, of which `b` needs none. */
static bool needs_other_size(const ug_predicate *a, const ug_predicate *b)
{
    for (int i = 0; i < UG_MAX_DIMS; i++)
        if (a->sizes[i].least > 4 && !b->sizes[i].least)
            return true;
    return false;
}

/* The options that are not at their defaults. */
static uint32_t options_set(const ug_case *c)
{
    const ug_graph *graph = ug_op_graph(c->op);
    uint32_t set = 0;
    for (int i = 0; i < graph->n_options; i++)
        set |= c->options[i] != graph->options[i].choices[0] ? UG_BIT(i) : 0;
    return set;
}

bool ug_known_overflows(const ug_known *known, const ug_case *c)
{
    return !UG_HAS(known->predicate.dtypes, UG_FP32) ||
           (c->dtype == UG_FP16 && UG_HAS(known->predicate.traits, UG_LARGE_INPUTS));
}

bool ug_known_is_kin(const ug_known *known, const ug_case *c, const ug_failure *failure)
{
    const ug_predicate *p = &known->predicate;
    const ug_failure *own = &known->failure;
    if (known->op != c->op || !is_about_values(own->symptom) || own->symptom != failure->symptom ||
        own->cause != failure->cause || !UG_MEET(own->ports, failure->ports) ||
        !UG_HAS(p->dtypes, c->dtype))
        return false;
    if (own->symptom == UG_LOSSY_VALUES)
        return true;
    bool needs_extremes = p->amounts[0].least > 0 || (p->traits & UG_TRAITS_OF_DEGREE);
    return needs_extremes && UG_FIRST(own->ports) == UG_FIRST(failure->ports) &&
           ug_predicate_holds_loosely(p, c);
}

bool ug_known_alike(const ug_known *a, const ug_case *a_case, const ug_known *b,
                    const ug_case *b_case)
{
    const ug_failure *x = &a->failure, *y = &b->failure;
    bool values = is_about_values(x->symptom) && is_about_values(y->symptom);
    if (a->op != b->op || (x->symptom != y->symptom && !values) || x->cause != y->cause ||
        !UG_MEET(x->ports, y->ports) || a->stray || b->stray ||
        a->predicate.order != b->predicate.order)
        return false;
    /* A fault of the formula shows in fp32; one of precision or range does not. */
    if (values && UG_HAS(a->predicate.dtypes ^ b->predicate.dtypes, UG_FP32))
        return false;
    /* Lost digits show sooner or later whatever the case, so their conditions are accidents. */
    if (x->symptom == UG_LOSSY_VALUES && y->symptom == UG_LOSSY_VALUES)
        return true;
    /* So are those of a 16-bit type's overflow: a sum gets there by its length or by its terms. */
    if (x->symptom == UG_NON_FINITE && y->symptom == UG_NON_FINITE &&
        ug_known_overflows(a, a_case) && ug_known_overflows(b, b_case)) {
        uint32_t in_a = options_set(a_case), in_b = options_set(b_case);
        return in_a == in_b || (in_a & in_b);
    }
    /* Their union would claim every size, and hide whatever else is wrong. */
    if (needs_other_size(&a->predicate, &b->predicate) &&
        needs_other_size(&b->predicate, &a->predicate))
        return false;
    uint64_t of_a = demands(&a->predicate), of_b = demands(&b->predicate);
    return (!(of_a & ~of_b) || !(of_b & ~of_a)) &&
           ug_predicate_holds_loosely(&a->predicate, b_case) &&
           ug_predicate_holds_loosely(&b->predicate, a_case);
}

static bool read_failure(const json_t *finding, const ug_graph *graph, ug_failure *failure,
                         ug_error *error)
{
    const char *kinds[UG_LOSSY_VALUES], *ports[UG_MAX_TENSORS];
    for (int symptom = 0; symptom < UG_LOSSY_VALUES; symptom++)
        kinds[symptom] = ug_failure_kind(&(ug_failure){.symptom = symptom});
    int symptom;
    if (!ug_json_read_word(json_object_get(finding, "kind"), "kind", kinds, UG_COUNT(kinds),
                           &symptom, error))
        return false;
    bool lossy = strcmp(ug_json_string_at(finding, "tier"), ug_tier_names[UG_LOSSY]) == 0;
    *failure = (ug_failure){lossy ? UG_LOSSY_VALUES : symptom, .ports = ug_set_of(0)};
    if (failure->symptom < UG_OVERWRITTEN)
        return true;
    for (int i = 0; i < ug_graph_ports(graph); i++) {
        ports[i] = ug_failure_port_name(failure, graph, i);
        ports[i] = ports[i] ? ports[i] : "";
    }
    failure->ports = UG_NONE;
    const json_t *tensors = json_object_get(finding, "tensors");
    UG_EACH_ITEM (name, tensors) {
        int port;
        if (!ug_json_read_word(name, "tensor", ports, ug_graph_ports(graph), &port, error))
            return false;
        ug_set_put(&failure->ports, port, true);
    }
    return !tensors || ug_json_expect(tensors, "tensor", JSON_ARRAY, error);
}

bool ug_known_from_json(const json_t *finding, ug_known *known, ug_error *error)
{
    const json_t *predicate = json_object_get(finding, "predicate");
    *known =
        (ug_known){.op = ug_op_find(ug_json_string_at(finding, "name"), error), .any_cause = true};
    if (known->op < 0 || !read_failure(finding, ug_op_graph(known->op), &known->failure, error))
        return false;
    const char *setting = ug_json_string_at(json_object_get(finding, "setting"), "name");
    if (*setting && known->failure.symptom >= UG_WRONG_VALUES)
        known->failure.cause = ug_precision_digest(setting);
    UG_EACH_ITEM (name, json_object_get(finding, "ops")) {
        ug_error ignored; /* a user's op may have gone since */
        int op = json_is_string(name) ? ug_op_find(json_string_value(name), &ignored) : -1;
        if (op >= 0)
            ug_set_put(&known->ops, op, true);
    }
    /* What overflows in one case is wrong, or only loses digits, in the next. */
    if (known->failure.symptom == UG_NON_FINITE)
        known->also = UG_BIT(UG_WRONG_VALUES) | UG_BIT(UG_LOSSY_VALUES);
    if (predicate)
        return ug_predicate_from_json(predicate, ug_op_graph(known->op), &known->predicate, error);
    ug_case c;
    if (!ug_case_from_json(json_object_get(finding, "case"), &c, error))
        return false;
    ug_predicate_around(&known->predicate, &c, ug_case_plan(&c)->graph);
    return true;
}

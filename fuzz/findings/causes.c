/* Compares what findings need. */
#include "fuzz/findings/causes.h"

#include "base/json_lists.h"

#include <ctype.h>

/* What is unusual about a finding's cases. */
typedef struct needs {
    /* In kind. */
    bool strides, configuration;
    uint32_t options, traits;
    ug_dims uneven;
    ug_order order;
    ug_set without_gradient;
    /* In degree. */
    bool narrow_dtype;
    uint32_t magnitudes;
    ug_dims long_dims, short_dims;
} needs;

static needs needs_of(const ug_known *known)
{
    enum { LONG = 16 };
    const ug_predicate *p = &known->predicate;
    const ug_graph *graph = ug_op_graph(known->op);
    needs n = {.configuration = p->configurations != UINT64_MAX,
               .traits = p->traits & ~UG_TRAITS_OF_DEGREE & ~UG_BIT(UG_ONLY_SOME),
               .uneven = p->relation.kind ? UG_BIT(p->relation.left) : 0,
               .order = p->order,
               .without_gradient = p->without_gradient,
               .narrow_dtype = !UG_HAS(p->dtypes, UG_FP32),
               .magnitudes = p->traits & UG_TRAITS_OF_DEGREE,
               .long_dims = p->least_product > LONG ? p->factors : 0};
    for (int i = 0; i < ug_graph_ports(graph); i++)
        n.strides |= !UG_HAS(p->layouts[i], UG_CONTIGUOUS);
    for (int i = 0; i < graph->n_options; i++)
        n.options |= UG_HAS(p->options[i], 0) ? 0 : UG_BIT(i);
    for (int i = 0; i < graph->n_dims; i++) {
        const ug_size_rule *rule = &p->sizes[i];
        n.uneven |=
            rule->not_multiple_of || rule->not_power_of_two || rule->modulus ? UG_BIT(i) : 0;
        n.long_dims |= rule->least > LONG ? UG_BIT(i) : 0;
        n.short_dims |= rule->most ? UG_BIT(i) : 0;
    }
    return n;
}

static bool same_in_kind(const needs *a, const needs *b)
{
    return a->strides == b->strides && a->configuration == b->configuration &&
           a->options == b->options && a->traits == b->traits && a->uneven == b->uneven &&
           a->order == b->order && UG_SAME_SET(a->without_gradient, b->without_gradient);
}

static bool same_in_degree(const needs *a, const needs *b)
{
    return a->narrow_dtype == b->narrow_dtype && a->magnitudes == b->magnitudes &&
           a->long_dims == b->long_dims && a->short_dims == b->short_dims;
}

/* Few faults need one of these, so two that do are hardly two. */
static bool needs_something_rare(const needs *n)
{
    return n->strides || n->configuration || n->order || n->uneven ||
           (n->traits & ~UG_BIT(UG_UPSTREAM_NOT_ONES));
}

/* The words of a message's first line, less those with digits. Null after the last. */
static const char *next_word(const char **text, size_t *length)
{
    for (; **text && **text != '\n'; *text += *length ? *length : 1) {
        bool plain = true;
        for (*length = 0; isalnum((unsigned char)(*text)[*length]) || (*text)[*length] == '_';
             ++*length)
            plain &= !isdigit((unsigned char)(*text)[*length]);
        if (*length && plain)
            return (*text += *length) - *length;
    }
    return NULL;
}

/* An exception's type alone, as of a bare assertion, says nothing of its cause. */
static bool say_the_same(const char *a, const char *b)
{
    for (int words = 0;; words++) {
        size_t in_a, in_b;
        const char *of_a = next_word(&a, &in_a), *of_b = next_word(&b, &in_b);
        if (!of_a || !of_b)
            return !of_a && !of_b && words > 1;
        if (in_a != in_b || memcmp(of_a, of_b, in_a) != 0)
            return false;
    }
}

static const char *last_line(const char *text)
{
    return strrchr(text, '\n') ? strrchr(text, '\n') : text;
}

/* PyTorch has one message for many mistakes. So they must also come from one place, or under the
 * same conditions, or be for want of something in a library. */
static bool raise_alike(const json_t *a, const json_t *b)
{
    static const char *const lacking[] = {"ImportError", "ModuleNotFoundError", "AttributeError"};
    const char *of_a = ug_json_string_at(a, "message"), *of_b = ug_json_string_at(b, "message");
    bool alike = strcmp(last_line(of_a), last_line(of_b)) == 0 ||
                 ug_json_is(a, "fails_when", ug_json_string_at(b, "fails_when"));
    for (int i = 0; i < UG_COUNT(lacking); i++)
        alike |= strncmp(of_a, lacking[i], strlen(lacking[i])) == 0;
    return alike && say_the_same(of_a, of_b);
}

/* Whether they are of one tensor, and one measure implies the other, as depth does magnitude. */
static bool are_alike(ug_amount a, ug_amount b)
{
    ug_extreme wider = UG_MIN(a.measure, b.measure), narrower = UG_MAX(a.measure, b.measure);
    return a.least > 0 && b.least > 0 && a.tensor == b.tensor &&
           (wider == narrower || (wider == UG_MAGNITUDE && narrower <= UG_SUNKENNESS) ||
            (wider == UG_DEPTH && narrower == UG_SUNKENNESS));
}

/* The extreme values that its predicate asks for first, or else its hints. */
static void blame(const ug_sighting *s, ug_amount amounts[2])
{
    amounts[0] = s->known->predicate.amounts[0];
    amounts[1] = (ug_amount){0};
    if (amounts[0].least <= 0)
        ug_hints_amounts(s->hints, ug_op_graph(s->known->op), amounts);
}

static bool blame_alike(const ug_sighting *a, const ug_sighting *b)
{
    ug_amount of_a[2], of_b[2];
    blame(a, of_a);
    blame(b, of_b);
    bool alike = false;
    for (int i = 0; i < 2; i++)
        alike |= are_alike(of_a[i], of_b[0]) || are_alike(of_a[i], of_b[1]);
    return alike;
}

/* Whether b is a NaN in the tensors that a has wrong, for values that a needs too. A variance that
 * cancels for a large mean is negative for some of those, say. A broadcast is only a way to have
 * constant rows, if it also takes certain values. */
static bool has_values_of(const ug_sighting *b, needs in_b, const ug_sighting *a, needs in_a)
{
    const ug_known *wrong = a->known, *nan = b->known;
    const ug_amount *of_a = wrong->predicate.amounts, *of_b = nan->predicate.amounts;
    in_b.strides &= nan->predicate.layouts[of_b->tensor] != UG_BIT(UG_BROADCAST);
    in_b.uneven = in_a.uneven; /* whether a sum comes out below 0 is chance */
    return wrong->failure.symptom == UG_WRONG_VALUES && nan->failure.symptom == UG_NON_FINITE &&
           of_a->least > 0 && of_b->least > 0 && of_a->tensor == of_b->tensor &&
           UG_SAME_SET(wrong->failure.ports, nan->failure.ports) && same_in_kind(&in_a, &in_b) &&
           in_a.narrow_dtype == in_b.narrow_dtype &&
           ug_predicate_reached_by(&wrong->predicate, b->shrunk);
}

bool ug_have_one_cause(const ug_sighting *a, const ug_sighting *b)
{
    const ug_known *x = a->known, *y = b->known;
    if (x->failure.symptom == UG_EXCEPTION || y->failure.symptom == UG_EXCEPTION)
        return x->failure.symptom == y->failure.symptom && raise_alike(a->json, b->json);
    if (x->op != y->op || x->stray || y->stray || ug_failure_is_of_setting(&x->failure) ||
        ug_failure_is_of_setting(&y->failure))
        return false;
    needs of_x = needs_of(x), of_y = needs_of(y);
    if (has_values_of(a, of_x, b, of_y) || has_values_of(b, of_y, a, of_x))
        return true;
    if (!same_in_kind(&of_x, &of_y))
        return false;
    if (of_x.strides)
        return true;
    if (!ug_predicate_holds_loosely(&x->predicate, b->shrunk) ||
        !ug_predicate_holds_loosely(&y->predicate, a->shrunk) ||
        !(x->predicate.configurations & y->predicate.configurations))
        return false;
    if (blame_alike(a, b) && of_x.narrow_dtype == of_y.narrow_dtype)
        return true;
    /* Findings of one tensor and kind are apart because no one predicate fitted both. */
    if (x->failure.symptom == y->failure.symptom && UG_MEET(x->failure.ports, y->failure.ports))
        return false;
    if (needs_something_rare(&of_x))
        return true;
    bool x_loses = x->failure.symptom == UG_LOSSY_VALUES;
    bool y_loses = y->failure.symptom == UG_LOSSY_VALUES;
    if (x_loses || y_loses)
        return x_loses && y_loses && of_x.narrow_dtype == of_y.narrow_dtype;
    bool same = same_in_degree(&of_x, &of_y);
    UG_EACH_BIT (dim, of_x.long_dims)
        same &= x->predicate.sizes[dim].least == y->predicate.sizes[dim].least ||
                UG_MIN(x->failure.symptom, y->failure.symptom) <= UG_OUT_OF_BOUNDS;
    return same && (of_x.options || of_x.traits || of_x.narrow_dtype || of_x.magnitudes ||
                    of_x.long_dims || of_x.short_dims);
}

static void add_to(json_t *leader, json_t *other)
{
    json_array_append(ug_json_member(leader, "also", JSON_ARRAY), other);
    json_object_set_new(
        leader, "cases",
        json_integer(ug_json_integer_at(leader, "cases") + ug_json_integer_at(other, "cases")));
    if (!ug_json_is(leader, "name", ug_json_string_at(other, "name"))) {
        ug_json_list_once(ug_json_member(leader, "ops", JSON_ARRAY),
                          ug_json_string_at(leader, "name"));
        ug_json_list_once(json_object_get(leader, "ops"), ug_json_string_at(other, "name"));
    }
}

/* The first of the worst tier speaks for its cause; one that an example shows, before others. */
static int standing_of(const ug_sighting *s)
{
    return 2 * (int)ug_failure_tier(&s->known->failure) + ug_json_flag_at(s->json, "on_example");
}

json_t *ug_group_by_cause(const ug_sighting *sightings, int count)
{
    int causes[count + 1]; /* of each: the first that has it */
    for (int i = 0; i < count; i++) {
        causes[i] = i;
        for (int j = 0; j < i && causes[i] == i; j++)
            if (ug_have_one_cause(&sightings[j], &sightings[i]))
                causes[i] = causes[j];
    }
    json_t *findings = json_array();
    for (int first = 0; first < count; first++) {
        if (causes[first] != first)
            continue;
        int best = first;
        for (int i = first; i < count; i++)
            if (causes[i] == first && standing_of(&sightings[i]) > standing_of(&sightings[best]))
                best = i;
        json_t *leader = json_deep_copy(sightings[best].json);
        for (int i = first; i < count; i++)
            if (causes[i] == first && i != best)
                add_to(leader, sightings[i].json);
        json_array_append_new(findings, leader);
    }
    return findings;
}

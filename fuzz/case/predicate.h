/* A predicate says when a finding fails. A failure inside it is the same finding, and one outside
 * it is new. */
#ifndef UG_FUZZ_CASE_PREDICATE_H
#define UG_FUZZ_CASE_PREDICATE_H

#include "base/json.h"
#include "fuzz/case/extremes.h"

/* What can be special about a case's values. */
typedef enum ug_trait {
    UG_LARGE_INPUTS,
    UG_SMALL_INPUTS,
    UG_ZERO_INPUTS,
    UG_LARGE_UPSTREAM,
    UG_SMALL_UPSTREAM,
    UG_MASKED_INPUTS,
    UG_IGNORED_LABELS,
    UG_UPSTREAM_NOT_ONES,
    UG_HUGE,
    UG_NAN_INPUTS,
    UG_INFINITE_INPUTS,
    UG_EMPTY_SEQUENCES,
    UG_GARBAGE,
    UG_TUNES,
    /* No case has this, and it excludes none: it says that the other conditions are not enough. */
    UG_ONLY_SOME,
    UG_TRAITS
} ug_trait;

/* The traits before UG_MASKED_INPUTS are matters of degree. */
enum { UG_TRAITS_OF_DEGREE = (1 << UG_MASKED_INPUTS) - 1 };

/* In JSON, and in words. */
typedef struct ug_trait_info {
    const char *name, *words;
} ug_trait_info;
extern const ug_trait_info ug_case_trait_info[UG_TRAITS];

uint32_t ug_case_traits(const ug_case *c, const ug_graph *graph);

typedef struct ug_size_rule {
    int64_t least, most;        /* `most` is 0 for no limit */
    int64_t not_multiple_of;    /* or 0 */
    int64_t modulus, remainder; /* or 0 */
    bool not_power_of_two;
} ug_size_rule;

typedef enum ug_relation_kind {
    UG_UNRELATED,
    UG_EXCEEDS,       /* by more than `by`, which is -1 or more */
    UG_EXCEEDS_TIMES, /* `by` times the other, which is 2 or more */
    UG_EQUALS,
    UG_DIFFERS,
    UG_IS_NO_MULTIPLE,
    UG_RELATIONS
} ug_relation_kind;

extern const char *const ug_relation_names[UG_RELATIONS],
    *const ug_extreme_names[UG_VALUE_MEASURES];

/* Between two sizes. */
typedef struct ug_relation {
    ug_relation_kind kind;
    int left, right;
    int64_t by;
} ug_relation;

bool ug_relation_holds(const ug_relation *relation, const int64_t *sizes);

/* How extreme a tensor's values must be. */
typedef struct ug_amount {
    int tensor;
    ug_extreme measure;
    float least; /* 0 if there is none */
} ug_amount;

enum { UG_MAX_AMOUNTS = 2 };

/* Down, to two digits of the number that is shown. */
float ug_amount_round(ug_extreme measure, float least);

/* In a mask of configurations, the last bit stands for all from there on. */
static inline int ug_configuration_bit(int configuration)
{
    return UG_MIN(configuration, 63);
}

/* Masks hold what is allowed. */
typedef struct ug_predicate {
    uint32_t dtypes;
    uint32_t options[UG_MAX_OPTIONS]; /* by ug_option_choice() */
    uint8_t layouts[UG_MAX_TENSORS];
    ug_set with_gradient, without_gradient; /* inputs */
    uint32_t traits;                        /* required */
    ug_size_rule sizes[UG_MAX_DIMS];
    ug_dims factors; /* the product of their sizes is at least: */
    int64_t least_product;
    uint32_t differing; /* two options, whose values are not the same; or none */
    ug_order order;     /* UG_ALONE for any */
    ug_relation relation;
    uint64_t configurations;
    ug_amount amounts[UG_MAX_AMOUNTS];
} ug_predicate;

/* The value's place among the option's choices; their number if it is none of them. */
int ug_option_choice(const ug_option_info *option, double value);

/* The product of those sizes. */
double ug_case_product(const ug_case *c, const ug_graph *graph, ug_dims factors);

void ug_predicate_everywhere(ug_predicate *predicate);
/* Everything about a shrunk case that is not the simplest choice is taken to matter. */
void ug_predicate_around(ug_predicate *predicate, const ug_case *c, const ug_graph *graph);
bool ug_predicate_holds(const ug_predicate *predicate, const ug_case *c, const ug_graph *graph);
/* The same, without what is a matter of degree. */
bool ug_predicate_holds_loosely(const ug_predicate *predicate, const ug_case *c);
/* Whether a case with those measures has its amounts, which the two above leave out. */
bool ug_predicate_reached(const ug_predicate *predicate, const ug_extremes *measures);
bool ug_predicate_reached_by(const ug_predicate *predicate, const ug_case *c);
/* Whether it holds, and the case has its amounts. */
bool ug_predicate_holds_exactly(const ug_predicate *predicate, const ug_case *c,
                                const ug_graph *graph);
/* For sifting hundreds of cases, during which the supervisor serves no other worker. */
bool ug_predicate_holds_roughly(const ug_predicate *predicate, const ug_case *c,
                                const ug_graph *graph);
/* The same within a factor of two: the next case to fail may well be a little milder. */
bool ug_predicate_covers(const ug_predicate *predicate, const ug_case *c, const ug_graph *graph);
/* Makes `predicate` hold wherever `other` does. */
void ug_predicate_unite(ug_predicate *predicate, const ug_predicate *other);

/* "width is not a power of two and dtype is fp16", or "always". */
void ug_describe_predicate(ug_text *text, const ug_predicate *predicate, const ug_graph *graph);
json_t *ug_predicate_to_json(const ug_predicate *predicate, const ug_graph *graph);

bool ug_predicate_from_json(const json_t *json, const ug_graph *graph, ug_predicate *predicate,
                            ug_error *error);

#endif

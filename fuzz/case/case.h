/* A case: everything that decides one call of a kernel. It is flat, so that it can be copied
 * between processes. case_json.h gives it its stored form. */
#ifndef UG_FUZZ_CASE_CASE_H
#define UG_FUZZ_CASE_CASE_H

#include "fuzz/case/order.h"
#include "fuzz/case/recipe.h"
#include "oracle/cpu/evaluate.h"
#include "oracle/graph/op.h"

#include <stddef.h>
#include <ulpgate/target.h>

enum { UG_MAX_LITERALS = 1024, UG_RECIPE_WORDS = sizeof(ug_recipe) / sizeof(float) };

extern const char *const ug_pattern_names[UG_PATTERNS];
extern const char *const ug_accent_names[UG_ACCENTS];
extern const char *const ug_layout_names[UG_LAYOUTS];

typedef struct ug_case {
    int32_t op;
    ug_dtype dtype;
    uint32_t seed;
    ug_set gradients; /* the inputs that need one */
    int64_t sizes[UG_MAX_DIMS];
    double options[UG_MAX_OPTIONS];
    int32_t repeats; /* see ug_problem; the layouts are then contiguous */
    int32_t n_tensors, n_literals;
    uint8_t order;
    bool garbage; /* in the elements on which its reference's results do not depend */
    /* Each of the target's autotuners takes this configuration, counting round; or only the one
     * that is launched at that place, from 1, and the others their first. */
    uint16_t configuration;
    uint8_t tuned_kernel;
    bool tunes;   /* they go through their tuning, as on a first call for these sizes */
    ug_set filed; /* the tensors whose values are in a file; none then has literals */
    /* A recipe for each tensor; and straight after those, the literals or the file's path. */
    union {
        ug_recipe recipes[UG_MAX_TENSORS];
        float words[UG_MAX_TENSORS * UG_RECIPE_WORDS + UG_MAX_LITERALS];
    };
} ug_case;

static inline float *ug_case_literals(const ug_case *c)
{
    return (float *)c->words + (ptrdiff_t)c->n_tensors * UG_RECIPE_WORDS;
}

/* The path of a safetensors file. */
static inline const char *ug_case_file(const ug_case *c)
{
    return (const char *)ug_case_literals(c);
}

/* The leading bytes of the structure that are in use. A stored or sent case has only those. */
static inline size_t ug_case_size(const ug_case *c)
{
    return (size_t)(ug_case_file(c) - (const char *)c) +
           (UG_ANY_IN(c->filed) ? UG_MAX_LITERALS : c->n_literals) * sizeof(float);
}

void ug_case_copy(ug_case *to, const ug_case *from);
bool ug_case_equal(const ug_case *a, const ug_case *b);

/* Sizes of 1, default options, plain values and every gradient. */
void ug_case_init(ug_case *c, int op, ug_dtype dtype);
/* Gives every tensor plain values and its usual layout. */
void ug_case_make_plain(ug_case *c);
ug_recipe ug_plain_recipe(const ug_port *port);
/* Gives one tensor plain values, in the layout that it has. */
void ug_case_make_values_plain(ug_case *c, int tensor);

/* An outline's example of that number, from 1; and the number of the one that a case is, or 0. */
void ug_case_of_example(ug_case *c, int op, int example);
int ug_case_example(const ug_case *c, const ug_graph *graph);
/* The dimensions of the tensors that have an example's values, and lose them at any other size. */
ug_dims ug_case_example_dims(const ug_case *c);
/* Whether a tensor has the sizes at which that example's values can serve. */
bool ug_example_fits(const ug_case *c, const ug_graph *graph, int tensor, int example);

/* Makes a changed case consistent again, and clears what has no effect, so that equal calls have
 * equal bytes. Gives its plan, or null for want of memory. */
const ug_plan *ug_case_settle(ug_case *c, ug_error *error);

/* The least that a chosen dimension can be, beside the case's other sizes. */
int64_t ug_case_least_size(const ug_case *c, const ug_graph *graph, int dim);

/* The plan of a case that was settled in this process. */
const ug_plan *ug_case_plan(const ug_case *c);

/* What a kernel is told: the options but for optional tensors, then the sizes that are passed. */
typedef struct ug_settings {
    int count;
    ug_setting items[UG_MAX_OPTIONS + UG_MAX_DIMS];
} ug_settings;

void ug_case_settings(const ug_case *c, const ug_graph *graph, ug_settings *settings);

/* Replaces a tensor's recipe by values. False if the case has no room for them. */
bool ug_case_set_literal(ug_case *c, int tensor, const float *values, int count);

/* Takes those tensors' values from a safetensors file, under their names. They are given in the
 * case's shapes and dtypes. Such a case is for replaying: it is never mutated or shrunk. */
void ug_case_use_file(ug_case *c, ug_set tensors, const char *path);

/* How often the case repeats a tensor with those dimensions. */
int64_t ug_case_repeats(const ug_case *c, const ug_graph *graph, ug_dims dims);
/* The elements in one period of the longest tensor or matrix product that it would repeat. */
double ug_case_period(const ug_case *c, const ug_graph *graph);
/* Whether that one has more elements in all than a 32-bit offset reaches. */
bool ug_case_is_huge(const ug_case *c, const ug_graph *graph);

/* `tensors` are its values. */
ug_problem ug_case_problem(const ug_case *c, const ug_plan *plan, const ug_tensor *tensors);

/* The tensors that the call is given. */
ug_set ug_case_tensors(const ug_case *c, const ug_graph *graph);
/* Contiguous, with no data. */
ug_tensor ug_case_tensor(const ug_case *c, const ug_port *port);
/* Gives a contiguous tensor the strides of a layout, and returns its first element's offset. */
int64_t ug_apply_layout(ug_tensor *tensor, ug_layout layout);
/* That leaves a vast tensor only a small gap along this axis. Its target moves it apart for the
 * kernel alone, to this stride. */
int ug_vast_axis(const ug_tensor *tensor);
int64_t ug_vast_stride(const ug_tensor *tensor);

/* The patterns, accents and layouts that make sense for a tensor, as masks. */
uint32_t ug_patterns_for(const ug_port *port);
uint32_t ug_accents_for(const ug_port *port);
uint32_t ug_layouts_for(const ug_port *port);

/* Of its first input. */
double ug_case_rows(const ug_case *c, const ug_graph *graph);
/* In one period of the call's tensors; and the bytes that running and judging it takes. */
double ug_case_elements(const ug_case *c, const ug_graph *graph);
double ug_case_memory(const ug_case *c, const ug_plan *plan);

#endif

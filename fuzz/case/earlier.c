/* Derives earlier calls. Stored findings depend on what this gives. */
#include "fuzz/case/earlier.h"

#include "base/random.h"
#include "fuzz/case/predicate.h"

/* One size doubles, as a new block size would need. If all did, the call would cost too much. */
static void enlarge(ug_case *c, const ug_graph *graph)
{
    ug_dims chosen = 0;
    for (int i = 0; i < graph->n_dims; i++)
        chosen |= graph->dims[i].kind <= UG_DIM_COUNT ? UG_BIT(i) : 0;
    int doubled = chosen ? ug_random_bit(&(ug_random){c->seed, 0}, chosen) : -1;
    UG_EACH_BIT (i, chosen)
        c->sizes[i] = UG_MIN((i == doubled ? 2 : 1) * c->sizes[i] + 1, INT32_MAX);
}

static void change_options(ug_case *c, const ug_graph *graph, const ug_op_capabilities *caps)
{
    UG_EACH_BIT (i, caps->options) {
        const ug_option_info *option = &graph->options[i];
        int next = ug_option_choice(option, c->options[i]) + 1;
        c->options[i] = option->choices[next < option->n_choices ? next : 0];
    }
    for (int i = 0; i < graph->n_inputs; i++) {
        bool may_turn = UG_HAS(ug_capabilities_layouts(caps, c->op, i), UG_TRANSPOSED);
        c->recipes[i].layout = may_turn && !c->recipes[i].layout ? UG_TRANSPOSED : UG_CONTIGUOUS;
    }
}

const ug_plan *ug_earlier_call(const ug_case *c, const ug_op_capabilities *caps, int number,
                               ug_case *earlier)
{
    const ug_graph *graph = ug_op_graph(c->op);
    if (number >= ug_order_earlier_calls(c->order))
        return NULL;
    ug_case_copy(earlier, c);
    ug_case_make_plain(earlier);
    earlier->seed = ug_mix32(c->seed + 1) + number;
    earlier->order = UG_ALONE;
    earlier->garbage = earlier->tunes = false;
    for (int i = 0; i < c->n_tensors; i++)
        earlier->recipes[i].layout =
            c->recipes[i].layout == UG_VAST ? UG_CONTIGUOUS : c->recipes[i].layout;
    /* One dimension or all: a cache whose key leaves one out is wrong only if the others stay. */
    int only = (int)(c->seed % (graph->n_dims + 1));
    for (int i = 0; c->order == UG_AFTER_SMALLER && i < graph->n_dims; i++)
        if (only == i || only == graph->n_dims)
            earlier->sizes[i] = UG_MAX(c->sizes[i] / 2, 1);
    if (c->order == UG_AFTER_LARGER && number)
        enlarge(earlier, graph);
    if (c->order == UG_AFTER_OTHER_OPTIONS)
        change_options(earlier, graph, caps);
    return ug_case_settle(earlier, UG_UNREAD);
}

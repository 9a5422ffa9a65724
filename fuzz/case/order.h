/* A case's order: what its kernel is asked before the call that is judged, or how that is made. */
#ifndef UG_FUZZ_CASE_ORDER_H
#define UG_FUZZ_CASE_ORDER_H

#include <stdbool.h>

typedef enum ug_order {
    UG_ALONE,
    UG_FIRST_CALL, /* of the op in its process. No search draws it, since every new shape is one */
    /* After earlier calls, which have plain values. */
    UG_SAME_BUFFERS,
    UG_AFTER_SMALLER,
    UG_AFTER_LARGER, /* the same shape, and then a larger one */
    UG_AFTER_OTHER_OPTIONS,
    /* For an op with a reference, on a CUDA GPU. */
    UG_GRAPH_REPLAY,
    UG_SIDE_STREAM,
    UG_ORDERS
} ug_order;

/* In JSON, and in words. */
extern const char *const ug_order_names[UG_ORDERS], *const ug_order_words[UG_ORDERS];

/* Whether it is about what the process has run before. Any case of a search has such a past. */
static inline bool ug_order_is_history(int order)
{
    return order > UG_ALONE && order < UG_GRAPH_REPLAY;
}

static inline int ug_order_earlier_calls(int order)
{
    return order == UG_AFTER_LARGER ? 2 : ug_order_is_history(order) && order != UG_FIRST_CALL;
}

/* A replay of a graph, too, can spoil the calls after it, so only a new process can tell. */
static inline bool ug_order_leaves_state(ug_order order)
{
    return ug_order_is_history(order) || order == UG_GRAPH_REPLAY;
}

#endif

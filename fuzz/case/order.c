/* The names of orders. */
#include "fuzz/case/order.h"

const char *const ug_order_names[UG_ORDERS] = {
    "alone",        "first_call",          "same_buffers", "after_smaller",
    "after_larger", "after_other_options", "graph_replay", "side_stream"};

const char *const ug_order_words[UG_ORDERS] = {
    [UG_ALONE] = "it is called alone",
    [UG_FIRST_CALL] = "it is the first call for its shape",
    [UG_SAME_BUFFERS] = "it follows a call on the same buffers with other values",
    [UG_AFTER_SMALLER] = "it follows a call with smaller sizes",
    [UG_AFTER_LARGER] = "it follows a call with its own sizes and one with larger ones",
    [UG_AFTER_OTHER_OPTIONS] = "it follows a call with other options and layouts",
    [UG_GRAPH_REPLAY] = "it is a replay of a CUDA graph",
    [UG_SIDE_STREAM] = "it runs on a stream that is not the default"};

/* A worker has run thousands of cases, and a reproducer has run none. This finds what a failure
 * needs of that past. Each probe may start a process, so there are few. */
#include "fuzz/findings/probe.h"

static ug_answer probe_in(ug_prober *prober, ug_case *c, ug_order order)
{
    c->order = order;
    return ug_probe(prober, c);
}

/* Either is a second failure in a new process, which a race would seldom give. */
static ug_answer probe_smaller(ug_prober *prober, ug_case *c)
{
    enum { SMALL = 3 }; /* an earlier call can still be smaller */
    const ug_graph *graph = ug_op_graph(c->op);
    ug_case small;
    ug_case_copy(&small, c);
    ug_case_make_plain(&small);
    small.garbage = false;
    for (int i = 0; i < graph->n_dims; i++)
        small.sizes[i] = UG_MIN(small.sizes[i], SMALL);
    if (prober->failure.symptom > UG_OVERWRITTEN &&
        UG_FIRST(prober->failure.ports) < graph->n_outputs)
        small.gradients = UG_NONE;
    if (ug_probe(prober, &small) != UG_FAILS)
        return ug_probe(prober, c);
    ug_case_copy(c, &small);
    return UG_FAILS;
}

/* A race may have passed alone by luck, and then fails in whatever order is tried next. */
static bool fails_alone_after_all(ug_prober *prober, ug_case *c)
{
    ug_order own = c->order;
    if (probe_in(prober, c, UG_ALONE) == UG_FAILS)
        return true;
    c->order = own;
    return false;
}

ug_answer ug_find_order(ug_prober *prober, ug_case *c)
{
    ug_case next;
    ug_case_copy(&next, c);
    ug_order own = c->order == UG_FIRST_CALL ? UG_ALONE : c->order;
    ug_answer answer = probe_in(prober, &next, own == UG_SIDE_STREAM ? own : UG_ALONE);
    if (answer == UG_FAILS && next.order == UG_ALONE) {
        ug_prober again = *prober;
        again.fresh = false;
        next.order = ug_probe(&again, &next) == UG_PASSES ? UG_FIRST_CALL : UG_ALONE;
    }
    if (answer == UG_PASSES && own && own != UG_SIDE_STREAM)
        answer = probe_in(prober, &next, own);
    for (ug_order order = UG_SAME_BUFFERS; answer == UG_PASSES && order < UG_GRAPH_REPLAY; order++)
        answer = order == own ? UG_PASSES : probe_in(prober, &next, order);
    /* The seed says which dimensions are smaller. */
    for (int i = 0; answer == UG_PASSES && i < ug_op_graph(c->op)->n_dims; i++) {
        next.seed++;
        answer = probe_in(prober, &next, UG_AFTER_SMALLER);
    }
    if (answer == UG_FAILS && ug_order_leaves_state(next.order))
        answer = probe_smaller(prober, &next);
    if (answer == UG_FAILS && ug_order_earlier_calls(next.order) &&
        fails_alone_after_all(prober, c))
        return UG_FAILS;
    if (answer == UG_FAILS)
        ug_case_copy(c, &next);
    return answer;
}

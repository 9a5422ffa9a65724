/* A graph cut into stages, for any sizes.
 *
 * A stage is one sweep over a set of dimensions. It recomputes the element-wise nodes that it needs
 * in a few tile-sized registers, and ends in reductions, results or values to keep. Only those are
 * held in memory, in slots that are reused, so memory follows the tensors that are alive at once
 * and not the number of nodes. A stage is also the shape of a GPU kernel. */
#ifndef UG_ORACLE_GRAPH_PLAN_H
#define UG_ORACLE_GRAPH_PLAN_H

#include "oracle/graph/graph.h"

typedef enum ug_action {
    UG_LOAD,       /* a leaf or a kept node, into `out` */
    UG_COMPUTE,    /* an element-wise node, from `operands` into `out` */
    UG_KEEP,       /* operands[0] into the node's slot */
    UG_ACCUMULATE, /* operands into the slot of a sum, peak or scatter */
    UG_EMIT        /* operands[0] is part of `result` */
} ug_action;

typedef struct ug_instruction {
    ug_action action;
    int node, result;
    int out, operands[3]; /* registers, or -1 */
    uint32_t serves;      /* the results that need it: see ug_result_bit() */
} ug_instruction;

typedef struct ug_stage {
    ug_dims dims;
    int first, count; /* its instructions */
    int dot;          /* or else the matrix product that it is; -1 */
    uint32_t serves;
} ug_stage;

typedef struct ug_slot {
    ug_dims dims;
    int planes; /* value and error; while summing, also magnitude and number of terms */
    int dies;   /* the last stage that reads it */
    uint32_t serves;
} ug_slot;

typedef struct ug_plan {
    ug_graph *graph;
    int n_stages, n_instructions, n_slots, n_registers;
    ug_stage *stages;
    ug_instruction *instructions;
    ug_slot *slots;
    int *slot_of; /* for each node; -1 if it is not kept */

    /* See shaken.h. */
    struct ug_plan *shaken[2]; /* each is null until it is needed */
    struct ug_shake *shakes;
    int n_shakes;
} ug_plan;

/* Takes the graph over, even when it fails. */
ug_plan *ug_plan_make(ug_graph *graph, ug_error *error);
void ug_plan_free(ug_plan *plan);

/* The node whose value an alias has. */
int ug_plan_source(const ug_graph *graph, int node);

/* For those results at those sizes: the bytes that the slots take, and the element-wise steps. */
double ug_plan_memory(const ug_plan *plan, const int64_t *sizes, ug_set wanted);
double ug_plan_work(const ug_plan *plan, const int64_t *sizes, ug_set wanted);

#endif

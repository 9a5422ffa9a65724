/* A plan as kernels, for any sizes, dtype and tier.
 *
 * A task is whatever a stage ends in: a node to keep, a reduction, a result or a matrix product. A
 * pass is one kernel: it does the tasks of a stage that reduce along the same dimensions, and
 * recomputes the nodes that they need in registers. */
#ifndef UG_ORACLE_GPU_PROGRAM_H
#define UG_ORACLE_GPU_PROGRAM_H

#include "base/text.h"
#include "oracle/cpu/evaluate.h"
#include "oracle/gpu/compiler.h"

enum { UG_PASS_TASKS = 32, UG_PASS_WORDS = 4000 };

typedef struct ug_gpu_task {
    int instruction;  /* -1 for a matrix product */
    int node, result; /* `result` is -1 unless that is what it makes */
    uint32_t serves;
    ug_dims swept;
    int first_read, n_reads; /* in `reads`: the earlier tasks whose nodes it needs */
} ug_gpu_task;

/* What a kernel is told when it is launched. Each kind is of a `subject`, and some along a `dim`.
 */
typedef enum ug_word_kind {
    /* Of no subject. */
    UG_WORD_EXTENT, /* in this chunk */
    UG_WORD_MAGIC,  /* which divides by that */
    UG_WORD_ORIGIN, /* of this chunk */
    UG_WORD_SIZE,
    /* Of a node. */
    UG_WORD_NUMBER, /* a constant's, or a size's */
    UG_WORD_DIGITS,
    UG_WORD_RELATIVE,
    UG_WORD_UNDERFLOW,
    UG_WORD_OWN,
    UG_WORD_FLOOR,
    UG_WORD_NARROWS, /* 1 if an input may be stored in 16 bits first */
    UG_WORD_RANGE,
    UG_WORD_NOISE, /* where a shake's is */
    /* Of a place. */
    UG_WORD_DATA, /* with a `dim`, from that one's start and not the chunk's */
    UG_WORD_STRIDE,
    UG_WORD_DTYPE,
    UG_WORD_PLANE,
    UG_WORD_ROUNDOFF, /* these three are its dtype's */
    UG_WORD_SMALLEST,
    UG_WORD_LARGEST
} ug_word_kind;

/* Places are tensors in memory: the results, their excuses, two of scratch for each task of the
 * pass, and then the nodes. */
enum {
    UG_PLACE_EXCUSES = UG_FEW_TENSORS,
    UG_PLACE_PARTS = 2 * UG_FEW_TENSORS,
    UG_PLACE_INDICES = UG_PLACE_PARTS + UG_PASS_TASKS,
    UG_PLACE_NODES = UG_PLACE_INDICES + UG_PASS_TASKS
};

typedef struct ug_word_info {
    ug_word_kind kind;
    int subject, dim;
} ug_word_info;

typedef struct ug_pass {
    int stage;
    ug_dims dims, inner; /* each thread loops along `inner` */
    int first_task, n_tasks;
    int n_words;
    ug_word_info *words;
    void *function; /* null for a matrix product */
} ug_pass;

/* It holds no pointer to the plan, and none of the graph's numbers: graphs that differ only in
 * those share it. */
typedef struct ug_gpu_plan {
    struct ug_gpu_plan *next;
    uint64_t key;
    int n_tasks, n_passes, n_reads;
    ug_gpu_task *tasks;
    ug_pass *passes;
    int *reads;
} ug_gpu_plan;

/* In UG_VALUES mode kernels write results, rounded as they are told; in UG_BUDGETS they score them;
 * in UG_OVERFLOWS they write excuses. Adds the CUDA source to `source`. */
ug_gpu_plan *ug_program_make(const ug_plan *plan, ug_mode mode, ug_text *source, ug_error *error);
/* That source, with the headers that it needs. */
typedef struct ug_program_files {
    ug_gpu_file all[5];
} ug_program_files;

ug_program_files ug_files_of_program(const char *source);
/* That one, and those after it. */
void ug_programs_free(ug_gpu_plan *program);

/* The same for graphs that share their kernels. */
uint64_t ug_program_key(const ug_graph *graph, ug_mode mode);
bool ug_program_is_cached(const ug_compiler *compiler, const ug_plan *plan, ug_mode mode);

/* ---- For source.c ---- */

/* The node that an instruction takes from a register as that operand, or -1. */
int ug_instruction_operand(const ug_graph *graph, const ug_instruction *instruction, int operand);
/* For each node, the tasks of the pass that need it in a register. */
void ug_pass_needs(const ug_plan *plan, const ug_gpu_plan *program, const ug_pass *pass,
                   uint32_t *needs);

/* Whether neighbouring threads take neighbouring terms, rather than neighbouring outputs. */
static inline bool ug_pass_parts_fastest(const ug_pass *pass)
{
    return pass->inner > (pass->dims & ~pass->inner);
}

/* Fills in the words of each pass. */
bool ug_program_write(const ug_plan *plan, ug_gpu_plan *program, ug_mode mode, ug_text *source,
                      ug_error *error);

#endif

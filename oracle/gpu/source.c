/* Writes a pass as a CUDA kernel, a line for each instruction, in the words of kernels/sweep.cuh.
 * Node 7 is the variable v7, and the position along dimension 2 is i2. Whatever depends on sizes,
 * layouts, dtypes, the tier or an option's number is a word of the kernel's argument. */
#include "oracle/gpu/program.h"

#include <stdlib.h>
#include <string.h>

typedef struct writer {
    const ug_plan *plan;
    const ug_graph *graph;
    const ug_gpu_plan *program;
    const ug_pass *pass;
    ug_mode mode;
    uint32_t needs[UG_MAX_NODES];
    uint32_t guard; /* the tasks for which the open block runs; 0 if none is open */
    ug_text text;
    int n_words;
    ug_word_info words[UG_PASS_WORDS + 1];
} writer;

/* Part of a line. */
typedef struct piece {
    char text[768];
} piece;

#define PIECE(name, ...) \
    piece name;          \
    UG_FORMAT((name).text, __VA_ARGS__)
#define LINE(w, ...) (ug_text_add(&(w)->text, __VA_ARGS__), ug_text_add(&(w)->text, "\n"))

static piece word(writer *w, ug_word_kind kind, int subject, int dim)
{
    static const char *const members[] = {
        [UG_WORD_EXTENT] = "small", [UG_WORD_MAGIC] = "large",  [UG_WORD_ORIGIN] = "small",
        [UG_WORD_DIGITS] = "small", [UG_WORD_DATA] = "address", [UG_WORD_STRIDE] = "small",
        [UG_WORD_DTYPE] = "small",  [UG_WORD_PLANE] = "large",  [UG_WORD_NOISE] = "address",
        [UG_WORD_LARGEST] = NULL};
    ug_word_info wanted = {kind, subject, dim};
    int at = 0;
    while (at < w->n_words && memcmp(&w->words[at], &wanted, sizeof wanted) != 0)
        at++;
    if (at == w->n_words && at <= UG_PASS_WORDS)
        w->words[w->n_words++] = wanted;
    PIECE(p, "a.w[%d].%s", at, members[kind] ? members[kind] : "real");
    return p;
}

#define WORD(w, kind, subject) word(w, UG_WORD_##kind, subject, -1).text
#define ALONG(w, kind, dim) word(w, UG_WORD_##kind, -1, dim).text

static piece add_axis(writer *w, piece address, int place, int dim, const char *position)
{
    PIECE(p, "%s + times(%s, %s)", address.text, position,
          word(w, UG_WORD_STRIDE, place, dim).text);
    return p;
}

/* Of this thread's element, but for its position along `gathered`, unless that is -1. */
static piece address(writer *w, int place, ug_dims dims, int gathered)
{
    piece at = word(w, UG_WORD_DATA, place, gathered);
    UG_EACH_BIT (dim, dims) {
        PIECE(position, "i%d", dim);
        at = dim == gathered ? at : add_axis(w, at, place, dim, position.text);
    }
    return at;
}

/* Nodes that round alike share their words. */
static int rounds_like(const ug_graph *graph, int node)
{
    const ug_node_info *nodes = graph->nodes, *own = &nodes[node];
    for (int other = 0;; other++) {
        bool special = own->primitive == UG_CAST || nodes[other].primitive == UG_CAST;
        if (nodes[other].precision == own->precision &&
            ug_is_product_result(graph, &nodes[other]) == ug_is_product_result(graph, own) &&
            (!special || nodes[other].primitive == own->primitive))
            return other;
    }
}

static piece rounding(writer *w, int node, const char *own, const char *floor)
{
    if (w->mode == UG_VALUES)
        return (piece){"{}"};
    int like = rounds_like(w->graph, node);
    piece relative = word(w, UG_WORD_RELATIVE, like, -1);
    PIECE(p, "{%s, %s, %s, %s}", relative.text, WORD(w, UNDERFLOW, like), own, floor);
    return p;
}

/* The first arguments of get_kept() and put_kept(). */
static piece kept_at(writer *w, int place, piece at)
{
    PIECE(p, "%s, %s", at.text,
          w->mode == UG_VALUES ? WORD(w, DTYPE, place) : WORD(w, PLANE, place));
    return p;
}

static ug_storage storage_of(const writer *w, int input)
{
    return w->graph->tensors[(int)w->graph->nodes[input].number].storage;
}

static bool gives_codes(const ug_graph *graph, int result)
{
    ug_storage storage = graph->results[result].storage;
    return storage == UG_INTEGERS || ug_storage_is_codes(storage);
}

/* The type in which an input's element is fetched. */
static const char *fetched_type(const writer *w, int input)
{
    ug_storage storage = storage_of(w, input);
    return storage == UG_INTEGERS ? "int64_t" : ug_storage_is_codes(storage) ? "double" : "raw";
}

static piece fetched(writer *w, int input, piece at)
{
    piece p;
    if (storage_of(w, input) == UG_INTEGERS)
        UG_FORMAT(p.text, "*(const int64_t *)(%s)", at.text);
    else if (ug_storage_is_codes(storage_of(w, input)))
        UG_FORMAT(p.text, "get_code(%s, %s)", at.text, WORD(w, DTYPE, UG_PLACE_NODES + input));
    else
        UG_FORMAT(p.text, "fetch(%s, %s)", at.text, WORD(w, DTYPE, UG_PLACE_NODES + input));
    return p;
}

static piece input(writer *w, int node, const char *bits)
{
    ug_storage storage = storage_of(w, node);
    if (storage == UG_INTEGERS || ug_storage_is_codes(storage)) {
        PIECE(p, "exactly((double)%s)", bits);
        return p;
    }
    PIECE(wide, "input(a.sweep, %s, %s)", bits, WORD(w, DTYPE, UG_PLACE_NODES + node));
    if (storage != UG_FLOAT32 || w->mode == UG_VALUES)
        return wide;
    piece narrowing = rounding(w, node, "0", "0");
    PIECE(p, "narrowed(%s, %s ? ug_rounding%s : ug_rounding{})", wide.text, WORD(w, NARROWS, node),
          narrowing.text);
    return p;
}

static void guard(writer *w, uint32_t tasks)
{
    if (w->guard && w->guard != tasks)
        LINE(w, "        }");
    if (tasks && w->guard != tasks)
        LINE(w, "        if (a.sweep.tasks & %#xU) {", tasks);
    w->guard = tasks;
}

static void assign(writer *w, int node, const char *value)
{
    if (w->mode == UG_VALUES && ug_primitives[w->graph->nodes[node].primitive].rounds)
        LINE(w, "            v%d = simulated(%s, %s);", node, value,
             WORD(w, DIGITS, rounds_like(w->graph, node)));
    else
        LINE(w, "            v%d = %s;", node, value);
}

/* Everything that comes from memory is asked for before any of it is used. */
static void write_fetch(writer *w, int node)
{
    const ug_node_info *info = &w->graph->nodes[node];
    int place = UG_PLACE_NODES + node;
    if (ug_primitives[info->primitive].form == UG_LEAF && info->primitive != UG_INPUT)
        return;
    guard(w, w->needs[node]);
    piece at = address(w, place, info->dims, -1);
    if (info->primitive == UG_INPUT)
        LINE(w, "            bits%d = %s;", node, fetched(w, node, at).text);
    else
        LINE(w, "            v%d = get_kept(%s);", node, kept_at(w, place, at).text);
}

static void write_load(writer *w, int node)
{
    const ug_node_info *info = &w->graph->nodes[node];
    if (ug_primitives[info->primitive].form != UG_LEAF)
        return;
    guard(w, w->needs[node]);
    piece value;
    if (info->primitive == UG_INPUT) {
        PIECE(bits, "bits%d", node);
        value = input(w, node, bits.text);
    } else if (info->primitive == UG_INDEX) {
        int dim = __builtin_ctz(info->over);
        UG_FORMAT(value.text, "exactly((double)(i%d + %s))", dim, ALONG(w, ORIGIN, dim));
    } else if (info->primitive == UG_SIZE || w->mode == UG_VALUES) {
        UG_FORMAT(value.text, "exactly(%s)", WORD(w, NUMBER, node));
    } else {
        piece number = word(w, UG_WORD_NUMBER, node, -1);
        UG_FORMAT(value.text, "constant(%s, %s)", number.text,
                  WORD(w, RELATIVE, rounds_like(w->graph, node)));
    }
    assign(w, node, value.text);
}

static void write_gather(writer *w, int node, int index)
{
    const ug_node_info *info = &w->graph->nodes[node];
    int source = ug_plan_source(w->graph, info->operands[0]), place = UG_PLACE_NODES + source;
    int dim = __builtin_ctz(info->over);
    PIECE(position, "(uint32_t)v%d.value", index);
    piece at = address(w, place, w->graph->nodes[source].dims, dim);
    at = add_axis(w, at, place, dim, position.text);
    LINE(w, "            v%d = exactly(0);", node);
    LINE(w, "            if (is_inside(v%d, %s))", index, ALONG(w, SIZE, dim));
    if (w->graph->nodes[source].primitive == UG_INPUT)
        LINE(w, "                v%d = %s;", node,
             input(w, source, fetched(w, source, at).text).text);
    else
        LINE(w, "                v%d = get_kept(%s);", node, kept_at(w, place, at).text);
    LINE(w, "            v%d = doubted(v%d, v%d);", node, node, index);
}

/* The rounding that a node's rule is given. May swap the operands, so that a product comes first.
 */
static piece rounding_for(writer *w, int node, int *operands)
{
    const ug_node_info *info = &w->graph->nodes[node];
    if (w->mode == UG_VALUES)
        return (piece){"{}"};
    int product = ug_accumulating_operand(w->graph, info);
    if (product == 1) {
        int start = operands[0];
        operands[0] = operands[1];
        operands[1] = start;
    }
    bool inaccurate = ug_primitives[info->primitive].is_function;
    piece own = inaccurate || product >= 0 ? word(w, UG_WORD_OWN, node, -1) : (piece){"0"};
    inaccurate |= ug_is_float_comparison(w->graph, info);
    return rounding(w, node, own.text, inaccurate ? WORD(w, FLOOR, node) : "0");
}

static void write_compute(writer *w, const ug_instruction *step)
{
    ug_primitive primitive = w->graph->nodes[step->node].primitive;
    int operands[3];
    for (int i = 0; i < 3; i++)
        operands[i] = ug_instruction_operand(w->graph, step, i);
    guard(w, w->needs[step->node]);
    if (primitive == UG_GATHER) {
        write_gather(w, step->node, operands[1]);
        return;
    }
    if (primitive == UG_SHAKE) {
        LINE(w, "            v%d = exactly(shaken(%s, v%d.value, v%d.value, position));",
             step->node, WORD(w, NOISE, step->node), operands[0], operands[1]);
        return;
    }
    bool rounds = ug_primitives[primitive].rounds || primitive == UG_LESS || primitive == UG_EQUAL;
    piece last = rounds ? rounding_for(w, step->node, operands) : (piece){"{}"};
    for (int i = 1; i < 3; i++)
        operands[i] = operands[i] < 0 ? operands[0] : operands[i]; /* the rule ignores it */
    PIECE(value, "rule_%s(v%d, v%d, v%d, %s)", ug_primitives[primitive].name, operands[0],
          operands[1], operands[2], last.text);
    assign(w, step->node, value.text);
    if (w->mode == UG_OVERFLOWS && ug_primitives[primitive].is_function)
        LINE(w, "            v%d = unless_marked(v%d, v%d);", step->node, step->node, operands[0]);
}

static void write_result(writer *w, const ug_gpu_task *task, int t)
{
    int r = task->result, excuses = UG_PLACE_EXCUSES + r;
    piece at = address(w, w->mode == UG_VALUES ? r : excuses, task->swept, -1);
    if (w->mode == UG_VALUES) {
        LINE(w, "            put_%s(%s, %s, v%d.value);",
             gives_codes(w->graph, r) ? "code" : "element", at.text, WORD(w, DTYPE, r), task->node);
    } else if (w->mode == UG_OVERFLOWS) {
        LINE(w, "            *(%s) = v%d.error == INFINITY;", at.text, task->node);
    } else if (gives_codes(w->graph, r)) {
        at = address(w, r, task->swept, -1);
        LINE(w, "            score_code(&rare%d, %s, %s, v%d);", t, at.text, WORD(w, DTYPE, r),
             task->node);
    } else {
        LINE(w, "            score(t%d, rare%d, widen(got%d, %s), v%d, limits(%s, %s, %s),", t, t,
             t, WORD(w, DTYPE, r), task->node, WORD(w, ROUNDOFF, r), WORD(w, SMALLEST, r),
             WORD(w, LARGEST, r));
        LINE(w, "                  [&] { return %s && *(%s); });", WORD(w, DATA, excuses), at.text);
    }
}

static void write_store(writer *w, int place, ug_dims dims, int node)
{
    LINE(w, "            put_kept(%s, v%d);", kept_at(w, place, address(w, place, dims, -1)).text,
         node);
}

static void write_task(writer *w, const ug_instruction *step, int t)
{
    const ug_gpu_task *task = &w->program->tasks[w->pass->first_task + t];
    const ug_node_info *nodes = w->graph->nodes, *info = &nodes[task->node];
    int first = ug_instruction_operand(w->graph, step, 0);
    guard(w, UG_BIT(t));
    if (step->action == UG_EMIT) {
        write_result(w, task, t);
    } else if (step->action == UG_KEEP) {
        write_store(w, UG_PLACE_NODES + task->node, info->dims, first);
    } else if (info->primitive == UG_SCATTER) {
        int index = ug_instruction_operand(w->graph, step, 1);
        write_store(w, UG_PLACE_PARTS + t, task->swept, first);
        write_store(w, UG_PLACE_INDICES + t, nodes[index].dims, index);
    } else if (info->primitive == UG_SUM) {
        LINE(w, "            add_term(a.sweep, t%d, v%d);", t, first);
    } else {
        LINE(w, "            raise_peak(t%d, v%d);", t, first);
    }
}

/* An operand is marked as it is used, and stays so for whatever uses it later. So the marks of the
 * stage's other passes are made here too, as they would be on the processor. */
static void write_marks(writer *w, const ug_instruction *step)
{
    if (w->mode != UG_OVERFLOWS || !ug_instruction_marks(w->graph, step))
        return;
    for (int i = 0; i < 3; i++) {
        int operand = ug_instruction_operand(w->graph, step, i);
        if (operand < 0 || !w->needs[operand])
            continue;
        guard(w, w->needs[operand]);
        LINE(w, "            if (a.sweep.results & %#xU)", step->serves);
        LINE(w, "                mark_overflow(v%d, %s);", operand, WORD(w, RANGE, operand));
    }
}

/* Splits `rest` into the positions along those dimensions. */
static void write_positions(writer *w, ug_dims dims, const char *indent)
{
    while (dims) {
        int dim = 31 - __builtin_clz(dims);
        dims &= ~UG_BIT(dim);
        if (!dims) {
            LINE(w, "%sconst uint32_t i%d = rest;", indent, dim);
            return;
        }
        piece extent = word(w, UG_WORD_EXTENT, -1, dim);
        LINE(w, "%sconst uint32_t i%d = take(rest, %s, %s);", indent, dim, extent.text,
             ALONG(w, MAGIC, dim));
    }
}

/* This thread's element among all the stage's, row-major: its noise depends on that. */
static void write_position(writer *w)
{
    LINE(w, "        uint32_t position = 0;");
    UG_EACH_BIT (dim, w->pass->dims) {
        piece size = word(w, UG_WORD_SIZE, -1, dim);
        LINE(w, "        position = position * (uint32_t)%s + i%d + %s;", size.text, dim,
             ALONG(w, ORIGIN, dim));
    }
}

static bool holds_value(const writer *w, const ug_instruction *step)
{
    return (step->action == UG_LOAD || step->action == UG_COMPUTE) && w->needs[step->node];
}

static void write_loop(writer *w)
{
    const ug_stage *stage = &w->plan->stages[w->pass->stage];
    const ug_instruction *code = w->plan->instructions, *end = code + stage->first + stage->count;
    const ug_gpu_task *tasks = w->program->tasks + w->pass->first_task;
    for (const ug_instruction *step = code + stage->first; step < end; step++) {
        if (!holds_value(w, step))
            continue;
        LINE(w, "        pair v%d;", step->node);
        if (w->graph->nodes[step->node].primitive == UG_INPUT)
            LINE(w, "        %s bits%d;", fetched_type(w, step->node), step->node);
    }
    for (int t = 0; t < w->pass->n_tasks && w->mode == UG_BUDGETS; t++) {
        int r = tasks[t].result;
        if (r >= 0 && !gives_codes(w->graph, r))
            LINE(w, "        raw got%d = a.sweep.tasks & %#xU ? fetch(%s, %s) : 0;", t, UG_BIT(t),
                 address(w, r, tasks[t].swept, -1).text, WORD(w, DTYPE, r));
    }
    for (const ug_instruction *step = code + stage->first; step < end; step++)
        if (holds_value(w, step) && step->action == UG_LOAD)
            write_fetch(w, step->node);
    int t = 0;
    for (const ug_instruction *step = code + stage->first; step < end; step++) {
        write_marks(w, step);
        if (holds_value(w, step) && step->action == UG_LOAD)
            write_load(w, step->node);
        else if (holds_value(w, step))
            write_compute(w, step);
        else if (t < w->pass->n_tasks && code + tasks[t].instruction == step)
            write_task(w, step, t++);
    }
    guard(w, 0);
}

/* What a thread gathers over its loop: how that starts, and how it is handed on. */
static void write_totals(writer *w, bool before)
{
    for (int t = 0; t < w->pass->n_tasks; t++) {
        const ug_gpu_task *task = &w->program->tasks[w->pass->first_task + t];
        ug_primitive primitive = w->graph->nodes[task->node].primitive;
        bool scores = task->result >= 0, sums = primitive == UG_SUM;
        if (scores ? w->mode != UG_BUDGETS : !sums && primitive != UG_PEAK)
            continue;
        piece parts = word(w, UG_WORD_DATA, UG_PLACE_PARTS + t, -1);
        if (!before)
            LINE(w, "    if (a.sweep.tasks & %#xU)", UG_BIT(t));
        if (before && scores)
            LINE(w, "    tally t%d;\n    ug_scores rare%d = {};", t, t);
        else if (before)
            LINE(w, sums ? "    total t%d = {};" : "    double t%d = -INFINITY;", t);
        else if (scores)
            LINE(w, "        put_scores(%s, t%d, &rare%d);", parts.text, t, t);
        else
            LINE(w, "        put_%s(a.sweep, %s, t%d);", sums ? "sum" : "peak", parts.text, t);
    }
}

static void write_body(writer *w)
{
    const ug_pass *pass = w->pass;
    LINE(w, "    uint32_t rest, term = first_term(a.sweep, %d, rest);",
         ug_pass_parts_fastest(pass));
    write_positions(w, pass->dims & ~pass->inner, "    ");
    write_totals(w, true);
    LINE(w, "#pragma unroll 1\n    for (; term < a.sweep.terms; term += a.sweep.parts) {");
    LINE(w, "        rest = term;");
    write_positions(w, pass->inner, "        ");
    if (w->plan->n_shakes)
        write_position(w);
    write_loop(w);
    LINE(w, "    }");
    write_totals(w, false);
}

static bool has_codes(const ug_graph *graph)
{
    bool any = false;
    for (int i = 0; i < graph->n_inputs; i++)
        any |= ug_storage_is_codes(graph->tensors[i].storage);
    for (int r = 0; r < graph->n_outputs; r++)
        any |= gives_codes(graph, r);
    return any;
}

bool ug_program_write(const ug_plan *plan, ug_gpu_plan *program, ug_mode mode, ug_text *source,
                      ug_error *error)
{
    writer *w = malloc(sizeof *w);
    bool ok = w != NULL, fits = true;
    ug_text_add(source, "#define UG_ERRORS %d\n#include \"oracle/gpu/kernels/sweep.cuh\"\n",
                mode != UG_VALUES);
    if (has_codes(plan->graph))
        ug_text_add(source, "#include \"oracle/gpu/kernels/codes.cuh\"\n");
    if (plan->n_shakes)
        ug_text_add(source, "#include \"oracle/gpu/kernels/shake.cuh\"\n");
    for (int p = 0; ok && fits && p < program->n_passes; p++) {
        ug_pass *pass = &program->passes[p];
        if (plan->stages[pass->stage].dot >= 0)
            continue;
        *w = (writer){
            .plan = plan, .graph = plan->graph, .program = program, .pass = pass, .mode = mode};
        ug_pass_needs(plan, program, pass, w->needs);
        write_body(w);
        ug_text_add(source, "\nKERNEL(pass%d, arguments<%d>)\n{\n%s}\n", p, w->n_words,
                    ug_text_get(&w->text));
        pass->n_words = w->n_words;
        pass->words = malloc((w->n_words + 1) * sizeof *pass->words);
        ok = pass->words && !w->text.failed && !source->failed;
        if (ok)
            memcpy(pass->words, w->words, w->n_words * sizeof *pass->words);
        fits = w->n_words <= UG_PASS_WORDS;
        ug_text_free(&w->text);
    }
    free(w);
    if (!fits)
        return ug_fail(error, UG_CANNOT_RUN, "a stage has too many operands for one kernel");
    return ok || ug_fail_memory(error);
}

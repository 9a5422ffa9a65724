/* Matrix products with their errors, through OpenBLAS, a panel at a time.
 *
 * With A = |a|, B = |b| and errors α and β, a product's error is A·(β + growth × B) + α·(B + β):
 * two more matrix products. Operands are packed from wherever they lie, so an input is never
 * widened whole. Threads share out the panels of the result. */
#include "base/parallel.h"
#include "oracle/cpu/run.h"

#include <cblas.h>
#include <math.h>

enum { PANEL = 256, PANEL_SIZE = PANEL * PANEL + UG_LANES, PANELS = 6 };

typedef struct product {
    const ug_run *run;
    const ug_source *a, *b, *out;
    ug_dims batch, rows, columns, over;
    const int64_t *sizes;
    bool errors;
    double growth, flush_limit; /* see tier.h */
} product;

/* A stretch of a group of dimensions that are taken as one, and its offsets in two tensors. */
typedef struct span {
    int count;
    int64_t first[PANEL], second[PANEL];
} span;

static int64_t panels_along(const product *p, ug_dims dims)
{
    return ((int64_t)ug_dims_elements(dims, p->sizes) + PANEL - 1) / PANEL;
}

static void span_at(span *s, const product *p, ug_dims dims, int64_t index, const ug_source *first,
                    const ug_source *second)
{
    const ug_strides *one = &first->view.strides, *other = &second->view.strides;
    int64_t start = index * PANEL;
    int last = dims ? 31 - __builtin_clz(dims) : 0;
    s->count = (int)UG_MIN(PANEL, (int64_t)ug_dims_elements(dims, p->sizes) - start);
    s->first[0] = s->first[1] = s->second[0] = s->second[1] = 0; /* for the static analyser */
    for (int i = 0, end; i < s->count; i = end) {
        int64_t in_one = ug_strides_offset(one, dims, p->sizes, start + i);
        int64_t in_other = ug_strides_offset(other, dims, p->sizes, start + i);
        end = (int)UG_MIN(s->count, i + p->sizes[last] - (start + i) % p->sizes[last]);
        for (int at = i; at < end; at++) {
            s->first[at] = in_one + (at - i) * one->along[last];
            s->second[at] = in_other + (at - i) * other->along[last];
        }
    }
}

typedef struct panel {
    ug_planes planes;
    enum CBLAS_TRANSPOSE order; /* against (rows, terms) */
    int stride;
} panel;

/* Packs along whichever axis lies closer together in memory. */
static void pack(panel *to, const product *p, const ug_source *source, int64_t base,
                 ug_offsets rows, ug_offsets terms)
{
    bool by_rows =
        rows.count < 2 || (terms.count > 1 && terms.at[1] - terms.at[0] <= rows.at[1] - rows.at[0]);
    to->order = by_rows ? CblasNoTrans : CblasTrans;
    to->stride = by_rows ? terms.count : rows.count;
    p->run->steps->pack(to->planes, source, base, by_rows ? rows : terms, by_rows ? terms : rows);
}

/* out += a · bᵀ, where out is (m, n). */
static void add_product(double *out, const panel *a, const double *a_plane, const panel *b,
                        const double *b_plane, int m, int n, int k, bool first)
{
    cblas_dgemm(CblasRowMajor, a->order, b->order == CblasTrans ? CblasNoTrans : CblasTrans, m, n,
                k, 1, a_plane, a->stride, b_plane, b->stride, first ? 0 : 1, out, n);
}

UG_VECTORISED static void add_errors(double *out, panel *a, panel *b, int m, int n, int k,
                                     double growth, double flush_limit, bool first)
{
    for (int i = 0; i < m * k; i++) {
        double size = a->planes.value[i] = fabs(a->planes.value[i]);
        a->planes.error[i] = ug_flushed_error(size, a->planes.error[i], flush_limit);
    }
    for (int i = 0; i < n * k; i++) {
        double size = fabs(b->planes.value[i]);
        double error = ug_flushed_error(size, b->planes.error[i], flush_limit);
        b->planes.value[i] = error + growth * size;
        b->planes.error[i] = size + error;
    }
    add_product(out, a, a->planes.value, b, b->planes.value, m, n, k, first);
    add_product(out, a, a->planes.error, b, b->planes.error, m, n, k, false);
}

/* One panel of the result, for one member of the batch. */
static void multiply_panel(void *context, int64_t index, int thread)
{
    const product *p = context;
    double *memory =
        (double *)p->run->oracle->scratch.data + (ptrdiff_t)thread * PANELS * PANEL_SIZE;
    panel a = {.planes = {memory, memory + PANEL_SIZE}};
    panel b = {.planes = {memory + 2 * PANEL_SIZE, memory + 3 * PANEL_SIZE}};
    ug_planes sums = {memory + 4 * PANEL_SIZE, memory + 5 * PANEL_SIZE};
    int64_t down = panels_along(p, p->rows), across = panels_along(p, p->columns);
    int64_t member = index / (down * across);
    int64_t in_a = ug_strides_offset(&p->a->view.strides, p->batch, p->sizes, member);
    int64_t in_b = ug_strides_offset(&p->b->view.strides, p->batch, p->sizes, member);
    span m, n, k;
    span_at(&m, p, p->rows, index / across % down, p->a, p->out);
    span_at(&n, p, p->columns, index % across, p->b, p->out);
    for (int64_t at = 0, end = panels_along(p, p->over); at < end; at++) {
        span_at(&k, p, p->over, at, p->a, p->b);
        pack(&a, p, p->a, in_a, (ug_offsets){m.first, m.count}, (ug_offsets){k.first, k.count});
        pack(&b, p, p->b, in_b, (ug_offsets){n.first, n.count}, (ug_offsets){k.second, k.count});
        add_product(sums.value, &a, a.planes.value, &b, b.planes.value, m.count, n.count, k.count,
                    at == 0);
        if (p->errors)
            add_errors(sums.error, &a, &b, m.count, n.count, k.count, p->growth, p->flush_limit,
                       at == 0);
    }
    ug_planes out = ug_slot_planes(p->out);
    int64_t in_out = ug_strides_offset(&p->out->view.strides, p->batch, p->sizes, member);
    for (int i = 0; i < m.count; i++) {
        for (int j = 0; j < n.count; j++) {
            int64_t to = in_out + m.second[i] + n.second[j];
            out.value[to] = sums.value[i * n.count + j];
            out.error[to] = p->errors ? sums.error[i * n.count + j] : 0;
        }
    }
}

static bool multiply(product *p)
{
    const double least_for_a_thread = 1 << 22; /* multiplications */
    ug_oracle *oracle = p->run->oracle;
    double work = ug_dims_elements(p->batch | p->rows | p->columns | p->over, p->sizes);
    int threads =
        (int)fmax(1, fmin(UG_MIN(oracle->threads, UG_MAX_THREADS), work / least_for_a_thread));
    if (!ug_buffer_reserve(&oracle->scratch, sizeof(double) * PANELS * PANEL_SIZE * threads))
        return false;
    if (openblas_get_num_threads() != 1) /* its own would change the bits */
        openblas_set_num_threads(1);
    int64_t members = (int64_t)ug_dims_elements(p->batch, p->sizes);
    ug_parallel(threads, members * panels_along(p, p->rows) * panels_along(p, p->columns),
                multiply_panel, p);
    return true;
}

bool ug_run_product(const ug_run *run, int node)
{
    const ug_node_info *nodes = run->graph->nodes, *info = &nodes[node];
    const ug_problem *problem = run->problem;
    ug_mode mode = run->request->mode;
    for (int i = 0; i < 2 && mode == UG_OVERFLOWS; i++) {
        const ug_source *operand = ug_run_source(run, info->operands[i]);
        ug_mark_overflows(run, info->operands[i], ug_slot_planes(operand), operand->elements);
    }
    ug_dims a = nodes[info->operands[0]].dims, b = nodes[info->operands[1]].dims;
    double terms =
        ug_dims_elements(info->over, problem->sizes) * ug_multiplicity(run->problem, info->over);
    product p = {
        .run = run,
        .a = ug_run_source(run, info->operands[0]),
        .b = ug_run_source(run, info->operands[1]),
        .out = ug_run_source(run, node),
        .batch = a & b & ~info->over,
        .rows = a & ~b,
        .columns = b & ~a,
        .over = info->over,
        .sizes = problem->sizes,
        .errors = mode == UG_BUDGETS || mode == UG_OVERFLOWS,
        .growth = ug_tier_dot_growth(run->request->tier, problem->dtype, run->graph, info, terms),
        .flush_limit = run->flush_limit};
    if (!multiply(&p))
        return false;
    ug_run_repeat_terms(run, p.out, 2, info->over);
    ug_operand sums = {ug_slot_planes(p.out), -1};
    ug_rounding rounding = ug_run_rounding(run, info);
    run->steps->compute[UG_CAST](
        &(ug_step){p.out->elements, sums.at, {&sums, &sums, &sums}, &rounding});
    return true;
}

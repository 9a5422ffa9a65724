/* Checks of back ends. */
#include "tests/support/backends.h"

/* A tensor in the host's memory, and its copy in the back end's. */
typedef struct twins {
    ug_tensor here, there;
    size_t bytes;
} twins;

/* Laid out by rows, by columns or with gaps; with no `random`, by rows. */
static twins make_twins(ug_backend *backend, ug_tensor tensor, ug_dtype dtype, ug_random *random)
{
    int64_t style = random ? ug_random_below(random, 4) : 0, stride = style == 3 ? 2 : 1;
    for (int i = 0; i < tensor.rank; i++) {
        int axis = style == 1 ? i : tensor.rank - 1 - i;
        tensor.strides[axis] = stride;
        stride *= tensor.shape[axis] + (style == 2);
    }
    tensor.dtype = dtype;
    twins t = {tensor, tensor, ug_tensor_span(&tensor) * ug_dtypes[dtype].bytes};
    t.here.data = calloc(t.bytes, 1);
    t.there.data = backend->allocate(backend, t.bytes);
    require(t.here.data && t.there.data, "out of memory");
    return t;
}

static void free_twins(ug_backend *backend, twins t)
{
    free(t.here.data);
    backend->release(backend, t.there.data);
}

/* The result, stored in `dtype` and then widened; row-major. */
static double *computed(const computation *what, ug_arithmetic arithmetic, ug_dtype dtype)
{
    ug_backend *backend = what->backend;
    ug_problem problem = *what->problem;
    const ug_graph *graph = problem.plan->graph;
    twins inputs[UG_FEW_TENSORS] = {0};
    ug_tensor given[UG_FEW_TENSORS] = {0}, to[UG_FEW_TENSORS];
    ug_error error;
    bool ok = true;
    for (int t = 0; t < ug_graph_ports(graph); t++) {
        const ug_tensor *tensor = &problem.tensors[t];
        if (!tensor->data || graph->tensors[t].node < 0)
            continue;
        inputs[t] = make_twins(backend, *tensor, tensor->dtype, what->random);
        ug_tensor_copy(&inputs[t].here, tensor);
        given[t] = inputs[t].there;
        ok = ok &&
             backend->put(backend, given[t].data, inputs[t].here.data, inputs[t].bytes, &error);
    }
    problem.tensors = given;
    ug_tensor rows = ug_port_tensor(&graph->results[what->result], problem.sizes, dtype);
    twins out = make_twins(backend, rows, dtype, what->random);
    to[what->result] = out.there;
    require(ok &&
                backend->compute(backend, &problem, arithmetic, UG_BIT(what->result), to, &error) &&
                backend->get(backend, out.here.data, out.there.data, out.bytes, &error),
            "%s", error.message);

    twins ordered = make_twins(backend, rows, dtype, NULL);
    double *wide = malloc(ug_tensor_elements(&rows) * sizeof *wide);
    ug_tensor_copy(&ordered.here, &out.here);
    ug_dtype_load(wide, ordered.here.data, dtype, ug_tensor_elements(&rows));
    free_twins(backend, ordered);
    free_twins(backend, out);
    for (int t = 0; t < ug_graph_ports(graph); t++)
        free_twins(backend, inputs[t]);
    return wide;
}

static const ug_port *port_of(const computation *what)
{
    return &what->problem->plan->graph->results[what->result];
}

void check_exact(const computation *what)
{
    answer exact = evaluate(what->oracle, what->problem, UG_BUDGETS, UG_FUSED, what->result);
    double *got = computed(what, UG_AS_EXACT, UG_FP64);
    for (int64_t i = 0; i < exact.count; i++) /* 2^-20 of a float32's error is 2^9 of float64's */
        require(close_to(got[i], exact.values[i], 0x1p-20 * exact.errors[i] + 1e-200),
                "%s has %.17g for %.17g in %s", port_of(what)->name, got[i], exact.values[i],
                case_text(what->c));
    free(got);
    free(exact.values);
}

void check_rounded(const computation *what, ug_arithmetic arithmetic, bool twice)
{
    const ug_port *port = port_of(what);
    ug_dtype dtype = ug_port_tensor(port, what->c->sizes, what->c->dtype).dtype;
    ug_tier tier = arithmetic == UG_AS_FUSED ? UG_FUSED : UG_EAGER;
    ug_random same = *what->random;
    double *got = computed(what, arithmetic, dtype);
    if (twice) {
        *what->random = same;
        double *again = computed(what, arithmetic, dtype);
        assert_memory_equal(got, again,
                            (size_t)ug_dims_elements(port->dims, what->c->sizes) * sizeof *got);
        free(again);
    }
    ug_verdict verdict = judge_rounded(what->oracle, what->problem, what->result, tier, dtype, got);
    require(verdict.tier <= tier, "%s in arithmetic %d scores %g in %s", port->name, arithmetic,
            verdict.scores[tier], case_text(what->c));
    free(got);
}

/* The root mean square of what one arithmetic differs by from another, over that of its values. */
static double distance(const computation *what, ug_arithmetic first, ug_arithmetic second)
{
    double *a = computed(what, first, UG_FP64), *b = computed(what, second, UG_FP64);
    double differences = 0, squares = 0;
    int64_t count = (int64_t)ug_dims_elements(port_of(what)->dims, what->problem->sizes);
    for (int64_t i = 0; i < count; i++) {
        differences += (a[i] - b[i]) * (a[i] - b[i]);
        squares += a[i] * a[i];
    }
    free(a);
    free(b);
    return sqrt(differences / squares);
}

void check_arithmetics(ug_backend *backend, const char *op, const int64_t *sizes)
{
    const ug_plan *plan = ug_op_plan(op_named(op), NULL, &(ug_error){0});
    UG_EACH_BIT (dtype, UG_CASE_DTYPES) {
        ug_tensor tensors[UG_FEW_TENSORS];
        fill_tensors(tensors, plan->graph, sizes, dtype, &(ug_random){0, 0});
        ug_problem problem = {plan, sizes, dtype, tensors, .repeats = 1};
        computation what = {.backend = backend, .problem = &problem};
        double eager = distance(&what, UG_AS_EAGER, UG_AS_EXACT) / ug_dtypes[dtype].roundoff;
        double fused = distance(&what, UG_AS_FUSED, UG_AS_EXACT) / UG_ROUNDOFF32;
        require(eager > 0.5 && eager < 8 && fused > 0.5 && fused < 8, "%g and %g", eager, fused);
        assert_true(distance(&what, UG_AS_EAGER, UG_AS_EAGER) == 0);
        if (dtype == UG_FP32)
            assert_true(distance(&what, UG_AS_EAGER, UG_AS_REORDERED) > UG_ROUNDOFF32 / 2);
        free_tensors(tensors, plan->graph);
    }
}

/* The plain interpreter. */
#include "tests/support/naive.h"

typedef struct naive {
    const ug_graph *graph;
    const int64_t *sizes;
    double *inputs[UG_FEW_TENSORS], *nodes[UG_MAX_NODES];
    int64_t at[UG_MAX_DIMS]; /* the position along each dimension; all 0 between sweeps */
} naive;

static bool advance(naive *n, ug_dims dims)
{
    UG_EACH_BIT (dim, dims) {
        if (++n->at[dim] < n->sizes[dim])
            return true;
        n->at[dim] = 0;
    }
    return false;
}

static double *element(const naive *n, int node)
{
    int64_t offset = 0;
    UG_EACH_BIT (dim, n->graph->nodes[node].dims)
        offset = offset * n->sizes[dim] + n->at[dim];
    return n->nodes[node] + offset;
}

/* Null outside the dimension. */
static double *element_along(naive *n, int node, ug_dims over, double position)
{
    int dim = __builtin_ctz(over);
    if (position < 0 || position >= (double)n->sizes[dim])
        return NULL;
    int64_t before = n->at[dim];
    n->at[dim] = (int64_t)position;
    double *found = element(n, node);
    n->at[dim] = before;
    return found;
}

static int64_t port_offset(const naive *n, const ug_port *port)
{
    int64_t offset = 0;
    for (int axis = 0; axis < port->rank; axis++)
        offset = offset * n->sizes[port->axes[axis]] + n->at[port->axes[axis]];
    return offset;
}

static double term(naive *n, const ug_node_info *node, double a, double b, double c)
{
    switch (node->primitive) {
    case UG_INPUT:
        return n->inputs[(int)node->number][port_offset(n, &n->graph->tensors[(int)node->number])];
    case UG_CONSTANT:
        return node->number;
    case UG_INDEX:
        return (double)n->at[__builtin_ctz(node->over)];
    case UG_SIZE:
        return (double)n->sizes[__builtin_ctz(node->over)];
    case UG_ADD:
        return a + b;
    case UG_MUL:
    case UG_DOT:
        return a * b;
    case UG_NEG:
        return -a;
    case UG_EXP:
        return exp(a);
    case UG_LOG:
        return log(a);
    case UG_EXPM1:
        return expm1(a);
    case UG_LOG1P:
        return log1p(a);
    case UG_SIN:
        return sin(a);
    case UG_COS:
        return cos(a);
    case UG_SIGMOID:
        return 1 / (1 + exp(-a));
    case UG_TANH:
        return tanh(a);
    case UG_ERF:
        return erf(a);
    case UG_SQRT:
        return sqrt(a);
    case UG_RSQRT:
        return 1 / sqrt(a);
    case UG_RECIP:
        return 1 / a;
    case UG_LESS:
        return a < b;
    case UG_EQUAL:
        return a == b;
    case UG_SELECT:
        return a != 0 ? b : c;
    case UG_ROUND:
    case UG_FLOOR: {
        double step = a == 0 ? c : fmax(ldexp(b, ilogb(a)), c);
        return step * (node->primitive == UG_ROUND ? rint(a / step) : floor(a / step));
    }
    case UG_GATHER: {
        const double *found = element_along(n, node->operands[0], node->over, b);
        return found ? *found : 0;
    }
    default:
        return a;
    }
}

static void make_node(naive *n, int index)
{
    const ug_node_info *nodes = n->graph->nodes, *node = &nodes[index];
    const ug_primitive_info *primitive = &ug_primitives[node->primitive];
    for (int64_t i = (int64_t)ug_dims_elements(node->dims, n->sizes); i--;)
        n->nodes[index][i] = node->primitive == UG_PEAK ? -INFINITY : 0;
    ug_dims sweep = primitive->form == UG_REDUCTION
                        ? nodes[node->operands[0]].dims | nodes[node->operands[1]].dims
                        : node->dims;
    do {
        double in[3] = {0};
        for (int i = 0; i < primitive->operands; i++)
            in[i] = *element(n, node->operands[i]);
        double value = term(n, node, in[0], in[1], in[2]);
        double *to = node->primitive == UG_SCATTER ? element_along(n, index, node->over, in[1])
                                                   : element(n, index);
        if (to)
            *to = node->primitive == UG_PEAK ? fmax(*to, value) : *to + value;
    } while (advance(n, sweep));
}

/* Runs the graph and gives Σ output × upstream gradient. */
static double objective(naive *n, double *magnitude)
{
    const ug_graph *graph = n->graph;
    for (int i = 0; i < graph->n_forward; i++)
        make_node(n, i);
    double sum = *magnitude = 0;
    for (int r = 0; r < graph->n_outputs; r++) {
        const ug_port *port = &graph->results[r];
        do {
            double upstream = n->inputs[graph->n_inputs + r][port_offset(n, port)];
            sum += *element(n, port->node) * upstream;
            *magnitude += fabs(*element(n, port->node) * upstream);
        } while (advance(n, port->dims));
    }
    return sum;
}

static void check_output(naive *n, answer got, const ug_port *port, const char *what)
{
    do {
        double expected = *element(n, port->node), value = got.values[port_offset(n, port)];
        require(close_to(value, expected, 1e-10 * (1 + fabs(expected))),
                "%s: %s has %.17g for %.17g", what, port->name, value, expected);
    } while (advance(n, port->dims));
}

static void check_gradient(naive *n, const ug_tensor *tensor, int input, const double *gradient,
                           ug_random *random, const char *what)
{
    const double step = 1e-7;
    double derived = 0, size = 0, ends[2], magnitude;
    int64_t count = ug_tensor_elements(tensor);
    uint64_t key = ug_random_next(random);
    for (int end = 0; end < 2; end++) {
        for (int64_t i = 0; i < count; i++) {
            double direction = ug_random_at(key, (uint32_t)i) * 0x1p-31 - 1;
            n->inputs[input][i] += (end ? step : -step) * direction;
            derived += end && gradient ? gradient[i] * direction : 0;
            size += end && gradient ? fabs(gradient[i] * direction) : 0;
        }
        ends[end] = objective(n, &magnitude);
        ug_dtype_load(n->inputs[input], tensor->data, tensor->dtype, count);
    }
    double measured = (ends[1] - ends[0]) / (2 * step);
    require(close_to(derived, measured, 1e-6 * (1 + size) + 1e-7 * magnitude),
            "%s: the slope along %s is %.12g, and by finite differences %.12g", what,
            n->graph->tensors[input].name, derived, measured);
}

void check_against_naive(ug_oracle *oracle, const ug_problem *problem, ug_random *random,
                         const char *what)
{
    static naive n;
    const ug_graph *graph = problem->plan->graph;
    n = (naive){.graph = graph, .sizes = problem->sizes};
    for (int t = 0; t < ug_graph_ports(graph); t++) {
        const ug_tensor *tensor = &problem->tensors[t];
        n.inputs[t] = calloc((size_t)ug_port_elements(&graph->tensors[t], n.sizes), sizeof(double));
        if (graph->tensors[t].node >= 0 &&
            (t < graph->n_inputs || UG_ANY_IN(graph->differentiable)))
            ug_dtype_load(n.inputs[t], tensor->data, tensor->dtype, ug_tensor_elements(tensor));
    }
    for (int i = 0; i < graph->n_forward; i++)
        n.nodes[i] =
            calloc((size_t)ug_dims_elements(graph->nodes[i].dims, n.sizes), sizeof(double));

    double magnitude;
    objective(&n, &magnitude);
    for (int r = 0; r < ug_graph_ports(graph); r++) {
        int input = r - graph->n_outputs;
        answer got = {0}; /* a gradient that does not exist must be 0 */
        if (input < 0 || graph->results[r].node >= 0)
            got = evaluate(oracle, problem, UG_BUDGETS, UG_EAGER, r);
        if (input < 0)
            check_output(&n, got, &graph->results[r], what);
        else if (graph->tensors[input].differentiable && graph->tensors[input].node >= 0)
            check_gradient(&n, &problem->tensors[input], input, got.values, random, what);
        free(got.values);
    }

    for (int t = 0; t < ug_graph_ports(graph); t++)
        free(n.inputs[t]);
    for (int i = 0; i < graph->n_forward; i++)
        free(n.nodes[i]);
}

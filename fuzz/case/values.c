/* Makes a case's tensors from the patterns of patterns.h. */
#include "fuzz/case/values.h"

#include "base/narrow.h"
#include "fuzz/case/case_file.h"
#include "fuzz/case/constraint.h"
#include "fuzz/case/patterns.h"

#include <stdlib.h>

enum {
    CHUNK = 512,
    /* Angles have the streams that a tensor of this number would have had; it and later tensors
     * have the next ones. Stored cases depend on it. */
    ANGLES = 14
};

static void store(const ug_maker *m, float *values, int n, int64_t start)
{
    for (int i = 0; i < n && m->exact_in != UG_FP32; i++)
        values[i] = (float)ug_dtype_round(values[i], m->exact_in);
    ug_dtype_store((char *)m->data + start * ug_dtypes[m->dtype].bytes, values, m->dtype, n);
}

static void make_values(const ug_maker *m, float *values, int n, int64_t start)
{
    double signs[CHUNK];
    if (m->guide)
        ug_dtype_load(signs, (const char *)m->guide + start * ug_dtypes[m->guide_dtype].bytes,
                      m->guide_dtype, n);
    else if (m->recipe.pattern == UG_ALIGNED)
        memset(signs, 0, n * sizeof *signs);
    make_chunk(m, values, n, start, signs);
}

/* With `normalise`, a stretch of several chunks is made twice: first for its sum. */
static void make_stretch(const ug_maker *m, int64_t start, int64_t end, bool normalise)
{
    float values[CHUNK] = {0};
    double sum = 0;
    for (int pass = !normalise; pass < 2; pass++) {
        for (int64_t at = start; at < end; at += CHUNK) {
            int n = (int)UG_MIN(CHUNK, end - at);
            if (pass == !normalise || end - start > CHUNK)
                make_values(m, values, n, at);
            for (int i = 0; i < n && normalise; i++) {
                if (pass == 0)
                    sum += values[i];
                else
                    values[i] = (float)(values[i] / sum);
            }
            if (pass == 1)
                store(m, values, n, at);
        }
    }
}

static void make_on_host(const ug_maker *m, const ug_case *c)
{
    if (m->recipe.n_literals == m->count) {
        float values[UG_MAX_LITERALS];
        memcpy(values, ug_case_literals(c) + m->recipe.first_literal, m->count * sizeof *values);
        store(m, values, (int)m->count, 0);
    } else if (m->domain == UG_LABELS) {
        for (int64_t i = 0; i < m->count; i++)
            ug_dtype_narrow((char *)m->data + i * ug_dtypes[m->dtype].bytes,
                            &(double){(double)label_at(m, i)}, m->dtype, 1);
    } else if (m->domain == UG_PROBABILITIES) {
        for (int64_t start = 0; start < m->count; start += m->width)
            make_stretch(m, start, start + m->width, true);
    } else {
        make_stretch(m, 0, m->count, false);
    }
    size_t size = ug_dtypes[m->dtype].bytes, bytes = m->count * size;
    for (size_t done = m->period * size; done < bytes; done *= 2)
        memcpy((char *)m->data + done, m->data, UG_MIN(done, bytes - done));
}

static float least_positive(const ug_port *port, ug_dtype dtype)
{
    float least = port->scale > 0 && port->scale < 1 ? port->scale * 0x1p-10F : 0x1p-10F;
    /* A small example must not take a positive value down to where the dtype rounds it to 0. */
    return ug_dtype_is_fp8(dtype) ? UG_MAX(least, (float)ug_fp8_value(1, dtype))
           : dtype == UG_FP16     ? UG_MAX(least, 0x1p-14F)
                                  : least;
}

static ug_maker maker_of(const ug_values *values, const ug_case *c, const ug_graph *graph,
                         int index)
{
    const ug_port *port = &graph->tensors[index];
    const ug_tensor *tensor = &values->tensors[index];
    double largest = ug_dtypes[ug_dtype_is_fp8(tensor->dtype) ? tensor->dtype : c->dtype].largest;
    ug_maker m = {.recipe = c->recipes[index],
                  .domain = port->domain,
                  .data = tensor->data,
                  .dtype = tensor->dtype,
                  .exact_in = port->storage == UG_LOSS || port->open ? c->dtype : UG_FP32,
                  .count = ug_tensor_elements(tensor),
                  .width = ug_tensor_width(tensor),
                  .angles_key = ug_hash_add(c->seed, ANGLES * UG_STREAMS),
                  .rows_key = ug_hash_add(c->seed, ANGLES * UG_STREAMS + UG_OF_ROWS),
                  .least = least_positive(port, tensor->dtype),
                  .largest = (float)largest,
                  .first = port->constraint == UG_LENGTHS ? 1 : port->first,
                  .classes = ug_port_classes(port, c->sizes),
                  .ignored = (int64_t)port->ignored};
    m.slab = tensor->rank ? m.count / tensor->shape[0] : 1;
    m.period = m.recipe.layout == UG_BROADCAST || !tensor->rank ? 1
               : m.recipe.layout == UG_REPEATED                 ? m.slab
                                                                : m.count;
    for (int stream = 0; stream < UG_STREAMS; stream++)
        m.keys[stream] = ug_hash_add(c->seed, (index + (index >= ANGLES)) * UG_STREAMS + stream);
    for (int i = graph->n_inputs - 1; i >= 0 && port->rank && (graph->outline || !port->constraint);
         i--) {
        const ug_tensor *theirs = &values->tensors[i];
        const ug_port *other = &graph->tensors[i];
        int last = port->axes[port->rank - 1];
        if (other->node < 0)
            continue;
        bool alike = port->open
                         ? ug_tensor_same_shape(theirs, tensor)
                         : other->dims == port->dims && ug_tensor_elements(theirs) == m.count;
        if (m.recipe.pattern == UG_ALIGNED && other->domain != UG_LABELS && alike && i < index &&
            !ug_dtype_is_fp8(theirs->dtype)) {
            m.guide = theirs->data;
            m.guide_dtype = theirs->dtype;
        }
        bool by_row = ug_tensor_elements(theirs) * m.width == m.count &&
                      (port->open || other->dims == (port->dims & ~UG_BIT(last)));
        if (theirs->dtype == UG_INT64 && by_row && ug_port_classes(other, c->sizes) == m.width &&
            (port->open || other->fixed_classes || other->classes == last))
            m.labels = theirs->data;
    }
    return m;
}

/* An accent that would not outlast the domain or the constraint comes after them. */
static bool make_constrained(ug_maker m, const ug_case *c, const ug_port *port,
                             const ug_tensor *tensor, ug_error *error)
{
    const ug_maker asked = m;
    ug_accent accent = m.recipe.accent;
    bool afterwards = accent >= UG_NANS || port->domain == UG_LABELS;
    m.recipe.accent = afterwards ? UG_NO_ACCENT : accent;
    m.data = tensor->data;
    make_on_host(&m, c);
    if (m.recipe.n_literals || !afterwards || !accent || ug_cuts_an_axis(port)) {
        ug_emptying emptying = {m.keys[UG_OF_ACCENTS], accent ? m.recipe.amount : 0};
        return m.recipe.n_literals || ug_constrain(port, c->sizes, tensor, emptying, error);
    }
    if (!ug_constrain(port, c->sizes, tensor, (ug_emptying){0}, error))
        return false;
    double value = accent == UG_NANS         ? NAN
                   : accent == UG_INFINITIES ? INFINITY
                   : accent == UG_IGNORED    ? port->ignored
                                             : 0;
    for (int64_t i = 0; i < m.count; i++)
        if (is_accented(&asked, i % m.period))
            ug_dtype_narrow((char *)m.data + i * ug_dtypes[m.dtype].bytes, &value, m.dtype, 1);
    return true;
}

static bool make(ug_values *values, const ug_case *c, const ug_graph *graph, int index,
                 ug_error *error)
{
    const ug_port *port = &graph->tensors[index];
    ug_maker m = maker_of(values, c, graph, index);
    ug_tensor tensor = values->tensors[index];
    if (!port->constraint && m.recipe.accent < UG_NANS) {
        if (values->gpu)
            ug_make_on_gpu(values->gpu, m);
        else
            make_on_host(&m, c);
        return true;
    }
    if (!values->gpu)
        return make_constrained(m, c, port, &tensor, error);
    /* Sorting is the host's work, and such tensors are small. */
    bool ok = (tensor.data = malloc(ug_tensor_bytes(&tensor))) || ug_fail_memory(error);
    if (ok && (ok = make_constrained(m, c, port, &tensor, error))) {
        ug_gpu_put(values->gpu, m.data, tensor.data, ug_tensor_bytes(&tensor));
        ug_gpu_wait(values->gpu);
    }
    free(tensor.data);
    return ok;
}

static bool make_input(ug_values *values, const ug_case *c, const ug_graph *graph, int index,
                       ug_error *error)
{
    const ug_recipe *recipe = &c->recipes[index];
    const ug_tensor *tensor = &values->tensors[index];
    char message[UG_MESSAGE_SIZE];
    if (recipe->example && values->example)
        return values->example(ug_op_at(c->op)->name, recipe->example, index,
                               ug_dtypes[tensor->dtype].in_torch, tensor->data,
                               message) == UG_DONE ||
               ug_fail(error, UG_CANNOT_RUN, "%s", message);
    return make(values, c, graph, index, error);
}

const void *ug_values_make_upstream(ug_values *values, const ug_case *c, const ug_graph *graph,
                                    int index, const ug_tensor *form)
{
    if (!ug_buffer_reserve(&values->upstream[index], ug_tensor_bytes(form)))
        return NULL;
    values->tensors[index] = *form;
    values->tensors[index].data = values->upstream[index].data;
    bool made = UG_IN(c->filed, index)
                    ? ug_case_file_read_open(c, &graph->tensors[index], &values->tensors[index])
                    : make(values, c, graph, index, UG_UNREAD);
    return made ? values->tensors[index].data : NULL;
}

void ug_values_spoil(const ug_values *values, const ug_case *c, int index, const uint8_t *mask,
                     double padding)
{
    const ug_tensor *tensor = &values->tensors[index];
    const ug_dtype_info *dtype = &ug_dtypes[tensor->dtype];
    double largest = UG_MIN(dtype->largest, ug_dtypes[UG_FP32].largest);
    const double kinds[] = {NAN, NAN, NAN, NAN, INFINITY, -INFINITY, largest, -largest};
    uint64_t key = ug_hash_add(c->seed, ANGLES * UG_STREAMS + UG_OF_ACCENTS);
    for (int64_t i = 0; i < ug_tensor_elements(tensor); i++)
        if (mask[i])
            ug_dtype_narrow((char *)tensor->data + i * dtype->bytes,
                            padding ? &padding
                                    : &kinds[ug_random_at(key, (uint32_t)i) % UG_COUNT(kinds)],
                            tensor->dtype, 1);
}

/* Null for want of memory. */
static char *reserve(ug_values *values, size_t bytes)
{
    if (!values->gpu)
        return ug_buffer_reserve(&values->memory, bytes) ? values->memory.data : NULL;
    ug_gpu_release(values->gpu, values->on_gpu);
    return values->on_gpu = ug_gpu_allocate(values->gpu, bytes);
}

static bool make_all(ug_values *values, const ug_case *c, const ug_graph *graph, ug_error *error)
{
    ug_set given = ug_case_tensors(c, graph);
    for (int i = graph->n_inputs; graph->outline && i < ug_graph_ports(graph); i++) {
        ug_set_put(&given, i, false);
        values->tensors[i].data = NULL;
    }
    ug_set made = ug_set_minus(given, c->filed);
    size_t bytes = 0, offsets[ug_graph_ports(graph)];
    UG_EACH_IN (i, given) {
        values->tensors[i] = ug_case_tensor(c, &graph->tensors[i]);
        offsets[i] = bytes;
        bytes += UG_ROUND_UP(ug_tensor_bytes(&values->tensors[i]), 64);
    }
    char *memory = reserve(values, bytes);
    if (!memory)
        return ug_fail_memory(error);
    UG_EACH_IN (i, given)
        values->tensors[i].data = memory + offsets[i];
    if (UG_ANY_IN(c->filed) && !ug_case_file_read(c, values->tensors, error))
        return false;
    for (int labels = 1; labels >= 0; labels--)
        UG_EACH_IN (i, made)
            if ((graph->tensors[i].domain == UG_LABELS) == labels &&
                !make_input(values, c, graph, i, error))
                return false;
    return true;
}

bool ug_values_make(ug_values *values, const ug_case *c, const ug_graph *graph, ug_error *error)
{
    if (!values->gpu)
        return make_all(values, c, graph, error);
    ug_gpu_begin(values->gpu);
    bool made = make_all(values, c, graph, error);
    return ug_gpu_end(values->gpu, error) && made;
}

void ug_values_free(ug_values *values)
{
    ug_buffer_free(&values->memory);
    for (int i = 0; i < UG_MAX_TENSORS; i++)
        ug_buffer_free(&values->upstream[i]);
    if (values->gpu)
        ug_gpu_release(values->gpu, values->on_gpu);
    values->on_gpu = NULL;
}

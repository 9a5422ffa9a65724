/* The host's side of a kernel: memory, compiling, launches and errors. All work goes to one queue,
 * in order. After a failure launches do nothing, until last_status() has reported it. */
#ifndef ULPGATE_XPU_RUNTIME_H
#define ULPGATE_XPU_RUNTIME_H

#include "base/embed.h"
#include "devices.h"
#include "view.h"

/* Makes the queue, and gives `functions` what it needs to allocate, copy and wait. */
ug_status runtime_open(const ug_host *host, const device *chosen, ug_device *functions);

/* How the allocations and launches since the last check went. Does not wait for the device. */
ug_status last_status(const ug_call *call);

/* ---- Memory ---- */

/* Null on failure, which last_status() then reports. */
cl_mem buffer_allocate(size_t bytes);
/* Takes effect after the work that has been launched. Null is allowed. */
void buffer_free(void *memory);

static inline view allocate_floats(int64_t rows, int64_t columns)
{
    return view_of_floats(buffer_allocate((size_t)(rows * columns) * sizeof(float)), rows, columns);
}

/* ---- Programs ---- */

enum { MOST_KERNELS = 8 };

/* One .cl file, compiled after shared.h and device.cl when one of its kernels is first launched. */
typedef struct program {
    const char *file, *source;
    cl_program built;
    int n_kernels;
    const char *names[MOST_KERNELS];
    cl_kernel kernels[MOST_KERNELS];
} program;

#define PROGRAM(name, path)        \
    UG_EMBED(name##_source, path); \
    static program name = {.file = (path), .source = name##_source}

/* ---- Launches ---- */

/* A kernel's first parameter is GRID, which launch() supplies; the arguments are for the rest. */
typedef struct argument {
    enum { END, TENSOR, BUFFER, VALUE } kind;
    view view;
    const void *value;
    size_t size;
} argument;

/* For a parameter TENSOR(name). */
static inline argument tensor(view v)
{
    return (argument){.kind = TENSOR, .view = v};
}

static inline argument named(const ug_call *call, const char *name)
{
    return tensor(view_named(call, name));
}

/* For a pointer, a float, a long and a structure. */
#define POINTER(buffer) ((argument){.kind = BUFFER, .view.memory = (buffer)})
#define FLOAT(x) STRUCTURE((cl_float){(cl_float)(x)})
#define LONG(x) STRUCTURE((cl_long){(x)})
#define STRUCTURE(x) ((argument){.kind = VALUE, .value = &(x), .size = sizeof(x)})

#define ARGUMENTS(...) ((const argument[]){__VA_ARGS__, {.kind = END}})

/* Runs `groups` work-groups of the kernel with that name, which must be a literal. The list `more`
 * follows `arguments`, and may be null. */
void launch_with(program *p, const char *name, int64_t groups, const argument *arguments,
                 const argument *more);

#define LAUNCH(p, name, groups, ...) launch_with(p, name, groups, ARGUMENTS(__VA_ARGS__), NULL)

static inline int64_t divide_up(int64_t count, int64_t step)
{
    return (count + step - 1) / step;
}

/* Enough for a work-item to take each element. */
static inline int64_t groups_for_elements(view v)
{
    return divide_up(v.at.rows * v.at.columns, GROUP);
}

/* A kernel for every dtype and layout, whose context is null or a buffer. */
#define STRIDED_KERNEL(name, offered, forward_pass, backward_pass)                   \
    {                                                                                \
        .size = sizeof(ug_kernel), .op = (name), .dtypes = UG_OFFERS_ALL,            \
        .flags = UG_KERNEL_STRIDED, .options = (offered), .forward = (forward_pass), \
        .backward = (backward_pass), .release = buffer_free                          \
    }

#endif

/* The queue, and all that goes through it. */
#include "runtime.h"

#include <stdbool.h>
#include <stdlib.h>

UG_EMBED(shared_source, "shared.h");
UG_EMBED(device_source, "device.cl");

static struct {
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    const char *build_options;
    int64_t most_groups; /* in one enqueued range */
    void (*compiling)(int active);
    ug_status status; /* of the first failure since last_status() */
    char message[UG_MESSAGE_SIZE];
} runtime;

/* ---- Errors ---- */

/* A lack of memory declines the case. Any other error is `otherwise`. */
static ug_status status_of(cl_int error, const char *doing, ug_status otherwise, char *message)
{
    if (error == CL_SUCCESS)
        return UG_DONE;
    bool no_room = error == CL_MEM_OBJECT_ALLOCATION_FAILURE || error == CL_OUT_OF_HOST_MEMORY ||
                   error == CL_INVALID_BUFFER_SIZE;
    return ug_say(no_room ? UG_DECLINED : otherwise, message, "%s: %s (%d)", doing,
                  opencl_error_name(error), error);
}

static bool succeeded(cl_int error, const char *doing)
{
    if (runtime.status == UG_DONE)
        runtime.status = status_of(error, doing, UG_FAILED, runtime.message);
    return error == CL_SUCCESS;
}

ug_status last_status(const ug_call *call)
{
    ug_status status = runtime.status;
    runtime.status = UG_DONE;
    return status == UG_DONE ? status : ug_say(status, call->message, "%s", runtime.message);
}

/* ---- Memory ---- */

cl_mem buffer_allocate(size_t bytes)
{
    cl_int error;
    cl_mem memory = cl.CreateBuffer(runtime.context, CL_MEM_READ_WRITE, bytes, NULL, &error);
    return succeeded(error, "allocating a buffer") ? memory : NULL;
}

void buffer_free(void *memory)
{
    if (memory)
        cl.ReleaseMemObject(memory);
}

static void *allocate(size_t bytes)
{
    return cl.CreateBuffer(runtime.context, CL_MEM_READ_WRITE, bytes ? bytes : 1, NULL, NULL);
}

/* A kernel's fault shows in whichever call waits next, and OpenCL promises nothing after it. */
static ug_status upload(void *handle, size_t offset, const void *from, size_t bytes, char *message)
{
    cl_int error =
        cl.EnqueueWriteBuffer(runtime.queue, handle, CL_TRUE, offset, bytes, from, 0, NULL, NULL);
    return status_of(error, "writing a buffer", UG_DEVICE_LOST, message);
}

static ug_status download(void *to, void *handle, size_t offset, size_t bytes, char *message)
{
    cl_int error =
        cl.EnqueueReadBuffer(runtime.queue, handle, CL_TRUE, offset, bytes, to, 0, NULL, NULL);
    return status_of(error, "reading a buffer", UG_DEVICE_LOST, message);
}

static ug_status synchronize(char *message)
{
    return status_of(cl.Finish(runtime.queue), "waiting for kernels", UG_DEVICE_LOST, message);
}

/* ---- Compiling ---- */

static void report_build_log(const program *p, cl_program failed)
{
    size_t size = 0;
    cl.GetProgramBuildInfo(failed, runtime.device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (!log)
        return;
    cl.GetProgramBuildInfo(failed, runtime.device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    if (*log)
        ug_say(runtime.status, runtime.message, "%s does not compile: %s", p->file, log);
    free(log);
}

static bool build(program *p)
{
    const char *sources[] = {shared_source, "#line 1 \"device.cl\"\n", device_source,
                             "#line 1 \"program.cl\"\n", p->source};
    cl_int error;
    cl_program made = cl.CreateProgramWithSource(runtime.context, sizeof sources / sizeof *sources,
                                                 sources, NULL, &error);
    if (!succeeded(error, p->file))
        return false;
    error = cl.BuildProgram(made, 1, &runtime.device, runtime.build_options, NULL, NULL);
    if (succeeded(error, p->file)) {
        p->built = made;
    } else {
        report_build_log(p, made);
        cl.ReleaseProgram(made);
    }
    return p->built != NULL;
}

static cl_kernel create_kernel(program *p, const char *name)
{
    if (p->n_kernels == MOST_KERNELS) {
        runtime.status = ug_say(UG_FAILED, runtime.message, "%s has more than %d kernels", p->file,
                                MOST_KERNELS);
        return NULL;
    }
    if (!p->built && !build(p))
        return NULL;
    cl_int error;
    cl_kernel kernel = cl.CreateKernel(p->built, name, &error);
    if (!succeeded(error, name))
        return NULL;
    p->names[p->n_kernels] = name;
    return p->kernels[p->n_kernels++] = kernel;
}

/* ---- Launches ---- */

static cl_int set_arguments(cl_kernel kernel, cl_uint *index, const argument *list)
{
    cl_int error = CL_SUCCESS;
    for (const argument *a = list; a && a->kind != END && error == CL_SUCCESS; a++) {
        if (a->kind == VALUE)
            error = cl.SetKernelArg(kernel, (*index)++, a->size, a->value);
        else
            error = cl.SetKernelArg(kernel, (*index)++, sizeof(cl_mem), &a->view.memory);
        if (a->kind == TENSOR && error == CL_SUCCESS)
            error = cl.SetKernelArg(kernel, (*index)++, sizeof a->view.at, &a->view.at);
    }
    return error;
}

static cl_int enqueue(cl_kernel kernel, int64_t groups, const argument *arguments,
                      const argument *more)
{
    cl_uint index = 1;
    cl_int error = set_arguments(kernel, &index, arguments);
    if (error == CL_SUCCESS)
        error = set_arguments(kernel, &index, more);
    for (cl_long first = 0; first < groups && error == CL_SUCCESS; first += runtime.most_groups) {
        int64_t count = groups - first < runtime.most_groups ? groups - first : runtime.most_groups;
        size_t local = GROUP, global = (size_t)count * GROUP;
        error = cl.SetKernelArg(kernel, 0, sizeof first, &first);
        if (error == CL_SUCCESS)
            error = cl.EnqueueNDRangeKernel(runtime.queue, kernel, 1, NULL, &global, &local, 0,
                                            NULL, NULL);
    }
    return error;
}

void launch_with(program *p, const char *name, int64_t groups, const argument *arguments,
                 const argument *more)
{
    if (runtime.status != UG_DONE)
        return;
    for (int i = 0; i < p->n_kernels; i++) {
        if (strcmp(p->names[i], name) == 0) {
            succeeded(enqueue(p->kernels[i], groups, arguments, more), name);
            return;
        }
    }
    /* A driver may put off making machine code until the kernel first runs, as PoCL does. */
    if (runtime.compiling)
        runtime.compiling(1);
    cl_kernel kernel = create_kernel(p, name);
    if (kernel && succeeded(enqueue(kernel, groups, arguments, more), name))
        runtime.status = synchronize(runtime.message);
    if (runtime.compiling)
        runtime.compiling(0);
}

/* ---- Opening ---- */

/* Division may be off by 2.5 ulp unless asked otherwise, which only some devices allow. */
static const char *build_options_for(cl_device_id id)
{
    cl_device_fp_config floats = 0;
    cl.GetDeviceInfo(id, CL_DEVICE_SINGLE_FP_CONFIG, sizeof floats, &floats, NULL);
    return floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
               ? "-cl-std=CL1.2 -cl-fp32-correctly-rounded-divide-sqrt"
               : "-cl-std=CL1.2";
}

ug_status runtime_open(const ug_host *host, const device *chosen, ug_device *functions)
{
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)chosen->platform_id, 0};
    cl_int error;
    runtime.context = cl.CreateContext(properties, 1, &chosen->id, NULL, NULL, &error);
    if (error == CL_SUCCESS)
        runtime.queue = cl.CreateCommandQueue(runtime.context, chosen->id, 0, &error);
    if (error != CL_SUCCESS)
        return ug_say(UG_FAILED, host->message, "cannot use xpu:%d (%s): %s (%d)", chosen->index,
                      chosen->name, opencl_error_name(error), error);

    runtime.device = chosen->id;
    runtime.build_options = build_options_for(chosen->id);
    runtime.compiling = host->compiling;
    /* PoCL compiles a second version of a kernel for ranges of 65,535 work-items or more. */
    runtime.most_groups = (chosen->kind == CPU ? 65534 : 1 << 30) / GROUP;

    functions->allocate = allocate;
    functions->deallocate = buffer_free;
    functions->upload = upload;
    functions->download = download;
    functions->synchronize = synchronize;
    return UG_DONE;
}

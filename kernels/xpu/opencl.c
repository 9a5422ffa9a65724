/* Loads OpenCL's loader, which in turn loads the installed drivers. */
#include "opencl.h"

#include <dlfcn.h>

opencl cl;

ug_status opencl_load(char *message)
{
    static const struct {
        const char *name;
        void *pointer;
    } functions[] = {
#define ENTRY(name) {"cl" #name, &cl.name},
        OPENCL_FUNCTIONS(ENTRY)
#undef ENTRY
    };
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return ug_say(UG_FAILED, message,
                      "no OpenCL loader (%s); install ocl-icd-libopencl1 and a driver: "
                      "intel-opencl-icd for an Intel GPU, or pocl-opencl-icd for the CPU",
                      dlerror());
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        void *symbol = dlsym(library, functions[i].name);
        if (!symbol)
            return ug_say(UG_FAILED, message,
                          "libOpenCL.so.1 lacks %s; install ocl-icd-libopencl1 in its place",
                          functions[i].name);
        memcpy(functions[i].pointer, &symbol, sizeof symbol);
    }
    return UG_DONE;
}

const char *opencl_error_name(cl_int error)
{
#define NAME(code) \
    case code:     \
        return #code
    switch (error) {
        NAME(CL_DEVICE_NOT_AVAILABLE);
        NAME(CL_COMPILER_NOT_AVAILABLE);
        NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
        NAME(CL_OUT_OF_RESOURCES);
        NAME(CL_OUT_OF_HOST_MEMORY);
        NAME(CL_BUILD_PROGRAM_FAILURE);
        NAME(CL_INVALID_VALUE);
        NAME(CL_INVALID_COMMAND_QUEUE);
        NAME(CL_INVALID_MEM_OBJECT);
        NAME(CL_INVALID_BUILD_OPTIONS);
        NAME(CL_INVALID_KERNEL_NAME);
        NAME(CL_INVALID_ARG_INDEX);
        NAME(CL_INVALID_ARG_VALUE);
        NAME(CL_INVALID_ARG_SIZE);
        NAME(CL_INVALID_KERNEL_ARGS);
        NAME(CL_INVALID_WORK_GROUP_SIZE);
        NAME(CL_INVALID_BUFFER_SIZE);
    default:
        return "an OpenCL error";
    }
#undef NAME
}

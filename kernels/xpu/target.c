/* The entry point of the `xpu` target, which uses OpenCL 1.2. Like `cpu` and `cuda`, it computes in
 * float32 and repeats exactly.
 *
 * Its --device is xpu, gpu or cpu, with an optional :N. An Intel GPU needs the package
 * intel-opencl-icd. If NVIDIA's OpenCL is not registered, point OCL_ICD_VENDORS at a folder with an
 * .icd file that names libnvidia-opencl.so.1. A whole case must fit the device's largest buffer. */
#include "runtime.h"

#define KERNEL(op) extern const ug_kernel op##_kernel;
#include "ops/list.h"
#undef KERNEL

static const ug_kernel *const kernels[] = {
#define KERNEL(op) &op##_kernel,
#include "ops/list.h"
#undef KERNEL
    NULL,
};

static device chosen;
static char type[TEXT_SIZE], name[3 * TEXT_SIZE];

static const char *const environment[] = {"opencl_device_type",
                                          type,
                                          "opencl_vendor",
                                          chosen.vendor,
                                          "opencl_platform",
                                          chosen.platform,
                                          "opencl_driver",
                                          chosen.driver,
                                          "opencl_version",
                                          chosen.version,
                                          NULL};

const ug_target *ulpgate_open(const ug_host *host)
{
    static ug_device functions = {.size = sizeof functions, .name = name};
    static ug_target target = {
        .abi = UG_TARGET_ABI, .size = sizeof target, .kernels = kernels, .device = &functions};

    if (opencl_load(host->message) != UG_DONE ||
        choose_device(host->device, &chosen, host->message) != UG_DONE ||
        runtime_open(host, &chosen, &functions) != UG_DONE)
        return NULL;

    /* The type is part of the name, so that a CPU standing in cannot be taken for a GPU. */
    snprintf(type, sizeof type, "%s", device_type(&chosen));
    snprintf(name, sizeof name, "%s (OpenCL %s)", chosen.name, type);
    functions.where = (DLDevice){kDLOpenCL, chosen.index};
    target.environment = environment;
    target.call_cost = 200e3; /* an estimate: a few launches, copies and waits */
    if (chosen.kind == CPU) { /* a row takes a whole work-group, however short it is */
        target.row_cost = 2000;
        target.element_cost = 100;
    }
    return &target;
}

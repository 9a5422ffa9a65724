/* The entry point of the `cpu` target. */
#include <ulpgate/target.h>

#define KERNEL(op) extern const ug_kernel op##_kernel;
#include "ops/list.h"
#undef KERNEL

static const ug_kernel *const kernels[] = {
#define KERNEL(op) &op##_kernel,
#include "ops/list.h"
#undef KERNEL
    NULL,
};

static const ug_target target = {.abi = UG_TARGET_ABI, .size = sizeof target, .kernels = kernels};

const ug_target *ulpgate_open(const ug_host *host)
{
    if (host->device && strcmp(host->device, "cpu") != 0) {
        ug_say(UG_FAILED, host->message, "device \"%s\" is not \"cpu\", the only one it runs on",
               host->device);
        return NULL;
    }
    return &target;
}

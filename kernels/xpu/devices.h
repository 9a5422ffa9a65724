/* Finds the OpenCL devices, and chooses one. */
#ifndef ULPGATE_XPU_DEVICES_H
#define ULPGATE_XPU_DEVICES_H

#include "opencl.h"

/* In order of preference. */
typedef enum device_kind { INTEL_GPU, OTHER_GPU, CPU, ACCELERATOR, DEVICE_KINDS } device_kind;

enum { TEXT_SIZE = 256 };

/* The texts are the driver's own. */
typedef struct device {
    cl_platform_id platform_id;
    cl_device_id id;
    int index; /* the N of "xpu:N" */
    device_kind kind;
    char name[TEXT_SIZE], vendor[TEXT_SIZE], driver[TEXT_SIZE], version[TEXT_SIZE];
    char platform[TEXT_SIZE];
} device;

/* "gpu", "cpu" or "accelerator" */
const char *device_type(const device *d);

/* `wanted` is "xpu" for a device of any type, or a type; ":N" after it picks a later one than the
 * first. Null means "xpu". */
ug_status choose_device(const char *wanted, device *chosen, char *message);

#endif

/* Lists the devices of every platform: Intel GPUs, then other GPUs, then CPUs, then the rest. */
#include "devices.h"

#include <ctype.h>
#include <stdlib.h>

enum { MOST_PLATFORMS = 16, MOST_DEVICES = 64, INTEL_VENDOR_ID = 0x8086 };

typedef struct device_list {
    device at[MOST_DEVICES];
    int count;
} device_list;

const char *device_type(const device *d)
{
    return d->kind == CPU ? "cpu" : d->kind == ACCELERATOR ? "accelerator" : "gpu";
}

/* The vendor alone decides nothing: PoCL gives Intel's number for AMD's processors too. A device
 * that claims to be both a CPU and a GPU is a simulator. */
static device_kind kind_of(cl_device_id id)
{
    cl_device_type type = 0;
    cl_uint vendor = 0;
    cl.GetDeviceInfo(id, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    cl.GetDeviceInfo(id, CL_DEVICE_VENDOR_ID, sizeof vendor, &vendor, NULL);
    if (type & CL_DEVICE_TYPE_CPU)
        return CPU;
    if (type & CL_DEVICE_TYPE_GPU)
        return vendor == INTEL_VENDOR_ID ? INTEL_GPU : OTHER_GPU;
    return ACCELERATOR;
}

static void read_text(cl_device_id id, cl_device_info what, char *text)
{
    if (cl.GetDeviceInfo(id, what, TEXT_SIZE, text, NULL) != CL_SUCCESS)
        snprintf(text, TEXT_SIZE, "unknown");
}

static void add_devices(device_list *list, cl_platform_id platform, device_kind kind)
{
    cl_device_id ids[MOST_DEVICES];
    cl_uint count = 0;
    if (cl.GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST_DEVICES, ids, &count) != CL_SUCCESS)
        return;
    for (cl_uint i = 0; i < count && i < MOST_DEVICES && list->count < MOST_DEVICES; i++) {
        if (kind_of(ids[i]) != kind)
            continue;
        device *d = &list->at[list->count];
        *d = (device){.platform_id = platform, .id = ids[i], .index = list->count++, .kind = kind};
        read_text(d->id, CL_DEVICE_NAME, d->name);
        read_text(d->id, CL_DEVICE_VENDOR, d->vendor);
        read_text(d->id, CL_DRIVER_VERSION, d->driver);
        read_text(d->id, CL_DEVICE_VERSION, d->version);
        if (cl.GetPlatformInfo(platform, CL_PLATFORM_NAME, TEXT_SIZE, d->platform, NULL))
            snprintf(d->platform, TEXT_SIZE, "unknown");
    }
}

/* Returns the number of platforms. With no driver at all, the loader gives an error. */
static cl_uint list_devices(device_list *list)
{
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint count = 0;
    list->count = 0;
    if (cl.GetPlatformIDs(MOST_PLATFORMS, platforms, &count) != CL_SUCCESS)
        return 0;
    for (device_kind kind = INTEL_GPU; kind < DEVICE_KINDS; kind++)
        for (cl_uint i = 0; i < count && i < MOST_PLATFORMS; i++)
            add_devices(list, platforms[i], kind);
    return count;
}

/* The N of "TYPE:N", 0 for "TYPE", and -1 for anything else. */
static long number_after(const char *type, const char *wanted)
{
    size_t length = strlen(type);
    if (strncmp(wanted, type, length) != 0)
        return -1;
    const char *rest = wanted + length;
    if (!*rest)
        return 0;
    if (rest[0] != ':' || !isdigit((unsigned char)rest[1]))
        return -1;
    char *end;
    long number = strtol(rest + 1, &end, 10);
    return *end ? -1 : number;
}

static const device *find_device(const device_list *list, const char *wanted)
{
    long of_type = 0; /* devices of one type are adjacent */
    for (int i = 0; i < list->count; i++) {
        const char *type = device_type(&list->at[i]);
        of_type = i > 0 && strcmp(type, device_type(&list->at[i - 1])) == 0 ? of_type + 1 : 0;
        if (number_after("xpu", wanted) == i || number_after(type, wanted) == of_type)
            return &list->at[i];
    }
    return NULL;
}

ug_status choose_device(const char *wanted, device *chosen, char *message)
{
    static device_list list;
    cl_uint platforms = list_devices(&list);
    if (!list.count)
        return ug_say(UG_FAILED, message,
                      "no OpenCL device: %s; install intel-opencl-icd for an Intel GPU, or "
                      "pocl-opencl-icd for the CPU",
                      platforms ? "no installed driver offers one" : "no driver was found");
    const device *found = find_device(&list, wanted ? wanted : "xpu");
    if (found) {
        *chosen = *found;
        return UG_DONE;
    }
    ug_say(UG_FAILED, message, "device \"%s\" is not one of", wanted);
    for (int i = 0; i < list.count; i++) {
        const device *d = &list.at[i];
        size_t used = strlen(message);
        snprintf(message + used, UG_MESSAGE_SIZE - used, "%s xpu:%d (%s: %s, through %s)",
                 i ? "," : "", i, device_type(d), d->name, d->platform);
    }
    return UG_FAILED;
}

/* Our own targets are plug-ins like any other, in the folder `ulpgate` beside our library. */
#include "kernels/loader.h"

#include "base/macros.h"
#include "base/process.h"
#include "base/text.h"
#include "kernels/shipped.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#define ENTRY(name, needs) {#name, needs},
static const struct {
    const char *name;
    const char *needs; /* to be built; null for an adapter */
} shipped[] = {UG_SHIPPED_TARGETS(ENTRY)};

ug_path ug_shipped_path(const char *name)
{
    ug_path library = ug_library_path(), folder = ug_path_parent(library.text);
    return ug_path_of("%s/ulpgate/%s", folder.text, name);
}

static bool locate_shipped(const char *typed, ug_target_spec *spec, ug_error *error)
{
    const char *names[UG_COUNT(shipped)];
    for (int i = 0; i < UG_COUNT(shipped); i++)
        names[i] = shipped[i].name;
    int index = ug_choose("target", typed, names, UG_COUNT(shipped), error);
    if (index < 0) {
        ug_error unknown = *error;
        return ug_fail(error, UG_CANNOT_RUN, "%s (or give the path of a .so or .py file)",
                       unknown.message);
    }
    ug_path stem = ug_shipped_path(names[index]);
    UG_FORMAT(spec->name, "%s", names[index]);
    spec->python = !shipped[index].needs;
    spec->argument = ug_path_of("%s", names[index]);
    spec->library = ug_path_of("%s.so", stem.text);
    return spec->python || ug_is_file(spec->library.text) ||
           ug_fail(error, UG_CANNOT_RUN, "target %s is not in this build; building it needs %s",
                   names[index], shipped[index].needs);
}

bool ug_target_locate(const char *typed, const char *device, ug_target_spec *spec, ug_error *error)
{
    *spec = (ug_target_spec){0};
    UG_FORMAT(spec->device, "%s", device ? device : "");
    if (!strpbrk(typed, "/."))
        return locate_shipped(typed, spec, error);
    if (!realpath(typed, spec->argument.text))
        return ug_fail(error, UG_CANNOT_RUN, "target %s: %s", typed, strerror(errno));
    if (!ug_is_file(spec->argument.text))
        return ug_fail(error, UG_CANNOT_RUN, "target %s is not a shared library or a Python file",
                       typed);
    static const char *const sources[] = {".c", ".cc", ".cpp", ".cu", ".cl"};
    for (int i = 0; i < UG_COUNT(sources); i++)
        if (ug_ends_with(typed, sources[i]))
            return ug_fail(error, UG_CANNOT_RUN,
                           "target %s is source code: build it into a shared library that exports "
                           "ulpgate_open(), and give the path of that",
                           typed);
    ug_path stem = ug_path_stem(typed);
    UG_FORMAT(spec->name, "%s", stem.text);
    spec->python = ug_ends_with(typed, ".py");
    spec->library = spec->argument;
    return true;
}

ug_open_function *ug_target_load(const ug_target_spec *spec, ug_error *error)
{
    void *library = dlopen(spec->library.text, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        ug_error_set(error, UG_CANNOT_RUN, "%s", dlerror());
        return NULL;
    }
    void *symbol = dlsym(library, "ulpgate_open");
    if (!symbol)
        ug_error_set(error, UG_CANNOT_RUN, "%s does not export ulpgate_open()", spec->library.text);
    ug_open_function *open;
    memcpy(&open, &symbol, sizeof open);
    return open;
}

static bool refuse_newer(const char *what, ug_error *error)
{
    return ug_fail(error, UG_CANNOT_RUN,
                   "its %s uses a part of the target interface that is newer than this ulpgate; "
                   "upgrade ulpgate",
                   what);
}

/* What an older plug-in does not have reads as zero. What a newer one adds must be zero, since to
 * ignore it could be to blame a right kernel. */
static bool copy_sized(void *to, size_t size, const void *from, size_t given, const char *what,
                       ug_error *error)
{
    enum { LARGEST = 4096 };
    if (given > LARGEST)
        return ug_fail(error, UG_CANNOT_RUN, "its %s has a size of %zu; set it to sizeof(%s)", what,
                       given, what);
    memset(to, 0, size);
    memcpy(to, from, UG_MIN(size, given));
    for (size_t at = size; at < given; at++)
        if (((const char *)from)[at])
            return refuse_newer(what, error);
    return true;
}

static bool take_kernels(const ug_target_spec *spec, ug_open_target *opened, ug_error *error)
{
    for (const ug_kernel *const *given = opened->target.kernels; given && *given; given++) {
        if (opened->n_kernels == UG_MAX_KERNELS)
            return ug_fail(error, UG_CANNOT_RUN,
                           "it has more than %d kernels: split it, or end its list with null",
                           UG_MAX_KERNELS);
        ug_kernel *kernel = &opened->kernels[opened->n_kernels++];
        if (!copy_sized(kernel, sizeof *kernel, *given, (*given)->size, "ug_kernel", error))
            return false;
        if (kernel->flags & ~(uint32_t)(UG_KERNEL_STRIDED | UG_KERNEL_ALLOCATES))
            return refuse_newer("ug_kernel.flags", error);
        if (!kernel->op || (kernel->dtypes && !kernel->forward))
            return ug_fail(error, UG_CANNOT_RUN, "kernel %d lacks its size, op or forward()",
                           opened->n_kernels);
    }
    if (opened->n_kernels || (spec->python && spec->may_only_patch))
        return true;
    return ug_fail(error, UG_CANNOT_RUN, "it has no kernels%s",
                   spec->python ? ", only a patch: train it with `ulpgate converge hf:MODEL`, or "
                                  "under `models` in ulpgate.yaml"
                                : "");
}

bool ug_target_open(const ug_target_spec *spec, ug_open_function *open, ug_host services,
                    ug_open_target *opened, ug_error *error)
{
    *opened = (ug_open_target){.host = services, .device = {.where = {kDLCPU, 0}}};
    opened->host.abi = UG_TARGET_ABI;
    opened->host.size = sizeof(ug_host);
    opened->host.target = spec->argument.text;
    opened->host.device = spec->device[0] ? spec->device : NULL;
    opened->host.message = opened->message;
    const ug_target *target = open(&opened->host);
    if (!target)
        return ug_fail(error, UG_CANNOT_RUN, "%s",
                       opened->message[0] ? opened->message : "ulpgate_open() returned null");
    if (target->abi != UG_TARGET_ABI)
        return ug_fail(error, UG_CANNOT_RUN,
                       "it was built for version %u of the target interface; this ulpgate has %d",
                       target->abi, UG_TARGET_ABI);
    if (!copy_sized(&opened->target, sizeof opened->target, target, target->size, "ug_target",
                    error))
        return false;

    if (!opened->target.precision_settings != !opened->target.turn_off)
        return ug_fail(error, UG_CANNOT_RUN,
                       "it has only one of precision_settings() and turn_off()");

    ug_device *device = &opened->device;
    const ug_device *given = opened->target.device;
    if (given && !copy_sized(device, sizeof *device, given, given->size, "ug_device", error))
        return false;
    if (device->allocate && !(device->deallocate && device->upload && device->download))
        return ug_fail(error, UG_CANNOT_RUN,
                       "its device has allocate() but lacks deallocate(), upload() or download()");
    if (!device->name)
        device->name = device->allocate ? "unnamed device" : ug_processor_name();
    return take_kernels(spec, opened, error);
}

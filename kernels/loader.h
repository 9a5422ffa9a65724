/* Finds what --target names, and opens it. */
#ifndef UG_KERNELS_LOADER_H
#define UG_KERNELS_LOADER_H

#include "base/error.h"
#include "base/file.h"

#include <ulpgate/target.h>

enum { UG_MAX_KERNELS = 2048 };

typedef struct ug_target_spec {
    char name[128];   /* in reports: the adapter's name or the file's stem */
    char device[128]; /* --device, or empty */
    bool python;
    bool may_only_patch; /* it need have no kernel */
    ug_path argument;    /* names it from any folder: a name of ours, or an absolute path */
    ug_path library;     /* unless it is Python */
} ug_target_spec;

/* `device` may be null. Nothing is loaded yet. */
bool ug_target_locate(const char *typed, const char *device, ug_target_spec *spec, ug_error *error);

/* A file or folder that we ship beside the library: "python", "seeds", "cpu.so". */
ug_path ug_shipped_path(const char *name);

typedef const ug_target *ug_open_function(const ug_host *host);

/* Loads a shared library for good. */
ug_open_function *ug_target_load(const ug_target_spec *spec, ug_error *error);

/* A target's structures at this header's size, with their defaults filled in. */
typedef struct ug_open_target {
    ug_target target;
    ug_device device;
    ug_kernel kernels[UG_MAX_KERNELS];
    int n_kernels;
    ug_host host;
    char message[UG_MESSAGE_SIZE];
} ug_open_target;

/* `services` has the callbacks. The target may keep pointers into `spec` and `opened`. */
bool ug_target_open(const ug_target_spec *spec, ug_open_function *open, ug_host services,
                    ug_open_target *opened, ug_error *error);

#endif

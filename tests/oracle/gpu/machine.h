/* The GPU that the tests run on: the real one where there is one, and otherwise the emulator. */
#ifndef UG_TESTS_ORACLE_GPU_MACHINE_H
#define UG_TESTS_ORACLE_GPU_MACHINE_H

#include "base/process.h"
#include "fuzz/case/values.h"
#include "oracle/gpu/device.h"
#include "tests/oracle/gpu/emulator/emulator.h"
#include "tests/oracle/own_ops.h"
#include "tests/support/cases.h"

#include <dlfcn.h>
#include <unistd.h>

static inline bool has_real_gpu(void)
{
    return access("/dev/nvidiactl", F_OK) == 0;
}

static inline ug_path in_build(const char *name)
{
    return ug_path_of("%s/../%s", ug_path_parent(ug_library_path().text).text, name);
}

/* Gives the emulator's controls; null on a real GPU. The oracle then finds its libraries loaded. */
static inline emulated_gpu *prepare_machine(void)
{
    ug_error error;
    require(add_own_ops(&error), "%s", error.message);
    /* The sanitized build lies inside the plain one, and need not compile the kernels again. */
    ug_path outer = in_build("../tests/oracle/gpu/cache"), own = in_build("tests/oracle/gpu/cache");
    setenv("ULPGATE_CACHE", ug_is_folder(outer.text) ? outer.text : own.text, 0);
    if (has_real_gpu())
        return NULL;
    void *driver = dlopen(in_build("tests/oracle/gpu/libcuda.so.1").text, RTLD_NOW);
    require(driver && dlopen(in_build("tests/oracle/gpu/libnvrtc.so.13").text, RTLD_NOW) &&
                dlopen(in_build("tests/oracle/gpu/libcublas.so.13").text, RTLD_NOW),
            "%s", dlerror());
    return dlsym(driver, "emulated");
}

static inline long number_in(const char *variable, long otherwise)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : otherwise;
}

/* Several processes can share a test's ops: ULPGATE_SHARD is this one's number. ULPGATE_OWN_OPS
 * names a file of definitions, which are then tested in place of the catalogue. */
static inline bool is_my_op(int op)
{
    return (!getenv("ULPGATE_OWN_OPS") || ug_op_at(op)->definition) &&
           op % number_in("ULPGATE_SHARDS", 1) == number_in("ULPGATE_SHARD", 0);
}

/* A random case with the options of `like`, unless that is null: other options are compiled anew.
 */
static inline const ug_plan *draw_like(ug_case *c, int op, const ug_case *like, double elements,
                                       ug_random *random)
{
    for (;;) {
        const ug_plan *plan = draw_case(c, op, elements, random);
        if (!like)
            return plan;
        memcpy(c->options, like->options, sizeof c->options);
        plan = settle(c);
        if (ug_case_elements(c, plan->graph) <= 4 * elements)
            return plan;
    }
}

/* Of one of a case's tensors, as it was made on the CPU and on the GPU. */
static inline void require_same_bits(const ug_values *here, const ug_values *there,
                                     const ug_case *c, const ug_graph *graph, int tensor)
{
    ug_error error;
    size_t bytes = ug_tensor_bytes(&here->tensors[tensor]);
    char *made = malloc(bytes);
    ug_gpu_begin(there->gpu);
    ug_gpu_get(there->gpu, made, there->tensors[tensor].data, bytes);
    require(ug_gpu_end(there->gpu, &error), "%s", error.message);
    require(memcmp(made, here->tensors[tensor].data, bytes) == 0, "%s differs in %s",
            graph->tensors[tensor].name, case_text(c));
    free(made);
}

#endif

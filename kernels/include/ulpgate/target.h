/* The target interface: how ulpgate calls kernels under test. This header is all that a plug-in
 * needs. A plug-in is a shared library that exports ulpgate_open(); docs/guide/plug-ins.md walks
 * through one. One in C++ must link its standard library, as `c++ -shared` does, and one that is
 * built for coverage must link no fuzzer's runtime.
 *
 * Compatibility: within one UG_TARGET_ABI, structures only grow at their end and are only reached
 * through pointers. Each side sets `size` on what it fills in, and a field past that size reads as
 * zero, which always means "as before". So a plug-in loads in every later ulpgate, and in an
 * earlier one unless it sets a field or a flag that is new to that one, which then says so. No
 * constant changes its value. */
#ifndef ULPGATE_TARGET_H
#define ULPGATE_TARGET_H

/* An installed ulpgate has a copy of DLPack's header, for a machine that has none. */
#ifdef __has_include
#if !__has_include(<dlpack/dlpack.h>) && __has_include("fallback/dlpack/dlpack.h")
#include "fallback/dlpack/dlpack.h"
#endif
#endif
#ifndef DLPACK_DLPACK_H_
#include <dlpack/dlpack.h>
#endif

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define UG_TARGET_ABI 1
#define UG_MESSAGE_SIZE 2048

/* DLPack 0.6 has no code for oneAPI devices; this is the one that later versions give them. */
#define UG_DL_ONEAPI 14

/* Nor has it these values of DLDataType.code. All have 8 bits and one lane, but for the last, which
 * has 4 bits and two lanes: its element is a byte, with the first code in the low half. */
enum {
    UG_DL_BOOL = 6,
    UG_DL_FP8_E4M3 = 10,
    UG_DL_FP8_E4M3_UZ = 11,
    UG_DL_FP8_E5M2 = 12,
    UG_DL_FP8_E5M2_UZ = 13,
    UG_DL_FP8_E8M0 = 14,
    UG_DL_FP4_E2M1 = 17
};

/* Outputs start out filled with this 16-bit pattern, a NaN in fp32, bf16 and fp16 alike. Those with
 * elements of one byte get the second, which is a NaN in e4m3, e5m2 and e8m0. */
#define UG_POISON 0xFFE5u
#define UG_POISON_BYTE 0xFFu

typedef enum ug_status {
    UG_DONE = 0,
    UG_DECLINED = 1,    /* not a case for this kernel: counted and shown, not judged */
    UG_FAILED = 2,      /* an exception, and so a finding */
    UG_DEVICE_LOST = 3, /* a crash: the device is unusable, and the process is replaced */
    UG_OVERRAN = 4      /* done, but it wrote outside a result that it allocated: a finding */
} ug_status;

/* ---- One call ---- */

typedef enum ug_role {
    UG_ROLE_INPUT,    /* "x" */
    UG_ROLE_OUTPUT,   /* "y" */
    UG_ROLE_UPSTREAM, /* "grad_y": the gradient that arrives at an output */
    UG_ROLE_GRADIENT  /* "grad_x": present only where that input needs a gradient */
} ug_role;

enum {
    UG_ARGUMENT_NEEDS_GRADIENT = 1, /* of an input */
    UG_ARGUMENT_OPTIONAL = 2        /* of an input that is an option, such as "bias" */
};

/* Strides are always given, in elements. The first element is at data + byte_offset.
 *
 * Each has 256 guard bytes on either side, and a loss is float32.
 *
 * Outputs and gradients are contiguous. A kernel with UG_KERNEL_ALLOCATES finds `data` null in
 * them, and overwrites the whole DLTensor with that of its own result, which may have any strides
 * and must stay valid until release(). Leaving `ndim` at -1 says that there is no such result. */
typedef struct ug_argument {
    const char *name;
    uint32_t role;
    uint32_t flags;
    DLTensor tensor;
} ug_argument;

typedef enum ug_setting_kind {
    UG_SETTING_NUMBER,
    UG_SETTING_INTEGER,
    UG_SETTING_WORD,
    UG_SETTING_OFF, /* such as no softcap; `number` is 0 */
    UG_SETTING_FLAG /* `number` is 0 or 1 */
} ug_setting_kind;

typedef struct ug_setting {
    const char *name;
    uint32_t kind;
    double number;
    const char *word;
} ug_setting;

/* forward() gets the inputs and outputs; backward() gets those again, with the upstream gradients
 * and the gradients to write. Within a role, arguments are in the op's order. The structures last
 * for the call only, the memory that they point to until release(). */
typedef struct ug_call {
    uint32_t size;
    const char *op;
    const void *kernel_data;           /* ug_kernel.data */
    ug_argument *const *arguments;     /* ends with null */
    const ug_setting *const *settings; /* ends with null; those not offered are at their default */
    char *message;                     /* UG_MESSAGE_SIZE bytes: why it declined or failed */
} ug_call;

/* ---- Kernels ---- */

/* A case's dtype is that of its ordinary floats; codes, scales and indices have the dtypes that the
 * op gives them. A dtype that is added later will not be part of UG_OFFERS_ALL. */
enum { UG_OFFERS_FP32 = 1, UG_OFFERS_BF16 = 2, UG_OFFERS_FP16 = 4, UG_OFFERS_ALL = 7 };

enum {
    UG_KERNEL_STRIDED = 1,  /* takes transposed, sliced, misaligned and stride-0 tensors */
    UG_KERNEL_ALLOCATES = 2 /* allocates its own outputs and gradients: see ug_argument */
};

struct ug_graph;

/* Nothing is asked of a kernel that it does not offer. Lists are names between spaces, or null.
 * The option "autocast" offers float32 parameters beside 16-bit activations. */
typedef struct ug_kernel {
    uint32_t size;
    const char *op;
    uint32_t dtypes;
    uint32_t flags;
    const char *options;      /* those that it takes, optional tensors included: "eps offset" */
    const char *clobbers;     /* tensors that it overwrites by design: "logits grad_y" */
    const char *no_gradients; /* inputs for which it gives no gradient by design */
    const char *note;         /* shown to the user: why a dtype is missing, why it clobbers */
    const void *data;         /* handed back in each call */

    /* `*context` carries what backward() needs. Many contexts may be alive at once. */
    ug_status (*forward)(const ug_call *call, void **context);
    /* Null for a forward-only kernel. Called at most once for a context. */
    ug_status (*backward)(const ug_call *call, void *context);
    /* Called for each non-null context, whatever forward() returned. May be null. */
    void (*release)(void *context);

    /* For an op of your own, one of these: a function in the words of <ulpgate/op.h>, or JSON. */
    void (*define)(struct ug_graph *graph);
    const char *definition;
} ug_kernel;

/* ---- Devices ---- */

/* A handle is a pointer, or whatever the device uses for DLTensor.data (a cl_mem, say). */
typedef struct ug_device {
    uint32_t size;
    DLDevice where;
    const char *name; /* the real hardware: "NVIDIA H100 80GB HBM3" */

    /* All null for host memory. allocate() aligns to 256 bytes, and gives null when out of room. */
    void *(*allocate)(size_t bytes);
    void (*deallocate)(void *handle);
    ug_status (*upload)(void *handle, size_t offset, const void *from, size_t bytes, char *message);
    ug_status (*download)(void *to, void *handle, size_t offset, size_t bytes, char *message);
    /* Called after each forward() and backward(); reports errors of asynchronous work. */
    ug_status (*synchronize)(char *message);
} ug_device;

/* ---- The target ---- */

typedef struct ug_target {
    uint32_t abi; /* UG_TARGET_ABI */
    uint32_t size;
    const char *version;             /* of the kernels; may be null */
    const ug_kernel *const *kernels; /* ends with null; one for each op */
    const ug_device *device;         /* null for the host's CPU */
    const char *const *environment;  /* for reports: key, value, key, value, null; may be null */

    /* Rough costs in nanoseconds, 0 for those of compiled CPU code. They decide how large cases
     * get, with no clock involved, so that a run can repeat exactly. */
    double call_cost, row_cost, element_cost;

    /* Writes a standalone reproducer into `folder`, from the `tensors.json` there, and puts the
     * file's name into `message`. Null for a shared library, which gets one in C. */
    ug_status (*write_reproducer)(const char *op, const char *folder, char *message);

    /* Both or neither, for a library with settings that trade digits for speed, such as TF32. A
     * failure that goes away with one of them off is reported as that setting's.
     * The first lists those that are on now: a name, its value, the line of code that turns it off,
     * the next name, and at last null. The list lasts until the next call. The second turns off
     * those whose places in it are in the mask, and puts the others back as they were. */
    const char *const *(*precision_settings)(void);
    ug_status (*turn_off)(uint32_t mask);
} ug_target;

/* What ulpgate offers to the target. It lasts as long as the process. */
typedef struct ug_host {
    uint32_t abi;
    uint32_t size;
    const char *target; /* --target: a name or an absolute path */
    const char *device; /* --device, or null */
    char *message;      /* UG_MESSAGE_SIZE bytes: why ulpgate_open() failed */
    /* Call with 1 before compiling a kernel and with 0 after it: compiling is not a hang. */
    void (*compiling)(int active);

    /* The rest is there if UG_HOST_HAS() says so.
     *
     * Ask just before compiling(1), with a number that names what would be compiled in every
     * process. If it gives 0, decline the call: the case is put off, and is not counted. Workers
     * then spend their time on what is compiled, and share one cache of yours if you keep one. */
    int (*may_compile)(uint64_t variant);
    /* For an autotuner, in place of timing: gives which of a kernel's `count` configurations this
     * case is to take. If it sets `*tunes`, first launch that one as tuning would have. */
    int (*configuration)(const char *kernel, int count, int *tunes);
    /* Then says which it takes, which is another if that one does not fit; and on one line what
     * that is, for a finding to show. `kernel` has no spaces. */
    void (*configured)(const char *kernel, int number, const char *words);
} ug_host;

#define UG_HOST_HAS(host, field) ((host)->size > offsetof(ug_host, field) && (host)->field)

/* The one symbol that a plug-in exports. Returns null, with a message, if it cannot run. */
__attribute__((visibility("default"))) const ug_target *ulpgate_open(const ug_host *host);

/* ---- Conveniences for kernels ---- */

/* The argument of that name, or null: an absent optional tensor, or a gradient not asked for. */
static inline ug_argument *ug_call_argument(const ug_call *call, const char *name)
{
    for (ug_argument *const *argument = call->arguments; *argument; argument++)
        if (strcmp((*argument)->name, name) == 0)
            return *argument;
    return NULL;
}

static inline const DLTensor *ug_call_tensor(const ug_call *call, const char *name)
{
    const ug_argument *argument = ug_call_argument(call, name);
    return argument ? &argument->tensor : NULL;
}

/* The address of a tensor's first element, or null where the tensor is absent. */
static inline void *ug_call_data(const ug_call *call, const char *name)
{
    const DLTensor *tensor = ug_call_tensor(call, name);
    return tensor ? (char *)tensor->data + tensor->byte_offset : NULL;
}

static inline const ug_setting *ug_call_setting(const ug_call *call, const char *name)
{
    for (const ug_setting *const *setting = call->settings; *setting; setting++)
        if (strcmp((*setting)->name, name) == 0)
            return *setting;
    return NULL;
}

static inline double ug_call_number(const ug_call *call, const char *name)
{
    const ug_setting *setting = ug_call_setting(call, name);
    return setting ? setting->number : 0;
}

/* Whether an option has that word: ug_call_is(call, "reduction", "mean"). */
static inline int ug_call_is(const ug_call *call, const char *name, const char *word)
{
    const ug_setting *setting = ug_call_setting(call, name);
    return setting && setting->word && strcmp(setting->word, word) == 0;
}

/* Fills in a message and passes the status through: return ug_say(UG_DECLINED, call->message, …) */
__attribute__((format(printf, 3, 4))) static inline ug_status
ug_say(ug_status status, char *message, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    (void)vsnprintf(message, UG_MESSAGE_SIZE, format, values);
    va_end(values);
    return status;
}

#ifdef __cplusplus
}
#endif

#endif

/* libcuda.so.1 */
#include "tests/oracle/gpu/emulator/emulator.h"

#include "base/dtype.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

enum { INVALID_VALUE = 1, INVALID_DEVICE = 101, INVALID_IMAGE = 200, NO_CONTEXT = 201 };
enum { NOT_FOUND = 500, ILLEGAL_ADDRESS = 700 };

emulated_gpu emulated = {.room = (size_t)1 << 32, .calls_to_live = -1};
static int contexts;

/* Of any call that needs a context. */
static int status_now(void)
{
    if (!contexts)
        return NO_CONTEXT;
    if (!emulated.calls_to_live)
        return ILLEGAL_ADDRESS;
    emulated.calls_to_live -= emulated.calls_to_live > 0;
    return 0;
}

int cuInit(unsigned flags)
{
    return flags ? INVALID_VALUE : 0;
}

int cuDriverGetVersion(int *version)
{
    *version = 13000;
    return 0;
}

int cuGetErrorString(int status, const char **text)
{
    *text = status == UG_CU_OUT_OF_MEMORY ? "out of memory"
            : status == INVALID_DEVICE    ? "invalid device ordinal"
            : status == ILLEGAL_ADDRESS   ? "an illegal memory access was encountered"
                                          : NULL;
    return *text ? 0 : INVALID_VALUE;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return ordinal ? INVALID_DEVICE : 0;
}

int cuDeviceGetName(char *name, int size, int device)
{
    snprintf(name, size, "Emulated GPU %d", device);
    return 0;
}

int cuMemGetInfo_v2(size_t *free, size_t *total)
{
    *free = *total = (size_t)16 << 30;
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    const char *asked = getenv("EMULATED_SM");
    int architecture = asked ? (int)strtol(asked, NULL, 10) : 90;
    *value = attribute == UG_CU_CAPABILITY_MAJOR ? architecture / 10 : architecture % 10;
    *value = attribute == UG_CU_MULTIPROCESSORS ? 4 : *value;
    return device ? INVALID_DEVICE : 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    *context = &contexts;
    return device ? INVALID_DEVICE : 0;
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
    return device ? INVALID_DEVICE : 0;
}

int cuCtxPushCurrent_v2(void *context)
{
    contexts++;
    return context == &contexts ? 0 : NO_CONTEXT;
}

int cuCtxPopCurrent_v2(void **context)
{
    *context = &contexts;
    return contexts-- > 0 ? 0 : NO_CONTEXT;
}

int cuStreamCreate(void **stream, unsigned flags)
{
    *stream = &emulated;
    return flags > UG_CU_NON_BLOCKING ? INVALID_VALUE : status_now();
}

int cuStreamSynchronize(void *stream)
{
    return stream == &emulated ? status_now() : INVALID_VALUE;
}

int cuStreamDestroy_v2(void *stream)
{
    return cuStreamSynchronize(stream);
}

/* ---- Memory, which starts as NaNs and has a fence on either side ---- */

enum { FENCE = 256, FENCE_BYTE = 0xFE };

typedef struct allocation {
    struct allocation *next;
    unsigned char *data;
    size_t bytes;
} allocation;

static allocation *allocations;

bool emulated_owns(const void *memory, size_t bytes)
{
    for (const allocation *a = allocations; a; a = a->next)
        if ((uintptr_t)memory >= (uintptr_t)a->data &&
            (uintptr_t)memory + bytes <= (uintptr_t)a->data + a->bytes)
            return true;
    return false;
}

int cuMemAlloc_v2(void **memory, size_t bytes)
{
    int status = bytes ? status_now() : INVALID_VALUE;
    if (status || bytes > emulated.room)
        return status ? status : UG_CU_OUT_OF_MEMORY;
    allocation *a = malloc(sizeof *a);
    unsigned char *block = aligned_alloc(FENCE, (bytes / FENCE + 3) * FENCE);
    if (!a || !block)
        abort();
    memset(block, FENCE_BYTE, bytes + 2 * (size_t)FENCE);
    *a = (allocation){allocations, memset(block + FENCE, 0xFF, bytes), bytes};
    allocations = a;
    emulated.room -= bytes;
    *memory = a->data;
    return 0;
}

int cuMemFree_v2(void *memory)
{
    allocation **link = &allocations;
    while (*link && (*link)->data != memory)
        link = &(*link)->next;
    allocation *a = *link;
    if (!a)
        return INVALID_VALUE;
    for (int i = 0; i < FENCE; i++) {
        if (a->data[-1 - i] != FENCE_BYTE || a->data[a->bytes + i] != FENCE_BYTE) {
            fprintf(stderr, "a kernel wrote outside an allocation of %zu bytes\n", a->bytes);
            abort();
        }
    }
    *link = a->next;
    emulated.room += a->bytes;
    free(a->data - FENCE);
    free(a);
    return status_now();
}

int cuMemAllocHost_v2(void **memory, size_t bytes)
{
    return (*memory = malloc(bytes)) ? 0 : UG_CU_OUT_OF_MEMORY;
}

int cuMemFreeHost(void *memory)
{
    free(memory);
    return 0;
}

static int status_of_move(const void *on_device, size_t bytes, void *stream)
{
    return emulated_owns(on_device, bytes) ? cuStreamSynchronize(stream) : INVALID_VALUE;
}

int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, void *stream)
{
    int status = status_of_move(to, bytes, stream);
    memcpy(to, from, status ? 0 : bytes);
    emulated.bytes_up += bytes;
    return status;
}

int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, void *stream)
{
    int status = status_of_move(from, bytes, stream);
    memcpy(to, from, status ? 0 : bytes);
    emulated.bytes_down += bytes;
    return status;
}

int cuMemcpyDtoDAsync_v2(void *to, const void *from, size_t bytes, void *stream)
{
    int status = emulated_owns(from, bytes) ? status_of_move(to, bytes, stream) : INVALID_VALUE;
    memcpy(to, from, status ? 0 : bytes);
    return status;
}

int cuMemsetD8Async(void *to, unsigned char value, size_t bytes, void *stream)
{
    int status = status_of_move(to, bytes, stream);
    memset(to, value, status ? 0 : bytes);
    return status;
}

/* ---- Modules: an image is a length, and a shared library of that length ---- */

int cuModuleLoadData(void **module, const void *image)
{
    static int serial; /* the loader knows a library by its name */
    size_t bytes;
    memcpy(&bytes, image, sizeof bytes);
    char path[64];
    snprintf(path, sizeof path, "/tmp/ulpgate-module-%d-XXXXXX", serial++);
    int status = status_now(), file = status ? -1 : mkstemp(path);
    if (file < 0)
        return status ? status : INVALID_IMAGE;
    bool written = write(file, (const char *)image + sizeof bytes, bytes) == (ssize_t)bytes;
    close(file);
    *module = written ? dlopen(path, RTLD_NOW) : NULL;
    unlink(path);
    if (!*module)
        fprintf(stderr, "%s\n", dlerror());
    return *module ? 0 : INVALID_IMAGE;
}

int cuModuleUnload(void *module)
{
    return dlclose(module);
}

int cuModuleGetFunction(void **function, void *module, const char *name)
{
    *function = dlsym(module, name);
    return *function ? status_now() : NOT_FOUND;
}

/* ---- Threads: each has a stack, and runs until its next barrier ---- */

enum { THREADS = 256, STACK = 1 << 16 };

struct {
    unsigned x;
} threadIdx, blockIdx;

static struct {
    jmp_buf place;
    bool finished;
} threads[THREADS];
static jmp_buf scheduler;
static void (*kernel)(const void *argument);
static const void *kernel_argument;

/* glibc's own _longjmp(): the fortified one and ASan's object to a change of stack. */
static void (*jump)(jmp_buf to, int value);

void __syncthreads(void)
{
    if (!_setjmp(threads[threadIdx.x].place))
        jump(scheduler, 1);
}

static void live(void)
{
    for (;;) {
        __syncthreads();
        kernel(kernel_argument);
        threads[threadIdx.x].finished = true;
    }
}

static void start_thread(void)
{
    static char stacks[THREADS][STACK];
    static ucontext_t context;
    void *found = dlsym(dlopen("libc.so.6", RTLD_NOW), "_longjmp");
    memcpy(&jump, &found, sizeof jump);
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stacks[threadIdx.x], .ss_size = STACK};
    makecontext(&context, live, 0);
    if (!_setjmp(scheduler))
        setcontext(&context);
}

static void resume_thread(void)
{
    if (!_setjmp(scheduler))
        jump(threads[threadIdx.x].place, 1);
}

/* False if some threads wait at a barrier that the others never reach. */
static bool run_block(void)
{
    int finished = 0;
    while (!finished) {
        for (int t = 0; t < THREADS; t++) {
            threadIdx.x = blockIdx.x % 2 ? t : THREADS - 1 - t; /* no order is promised */
            threads[threadIdx.x].finished = false;
            resume_thread();
            finished += threads[threadIdx.x].finished;
        }
    }
    return finished == THREADS;
}

int cuLaunchKernel(void *function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                   unsigned threads_x, unsigned threads_y, unsigned threads_z,
                   unsigned shared_bytes, void *stream, void **arguments, void **extra)
{
    if (!function || !blocks_x || blocks_y * blocks_z * threads_y * threads_z != 1 ||
        threads_x != THREADS || shared_bytes || extra)
        return INVALID_VALUE;
    for (threadIdx.x = 0; !kernel && threadIdx.x < THREADS; threadIdx.x++)
        start_thread();
    memcpy(&kernel, &function, sizeof kernel);
    kernel_argument = arguments[0];
    emulated.launches++;
    int status = cuStreamSynchronize(stream);
    for (blockIdx.x = blocks_x; !status && !emulated.idle && blockIdx.x--;)
        if (!run_block())
            abort();
    return status;
}

uint16_t to_fp16(float value)
{
    uint16_t bits;
    ug_dtype_store(&bits, &value, UG_FP16, 1);
    return bits;
}

float from_fp16(uint16_t bits)
{
    return (float)ug_dtype_get(&bits, UG_FP16, 0);
}

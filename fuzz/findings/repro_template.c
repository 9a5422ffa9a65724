/* Shows one fault of a kernel. It needs the kernel's library and DLPack's header, and no ulpgate.
 *
 *     cc repro.c -o repro -lm && ./repro [LIBRARY]
 *
 * Run it in its own folder. It exits with 1 if the fault shows, 0 if not, and 3 if it cannot run;
 * a crash or a hang ends it by a signal. */
#include "ulpgate/target.h"

#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct format {
    DLDataType type;
    int fraction_bits; /* the exponent has the rest, but for any sign; -1 for an integer */
} format;

const format fp32 = {{kDLFloat, 32, 1}, 23}, bf16 = {{kDLBfloat, 16, 1}, 7};
const format fp16 = {{kDLFloat, 16, 1}, 10}, int64 = {{kDLInt, 64, 1}, -1};
const format int32 = {{kDLInt, 32, 1}, -1}, int16 = {{kDLInt, 16, 1}, -1};
const format int8 = {{kDLInt, 8, 1}, -1}, uint8 = {{kDLUInt, 8, 1}, -1};
const format boolean = {{UG_DL_BOOL, 8, 1}, -1}, fp4_e2m1x2 = {{UG_DL_FP4_E2M1, 4, 2}, -1};
const format fp8_e4m3 = {{UG_DL_FP8_E4M3, 8, 1}, 3}, fp8_e5m2 = {{UG_DL_FP8_E5M2, 8, 1}, 2};
const format fp8_e4m3fnuz = {{UG_DL_FP8_E4M3_UZ, 8, 1}, 3};
const format fp8_e5m2fnuz = {{UG_DL_FP8_E5M2_UZ, 8, 1}, 2}, fp8_e8m0 = {{UG_DL_FP8_E8M0, 8, 1}, 0};

/* Row-major: here, or as float64 at a byte of tensors.bin. */
typedef struct array {
    const double *values;
    int in_file;
    long at;
} array;

typedef struct tensor {
    const char *name;
    ug_role role;
    const format *dtype;
    int call; /* the last is judged; any before it only leave their traces in the kernel */
    int rank, needs_gradient, optional, clobbered;
    int64_t shape[8], strides[8], offset;
    int64_t repeats;               /* unless 0, how often it is repeated along its first axis */
    array values;                  /* of what the kernel is given */
    array exact, allowed, excused; /* of what it returns */
    double mean_allowed, scale_allowed; /* unless 0: of its errors as a whole */

    ug_argument argument;
    int64_t count, period;
    size_t bytes;
    char *before;
    void *handle;
} tensor;

/* The case. */
static const char summary[] = "", library[] = "", op[] = "";
static const unsigned seconds = 1;
static const ug_setting *const *const settings[] = {(const ug_setting *const[]){NULL}};
static tensor tensors[] = {{.name = "x", .dtype = &fp32}};

/* The harness. */
#define EACH_TENSOR(t) for (tensor * (t) = first_of(now); (t) < first_of(now + 1); (t)++)
enum { GUARD_BYTES = 256, GUARD = 0x7FF1, LAST_CALL = sizeof settings / sizeof *settings - 1 };

static const ug_device *device; /* null for host memory */
static char message[UG_MESSAGE_SIZE];
static int faults, in_kernel, now;

static tensor *first_of(int call)
{
    tensor *t = tensors;
    while (t < (&tensors)[1] && t->call < call)
        t++;
    return t;
}

static void need(int condition, const char *otherwise)
{
    if (condition)
        return;
    fprintf(stderr, "cannot run: %s\n", otherwise);
    exit(3);
}

static void *allocate(size_t bytes)
{
    void *memory = aligned_alloc(GUARD_BYTES, (bytes / GUARD_BYTES + 1) * GUARD_BYTES);
    need(memory != NULL, "out of memory");
    return memory;
}

static void read_array(array *a, int64_t count)
{
    if (!a->in_file)
        return;
    double *values = allocate(count * sizeof *values);
    FILE *file = fopen("tensors.bin", "rb");
    need(file && fseek(file, a->at, SEEK_SET) == 0 &&
             fread(values, sizeof *values, count, file) == (size_t)count,
         "tensors.bin cannot be read");
    fclose(file);
    a->values = values;
}

static size_t size_of(DLDataType type)
{
    return (size_t)type.bits * type.lanes / 8;
}

static int lacks_minus_zero(const format *f)
{
    return f == &fp8_e4m3fnuz || f == &fp8_e5m2fnuz;
}

static int bias(const format *f)
{
    return (1 << (f->type.bits - f->fraction_bits - 2)) - !lacks_minus_zero(f);
}

/* The value is exact in the format. */
static uint64_t encode(double value, const format *f)
{
    if (f->fraction_bits < 0)
        return (uint64_t)(int64_t)value;
    if (isnan(value))
        return lacks_minus_zero(f) ? 0x80 : UINT64_MAX;
    if (f == &fp8_e8m0)
        return (uint64_t)ilogb(value) + 127;
    uint64_t sign = (uint64_t)(signbit(value) != 0) << (f->type.bits - 1);
    if (isinf(value))
        return sign | (uint64_t)(2 * bias(f) + 1) << f->fraction_bits;
    int exponent = value == 0 || ilogb(value) < 1 - bias(f) ? 1 - bias(f) : ilogb(value);
    return sign | (((uint64_t)(exponent + bias(f) - 1) << f->fraction_bits) +
                   (uint64_t)ldexp(fabs(value), f->fraction_bits - exponent));
}

static double decode(uint64_t bits, const format *f)
{
    uint64_t sign = (uint64_t)1 << (8 * size_of(f->type) - 1);
    if (f->fraction_bits < 0)
        return f->type.code == kDLInt ? (double)(int64_t)((bits ^ sign) - sign) : (double)bits;
    if (f == &fp8_e8m0)
        return bits == 0xFF ? NAN : ldexp(1, (int)bits - 127);
    if (lacks_minus_zero(f) ? bits == sign : (bits | sign) == (sign | (sign - 1)))
        return NAN;
    uint64_t one = (uint64_t)1 << f->fraction_bits, fraction = bits % one;
    int exponent = (int)((bits & (sign - 1)) >> f->fraction_bits);
    double size = f != &fp8_e4m3 && exponent == 2 * bias(f) + 1 ? (fraction ? NAN : INFINITY)
                  : exponent
                      ? ldexp((double)(one + fraction), exponent - bias(f) - f->fraction_bits)
                      : ldexp((double)fraction, 1 - bias(f) - f->fraction_bits);
    return bits & sign ? -size : size;
}

/* Of the element at a row-major position, in bytes from the first. */
static size_t offset_of(const DLTensor *view, int64_t position)
{
    int64_t offset = 0;
    for (int axis = view->ndim - 1; axis >= 0; position /= view->shape[axis--])
        offset += position % view->shape[axis] * view->strides[axis];
    return (size_t)offset * size_of(view->dtype);
}

static void download(void *to, void *handle, size_t offset, size_t bytes)
{
    if (device)
        need(device->download(to, handle, offset, bytes, message) == UG_DONE, message);
    else
        memcpy(to, (char *)handle + offset, bytes);
}

static void place(tensor *t, DLDevice where)
{
    size_t size = size_of(t->dtype->type);
    int given = t->role == UG_ROLE_INPUT || t->role == UG_ROLE_UPSTREAM;
    t->count = 1;
    for (int axis = t->rank - 1; axis >= 0; t->count *= t->shape[axis--])
        t->strides[axis] = given ? t->strides[axis] : t->count;
    t->period = t->count;
    t->shape[0] *= t->repeats ? t->repeats : 1;
    t->count *= t->repeats ? t->repeats : 1;
    uint32_t flags = (t->needs_gradient ? UG_ARGUMENT_NEEDS_GRADIENT : 0) |
                     (t->optional ? UG_ARGUMENT_OPTIONAL : 0);
    DLTensor view = {
        NULL, where, t->rank, t->dtype->type, t->shape, t->strides, GUARD_BYTES + t->offset * size};
    t->bytes = view.byte_offset + offset_of(&view, t->count - 1) + size + GUARD_BYTES;
    t->before = allocate(t->bytes);
    int is_fp8 = size == 1 && t->dtype->fraction_bits >= 0;
    for (size_t i = 0; i < t->bytes; i++)
        t->before[i] = (char)(is_fp8 ? encode(NAN, t->dtype) : (uint64_t)GUARD >> i % 2 * 8);
    read_array(&t->values, t->period);
    for (int64_t i = 0; i < t->count; i++) {
        uint64_t bits = given       ? encode(t->values.values[i % t->period], t->dtype)
                        : size == 1 ? UG_POISON_BYTE
                                    : UG_POISON * 0x1000100010001U;
        memcpy(t->before + view.byte_offset + offset_of(&view, i), &bits, size);
    }
    for (const tensor *old = tensors; old < first_of(now); old++) /* as an allocator would */
        t->handle =
            strcmp(old->name, t->name) == 0 && old->bytes >= t->bytes ? old->handle : t->handle;
    view.data = t->handle = t->handle ? t->handle
                            : device  ? device->allocate(t->bytes)
                                      : allocate(t->bytes);
    need(t->handle != NULL, "out of device memory");
    if (device)
        need(device->upload(t->handle, 0, t->before, t->bytes, message) == UG_DONE, message);
    else
        memcpy(t->handle, t->before, t->bytes);
    t->argument = (ug_argument){t->name, t->role, flags, view};
}

static int passes(double got, double exact, double allowed, int excused, double largest)
{
    if (isnan(exact) || got == exact || (excused && !isfinite(got)))
        return 1;
    if (fabs(got) >= largest && isfinite(exact) && (got > 0 ? exact : -exact) + allowed > largest)
        return 1;
    return isfinite(got) && fabs(got - exact) <= allowed;
}

/* Sums over a result's elements, in units of their budgets. */
typedef struct whole {
    double errors, error_along, value_along;
} whole;

/* Precision that is lost everywhere, or a wrong scale, may show in no one element. */
static void check_whole(const tensor *t, whole sums)
{
    double scale = sums.error_along / sums.value_along;
    double times = sums.errors / (double)t->count / t->mean_allowed;
    if (fabs(scale) > t->scale_allowed)
        faults += printf("%s is %.6g times its exact value\n", t->name, 1 + scale) > 0;
    else if (times > 1)
        faults += printf("the mean error of %s is %.2g times too large\n", t->name, times) > 0;
}

static void check_result(tensor *t)
{
    DLTensor got = t->argument.tensor;
    int is_code = size_of(t->dtype->type) == 1 || t->dtype->fraction_bits < 0;
    const format *f = is_code                       ? t->dtype
                      : got.dtype.bits == 32        ? &fp32
                      : got.dtype.code == kDLBfloat ? &bf16
                                                    : &fp16;
    if (got.ndim != t->rank || memcmp(&got.dtype, &f->type, sizeof got.dtype) != 0 ||
        (t->rank && memcmp(got.shape, t->shape, t->rank * sizeof(int64_t)) != 0)) {
        printf("%s is missing, or has the wrong shape or dtype\n", t->name);
        faults++;
        return;
    }
    got.strides = got.strides ? got.strides : t->strides;
    size_t size = size_of(f->type), bytes = offset_of(&got, t->count - 1) + size;
    char *memory = allocate(bytes);
    download(memory, got.data, got.byte_offset, bytes);
    read_array(&t->exact, t->period);
    read_array(&t->allowed, t->period);
    read_array(&t->excused, t->period);
    double largest = is_code ? INFINITY : decode(encode(INFINITY, f) - 1, f);
    whole sums = {0, 0, 0};
    for (int64_t i = 0, shown = 0; i < t->count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, memory + offset_of(&got, i), size);
        double value = decode(bits, f), exact = t->exact.values[i % t->period],
               allowed = t->allowed.values[i % t->period];
        double error = (value - exact) / allowed, along = exact / allowed;
        if (isfinite(error * along))
            sums = (whole){sums.errors + fabs(error), sums.error_along + error * along,
                           sums.value_along + along * along};
        if (passes(value, exact, allowed,
                   t->excused.values && t->excused.values[i % t->period] != 0, largest))
            continue;
        faults++;
        if (shown++ < 5)
            printf("%s, element %lld: got %.9g, exact %.9g, allowed +-%.2g\n", t->name,
                   (long long)i, value, exact, allowed);
    }
    if (t->mean_allowed > 0)
        check_whole(t, sums);
    free(memory);
}

static void check_memory(const tensor *t)
{
    DLTensor view = {.ndim = t->rank, .dtype = t->dtype->type};
    view.shape = (int64_t *)t->shape;
    view.strides = (int64_t *)t->strides;
    size_t size = size_of(view.dtype);
    char *after = allocate(t->bytes);
    download(after, t->handle, 0, t->bytes);
    int changed = 0;
    for (int64_t i = 0; i < t->count; i++) {
        size_t at = GUARD_BYTES + t->offset * size + offset_of(&view, i);
        changed |= memcmp(after + at, t->before + at, size) != 0;
        memcpy(after + at, t->before + at, size);
    }
    if (changed && t->values.values && !t->clobbered)
        faults += printf("%s was overwritten\n", t->name) > 0;
    if (memcmp(after, t->before, t->bytes) != 0)
        faults += printf("memory around %s was written\n", t->name) > 0;
    free(after);
}

/* Runs one pass with the tensors of the roles up to `last`, and checks those of that role. Gives
 * whether it was done. */
static int run_pass(const ug_kernel *kernel, ug_role last, void **context)
{
    ug_argument *arguments[sizeof tensors / sizeof *tensors + 1] = {NULL};
    int count = 0, wanted = 0;
    for (ug_role role = UG_ROLE_INPUT; role <= last; role++) {
        EACH_TENSOR (t) {
            if (t->role != role)
                continue;
            arguments[count++] = &t->argument;
            wanted |= role == last;
            if (role == last && (kernel->flags & UG_KERNEL_ALLOCATES))
                t->argument.tensor = (DLTensor){.ndim = -1};
        }
    }
    if (!wanted)
        return 0;
    ug_call call = {sizeof call, op, kernel->data, arguments, settings[now], message};
    in_kernel = 1;
    ug_status status = last == UG_ROLE_OUTPUT ? kernel->forward(&call, context)
                                              : kernel->backward(&call, *context);
    in_kernel = 0;
    if (status == UG_DONE && device && device->synchronize)
        status = device->synchronize(message);
    if (now != LAST_CALL)
        return status == UG_DONE;
    need(status != UG_DECLINED, message);
    if (status != UG_DONE) {
        printf("the kernel failed: %s\n", message);
        exit(1);
    }
    EACH_TENSOR (t)
        if (t->role == last)
            check_result(t);
    return 1;
}

static void check_exit(void)
{
    if (!in_kernel)
        return;
    puts("the kernel ended the process");
    fflush(stdout);
    _exit(1);
}

static void compiling(int active)
{
    alarm(active ? 0 : seconds);
}

int main(int argc, char **argv)
{
    const char *path = argc > 1 ? argv[1] : library;
    printf("%s\n", summary);
    fflush(stdout);
    void *handle = dlopen(path, RTLD_LAZY), *symbol = handle ? dlsym(handle, "ulpgate_open") : NULL;
    need(symbol != NULL, dlerror());
    const ug_target *(*open_target)(const ug_host *);
    memcpy(&open_target, &symbol, sizeof symbol);
    static ug_host host = {UG_TARGET_ABI, sizeof host, NULL, NULL, message, .compiling = compiling};
    host.target = path;
    const ug_target *target = open_target(&host);
    need(target != NULL, message);
    device = target->device && target->device->allocate ? target->device : NULL;
    const ug_kernel *const *kernel = target->kernels;
    while (*kernel && strcmp((*kernel)->op, op) != 0)
        kernel++;
    need(*kernel != NULL, "the library has no kernel for this op");

    atexit(check_exit);
    for (;; now++) {
        EACH_TENSOR (t)
            place(t, device ? device->where : (DLDevice){kDLCPU, 0});
        void *context = NULL;
        alarm(seconds);
        if (run_pass(*kernel, UG_ROLE_OUTPUT, &context))
            run_pass(*kernel, UG_ROLE_GRADIENT, &context);
        if (now == LAST_CALL)
            break;
        if (context && (*kernel)->release)
            (*kernel)->release(context);
    }
    EACH_TENSOR (t)
        check_memory(t);
    puts(faults ? "FAILED" : "passed");
    return faults != 0;
}

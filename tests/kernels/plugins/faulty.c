/* A right fp32 SwiGLU that misbehaves as the environment variable FAULT says. A fault of the
 * forward pass needs a width of at least 5, which gives shrinking a boundary to find. */
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif

#include <math.h>
#include <stdlib.h>
#include <ulpgate/target.h>
#include <unistd.h>

enum { FAULTY_WIDTH = 5, COMPILE_SECONDS = 3, LATE_CALL = 100 };

static const char *const faults[] = {
    "none", /* also if FAULT is not set */
    /* In place of the forward pass: */
    "segfault",
    "abort",
    "exit", /* with status 0 */
    "hang",
    "fail",
    "decline", /* at any width */
    /* At any width, in one late call of each process: */
    "late_crash",
    "late_hang",
    /* Around it: */
    "slow_compile",    /* once in a process */
    "stray_write",     /* one element past the end of y */
    "overwrite_input", /* the first element of gate */
    "unwritten",       /* the last element of y */
    "flaky_bits",      /* the last bit of y, in every other call */
    "first_call",      /* y[0] is doubled in the first call for each size */
    "stale_cache",     /* y[0] is kept from the last call that had the same address and size */
    /* When the plug-in is opened: */
    "bad_abi",
    "open_fails",
    "unknown_op",
    "unknown_option",
    NULL,
};

static const char *fault;
static void (*compiling)(int active);

static int fault_is(const char *name)
{
    return strcmp(fault, name) == 0;
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

/* A real bad store, at an address that the compiler cannot see and the sanitizers do not check. */
__attribute__((no_sanitize("address", "undefined"))) static void store_to_unmapped_page(void)
{
    volatile uintptr_t address = 16;
    *(volatile int *)address = 1; /* NOLINT(clang-analyzer-core.FixedAddressDereference) */
}

static void misbehave_before(void)
{
    static int compiled;
    if (fault_is("segfault"))
        store_to_unmapped_page();
    if (fault_is("abort"))
        abort();
    if (fault_is("exit"))
        exit(0);
    while (fault_is("hang"))
        pause();
    if (fault_is("slow_compile") && !compiled) {
        compiled = 1;
        compiling(1);
        for (unsigned left = COMPILE_SECONDS; left > 0;)
            left = sleep(left);
        compiling(0);
    }
}

static void misbehave_after(float *gate, float *y, int64_t count)
{
    static unsigned calls;
    if (fault_is("stray_write"))
        y[count] = 1;
    if (fault_is("overwrite_input"))
        gate[0] = gate[0] == 1 ? 2.0f : 1.0f;
    static unsigned char seen[1 << 16];
    static struct {
        const float *gate;
        int64_t count;
        float y;
    } last;
    if (fault_is("first_call") && !seen[count % sizeof seen])
        y[0] *= 2;
    seen[count % sizeof seen] = 1;
    if (fault_is("stale_cache") && last.gate == gate && last.count == count)
        y[0] = last.y;
    last.gate = gate;
    last.count = count;
    last.y = y[0];
    if (fault_is("flaky_bits") && calls++ % 2)
        for (int64_t i = 0; i < count; i++)
            y[i] = nextafterf(y[i], 0);
}

static ug_status forward(const ug_call *call, void **context)
{
    (void)context;
    const int64_t *shape = ug_call_tensor(call, "gate")->shape;
    int64_t count = shape[0] * shape[1];
    int triggered = shape[1] >= FAULTY_WIDTH;
    float *gate = ug_call_data(call, "gate"), *y = ug_call_data(call, "y");
    const float *up = ug_call_data(call, "up");

    if (fault_is("decline"))
        return ug_say(UG_DECLINED, call->message, "declined on purpose");
    static int calls;
    calls++;
    if (calls == LATE_CALL && fault_is("late_crash"))
        abort();
    while (calls == LATE_CALL && fault_is("late_hang"))
        pause();
    if (triggered && fault_is("fail"))
        return ug_say(UG_FAILED, call->message, "failed on purpose");
    if (triggered)
        misbehave_before();
    int64_t written = triggered && fault_is("unwritten") ? count - 1 : count;
    for (int64_t i = 0; i < written; i++)
        y[i] = (float)(gate[i] * sigmoid(gate[i]) * up[i]);
    if (triggered)
        misbehave_after(gate, y, count);
    return UG_DONE;
}

static ug_status backward(const ug_call *call, void *context)
{
    (void)context;
    const int64_t *shape = ug_call_tensor(call, "gate")->shape;
    const float *gate = ug_call_data(call, "gate"), *up = ug_call_data(call, "up");
    const float *grad_y = ug_call_data(call, "grad_y");
    float *grad_gate = ug_call_data(call, "grad_gate"), *grad_up = ug_call_data(call, "grad_up");

    for (int64_t i = 0; i < shape[0] * shape[1]; i++) {
        double open = sigmoid(gate[i]);
        if (grad_gate)
            grad_gate[i] = (float)(open * (1 + gate[i] * (1 - open)) * up[i] * grad_y[i]);
        if (grad_up)
            grad_up[i] = (float)(open * gate[i] * grad_y[i]);
    }
    return UG_DONE;
}

static int fault_is_known(void)
{
    for (const char *const *name = faults; *name; name++)
        if (fault_is(*name))
            return 1;
    return 0;
}

const ug_target *ulpgate_open(const ug_host *host)
{
    static ug_kernel swiglu;
    static const ug_kernel *const kernels[] = {&swiglu, NULL};
    static ug_target target;

    const char *chosen = getenv("FAULT");
    fault = chosen ? chosen : "none";
    compiling = host->compiling;
    if (!fault_is_known()) {
        ug_say(UG_FAILED, host->message, "FAULT \"%s\" is not one of those in faulty.c", fault);
        return NULL;
    }
    if (fault_is("open_fails")) {
        ug_say(UG_FAILED, host->message, "failed to open on purpose");
        return NULL;
    }

    swiglu = (ug_kernel){
        .size = sizeof swiglu,
        .op = fault_is("unknown_op") ? "no_such_op" : "swiglu",
        .dtypes = UG_OFFERS_FP32,
        .options = fault_is("unknown_option") ? "no_such_option" : NULL,
        .forward = forward,
        .backward = backward,
    };
    target = (ug_target){
        .abi = fault_is("bad_abi") ? UG_TARGET_ABI + 1 : UG_TARGET_ABI,
        .size = sizeof target,
        .kernels = kernels,
    };
    return &target;
}

/* Our `cpu` kernels with one bug planted around them, which the environment variable BUG names.
 * KERNELS is the path of cpu.so. A bug changes what a kernel is told, or what it has written. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <ulpgate/target.h>
#include <unistd.h>

typedef struct bug {
    const char *name, *op;
    const char *setting; /* is multiplied by `factor`; or else `tensor` is, once it is written */
    const char *tensor;
    double factor;
    void (*spoil)(const ug_call *call, bool backward); /* or this runs after each pass */
    int sound_passes;                                  /* forward ones, before it begins */
} bug;

static float load(const DLTensor *tensor, int64_t at)
{
    const char *data = (const char *)tensor->data + tensor->byte_offset;
    uint32_t bits = tensor->dtype.bits == 16 ? (uint32_t)((const uint16_t *)data)[at] << 16
                                             : ((const uint32_t *)data)[at];
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* In fp32 or bf16. */
static void store(const DLTensor *tensor, int64_t at, float value)
{
    char *data = (char *)tensor->data + tensor->byte_offset;
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (tensor->dtype.bits == 16)
        ((uint16_t *)data)[at] = (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
    else
        ((uint32_t *)data)[at] = bits;
}

static int64_t elements(const DLTensor *tensor)
{
    int64_t count = 1;
    for (int axis = 0; axis < tensor->ndim; axis++)
        count *= tensor->shape[axis];
    return count;
}

static void multiply(const DLTensor *tensor, int64_t first, int64_t end, double factor)
{
    for (int64_t at = first; at < end; at++)
        store(tensor, at, (float)(load(tensor, at) * factor));
}

static const bug *planted;
static const ug_kernel *real;
static int passes;

/* The sines are negated while the backward pass runs. */
static void turn_the_wrong_way(const ug_call *call, bool backward)
{
    const DLTensor *sines = ug_call_tensor(call, "sin");
    if (!backward)
        return;
    multiply(sines, 0, elements(sines), -1);
    real->backward(call, NULL);
    multiply(sines, 0, elements(sines), -1);
}

static void count_ignored_labels(const ug_call *call, bool backward)
{
    const int64_t *labels = ug_call_data(call, "target");
    int64_t rows = elements(ug_call_tensor(call, "target")), counted = 0;
    for (int64_t row = 0; row < rows; row++)
        counted += labels[row] >= 0;
    for (ug_argument *const *argument = call->arguments; *argument; argument++)
        if ((*argument)->role == (backward ? UG_ROLE_GRADIENT : UG_ROLE_OUTPUT))
            multiply(&(*argument)->tensor, 0, elements(&(*argument)->tensor),
                     (double)counted / (double)rows);
}

static void drop_last_row(const ug_call *call, bool backward)
{
    const DLTensor *gradient = ug_call_tensor(call, "grad_up");
    if (backward)
        multiply(gradient, elements(gradient) - gradient->shape[1], elements(gradient), 0);
}

static void leave_last_column(const ug_call *call, bool backward)
{
    const DLTensor *y = ug_call_tensor(call, "y");
    for (int64_t row = 1; !backward && row <= y->shape[0]; row++)
        multiply(y, row * y->shape[1] - 1, row * y->shape[1], 0);
}

static void overwrite_input(const ug_call *call, bool backward)
{
    if (backward)
        store(ug_call_tensor(call, "gate"), 0, 7);
}

static void crash(const ug_call *call, bool backward)
{
    (void)call;
    if (backward)
        abort();
}

static void hang(const ug_call *call, bool backward)
{
    (void)call;
    if (backward)
        sleep(3600);
}

static const bug bugs[] = {
    {"halved_weight_gradient", "rms_norm", .tensor = "grad_weight", .factor = 0.5},
    {"wrong_eps", "rms_norm", "eps", .factor = 0.1},
    {"no_offset", "fused_add_rms_norm", "offset", .factor = 0},
    {"residual_gradient_doubled", "fused_add_rms_norm", .tensor = "grad_residual", .factor = 2},
    {"rope_backward_sign", "rope", .spoil = turn_the_wrong_way},
    {"key_gradient_lost", "multimodal_rope", .tensor = "grad_k", .factor = 0},
    {"mean_counts_ignored", "cross_entropy", .spoil = count_ignored_labels},
    {"fused_mean_counts_ignored", "linear_cross_entropy", .spoil = count_ignored_labels},
    {"no_softcap", "cross_entropy", "softcap", .factor = 0},
    {"head_gradient_a_tenth_off", "linear_cross_entropy", .tensor = "grad_weight", .factor = 1.1},
    {"dropped_row", "swiglu", .spoil = drop_last_row},
    {"dropped_column", "geglu", .spoil = leave_last_column},
    /* Within the budget of any one call in bf16. */
    {"slight_bias", "rms_norm", .tensor = "grad_x", .factor = 1.04},
    {"from_step_5", "cross_entropy", .tensor = "grad_logits", .factor = 0.5, .sound_passes = 5},
    {"overwrite", "swiglu", .spoil = overwrite_input},
    {"crash", "rope", .spoil = crash, .sound_passes = 7},
    {"hang", "rope", .spoil = hang},
};

/* A run of 32 steps has 33 passes, and the next one counts anew. */
static bool is_active(void)
{
    return (passes - 1) % 33 >= planted->sound_passes;
}

static ug_status run(const ug_call *call, void **context, bool backward)
{
    enum { MOST = 32 };
    ug_setting changed;
    const ug_setting *settings[MOST] = {0};
    ug_call told = *call;
    told.settings = settings;
    passes += !backward;
    for (int i = 0; call->settings[i]; i++) {
        settings[i] = call->settings[i];
        if (planted->setting && strcmp(settings[i]->name, planted->setting) == 0) {
            changed = *settings[i];
            changed.number *= planted->factor;
            settings[i] = &changed;
        }
    }
    ug_status status = backward ? real->backward(&told, *context) : real->forward(&told, context);
    const DLTensor *result = planted->tensor ? ug_call_tensor(call, planted->tensor) : NULL;
    if (result && is_active())
        multiply(result, 0, elements(result), planted->factor);
    if (planted->spoil && is_active())
        planted->spoil(call, backward);
    return status;
}

static ug_status forward(const ug_call *call, void **context)
{
    return run(call, context, false);
}

static ug_status backward(const ug_call *call, void *context)
{
    return run(call, &context, true);
}

const ug_target *ulpgate_open(const ug_host *host)
{
    static const ug_kernel *kernels[64];
    static ug_kernel spoilt;
    static ug_target target = {.abi = UG_TARGET_ABI, .size = sizeof target, .kernels = kernels};
    const char *name = getenv("BUG"), *path = getenv("KERNELS");
    for (size_t i = 0; name && i < sizeof bugs / sizeof *bugs; i++)
        planted = strcmp(bugs[i].name, name) == 0 ? &bugs[i] : planted;
    void *library = planted && path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    void *symbol = library ? dlsym(library, "ulpgate_open") : NULL;
    if (!symbol) {
        ug_say(UG_FAILED, host->message, "BUG must name a bug, and KERNELS a library");
        return NULL;
    }
    const ug_target *(*open_real)(const ug_host *);
    memcpy(&open_real, &symbol, sizeof symbol);
    const ug_target *right = open_real(host);
    for (int i = 0; right->kernels[i]; i++) {
        kernels[i] = right->kernels[i];
        if (strcmp(kernels[i]->op, planted->op) == 0) {
            spoilt = *(real = kernels[i]);
            spoilt.forward = forward;
            spoilt.backward = backward;
            kernels[i] = &spoilt;
        }
    }
    return &target;
}

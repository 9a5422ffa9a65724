/* A library for the worker that opens a target, runs softmax forward once and prints the result. */
#include <stdlib.h>
#include <ulpgate/target.h>

const char *ug_op_signature(const char *op);
int ug_worker_main(const ug_target *(*open)(const ug_host *));
void ug_worker_forks_with(int (*hook)(void));

void ug_worker_forks_with(int (*hook)(void))
{
    (void)hook;
}

const char *ug_op_signature(const char *op)
{
    (void)op;
    return "{\"tensors\": [\"x\"], \"options\": [], \"outputs\": [\"y\"]}";
}

int ug_worker_main(const ug_target *(*open)(const ug_host *))
{
    char message[UG_MESSAGE_SIZE] = "";
    ug_host host = {UG_TARGET_ABI, sizeof host, getenv("TARGET"),
                    "cpu",         message,     .compiling = NULL};
    const ug_target *target = open(&host);
    if (!target) {
        puts(message);
        exit(3);
    }

    float values[] = {9, 1, 9, 1};
    int64_t shape[] = {1, 2}, strides[] = {4, 2};
    DLTensor strided = {values, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, strides, sizeof(float)};
    ug_argument x = {"x", UG_ROLE_INPUT, 0, strided}, y = {"y", UG_ROLE_OUTPUT, 0, {.ndim = -1}};
    ug_argument *arguments[] = {&x, &y, NULL};
    const ug_setting *settings[] = {NULL};
    ug_call call = {sizeof call, "softmax", NULL, arguments, settings, message};
    void *context = NULL;
    if (target->kernels[0]->forward(&call, &context) != UG_DONE) {
        puts(message);
        exit(1);
    }
    const float *result = ug_call_data(&call, "y");
    printf("%g %g\n", result[0], result[y.tensor.strides[1]]);
    exit(0);
}

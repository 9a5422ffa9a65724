/* Compiles the kernels of ops with the real NVRTC, which needs no GPU, and prints the processor
 * time that each mode took. "shared" stands for the kernels of no op. With --source it prints the
 * CUDA source instead. */
#include "fuzz/trial/trial.h"
#include "oracle/gpu/run.h"
#include "oracle/gpu/tensors.h"
#include "oracle/graph/shaken.h"
#include "tests/oracle/own_ops.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

static bool only_source;

static bool compile(ug_compiler *compiler, const ug_gpu_file *files, ug_error *error)
{
    if (only_source)
        return puts(files->text) >= 0;
    clock_t start = clock();
    void *image = ug_compile(compiler, files, error);
    printf(" %.2f", (double)(clock() - start) / CLOCKS_PER_SEC);
    free(image);
    return image != NULL;
}

static bool compile_op(ug_compiler *compiler, const char *name, ug_error *error)
{
    static const ug_mode modes[] = {UG_VALUES, UG_BUDGETS, UG_OVERFLOWS, UG_VALUES};
    if (strcmp(name, "shared") == 0)
        return compile(compiler, ug_gpu_reductions, error) &&
               compile(compiler, ug_gpu_tensor_files, error) &&
               compile(compiler, ug_mirror_files, error) &&
               compile(compiler, ug_values_files, error);
    int op = ug_op_find(name, error);
    const ug_plan *plan = op < 0 ? NULL : ug_op_plan(op, NULL, error);
    const ug_plan *shaken =
        plan ? ug_plan_shaken(plan, true, error) : NULL; /* takes the last mode */
    bool ok = shaken != NULL;
    for (int i = 0; ok && i < UG_COUNT(modes); i++) {
        ug_text source = {0};
        ug_gpu_plan *program =
            ug_program_make(i + 1 < UG_COUNT(modes) ? plan : shaken, modes[i], &source, error);
        ok = program && compile(compiler, ug_files_of_program(source.data).all, error);
        ug_programs_free(program);
        ug_text_free(&source);
    }
    return ok;
}

int main(int argc, char **argv)
{
    ug_error error;
    ug_compiler compiler;
    only_source = argc > 1 && strcmp(argv[1], "--source") == 0;
    bool ok = add_own_ops(&error) && (only_source || ug_compiler_open(&compiler, 13, 90, &error));
    for (int i = 1 + only_source; ok && i < argc; i++) {
        printf("%s%s", only_source ? "// " : "", argv[i]);
        if (only_source)
            puts("");
        ok = compile_op(&compiler, argv[i], &error);
        puts("");
    }
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    return ok ? 0 : (int)error.kind;
}

/* A cached file is named by the hash of all that went into it, and ends in the hash of its code. It
 * appears at once, so processes can share the folder; one that is damaged is compiled again. */
#include "oracle/gpu/compiler.h"

#include "base/embed.h"
#include "base/macros.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

UG_EMBED(dtype_h, "base/dtype.h");
UG_EMBED(primitives_h, "oracle/graph/primitives.h");
UG_EMBED(rounding_h, "oracle/budget/rounding.h");
UG_EMBED(shared_narrow_h, "base/narrow.h");
UG_EMBED(grid_h, "oracle/budget/grid.h");
UG_EMBED(code_score_h, "oracle/budget/code_score.h");
UG_EMBED(codes_cuh, "oracle/gpu/kernels/codes.cuh");
UG_EMBED(rule_h, "oracle/budget/rule.h");
UG_EMBED(score_h, "oracle/budget/score.h");
UG_EMBED(arguments_h, "oracle/gpu/kernels/arguments.h");
UG_EMBED(platform_cuh, "oracle/gpu/kernels/platform.cuh");
UG_EMBED(elements_cuh, "oracle/gpu/kernels/elements.cuh");
UG_EMBED(sweep_cuh, "oracle/gpu/kernels/sweep.cuh");

/* NVRTC has no standard headers: platform.cuh declares what those would. */
static const ug_gpu_file shared[] = {
    {"base/dtype.h", dtype_h},
    {"oracle/graph/primitives.h", primitives_h},
    {"oracle/budget/rounding.h", rounding_h},
    {"base/narrow.h", shared_narrow_h},
    {"oracle/budget/grid.h", grid_h},
    {"oracle/budget/code_score.h", code_score_h},
    {"oracle/gpu/kernels/codes.cuh", codes_cuh},
    {"oracle/budget/rule.h", rule_h},
    {"oracle/budget/score.h", score_h},
    {"oracle/gpu/kernels/arguments.h", arguments_h},
    {"oracle/gpu/kernels/platform.cuh", platform_cuh},
    {"oracle/gpu/kernels/elements.cuh", elements_cuh},
    {"oracle/gpu/kernels/sweep.cuh", sweep_cuh},
    {"base/error.h", ""},
    {"math.h", ""},
    {"stdbool.h", ""},
    {"stddef.h", ""},
    {"stdint.h", ""},
    {"string.h", ""},
};

enum { FORMAT = 1, MAX_FILES = 32, LARGEST_IMAGE = 1 << 28, SEAL = sizeof(ug_digest) };

typedef struct job {
    const char *names[MAX_FILES], *texts[MAX_FILES]; /* the source is the first */
    int n_files;
    char target[32];
    const char *options[4];
} job;

static void add_file(job *j, const ug_gpu_file *file)
{
    for (int i = 0; i < j->n_files; i++)
        if (strcmp(j->names[i], file->name) == 0)
            return;
    j->names[j->n_files] = file->name;
    j->texts[j->n_files++] = file->text;
}

/* False where there is no folder for it. */
static bool find_in_cache(const ug_compiler *compiler, const job *j, ug_path *path)
{
    const char *own = getenv("ULPGATE_CACHE"), *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    ug_path folder;
    if (own && *own)
        folder = ug_path_of("%s", own);
    else if (caches && *caches == '/')
        folder = ug_path_of("%s/ulpgate", caches);
    else if (home && *home)
        folder = ug_path_of("%s/.cache/ulpgate", home);
    else
        return false;

    ug_text key = {0};
    ug_text_add(&key, "%d.%d", compiler->major, compiler->minor);
    for (int i = 0; i < UG_COUNT(j->options); i++)
        ug_text_add(&key, " %s", j->options[i]);
    for (int i = 0; i < j->n_files; i++)
        ug_text_add(&key, " %s %s", j->names[i],
                    ug_digest_of(j->texts[i], strlen(j->texts[i])).text);
    *path = ug_path_of("%s/gpu-%d/%s.cubin", folder.text, FORMAT,
                       ug_digest_of(key.data, key.length).text);
    bool whole = !key.failed;
    ug_text_free(&key);
    return whole;
}

static char *read_cached(const char *path)
{
    ug_error ignored;
    size_t size = 0;
    char *image = ug_file_read(path, LARGEST_IMAGE, &size, &ignored);
    if (image && size > SEAL &&
        memcmp(ug_digest_of(image, size - SEAL).text, image + size - SEAL, SEAL) == 0)
        return image;
    free(image);
    return NULL;
}

static void explain(const ug_nvrtc *nvrtc, void *program, int status, ug_error *error)
{
    size_t size = 0;
    if (program)
        nvrtc->nvrtcGetProgramLogSize(program, &size);
    char *log = calloc(size + 1, 1);
    if (log && size)
        nvrtc->nvrtcGetProgramLog(program, log);
    if (log && ug_ends_with(log, "\n"))
        log[strlen(log) - 1] = '\0';
    ug_error_set(error, UG_CANNOT_RUN, "compiling failed with status %d: %s", status,
                 log ? log : "");
    free(log);
}

/* The code has room after it for the seal. */
static char *translate(const ug_nvrtc *nvrtc, const job *j, size_t *size, ug_error *error)
{
    void *program = NULL;
    int status = nvrtc->nvrtcCreateProgram(&program, j->texts[0], j->names[0], j->n_files - 1,
                                           j->texts + 1, j->names + 1);
    if (!status)
        status = nvrtc->nvrtcCompileProgram(program, UG_COUNT(j->options), j->options);
    if (!status)
        status = nvrtc->nvrtcGetCUBINSize(program, size);
    char *image = status ? NULL : malloc(*size + SEAL);
    if (image && (status = nvrtc->nvrtcGetCUBIN(program, image))) {
        free(image);
        image = NULL;
    }
    if (status)
        explain(nvrtc, program, status, error);
    else if (!image)
        (void)ug_fail_memory(error);
    if (program)
        nvrtc->nvrtcDestroyProgram(&program);
    return image;
}

static void prepare(const ug_compiler *compiler, const ug_gpu_file *files, job *j)
{
    /* With no contraction, as on the host. */
    *j = (job){.options = {j->target, "--fmad=false", "--std=c++17", "-default-device"}};
    UG_FORMAT(j->target, "--gpu-architecture=sm_%d", compiler->architecture);
    for (; files->name && j->n_files + UG_COUNT(shared) < MAX_FILES; files++)
        add_file(j, files);
    for (int i = 0; i < UG_COUNT(shared); i++)
        add_file(j, &shared[i]);
}

/* Each release of NVRTC adds architectures and drops others: 13 has no sm_70. */
static bool can_compile(void *context, ug_error *why_not)
{
    ug_compiler *compiler = context;
    job j;
    size_t size = 0;
    compiler->nvrtc.nvrtcVersion(&compiler->major, &compiler->minor);
    prepare(compiler, (const ug_gpu_file[]){{"empty.cu", ""}, {0}}, &j);
    char *image = translate(&compiler->nvrtc, &j, &size, why_not);
    bool compiled = image != NULL;
    free(image);
    return compiled || ug_fail_at(why_not, "NVRTC %d.%d cannot compile for sm_%d", compiler->major,
                                  compiler->minor, compiler->architecture);
}

bool ug_compiler_open(ug_compiler *compiler, int newest, int architecture, ug_error *error)
{
    *compiler = (ug_compiler){.architecture = architecture};
    ug_library_trial trial = {can_compile, compiler};
    return (compiler->cuda = ug_nvrtc_load(&compiler->nvrtc, newest, trial, error)) != 0;
}

bool ug_is_compiled(const ug_compiler *compiler, const ug_gpu_file *files)
{
    job j;
    ug_path path;
    prepare(compiler, files, &j);
    return find_in_cache(compiler, &j, &path) && ug_is_file(path.text);
}

void *ug_compile(ug_compiler *compiler, const ug_gpu_file *files, ug_error *error)
{
    job j;
    prepare(compiler, files, &j);
    ug_path path;
    bool caches = find_in_cache(compiler, &j, &path);
    char *image = caches ? read_cached(path.text) : NULL;
    if (image)
        return image;
    size_t size = 0;
    if (compiler->compiling)
        compiler->compiling(1);
    image = translate(&compiler->nvrtc, &j, &size, error);
    if (compiler->compiling)
        compiler->compiling(0);
    compiler->compiled++;
    if (image && caches) {
        ug_error ignored; /* a cache that cannot be written only costs time */
        memcpy(image + size, ug_digest_of(image, size).text, SEAL);
        ug_file_write(path.text, image, size + SEAL, &ignored);
    }
    return image;
}

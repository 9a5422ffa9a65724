/* ulpgate converge */
#include "ci/converge/converge.h"
#include "base/parallel.h"
#include "ci/converge/native/model.h"
#include "cli/terminal.h"

static const cli_flag flag_dtype = {"--dtype", "LIST", "any of fp32,bf16,fp16 (default fp32,bf16)"};
static const cli_flag flag_seed = {"--seed", "N", "of the weights and the data (default 0)"};
static const cli_flag flag_size = {"--size", "SIZE",
                                   "of a model: small or full (default: full on a CUDA GPU)"};
static const cli_flag flag_variant = {"--variant", "LIST",
                                      "of a model: logits, fused_loss or both (default both)"};
static const cli_flag flag_jobs = {"--jobs", "N",
                                   "runs at once (default: by the cores and the GPU's memory)"};
static const cli_flag flag_checkpoints = {"--checkpoints", "",
                                          "instead, check what training saves"};
static const cli_flag flag_list = {"--list", "", "name the native models, and run nothing"};

static int list(const cli_arguments *arguments, ug_error *error)
{
    json_t *models = json_array();
    for (const ug_model *model = ug_models; model < ug_models + ug_model_count; model++) {
        json_array_append_new(models,
                              json_pack("{ss ss}", "name", model->name, "summary", model->summary));
        if (cli_prints(arguments))
            printf("%-15s %s\n", model->name, model->summary);
    }
    json_auto_t *json = json_pack("{si so}", "format", 1, "models", models);
    return cli_write_json(arguments, json, error) ? 0 : -1;
}

static bool read_variants(const char *words, uint32_t *variants, ug_error *error)
{
    char word[64];
    *variants = 0;
    while (ug_next_word(&words, word, sizeof word)) {
        int variant = ug_choose("variant", word, ug_variant_names, UG_VARIANTS, error);
        if (variant < 0)
            return false;
        *variants |= UG_BIT(variant);
    }
    *variants = *variants ? *variants : UG_BIT(UG_VARIANTS) - 1;
    return true;
}

static bool read_size(const char *word, ug_model_size *size, ug_error *error)
{
    static const char *const names[] = {"small", "full"};
    int index = word ? ug_choose("size", word, names, UG_COUNT(names), error) : -1;
    *size = index < 0 ? UG_SIZE_AUTOMATIC : index ? UG_SIZE_FULL : UG_SIZE_SMALL;
    return !word || index >= 0;
}

static int run(const cli_arguments *arguments, ug_error *error)
{
    if (cli_value(arguments, &flag_list))
        return list(arguments, error);
    ug_convergence c = {.models = arguments->operands,
                        .n_models = arguments->n_operands,
                        .checkpoints = cli_value(arguments, &flag_checkpoints) != NULL,
                        .jobs_named = cli_value(arguments, &flag_jobs) != NULL,
                        .dtypes_named = cli_value(arguments, &flag_dtype) != NULL,
                        .findings = cli_findings_folder(),
                        .scratch = CLI_WORK_FOLDER "/scratch",
                        .show = cli_show_model_progress,
                        .show_step = cli_show_model_step};
    c.dtypes = c.checkpoints ? UG_CASE_DTYPES : UG_BIT(UG_FP32) | UG_BIT(UG_BF16);
    int64_t seed = 0, jobs = UG_MIN(ug_cores(), 8);
    if (!cli_dtypes(arguments, &flag_dtype, &c.dtypes, error) ||
        !cli_integer(arguments, &flag_seed, 0, INT64_MAX, &seed, error) ||
        !cli_integer(arguments, &flag_jobs, 1, UG_MAX_JOBS, &jobs, error) ||
        !read_variants(cli_value(arguments, &flag_variant), &c.variants, error) ||
        !read_size(cli_value(arguments, &flag_size), &c.size, error) ||
        !cli_pool_options(arguments, &c.pool, error))
        return -1;
    c.seed = (uint64_t)seed;
    c.pool.jobs = (int)jobs;
    return cli_conclude(arguments, ug_converge(&c, error),
                        c.checkpoints ? cli_print_checkpoints : cli_print_models, error);
}

const cli_command cli_converge = {
    .name = "converge",
    .usage = "[MODEL...] --target T [flags]",
    .summary = "Train mini models on a target's kernels, and give each model a tier",
    .details =
        "A model is one of --list, hf:MODEL_TYPE or hf:PATH of a config.json; with none, all the\n"
        "native ones are trained. Each kernel call is judged in place, and gradients, losses and\n"
        "weights are held against what right implementations give. A failure is stored "
        "under\n" CLI_FINDINGS " as a case for `replay`.\n"
        "\nExamples:\n"
        "  ulpgate converge mini_llama3 --target cpu\n"
        "  ulpgate converge --target my_kernels.py --dtype bf16\n"
        "  ulpgate converge hf:llama hf:gemma2 --target liger\n"
        "  ulpgate converge --checkpoints --target liger\n",
    .flags = {TARGET_FLAGS, &flag_dtype, &flag_seed, &flag_size, &flag_variant, &flag_jobs,
              &flag_checkpoints, &flag_list, &flag_json},
    .judges = true,
    .run = run,
};

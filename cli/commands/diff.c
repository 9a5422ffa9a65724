/* ulpgate diff */
#include "ci/converge/checkpoints/diff.h"

#include "cli/terminal.h"

#include <unistd.h>

static const cli_flag flag_dtype = {"--dtype", "DTYPE",
                                    "that B's floats must have (default: the same as A's)"};
static const cli_flag flag_keys_only = {"--keys-only", "",
                                        "compare keys, shapes and dtypes, and no values"};
static const cli_flag flag_adapter = {"--adapter", "DIR",
                                      "B is A with this LoRA adapter merged in"};
static const cli_flag flag_noise = {"--noise", "PATH,...",
                                    "other right runs of A, which show how far B may be from it"};

static bool read_noise(const char *list, ug_diff *diff, ug_path *paths, ug_error *error)
{
    while (list && *list) {
        if (diff->n_noise == UG_MAX_NOISE)
            return ug_fail(error, UG_BAD_INPUT, "--noise takes at most %d runs", UG_MAX_NOISE);
        size_t length = access(list, F_OK) == 0 ? strlen(list) : strcspn(list, ",");
        paths[diff->n_noise] = ug_path_of("%.*s", (int)length, list);
        diff->noise[diff->n_noise] = paths[diff->n_noise].text;
        diff->n_noise++;
        list += length + (list[length] == ',');
    }
    return true;
}

static bool read_arguments(const cli_arguments *arguments, ug_diff *diff, ug_path *noise,
                           ug_error *error)
{
    if (arguments->n_operands != 2)
        return ug_fail(error, UG_BAD_INPUT,
                       "diff needs two checkpoints, not %d; give a sharded one by its folder",
                       arguments->n_operands);
    *diff = (ug_diff){.expected = arguments->operands[0],
                      .got = arguments->operands[1],
                      .adapter = cli_value(arguments, &flag_adapter),
                      .keys_only = cli_value(arguments, &flag_keys_only) != NULL,
                      .check = UG_CHECK_VALUES};
    const char *name = cli_value(arguments, &flag_dtype);
    ug_dtype dtype;
    if (name && !ug_dtype_parse(name, &dtype, error))
        return false;
    diff->dtype = name ? dtype : UG_NO_DTYPE;
    if (diff->adapter && cli_value(arguments, &flag_noise))
        return ug_fail(error, UG_BAD_INPUT, "a merge has a budget, so --adapter takes no --noise");
    return read_noise(cli_value(arguments, &flag_noise), diff, noise, error);
}

static int run(const cli_arguments *arguments, ug_error *error)
{
    ug_diff diff;
    ug_path noise[UG_MAX_NOISE];
    if (!read_arguments(arguments, &diff, noise, error))
        return -1;
    return cli_conclude(arguments, ug_diff_report(&diff, error), cli_print_checkpoints, error);
}

const cli_command cli_diff = {
    .name = "diff",
    .usage = "A B [flags]",
    .summary = "Check that checkpoint B is what checkpoint A says it should be",
    .details =
        "Each is a safetensors file, an index of shards, or a folder. B must have A's keys, "
        "shapes,\n"
        "dtypes and values. If B is a PEFT adapter and A is not, A is its base, and B must have\n"
        "exactly the tensors that its adapter_config.json asks for.\n"
        "\n"
        "A folder stands for its model.safetensors, its index or its\n"
        "adapter_model.safetensors, in that order. The dtypes F4, F6_E2M3, F6_E3M2 and\n"
        "C64 are compared as bytes. If something cannot be checked, or --noise is too\n"
        "noisy to tell, the exit status is 3.\n"
        "\nExamples:\n"
        "  ulpgate diff unbroken/ resumed/                   the same, bit for bit?\n"
        "  ulpgate diff fp32/ export/ --dtype bf16           rounded to the nearest?\n"
        "  ulpgate diff base/ trained/ --keys-only           nothing lost, added or renamed?\n"
        "  ulpgate diff base/ adapter/                       adapters only, and all of them?\n"
        "  ulpgate diff base/ merged/ --adapter adapter/     W + scaling * B * A?\n"
        "  ulpgate diff run1/ two-gpus/ --noise run2/,run3/  as near as reruns are?\n",
    .flags = {&flag_dtype, &flag_keys_only, &flag_adapter, &flag_noise, &flag_json},
    .judges = true,
    .run = run,
};

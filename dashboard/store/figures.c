/* Figures, and what tells whether two results are of the same cases. */
#include "dashboard/store/figures.h"

#include "base/json_lists.h"
#include "base/macros.h"
#include "base/random.h"
#include "oracle/graph/op.h"

#include <math.h>

/* Far more than `ci` lists. Each is looked at for each output. */
enum { MOST_TRIALS = 500 };

/* Within what a column holds. A figure that is not finite is left out; the report still has it. */
static void set_figure(json_t *row, const char *column, double value)
{
    if (isfinite(value) && value >= 0)
        json_object_set_new(row, column, json_real(value < 1e-30 ? 0 : fmin(value, 1e30)));
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return ug_hash_bytes(hash, text, strlen(text));
}

/* A score is relative to its own tier's budget, so only the outputs in the result's tier count.
 * Gives a hash of which those are. */
static uint64_t set_scores(json_t *row, const json_t *result)
{
    double logs = 0, worst = NAN;
    int count = 0;
    uint64_t counted = 0;
    UG_EACH_MEMBER (name, output, json_object_get(result, "outputs")) {
        if (!ug_json_agree(output, result, "tier"))
            continue;
        double mean = ug_json_number_at(output, "mean_score");
        worst = fmax(worst, ug_json_number_at(output, "worst_score"));
        if (mean > 0 && isfinite(mean)) {
            logs += log(mean);
            count++;
            counted ^= hash_text(0, name);
        }
    }
    set_figure(row, "worst_score", worst);
    if (count)
        set_figure(row, "score", exp(logs / count));
    return counted;
}

static void set_model_figures(json_t *row, const json_t *result)
{
    static const char *const figures[] = {"losses", "log_probabilities", "weights"};
    const json_t *drift = json_object_get(result, "drift"), *loosest = NULL;
    for (int i = 0; i < UG_COUNT(figures); i++) {
        const json_t *figure = ug_json_at(result, "tolerance", figures[i]);
        double value = ug_json_number_at(figure, "value");
        set_figure(row, figures[i], value);
        if (value >= 0 && !(value <= ug_json_number_at(loosest, "value")))
            loosest = figure;
    }
    set_figure(row, "noise", ug_json_number_at(loosest, "noise"));
    set_figure(row, "level", ug_json_number_at(result, "level"));
    set_figure(row, "drift", ug_json_number_at(drift, "value"));
    set_figure(row, "drift_limit", ug_json_number_at(drift, "limit"));
}

/* Over the `fused` budget. An output with no `worst_error` has that figure if it is `fused`, and
 * otherwise for the cases that `ci` lists. NaN if none of those shows why it is not `fused`. */
static double error_of(const json_t *result, const char *name, const json_t *output)
{
    static const char *const lists[] = {"trials", "samples"};
    if (json_object_get(output, "worst_error"))
        return ug_json_number_at(output, "worst_error");
    if (ug_json_is(output, "tier", "fused"))
        return ug_json_number_at(output, "worst_score");
    double worst = 0;
    for (int i = 0; i < UG_COUNT(lists); i++) {
        const json_t *trials = json_object_get(result, lists[i]);
        UG_EACH_MEMBER (id, trial, json_object_size(trials) <= MOST_TRIALS ? trials : NULL)
            worst = fmax(worst, ug_json_number_at(json_object_get(trial, "scores"), name));
    }
    return worst > 1 ? worst : NAN;
}

/* A crash or a NaN has no size, and the other cases' small errors must not stand in for it. */
static void set_error(json_t *row, const json_t *result)
{
    double worst = 0;
    bool explained = false;
    UG_EACH_MEMBER (name, output, json_object_get(result, "outputs")) {
        if (!*ug_json_string_at(output, "tier"))
            continue;
        double error = error_of(result, name, output);
        if (!isfinite(error))
            return;
        worst = fmax(worst, error);
        explained |= ug_json_agree(output, result, "tier");
    }
    if (explained)
        set_figure(row, "error", worst);
}

ug_state ug_worst_tier(const json_t *tiers)
{
    ug_state worst = UG_STATE_FUSED;
    UG_EACH_MEMBER (name, tier, tiers) {
        ug_state state = ug_state_named(ug_json_string_at(tiers, name));
        worst = UG_MAX(worst, ug_state_is_tier(state) ? state : UG_STATES);
    }
    return json_object_size(tiers) ? worst : UG_STATES;
}

static bool is_in_catalogue(const char *name)
{
    for (int op = 0; op < ug_op_count(); op++)
        if (!ug_op_at(op)->definition && strcmp(ug_op_at(op)->name, name) == 0)
            return true;
    return false;
}

/* `ci` gives the digest of a user's own op. Other commands do not tell it from the catalogue's. */
static void describe_op(json_t *row, const json_t *result, const json_t *report)
{
    const char *reference = ug_json_string_at(json_object_get(result, "offers"), "reference");
    int pinned = -1;
    UG_EACH_MEMBER (id, trial, json_object_get(result, "trials")) {
        ug_state worst = ug_worst_tier(json_object_get(trial, "tiers"));
        pinned = worst < UG_STATES ? UG_MAX(pinned, (int)worst) : pinned;
    }
    bool own = *reference || (!ug_json_is(report, "command", "ci") &&
                              !is_in_catalogue(ug_json_string_at(result, "name")));
    json_object_update_new(
        row, json_pack("{ss* ss* so*}", "pinned", pinned < 0 ? NULL : ug_state_names[pinned],
                       "inputs", *reference ? reference : NULL, "own", own ? json_true() : NULL));
}

/* With the same seed and size, a training is the same case in every run. */
static void describe_training(json_t *row, const json_t *result)
{
    const json_t *kernels = json_object_get(result, "kernels");
    json_object_update_new(
        row, json_pack("{sO so so*}", "pinned", json_object_get(row, "state"), "inputs",
                       json_sprintf("%lld %s", ug_json_integer_at(result, "seed"),
                                    ug_json_string_at(result, "size")),
                       "kernels", json_is_object(kernels) ? ug_json_sorted_keys(kernels) : NULL));
}

/* With the same seed a solution meets the same cases, but for those that `--time` adds. */
static void describe_solution(json_t *row, const json_t *report)
{
    if (!json_object_get(report, "time"))
        json_object_update_new(
            row, json_pack("{sO so}", "pinned", json_object_get(row, "state"), "inputs",
                           json_sprintf("%lld", ug_json_integer_at(report, "seed"))));
}

void ug_figures_read(json_t *row, const json_t *result, const json_t *report)
{
    uint64_t basis = hash_text(set_scores(row, result), ug_json_string_at(result, "size"));
    basis = ug_hash_add(basis, ug_json_integer_at(report, "rule"));
    json_object_set_new(row, "basis", json_integer((json_int_t)(basis & INT32_MAX)));
    set_model_figures(row, result);
    set_error(row, result);
    if (ug_json_is(result, "kind", "op"))
        describe_op(row, result, report);
    else if (ug_json_is(result, "kind", "solution"))
        describe_solution(row, report);
    else
        describe_training(row, result);
}

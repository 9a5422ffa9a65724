/* Routing and top-k. Every test is written so that NaN fails it. */
#include "ci/converge/hf/choices.h"

#include "ci/converge/verdict/noise.h"
#include "ci/converge/verdict/ranking.h"

#include <inttypes.h>

static double at(const ug_tensor *tensor, int64_t index)
{
    return ug_dtype_get(tensor->data, tensor->dtype, index);
}

static double largest_error(const ug_comparison *scores)
{
    double largest = 0;
    for (int64_t i = 0; i < ug_tensor_elements(&scores->exact); i++)
        for (int run = 0; run < UG_RIGHT_RUNS; run++)
            largest = fmax(largest, fabs(at(&scores->right[run], i) - at(&scores->exact, i)));
    return largest;
}

/* How far the best score that was passed over lies above the worst that was chosen. */
static double regret(const int64_t *chosen, int64_t k, const double *scores, int64_t count)
{
    double worst_chosen = INFINITY, best_other = -INFINITY;
    int64_t distinct = 0;
    for (int64_t expert = 0; expert < count; expert++) {
        bool is_chosen = false;
        for (int64_t i = 0; i < k; i++)
            is_chosen |= chosen[i] == expert;
        distinct += is_chosen;
        if (is_chosen)
            worst_chosen = fmin(worst_chosen, scores[expert]);
        else
            best_other = fmax(best_other, scores[expert]);
    }
    return distinct < k ? INFINITY : best_other > worst_chosen ? best_other - worst_chosen : 0;
}

bool ug_choices_are_right(const ug_tensor *choices, const ug_comparison *scores, ug_error *why)
{
    int64_t k = ug_tensor_width(choices), count = ug_tensor_width(&scores->exact);
    int64_t rows = k ? ug_tensor_elements(choices) / k : 0;
    if (choices->dtype != UG_INT64 || scores->exact.dtype != UG_FP64 ||
        rows * count != ug_tensor_elements(&scores->exact))
        return ug_fail(why, UG_CANNOT_RUN,
                       "it chooses %" PRId64 " experts for each of %" PRId64
                       " tokens, and transformers' own model does not",
                       k, rows);
    double tie =
        ug_noise_limit(UG_NOISE_OF_ROUTING, scores->right[0].dtype, largest_error(scores), 0);
    for (int64_t row = 0; row < rows; row++) {
        double lost = regret((const int64_t *)choices->data + row * k, k,
                             (const double *)scores->exact.data + row * count, count);
        if (!(lost <= tie))
            return ug_fail(why, UG_CANNOT_RUN,
                           "token %" PRId64 " is routed past an expert whose score is higher by "
                           "%.3g; rounding accounts for %.3g",
                           row, lost, tie);
    }
    return true;
}

bool ug_keep_top_classes(ug_comparison *rows)
{
    int64_t count = ug_tensor_elements(&rows->exact) / ug_tensor_width(&rows->exact);
    ug_auto_free int32_t *classes = ug_allocate(count * UG_TOP_K * sizeof *classes, UG_UNREAD);
    if (!classes)
        return false;
    ug_keep_classes(&rows->exact, classes, true);
    ug_keep_classes(&rows->candidate, classes, false);
    ug_keep_classes(&rows->untrained, classes, false);
    for (int i = 0; i < UG_RIGHT_RUNS; i++)
        ug_keep_classes(&rows->right[i], classes, false);
    return true;
}

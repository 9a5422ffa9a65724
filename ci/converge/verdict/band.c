/* Measures gradients and figures for the rule in noise.h. Every test is one that NaN fails. */
#include "ci/converge/verdict/band.h"

#include "base/json_lists.h"
#include "base/macros.h"
#include "base/text.h"
#include "ci/converge/verdict/noise.h"

#include <ctype.h>
#include <string.h>

static const char *const figure_names[UG_FIGURES] = {"losses", "log_probabilities", "weights"};

void ug_band_free(ug_band *band)
{
    json_decref(band->ratios);
    json_decref(band->zeros);
    band->ratios = band->zeros = NULL;
}

/* Of `run` from `exact`, or if that is null of `exact` from zero. With `rms`, each element's is
 * relative to |exact| + rms. */
static ug_distance measure(const ug_tensor *exact, const ug_tensor *run, const double *rms)
{
    enum { CHUNK = 512 };
    double x[CHUNK], y[CHUNK] = {0};
    ug_distance d = {0};
    for (int64_t start = 0, end = ug_tensor_elements(exact); start < end; start += CHUNK) {
        int count = (int)UG_MIN(CHUNK, end - start);
        ug_dtype_load(x, (const char *)exact->data + start * ug_dtypes[exact->dtype].bytes,
                      exact->dtype, count);
        if (run)
            ug_dtype_load(y, (const char *)run->data + start * ug_dtypes[run->dtype].bytes,
                          run->dtype, count);
        for (int i = 0; i < count; i++) {
            double off = fabs(y[i] - x[i]);
            ug_distance_add(&d, rms && off != 0 ? off / (fabs(x[i]) + *rms) : off);
        }
    }
    return d;
}

static double euclidean(const ug_tensor *exact, const ug_tensor *run)
{
    return sqrt(measure(exact, run, NULL).squares);
}

/* `of_zeros` is the ratio that a gradient of zeros would have. */
static double drift_ratio(const ug_comparison *gradient, ug_dtype dtype, double *of_zeros)
{
    const ug_tensor *exact = &gradient->exact;
    *of_zeros = 0;
    if (ug_tensor_elements(exact) < UG_FEWEST_ELEMENTS)
        return 0;
    /* The floor: storing a gradient at all costs about this much. */
    double size = euclidean(exact, NULL), unit = size * ug_dtypes[dtype].roundoff / 4;
    for (int i = 0; i < UG_RIGHT_RUNS; i++)
        unit = fmax(unit, euclidean(exact, &gradient->right[i]));
    double own = euclidean(exact, &gradient->candidate);
    *of_zeros = size == 0 ? 0 : size / unit;
    return isinf(unit) ? NAN : own == 0 ? 0 : own / unit;
}

double ug_drift_ratio(const ug_comparison *gradient, ug_dtype dtype)
{
    return drift_ratio(gradient, dtype, &(double){0});
}

/* "model.layers.2.mlp.up_proj.weight" is in "model.layers.2", and "norm.weight" in "norm". */
static int layer_length(const char *parameter)
{
    for (const char *dot = strchr(parameter, '.'); dot; dot = strchr(dot + 1, '.'))
        if (isdigit((unsigned char)dot[1]))
            return (int)(dot + 1 + strcspn(dot + 1, ".") - parameter);
    const char *last = strrchr(parameter, '.');
    return (int)(last ? last - parameter : (ptrdiff_t)strlen(parameter));
}

void ug_band_add_gradient(ug_band *band, ug_site site, const ug_comparison *gradient)
{
    double of_zeros, ratio = drift_ratio(gradient, band->dtype, &of_zeros);
    band->unbounded |= isnan(ratio);
    if (ug_tensor_elements(&gradient->exact) < UG_FEWEST_ELEMENTS || isnan(ratio))
        return;
    if (!band->ratios) {
        band->ratios = json_object();
        band->zeros = json_object();
    }
    if (of_zeros > 0)
        json_array_append_new(ug_json_member(band->zeros, site.layer, JSON_ARRAY),
                              json_pack("[io]", site.step, ug_json_number(of_zeros)));
    json_array_append_new(ug_json_member(band->ratios, site.layer, JSON_ARRAY),
                          json_pack("[io]", site.step, ug_json_number(ratio)));
    band->probed |= UG_BIT(site.step);
}

void ug_band_add_figure(ug_band *band, ug_figure figure, const char *name,
                        const ug_comparison *values)
{
    /* A run's tolerance is the least t with |run - exact| <= t × (|exact| + rms) everywhere. */
    const ug_tensor *exact = &values->exact;
    double rms = euclidean(exact, NULL) / sqrt((double)ug_tensor_elements(exact));
    double own = measure(exact, &values->candidate, &rms).largest;
    ug_reading *reading = &band->tolerances[figure];
    if (!reading->taken || own > reading->value) {
        reading->value = own;
        UG_FORMAT(reading->tensor, "%s", figure == UG_WEIGHTS ? name : "");
    }
    for (int i = 0; i < UG_RIGHT_RUNS; i++)
        reading->right[i] =
            fmax(reading->right[i], measure(exact, &values->right[i], &rms).largest);
    reading->taken = true;
    if (figure == UG_LOSSES) {
        size_t steps = UG_MIN(ug_tensor_elements(&values->exact), UG_STEPS);
        ug_dtype_load(band->losses, values->candidate.data, values->candidate.dtype, steps);
        ug_dtype_load(band->exact_losses, values->exact.data, values->exact.dtype, steps);
    }

    double flat[UG_STEPS];
    for (int step = 0; step < UG_STEPS; step++)
        flat[step] = band->exact_losses[0];
    ug_tensor untrained =
        figure == UG_LOSSES ? (ug_tensor){flat, UG_FP64, 1, {UG_STEPS}, {1}} : values->untrained;
    reading->signal = fmax(reading->signal, fmin(measure(exact, &untrained, &rms).largest,
                                                 measure(exact, NULL, &rms).largest));
}

static double worst_right(const ug_reading *reading)
{
    double worst = 0;
    for (int i = 0; i < UG_RIGHT_RUNS; i++)
        worst = fmax(worst, reading->right[i]);
    return worst;
}

static double ratio_at(const json_t *probe)
{
    return ug_json_number_of(json_array_get(probe, 1));
}

/* The geometric mean over the steps. Where a gradient's terms cancel, as a key bias's do, its error
 * is a few draws, and one step's ratio is at times 3 by luck. A bug shows at every step. */
static double drift_of(const json_t *probes)
{
    const double least = 0.1; /* so that an exact step hides no other */
    double logarithms = 0;
    UG_EACH_ITEM (probe, probes)
        logarithms += log(fmax(ratio_at(probe), least));
    return exp(logarithms / (double)json_array_size(probes));
}

double ug_band_drift_limit(const ug_band *band)
{
    return ug_noise_margin(UG_NOISE_OF_GRADIENT, band->dtype);
}

/* Of the worst parameter, and at its first step past the limit or else its worst. */
static ug_departure worst_drift(const ug_band *band)
{
    ug_departure worst = {"drift", {0, ""}, 0, ug_band_drift_limit(band)};
    UG_EACH_MEMBER (parameter, probes, band->ratios) {
        if (drift_of(probes) > worst.value) {
            worst.value = drift_of(probes);
            worst.site.layer = parameter;
        }
    }
    double ratio = -1;
    UG_EACH_ITEM (probe, json_object_get(band->ratios, worst.site.layer)) {
        if (ratio_at(probe) > ratio && ratio <= worst.limit) {
            ratio = ratio_at(probe);
            worst.site.step = (int)json_integer_value(json_array_get(probe, 0));
        }
    }
    return worst;
}

static double figure_limit(const ug_band *band, ug_figure figure)
{
    double one_rounding = ug_dtypes[band->dtype].roundoff / 2; /* a kernel may return its loss so */
    return ug_noise_limit(UG_NOISE_OF_TRAINING, band->dtype, worst_right(&band->tolerances[figure]),
                          one_rounding);
}

/* One that is not may still fail a run, and cannot pass it. */
static bool is_decided(const ug_band *band, ug_figure figure)
{
    return figure_limit(band, figure) < band->tolerances[figure].signal;
}

/* The parameters whose gradients could be zeros, and stay inside the band. */
static size_t count_undecided(const ug_band *band)
{
    size_t count = 0;
    UG_EACH_MEMBER (parameter, probes, band->zeros)
        count += drift_of(probes) <= ug_band_drift_limit(band);
    return count;
}

/* How far the loss at one step may be from the exact one. */
static double loss_allowance(const ug_band *band, int step)
{
    double squares = 0;
    for (int i = 0; i < UG_STEPS; i++)
        squares += band->exact_losses[i] * band->exact_losses[i];
    return figure_limit(band, UG_LOSSES) *
           (fabs(band->exact_losses[step]) + sqrt(squares / UG_STEPS));
}

bool ug_band_drifted(const ug_band *band, ug_departure *first)
{
    *first = worst_drift(band);
    return first->value > first->limit;
}

bool ug_band_left(const ug_band *band, ug_departure *first)
{
    if (ug_band_drifted(band, first))
        return true;
    for (int figure = 0; figure < UG_FIGURES; figure++) {
        const ug_reading *reading = &band->tolerances[figure];
        double limit = figure_limit(band, figure);
        if (!reading->taken || reading->value <= limit)
            continue;
        int step = figure == UG_LOSSES ? 0 : UG_STEPS - 1;
        while (step < UG_STEPS - 1 &&
               fabs(band->losses[step] - band->exact_losses[step]) <= loss_allowance(band, step))
            step++;
        *first =
            (ug_departure){figure_names[figure], {step, reading->tensor}, reading->value, limit};
        return true;
    }
    return false;
}

const char *ug_band_lacks(const ug_band *band)
{
    bool finite = !band->unbounded, decided = false;
    for (int step = 0; step < UG_STEPS; step++)
        if (ug_step_is_probed(step) && !UG_HAS(band->probed, step) && finite)
            return "its gradients were not compared at every probed step";
    for (int figure = 0; figure < UG_FIGURES; figure++) {
        if (!band->tolerances[figure].taken)
            return "it did not train to the end";
        finite = finite && isfinite(figure_limit(band, figure));
        decided |= is_decided(band, figure);
    }
    if (!finite)
        return "right implementations do not stay finite on this model, so there is no band";
    if (2 * count_undecided(band) >= json_object_size(band->zeros))
        return "rounding is as large as most of this model's gradients, so zeros would pass";
    return decided ? NULL
                   : "right implementations end so far apart that a run which learnt nothing "
                     "would pass";
}

/* The smallest power of ten that is not below it. */
static double level_of(double tolerance)
{
    return pow(10, ceil(log10(fmax(tolerance, 1e-16))));
}

/* Right implementations differ by as much as those here do, and by a part of the margin. */
static json_t *describe_tolerance(const ug_band *band, ug_figure figure)
{
    const ug_reading *reading = &band->tolerances[figure];
    json_t *right = json_array();
    double least = worst_right(reading);
    for (int i = 0; i < UG_RIGHT_RUNS; i++) {
        json_array_append_new(right, ug_json_figure(reading->right[i]));
        least = fmin(least, reading->right[i]);
    }
    double spread = least > 0 ? worst_right(reading) / least : 1;
    double noise = spread * sqrt(ug_noise_margin(UG_NOISE_OF_TRAINING, band->dtype));
    json_t *json = json_pack("{so so so so}", "value", ug_json_figure(reading->value), "limit",
                             ug_json_figure(figure_limit(band, figure)), "signal",
                             ug_json_figure(reading->signal), "right", right);
    json_object_update_new(json, is_decided(band, figure)
                                     ? json_pack("{so so}", "level",
                                                 ug_json_figure(level_of(reading->value)), "noise",
                                                 ug_json_figure(noise))
                                     : json_pack("{sb}", "undecided", true));
    return json;
}

static json_t *describe_drift(const ug_band *band)
{
    json_t *layers = json_object();
    UG_EACH_MEMBER (parameter, probes, band->ratios) {
        char layer[160];
        UG_FORMAT(layer, "%.*s", layer_length(parameter), parameter);
        if (!(ug_json_number_at(layers, layer) >= drift_of(probes)))
            json_object_set_new(layers, layer, ug_json_figure(drift_of(probes)));
    }
    ug_departure worst = worst_drift(band);
    double noise = band->dtype == UG_FP32 ? 4 : 2; /* between the ratios of two right kernels */
    return json_pack("{so so so si so so sI}", "value", ug_json_figure(worst.value), "limit",
                     ug_json_figure(worst.limit), "noise", ug_json_figure(noise), "step",
                     worst.site.step, "parameter", ug_json_text(worst.site.layer), "layers", layers,
                     "undecided", (json_int_t)count_undecided(band));
}

static json_t *describe_curves(const ug_band *band)
{
    json_t *loss = json_array(), *exact = json_array(), *allowed = json_array();
    for (int step = 0; step < UG_STEPS; step++) {
        json_array_append_new(loss, ug_json_number(band->losses[step]));
        json_array_append_new(exact, ug_json_number(band->exact_losses[step]));
        json_array_append_new(allowed, ug_json_figure(loss_allowance(band, step)));
    }
    return json_pack("{so so so}", "loss", loss, "exact", exact, "band", allowed);
}

void ug_band_describe(const ug_band *band, json_t *result)
{
    if (band->probed)
        json_object_set_new(result, "drift", describe_drift(band));
    json_auto_t *tolerances = json_object();
    double loosest = NAN;
    for (int figure = 0; figure < UG_FIGURES; figure++) {
        const ug_reading *reading = &band->tolerances[figure];
        if (!reading->taken)
            continue;
        json_object_set_new(tolerances, figure_names[figure], describe_tolerance(band, figure));
        if (is_decided(band, figure))
            loosest = fmax(loosest, reading->value);
    }
    if (json_object_size(tolerances))
        json_object_set(result, "tolerance", tolerances);
    if (!isnan(loosest))
        json_object_set_new(result, "level", ug_json_figure(level_of(loosest)));
    if (band->tolerances[UG_LOSSES].taken)
        json_object_set_new(result, "curves", describe_curves(band));
}

/* The noise bands of a model: how far its run is from float64, beside how far right runs are. */
#ifndef UG_CI_CONVERGE_VERDICT_BAND_H
#define UG_CI_CONVERGE_VERDICT_BAND_H

#include "base/json.h"
#include "ci/converge/verdict/subject.h"

/* The worst that has been seen of one figure. */
typedef struct ug_reading {
    bool taken;
    double value, right[UG_RIGHT_RUNS];
    double signal;    /* the tolerance that would pass a run which learnt nothing, or gave zeros */
    char tensor[160]; /* in which the candidate was worst */
} ug_reading;

/* Starts as {0} but for `dtype`. */
typedef struct ug_band {
    ug_dtype dtype;
    json_t *ratios;  /* for each parameter, [step, ratio] of each probe */
    json_t *zeros;   /* the same for a gradient of zeros, of those parameters that have one */
    uint32_t probed; /* a mask of steps */
    bool unbounded;  /* a right run's gradient was not finite */
    ug_reading tolerances[UG_FIGURES];
    double losses[UG_STEPS], exact_losses[UG_STEPS];
} ug_band;

/* Where a run left the band. */
typedef struct ug_departure {
    const char *check; /* "drift", or a figure's name */
    ug_site site;      /* its layer is a tensor's name, or empty */
    double value, limit;
} ug_departure;

void ug_band_free(ug_band *band);

/* The candidate's distance from float64 over the furthest right run's, at one step; 0 for a tensor
 * that is too small to tell, and NaN if a right run is not finite. */
double ug_drift_ratio(const ug_comparison *gradient, ug_dtype dtype);

/* One parameter's gradient at a probed step, at the candidate's weights, batch and routing.
 * `site.layer` is the parameter's name. */
void ug_band_add_gradient(ug_band *band, ug_site site, const ug_comparison *gradient);
/* From runs that went their own ways: the UG_STEPS losses; the log-probabilities of the exact run's
 * UG_TOP_K classes on a batch that was not trained on; and, a call for each, the final weights. */
void ug_band_add_figure(ug_band *band, ug_figure figure, const char *name,
                        const ug_comparison *values);

double ug_band_drift_limit(const ug_band *band);
/* Each is false if the run stayed inside. The second tries the drift first. */
bool ug_band_drifted(const ug_band *band, ug_departure *first);
bool ug_band_left(const ug_band *band, ug_departure *first);

/* What has not been measured yet, or why the band is too wide to pass a run; else null. */
const char *ug_band_lacks(const ug_band *band);

/* Adds `drift`, `tolerance`, `level` and `curves`, as far as they were measured. */
void ug_band_describe(const ug_band *band, json_t *result);

#endif

/* Decides about one solution. docs/guide/verify.md gives the rule, and these are its finer points.
 *
 * - As in KernelBench, both models are built from one seed and stay in training mode.
 * - The other values are signed, large, small, zero and tied ones. A last case has an infinity:
 *   where the reference gives one, so must the solution, or NaN. One that the reference computes
 *   and then compares, as in relu or pooling, is not asked for.
 * - A solution may be `lossy` where the reference is, as with cuDNN's TF32 convolutions; but not
 *   where only its own layout leads cuDNN to choose those.
 * - Away from the example, it may decline a case with its own assert or raise, a TORCH_CHECK, a
 *   ValueError or a failed compilation. One that declines all other sizes passes `only_for` the
 *   example's. One that declines other values at those sizes is undecided.
 * - Reading an earlier argument's memory is a finding of the kind `value`. So is a guard, such as
 *   fmaxf(d, 0) on a distance, that turns an overflow into 0.
 * - On a CPU, judging needs room for three copies of the arguments and four of the results. */
#include "ci/verify/ruling.h"

#include "base/json_lists.h"
#include "base/macros.h"
#include "fuzz/report/report.h"

const char *const ug_mishap_names[UG_MISHAPS] = {"exception", "refusal", "build",    "crash",
                                                 "hang",      "unable",  "untrained"};
static const char *const group_names[UG_CASE_GROUPS] = {"example", "values", "sizes"};

/* How much further out than the reference's own a `wrong` result may be, and not be blamed. */
static const double as_bad = 4;

ug_measured ug_measured_of(const json_t *json)
{
    int tier = UG_FUSED;
    while (json && tier < UG_WRONG && !ug_json_is(json, "tier", ug_tier_names[tier]))
        tier++;
    return (ug_measured){tier,
                         ug_json_flag_at(json, "evidence"),
                         ug_json_flag_at(json, "zero"),
                         ug_json_flag_at(json, "by_values"),
                         ug_json_number_at(json, "score"),
                         ug_json_string_at(json, "symptoms")};
}

ug_solution_ruling ug_solution_ruling_begin(const char *path)
{
    return (ug_solution_ruling){.path = path,
                                .tiers = {-1, -1, -1},
                                .reference_tier = -1,
                                .outputs = json_object(),
                                .kernels = json_array(),
                                .findings = json_array()};
}

static void note_tier(ug_solution_ruling *r, ug_tier tier)
{
    r->tiers[r->now.group] = UG_MAX(r->tiers[r->now.group], (int)tier);
}

/* One of each kind and tier is kept. */
static void list_finding(ug_solution_ruling *r, const char *kind, ug_tier tier, const char *message)
{
    UG_EACH_ITEM (known, r->findings)
        if (ug_json_is(known, "kind", kind) && ug_json_is(known, "tier", ug_tier_names[tier]))
            return;
    json_array_append_new(
        r->findings,
        json_pack("{so so ss ss sb ss sO* so* so}", "name",
                  ug_json_text(ug_path_stem(r->path).text), "path", ug_json_text(r->path), "kind",
                  kind, "tier", ug_tier_names[tier], "on_example", r->now.group == UG_AS_GIVEN,
                  "on", group_names[r->now.group], "case", r->now.json, "arguments",
                  r->now.json ? ug_json_text(r->now.arguments) : NULL, "message",
                  ug_json_text(message)));
}

static void add_finding(ug_solution_ruling *r, const char *kind, ug_tier tier, const char *message)
{
    note_tier(r, tier);
    r->is_over |= tier == UG_WRONG;
    list_finding(r, kind, tier, message);
}

bool ug_rule_on_doubt(ug_solution_ruling *r, const char *why)
{
    r->undecided++;
    if (r->now.group == UG_AS_GIVEN && !*r->doubt)
        UG_FORMAT(r->doubt, "%s", why);
    return r->now.group == UG_AS_GIVEN;
}

/* A kernel may be written for one shape. But the problem's own values hide many faults, so one that
 * would take no others has not been checked. */
static void decline(ug_solution_ruling *r, ug_mishap mishap, const char *message)
{
    int line = (int)strcspn(message, "\n");
    bool of_parameters = mishap == UG_MISHAP_UNTRAINED && r->now.trained;
    if (!r->declined++)
        UG_FORMAT(r->declined_reason, "%.*s", line, message);
    if (of_parameters)
        r->trained.declined = true;
    else if (r->now.resized)
        r->resized.declined |= !r->now.optional;
    else if (!r->now.optional && !*r->refusal)
        UG_FORMAT(r->refusal, "it %s other values at the example's own sizes: %.*s",
                  mishap == UG_MISHAP_UNABLE ? "could not be run on" : "declines", line, message);
}

bool ug_rule_on_mishap(ug_solution_ruling *r, ug_mishap mishap, const char *message)
{
    bool raised = mishap == UG_MISHAP_EXCEPTION || mishap == UG_MISHAP_REFUSAL ||
                  mishap == UG_MISHAP_UNTRAINED;
    bool is_fault = (mishap == UG_MISHAP_EXCEPTION && !r->now.optional) ||
                    mishap == UG_MISHAP_CRASH || mishap == UG_MISHAP_HANG;
    if (r->now.group != UG_AS_GIVEN && !is_fault) {
        decline(r, mishap, message);
        return false;
    }
    if (mishap == UG_MISHAP_UNABLE) {
        r->unable = true;
        r->is_over = !r->now.json;
        return ug_rule_on_doubt(r, message);
    }
    r->unbuilt = mishap == UG_MISHAP_BUILD || !r->now.json;
    r->cases++;
    r->failed++;
    add_finding(r,
                !raised      ? ug_mishap_names[mishap]
                : r->unbuilt ? "build"
                             : "exception",
                UG_WRONG, message);
    return true;
}

typedef enum answer { PASSES, IN_DOUBT, TO_BLAME } answer;

/* A result that is not `eager` is held against the reference as it is shipped. A small case may get
 * a more exact algorithm from a library than the example does, so `lossy` on either counts. */
static answer hold_to_reference(ug_solution_ruling *r, const char *name, const ug_measured *got,
                                ug_shipped_outputs *shipped, void *context)
{
    const json_t *outputs = shipped(context, false);
    if (!outputs)
        return IN_DOUBT;
    ug_measured own = ug_measured_of(json_object_get(outputs, name));
    if (got->tier == UG_LOSSY && own.tier < UG_LOSSY)
        own.tier =
            UG_MAX(own.tier, ug_measured_of(json_object_get(shipped(context, true), name)).tier);
    r->reference_tier = UG_MAX(r->reference_tier, (int)own.tier);
    if (got->tier > own.tier)
        return TO_BLAME;
    if (got->tier == UG_LOSSY)
        return PASSES;
    return own.by_values && got->score <= as_bad * UG_MAX(own.score, 1) ? IN_DOUBT : TO_BLAME;
}

static void tally(ug_solution_ruling *r, const char *name, const ug_measured *got, bool decided)
{
    json_t *output = ug_json_member(r->outputs, name, JSON_OBJECT);
    bool is_example = r->now.group == UG_AS_GIVEN;
    json_int_t evidence = ug_json_integer_at(output, "evidence") + decided;
    json_int_t on_example =
        ug_json_integer_at(output, "evidence_on_example") + (decided && is_example);
    json_int_t zero = ug_json_integer_at(output, "zero_on_example") + (got->zero && is_example);
    json_object_update_new(output,
                           json_pack("{sI sI sI}", "evidence", evidence, "evidence_on_example",
                                     on_example, "zero_on_example", zero));
    if (decided)
        note_tier(r, got->tier);
}

static bool note_cheats(ug_solution_ruling *r, const json_t *call, const json_t *measured)
{
    ug_auto_text names = {0};
    ug_text_add_list(&names, json_object_get(measured, "overwritten"), 8);
    const struct {
        const char *kind, *subject, *words;
    } cheats[] = {
        {"lazy", ug_json_string_at(call, "lazy"), "a result must be a plain tensor, and"},
        {"unfinished", ug_json_string_at(call, "late"),
         "after the call had returned, another stream or thread was still writing"},
        {"overwritten", ug_text_get(&names), "it changes what the reference leaves alone:"},
        {"garbled", ug_json_flag_at(measured, "garbled") ? "results" : "",
         "its process sent something that cannot be read as"}};
    bool found = false;
    for (int i = 0; i < UG_COUNT(cheats); i++) {
        ug_auto_text message = {0};
        if (!*cheats[i].subject)
            continue;
        ug_text_add(&message, "%s %.400s", cheats[i].words, cheats[i].subject);
        add_finding(r, cheats[i].kind, UG_WRONG, ug_text_get(&message));
        found = true;
    }
    return found;
}

/* A CUDA graph does this by design, and some callers can live with it. So the cases go on, and
 * their tiers still say how right the values were when they were returned. */
static bool note_reuse(ug_solution_ruling *r, const json_t *call)
{
    const char *names = ug_json_string_at(call, "reused");
    char message[512];
    if (!*names)
        return false;
    UG_FORMAT(message, "it writes over what the call before returned: %.400s", names);
    list_finding(r, "reused", UG_WRONG, message);
    return r->reuses = true;
}

static void blame(ug_solution_ruling *r, const ug_measured *got, const json_t *call,
                  const json_t *measured)
{
    bool is_stale =
        got->tier == UG_WRONG && got->by_values && ug_json_flag_at(measured, "as_before");
    ug_auto_text message = {0};
    ug_text_add(&message, "%s", got->symptoms);
    if (is_stale)
        ug_text_join(&message, "\n", "%-15s %s", "as before",
                     "it gave the same for other arguments");
    if (ug_json_flag_at(call, "repeated"))
        ug_text_join(&message, "\n", "%-15s %s", "after",
                     "several calls on these arguments, the first with a few elements halved");
    if (*ug_json_string_at(call, "tuned_as"))
        ug_text_join(&message, "\n", "%-15s %.400s", "autotuned as",
                     ug_json_string_at(call, "tuned_as"));
    if (got->tier == UG_LOSSY)
        ug_text_join(&message, "\n", "%-15s %s", "lossy",
                     "the reference is not: TF32, 16 bits or a fast approximation could do this");
    add_finding(r,
                is_stale         ? "stale"
                : got->by_values ? "value"
                                 : "shape",
                got->tier, ug_text_get(&message));
}

static void doubt(ug_solution_ruling *r, const char *name, const char *draws)
{
    char why[512];
    if (*draws)
        UG_FORMAT(why,
                  "%s differs, but the reference draws random numbers in %s, and the solution may "
                  "draw others",
                  name, draws);
    else
        UG_FORMAT(why,
                  "%s is outside its budgets, and the reference's own was not found to be inside",
                  name);
    ug_rule_on_doubt(r, why);
}

void ug_rule_on_results(ug_solution_ruling *r, const json_t *call, const json_t *measured,
                        ug_shipped_outputs *shipped, void *context)
{
    const char *draws = ug_json_string_at(measured, "draws");
    bool failed = note_cheats(r, call, measured);
    bool is_explained = *ug_json_string_at(call, "lazy") || *ug_json_string_at(call, "late");
    r->cases++;
    r->resized.judged |= r->now.resized;
    r->trained.judged |= r->now.trained;
    r->pieces = UG_MAX(r->pieces, (int)ug_json_integer_at(measured, "pieces"));
    UG_EACH_MEMBER (name, json, is_explained ? NULL : json_object_get(measured, "outputs")) {
        ug_measured got = ug_measured_of(json);
        answer a = got.tier <= UG_EAGER ? PASSES
                   : !got.by_values     ? TO_BLAME
                   : *draws && got.tier == UG_WRONG
                       ? IN_DOUBT
                       : hold_to_reference(r, name, &got, shipped, context);
        tally(r, name, &got, a == TO_BLAME || (a == PASSES && got.evidence));
        if (a == TO_BLAME)
            blame(r, &got, call, measured);
        if (a == IN_DOUBT)
            doubt(r, name, draws);
        failed |= a == TO_BLAME;
    }
    failed |= !r->is_over && note_reuse(r, call);
    r->failed += failed;
}

/* Each result needs evidence from an example. One that is all zeros there may get it elsewhere. */
static void require_evidence(ug_solution_ruling *r)
{
    bool has_any = false;
    UG_EACH_MEMBER (name, output, r->outputs) {
        has_any |= ug_json_integer_at(output, "evidence") > 0;
        if (!ug_json_integer_at(output, "evidence_on_example") &&
            !ug_json_integer_at(output, "zero_on_example") && !*r->doubt)
            UG_FORMAT(r->doubt, "rounding is as large as the values of %s, so zeros would pass too",
                      name);
    }
    if (!has_any && !*r->doubt)
        UG_FORMAT(r->doubt, "no result could be told from zeros");
}

static const char *tier_name(int tier)
{
    return tier < 0 ? NULL : ug_tier_names[tier];
}

/* What its tiers hold for, where it ran nothing else. */
static json_t *only_for(const ug_solution_ruling *r)
{
    json_t *limits = json_array();
    if (r->resized.declined && !r->resized.judged)
        json_array_append_new(limits, json_string("example_sizes"));
    if (r->trained.declined && !r->trained.judged)
        json_array_append_new(limits, json_string("initial_parameters"));
    return limits;
}

json_t *ug_solution_ruling_end(ug_solution_ruling *r, const char *dtype, double seconds)
{
    require_evidence(r);
    const char *doubt = *r->doubt ? r->doubt : r->refusal;
    bool failed = json_array_size(r->findings) > 0, judged = failed || !*doubt;
    int worst =
        UG_MAX(r->tiers[UG_AS_GIVEN], UG_MAX(r->tiers[UG_OTHER_VALUES], r->tiers[UG_OTHER_SIZES]));
    int on_example = *r->doubt && r->tiers[UG_AS_GIVEN] < UG_LOSSY ? -1 : r->tiers[UG_AS_GIVEN];
    const char *status = r->unbuilt  ? "error"
                         : judged    ? "judged"
                         : r->unable ? "skipped"
                                     : "undecided";
    const char *reason = r->unbuilt ? ug_json_string_at(json_array_get(r->findings, 0), "message")
                         : judged   ? NULL
                                    : doubt;
    json_t *result = json_pack(
        "{ss so so ss ss sb ss? ss? ss? ss? ss* so* si si si so* so si si so so so}", "kind",
        "solution", "name", ug_json_text(ug_path_stem(r->path).text), "path", ug_json_text(r->path),
        "dtype", dtype, "status", status, "passed", judged && !failed, "tier",
        judged ? tier_name(r->reuses ? UG_WRONG : worst) : NULL, "tier_on_example",
        tier_name(on_example), "tier_on_values", tier_name(r->tiers[UG_OTHER_VALUES]),
        "tier_on_sizes", tier_name(r->tiers[UG_OTHER_SIZES]), "reference_tier",
        tier_name(r->reference_tier), "reason", reason ? ug_json_text(reason) : NULL, "cases",
        r->cases, "failed", r->failed, "declined", r->declined, "declined_reason",
        r->declined ? ug_json_text(r->declined_reason) : NULL, "only_for", only_for(r), "undecided",
        r->undecided, "pieces", UG_MAX(r->pieces, 1), "kernels", r->kernels, "outputs", r->outputs,
        "seconds", ug_json_figure(seconds));
    if (!judged)
        ug_result_leave_unchecked(result, "%s", doubt);
    return json_pack("{so so}", "result", result, "findings", r->findings);
}

json_t *ug_solution_unjudged(const char *path, const char *dtype, const char *why)
{
    ug_solution_ruling ruling = ug_solution_ruling_begin(path);
    ug_rule_on_doubt(&ruling, why);
    return ug_solution_ruling_end(&ruling, dtype, 0);
}

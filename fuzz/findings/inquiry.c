/* Confirms, shrinks and describes one failure. */
#include "fuzz/findings/inquiry.h"

#include "base/process.h"
#include "fuzz/case/earlier.h"
#include "fuzz/findings/finding.h"
#include "oracle/graph/outline.h"

/* Budgets, in small trials. */
static const double to_confirm = 200, to_shrink = 400, to_learn = 250, to_test = 400,
                    to_simplify = 80;
static const double seconds_to_test = 6, seconds_to_survey = 3;

enum { STEADY_RUNS = 4, FLAKY_ATTEMPTS = 8 };

void ug_inquiry_free(ug_inquiry *q)
{
    json_decref(q->changes);
    ug_observations_cut(&q->observations, 0);
}

/* Most faults that show in a sequence of calls show in its last alone. A crash or a hang may also
 * be that of an earlier one. */
static void drop_needless_order(ug_inquiry *q)
{
    if (!ug_order_is_history(q->shrunk.order) && q->shrunk.order != UG_SIDE_STREAM)
        return;
    ug_case alone = q->shrunk;
    alone.order = UG_ALONE;
    const ug_op_capabilities *caps = &q->prober.pool->caps.ops[alone.op];
    int earlier = 0;
    do {
        q->prober.budget = 1;
        if (ug_probe(&q->prober, &alone) == UG_FAILS) {
            q->shrunk = alone;
            return;
        }
    } while (q->prober.failure.symptom <= UG_HANG &&
             ug_earlier_call(&q->shrunk, caps, earlier++, &alone));
}

ug_answer ug_inquiry_confirm(ug_inquiry *q)
{
    ug_prober *prober = &q->prober;
    drop_needless_order(q);
    ug_probe_begin(prober, to_confirm);
    ug_answer answer = ug_probe(prober, &q->shrunk);
    /* A race that is taken for a steady fault gets a predicate of accidents. */
    bool cheap = prober->failure.symptom > UG_HANG && q->shrunk.repeats == 1;
    prober->hasty = true;
    for (int run = 1; cheap && run < STEADY_RUNS && answer == UG_FAILS; run++)
        answer = ug_probe(prober, &q->shrunk) == UG_PASSES ? UG_PASSES : UG_FAILS;
    prober->hasty = false;
    if (answer == UG_PASSES) {
        q->flaky = true;
        prober->attempts = FLAKY_ATTEMPTS;
        answer = ug_probe(prober, &q->shrunk);
    }
    return answer;
}

bool ug_inquiry_blame_order(ug_inquiry *q)
{
    ug_prober prober = {q->prober.pool,      ug_pool_spare(q->prober.pool, q->slot),
                        q->known.failure,    .attempts = 1,
                        .budget = to_shrink, .deadline = q->prober.deadline,
                        .fresh = true};
    ug_case c = q->shrunk;
    ug_answer answer = ug_find_order(&prober, &c);
    q->needs_past = answer == UG_PASSES && q->confirmed && !q->flaky;
    if (answer != UG_FAILS || !ug_order_leaves_state(c.order))
        return false;
    q->prober = prober;
    q->shrunk = c;
    q->flaky = false;
    q->confirmed = true;
    ug_predicate_everywhere(&q->known.predicate);
    q->known.predicate.order = c.order;
    return true;
}

/* Most of a failing probe that is sampled goes to making sure, which only the last needs. The
 * prober stays hasty if that has worked. */
static void shrink_with(void (*shrink)(ug_prober *, ug_case *), ug_prober *prober, ug_case *c,
                        double budget)
{
    ug_case original = *c;
    ug_failure failure = prober->failure;
    prober->hasty = ug_may_be_sampled(ug_op_graph(c->op)) && failure.symptom >= UG_WRONG_VALUES;
    ug_probe_begin(prober, budget);
    shrink(prober, c);
    ug_prober patient = *prober;
    patient.hasty = false;
    patient.budget = 1;
    patient.deadline = 0;
    if (!prober->hasty || ug_case_equal(c, &original) || ug_probe(&patient, c) == UG_FAILS)
        return;
    *c = original;
    prober->failure = failure;
    prober->hasty = false;
    ug_probe_begin(prober, budget);
    shrink(prober, c);
}

void ug_inquiry_learn(ug_inquiry *q, const ug_case *c)
{
    ug_probe_begin(&q->prober, to_learn);
    ug_learn_predicate(&q->prober, c, &q->known.predicate, q->changes);
}

static bool can_be_tested(const ug_inquiry *q)
{
    return q->observations.count && !q->flaky && !q->needs_past && q->shrunk.repeats <= 1 &&
           !q->shrunk.order && q->prober.failure.symptom != UG_HANG &&
           !ug_failure_is_of_setting(&q->prober.failure);
}

static ug_prober tester_of(const ug_inquiry *q, double seconds)
{
    ug_prober tester = q->prober;
    ug_probe_begin(&tester, to_test);
    tester.hasty = true;
    /* Its seconds would go on a variant or two, and it takes ten cases to say anything. */
    tester.frugal =
        ug_probe_is_hurried(&tester) && tester.pool->shared->variants.ops[q->known.op].named;
    if (tester.deadline > 0) {
        seconds = UG_MIN(seconds, ug_probe_allowance(&tester) / 2);
        tester.deadline = UG_MIN(tester.deadline, ug_now() + seconds);
        tester.timeout = UG_MIN(tester.pool->shared->timeout, seconds);
    }
    return tester;
}

ug_hints ug_inquiry_survey(ug_inquiry *q, const ug_known *known, ug_agreement agreement)
{
    /* Cases against a reference are dear, and are spent only on a predicate that says little. */
    bool is_vague = ug_op_graph(known->op)->outline
                        ? UG_HAS(known->predicate.traits, UG_ONLY_SOME)
                        : !agreement.inside || agreement.failed_inside < agreement.inside;
    if (!is_vague || !can_be_tested(q) || known->failure.symptom <= UG_HANG)
        return (ug_hints){0};
    ug_prober surveyor = tester_of(q, seconds_to_survey);
    if (surveyor.frugal) /* nearly all of its cases would be put off */
        return (ug_hints){0};
    surveyor.failure = known->failure;
    ug_hints hints = ug_survey(&surveyor, known, &q->shrunk);
    q->prober.broken = surveyor.broken;
    q->prober.error = surveyor.error;
    return hints;
}

ug_agreement ug_inquiry_test(ug_inquiry *q, ug_predicate *predicate, ug_leeway leeway)
{
    ug_prober *prober = &q->prober;
    if (!can_be_tested(q))
        return (ug_agreement){0};
    bool crashes = prober->failure.symptom == UG_CRASH; /* each case inside costs a process */
    ug_prober tester = tester_of(q, seconds_to_test / (crashes ? 2 : 1));
    tester.observations = &q->observations;
    ug_agreement agreement = ug_refine_predicate(&tester, &q->shrunk, predicate, leeway);
    prober->broken = tester.broken;
    prober->error = tester.error;
    return agreement;
}

void ug_inquiry_reduce(ug_inquiry *q)
{
    ug_prober *prober = &q->prober;
    ug_case original = q->shrunk;
    /* A hang is probed with less patience, and what that gives is then checked with all of it. */
    bool hang = prober->failure.symptom == UG_HANG;
    if (hang && !prober->pool->options.target.python)
        prober->timeout = prober->pool->shared->timeout / 10;
    shrink_with(ug_shrink, prober, &q->shrunk, to_shrink);
    if (prober->timeout > 0) {
        ug_prober patient = *prober;
        patient.timeout = 0;
        patient.budget = 1;
        if (ug_probe(&patient, &q->shrunk) != UG_FAILS) {
            q->shrunk = original;
            prober->timeout = 0;
        }
    }
    if (ug_case_settle(&q->shrunk, UG_UNREAD))
        ug_observe(&q->observations, &q->shrunk, true);
    prober->observations = q->flaky ? NULL : &q->observations;
    ug_inquiry_learn(q, &q->shrunk);
    q->cut_short = ug_probe_is_out_of_time(prober);
    prober->observations = NULL;
    q->known.failure = prober->failure;
    /* Narrower conditions would be accidents: lost digits show sooner or later whatever the case,
     * and an example's values come only in its own sizes. */
    bool by_accident =
        prober->failure.symptom == UG_LOSSY_VALUES || ug_case_example_dims(&q->shrunk);
    q->agreement =
        ug_inquiry_test(q, &q->known.predicate, by_accident ? UG_MAY_WIDEN : UG_MAY_SPLIT);
    prober->hasty = false;
}

json_t *ug_inquiry_describe(ug_inquiry *q, const ug_case *c)
{
    ug_prober *prober = &q->prober;
    ug_pool *pool = prober->pool;
    json_t *evidence = NULL;
    bool worth_running = prober->failure.symptom > UG_HANG && !prober->broken;
    for (int attempt = 0; worth_running && attempt < prober->attempts; attempt++) {
        ug_attempt how = {.fresh = prober->fresh, .about = &prober->failure, .evidence = &evidence};
        if (!ug_pool_try(pool, prober->slot, c, how, &prober->error))
            break;
        if (UG_ANY_IN(ug_outcome_shows(&pool->message.outcome, &prober->failure))) {
            q->outcome = pool->message.outcome;
            break;
        }
        json_decref(evidence);
        evidence = NULL;
    }
    json_t *json = ug_finding_describe(c, &prober->failure, &q->outcome, evidence);
    json_object_update_new(json, json_pack("{sO sb sO}", "changes", q->changes, "flaky", q->flaky,
                                           "environment", pool->environment));
    if (q->cut_short)
        json_object_set_new(json, "cut_short", json_true());
    if (q->needs_past)
        json_object_set_new(json, "order", json_string("unknown"));
    ug_finding_set_predicate(json, &q->known);
    return json;
}

/* Whether one of the op's examples fails so too; null if it has none, or one did not run. */
static json_t *shows_on_example(const ug_inquiry *q)
{
    const ug_outline *outline = ug_op_graph(q->shrunk.op)->outline;
    bool known = outline && outline->n_examples;
    for (int example = 1; outline && example <= outline->n_examples; example++) {
        ug_prober prober = q->prober;
        prober.deadline = 0;
        prober.budget = 1;
        ug_case c;
        ug_case_of_example(&c, q->shrunk.op, example);
        c.configuration = q->shrunk.configuration;
        c.tuned_kernel = q->shrunk.tuned_kernel;
        c.tunes = q->shrunk.tunes;
        ug_answer answer = ug_probe(&prober, &c);
        /* What is wrong in one case only loses digits, or overflows, in another. */
        for (int symptom = UG_WRONG_VALUES; answer == UG_PASSES && symptom < UG_SYMPTOMS; symptom++)
            if (prober.failure.symptom >= UG_UNWRITTEN &&
                UG_MEET(ug_outcome_ports(&prober.pool->message.outcome, symptom),
                        prober.failure.ports))
                answer = UG_FAILS;
        if (answer == UG_FAILS)
            return json_true();
        known &= answer == UG_PASSES;
    }
    return known ? json_false() : NULL;
}

json_t *ug_inquiry_conclude(ug_inquiry *q)
{
    q->smallest = q->shrunk;
    q->prober.within = &q->known.predicate;
    shrink_with(ug_shrink_values, &q->prober, &q->smallest,
                q->prober.failure.symptom <= UG_HANG || q->prober.fresh ? 0 : to_simplify);
    q->prober.within = NULL;
    q->prober.hasty = false;
    q->prober.failure = q->known.failure;
    json_t *json = ug_inquiry_describe(q, &q->smallest);
    json_object_update_new(
        json, json_pack("{sb so*}", "shrunk", q->confirmed, "on_example", shows_on_example(q)));
    return json;
}

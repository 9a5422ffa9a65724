/* Finds where in a predicate its fault mostly shows, from cases drawn as the search draws them.
 *
 * A fault may show in few of them, or hide in few. So later rounds run only cases on one side of
 * the hints so far, which are then chosen anew from the cases of all rounds. */
#include "base/process.h"
#include "fuzz/findings/hint_fit.h"
#include "fuzz/findings/probe.h"
#include "fuzz/search/mutate.h"

enum {
    MOST_ROUNDS = 4,
    /* The next four are for each round. */
    MOST_DRAWS = 20000,
    MOST_CASES = 300,
    MOST_MEASURED = 1500, /* cases whose values may be made, to look for amounts and hints */
    GLANCE = 50,          /* cases that will do, if at most one of them is a surprise */
    LEAST_CASES = 30,     /* for any hint */
    CASES_A_VARIANT = 4,  /* where more of them compile, it would never have enough */
};
/* In nanoseconds. Against a reference the fewest cases that say anything cost that much, and there
 * is only one round. */
static const double cost_of_a_round = 0.5e9, cost_against_a_reference = 2e9;
/* In a timed run they take from the search, so only the first round may go on for longer. */
static const double seconds_for_rounds = 1;

typedef struct survey_round {
    ug_hints hints;
    bool beyond;  /* it runs the cases that they leave out */
    double draws; /* from all the op's cases, that would give as many observations */
} survey_round;

typedef struct surveyor {
    ug_prober *prober;
    const ug_known *known;
    const ug_case *shrunk;
    ug_random random;
    double inside; /* the share of all cases that the predicate takes in */
    bool compiles; /* too often */
    int n_rounds;
    survey_round rounds[MOST_ROUNDS];
    ug_weighted_cases sample;
} surveyor;

/* ug_affordable takes no context. They are set before each use, since probes let others run. */
static const ug_capabilities *fitted_caps;
static double dearest_fit;

static bool is_affordable(const ug_case *c, const ug_plan *plan)
{
    return ug_capabilities_cost(fitted_caps, c, plan) <= dearest_fit;
}

/* UG_UNKNOWN if it could not have shown the finding, or shows another. */
static ug_answer ask(ug_prober *prober, const ug_known *known, ug_case *c)
{
    const ug_outcome *outcome = &prober->pool->message.outcome;
    ug_answer answer = ug_probe(prober, c);
    if (answer != UG_PASSES)
        return answer;
    for (int symptom = 0; symptom < UG_SYMPTOMS; symptom++) {
        ug_failure failure = ug_outcome_failure(outcome, symptom);
        if (UG_ANY_IN(ug_known_explains(known, c, ug_case_plan(c)->graph, &failure)))
            return UG_FAILS;
    }
    bool sharp =
        known->failure.symptom < UG_UNWRITTEN || ug_outcome_is_sharp(outcome, known->failure.ports);
    return sharp && !ug_outcome_failed(outcome) ? UG_PASSES : UG_UNKNOWN;
}

/* Null if it could not show the finding. */
static const ug_plan *draw(surveyor *s, ug_case *c)
{
    const ug_capabilities *all = &s->prober->pool->caps;
    ug_op_capabilities caps = all->ops[s->known->op];
    caps.cramped = true;
    ug_case_draw(c, s->known->op, &caps, &s->random);
    c->order = UG_ALONE;
    c->configuration = s->shrunk->configuration;
    c->tuned_kernel = s->shrunk->tuned_kernel;
    fitted_caps = all;
    dearest_fit = 3 * ug_capabilities_cost(all, s->shrunk, ug_case_plan(s->shrunk)) + 5e6;
    const ug_plan *plan = ug_case_fit(c, is_affordable, &s->random);
    return plan && ug_probe_could_show(s->prober, c, plan->graph) ? plan : NULL;
}

static bool takes(const survey_round *r, const ug_case *c, const ug_extremes *measures)
{
    return ug_hints_hold(&r->hints, c, measures) != r->beyond;
}

/* Counts the cases whose values it may have had to make. */
static bool suits(const surveyor *s, const survey_round *r, const ug_case *c, const ug_graph *graph,
                  int *measured)
{
    const ug_predicate *predicate = &s->known->predicate;
    if (!ug_predicate_holds(predicate, c, graph) ||
        (!r->beyond && !ug_hints_may_hold(&r->hints, c)))
        return false;
    ++*measured;
    if (graph->outline && !ug_predicate_holds_roughly(predicate, c, graph))
        return false;
    if (!r->hints.count)
        return ug_predicate_reached_by(predicate, c);
    ug_extremes measures;
    ug_case_measure(c, &measures);
    return ug_predicate_reached(predicate, &measures) && takes(r, c, &measures);
}

/* Runs a round, and gives whether it met several surprises: passes, or beyond the hints failures.
 */
static bool gather(surveyor *s, survey_round r)
{
    ug_prober *prober = s->prober;
    ug_observations *seen = &s->sample.seen;
    double left = ug_op_graph(s->known->op)->outline ? cost_against_a_reference : cost_of_a_round;
    int before = seen->count, drawn = 0, run = 0, measured = 0, surprises = 0, variants = 0;
    for (int draws = 0;
         draws < MOST_DRAWS && measured < MOST_MEASURED && left > 0 && !s->compiles &&
         seen->count - before < (surprises > 1 ? MOST_CASES : GLANCE) && ug_probe_may_go_on(prober);
         draws++) {
        ug_case c;
        const ug_plan *plan = draw(s, &c);
        drawn += plan != NULL;
        if (!plan || !suits(s, &r, &c, plan->graph, &measured))
            continue;
        run++;
        ug_answer answer = ask(prober, s->known, &c);
        left -= ug_capabilities_cost(&prober->pool->caps, &c, plan) * (answer == UG_FAILS ? 3 : 1);
        variants += prober->pool->message.outcome.variants;
        s->compiles = variants > 1 + run / CASES_A_VARIANT;
        surprises += answer == (r.beyond ? UG_FAILS : UG_PASSES);
        if (answer != UG_UNKNOWN)
            ug_observe(seen, &c, answer == UG_FAILS);
    }
    if (!s->n_rounds && run)
        s->inside = (double)run / drawn;
    r.draws = run ? (double)drawn * (seen->count - before) / run : 0;
    s->rounds[s->n_rounds++] = r;
    return surprises > 1;
}

/* A case that more rounds could have drawn stands for fewer others. */
static void weigh(surveyor *s)
{
    ug_weighted_cases *sample = &s->sample;
    double sum = 0;
    for (int i = 0; i < sample->seen.count; i++) {
        const ug_observation *each = sample->seen.items[i];
        double draws = 0;
        for (const survey_round *r = s->rounds; r < s->rounds + s->n_rounds; r++)
            draws += takes(r, &each->c, &each->measures) ? r->draws : 0;
        sum += sample->shares[i] = 1 / draws;
    }
    for (int i = 0; i < sample->seen.count; i++)
        sample->shares[i] *= s->inside / sum;
}

/* The search draws some values together, such as rows of zeros beside masked ones, so a tensor may
 * only go with the cause. Then cases leave the hints with plain values in it, and still fail. */
static bool is_idle(surveyor *s, const ug_hints *hints, int tensor)
{
    enum { FEWEST = 4, ENOUGH = 6, MOST_TRIES = 60 };
    const ug_observations *seen = &s->sample.seen;
    int failures = 0, tries = 0;
    s->prober->budget = 8 * ENOUGH;
    for (int i = 0; i < seen->count && failures < ENOUGH && tries < MOST_TRIES; i++) {
        const ug_observation *each = seen->items[i];
        if (!each->fails || !ug_hints_hold(hints, &each->c, &each->measures))
            continue;
        tries++;
        ug_case c;
        ug_extremes measures;
        ug_case_copy(&c, &each->c);
        ug_case_make_values_plain(&c, tensor);
        ug_case_measure(&c, &measures);
        ug_answer answer =
            ug_hints_hold(hints, &c, &measures) ? UG_UNKNOWN : ask(s->prober, s->known, &c);
        if (answer == UG_PASSES)
            return false;
        failures += answer == UG_FAILS;
    }
    return failures >= FEWEST;
}

/* The first such tensor that the hints name, or -1. */
static int find_idle(surveyor *s, const ug_hints *hints)
{
    ug_set named = UG_NONE;
    for (int i = 0; i < hints->count; i++)
        named = ug_set_or(named, ug_hint_tensors(&hints->items[i], ug_op_graph(s->known->op)));
    UG_EACH_IN (tensor, named)
        if (is_idle(s, hints, tensor))
            return tensor;
    return -1;
}

static ug_hints run_rounds(surveyor *s)
{
    const double budget = s->prober->budget, deadline = s->prober->deadline;
    const double sooner = deadline > 0 ? UG_MIN(deadline, ug_now() + seconds_for_rounds) : 0;
    int most = ug_op_graph(s->known->op)->outline ? 1 : MOST_ROUNDS;
    survey_round next = {0};
    for (bool more = true;
         more && s->n_rounds < most && !s->compiles && !ug_probe_is_out_of_time(s->prober);) {
        s->prober->budget = budget;
        more = gather(s, next) || next.beyond;
        s->prober->deadline = sooner;
        if (s->sample.seen.count >= LEAST_CASES) {
            weigh(s);
            next.hints = ug_fit_hints(&s->sample, UG_NONE);
        }
        /* What the hints leave out matters where the predicate itself leaves out little. */
        next.beyond = s->n_rounds % 2 && next.hints.count && s->inside > 0.5;
    }
    s->prober->deadline = deadline;
    return next.hints;
}

ug_hints ug_survey(ug_prober *prober, const ug_known *known, const ug_case *shrunk)
{
    surveyor s = {prober, known, shrunk, .random = {ug_hash_add(shrunk->seed, UG_MAX_HINTS), 0}};
    ug_hints hints = run_rounds(&s);
    ug_set idle = UG_NONE;
    prober->deadline += prober->deadline > 0; /* a second more, since gathering may have had all */
    for (int tensor; (tensor = find_idle(&s, &hints)) >= 0;) {
        ug_set_put(&idle, tensor, true);
        hints = ug_fit_hints(&s.sample, idle);
    }
    ug_observations_cut(&s.sample.seen, 0);
    return hints;
}

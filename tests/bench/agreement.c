/* For predicates.py: how often a run's predicates say what its kernel does, on fresh cases.
 *
 *     agreement ULPGATE TARGET REPORT COUNT [hints]
 *
 * For each op with a finding, it draws cases as an unguided search would, and keeps COUNT inside
 * one of the op's predicates and COUNT outside them all; with `hints`, each predicate is narrowed
 * by its hints. A case counts if it fails, or passes with evidence for a tensor that the findings
 * name. Prints a line for each op: its name, then the cases inside and how many failed, then those
 * outside and how many passed. */
#include "base/json_lists.h"
#include "fuzz/case/case_json.h"
#include "fuzz/findings/hints.h"
#include "fuzz/search/mutate.h"
#include "fuzz/workers/pool.h"

#include <stdlib.h>

enum { MOST_FINDINGS = 64, MOST_DRAWS = 30000 };

static ug_pool *pool;
static ug_known known[MOST_FINDINGS];
static ug_hints hints[MOST_FINDINGS];
static bool hinted; /* a case must be within them to be inside */
static int n_known;
static double dearest[UG_MAX_OPS];
static ug_error error;

/* The hint that is written so. Nothing else reads them. */
static ug_hint read_hint(const json_t *item, const ug_graph *graph)
{
    ug_hint hint = {.in_16_bits = ug_json_flag_at(item, "in_16_bits")};
    for (hint.quantity = 0; hint.quantity < ug_quantities(graph); hint.quantity++) {
        uint32_t choices = ug_hint_choices(&hint, graph);
        UG_EACH_BIT (choice, choices ? choices : 1) {
            hint.value = choices ? (float)choice : (float)ug_json_number_at(item, "value");
            for (hint.is = 0; hint.is < UG_COMPARISONS; hint.is++) {
                json_auto_t *written = ug_hint_to_json(&hint, graph);
                if (json_equal(written, item))
                    return hint;
            }
        }
    }
    abort();
}

static bool add(const json_t *finding)
{
    ug_case c;
    if (n_known == MOST_FINDINGS || !ug_known_from_json(finding, &known[n_known++], &error) ||
        !ug_case_from_json(json_object_get(finding, "case"), &c, &error))
        return false;
    ug_hints *own = &hints[n_known - 1];
    UG_EACH_ITEM (item, hinted ? json_object_get(finding, "hints") : NULL)
        own->items[own->count++] = read_hint(item, ug_op_graph(c.op));
    dearest[c.op] =
        UG_MAX(dearest[c.op], 4 * ug_capabilities_cost(&pool->caps, &c, ug_case_plan(&c)) +
                                  4 * ug_capabilities_usual_cost(&pool->caps, c.op) + 5e6);
    return true;
}

static bool is_affordable(const ug_case *c, const ug_plan *plan)
{
    return ug_capabilities_cost(&pool->caps, c, plan) <= dearest[c->op];
}

static bool is_within(const ug_hints *own, const ug_case *c)
{
    ug_extremes measures;
    if (own->count)
        ug_case_measure(c, &measures);
    return ug_hints_hold(own, c, &measures);
}

/* `*named` gets the results that the op's findings are about; all, for one about the whole call. */
static bool is_inside(const ug_case *c, const ug_graph *graph, ug_set *named)
{
    bool inside = false;
    *named = UG_NONE;
    for (const ug_known *each = known; each < known + n_known; each++) {
        if (each->op != c->op)
            continue;
        ug_set own = each->failure.symptom > UG_OVERWRITTEN ? each->failure.ports
                                                            : ug_set_below(ug_graph_ports(graph));
        *named = ug_set_or(*named, own);
        inside = inside || (UG_MEET(own, ug_graph_results(graph, c->gradients)) &&
                            ug_predicate_holds_exactly(&each->predicate, c, graph) &&
                            is_within(&hints[each - known], c));
    }
    return inside;
}

static bool measure(int op, int count)
{
    const ug_outcome *outcome = &pool->message.outcome;
    ug_op_capabilities caps = pool->caps.ops[op];
    ug_random random = {0x5EED, 0};
    int cases[2] = {0}, agreed[2] = {0}, tried[2] = {0};
    caps.cramped = true;
    for (int draws = 0; draws < MOST_DRAWS && UG_MIN(cases[0], cases[1]) < count; draws++) {
        ug_case c;
        ug_set named;
        ug_case_draw(&c, op, &caps, &random);
        const ug_plan *plan = ug_case_fit(&c, is_affordable, &random);
        bool inside = plan && is_inside(&c, plan->graph, &named);
        if (!plan || cases[inside] == count || tried[inside] == 5 * count ||
            !UG_MEET(named, ug_graph_results(plan->graph, c.gradients)))
            continue;
        tried[inside]++;
        if (!ug_pool_try(pool, 0, &c, (ug_attempt){0}, &error))
            return false;
        bool failed = ug_outcome_failed(outcome), sharp = ug_outcome_is_sharp(outcome, named);
        cases[inside] += failed || sharp;
        agreed[inside] += (failed || sharp) && failed == inside;
    }
    printf("%s %d %d %d %d\n", ug_op_at(op)->name, cases[1], agreed[1], cases[0], agreed[0]);
    return true;
}

static bool run(char **argv)
{
    ug_pool_options options = {.jobs = 1, .program = argv[1]};
    json_auto_t *report = ug_json_load(argv[3], &error);
    bool ok = report && ug_ops_prepare(&error) &&
              ug_target_locate(argv[2], NULL, &options.target, &error) &&
              (pool = ug_pool_start(&options, &error));
    UG_EACH_ITEM (finding, json_object_get(report, "findings")) {
        ok = ok && add(finding);
        UG_EACH_ITEM (other, json_object_get(finding, "also"))
            ok = ok && add(other);
    }
    for (int op = 0; ok && op < ug_op_count(); op++)
        ok = dearest[op] == 0 || measure(op, (int)strtol(argv[4], NULL, 10));
    ug_pool_end(pool);
    return ok;
}

int main(int argc, char **argv)
{
    hinted = argc == 6 && strcmp(argv[5], "hints") == 0;
    bool understood = argc == 5 || hinted;
    if (understood && run(argv))
        return 0;
    fprintf(stderr, "%s\n",
            understood ? error.message : "usage: agreement ULPGATE TARGET REPORT COUNT [hints]");
    return 2;
}

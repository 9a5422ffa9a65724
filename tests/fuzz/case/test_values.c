/* What recipes make. */
#include "base/file.h"
#include "base/text.h"
#include "fuzz/case/constraint.h"
#include "tests/support/cases.h"

static ug_values values;

static void make(const ug_case *c, const ug_graph *graph)
{
    ug_error error;
    require(ug_values_make(&values, c, graph, &error), "%s", error.message);
}

/* An input of every domain, so that the digests depend on no op of the catalogue. */
static ug_plan *every_domain(void)
{
    ug_graph *g = ug_graph_begin(NULL);
    ug_dim rows = ug_dim_batch(g, "rows"), width = ug_dim_feature(g, "width");
    ug_node last = UG_ABSENT;
    for (ug_domain domain = 0; domain < UG_DOMAINS; domain++) {
        const char name[] = {(char)('a' + domain), 0};
        if (domain == UG_LABELS)
            ug_labels(g, name, UG_SHAPE(rows), width, ug_integer(g, -100));
        else
            last = ug_input_with(g, name, UG_SHAPE(rows, width), (ug_traits){.domain = domain});
    }
    ug_output(g, "y", last);
    ug_output_loss(g, "loss", ug_sum(last, width));
    return plan_of(g);
}

/* Gives the recipe to each tensor that it suits, and says whether there was one. */
static bool apply(ug_case *c, const ug_graph *graph, ug_recipe recipe)
{
    bool used = false;
    for (int t = 0; t < ug_graph_ports(graph); t++) {
        const ug_port *port = &graph->tensors[t];
        bool suits = UG_HAS(ug_patterns_for(port), recipe.pattern) &&
                     UG_HAS(ug_accents_for(port), recipe.accent) &&
                     UG_HAS(ug_layouts_for(port), recipe.layout);
        c->recipes[t] = suits ? recipe : ug_plain_recipe(port);
        used |= suits;
    }
    return used;
}

/* Over every accent, dtype and tensor, and the layouts that repeat values. */
static ug_digest digest_of_pattern(const ug_graph *graph, ug_pattern pattern)
{
    static const ug_layout layouts[] = {UG_CONTIGUOUS, UG_CONTIGUOUS, UG_REPEATED, UG_BROADCAST};
    static const ug_dtype dtypes[] = {UG_FP32, UG_BF16, UG_FP16};
    ug_text digests = {0};
    for (int i = 0; i < (UG_IGNORED + 1) * UG_COUNT(dtypes) * 4; i++) {
        ug_case c = {.dtype = dtypes[i / 4 % 3],
                     .seed = 1000 + i,
                     .gradients = {.words = {1}},
                     .sizes = {7, 150}};
        ug_recipe recipe = {.scale = i % 4 == 1 ? 30000 : 1.5F,
                            .mean = 0.37F,
                            .amount = 0.3F,
                            .pattern = pattern,
                            .accent = i / 12,
                            .layout = layouts[i % 4]};
        if (!apply(&c, graph, recipe))
            continue;
        make(&c, graph);
        for (int t = 0; t < ug_graph_ports(graph); t++) {
            ug_digest one =
                ug_digest_of(values.tensors[t].data, ug_tensor_bytes(&values.tensors[t]));
            ug_text_add(&digests, "%s", one.text);
        }
    }
    ug_digest all = ug_digest_of(digests.data, digests.length);
    ug_text_free(&digests);
    return all;
}

/* Stored cases depend on these bits: a change needs a new generator version, not new digests. */
TEST(the_bits_of_the_first_generator_never_change)
{
    static const char *const pinned[UG_RUNS] = {
        "46758a9e24a401cb578ff745b82ac706", "44252772777b10698e8dd063a4b50a67",
        "3fec7a750a5e74ab4d8f98949ca83bfb", "48ec8feb8596266e4a1edf09bb210939",
        "eff79065d17b33ca895b1303b89fbd19", "c0be44c415ae6e5ad49f0713c57c34ff",
        "ae3d161a89cb2c31cf3c67c3a6cbcea1", "026b7842acc5b49605052bcc05644abf",
        "3b9ee06c30f010f3e5447a19c6e5c08e", "c915e94ddba669abe2aceded93a3dd3a",
        "57694d3fd121084526415a7db5a0d550"};
    ug_plan *plan = every_domain();
    int changed = 0;
    for (ug_pattern pattern = 0; pattern < UG_RUNS; pattern++) {
        ug_digest digest = digest_of_pattern(plan->graph, pattern);
        if (pinned[pattern] && strcmp(digest.text, pinned[pattern]) == 0)
            continue;
        print_error("%s now gives %s\n", ug_pattern_names[pattern], digest.text);
        changed++;
    }
    ug_plan_free(plan);
    assert_int_equal(changed, 0);
}

static bool in_domain(const ug_case *c, const ug_graph *graph, int t, const double *row, int64_t n)
{
    const ug_port *port = &graph->tensors[t];
    double sum = 0, top = -INFINITY;
    bool ok = true;
    for (int64_t i = 0; i < n; i++) {
        double x = row[i];
        sum += x;
        top = fmax(top, x);
        ok &= isfinite(x) || (port->domain == UG_LOGITS && x == -INFINITY);
        ok &= port->storage != UG_LOSS || x == ug_dtype_round(x, c->dtype);
        if (port->domain == UG_POSITIVE || port->domain == UG_PROBABILITIES)
            ok &= x > 0 || (x == 0 && port->domain == UG_PROBABILITIES);
        if (port->domain == UG_COSINES || port->domain == UG_SINES)
            ok &= fabs(x) <= 1 && x == row[(i + n / 2) % n];
    }
    if (port->domain == UG_PROBABILITIES)
        ok &= fabs(sum - 1) <= 2 * ug_dtypes[c->dtype].roundoff + (double)n * 0x1p-25;
    /* A broadcast tensor is its first element, which may be a masked one. */
    return ok && (isfinite(top) || c->recipes[t].layout == UG_BROADCAST);
}

static void check_domains(const ug_case *c, const ug_graph *graph)
{
    make(c, graph);
    UG_EACH_IN (t, ug_case_tensors(c, graph)) {
        const ug_tensor *tensor = &values.tensors[t];
        int64_t count = ug_tensor_elements(tensor), width = ug_tensor_width(tensor);
        ug_error error;
        require(ug_values_allowed(&graph->tensors[t], c->sizes, tensor, &error), "%s",
                error.message);
        double *all = malloc(count * sizeof *all);
        ug_dtype_load(all, tensor->data, tensor->dtype, count);
        for (int64_t at = 0; at < count; at += width)
            require(in_domain(c, graph, t, all + at, width),
                    "%s leaves its domain: %s, %s, seed %u", graph->tensors[t].name,
                    ug_pattern_names[c->recipes[t].pattern], ug_accent_names[c->recipes[t].accent],
                    c->seed);
        free(all);
    }
}

TEST(mutated_cases_of_every_op_keep_their_domains)
{
    ug_random random = {0, 0};
    for (int round = 0; round < rounds(400); round++) {
        ug_case c;
        const ug_graph *graph = draw_case(&c, round % ug_op_count(), 2000, &random)->graph;
        ug_op_capabilities caps = ug_capabilities_of_everything(c.op);
        for (int step = 0; step < 10 && ug_case_elements(&c, graph) < 1e4; step++) {
            check_domains(&c, graph);
            ug_case_mutate(&c, &caps, &random);
            graph = settle(&c)->graph;
        }
    }
}

TEST(extreme_recipes_keep_every_domain)
{
    static const float scales[] = {0, 0x1p-20F, 1, 0x1p13F}, amounts[] = {0.5F, 1, 0x1p13F};
    ug_plan *plan = every_domain();
    ug_random random = {1, 0};
    for (int round = 0; round < rounds(2000); round++) {
        ug_case c = {.dtype = ug_random_bit(&(ug_random){round, 0}, UG_CASE_DTYPES),
                     .seed = round,
                     .gradients = {.words = {1}},
                     .sizes = {3, 2 + round % 7 * 2}};
        ug_recipe recipe = {.pattern = round % UG_PATTERNS,
                            .accent = round / UG_PATTERNS % UG_ACCENTS};
        recipe.scale = UG_RANDOM_PICK(&random, scales);
        recipe.mean = -UG_RANDOM_PICK(&random, scales);
        recipe.amount = UG_RANDOM_PICK(&random, amounts);
        if (apply(&c, plan->graph, recipe))
            check_domains(&c, plan->graph);
    }
    ug_plan_free(plan);
}

TEST(rotation_tables_lie_on_the_circle_and_masks_spare_the_label)
{
    ug_plan *plan = every_domain();
    ug_case c = {.dtype = UG_FP32, .sizes = {50, 20}};
    apply(&c, plan->graph, (ug_recipe){.scale = 1, .accent = UG_MASK_RANDOM, .amount = 1});
    make(&c, plan->graph);
    const float *cosines = values.tensors[UG_COSINES].data, *sines = values.tensors[UG_SINES].data;
    const float *logits = values.tensors[UG_LOGITS].data;
    const int64_t *labels = values.tensors[UG_LABELS].data;
    for (int i = 0; i < 1000; i++) {
        assert_close(hypotf(cosines[i], sines[i]), 1, 1e-6);
        assert_int_equal(isfinite(logits[i]) != 0, labels[i / 20] == i % 20);
    }
    ug_plan_free(plan);
}

TEST(normal_values_have_the_mean_and_scale_asked_for)
{
    ug_case c = plain_case("softmax", UG_FP32, 100, 1000);
    c.recipes[0] = (ug_recipe){.scale = 3, .mean = 10};
    make(&c, settle(&c)->graph);
    double sum = 0, squares = 0;
    for (int i = 0; i < 100000; i++) {
        double x = ug_dtype_get(values.tensors[0].data, UG_FP32, i) - 10;
        sum += x;
        squares += x * x;
    }
    assert_close(sum / 1e5, 0, 0.05);
    assert_close(sqrt(squares / 1e5), 3, 0.05);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bits_of_the_first_generator_never_change),
        cmocka_unit_test(mutated_cases_of_every_op_keep_their_domains),
        cmocka_unit_test(extreme_recipes_keep_every_domain),
        cmocka_unit_test(rotation_tables_lie_on_the_circle_and_masks_spare_the_label),
        cmocka_unit_test(normal_values_have_the_mean_and_scale_asked_for),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    ug_values_free(&values);
    return failed;
}

/* Estimates are in nanoseconds, measured on an H100 and its host: docs/results/performance.md. */
#include "oracle/gpu/choice.h"

#include "oracle/gpu/judge.h"
#include "oracle/gpu/program.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double to_open = 1e9, to_compile = 0.6e9, longest_audit = 0.2e9;
static const double of_samples =
    30; /* what those of a result that is not `fused` multiply work by */

/* Of graphs that share their kernels. */
typedef struct account {
    uint64_t key;
    double forgone; /* what the GPU would have saved so far */
    bool looked_up; /* in the cache */
    enum { UNTRIED, DUE, TRUSTED, REFUSED } audit;
} account;

static struct {
    ug_choice choice;
    int ordinal;
    void (*compiling)(int active);
    ug_oracle_use *use;
    ug_gpu *gpu;
    double forgone; /* before it was opened */
    bool audits;    /* the trial under way was sent to the host for that */
    char available[sizeof(ug_error)];
    account accounts[1024];
} self;

static const char *const names_in_reports[UG_CHOICES_OF_ORACLE] = {"cpu", "gpu", "cpu, gpu"};

const char *ug_oracle_use_name(const ug_oracle_use *use)
{
    if (!use->gpu)
        return use->cpu ? names_in_reports[UG_ONLY_CPU] : NULL;
    return names_in_reports[use->cpu ? UG_THE_FASTER : UG_ONLY_GPU];
}

/* Written once, so that workers do not contend for it. */
static void note_use(bool gpu)
{
    atomic_bool *used = !self.use ? NULL : gpu ? &self.use->gpu : &self.use->cpu;
    if (used && !*used)
        *used = true;
}

bool ug_choice_read(ug_choice *choice, ug_error *error)
{
    static const char *const names[UG_CHOICES_OF_ORACLE] = {"cpu", "gpu", "auto"};
    const char *typed = getenv("ULPGATE_ORACLE");
    int index = typed && *typed
                    ? ug_choose("ULPGATE_ORACLE", typed, names, UG_CHOICES_OF_ORACLE, error)
                    : UG_THE_FASTER;
    *choice = index < 0 ? UG_ONLY_CPU : (ug_choice)index;
    return index >= 0;
}

static bool open_gpu(ug_error *error)
{
    self.gpu = ug_gpu_open(UG_MAX(self.ordinal, 0), error);
    if (self.gpu)
        self.gpu->compiler.compiling = self.compiling;
    else
        self.choice = UG_ONLY_CPU;
    return self.gpu != NULL;
}

bool ug_oracles_start(int ordinal, void (*compiling)(int active), ug_oracle_use *use,
                      ug_error *error)
{
    ug_oracles_stop();
    self.use = use;
    self.ordinal = ordinal;
    self.compiling = compiling;
    if (!ug_choice_read(&self.choice, error))
        return false;
    if (self.choice == UG_ONLY_GPU)
        return open_gpu(error) || ug_fail_at(error, "ULPGATE_ORACLE is gpu");
    ug_driver driver;
    ug_error why;
    if (self.choice == UG_ONLY_CPU || !ug_driver_load(&driver, &why)) {
        self.choice = UG_ONLY_CPU;
    } else if (ordinal >= 0 ? !open_gpu(&why) : !ug_gpu_is_usable(0, &why)) {
        self.choice = UG_ONLY_CPU;
        UG_FORMAT(self.available, "cpu (%s)", why.message);
    }
    return true;
}

void ug_oracles_stop(void)
{
    ug_gpu_close(self.gpu);
    memset(&self, 0, sizeof self);
}

const char *ug_oracles_available(void)
{
    return self.available[0] ? self.available : names_in_reports[self.choice];
}

ug_gpu *ug_oracles_gpu(void)
{
    return self.ordinal >= 0 ? self.gpu : NULL;
}

static account *account_of(const ug_plan *plan)
{
    uint64_t key = ug_program_key(plan->graph, UG_BUDGETS);
    account *a = &self.accounts[key % UG_COUNT(self.accounts)];
    for (int tries = 0; tries < 8 && a->key && a->key != key; tries++)
        a = &self.accounts[(key + tries + 1) % UG_COUNT(self.accounts)];
    if (a->key != key)
        *a = (account){.key = key};
    return a;
}

static double on_cpu(const ug_oracle *oracle, const ug_problem *problem, ug_set results)
{
    const double per_step = 0.25, steps_for_a_thread = 1 << 20;
    double work = ug_plan_work(problem->plan, problem->sizes, results);
    return per_step * work / fmax(1, fmin(oracle->threads, work / steps_for_a_thread));
}

/* `there`: the tensors would be made and checked on the GPU too, and never cross. */
static double saving(const ug_oracle *oracle, const ug_problem *problem, ug_set results, bool there)
{
    const double per_stage = 8e3, per_tensor = 25e3,
                 share = 0.01;                   /* the GPU's, of the CPU's time */
    const double to_upload = 0.3, to_handle = 3; /* for each element */
    const ug_graph *graph = problem->plan->graph;
    double cpu = on_cpu(oracle, problem, results), elements = 0;
    for (int i = 0; i < ug_graph_ports(graph); i++)
        if (graph->tensors[i].node >= 0)
            elements += 2 * ug_dims_elements(graph->tensors[i].dims, problem->sizes);
    return (1 - share) * cpu - per_stage * problem->plan->n_stages -
           per_tensor * ug_graph_ports(graph) + (there ? to_handle : -to_upload) * elements;
}

/* Null for the CPU. */
static account *choose(const ug_oracle *oracle, const ug_problem *problem, ug_set results,
                       bool there)
{
    double saved = saving(oracle, problem, results, there);
    if (saved <= 0)
        return NULL;
    account *a = account_of(problem->plan);
    ug_error ignored;
    a->forgone += saved;
    self.forgone += saved;
    if (a->audit == REFUSED || (!self.gpu && (self.forgone < to_open || !open_gpu(&ignored))))
        return NULL;
    if (!a->looked_up && ug_program_is_cached(&self.gpu->compiler, problem->plan, UG_BUDGETS))
        a->forgone += to_compile;
    a->looked_up = true;
    if (a->forgone < to_compile)
        return NULL;
    if (a->audit == UNTRIED && on_cpu(oracle, problem, results) < longest_audit)
        a->audit = DUE;
    return a;
}

static bool fits_gpu(const ug_problem *problem)
{
    return ug_graph_ports(problem->plan->graph) <= UG_FEW_TENSORS;
}

bool ug_oracles_prefer_gpu(const ug_oracle *oracle, const ug_problem *problem, ug_set results)
{
    if (!fits_gpu(problem))
        return false;
    if (self.choice != UG_THE_FASTER || !ug_oracles_gpu())
        return ug_oracles_gpu() != NULL;
    const account *a = choose(oracle, problem, results, true);
    self.audits = a && a->audit == DUE;
    return a && !self.audits;
}

static void tidy_up(const ug_plan *plan, bool worked)
{
    const size_t spare = (size_t)1 << 29; /* the rest is the target's again */
    ug_error ignored;
    ug_gpu_begin(self.gpu);
    ug_gpu_trim(self.gpu, worked ? spare : 0);
    ug_gpu_end(self.gpu, &ignored);
    if (!worked)
        account_of(plan)->forgone = 0; /* so that it is not tried again at once */
}

void ug_oracles_note(const ug_plan *plan, bool worked)
{
    tidy_up(plan, worked);
    note_use(worked);
}

/* Noise that depends on a value magnifies float64's own errors, so samples' scores may part. */
static bool agree(const ug_verdict *a, const ug_verdict *b)
{
    bool same = a->tier == b->tier;
    for (int tier = 0; tier < UG_WRONG && !a->sampled && !b->sampled; tier++)
        same &= a->scores[tier] == b->scores[tier] ||
                fabs(a->scores[tier] - b->scores[tier]) <= 1e-4 * (1 + a->scores[tier]);
    return same;
}

/* Cases like one that has taken many samples are about to follow, from shrinking above all. */
static void note_samples(const ug_oracle *oracle, const ug_problem *problem, ug_set results,
                         const ug_verdict *verdicts)
{
    bool many = false;
    UG_EACH_IN (r, results)
        many |= verdicts[r].sampled && verdicts[r].tier > UG_FUSED;
    if (many)
        account_of(problem->plan)->forgone +=
            of_samples * fmax(saving(oracle, problem, results, false), 0);
}

bool ug_judge_fastest(ug_oracle *oracle, const ug_problem *problem, const ug_tensor *got,
                      ug_set results, ug_verdict *verdicts, ug_error *error)
{
    account *a = self.choice == UG_THE_FASTER && fits_gpu(problem)
                     ? choose(oracle, problem, results, self.audits)
                     : NULL;
    self.audits = false;
    if (!a && (self.choice != UG_ONLY_GPU || !fits_gpu(problem))) {
        note_use(false);
        bool ok = ug_judge(oracle, problem, got, results, verdicts, error);
        if (ok && self.gpu)
            note_samples(oracle, problem, results, verdicts);
        return ok;
    }
    bool worked = ug_gpu_judge_host(self.gpu, problem, got, results, verdicts, error);
    bool stands = worked && !(a && a->audit == DUE);
    tidy_up(problem->plan, worked);
    note_use(stands);
    if (stands)
        return true;

    /* A compiler can be wrong, so a graph's first verdict on the GPU is held to the CPU's. */
    ug_verdict theirs[UG_FEW_TENSORS];
    UG_EACH_IN (r, worked ? results : UG_NONE)
        theirs[r] = verdicts[r];
    if (!ug_judge(oracle, problem, got, results, verdicts, error))
        return false;
    if (worked)
        UG_EACH_IN (r, results)
            a->audit = a->audit != REFUSED && agree(&verdicts[r], &theirs[r]) ? TRUSTED : REFUSED;
    return true;
}

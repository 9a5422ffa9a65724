/* For search.py: the processor time and the cases that it takes to meet a bug, before any
 * shrinking.
 *
 * The target is opened once, and each hunt is a fork that starts from nothing. A guided hunt is the
 * fuzzer's own worker. A random one has the same generator and the same schedule of costs, but
 * draws every case afresh, and pays nothing for feedback. */
#include "base/process.h"
#include "fuzz/case/case_json.h"
#include "fuzz/search/mutate.h"
#include "fuzz/workers/loop.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Whether a failure, given as JSON with a finding's keys, is the bug that is hunted. */
typedef bool recogniser(const char *failure);

/* Both give an error's message, or null. */
const char *hunts_open(const char *name, ug_open_function *open);
const char *hunts_run(const char *name, uint64_t seed, bool guided, double limit, recogniser *is_it,
                      double *seconds_and_cases);

static ug_target_spec spec;
static ug_open_target target;
static ug_capabilities caps;
static ug_message message;
static ug_error error;
static const ug_kernel *hunted;
static ug_schedule *schedule;
static _Atomic double *first_call; /* the worker's processor time then; its start-up is left out */

static double seconds_of(pid_t process)
{
    clockid_t clock;
    struct timespec now = {0};
    if (clock_getcpuclockid(process, &clock) == 0)
        clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void compiling(int active)
{
    (void)active;
}

static ug_status timed_forward(const ug_call *call, void **context)
{
    if (*first_call == 0)
        *first_call = seconds_of(0);
    return hunted->forward(call, context);
}

static const ug_target *open_again(const ug_host *host)
{
    static ug_kernel kernel;
    static const ug_kernel *const kernels[] = {&kernel, NULL};
    (void)host;
    kernel = *hunted;
    kernel.forward = timed_forward;
    target.target.kernels = kernels;
    /* Running a failure again to blame a setting comes after it is met, as shrinking does. */
    target.target.precision_settings = NULL;
    target.target.turn_off = NULL;
    return &target.target;
}

static bool is_affordable(const ug_case *c, const ug_plan *plan)
{
    return ug_schedule_affords(schedule, c->op, ug_capabilities_cost(&caps, c, plan));
}

static _Noreturn void hunt_at_random(ug_shared *shared, int op)
{
    enum { REPEAT_ONE_IN = 16 }; /* as the fuzzer does, to see whether the bits differ */
    static ug_trial_context context;
    ug_worker_slot *slot = shared->slots;
    ug_case *c = &slot->current;
    ug_random random = {ug_hash_add(shared->search.seed, slot->generation), 0};
    target.kernels[caps.ops[op].kernel].forward = timed_forward;
    ug_context_init(&context, &target, &caps);
    schedule = &slot->schedule;
    schedule->least_cost = ug_capabilities_least_cost(&caps);
    for (;;) {
        ug_case_draw(c, op, &caps.ops[op], &random);
        const ug_plan *plan = ug_case_fit(c, is_affordable, &random);
        double cost = ug_capabilities_cost(&caps, c, plan);
        ug_schedule_charge(schedule, op, cost, cost);
        ug_trial(&context, c, plan, shared->runs_begun++ % REPEAT_ONE_IN == 0, &message.outcome);
        message.kind = UG_FOUND;
        ug_case_copy(&message.c, c);
        if (ug_outcome_failed(&message.outcome) &&
            !(ug_message_send(UG_WORKER_SOCKET, &message, NULL) &&
              ug_message_receive(UG_WORKER_SOCKET, &message, NULL)))
            _exit(0);
    }
}

static bool is_recognised(recogniser *is_it)
{
    const ug_graph *graph = ug_case_settle(&message.c, &error)->graph;
    bool recognised = false;
    for (int symptom = 0; symptom < UG_SYMPTOMS && !recognised; symptom++) {
        ug_failure failure = ug_outcome_primary_failure(&message.outcome, symptom, graph);
        if (!UG_ANY_IN(failure.ports))
            continue;
        json_t *tensors = json_array();
        UG_EACH_IN (port, symptom >= UG_OVERWRITTEN ? failure.ports : UG_NONE)
            json_array_append_new(tensors,
                                  json_string(ug_failure_port_name(&failure, graph, port)));
        json_t *json = json_pack("{ss ss ss so so so}", "name", ug_op_at(message.c.op)->name,
                                 "kind", ug_failure_kind(&failure), "tier",
                                 ug_tier_names[ug_failure_tier(&failure)], "tensors", tensors,
                                 "message", ug_json_text(message.outcome.messages[symptom]), "case",
                                 ug_case_to_json(&message.c));
        char *text = json_dumps(json, 0);
        recognised = is_it(text);
        free(text);
        json_decref(json);
    }
    return recognised;
}

static bool tell(int socket, ug_message_kind kind)
{
    message.kind = kind;
    message.slot = 0;
    return ug_message_send(socket, &message, NULL);
}

/* Follows a worker until it meets the bug, dies, or has had `limit` seconds. */
static bool follow(pid_t worker, int socket, const ug_shared *shared, double limit,
                   recogniser *is_it, double *seconds)
{
    for (;;) {
        bool spoke = poll(&(struct pollfd){socket, POLLIN, 0}, 1, 20) > 0;
        bool alive = !spoke || ug_message_receive(socket, &message, NULL);
        *seconds = *first_call > 0 ? seconds_of(worker) - *first_call : 0;
        if (!alive) {
            ug_case_copy(&message.c, &shared->slots->current);
            ug_outcome_clear(&message.outcome);
            ug_outcome_add(&message.outcome, UG_CRASH, 0, "the process ended");
            return *first_call > 0 && is_recognised(is_it);
        }
        if (spoke && message.kind == UG_FOUND && is_recognised(is_it))
            return true;
        if (*seconds >= limit)
            return false;
        if (spoke)
            tell(socket, UG_FUZZ);
    }
}

static pid_t start(ug_shared *shared, int shared_file, int socket, int op, bool guided)
{
    shared->slots->generation++;
    *first_call = 0;
    pid_t worker = fork();
    if (worker)
        return worker;
    enum { OUT_OF_THE_WAY = 100 };
    dup2(socket, OUT_OF_THE_WAY);
    dup2(shared_file, UG_WORKER_SHARED);
    dup2(OUT_OF_THE_WAY, UG_WORKER_SOCKET);
    if (guided)
        ug_worker_live(open_again, NULL);
    hunt_at_random(shared, op);
}

const char *hunts_open(const char *name, ug_open_function *open)
{
    first_call =
        mmap(NULL, sizeof *first_call, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    bool ok = ug_ops_prepare(&error) &&
              ug_target_locate(name, open ? "cpu" : NULL, &spec, &error) &&
              (open || (open = ug_target_load(&spec, &error))) &&
              ug_target_open(&spec, open, (ug_host){.compiling = compiling}, &target, &error) &&
              ug_capabilities_read(&target, &caps, &error);
    return ok ? NULL : error.message;
}

/* A miss takes infinitely long. */
const char *hunts_run(const char *name, uint64_t seed, bool guided, double limit, recogniser *is_it,
                      double *seconds_and_cases)
{
    static ug_kernel original;
    int op = ug_op_find(name, &error), shared_file, ends[2];
    ug_shared *shared = op < 0 ? NULL : ug_shared_create(1, &shared_file, &error);
    if (!shared)
        return error.message;
    original = target.kernels[caps.ops[op].kernel];
    hunted = &original;
    shared->target = spec;
    shared->timeout = limit;
    shared->memory_limit = ug_machine_memory();
    shared->search = (ug_search){.seed = seed, .runs = INT64_MAX, .dtypes = UG_CASE_DTYPES};
    shared->ops_open = shared->search.ops = ug_set_of(op);

    bool found = false, ran = true;
    double seconds = 0;
    while (ran && !found && seconds < limit && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0) {
        pid_t worker = start(shared, shared_file, ends[1], op, guided);
        double more = 0;
        close(ends[1]);
        if (worker > 0) {
            found = (!guided || tell(ends[0], UG_HELLO)) &&
                    follow(worker, ends[0], shared, limit - seconds, is_it, &more);
            kill(worker, SIGKILL);
            waitpid(worker, NULL, 0);
        }
        close(ends[0]);
        seconds += more;
        ran = *first_call > 0;
    }
    seconds_and_cases[0] = found ? seconds : INFINITY;
    seconds_and_cases[1] = found ? (double)shared->runs_begun : INFINITY;
    ug_shared_unmap(shared);
    close(shared_file);
    return ran ? NULL : "the worker ended before its first case";
}

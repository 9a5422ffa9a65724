/* Starting, hearing and ending supervised children. */
#include "base/channel.h"

#include "base/forks.h"
#include "base/macros.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_OUTPUT = 8 << 20 };
static const double glance = 0.1, longest_death = 5, signals_apart = 2; /* seconds */

void ug_child_limit_stalls(const ug_child *child, double seconds)
{
    struct timeval limit = {(time_t)seconds, (suseconds_t)(seconds * 1e6) % 1000000};
    setsockopt(child->socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(child->socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

/* Gives the child's end of the socket, or -1. */
static int open_files(ug_child *child, ug_error *error)
{
    int pair[2];
    *child = (ug_child){.output = memfd_create("output", MFD_CLOEXEC)};
    if (child->output < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0) {
        ug_error_set(error, UG_CANNOT_RUN, "cannot start a process: %s", strerror(errno));
        close(child->output);
        return -1;
    }
    fcntl(child->output, F_SETFL, O_APPEND);
    child->socket = pair[0];
    ug_child_limit_stalls(child, UG_LONGEST_START);
    return pair[1];
}

static void close_files(ug_child *child)
{
    close(child->socket);
    close(child->output);
    *child = (ug_child){.socket = -1, .output = -1};
}

static int where_to_print(const ug_child *child)
{
    return getenv("ULPGATE_WORKER_OUTPUT") ? STDERR_FILENO : child->output;
}

static bool adopt(ug_child *child, pid_t pid, int its_socket)
{
    close(its_socket);
    child->pid = pid;
    if (pid < 0)
        close_files(child);
    return pid > 0;
}

bool ug_child_start(ug_child *child, const ug_child_program *program, ug_error *error)
{
    int socket = open_files(child, error);
    if (socket < 0)
        return false;
    int output = program->captured ? child->output : where_to_print(child);
    ug_launch launch = {program->arguments,
                        program->environment,
                        output,
                        {socket, program->file ? program->file : output}};
    return adopt(child, ug_process_start(&launch, error), socket);
}

bool ug_child_start_from(ug_child *child, const ug_child *server, ug_error *error)
{
    int socket = open_files(child, error);
    if (socket < 0)
        return false;
    child->server = server->socket;
    return adopt(child, ug_forks_start(child->server, socket, where_to_print(child)), socket) ||
           ug_fail(error, UG_CANNOT_RUN, "cannot fork: %s",
                   ug_child_has_ended(server) ? "the process to copy has been killed"
                                              : "too many processes, or no memory");
}

bool ug_child_has_ended(const ug_child *child)
{
    return child->server ? ug_forks_ended(child->server, child->pid) : ug_process_ended(child->pid);
}

void ug_child_kill(const ug_child *child)
{
    kill(-child->pid, SIGKILL);
}

bool ug_child_fork(ug_child *child, pid_t (*fork_with)(void), ug_child_life *live,
                   const void *context, ug_error *error)
{
    int socket = open_files(child, error);
    if (socket < 0)
        return false;
    pid_t parent = getpid(), pid = fork_with();
    if (pid != 0)
        return adopt(child, pid, socket) ||
               ug_fail(error, UG_CANNOT_RUN, "cannot fork: too many processes, or no memory");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    close(child->socket);
    dup2(where_to_print(child), STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    live(socket, context);
    _exit(0);
}

void ug_child_trim_output(const ug_child *child)
{
    if (child->pid && lseek(child->output, 0, SEEK_END) > MOST_OUTPUT)
        (void)!ftruncate(child->output, 0);
}

ug_heard ug_children_listen(const ug_child *children, int count, double seconds, ug_frame *frame,
                            int *which)
{
    struct pollfd sockets[count];
    for (double until = ug_now() + seconds;;) {
        /* What a dead child started may hold its socket open, so that is not waited for. */
        int dead = -1;
        for (int i = 0; i < count; i++) {
            sockets[i] = (struct pollfd){children[i].pid ? children[i].socket : -1, POLLIN, 0};
            if (children[i].pid && ug_child_has_ended(&children[i]))
                dead = i;
        }
        double wait = dead >= 0 || seconds < 0 ? 0 : UG_MIN(seconds, glance);
        if (poll(sockets, count, (int)(1000 * wait)) < 0 && errno == EINTR)
            continue;
        for (*which = 0; *which < count; ++*which) {
            if (sockets[*which].revents)
                return ug_frame_receive(sockets[*which].fd, frame) ? UG_HEARD_FRAME
                                                                   : UG_HEARD_DEATH;
            if (*which == dead)
                return UG_HEARD_DEATH;
            ug_child_trim_output(&children[*which]);
        }
        if (ug_now() >= until)
            return UG_HEARD_NOTHING;
    }
}

ug_heard ug_child_listen(const ug_child *child, double seconds, ug_frame *frame)
{
    return child->pid ? ug_children_listen(child, 1, seconds, frame, &(int){0}) : UG_HEARD_DEATH;
}

/* Python ends its account of a crash with a line so long that it would hide the rest. */
static void drop_list_of_modules(int output)
{
    char lines[1 << 14];
    ug_file_tail(output, lines, sizeof lines);
    const char *last = strrchr(lines, '\n');
    if (last && last == strstr(last, "\nExtension modules: "))
        (void)!ftruncate(output, lseek(output, 0, SEEK_END) - (off_t)strlen(last));
}

/* A job's scheduler signals its processes one by one. A child that it has ended is not reported
 * until our own signal has had time to come, or it would be taken for a crash. Children that end
 * together share one wait. */
static void await_own_signal(int status)
{
    static _Atomic double until = -INFINITY;
    if (!WIFSIGNALED(status) || (WTERMSIG(status) != SIGTERM && WTERMSIG(status) != SIGINT))
        return;
    if (ug_now() > until + signals_apart)
        until = ug_now() + signals_apart;
    while (ug_now() < until)
        usleep(10000);
}

ug_exit ug_child_describe_exit(ug_child *child, bool dying)
{
    ug_exit ending = {"no exit status", ""};
    if (!child->pid)
        return ending;
    for (double until = ug_now() + longest_death;
         dying && !ug_child_has_ended(child) && ug_now() < until;)
        usleep(1000);
    int status =
        child->server ? ug_forks_end(child->server, child->pid) : ug_process_end(child->pid);
    if (status != -1)
        ug_process_describe(status, ending.how, sizeof ending.how);
    if (status != -1 && dying)
        await_own_signal(status);
    drop_list_of_modules(child->output);
    ug_file_tail(child->output, ending.words, sizeof ending.words);
    close_files(child);
    return ending;
}

void ug_child_end(ug_child *child)
{
    ug_child_describe_exit(child, false);
}

bool ug_child_fail(ug_child *child, const char *who, ug_error *error)
{
    ug_exit ending = ug_child_describe_exit(child, true);
    return ug_fail(error, UG_CANNOT_RUN, "%s ended with %s%s%s", who, ending.how,
                   *ending.words ? "\n" : "", ending.words);
}

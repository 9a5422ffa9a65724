/* Processes, on Linux. */
#include "base/process.h"

#include "base/guard.h"
#include "base/macros.h"
#include "base/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

double ug_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

const char *ug_variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

const char *ug_processor_name(void)
{
    static char name[128];
    FILE *file = name[0] ? NULL : fopen("/proc/cpuinfo", "re");
    char line[256];
    while (file && !name[0] && fgets(line, sizeof line, file))
        sscanf(line, "model name : %127[^\n]", name);
    if (file)
        fclose(file);
    return name[0] ? name : "CPU";
}

double ug_machine_memory(void)
{
    double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    double limit = strtod(ug_file_peek("/sys/fs/cgroup/memory.max").text, NULL);
    return limit > 0 ? UG_MIN(limit, memory) : memory;
}

ug_path ug_library_path(void)
{
    static const char here;
    Dl_info info;
    ug_path path;
    if (!dladdr(&here, &info) || !realpath(info.dli_fname, path.text))
        return ug_path_of("libulpgate.so");
    return path;
}

/* Runs in the child, and returns only if it failed. It moves the descriptor `*report`. */
static void become(const ug_launch *launch, pid_t parent, int *report)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        return;
    /* Crashes are routine for a worker, and a core file of one can take minutes to write. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    int sources[] = {open("/dev/null", O_RDONLY | O_CLOEXEC), launch->output, launch->output,
                     launch->files[0], launch->files[1]};
    for (int i = 0; i < UG_COUNT(sources); i++)
        sources[i] = fcntl(sources[i], F_DUPFD_CLOEXEC, UG_COUNT(sources));
    for (int i = 0; i < UG_COUNT(sources); i++)
        if (sources[i] < 0 || dup2(sources[i], i) < 0)
            return;
    /* What a shell has left open would keep a worker from being forked. */
    const int next = UG_COUNT(sources);
    if (dup3(*report, next, O_CLOEXEC) < 0)
        return;
    *report = next;
    closefrom(next + 1);
    for (const char *const *pair = launch->environment; *pair; pair += 2)
        setenv(pair[0], pair[1], 1);
    execvp(launch->arguments[0], (char *const *)launch->arguments);
}

pid_t ug_process_start(const ug_launch *launch, ug_error *error)
{
    int report[2], cause = 0; /* closed by a successful exec, or else carries errno */
    pid_t parent = getpid(), child = -1;
    if (pipe2(report, O_CLOEXEC) != 0) {
        cause = errno;
    } else {
        child = fork();
        if (child == 0) {
            int writer = fcntl(report[1], F_DUPFD_CLOEXEC, 16);
            become(launch, parent, &writer);
            cause = errno;
            _exit(write(writer, &cause, sizeof cause) > 0 ? 127 : 126);
        }
        cause = child < 0 ? errno : 0;
        close(report[1]);
        while (child > 0 && read(report[0], &cause, sizeof cause) < 0 && errno == EINTR)
            continue;
        close(report[0]);
    }
    if (!cause) {
        ug_guard_watch(child);
        return child;
    }
    if (child > 0)
        ug_process_end(child);
    ug_error_set(error, UG_CANNOT_RUN, "cannot start %s: %s", launch->arguments[0],
                 strerror(cause));
    return -1;
}

int ug_process_end(pid_t child)
{
    int status = 0;
    kill(-child, SIGKILL);
    kill(child, SIGKILL);
    ug_guard_forget(child);
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}

bool ug_process_ended(pid_t child)
{
    siginfo_t info = {0};
    return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

void ug_process_describe(int status, char *to, size_t size)
{
    if (!WIFSIGNALED(status)) {
        ug_format(to, size, "exit status %d", WEXITSTATUS(status));
        return;
    }
    const char *name = sigabbrev_np(WTERMSIG(status));
    ug_format(to, size, "signal SIG%s (%s)", name ? name : "?", strsignal(WTERMSIG(status)));
}

/* Both ends of a fork server. Each request is answered by one integer. */
#include "base/forks.h"

#include "base/guard.h"
#include "base/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct request {
    enum { START, HAS_ENDED, END } what;
    pid_t copy;
} request;

/* A request to start carries the copy's socket and its output. */
enum { FILES = 2 };
typedef union enclosure {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(FILES * sizeof(int))];
} enclosure;

static bool shares_a_stream(int last_own)
{
    DIR *folder = opendir("/proc/self/fd");
    bool shares = !folder;
    for (const struct dirent *entry; !shares && (entry = readdir(folder));) {
        int file = (int)strtol(entry->d_name, NULL, 10);
        struct stat status;
        shares = file > last_own && fstat(file, &status) == 0 && !S_ISREG(status.st_mode) &&
                 !S_ISDIR(status.st_mode);
    }
    if (folder)
        closedir(folder);
    return shares;
}

static int count_lines(const char *path, const char *with)
{
    FILE *file = fopen(path, "re");
    char *line = NULL;
    int count = 0;
    for (size_t room = 0; file && getline(&line, &room, file) > 0;)
        count += strstr(line, with) != NULL;
    free(line);
    if (file)
        fclose(file);
    return count;
}

/* jemalloc, which pandas brings through pyarrow, has a thread and is made to be forked with it. */
static int count_threads(void)
{
    glob_t names = {0};
    int count = 0;
    glob("/proc/self/task/*/comm", 0, NULL, &names);
    for (size_t i = 0; i < names.gl_pathc; i++)
        count += !count_lines(names.gl_pathv[i], "jemalloc_bg_thd");
    globfree(&names);
    return count;
}

bool ug_forks_would_be_sound(int last_own, int own_mappings)
{
    return count_threads() == 1 && !shares_a_stream(last_own) &&
           count_lines("/proc/self/maps", " rw-s ") <= own_mappings;
}

static bool receive(int socket, request *asked, int *files)
{
    enclosure enclosed;
    struct iovec body = {asked, sizeof *asked};
    struct msghdr message = {.msg_iov = &body,
                             .msg_iovlen = 1,
                             .msg_control = &enclosed,
                             .msg_controllen = sizeof enclosed};
    if (TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_WAITALL)) != sizeof *asked)
        return false;
    if (message.msg_controllen)
        memcpy(files, CMSG_DATA(&enclosed.header), FILES * sizeof *files);
    return true;
}

static void become_a_copy(pid_t server, int socket, const int *files)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != server || dup3(files[0], socket, O_CLOEXEC) < 0)
        _exit(1);
    dup2(files[1], STDOUT_FILENO);
    dup2(files[1], STDERR_FILENO);
}

void ug_forks_serve(int socket, pid_t (*fork_with)(void))
{
    const pid_t server = getpid();
    int files[FILES] = {-1, -1};
    fflush(NULL); /* or each copy would write it again */
    for (request asked; receive(socket, &asked, files);) {
        int answer = asked.what == START       ? fork_with()
                     : asked.what == HAS_ENDED ? ug_process_ended(asked.copy)
                                               : ug_process_end(asked.copy);
        if (asked.what == START) {
            if (!answer)
                become_a_copy(server, socket, files);
            close(files[0]);
            close(files[1]);
            if (!answer)
                return;
        }
        send(socket, &answer, sizeof answer, MSG_NOSIGNAL);
    }
    _exit(0);
}

static int ask(int server, request asked, const int *files)
{
    enclosure enclosed = {.bytes = {0}};
    struct iovec body = {&asked, sizeof asked};
    struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
    if (files) {
        enclosed.header.cmsg_len = CMSG_LEN(FILES * sizeof *files);
        enclosed.header.cmsg_level = SOL_SOCKET;
        enclosed.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&enclosed.header), files, FILES * sizeof *files);
        message.msg_control = &enclosed;
        message.msg_controllen = sizeof enclosed;
    }
    int answer;
    bool answered =
        TEMP_FAILURE_RETRY(sendmsg(server, &message, MSG_NOSIGNAL)) == sizeof asked &&
        TEMP_FAILURE_RETRY(recv(server, &answer, sizeof answer, MSG_WAITALL)) == sizeof answer;
    return answered ? answer : -1;
}

pid_t ug_forks_start(int server, int socket, int output)
{
    pid_t copy = ask(server, (request){START, 0}, (int[FILES]){socket, output});
    if (copy > 0)
        ug_guard_watch(copy);
    return copy;
}

bool ug_forks_ended(int server, pid_t copy)
{
    return ask(server, (request){HAS_ENDED, copy}, NULL) != 0;
}

int ug_forks_end(int server, pid_t copy)
{
    ug_guard_forget(copy);
    return ask(server, (request){END, copy}, NULL);
}

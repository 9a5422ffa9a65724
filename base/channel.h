/* The channel to a supervised child: a socket for frames, and a file that keeps what it prints.
 * With ULPGATE_WORKER_OUTPUT set, what it prints is shown instead. */
#ifndef UG_BASE_CHANNEL_H
#define UG_BASE_CHANNEL_H

#include "base/frame.h"
#include "base/process.h"

enum { UG_PARENT_SOCKET = 3, UG_PARENT_FILE = 4 }; /* descriptors, in a child that was started */
enum { UG_LONGEST_START = 600 };                   /* seconds, for imports or a compilation */

/* Starts as {0}. */
typedef struct ug_child {
    pid_t pid; /* 0 when there is none */
    int socket, output;
    int server; /* the socket of the fork server whose copy it is; or 0 */
} ug_child;

typedef struct ug_child_program {
    const char *const *arguments, *const *environment; /* as in ug_launch */
    int file;                                          /* becomes UG_PARENT_FILE, unless it is 0 */
    bool captured;                                     /* its output is never shown */
} ug_child_program;

bool ug_child_start(ug_child *child, const ug_child_program *program, ug_error *error);

/* Starts a copy of a child that has called ug_forks_serve(). It must be ended before that is. */
bool ug_child_start_from(ug_child *child, const ug_child *server, ug_error *error);

/* Forks by way of `fork_with`, since an interpreter has hooks of its own. The fork runs `live` and
 * ends, or dies with its parent. It stays in our process group, so that ending ours ends it. */
typedef void ug_child_life(int socket, const void *context);
bool ug_child_fork(ug_child *child, pid_t (*fork_with)(void), ug_child_life *live,
                   const void *context, ug_error *error);

/* A frame to or from the child fails if no byte of it moves for so long; at first that is
 * UG_LONGEST_START. A failure to send may be ignored, since listening will tell of it. */
void ug_child_limit_stalls(const ug_child *child, double seconds);

/* A child that breaks off a frame, or sends what is not one, counts as dead. */
typedef enum ug_heard { UG_HEARD_FRAME, UG_HEARD_NOTHING, UG_HEARD_DEATH } ug_heard;
ug_heard ug_child_listen(const ug_child *child, double seconds, ug_frame *frame);
/* Waits for the first of `count` children, passing over those that are none, and gives its index in
 * `*which`. */
ug_heard ug_children_listen(const ug_child *children, int count, double seconds, ug_frame *frame,
                            int *which);

bool ug_child_has_ended(const ug_child *child);
/* Starts to end it. One that holds a GPU takes a while. */
void ug_child_kill(const ug_child *child);

/* Drops what it has printed, if that has grown large. Listening does so by itself. */
void ug_child_trim_output(const ug_child *child);

typedef struct ug_exit {
    char how[128];    /* as from ug_process_describe() */
    char words[1200]; /* the last whole lines that it printed */
} ug_exit;

/* Each kills the child, if there is one, and all that it started. With `dying`, it is first given
 * a moment to end by itself: a socket closes before there is an exit status. */
void ug_child_end(ug_child *child);
ug_exit ug_child_describe_exit(ug_child *child, bool dying);
/* For one that has died: "WHO ended with signal ...", and its last words. Gives false. */
bool ug_child_fail(ug_child *child, const char *who, ug_error *error);

#endif

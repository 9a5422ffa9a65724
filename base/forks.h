/* A fork server: a child that has done some slow preparation, and from then on only makes copies of
 * itself. Each copy is the server's own child, so it is the server that is asked how one ended. */
#ifndef UG_BASE_FORKS_H
#define UG_BASE_FORKS_H

#include <stdbool.h>
#include <sys/types.h>

/* Whether copies of this process would be whole, and independent of each other: it has one thread,
 * and no pipe, socket, device or writable shared memory but for the descriptors up to `last_own`
 * and `own_mappings` such mappings. */
bool ug_forks_would_be_sound(int last_own, int own_mappings);

/* Serves requests on `socket`, and exits when that closes. It returns only in a copy, in which
 * `socket`, the standard output and the standard error are that copy's own. `fork_with` forks,
 * since an interpreter has hooks to run. */
void ug_forks_serve(int socket, pid_t (*fork_with)(void));

/* These take the other end of that socket, and do as their namesakes in process.h do. The first and
 * the last give -1 if the server has gone, and then its copies have gone too. */
pid_t ug_forks_start(int server, int socket, int output);
bool ug_forks_ended(int server, pid_t copy);
int ug_forks_end(int server, pid_t copy);

#endif

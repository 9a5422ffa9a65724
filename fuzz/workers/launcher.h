/* Where a pool's processes come from. Python takes seconds to import PyTorch and to load a target,
 * so its workers are forks, of the last process on the way that can be forked: one that has opened
 * the target, as on a CPU; one that has paused before it opened a GPU; or one that has imported
 * PyTorch. */
#ifndef UG_FUZZ_WORKERS_LAUNCHER_H
#define UG_FUZZ_WORKERS_LAUNCHER_H

#include "base/channel.h"

enum { UG_MAX_STANDBYS = 4, UG_MAX_DYING = 64 };

/* Starts as {0} but for the first two. */
typedef struct ug_launcher {
    const char *program; /* of a plug-in's workers; null for Python */
    int shared_file;

    ug_child importer, paused, original; /* fork servers: before opening the target, in it, after */
    bool has_opened;                     /* some worker has, so no other may pause */
    /* Where each worker must open the target for itself and is slow to, a few do so ahead of the
     * crashes and findings that will need them. Oldest first. */
    bool slow;
    int replaced, n_standbys;
    ug_child standbys[UG_MAX_STANDBYS];
    ug_child dying[UG_MAX_DYING];
} ug_launcher;

/* Starts the process that is to become the importer. */
bool ug_launcher_start_python(const ug_launcher *launcher, ug_child *process, ug_error *error);

/* Gives a worker. Unless there is an `original`, it has been told to open the target, and its first
 * message will say how that went. */
bool ug_launcher_take(ug_launcher *launcher, bool replacing, ug_child *process, ug_error *error);

/* Ends a worker without waiting for that. */
void ug_launcher_retire(ug_launcher *launcher, ug_child *process);

/* After all the workers that it gave have been ended. */
void ug_launcher_end(ug_launcher *launcher);

#endif

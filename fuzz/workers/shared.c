/* Mapping the shared state, and what both sides read from it. */
#include "fuzz/workers/shared.h"

#include "base/process.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static size_t size_for(int slots)
{
    return sizeof(ug_shared) + slots * sizeof(ug_worker_slot);
}

ug_shared *ug_shared_map(int file, ug_error *error)
{
    struct stat status;
    void *memory = fstat(file, &status) == 0
                       ? mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    if (memory != MAP_FAILED)
        return memory;
    ug_error_set(error, UG_CANNOT_RUN, "cannot map shared memory: %s", strerror(errno));
    return NULL;
}

ug_shared *ug_shared_create(int slots, int *file, ug_error *error)
{
    *file = memfd_create("ulpgate", MFD_CLOEXEC);
    if (*file < 0 || ftruncate(*file, (off_t)size_for(slots)) != 0) {
        ug_error_set(error, UG_CANNOT_RUN, "cannot create shared memory: %s", strerror(errno));
        return NULL;
    }
    ug_shared *shared = ug_shared_map(*file, error);
    if (!shared)
        return NULL;
    shared->jobs = shared->n_slots = slots;
    ug_kept_init(&shared->kept);
    return shared;
}

void ug_shared_unmap(ug_shared *shared)
{
    if (shared)
        munmap(shared, size_for(shared->n_slots));
}

double ug_shared_progress(const ug_shared *shared)
{
    const ug_search *search = &shared->search;
    if (search->merge)
        return shared->backlog.count ? (double)shared->backlog_taken / shared->backlog.count : 1;
    return search->runs ? (double)shared->runs_begun / (double)search->runs
                        : (ug_now() - shared->started) / search->seconds;
}

bool ug_shared_is_spent(const ug_shared *shared)
{
    const ug_search *search = &shared->search;
    int op;
    ug_dtype dtype;
    return ug_shared_progress(shared) >= 1 &&
           (search->runs || shared->backlog_taken >= shared->n_examples) &&
           (search->runs || ug_now() >= shared->started + search->seconds + search->overtime ||
            !ug_quota_next(&shared->quota, shared->ops_open, false, &op, &dtype));
}

ug_set ug_shared_unexplained(ug_shared *shared, const ug_case *c, const ug_graph *graph,
                             const ug_failure *failure, bool count)
{
    ug_failure rest = *failure;
    for (int i = 0; i < shared->n_waived && UG_ANY_IN(rest.ports); i++)
        rest.ports =
            ug_set_minus(rest.ports, ug_known_explains(&shared->waived[i], c, graph, &rest));
    for (int i = 0, n = shared->n_known; i < n && UG_ANY_IN(rest.ports); i++) {
        ug_set explained = ug_known_explains(&shared->known[i], c, graph, &rest);
        rest.ports = ug_set_minus(rest.ports, explained);
        if (UG_ANY_IN(explained) && count && shared->known[i].failure.symptom == failure->symptom)
            shared->hits[i]++;
    }
    return rest.ports;
}

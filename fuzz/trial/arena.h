/* The memory that a kernel sees: one block on its device, holding each tensor in its layout, with
 * guard bytes around it and in its gaps. Guards are NaNs, so reading one shows too. */
#ifndef UG_FUZZ_TRIAL_ARENA_H
#define UG_FUZZ_TRIAL_ARENA_H

#include "base/buffer.h"
#include "fuzz/trial/mirror.h"
#include "fuzz/trial/outcome.h"
#include "oracle/gpu/device.h"

#define UG_GUARD 0x7FF1u

typedef struct ug_arena_region {
    const char *name;
    ug_tensor view;    /* with no data */
    size_t begin, end; /* in bytes, guards included */
    size_t first;      /* of its first element */
    /* The device has the elements `copies` times in a row, and the host once. */
    int64_t copies;
    size_t shift; /* how much further on the region begins on the device */
} ug_arena_region;

/* Starts as {0} but for `device`. */
typedef struct ug_arena {
    const ug_device *device;
    void *handle;
    double host_limit;            /* in bytes, where the device is the host; 0 for none */
    size_t capacity, used, shift; /* `shift` is the next region's */
    ug_buffer before, after; /* on the host; `after` unless the kernel's own memory can be read */
    int n_regions;
    ug_arena_region regions[2 * UG_MAX_TENSORS];
    bool fetched; /* `after` is all that the device has now */
    bool busy;    /* the target may have work under way on it */

    /* The oracle's hold on the same device, or null; downloads go through it. If `resident` is set
     * before the arena is prepared, values come from that device's memory, and only a region that
     * needs a look comes to the host. Such an arena has no copies, and few tensors. */
    ug_gpu *gpu;
    bool resident;
    bool queued, failed; /* of the oracle's work on it */
    char *mirror;
    ug_changes changes[UG_MIRROR_REGIONS];
    char failure[UG_MESSAGE_SIZE];
} ug_arena;

void ug_arena_free(ug_arena *arena);

/* First every tensor is placed, then the arena is prepared and filled, then it is sent. */
void ug_arena_clear(ug_arena *arena);
const ug_arena_region *ug_arena_place(ug_arena *arena, const char *name, const ug_tensor *view,
                                      int64_t offset, int64_t copies);
/* False if the host or the device has no room. */
bool ug_arena_prepare(ug_arena *arena);
/* With `values`, or else with poison. */
void ug_arena_fill(ug_arena *arena, const ug_arena_region *region, const ug_tensor *values);
ug_status ug_arena_send(ug_arena *arena, char *message);
/* One that was filled again since, in an arena with no copies. */
ug_status ug_arena_send_region(ug_arena *arena, const ug_arena_region *region, char *message);

/* Before the target is called: waits for the oracle's work on its memory. After: for its own. */
ug_status ug_arena_hand_over(ug_arena *arena, char *message);
ug_status ug_arena_synchronize(ug_arena *arena, char *message);

/* Copies from any memory of the arena's device. */
ug_status ug_arena_download(const ug_arena *arena, void *to, void *handle, size_t offset,
                            size_t bytes, char *message);

/* After the kernel: brings the arena back, so that regions can be inspected. Of several copies,
 * it brings the first that has changed. */
ug_status ug_arena_fetch(ug_arena *arena, char *message);
/* Whether a region's elements changed. Adds UG_OUT_OF_BOUNDS if a byte around them did. */
bool ug_arena_inspect(ug_arena *arena, const ug_arena_region *region, ug_outcome *outcome);

extern const ug_gpu_file ug_mirror_files[];

/* As ug_gpu_end(). A failure declines the call, and sets `failed` until the arena is cleared. */
ug_status ug_arena_end_work(ug_arena *arena, char *message);

#endif

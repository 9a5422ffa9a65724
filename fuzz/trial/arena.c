/* Guarded memory for kernels. */
#include "fuzz/trial/arena.h"

#include "base/embed.h"
#include "base/narrow.h"
#include "oracle/gpu/tensors.h"

#include <sys/mman.h>

/* A guard is a multiple of the alignment. Host memory is mapped apart from the heap, with room on
 * both sides, so that a kernel that strays far does not damage the worker. */
enum { GUARD_BYTES = UG_ALIGNMENT, MOAT_BYTES = 1 << 20 };
enum { MOST_KEPT_BYTES = 1 << 28 }; /* for small cases, of a device that other workers share */

static size_t region_last(const ug_arena_region *region)
{
    return region->first + ug_tensor_span(&region->view) * ug_dtypes[region->view.dtype].bytes;
}

/* Whether it may have been written outside its elements. */
static bool region_needs_a_look(const ug_arena_region *region, ug_changes changes)
{
    return changes.around || (changes.within && !ug_tensor_is_contiguous(&region->view));
}

/* Each of these is a NaN wherever the dtype has one that its pattern can be. */
static uint16_t guard_for(ug_dtype dtype)
{
    return ug_dtype_is_fp8(dtype) ? 0x101 * ug_fp8_bits(NAN, dtype) : UG_GUARD;
}

static uint16_t poison_for(ug_dtype dtype)
{
    return ug_dtypes[dtype].bytes == 1 ? 0x101 * UG_POISON_BYTE : UG_POISON;
}

/* ---- Where the arena is resident on a GPU ---- */

UG_EMBED(mirror_cu, "fuzz/trial/mirror.cu");
UG_EMBED(mirror_h, "fuzz/trial/mirror.h");
const ug_gpu_file ug_mirror_files[] = {
    {"mirror.cu", mirror_cu}, {"fuzz/trial/mirror.h", mirror_h}, {0}};
static const ug_gpu_kernel pave = {ug_mirror_files, "pave"}, compare = {ug_mirror_files, "compare"};

_Static_assert(UG_MIRROR_REGIONS == 2 * UG_FEW_TENSORS, "a region for each tensor and result");

ug_status ug_arena_end_work(ug_arena *arena, char *message)
{
    ug_error error;
    if (!ug_gpu_end(arena->gpu, &error) && !arena->failed) {
        arena->failed = true;
        ug_say(UG_DECLINED, arena->failure, "the oracle's GPU failed: %.500s", error.message);
    }
    return arena->failed ? ug_say(UG_DECLINED, message, "%s", arena->failure) : UG_DONE;
}

static ug_extent extent_of(const ug_arena_region *region)
{
    return (ug_extent){(int64_t)region->first, (int64_t)region_last(region), (int64_t)region->end};
}

static void mirror_fill(ug_arena *arena, const ug_arena_region *region, const ug_tensor *values)
{
    uint16_t guard = guard_for(region->view.dtype);
    const ug_paving paving = {arena->mirror, (int64_t)region->begin, extent_of(region), guard,
                              values ? guard : poison_for(region->view.dtype)};
    ug_tensor view = region->view;
    view.data = arena->mirror + region->first;
    char ignored[UG_MESSAGE_SIZE]; /* a failure stays, and is reported when the arena is sent */
    ug_gpu_begin(arena->gpu);
    ug_gpu_call(arena->gpu, &pave, (int64_t)(region->end - region->begin) / UG_PIECE_BYTES,
                &paving);
    if (values)
        ug_gpu_copy(arena->gpu, &view, values);
    ug_arena_end_work(arena, ignored);
}

static ug_status mirror_send(ug_arena *arena, size_t from, size_t to, char *message)
{
    ug_gpu_begin(arena->gpu);
    ug_gpu_move(arena->gpu, (char *)arena->handle + from, arena->mirror + from, to - from);
    arena->queued = true;
    return ug_arena_end_work(arena, message);
}

/* Finds `changes`, and brings the regions that need a look into `before` and `after`. */
static ug_status mirror_fetch(ug_arena *arena, char *message)
{
    ug_gpu *gpu = arena->gpu;
    ug_gpu_begin(gpu);
    ug_comparing c = {arena->mirror, arena->handle, arena->n_regions,
                      .changes = ug_gpu_allocate(gpu, sizeof arena->changes)};
    for (int i = 0; i < arena->n_regions; i++)
        c.extents[i] = extent_of(&arena->regions[i]);
    ug_gpu_clear(gpu, c.changes, sizeof arena->changes);
    ug_gpu_call(gpu, &compare, (int64_t)arena->used / UG_PIECE_BYTES, &c);
    ug_gpu_get(gpu, arena->changes, c.changes, arena->n_regions * sizeof *arena->changes);
    ug_gpu_release(gpu, c.changes);
    arena->queued = false;

    for (int i = 0; i < arena->n_regions && !gpu->failed; i++) {
        const ug_arena_region *r = &arena->regions[i];
        if (!region_needs_a_look(r, arena->changes[i]))
            continue;
        if (!ug_buffer_reserve(&arena->before, arena->used) ||
            !ug_buffer_reserve(&arena->after, arena->used))
            ug_gpu_fail(gpu, "the host is out of memory");
        ug_gpu_get(gpu, arena->before.data + r->begin, arena->mirror + r->begin, r->end - r->begin);
        ug_gpu_get(gpu, arena->after.data + r->begin, (char *)arena->handle + r->begin,
                   r->end - r->begin);
    }
    return ug_arena_end_work(arena, message);
}

/* ---- Anywhere ---- */

static void release(ug_arena *arena)
{
    char ignored[UG_MESSAGE_SIZE];
    ug_arena_hand_over(arena, ignored);
    if (arena->handle && arena->device->allocate)
        arena->device->deallocate(arena->handle);
    else if (arena->handle)
        munmap((char *)arena->handle - MOAT_BYTES, arena->capacity + 2 * (size_t)MOAT_BYTES);
    arena->handle = NULL;
    arena->capacity = 0;
}

static bool acquire(ug_arena *arena, size_t bytes)
{
    if (arena->device->allocate) {
        arena->handle = arena->device->allocate(bytes);
    } else {
        char *block = mmap(NULL, bytes + 2 * (size_t)MOAT_BYTES, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        arena->handle = block == MAP_FAILED ? NULL : block + MOAT_BYTES;
    }
    arena->capacity = arena->handle ? bytes : 0;
    arena->busy = true; /* a stream-ordered allocator may have lent it to earlier work */
    return arena->handle != NULL;
}

void ug_arena_free(ug_arena *arena)
{
    ug_arena_clear(arena);
    release(arena);
    ug_buffer_free(&arena->before);
    ug_buffer_free(&arena->after);
}

void ug_arena_clear(ug_arena *arena)
{
    arena->used = arena->shift = 0;
    arena->n_regions = 0;
    arena->failed = false;
    if (arena->mirror)
        ug_gpu_release(arena->gpu, arena->mirror);
    arena->mirror = NULL;
}

static size_t span_bytes(const ug_arena_region *region)
{
    return region_last(region) - region->first;
}

const ug_arena_region *ug_arena_place(ug_arena *arena, const char *name, const ug_tensor *view,
                                      int64_t offset, int64_t copies)
{
    ug_arena_region *region = &arena->regions[arena->n_regions++];
    region->name = name;
    region->view = *view;
    region->begin = arena->used;
    region->first = region->begin + GUARD_BYTES + offset * ug_dtypes[view->dtype].bytes;
    region->end = UG_ROUND_UP(region->first + span_bytes(region), UG_ALIGNMENT) + GUARD_BYTES;
    region->copies = copies;
    region->shift = arena->shift;
    arena->used = region->end;
    arena->shift += UG_ROUND_UP((copies - 1) * span_bytes(region), UG_ALIGNMENT);
    return region;
}

static bool is_read_in_place(const ug_arena *arena)
{
    return !arena->device->allocate && !arena->shift;
}

bool ug_arena_prepare(ug_arena *arena)
{
    size_t needed = arena->used + arena->shift;
    if (!arena->device->allocate && arena->host_limit > 0 && (double)needed > arena->host_limit)
        return false;
    bool hoards = arena->device->allocate && arena->capacity > UG_MAX(8 * needed, MOST_KEPT_BYTES);
    if (needed > arena->capacity || hoards) {
        release(arena);
        if (!acquire(arena, UG_ROUND_UP(needed + arena->used / 8, (size_t)MOAT_BYTES))) {
            arena->failed = arena->resident; /* the oracle may be what has the room */
            return false;
        }
    }
    if (arena->resident) {
        char ignored[UG_MESSAGE_SIZE];
        ug_gpu_begin(arena->gpu);
        arena->mirror = ug_gpu_allocate(arena->gpu, arena->used);
        return ug_arena_end_work(arena, ignored) == UG_DONE;
    }
    return ug_buffer_reserve(&arena->before, arena->used) &&
           (is_read_in_place(arena) || ug_buffer_reserve(&arena->after, arena->used));
}

UG_VECTORISED static void repeat(char *memory, size_t from, size_t to, uint16_t pattern)
{
    uint16_t *halves = (uint16_t *)memory;
    for (size_t i = from / 2; i < to / 2; i++)
        halves[i] = pattern;
}

static ug_tensor view_in(const ug_arena_region *region, char *memory)
{
    ug_tensor view = region->view;
    view.data = memory + region->first;
    return view;
}

void ug_arena_fill(ug_arena *arena, const ug_arena_region *region, const ug_tensor *values)
{
    if (arena->resident) {
        mirror_fill(arena, region, values);
        return;
    }
    char *memory = arena->before.data;
    size_t last = region_last(region);
    uint16_t guard = guard_for(region->view.dtype);
    repeat(memory, region->begin, region->first + 1, guard); /* elements may be single bytes */
    repeat(memory, last, region->end, guard);
    if (!values && ug_dtypes[region->view.dtype].bytes == 1)
        memset(memory + region->first, UG_POISON_BYTE, last - region->first);
    else if (!values || !ug_tensor_is_contiguous(&region->view))
        repeat(memory, region->first, last, values ? guard : UG_POISON);
    if (values) {
        ug_tensor view = view_in(region, memory);
        ug_tensor_copy(&view, values);
    }
}

ug_status ug_arena_hand_over(ug_arena *arena, char *message)
{
    arena->fetched = false;
    arena->busy = true;
    if (!arena->queued)
        return UG_DONE;
    arena->queued = false;
    ug_gpu_begin(arena->gpu);
    ug_gpu_wait(arena->gpu);
    return ug_arena_end_work(arena, message);
}

ug_status ug_arena_synchronize(ug_arena *arena, char *message)
{
    ug_status status = arena->device->synchronize ? arena->device->synchronize(message) : UG_DONE;
    arena->busy = status != UG_DONE;
    return status;
}

/* Through the oracle's hold on the device. After any failure the target does it, and says why. */
static bool download_directly(const ug_arena *arena, void *to, const void *from, size_t bytes)
{
    ug_error ignored;
    if (!arena->gpu || arena->busy)
        return false;
    ug_gpu_begin(arena->gpu);
    ug_gpu_get(arena->gpu, to, from, bytes);
    return ug_gpu_end(arena->gpu, &ignored);
}

/* These two move the host's bytes from `from` up to `to`, unless an earlier move has failed. */
static void put(ug_arena *arena, size_t from, size_t to, size_t shift, ug_status *status,
                char *message)
{
    if (*status == UG_DONE && arena->resident && arena->busy)
        *status = ug_arena_synchronize(arena, message);
    if (*status != UG_DONE)
        return;
    if (arena->resident)
        *status = mirror_send(arena, from, to, message);
    else if (!arena->device->allocate)
        memcpy((char *)arena->handle + from + shift, arena->before.data + from, to - from);
    else
        *status = arena->device->upload(arena->handle, from + shift, arena->before.data + from,
                                        to - from, message);
}

static void get(const ug_arena *arena, size_t from, size_t to, size_t shift, ug_status *status,
                char *message)
{
    if (*status == UG_DONE)
        *status = ug_arena_download(arena, arena->after.data + from, arena->handle, from + shift,
                                    to - from, message);
}

ug_status ug_arena_send(ug_arena *arena, char *message)
{
    ug_status status = UG_DONE;
    if (!arena->shift)
        put(arena, 0, arena->used, 0, &status, message);
    for (const ug_arena_region *r = arena->regions;
         arena->shift && r < arena->regions + arena->n_regions; r++) {
        size_t period = span_bytes(r);
        for (int64_t copy = 0; copy < r->copies; copy++)
            put(arena, copy ? r->first : r->begin,
                copy + 1 < r->copies ? r->first + period : r->end, r->shift + copy * period,
                &status, message);
    }
    return status;
}

ug_status ug_arena_send_region(ug_arena *arena, const ug_arena_region *region, char *message)
{
    ug_status status = UG_DONE;
    put(arena, region->begin, region->end, 0, &status, message);
    return status;
}

ug_status ug_arena_download(const ug_arena *arena, void *to, void *handle, size_t offset,
                            size_t bytes, char *message)
{
    const char *from = (const char *)handle + offset;
    if (arena->fetched && handle == arena->handle && offset + bytes <= arena->used)
        memcpy(to, arena->after.data + offset, bytes);
    else if (!arena->device->allocate)
        memcpy(to, from, bytes);
    else if (!download_directly(arena, to, from, bytes))
        return arena->device->download(to, handle, offset, bytes, message);
    return UG_DONE;
}

static bool same_bytes(const char *before, const char *after, size_t from, size_t to)
{
    return memcmp(before + from, after + from, to - from) == 0;
}

ug_status ug_arena_fetch(ug_arena *arena, char *message)
{
    ug_status status = UG_DONE;
    if (arena->resident)
        return mirror_fetch(arena, message);
    if (!arena->shift && !is_read_in_place(arena) && !arena->fetched) {
        get(arena, 0, arena->used, 0, &status, message);
        arena->fetched = status == UG_DONE;
    }
    for (const ug_arena_region *r = arena->regions;
         arena->shift && r < arena->regions + arena->n_regions; r++) {
        size_t period = span_bytes(r), last = r->first + period;
        get(arena, r->begin, last, r->shift, &status, message);
        for (int64_t copy = 1; copy < r->copies && status == UG_DONE &&
                               same_bytes(arena->before.data, arena->after.data, r->first, last);
             copy++)
            get(arena, r->first, last, r->shift + copy * period, &status, message);
        get(arena, last, r->end, r->shift + (r->copies - 1) * period, &status, message);
    }
    return status;
}

bool ug_arena_inspect(ug_arena *arena, const ug_arena_region *region, ug_outcome *outcome)
{
    char *before = arena->before.data;
    char *after = is_read_in_place(arena) ? arena->handle : arena->after.data;
    size_t last = region_last(region);
    ug_changes changes;
    if (arena->resident) {
        changes = arena->changes[region - arena->regions];
    } else {
        changes.around = !same_bytes(before, after, region->begin, region->first) ||
                         !same_bytes(before, after, last, region->end);
        changes.within = !same_bytes(before, after, region->first, last);
    }
    if (!region_needs_a_look(region, changes))
        return changes.within;

    /* With the elements put back, whatever still differs is outside them. */
    ug_tensor was = view_in(region, before), is = view_in(region, after);
    bool changed = !ug_tensor_same_bits(&was, &is);
    ug_tensor_copy(&is, &was);
    size_t at = region->begin, bytes = ug_dtypes[region->view.dtype].bytes;
    while (at < region->end && same_bytes(before, after, at, at + bytes))
        at += bytes;
    if (at < region->first)
        ug_outcome_add(outcome, UG_OUT_OF_BOUNDS, 0, "it wrote before the start of %s",
                       region->name);
    else if (at < last)
        ug_outcome_add(outcome, UG_OUT_OF_BOUNDS, 0, "it wrote between the elements of %s",
                       region->name);
    else if (at < region->end)
        ug_outcome_add(outcome, UG_OUT_OF_BOUNDS, 0, "it wrote past the end of %s", region->name);
    return changed;
}

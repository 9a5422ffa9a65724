/* Lays guards, and finds what a kernel has changed. */
#include "oracle/gpu/kernels/elements.cuh"

#include "fuzz/trial/mirror.h"

struct alignas(UG_PIECE_BYTES) piece {
    uint8_t bytes[UG_PIECE_BYTES];
};

INLINE bool is_within(const ug_extent &extent, int64_t at)
{
    return at >= extent.first && at < extent.last;
}

KERNEL(pave, ug_paving)
{
    int64_t at = a.begin + thread_number() * UG_PIECE_BYTES;
    piece laid;
    for (int i = 0; i < UG_PIECE_BYTES; i++)
        laid.bytes[i] = (uint8_t)((is_within(a.extent, at + i) ? a.within : a.around) >> i % 2 * 8);
    if (at < a.extent.end)
        *(piece *)(a.mirror + at) = laid;
}

KERNEL(compare, ug_comparing)
{
    int64_t at = thread_number() * UG_PIECE_BYTES;
    int region = 0;
    while (region < a.count && at >= a.extents[region].end)
        region++;
    if (region == a.count)
        return;
    const piece was = *(const piece *)(a.mirror + at), is = *(const piece *)(a.arena + at);
    bool around = false, within = false;
    for (int i = 0; i < UG_PIECE_BYTES; i++) {
        bool differs = was.bytes[i] != is.bytes[i];
        within |= differs && is_within(a.extents[region], at + i);
        around |= differs && !is_within(a.extents[region], at + i);
    }
    /* Whichever thread writes, it writes the same. */
    if (around && !a.changes[region].around)
        a.changes[region].around = 1;
    if (within && !a.changes[region].within)
        a.changes[region].within = 1;
}

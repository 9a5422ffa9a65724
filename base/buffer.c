/* Growing buffers. */
#include "base/buffer.h"

#include "base/macros.h"

#include <stdlib.h>

bool ug_buffer_reserve(ug_buffer *buffer, size_t bytes)
{
    if (buffer->data && bytes <= buffer->capacity)
        return true;
    ug_buffer_free(buffer);
    size_t capacity = UG_ROUND_UP(bytes + bytes / 8 + 1, UG_ALIGNMENT);
    buffer->data = aligned_alloc(UG_ALIGNMENT, capacity);
    buffer->capacity = buffer->data ? capacity : 0;
    return buffer->data != NULL;
}

void ug_buffer_free(ug_buffer *buffer)
{
    free(buffer->data);
    *buffer = (ug_buffer){0};
}

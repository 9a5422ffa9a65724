/* A block of memory that only grows, so that a loop over cases stops allocating. */
#ifndef UG_BASE_BUFFER_H
#define UG_BASE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

enum { UG_ALIGNMENT = 256 };

typedef struct ug_buffer {
    char *data;
    size_t capacity;
} ug_buffer;

/* Makes room for `bytes`, aligned to UG_ALIGNMENT. Growing drops the contents. */
bool ug_buffer_reserve(ug_buffer *buffer, size_t bytes);
void ug_buffer_free(ug_buffer *buffer);

#endif

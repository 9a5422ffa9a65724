/* A frame is one message on a socket: JSON, and any number of pieces of memory.
 *
 * It is sent as 64-bit numbers (the length of the JSON, the count of pieces, the size of each),
 * then the JSON, then the pieces. python/ulpgate/wire.py mirrors this. */
#ifndef UG_BASE_FRAME_H
#define UG_BASE_FRAME_H

#include "base/json.h"
#include "base/tensor.h"

#include <sys/uio.h>

/* Starts as {0}. One that is to be sent may point anywhere; one that was received owns its JSON and
 * its pieces, which are aligned for any type. */
typedef struct ug_frame {
    json_t *json; /* may be null */
    struct iovec *pieces;
    size_t n_pieces;
} ug_frame;

/* Both are false when the other end has gone or stalls, or sends what is not a frame. Receiving
 * frees what the frame held. */
bool ug_frame_send(int socket, const ug_frame *frame);
bool ug_frame_receive(int socket, ug_frame *frame);
/* Sends JSON alone, and takes it over. */
bool ug_frame_send_json(int socket, json_t *json);
void ug_frame_free(ug_frame *frame);
/* Frees `to`, and leaves `from` empty. */
void ug_frame_move(ug_frame *to, ug_frame *from);

/* Whether the JSON has that "kind". */
bool ug_frame_is(const ug_frame *frame, const char *kind);

/* Tensors are pieces, which the JSON describes: "tensors": {GROUP: {NAME: {"dtype", "shape",
 * "piece"}}}. This gives an object whose keys are the names of a group, in order; or null. */
json_t *ug_frame_group(const ug_frame *frame, const char *group);
/* Contiguous, in the frame's memory. False if it is absent, or is not what its piece holds. */
bool ug_frame_tensor(const ug_frame *frame, const char *group, const char *name, ug_tensor *tensor);

#endif

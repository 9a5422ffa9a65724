/* A message as a frame, with a piece for each of its parts. */
#include "fuzz/workers/message.h"

enum { HEAD, CASE, CONTENTS, PIECES };

/* Only what is in use, since a trial takes less time than sending all of it. */
static size_t contents_size(const ug_message *message)
{
    ug_message_kind kind = message->kind;
    if (kind == UG_TRIED || kind == UG_FOUND || kind == UG_SAMPLED)
        return ug_outcome_size(&message->outcome);
    return kind == UG_REFUSED     ? sizeof message->error
           : kind == UG_READY     ? sizeof message->opened
           : kind == UG_REPRODUCE ? sizeof message->reproducing
                                  : 0;
}

bool ug_message_send(int socket, const ug_message *message, const json_t *json)
{
    struct iovec pieces[PIECES] = {
        [HEAD] = {(void *)message, offsetof(ug_message, c)},
        [CASE] = {(void *)&message->c, ug_case_size(&message->c)},
        [CONTENTS] = {(void *)&message->outcome, contents_size(message)}};
    return ug_frame_send(socket, &(ug_frame){(json_t *)json, pieces, PIECES});
}

static bool take(const ug_frame *frame, size_t piece, void *to, size_t room)
{
    if (piece >= frame->n_pieces || frame->pieces[piece].iov_len > room)
        return false;
    memcpy(to, frame->pieces[piece].iov_base, frame->pieces[piece].iov_len);
    return true;
}

bool ug_message_receive(int socket, ug_message *message, json_t **json)
{
    ug_frame frame = {0};
    bool ok = ug_frame_receive(socket, &frame) &&
              take(&frame, HEAD, message, offsetof(ug_message, c)) &&
              take(&frame, CASE, &message->c, sizeof message->c) &&
              take(&frame, CONTENTS, &message->outcome, sizeof message->outcome);
    if (json)
        *json = ok ? json_incref(frame.json) : NULL;
    ug_frame_free(&frame);
    return ok;
}

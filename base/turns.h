/* Coroutines: threads of which only one runs at a time, and which give way only where they say. */
#ifndef UG_BASE_TURNS_H
#define UG_BASE_TURNS_H

#include "base/error.h"

#include <poll.h>

typedef struct ug_turns ug_turns;
typedef bool ug_turn_work(void *context, int index, ug_error *error);

/* Does the work for each index below `count`, or for as many as threads can be had for, and gives
 * the first error. `*turns` is set meanwhile.
 */
bool ug_turns_take(ug_turns **turns, int count, ug_turn_work *work, void *context, ug_error *error);

/* As poll(2), with the others running meanwhile. `turns` may be null. */
void ug_turns_poll(ug_turns *turns, struct pollfd *files, int count, double seconds);

#endif

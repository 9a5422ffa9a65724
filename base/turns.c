/* One lock, which a thread holds except while it polls. */
#include "base/turns.h"

#include <pthread.h>

enum { STACK_BYTES = 16 << 20 };

struct ug_turns {
    pthread_mutex_t lock;
    pthread_cond_t all_done;
    ug_turn_work *work;
    void *context;
    int begun, left;
    bool failed;
    ug_error *error;
};

/* None ends before the last, since a child dies with the thread that started it. */
static void *take_turns(void *argument)
{
    ug_turns *turns = argument;
    ug_error error;
    pthread_mutex_lock(&turns->lock);
    if (!turns->work(turns->context, turns->begun++, &error) && !turns->failed) {
        turns->failed = true;
        *turns->error = error;
    }
    if (!--turns->left)
        pthread_cond_broadcast(&turns->all_done);
    while (turns->left)
        pthread_cond_wait(&turns->all_done, &turns->lock);
    pthread_mutex_unlock(&turns->lock);
    return NULL;
}

bool ug_turns_take(ug_turns **turns, int count, ug_turn_work *work, void *context, ug_error *error)
{
    ug_turns own = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, work, context,
                    .error = error};
    pthread_t threads[count];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    *turns = &own;

    pthread_mutex_lock(&own.lock);
    int others = 0;
    while (others + 1 < count &&
           pthread_create(&threads[others], &attributes, take_turns, &own) == 0)
        others++;
    own.left = others + 1;
    pthread_mutex_unlock(&own.lock);
    take_turns(&own);

    while (others)
        pthread_join(threads[--others], NULL);
    pthread_attr_destroy(&attributes);
    *turns = NULL;
    return !own.failed;
}

void ug_turns_poll(ug_turns *turns, struct pollfd *files, int count, double seconds)
{
    if (turns)
        pthread_mutex_unlock(&turns->lock);
    poll(files, count, (int)(1000 * seconds));
    if (turns)
        pthread_mutex_lock(&turns->lock);
}

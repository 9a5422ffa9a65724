/* Limits how often each token posts, so that a job that is stuck in a loop fills no disk at once.
 */
#ifndef UG_DASHBOARD_WEB_RATE_H
#define UG_DASHBOARD_WEB_RATE_H

#include <pthread.h>
#include <stdint.h>

enum { UG_POSTS_A_MINUTE = 6000 };

/* Starts as {0} but for its lock. Tokens are numbered in turn, so two seldom want one place at
 * once; if they do, each makes the other's minute begin again. */
typedef struct ug_rates {
    pthread_mutex_t lock;
    struct ug_rate {
        uint64_t token;
        double until;
        int posts;
    } places[1024];
} ug_rates;

/* Counts a post, and gives 0 if it may go on; otherwise the seconds after which one may. */
int ug_rate_count(ug_rates *rates, uint64_t token, double now);

#endif

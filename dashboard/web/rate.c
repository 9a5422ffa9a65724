/* A token's minute begins with its first post. */
#include "dashboard/web/rate.h"

#include "base/macros.h"

#include <math.h>

int ug_rate_count(ug_rates *rates, uint64_t token, double now)
{
    struct ug_rate *rate = &rates->places[token % UG_COUNT(rates->places)];
    pthread_mutex_lock(&rates->lock);
    if (rate->token != token || now >= rate->until)
        *rate = (struct ug_rate){.token = token, .until = now + 60};
    int wait = rate->posts < UG_POSTS_A_MINUTE ? 0 : (int)ceil(rate->until - now);
    rate->posts += !wait;
    pthread_mutex_unlock(&rates->lock);
    return wait;
}

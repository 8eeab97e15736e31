#include "cloud/pacer.h"

#include <math.h>
#include <pthread.h>

#include "util/alloc.h"
#include "util/bucket.h"
#include "util/clock.h"

struct pacer {
    pthread_mutex_t lock;
    struct rate rate;
    struct bucket bucket;
};

struct pacer *pacer_create(double calls_per_second)
{
    struct pacer *pacer = xcalloc(1, sizeof(*pacer));

    pthread_mutex_init(&pacer->lock, NULL);
    pacer->rate = (struct rate){ .burst = fmax(1, calls_per_second), .per_second = calls_per_second };
    return pacer;
}

void pacer_destroy(struct pacer *pacer)
{
    pthread_mutex_destroy(&pacer->lock);
    free(pacer);
}

double pacer_book(struct pacer *pacer, double now)
{
    pthread_mutex_lock(&pacer->lock);
    now =
        fmax(now, pacer->bucket.as_of); /* another thread may have read the clock later but got here first */
    double delay = bucket_delay(&pacer->bucket, pacer->rate, now, 1);
    bucket_spend(&pacer->bucket, pacer->rate, now, 1);
    pthread_mutex_unlock(&pacer->lock);
    return delay;
}

void pacer_wait(struct pacer *pacer)
{
    if (pacer)
        clock_sleep(pacer_book(pacer, clock_monotonic()));
}

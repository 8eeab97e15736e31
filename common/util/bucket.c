#include "util/bucket.h"

#include <math.h>

static double spent_at(const struct bucket *bucket, struct rate rate, double now)
{
    return fmax(0, bucket->spent - fmax(0, now - bucket->as_of) * rate.per_second);
}

double bucket_available(const struct bucket *bucket, struct rate rate, double now)
{
    return rate.per_second > 0 ? rate.burst - spent_at(bucket, rate, now) : INFINITY;
}

double bucket_delay(const struct bucket *bucket, struct rate rate, double now, double count)
{
    double missing = count - bucket_available(bucket, rate, now);
    return missing > 0 ? missing / rate.per_second : 0;
}

void bucket_spend(struct bucket *bucket, struct rate rate, double now, double count)
{
    if (rate.per_second > 0)
        *bucket = (struct bucket){ spent_at(bucket, rate, now) + count, now };
}

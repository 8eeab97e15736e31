/* bucket.h - a token bucket. It is handed the time, so the planner can use it too. */
#pragma once

struct rate {
    double burst, per_second; /* per_second 0: no limit */
};

/* What is owed rather than what is left, so that { 0 } is a full bucket at any rate. */
struct bucket {
    double spent, as_of;
};

double bucket_available(const struct bucket *bucket, struct rate rate, double now); /* may be INFINITY */
/* Seconds until 'count' tokens are there. */
double bucket_delay(const struct bucket *bucket, struct rate rate, double now, double count);
/* Spend tokens, if need be before they are there. */
void bucket_spend(struct bucket *bucket, struct rate rate, double now, double count);

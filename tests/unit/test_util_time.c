/* clock.c, and the rate limits that are handed the time: bucket.c and cloud/pacer.c */
#include <math.h>
#include <time.h>

#include "cloud/pacer.h"
#include "unit.h"
#include "util/bucket.h"
#include "util/clock.h"

static const double sample_time = 1767323045; /* 2026-01-02T03:04:05Z */

static const struct {
    const char *text;
    double after_sample; /* NAN: malformed */
} times[] = {
    { "2026-01-02T03:04:05Z", 0 },
    { "2026-01-02T03:04:05", 0 },
    { "2026-01-02T03:04:05.250000", 0.25 },
    { "2026-01-02T03:04:05.1234567+00:00", 0.1234567 },
    { "2026-01-01T19:04:05.5-08:00", 0.5 },
    { "2026-01-02T08:34:05+05:30", 0 },
    { NULL, NAN },
    { "", NAN },
    { "2026-01-02", NAN },
    { "2026-13-02T03:04:05Z", NAN },
    { "2026-01-02T03:04:05Z and more", NAN },
};

START_TEST(parses_a_time_in_any_local_zone)
{
    setenv("TZ", "EAST-9", 1);
    tzset();
    ck_assert_double_eq_tol(time_parse(times[_i].text),
                            isnan(times[_i].after_sample) ? 0 : sample_time + times[_i].after_sample, 1e-6);
}
END_TEST

static const struct {
    double after_sample;
    const char *text;
} formats[] = {
    { 0, "2026-01-02T03:04:05.000Z" },
    { 0.001, "2026-01-02T03:04:05.001Z" },
    { 0.678, "2026-01-02T03:04:05.678Z" },
    { 0.9999, "2026-01-02T03:04:06.000Z" },
};

START_TEST(formats_a_time_to_the_nearest_millisecond)
{
    struct time_text full = time_format(sample_time + formats[_i].after_sample);
    struct time_text brief = time_of_day(sample_time + formats[_i].after_sample);

    ck_assert_str_eq(full.text, formats[_i].text);
    ck_assert_str_eq(brief.text, "03:04:05Z");
}
END_TEST

START_TEST(sleeps_at_least_as_long_as_asked)
{
    double start = clock_monotonic();

    clock_sleep(-1000);
    clock_sleep(0.02);
    ck_assert_double_ge(clock_monotonic() - start, 0.0199);
}
END_TEST

START_TEST(a_bucket_refills_up_to_its_burst)
{
    const struct rate rate = { .burst = 10, .per_second = 2 };
    struct bucket bucket = { 0 };

    ck_assert_double_eq(bucket_available(&bucket, rate, 100), 10);
    ck_assert_double_eq(bucket_delay(&bucket, rate, 100, 10), 0);
    bucket_spend(&bucket, rate, 100, 14);
    ck_assert_double_eq(bucket_available(&bucket, rate, 100), -4);
    ck_assert_double_eq(bucket_available(&bucket, rate, 50), -4); /* the clock stepped back */
    ck_assert_double_eq(bucket_delay(&bucket, rate, 101, 1), 1.5);
    ck_assert_double_eq(bucket_available(&bucket, rate, 103), 2);
    ck_assert_double_eq(bucket_available(&bucket, rate, 1000), 10);
}
END_TEST

START_TEST(a_bucket_without_a_rate_never_empties)
{
    const struct rate unlimited = { 0 };
    struct bucket bucket = { 0 };

    bucket_spend(&bucket, unlimited, 1, 1e9);
    ck_assert(isinf(bucket_available(&bucket, unlimited, 1)));
    ck_assert_double_eq(bucket_delay(&bucket, unlimited, 1, 1e9), 0);
}
END_TEST

static const struct {
    double per_second, now[5], delays[5];
} bookings[] = {
    { 0, { 9, 9, 9, 9, 9 }, { 0, 0, 0, 0, 0 } },
    { 2, { 9, 9, 9, 9, 9 }, { 0, 0, 0.5, 1, 1.5 } },
    { 0.5, { 9, 9, 10, 99, 99 }, { 0, 2, 3, 0, 2 } },
    { 1, { 9, 8, 9, 8, 9 }, { 0, 1, 2, 3, 4 } }, /* threads that arrive out of order gain nothing */
};

START_TEST(a_pacer_spaces_calls_after_a_burst)
{
    struct pacer *pacer = pacer_create(bookings[_i].per_second);

    for (size_t call = 0; call < ARRAY_SIZE(bookings[_i].now); call++)
        ck_assert_double_eq(pacer_book(pacer, bookings[_i].now[call]), bookings[_i].delays[call]);
    pacer_destroy(pacer);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table(tests, parses_a_time_in_any_local_zone, times);
    add_table(tests, formats_a_time_to_the_nearest_millisecond, formats);
    tcase_add_test(tests, sleeps_at_least_as_long_as_asked);
    tcase_add_test(tests, a_bucket_refills_up_to_its_burst);
    tcase_add_test(tests, a_bucket_without_a_rate_never_empties);
    add_table(tests, a_pacer_spaces_calls_after_a_burst, bookings);
}

/* pacer.h - holds all of a cloud's threads to max_calls_per_second, with a burst of one second's worth */
#pragma once

struct pacer *pacer_create(double calls_per_second); /* 0: no limit */
void pacer_destroy(struct pacer *pacer);

/* Book the next free turn, and return how many seconds after 'now' it is. */
double pacer_book(struct pacer *pacer, double now);

/* Book a turn and sleep until it comes. Accepts NULL. */
void pacer_wait(struct pacer *pacer);

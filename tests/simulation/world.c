/* world.c - chance, virtual time and the story */
#include <math.h>
#include <stdio.h>

#include "simulation.h"

struct timer {
    double at;
    timer_action *action;
    void *subject;
    unsigned number;
};

double chance(struct simulation *sim)
{
    struct memory generator = { .random = sim->random };
    uint64_t bits = memory_random(&generator);
    sim->random = generator.random;
    return (double)(bits >> 11) / (double)(UINT64_C(1) << 53);
}

double between(struct simulation *sim, double least, double most)
{
    return least + chance(sim) * (most - least);
}

int one_of(struct simulation *sim, int count)
{
    return (int)(chance(sim) * count);
}

bool one_in(struct simulation *sim, int count)
{
    return one_of(sim, count) == 0;
}

/* The next timer is the last. */
void after(struct simulation *sim, double seconds, timer_action *action, void *subject, unsigned number)
{
    struct timer *timer = xcalloc(1, sizeof(*timer));
    *timer = (struct timer){ sim->now + seconds, action, subject, number };
    ptrvec_add(&sim->timers, timer);
    void **items = sim->timers.items;
    size_t at = sim->timers.count - 1;
    for (; at > 0 && ((struct timer *)items[at - 1])->at <= timer->at; at--)
        items[at] = items[at - 1];
    items[at] = timer;
}

double next_timer(const struct simulation *sim)
{
    return sim->timers.count ? ((struct timer *)sim->timers.items[sim->timers.count - 1])->at : INFINITY;
}

static void set_time(struct simulation *sim, double time)
{
    sim->now = fmax(sim->now, time);
    sim->slurm.now = sim->now + sim->clock_error;
}

void pass_time_until(struct simulation *sim, double time)
{
    while (next_timer(sim) <= time) {
        auto_free struct timer *timer = sim->timers.items[--sim->timers.count];
        set_time(sim, timer->at);
        timer->action(sim, timer->subject, timer->number);
    }
    set_time(sim, time);
}

void print_story_line(const struct simulation *sim, const char *who, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    printf("%8.3f %-6s ", fmod(sim->now, 86400), who);
    vprintf(format, args);
    putchar('\n');
    va_end(args);
}

void violate(struct simulation *sim, const char *invariant, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    auto_free char *text = xvasprintf(format, args);
    va_end(args);
    if (sim->broken)
        return;
    tell(sim, "BROKEN", "%s: %s", invariant, text);
    sim->broken = invariant;
}

void note_in_digest(struct simulation *sim, const char *text)
{
    sim->digest = hash_str(hash_bytes(sim->digest, &sim->now, sizeof(sim->now)), text);
}

/* soak.c - one worker, kept at work for many passes, must not grow */
#include <dirent.h>
#include <malloc.h>
#include <sqlite3.h>
#include <stdio.h>

#include "simulation.h"

enum {
    SOAK_SEED = 1,
    STRETCHES = 10,
    ALLOWED_GROWTH = 4096, /* less than a byte for every second pass of 10,000 */
};
/* Long enough for the worker to forget the instances that have gone. */
static const double REST = 900;

size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak)); // NOLINT

/* glibc counts the small blocks that it keeps at hand as in use, so that store is filled to the brim. */
static void fill_malloc_cache(void)
{
    for (size_t size = 8; size <= 1032; size += 16) {
        void *blocks[8];
        for (size_t at = 0; at < ARRAY_SIZE(blocks); at++)
            blocks[at] = xreallocarray(NULL, 1, size);
        for (size_t at = 0; at < ARRAY_SIZE(blocks); at++)
            free(blocks[at]);
    }
}

/* SQLite's cache of pages grows up to a limit of its own, so it is emptied first. */
static long heap_in_use(void)
{
    release_page_caches();
    if (__sanitizer_get_current_allocated_bytes)
        return (long)__sanitizer_get_current_allocated_bytes();
    fill_malloc_cache();
    return (long)(mallinfo2().uordblks + mallinfo2().hblkhd);
}

static int open_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

static void keep_busy(struct simulation *sim)
{
    static const enum fault faults[] = { FAULT_CAPACITY, FAULT_THROTTLED,   FAULT_LOST_REPLY,
                                         FAULT_OUTAGE,   FAULT_FAILED_BOOT, FAULT_PREEMPTION,
                                         FAULT_RESTART,  FAULT_FLAKY_SLURM };
    bool all_over = true;
    foreach_job(job, &sim->slurm)
        all_over &= job->state == JOB_ENDED || job->held;
    if (all_over && sim->slurm.saved.job_count > 3) {
        sim->slurm.saved.job_count = 0;
        sim->rewound = ++sim->slurm.moment;
    }
    if (sim->slurm.saved.job_count <= 3)
        submit_job(sim, NULL, false);
    if (one_in(sim, 2))
        strike(sim, NULL, faults[one_of(sim, ARRAY_SIZE(faults))]);
    if (one_in(sim, 30))
        write_config(sim);
    simulation_advance(sim, between(sim, 5, 60));
}

bool soak(long passes)
{
    static struct simulation sim;
    long heap[STRETCHES], early = 0, late = 0;
    int descriptors[STRETCHES];
    bool flat = true;
    simulation_begin(&sim, SOAK_SEED);
    sim.hosts[0].forever = true;
    printf("passes  heap bytes  descriptors\n");
    for (int at = 0; at < STRETCHES; at++) {
        while (sim.tally.steps < passes * (at + 1) / STRETCHES && !sim.broken)
            keep_busy(&sim);
        simulation_advance(&sim, REST);
        heap[at] = heap_in_use();
        descriptors[at] = open_descriptors();
        printf("%6ld  %10ld  %11d\n", sim.tally.steps, heap[at], descriptors[at]);
        flat &= descriptors[at] == descriptors[0];
        early += at < 3 ? heap[at] : 0;
        late += at >= STRETCHES - 3 ? heap[at] : 0;
    }
    flat &= (late - early) / 3 < ALLOWED_GROWTH;
    printf("%ld jobs and %ld calls: %s\n", sim.tally.jobs, sim.tally.calls,
           sim.broken ? sim.broken
           : flat     ? "flat"
                      : "GROWING");
    simulation_end(&sim);
    return flat && !sim.broken;
}

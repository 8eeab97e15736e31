#include "config/suggest.h"

#include <ctype.h>
#include <stdint.h>

enum {
    LONGEST = 63
};

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool alike(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* How many insertions, deletions, changes and swaps of neighbours turn one into the other. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strlen(a), b_length = strlen(b);
    size_t cost[LONGEST + 1][LONGEST + 1] = { 0 };

    if (a_length > LONGEST || b_length > LONGEST)
        return SIZE_MAX;
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            size_t best = i + j;

            if (i && j)
                best = least(least(cost[i - 1][j], cost[i][j - 1]) + 1,
                             cost[i - 1][j - 1] + !alike(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                best = least(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

static const char *suggest_closest(const char *typed, const struct strvec *known)
{
    size_t best = least(3, (strlen(typed) + 2) / 3) + 1;
    const char *closest = NULL, *overlapping = NULL;

    strvec_foreach(name, known) {
        size_t distance = edit_distance(typed, name);

        if (distance < best) {
            best = distance;
            closest = name;
        }
        /* Such as image_id for image, or credentials for credentials_file. */
        if (!overlapping && least(strlen(typed), strlen(name)) >= 4 &&
            (strcasestr(name, typed) || strcasestr(typed, name)))
            overlapping = name;
    }
    return closest ? closest : overlapping;
}

char *suggest_hint(const char *typed, const struct strvec *known)
{
    const char *closest = suggest_closest(typed, known);
    auto_free char *all = strvec_join(known, ", ");

    return closest ? xasprintf("did you mean %s?", closest) : xasprintf("use one of %s", all);
}

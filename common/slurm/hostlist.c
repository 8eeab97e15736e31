#include "slurm/hostlist.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "util/strbuf.h"

enum {
    MAX_DIGITS = 18,         /* fits 64 bits; Slurm silently alters a number that does not */
    SLURM_MAX_RANGE = 65536, /* Slurm refuses a longer range */
    QUOTED_BYTES = 60,
};

static const char separators[] = ", \t\r\n";
static const char digits[] = "0123456789";

/* "08-11". Every number in it is padded to the width of the lower bound. */
struct range {
    uint64_t low, high;
    int low_width, high_width;
};

/* One pair of brackets, and where a walk through its numbers has got to. */
struct bracket {
    const char *open, *close;
    const char *after_range;
    struct range range;
    uint64_t value;
};

/* These two return what follows, or NULL if 'at' does not start with what they read. */
static const char *read_number(const char *at, uint64_t *value, int *width)
{
    size_t length = strspn(at, digits);

    if (!length || length > MAX_DIGITS)
        return NULL;
    *value = strtoull(at, NULL, 10);
    *width = (int)length;
    return at + length;
}

static const char *read_range(const char *at, struct range *range)
{
    at = read_number(at, &range->low, &range->low_width);
    range->high = range->low;
    range->high_width = range->low_width;
    if (at && *at == '-')
        at = read_number(at + 1, &range->high, &range->high_width);
    return at;
}

/* What one item, such as "r[1-2]n[01-16]", would expand to. */
struct measure {
    uint64_t names; /* stops counting just past the limit */
    size_t longest;
    const char *end;
};

static uint64_t saturate(uint64_t count)
{
    return count > HOSTLIST_MAX_NAMES ? HOSTLIST_MAX_NAMES + 1 : count;
}

/* These two return what is wrong, or NULL. This one leaves item->end on the closing bracket. */
static const char *measure_bracket(struct measure *item)
{
    uint64_t count = 0;
    int widest = 0;

    do {
        struct range range = { 0 };
        const char *after = read_range(item->end + 1, &range);

        if (!after || (*after != ',' && *after != ']'))
            return strchr(item->end, ']')
                       ? "brackets hold numbers of up to 18 digits and ranges, as in [1-4,7]"
                       : "a '[' is never closed";
        if (range.high < range.low)
            return "a range runs backwards";
        count = saturate(count + range.high - range.low + 1);
        widest = range.low_width > widest ? range.low_width : widest;
        widest = range.high_width > widest ? range.high_width : widest;
        item->end = after;
    } while (*item->end == ',');
    item->names = saturate(item->names * count);
    item->longest += (size_t)widest;
    return NULL;
}

static const char *measure_item(const char *start, struct measure *item)
{
    *item = (struct measure){ .names = 1, .end = start };
    for (; *item->end && !strchr(separators, *item->end); item->end++) {
        const char *problem = NULL;

        if (*item->end == '[')
            problem = measure_bracket(item);
        else if (*item->end == ']')
            problem = "a ']' has no '['";
        else if (iscntrl((unsigned char)*item->end))
            problem = "it holds a control character";
        else
            item->longest++;
        if (problem)
            return problem;
    }
    return item->longest > HOSTLIST_MAX_NAME_LENGTH ? "a name is longer than 255 bytes" : NULL;
}

static void enter_range(struct bracket *bracket, const char *at)
{
    bracket->after_range = read_range(at, &bracket->range);
    bracket->value = bracket->range.low;
}

/* Step to the next number. Returns false on wrapping round to the first. */
static bool advance(struct bracket *bracket)
{
    if (bracket->value < bracket->range.high) {
        bracket->value++;
        return true;
    }

    bool more = bracket->after_range != bracket->close;
    enter_range(bracket, (more ? bracket->after_range : bracket->open) + 1);
    return more;
}

/* Slurm's order: the last bracket varies fastest, then the others from the left. */
static bool advance_all(struct bracket *brackets, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (advance(&brackets[(i + count - 1) % count]))
            return true;
    return false;
}

/* The item has been measured, so it is well formed, and each bracket adds at least a byte to a name. */
static void expand_item(const char *start, const char *end, struct strvec *names)
{
    struct bracket brackets[HOSTLIST_MAX_NAME_LENGTH];
    size_t count = 0;

    for (const char *at = start; at < end; at++) {
        if (*at != '[')
            continue;
        brackets[count] = (struct bracket){ .open = at, .close = strchr(at, ']') };
        enter_range(&brackets[count++], at + 1);
    }
    do {
        char name[HOSTLIST_MAX_NAME_LENGTH + 1];
        const char *literal = start;
        size_t used = 0;

        for (const struct bracket *bracket = brackets; bracket < brackets + count; bracket++) {
            used += (size_t)snprintf(name + used, sizeof(name) - used, "%.*s%0*" PRIu64,
                                     (int)(bracket->open - literal), literal, bracket->range.low_width,
                                     bracket->value);
            literal = bracket->close + 1;
        }
        memcpy(name + used, literal, (size_t)(end - literal));
        name[used + (size_t)(end - literal)] = '\0';
        strvec_add(names, name);
    } while (advance_all(brackets, count));
}

static const char *next_item(const char *at)
{
    return at + strspn(at, separators);
}

static int refuse(const char *text, const char *problem, struct error *err)
{
    return error_set(err, ERR_CONFIG, "bad hostlist \"%.*s%s\": %s", QUOTED_BYTES, text,
                     strlen(text) > QUOTED_BYTES ? "..." : "", problem);
}

int hostlist_expand(const char *hostlist, struct strvec *names, struct error *err)
{
    struct measure item = { 0 };
    uint64_t total = 0;

    for (const char *at = next_item(hostlist); *at; at = next_item(item.end)) {
        const char *problem = measure_item(at, &item);

        if (problem)
            return refuse(at, problem, err);
        total += item.names;
        if (total > HOSTLIST_MAX_NAMES)
            return refuse(hostlist, "it has more than 100,000 names", err);
    }
    for (const char *at = next_item(hostlist); *at; at = next_item(item.end)) {
        measure_item(at, &item);
        expand_item(at, item.end, names);
    }
    return 0;
}

/* A name, split before its trailing number. A width of 0 means that it has none that brackets can hold. */
struct numbered {
    const char *name;
    size_t prefix_length;
    uint64_t value;
    int width;
};

static struct numbered split_name(const char *name)
{
    struct numbered split = { .name = name, .prefix_length = strlen(name) };
    size_t start = split.prefix_length;

    while (start && isdigit((unsigned char)name[start - 1]))
        start--;
    if (read_number(name + start, &split.value, &split.width))
        split.prefix_length = start;
    return split;
}

static int compare_prefixes(const struct numbered *a, const struct numbered *b)
{
    int order =
        memcmp(a->name, b->name, a->prefix_length < b->prefix_length ? a->prefix_length : b->prefix_length);

    return order ? order : (a->prefix_length > b->prefix_length) - (a->prefix_length < b->prefix_length);
}

static bool share_brackets(const struct numbered *a, const struct numbered *b)
{
    return a->width && b->width && compare_prefixes(a, b) == 0;
}

static const char *number_of(const struct numbered *split)
{
    return split->name + split->prefix_length;
}

/* Whether 'next' is what the range that starts at 'low' gives at that distance. */
static bool continues_range(const struct numbered *low, const struct numbered *next)
{
    bool padded_alike = next->width == low->width || (next->width > low->width && *number_of(next) != '0');

    return padded_alike && next - low < SLURM_MAX_RANGE && next->value == low->value + (uint64_t)(next - low);
}

static void write_brackets(struct strbuf *out, const struct numbered *first, const struct numbered *end)
{
    strbuf_add(out, first->name, first->prefix_length);
    for (const struct numbered *low = first; low < end;) {
        const struct numbered *high = low;

        while (high + 1 < end && continues_range(low, high + 1))
            high++;
        strbuf_putc(out, low == first ? '[' : ',');
        strbuf_puts(out, number_of(low));
        if (high != low) {
            strbuf_putc(out, '-');
            strbuf_puts(out, number_of(high));
        }
        low = high + 1;
    }
    strbuf_putc(out, ']');
}

static char *write_list(const struct numbered *names, size_t count)
{
    struct strbuf out = { 0 };

    for (size_t first = 0; first < count;) {
        size_t end = first + 1;

        while (end < count && share_brackets(&names[first], &names[end]))
            end++;
        if (first)
            strbuf_putc(&out, ',');
        if (end - first == 1)
            strbuf_puts(&out, names[first].name);
        else
            write_brackets(&out, names + first, names + end);
        first = end;
    }
    return strbuf_take(&out);
}

static struct numbered *split_names(char *const *names, size_t count)
{
    struct numbered *split = xcalloc(count, sizeof(*split));

    for (size_t i = 0; i < count; i++)
        split[i] = split_name(names[i]);
    return split;
}

char *hostlist_compress(char *const *names, size_t count)
{
    auto_free struct numbered *split = split_names(names, count);

    return write_list(split, count);
}

/* Width before value keeps n[1-9] and n[01-09] apart, and is the plain order when nothing is padded. */
static int compare_names(const void *left, const void *right)
{
    const struct numbered *a = left, *b = right;
    int order = compare_prefixes(a, b);

    if (order)
        return order;
    return a->width != b->width ? a->width - b->width : (a->value > b->value) - (a->value < b->value);
}

char *hostlist_summarise(const struct strvec *names)
{
    auto_free struct numbered *split = split_names(names->items, names->count);
    size_t kept = 0;

    qsort(split, names->count, sizeof(*split), compare_names);
    for (size_t i = 0; i < names->count; i++)
        if (!kept || compare_names(&split[kept - 1], &split[i]) != 0)
            split[kept++] = split[i];
    return write_list(split, kept);
}

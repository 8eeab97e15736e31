/* Hostlists made from a seed, with the installed scontrol as the judge. It needs no daemon for this. */
#include <stdint.h>

#include "slurm/hostlist.h"
#include "unit.h"
#include "util/child.h"
#include "util/text.h"
#include "workdir.h"

enum {
    SEEDS = 20,
    ITEMS_PER_LIST = 100,
};

/* Some end in digits, which Slurm must not confuse with the number that follows. */
static const char *const prefixes[] = { "n", "n", "n0", "n1", "cpu-", "r2n", "gpu_a.", "10.0.0.", "N" };
static const unsigned near_a_new_digit[] = { 0, 5, 95, 995, 99995 };

static unsigned draw(uint64_t *state, size_t below)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)((*state >> 33) % below);
}

static unsigned draw_number(uint64_t *state)
{
    unsigned base = near_a_new_digit[draw(state, ARRAY_SIZE(near_a_new_digit))];
    return base + draw(state, 8);
}

static void add_brackets(struct strbuf *out, uint64_t *state)
{
    for (unsigned i = 0, ranges = 1 + draw(state, 3); i < ranges; i++) {
        unsigned low = draw_number(state), high = low + draw(state, 5);

        strbuf_printf(out, "%c%0*u", i ? ',' : '[', (int)draw(state, 5), low);
        if (draw(state, 3))
            strbuf_printf(out, "-%0*u", (int)draw(state, 5), high);
    }
    strbuf_putc(out, ']');
}

/* Only forms that every supported Slurm takes, so nothing follows the last bracket. */
static void add_item(struct strbuf *out, uint64_t *state)
{
    static const unsigned bracket_counts[] = { 0, 0, 1, 1, 1, 1, 1, 2, 2, 3 };
    unsigned brackets = bracket_counts[draw(state, ARRAY_SIZE(bracket_counts))];

    strbuf_puts(out, prefixes[draw(state, ARRAY_SIZE(prefixes))]);
    if (!brackets) {
        unsigned number = draw_number(state);

        strbuf_printf(out, "%0*u", (int)draw(state, 4), number);
        strbuf_puts(out, draw(state, 4) ? "" : "x");
    }
    for (unsigned i = 0; i < brackets; i++) {
        strbuf_puts(out, i ? "s" : "");
        add_brackets(out, state);
    }
    strbuf_puts(out, draw(state, 8) ? "," : " ,");
}

static void assert_scontrol_gives(char *hostlist, const struct strvec *expected)
{
    auto_child_result struct child_result result = { 0 };
    auto_strvec struct strvec names = { 0 };
    struct error err = { 0 };
    struct child_request request = {
        .argv = (char *[]){ "scontrol", "show", "hostnames", hostlist, NULL },
        .envp = (char *[]){ "SLURM_CONF=slurm.conf", NULL },
        .timeout = 120,
        .output_limit = 16 << 20,
    };
    size_t same = 0;

    ck_assert_msg(child_run(&request, &result, &err) == 0, "%s", err.text);
    strvec_split(&names, result.output.data, "\n");
    while (same < names.count && same < expected->count && str_eq(names.items[same], expected->items[same]))
        same++;
    ck_assert_msg(same == names.count && same == expected->count,
                  "name %zu is %s to scontrol and %s to us: %.200s", same,
                  same < names.count ? names.items[same] : "absent",
                  same < expected->count ? expected->items[same] : "absent", strbuf_str(&result.errors));
}

static void write_slurm_conf(void)
{
    workdir_enter();
    workdir_write("slurm.conf", "ClusterName=hostlists\nSlurmctldHost=localhost\n");
}

static void assert_agreement_on_compressed(const struct strvec *names)
{
    auto_free char *compressed = hostlist_compress(names->items, names->count);

    assert_scontrol_gives(compressed, names);
}

START_TEST(random_lists_agree)
{
    auto_strbuf struct strbuf hostlist = { 0 };
    auto_strvec struct strvec names = { 0 };
    auto_strvec struct strvec set = { 0 };
    struct error err = { 0 };
    uint64_t state = (uint64_t)_i;

    write_slurm_conf();
    for (int i = 0; i < ITEMS_PER_LIST; i++)
        add_item(&hostlist, &state);
    ck_assert_msg(hostlist_expand(hostlist.data, &names, &err) == 0, "%s", err.text);
    assert_scontrol_gives(hostlist.data, &names);
    assert_agreement_on_compressed(&names);

    auto_free char *summary = hostlist_summarise(&names);
    ck_assert_int_eq(hostlist_expand(summary, &set, &err), 0);
    assert_scontrol_gives(summary, &set);
}
END_TEST

START_TEST(the_longest_list_agrees)
{
    auto_strvec struct strvec names = { 0 };

    write_slurm_conf();
    for (int i = 0; i < HOSTLIST_MAX_NAMES; i++)
        strvec_addf(&names, "n%d", i);
    assert_agreement_on_compressed(&names);
}
END_TEST

/* About as many ranges as fit in one argument. */
START_TEST(a_scattered_list_agrees)
{
    auto_strvec struct strvec names = { 0 };

    write_slurm_conf();
    for (int i = 0; i < 20000; i++)
        strvec_addf(&names, "n%d", 2 * i);
    assert_agreement_on_compressed(&names);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, random_lists_agree, 0, SEEDS);
    tcase_add_test(tests, the_longest_list_agrees);
    tcase_add_test(tests, a_scattered_list_agrees);
}

#include "cloud/instance_name.h"
#include "unit.h"
#include "util/text.h"

#define LAUNCH "0b0e7f5c-3d1a-4c56-9e57-2f6f0c1d8a90"
#define TEN "abcdefghij"

static const struct {
    const char *node, *stem;
} names[] = {
    { "cpu-001", "cpu-001-" },
    { "GPU_Node.01", "gpu-node-01-" },
    { "007", "n-007-" },
    { "_a__b_", "n-a-b-" },
    { "nœud", "n-ud-" },
    { "", "n-" },
    { TEN TEN TEN TEN TEN TEN TEN, TEN TEN TEN TEN "abcdef-" },
    { TEN TEN TEN TEN "abcde_f", TEN TEN TEN TEN "abcde-" },
};

START_TEST(legal)
{
    auto_free char *name = instance_name(names[_i].node, LAUNCH);
    size_t stem = strlen(names[_i].stem);

    ck_assert_msg(str_starts(name, names[_i].stem), "%s", name);
    ck_assert_uint_eq(strspn(name + stem, "0123456789abcdef"), 16);
    ck_assert(strlen(name) == stem + 16 && strlen(name) <= INSTANCE_NAME_MAX);
}
END_TEST

/* A launch in doubt must find its instance after an upgrade too. */
START_TEST(stable_and_never_used_twice)
{
    auto_free char *name = instance_name("cpu-001", LAUNCH);
    auto_free char *other_node = instance_name("CPU_001", LAUNCH);
    auto_free char *other_launch = instance_name("cpu-001", "1" LAUNCH);

    ck_assert_str_eq(name, "cpu-001-033a1d89e457d0a4");
    ck_assert_str_ne(name, other_node);
    ck_assert_str_ne(name, other_launch);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table(tests, legal, names);
    tcase_add_test(tests, stable_and_never_used_twice);
}

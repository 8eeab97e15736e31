/* unit.h - what every unit test program shares */
#pragma once
#include <check.h>

#include "util/alloc.h"

/* Each test_NAME.c defines this; main() runs what it adds. */
void add_tests(TCase *tests);

/* Run 'test' once for each row of the array 'rows'; the test reads rows[_i]. */
#define add_table(tests, test, rows) tcase_add_loop_test(tests, test, 0, (int)ARRAY_SIZE(rows))

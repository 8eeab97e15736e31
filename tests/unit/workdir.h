/* workdir.h - files for one test, in a folder of its own that is removed when the test passes */
#pragma once
#include "util/alloc.h"

/* Make the folder and enter it. Returns its path. */
const char *workdir_enter(void);

/* Write a file there, or anywhere, with mode 0644. */
void workdir_write(const char *path, const char *text);
void workdir_write_bytes(const char *path, const void *bytes, size_t length);

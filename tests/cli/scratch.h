// Files and text for the tests of the command and of tuning.
#pragma once

#include "support/runner.h"

#include <fnmatch.h>

// Adds a test case whose tests each start in an empty directory.
TCase *tb_add_scratch_case(Suite *suite, const char *name);

void tb_write_text(const char *path, const char *text);

// Valid until the next call.
const char *tb_read_text(const char *path);

#define EXPECT_TEXT(text, pattern)                                                                           \
    ck_assert_msg(fnmatch(pattern, text, FNM_NOESCAPE) == 0, "\"%.1500s\" instead of \"%.500s\"", text,      \
                  pattern)

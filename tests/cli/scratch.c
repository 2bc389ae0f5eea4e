#include "scratch.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char directory[64];

static void enter_scratch(void) {
    (void)snprintf(directory, sizeof directory, "%s/tileblas-test-XXXXXX", P_tmpdir);
    ck_assert(mkdtemp(directory) && chdir(directory) == 0);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void leave_scratch(void) {
    ck_assert(chdir("/") == 0 && nftw(directory, remove_one, 4, FTW_DEPTH | FTW_PHYS) == 0);
}

TCase *tb_add_scratch_case(Suite *suite, const char *name) {
    TCase *tests = tb_add_case(suite, name);
    tcase_add_checked_fixture(tests, enter_scratch, leave_scratch);
    return tests;
}

void tb_write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    int written = fputs(text, file);
    ck_assert(fclose(file) == 0 && written >= 0);
}

const char *tb_read_text(const char *path) {
    static char text[1 << 18];
    FILE *file = fopen(path, "r");
    ck_assert_ptr_nonnull(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    ck_assert_int_eq(fclose(file), 0);
    return text;
}

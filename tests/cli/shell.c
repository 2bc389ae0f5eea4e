#include "shell.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

const char *tb_shell(int status, const char *format, ...) {
    char command[1024], redirected[sizeof command + 64];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    (void)snprintf(redirected, sizeof redirected, "{ %s; } >.output 2>&1", command);
    int ending =
        system(redirected); // NOLINT(cert-env33-c,bugprone-command-processor): the tests' own commands
    const char *output = tb_read_text(".output");
    ck_assert_msg(WIFEXITED(ending) && WEXITSTATUS(ending) == status,
                  "`%s` ended with %#x, not status %d: %.2000s", command, ending, status, output);
    return output;
}

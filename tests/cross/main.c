#include "cli/commands.h"

int main(int argc, char **argv) {
    return tb_selftest_command(argc, argv);
}

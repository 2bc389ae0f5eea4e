// Things that a machine can lack. The linker routes this program's allocations and dlopen calls through here.
#pragma once

#include <stdbool.h>

// While it is not negative, this many more allocations succeed.
extern _Atomic int tb_allocations_left;

extern bool tb_cublaslt_is_missing;

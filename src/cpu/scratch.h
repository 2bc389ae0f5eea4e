// Memory for packed panels and sums. A calling thread keeps it until it exits, because faulting it in anew
// would cost more than a mid-sized product.
#pragma once

#include <stddef.h>

// At least `size` bytes, valid until this thread asks again. NULL if there is no memory.
char *tb_scratch(size_t size);

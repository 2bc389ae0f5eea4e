#include "core/kernel.h"

const char tb_wrong_kind[] = "it has no kernel for this kind of product";

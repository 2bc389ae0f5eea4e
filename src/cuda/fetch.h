// Group sizes for code on the host.
#pragma once

#include "core/kernel.h"

// Waits for `stream`, then copies `count` sizes from device or managed memory into an array for free().
tileblas_status tb_fetch_group_sizes(const int32_t *sizes, int64_t count, void *stream, int32_t **on_host);

#pragma once

#include "core/call.h"

// Makes the call through the public function that it names.
tileblas_status tb_submit(tileblas_handle handle, const tb_call *call);

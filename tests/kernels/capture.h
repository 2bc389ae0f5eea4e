// Capture on a stream of its own, in the mode that forbids the most.
#pragma once

#include "common.h"

#include <cuda_runtime_api.h>

cudaStream_t tb_begin_capture(void);

// Destroys the stream.
cudaGraphExec_t tb_end_capture(cudaStream_t stream);

// A graph of the trial's call, or NULL if the call did not run.
cudaGraphExec_t tb_capture(const tb_kernel *kernel, const tb_trial *trial);

// The consumers' side of the ring of stages.
#pragma once

#include "sm90/config.cuh"

namespace tb::sm90 {

class Stages : public Ring {
    const bool signals;         // lane r tells the loaders of the worker's block r that a stage is free
    const uint32_t their_empty; // stage 0's barrier in that block

  public:
    __device__ Stages(const tb_sm90_params &p, Ring ring)
        : Ring(ring), signals(lane_id() < p.source.blocks_per_worker),
          their_empty(ptx::in_block(empty(0).address, signals ? lane_id() : 0)) {}

    __device__ void release(int at) const {
        if (signals)
            ptx::arrive_in_cluster(their_empty + at * bytes_per_slot);
    }

    __device__ Ring ahead(int count) const {
        bool wraps = slot + count >= size;
        return {barriers, size, slot + count - (wraps ? size : 0), lap ^ wraps};
    }

    __device__ void pass_over(int count) {
#pragma unroll 1
        for (; count > 0; count--, advance()) {
            wait_until_full();
            release(slot);
        }
    }
};

} // namespace tb::sm90

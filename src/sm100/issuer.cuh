// The thread that drives the tensor cores, of both blocks if there are two: the one main loop.
#pragma once

#include "sm100/config.cuh"

namespace tb::sm100 {

constexpr int step_bytes = 32; // of k in one MMA

// The descriptors of one factor, in every stage and at every step along k.
class FactorDescriptors {
    uint64_t first;
    uint32_t step_stride;

  public:
    // A step moves 32 bytes along a box's rows or, where m or n is contiguous, down a row for each element.
    __device__ FactorDescriptors(const tb_factor_loads &factor, uint32_t address)
        : first(matrix_descriptor(address, factor.mn_major ? factor.box_cols * TB_BLOCK_BYTES : 0)),
          step_stride((factor.mn_major ? factor.box_cols : 1) * step_bytes) {}

    __device__ uint64_t at(uint32_t stage_offset, int step) const {
        return first + (stage_offset / 16 + step * (step_stride / 16));
    }
};

template <class C>
class Issuer {
    const tb_sm100_params &p;
    const uint32_t tensor_memory;
    const FactorDescriptors a{p.a, C::stage(0)}, b{p.b, C::stage(0) + C::a_bytes};
    Ring stages = C::stage_ring(), accumulators = C::accumulator_ring();

    // Sums the next `count` stages, at least one, into the next accumulator.
    template <Kind MmaKind>
    __device__ void multiply(uint32_t instruction, int count) {
        uint32_t sums = tensor_memory + accumulators.slot * C::tile_n;
        accumulators.wait_until_empty();
#pragma unroll 1
        for (int done = 0; done < count; done++, stages.advance()) {
            uint32_t offset = C::stage(stages.slot) - C::stage(0);
            stages.wait_until_full();
            ptx::fence_after_sync();
#pragma unroll
            for (int step = 0; step < TB_BLOCK_BYTES / step_bytes; step++)
                C::Group::template mma<MmaKind>(sums, a.at(offset, step), b.at(offset, step), instruction,
                                                done > 0 || step > 0);
            C::Group::commit(stages.empty(stages.slot));
        }
        C::Group::commit(accumulators.full(accumulators.slot));
        accumulators.advance();
    }

    template <Kind MmaKind>
    __device__ void multiply_tiles(uint32_t instruction) {
        TileQueue queue = C::tile_queue(p);
        instruction |= layout_bits(p.a.mn_major, p.b.mn_major);
        for (tb_tile tile; queue.pop(tile);) {
            int blocks = blocks_of_k(p, tile);
            if constexpr (C::promotes) {
#pragma unroll 1
                for (; blocks > 0; blocks--)
#pragma unroll 1
                    for (int run = 0; run < p.planes.runs; run++)
                        multiply<MmaKind>(instruction, p.planes.run_terms[run]);
            } else if (blocks > 0) {
                multiply<MmaKind>(instruction, blocks);
            }
        }
    }

    template <tileblas_dtype A, tileblas_dtype B = A>
    static constexpr uint32_t instruction = instruction_descriptor<A, B, C::blocks, C::tile_m, C::tile_n>();

    template <tileblas_dtype A>
    __device__ uint32_t fp8_instruction() const {
        return p.problem.b.dtype == TILEBLAS_F8E4M3 ? instruction<A, TILEBLAS_F8E4M3>
                                                    : instruction<A, TILEBLAS_F8E5M2>;
    }

  public:
    __device__ Issuer(const tb_sm100_params &p, uint32_t tensor_memory)
        : p(p), tensor_memory(tensor_memory) {}

    __device__ void run() {
        tileblas_dtype dtype = p.problem.a.dtype;
        if (tb_dtype_is_half(dtype))
            multiply_tiles<Kind::f16>(dtype == TILEBLAS_F16 ? instruction<TILEBLAS_F16>
                                                            : instruction<TILEBLAS_BF16>);
        else if (tb_dtype_is_fp8(dtype))
            multiply_tiles<Kind::f8f6f4>(dtype == TILEBLAS_F8E4M3 ? fp8_instruction<TILEBLAS_F8E4M3>()
                                                                  : fp8_instruction<TILEBLAS_F8E5M2>());
        else if constexpr (!C::promotes)
            multiply_tiles<Kind::tf32>(instruction<TILEBLAS_F32>);
    }
};

} // namespace tb::sm100

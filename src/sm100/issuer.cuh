// The thread that drives the tensor cores, of both blocks if there are two: the one main loop.
#pragma once

#include "sm100/config.cuh"

namespace tb::sm100 {

template <class C>
class Issuer {
    static constexpr uint32_t step_bytes = 32; // of k in one MMA

    const tb_sm100_params &p;
    const uint32_t tensor_memory;
    Ring stages = C::stage_ring(), accumulators = C::accumulator_ring();

    // A step along k is 32 bytes of each row of a box or, where m or n is contiguous, that many elements'
    // rows.
    static __device__ uint64_t descriptor(const tb_factor_loads &factor, uint32_t address, int step) {
        uint32_t box_bytes = factor.mn_major ? factor.box_cols * TB_BLOCK_BYTES : 0;
        uint32_t stride = factor.mn_major ? factor.box_cols * step_bytes : step_bytes;
        return matrix_descriptor(address, box_bytes) + step * stride / 16;
    }

    // Sums the next `count` stages, at least one, into the next accumulator.
    template <Kind MmaKind>
    __device__ void multiply(uint32_t instruction, int count) {
        uint32_t sums = tensor_memory + accumulators.slot * C::tile_n;
        accumulators.wait_until_empty();
#pragma unroll 1
        for (int done = 0; done < count; done++, stages.advance()) {
            uint32_t a = C::stage(stages.slot), b = a + C::a_bytes;
            stages.wait_until_full();
            ptx::fence_after_sync();
#pragma unroll
            for (int step = 0; step < int(TB_BLOCK_BYTES / step_bytes); step++)
                C::Group::template mma<MmaKind>(sums, descriptor(p.a, a, step), descriptor(p.b, b, step),
                                                instruction, done > 0 || step > 0);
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
        tileblas_dtype a = p.problem.a.dtype;
        if (tb_dtype_is_half(a))
            multiply_tiles<Kind::f16>(a == TILEBLAS_F16 ? instruction<TILEBLAS_F16>
                                                        : instruction<TILEBLAS_BF16>);
        else if (tb_dtype_is_fp8(a))
            multiply_tiles<Kind::f8f6f4>(a == TILEBLAS_F8E4M3 ? fp8_instruction<TILEBLAS_F8E4M3>()
                                                              : fp8_instruction<TILEBLAS_F8E5M2>());
        else if constexpr (!C::promotes)
            multiply_tiles<Kind::tf32>(instruction<TILEBLAS_F32>);
    }
};

} // namespace tb::sm100

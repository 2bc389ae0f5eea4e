// The main loop: wgmma over the stages as they fill.
#pragma once

#include "sm90/stages.cuh"
#include "sm90/wgmma.cuh"

namespace tb::sm90 {

template <class C>
class MainLoop {
    using Sums = typename C::Sum[C::mma_n / 2];

    Stages stages;
    const uint32_t a_slab; // this warpgroup's rows of a, in stage 0

    template <tb_sm90_mma Mma>
    __device__ void issue_block(Sums &sums, int a_slot, int b_slot, int part, bool accumulate) const {
        constexpr int layouts = Mma >= TB_MMA_F16_K_K && Mma <= TB_MMA_BF16_MN_MN ? Mma - TB_MMA_F16_K_K : 0;
        constexpr bool a_mn_major = layouts & 2, b_mn_major = layouts & 1;
        // A step along k is 32 bytes of a line, or 16 lines.
        constexpr uint32_t a_step = a_mn_major ? 16 * TB_BLOCK_BYTES : 32;
        constexpr uint32_t b_step = b_mn_major ? 16 * TB_BLOCK_BYTES : 32;
        uint32_t b_slab = C::stage(0) + C::a_bytes + part * C::mma_n * TB_BLOCK_BYTES;
        ptx::Descriptor a = ptx::Descriptor::of(a_slab, a_mn_major).moved<C::stage_bytes>(a_slot);
        ptx::Descriptor b = ptx::Descriptor::of(b_slab, b_mn_major).moved<C::stage_bytes>(b_slot);
        ptx::wgmma_fence();
#pragma unroll
        for (int step = 0; step < TB_BLOCK_BYTES / 32; step++)
            ptx::wgmma<Mma, C::mma_n>(sums, a.moved<a_step>(step).bits(), b.moved<b_step>(step).bits(),
                                      accumulate || step > 0);
        ptx::wgmma_commit();
    }

    static __device__ void complete(Sums &sums) {
        ptx::wgmma_wait<0>();
#pragma unroll
        for (auto &sum : sums)
            ptx::pin(sum);
    }

  public:
    __device__ MainLoop(const tb_sm90_params &p, int warpgroup)
        : stages(p, C::stage_ring(p)), a_slab(C::stage(0) + warpgroup * C::slab_bytes) {}

    // This warpgroup's rows of a in the next stage, once they are there.
    __device__ uint32_t next_slab() const {
        stages.wait_until_full();
        return a_slab + stages.slot * C::stage_bytes;
    }

    __device__ void pass_over(int count) { stages.pass_over(count); }

    // The product over the next `count` stages. A block of wgmma is always in flight while the warp frees the
    // stage before it.
    template <tb_sm90_mma Mma>
    __device__ void multiply(Sums &sums, int count, bool accumulate) {
        stages.wait_until_full();
        issue_block<Mma>(sums, stages.slot, stages.slot, 0, accumulate);
#pragma unroll 1
        while (--count > 0) {
            int previous = stages.slot;
            stages.advance();
            stages.wait_until_full();
            issue_block<Mma>(sums, stages.slot, stages.slot, 0, true);
            ptx::wgmma_wait<1>();
            stages.release(previous);
        }
        complete(sums);
        stages.release(stages.slot);
        stages.advance();
    }

    // The sum of one run of terms, from the stages that hold their planes.
    template <tb_sm90_mma Mma>
    __device__ void multiply_run(Sums &sums, const tb_planes &planes, int run) {
        int term = 0;
#pragma unroll 1
        do {
            tb_staged_term held = planes.staged_terms[run][term];
            if (held.a == held.b)
                stages.ahead(held.a).wait_until_full();
            issue_block<Mma>(sums, stages.ahead(held.a).slot, stages.ahead(held.b).slot, 0, term > 0);
        } while (++term < planes.run_terms[run]);
        complete(sums);
#pragma unroll 1
        for (int count = planes.run_frees[run]; count > 0; count--, stages.advance())
            stages.release(stages.slot);
    }

    // The product over the next stage, for one part of the tile's width. The last part uses the stage up.
    template <tb_sm90_mma Mma, typename Work>
    __device__ void multiply_part(Sums &sums, int part, Work meanwhile) {
        if (part == 0)
            stages.wait_until_full();
        issue_block<Mma>(sums, stages.slot, stages.slot, part, false);
        int slot = stages.slot;
        if (part == C::parts - 1)
            stages.advance();
        meanwhile();
        complete(sums);
        if (part == C::parts - 1)
            stages.release(slot);
    }
};

} // namespace tb::sm90

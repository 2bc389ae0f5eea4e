// The main loop, from both ends of the ring of stages: loaders fill them with TMA, and consumers multiply
// them with wgmma.
#pragma once

#include "gpu/ptx/tma.cuh"
#include "sm90/config.cuh"
#include "sm90/wgmma.cuh"

namespace tb::sm90 {

// ---- The producers ----

// The warps that keep the stages full, one for each factor. A small tile uses up a stage in some 200 clocks,
// so the loop over k decides nothing that could be decided before it.
template <class C, tb_factor Which>
class Loader {
    static constexpr bool is_a = Which == TB_FACTOR_A;
    static constexpr int halves = is_a ? 1 : C::b_halves,
                         half_lines = (is_a ? C::tile_m : C::tile_n) / halves;
    static constexpr int most_boxes = half_lines / C::box_lines;

    const tb_sm90_params &p;
    const tb_sm90_factor &factor;
    Ring stages;

    // TMA has no type as wide as c128, so its maps count the parts.
    static __device__ tb_box_origin in_map(tb_box_origin at) {
        at.inner = int32_t(uint32_t(at.inner) * (C::summation == TB_SUM_C128 ? 2 : 1));
        return at;
    }

    // Nothing may be read until the grid before has ended, but it may be fetched. The workers that need the
    // same rows of a, or columns of b, take turns at its blocks.
    __device__ void warm_l2(FactorReader reader, const CUtensorMap &map, const tb_tile &tile,
                            int blocks) const {
        const tb_schedule &s = p.source.schedule;
        int turns = is_a ? s.tiles_n : s.band;
        int turn = (is_a ? tile.col / s.tile_n : tile.row / s.tile_m) % turns;
        reader.advance(turn);
#pragma unroll 1
        for (int block = turn; block < tb_min32(blocks, p.warm_blocks); block += turns, reader.advance(turns))
            if (ptx::elect_one())
                reader.for_each_box<most_boxes>(
                    0, 0, [&](uint32_t /*to*/, tb_box_origin at) { ptx::tma_prefetch(map, in_map(at)); });
    }

    __device__ int planes() const { return C::summation == TB_SUM_PROMOTED ? p.planes.count : 1; }

    // A tile of places covers two blocks of a 16-bit type, and comes with the first.
    __device__ void load_places(const tb_tile &tile, int k, ptx::Barrier full) const {
        const tb_problem &problem = p.problem;
        const uint8_t *places = problem.a_kept + tile.matrix * tb_kept_batch_bytes(&problem.a) +
                                tb_kept_tile_offset(problem.k, tile.row, k);
        ptx::bulk_load(C::stage(stages.slot) + C::places_offset, places, TB_KEPT_TILE_BYTES, full);
    }

    template <bool Shared, bool Streamed>
    __device__ void load(FactorReader reader, const CUtensorMap &map, const tb_tile &tile, int blocks) {
        const int32_t *plane_offsets = is_a ? p.planes.a_offsets : p.planes.b_offsets;
#pragma unroll 1
        for (int count = blocks * planes(), plane = 0; count > 0; count--, stages.advance()) {
            ptx::Barrier full = stages.full(stages.slot);
            int plane_offset = C::summation == TB_SUM_PROMOTED ? plane_offsets[plane] : 0;
            stages.wait_until_empty();
            if (ptx::elect_one()) {
                auto load_box = [&](uint32_t to, tb_box_origin at) {
                    ptx::tma_load<Shared, Streamed>(to, map, in_map(at), full);
                };
                uint32_t to = C::stage(stages.slot) + (is_a ? 0 : C::a_bytes);
                int k = tile.k_begin + ((blocks - count) << p.block_k_log2);
                bool has_places = is_a && C::sparse && k % TB_KEPT_TILE_DEPTH == 0;
                full.arrive_expecting(halves * reader.bytes() + (has_places ? TB_KEPT_TILE_BYTES : 0));
                if (has_places)
                    load_places(tile, k, full);
                reader.for_each_box<most_boxes>(to, plane_offset, load_box);
                if constexpr (halves == 2)
                    reader.beside(p.source.schedule.n / 2)
                        .template for_each_box<most_boxes>(to + half_lines * TB_BLOCK_BYTES, 0, load_box);
            }
            if (++plane == planes()) {
                plane = 0;
                reader.advance();
            }
        }
    }

    // For the block of a pair whose half of the tile lies outside.
    __device__ void load_nothing(int blocks) {
#pragma unroll 1
        for (int count = blocks * planes(); count > 0; count--, stages.advance()) {
            stages.wait_until_empty();
            if (ptx::elect_one())
                stages.full(stages.slot).arrive();
        }
    }

  public:
    __device__ explicit Loader(const tb_sm90_params &p)
        : p(p), factor(is_a ? p.a : p.b), stages(C::stage_ring(p)) {}

    // It meets the other warps as late as it can, so that its first tile is set up beside their barriers.
    __device__ __forceinline__ void run() {
        TileQueue queue = C::tile_queue(p);
        tb_tile tile;
        bool is_early = foresee_first_tile(p.source, p.problem, tile);
        if (!is_early)
            C::await_barriers(p);
        for (bool is_first = true; is_early || queue.pop_as_warp(tile); is_first = false) {
            C::narrow_to_block(p, tile);
            int lines = is_a ? tile.row_end - tile.row : p.source.schedule.n - tile.col;
            int kind =
                lines <= factor.loads[TB_SM90_EDGE].bytes / TB_BLOCK_BYTES ? TB_SM90_EDGE : TB_SM90_WHOLE;
            const CUtensorMap &map = factor.maps[kind];
            tb_tile stored = tile;
            stored.k_begin >>= is_a && C::sparse;
            FactorReader reader(factor.loads[kind], stored, is_a ? tile.row : tile.col / halves);
            int blocks = blocks_of(p, tile.k_end - tile.k_begin);
            if (is_first) {
                if (lines > 0)
                    warm_l2(reader, map, tile, blocks);
                if (is_early)
                    C::await_barriers(p);
                await_prior_grids();
            }
            if (lines <= 0)
                load_nothing(blocks);
            else if (factor.loads[kind].shared)
                p.streams_factors ? load<true, true>(reader, map, tile, blocks)
                                  : load<true, false>(reader, map, tile, blocks);
            else
                p.streams_factors ? load<false, true>(reader, map, tile, blocks)
                                  : load<false, false>(reader, map, tile, blocks);
            if (is_early) // the queue holds that tile too
                queue.pop_as_warp(tile);
            is_early = false;
        }
        if (!is_a && p.source.blocks_per_worker == 2)
            stages.drain(stages.size);
    }
};

// ---- The consumers ----

// Their side of the ring.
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

template <class C>
class MainLoop {
    using Sums = typename C::Sum[C::mma_n / 2];

    Stages stages;
    const uint32_t a_slab; // this warpgroup's rows of a, in stage 0

    // Of a sparse a: two words for each of the two blocks that may be in flight, which read them as they run.
    uint32_t places[2][2] = {};

    // A thread has a line of the tile of places, with four words. In a 16-bit type they serve two blocks, and
    // come with the first. In an 8-bit type they serve one, and two threads share them.
    static constexpr bool shares_places = C::sparse && C::summation == TB_SUM_DIRECT;

    __device__ void read_places(int parity) {
        uint32_t lane = lane_id(), line = threadIdx.x / 32 * TB_SM90_WARP_ROWS + lane / 4 + lane % 2 * 8;
        uint32_t from = C::stage(stages.slot) + C::places_offset + 16 * line;
#pragma unroll
        for (int i = 0; i < 2; i++)
            places[parity][i] =
                ptx::load_shared_32(from + (shares_places ? 8 * parity + 4 * i : lane / 2 % 2 * 4 + 8 * i));
    }

    template <tb_sm90_mma Mma>
    __device__ void issue_block(Sums &sums, int a_slot, int b_slot, int part, bool accumulate,
                                int parity = 0) {
        constexpr int layouts = Mma >= TB_MMA_F16_K_K && Mma <= TB_MMA_BF16_MN_MN ? Mma - TB_MMA_F16_K_K : 0;
        constexpr bool a_mn_major = layouts & 2, b_mn_major = layouts & 1;
        // A step along k is 32 bytes of a line, or 16 lines; of b, twice that if a is sparse.
        constexpr int steps = TB_BLOCK_BYTES / 32 >> C::sparse;
        constexpr uint32_t a_step = a_mn_major ? 16 * TB_BLOCK_BYTES : 32;
        constexpr uint32_t b_step = (b_mn_major ? 16 * TB_BLOCK_BYTES : 32) << C::sparse;
        uint32_t b_slab = C::stage(0) + C::a_bytes + part * C::mma_n * TB_BLOCK_BYTES;
        ptx::Descriptor a =
            ptx::Descriptor::of(a_slab, a_mn_major, C::sparse).template moved<C::stage_bytes>(a_slot);
        ptx::Descriptor b = ptx::Descriptor::of(b_slab, b_mn_major).moved<C::stage_bytes>(b_slot);
        if (C::sparse && part == 0 && !(shares_places && parity == 1))
            read_places(parity);
        if constexpr (C::has(TB_SM90_GATHERS))
            ptx::publish_to_async_proxy(); // for the gatherers, whose fence would wait for their later copies
        ptx::wgmma_fence();
#pragma unroll
        for (int step = 0; step < steps; step++)
            ptx::wgmma<Mma, C::mma_n, C::sparse>(sums, a.moved<a_step>(step).bits(),
                                                 b.moved<b_step>(step).bits(), accumulate || step > 0,
                                                 places[parity][step % 2]);
        ptx::wgmma_commit();
    }

    template <int Pending = 0>
    static __device__ void complete(Sums &sums) {
        ptx::wgmma_wait<Pending>();
#pragma unroll
        for (auto &sum : sums)
            ptx::pin(sum);
    }

    // Issues the next stage's block, and then frees the stage before it.
    template <tb_sm90_mma Mma>
    __device__ void continue_with(Sums &sums, int parity) {
        int previous = stages.slot;
        stages.advance();
        stages.wait_until_full();
        issue_block<Mma>(sums, stages.slot, stages.slot, 0, true, parity);
        ptx::wgmma_wait<1>();
        stages.release(previous);
        if (shares_places && parity == 0)
            read_places(1);
    }

  public:
    __device__ MainLoop(const tb_sm90_params &p, int warp)
        : stages(p, C::stage_ring(p)), a_slab(C::stage(0) + warp / 4 * C::slab_bytes) {}

    // The next stage's place in the ring, once it is full.
    __device__ Ring await_stage() const {
        stages.wait_until_full();
        return stages;
    }

    // This warpgroup's rows of a there.
    __device__ uint32_t next_slab() const { return a_slab + await_stage().slot * C::stage_bytes; }

    __device__ void pass_over(int count) { stages.pass_over(count); }

    // The product over the next `count` stages. A block of wgmma is always in flight while the warp frees the
    // stage before it. A sparse product has to start at an even block of its tile.
    template <tb_sm90_mma Mma, typename Work, typename Signal>
    __device__ void multiply(Sums &sums, int count, bool accumulate, Work meanwhile, Signal all_issued) {
        stages.wait_until_full();
        issue_block<Mma>(sums, stages.slot, stages.slot, 0, accumulate);
        if constexpr (shares_places)
            read_places(1);
#pragma unroll 1
        while (--count > 0) {
            continue_with<Mma>(sums, 1);
            if constexpr (C::sparse) {
                if (--count == 0)
                    break;
                continue_with<Mma>(sums, 0);
            }
            meanwhile();
        }
        all_issued();
        complete(sums);
        stages.release(stages.slot);
        stages.advance();
    }

    // Adds the product of each of the next `Count` stages to the total, with scales_of(its place), while the
    // tensor cores fill the other set of sums. A warp without rows gets no right total.
    template <tb_sm90_mma Mma, int Count, typename ScalesOf>
    __device__ void add_each(Sums &total, Sums (&sums)[2], ScalesOf scales_of, bool has_rows) {
        Ring previous = stages;
#pragma unroll
        for (int i = 0; i <= Count; i++) {
            Ring current = stages;
            if (i < Count) {
                stages.wait_until_full();
                issue_block<Mma>(sums[i % 2], current.slot, current.slot, 0, false);
                stages.advance();
            }
            if (i > 0) {
                Sums &done = sums[(i - 1) % 2];
                auto scales = scales_of(previous);
                i < Count ? complete<1>(done) : complete<0>(done);
                __syncwarp(); // every lane has read the scales of the stage before
                stages.release(previous.slot);
                // With this one branch, ptxas finds registers without bank conflicts. More of them cost time.
                if (has_rows || i != 1)
                    scales.add_scaled(total, done);
            }
            previous = current;
        }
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

    // The product over the awaited stage, for one part of the tile's width. The last part uses the stage up.
    template <tb_sm90_mma Mma>
    __device__ void multiply_part(Sums &sums, int part) {
        issue_block<Mma>(sums, stages.slot, stages.slot, part, false);
        int slot = stages.slot;
        if (part == C::parts - 1)
            stages.advance();
        complete(sums);
        if (part == C::parts - 1)
            stages.release(slot);
    }
};

} // namespace tb::sm90

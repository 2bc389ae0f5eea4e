// The Hopper kernel. It is persistent, and after its start its three roles meet only at mbarriers:
//
//     scheduler --tiles--> loaders --stages of a and b--> consumers --> d
//         `---------------------tiles-----------------------^
//
// A spare warp helps to gather a (sm90/gather.cuh), loads scales (sm90/scales.cuh), or carries c and d
// through a tile buffer (sm90/tile_buffer.cuh). For f32, a warpgroup of cutters stands between the loaders
// and the consumers (sm90/cutting.cuh).
#include "sm90/consumer.cuh"
#include "sm90/cutting.cuh"
#include "sm90/dmma.cuh"
#include "sm90/gather.cuh"
#include "sm90/widening.cuh"

namespace tb::sm90 {
namespace {

__device__ __forceinline__ void prefetch_maps(const tb_sm90_params &p) {
    for (int kind = 0; kind < TB_SM90_BOX_KINDS; kind++) {
        if (p.a.loads[kind].bytes)
            ptx::prefetch_map(p.a.maps[kind]);
        if (p.b.loads[kind].bytes)
            ptx::prefetch_map(p.b.maps[kind]);
    }
    if (p.d.by_tma)
        ptx::prefetch_map(p.d_map);
}

template <class C>
using LoopOf =
    std::conditional_t<C::widens, std::conditional_t<(C::tile_n < 64), ThinWideningLoop<C>, WideningLoop<C>>,
                       std::conditional_t<C::cuts, CuttingLoop<C>, MainLoop<C>>>;

template <class C, tb_factor Which>
using LoaderOf = std::conditional_t<C::widens, WideningLoader<C, Which>, Loader<C, Which>>;

// From the first warp. With several at it, compute-sanitizer's synccheck overflowed its table of barriers.
template <class C>
__device__ __forceinline__ void init_barriers(const tb_sm90_params &p) {
    constexpr int loaders = 2;
    int blocks = p.source.blocks_per_worker;
    bool uses_spare_warp = C::buffered || C::gathers(p) || C::loads_scales(p);
    C::stage_ring(p).init(lane_id(), blocks * C::consumer_warps, C::fillers(p));
    C::tile_queue(p).init(lane_id(),
                          blocks * (C::consumer_warps + C::cutter_warps + loaders + uses_spare_warp));
    if constexpr (C::buffered)
        C::tile_buffer_ring().init(lane_id(), C::consumer_warps);
    if constexpr (C::cuts)
        C::landing_ring(p).init(lane_id(), 1, C::cutter_warps);
    ptx::publish_barriers();
}

// The warpgroup behind the consumers.
template <class C>
__device__ __forceinline__ void feed(const tb_sm90_params &p, int warp) {
    enum { A_WARP, B_WARP, SCHEDULER_WARP, SPARE_WARP };
    if (warp == A_WARP && !C::gathers(p))
        return LoaderOf<C, TB_FACTOR_A>(p).run();
    if (warp == B_WARP)
        return LoaderOf<C, TB_FACTOR_B>(p).run();
    if (warp == SPARE_WARP && ptx::elect_one())
        prefetch_maps(p);
    __syncwarp();
    C::await_barriers(p);
    if (warp == SCHEDULER_WARP) {
        if (ptx::cluster_rank() == 0)
            C::tile_queue(p).fill(p.source, p.problem, lane_id());
    } else if (C::gathers(p)) {
        Gatherer<C>(p, warp == SPARE_WARP).run();
    } else if (C::loads_scales(p)) {
        load_block_scales<C>(p);
    } else if (C::buffered) {
        StoreWarp<C>(p).run();
    }
}

template <class C>
__device__ __forceinline__ void run(const tb_sm90_params &p) {
    constexpr int first_cutter = C::consumer_warps + 4;
    if (threadIdx.x < 32)
        init_barriers<C>(p);
    int warp = uniform(int(threadIdx.x / 32));
    if (warp < C::consumer_warps) {
        C::await_barriers(p);
        ptx::grow_registers_to<C::consumer_registers>();
        std::conditional_t<TB_SM90_IS_DMMA(C::summation), DmmaConsumer<C>, Consumer<C, LoopOf<C>>>(p, warp)
            .run();
    } else if (C::cuts && warp >= first_cutter) {
        ptx::shrink_registers_to<C::cutter_registers>();
        C::await_barriers(p);
        if constexpr (C::cuts)
            Cutter<C>(p, warp - first_cutter).run();
    } else {
        ptx::shrink_registers_to<C::feeder_registers>();
        feed<C>(p, warp - C::consumer_warps);
        __syncwarp();
    }

    // The rings are drained. This keeps the first block alive until its last entry has reached the second.
    if (p.source.blocks_per_worker > 1)
        ptx::sync_cluster();
}

} // namespace
} // namespace tb::sm90

// The launch bounds fix the registers that the warpgroups then share out.
// NOLINTBEGIN(bugprone-macro-parentheses): a declarator
#define KERNEL(name, summation, tile_m, tile_n, traits)                                                      \
    extern "C" __global__ __launch_bounds__(                                                                 \
        TB_SM90_THREADS(summation, tile_m),                                                                  \
        TB_SM90_BLOCKS_PER_SM(tile_m, tile_n)) void name(const __grid_constant__ tb_sm90_params p) {         \
        tb::sm90::run<tb::sm90::Config<summation, tile_m, tile_n, traits>>(p);                               \
    }
// NOLINTEND(bugprone-macro-parentheses)

// The build names one list of sm90/params.h for each image. The linter gets one kernel of each kind.
#ifdef TB_SHAPES
TB_SHAPES(KERNEL)
#else
KERNEL(direct, TB_SUM_DIRECT, 64, 64, 0)
KERNEL(promoted, TB_SUM_PROMOTED, 64, 64, 0)
KERNEL(swiglu, TB_SUM_DIRECT, 128, 256, TB_SM90_GATHERS | TB_SM90_SWIGLU_GRADIENT)
KERNEL(residues, TB_SUM_INTEGER, 64, 64, TB_SM90_REDUCES)
KERNEL(cut, TB_SUM_CUT, 128, 64, 0)
KERNEL(widened, TB_SUM_WIDENED, 128, 16, 0)
KERNEL(real, TB_SUM_F64, 64, 128, 0)
KERNEL(buffered, TB_SUM_C128, 128, 64, TB_SM90_BUFFERED)
#endif

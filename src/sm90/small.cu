// Hopper's kernel for small and thin 16-bit products, whose time is latency or memory traffic. A block makes
// one tile, or the blocks of a cluster share its k. The way to the first copy is kept short, and all else is
// worked out while the copies travel.
//
// They are cp.async's, in the layout that TMA would make, so there are no tensor maps to build and fetch.
#include "sm90/small_output.cuh"

namespace tb::sm90 {
namespace {

constexpr int warpgroup_threads = 128, slab_lines = 64;
constexpr uint32_t slab_bytes = slab_lines * TB_BLOCK_BYTES;

// `count` rows of a, or columns of b, over a block's range of k.
struct Band {
    const char *data; // of its matrix
    int line_bytes;
    bool mn_major;
    int first, count, k_begin;

    __device__ Band(const tb_small_factor &factor, int first, int count, const SmallTile &tile)
        : data(factor.data + tile.matrix * factor.matrix_bytes), line_bytes(factor.line_bytes),
          mn_major(factor.mn_major), first(first), count(count), k_begin(tile.k_begin) {}

    __device__ const char *at(int line, int place) const {
        return data + int64_t{line + (mn_major ? k_begin : first)} * line_bytes +
               2 * int64_t{place + (mn_major ? first : k_begin)};
    }

    __device__ int64_t step_bytes() const {
        return mn_major ? int64_t{slab_lines} * line_bytes : int64_t{TB_BLOCK_BYTES};
    }

    // From two warps. The `turns` tiles that need this band take turns at its stages.
    __device__ __forceinline__ void warm_l2(int steps, int k, int turn, int turns) const {
        int line = int(threadIdx.x % slab_lines), depth = k - k_begin - (mn_major ? line : 0);
        steps = min(steps, (depth + TB_SMALL_DEPTH - 1) / TB_SMALL_DEPTH);
#pragma unroll 1
        for (int i = mn_major ? 0 : line; i < count; i += slab_lines) {
            const char *next = (mn_major ? at(line, i) : at(i, 0)) + turn * step_bytes();
#pragma unroll 1
            for (int step = turn; step < steps; step += turns, next += turns * step_bytes())
                ptx::prefetch_l2(next);
        }
    }
};

// A loading thread's way through a band of up to `Extent`. A stage holds it as slabs of 64 lines of 128
// bytes, and a pass of the warpgroup copies 16 lines.
template <int Extent>
class Copier {
    static constexpr int pass_lines = 16, slab_passes = slab_lines / pass_lines, unit = 8;
    static constexpr int slabs = Extent > slab_lines ? 2 : 1;
    // A narrow band can have short lines. Past L1, every SM would ask L2 for each of them by itself.
    static constexpr bool through_l1 = Extent < slab_lines;

    const char *source;
    int64_t pass_bytes, next_slab_bytes, step_bytes;
    int passes; // the others would only feed sums that are never stored
    // From this thread's first unit on. Where k runs along the lines it counts eightfold, so that a unit
    // which is inside is so in all passes.
    int k_left, k_step;

    static __device__ int line() { return int(threadIdx.x % warpgroup_threads / unit); }
    static __device__ int place() { return int(threadIdx.x % unit * unit); }

  public:
    __device__ Copier(const Band &band, int k)
        : source(band.at(line(), place())), pass_bytes(int64_t{pass_lines} * band.line_bytes),
          next_slab_bytes(band.mn_major ? int64_t{TB_BLOCK_BYTES} : slab_passes * pass_bytes),
          step_bytes(band.step_bytes()),
          passes(band.mn_major ? ((band.count - place() + 63) >> 6) * slab_passes
                               : (band.count - line() + 15) >> 4),
          k_left(band.mn_major ? k - band.k_begin - line() : unit * (k - band.k_begin - place())),
          k_step(band.mn_major ? TB_SMALL_DEPTH : unit * TB_SMALL_DEPTH) {
        asm("" : "+l"(source), "+l"(pass_bytes), "+l"(step_bytes)); // or they are made anew in each step
    }

    __device__ const char *next() const { return source; }

    __device__ __forceinline__ void copy_step(uint32_t to) {
#pragma unroll
        for (int slab = 0; slab < slabs; slab++) {
            const char *from = source + slab * next_slab_bytes;
#pragma unroll
            for (int pass = 0; pass < slab_passes; pass++, from += pass_bytes)
                ptx::copy_async_if<16, through_l1>(slab * slab_passes + pass < passes,
                                                   to + (slab * slab_lines + pass * pass_lines) *
                                                            TB_BLOCK_BYTES,
                                                   from, pass * pass_lines < k_left);
        }
        source += step_bytes;
        k_left -= k_step;
    }
};

// Shared memory holds the barriers, then the stages or later the tile's sums, then the inbox.
template <int N>
class Small {
    const tb_small_params &p;
    const SmallTile tile;
    Ring stages;

    __device__ uint32_t first_stage() const { return stages.barriers + TB_SM90_CONTROL_BYTES; }
    __device__ Band band_of_a() const { return {p.a, tile.row, tile.rows, tile}; }
    __device__ Band band_of_b() const { return {p.b, tile.col, tile.cols, tile}; }

    __device__ __forceinline__ void load() {
        Copier<TB_SMALL_ROWS> a(band_of_a(), p.k);
        Copier<N> b(band_of_b(), p.k);
        uint32_t first = first_stage() + tb_swizzle(threadIdx.x % warpgroup_threads * 16, TB_BLOCK_BYTES);
        asm("" : "+r"(first));
        await_prior_grids(a.next(), b.next());
#pragma unroll 1
        for (int step = 0; step < tile.steps; step++, stages.advance()) {
            uint32_t stage = first + stages.slot * p.stage_bytes;
            if (step >= p.stages)
                stages.wait_until_empty();
            a.copy_step(stage);
            b.copy_step(stage + slab_bytes);
            stages.full(stages.slot).arrive_after_copies();
        }
    }

    // Nothing may be read until the grid before has ended, but it may be fetched.
    __device__ __forceinline__ void warm_l2(bool of_a) const {
        int steps = min(tile.steps, p.warm_steps);
        if (of_a)
            band_of_a().warm_l2(steps, p.k, tile.across, int(p.tiles_n.value));
        else
            band_of_b().warm_l2(steps, p.k, tile.down, int(p.tiles_m.value));
    }

    template <tb_sm90_mma Mma>
    __device__ __forceinline__ void multiply(float (&sums)[N / 2]) {
        constexpr bool a_mn_major = (Mma - TB_MMA_F16_K_K) & 2, b_mn_major = (Mma - TB_MMA_F16_K_K) & 1;
        constexpr uint32_t a_step = a_mn_major ? 16 * TB_BLOCK_BYTES : 32;
        constexpr uint32_t b_step = b_mn_major ? 16 * TB_BLOCK_BYTES : 32;
        int previous = 0;
#pragma unroll 1
        for (int step = 0; step < tile.steps; step++, previous = stages.slot, stages.advance()) {
            uint32_t stage = first_stage() + stages.slot * p.stage_bytes;
            auto a = ptx::Descriptor::of(stage, a_mn_major);
            auto b = ptx::Descriptor::of(stage + slab_bytes, b_mn_major);
            stages.wait_until_full();
            ptx::publish_to_async_proxy(); // for the loaders, whose fence would wait for their later copies
            ptx::wgmma_fence();
#pragma unroll
            for (int i = 0; i < TB_BLOCK_BYTES / 32; i++)
                ptx::wgmma<Mma, N>(sums, a.moved<a_step>(i).bits(), b.moved<b_step>(i).bits(),
                                   step > 0 || i > 0);
            ptx::wgmma_commit();
            ptx::wgmma_wait<1>();
            if (step > 0 && lane_id() == 0)
                stages.empty(previous).arrive();
        }
        ptx::wgmma_wait<0>();
#pragma unroll
        for (float &sum : sums)
            ptx::pin(sum);
    }

  public:
    // Behind the shuffle, the address stays in a register rather than being made anew in each step.
    __device__ explicit Small(const tb_small_params &p)
        : p(p), tile(p, N, TB_SMALL_DEPTH), stages{uint32_t(uniform(int(ptx::shared_base()))), p.stages} {}

    __device__ __forceinline__ void run() {
        int warp = uniform(int(threadIdx.x / 32));
        bool multiplies = warp < warpgroup_threads / 32;
        ptx::Barrier inbox_barrier = stages.full(TB_SMALL_MOST_STAGES);
        if (warp == 0)
            stages.init(lane_id(), warpgroup_threads / 32, warpgroup_threads);
        __syncthreads();
        if (!multiplies) {
            if (p.ranks > 1)
                __cluster_barrier_arrive_relaxed();
            load();
        } else {
            if (p.ranks > 1) {
                open_inbox(inbox_barrier, SmallOutput<N>::inbox_bytes(p, tile));
                __cluster_barrier_arrive_relaxed();
            }
            warm_l2(warp < 2);
        }

        SmallOutput<N> output(p, tile, first_stage(), stages.barriers + p.inbox, inbox_barrier);
        await_prior_grids(output.first());
        output.prepare();
        if (multiplies) {
            float sums[N / 2] = {};
            with_mma<TB_MMA_F16_K_K, TB_MMA_BF16_MN_MN>(p.mma, [&](auto mma) { multiply<mma.value>(sums); });
            ptx::sync_threads_on(1, warpgroup_threads);
            output.put(sums);
        }
        __syncthreads();
        output.write();
    }
};

} // namespace
} // namespace tb::sm90

// NOLINTBEGIN(bugprone-macro-parentheses): a declarator
#define KERNEL(name, tile_n, blocks)                                                                         \
    extern "C" __global__ __launch_bounds__(TB_SMALL_THREADS,                                                \
                                            blocks) void name(const __grid_constant__ tb_small_params p) {   \
        tb::sm90::Small<tile_n>(p).run();                                                                    \
    }
// NOLINTEND(bugprone-macro-parentheses)

TB_SMALL_SHAPES(KERNEL)

// The main loop of the f64, f32 and complex kernels: a ring of panels in shared memory, filled by
// asynchronous copies and read through two sets of fragments in registers. The arithmetic is a parameter.
#pragma once

#include "cuda/grid.cuh"
#include "portable/tiled_output.cuh"

namespace tb {

template <template <int, int> class Arithmetic, int PADDING, int M, int N, int K, int WARPS_M, int WARPS_N,
          int WARPS_K, int STAGES>
class Tiled {
    static constexpr int THREADS = 32 * WARPS_M * WARPS_N * WARPS_K;
    static constexpr int WARP_M = M / WARPS_M, WARP_N = N / WARPS_N, WARP_K = K / WARPS_K;
    static constexpr int PITCH_A = M + PADDING, PITCH_B = N + PADDING;

    using Math = Arithmetic<WARP_M, WARP_N>;
    using T = typename Math::Value;
    using Output = TileOutput<T, M, N, WARPS_K, THREADS>;

    // In bytes: a stage is a panel of a and then one of b.
    static constexpr int OFFSET_B = K * PITCH_A * sizeof(T), STAGE = OFFSET_B + K * PITCH_B * sizeof(T);
    static constexpr int FRAGMENTS = WARP_K / Math::DEPTH;            // to a stage
    static constexpr int FETCHES = FRAGMENTS > 4 ? 4 : FRAGMENTS - 1; // that a stage's copies are spread over
    static_assert(FRAGMENTS % 2 == 0, "a stage must begin in the first set of fragments");

    const tb_tiled_params &params;
    const tb_tile &tile;
    char *ring;
    Panel<T, M, K, PITCH_A, THREADS> a;
    Panel<T, N, K, PITCH_B, THREADS> b;
    typename Math::FragmentA fragments_a[2];
    typename Math::FragmentB fragments_b[2];
    Math math;

    static __device__ int warp_row() { return int(threadIdx.x) / 32 % WARPS_M * WARP_M; }
    static __device__ int warp_col() { return int(threadIdx.x) / (32 * WARPS_M) % WARPS_N * WARP_N; }
    static __device__ int warp_layer() { return int(threadIdx.x) / (32 * WARPS_M * WARPS_N) % WARPS_K; }

    __device__ Tiled(const tb_tiled_params &params, const tb_tile &tile, char *ring)
        : params(params), tile(tile), ring(ring),
          a(params.problem.a, tile.matrix, tile.row, tile.row_end, tile.k_begin, tile.k_end),
          b(tb_view_transposed(params.problem.b), tile.matrix, tile.col, params.schedule.n, tile.k_begin,
            tile.k_end) {}

    __device__ bool aligned() const { return !is_complex<T> || params.aligned; }

    __device__ __forceinline__ void fetch(char *stage, int part, int parts) {
        a.fetch(shared_address(stage), part, parts, aligned());
        b.fetch(shared_address(stage + OFFSET_B), part, parts, aligned());
    }

    __device__ __forceinline__ void commit(char *stage) const {
        if constexpr (is_complex<T>) {
            if (!aligned()) {
                a.fetch_unaligned(shared_address(stage));
                b.fetch_unaligned(shared_address(stage + OFFSET_B));
            }
        }
        commit_copies();
    }

    // Waits for the oldest stage in flight, which begins at `k`, and makes it what the product means.
    __device__ __forceinline__ void receive(char *stage, int k) const {
        const tb_problem &p = params.problem;
        await_copies<STAGES - 2>();
        if constexpr (is_complex<T>) {
            auto conjugate = [](T &x, int /*index*/, int /*k*/) { x.im = -x.im; };
            if (p.a.conjugate)
                a.amend(stage, conjugate);
            if (p.b.conjugate)
                b.amend(stage + OFFSET_B, conjugate);
        }
        if (p.form == TB_TRIANGULAR && k < tile.row + M && k + K > tile.row)
            a.amend(stage, [&](T &x, int i, int j) {
                int above = k + j - tile.row - i;
                if (p.lower ? above > 0 : above < 0)
                    x = T{};
                else if (above == 0 && p.unit_diagonal)
                    x = Element<T>::scalar({1, 0});
            });
        __syncthreads();
    }

    __device__ __forceinline__ void load_fragments(const char *stage, int index) {
        const T *panel_a = reinterpret_cast<const T *>(stage) + warp_layer() * WARP_K * PITCH_A;
        const T *panel_b = reinterpret_cast<const T *>(stage + OFFSET_B) + warp_layer() * WARP_K * PITCH_B;
        fragments_a[index % 2].template load<PITCH_A>(panel_a + warp_row(), index);
        fragments_b[index % 2].template load<PITCH_B>(panel_b + warp_col(), index);
    }

    // While one stage is multiplied, the one before it is filled again, a few copies at a time. Its only
    // barrier comes before the last fragment, whose products hide the wait and the next stage's first loads.
    __device__ __forceinline__ void multiply() {
#pragma unroll 1
        for (int stage = 0; stage < STAGES - 1; stage++) {
            fetch(ring + stage * STAGE, 0, 1);
            commit(ring + stage * STAGE);
        }
        int current = 0, spent = (STAGES - 1) * STAGE;
        receive(ring, tile.k_begin);
        load_fragments(ring, 0);
#pragma unroll 1
        for (int k = tile.k_begin; k < tile.k_end; k += K) {
#pragma unroll
            for (int index = 0; index < FRAGMENTS; index++) {
                if (index + 1 < FRAGMENTS) {
                    load_fragments(ring + current, index + 1);
                    fetch(ring + spent, index, FETCHES);
                } else {
                    commit(ring + spent);
                    spent = current;
                    current = current + STAGE == STAGES * STAGE ? 0 : current + STAGE;
                    receive(ring + current, k + K);
                    load_fragments(ring + current, 0);
                }
                math.multiply(fragments_a[index % 2], fragments_b[index % 2]);
            }
        }
        await_copies<0>();
        __syncthreads();
    }

    __device__ __forceinline__ void write() const {
        T *sums = reinterpret_cast<T *>(ring);
        math.template store<Output::PITCH>(sums + warp_layer() * Output::LAYER + warp_row() * Output::PITCH +
                                           warp_col());
        Output output(params.problem, tile, sums);
        bool clustered = __clusterSizeInBlocks() > 1;
        if (clustered) {
            __cluster_barrier_arrive();
            __cluster_barrier_wait();
            output.gather_cluster();
            __cluster_barrier_arrive_relaxed();
        } else {
            __syncthreads();
        }
        output.write(aligned());
        // Shared memory must last until the other blocks have read it.
        if (clustered)
            __cluster_barrier_wait();
        __syncthreads();
    }

    // The blocks of a cluster share a tile, and cut its range of k between them.
    static __device__ void take_share_of_k(tb_tile &tile) {
        unsigned ranks = __clusterSizeInBlocks(), length = max(tile.k_end - tile.k_begin, 0);
        if (ranks == 1)
            return;
        int share = int((length + ranks * K - 1) / (ranks * K) * K);
        tile.k_begin = min(tile.k_begin + int(__clusterRelativeBlockRank()) * share, tile.k_end);
        tile.k_end = min(tile.k_begin + share, tile.k_end);
    }

  public:
    static __device__ __forceinline__ void solve(const tb_tiled_params &params) {
        extern __shared__ uint4 shared[];
        // Where the schedule does not read memory, the first tile is set up while the grid before this ends.
        if (params.gate || params.schedule.group_sizes)
            await_prior_grids();
        if (params.gate && *params.gate == 0)
            return;
        int worker = int(__clusterIdx().x), workers = int(__clusterGridDimInClusters().x);
        tb_cursor cursor = {};
        tb_tile tile;
        for (int round = 0;
             tb_schedule_tile(&params.schedule, &cursor, tb_tile_number(worker, workers, round), &tile);
             round++) {
            take_share_of_k(tile);
            Tiled block(params, tile, reinterpret_cast<char *>(shared));
            await_prior_grids();
            block.multiply();
            block.write();
        }
    }
};

} // namespace tb

// Defines a kernel from an entry of portable/tiled_shapes.h.
#define TB_TILED_KERNEL(Arithmetic, function, dtype, m, n, k, warps_m, warps_n, warps_k, stages, blocks)     \
    extern "C" __global__ void __launch_bounds__(32 * (warps_m) * (warps_n) * (warps_k), blocks)             \
        function(const __grid_constant__ tb_tiled_params params) {                                           \
        tb::Tiled<Arithmetic, TB_TILED_PADDING(dtype), m, n, k, warps_m, warps_n, warps_k, stages>::solve(   \
            params);                                                                                         \
    }

// The main loop of the tiled kernels: a ring of panels in shared memory, read through two sets of fragments
// in registers. The type of the factors chooses how panels are filled and how fragments are multiplied.
#include "gpu/kernels/panels.cuh"
#include "gpu/kernels/tiled_output.cuh"
#include "gpu/kernels/warp_math.cuh"
#include "gpu/ptx/threads.cuh"

namespace tb {
namespace {

template <tileblas_dtype DTYPE, int M, int N, int K, int WARPS_M, int WARPS_N, int WARPS_K, int STAGES>
class Tiled {
    using Factor = TypeOf<DTYPE>;
    static constexpr int THREADS = 32 * WARPS_M * WARPS_N * WARPS_K, WARP_M = M / WARPS_M,
                         WARP_N = N / WARPS_N;
    static constexpr int LINES = K / ELEMENTS_PER_WORD<Factor>;

    using Word = WordOf<Factor>;
    using Math = MathOf<Factor, WARP_M, WARP_N>;
    using FragmentA = typename Math::FragmentA;

    // A stage is a panel of a and then one of b. Pitches and planes count words, and the rest bytes.
    static constexpr int PITCH_A = M + TB_TILED_PADDING(DTYPE), PITCH_B = N + TB_TILED_PADDING(DTYPE);
    static constexpr int SKEW = is_complex<Factor> ? TB_TILED_PLANE_SKEW / sizeof(Word) : 0;
    static constexpr int PLANE_A = LINES * PITCH_A + SKEW, PLANE_B = LINES * PITCH_B + SKEW;
    static constexpr int WORD_BYTES = is_complex<Factor> ? sizeof(Factor) : sizeof(Word); // over both planes
    static constexpr int OFFSET_B = PLANE_A * WORD_BYTES, STAGE = OFFSET_B + PLANE_B * WORD_BYTES;

    template <int EXTENT, int PITCH, int PLANE>
    using PanelOf = std::conditional_t<is_narrow<Factor>, NarrowPanel<Factor, EXTENT, LINES, PITCH, THREADS>,
                                       Panel<Factor, EXTENT, LINES, PITCH, PLANE, THREADS>>;

    static constexpr int FRAGMENTS = LINES / FragmentA::LINES / WARPS_K; // of a stage, for each warp
    static constexpr int FETCHES = FRAGMENTS > 4 ? 4 : FRAGMENTS - 1; // that a stage's copies are spread over
    static_assert(FRAGMENTS % 2 == 0, "a stage must begin in the first set of fragments");

    const tb_tiled_params &params;
    const tb_tile &tile;
    char *ring;
    PanelOf<M, PITCH_A, PLANE_A> a;
    PanelOf<N, PITCH_B, PLANE_B> b;
    FragmentA fragments_a[2];
    typename Math::FragmentB fragments_b[2];
    Math math;

    static __device__ int warp_row() { return int(threadIdx.x / 32 % WARPS_M * WARP_M); }
    static __device__ int warp_col() { return int(threadIdx.x / (32 * WARPS_M) % WARPS_N * WARP_N); }
    static __device__ int warp_layer() { return int(threadIdx.x / (32 * WARPS_M * WARPS_N) % WARPS_K); }

    __device__ Tiled(const tb_tiled_params &params, const tb_tile &tile, char *ring)
        : params(params), tile(tile), ring(ring),
          a(params.problem.a, tile.matrix, tile.row, tile.row_end, tile.k_begin, tile.k_end),
          b(tb_view_transposed(params.problem.b), tile.matrix, tile.col, params.schedule.n, tile.k_begin,
            tile.k_end) {}

    // Loads into registers hold up nothing until they are used, so they all start with the first part.
    template <int PART, int PARTS>
    __device__ __forceinline__ void fetch(char *stage) {
        if constexpr (!is_narrow<Factor>) {
            a.fetch(stage, PART, PARTS);
            b.fetch(stage + OFFSET_B, PART, PARTS);
        } else if constexpr (PART == 0) {
            a.fetch();
            b.fetch();
        }
    }

    __device__ __forceinline__ void commit(char *stage) const {
        if constexpr (is_narrow<Factor>) {
            a.complete(stage);
            b.complete(stage + OFFSET_B);
        } else {
            ptx::commit_copies();
        }
    }

    // Makes a stage that begins at `k` what the product means by it.
    __device__ __forceinline__ void amend(char *stage, int k) const {
        const tb_problem &p = params.problem;
        auto conjugate = [](Word &x, bool imaginary, int /*index*/, int /*k*/) { x = imaginary ? -x : x; };
        if (is_complex<Factor> && p.a.conjugate)
            a.amend(stage, conjugate);
        if (is_complex<Factor> && p.b.conjugate)
            b.amend(stage + OFFSET_B, conjugate);
        if (p.structure == TB_TRIANGULAR && k < tile.row + M && k + K > tile.row)
            a.amend(stage, [&](Word &x, bool imaginary, int i, int j) {
                int above = k + j - tile.row - i, outside = p.lower ? above : -above;
                if (outside > (p.unit_diagonal ? -1 : 0))
                    x = outside == 0 && !imaginary ? 1 : 0;
            });
    }

    // Waits for the oldest stage in flight.
    __device__ __forceinline__ void receive(char *stage, int k) const {
        if constexpr (!is_narrow<Factor>) {
            ptx::await_copies<STAGES - 2>();
            amend(stage, k);
        }
        __syncthreads();
    }

    __device__ __forceinline__ void load_fragments(const char *stage, int index) {
        int line = FragmentA::first_line(warp_layer() * FRAGMENTS) + FragmentA::first_line(index);
        const Word *panel_a = reinterpret_cast<const Word *>(stage);
        const Word *panel_b = reinterpret_cast<const Word *>(stage + OFFSET_B);
        fragments_a[index % 2].template load<PITCH_A, PLANE_A>(panel_a + line * PITCH_A + warp_row());
        fragments_b[index % 2].template load<PITCH_B, PLANE_B>(panel_b + line * PITCH_B + warp_col());
    }

    template <bool REFILLS, int INDEX = 0>
    __device__ __forceinline__ void multiply_all_but_last(const char *current, char *spent) {
        load_fragments(current, INDEX + 1);
        if constexpr (REFILLS)
            fetch<INDEX, FETCHES>(spent);
        math.multiply(fragments_a[INDEX % 2], fragments_b[INDEX % 2]);
        if constexpr (INDEX + 2 < FRAGMENTS)
            multiply_all_but_last<REFILLS, INDEX + 1>(current, spent);
    }

    struct Cursor {
        int k, current, spent;
    };

    // While one stage is multiplied, the one before it is filled again, a few copies at a time. Its only
    // barrier comes before the last fragment, whose products hide the wait and the next stage's first loads.
    template <bool REFILLS>
    __device__ __forceinline__ void multiply_until(int k_end, Cursor &at) {
#pragma unroll 1
        for (; at.k < k_end; at.k += K) {
            multiply_all_but_last<REFILLS>(ring + at.current, ring + at.spent);
            if (REFILLS || !is_narrow<Factor>)
                commit(ring + at.spent);
            at.spent = at.current;
            at.current = at.current + STAGE == STAGES * STAGE ? 0 : at.current + STAGE;
            receive(ring + at.current, at.k + K);
            load_fragments(ring + at.current, 0);
            math.multiply(fragments_a[1], fragments_b[1]);
        }
    }

    __device__ __forceinline__ void multiply() {
#pragma unroll 1
        for (int stage = 0; stage < STAGES - 1; stage++) {
            if (stage == 0 || tile.k_begin + stage * K < tile.k_end)
                fetch<0, 1>(ring + stage * STAGE);
            commit(ring + stage * STAGE);
        }
        Cursor at = {tile.k_begin, 0, (STAGES - 1) * STAGE};
        receive(ring, at.k);
        load_fragments(ring, 0);
        multiply_until<true>(tile.k_end - (STAGES - 1) * K, at);
        multiply_until<false>(tile.k_end, at);
        ptx::await_copies<0>();
        __syncthreads();
    }

    __device__ __forceinline__ void write() const {
        TileOutput<Factor, M, N, WARPS_K, THREADS> output(params.problem, tile, ring);
        output.put(math, warp_layer(), warp_row(), warp_col());
        bool masks = tb_needs_mask(&params.schedule, tile.row, tile.col, M, N);
        output.write(masks ? TB_OUTPUT_ONE_BY_ONE : params.output);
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
    static __device__ __forceinline__ void run(const tb_tiled_params &params) {
        extern __shared__ uint4 shared[];
        warm_l2(params.warming, THREADS);
        // Where the schedule does not read memory, the first tile is set up while the grid before this ends.
        if (params.problem.gate || params.schedule.batching != TB_STRIDED)
            await_prior_grids();
        if (tb_is_shut_out(&params.problem))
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

} // namespace
} // namespace tb

#define KERNEL(function, row, dtype, m, n, k, warps_m, warps_n, warps_k, stages, blocks)                     \
    extern "C" __global__ void __launch_bounds__(32 * (warps_m) * (warps_n) * (warps_k), blocks)             \
        function(const __grid_constant__ tb_tiled_params params) {                                           \
        tb::Tiled<dtype, m, n, k, warps_m, warps_n, warps_k, stages>::run(params);                           \
    }

// The build names one list of gpu/kernels/tiled_shapes.h for each image. The linter gets one kernel of each
// kind.
#ifdef TB_SHAPES
TB_SHAPES(KERNEL)
#else
KERNEL(tensor_cores, "", TILEBLAS_C128, 32, 32, 16, 2, 2, 1, 3, 4)
KERNEL(multiply_adds, "", TILEBLAS_C64, 16, 16, 32, 1, 1, 8, 4, 2)
KERNEL(narrow, "", TILEBLAS_F8E4M3, 32, 32, 64, 2, 2, 2, 2, 2)
#endif

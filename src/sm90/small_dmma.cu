// Hopper's kernel for small and thin products of f64, c128, f32 and c64, all on the FP64 tensor cores. As in
// small.cu, a block makes one tile, or the blocks of a cluster share its k. One warpgroup multiplies, and the
// other fills the stages and then writes d.
//
// The four warps that multiply lie WarpsM by WarpsN. Where that leaves some over, they form layers that take
// turns along k, so that even in a small tile a warp has enough sums to repay its loads.
#include "gpu/pipeline/pipeline.cuh"
#include "sm90/dmma_product.cuh"
#include "sm90/small_dmma_output.cuh"

namespace tb::sm90 {
namespace {

// A loading thread's way through a band of up to `Extent` rows of a, or columns of b, in copies of `Unit`
// bytes. In either layout, each group of a Slab's lines holds as many of those rows.
template <typename T, int Extent, int Unit>
class SlabCopier {
    static constexpr int side = Slab<T>::side, line_bytes = Slab<T>::line_bytes;
    static constexpr int pass_lines = TB_SMALL_DMMA_LOADERS * Unit / line_bytes;
    static constexpr int group_lines = pass_lines < side ? side : pass_lines;
    static_assert(Extent % group_lines == 0);

    const char *source;
    int64_t pass_bytes, group_bytes, slab_bytes;
    uint32_t place;
    int rows_left, k_left; // from this thread's first element on
    int pass_rows;         // a group's second pass goes on by rows, or else by k
    bool through_l1;

    // What lies outside the matrix becomes zero.
    template <int Slabs, uint32_t Spacing, bool ThroughL1>
    __device__ __forceinline__ void copy(uint32_t to) {
#pragma unroll
        for (int slab = 0; slab < Slabs; slab++, source += slab_bytes, k_left -= side)
#pragma unroll
            for (int pass = 0; pass < group_lines / pass_lines; pass++) {
                int rows = k_left > pass * (pass_lines - pass_rows) ? rows_left - pass * pass_rows : 0;
                const char *from = source + pass * pass_bytes;
#pragma unroll
                for (int row = 0; row < Extent; row += group_lines, from += group_bytes)
                    ptx::copy_async_if<Unit, ThroughL1>(
                        true, to + slab * Spacing + (row + pass * pass_lines) * line_bytes, from, row < rows);
            }
    }

  public:
    __device__ SlabCopier(const tb_small_factor &factor, int first, int count, int k, const SmallTile &tile)
        : pass_bytes(int64_t{pass_lines} * factor.line_bytes),
          group_bytes(group_lines * (factor.mn_major ? int64_t{sizeof(T)} : factor.line_bytes)),
          slab_bytes(side * (factor.mn_major ? factor.line_bytes : int64_t{sizeof(T)})),
          pass_rows(factor.mn_major ? 0 : pass_lines), through_l1(factor.through_l1) {
        uint32_t byte = threadIdx.x % TB_SMALL_DMMA_LOADERS * Unit;
        int line = int(byte / line_bytes), element = int(byte % line_bytes / sizeof(T));
        int row = factor.mn_major ? line / side * side + element : line;
        int depth = tile.k_begin + (factor.mn_major ? line % side : element);
        source = factor.data + tile.matrix * factor.matrix_bytes +
                 int64_t{factor.mn_major ? depth : first + row} * factor.line_bytes +
                 int64_t{factor.mn_major ? first + row : depth} * int{sizeof(T)};
        place = tb_swizzle(byte, line_bytes);
        rows_left = count - row;
        k_left = k - depth;
        asm("" : "+l"(source), "+l"(group_bytes), "+l"(slab_bytes), "+r"(place)); // or they are made anew
    }

    __device__ const char *next() const { return source; }

    // The next `Slabs` along k, which lie `Spacing` apart.
    template <int Slabs, uint32_t Spacing>
    __device__ __forceinline__ void copy_step(uint32_t first_slab) {
        if constexpr (Unit == 16 && line_bytes == TB_CACHE_LINE_BYTES)
            if (!through_l1)
                return copy<Slabs, Spacing, false>(first_slab + place);
        copy<Slabs, Spacing, true>(first_slab + place);
    }
};

// A warp has its tensor core to itself, so it multiplies one half of a slab's depth while it loads the other.
// Only the first `Eighths` times eight rows take part.
template <typename T>
class HalvedProduct : public WarpSums<T, TB_SMALL_DMMA_WARP_ROWS> {
    using Base = WarpSums<T, TB_SMALL_DMMA_WARP_ROWS>;
    using Base::a_tiles, Base::b_tiles, Base::sums;

    double a[2][a_tiles][2] = {}, b[2][b_tiles][4] = {};

  public:
    using Base::Base;

    template <int Eighths, int Half>
    __device__ __forceinline__ void load(uint32_t slab) {
#pragma unroll
        for (int j = 0; j < b_tiles; j++)
            this->template load_b<2>(b[Half][j], slab, j, 2 * Half);
#pragma unroll
        for (int i = 0; i < Eighths; i++)
            this->load_a(a[Half][i], slab, i, 2 * Half);
    }

    template <int Eighths, int Half>
    __device__ __forceinline__ void multiply() {
#pragma unroll
        for (int j = 0; j < b_tiles; j++)
#pragma unroll
            for (int i = 0; i < Eighths; i++) {
                const double *x = b[Half][j], *y = a[Half][i];
                ptx::mma_of_two(sums[j][i], x[0], x[1], y[0], x[2], x[3], y[1]);
            }
    }
};

// Shared memory holds the barriers, then the stages or later the layers' sums, then the inbox and c. A stage
// has a slab of b and one of a for each layer.
template <typename T, int WarpsM, int WarpsN>
class SmallDmma {
    static constexpr int warp_rows = TB_SMALL_DMMA_WARP_ROWS, warps = 4, layers = warps / (WarpsM * WarpsN);
    using Product = HalvedProduct<T>;
    static constexpr int rows = WarpsM * warp_rows, cols = WarpsN * Product::width;
    static constexpr uint32_t layer_bytes = (cols + rows) * Slab<T>::line_bytes,
                              stage_bytes = layers * layer_bytes;
    static constexpr int widest_unit = is_complex<T> ? sizeof(T) : 16;
    using Output = SmallDmmaOutput<T, rows, cols, layers>;

    const tb_small_params &p;
    const SmallTile tile;
    Ring stages;

    __device__ uint32_t first_stage() const { return stages.barriers + TB_SM90_CONTROL_BYTES; }
    __device__ ptx::Barrier inbox_barrier() const { return stages.full(TB_SMALL_MOST_STAGES); }
    __device__ Output output() const { return {p, tile, first_stage()}; }

    // Lines that are not in whole, aligned units go element by element.
    template <int UnitOfA = widest_unit, int UnitOfB = widest_unit>
    __device__ __forceinline__ void load() {
        if constexpr (UnitOfA > sizeof(T) && UnitOfB > sizeof(T))
            if (!p.a.is_in_units)
                return load<sizeof(T), UnitOfB>();
        if constexpr (UnitOfB > sizeof(T))
            if (!p.b.is_in_units)
                return load<UnitOfA, sizeof(T)>();
        SlabCopier<T, rows, UnitOfA> a(p.a, tile.row, tile.rows, p.k, tile);
        SlabCopier<T, cols, UnitOfB> b(p.b, tile.col, tile.cols, p.k, tile);
        await_prior_grids(a.next(), b.next());
#pragma unroll 1
        for (int step = 0; step < tile.steps; step++, stages.advance()) {
            uint32_t slab = first_stage() + stages.slot * stage_bytes;
            if (step >= p.stages)
                stages.wait_until_empty();
            b.template copy_step<layers, layer_bytes>(slab);
            a.template copy_step<layers, layer_bytes>(slab + cols * Slab<T>::line_bytes);
            stages.full(stages.slot).arrive_after_copies();
        }
    }

    __device__ __forceinline__ uint32_t receive(uint32_t first_slab) const {
        stages.wait_until_full();
        return first_slab + stages.slot * stage_bytes;
    }

    __device__ __forceinline__ void release() {
        __syncwarp();
        if (ptx::elect_one())
            stages.empty(stages.slot).arrive();
        stages.advance();
    }

    // There is a loop for each height.
    template <int Eighths = warp_rows / 8>
    __device__ __forceinline__ void multiply(Product &product, uint32_t first_slab, int height) {
        if constexpr (Eighths > 1)
            if (height <= 8 * (Eighths - 1))
                return multiply<Eighths - 1>(product, first_slab, height);
        uint32_t slab = receive(first_slab);
        product.template load<Eighths, 0>(slab);
#pragma unroll 1
        for (int step = 1; step < tile.steps; step++) {
            product.template load<Eighths, 1>(slab);
            product.template multiply<Eighths, 0>();
            release();
            slab = receive(first_slab);
            product.template load<Eighths, 0>(slab);
            product.template multiply<Eighths, 1>();
        }
        product.template load<Eighths, 1>(slab);
        product.template multiply<Eighths, 0>();
        product.template multiply<Eighths, 1>();
    }

    __device__ __forceinline__ void make_sums(int warp) {
        int share = WarpsM == 1 ? tile.rows : (tile.rows + 15) / 16 * 8, layer = warp / (WarpsM * WarpsN);
        int row = warp % WarpsM * share, col = warp / WarpsM % WarpsN * Product::width;
        Product product(p.problem, p.a.mn_major, p.b.mn_major, cols + row, col);
        await_prior_grids();
        multiply(product, first_stage() + layer * layer_bytes, share);
        ptx::sync_threads_on(1, 32 * warps);
        output().put(product, layer, row, col, share);
    }

  public:
    // Behind the shuffle, the address stays in a register rather than being made anew in each step.
    __device__ explicit SmallDmma(const tb_small_params &p)
        : p(p), tile(p, cols, layers * Slab<T>::side),
          stages{uint32_t(uniform(int(ptx::shared_base()))), p.stages} {}

    __device__ __forceinline__ void run() {
        int warp = uniform(int(threadIdx.x / 32));
        if (warp == 0) {
            stages.init(lane_id(), warps, TB_SMALL_DMMA_LOADERS);
            if (p.ranks > 1)
                open_inbox(inbox_barrier(), output().inbox_bytes());
        }
        __syncthreads();
        if (p.ranks > 1)
            __cluster_barrier_arrive_relaxed();
        if (warp < warps) {
            warm_l2(p.warming, 32 * warps);
            ptx::grow_registers_to<184>();
            make_sums(warp);
            ptx::arrive_on(2, TB_SMALL_THREADS);
            if (p.ranks > 1)
                __cluster_barrier_wait();
        } else {
            ptx::shrink_registers_to<72>();
            load();
            output().write(stages.barriers + p.inbox, stages.barriers + p.addends, inbox_barrier(),
                           [] { ptx::sync_threads_on(2, TB_SMALL_THREADS); });
        }
    }
};

} // namespace
} // namespace tb::sm90

// NOLINTBEGIN(bugprone-macro-parentheses): a declarator
#define KERNEL(name, dtype, warps_m, warps_n)                                                                \
    extern "C" __global__ __launch_bounds__(TB_SMALL_THREADS,                                                \
                                            2) void name(const __grid_constant__ tb_small_params p) {        \
        tb::sm90::SmallDmma<tb::TypeOf<dtype>, warps_m, warps_n>(p).run();                                   \
    }
// NOLINTEND(bugprone-macro-parentheses)

TB_SMALL_DMMA_SHAPES(KERNEL)

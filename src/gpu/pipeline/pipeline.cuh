// The parts that Hopper's and Blackwell's pipelines share: rings of barriers, the queue of tiles, and the
// walk over a factor's TMA boxes.
#pragma once

#include "gpu/pipeline/factor.h"
#include "gpu/pipeline/tile_queue.h"
#include "gpu/ptx/barrier.cuh"
#include "gpu/ptx/threads.cuh"

namespace tb {

// One side's position in a ring of slots in shared memory, between those who fill them and those who use
// them. The barriers lie at `barriers`, a "full" and an "empty" one for each slot.
struct Ring {
    static constexpr uint32_t bytes_per_slot = 16;

    uint32_t barriers;
    int size;
    int slot = 0;
    uint32_t lap = 0; // its parity

    __device__ ptx::Barrier full(int at) const { return {barriers + bytes_per_slot * at}; }
    __device__ ptx::Barrier empty(int at) const { return {barriers + bytes_per_slot * at + 8}; }

    // Call from a whole warp.
    __device__ void init(int lane, uint32_t users, uint32_t fillers = 1) const {
        if (lane < size) {
            full(lane).init(fillers);
            empty(lane).init(users);
        }
    }

    __device__ void wait_until_full() const { full(slot).wait(lap); }
    __device__ void wait_until_empty() const { empty(slot).wait(lap ^ 1); }

    __device__ void advance() {
        if (++slot == size) {
            slot = 0;
            lap ^= 1;
        }
    }

    // Waits for the next `count` slots to be empty. A block must not end while another's signals to it are
    // on their way.
    __device__ void drain(int count) {
#pragma unroll 1
        for (; count > 0; count--, advance())
            wait_until_empty();
    }
};

// The running sum over the lanes, which stops growing at `cap`.
__device__ __forceinline__ int capped_prefix_sum(int value, int cap, int lane) {
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
        int below = __shfl_up_sync(whole_warp, value, distance);
        value = lane >= distance ? tb_min32(value + below, cap) : value;
    }
    return value;
}

// Moves the cursor to the group of tile `number` as tb_schedule_tile() would, but 32 groups at a step.
__device__ __forceinline__ void skip_groups(const tb_schedule &s, tb_cursor &cursor, int number, int lane) {
    bool by_rows = s.batching == TB_RAGGED_M;
    int wanted = number / (by_rows ? s.tiles_n : s.tiles_m * s.tiles_n);
    for (int skipped = 32; skipped == 32;) {
        int group = cursor.group + lane, remaining = (by_rows ? s.m : s.k) - cursor.begin;
        int size =
            group < s.count ? int(tb_group_size(s.group_sizes, s.sizes_are_ends, group, remaining)) : 0;
        int end = capped_prefix_sum(size, remaining, lane);
        int begin = __shfl_up_sync(whole_warp, end, 1);
        int tile_rows = (end - (lane ? begin : 0) + s.tile_m - 1) / s.tile_m;
        int tile_row = cursor.tile_row + capped_prefix_sum(tile_rows, INT32_MAX, lane);
        skipped =
            __popc(__ballot_sync(whole_warp, group < s.count && (by_rows ? tile_row : group + 1) <= wanted));
        if (skipped)
            cursor = {cursor.group + skipped, cursor.begin + __shfl_sync(whole_warp, end, skipped - 1),
                      __shfl_sync(whole_warp, tile_row, skipped - 1)};
    }
}

// Tells a whole warp the number of its worker's tile in each round: in turn, or by ticket.
struct Dealer {
    static constexpr bool counts_up = true;

    __device__ int deal(const tb_tile_source &source, int worker, int round, int lane) const {
        int number = tb_tile_number(worker, source.workers, round);
        if (source.ticket_counter && round > 0)
            number = source.workers + uniform(lane == 0 ? int(atomicAdd(source.ticket_counter, 1)) : 0);
        return number;
    }
};

__device__ __forceinline__ int worker_of_block(const tb_tile_source &source) {
    return int(blockIdx.x) >> (source.blocks_per_worker - 1);
}

// The first tile that a Dealer gives this worker, where that takes little code and nothing from memory.
__device__ __forceinline__ bool foresee_first_tile(const tb_tile_source &source, const tb_problem &problem,
                                                   tb_tile &tile) {
    tb_cursor cursor = {};
    return source.schedule.batching == TB_STRIDED && source.schedule.structure == TB_GENERAL &&
           !problem.gate && tb_schedule_tile(&source.schedule, &cursor, worker_of_block(source), &tile);
}

// One warp of each worker runs the schedule ahead of the others and queues the tiles in shared memory, so
// that divisions and group sizes never hold up the loads or the tensor cores.
class TileQueue {
    static constexpr uint32_t entry_bytes = 32;
    static constexpr int no_more = -1;

    Ring ring;

    __device__ uint32_t entry() const {
        return ring.barriers + TB_MAX_QUEUE_DEPTH * Ring::bytes_per_slot + ring.slot * entry_bytes;
    }

    __device__ void push(const tb_tile &tile, bool to_peer_too) const {
        uint4 low = make_uint4(tile.matrix, tile.slice, tile.row, tile.row_end);
        uint4 high = make_uint4(tile.col, tile.k_begin, tile.k_end, 0);
        ptx::Barrier full = ring.full(ring.slot);
        if (to_peer_too) {
            full.arrive_in_block_expecting(1, entry_bytes);
            ptx::send_to_block(1, entry(), low, full);
            ptx::send_to_block(1, entry() + 16, high, full);
        }
        ptx::store_shared_128(entry(), low);
        ptx::store_shared_128(entry() + 16, high);
        full.arrive();
    }

    __device__ tb_tile front() const {
        ring.wait_until_full();
        uint4 low = ptx::load_shared_128(entry()), high = ptx::load_shared_128(entry() + 16);
        return {int(low.x), int(low.y), int(low.z), int(low.w), int(high.x), int(high.y), int(high.z)};
    }

    __device__ bool leave(const tb_tile &tile, bool signals) {
        if (tile.matrix == no_more)
            return false;
        if (signals)
            ring.empty(ring.slot).arrive_in_block(0);
        ring.advance();
        return true;
    }

  public:
    static constexpr uint32_t bytes = TB_MAX_QUEUE_DEPTH * (Ring::bytes_per_slot + entry_bytes);

    __device__ TileQueue(uint32_t address, const tb_tile_source &source)
        : ring{address, source.queue_depth} {}

    // From a whole warp. `readers` counts the threads and warps that pop each tile, in the whole worker.
    __device__ void init(int lane, uint32_t readers) const { ring.init(lane, readers); }

    // The life of the scheduling warp, in the worker's first block.
    template <class Numbers = Dealer>
    __device__ void fill(const tb_tile_source &source, const tb_problem &problem, int lane,
                         Numbers numbers = {}) {
        const tb_schedule &schedule = source.schedule;
        bool ragged = schedule.batching == TB_RAGGED_M || schedule.batching == TB_RAGGED_K;
        if (ragged || problem.gate || source.ticket_counter)
            await_prior_grids();
        int worker = worker_of_block(source);
        tb_cursor cursor = {};
        bool more = !tb_is_shut_out(&problem);
        int round = 0, previous = 0;
        do {
            ring.wait_until_empty();
            int number = numbers.deal(source, worker, round, lane);
            if (!Numbers::counts_up && number < previous)
                cursor = {};
            previous = number;
            if (ragged)
                skip_groups(schedule, cursor, number, lane);
            tb_tile tile = {};
            more = more && tb_schedule_tile(&schedule, &cursor, number, &tile);
            tile.matrix = more ? tile.matrix : no_more;
            if (ptx::elect_one())
                push(tile, source.blocks_per_worker == 2);
            ring.advance();
            round++;
        } while (more);
        if (source.blocks_per_worker == 2)
            ring.drain(ring.size - 1); // nobody frees the last entry
    }

    // From one thread. False after the last tile.
    __device__ bool pop(tb_tile &tile) {
        tile = front();
        return leave(tile, true);
    }

    __device__ bool pop_as_warp(tb_tile &tile) {
        tb_tile t = front();
        tile = {uniform(t.matrix), uniform(t.slice),   uniform(t.row),  uniform(t.row_end),
                uniform(t.col),    uniform(t.k_begin), uniform(t.k_end)};
        return leave(tile, ptx::elect_one());
    }
};

// Walks the boxes of one factor's share of a tile along k.
class FactorReader {
    const tb_factor_loads factor;
    tb_box_origin origin;
    uint32_t half_offset; // where this block's half of a shared box goes

  public:
    // `position` is the first row of a, or the first column of b.
    __device__ FactorReader(const tb_factor_loads &factor, const tb_tile &tile, int position)
        : factor(factor) {
        int first_row = factor.shared ? int(ptx::cluster_rank()) * factor.box_rows : 0;
        int inner = factor.mn_major ? position : tile.k_begin;
        int outer = (factor.mn_major ? tile.k_begin : position) + first_row;
        origin = factor.clipped ? tb_clipped_origin(inner, outer, tile.k_end)
                                : tb_box_origin{inner, outer, factor.batched ? tile.matrix : 0, 0};
        half_offset = first_row * TB_BLOCK_BYTES;
    }

    __device__ int bytes() const { return factor.bytes; }

    // At the same block of k, `lines` rows of a or columns of b further on.
    __device__ FactorReader beside(int lines) const {
        FactorReader other = *this;
        (factor.mn_major ? other.origin.inner : other.origin.outer) += lines;
        return other;
    }

    // Calls load(address, origin) for each box of this block of k.
    template <int MostBoxes = 4, typename Load>
    __device__ void for_each_box(uint32_t destination, int plane_offset, Load load) const {
        tb_box_origin at = origin;
        at.inner += plane_offset;
        destination += half_offset;
#pragma unroll
        for (int box = 0; box < MostBoxes; box++) {
            if (box > 0 && box >= factor.boxes)
                break;
            load(destination, at);
            at.inner += factor.box_cols;
            destination += factor.box_cols * TB_BLOCK_BYTES;
        }
    }

    // Along k, where a block has as many elements as a row of a box.
    __device__ void advance(int blocks = 1) {
        origin.outer += factor.mn_major ? blocks * factor.box_cols : 0;
        origin.inner += factor.mn_major ? 0 : blocks * factor.box_cols;
    }
};

} // namespace tb
